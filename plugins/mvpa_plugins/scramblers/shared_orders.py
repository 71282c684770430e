"""Find the runs that share one order of blocks, even if some were cut short or lack trials."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice, pairwise

import numpy as np

from mvpa_plugins.scramblers.exchange import log_arrangements

Order = tuple[tuple[int, int], ...]
#: A block's entry in its run's order, and its size.
Block = tuple[tuple[int, int], int]

#: Runs that share an order are at least this far from chance on the way to being equal.
_LEAST_LIKENESS = 0.2


@dataclass(frozen=True)
class Run:
    """A run's blocks.

    Attributes
    ----------
    order : tuple
        Of each block, a number for its targets and one for the blocks that it may swap with.
    sizes : tuple of int
        How many usual blocks long each is.
    block_at : dict
        The block at each place in the run.
    """

    order: Order
    sizes: tuple[int, ...]
    block_at: dict[int, int]


@dataclass(eq=False)
class Family:
    """An order of slots, and the slot that each block of its runs fills.

    Attributes
    ----------
    contents : list
        Of each slot.
    slots : dict
        For each run's number, the slots of its blocks.
    guessed : bool
        Whether some run was matched by its sequence alone, without knowing where its gaps are.
    """

    leader: Run
    contents: list[tuple[int, int]] = field(default_factory=list)
    slots: dict[int, list[int]] = field(default_factory=dict)
    slot_at: dict[int, int] = field(default_factory=dict)
    sequence: list[int] = field(default_factory=list)
    guessed: bool = False

    @property
    def is_doubtful(self) -> bool:
        """Whether the runs have too many gaps for a match by sequence to be trusted."""
        filled = np.mean([len(own) for own in self.slots.values()]) / len(self.contents)
        return self.guessed and bool(filled < 0.9)

    def add(self, number: int, run: Run, matched: dict[int, int]) -> None:
        """Add a run; those of its blocks that have no slot yet get new ones."""
        slots: list[int] = []
        for block, content in enumerate(run.order):
            if block not in matched:
                after = self.sequence.index(slots[-1]) + 1 if slots else 0
                self.sequence.insert(after, len(self.contents))
                self.contents.append(content)
            slots.append(matched.get(block, len(self.contents) - 1))
        self.slots[number] = slots
        self.slot_at = {at: slots[block] for at, block in run.block_at.items()} | self.slot_at

    def by_place(self, run: Run) -> dict[int, int]:
        """Match a run's blocks to the slots at the same places, if all of those agree."""
        matched: dict[int, int] = {}
        for place, block in run.block_at.items():
            if (slot := self.slot_at.get(place)) is not None:
                if self.contents[slot] != run.order[block]:
                    return {}
                matched.setdefault(block, slot)
        return matched if len(set(matched.values())) >= max(3, 0.6 * len(run.order)) else {}

    def by_sequence(self, run: Run) -> dict[int, int]:
        """Match a run's blocks to slots in sequence, if it is too like the leader for chance."""
        return self.aligned(run) if _similar(self.leader, [run]) else {}

    def aligned(self, run: Run) -> dict[int, int]:
        """Match as many of a run's blocks as can be to slots in sequence."""
        ours = [self.contents[slot] for slot in self.sequence]
        stretches = SequenceMatcher(None, run.order, ours, autojunk=False).get_matching_blocks()
        self.guessed = True
        return {a + i: self.sequence[b + i] for a, b, size in stretches for i in range(size)}


def _similar(first: Run, others: Sequence[Run]) -> bool:
    """Whether runs have longer subsequences in common with the first than 1,000 shuffles do."""
    bits: Counter[Hashable] = Counter()
    for i, key in enumerate(zip(first.order, first.sizes, strict=True)):
        bits[key] |= 1 << i
    whole = (1 << len(first.order)) - 1

    def common(marks: Sequence[int]) -> int:
        # The bit-parallel recurrence of Crochemore et al. (2001).
        row = whole
        for mark in marks:
            row = ((row + (row & mark)) | (row & ~mark)) & whole
        return len(first.order) - row.bit_count()

    def likeness(orders: Sequence[list[Block]]) -> int:
        return sum(common([bits[block] for block in order]) for order in orders)

    orders = [list(zip(run.order, run.sizes, strict=True)) for run in others]
    if (observed := likeness(orders)) < max(4, 0.5 * sum(map(len, orders))):
        return False
    rng = np.random.default_rng(0)
    by_chance = (likeness([_shuffled(order, rng) for order in orders]) for _ in range(1000))
    # In long runs a slight likeness is significant, and says only that the shuffles are imperfect.
    usual = np.mean(list(islice(by_chance, 5)))
    marked = observed - usual >= _LEAST_LIKENESS * (sum(map(len, orders)) - usual)
    return bool(marked) and all(value < observed for value in by_chance)


def _repeats(order: Sequence[Hashable]) -> bool:
    return any(a == b for a, b in pairwise(order))


def _shuffled(order: list[Block], rng: np.random.Generator) -> list[Block]:
    """Shuffle blocks. Stretches never repeat a label, which makes any two runs of them alike."""
    blocks = [order[i] for i in rng.permutation(len(order)).tolist()]
    if _repeats([content for content, _ in order]):
        return blocks
    placed: list[Block] = []
    waiting: list[Block] = []
    for block in blocks:
        waiting.append(block)
        while waiting and not (placed and placed[-1][0] == waiting[-1][0]):
            placed.append(waiting.pop())
    # What still waits has one label, and goes wherever neither neighbour has it.
    label = waiting[0][0] if waiting else None
    gaps = [i for i in range(len(placed)) if label not in (placed[i][0], i and placed[i - 1][0])]
    for gap in sorted(rng.permutation(gaps)[: len(waiting)].tolist(), reverse=True):
        placed.insert(gap, waiting.pop())
    return placed + waiting


def _by_design(orders: Sequence[Order], merged: bool) -> bool:
    """Whether more runs share an order than random ordering would give 19 times in 20.

    Where equal neighbours have `merged` into one block, only orders without repeats can occur.
    """
    shared = sum(n * (n - 1) // 2 for n in Counter(orders).values())
    if shared in (0, len(orders) * (len(orders) - 1) // 2):
        return shared > 0
    rng, by_chance = np.random.default_rng(0), np.zeros(1000)
    for contents, n_runs in Counter(frozenset(Counter(o).items()) for o in orders).items():
        blocks = list(Counter(dict(contents)).elements())
        log_choices, n = log_arrangements(blocks), len(blocks)
        if merged and len(contents) > 1:
            equal_pairs = sum(count * (count - 1) for _, count in contents) / (n * (n - 1))
            log_choices += (n - 1) * np.log1p(-equal_pairs)
        choices = np.exp(np.clip(log_choices, np.log(2) * (len(contents) > 1), 40))
        drawn = np.sort(rng.integers(round(choices), size=(len(by_chance), n_runs)), axis=1)
        for lag in range(1, n_runs):
            by_chance += np.sum(drawn[:, lag:] == drawn[:, :-lag], axis=1)
    return bool(np.mean(by_chance >= shared) < 0.05)


def _alone(number: int, run: Run) -> Family:
    slots = list(range(len(run.order)))
    return Family(run, list(run.order), {number: slots}, dict(run.block_at), slots.copy())


def families(runs: Sequence[Run], alike: bool | None) -> list[Family]:
    """Gather the runs that share an order: by design, or if `alike` says so."""
    if alike is False:
        return [_alone(*each) for each in enumerate(runs)]
    found: list[Family] = []
    first_with: dict[Order, tuple[Family, int]] = {}
    has_gaps = len({frozenset(Counter(run.order).items()) for run in runs}) > 1
    for number, run in sorted(enumerate(runs), key=lambda each: -len(each[1].order)):
        if run.order in first_with:
            family, twin = first_with[run.order]
            family.slots[number] = family.slots[twin]
            continue
        ways = [Family.by_place, Family.by_sequence][: (len(run.order) > 2) * (1 + has_gaps)]
        matches = ((family, way(family, run)) for way in ways for family in found)
        if match := next((match for match in matches if match[1]), None):
            match[0].add(number, run, match[1])
        else:
            found.append(_alone(number, run))
        first_with[run.order] = match[0] if match else found[-1], number
    # Runs that lack many trials may show their likeness only together.
    largest = max(found, key=lambda family: len(family.slots))
    lone = [family for family in found if len(family.slots) == 1 and family is not largest]
    if has_gaps and len(lone) > 1 and _similar(largest.leader, [f.leader for f in lone]):
        for family in lone:
            largest.add(next(iter(family.slots)), family.leader, largest.aligned(family.leader))
            found.remove(family)
    merged = has_gaps and not any(_repeats(run.order) for run in runs)
    if alike or _by_design([f.leader.order for f in found for _ in f.slots], merged):
        return found
    return families(runs, alike=False)

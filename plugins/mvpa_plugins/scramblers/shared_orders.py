"""Tell whether runs share an order or a stimulus, in whole or in part.

Whatever depends on the position in the run then passes for an effect of the regressors, unless
those runs are scrambled alike. To scramble independent runs alike is no error; it only leaves
fewer distinct scrambles.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, pairwise

import numpy as np

from mvpa import Array
from mvpa_plugins.scramblers.exchange import log_arrangements

#: Wider targets are compared by this many random mixtures of their columns.
_MOST_COLUMNS = 16
#: The search for deleted trials reads the first so many runs and blocks.
_MOST_RUNS, _MOST_BLOCKS = 12, 300
#: Runs that share an order are at least this far from chance on the way to being equal.
_LEAST_LIKENESS = 0.25


def sketch(targets: Array) -> Array:
    """Return a few standardised columns that are alike wherever the targets are."""
    flat = targets.reshape(len(targets), -1)
    flat = flat - flat.mean(axis=0)
    flat /= np.where((spread := flat.std(axis=0)) > 0, spread, 1)
    if flat.shape[1] <= _MOST_COLUMNS:
        return np.asarray(flat)
    mixtures = np.random.default_rng(0).standard_normal((flat.shape[1], _MOST_COLUMNS))
    return np.asarray(flat @ mixtures.astype(flat.dtype))


def agreement(values: Array, runs: Array, places: Array, families: Array) -> float:
    """Return how much runs of different families agree at equal places, as a z-score.

    The yardstick is their agreement at every other lag, so autocorrelation does not inflate it.

    Parameters
    ----------
    values : array, entries × columns
    runs, places : int array
        Of each entry; runs are numbered from 0.
    families : int array
        Of each run, numbered from 0.
    """
    means = np.array([np.bincount(runs, column) for column in values.T]) / np.bincount(runs)
    places = np.unique(places, return_inverse=True)[1]
    shape = families.max() + 1, places.max() + 1
    # Runs that have hardly a place in common would only fill memory with zeros.
    if shape[0] < 2 or shape[0] * shape[1] > 20 * len(values):
        return 0.0
    cells, centred = families[runs] * shape[1] + places, values.T - means[:, runs]
    table = np.array([np.bincount(cells, c, np.prod(shape)).reshape(shape) for c in centred])
    across = np.sum(table.sum(axis=1) ** 2) - np.sum(table**2)
    # By Parseval's theorem, this sums the squared products of all pairs over all lags.
    spectra = np.fft.fft(table).transpose(2, 0, 1)
    every_pair = np.sum(np.abs(spectra @ spectra.conj().transpose(0, 2, 1)) ** 2)
    squares = every_pair - np.sum(np.sum(np.abs(spectra) ** 2, axis=1) ** 2)
    return float(across * shape[1] / np.sqrt(2 * squares)) if squares > 1e-9 * every_pair else 0.0


def _repeat(orders: Sequence[Sequence[Hashable]]) -> bool:
    return any(a == b for order in orders for a, b in pairwise(order))


def equal_by_design(orders: Sequence[tuple[Hashable, ...]]) -> bool:
    """Whether more runs have equal orders than random ordering would give 19 times in 20."""
    shared = sum(n * (n - 1) // 2 for n in Counter(orders).values())
    if shared in (0, len(orders) * (len(orders) - 1) // 2):
        return shared > 0
    groups = Counter(frozenset(Counter(order).items()) for order in orders)
    # Where equal neighbours have merged into one block, only orders without repeats can occur.
    merged = len(groups) > 1 and not _repeat(orders)
    rng, by_chance = np.random.default_rng(0), np.zeros(1000)
    for contents, n_runs in groups.items():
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


def _in_common(first: Sequence[int], second: Sequence[int]) -> int:
    """Return the length of the longest common subsequence (Crochemore et al., 2001)."""
    bits: dict[int, int] = {}
    for i, kind in enumerate(first):
        bits[kind] = bits.get(kind, 0) | 1 << i
    row = whole = (1 << len(first)) - 1
    for kind in second:
        marked = row & bits.get(kind, 0)
        row = ((row + marked) | (row - marked)) & whole
    return len(first) - row.bit_count()


def out_of_step(runs: Iterable[tuple[Array, Array]]) -> bool:
    """Whether runs follow one order but at different places, as if trials had been deleted.

    Each run gives the places of its blocks, and their kinds.
    """
    cut = ([part[:_MOST_BLOCKS].tolist() for part in run] for run in runs if len(run[0]) > 4)
    distinct = {tuple(kinds): dict(zip(places, kinds, strict=True)) for places, kinds in cut}
    orders, placed = list(distinct)[:_MOST_RUNS], list(distinct.values())
    pairs = [(i, j) for j in range(len(orders)) for i in range(max(0, j - 2), j)]
    # Runs that each show the same things once lack nothing, even if they form a Latin square.
    if not pairs or all(sorted(order) == sorted(set(orders[0])) for order in orders):
        return False

    def likeness(some: Sequence[Sequence[int]], others: Sequence[Sequence[int]]) -> int:
        return sum(_in_common(some[i], others[j]) for i, j in pairs)

    # A rotated run keeps its rules, such as that no label comes twice running, but not its order.
    turned = [[o[len(o) * k // 6 :] + o[: len(o) * k // 6] for o in orders] for k in (2, 3, 4)]
    observed, usual = likeness(orders, orders), sum(likeness(orders, t) for t in turned) / 3
    most = sum(min(len(orders[i]), len(orders[j])) for i, j in pairs)
    if observed - usual < max(1, _LEAST_LIKENESS * (most - usual)):
        return False
    # Whatever agrees in place is kept by scrambling alike; both are shares of the way to equality.
    same = [placed[j][at] == placed[i][at] for i, j in pairs for at in placed[i].keys() & placed[j]]
    counts = np.array(list(Counter(chain(*orders)).values()))
    lucky = np.sum((counts / counts.sum()) ** 2)
    in_place = (np.mean(same) - lucky) / (1 - lucky) if same else 0
    if (observed - usual) / (most - usual) < in_place + 0.1:
        return False
    rng, ruled = np.random.default_rng(0), len(counts) < 5 and not _repeat(orders)

    def shuffled(order: tuple[int, ...]) -> list[int]:
        # Short stretches move whole, which keeps most of those rules.
        size = 4 if ruled or len(order) >= 24 else 2
        starts = size * rng.permutation(-(-len(order) // size))
        return [kind for start in starts.tolist() for kind in order[start : start + size]]

    # Short runs are often alike by luck, and if their counts are equal they seldom lack anything.
    wary = most < 300 and len({tuple(sorted(order)) for order in orders}) == 1
    by_chance = ([shuffled(order) for order in orders] for _ in range(10_000 if wary else 500))
    return all(likeness(some, some) < observed for some in by_chance)

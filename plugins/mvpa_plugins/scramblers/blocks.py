"""Scramblers that move targets within runs: by block, by trial or by timepoint.

Runs that share one order are scrambled alike, since an effect of position in the run would
otherwise pass for an effect of condition. ``alike=True`` or ``False`` overrules the judgement of
whether equal orders are design or coincidence.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import (
    grouped,
    is_one_hot,
    log_arrangements,
    numbered,
    permute_within,
    row_kinds,
    smallest_p,
)


def _by_design(orders: Sequence[tuple[Hashable, ...]]) -> bool:
    """Whether more runs share an order than random ordering would give 19 times in 20."""
    shared = sum(n * (n - 1) // 2 for n in Counter(orders).values())
    if shared in (0, len(orders) * (len(orders) - 1) // 2):
        return shared > 0
    rng, by_chance = np.random.default_rng(0), np.zeros(1000)
    for contents, n_runs in Counter(frozenset(Counter(o).items()) for o in orders).items():
        choices = np.exp(min(log_arrangements(Counter(dict(contents)).elements()), 40))
        drawn = np.sort(rng.integers(round(choices), size=(len(by_chance), n_runs)), axis=1)
        for lag in range(1, n_runs):
            by_chance += np.sum(drawn[:, lag:] == drawn[:, :-lag], axis=1)
    return bool(np.mean(by_chance >= shared) < 0.05)


def _plan(
    targets: Array, selectors: Mapping[str, Array], blocks: Array, alike: bool | None, what: str
) -> mvpa.Shuffle:
    runs, n = selectors["runs"], len(targets)
    # A sample outside every block is a unit and a stratum of its own, so it stays put.
    loose = np.where(blocks < 0, np.arange(n), -1)
    unit = numbered(zip(runs.tolist(), blocks.tolist(), loose.tolist(), strict=True))
    by_unit = np.argsort(unit, kind="stable")
    lengths = np.bincount(unit)
    starts = np.cumsum(lengths) - lengths
    first, position = by_unit[starts], np.empty(n, dtype=np.intp)
    position[by_unit] = np.arange(n) - np.repeat(starts, lengths)
    kinds = row_kinds(targets)
    steady = np.array_equal(kinds, kinds[first][unit])
    # Blocks whose targets change along them can only swap with blocks of their own length.
    keys = np.c_[selectors.get("cells", runs)[first], loose[first], lengths * (not steady)]
    contents = kinds[first] if steady else numbered(kinds[s].tobytes() for s in grouped(unit))

    units_of_runs = grouped(numbered(runs[first].tolist()))
    orders = [
        tuple(zip(contents[u].tolist(), numbered(map(bytes, keys[u])).tolist(), strict=True))
        for u in units_of_runs
    ]
    alike = _by_design(orders) if alike is None else alike
    family = numbered(orders) if alike else np.arange(len(orders))
    # A slot is one place in one family's order; all runs of the family move as its slots do.
    slots: list[tuple[int, Hashable, Hashable]] = []
    offsets: dict[int, int] = {}
    slot_of, base = np.empty(len(first), dtype=np.intp), np.empty(len(first), dtype=np.intp)
    done = 0
    for units, order, number in zip(units_of_runs, orders, family.tolist(), strict=True):
        if number not in offsets:
            offsets[number] = len(slots)
            slots += [(number, stratum, content) for content, stratum in order]
        slot_of[units] = offsets[number] + np.arange(len(units))
        base[units], done = done - offsets[number], done + len(units)
    by_run = np.concatenate(units_of_runs)
    strata = numbered(slot[:2] for slot in slots)

    def draw(rng: np.random.Generator, count: int) -> Array:
        donors = by_run[permute_within(strata, rng, count)[:, slot_of] + base]
        return np.asarray(by_unit[starts[donors][:, unit] + position * (not steady)])

    description = f"{what} move within runs"
    if len(offsets) < len(orders):
        description += ", alike in runs that share one order"
    inside = [[slots[i][2] for i in stratum] for stratum in grouped(strata)]
    return mvpa.Shuffle(draw, description, smallest_p(inside, steady and is_one_hot(targets)))


def plan_blocks(
    targets: Array, selectors: Mapping[str, Array], *, alike: bool | None = None
) -> mvpa.Shuffle:
    """Give each block the targets of another block of its run."""
    return _plan(targets, selectors, selectors["blocks"], alike, "whole blocks")


def _cautioned(shuffle: mvpa.Shuffle, selectors: Mapping[str, Array]) -> mvpa.Shuffle:
    blocks = selectors["blocks"]
    if not ((blocks[1:] == blocks[:-1]) & (blocks[1:] >= 0)).any():
        return shuffle
    caution = "Scrambling single samples breaks up the blocks of a time series, so p is too small."
    return replace(shuffle, caution=caution)


def plan_trials(
    targets: Array, selectors: Mapping[str, Array], *, alike: bool | None = None
) -> mvpa.Shuffle:
    """Give each sample, an independent trial, the targets of another in its run."""
    trials = np.where(selectors["blocks"] < 0, -1, np.arange(len(targets)))
    return _cautioned(_plan(targets, selectors, trials, alike, "trials"), selectors)


def plan_timepoints(targets: Array, selectors: Mapping[str, Array]) -> mvpa.Shuffle:
    """Move single timepoints, run by run, as the Princeton toolbox did."""
    shuffle = _plan(targets, selectors, np.arange(len(targets)), False, "single timepoints")
    caution = (
        "Scrambling single timepoints ignores autocorrelation, so p is too small for a time series."
    )
    return replace(shuffle, caution=caution)


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``blocks``, ``trials`` and ``timepoints``."""
    plans = {"blocks": plan_blocks, "trials": plan_trials}
    return [
        *(mvpa.Scrambler.from_plan(name, plan) for name, plan in plans.items()),
        mvpa.Scrambler.from_plan("timepoints", plan_timepoints),
    ]

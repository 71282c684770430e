"""Scramblers that move targets within runs: by block, by trial or by timepoint.

Runs that share one order are scrambled alike, since an effect of position in the run would
otherwise pass for an effect of condition. ``alike=True`` or ``False`` overrules the judgement of
whether equal orders are design or coincidence.
"""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import (
    grouped,
    is_one_hot,
    numbered,
    permute_within,
    places_of,
    row_kinds,
    smallest_p,
)
from mvpa_plugins.scramblers.shared_orders import Run, families

_GUESSED = (
    "The runs share one order but lack different trials, and their labels alone do not say which. "
    'Keep those trials, marked in the selector "censored", or number each trial as it was shown '
    'in the selector "place_in_run".'
)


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
    bounds = np.c_[selectors.get("tasks", runs)[first], loose[first], lengths * (not steady)]
    cells = selectors.get("cells", runs)[first]
    contents = kinds[first] if steady else numbered(kinds[s].tobytes() for s in grouped(unit))
    sizes = np.rint(lengths / np.median(lengths)).clip(min=1).astype(int)

    run_of, places = numbered(runs.tolist()), places_of(selectors)
    units_of_runs, described = grouped(run_of[first]), []
    for units, samples in zip(units_of_runs, grouped(run_of), strict=True):
        within = numbered(map(bytes, bounds[units])).tolist()
        order = tuple(zip(contents[units].tolist(), within, strict=True))
        at = zip(places[samples].tolist(), units.searchsorted(unit[samples]).tolist(), strict=True)
        described.append(Run(order, tuple(sizes[units].tolist()), dict(at)))
    found = families(described, alike)
    if alike is None and any(f.is_doubtful and 2 * len(f.slots) >= len(described) for f in found):
        raise mvpa.InputError(
            f"{_GUESSED} Without that, p would be far too small. If the orders do differ, give "
            'scrambler=mvpa.scrambler("blocks", alike=False).'
        )

    # A slot is one place in one family's order; all runs of the family move as its slots do.
    slots: list[tuple[Hashable, Hashable]] = []
    slot_of, base = np.empty(len(first), dtype=np.intp), np.empty(len(first), dtype=np.intp)
    fillers: list[int] = []
    for number, family in enumerate(found):
        members = [(units_of_runs[run], np.array(own)) for run, own in family.slots.items()]
        spare = np.empty(len(family.contents), dtype=np.intp)
        for units, own in members:
            spare[own] = units
        for units, own in members:
            slot_of[units], base[units] = len(slots) + own, len(fillers) - len(slots)
            filler = spare.copy()
            filler[own] = units
            fillers += filler.tolist()
        # Cells that cut the runs differently cannot be kept: moving alike matters more.
        cuts = {(own.tobytes(), numbered(cells[u].tolist()).tobytes()) for u, own in members}
        cell = cells[spare] if len(cuts) == 1 else 0 * spare
        for (content, bound), part in zip(family.contents, cell.tolist(), strict=True):
            slots.append(((number, bound, part), content))
    strata, units_at = numbered(slot[0] for slot in slots), np.array(fillers)

    def draw(rng: np.random.Generator, count: int) -> Array:
        donors = units_at[permute_within(strata, rng, count)[:, slot_of] + base]
        return np.asarray(by_unit[starts[donors][:, unit] + position * (not steady)])

    description = f"{what} move within runs"
    if len(found) < len(described):
        description += ", alike in runs that share one order"
    inside = [[slots[i][1] for i in stratum] for stratum in grouped(strata)]
    shuffle = mvpa.Shuffle(draw, description, smallest_p(inside, steady and is_one_hot(targets)))
    caution = f"{_GUESSED} Until then, p may be too small."
    return replace(shuffle, caution=caution) if any(f.guessed for f in found) else shuffle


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

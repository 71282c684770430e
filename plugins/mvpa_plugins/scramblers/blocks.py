"""Scramblers that move targets within runs: by block, by trial or by timepoint.

Runs that share one order are scrambled alike, since an effect of position in the run would
otherwise pass for an effect of condition. ``alike=True`` or ``False`` overrules the judgement of
whether equal orders are design or coincidence.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import (
    evens_out,
    firsts,
    grouped,
    is_one_hot,
    numbered,
    permute_within,
    places_of,
    ranks,
    row_kinds,
    smallest_p,
)
from mvpa_plugins.scramblers.shared_orders import agreement, equal_by_design, out_of_step, sketch

_OUT_OF_STEP = (
    "The runs seem to share one order but to lack different trials, and their labels alone do not "
    'say which, so p would be too small. Keep those trials, marked in the selector "censored", or '
    'number each trial as it was shown in the selector "place_in_run".'
)
_UNEVEN = (
    "The conditions' blocks differ in length, so scrambles would even out the classes' sizes and p "
    'would be too small. If a long block is several in a row, number them in the selector "blocks".'
    ' Otherwise mark the ends of the long blocks in the selector "censored", until all are alike.'
)


def _families(
    values: Array,
    kinds: Array,
    runs: Array,
    lengths: Array,
    counted: Array,
    timed: Array,
    alike: bool | None,
) -> tuple[Array, Array]:
    """Return each run's family, and each block's place: `counted` in blocks or `timed` in samples.

    Runs with equal orders form a family, unless that is a coincidence. If the families still
    agree with each other, by either kind of place, all runs form one.
    """
    own = grouped(runs)
    families = np.arange(len(own))
    if alike is False:
        return families, counted
    if equal_by_design([tuple(kinds[blocks].tolist()) for blocks in own]):
        families = numbered([(counted[i].tobytes(), kinds[i].tobytes()) for i in own])
    if not families.any():
        return families, counted
    showings = np.bincount(numbered(timed))
    overlap = np.sum(showings > 1) >= max(3, 0.6 * len(showings))
    if overlap and numbered(timed, kinds).max() < len(showings):
        return 0 * families, timed
    # Two labels whose equal neighbours have merged into longer blocks alternate in any order.
    alternate = kinds.max() == 1 and not (np.diff(kinds) == 0)[np.diff(runs) == 0].any()
    merged = alternate and np.mean(lengths >= 2 * lengths.min()) > 0.2
    numberings = [timed] if merged or np.array_equal(counted, timed) else [counted, timed]
    scores = [agreement(values, runs, places, families) for places in numberings]
    # Short runs have so few orders that it takes more evidence to give up their independence.
    if alike or max(scores) > (2 if len(runs) >= 8 * len(own) else 3):
        return 0 * families, numberings[int(np.argmax(scores))]
    return families, counted


def _plan(
    targets: Array, selectors: Mapping[str, Array], blocks: Array, alike: bool | None, what: str
) -> mvpa.Shuffle:
    description, runs = f"{what} move within runs", selectors["runs"]
    # Samples outside every block stay put. The others are sorted by block.
    samples = np.flatnonzero(blocks >= 0)
    if not len(samples):
        raise mvpa.InputError('Every sample\'s "blocks" is negative, so nothing can be scrambled.')
    block = numbered(runs[samples], blocks[samples])
    samples, block = samples[np.argsort(block, kind="stable")], np.sort(block)
    lengths = np.bincount(block)
    starts = np.cumsum(lengths) - lengths
    first, kinds = samples[starts], row_kinds(targets[samples])
    steady = np.array_equal(kinds, kinds[starts][block])
    contents = kinds[starts] if steady else numbered([kinds[i].tobytes() for i in grouped(block)])
    run, cells = numbered(runs[first]), selectors.get("cells", runs)[first]
    own = grouped(run)
    # Blocks whose targets change along them can only swap with blocks of their own length.
    bounds = numbered(run, selectors.get("tasks", runs)[first], lengths * (not steady))
    bounds = ranks(run[firsts(bounds)])[bounds]
    counted = selectors.get("block_in_run", runs)[first]
    if numbered(run, counted).max() + 1 < len(run):
        counted = ranks(run)
    entries = sketch(targets[first]), numbered(contents, bounds), run, lengths
    families, places = _families(*entries, counted, places_of(selectors)[first], alike)

    # A slot is one place in one family's order; all runs of the family move as its slots do.
    slot = numbered(families[run], places, bounds)
    spare = firsts(slot)
    family = families[run[spare]]
    slots_of, column = grouped(family), ranks(family)
    # Each run has a row of its family's slots. Where it has a gap, another run's block fills it.
    rows = [spare[slots_of[number]] for number in families]
    table, row = np.concatenate(rows), np.cumsum([0, *map(len, rows)])[run]
    table[row + column[slot]] = np.arange(len(run))
    cell = cells[spare]
    if not np.array_equal(numbered(run, cells), numbered(run, cell[slot])):
        # Cells that cut the runs differently cannot be kept: moving alike matters more.
        cell = np.where(np.bincount(families)[family] > 1, 0, cell)
    strata, along = numbered(family, bounds[spare], cell), ranks(block) * (not steady)
    still = np.flatnonzero(blocks < 0)
    back = np.argsort(np.concatenate([samples, still]))

    def draw(rng: np.random.Generator, count: int) -> Array:
        donors = starts[table][row + column[permute_within(strata, rng, count)].take(slot, axis=1)]
        moved = samples[donors.take(block, axis=1) + along]
        return np.asarray(np.hstack([moved, np.tile(still, (count, 1))]).take(back, axis=1))

    if len(slots_of) < len(own):
        description += ", alike in runs that share one order"
    mixed = np.bincount(slot, contents != contents[spare][slot]) > 0
    things = np.where(mixed, -1 - np.arange(len(spare)), contents[spare])
    categorical = steady and is_one_hot(targets)
    renamable = categorical and not mixed.any()
    least = smallest_p([things[stratum].tolist() for stratum in grouped(strata)], renamable)
    caution = None
    if alike is None and out_of_step((places[i], contents[i]) for i in own):
        caution = _OUT_OF_STEP
    elif categorical and evens_out(contents, lengths, numbered(run, bounds)):
        caution = _UNEVEN
    return mvpa.Shuffle(draw, description, least, caution)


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

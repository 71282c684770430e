"""Predict the BOLD response to events."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from mvpa.prepare.nuisance import tr_of
from mvpa.prepare.runs import places_in_runs
from mvpa.subject.blocks import members
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.events import Events
from mvpa.subject.objects import Array, Regressors, sealed
from mvpa.subject.subject import Subject, check_subject

_OVERSAMPLING = 50


def events_of(subj: Subject, regressors: str | None, purpose: str) -> tuple[Events, str, float]:
    """Return a subject's events, the name of its categories and its TR.

    A subject that was loaded from labels has one event for each block.
    """
    check_subject(subj)
    tr, name = tr_of(subj, purpose), subj.regressors_name(regressors)
    held = subj.regressors[name]
    if not held.categorical:
        raise InputError(f"{purpose} needs categories, but {name!r} is continuous.")
    moved = ("shift_regressors(", "scramble_regressors(")[: 1 + (subj.events is not None)]
    if call := next((line for line in subj.history if line.startswith(moved)), None):
        raise InputError(
            f"{purpose} works from the events as they were loaded, so it cannot follow "
            f"{call.split('(')[0]}. Do it first."
        )
    if subj.events is not None:
        return subj.events, name, tr
    blocks = subj.blocks_of(held)
    assert blocks is not None
    volume = places_in_runs(subj.runs)
    spans = np.array(sorted((s[0], s[-1]) for block, s in members(blocks).items() if block >= 0))
    first, last = spans[np.argsort(subj.runs[spans[:, 0]], kind="stable")].T
    columns = {}
    if "items" in subj.selectors:
        items, names = subj.selectors["items"].data[first], subj.selectors["items"].names
        spelt = np.array(names)[items] if names else items.astype(str)
        columns["items"] = np.where(items < 0, "", spelt)
    durations = (volume[last] - volume[first] + 1) * tr
    conditions = np.array(held.names)[held.codes[first]]
    return Events(subj.runs[first], volume[first] * tr, durations, conditions, columns), name, tr


@lru_cache
def _step_response(hrf: str, tr: float) -> Array:
    """Return the response to an endless event, from one fine step before its onset."""
    from nilearn.glm.first_level import glover_hrf, spm_hrf

    kernel = {"spm": spm_hrf, "glover": glover_hrf}[hrf](tr, _OVERSAMPLING)
    return sealed(np.r_[0, np.cumsum(kernel)])


def responses(
    onsets: Array,
    durations: Array,
    n_volumes: int,
    tr: float,
    hrf: str,
    summed: tuple[Array, int] | None = None,
) -> Array:
    """Return volumes × events: each event's response at the start of each volume.

    A long event reaches a plateau of 1. An event of no duration is an impulse with the area of an
    event of one second. Times are rounded up to a fine grid, as in nilearn's design matrices.
    With `summed`, each event's column and the number of columns, responses add up in those.
    """
    check_option("hrf", hrf, ["spm", "glover"])
    curve, step = _step_response(hrf, float(tr)), tr / _OVERSAMPLING
    start, end = min(-24.0, onsets.min(initial=0) - tr), n_volumes * tr
    grid = np.linspace(start, end, round((end - start) / step + 1))
    volumes = np.interp(np.arange(n_volumes) * tr, grid, np.arange(len(grid)))
    brief, rises = durations < step, np.searchsorted(grid, onsets)
    falls = np.maximum(np.searchsorted(grid, onsets + durations * ~brief), rises + 1)
    heights = np.where(brief, (durations + (durations == 0)) / step, 1)
    # Each response is worked out only over the volumes that the longest of them lasts.
    width = min(n_volumes, ((falls - rises).max(initial=0) + len(curve)) // _OVERSAMPLING + 3)
    rows = np.searchsorted(volumes, rises - 1).clip(max=n_volumes - width)[:, None] + range(width)
    up, down = (
        np.interp(volumes[rows] - edges[:, None], np.arange(-1, len(curve) - 1), curve)
        for edges in (rises, falls)
    )
    columns, n_columns = (np.arange(len(onsets)), len(onsets)) if summed is None else summed
    result = np.zeros((n_volumes, n_columns))
    np.add.at(result, (rows, columns[:, None]), (up - down) * heights[:, None])
    return result


def convolve_events(subj: Subject, hrf: str = "spm", *, regressors: str | None = None) -> Subject:
    """Replace the categories by continuous regressors: each condition's predicted BOLD response.

    The events' own onsets are used, without `load_subject`'s shift, and overlapping responses
    add. Responses outlast their events, so the selectors that describe events are dropped.

    Parameters
    ----------
    subj : Subject
    hrf : {"spm", "glover"}
    regressors : str, optional
        Which categories, if there are several.
    """
    events, name, tr = events_of(subj, regressors, "convolve_events")
    names = subj.regressors[name].names
    data, places = np.zeros((subj.n_samples, len(names))), {n: i for i, n in enumerate(names)}
    codes = np.array([places.get(condition, -1) for condition in events.conditions.tolist()], int)
    for run, samples in members(subj.runs).items():
        own = (events.runs == run) & (codes >= 0)
        timing = events.onsets[own], events.durations[own]
        data[samples] = responses(*timing, len(samples), tr, hrf, (codes[own], len(names)))
    created = record("convolve_events", hrf=hrf)
    convolved = Regressors(data, names, kind="continuous", created=created)
    selectors = {
        key: held
        for key, held in subj.selectors.items()
        if not (held.from_events or key in ("blocks", "items"))
    }
    return replace(subj.updated(created, regressors={name: convolved}), selectors=selectors)

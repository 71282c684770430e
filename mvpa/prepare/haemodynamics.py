"""Predict the BOLD response to events."""

from dataclasses import replace

import numpy as np

from mvpa.prepare.nuisance import tr_of
from mvpa.prepare.runs import places_in_runs
from mvpa.subject.blocks import members
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.events import Events
from mvpa.subject.objects import Array, Regressors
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
        items = subj.selectors["items"].data[first]
        columns["items"] = np.where(items < 0, "", items.astype(str))
    durations = (volume[last] - volume[first] + 1) * tr
    conditions = np.array(held.names)[held.codes[first]]
    return Events(subj.runs[first], volume[first] * tr, durations, conditions, columns), name, tr


def responses(onsets: Array, durations: Array, n_volumes: int, tr: float, hrf: str) -> Array:
    """Return volumes × events: each event's response at the start of each volume.

    A long event reaches a plateau of 1. An event of no duration is an impulse with the area of an
    event of one second.
    """
    from nilearn.glm.first_level import compute_regressor

    check_option("hrf", hrf, ["spm", "glover"])
    times, step = np.arange(n_volumes) * tr, tr / _OVERSAMPLING
    columns = np.zeros((n_volumes, len(onsets)))
    for i in np.flatnonzero(onsets < times[-1]):
        height = 1.0 if durations[i] >= step else (durations[i] or 1.0) / step
        event = [[onsets[i]], [durations[i] * (durations[i] >= step)], [height]]
        earliest = min(-24.0, onsets[i] - tr)
        columns[:, i] = compute_regressor(event, hrf, times, "", _OVERSAMPLING, None, earliest)[0][
            :, 0
        ]
    return columns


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
    data = np.zeros((subj.n_samples, len(names)))
    for run, samples in members(subj.runs).items():
        own = events.runs == run
        single = responses(events.onsets[own], events.durations[own], len(samples), tr, hrf)
        data[samples] = single @ (events.conditions[own, None] == np.array(names))
    created = record("convolve_events", hrf=hrf)
    convolved = Regressors(data, names, kind="continuous", created=created)
    selectors = {
        key: held
        for key, held in subj.selectors.items()
        if not (held.from_events or key in ("blocks", "items"))
    }
    return replace(subj.updated(created, regressors={name: convolved}), selectors=selectors)

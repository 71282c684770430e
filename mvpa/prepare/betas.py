"""Estimate a response for each trial."""

from dataclasses import replace

import numpy as np

from mvpa.prepare.haemodynamics import events_of, responses
from mvpa.prepare.nuisance import confounds_of, nuisance
from mvpa.prepare.runs import places_in_runs, remove_fit, uncensored
from mvpa.runtime.workers import each, slices
from mvpa.subject.blocks import members
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option, repair
from mvpa.subject.labels import as_selector
from mvpa.subject.objects import Array, Regressors, Selector, sealed
from mvpa.subject.subject import Subject

#: A trial is dropped if the usable volumes hold less than this share of its response's energy.
LEAST_OBSERVED = 0.25


def _separately(trials: Array, groups: Array) -> Array:
    """Return trials × volumes: each trial's estimator in a model of it and the others' sums."""
    member = groups[:, None] == np.unique(groups)
    sums = trials @ member
    rows = []
    for part in slices(len(groups), 64):
        own = trials.T[part, :, None]
        designs = np.concatenate([own, sums - own * member[part, None, :]], axis=2)
        rows.append(np.linalg.pinv(designs, rtol=1e-9)[:, 0])
    return np.concatenate(rows)


def _observed(trials: Array, durations: Array, tr: float, hrf: str) -> Array:
    """Mark the trials of whose response enough was scanned."""
    lengths, which = np.unique(durations, return_inverse=True)
    entire = responses(0 * lengths, lengths, int((lengths[-1] + 40) / tr), tr, hrf)
    energy = np.sum(entire**2, axis=0)[which]
    return np.asarray(np.sum(trials**2, axis=0) >= LEAST_OBSERVED * energy)


def trial_betas(
    subj: Subject,
    method: str = "lss",
    *,
    hrf: str = "spm",
    cutoff: float | None = 128.0,
    others: str = "together",
    pattern: str | None = None,
    regressors: str | None = None,
) -> Subject:
    """Return a subject with one sample for each event: its response, by ordinary least squares.

    Each run's model also holds a constant, slow cosines and the subject's confounds, and leaves
    censored volumes out. The events' own onsets are used, without `load_subject`'s shift. A trial
    whose response is mostly censored or past the run's end is modelled, but dropped and reported.

    Parameters
    ----------
    subj : Subject
    method : {"lss", "lsa"}
        Least squares separate fits each trial beside the sum of the others, which is steadier
        when trials are close together. Least squares all fits one regressor for each trial.
    hrf : {"spm", "glover"}
    cutoff : float or None
        The period, in seconds, of the fastest drift that is modelled.
    others : {"together", "by_condition"}
        For LSS: one regressor for all other trials, or one for each condition. The latter uses
        the labels, so folds must then keep runs apart.
    pattern, regressors : str, optional
        Which objects, if there are several.
    """
    check_option("method", method, ["lss", "lsa"])
    check_option("others", others, ["together", "by_condition"])
    events, name, tr = events_of(subj, regressors, "trial_betas")
    key, names = subj.pattern_name(pattern), subj.regressors[name].names
    # Rest is the baseline; as trials, it would leave the constant nothing to measure.
    events = events.take(
        np.isin(events.conditions, names) | (np.char.lower(events.conditions) != "rest")
    )
    held, usable, confounds = subj.patterns[key], uncensored(subj), confounds_of(subj, None)
    wanted, observed = np.isin(events.conditions, names), np.zeros(len(events), dtype=bool)
    fits = []
    for run, samples in members(subj.runs).items():
        own, kept = np.flatnonzero(events.runs == run), usable[samples]
        if not (wanted[own].any() and kept.any()):
            continue
        whole = responses(events.onsets[own], events.durations[own], len(samples), tr, hrf)
        observed[own] = _observed(whole[kept], events.durations[own], tr, hrf)
        columns = nuisance(subj, samples, confounds, 0, cutoff)
        trials = remove_fit(run, columns, kept)(whole)[kept]
        if method == "lsa":
            estimator = np.linalg.pinv(trials, rtol=1e-9)
        else:
            by_condition = others == "by_condition"
            estimator = _separately(trials, events.conditions[own] if by_condition else 0 * own)
        chosen = (wanted & observed)[own]
        unclear = chosen & (np.abs(np.einsum("tv,vt->t", estimator, trials) - 1) > 1e-6)
        if unclear.any():
            raise InputError(
                f"Run {run}: the response to the event at {events.onsets[own][unclear][0]:g} s "
                "cannot be told from those of other events or from the confounds. Remove "
                'duplicate events, or use method="lss" if trials outnumber volumes.'
            )
        fits.append((own[chosen], samples[kept], estimator[chosen]))
    if not (wanted & observed).any():
        raise InputError("No event has a response within the usable volumes.")
    rows = np.concatenate([fit[0] for fit in fits])
    betas = np.empty((len(rows), held.data.shape[1]), held.data.dtype)
    starts = np.cumsum([0, *(len(fit[0]) for fit in fits)])

    def fill(task: tuple[int, slice]) -> None:
        number, voxels = task
        _, volumes, estimator = fits[number]
        betas[starts[number] : starts[number + 1], voxels] = estimator @ held.data[volumes, voxels]

    parts = slices(betas.shape[1], 2048)
    each(fill, [(number, part) for number in range(len(fits)) for part in parts], held.data.size)
    created = record("trial_betas", method=method, hrf=hrf, cutoff=cutoff, others=others)
    notes = []
    if lost := int(np.sum(wanted & ~observed)):
        notes.append(
            repair(f"Dropped {lost} trials whose responses are mostly censored or unscanned.")
        )
    first_volumes = np.repeat([fit[1][0] for fit in fits], np.diff(starts))
    selectors = {
        # What is the same throughout each run, such as the task, holds for its trials too.
        label: replace(selector, data=selector.data[..., first_volumes], created=created)
        for label, selector in subj.selectors.items()
        if not selector.from_events
        and all((selector.data[..., v] == selector.data[..., v[:1]]).all() for _, v, _ in fits)
    }
    for label, values in events.columns.items():
        if label in subj.selectors:
            selectors[label] = as_selector(
                values[rows], label, created, from_events=True, signed=True
            )
    selectors["blocks"] = Selector(np.arange(len(rows)), created=created)
    if lost:
        places = places_in_runs(events.runs)[rows]
        selectors["place_in_run"] = Selector(places, created=created)
    seen = None
    if held.seen is not None:
        seen = np.isin(events.runs[rows], subj.runs[held.seen])
    one_hot = events.conditions[rows, None] == np.array(names)
    return Subject(
        {key: replace(held, data=sealed(betas), seen=seen, created=created)},
        {name: Regressors(one_hot, names, kind="categories", created=created)},
        selectors,
        subj.masks,
        (*subj.history, str(created), *notes),
        recordings=subj.recordings,
    )

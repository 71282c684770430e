"""Shift, choose and average the conditions of a design."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from numbers import Integral

import numpy as np

from mvpa.prepare.runs import places_in_runs, uncensored
from mvpa.runtime.workers import slices
from mvpa.subject.blocks import members
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option, repair, warn
from mvpa.subject.labels import label_text
from mvpa.subject.objects import Array, Selector, sealed
from mvpa.subject.subject import Subject, check_subject


def shift_regressors(subj: Subject, volumes: int) -> Subject:
    """Move the regressors later within each run, to allow for the haemodynamic lag.

    The first volumes of a run become rest, and the labels of its last are lost. Blocks, items
    and other event columns move along; confounds stay.

    Parameters
    ----------
    subj : Subject
    volumes : int
        A number of volumes, not seconds. A negative one moves the regressors earlier.
    """
    check_subject(subj)
    if not isinstance(volumes, Integral):
        raise InputError(f"volumes must be a whole number of volumes, not {volumes!r}.")
    origin = np.full(subj.n_samples, -1)
    for run, samples in members(subj.runs).items():
        if abs(volumes) >= len(samples):
            raise InputError(
                f"A shift of {volumes} volumes leaves nothing of run {run}, which has "
                f"{len(samples)}. The shift counts volumes, not seconds."
            )
        earlier = np.arange(len(samples)) - volumes
        inside = (earlier >= 0) & (earlier < len(samples))
        origin[samples[inside]] = samples[earlier[inside]]

    def moved(data: Array, fill: int) -> Array:
        result: Array = data[origin]
        result[origin < 0] = fill
        return sealed(result)

    created = record("shift_regressors", volumes=volumes)
    regressors = {
        name: replace(held, data=moved(held.data, 0), created=created)
        for name, held in subj.regressors.items()
        if held.kind != "confounds"
    }
    if not regressors:
        raise InputError("The subject has no regressors to shift.")
    selectors = {
        name: replace(held, data=moved(held.data, -1), created=created)
        for name, held in subj.selectors.items()
        if held.from_events or name in ("blocks", "items")
    }
    return subj.updated(created, regressors=regressors, selectors=selectors)


def keep_conditions(
    subj: Subject, names: Iterable[object], *, regressors: str | None = None
) -> Subject:
    """Keep the named conditions, in that order. Samples of the others become rest.

    Parameters
    ----------
    subj : Subject
    names : sequence of str
    regressors : str, optional
        Which regressors, if there are several.
    """
    check_subject(subj)
    name = subj.regressors_name(regressors)
    held = subj.regressors[name]
    alone = isinstance(names, str) or not isinstance(names, Iterable)
    kept = tuple(dict.fromkeys(map(label_text, [names] if alone else names)))
    if not kept:
        raise InputError("Name at least one condition to keep.")
    for condition in kept:
        check_option("condition", condition, held.names)
    created = record("keep_conditions", names=kept)
    data = held.data[:, [held.names.index(condition) for condition in kept]]
    changed = replace(held, data=data, names=kept, created=created)
    return subj.updated(created, regressors={name: changed})


def _firsts(blocks: Array) -> tuple[Array, Array]:
    """Return the blocks' first samples in order, and that of each sample that is in a block."""
    inside = np.flatnonzero(blocks >= 0)
    _, places, which = np.unique(blocks[inside], return_index=True, return_inverse=True)
    return np.sort(inside[places]), inside[places][which]


def _averager(samples: Array, groups: Array) -> Callable[[Array], Array]:
    """Return the function that averages the rows `samples` of an array, by groups from 0."""
    lengths, ordered = np.bincount(groups), samples[np.argsort(groups, kind="stable")]
    starts = np.cumsum(lengths) - lengths

    def means(data: Array) -> Array:
        result = np.empty((len(lengths), *data.shape[1:]), data.dtype)
        # Groups of one length are averaged together.
        for length, alike in members(lengths).items():
            for part in slices(len(alike), 2**17 // max(1, length * data[0].size)):
                rows = ordered[starts[alike[part], None] + np.arange(length)]
                result[alike[part]] = data[rows].sum(axis=1, dtype=np.float64) / length
        return sealed(result)

    return means


def _uneven_noise(codes: Array, lengths: Array) -> list[str]:
    """Warn if some condition's means are of fewer samples, and so noisier."""
    usual = [lengths[own].mean() for own in members(codes).values()]
    if max(usual) <= 1.15 * min(usual):
        return []
    message = (
        f"Some conditions' blocks average {min(usual):.3g} samples and others' {max(usual):.3g}, "
        "so their means differ in noise. Models that use variances, such as gnb, can decode that "
        'alone. Mark the ends of the long blocks in the selector "censored".'
    )
    return [warn(message)]


def average_blocks(subj: Subject, *, regressors: str | None = None) -> Subject:
    """Return a subject with one sample for each block: the mean of its volumes.

    Rest and censored volumes are dropped, as is any object that varies within a block and cannot
    be averaged.

    Parameters
    ----------
    subj : Subject
    regressors : str, optional
        Whose rest and blocks count, if there are several.
    """
    check_subject(subj)
    name = subj.regressors_name(regressors)
    blocks = subj.blocks_of(subj.regressors[name])
    if blocks is None:
        raise InputError("Continuous regressors have no blocks of their own. Give blocks=.")
    every, blocks = blocks, np.where(uncensored(subj), blocks, -1)
    if blocks.max() < 0:
        raise InputError("Every sample is rest, so there is no block to average.")
    inside = np.flatnonzero(blocks >= 0)
    firsts, leaders = _firsts(blocks)
    groups = np.searchsorted(firsts, leaders)
    means = _averager(inside, groups)

    def steady(data: Array) -> bool:
        return np.array_equal(data[inside], data[leaders])

    if subj.regressors[name].categorical and not steady(subj.regressors[name].data):
        raise InputError("Some blocks hold more than one condition, so they cannot be averaged.")
    created = record("average_blocks")
    patterns = {
        key: replace(
            held,
            data=means(held.data),
            seen=None if held.seen is None else means(held.seen.astype(float)) > 0,
            created=created,
        )
        for key, held in subj.patterns.items()
    }
    averaged = {
        key: replace(held, data=means(held.data), created=created)
        for key, held in subj.regressors.items()
        if not held.categorical or steady(held.data)
    }
    selectors = {
        key: replace(held, data=held.data[..., firsts], created=created)
        for key, held in subj.selectors.items()
        if steady(held.data.T)
    } | {"blocks": Selector(np.arange(len(firsts)), created=created)}
    if len(starts := _firsts(every)[0]) > len(firsts):
        places = np.zeros(every.max() + 1, dtype=int)
        places[every[starts]] = places_in_runs(subj.runs[starts])
        selectors["place_in_run"] = Selector(places[every[firsts]], created=created)
    repairs = [
        repair(f"Dropped {key!r}, which varies within blocks.")
        for key in (*subj.regressors, *subj.selectors)
        if key not in averaged and key not in selectors
    ]
    if subj.regressors[name].categorical:
        repairs += _uneven_noise(subj.regressors[name].codes[firsts], np.bincount(groups))
    history = (*subj.history, str(created), *repairs)
    return Subject(patterns, averaged, selectors, subj.masks, history, recordings=subj.recordings)

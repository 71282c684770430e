"""Shift, choose and average the conditions of a design."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral

import numpy as np

from mvpa.prepare.runs import places_in_runs, uncensored
from mvpa.subject.blocks import members
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option, repair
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
    groups = [samples for block, samples in members(blocks).items() if block >= 0]
    if not groups:
        raise InputError("Every sample is rest, so there is no block to average.")
    groups.sort(key=lambda samples: int(samples[0]))
    firsts = np.array([samples[0] for samples in groups])
    inside, leaders = np.concatenate(groups), np.repeat(firsts, [len(g) for g in groups])

    def means(data: Array) -> Array:
        rows = [data[samples].mean(axis=0, dtype=np.float64) for samples in groups]
        return sealed(np.array(rows, dtype=data.dtype))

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
    } | {"blocks": Selector(np.arange(len(groups)), created=created)}
    starts = np.sort([samples[0] for block, samples in members(every).items() if block >= 0])
    if len(starts) > len(groups):
        places = np.zeros(every.max() + 1, dtype=int)
        places[every[starts]] = places_in_runs(subj.runs[starts])
        selectors["place_in_run"] = Selector(places[every[firsts]], created=created)
    repairs = [
        repair(f"Dropped {key!r}, which varies within blocks.")
        for key in (*subj.regressors, *subj.selectors)
        if key not in averaged and key not in selectors
    ]
    history = (*subj.history, str(created), *repairs)
    return Subject(patterns, averaged, selectors, subj.masks, history)

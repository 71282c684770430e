"""Detrend and z-score each voxel within each run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.runtime.workers import each, slices
from mvpa.subject.blocks import members
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_count, check_option
from mvpa.subject.memory import allocate
from mvpa.subject.objects import Array, Selector, sealed
from mvpa.subject.subject import Subject, check_subject


def by_run(
    subj: Subject,
    pattern: str | None,
    created: Created,
    operation: Callable[[int, Array], Callable[[Array], Array]],
) -> Subject:
    """Transform every voxel's time course, run by run.

    ``operation(run, samples)`` returns the function for that run. It is handed float64 copies of
    some voxels at a time, which it may change in place.
    """
    name = subj.pattern_name(pattern)
    source = subj.patterns[name].data
    result = allocate(source.shape, source.dtype)
    tasks = []
    for run, samples in members(subj.runs).items():
        transform = operation(run, samples)
        unbroken = samples[-1] - samples[0] + 1 == len(samples)
        rows = slice(samples[0], samples[-1] + 1) if unbroken else samples
        tasks += [
            (transform, rows, part) for part in slices(source.shape[1], 2**18 // len(samples))
        ]

    def fill(task: tuple[Callable[[Array], Array], slice | Array, slice]) -> None:
        transform, rows, columns = task
        result[rows, columns] = transform(source[rows, columns].astype(np.float64))

    each(fill, tasks, source.size)
    changed = replace(subj.patterns[name], data=sealed(result), created=created)
    return subj.updated(created, patterns={name: changed})


def uncensored(subj: Subject) -> Array:
    """Mark the samples that may inform an estimate."""
    if "censored" in subj.selectors:
        return np.asarray(subj.selectors["censored"].data <= 0)
    return np.ones(subj.n_samples, dtype=bool)


def places_in_runs(runs: Array) -> Array:
    """Number the samples of each run from 0."""
    places = np.empty(len(runs), dtype=np.int64)
    for samples in members(runs).values():
        places[samples] = np.arange(len(samples))
    return places


def trends(n_samples: int, degree: int) -> Array:
    """Return samples × (degree + 1) polynomials in time."""
    return np.asarray(np.polynomial.legendre.legvander(np.linspace(-1, 1, n_samples), degree))


def remove_fit(run: int, columns: Array, kept: Array) -> Callable[[Array], Array]:
    """Return the function that takes a least-squares fit to the `kept` rows out of time courses."""
    norms = np.linalg.norm(columns[kept], axis=0)
    columns = columns[:, norms > 0] / norms[norms > 0]
    if not kept.any() or np.linalg.matrix_rank(columns[kept], rtol=1e-9) >= kept.sum():
        raise InputError(
            f"Run {run} has {kept.sum()} usable samples; removing {len(norms)} trends or "
            "confounds would leave nothing of them. Remove fewer."
        )
    solver = np.linalg.pinv(columns * kept[:, None], rtol=1e-9)

    def residual(values: Array) -> Array:
        scale = np.einsum("ij,ij->j", values, values)
        values -= columns @ (solver @ values)
        # Z-scoring would blow a flat voxel's rounding error up into a signal.
        values[:, np.einsum("ij,ij->j", values, values) <= 1e-22 * scale] = 0
        return values

    return residual


def detrend_runs(subj: Subject, degree: int = 1, *, pattern: str | None = None) -> Subject:
    """Remove a polynomial in time from each voxel, within each run.

    Parameters
    ----------
    subj : Subject
    degree : int
        0 removes the mean, 1 a line as well, and so on.
    pattern : str, optional
        Which pattern, if there are several.
    """
    check_subject(subj)
    degree = check_count("degree", degree)

    kept = uncensored(subj)

    def operation(run: int, samples: Array) -> Callable[[Array], Array]:
        return remove_fit(run, trends(len(samples), degree), kept[samples])

    return by_run(subj, pattern, record("detrend_runs", degree=degree), operation)


def zscore_runs(
    subj: Subject,
    baseline: str | Selector | Array | None = None,
    *,
    pattern: str | None = None,
    regressors: str | None = None,
) -> Subject:
    """Give each voxel a mean of 0 and an SD of 1 within each run.

    The SD divides by n − 1. A voxel that does not vary in a run's baseline is 0 in that run.

    Parameters
    ----------
    subj : Subject
    baseline : "rest", selector name, Selector or bool array, optional
        The samples that give the mean and SD (a selector's positive values). By default, all
        that are not censored.
    pattern, regressors : str, optional
        Which objects, if there are several.
    """
    check_subject(subj)
    chosen = _baseline(subj, baseline, regressors) & uncensored(subj)

    def operation(run: int, samples: Array) -> Callable[[Array], Array]:
        n = int(chosen[samples].sum())
        if n < 2:
            raise InputError(
                f"Run {run} has {n} baseline samples, and an SD needs at least 2. "
                "Choose another baseline."
            )
        rows = slice(None) if n == len(samples) else chosen[samples]

        def standardise(values: Array) -> Array:
            mean = values[rows].mean(axis=0)
            values -= mean
            centred = values[rows]
            sd = np.sqrt(np.einsum("ij,ij->j", centred, centred) / (n - 1))
            values *= np.divide(1, sd, out=np.zeros_like(sd), where=sd > 1e-13 * np.abs(mean))
            return values

        return standardise

    return by_run(subj, pattern, record("zscore_runs", baseline=baseline), operation)


def _baseline(subj: Subject, baseline: Any, regressors: str | None) -> Array:
    if baseline is None:
        return np.ones(subj.n_samples, dtype=bool)
    if isinstance(baseline, str):
        check_option("baseline", baseline, ["rest", *subj.selectors])
        if baseline not in subj.selectors:
            data = subj.regressors[subj.regressors_name(regressors)].data
            return np.asarray(~data.reshape(len(data), -1).any(axis=1))
        baseline = subj.selectors[baseline]
    values = np.asarray(baseline.data if isinstance(baseline, Selector) else baseline)
    if values.shape != (subj.n_samples,) or values.dtype.kind not in "biuf":
        raise InputError(
            f"The baseline must be True or False for each of {subj.n_samples} samples, "
            f"not {values.dtype} values shaped {values.shape}."
        )
    return values > 0

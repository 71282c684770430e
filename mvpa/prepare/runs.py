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

    ``operation(run, samples)`` returns the function for that run. It is handed some voxels at a
    time, and must not change them.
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
            (transform, rows, part)
            for part in slices(source.shape[1], _columns_at_once(len(samples)))
        ]

    def fill(task: tuple[Callable[[Array], Array], slice | Array, slice]) -> None:
        transform, rows, columns = task
        result[rows, columns] = transform(source[rows, columns])

    each(fill, tasks, source.size)
    changed = replace(subj.patterns[name], data=sealed(result), created=created)
    return subj.updated(created, patterns={name: changed})


def _columns_at_once(n_samples: int) -> int:
    """Enough to fill the processor's cache, but never so few that a row's piece is short."""
    return max(256, 2**17 // n_samples)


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
    """Return the function that takes a least-squares fit to the `kept` rows out of time courses.

    The columns must span a constant.
    """
    fitted = columns[kept]
    norms = np.sqrt(np.einsum("ij,ij->j", fitted, fitted))
    norms[norms == 0] = np.inf
    _, sizes, turn = np.linalg.svd(fitted / norms, full_matrices=False)
    rank = np.count_nonzero(sizes > 1e-9 * sizes[:1])
    if rank >= len(fitted):
        raise InputError(
            f"Run {run} has {len(fitted)} usable samples; removing {len(norms)} trends or "
            "confounds would leave nothing of them. Remove fewer."
        )
    # The basis is orthonormal over the kept rows, so its transpose solves the fit.
    basis = columns @ (turn[:rank] / norms / sizes[:rank, None]).T
    both = basis, basis.T * kept
    by_type = {8: both, 4: tuple(matrix.astype(np.float32) for matrix in both)}
    first = int(np.argmax(kept))

    def residual(values: Array) -> Array:
        own, solver = by_type[values.itemsize]
        # Raw BOLD's offset would swamp a float32 product.
        left: Array = values - values[first]
        weights = solver @ left
        left -= np.dot(own, weights)
        # Z-scoring would blow a flat voxel's rounding error up into a signal.
        error = np.abs(weights).max(axis=0) * (1e-6 if values.itemsize == 4 else 1e-11)
        error += 1e-11 * np.abs(values[first])
        if len(flat := np.flatnonzero(np.abs(left[first]) <= error)):
            left[:, flat[np.abs(left[:, flat]).max(axis=0) <= error[flat]]] = 0
        return left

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
    degree, kept = check_count("degree", degree), uncensored(subj)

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
        first, shares = int(np.argmax(chosen[samples])), chosen[samples] / n

        def standardise(values: Array) -> Array:
            centred: Array = values - values[first]
            centred -= shares.astype(values.dtype) @ centred
            sd = np.sqrt(_sums_of_squares(centred[rows]) / (n - 1))
            varies = sd > 1e-13 * np.abs(values[first])
            centred *= np.divide(1, sd, out=np.zeros_like(sd), where=varies).astype(values.dtype)
            return centred

        return standardise

    return by_run(subj, pattern, record("zscore_runs", baseline=baseline), operation)


def _sums_of_squares(values: Array) -> Array:
    """Sum each column's squares: in float64 if they are many, or too great or small for float32."""
    sums = np.einsum("ij,ij->j", values, values)
    if len(values) > 4096 or not 1e-25 < sums.min() <= sums.max() < np.inf:
        return np.asarray(np.einsum("ij,ij->j", values, values, dtype=np.float64))
    return np.asarray(sums)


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

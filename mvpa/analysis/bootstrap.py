"""Percentile bootstrap intervals of means."""

from typing import Any

import numpy as np

from mvpa.runtime.workers import in_threads, slices
from mvpa.subject.errors import InputError, check_count, check_share
from mvpa.subject.objects import Array, as_floats


def bootstrap_interval(
    values: Any,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> tuple[Array, Array]:
    """Return the low and high ends of the percentile interval of the mean over the first axis.

    Every column gets the same resamples of the rows. A column that holds NaN gets NaN.
    """
    values = as_floats(values, "values")
    tail = (1 - check_share("confidence", confidence)) / 2
    resamples = check_count("resamples", resamples, 2)
    if values.ndim == 0 or len(values) < 2:
        raise InputError("A bootstrap interval needs two values or more, along the first axis.")
    n, columns = len(values), values.reshape(len(values), -1)
    rng = np.random.default_rng(check_count("seed", seed))
    drawn = rng.integers(n, size=(resamples, n)) + n * np.arange(resamples)[:, None]
    weights = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).T / n
    lower, fraction = np.divmod(np.array([tail, 1 - tail]) * (resamples - 1), 1)
    ranks = lower.astype(int)

    def ends(part: slice) -> Array:
        means = columns[:, part].T @ weights
        # A full sort is vectorised, and so quicker than np.quantile's partition.
        means.sort(axis=1)
        return np.asarray(means[:, ranks] + fraction * (means[:, ranks + 1] - means[:, ranks]))

    parts = slices(columns.shape[1], 2**18 // resamples)
    low, high = np.concatenate(list(in_threads(ends, parts, n_jobs))).T
    return low.reshape(values.shape[1:]), high.reshape(values.shape[1:])

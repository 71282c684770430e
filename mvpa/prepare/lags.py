"""Lagged copies of a time series."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from mvpa.runtime.workers import slices
from mvpa.subject.blocks import members
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, check_count
from mvpa.subject.labels import as_selector
from mvpa.subject.objects import Array, as_floats


def as_series(values: Any, what: str) -> Array:
    """Return finite real values as samples × features."""
    array = as_floats(values, what)
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{what} must have samples first, but is shaped {array.shape}.")
    array = array.reshape(len(array), -1)
    if not np.isfinite(array).all():
        sample, column = np.argwhere(~np.isfinite(array))[0]
        raise InputError(
            f"{what} holds NaN or infinity, first at sample {sample}, column {column}."
        )
    return array


def as_lags(lags: int | Iterable[int], first: int = 0) -> Array:
    """Return a list of lags as an array; a number stands for that many, from `first` on."""
    if isinstance(lags, Integral):
        return first + np.arange(check_count("The number of lags", lags, 1))
    array = np.array(list(lags) if isinstance(lags, Iterable) else [lags])
    if array.ndim != 1 or array.dtype.kind not in "iu" or len(set(array)) != len(array):
        raise InputError(
            f"lags must be a number of lags, or a list of different whole numbers of samples, "
            f"not {lags!r}. Divide seconds by the time between samples."
        )
    return array.astype(np.int64)


def runs_to_lag(runs: Any, n_samples: int, lags: Array) -> list[Array]:
    """Return the samples of each run; without `runs` there is one."""
    groups = [np.arange(n_samples)]
    if runs is not None:
        codes = as_selector(runs, "runs", Created()).data
        if codes.shape != (n_samples,) or (codes < 0).any():
            raise InputError(
                f"runs must give the run of each of {n_samples} samples, but is shaped "
                f"{codes.shape} with {np.count_nonzero(codes < 0)} missing."
            )
        groups = list(members(codes).values())
    if np.abs(lags).max() >= (longest := max(map(len, groups))):
        raise InputError(
            f"A lag of {np.abs(lags).max()} reaches past every run, of at most {longest} "
            "samples. Lags count samples, and samples come first in the array."
        )
    return groups


def lagged(features: Any, lags: int | Iterable[int], *, runs: Any = None) -> Array:
    """Return delayed copies of features, with zeros wherever a copy would cross a run's edge.

    Parameters
    ----------
    features : array, samples or samples × features
        Further axes count as features.
    lags : int or list of int
        In samples. A number n stands for 0, 1 ... n − 1. A negative lag looks ahead.
    runs : array, optional
        Each sample's run. By default there is one.

    Returns
    -------
    array, samples × (features · lags)
        Row t holds each feature at t − lag. One feature's lags are neighbours, so weights
        unfold with ``weights.reshape(n_features, n_lags, -1)``.
    """
    series, steps = as_series(features, "The series to lag"), as_lags(lags)
    groups = runs_to_lag(runs, len(series), steps)
    before, after = max(steps.max(), 0), max(-steps.min(), 0)
    design = np.empty((*series.shape, len(steps)), series.dtype)
    for samples in groups:
        padded = np.pad(series[samples], ((before, after), (0, 0)))
        windows = np.lib.stride_tricks.sliding_window_view(padded, before + after + 1, axis=0)
        for part in slices(len(samples), 2**16 // design[0].size):
            design[samples[part]] = windows[part][..., before - steps]
    return design.reshape(len(series), -1)

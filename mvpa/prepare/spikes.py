"""Spike trains as counts in bins, and the regressors that are made from them."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from mvpa.prepare.lags import as_lags, as_series, lagged, runs_to_lag
from mvpa.subject.errors import InputError, check_count, warn
from mvpa.subject.objects import Array, as_floats

#: A time within this share of a bin below an edge is on that edge: 0.3 / 0.1 is 2.9999999999999996.
_ROUNDING = 1e-6


def bin_spikes(times: Any, width: float, n_bins: int, *, start: float = 0.0) -> Array:
    """Count spikes in consecutive bins, each of which includes its start but not its end.

    Parameters
    ----------
    times : array, or list or dict of arrays with one for each cell
        In seconds, or any unit that `width` and `start` share. Spikes outside the bins are left
        out, with a warning.
    width : float
    n_bins : int
    start : float
        When the first bin opens.

    Returns
    -------
    int array, bins × cells
    """
    n_bins = check_count("n_bins", n_bins, 1)
    finite = all(isinstance(x, Real) and np.isfinite(float(x)) for x in (width, start))
    if not (finite and width > 0):
        raise InputError(f"Bins need a width above 0 and a start, not {width!r} and {start!r}.")
    trains = _trains(times)
    counts, total = np.empty((n_bins, len(trains)), dtype=np.int64), 0
    for cell, train in enumerate(trains):
        if not np.isfinite(as_floats(train, f"The spike times of cell {cell}")).all():
            raise InputError(f"The spike times of cell {cell} hold NaN or infinity.")
        spikes = np.ravel(train)
        # In float32, a time of some minutes is stored too coarsely for that share to cover it.
        slack = np.spacing(np.abs(spikes)) / 2 if spikes.dtype == np.float32 else 0
        bins = np.floor((spikes.astype(np.float64) + slack - start) / width + _ROUNDING)
        inside = bins[(bins >= 0) & (bins < n_bins)].astype(np.int64)
        counts[:, cell], total = np.bincount(inside, minlength=n_bins), total + len(bins)
    if lost := total - counts.sum():
        message = (
            f"{lost} of {total} spikes lie outside the bins, which run from {start:g} to "
            f"{start + n_bins * width:g}. Are the times in the same unit as the width?"
        )
        if lost == total:
            raise InputError(message)
        warn(message)
    return counts


def _trains(times: Any) -> list[Any]:
    """Return the spike times of each cell."""
    if isinstance(times, Mapping):
        return list(times.values())
    if np.isscalar(times) or not isinstance(times, Iterable):
        return [[times]]
    if hasattr(times, "shape") and (array := np.asarray(times)).dtype != object:
        if sum(length > 1 for length in array.shape) > 1:
            raise InputError(
                f"Spike times shaped {array.shape} are ambiguous. Give a list with an array of "
                "times for each cell."
            )
        return [array]
    trains = list(np.asarray(times).flat if hasattr(times, "shape") else times)
    return trains if any(np.ndim(train) for train in trains[:1]) else [trains]


def upsample(stimulus: Any, factor: int) -> Array:
    """Repeat each frame `factor` times, so that it starts and ends when it did on the screen."""
    factor = check_count("factor", factor, 1)
    return np.repeat(np.atleast_1d(as_floats(stimulus, "The stimulus")), factor, axis=0)


def history(counts: Any, lags: int | Iterable[int], *, runs: Any = None) -> Array:
    """Return each cell's earlier counts, bins × (cells · lags), as in `lagged`.

    A number n of lags stands for 1, 2 ... n. A bin never sees itself or a later one.
    """
    steps = as_lags(lags, first=1)
    if steps.min() < 1:
        raise InputError(
            f"History starts at lag 1. Lag {steps.min()} would hand the model the counts that it "
            "is to predict."
        )
    return lagged(counts, steps, runs=runs)


def coupling(counts: Any, cell: int, lags: int | Iterable[int], *, runs: Any = None) -> Array:
    """Return the `history` of all cells but one, bins × ((cells − 1) · lags)."""
    series = as_series(counts, "counts")
    if not check_count("cell", cell) < series.shape[1] > 1:
        raise InputError(
            f"Coupling needs the counts of cell {cell} and of others, as bins × cells, but they "
            f"are shaped {series.shape}. Cells count from 0."
        )
    return history(np.delete(series, cell, axis=1), lags, runs=runs)


def spike_triggered_average(
    stimulus: Any, counts: Any, lags: int | Iterable[int], *, runs: Any = None
) -> Array:
    """Return the mean stimulus at each lag before a spike.

    Parameters
    ----------
    stimulus : array, bins first
    counts : array, bins or bins × cells
    lags, runs
        As for `lagged`. The stimulus counts as zero before a run starts.

    Returns
    -------
    array, (features · lags) × cells
        Laid out like a GLM's weights on ``lagged(stimulus, lags)``.
    """
    series, spikes = as_series(stimulus, "The stimulus"), as_series(counts, "counts")
    if len(series) != len(spikes):
        raise InputError(f"The stimulus has {len(series)} bins, but the counts {len(spikes)}.")
    totals = spikes.sum(axis=0, dtype=np.float64)
    if len(wrong := np.flatnonzero((totals == 0) | (spikes.min(axis=0) < 0))):
        raise InputError(f"Cell {wrong[0]} has no spikes to average over, or a negative count.")
    steps, fired = as_lags(lags), np.asarray(spikes.any(axis=1))
    average = np.zeros((series.shape[1], len(steps), len(totals)))
    # Only the bins before spikes are looked at, since a film's whole design may not fit in memory.
    for samples in runs_to_lag(runs, len(series), steps):
        places = np.flatnonzero(fired[samples])
        shares = spikes[samples[places]] / totals
        for number, lag in enumerate(steps):
            inside = slice(*np.searchsorted(places, [lag, len(samples) + lag]))
            average[:, number] += series[samples[places[inside] - lag]].T @ shares[inside]
    return average.reshape(-1, len(totals))

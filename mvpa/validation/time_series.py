"""Measure how slowly a time series changes, and whether a rotation would be a fair scramble."""

from typing import NamedTuple

import numpy as np

from mvpa.subject.blocks import members
from mvpa.subject.objects import Array
from mvpa.validation.design import Design

_MOST_COLUMNS = 100
#: Rotations hold their level while seams take less than this share of the null's variance.
_MOST_LOST = 0.02
#: Where runs share their stimulus, seams shift the null's mean, which matters so many times more.
_SHARED_WEIGHT = 20


def thinned(data: Array) -> Array:
    """Return evenly spaced columns, enough to measure an autocorrelation."""
    flat = data.reshape(len(data), -1)
    return flat[:, :: -(-flat.shape[1] // _MOST_COLUMNS)]


def neighbours(runs: Array) -> tuple[Array, Array]:
    """Return every sample but the last and the one after it, run by run."""
    order = np.argsort(runs, kind="stable")
    return order[:-1], order[1:]


def standardised(data: Array, runs: Array) -> Array:
    """Return the columns centred in each run, and scaled to a mean square of 1."""
    some = data.astype(np.float64)
    for samples in members(runs).values():
        some[samples] -= some[samples].mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", some, some) / len(some))
    return np.asarray(some / np.where(spread > 0, spread, 1))


def correlation(data: Array, first: Array, second: Array) -> float:
    """Return the correlation between two sets of rows of standardised data."""
    a, b = data[first], data[second]
    return float(np.vdot(a, b) / (np.sqrt(np.vdot(a, a) * np.vdot(b, b)) or 1))


class Faults(NamedTuple):
    """Why circular shifts would make p too small.

    Attributes
    ----------
    seams : bool
        A shift joins a run's end to its start, which makes slow regressors too rough.
    joined : bool
        The runs continue one another. What they share at their borders lifts the true score, and
        shifting each run parts them.
    """

    seams: bool = False
    joined: bool = False


def faults_of_rotation(regressors: Array, pattern: Array, design: Design) -> Faults:
    """Judge circular shifts on thinned data. They fail only if both series are slow."""
    runs, places = design.runs, design.selectors["place_in_run"]
    before, after = neighbours(runs)
    border, gaps = runs[before] != runs[after], places[after] - places[before] - 1
    near = before[~border & (gaps <= 0)], after[~border & (gaps <= 0)]
    x = standardised(regressors, runs)
    if (slow_x := correlation(x, *near)) < 0.1:
        return Faults()
    if (slow_y := correlation(standardised(pattern, runs), *near)) < 0.1:
        return Faults()
    joined = all(
        correlation(whole, before[border], after[border]) > 0.3 * correlation(whole, *near)
        for whole in (standardised(data, 0 * runs) for data in (regressors, pattern))
    )
    # A censored gap is a fraction of a seam. For two AR(1) series, each seam costs `reach` samples.
    gaps, both = gaps[~border & (gaps > 0)], min(slow_x * slow_y, 0.999)
    seams = 1 + border.sum() + np.sum((1 - slow_x**gaps) * (1 - slow_y**gaps))
    reach = 2 * both / (1 - both**2)
    # This is the mean correlation between the runs' regressors, at equal places.
    at = np.unique(places, return_inverse=True)[1]
    sums, counts = np.array([np.bincount(at, column) for column in x.T]), np.bincount(at)
    power, others = np.vdot(x, x), np.sum(counts * (counts - 1)) / len(at)
    shared = (np.vdot(sums, sums) - power) / (power * others) if others else 0
    weight = 1 + _SHARED_WEIGHT * shared * (shared > 0.2)
    return Faults(bool(weight * seams * reach / len(runs) > _MOST_LOST), joined)

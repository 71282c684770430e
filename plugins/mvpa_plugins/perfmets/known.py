"""Averages over the outputs that have a score."""

import numpy as np

from mvpa import Array


def mean_of_known(values: Array) -> Array:
    """Average along the last axis, leaving NaN out."""
    known = ~np.isnan(values)
    counts = known.sum(axis=-1)
    return np.asarray(np.where(known, values, 0).sum(axis=-1) / np.where(counts, counts, np.nan))


def summary(each: Array) -> dict[str, Array]:
    """Return a tally's scores, given those of problems × outputs."""
    return {"perf": mean_of_known(each), "output_perfs": each}

"""Correct p-values for the many voxels or regions that were tested.

Greater is better throughout, and a map holds one value for each voxel of a mask.
"""

import itertools

import numpy as np

from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Mask

#: The most axes along which a neighbour differs, for each number of neighbours.
_AXES = {6: 1, 18: 2, 26: 3}


def fdr(p: Array) -> Array:
    """Return Benjamini–Hochberg adjusted p-values, shaped like `p`. NaN is no test, and stays."""
    p = np.asarray(p, dtype=np.float64)
    if ((p < 0) | (p > 1)).any():
        raise InputError("p-values must lie between 0 and 1.")
    known = np.flatnonzero(~np.isnan(p))
    order = known[np.argsort(p.flat[known])[::-1]]
    adjusted = np.full(p.shape, np.nan)
    adjusted.flat[order] = np.minimum.accumulate(
        p.flat[order] * len(order) / np.arange(len(order), 0, -1)
    )
    return adjusted


def tie_floor(observed: Array, rounding: float = 1e-9) -> Array:
    """Return the least value that ties with each observed one, given its relative rounding."""
    observed = np.asarray(observed, dtype=np.float64)
    return np.asarray(observed * (1 - rounding * np.sign(observed)))


def max_statistic_p(observed: Array, maxima: Array, rounding: float = 1e-9) -> Array:
    """Return (1 + null maxima at least as great) / (1 + their number) for each observed value.

    `maxima` holds the greatest value of each null map, and leaves the true map out. An undefined
    maximum counts against the result; NaN in `observed` stays.
    """
    below = np.searchsorted(np.sort(maxima), tie_floor(observed, rounding))
    return np.where(np.isnan(observed), np.nan, (1 + len(maxima) - below) / (1 + len(maxima)))


def adjacency(mask: Mask, connectivity: int = 6) -> Array:
    """Return voxels × `connectivity` positions of each voxel's neighbours; -1 for none.

    Neighbours share a face (6), at least an edge (18) or at least a corner (26). The first half
    of the columns holds those that come earlier in voxel order.
    """
    check_option("connectivity", connectivity, _AXES)
    inside = np.pad(mask.data, 1)
    voxels = np.flatnonzero(inside)
    positions = np.full(inside.size, -1, dtype=np.int32)
    positions[voxels] = np.arange(len(voxels))
    steps = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
    steps = steps[steps.any(axis=1) & (np.abs(steps).sum(axis=1) <= _AXES[connectivity])]
    strides = [inside.shape[1] * inside.shape[2], inside.shape[2], 1]
    return np.asarray(positions[voxels[:, None] + steps @ strides])


def _excess(maps: Array, threshold: Array | float) -> Array:
    return np.ascontiguousarray(np.subtract(maps, threshold, dtype=np.float64))


def clusters(values: Array, threshold: Array | float, neighbours: Array) -> tuple[Array, Array]:
    """Find the connected sets of voxels that exceed a threshold, which may differ by voxel.

    Returns
    -------
    labels : int array, voxels
        1 for the heaviest cluster, 2 for the next, and so on; 0 outside all.
    masses : array, clusters
        The sum of each cluster's excess over the threshold.
    """
    from mvpa.analysis._clusters import join

    roots, masses = join(_excess(values, threshold), neighbours)
    heaviest = np.argsort(-masses, kind="stable")[: np.count_nonzero(masses)]
    numbers = np.zeros(len(masses) + 1, dtype=np.int32)
    numbers[heaviest] = np.arange(1, len(heaviest) + 1)
    return numbers[roots], masses[heaviest]


def max_cluster_masses(maps: Array, threshold: Array | float, neighbours: Array) -> Array:
    """Return the mass of the heaviest cluster in each of maps × voxels; 0 where there is none."""
    from mvpa.analysis._clusters import join

    return np.array([join(_excess(row, threshold), neighbours)[1].max() for row in maps])


def cluster_p(labels: Array, masses: Array, maxima: Array, rounding: float = 1e-9) -> Array:
    """Give each voxel the corrected p of its cluster, and 1 outside all clusters."""
    return np.asarray(np.append(1.0, max_statistic_p(masses, maxima, rounding))[labels])


def tfce(maps: Array, neighbours: Array) -> Array:
    """Return the threshold-free cluster enhancement of a map, or of maps × voxels.

    That is ∫ √extent(h) · h² dh from 0 to the voxel's value (Smith and Nichols 2009), integrated
    exactly. Voxels at or below 0, and NaN, get 0.
    """
    from mvpa.analysis._clusters import enhance

    enhanced = np.zeros(np.shape(maps))
    for row, out in zip(np.atleast_2d(maps), np.atleast_2d(enhanced), strict=True):
        voxels = np.flatnonzero(row > 0)
        voxels = voxels[np.argsort(-row[voxels])]
        out[voxels] = enhance(voxels, row[voxels].astype(np.float64), neighbours)
    return enhanced


def standardised_max_p(merits: Array) -> Array:
    """Correct for unlike tests, given (1 + scrambles) × tests scores with the truth first.

    Each test's scores are standardised before the maximum is taken, so that one with a wide null
    cannot drown the others. The truth is among the rows that do so, which keeps the test exact.
    """
    known = np.isfinite(merits)
    counts = known.sum(axis=0).clip(min=1)
    centred = np.where(known, merits - np.where(known, merits, 0).sum(axis=0) / counts, 0)
    spread = np.sqrt((centred**2).sum(axis=0) / counts)
    flat = spread <= 1e-9 * np.where(known, np.abs(merits), 0).max(axis=0)
    z = np.where(known, centred / np.where(flat, np.inf, spread), merits)
    tested = ~np.isnan(z[0])
    return max_statistic_p(z[0] - 1e-7, z[1:, tested].max(axis=1, initial=-np.inf))

"""Compiled loops that join neighbouring voxels into clusters, by union-find."""

import numpy as np
from numba import njit

from mvpa.subject.objects import Array


@njit(cache=True, nogil=True)
def join(excess: Array, neighbours: Array) -> tuple[Array, Array]:
    """Return the root of each voxel whose excess is positive (else -1), and each root's mass."""
    n = len(excess)
    roots, masses = np.empty(n, np.int32), np.zeros(n)
    for voxel in range(n):
        roots[voxel] = -1
        if not excess[voxel] > 0:
            continue
        roots[voxel] = voxel
        for side in range(neighbours.shape[1] // 2):
            other = neighbours[voxel, side]
            if other >= 0 and roots[other] >= 0:
                while roots[other] != other:
                    roots[other] = roots[roots[other]]
                    other = roots[other]
                roots[other] = voxel
    # A root comes after the rest of its cluster, so one backward pass settles every voxel.
    for voxel in range(n - 1, -1, -1):
        if roots[voxel] >= 0:
            roots[voxel] = roots[roots[voxel]]
            masses[roots[voxel]] += excess[voxel]
    return roots, masses


@njit(cache=True, nogil=True)
def enhance(voxels: Array, heights: Array, neighbours: Array) -> Array:
    """Return the TFCE of `voxels`, which are sorted from the highest down.

    Lowering the threshold to a voxel's height makes a cluster, which keeps its extent until a
    lower voxel, its heir, joins it. A voxel's integral runs along its line of heirs.
    """
    n = len(voxels)
    # The spare last entry answers for the neighbour -1.
    ranks = np.empty(len(neighbours) + 1, np.int32)
    for voxel in range(len(ranks)):
        ranks[voxel] = n
    for rank in range(n):
        ranks[voxels[rank]] = rank
    roots, heirs, extents = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n, np.int32)
    for rank in range(n):
        roots[rank], heirs[rank], extents[rank] = rank, rank, 1
        for side in range(neighbours.shape[1]):
            other = ranks[neighbours[voxels[rank], side]]
            if other < rank:
                while roots[other] != other:
                    roots[other] = roots[roots[other]]
                    other = roots[other]
                if other != rank:
                    roots[other], heirs[other] = rank, rank
                    extents[rank] += extents[other]
    scores = np.zeros(n)
    for rank in range(n - 1, -1, -1):
        heir, top = heirs[rank], heights[rank]
        bottom = 0.0 if heir == rank else heights[heir]
        # Infinite heights that tie add nothing.
        gain = top * top * top - bottom * bottom * bottom if top > bottom else 0.0
        scores[rank] = scores[heir] + np.sqrt(extents[rank]) * gain / 3
    return scores

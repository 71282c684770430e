"""Sums and cuts of large matrices, a piece at a time, so that nothing large is copied twice."""

from itertools import pairwise

import numpy as np

from mvpa.runtime.workers import slices
from mvpa.subject.objects import Array

#: Tiles have about this many values and at most this many rows, and stay in the cache.
TILE, _TILE_ROWS = 2**16, 256


def compact(index: Array) -> Array | slice:
    """Return positions as a slice if they follow one another, which saves a copy."""
    gapless = len(index) and index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all()
    return slice(int(index[0]), int(index[-1]) + 1) if gapless else index


def spread(values: Array, index: Array, n_rows: int) -> Array:
    """Return `n_rows` rows of zeros, with `values` added to the rows at `index`."""
    full = np.zeros((n_rows, values.shape[1]), values.dtype)
    if np.bincount(index).max() > 1:
        np.add.at(full, index, values)
    else:
        full[index] = values
    return full


def cut(matrix: Array, rows: Array, columns: Array, down: Array, across: Array) -> Array:
    """Return ``matrix[rows][:, columns] + down[:, None] + across``."""
    result = np.empty((len(rows), len(columns)))
    edges = [0, *(np.flatnonzero(np.diff(columns) != 1) + 1).tolist(), len(columns)]
    for part in slices(len(rows), TILE // len(columns)):
        block, tile = matrix[compact(rows[part])], result[part]
        if len(edges) > 4:
            np.add(block.take(columns, axis=1), across, out=tile)
        else:
            for a, b in pairwise(edges):
                np.add(block[:, columns[a] : columns[a] + b - a], across[a:b], out=tile[:, a:b])
        tile += down[part, None]
    return result


def weigh(values: Array, weights: Array, index: Array, *, squared: bool, precise: bool) -> Array:
    """Return ``weights.T @ values[index]``, or of their squares, in float64."""
    if len(index) * values.shape[1] <= TILE or values.size <= 4 * TILE:
        block = values[index].astype(np.float64, copy=False)
        return np.asarray(weights.T @ (block * block if squared else block))
    weights = weights.T.astype(np.float64 if precise else values.dtype)
    first, last = index.min(), index.max() + 1
    dense = 2 * len(index) > last - first and len(weights) <= 64
    if dense and not squared and weights.dtype == values.dtype:
        # Zero weights for the rows between cost less than gathering the others.
        weights = spread(weights.T, index - first, last - first).T
        return np.asarray(weights @ values[first:last], dtype=np.float64)
    sums, height = np.zeros((len(weights), values.shape[1])), min(len(index), _TILE_ROWS)
    gapless = isinstance(compact(index), slice)
    for down in slices(len(index), height):
        at = slice(first + down.start, first + down.stop) if gapless else index[down]
        for across in slices(values.shape[1], max(TILE // height, len(weights))):
            block = values[at, across].astype(weights.dtype, copy=False)
            sums[:, across] += weights[:, down] @ (block * block if squared else block)
    return sums

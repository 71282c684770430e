"""The compiled loop of prevalence inference."""

import numpy as np
from numba import njit

from mvpa.subject.objects import Array


@njit(cache=True, nogil=True)
def raise_maxima(block: Array, picks: Array, maxima: Array) -> None:
    """Raise each of `maxima` to the greatest column minimum among its picked rows of `block`."""
    width = block.shape[1]
    least = np.empty(width, block.dtype)
    for number in range(len(picks)):
        best = maxima[number]
        for column in range(width):
            least[column] = np.inf
        alive = np.int32(0)
        for pick in picks[number]:
            row, alive = block[pick], np.int32(0)
            for column in range(width):
                value = row[column] if row[column] < least[column] else least[column]
                least[column] = value
                alive = np.int32(alive + np.int32(value > best))
            # Further subjects can only lower the minima.
            if not alive:
                break
        if alive:
            for column in range(width):
                best = max(best, least[column])
            maxima[number] = best

"""The compiled loop of prevalence inference."""

import numpy as np
from numba import njit

from mvpa.subject.objects import Array


@njit(cache=True, nogil=True)
def raise_maxima(block: Array, picks: Array, maxima: Array) -> None:
    """Raise each of `maxima` to the greatest column minimum among its picked rows of `block`.

    Both are int32, whose maxima the compiler can vectorise.
    """
    width, last = block.shape[1], picks.shape[1] - 1
    least, limits = np.empty(width, np.int32), np.iinfo(np.int32)
    for number in range(len(picks)):
        for column in range(width):
            least[column] = limits.max
        for first in range(0, last + 1, 4):
            a, b = np.uint64(picks[number, first]), np.uint64(picks[number, min(first + 1, last)])
            c = np.uint64(picks[number, min(first + 2, last)])
            d = np.uint64(picks[number, min(first + 3, last)])
            top = np.int32(limits.min)
            for column in range(width):
                value = min(block[a, column], block[b, column], block[c, column], block[d, column])
                least[column] = value = min(value, least[column])
                top = max(top, value)
            # Further subjects can only lower the minima.
            if top <= maxima[number]:
                break
        maxima[number] = max(maxima[number], top)

"""The sum of squares of a spectrum's acts, for every value and output."""

from typing import Any

import numpy as np

from mvpa.subject.objects import Array

#: A term costs about as much to store and mix as this many more columns cost to multiply.
_TERM_COST = 48
#: Fewer outputs than this do not repay a search for shorter sums.
_MANY = 256


def _bands(gains: Array, band: slice, tolerance: float) -> list[tuple[slice, Array, Array]]:
    """Cut the columns into bands, in each of which ``gains ≈ mixing @ terms`` with few terms."""
    block = gains[:, band]
    rows = np.abs(block).max(axis=1, keepdims=True).clip(min=1e-300)
    columns = np.abs(block / rows).max(axis=0).clip(min=1e-300)
    mixing, sizes, terms = np.linalg.svd(block / rows / columns, full_matrices=False)
    n = max(1, int(np.count_nonzero(sizes > tolerance * sizes[0])))
    whole = [(band, rows * mixing[:, :n] * sizes[:n], terms[:n] * columns)]
    if block.shape[1] < 2 * _TERM_COST:
        return whole
    middle = (band.start + band.stop) // 2
    halves = slice(band.start, middle), slice(middle, band.stop)
    return min(whole, [b for half in halves for b in _bands(gains, half, tolerance)], key=_cost)


def _cost(bands: list[tuple[slice, Array, Array]]) -> int:
    return sum(len(terms) * (terms.shape[1] + _TERM_COST) for _, _, terms in bands)


class Energy:
    """Gives ``(((left * gains[i]) @ reduced) ** 2).sum(axis=0)`` for each i.

    Gains change smoothly along a path, so over neighbouring eigenvalues a few terms span those of
    all values, to rounding. Only those terms are multiplied out, and then mixed.

    Attributes
    ----------
    height : int
        The number of values that it holds at once for each output.
    """

    def __init__(self, left: Array, gains: Array, dtype: Any, n_outputs: int) -> None:
        if len(left) > left.shape[1]:
            left = np.asarray(np.linalg.qr(left, mode="r"))
        (n_values, rank), self._rows = gains.shape, len(left)
        self.height = n_values * len(left)
        bands = [(slice(0, rank), np.eye(n_values), gains)]
        self._mixing: Array | None = None
        if n_outputs >= _MANY and rank > _TERM_COST:
            short = _bands(gains, bands[0][0], 1e-6 if dtype == np.float32 else 1e-13)
            if _cost(short) < gains.size:
                bands = short
                self._mixing = np.hstack([mixing for _, mixing, _ in bands]).astype(dtype)
        left = left.astype(dtype)
        self._stacks = [
            (band, (terms.astype(dtype)[:, None] * left[:, band]).reshape(-1, terms.shape[1]))
            for band, _, terms in bands
        ]

    def __call__(self, reduced: Array) -> Array:
        """Return values × outputs, given rank × outputs."""
        width, start = reduced.shape[1], 0
        acts = np.empty((sum(len(stack) for _, stack in self._stacks), width), reduced.dtype)
        for band, stack in self._stacks:
            np.matmul(stack, reduced[band], out=acts[start : start + len(stack)])
            start += len(stack)
        if self._mixing is not None:
            acts = self._mixing @ acts.reshape(-1, self._rows * width)
        each = acts.reshape(-1, self._rows, width)
        return np.asarray(np.einsum("vso,vso->vo", each, each))

"""Cholesky factors, in float32 or float64."""

import numpy as np

from mvpa import Array
from mvpa_plugins import lapack


def least_float32_pivot(n: int) -> float:
    """Return the share of the diagonal below which a pivot lets float32 move acts by 1e-4.

    A matrix's rounding errors are independent, so together they grow as the root of its size.
    """
    return float(1.5e-3 * np.sqrt(n))


def factorise(matrix: Array) -> Array | None:
    """Return L, with ``L @ L.T == matrix``, or None if there is none. The matrix may be spoilt.

    Whatever lies above L's diagonal means nothing.
    """
    factor, n = np.require(matrix.T, requirements=["F", "A", "W"]), len(matrix)
    return None if lapack.call("potrf", factor.dtype, b"L", n, factor, max(n, 1)) else factor


def _solved(name: str, letters: tuple[bytes, ...], factor: Array, right: Array) -> Array:
    n, result = len(factor), np.array(right, dtype=factor.dtype, order="F")
    if factor.shape != (len(result),) * 2 or not factor.flags.f_contiguous:
        raise ValueError(f"Cannot solve for {result.shape} with a factor shaped {factor.shape}.")
    if result.size:
        lapack.call(name, factor.dtype, *letters, n, result.size // n, factor, n, result, n)
    return result.astype(np.float64, copy=False)


def solve(factor: Array, right: Array) -> Array:
    """Return ``inv(L @ L.T) @ right`` in float64."""
    return _solved("potrs", (b"L",), factor, right)


def whiten(factor: Array, right: Array) -> Array:
    """Return ``inv(L) @ right`` in float64."""
    return _solved("trtrs", (b"L", b"N", b"N"), factor, right)

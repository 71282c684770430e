"""Cholesky factors, in float32 or float64, by calls to LAPACK that let other threads run.

SciPy's wrappers hold Python's lock, so folds would take turns; NumPy's know only float64, and
cannot solve. These call the routines that SciPy exports for compiled code.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np

from mvpa import Array


@cache
def _routine(name: str) -> Any:
    from scipy.linalg import cython_lapack

    capsule, api = cython_lapack.__pyx_capi__[name], ctypes.pythonapi
    named = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = named(capsule)
    address = pointer(("PyCapsule_GetPointer", api))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * (signature.count(b",") + 1))(address)


def _call(name: str, dtype: Any, *arguments: bytes | int | Array) -> int:
    """Call a routine with its letters, sizes and Fortran-ordered arrays; return its ``info``."""
    info = ctypes.c_int()
    pointers = [
        ctypes.byref(ctypes.c_int(a))
        if isinstance(a, int)
        else a
        if isinstance(a, bytes)
        else a.ctypes.data
        for a in arguments
    ]
    _routine({"f": "s", "d": "d"}[dtype.char] + name)(*pointers, ctypes.byref(info))
    return info.value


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
    return None if _call("potrf", factor.dtype, b"L", n, factor, max(n, 1)) else factor


def _solved(name: str, letters: tuple[bytes, ...], factor: Array, right: Array) -> Array:
    n, result = len(factor), np.array(right, dtype=factor.dtype, order="F")
    if factor.shape != (len(result),) * 2 or not factor.flags.f_contiguous:
        raise ValueError(f"Cannot solve for {result.shape} with a factor shaped {factor.shape}.")
    if result.size:
        _call(name, factor.dtype, *letters, n, result.size // n, factor, n, result, n)
    return result.astype(np.float64, copy=False)


def solve(factor: Array, right: Array) -> Array:
    """Return ``inv(L @ L.T) @ right`` in float64."""
    return _solved("potrs", (b"L",), factor, right)


def whiten(factor: Array, right: Array) -> Array:
    """Return ``inv(L) @ right`` in float64."""
    return _solved("trtrs", (b"L", b"N", b"N"), factor, right)

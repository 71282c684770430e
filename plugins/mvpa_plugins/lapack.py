"""Calls to LAPACK that let other threads run.

SciPy's wrappers hold Python's lock, so folds would take turns; NumPy's know only float64, and few
routines. These call the routines that SciPy exports for compiled code.
"""

import ctypes
from functools import cache
from typing import Any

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


def _pointer(argument: bytes | int | Array) -> Any:
    if isinstance(argument, int):
        return ctypes.byref(ctypes.c_int(argument))
    return argument if isinstance(argument, bytes) else argument.ctypes.data


def call(name: str, dtype: Any, *arguments: bytes | int | Array) -> int:
    """Call a routine with its letters, sizes and Fortran-ordered arrays; return its ``info``.

    Nothing is checked, so the caller must be sure of every shape and type.
    """
    info, routine = ctypes.c_int(), _routine({"f": "s", "d": "d"}[dtype.char] + name)
    routine(*map(_pointer, arguments), ctypes.byref(info))
    return info.value

"""How inner loops are compiled. Sums may be reordered; infinities keep their meaning."""

from collections.abc import Callable
from typing import Any, cast

import numba

_OPTIONS: Any = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only compiled ones may call, which is quicker."""
    return cast(Function, numba.njit(**_OPTIONS | {"no_cpython_wrapper": True})(function))

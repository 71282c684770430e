"""How inner loops are compiled. Sums may be reordered; infinities keep their meaning."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: Any = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """Compile a function that Python calls."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def inner(function: Function) -> Function:
    """Compile a function that only compiled ones may call, which is quicker."""
    return cast(Function, numba.njit(**_OPTIONS | {"no_cpython_wrapper": True})(function))

"""How the classifiers' inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile a loop that allocates nothing.

    Such a loop need not count references to its arrays, which on small problems would take as
    long as the arithmetic. Sums may be reordered, but infinities keep their meaning.
    """
    options = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "_nrt": False}
    return cast(Function, numba.jit(cache=True, nogil=True, **options)(function))

"""The parameters of a function, whatever its annotations name."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import Any


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return the parameters, though an annotation names what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters

"""The record of the call that made an object."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

import mvpa


@dataclass(frozen=True)
class Created:
    """A function's name, its arguments as plain values or descriptions, and mvpa's version."""

    function: str = "by hand"
    arguments: Mapping[str, object] = field(default_factory=dict)
    version: str = field(default_factory=lambda: mvpa.__version__, compare=False)

    def __str__(self) -> str:
        given = (f"{name}={value!r}" for name, value in self.arguments.items() if value is not None)
        return f"{self.function}({', '.join(given)})"


def record(function: str, /, **arguments: object) -> Created:
    """Record a call without holding on to its arrays."""
    return Created(function, {name: plain(value) for name, value in arguments.items()})


def plain(value: object) -> object:
    """Return a number, text, None or a short list of them that stands for `value`."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple):
        return [plain(v) for v in value] if len(value) <= 40 else f"<{len(value)} values>"
    if hasattr(value, "get_filename") and value.get_filename():
        return str(value.get_filename())
    if hasattr(value, "shape"):
        return f"<{type(value).__name__} {' × '.join(map(str, value.shape))}>"
    return " ".join(str(value).split())[:300]

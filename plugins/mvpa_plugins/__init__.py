"""The built-in plugins. They use the public names of mvpa alone.

Each module of the four folders offers its plugins through its own hook. Modules whose names start
with an underscore hold solvers that are slow to import, and are left alone until they are used.
"""

import importlib
import pkgutil
from typing import Any

import mvpa


def _offered(kind: str) -> list[Any]:
    folder = importlib.import_module(f"{__name__}.{kind}")
    names = [found.name for found in pkgutil.iter_modules(folder.__path__)]
    modules = [importlib.import_module(f"{folder.__name__}.{n}") for n in names if n[0] != "_"]
    return [plugin for module in modules for plugin in getattr(module, f"mvpa_{kind}", list)()]


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer the built-in models."""
    return _offered("models")


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer the built-in steps."""
    return _offered("steps")


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer the built-in perfmets."""
    return _offered("perfmets")


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer the built-in scramblers."""
    return _offered("scramblers")

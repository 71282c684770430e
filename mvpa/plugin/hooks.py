"""The hooks through which a distribution offers plugins."""

from collections.abc import Iterable

import pluggy

from mvpa.plugin.contracts import Model, Perfmet, Scrambler, Step

hookspec = pluggy.HookspecMarker("mvpa")
hookimpl = pluggy.HookimplMarker("mvpa")


@hookspec
def mvpa_models() -> Iterable[Model] | None:
    """Return train/test pairs."""


@hookspec
def mvpa_steps() -> Iterable[Step] | None:
    """Return steps."""


@hookspec
def mvpa_perfmets() -> Iterable[Perfmet] | None:
    """Return performance metrics."""


@hookspec
def mvpa_scramblers() -> Iterable[Scrambler] | None:
    """Return scramblers."""

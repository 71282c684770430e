"""Find plugins by name."""

import threading
from dataclasses import dataclass
from importlib import metadata
from typing import Any, TypeVar

import pluggy

from mvpa.plugin import hooks
from mvpa.plugin.contracts import Model, Perfmet, Plugin, Scrambler, Step
from mvpa.plugin.estimators import as_model, as_step, is_estimator
from mvpa.subject.errors import InputError, PluginError, check_option, warn

Kind = TypeVar("Kind", bound=Plugin)

KINDS: tuple[type[Plugin], ...] = (Model, Step, Perfmet, Scrambler)
_OWN_DISTRIBUTION = "mvpa-toolbox"


@dataclass(frozen=True)
class Entry:
    """A plugin, and the distribution that offers it."""

    plugin: Plugin
    distribution: str


class Registry:
    """The plugins of all installed distributions. One that fails is named and passed over."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind.kind: {} for kind in KINDS}
        self.problems: list[str] = []
        points = [(p.dist.name if p.dist else "?", p) for p in _entry_points()]
        # Ours load first, so that installing a package cannot change what a name means.
        points.sort(key=lambda pair: (pair[0] != _OWN_DISTRIBUTION, pair[0], pair[1].name))
        for distribution, point in points:
            try:
                self.add(point.load(), distribution)
            except Exception as error:
                self._note(
                    f"The plugin {point.name!r} of {distribution} did not load: "
                    f"{type(error).__name__}: {error}"
                )

    def _note(self, problem: str) -> None:
        self.problems.append(warn(problem))

    def add(self, namespace: object, distribution: str) -> None:
        """Add the plugins that the hooks of a module or object return."""
        manager = pluggy.PluginManager("mvpa")
        manager.add_hookspecs(hooks)
        manager.register(namespace)
        manager.check_pending()
        offered = [
            (kind, plugin)
            for kind in KINDS
            for plugins in getattr(manager.hook, f"mvpa_{kind.kind}s")()
            for plugin in plugins
        ]
        for kind, plugin in offered:
            if not isinstance(plugin, kind):
                raise PluginError(f"mvpa_{kind.kind}s returned {plugin!r}, not a {kind.__name__}.")
        for kind, plugin in offered:
            first = self.entries[kind.kind].setdefault(plugin.name, Entry(plugin, distribution))
            if first.plugin is not plugin:
                self._note(
                    f"The {kind.kind} {plugin.name!r} of {distribution} is ignored, because "
                    f"{first.distribution} has one of that name."
                )


def _entry_points() -> list[metadata.EntryPoint]:
    return list(metadata.entry_points(group="mvpa"))


_lock = threading.RLock()
_loaded: list[Registry] = []


def registry() -> Registry:
    """Return the registry, loading it on first use."""
    with _lock:
        if not _loaded:
            _loaded.append(Registry())
    return _loaded[0]


def register(namespace: object) -> None:
    """Make the plugins of a module or object, marked with `hookimpl`, available by name."""
    registry().add(namespace, getattr(namespace, "__name__", type(namespace).__name__))


def resolve(kind: type[Kind], given: object) -> Kind:
    """Return the plugin of this kind that `given` is or names."""
    if isinstance(given, str):
        entries = registry().entries[kind.kind]
        if given not in entries:
            check_option(kind.kind, given, sorted(entries))
        given = entries[given].plugin
    elif is_estimator(given) and kind in (Model, Step):
        given = as_model(given) if kind is Model else as_step(given)
    if not isinstance(given, kind):
        raise InputError(
            f"Expected a {kind.kind}'s name or an mvpa.{kind.__name__}, "
            f"not the {type(given).__name__} {given!r}."
        )
    return given


def model(name: Any, /, **settings: Any) -> Model:
    """Return a model with some settings, such as ``mvpa.model("ridge", alpha=100)``.

    `name` may also be a `Model`, or a scikit-learn estimator whose parameters are the settings.
    """
    return resolve(Model, name).with_settings(**settings)


def step(name: Any, /, **settings: Any) -> Step:
    """Return a step with some settings, such as ``mvpa.step("anova", k=500)``.

    `name` may also be a `Step`, or a scikit-learn transformer whose parameters are the settings.
    """
    return resolve(Step, name).with_settings(**settings)


def perfmet(name: str | Perfmet, /, **settings: Any) -> Perfmet:
    """Return a performance metric with some settings."""
    return resolve(Perfmet, name).with_settings(**settings)


def scrambler(name: str | Scrambler, /, **settings: Any) -> Scrambler:
    """Return a scrambler with some settings, such as ``mvpa.scrambler("blocks", alike=False)``."""
    return resolve(Scrambler, name).with_settings(**settings)

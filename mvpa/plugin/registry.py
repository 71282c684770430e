"""Find plugins by name."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import pluggy

from mvpa.plugin import hooks
from mvpa.plugin.contracts import Model, Perfmet, Plugin, Scrambler, Step
from mvpa.plugin.estimators import as_model, as_step, is_estimator
from mvpa.subject.errors import InputError, PluginError, check_option, warn

KINDS: tuple[type[Plugin], ...] = (Model, Step, Perfmet, Scrambler)
_OWN_DISTRIBUTION = "mvpa-toolbox"


@dataclass(frozen=True)
class Entry:
    """A plugin, and the distribution that offers it."""

    plugin: Plugin
    distribution: str
    installed: bool = True


class Registry:
    """The plugins of all installed distributions. One that fails is named and passed over."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[str, Entry]] = {kind.kind: {} for kind in KINDS}
        self.problems: list[str] = []

    def load(self) -> None:
        """Add the plugins of every entry point."""
        points = [(p.dist.name if p.dist else "?", p) for p in _entry_points()]
        # Ours load first, so that installing a package cannot change what a name means.
        points.sort(key=lambda pair: (pair[0] != _OWN_DISTRIBUTION, pair[0], pair[1].name))
        for distribution, point in points:
            try:
                self.problems += self.add(point.load(), distribution)
            except (Exception, SystemExit) as error:
                self.problems.append(
                    f"The plugin {point.name!r} of {distribution} did not load: "
                    f"{type(error).__name__}: {error}"
                )

    def add(self, namespace: object, distribution: str, *, installed: bool = True) -> list[str]:
        """Add the plugins that the hooks of a module or object return, and name any duplicates."""
        manager = pluggy.PluginManager("mvpa")
        manager.add_hookspecs(hooks)
        manager.register(namespace)
        manager.check_pending()
        if not manager.get_hookcallers(namespace):
            raise PluginError(f"{namespace!r} has no function that is marked with @mvpa.hookimpl.")
        offered = []
        for kind in KINDS:
            for plugins in getattr(manager.hook, f"mvpa_{kind.kind}s")():
                listed = list(plugins) if isinstance(plugins, Iterable) else None
                if listed is None or not all(isinstance(plugin, kind) for plugin in listed):
                    raise PluginError(
                        f"mvpa_{kind.kind}s returned {plugins!r}, not a list of "
                        f"mvpa.{kind.__name__}."
                    )
                offered += listed
        duplicates = []
        for plugin in offered:
            first = self.entries[plugin.kind].get(plugin.name)
            # Running a notebook's cell again must not leave the old code in use.
            if first is None or not (installed or first.installed):
                self.entries[plugin.kind][plugin.name] = Entry(plugin, distribution, installed)
            elif first.plugin is not plugin:
                duplicates.append(
                    f"The {plugin.kind} {plugin.name!r} of {distribution} is ignored, because "
                    f"{first.distribution} has one of that name."
                )
        return duplicates


def _entry_points() -> list[metadata.EntryPoint]:
    return list(metadata.entry_points(group="mvpa"))


_lock = threading.RLock()
_loaded: list[Registry] = []


def registry() -> Registry:
    """Return the registry, loading it on first use."""
    with _lock:
        if not _loaded:
            # A plugin may ask for another while it loads, so the registry must be there first.
            _loaded.append(Registry())
            try:
                _loaded[0].load()
            except KeyboardInterrupt:
                _loaded.clear()
                raise
            for problem in _loaded[0].problems:
                warn(problem)
    return _loaded[0]


def register(namespace: object) -> None:
    """Make the plugins of a module or object, marked with `hookimpl`, available by name.

    They replace any of the same name that were registered so, but never an installed one.
    """
    name = getattr(namespace, "__name__", type(namespace).__name__)
    for duplicate in registry().add(namespace, name, installed=False):
        warn(duplicate)


def resolve[Kind: Plugin](kind: type[Kind], given: object) -> Kind:
    """Return the plugin of this kind that `given` is or names."""
    if isinstance(given, str):
        entries = registry().entries[kind.kind]
        if given not in entries:
            try:
                check_option(kind.kind, given, sorted(entries))
            except InputError as error:
                raise InputError(" ".join([str(error), *registry().problems])) from None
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

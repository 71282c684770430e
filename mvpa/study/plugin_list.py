"""The list that ``mvpa plugins`` prints."""

import warnings

from mvpa.plugin.contracts import REQUIRED, Plugin
from mvpa.plugin.registry import registry
from mvpa.subject.created import plain
from mvpa.subject.errors import AnalysisWarning


def _settings(plugin: Plugin) -> str:
    return ", ".join(
        f"{name} (required)" if value is REQUIRED else f"{name}={plain(value)!r}"
        for name, value in (plugin.defaults | dict(plugin.settings)).items()
    )


def describe_plugins() -> str:
    """Return a table of each kind of plugin, then whatever did not load."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AnalysisWarning)
        found = registry()
    entries = [entry for kind in found.entries.values() for entry in kind.values()]
    names = max((len(entry.plugin.name) for entry in entries), default=0)
    sources = max((len(entry.distribution) for entry in entries), default=0)
    sections = {
        f"{kind.capitalize()}s": [
            f"{name:{names}}  {entry.distribution:{sources}}  {_settings(entry.plugin)}".rstrip()
            for name, entry in sorted(of_kind.items())
        ]
        for kind, of_kind in found.entries.items()
    }
    sections["Problems"] = found.problems
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections.items() if lines)

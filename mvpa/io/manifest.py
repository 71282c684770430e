"""Turn objects into a tree of JSON values and arrays, and back. No code is ever stored or run."""

import dataclasses
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import PurePath
from typing import Any

import numpy as np

from mvpa.io.stored_types import LEFT_OUT, STORED_TYPES
from mvpa.plugin.contracts import Model, Plugin, Step
from mvpa.plugin.registry import registry
from mvpa.plugin.samples import Combination, Samples
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array


@dataclasses.dataclass(frozen=True)
class NotStored:
    """Stands for a value that was not saved: it was not plain data, or not wanted."""

    what: str


_class_at = cache(pkgutil.resolve_name)
_TAGS = {place: tag for tag, place in STORED_TYPES.items()}


def tag_of(value: object) -> str | None:
    """Return the name under which objects of this class are stored, if they are."""
    return _TAGS.get(f"{type(value).__module__}.{type(value).__qualname__}")


class Encoder:
    """Makes the tree. `keep(array)` stores an array and returns how to find it again.

    Attributes
    ----------
    unstored : list of str
        The place and type of each value that is not plain data.
    """

    def __init__(self, keep: Callable[[Array], dict[str, Any]], scratchpads: bool = True) -> None:
        self._keep, self._scratchpads = keep, scratchpads
        # Holding each source keeps its id from being used again.
        self._arrays: dict[int, tuple[object, dict[str, Any]]] = {}
        self.unstored: list[str] = []

    def encode(self, value: Any, place: str) -> Any:
        """Return the tree of a value; `place` names it in messages."""
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if value is None or isinstance(value, str | int):
            return value
        if isinstance(value, float):
            return value if np.isfinite(value) else {"float": repr(value)}
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, np.ndarray | Combination | Samples):
            return self._array(value, place)
        if isinstance(value, list | tuple):
            items = [self.encode(item, f"{place}[{i}]") for i, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Mapping):
            pairs = ((key, f"{place}[{key!r}]", item) for key, item in value.items())
            return {"dict": [[self.encode(k, p), self.encode(v, p)] for k, p, v in pairs]}
        if isinstance(value, Model | Step):
            entry = registry().entries[value.kind].get(value.name)
            registered = entry is not None and getattr(entry.plugin, "train", None) is value.train
            settings = self.encode(value.settings, f"{place}.settings")
            return {
                "plugin": value.kind,
                "name": value.name,
                "registered": registered,
                "settings": settings,
            }
        if tag := tag_of(value):
            names = [f.name for f in dataclasses.fields(value) if (tag, f.name) not in LEFT_OUT]
            if tag == "Iteration" and not self._scratchpads:
                names = [name for name in names if name not in ("learnt", "trained")]
            elif tag == "Iteration" and value.trained is not None:
                names.remove("learnt")
            return {
                "object": tag,
                "fields": {n: self.encode(getattr(value, n), f"{place}.{n}") for n in names},
            }
        if type(value).__name__ == "DataFrame" and hasattr(value, "to_numpy"):
            columns = [value.iloc[:, i].to_numpy() for i in range(value.shape[1])]
            labels = [value.index.tolist(), list(value.index.names), value.columns.tolist()]
            return {"table": self.encode([*labels, columns], place)}
        what = value.what if isinstance(value, NotStored) else type(value).__name__
        self.unstored.append(f"{place} ({what})")
        return {"not_stored": what}

    def _array(self, value: Any, place: str) -> Any:
        if id(value) not in self._arrays:
            array = np.asarray(value)
            if array.dtype.kind in "biufc":
                node = self._keep(array)
            elif array.dtype.kind in "UO":
                items = self.encode(array.ravel().tolist(), place)
                node = {"items": items, "shape": array.shape, "text": array.dtype.kind == "U"}
            else:
                return self.encode(NotStored(f"{array.dtype} array"), place)
            self._arrays[id(value)] = value, node
        return self._arrays[id(value)][1]


class Decoder:
    """Rebuilds objects. `fetch(node)` returns the array that `keep` stored."""

    def __init__(self, fetch: Callable[[dict[str, Any]], Array], plugins: Iterable[Plugin]) -> None:
        self._fetch = fetch
        self._plugins = {(plugin.kind, plugin.name): plugin for plugin in plugins}

    def decode(self, node: Any) -> Any:
        """Return the value of a tree."""
        match node:
            case list():
                return [self.decode(item) for item in node]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return {self.decode(key): self.decode(value) for key, value in pairs}
            case {"array": _}:
                return self._fetch(node)
            case {"items": items, "shape": shape, "text": text}:
                array = np.fromiter(self.decode(items), dtype=object, count=len(items))
                return (array.astype(str) if text else array).reshape(shape)
            case {"object": tag, "fields": fields}:
                values = {name: self.decode(value) for name, value in fields.items()}
                if tag == "Iteration" and "learnt" not in values:
                    values["learnt"] = _learnt(values.get("trained"))
                return _class_at(STORED_TYPES[tag])(**values)
            case {"plugin": kind, "name": name, "registered": registered, "settings": settings}:
                plugin = self._plugin(kind, name, registered)
                return dataclasses.replace(plugin, settings=self.decode(settings))
            case {"table": parts}:
                return _table(*self.decode(parts))
            case {"not_stored": what}:
                return NotStored(what)
            case dict():
                raise ValueError(f"an entry has the unknown keys {list(node)}")
        return node

    def _plugin(self, kind: str, name: str, registered: bool) -> Plugin:
        if (kind, name) in self._plugins:
            return self._plugins[kind, name]
        if registered and name in registry().entries[kind]:
            return registry().entries[kind][name].plugin

        def missing(*arrays: Any, **settings: Any) -> Any:
            raise InputError(
                f"The {kind} {name!r} is not installed, and a file holds no code. Install it, or "
                f"hand it over with mvpa.load(path, plugins=[the_{kind}])."
            )

        return Model(name, missing, missing) if kind == "model" else Step(name, missing, missing)


def _learnt(trained: Any) -> tuple[Any, ...]:
    """Return a fold's scratchpads, which a file holds once or not at all."""
    return (NotStored("scratchpad"),) if trained is None else (*trained.steps, trained.scratchpad)


def _table(index: list[Any], index_names: list[Any], names: list[Any], columns: list[Array]) -> Any:
    import pandas

    table = pandas.DataFrame(dict(enumerate(columns)), index=pandas.Index(index)).infer_objects()
    return table.set_axis(names, axis=1).rename_axis(index=index_names)

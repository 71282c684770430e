"""Expand globs, order files by their numbers, and pair runs with their tables."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvpa.io.entities import entities
from mvpa.subject.errors import InputError, listed
from mvpa.subject.headers import afni_head, file_name, path_of
from mvpa.subject.labels import natural_order

RUN_IN_NAME = re.compile(r"(?:(?<![A-Za-z])(?i:run)|Run)[-_ ]?(\d+)|(?<=\.)r(\d\d)(?=[._+])")
#: The BIDS entities that tell one recording from another.
RECORDING = ("sub", "ses", "task", "acq", "ce", "dir", "run")


class PerRun(list[Path]):
    """Files that are already paired with the runs. One may serve several."""


def is_path(given: Any) -> bool:
    """Whether this is a path or a glob."""
    return isinstance(given, str | os.PathLike)


def expand(given: Any, what: str) -> list[Any]:
    """Return the paths and loaded objects in a path, glob or list; globs in numeric order."""
    if isinstance(given, list | tuple) or hasattr(given, "__next__"):
        # Path.glob yields its files in no order at all.
        parts = list(given)
        if hasattr(given, "__next__") and all(isinstance(part, Path) for part in parts):
            parts.sort(key=lambda part: natural_order(str(part)))
        found = [one for part in parts for one in expand(part, what)]
        if not found:
            raise InputError(f"{what} is an empty list.")
        return found
    if not is_path(given):
        return [given]
    path = afni_head(Path(given).expanduser())
    if os.path.lexists(path):
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True), key=natural_order)  # noqa: PTH207
    if not matches:
        raise InputError(f"{what}: no file matches {str(given)!r}.")
    return [Path(match) for match in matches]


def expand_images(given: Any, what: str) -> list[Any]:
    """Expand as `expand` does, and keep one file of each image that is stored as several."""
    found = expand(given, what)
    names = {str(source) for source in found if isinstance(source, Path)}

    def accompanies(source: Any) -> bool:
        match = isinstance(source, Path) and re.fullmatch(
            r"(.*)\.(?:img|mat|json|BRIK)(?:\.gz|\.bz2)?", str(source)
        )
        leaders = (".hdr", ".hdr.gz", ".HEAD", ".nii", ".nii.gz")
        return any(match[1] + ending in names for ending in leaders) if match else False

    return [source for source in found if not accompanies(source)]


def check_distinct(sources: Sequence[Any], what: str) -> None:
    """Refuse a file given twice, even as run-1 and run-01 or as .nii and .nii.gz."""
    seen: dict[object, Any] = {}
    for source in sources:
        key: object = id(source)
        if path := path_of(source):
            key = (path.absolute().parent, *natural_order(path.name.removesuffix(".gz")))
        if key in seen:
            raise InputError(
                f"{what} has a duplicate: {file_name(seen[key])} and {file_name(source)}. Give "
                "each once."
            )
        seen[key] = source


def run_number(source: Any) -> int | None:
    """Return the run number in the name of a file, or else of its folder."""
    path = path_of(source)
    match = path and (RUN_IN_NAME.search(path.name) or RUN_IN_NAME.search(path.parent.name))
    return int(match[1] or match[2]) if match else None


def _recordings(sources: Sequence[Any]) -> list[dict[str, object]]:
    """Return what each file's name says of its recording."""
    found = []
    for source in sources:
        path = path_of(source)
        named: dict[str, object] = {**entities(path)} if path else {}
        if (run := run_number(source)) is not None:
            named["run"] = run
        found.append(named)
    return found


def _varying_numbers(sources: Sequence[Any]) -> list[int] | None:
    """Return each file's number, if the names differ in just one."""
    numbers = [natural_order(str(path_of(source) or ""))[1::2] for source in sources]
    if len(set(map(len, numbers))) > 1:
        return None
    varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
    return list(varying[0]) if len(varying) == 1 and len(set(varying[0])) == len(sources) else None


def pair(images: Sequence[Any], tables: Sequence[Any], what: str) -> list[int]:
    """Return the position of each run's table: by the files' names if they say, else in order."""
    named = _recordings([*images, *tables])
    shared = [key for key in RECORDING if all(key in names for names in named)]
    keys: list[object] = [tuple(names[key] for key in shared) for names in named]
    ours, theirs = keys[: len(images)], keys[len(images) :]
    if "run" not in shared and len(set(ours)) < len(ours) and set(ours) == set(theirs):
        first, second = _varying_numbers(images), _varying_numbers(tables)
        # Numbers that are all offset alike, or have none in common, are scanner series numbers.
        if first and second and set(first) & set(second):
            offsets = {a - b for a, b in zip(sorted(first), sorted(second), strict=False)}
            if offsets == {0} or len(offsets) > 1:
                ours, theirs, shared = list(first), list(second), ["run"]
    if ours != theirs and ("run" in shared or set(ours) != set(theirs) or len(set(ours)) > 1):
        counts = Counter(ours), Counter(theirs)
        odd = [
            file_name(file, "a table")
            for key, file in zip([*ours, *theirs], [*images, *tables], strict=True)
            if counts[0][key] != 1 or counts[1][key] != 1
        ]
        if odd:
            raise InputError(
                f"The runs and their {what} do not pair up by name; unmatched or duplicate are "
                f"{listed(odd, 6)}. Give one file of {what} for each run, numbered like it."
            )
        places = {key: place for place, key in enumerate(theirs)}
        return [places[key] for key in ours]
    if len(images) != len(tables):
        names = listed(dict.fromkeys(file_name(table, "a table") for table in tables), 4)
        raise InputError(
            f"There are {len(images)} runs, but {what} for {len(tables)}: {names}. Give them for "
            "each run."
        )
    return list(range(len(tables)))

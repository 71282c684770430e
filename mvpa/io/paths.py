"""Expand globs, order files by their numbers, and pair runs with their tables."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvpa.subject.errors import InputError, listed
from mvpa.subject.images import image_name
from mvpa.subject.labels import natural_order


def expand(given: Any, what: str) -> list[Any]:
    """Return the paths and loaded objects in a path, glob or list; globs in numeric order."""
    if isinstance(given, list | tuple) or hasattr(given, "__next__"):
        found = [one for part in given for one in expand(part, what)]
        if not found:
            raise InputError(f"{what} is an empty list.")
        return found
    if not isinstance(given, str | os.PathLike):
        return [given]
    path = Path(given).expanduser()
    if path.exists():
        return [path]
    matches = sorted(glob.glob(str(path), recursive=True), key=natural_order)  # noqa: PTH207
    if not matches:
        raise InputError(f"{what}: no file matches {str(given)!r}.")
    return [Path(match) for match in matches]


def run_key(source: Any) -> tuple[int, ...] | None:
    """Return the session and run numbers in a file's name, if it has a run number."""
    name = image_name(source, "")
    run = re.search(r"run[-_]?(\d+)", name, re.IGNORECASE)
    session = re.search(r"ses-(\d+)", name)
    return None if run is None else (*([int(session[1])] if session else []), int(run[1]))


def pair(images: Sequence[Any], tables: Sequence[Any]) -> list[Any]:
    """Return the table of each run: by run number where all have one, else in order."""
    image_keys, table_keys = [run_key(i) for i in images], [run_key(t) for t in tables]
    if None not in image_keys + table_keys and image_keys != table_keys:
        for keys, files in ((image_keys, images), (table_keys, tables)):
            odd = [
                image_name(file)
                for key, file in zip(keys, files, strict=True)
                if image_keys.count(key) != 1 or table_keys.count(key) != 1
            ]
            if odd:
                raise InputError(
                    f"The runs and their events do not pair up by run number: {listed(odd, 6)}. "
                    "Give one events file for each run."
                )
        return [tables[table_keys.index(key)] for key in image_keys]
    if len(images) != len(tables):
        raise InputError(
            f"There are {len(images)} runs but {len(tables)} events tables. Give one for each run."
        )
    return list(tables)

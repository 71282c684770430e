"""Read BIDS file names, and find the files that a run inherits."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from mvpa.subject.errors import InputError, listed
from mvpa.subject.headers import existing


def entity_value(key: str, value: object) -> str:
    """Return an entity's value in the form that is compared: run-01 equals run-1."""
    text = str(value).removeprefix(f"{key}-")
    return str(int(text)) if text.isdecimal() and key != "sub" else text


def entities(path: Path) -> Mapping[str, str]:
    """Return the key-value pairs in a file's name."""
    return _pairs(path.name)


@lru_cache(maxsize=4096)
def _pairs(name: str) -> Mapping[str, str]:
    pairs = re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)(?=[_.]|$)", name)
    return {key: entity_value(key, value) for key, value in pairs}


def inherited(path: Path, ending: str) -> list[Path]:
    """Return the files, such as ``events.tsv``, that apply to `path`; the most specific last.

    One applies if it lies beside or above `path` in its data set, and names no entity that
    `path` lacks.
    """
    path = path.absolute()
    own, folders = entities(path), list(path.parents)[:4]
    roots = [
        i for i, folder in enumerate(folders) if (folder / "dataset_description.json").exists()
    ]
    subjects = [i + 1 for i, folder in enumerate(folders) if folder.name.startswith("sub-")]
    found: list[Path] = []
    for folder in reversed(folders[: min([*roots, *subjects], default=0) + 1]):
        level = [
            file
            for file in folder.glob(f"*{ending}")
            if entities(file).items() <= own.items()
            and re.fullmatch(rf"([a-z]+-[A-Za-z0-9+]+_)*{re.escape(ending)}", file.name)
        ]
        level.sort(key=lambda file: len(entities(file)))
        if len(level) > 1 and len(entities(level[-1])) == len(entities(level[-2])):
            raise InputError(
                f"{listed(sorted(f.name for f in level[-2:]))} both apply to {path.name}. Keep one."
            )
        found += level
    return found


def sidecar(path: Path) -> dict[str, Any]:
    """Return what an image's JSON sidecars say, the inherited ones included."""
    stem = re.sub(r"\.(nii|img|hdr|BRIK|HEAD)(\.gz)?$", "", path.name)
    files = inherited(path, f"{stem.rpartition('_')[2]}.json") if "sub" in entities(path) else []
    beside = path.with_name(f"{stem}.json")
    merged: dict[str, Any] = {}
    for file in [*files, beside] if beside.is_file() else files:
        text = existing(file).read_bytes()
        try:
            merged |= json.loads(text)
        except (ValueError, TypeError) as error:
            raise InputError(f"{file}: this is not a JSON object ({error}). Mend it.") from None
    return merged

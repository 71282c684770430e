"""Read the variables of MATLAB files, and find a design among them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.subject.errors import InputError, check_option, listed
from mvpa.subject.headers import existing
from mvpa.subject.labels import label_text
from mvpa.subject.objects import Array


def is_matlab(source: Any) -> bool:
    """Whether this is the path of a MATLAB file. FSL's design.mat, which is text, is not."""
    if not isinstance(source, Path) or source.suffix.lower() != ".mat":
        return False
    with existing(source).open("rb") as file:
        return not file.read(16).startswith((b"/NumWaves", b"/Matrix"))


def read_variables(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the variables of a MATLAB file of either format. Structs are dicts, cells lists."""
    import pymatreader

    file = existing(Path(path).expanduser())
    try:
        variables = pymatreader.read_mat(file)
    except Exception as error:
        raise InputError(
            f"{file}: this is damaged, or not a MATLAB file ({error}). Save it again with -v7 "
            "or -v7.3."
        ) from None
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _leaves(struct: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Array]]:
    """Yield each array of numbers or text under its dotted name."""
    for name, value in struct.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{name}.")
            continue
        try:
            array = _as_array(value)
        except ValueError:
            continue
        if array.dtype.kind in "biufU" and array.size > 1:
            yield prefix + name, array.squeeze()


def _as_array(value: Any) -> Array:
    if hasattr(value, "toarray"):
        return np.asarray(value.toarray())
    if isinstance(value, str):
        return np.array(list(value))
    if isinstance(value, list) and all(np.size(cell) <= 1 for cell in value):
        cells = [np.ravel(cell)[0] if np.size(cell) else None for cell in value]
        if any(isinstance(cell, str) for cell in cells):
            # The rows of a character matrix are padded with spaces.
            return np.array([label_text(cell).rstrip() for cell in cells])
        value = [np.nan if cell is None else cell for cell in cells]
    array = np.asarray(value)
    return np.char.rstrip(array) if array.dtype.kind == "U" else array


@dataclass(frozen=True)
class Workspace:
    """The arrays of a MATLAB file, by dotted name."""

    name: str
    arrays: dict[str, Array]

    @classmethod
    def read(cls, path: Path) -> Workspace:
        """Read a file."""
        return cls(path.name, dict(_leaves(read_variables(path))))

    def choose(
        self, variable: str | None, n_samples: int | None, usual: Sequence[str], but: Sequence[str]
    ) -> str:
        """Check a variable's name, or find the only one that fits, leaving aside `but`."""
        if variable is not None:
            check_option(f"variable of {self.name}", variable, self.arrays)
            return variable
        aside = [n for n in self.arrays if _last(n) in but or _last(n).endswith("names")]
        others = [n for n in self.arrays if n not in aside]
        fitting = [n for n in others if n_samples in (None, *self.arrays[n].shape)] or others
        for found in (fitting, [n for n in fitting if _last(n) in usual]):
            if len(found) == 1:
                return found[0]
        if not self.arrays:
            raise InputError(
                f"{self.name} has no array of numbers or text. Save strings, categoricals and "
                "tables as cells, with cellstr or table2struct."
            )
        shapes = [f"{n} ({' × '.join(map(str, a.shape))})" for n, a in self.arrays.items()]
        raise InputError(
            f"{self.name} holds {listed(shapes)}. Name the variable with column=, or with "
            "label_column= in load_subject."
        )

    def beside(self, variable: str, names: Sequence[str]) -> str | None:
        """Return the first of these variables in the same struct as `variable`."""
        struct = variable.rpartition(".")[0]
        siblings = {_last(n): n for n in self.arrays if n.rpartition(".")[0] == struct}
        return next((siblings[n] for n in names if siblings.get(n, variable) != variable), None)

    def names_of(self, variable: str) -> tuple[str, ...]:
        """Return the names of a variable's conditions, if the file has them."""
        last = _last(variable)
        usual = [f"{last}_names", f"{last}names", "condnames", "cond_names", "condition_names"]
        found = self.beside(variable, [*usual, "names"])
        if found is None or self.arrays[found].dtype.kind != "U":
            return ()
        return tuple(self.arrays[found].ravel().tolist())


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()

"""Read tables of text: events and labels."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.subject.errors import InputError, listed
from mvpa.subject.labels import label_text
from mvpa.subject.objects import Array


@dataclass(frozen=True)
class Table:
    """Columns of text by lower-case name, and each row's line in its file."""

    name: str
    columns: dict[str, list[str]]
    lines: list[int]

    def find(self, names: Iterable[str]) -> str | None:
        """Return the first of these columns that the table has."""
        return next((name for name in names if name in self.columns), None)

    def need(self, name: str) -> list[str]:
        """Return a column, or raise and list the others."""
        if name not in self.columns:
            raise InputError(f"{self.name} has no {name} column, only {listed(self.columns)}.")
        return self.columns[name]

    def numbers(self, name: str, rows: Iterable[int]) -> Array:
        """Return some rows of a column as finite numbers."""
        values = []
        for row in rows:
            text = self.need(name)[row]
            try:
                values.append(float(text))
            except ValueError:
                values.append(np.nan)
            if not np.isfinite(values[-1]):
                raise InputError(
                    f"{self.name}, row {self.lines[row]}: {name} {text!r} is not a number."
                )
        return np.array(values)


def read_table(source: Any, known: Iterable[str]) -> Table:
    """Read a file or DataFrame. A first row without any `known` name is data, not a header."""
    if hasattr(source, "columns"):
        columns = {str(c).strip().lower(): [label_text(v) for v in source[c]] for c in source}
        return Table("The table", columns, list(range(len(source))))
    path = Path(source)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: this cannot be read as text ({error}).") from None
    numbers = [number for number, line in enumerate(lines, start=1) if line.strip()]
    if not numbers:
        raise InputError(f"{path.name} is empty.")
    lines = [lines[number - 1] for number in numbers]
    separator = next((mark for mark in "\t;," if mark in lines[0]), None)
    rows = list(csv.reader(lines, delimiter=separator)) if separator else [s.split() for s in lines]
    for number, row in zip(numbers, rows, strict=True):
        if len(row) != len(rows[0]):
            raise InputError(f"{path.name}, row {number}: {len(row)} fields, not {len(rows[0])}.")
    header = [cell.strip().lower() for cell in rows[0]]
    if set(header) & set(known):
        rows, numbers = rows[1:], numbers[1:]
    else:
        header = [str(i) for i in range(len(header))]
    return Table(path.name, {name: [r[i] for r in rows] for i, name in enumerate(header)}, numbers)

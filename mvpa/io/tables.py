"""Read any table, from text, a workbook or a DataFrame, into named columns."""

import itertools
import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.cells import TOP, Cells, count_known, key, read_cells, tidy, usual
from mvpa.io.numerals import NO_NUMBER, decimal_mark, is_number, parse_number
from mvpa.subject.errors import InputError, listed
from mvpa.subject.labels import label_text
from mvpa.subject.objects import Array

_GAP = re.compile(r"nan|NaN|#N/A|#[A-Z/0]+[!?]")
_UNIT = re.compile(r"|[(\[].*[)\]]|m?s|secs?|seconds|mm|rad|deg|%|-")


@dataclass(frozen=True)
class Table:
    """Columns of text.

    Attributes
    ----------
    name : str
        Of the file, for messages.
    columns : dict from name to cells
        Without a header, the names are "0", "1" and so on.
    lines : list of int
        Each row's line in the file.
    """

    name: str
    columns: dict[str, list[str]]
    lines: list[int]
    has_header: bool = True
    separator: str = "\t"
    comments: str = ""

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, names: Iterable[object]) -> str | None:
        """Return the first of these columns that the table has, in any case or spacing."""
        for name in names:
            found = [own for own in self.columns if key(own) == key(name)]
            if any(self.columns[own] != self.columns[found[0]] for own in found):
                if name in found and len({own.casefold().rstrip("*") for own in found}) == len(
                    found
                ):
                    return str(name)
                raise InputError(f"{self.name} has {len(found)} columns named {name!r}. Keep one.")
            if found:
                return found[0]
        return None

    def need(self, names: Sequence[object], remedy: str) -> str:
        """Return the first of these columns, or raise and list the others."""
        if (found := self.find(names)) is None:
            has = f"only {listed(self.columns)}" if self.has_header else "and no header row"
            raise InputError(f"{self.name} has no {names[0]} column, {has}. {remedy}")
        return found

    @cached_property
    def _decimal_mark(self) -> str | None:
        return decimal_mark(itertools.chain(*self.columns.values()), self.separator)

    @cached_property
    def _has_commas(self) -> bool:
        return any("," in "".join(cells) for cells in self.columns.values())

    def numbers(self, column: str, rows: Any = None, *, missing: bool = False) -> Array:
        """Return a column, or some rows of it, as finite numbers; with `missing`, NaN for n/a."""
        cells = self.columns[column]
        chosen = cells if rows is None else [cells[row] for row in rows]
        rows = range(len(cells)) if rows is None else rows
        if not self._has_commas:
            try:
                plain = np.fromiter(map(float, chosen), np.float64, len(chosen))
                if np.isfinite(plain).all():
                    return plain
            except ValueError:
                pass
        values = np.full(len(rows), np.nan)
        for place, row in enumerate(rows):
            if missing and cells[row].lower() in NO_NUMBER:
                continue
            try:
                values[place] = parse_number(cells[row], self._decimal_mark)
                if math.isinf(values[place]):
                    raise ValueError("is too large. Give a finite number")
            except ValueError as fault:
                raise InputError(
                    f"{self.name}, row {self.lines[row]}, column {column}: {cells[row]!r} {fault}."
                ) from None
        return values

    def is_numeric(self, column: str) -> bool:
        """Whether a column holds numbers, and nothing else but gaps."""
        cells = [cell for cell in set(self.columns[column]) if cell.lower() not in NO_NUMBER]
        return bool(cells) and all(map(is_number, cells))

    def texts(self, column: str) -> list[str]:
        """Return a column as labels: among numbers, 1.0 is "1"; NaN and #REF! are empty."""
        cells = self.columns[column]
        spelt = {cell: "" if _GAP.fullmatch(cell) else cell for cell in set(cells)}
        if self.is_numeric(column):
            for cell in spelt:
                if is_number(cell) and not cell.isdecimal():
                    try:
                        number = parse_number(cell, self._decimal_mark)
                    except ValueError:
                        continue
                    whole = number.is_integer()
                    spelt[cell] = label_text(number) if whole else cell.replace(",", ".")
        return [spelt[cell] for cell in cells]


def is_frame(source: Any) -> bool:
    """Whether this is a DataFrame."""
    return hasattr(source, "columns") and hasattr(source, "iloc")


def read_table(source: Any, known: Iterable[object] = ()) -> Table:
    """Read a file or DataFrame.

    The header is the row that names most `known` columns or, failing that, a row of text just
    above rows of numbers. Whatever stands above it is a title.
    """
    if is_frame(source):
        cells = [[tidy(v) for v in values] for _, values in source.items()]
        names = [str(name).strip() for name in source.columns]
        return Table("The table", _named(names, cells), list(range(len(source))))
    if not isinstance(source, Path):
        raise InputError(f"Expected a table's path or a DataFrame, not {type(source).__name__}.")
    keys = {key(name) for name in known}
    return as_table(source.name, read_cells(source, keys), keys)


def as_table(name: str, cells: Cells, known: Collection[str]) -> Table:
    """Find the header among rows of cells, and line the other rows up beneath it."""
    if not cells.rows:
        raise InputError(f"{name} is empty.")
    spaced = cells.separator == " "
    header, start = _known_header(cells.rows[:TOP], known, spaced) or _other_header(cells, spaced)
    kept = [i for i in range(start, len(cells.rows)) if cells.rows[i] != header]
    if len(header) > 1 and kept and _is_units(cells.rows[kept[0]]):
        del kept[0]
    rows, lines = [cells.rows[i] for i in kept], [cells.lines[i] for i in kept]
    width = len(header) or usual(map(len, rows))
    if not header and spaced and len({len(row) for row in rows}) > 1:
        width = usual(len(_words_joined(row)) for row in rows)
    elif not header:
        width = max(map(len, rows))
    # R writes row numbers without a heading.
    if (
        header
        and len(rows) > 2
        and all(len(r) == width + 1 and r[0] == str(i + 1) for i, r in enumerate(rows))
    ):
        rows = [row[1:] for row in rows]
    for place, row in enumerate(rows):
        if spaced and len(row) > width:
            row = [" ".join(row)] if width == 1 and header else _words_joined(row)
        if len(row) > width or (spaced and len(row) < width):
            cause = "a decimal comma, or a comma in a name," if cells.separator == "," else "a gap"
            raise InputError(
                f"{name}, row {lines[place]} has {len(row)} fields, not {width}. Is there {cause} "
                "in it? Separate the columns by tabs, and write n/a where a value is missing."
            )
        rows[place] = row + [""] * (width - len(row))
    columns = [list(column) for column in zip(*rows, strict=True)] or [[] for _ in range(width)]
    if not header:
        columns = [column for column in columns if any(column)]
    names = header or [str(i) for i in range(len(columns))]
    return Table(name, _named(names, columns), lines, bool(header), cells.separator, cells.comments)


def _is_units(row: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, row))


def _named(names: list[str], columns: list[list[str]]) -> dict[str, list[str]]:
    """Name the columns. Row numbers and blanks under no heading go; a repeat gains a star."""
    named: dict[str, list[str]] = {}
    for place, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if not key(name) or name == "Unnamed: 0":
            if not any(cells) or (not named and len(names) > 1 and all(map(str.isdecimal, cells))):
                continue
            name = f"column {place}"
        while name in named:
            name += "*"
        named[name] = cells
    return named


def _words_joined(row: list[str]) -> list[str]:
    """Join the words of a name that spaces have split."""
    groups = itertools.groupby(row, is_number)
    return [cell for numeric, words in groups for cell in (words if numeric else [" ".join(words)])]


def _known_header(
    top: list[list[str]], known: Collection[str], spaced: bool
) -> tuple[list[str], int] | None:
    best, found = 0, None
    for place, row in enumerate(top):
        count, below = count_known(row, known), top[place + 1 :]
        if count <= best or 2 * sum(map(is_number, row)) >= len(row):
            continue
        if below and spaced and len(row) > usual(map(len, below)):
            continue
        # One known word may as well be a label, such as "target"; but then it recurs.
        words = {cell for cell in row if key(cell) in known}
        others = [other for other in top if other is not row and (other != row or len(row) == 1)]
        if count == 1 and (place > 10 or any(words.intersection(other) for other in others)):
            continue
        best, found = count, (row, place + 1)
    return found


def _other_header(cells: Cells, spaced: bool) -> tuple[list[str], int]:
    """Return the row of text above rows of numbers, if there is one, and where the data start."""
    top = cells.rows[:TOP]
    counts = [sum(is_number(cell) for cell in row) for row in top]
    width, numbers = usual(map(len, top)), usual(counts)

    def is_data(row: list[str], count: int) -> bool:
        if not numbers:
            return spaced or len(row) >= width
        # A slip in the first row of data must not make a title or a header of it.
        count += sum(cell.lower() in ("n/a", "nan", "inf") for cell in row)
        fits = width in (len(row), len(_words_joined(row))) or (len(row) > width and not spaced)
        return count == len(row) > 1 or (2 * count >= numbers and (fits or 2 * count > len(row)))

    # pandas heads unnamed columns with their numbers.
    if len(top) > 1 and top[0] == ["", *map(str, range(width - 1))] and top[1][0] == "0":
        return top[0], 1
    start = next((i for i, row in enumerate(top) if is_data(row, counts[i])), 0)
    titles = top[: start - (start > 1 and _is_units(top[start - 1]))]
    above = titles[-1] if titles else []
    numbered = [row[0] for row in top[start : start + 2]] == ["1", "2"] and len(above) == width - 1
    return (
        above
        if len(above) == width or (len(above) > width and not spaced) or (numbered and width > 2)
        else []
    ), start

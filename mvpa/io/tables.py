"""Read any table, from text, a workbook or a DataFrame, into named columns."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.bulk import Columns, EvenRows
from mvpa.io.cells import (
    TOP,
    Cells,
    count_known,
    is_workbook,
    key,
    read_cells,
    read_text,
    split_cells,
    tidy,
    usual,
)
from mvpa.io.numerals import NO_NUMBER, decimal_mark, is_number, parse_number
from mvpa.subject.errors import InputError, listed
from mvpa.subject.labels import label_text
from mvpa.subject.objects import Array

#: A wide table's layout is judged by its first rows that fill this many characters.
_HEAD_LENGTH = 10_000
_GAP = re.compile(r"nan|NaN|#N/A|#[A-Z/0]+[!?]")
#: A count, or a fraction with a decimal point.
_AS_IT_STANDS = re.compile(r"\d+|-?\d{1,6}\.\d{0,8}[1-9]\d*")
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
    columns: Mapping[str, list[str]]
    lines: list[int]
    has_header: bool = True
    separator: str = "\t"
    comments: str = ""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(key(name), []).append(name)
        return names

    def find(self, names: Iterable[object]) -> str | None:
        """Return the first of these columns that the table has, in any case or spacing."""
        for name in names:
            found = self._by_key.get(key(name), [])
            if any(self.columns[own] != self.columns[found[0]] for own in found[1:]):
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
        if not self._has_commas:
            return "."
        return decimal_mark(itertools.chain(*self.columns.values()), self.separator)

    @cached_property
    def _has_commas(self) -> bool:
        if isinstance(self.columns, Columns) and not self.columns.commas:
            return False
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

    def matrix(self, names: Sequence[str]) -> Array:
        """Return rows × these columns, as finite numbers."""
        if isinstance(held := self.columns, Columns):
            values = held.floats([held.places[name] for name in names])
            if values is not None and np.isfinite(values).all():
                return values
        return np.array([self.numbers(name) for name in names]).reshape(len(names), len(self)).T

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
                if is_number(cell) and not _AS_IT_STANDS.fullmatch(cell):
                    try:
                        number = parse_number(cell, self._decimal_mark)
                    except ValueError:
                        continue
                    whole = number.is_integer()
                    spelt[cell] = label_text(number) if whole else cell.replace(",", ".")
        return list(map(spelt.__getitem__, cells))


def is_frame(source: Any) -> bool:
    """Whether this is a DataFrame."""
    return hasattr(source, "columns") and hasattr(source, "iloc")


def read_table(source: Any, known: Iterable[object] = ()) -> Table:
    """Read a file or DataFrame.

    The header is the row that names most `known` columns or, failing that, a row of text just
    above rows of numbers. Whatever stands above it is a title.
    """
    if is_frame(source):
        return _from_frame(source)
    if not isinstance(source, Path):
        raise InputError(f"Expected a table's path or a DataFrame, not {type(source).__name__}.")
    name, keys = source.name, {key(name) for name in known}
    if is_workbook(source):
        return as_table(name, read_cells(source, keys), keys)
    text = read_text(source)
    return _in_bulk(name, text, keys) or as_table(name, split_cells(name, text, keys), keys)


def _from_frame(frame: Any) -> Table:
    def cells(place: int) -> list[str]:
        return [tidy(value) for value in frame.iloc[:, place]]

    def floats(places: list[int]) -> Array | None:
        values = frame.iloc[:, places].to_numpy()
        return values.astype(np.float64, copy=False) if values.dtype.kind in "biuf" else None

    places = _places([str(name).strip() for name in frame.columns], cells)
    return Table("The table", Columns(places, cells, floats, commas=True), list(range(len(frame))))


def _in_bulk(name: str, text: str, known: Collection[str]) -> Table | None:
    """Lay a table out by its first lines; None unless the others go on just as evenly."""
    ends = [line.end() for line in itertools.islice(re.finditer("\n", text), TOP)]
    cut = next((end for end in ends[3:] if end > _HEAD_LENGTH), ends[-1] if ends else 0)
    if not 0 < cut < len(text) / 2:
        return None
    try:
        cells = split_cells(name, text[:cut], known)
        head = as_table(name, cells, known)
    except InputError:
        return None
    mark, rows = head.separator, list(zip(*head.columns.values(), strict=True))
    # A first column of row numbers is not among the head's.
    skip = len(cells.rows[-1]) - len(head.columns)
    if len(rows) < 3 or skip not in (0, 1) or tuple(cells.rows[-1][skip:]) != rows[-1]:
        return None
    lines = "".join(mark.join(("0",) * skip + row) + "\n" for row in rows).encode()
    lines += memoryview(text.encode())[len(text[:cut].encode()) :]
    lines = lines if lines[-2:-1] != b"\n" == lines[-1:] else lines.rstrip(b"\n") + b"\n"
    body = EvenRows.of(
        lines.replace(b"\t", b" ") if mark == " " else lines, mark, len(cells.rows[-1])
    )
    if body is None and mark == " ":
        tidied = b"".join(b" ".join(line.split()) + b"\n" for line in lines.splitlines())
        body = EvenRows.of(tidied, mark, len(cells.rows[-1]))
    if body is None or (skip and not all(map(str.isdecimal, body.cells(0)))):
        return None
    places = dict(zip(head.columns, itertools.count(skip)))
    columns = Columns(places, body.cells, body.floats, commas=mark != "," and b"," in lines)
    # A header that recurs, where files were joined, is no row.
    title = next(iter(columns))
    if head.has_header and title[0].encode() in lines and title in columns[title]:
        return None
    first = ends.index(cut) + 2
    later = range(first, first + len(body.ends) - len(rows))
    return replace(head, columns=columns, lines=[*head.lines, *later])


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
    named = {own: columns[place] for own, place in _places(names, columns.__getitem__).items()}
    return Table(name, named, lines, bool(header), cells.separator, cells.comments)


def _is_units(row: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, row))


def _places(names: list[str], cells: Callable[[int], list[str]]) -> dict[str, int]:
    """Name the columns. Row numbers and blanks under no heading go; a repeat gains a star."""
    places: dict[str, int] = {}
    for place, name in enumerate(names):
        if not key(name) or name == "Unnamed: 0":
            own, first = cells(place), not places and len(names) > 1
            if not any(own) or (first and all(map(str.isdecimal, own))):
                continue
            name = f"column {place}"
        while name in places:
            name += "*"
        places[name] = place
    return places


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
    counts = [sum(map(is_number, row)) for row in top]
    width, numbers = usual(map(len, top)), usual(counts)

    def is_data(row: list[str], count: int) -> bool:
        if not numbers:
            return spaced or len(row) >= width
        # A slip in the first row of data must not make a title or a header of it.
        if count < len(row):
            count += sum(cell.lower() in ("n/a", "nan", "inf") for cell in row)
        if count == len(row) > 1 or 2 * count < numbers:
            return count == len(row) > 1
        fits = width in (len(row), len(_words_joined(row))) or (len(row) > width and not spaced)
        return fits or 2 * count > len(row)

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

"""The columns of a large table, which become Python's text only when they are asked for."""

import io
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mvpa.runtime.workers import in_threads, slices
from mvpa.subject.objects import Array

#: Fewer numbers than this are read sooner by Python than pandas is imported.
_MANY = 20_000
_NEWLINE = ord("\n")
#: A row that starts otherwise may be blank or a comment.
_STARTS = np.array([chr(code).isalnum() or chr(code) in "+-." for code in range(128)])


@dataclass(eq=False)
class Columns(Mapping[str, list[str]]):
    """A mapping from name to cells.

    Attributes
    ----------
    places : dict from name to position
    cells : callable
        Returns the column at a position.
    floats : callable
        Returns the columns at some positions as rows × columns, or None to decline.
    commas : bool
        False if no cell holds a comma.
    """

    places: dict[str, int]
    cells: Callable[[int], list[str]]
    floats: Callable[[list[int]], Array | None]
    commas: bool
    _read: dict[str, list[str]] = field(default_factory=dict, init=False)

    def __getitem__(self, name: str) -> list[str]:
        if name not in self._read:
            self._read[name] = self.cells(self.places[name])
        return self._read[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)


@dataclass(frozen=True)
class EvenRows:
    """Lines of ASCII without quotation marks, and where each cell ends: rows × columns."""

    text: bytes
    separator: str
    ends: Array

    @classmethod
    def of(cls, text: bytes, separator: str, width: int) -> EvenRows | None:
        """Find the cells; None unless every line ends in a newline and has `width` of them."""
        spaced = separator == " "
        if not text.isascii() or b'"' in text:
            return None
        codes = np.frombuffer(text, np.uint8)

        def find(part: slice) -> Array:
            marks = (codes[part] == _NEWLINE) | (codes[part] == ord(separator))
            return np.asarray(np.flatnonzero(marks) + part.start)

        parts = slices(len(codes), 2**19)
        ends: Array = np.concatenate(list((in_threads if len(parts) > 8 else map)(find, parts)))
        if len(ends) % width or (spaced and (np.diff(ends) == 1).any()):
            return None
        ends = ends.reshape(-1, width)
        breaks = codes[ends] == _NEWLINE
        if np.count_nonzero(breaks) != len(ends) or not breaks[:, -1].all():
            return None
        return cls(text, separator, ends) if _STARTS[codes[_after(ends[:, -1])]].all() else None

    def cells(self, place: int) -> list[str]:
        """Return one column, trimmed."""
        starts = self.ends[:, place - 1] + 1 if place else _after(self.ends[:, -1])
        lengths = self.ends[:, place] + 1 - starts
        ends = np.cumsum(lengths)
        sources = np.arange(ends[-1]) + np.repeat(starts + lengths - ends, lengths)
        column = np.frombuffer(self.text, np.uint8)[sources]
        column[ends - 1] = _NEWLINE
        return list(map(str.strip, column[:-1].tobytes().decode().split("\n")))

    def floats(self, places: Sequence[int]) -> Array | None:
        """Return many columns, if the whole table is numbers with decimal points."""
        if len(places) * len(self.ends) < max(_MANY, self.ends.size // 8):
            return None
        import pandas

        options: dict[str, Any] = {"sep": self.separator, "header": None, "na_filter": False}
        options |= {"skip_blank_lines": False, "low_memory": False}
        ends, values = self.ends.ravel(), np.empty(self.ends.shape)

        def parse(part: slice) -> bool:
            start = ends[part.start - 1] + 1 if part.start else 0
            codes = np.frombuffer(self.text, np.uint8)[start : ends[part][-1] + 1].copy()
            # As one long column, a wide table is read several times faster.
            codes[ends[part] - start] = _NEWLINE
            column = pandas.read_csv(io.BytesIO(codes.data), **options)[0].to_numpy()
            if numeric := column.dtype.kind in "if":
                values.ravel()[part] = column
            return bool(numeric)

        try:
            if not all(in_threads(parse, slices(len(ends), 2**17))):
                return None
        except ValueError:
            return None
        return values if list(places) == list(range(len(values.T))) else values[:, places]


def _after(line_ends: Array) -> Array:
    """Return where each line starts."""
    return np.concatenate([[0], line_ends[:-1] + 1])

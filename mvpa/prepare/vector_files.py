"""Pick some words' vectors out of a file, without holding the rest in memory."""

import contextlib
import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, starmap
from pathlib import Path
from typing import IO, Any

import numpy as np

from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array

type Entries = Iterator[tuple[str, Array]]

_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_BOM = b"\xef\xbb\xbf"
_LONGEST_LINE = 2**20
#: A table's layout is judged by this many rows.
_ROWS_SEEN = 50


def read_vectors(path: Path, wanted: Collection[str]) -> Entries:
    """Yield, in the file's order, the entries whose word in lower case is among `wanted`."""
    from isal import igzip, isal_zlib

    name = path.name.lower()
    opener: Any = igzip.open if name.endswith(".gz") else open
    corrupt: Any = isal_zlib.error
    try:
        with opener(path, "rb") as file:
            if name.removesuffix(".gz").endswith((".csv", ".tsv")):
                yield from _table(io.TextIOWrapper(file, "utf-8-sig", newline=""), path, wanted)
            else:
                yield from _listing(file, path, wanted)
    except UnicodeError:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, EOFError, csv.Error, corrupt) as error:
        raise InputError(f"{path}: this cannot be read ({error}).") from None


def _is_number(text: str | bytes) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _vector(cells: Sequence[Any], size: int, place: str) -> Array:
    if len(cells) != size:
        raise InputError(f"{place}: {len(cells)} numbers, not {size}. Is the file cut short?")
    with contextlib.suppress(ValueError):
        if np.isfinite(vector := np.fromiter(map(float, cells), float, size)).all():
            return vector
    cell = next(cell for cell in cells if not _is_number(cell))
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else cell
    raise InputError(f"{place}: {text.strip()!r} is not a number.")


def _listing(file: IO[bytes], path: Path, wanted: Collection[str]) -> Entries:
    """Read a line for each word (GloVe), perhaps after a line of sizes (word2vec, fastText)."""
    first = file.readline(_LONGEST_LINE).removeprefix(_BOM)
    if first.startswith(_FASTTEXT_MODEL):
        raise InputError(f"{path.name} is a fastText model. Give the .vec file that goes with it.")
    fields = first.split()
    if not fields:
        raise InputError(f"{path.name} is empty, or begins with an empty line.")
    if len(fields) == 2 and all(field.isdigit() for field in fields):
        count, size = map(int, fields)
        start, opening = file.tell(), file.read(_LONGEST_LINE)
        file.seek(start)
        cells = opening.partition(b"\n")[0].split()[1:]
        spelt_out = len(cells) >= min(size, 2) and all(map(_is_number, cells))
        if not spelt_out and re.search(rb"[^\s -~]", opening.partition(b" ")[2][: 4 * size]):
            return _binary(file, path, wanted, count, size)
        return _text(enumerate(file, start=2), path, wanted, size)
    if len(fields) < 2 or not all(map(_is_number, fields[1:])):
        raise InputError(
            f"{path.name} does not begin as word2vec, GloVe and fastText files do: with two sizes, "
            "or with a word and its numbers. Unpack a .zip first; name a table .csv or .tsv."
        )
    return _text(enumerate(chain([first], file), start=1), path, wanted, len(fields) - 1)


def _text(
    lines: Iterator[tuple[int, bytes]], path: Path, wanted: Collection[str], size: int
) -> Entries:
    # A few of GloVe's words hold spaces, so the numbers are counted from the end of the line.
    starts = {word.split(" ")[0] for word in wanted}
    for number, line in lines:
        start = line[:256].split(None, 1)
        if start and start[0].decode(errors="replace").lower() in starts:
            word, *cells = line.strip().rsplit(None, size)
            if (text := word.decode(errors="replace")).lower() in wanted:
                yield text, _vector(cells, size, f"{path.name}, line {number}")


def _binary(file: IO[bytes], path: Path, wanted: Collection[str], count: int, size: int) -> Entries:
    """Read word2vec's entries: a word, a space and float32 values, then perhaps a newline."""
    buffer, start = b"", 0
    for number in range(count):
        while (space := buffer.find(b" ", start)) < 0 or space + 1 + 4 * size > len(buffer):
            more = file.read(_LONGEST_LINE)
            if not more or len(buffer) - start > _LONGEST_LINE:
                raise InputError(
                    f"{path.name} breaks off after {number} of its {count} words. Is it cut short?"
                )
            buffer, start = buffer[start:] + more, 0
        word = buffer[start:space].lstrip(b"\n").decode(errors="replace")
        if word.lower() in wanted:
            yield word, np.frombuffer(buffer, "<f4", size, space + 1).astype(np.float64)
        start = space + 1 + 4 * size


def _table(file: IO[str], path: Path, wanted: Collection[str]) -> Entries:
    """Read a table with a row for each word or, if only its header has text, a column."""
    first = next((line for line in file if line.strip()), "")
    separator = next((mark for mark in "\t;" if mark in first), ",")
    file.seek(0)
    lines = enumerate(file, start=1)

    def split(some: Iterable[tuple[int, str]]) -> Iterator[tuple[int, list[str]]]:
        for number, line in some:
            if '"' in line:
                # A quoted cell may go on in the next line.
                onward = chain([line], (text for _, text in lines))
                row = next(csv.reader(onward, delimiter=separator, skipinitialspace=True))
            else:
                row = line.rstrip("\r\n").split(separator)
            if any(map(str.strip, row)):
                yield number, row

    top = [(n, [cell.strip() for cell in row]) for n, row in islice(split(lines), _ROWS_SEEN)]
    if len(top) < 2:
        raise InputError(f"{path.name} has fewer than two rows.")
    width = len(top[0][1])
    filled = [i for i in range(width) if any(any(row[i : i + 1]) for _, row in top)]

    def cells(number: int, row: list[str]) -> tuple[int, list[str]]:
        if len(row) != width:
            raise InputError(
                f"{path.name}, row {number}: {len(row)} cells, but row {top[0][0]} has {width}."
            )
        return number, row if len(filled) == width else [row[i] for i in filled]

    def plain(texts: Sequence[str]) -> Sequence[str]:
        """Where commas do not part the cells, they can only be decimal marks."""
        return texts if separator == "," else [text.replace(",", ".") for text in texts]

    header, *body = (cells(*row)[1] for row in top)
    named = 2 * sum(map(_is_number, plain(header[1:]))) < len(header) - 1
    if named and 2 * sum(map(_is_number, plain([row[0] for row in body]))) >= len(body):
        table = [cells(*row) for row in chain(top[1:], split(lines))]
        for column, word in enumerate(header):
            if word.lower() in wanted:
                places = ((plain([row[column]]), f"{path.name}, row {n}") for n, row in table)
                yield word, np.concatenate([_vector(cell, 1, place) for cell, place in places])
        return
    numbered = header[1:] in [[str(i + base) for i in range(len(header) - 1)] for base in (0, 1)]

    def may_matter(line: str) -> bool:
        word = line.split(separator, filled[0] + 1)[filled[0] :][:1]
        # A word that holds a quotation mark or the separator must be parsed to be known.
        text = "".join(word).strip()
        text = text[1:-1] if text[:1] == text[-1:] == '"' != text else text
        return text.strip().lower() in wanted or '"' in text

    rest = split(entry for entry in lines if may_matter(entry[1]))
    for number, (word, *values) in starmap(cells, chain(top[named or numbered :], rest)):
        if word.strip().lower() in wanted:
            yield word.strip(), _vector(plain(values), len(values), f"{path.name}, row {number}")

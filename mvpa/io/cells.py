"""Cut a text file or a workbook into rows of cells."""

import csv
import itertools
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from mvpa.io.numerals import is_number
from mvpa.subject.errors import InputError, listed
from mvpa.subject.headers import existing
from mvpa.subject.labels import label_text
from mvpa.subject.memory import size_text

MOST_TABLE_BYTES = 200 * 10**6
#: How many rows are looked at to find the separator and the header.
TOP = 60

_COMMENT = re.compile(r"\s*([#%](\s|$)|##|#[,;|]|```|/(NumWaves|NumPoints|PPheights|Matrix))")
#: Full-width letters and digits are the ordinary ones, and invisible marks are nothing.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | dict.fromkeys((0xFEFF, 0x200B))


@dataclass(frozen=True)
class Cells:
    """The rows that are not blank, trimmed, with their line numbers."""

    rows: list[list[str]]
    lines: list[int]
    separator: str = "\t"
    comments: str = ""


@lru_cache(maxsize=2**15, typed=True)
def key(name: object) -> str:
    """Return a column's name as it is compared: "Trial Type" equals trial_type."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def selector_name(heading: str) -> str:
    """Return the name that a column gets in a subject: "Response Key" is response_key."""
    return re.sub(r"\W+", "_", heading.casefold()).strip("_")


def tidy(value: object) -> str:
    """Return a cell as trimmed text."""
    return label_text(value).translate(_PLAIN).strip()


def count_known(row: Iterable[str], known: Collection[str]) -> int:
    """Count the cells of a row that name a known column."""
    words = itertools.filterfalse(is_number, row)
    return len(set(map(key, words)).intersection(known)) if known else 0


def usual(counts: Iterable[int]) -> int:
    """Return the commonest count; of equally common ones, the last."""
    return Counter(reversed(list(counts))).most_common(1)[0][0]


def read_text(path: Path) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows' encoding."""
    _check_size(path, existing(path).stat().st_size)
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be opened ({error.strerror}).") from None
    text = raw.decode() if raw.isascii() else _decoded(raw)
    if "\0" in text:
        raise InputError(f"{path.name} is not a table of text. Save it as CSV in UTF-8, or .xlsx.")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip("\ufeff").rstrip("\x1a")


def _decoded(raw: bytes) -> str:
    import charset_normalizer

    encodings = ["utf_8", "utf_16", "utf_32", "cp1252"]
    readings = charset_normalizer.from_bytes(raw, cp_isolation=encodings, threshold=100)
    # What has no reading is as good as binary.
    return str(min(readings, key=lambda reading: encodings.index(reading.encoding), default="\0"))


def _check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MOST_TABLE_BYTES:
        raise InputError(
            f"{path.name} holds {size_text(n_bytes)}, but a table may have at most "
            f"{size_text(MOST_TABLE_BYTES)}. Pass an array instead."
        )


def read_cells(path: Path, known: Collection[str]) -> Cells:
    """Read a file. `known` holds the keys of the columns that a header may name."""
    if is_workbook(path):
        return _workbook(path, known)
    return split_cells(path.name, read_text(path), known)


def is_workbook(path: Path) -> bool:
    """Whether this is Excel's file."""
    return path.suffix.lower() in (".xlsx", ".xlsm")


def split_cells(name: str, text: str, known: Collection[str]) -> Cells:
    """Cut the text of the file of this name into cells."""
    lines, comments, begun = text.split("\n"), [], False
    for number, line in enumerate(lines):
        if not begun and re.fullmatch(r'"?sep=."?\s*', line):
            lines[number] = ""
        elif _COMMENT.match(line):
            comments.append(line)
            # NumPy writes the header as a comment; a column may be called "#".
            words = re.split(r"[\s,;|]+", line.strip("#% \t"))
            named = not begun and count_known(words, known) > len(words) / 2
            lines[number] = line if named and re.match("#[\t,;|]", line) else ""
            if named and not lines[number]:
                lines[number] = line.strip("#% ")
        else:
            begun = begun or any(map(is_number, re.split(r"[\s,;|]+", line)))
    top = [line for line in lines if line.strip()][:TOP]
    separator = _separator(top, known)
    if separator == "  ":
        lines, separator = [re.sub(r"\s{2,}", "\t", line.strip()) for line in lines], "\t"
    elif separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    else:
        padded = re.compile(rf'" +(?=[{separator}]|$)')
        lines = [padded.sub('"', line) if '"' in line else line for line in lines]
    reader = csv.reader(
        (f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows: list[tuple[int, list[str]]] = []
    start = 1
    try:
        for row in reader:
            rows.append((start, row))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, row {start}: a quotation mark is not closed ({error}). Close or remove it."
        ) from None
    return _trimmed(rows, separator, "\n".join(comments))


def _trimmed(rows: Iterable[tuple[int, list[str]]], separator: str, comments: str = "") -> Cells:
    cells = Cells([], [], separator, comments)
    for line, raw in rows:
        row = list(map(str.strip if "".join(raw).isascii() else tidy, raw))
        while row and not row[-1]:
            row.pop()
        if row:
            cells.rows.append(row)
            cells.lines.append(line)
    return cells


def _separator(top: list[str], known: Collection[str]) -> str:
    """Return a mark; or one space for any white space, or two for columns that are aligned."""
    if not top:
        return " "
    named = {
        m: max((count_known(line.split(m), known) for line in top if m in line), default=0)
        for m in "\t;|,"
    }
    bare = [re.sub(r'"[^"]*"', "x", line) if '"' in line else line for line in top]
    # Titles come first, so the later lines say more.
    body = bare[len(bare) // 2 :]
    common = [mark for mark in named if 2 * sum(mark in line for line in body) > len(body)]
    if all(len(line.split()) > 1 and not re.search(r"(?<!\d),|,(?!\d)", line) for line in body):
        common = [mark for mark in common if mark != ","]
    for words in (line.split() for line in top if not re.search("[\t;|,]", line)):
        if 1 < len(words) <= len(top[-1].split()) and count_known(words, known) > len(words) / 2:
            common = []
    mark = max(named, key=named.__getitem__) if max(named.values()) > 1 else [*common, " "][0]

    def even(pattern: str, lines: list[str]) -> bool:
        split = re.compile(pattern).split
        return len({len(split(line.strip(" "))) for line in lines}) == 1

    if mark == "\t":
        tabbed = [line.strip() for line in bare if "\t" in line.strip()]
        numeric = all(is_number(word) for line in body for word in line.split())
        return " " if (numeric or not even("\t", tabbed)) and even(r"\s+", tabbed) else mark
    spaced = [line for line in bare if "  " in line.strip()]
    if mark == " " and set(body) <= set(spaced) and even(r"\s{2,}", spaced):
        rows = (re.split(r"\s{2,}", line.strip()) for line in body)
        glued = any(" " in w and any(map(is_number, w.split())) for row in rows for w in row)
        return " " if glued or even(r"\s+", spaced) else "  "
    return mark


def _workbook(path: Path, known: Collection[str]) -> Cells:
    import openpyxl

    try:
        with zipfile.ZipFile(existing(path)) as archive:
            _check_size(path, sum(entry.file_size for entry in archive.infolist()))
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        sheets = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = ([label_text(value) for value in row] for row in sheet.values)
            sheets[sheet.title] = _trimmed(enumerate(rows, start=1), "\t")
        book.close()
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path.name} is damaged, or not a workbook ({error}).") from None
    scores = {
        title: max(count_known(row, known) for row in cells.rows[:TOP])
        for title, cells in sheets.items()
        if cells.rows
    }
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"{path.name} has a table on each of the sheets {listed(best)}. Pass the one you "
            "mean, as pandas.read_excel(path, sheet_name=..., keep_default_na=False)."
        )
    return sheets[best[0]] if best else Cells([], [])

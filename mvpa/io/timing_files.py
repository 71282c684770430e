"""Turn timing that is kept by condition, as FSL, AFNI and SPM keep it, into a table per run."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.cells import Cells, is_workbook, read_cells, read_text, split_cells
from mvpa.io.matlab import read_variables
from mvpa.io.numerals import is_number, parse_number
from mvpa.io.paths import RUN_IN_NAME, run_number
from mvpa.io.tables import Table, as_table
from mvpa.subject.errors import InputError, listed
from mvpa.subject.labels import label_text

#: Onset, duration (None if the file has none), weight, condition, and the place in the file.
_Event = tuple[float, float | None, float, str, str]
#: AFNI writes onset*weight:duration, and a lone star for no event.
_AFNI = re.compile(r"([^*:]+)(?:\*([^:]+))?(?::(.+))?")


def _is_times(row: list[str]) -> bool:
    return all(is_number(part) for cell in row for part in re.split("[*:]", cell) if part)


def is_timing(source: Any) -> bool:
    """Whether this is a file of bare times, as opposed to a table that names conditions."""
    if not isinstance(source, Path) or source.suffix.lower() == ".mat" or is_workbook(source):
        return False
    if source.name.endswith("events.tsv"):
        return False
    text = read_text(source)
    if re.match(r"onset[,;\t]\w", text):
        return False
    rows = split_cells(source.name, text, ("onset", "duration")).rows
    if not rows:
        return source.suffix.lower() not in (".csv", ".tsv")
    headed = any("onset" in cell.lower() for row in rows if len(row) > 1 for cell in row)
    return not headed and _is_times(rows[-1])


def names_from_files(paths: Sequence[Path]) -> dict[str, list[Path]]:
    """Name each file's condition by the part of its name that is neither shared nor the run."""
    words = [re.findall(r"[^_.\s]+", RUN_IN_NAME.sub("", path.stem)) for path in paths]
    for end in (0, -1):
        while all(len(own) > 1 and own[end] == words[0][end] for own in words):
            words = [own[1:] if end == 0 else own[:-1] for own in words]
    files: dict[str, list[Path]] = {}
    for path, own in zip(paths, words, strict=True):
        files.setdefault("_".join(own).strip("-") or path.parent.name, []).append(path)
    return files


def condition_tables(
    files: Mapping[str, Sequence[Any]], format: str | None, has_duration: bool, n_runs: int | None
) -> list[tuple[Table, Path | None, list[str]]]:
    """Return, for each run, its table, a file that bears its number, and each row's place."""
    paths = [path for own in files.values() for path in own]
    if not paths or not all(isinstance(path, Path) for path in paths):
        raise InputError("A dict of events maps each condition to its FSL or AFNI timing files.")
    cells = {path: read_cells(path, ()) for path in paths}
    format = format or _format(cells, has_duration)
    read = {
        (name, path): [_fsl(path, cells[path], name)]
        if format == "fsl"
        else _afni(path, cells[path], name, n_runs if len(own) == 1 else 1)
        for name, own in files.items()
        for path in own
    }
    numbered = all(
        run_number(path) is not None and len(runs) == 1 for (_, path), runs in read.items()
    )
    by_run: dict[object, list[tuple[Path, list[_Event]]]] = {}
    counts = {}
    for name, own in files.items():
        runs = [(path, events) for path in own for events in read[name, path]]
        numbers = [run_number(path) for path, _ in runs]
        counts[name] = len(runs)
        if numbered and len(set(numbers)) < len(numbers):
            raise InputError(
                f"{name!r} has two files for one run among {listed((p.name for p in own), 6)}. "
                "Load one person's session at a time, and join them with mvpa.concatenate."
            )
        for number, run in zip(numbers if numbered else itertools.count(), runs, strict=False):
            by_run.setdefault(number, []).append(run)
    if not numbered and len(set(counts.values())) > 1:
        raise InputError(
            "The conditions have timing for different numbers of runs: "
            f"{', '.join(f'{name} {count}' for name, count in counts.items())}. Give each an FSL "
            "file for each run, or an AFNI file with a row for each run and * for no events."
        )
    ordered = [by_run[number] for number in sorted(by_run)]  # type: ignore[type-var]
    return [_table(parts, numbered, has_duration) for parts in ordered]


def _roughly(cell: str) -> float:
    try:
        return parse_number(cell, "," if "," in cell else ".")
    except ValueError:
        return np.nan


def _format(cells: Mapping[Path, Cells], has_duration: bool) -> str:
    rows = [row for own in cells.values() for row in own.rows if _is_times(row)]
    if any(re.search("[*:]", cell) for row in rows for cell in row):
        return "afni"
    if 2 * sum(len(row) == 3 for row in rows) <= len(rows):
        return "afni"
    if any(len(row) != 3 for row in rows) and has_duration:
        return "afni"
    times = [[_roughly(cell) for cell in row] for row in rows]
    if not has_duration and not all(row == sorted(set(row)) and row[-1] != 1 for row in times):
        return "fsl"
    raise InputError(
        f"{next(iter(cells)).name} has three numbers in each row, which may be FSL's onset, "
        "duration and weight, or AFNI's onsets for a run. Say which, with "
        "mvpa.load_events(..., format='fsl') or format='afni'."
    )


def _fsl(path: Path, cells: Cells, name: str) -> list[_Event]:
    if not cells.rows:
        return []
    table = as_table(path.name, cells, ())
    if len(table.columns) != 3:
        raise InputError(
            f"{path.name} has {len(table.columns)} columns, but FSL's timing has three: onset, "
            "duration and weight."
        )
    order = [table.find([heading]) for heading in ("onset", "duration")]
    columns = (
        [*order, *(c for c in table.columns if c not in order)] if all(order) else table.columns
    )
    rows = list(zip(*(table.numbers(str(column)) for column in columns), table.lines, strict=True))
    # A weight of 0 marks no event, as in an empty run, unless the weights are a measure.
    graded = not {row[2] for row in rows} <= {0, 1}
    return [(t, d, w, name, f"{path.name}, row {line}") for t, d, w, line in rows if w or graded]


def _afni(path: Path, cells: Cells, name: str, n_runs: int | None) -> list[list[_Event]]:
    runs = []
    for row, line in zip(cells.rows, cells.lines, strict=True):
        place, events = f"{path.name}, row {line}", []
        for cell in (cell for cell in row if cell.strip("*")):
            try:
                onset, weight, duration = _AFNI.fullmatch(cell).groups()  # type: ignore[union-attr]
                first = float((weight or "1").split(",")[0])
                event = (
                    float(onset.replace(",", ".")),
                    float(duration) if duration else None,
                    first,
                )
            except AttributeError, ValueError:
                raise InputError(
                    f"{place}: {cell!r} is not an AFNI time, such as 12.5 or 12.5:2."
                ) from None
            events.append((*event, name, place))
        runs.append(events)
    column = len(runs) > 1 and all(len(row) == 1 and "*" not in row for row in cells.rows)
    if column and len(runs) > 3 and {event[0] for events in runs for event in events} <= {0, 1}:
        raise InputError(
            f"{path.name} holds a 0 or 1 for each volume, not times. Read such files with "
            "mvpa.load_regressors, and pass the result as labels=."
        )
    # To AFNI, a single column is one list of times.
    if column and len(runs) != n_runs:
        return [[event for events in runs for event in events]]
    return runs or [[]]


def _table(
    parts: list[tuple[Path, list[_Event]]], numbered: bool, has_duration: bool
) -> tuple[Table, Path | None, list[str]]:
    events = [event for _, own in parts for event in own]
    if not has_duration and (bare := [event for event in events if event[1] is None]):
        raise InputError(f"{bare[0][4]} gives onsets alone. Give duration=, in seconds.")
    headings = ["onset", "duration", "trial_type"]
    columns = {
        heading: [label_text(event[i]) for event in events]
        for heading, i in zip(headings, (0, 1, 3), strict=True)
    }
    if any(event[2] != 1 for event in events):
        columns["weight"] = [label_text(event[2]) for event in events]
    name = parts[0][0].name + f" and {len(parts) - 1} more" * (len(parts) > 1)
    table = Table(name, columns, list(range(1, len(events) + 1)))
    return table, parts[0][0] if numbered else None, [event[4] for event in events]


def spm_table(path: Path, units: str | None) -> Table:
    """Read SPM's file of multiple conditions: the cells names, onsets and durations."""
    variables = read_variables(path)
    if not {"names", "onsets", "durations"} <= set(variables):
        raise InputError(
            f"{path.name} holds {listed(variables)}, not SPM's names, onsets and durations. If it "
            "has a label for each volume, pass it as labels=."
        )
    if units is None:
        raise InputError(
            f"{path.name} does not say whether it counts seconds or scans. Pass "
            "mvpa.load_events(..., units='s'), or units='scans' with tr=."
        )
    names, onsets, durations = (variables[name] for name in ("names", "onsets", "durations"))
    if isinstance(names, str):
        names, onsets, durations = [names], [onsets], [durations]
    columns: dict[str, list[str]] = {"onset": [], "duration": [], "trial_type": []}
    try:
        for name, starts, lengths in zip(names, onsets, durations, strict=True):
            if starts is not None and np.size(starts):
                times = np.ravel(starts)
                columns["onset"] += map(label_text, times)
                columns["duration"] += map(
                    label_text, np.broadcast_to(np.ravel(lengths), times.shape)
                )
                columns["trial_type"] += [str(name).strip()] * len(times)
    except TypeError, ValueError:
        raise InputError(
            f"{path.name}: names, onsets and durations need a cell for each condition, with one "
            "duration, or one for each onset."
        ) from None
    return Table(path.name, columns, list(range(1, len(columns["onset"]) + 1)))

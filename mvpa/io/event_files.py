"""Read the events of each run: BIDS tables, and FSL, AFNI and SPM timing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.cells import key, selector_name
from mvpa.io.matlab import is_matlab
from mvpa.io.paths import PerRun, check_distinct, expand
from mvpa.io.tables import Table, read_table
from mvpa.io.timing_files import condition_tables, is_timing, names_from_files, spm_table
from mvpa.subject.blocks import members
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, check_option, listed, repair, warn
from mvpa.subject.events import Events
from mvpa.subject.labels import as_selector, is_missing
from mvpa.subject.objects import Array

ITEM_COLUMNS = ("item", "items", "stim_file")
RUN_COLUMNS = ("run", "runs", "chunks", "chunk", "run_id", "run_number")
_UNITS = {"": None, "s": None, "sec": None, "secs": None, "seconds": None, "ms": 1e-3}
_KNOWN = [f"{time}{unit}" for time in ("onset", "duration") for unit in _UNITS]


@dataclass(frozen=True)
class EventOptions:
    """How to read events; see `mvpa.load_events`."""

    trial_type: str | None = None
    items: str | bool | None = None
    duration: float | None = None
    units: str | None = None
    tr: float | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        check_option("units", self.units, (None, "s", "ms", "scans"))
        check_option("format", self.format, (None, "fsl", "afni"))
        if self.units == "scans" and not (isinstance(self.tr, Real) and self.tr > 0):
            raise InputError("units='scans' needs tr=, the seconds between volumes.")
        if self.duration is not None and not (
            isinstance(self.duration, Real) and 0 <= self.duration < np.inf
        ):
            raise InputError(f"duration must be 0 or more seconds, not {self.duration!r}.")


@dataclass(frozen=True)
class RunEvents:
    """One run's events in the order of their file, and where each stands, for messages."""

    name: str
    source: Any
    events: Events
    places: Sequence[str]
    #: What the table's run column says, if it has several runs and numbers them.
    number: int | None = None


def read_events(
    given: Any, options: EventOptions, n_runs: int | None = None
) -> tuple[list[RunEvents], list[str]]:
    """Return the events of each run that the sources describe, and the repairs made."""
    repairs: list[str] = []
    runs = _read(given, options, n_runs, repairs)
    return [_once(run, repairs) for run in runs], repairs


def _read(
    given: Any, options: EventOptions, n_runs: int | None, repairs: list[str]
) -> list[RunEvents]:
    if isinstance(given, Events):
        last = int(given.runs.max(initial=0))
        values = np.unique(given.runs)
        return [
            _of_run(given, run) for run in (values if len(values) == n_runs else range(last + 1))
        ]
    if isinstance(given, PerRun):
        runs = [run for file in given for run in _from_table(file, options, repairs)]
        return [replace(run, source=None) for run in runs]
    if isinstance(given, Mapping):
        files = {str(name): expand(paths, f"events of {name!r}") for name, paths in given.items()}
    else:
        sources = expand(given, "events")
        check_distinct([source for source in sources if isinstance(source, Path)], "events")
        if not all(map(is_timing, sources)):
            return [run for source in sources for run in _from_table(source, options, repairs)]
        files = names_from_files(sources)
    timed = condition_tables(files, options.format, options.duration is not None, n_runs)
    options = replace(options, trial_type=None)
    return [_run(table, source, places, options, repairs) for table, source, places in timed]


def _of_run(events: Events, run: int) -> RunEvents:
    rows = np.flatnonzero(events.runs == run)
    places = [f"event {row}" for row in rows]
    return RunEvents(f"the events of run {run}", None, events.take(rows), places)


def _from_table(source: Any, options: EventOptions, repairs: list[str]) -> list[RunEvents]:
    """Return a table's one run or, if it has a run column, its several."""
    if isinstance(source, Events):
        return _read(source, options, None, repairs)
    if is_matlab(source):
        table = spm_table(source, options.units)
    else:
        named = [name for name in (options.trial_type, options.items) if isinstance(name, str)]
        table = read_table(source, [*_KNOWN, "trial_type", *named])
    places = [f"{table.name}, row {line}" for line in table.lines]
    column = table.find(RUN_COLUMNS)
    whole = _run(table, source, places, options, repairs)
    if column is None or len(set(table.texts(column)) - {""}) < 2:
        return [whole]
    runs = as_selector(whole.events.columns[selector_name(column)], column, Created())
    if (runs.data < 0).any():
        place = whole.places[int(np.argmax(runs.data < 0))]
        raise InputError(f"{place}, column {column}: the run is missing. Give it one.")
    return [
        RunEvents(
            f"{column} {runs.names[run] if runs.names else run} of {table.name}",
            None,
            whole.events.take(rows),
            [whole.places[row] for row in rows],
            None if runs.names else run,
        )
        for run, rows in members(runs.data).items()
    ]


def _run(
    table: Table, source: Any, places: list[str], options: EventOptions, repairs: list[str]
) -> RunEvents:
    """Turn a table into events."""
    timing = [table.need(_KNOWN[: len(_UNITS)], "Head the columns onset, duration and trial_type.")]
    kind = table.need(
        [options.trial_type or "trial_type"], "Name the column of conditions with trial_type=."
    )
    names = _known(table, kind)
    used = np.flatnonzero(names != "").tolist()
    if skipped := [table.lines[row] for row in np.flatnonzero(names == "")]:
        repairs.append(
            repair(f"{table.name}: left out rows {listed(skipped, 10)}, which have no trial type.")
        )
    onsets = _seconds(table, timing[0], used, options)
    if options.duration is None:
        timing.append(table.need(_KNOWN[len(_UNITS) :], "Give every event one with duration=."))
        durations = _seconds(table, timing[1], used, options)
    else:
        timing.append(table.find(_KNOWN[len(_UNITS) :]) or "")
        durations = np.full(len(used), float(options.duration))
    if (durations < 0).any():
        raise InputError(
            f"{places[used[int(np.argmax(durations < 0))]]}, column {timing[1]}: the duration is "
            "negative. Give 0 for an instant."
        )
    others = [name for name in table.columns if name not in (*timing, kind)]
    columns = {selector_name(name): _known(table, name)[used] for name in others}
    if item := item_column(table, options.items):
        columns.pop(selector_name(item), None)
        columns["items"] = _known(table, item)[used]
    elif "items" in columns:
        columns["event_items"] = columns.pop("items")
    events = Events(np.zeros(len(used), int), onsets, durations, names[used], columns)
    return RunEvents(table.name, source, events, [places[row] for row in used])


def _known(table: Table, column: str) -> Array:
    """Return a column's text, which is empty where it is missing."""
    texts = table.texts(column)
    array = np.array(texts, str)
    array[np.isin(array, list(filter(is_missing, set(texts))) or [""])] = ""
    return array


def item_column(table: Table, items: str | bool | None) -> str | None:
    """Return the column that says which stimulus was shown."""
    if isinstance(items, str):
        return table.need([items], "Name the column of stimuli with items=.")
    return None if items is False else table.find(ITEM_COLUMNS)


def _seconds(table: Table, column: str, rows: list[int], options: EventOptions) -> Any:
    scale = {"ms": 1e-3, "scans": options.tr}.get(options.units or "s", 1.0)
    return table.numbers(column, rows) * (1e-3 if key(column).endswith("ms") else scale)


def _once(run: RunEvents, repairs: list[str]) -> RunEvents:
    """Keep one of each row that is repeated whole, and flag events that are alike in time."""
    events = run.events
    if len(np.unique(events.onsets)) == len(events):
        return run
    timing = list(zip(events.onsets, events.durations, events.conditions, strict=True))
    firsts: dict[object, int] = {}
    for row, whole in enumerate(zip(timing, *events.columns.values(), strict=True)):
        firsts.setdefault(whole, row)
    if len(set(timing)) == len(timing):
        return run
    kept = list(firsts.values())
    if repeats := sorted(set(range(len(timing))) - set(kept)):
        message = (
            f"Left out {len(repeats)} duplicate events, the first at {run.places[repeats[0]]}."
        )
        repairs.append(repair(warn(message)))
    if twins := len(kept) - len(set(timing)):
        repairs.append(
            warn(
                f"{run.name}: {twins} events duplicate another's condition and timing, but differ "
                "in other columns. All are kept."
            )
        )
    return replace(run, events=events.take(np.array(kept)), places=[run.places[r] for r in kept])

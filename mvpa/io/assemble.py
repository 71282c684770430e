"""Match a study's tables to its images, and assemble all of the subject but its pattern."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.confounds import check_censored, read_censor, read_confounds, stack_confounds
from mvpa.io.designs import stack_labels, stack_regressors
from mvpa.io.entities import entities
from mvpa.io.event_files import RUN_COLUMNS, EventOptions, RunEvents, read_events
from mvpa.io.label_files import read_labels
from mvpa.io.matlab import Workspace, is_matlab
from mvpa.io.paths import expand, is_path, pair, run_number
from mvpa.io.sample_files import PerSample, read_numbers
from mvpa.io.tables import is_frame, read_table
from mvpa.io.timing import from_sidecar
from mvpa.io.volumes import count_volumes
from mvpa.subject.blocks import combine, members
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, inform, listed, repair
from mvpa.subject.headers import file_name
from mvpa.subject.labels import as_selector, label_text
from mvpa.subject.objects import Array, Regressors, Selector, as_floats
from mvpa.subject.subject import Subject

_SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx", ".mat", ".1d", ".par", ".dat")


@dataclass(frozen=True)
class Scans:
    """Opened images, and the image and the run of each volume."""

    images: Sequence[Any]
    files: Array
    runs: Array

    @classmethod
    def of(cls, images: Sequence[Any]) -> "Scans":
        """Make each 4-D image a run. A series of 3-D images has the runs in its names, or one."""
        lengths = [count_volumes(image) for image in images]
        files = np.repeat(np.arange(len(images)), lengths)
        if min(lengths) > 1:
            return cls(images, files, files)
        if max(lengths) > 1:
            raise InputError(
                f"{file_name(images[lengths.index(1)])} is one volume, but "
                f"{file_name(images[int(np.argmax(lengths))])} has {max(lengths)}. Give a 4-D "
                "image for each run, or 3-D images alone; does the glob catch a mask or a mean?"
            )
        numbers = [run_number(image) for image in images]
        if None in numbers:
            return cls(images, files, np.zeros_like(files))
        sessions = [entities(Path(image.get_filename())).get("ses", "") for image in images]
        return cls(
            images, files, combine(as_selector(sessions, "ses", Created()).data, np.array(numbers))
        )

    def __str__(self) -> str:
        more = f" and {len(self.images) - 1} more" * (len(self.images) > 1)
        return file_name(self.images[0]) + more

    @property
    def firsts(self) -> list[Any]:
        """The first image of each run."""
        return [self.images[self.files[samples[0]]] for samples in members(self.runs).values()]

    def paired(self, sources: Sequence[Any], what: str) -> list[int]:
        """Return the position of each run's source."""
        firsts = self.firsts
        # The name of a file that holds several runs says nothing of each.
        named = len({id(image) for image in firsts}) == len(firsts)
        return pair(firsts if named else [None] * len(firsts), sources, what)

    def read(
        self, given: Any, what: str, reader: Callable[[Any, int], PerSample]
    ) -> tuple[list[PerSample], Array, list[str]]:
        """Read one file for all volumes or one for each run; return also each volume's row."""
        groups, notes = [np.arange(len(self.runs))], []
        if not _is_files(given):
            parts, names = [PerSample(what, _array(given, what, len(self.runs)))], [str(self)]
        elif len(sources := expand(given, what)) == 1:
            parts, names = [reader(sources[0], len(self.runs))], [str(self)]
        else:
            groups = list(members(self.runs).values())
            names = [file_name(image) for image in self.firsts]
            order = zip(self.paired(sources, what), groups, strict=True)
            parts = [reader(sources[place], len(samples)) for place, samples in order]
            shown = [f"{n} with {part.name}" for n, part in zip(names, parts, strict=True)]
            notes.append(inform(f"Paired the {what}: {'; '.join(shown)}."))
        for part, samples, name in zip(parts, groups, names, strict=True):
            if len(part.values) != len(samples):
                raise InputError(
                    f"{part.name} has {len(part.values)} {'labels' if what == 'labels' else 'rows'}"
                    f", but there are {len(samples)} volumes in {name}. Give one for each volume; "
                    "were dummy scans removed from only one of the two?"
                )
            notes += part.notes
        return parts, np.argsort(np.concatenate(groups)), notes


def _array(given: Any, what: str, n_samples: int) -> Array:
    """Return values that were given outright, samples first. A list may hold each run's."""
    kind = object if what in ("labels", "runs") else None
    try:
        if isinstance(given, list | tuple) and 0 < len(given) < n_samples:
            pieces = [np.asarray(piece, kind) for piece in given]
            if all(piece.ndim for piece in pieces) and sum(map(len, pieces)) == n_samples:
                return np.concatenate(pieces)
        values = np.atleast_1d(np.asarray(given, kind))
    except ValueError:
        raise InputError(
            f"{what} must have one row, all alike, for each of {n_samples} volumes."
        ) from None
    if values.size == n_samples:
        return values.ravel()
    return values.T if values.ndim == 2 and len(values) != n_samples == values.shape[1] else values


def _is_files(given: Any) -> bool:
    """Whether this names tables, as opposed to holding a value for each sample."""
    if isinstance(given, list | tuple) and given:
        first = given[0]
        if isinstance(first, str):
            distinct = len(set(map(str, given))) == len(given)
            return distinct and (
                Path(first).suffix.lower() in _SUFFIXES
                or (os.sep in first and os.path.lexists(first))
            )
        return isinstance(first, Path) or is_frame(first)
    return is_path(given) or is_frame(given) or hasattr(given, "__next__")


def _read_runs(source: Any, n_samples: int) -> PerSample:
    if is_matlab(source):
        space = Workspace.read(source)
        values = space.arrays[space.choose(None, n_samples, RUN_COLUMNS, ())]
        return PerSample(source.name, values)
    table = read_table(source, RUN_COLUMNS)
    if len(table) == 1:
        return PerSample(table.name, np.array([table.texts(name)[0] for name in table.columns]))
    only = list(table.columns) * (len(table.columns) == 1)
    return PerSample(
        table.name, np.array(table.texts(table.need([*RUN_COLUMNS, *only], "Add one.")))
    )


def with_runs(scans: Scans, given: Any, created: Created) -> tuple[Scans, Selector]:
    """Return the scans in the runs that the user gives, and those runs as a selector."""
    values = scans.runs
    if isinstance(given, Selector):
        given = given.data
    if given is not None:
        values = scans.read(given, "runs", _read_runs)[0][0].values
    selector = _as_runs(values, "runs", created)
    return replace(scans, runs=selector.data), selector


def _as_runs(values: Array, name: str, created: Created) -> Selector:
    selector = as_selector(values, "runs", created)
    # One stray word among run numbers is a slip, and not a run of its own.
    words = [code for code, text in enumerate(selector.names) if not text.isdecimal()]
    stray = np.isin(selector.data, words) & (len(words) < len(selector.names))
    if (lost := np.flatnonzero((selector.data < 0) | (stray & (stray.sum() == 1)))).size:
        raise InputError(
            f"{name}: the run is missing or not a number from 0 at volume {listed(lost, 10)} "
            "(counting from 0). Give each volume a run."
        )
    return selector


def _with_selectors(
    design: Subject, parts: Sequence[PerSample], rows: Array, created: Created, keep_runs: bool
) -> Subject:
    """Add the selectors that came with the files. Runs that the caller gave stay."""
    selectors = dict(design.selectors)
    for name in dict.fromkeys(name for part in parts for name in part.selectors):
        if name == "runs" and (keep_runs or len(parts) > 1):
            continue
        pieces = [part.selectors.get(name, [None] * len(part.values)) for part in parts]
        values = np.array([value for piece in pieces for value in piece], object)[rows]
        if name == "censored":
            out = [label_text(v).lower() not in ("", "0", "false", "no", "n/a") for v in values]
            selectors[name] = _censored(design, np.array(out), created)
        elif name == "runs":
            selectors[name] = _as_runs(values, parts[0].name, created)
        elif name not in selectors:
            timed = name not in ("sessions", "session", "tasks")
            signed = name not in ("blocks", "items")
            selectors[name] = as_selector(values, name, created, from_events=timed, signed=signed)
    if "runs" in parts[0].selectors and selectors["runs"] is not design.selectors["runs"]:
        selectors["runs"] = _checked_runs(selectors, design.runs, parts[0].name)
    return replace(design, selectors=selectors)


def _checked_runs(selectors: Mapping[str, Selector], files: Array, name: str) -> Selector:
    """Return a table's runs, kept apart by session, unless they cut across the images' own."""
    runs = selectors["runs"]
    for column in ("session", "sessions", "ses"):
        if column in selectors:
            apart = combine(selectors[column].data, runs.data)
            if apart.max() >= len(np.unique(runs.data)):
                runs = Selector(apart, created=runs.created)
    counts = len(np.unique(runs.data)), len(np.unique(files))
    if combine(runs.data, files).max() >= max(counts):
        own, theirs = (np.unique(r, return_counts=True)[1] for r in (runs.data, files))
        raise InputError(
            f"{name} has runs of {listed(own)} volumes, but the images have {listed(theirs)}, so "
            "they do not line up. Are the images in the table's order?"
        )
    return runs


def _censored(design: Subject, out: Array, created: Created) -> Selector:
    if "censored" in design.selectors:
        out = out | (design.selectors["censored"].data > 0)
    check_censored(out)
    return Selector(out, created=created)


def _added(design: Subject, name: str, regressors: Regressors, notes: Sequence[str]) -> Subject:
    held = {**design.regressors, name: regressors}
    return replace(design, regressors=held, history=(*design.history, *notes))


def _as_given(design: Subject, scans: Scans, name: str, given: Regressors) -> Subject:
    if len(given.data) != len(scans.runs):
        raise InputError(
            f"{given.created} has {len(given.data)} rows, but there are {len(scans.runs)} volumes "
            f"in {scans}. Give one for each volume."
        )
    return _added(design, name, given, ())


def with_labels(
    design: Subject, scans: Scans, given: Any, created: Created, options: Mapping[str, Any]
) -> Subject:
    """Add a category for each volume, and the design columns of its table."""
    if isinstance(given, Regressors):
        if not given.categorical:
            raise InputError("labels are continuous. Load them with kind='categories'.")
        return _as_given(design, scans, "conditions", given)
    column, items = options["label_column"], options["items"]
    names = [file_name(image, "") for image in scans.images]
    parts, rows, notes = scans.read(
        given, "labels", lambda source, n: read_labels(source, column, n, items, names)
    )
    if parts[0].values.ndim > 1 and parts[0].values.dtype == object:
        parts = [replace(parts[0], values=as_floats(parts[0].values, "labels"))]
    try:
        held, repairs = stack_labels(parts, options["rest"], created, options["case_sensitive"])
    except InputError as error:
        named = str(error).startswith(parts[0].name)
        raise InputError(str(error) if named else f"{parts[0].name}: {error}") from None
    design = _added(design, "conditions", replace(held, data=held.data[rows]), [*notes, *repairs])
    return _with_selectors(design, parts, rows, created, options["runs"] is not None)


def with_regressors(
    design: Subject, scans: Scans, given: Any, created: Created, keep_runs: bool
) -> Subject:
    """Add continuous values for each volume."""
    if isinstance(given, Regressors):
        return _as_given(design, scans, "regressors", given)
    parts, rows, notes = scans.read(given, "regressors", lambda s, n: read_numbers(s, None, n))
    held = stack_regressors(parts, created)
    design = _added(design, "regressors", replace(held, data=held.data[rows]), notes)
    return _with_selectors(design, parts, rows, created, keep_runs)


def with_confounds(
    design: Subject, scans: Scans, given: Any, columns: Any, max_fd: float | None, created: Created
) -> Subject:
    """Add confounds, and censor the volumes that their tables mark."""
    if max_fd is not None and not _is_files(given):
        raise InputError("max_fd needs the paths of fMRIPrep's confounds tables, as confounds=.")
    if isinstance(given, Regressors):
        return _as_given(design, scans, "confounds", replace(given, kind="confounds"))
    parts, rows, notes = scans.read(
        given, "confounds", lambda source, n: read_confounds(source, columns, n, max_fd)
    )
    design = replace(design, history=(*design.history, *notes))
    if columns is None or np.size(columns):
        data, names = stack_confounds(parts)
        held = Regressors(data[rows], names, kind="confounds", created=created)
        design = _added(design, "confounds", held, ())
    return _with_selectors(design, parts, rows, created, keep_runs=True)


def with_censor(design: Subject, scans: Scans, given: Any, created: Created) -> Subject:
    """Add the volumes that no analysis may use."""
    parts, rows, notes = scans.read(given, "censor", lambda source, _: read_censor(source))
    values = np.concatenate([part.values for part in parts])[rows]
    if values.ndim != 1 or not np.isin(values, (0, 1)).all():
        raise InputError("censor must be True or 1 for each volume to drop, and otherwise 0.")
    censored = _censored(design, values.astype(bool), created)
    notes.append(inform(f"Censored {censored.data.sum()} of {len(values)} volumes."))
    selectors = {**design.selectors, "censored": censored}
    return replace(design, selectors=selectors, history=(*design.history, *notes))


def events_of_runs(
    scans: Scans, given: Any, options: EventOptions
) -> tuple[list[RunEvents], list[str]]:
    """Return each run's events, timed from the moment that its first volume stands for."""
    firsts = scans.firsts
    found, notes = read_events(given, options, len(firsts))
    if len(found) != len(firsts) and not any(run.source is not None for run in found):
        raise InputError(
            f"There are {len(firsts)} runs in {scans}, but events for {len(found)} in "
            f"{found[0].name}. Give events for each run; AFNI's global times must first be made "
            "local, by timing_tool.py -global_to_local."
        )
    timed = [found[place] for place in scans.paired([run.source for run in found], "events")]
    for place, (run, image) in enumerate(zip(members(scans.runs), firsts, strict=True)):
        notes.append(inform(f"Run {run}: {file_name(image)} with {timed[place].name}."))
        # After slice-time correction, each volume stands for a moment after its start.
        if start := from_sidecar(image, "StartTime"):
            events = replace(timed[place].events, onsets=timed[place].events.onsets - start)
            timed[place] = replace(timed[place], events=events)
            notes.append(
                repair(f"Run {run}: took the sidecar's StartTime, {start:g} s, off the onsets.")
            )
    return timed, notes

"""Find the runs of a study's images, and match tables and arrays to their volumes."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.entities import entities
from mvpa.io.event_files import RUN_COLUMNS, EventOptions, RunEvents, read_events
from mvpa.io.matlab import Workspace, is_matlab
from mvpa.io.paths import expand, is_path, pair, run_number
from mvpa.io.sample_files import PerSample
from mvpa.io.tables import is_frame, read_table
from mvpa.io.timing import from_sidecar
from mvpa.io.volumes import count_volumes
from mvpa.subject.blocks import combine, members
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, inform, listed, repair
from mvpa.subject.headers import file_name
from mvpa.subject.labels import as_selector
from mvpa.subject.objects import Array, Selector

_SUFFIXES = (".txt", ".tsv", ".csv", ".xlsx", ".mat", ".1d", ".par", ".dat")


@dataclass(frozen=True)
class Scans:
    """Opened images, and the image and the run of each volume."""

    images: Sequence[Any]
    files: Array
    runs: Array

    @classmethod
    def of(cls, images: Sequence[Any]) -> Scans:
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

    def check_order(self, numbers: Sequence[int | None], name: str) -> None:
        """Refuse runs that are listed out of order, unless a table numbers them in that order."""
        own = [run_number(image) for image in self.firsts]
        if any(None in runs or len(set(runs)) < len(own) for runs in (own, numbers)):
            return
        ours, theirs = (np.argsort(np.array(runs)) for runs in (own, numbers))
        if (np.diff(ours) < 0).any() and (ours != theirs).any():
            raise InputError(
                f"{name} has its runs in the order {listed(numbers)}, but the images are listed "
                f"in the order {listed(own)}. List them as the table does, or give their glob."
            )

    def read(
        self, given: Any, what: str, reader: Callable[[Any, int], PerSample]
    ) -> tuple[list[PerSample], Array, list[str]]:
        """Read one file for all volumes or one for each run; return also each volume's row."""
        groups, notes = [np.arange(len(self.runs))], []
        if not is_files(given):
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


def is_files(given: Any) -> bool:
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
        parts, rows, _ = scans.read(given, "runs", _read_runs)
        values = np.concatenate([part.values for part in parts])[rows]
    selector = as_runs(values, "runs", created)
    return replace(scans, runs=selector.data), selector


def as_runs(values: Array, name: str, created: Created) -> Selector:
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
    scans.check_order([run.number for run in timed], timed[0].name.partition(" of ")[2])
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

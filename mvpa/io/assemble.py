"""Add a study's labels, regressors, confounds and censoring to its design."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.io.confounds import check_censored, read_censor, read_confounds, stack_confounds
from mvpa.io.designs import stack_labels, stack_regressors
from mvpa.io.label_files import read_labels
from mvpa.io.sample_files import PerSample, read_numbers
from mvpa.io.scans import Scans, as_runs, is_files
from mvpa.subject.blocks import combine
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, inform, listed
from mvpa.subject.headers import file_name
from mvpa.subject.labels import as_selector, label_text
from mvpa.subject.objects import Array, Regressors, Selector, as_floats
from mvpa.subject.subject import Subject


def _with_selectors(
    design: Subject,
    scans: Scans,
    parts: Sequence[PerSample],
    rows: Array,
    created: Created,
    keep_runs: bool,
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
            selectors[name] = as_runs(values, parts[0].name, created)
        elif name not in selectors:
            timed = name not in ("sessions", "session", "tasks")
            signed = name not in ("blocks", "items")
            selectors[name] = as_selector(values, name, created, from_events=timed, signed=signed)
    if "runs" in parts[0].selectors and selectors["runs"] is not design.selectors["runs"]:
        selectors["runs"] = _checked_runs(selectors, scans, parts[0].name)
    return replace(design, selectors=selectors)


def _checked_runs(selectors: Mapping[str, Selector], scans: Scans, name: str) -> Selector:
    """Return a table's runs, kept apart by session, unless they cut across the images' own."""
    runs, files = selectors["runs"], scans.runs
    if not runs.names:
        scans.check_order(runs.data[np.unique(files, return_index=True)[1]].tolist(), name)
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
    return _with_selectors(design, scans, parts, rows, created, options["runs"] is not None)


def with_regressors(
    design: Subject, scans: Scans, given: Any, created: Created, keep_runs: bool
) -> Subject:
    """Add continuous values for each volume."""
    if isinstance(given, Regressors):
        return _as_given(design, scans, "regressors", given)
    parts, rows, notes = scans.read(given, "regressors", lambda s, n: read_numbers(s, None, n))
    held = stack_regressors(parts, created)
    design = _added(design, "regressors", replace(held, data=held.data[rows]), notes)
    return _with_selectors(design, scans, parts, rows, created, keep_runs)


def with_confounds(
    design: Subject, scans: Scans, given: Any, columns: Any, max_fd: float | None, created: Created
) -> Subject:
    """Add confounds, and censor the volumes that their tables mark."""
    if max_fd is not None and not is_files(given):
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
    return _with_selectors(design, scans, parts, rows, created, keep_runs=True)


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

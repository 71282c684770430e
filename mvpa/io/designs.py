"""Load events, regressors and confounds, apart from any images."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from mvpa.io.confounds import read_confounds, stack_confounds
from mvpa.io.event_files import EventOptions, read_events
from mvpa.io.label_files import label_texts, read_labels
from mvpa.io.matlab import is_matlab
from mvpa.io.paths import expand
from mvpa.io.sample_files import PerSample, is_one_hot, read_numbers
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, listed, warn
from mvpa.subject.events import Events, join_events
from mvpa.subject.labels import as_categories
from mvpa.subject.objects import Regressors


def load_events(
    source: Any,
    *,
    trial_type: str | None = None,
    items: str | bool | None = None,
    duration: float | None = None,
    units: Literal["s", "ms", "scans"] | None = None,
    tr: float | None = None,
    format: Literal["fsl", "afni"] | None = None,
) -> Events:
    """Load the timing of a study's stimuli, to look at or to pass to `load_subject`.

    Parameters
    ----------
    source : path, glob, DataFrame, a list of them, or a dict
        A BIDS table or SPM conditions file for each run; one table with a run column; or FSL or
        AFNI timing files. A dict maps each condition to its timing files, which are otherwise
        named after the files. Runs are numbered from 0, in order.
    trial_type : str, optional
        The column of conditions, if it is not ``trial_type``.
    items : str or False, optional
        The column of stimuli; by default ``item``, ``items`` or ``stim_file``. False for none.
    duration : float, optional
        Seconds that every event lasts, whatever the files say.
    units : {"s", "ms", "scans"}, optional
        Of the times in the files; by default seconds. SPM's files need it.
    tr : float, optional
        Seconds between volumes, for ``units="scans"``.
    format : {"fsl", "afni"}, optional
        Settles timing files of three numbers to a row.
    """
    runs, _ = read_events(source, EventOptions(trial_type, items, duration, units, tr, format))
    if not any(len(run.events) for run in runs):
        raise InputError(f"{runs[0].name} has no event with a trial type, nor has any other run.")
    return join_events(
        [replace(run.events, runs=np.full(len(run.events), n)) for n, run in enumerate(runs)]
    )


def load_regressors(
    source: Any,
    *,
    column: Any = None,
    names: Sequence[str] | None = None,
    kind: Literal["categories", "continuous"] | None = None,
    sample_axis: int | None = None,
    rest: object = "rest",
    case_sensitive: bool = False,
) -> Regressors:
    """Load labels or continuous values, one row for each sample.

    Parameters
    ----------
    source : path, glob, DataFrame, or a list of them
        Tables, AFNI .1D files or MATLAB files. Several follow one another in time; but
        one-column files that `names` names stand side by side.
    column : str, int or a list of them, optional
        The table's columns or the MATLAB variable, as ``"design.labels"`` within a struct.
    names : sequence of str, optional
        Of the columns, or of the conditions that are numbered 1, 2 and so on.
    kind : {"categories", "continuous"}, optional
        By default text and one-hot rows are categories, and other numbers continuous.
    sample_axis : {0, 1}, optional
        Whether the samples of a matrix are its rows or its columns, where that is not plain.
    rest : label or None
        The label of samples that classification leaves out.
    case_sensitive : bool
        Confirms that labels which differ only by case are different conditions.
    """
    check_option("kind", kind, (None, "categories", "continuous"))
    created = record("load_regressors", source=source, column=column, names=names, kind=kind)
    parts = [_read(one, column, kind, sample_axis) for one in expand(source, "regressors")]
    if any("censored" in part.selectors for part in parts):
        warn(f"{parts[0].name} lacks censored volumes. Pass it to load_subject as censor= too.")
    if names is not None:
        if len({part.values.shape for part in parts}) == 1 < len(parts) == len(names) and (
            parts[0].values.shape[1:] == (1,)
        ):
            parts = [replace(parts[0], values=np.hstack([part.values for part in parts]))]
        parts = [replace(part, names=tuple(names)) for part in parts]
    plainly = all(part.values.dtype.kind == "U" or is_one_hot(part.values) for part in parts)
    if kind == "categories" or (kind is None and plainly):
        return stack_labels(parts, rest, created, case_sensitive)[0]
    return stack_regressors(parts, created)


def _read(source: Any, column: Any, kind: str | None, axis: int | None) -> PerSample:
    if is_matlab(source) or kind == "continuous" or axis is not None:
        return read_numbers(source, column, None, axis)
    if kind == "categories":
        return read_labels(source, column, None)
    try:
        return read_numbers(source, column, None)
    except InputError as fault:
        try:
            labels = read_labels(source, column, None)
        except InputError:
            raise fault from None
        # A slip among numbers must not turn them into categories.
        if any(
            text.lstrip("+-.")[:1].isdecimal()
            for text in map(str, set(labels.values.ravel().tolist()))
        ):
            raise InputError(f"{fault} If these are labels, pass kind='categories'.") from None
        return labels


def stack_labels(
    parts: Sequence[PerSample], rest: object, created: Created, case_sensitive: bool
) -> tuple[Regressors, list[str]]:
    """Return the categories of files that follow one another, and the repairs made."""
    read = [label_texts(part, rest) for part in parts]
    texts = [text for own, _ in read for text in own]
    return as_categories(texts, rest, created, case_sensitive=case_sensitive, order=read[0][1])


def stack_regressors(parts: Sequence[PerSample], created: Created) -> Regressors:
    """Return the continuous values of files that follow one another."""
    first, arrays = parts[0], []
    for part in parts:
        if part.values.dtype.kind == "U":
            raise InputError(
                f"{part.name} holds text. Load it as labels, not as continuous values."
            )
        if set(part.names) != set(first.names) or part.values.shape[1:] != first.values.shape[1:]:
            raise InputError(
                f"{part.name} and {first.name} have different columns: "
                f"{listed(part.names or part.values.shape[1:])}, against "
                f"{listed(first.names or first.values.shape[1:])}. Give each the same."
            )
        same = part.names == first.names
        arrays.append(
            part.values if same else part.values[:, [*map(part.names.index, first.names)]]
        )
    try:
        return Regressors(np.concatenate(arrays), first.names, kind="continuous", created=created)
    except InputError as error:
        raise InputError(f"{first.name}: {error}") from None


def load_confounds(source: Any, columns: Any = None) -> Regressors:
    """Load nuisance time series, one row for each volume.

    Parameters
    ----------
    source : path, glob, DataFrame, or a list of them
        SPM, FSL or AFNI motion files, fMRIPrep's confounds, or any table of numbers. Several
        follow one another in time.
    columns : str or sequence, optional
        Names, patterns such as ``"a_comp_cor_0*"``, and the shorthands ``"motion"``,
        ``"motion24"``, ``"wm_csf"``, ``"compcor"`` and ``"cosine"``. By default the motion of an
        fMRIPrep table, and every column of any other.
    """
    data, names = stack_confounds([read_confounds(s, columns) for s in expand(source, "confounds")])
    created = record("load_confounds", source=source, columns=columns)
    return Regressors(data, names, kind="confounds", created=created)

"""Read matrices with a row for each sample, from tables and MATLAB files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.event_files import ITEM_COLUMNS, RUN_COLUMNS
from mvpa.io.matlab import Workspace, is_matlab
from mvpa.io.numerals import is_number
from mvpa.io.tables import Table, read_table
from mvpa.subject.errors import InputError, check_option, listed, repair
from mvpa.subject.objects import Array

LABEL_COLUMNS = ("labels", "label", "condition", "conditions", "trial_type", "targets", "target")
_USUAL_VARIABLES = (*LABEL_COLUMNS, "regressors", "regs", "conds", "r")
DESIGN_COLUMNS = {"runs": RUN_COLUMNS, "blocks": ("blocks", "block"), "items": ITEM_COLUMNS}
DESIGN_NAMES = [name for names in DESIGN_COLUMNS.values() for name in names]


@dataclass(frozen=True)
class PerSample:
    """What one file says of each sample.

    Attributes
    ----------
    values : array, samples first
        Labels as text, or numbers.
    names : tuple of str
        Of the columns or conditions, if the file has them.
    selectors : dict from name to a value for each sample
    """

    name: str
    values: Array
    names: tuple[str, ...] = ()
    selectors: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


def is_one_hot(values: Array) -> bool:
    """Whether each row of a matrix has at most one 1, and otherwise zeros."""
    if values.ndim != 2 or values.dtype.kind == "U" or min(values.shape) < 2:
        return False
    return bool(np.isin(values, (0, 1)).all() and values.sum(axis=1).max() == 1)


def samples_first(values: Array, name: str, n_samples: int | None, axis: int | None) -> Array:
    """Move the samples of a matrix to the first axis, found by their number or by one-hot rows."""
    if values.ndim > 1 and axis is None:
        axes = [a for a in range(values.ndim) if values.shape[a] == n_samples]
        shape = " × ".join(map(str, values.shape))
        if n_samples is not None and not axes:
            raise InputError(f"{name} is {shape}, but there are {n_samples} volumes.")
        if len(axes) != 1:
            axes = [a for a in range(values.ndim) if is_one_hot(np.moveaxis(values, a, 0))]
        if len(axes) != 1:
            raise InputError(
                f"{name} is {shape}, and either axis may be the samples. Say which, with "
                "mvpa.load_regressors(..., sample_axis=0) for rows or sample_axis=1 for columns."
            )
        axis = axes[0]
    check_option("sample_axis", axis, (None, *range(max(2, values.ndim))))
    return np.moveaxis(values, axis or 0, 0) if values.ndim > 1 else values


def read_matlab(
    path: Path, variable: Any, n_samples: int | None, axis: int | None = None
) -> PerSample:
    """Read a variable, with the names, runs, blocks and items that stand beside it."""
    space = Workspace.read(path)
    variable = space.choose(variable, n_samples, _USUAL_VARIABLES, DESIGN_NAMES)
    beside = {name: space.beside(variable, names) for name, names in DESIGN_COLUMNS.items()}
    design = {name: space.arrays[found] for name, found in beside.items() if found}
    if (
        n_samples is None
        and "runs" in design
        and design["runs"].size in space.arrays[variable].shape
    ):
        n_samples = design["runs"].size
    name = f"{variable} in {path.name}"
    values = samples_first(space.arrays[variable], name, n_samples, axis)
    for selector, held in design.items():
        if held.shape != values.shape[:1] and selector == "runs":
            raise InputError(
                f"{path.name}: {beside[selector]} is shaped {held.shape}, but {variable} has "
                f"{len(values)} samples. Give a run for each."
            )
    selectors = {key: held for key, held in design.items() if held.shape == values.shape[:1]}
    return PerSample(name, values, space.names_of(variable), selectors)


def read_numbers(
    source: Any, columns: Any, n_samples: int | None, axis: int | None = None
) -> PerSample:
    """Read samples × columns of numbers. A table's runs, blocks and items are set apart."""
    if is_matlab(source):
        return read_matlab(source, columns, n_samples, axis)
    wanted = [columns] if isinstance(columns, str | int) else list(columns or ())
    table = numeric_table(source, wanted)
    design = {name: table.find(names) for name, names in DESIGN_COLUMNS.items()}
    chosen = [table.need([name], "Name others.") for name in wanted]
    chosen = chosen or [name for name in table.columns if name not in design.values()]
    if not chosen or not len(table):
        raise InputError(f"{table.name} has no values, only the headings {listed(table.columns)}.")
    try:
        values = table.matrix(chosen)
    except InputError:
        for name in chosen * table.has_header:
            if not any(map(is_number, set(table.columns[name]))):
                raise InputError(
                    f"{table.name}, column {name} holds no numbers. Choose among "
                    f"{listed(table.columns)} with mvpa.load_regressors(..., column=)."
                ) from None
        raise
    selectors = {name: table.texts(found) for name, found in design.items() if found}
    # Only a headless table can lie on its side.
    if not table.has_header and (axis == 1 or len(values) != n_samples == values.shape[1]):
        return PerSample(table.name, values.T)
    read = PerSample(table.name, values, tuple(chosen) * table.has_header, selectors)
    return _with_censored_rows(read, table)


def numeric_table(source: Any, known: Sequence[object] = ()) -> Table:
    """Read a table of numbers, which may have its column names in AFNI's comments."""
    table = read_table(source, [name for name in known if isinstance(name, str)])
    if table.has_header:
        return table
    if table.separator == "," and len(table.columns) == 2:
        left, right = table.columns.values()
        whole = all(
            re.fullmatch(r"-?\d+,\d*", f"{a},{b}") for a, b in zip(left, right, strict=True)
        )
        if whole and not {*left, *right} <= {"0", "1"}:
            raise InputError(
                f"{table.name} may be two columns, or one with decimal commas. Head the two "
                "columns with names, or write decimal points."
            )
    if labels := re.search(r'ColumnLabels = "(.*)"', table.comments):
        names = [name.strip().removesuffix("#0") for name in labels[1].split(";")]
        if len(set(names)) == len(table.columns):
            columns = dict(zip(names, table.columns.values(), strict=True))
            return replace(table, columns=columns, has_header=True)
    return table


def rows_kept(table: Table) -> Array | None:
    """Return which volumes an AFNI design matrix has rows for, if it leaves some out."""
    good = re.search(r'GoodList = "([\d.,]+)"', table.comments)
    full = re.search(r'NRowFull = "(\d{1,7})"', table.comments)
    if not good or not full or int(full[1]) == len(table):
        return None
    kept = np.zeros(int(full[1]), bool)
    for first, last in re.findall(r"(\d+)(?:\.\.(\d+))?", good[1]):
        kept[int(first) : int(last or first) + 1] = True
    if kept.sum() != len(table):
        raise InputError(
            f"{table.name} has {len(table)} rows, but its GoodList has {kept.sum()}. Copy it again."
        )
    return kept


def _with_censored_rows(read: PerSample, table: Table) -> PerSample:
    if (kept := rows_kept(table)) is None:
        return read
    values = np.zeros((len(kept), read.values.shape[1]))
    values[kept] = read.values
    note = repair(f"{table.name}: put zeros in the {(~kept).sum()} rows that AFNI censored.")
    return replace(read, values=values, selectors={"censored": ~kept}, notes=(note,))

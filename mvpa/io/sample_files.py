"""Read files that hold something for each sample: labels, runs and regressors."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.event_files import ITEM_COLUMNS, RUN_COLUMNS, item_column
from mvpa.io.labelling import is_discrete
from mvpa.io.matlab import Workspace, is_matlab
from mvpa.io.numerals import is_number
from mvpa.io.tables import Table, read_table
from mvpa.subject.errors import InputError, check_option, inform, listed, repair, warn
from mvpa.subject.labels import is_missing, label_text
from mvpa.subject.objects import Array

LABEL_COLUMNS = ("labels", "label", "condition", "conditions", "trial_type", "targets", "target")
_USUAL_VARIABLES = (*LABEL_COLUMNS, "regressors", "regs", "conds", "r")
_DESIGN_COLUMNS = {"runs": RUN_COLUMNS, "blocks": ("blocks", "block"), "items": ITEM_COLUMNS}
_DESIGN_NAMES = [name for names in _DESIGN_COLUMNS.values() for name in names]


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
    variable = space.choose(variable, n_samples, _USUAL_VARIABLES, _DESIGN_NAMES)
    beside = {name: space.beside(variable, names) for name, names in _DESIGN_COLUMNS.items()}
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
    design = {name: table.find(names) for name, names in _DESIGN_COLUMNS.items()}
    chosen = [table.need([name], "Name others.") for name in wanted]
    chosen = chosen or [name for name in table.columns if name not in design.values()]
    if not chosen or not len(table):
        raise InputError(f"{table.name} has no values, only the headings {listed(table.columns)}.")
    for name in chosen * table.has_header:
        if not any(map(is_number, table.columns[name])):
            raise InputError(
                f"{table.name}, column {name} holds no numbers. Choose among "
                f"{listed(table.columns)} with mvpa.load_regressors(..., column=)."
            )
    values = np.column_stack([table.numbers(name) for name in chosen])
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
    cells = list(table.columns.values())
    if (
        table.separator == ","
        and len(cells) == 2
        and all(re.fullmatch(r"\d*", c) for c in cells[1])
    ):
        whole = all(re.fullmatch(r"-?\d+", cell) for cell in cells[0])
        if whole and not {*cells[0], *cells[1]} <= {"0", "1"}:
            raise InputError(
                f"{table.name} may be two columns, or one with decimal commas. Head the two "
                "columns with names, or write decimal points."
            )
    if labels := re.search(r'ColumnLabels = "(.*)"', table.comments):
        names = [name.strip().removesuffix("#0") for name in labels[1].split(";")]
        if len(set(names)) == len(cells):
            return replace(table, columns=dict(zip(names, cells, strict=True)), has_header=True)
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


def read_labels(
    source: Any,
    column: Any,
    n_samples: int | None,
    items: str | bool | None = None,
    images: Sequence[str] = (),
) -> PerSample:
    """Read a label or a one-hot row for each sample, and the design that comes with them."""
    if is_matlab(source):
        return read_matlab(source, column, n_samples)
    named = [name for name in (column, items) if isinstance(name, str)]
    table = read_table(source, [*LABEL_COLUMNS, *_DESIGN_NAMES, *named])
    if not len(table):
        raise InputError(f"{table.name} has a header, but no labels.")
    table, notes = _fitted(table, n_samples)
    design = {name: table.find(names) for name, names in _DESIGN_COLUMNS.items()}
    design["items"] = item_column(table, items)
    others = [name for name in table.columns if name not in design.values()]
    selectors = {name: table.texts(found) for name, found in design.items() if found}
    label = table.find(LABEL_COLUMNS) if column is None else table.need([column], "Name another.")
    if label is None and len(others) > 1 and all(map(table.is_numeric, others)):
        values = np.column_stack([table.numbers(name, missing=True) for name in others])
        if is_one_hot(values):
            return PerSample(table.name, values, tuple(others) * table.has_header, selectors, notes)
        if not table.has_header and len(table) != n_samples and is_one_hot(values.T):
            return PerSample(table.name, values.T, notes=notes)
    if not table.has_header and len(others) == 2:
        label, run = _label_and_run(table, label)
        selectors["runs"] = table.texts(run)
        notes += (inform(f"{table.name}: column {label} is the label and column {run} the run."),)
    elif label is None and len(others) != 1:
        raise InputError(
            f"{table.name} has the columns {listed(table.columns)}. Name the one with the labels, "
            "by label_column=" + ("." if table.has_header else ", or head them label and run.")
        )
    label = label or others[0]
    for name in others if table.has_header else ():
        spelt = re.sub(r"\W+", "_", name.casefold()).strip("_")
        if name != label and spelt not in _DESIGN_COLUMNS and is_discrete(table.texts(name)):
            selectors[spelt] = table.texts(name)
    order = _by_file(table, images)
    if (order != np.arange(len(order))).any():
        notes += (repair(f"{table.name}: put the rows in the order of the images they name."),)
    ordered = {name: np.array(values)[order] for name, values in selectors.items()}
    return PerSample(table.name, np.array(table.texts(label), str)[order], (), ordered, notes)


def _fitted(table: Table, n_samples: int | None) -> tuple[Table, tuple[str, ...]]:
    """Use the number of samples to settle what the file alone does not."""
    cells, lines = list(table.columns.values()), table.lines
    if n_samples is None or len(table) == n_samples or not len(table):
        return table, ()
    if len(table) == 1 and len(cells) == n_samples and not table.has_header:
        return replace(table, columns={"0": [c[0] for c in cells]}, lines=lines * n_samples), ()
    if len(cells) == 1 and lines[-1] - lines[0] + 1 == n_samples and not table.comments:
        by_line, every = dict(zip(lines, cells[0], strict=True)), range(lines[0], lines[-1] + 1)
        columns = {name: [by_line.get(line, "") for line in every] for name in table.columns}
        return replace(table, columns=columns, lines=list(every)), ()
    if not table.has_header and 0 < (extra := len(table) - n_samples) <= 3:
        above, below = [c[:extra] for c in cells], [c[extra:] for c in cells]
        # A heading is text that, unlike a label, never recurs.
        recur = all(below[0].count(label) > 1 for label in set(below[0]))
        strange = not set(above[0]) & set(below[0])
        if recur and strange and not table.is_numeric("0") and not is_missing(above[0][-1]):
            names = [a[-1] for a in above]
            note = repair(f"{table.name}: took {listed(names)} for a heading, not a label.")
            named = len(set(names)) == len(names) and not any(map(is_number, names))
            columns = dict(zip(names if named else table.columns, below, strict=True))
            return replace(table, columns=columns, lines=lines[extra:], has_header=named), (note,)
    return table, ()


def _label_and_run(table: Table, label: str | None) -> tuple[str, str]:
    """Tell the two columns of a headless table apart."""

    def counts(name: str) -> bool:
        given = {text for text in table.texts(name) if not is_missing(text)}
        return all(re.fullmatch(r"(?i:run)?[-_ ]?\d+", text) for text in given) and bool(given)

    def unbroken(name: str) -> bool:
        texts = np.array(table.texts(name))
        return bool(np.sum(texts[1:] != texts[:-1]) + 1 == len(set(texts)))

    runs = [name for name in table.columns if name != label and counts(name)]
    if len(runs) == 2:
        runs = ["1"] * (unbroken("1") or not unbroken("0"))
    if len(runs) != 1 or len(set(table.columns[runs[0]])) == len(table) > 1:
        raise InputError(
            f"{table.name} has two columns and no header, and they are not clearly a label and "
            "a run. Head them: label, and run or anything else."
        )
    return ("0", "1") if runs == ["1"] else ("1", "0")


def _by_file(table: Table, images: Sequence[str]) -> Array:
    """Return the row of each image, if a column names the images; else the rows in order."""

    def stem(name: str) -> str:
        return re.sub(r"^.*[/\\]|\.(nii|img|hdr|HEAD|BRIK)(\.gz)?$", "", name)

    stems = [stem(image) for image in images]
    if len(set(stems)) == len(table) == len(stems):
        for column, cells in table.columns.items():
            rows = {stem(cell): row for row, cell in enumerate(cells)}
            absent = [name for name in stems if name not in rows]
            if not absent:
                return np.array([rows[name] for name in stems])
            if 2 * len(absent) < len(stems):
                raise InputError(
                    f"{table.name}, column {column} names the images, but not {listed(absent, 6)}. "
                    "Give a row for each image."
                )
    return np.arange(len(table))


def label_texts(read: PerSample, rest: object) -> tuple[list[str], tuple[str, ...]]:
    """Return each sample's label, and the conditions' order if the file gives one."""
    values, names = read.values, read.names
    resting = "rest" if rest is None else label_text(rest)
    if values.ndim > 1:
        if not is_one_hot(values):
            raise InputError(
                f"{read.name} is not one label for each volume: some volume has several "
                "conditions, or values besides 0 and 1. Pass continuous values as regressors=."
            )
        names = names or tuple(str(number + 1) for number in range(values.shape[1]))
        if len(names) != values.shape[1]:
            raise InputError(
                f"{read.name} has {values.shape[1]} conditions, but {len(names)} names."
            )
        values = (values.argmax(axis=1) + 1) * values.any(axis=1)
    elif not names or values.dtype.kind == "U":
        return [label_text(value) for value in values.tolist()], ()
    used = np.unique(values[~np.isnan(values)])
    from_zero = read.values.ndim == 1 and 0 in used and used[-1] == len(names) - 1
    if from_zero or (used < 0).any() or (used % 1).any():
        raise InputError(
            f"{read.name} runs from {used[0]:g} to {used[-1]:g}, which does not fit the names "
            f"{listed(names)}. Number the conditions from 1, with 0 for rest."
        )
    if len(nameless := used[used > len(names)].astype(int)):
        warn(f"{read.name}: condition {listed(nameless)} has no name, and keeps its number.")
    named = dict(enumerate([resting, *names]))
    return [named.get(code, label_text(code)) for code in values.tolist()], names

"""Read a label for each sample, and the design that comes with it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.io.cells import selector_name
from mvpa.io.event_files import item_column
from mvpa.io.labelling import is_discrete
from mvpa.io.matlab import is_matlab
from mvpa.io.numerals import is_number
from mvpa.io.sample_files import (
    DESIGN_COLUMNS,
    DESIGN_NAMES,
    LABEL_COLUMNS,
    PerSample,
    is_one_hot,
    read_matlab,
)
from mvpa.io.tables import Table, read_table
from mvpa.subject.errors import InputError, inform, listed, repair, warn
from mvpa.subject.labels import is_missing, label_text
from mvpa.subject.objects import Array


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
    table = read_table(source, [*LABEL_COLUMNS, *DESIGN_NAMES, *named])
    if not len(table):
        raise InputError(f"{table.name} has a header, but no labels.")
    table, notes = _fitted(table, n_samples)
    design = {name: table.find(names) for name, names in DESIGN_COLUMNS.items()}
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
        spelt = selector_name(name)
        if name != label and spelt not in DESIGN_COLUMNS and is_discrete(table.texts(name)):
            selectors[spelt] = table.texts(name)
    order = _by_file(table, images)
    if (order != np.arange(len(order))).any():
        notes += (repair(f"{table.name}: put the rows in the order of the images they name."),)
    ordered = {name: np.array(values)[order] for name, values in selectors.items()}
    return PerSample(table.name, np.array(table.texts(label), str)[order], (), ordered, notes)


def _fitted(table: Table, n_samples: int | None) -> tuple[Table, tuple[str, ...]]:
    """Use the number of samples to settle what the file alone does not."""
    if n_samples is None or len(table) == n_samples or not len(table):
        return table, ()
    cells, lines = list(table.columns.values()), table.lines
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
    elif values.dtype.kind == "U":
        return values.tolist(), ()
    elif not names:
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

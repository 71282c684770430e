"""Read confounds, and which volumes to censor."""

import fnmatch
import itertools
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from mvpa.io.matlab import is_matlab
from mvpa.io.sample_files import PerSample, numeric_table, read_numbers, rows_kept
from mvpa.io.tables import Table
from mvpa.subject.errors import InputError, inform, listed, repair
from mvpa.subject.objects import Array

_MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
_TERMS = ("", "_derivative1", "_power2", "_derivative1_power2")
#: Shorthands for sets of fMRIPrep's columns.
GROUPS = {
    "motion": _MOTION,
    "motion24": [name + term for name in _MOTION for term in _TERMS],
    "wm_csf": ["white_matter", "csf"],
    "compcor": [f"a_comp_cor_{number:02d}" for number in range(5)],
    "cosine": ["cosine*"],
}
#: The names before fMRIPrep 1.2, where they differ by more than case and underscores.
_FORMER = dict(zip(_MOTION[:3], "XYZ", strict=True))
_FD = "framewise_displacement"
_LAGGED = re.compile("derivative|dvars|framewise|rmsd", re.IGNORECASE)
#: Censoring more than this share means that a file's 1s and 0s were taken the wrong way round.
_MOST_CENSORED = 0.75


def _matching(table: Table, pattern: str) -> list[str]:
    return list(filter(re.compile(fnmatch.translate(pattern), re.IGNORECASE).match, table.columns))


def _chosen(table: Table, columns: Any) -> list[str]:
    if columns is None:
        if not table.find([_FD]) or not table.find(["global_signal", "csf"]):
            return list(table.columns)
        columns = "motion"
    chosen: list[str] = []
    for given in map(str, [columns] if isinstance(columns, str | int) else columns):
        if given == "motion" and not table.has_header and len(table.columns) == 6:
            chosen += table.columns
            continue
        for name in [given] if table.find([given]) else GROUPS.get(given, [given]):
            if "*" in name or "?" in name:
                chosen += _matching(table, name)
            else:
                remedy = f"Name its columns, patterns with *, or {listed(GROUPS)}."
                chosen.append(table.need([name, _FORMER.get(name, name)], remedy))
    return list(dict.fromkeys(chosen))


def _flagged(table: Table, pattern: str) -> Array:
    """Return the volumes that any matching column marks."""
    flagged = np.zeros(len(table), bool)
    for name in _matching(table, pattern):
        flagged |= table.numbers(name) != 0
    return flagged


def read_confounds(
    source: Any, columns: Any, n_samples: int | None = None, max_fd: float | None = None
) -> PerSample:
    """Read one file's confounds. Its selector "censored" marks the volumes to leave out."""
    table = None if is_matlab(source) else numeric_table(source)
    if max_fd is not None and (table is None or not table.find([_FD])):
        raise InputError(
            f"max_fd needs fMRIPrep's {_FD} column, which {getattr(source, 'name', 'the table')} "
            "lacks. Give the volumes to leave out as censor=."
        )
    if table is None or rows_kept(table) is not None:
        return read_numbers(source, columns, n_samples)
    names = _chosen(table, columns)
    # A difference between volumes has no first value; it takes the second, as in nilearn.
    lagged = np.array([bool(_LAGGED.search(name)) and len(table) > 1 for name in names], bool)
    values = np.empty((len(table), len(names)))
    values[:, ~lagged] = table.matrix(list(itertools.compress(names, ~lagged)))
    for place in np.flatnonzero(lagged):
        first = int(np.isnan(table.numbers(names[place], [0], missing=True)[0]))
        values[:, place] = table.numbers(names[place], [first, *range(1, len(table))])
    censored, notes = _flagged(table, "non*steady*state*outlier*"), []
    if censored.any():
        notes.append(
            repair(f"{table.name}: censored {censored.sum()} volumes before steady state.")
        )
    if max_fd is not None:
        if not isinstance(max_fd, Real) or not max_fd > 0:
            raise InputError(f"max_fd must be millimetres above 0, not {max_fd!r}.")
        moved = table.numbers(table.need([_FD], ""), missing=True) > max_fd
        notes.append(inform(f"{table.name}: censored {moved.sum()} volumes over {max_fd:g} mm."))
        censored |= moved
    selectors = {"censored": censored} if censored.any() or max_fd is not None else {}
    return PerSample(table.name, values, tuple(names), selectors, tuple(notes))


def stack_confounds(parts: Sequence[PerSample]) -> tuple[Array, tuple[str, ...]]:
    """Stack runs by column name. A column that a run lacks, such as a cosine, is 0 there."""
    matrices = [
        part.values.reshape(len(part.values), -1 if part.values.size else 0) for part in parts
    ]
    headings = [
        part.names if len(part.names) == m.shape[1] else tuple(map(str, range(m.shape[1])))
        for part, m in zip(parts, matrices, strict=True)
    ]
    names = {name: place for place, name in enumerate(dict.fromkeys(sum(headings, ())))}
    if not names:
        raise InputError(f"No column of {parts[0].name} matches the confounds that were named.")
    stacked = [np.zeros((len(matrix), len(names))) for matrix in matrices]
    for out, matrix, own in zip(stacked, matrices, headings, strict=True):
        out[:, [names[name] for name in own]] = matrix
    return np.concatenate(stacked), tuple(names)


def read_censor(source: Any) -> PerSample:
    """Read which volumes to leave out, as a bool for each."""
    table = numeric_table(source)
    if (kept := rows_kept(table)) is not None:
        return PerSample(table.name, ~kept)
    if _matching(table, "*outlier*") or table.find([_FD]):
        return PerSample(table.name, _flagged(table, "*outlier*"))
    values = table.matrix(list(table.columns))
    values = values.T if len(values) == 1 else values
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"{table.name} must hold a 0 or a 1 for each volume, to censor by.")
    marked: Array = values.sum(axis=1) > 0
    # AFNI marks the volumes to keep, and FSL those to drop.
    if str(source).lower().endswith(".1d") or table.find(["keep"]):
        marked = ~marked
    elif values.shape[1] == 1 and not table.find(["censored", "censor"]):
        if 1 - _MOST_CENSORED < marked.mean() < _MOST_CENSORED:
            raise InputError(
                f"{table.name}: {marked.mean():.0%} of the values are 1, which may mean to keep "
                "a volume or to drop it. Head the column keep or censored."
            )
        marked = ~marked if marked.mean() > 0.5 else marked
    return PerSample(table.name, marked)


def check_censored(censored: Array) -> None:
    """Refuse to censor most of a study."""
    if censored.mean() > _MOST_CENSORED:
        raise InputError(
            f"{censored.sum()} of {len(censored)} volumes would be censored. In an array, True or "
            "1 drops a volume; in an AFNI .1D file, 1 keeps it. Or is max_fd too strict?"
        )

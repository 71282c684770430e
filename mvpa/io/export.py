"""Write results for other programs: tables, and MATLAB files."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.runtime.files import replacing
from mvpa.subject.errors import InputError, listed, warn
from mvpa.validation.results import Iteration, Results


def _as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[+-]\d+\.?\d*", value) else value


def write_table(table: Any, path: str | os.PathLike[str]) -> Path:
    """Write a pandas table as CSV, in which text stays text."""
    safe = table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_as_text)
    )
    with replacing(path) as partial:
        safe.rename(columns=_as_text).to_csv(partial, index=False)
    return Path(path)


def _tables(results: Results) -> dict[str, Any]:
    import pandas

    folds, names = results.iterations, results.conditions
    scores = {"score": results.total_perfs, "chance": results.chances, "p": results.ps}
    tables = {
        "summary": pandas.DataFrame(scores).rename_axis("perfmet").reset_index(),
        "folds": results.to_frame(),
    }
    if results.nulls:
        tables["null"] = pandas.DataFrame(dict(results.nulls))
    if results.output_perfs is not None:
        scores_of = np.ravel(results.output_perfs)
        named = results.direction == "decode" and len(scores_of) == len(names)
        outputs = names if named else range(len(scores_of))
        ps = {"p": results.output_p, "p_corrected": results.output_p_corrected}
        tested = {name: np.ravel(p) for name, p in ps.items() if p is not None}
        tables["outputs"] = pandas.DataFrame({"output": outputs, "score": scores_of, **tested})
    if results.confusion is not None:
        counts = {"count": results.confusion.ravel()}
        pairs = pandas.MultiIndex.from_product([names, names], names=["condition", "guess"])
        tables["confusion"] = pandas.DataFrame(counts, pairs).reset_index()
    if results.direction == "decode" and folds[0].acts.shape[1:] == (len(names),):
        acts = np.concatenate([fold.acts for fold in folds])
        targets = np.concatenate([fold.targets for fold in folds])
        columns: dict[str, Any] = {
            "fold": np.repeat(range(len(folds)), [len(fold.test_idx) for fold in folds]),
            "sample": np.concatenate([fold.test_idx for fold in folds]),
        }
        if results.confusion is None:
            columns |= {f"target {name}": targets[:, i] for i, name in enumerate(names)}
        else:
            columns["condition"], columns["guess"] = np.array(names)[
                [targets.argmax(1), acts.argmax(1)]
            ]
        columns |= {f"act {name}": acts[:, i] for i, name in enumerate(names)}
        tables["predictions"] = pandas.DataFrame(columns)
    return tables


def export_tables(results: Any, folder: str | os.PathLike[str]) -> list[Path]:
    """Write a result as CSV files in a folder, and return their paths.

    `Results` give ``summary``, ``folds`` and, where they apply, ``predictions``, ``confusion``,
    ``outputs`` and ``null``. Any other result gives its one ``table``. Text that a spreadsheet
    would take for a formula gets a leading apostrophe.
    """
    if not hasattr(results, "to_frame"):
        raise InputError(f"A {type(results).__name__} has no table to export.")
    tables = _tables(results) if isinstance(results, Results) else {"table": results.to_frame()}
    return [write_table(table, Path(folder, f"{name}.csv")) for name, table in tables.items()]


def _field_name(key: object) -> str:
    name = re.sub(r"\W", "_", str(key), flags=re.ASCII)
    return (name if name[:1].isalpha() else f"x{name}")[:63]


def _for_matlab(value: Any, place: str, unstored: set[str]) -> Any:
    if isinstance(value, Mapping):
        return {_field_name(k): _for_matlab(v, str(k), unstored) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return np.fromiter(
            (_for_matlab(item, place, unstored) for item in value), object, len(value)
        )
    if isinstance(value, str):
        return value
    if value is not None and (array := np.asarray(value)).dtype.kind in "biuf":
        # MATLAB's integer types saturate and round, so its users expect doubles.
        return array.astype(np.float64) if array.dtype.kind in "iu" else array
    if value is not None:
        unstored.add(f"{place} ({type(value).__name__})")
    return np.empty((0, 0))


def _matlab_fold(fold: Iteration) -> dict[str, Any]:
    def from_one(said: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v + 1 if k in ("guesses", "desireds") else v for k, v in said.items()}

    perfmets = [from_one(said) | {"function_name": name} for name, said in fold.perfmets.items()]
    return {
        "perf": np.array([said["perf"] for said in perfmets]),
        "perfmet": perfmets[0] if len(perfmets) == 1 else perfmets,
        "acts": fold.acts.T,
        "targets": fold.targets.T,
        "scratchpad": fold.scratchpad,
        "steps": [
            {**pad, "selected": pad["selected"] + 1}
            if isinstance(pad, dict) and "selected" in pad
            else pad
            for pad in fold.steps
        ],
        "tuned": fold.tuned,
        "train_idx": fold.train_idx + 1,
        "test_idx": fold.test_idx + 1,
        "unused_idx": fold.rest_idx + 1,
        "unknown_idx": fold.unknown_idx + 1,
        "created": fold.created.arguments,
    }


def export_mat(results: Results, path: str | os.PathLike[str]) -> None:
    """Write results as a MATLAB variable ``results``, laid out as the Princeton toolbox's.

    Indices count from 1, and acts are conditions × samples. Features stay in our order, and
    ``results.voxels`` gives the subscripts of each.
    """
    from scipy.io import savemat

    if not isinstance(results, Results):
        raise InputError(
            f"export_mat takes the Results of cross_validate, not {type(results).__name__}."
        )
    unstored: set[str] = set()
    folds = [_for_matlab(_matlab_fold(fold), "", unstored) for fold in results.iterations]
    struct = {
        "header": {
            "history": results.history,
            "warnings": results.warnings,
            "model": results.model,
        },
        "total_perf": np.array(list(results.total_perfs.values())),
        "chance": results.chance,
        "p": results.p,
        "null": results.null,
        "chances": results.chances,
        "ps": results.ps,
        "nulls": results.nulls,
        "condnames": results.conditions,
        "confusion": results.confusion,
        "output_perfs": results.output_perfs,
        "output_p": results.output_p,
        "output_p_corrected": results.output_p_corrected,
        "voxels": None if results.mask is None else np.argwhere(results.mask.data) + 1,
    }
    iterations = np.empty(len(folds), dtype=[(name, object) for name in folds[0]])
    for number, fold in enumerate(folds):
        iterations[number] = tuple(fold.values())
    variables = {"results": _for_matlab(struct, "", unstored) | {"iterations": iterations}}
    with replacing(path) as partial, partial.open("wb") as file:
        savemat(file, variables, long_field_names=True)
    if unstored:
        warn(f"These are not plain data, and were not exported: {listed(sorted(unstored), 6)}.")

"""Import the ``subj`` and ``results`` that the Princeton MVPA toolbox saved."""

import os
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from mvpa.io.matlab import read_variables
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, listed, repair
from mvpa.subject.images import open_image
from mvpa.subject.labels import one_hot
from mvpa.subject.objects import Array, Mask, Pattern, Regressors, Selector, sealed
from mvpa.subject.subject import Subject
from mvpa.subject.usable import drop_unusable
from mvpa.validation.results import Iteration, Results

Struct = Mapping[str, Any]


def load_princeton(
    path: str | os.PathLike[str],
    variable: str | None = None,
    *,
    like: Any = None,
    subject: Subject | None = None,
) -> Any:
    """Import a ``subj`` as a `Subject`, or a ``results`` as `Results`.

    Matrices are turned to samples first, indices count from 0, and voxels are put in the order of
    ``volume[mask]``. A group of selectors becomes one selector of folds.

    Parameters
    ----------
    path : path
        A MATLAB file of either format.
    variable : str, optional
        Which one, if the file holds several.
    like : path or image, optional
        An image on the study's grid, since the toolbox kept no affine. Without it voxels are
        taken to be 1 mm, so give it before a searchlight or a map.
    subject : Subject, optional
        For results: the imported subject, whose masks put the scratchpads' voxels in our order.
    """
    path = Path(path).expanduser()
    found = {
        name: value
        for name, value in read_variables(path).items()
        if isinstance(value, dict) and ("patterns" in value or "iterations" in value)
    }
    if variable is None and len(found) != 1:
        raise InputError(
            f"{path.name} must hold one subj or results, but holds {listed(found)}."
            + " Name one with variable=." * bool(found)
        )
    variable = variable or next(iter(found))
    check_option(f"variable of {path.name}:", variable, found)
    created = record("load_princeton", path=path, variable=variable, like=like)
    try:
        if "patterns" in found[variable]:
            return _subject(found[variable], path, like, created)
        return _results(found[variable], subject, created)
    except InputError:
        raise
    except (KeyError, TypeError, IndexError, ValueError) as error:
        raise InputError(
            f"{path.name}: {variable} is not laid out as the Princeton toolbox saves it "
            f"({type(error).__name__}: {error})."
        ) from None


def _cells(value: Any) -> list[Any]:
    """Return a cell array as a list; one of a single cell was read as that cell."""
    if isinstance(value, dict) or np.isscalar(value):
        return [value]
    return [] if value is None else list(value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _matrix(obj: Struct, path: Path) -> Array:
    """Return an object's matrix in its MATLAB shape, from its own file if it was moved to disk."""
    values = np.asarray(obj["mat"])
    if not values.size and "movehd" in obj:
        name = PureWindowsPath(obj["movehd"]["pathfilename"]).name.removesuffix(".mat") + ".mat"
        moved = next(path.parent.glob(f"**/{name}"), None)
        if moved is None:
            raise InputError(
                f"{obj['name']!r} was moved to {name}. Put that file beside {path.name}."
            )
        values = np.asarray(next(iter(read_variables(moved).values())))
    return values.reshape(np.asarray(obj["matsize"], dtype=int)) if values.size else values


def _our_order(mask: Mask) -> Array:
    """Return, for each voxel of ``volume[mask]``, its row in MATLAB's column-major order."""
    rows = np.zeros(mask.data.shape[::-1], dtype=int)
    rows[mask.data.T] = np.arange(mask.n_voxels)
    return np.asarray(rows.T[mask.data])


def _subject(struct: Struct, path: Path, like: Any, created: Created) -> Subject:
    objects = {
        kind: [
            (obj, matrix) for obj in _cells(struct.get(kind)) if (matrix := _matrix(obj, path)).size
        ]
        for kind in ("patterns", "regressors", "selectors", "masks")
    }
    image, notes = None if like is None else open_image(like), []
    if image is None and objects["masks"]:
        notes.append(
            repair(f"{path.name} has no affine; took voxels to be 1 mm. Give like= to set it.")
        )
    masks = {}
    for obj, matrix in objects["masks"]:
        volume = np.atleast_3d(matrix)
        if image is not None and image.shape[:3] != volume.shape:
            raise InputError(f"like is shaped {image.shape[:3]}, but the masks are {volume.shape}.")
        masks[obj["name"]] = Mask(
            volume, np.eye(4) if image is None else image.affine, created=created
        )
    regressors = {
        obj["name"]: Regressors(matrix.T, _names(obj), created=created)
        for obj, matrix in objects["regressors"]
    }
    rows: dict[str, list[Array]] = {}
    groups = {_text(obj["group_name"]) for obj, _ in objects["selectors"]}
    for obj, matrix in objects["selectors"]:
        rows.setdefault(_text(obj["group_name"]) or obj["name"], []).append(matrix.ravel())
    lengths = [
        matrix.shape[1]
        for kind in ("selectors", "regressors", "patterns")
        for _, matrix in objects[kind]
    ]
    n_samples = max(lengths, default=0)
    patterns = {}
    for obj, matrix in objects["patterns"]:
        if matrix.shape[1] == n_samples:
            mask = masks.get(_text(obj["masked_by"]))
            placed = mask is not None and mask.n_voxels == len(matrix)
            data = np.ascontiguousarray((matrix[_our_order(mask)] if mask and placed else matrix).T)
            patterns[obj["name"]], repairs = drop_unusable(
                Pattern(sealed(data), mask, created=created)
            )
            notes += repairs
    others = [
        obj["name"]
        for kind in ("patterns", "regressors", "selectors")
        for obj, matrix in objects[kind]
        if matrix.shape[1] != n_samples
    ]
    if others:
        notes.append(
            repair(
                f"Left out {listed(others, 8)}: statistical maps and averages, which lack the "
                f"subject's {n_samples} samples. Steps and average_blocks make them afresh."
            )
        )
    selectors = {
        name: Selector(np.array(held) if name in groups else held[0], created=created)
        for name, held in rows.items()
        if len(held[0]) == n_samples
    }
    regressors = {name: held for name, held in regressors.items() if name not in others}
    return Subject(
        patterns, regressors, selectors, masks, (*_history(struct), str(created), *notes)
    )


def _names(regressors: Struct) -> tuple[str, ...]:
    """Return the conditions' names; a character matrix pads them with spaces."""
    return tuple(str(name).strip() for name in _cells(regressors.get("condnames")))


def _history(struct: Struct) -> list[str]:
    return [_text(line).strip() for line in _cells(struct.get("header", {}).get("history"))]


def _indices(values: Any) -> Array:
    return np.array(values, ndmin=1).astype(np.int64) - 1


def _reordered(value: Any, order: Array) -> Any:
    """Put every array of a scratchpad that has one row for each voxel in our order."""
    if isinstance(value, dict):
        return {key: _reordered(item, order) for key, item in value.items()}
    by_voxel = isinstance(value, np.ndarray) and value.shape[:1] == order.shape
    return value[order] if by_voxel else value


def _iteration(fold: Struct, subject: Subject | None) -> Iteration:
    train, test = _indices(fold["train_idx"]), _indices(fold["test_idx"])
    acts = np.reshape(fold["acts"], (-1, len(test))).T if len(test) else np.empty((0, 0))
    perfmets = {}
    for i, said in enumerate(_cells(fold["perfmet"])):
        said = {k: _indices(v) if k in ("guesses", "desireds") else v for k, v in said.items()}
        name = _text(said.get("function_name")).removeprefix("perfmet_")
        perfmets[name if name and name not in perfmets else f"{name or 'perfmet'} {i}"] = said
    made, scratchpad, n_features = fold["created"], fold["scratchpad"], 0
    desireds = next((said["desireds"] for said in perfmets.values() if "desireds" in said), None)
    known = desireds is not None and len(desireds) == len(acts)
    targets = one_hot(desireds, acts.shape[1]) if desireds is not None and known else acts * np.nan
    if subject is not None:
        targets = subject.regressors[subject.regressors_name(made["regsname"])].data[test]
        check_option("mask", made["maskname"], subject.masks)
        order = _our_order(subject.masks[made["maskname"]])
        scratchpad, n_features = _reordered(scratchpad, order), len(order)
    rest = _indices(fold.get("unused_idx", fold.get("rest_idx", [])))
    # The toolbox stored the unknown values themselves, so their positions are found afresh.
    n_samples = len(train) + len(test) + len(rest) + np.size(fold.get("unknown_idx", []))
    return Iteration(
        acts=acts,
        targets=targets,
        learnt=(scratchpad,),
        n_features=n_features,
        tuned={},
        curves={},
        perfmets=perfmets,
        train_idx=train,
        test_idx=test,
        rest_idx=rest,
        unknown_idx=np.setdiff1d(np.arange(n_samples), np.r_[train, test, rest]),
        created=record("cross_validation", **{k: v for k, v in made.items() if k.endswith("name")}),
    )


def _results(struct: Struct, subject: Subject | None, created: Created) -> Results:
    given = struct["iterations"]
    if isinstance(given, dict) and isinstance(given["created"], list):
        given = [
            dict(zip(given, values, strict=True)) for values in zip(*given.values(), strict=True)
        ]
    folds = [fold for fold in _cells(given) if np.size(fold["test_idx"])]
    iterations = tuple(_iteration(fold, subject) for fold in folds)
    first = iterations[0]
    conditions, confusion = tuple(map(str, range(first.acts.shape[1]))), None
    if subject is not None:
        conditions = subject.regressors[folds[0]["created"]["regsname"]].names
    targets = np.concatenate([fold.targets for fold in iterations])
    if "guesses" in first.perfmet and np.isfinite(targets).all():
        guesses = np.concatenate([fold.perfmet["guesses"] for fold in iterations])
        confusion = (targets.T @ one_hot(guesses, targets.shape[1])).astype(int)
    unordered = "The scratchpads keep MATLAB's column-major voxel order; subject= converts them."
    return Results(
        iterations=iterations,
        total_perfs=dict(zip(first.perfmets, np.ravel(struct["total_perf"]).tolist(), strict=True)),
        output_perfs=None,
        chances=dict.fromkeys(first.perfmets),
        conditions=conditions,
        confusion=confusion,
        direction="decode",
        model=_text(folds[0].get("train_funct_name")) or "a Princeton classifier",
        mask=None,
        created=created,
        history=(*_history(struct), str(created)),
        warnings=(unordered,) if subject is None else (),
    )

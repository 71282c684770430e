"""Score several feature spaces on the same folds, in every subject, region and condition."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from mvpa.analysis.encoding.banded import checked_spaces, space_of
from mvpa.analysis.encoding.comparison import SpaceComparison, summarised
from mvpa.runtime.progress import progress
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_count, check_option, listed
from mvpa.subject.objects import Selector
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.design import Design
from mvpa.validation.splits import as_folds

_COLUMNS = ("subject", "region", "condition", "voxel")


def _families(spaces: Any) -> dict[str, str]:
    """Return each space's family; without families, each is its own."""
    if not isinstance(spaces, Mapping):
        return {name: name for name in checked_spaces(spaces)}
    pairs = [(n, f) for f, v in spaces.items() for n in ([v] if isinstance(v, str) else v)]
    checked_spaces([name for name, _ in pairs])
    if len({family for _, family in pairs}) < 2:
        raise InputError("A comparison needs two families or more. To compare spaces, list them.")
    return dict(pairs)


def _regions(regions: Any) -> dict[str, Any]:
    if regions is None or isinstance(regions, Mapping):
        return dict(regions or {"all": None})
    names = [regions] if isinstance(regions, str) else regions
    if not (isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names)):
        raise InputError("regions must list names of the subjects' masks, or be a dict of masks.")
    return {name: name for name in names}


def _conditions(subj: Subject, by: str | None) -> dict[str, Subject]:
    """Return a subject for each value of a selector, in which all other samples are censored."""
    if by is None:
        return {"all": subj}
    design, parts = Design.of(subj, None), {}
    check_option("selector", by, [name for name in design.selectors if name in subj.selectors])
    values, names = design.select(by), subj.selectors[by].names
    whole = subj.remove("censored", kind="selectors") if "censored" in subj.selectors else subj
    for value in np.unique(values[design.active & (values >= 0)]).tolist():
        others = Selector(~design.active | (values != value))
        parts[names[value] if names else str(value)] = whole.add("censored", others)
    return parts


def compare_spaces(
    subjects: Subject | Sequence[Subject] | Mapping[str, Subject],
    spaces: Sequence[str] | Mapping[str, Sequence[str]],
    model: Any = None,
    *,
    regions: Any = None,
    conditions: str | None = None,
    folds: Any = None,
    pattern: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> SpaceComparison:
    """Find which feature spaces explain the voxels best.

    Every space gets the same folds, and negative R² is kept: to drop it would let noise score
    above 0.

    Parameters
    ----------
    subjects : Subject, or a list or dict of them
    spaces : list of str, or dict of such lists
        Names of regressors that every subject has. A dict groups them into families, which are
        then what is compared.
    model : optional
        By default ridge, tuned for each voxel.
    regions : list of str or dict, optional
        Names of each subject's masks, or masks by name. By default the whole pattern.
    conditions : str, optional
        A selector, such as ``"tasks"``, whose values are analysed separately.
    folds : optional
        As for `cross_validate`, or a function of the subject, such as `mvpa.folds.k_fold`.
    pattern, seed, n_jobs
        As for `cross_validate`.
    """
    import pandas

    if not isinstance(subjects, Mapping):
        several: Any = subjects if isinstance(subjects, list | tuple) else [subjects]
        subjects = {str(number): subj for number, subj in enumerate(several)}
    if not subjects:
        raise InputError("There are no subjects to compare the spaces in.")
    families, masks, seed = _families(spaces), _regions(regions), check_count("seed", seed)
    for name in families:
        if name in _COLUMNS:
            raise InputError(f"{name!r} is a column of the results. Give that space another name.")
    parts = {}
    for label, subj in subjects.items():
        check_subject(subj)
        for name in families:
            check_option(f"regressors of subject {label}:", name, subj.regressors)
        parts[label] = _conditions(subj, conditions)
    first = next(iter(parts))
    for label, own in parts.items():
        if set(own) != set(parts[first]):
            raise InputError(
                f"Subject {label} has the conditions {listed(own)}, but subject {first} has "
                f"{listed(parts[first])}. Paired tests need the same in all."
            )
    notes: dict[str, None] = {}

    def scored(label: str, condition: str) -> Iterator[Any]:
        subj = parts[label][condition]
        given = _built(folds, subj, next(iter(families)))
        for name in families:
            subj = subj.remove(name, kind="regressors").add(name, space_of(subj, name))
        shared = as_folds(subj, Design.of(subj, None), given, seed)
        for region, mask in masks.items():
            scores = {}
            for name in families:
                options = {"pattern": pattern, "mask": mask, "seed": seed, "n_jobs": n_jobs}
                results = cross_validate(
                    subj, model, direction="encode", regressors=name, folds=shared, **options
                )
                scores[name] = np.asarray(results.output_perfs)
                notes.update((f"Subject {label}, {name}: {w}", None) for w in results.warnings)
            place = label, region, condition, np.arange(len(scores[name]))
            yield pandas.DataFrame(dict(zip(_COLUMNS, place, strict=True)) | scores)

    frames: list[Any] = []
    cells = list(product(parts, parts[first]))
    for label, condition in progress(cells, len(cells), "Subjects and conditions"):
        try:
            frames += scored(label, condition)
        except InputError as error:
            error.args = (f"Subject {label}, condition {condition}: {error}",)
            raise
    created = record(
        "encoding.compare_spaces",
        spaces=list(families),
        model=model,
        regions=list(masks),
        conditions=conditions,
        folds=getattr(folds, "__name__", folds),
        pattern=pattern,
        seed=seed,
    )
    return summarised(
        pandas.concat(frames, ignore_index=True), families, created, tuple(notes), seed
    )


def _built(folds: Any, subj: Subject, space: str) -> Any:
    """Call a builder of folds on a subject whose only regressors are one continuous space."""
    if not callable(folds):
        return folds
    held = space_of(subj, space)
    for name in list(subj.regressors):
        subj = subj.remove(name, kind="regressors")
    return folds(subj.add(space, held))

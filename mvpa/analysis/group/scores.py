"""Read each subject's scores, whatever kind of result holds them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.regions import RegionResults
from mvpa.analysis.rsa.compare import Comparison
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.subject.errors import InputError, check_option, listed, repair
from mvpa.subject.headers import file_name
from mvpa.subject.images import open_image
from mvpa.subject.objects import Array, Mask, as_floats
from mvpa.validation.results import Results


@dataclass(frozen=True, eq=False)
class SubjectScores:
    """One subject's scores, at the voxels of `mask`, under `names`, or merely in order.

    `null` is scrambles × scores. Whatever the source does not say is None.
    """

    scores: Array
    mask: Mask | None = None
    names: tuple[str, ...] | None = None
    null: Array | None = None
    chance: float | None = None
    perfmet: str | None = None
    greater_is_better: bool | None = None
    peeked: bool = False
    warnings: tuple[str, ...] = ()
    history: tuple[str, ...] = ()


def read_subjects(given: Any, perfmet: str | None) -> tuple[list[SubjectScores], list[str]]:
    """Return the scores of every subject, and the repairs made."""
    if hasattr(given, "iloc") and hasattr(given, "columns"):
        names, rows = tuple(map(str, given.columns)), as_floats(given, "The table")
        return [SubjectScores(row, names=names) for row in rows], []
    sources, met = one_each(given), set()
    for number, source in enumerate(sources):
        key = os.fspath(source) if isinstance(source, str | os.PathLike) else id(source)
        if key in met and not isinstance(source, int | float | np.number):
            raise InputError(f"Subject {number} repeats an earlier one. Give each subject once.")
        met.add(key)
    subjects = [
        replace(_read(source, perfmet, f"Subject {number}"), history=getattr(source, "history", ()))
        for number, source in enumerate(sources)
    ]
    images = [number for number, source in enumerate(sources) if _is_image(source)]
    padded = 0
    for number in images:
        subjects[number], had_zeros = _without_background(subjects[number])
        padded += had_zeros
    note = f"Zeros that reach the edge of {padded} images were taken as outside the brain."
    return subjects, [repair(note)] if padded else []


def in_order_of(subjects: Any, others: Any, what: str) -> Any:
    """Return `others` in the order of `subjects`, if both name their subjects; else as they are."""
    names, theirs = _subject_names(subjects), _subject_names(others)
    if names is None or theirs is None or names == theirs:
        return others
    if len(set(theirs)) < len(theirs) or Counter(names) != Counter(theirs):
        raise InputError(
            f"The subjects are {listed(names, 5)}, but {what} has {listed(theirs, 5)}. Name each "
            "once and alike in both, or give lists in the same order."
        )
    return [others[name] for name in names] if isinstance(others, Mapping) else others.loc[names]


def _subject_names(given: Any) -> list[Any] | None:
    if isinstance(given, Mapping):
        return list(given)
    return list(given.index) if hasattr(given, "iloc") else None


def _is_image(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "dataobj")


def one_each(given: Any) -> list[Any]:
    """Return a list with an entry for each subject."""
    if _is_image(given):
        import nibabel

        image = open_image(given)
        return list(nibabel.four_to_three(image)) if len(image.shape) == 4 else [image]
    if not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0:
        raise InputError(
            f"A group needs a list with a result for each subject, not one {type(given).__name__}."
        )
    return list(given.values() if isinstance(given, Mapping) else given)


def _read(source: Any, perfmet: str | None, who: str) -> SubjectScores:
    if isinstance(source, Results):
        return _of_results(source, perfmet)
    if isinstance(source, RegionResults):
        regions = [_of_results(results, perfmet) for results in source.results.values()]
        nulls = [region.null for region in regions if region.null is not None]
        return replace(
            regions[0],
            scores=np.concatenate([region.scores for region in regions]),
            names=tuple(source.results),
            null=np.hstack(nulls) if nulls else None,
            warnings=source.warnings,
        )
    if isinstance(source, SearchlightResults | Comparison):
        check_option("perfmet", perfmet or source.perfmet, [source.perfmet])
        if isinstance(source, SearchlightResults):
            placed = SubjectScores(source.scores, mask=source.mask, null=source.null_maps)
        else:
            placed = SubjectScores(source.scores, names=source.names, null=source.null)
        return replace(
            placed,
            chance=source.chance,
            perfmet=source.perfmet,
            greater_is_better=source.greater_is_better,
            peeked=source.peeked,
            warnings=source.warnings,
        )
    if _is_image(source):
        image = open_image(source)
        if len(image.shape) < 3 or any(size != 1 for size in image.shape[3:]):
            name = file_name(source, who)
            raise InputError(f"{name} is shaped {image.shape}, but a map is one 3-D volume.")
        volume = as_floats(np.asanyarray(image.dataobj), who).reshape(image.shape[:3])
        known = ~np.isnan(volume)
        return SubjectScores(volume[known], Mask(known, image.affine))
    if is_dataclass(source):
        raise InputError(
            f"{who} is a {type(source).__name__}, which a group cannot take. Give the results of "
            "cross_validate, regions, a searchlight or rsa.compare; or maps, from to_nifti."
        )
    scores = np.atleast_1d(as_floats(source, who))
    if scores.ndim != 1:
        raise InputError(
            f"{who} is shaped {scores.shape}. Give an array of subjects × tests, or images."
        )
    return SubjectScores(scores)


def _of_results(results: Results, perfmet: str | None) -> SubjectScores:
    name = perfmet or next(iter(results.total_perfs))
    check_option("perfmet", name, results.total_perfs)
    return SubjectScores(
        np.array([results.total_perfs[name]]),
        names=(name,),
        null=results.nulls[name][:, None] if results.nulls else None,
        chance=results.chances[name],
        perfmet=name,
        greater_is_better=results.greater_is_better[name],
        peeked=results.peeked,
        warnings=results.warnings,
    )


def _without_background(subject: SubjectScores) -> tuple[SubjectScores, bool]:
    """Drop the zeros with which other software fills an image that has no NaN."""
    from scipy import ndimage

    assert subject.mask is not None
    if not subject.mask.data.all():
        return subject, False
    nonzero = subject.scores.reshape(subject.mask.data.shape) != 0
    # Both faces of a single slice are edges, and enclose nothing.
    inside = ndimage.binary_fill_holes(nonzero.squeeze()).ravel()
    narrowed = SubjectScores(subject.scores[inside], subject.mask.narrowed(inside))
    return narrowed, not inside.all()

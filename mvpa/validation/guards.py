"""Refuse folds that cannot be trained, or that would fool their user."""

from collections.abc import Sequence

import numpy as np

from mvpa.subject.blocks import members
from mvpa.subject.errors import InputError, PeekingError, listed, warn
from mvpa.subject.objects import Array, Pattern, Regressors
from mvpa.subject.subject import Subject
from mvpa.validation.design import Design
from mvpa.validation.splits import TEST, TRAIN, divided
from mvpa.validation.time_series import correlation, neighbours, standardised, thinned


def check_sides(folds: Array) -> None:
    """Raise unless every fold both trains and tests."""
    if not len(folds):
        raise InputError("There are no folds with samples to test.")
    for role, verb in ((TRAIN, "train on"), (TEST, "test")):
        empty = np.flatnonzero(~(folds == role).any(axis=1))
        if len(empty):
            raise InputError(
                f"Fold {empty[0]} has no samples to {verb}. In folds, 1 trains and 2 tests; "
                "rest is left out of classification."
            )


def check_classes(folds: Array, targets: Array, names: Sequence[str]) -> list[str]:
    """Raise if a fold cannot learn a class; warn if one that tests whole runs lacks a class."""
    untrained = np.argwhere((folds == TRAIN) @ targets == 0)
    if len(untrained):
        fold, condition = untrained[0]
        raise InputError(
            f"Fold {fold} has no training sample of {names[condition]!r}. Use folds that train "
            "on every class, or drop that one with mvpa.keep_conditions."
        )
    tested = (folds == TEST) @ targets
    if len(never := np.flatnonzero(tested.sum(axis=0) == 0)):
        return [warn(f"No fold tests {listed(names[i] for i in never.tolist())}.")]
    lacking = np.argwhere((tested == 0) & (tested.sum(axis=1, keepdims=True) >= len(names) - 1))
    if len(lacking) and (tested > 0).sum(axis=1).max() > 2 - (len(names) == 2):
        fold, condition = lacking[0]
        return [
            warn(
                f"{len(np.unique(lacking[:, 0]))} of {len(folds)} folds do not test every class: "
                f"fold {fold} lacks {names[condition]!r}. Trust a score that pools the folds, "
                "such as balanced_maxclass, over those of single folds."
            )
        ]
    return []


def lessons_of(subj: Subject, chosen: Array) -> tuple[str, ...]:
    """Name the samples that a step learnt from, as `Mask.seen` does."""
    return tuple(
        f"{subj.recordings[run]}:{''.join(np.where(chosen[samples], '1', '0'))}"
        for run, samples in members(subj.runs).items()
        if run in subj.recordings and chosen[samples].any()
    )


def taught(subj: Subject, lessons: Sequence[str]) -> Array:
    """Mark the samples that some lesson names, or that were made from its run."""
    seen = np.zeros(subj.n_samples, dtype=bool)
    runs = members(subj.runs) if lessons else {}
    for recording, _, marks in (lesson.partition(":") for lesson in lessons):
        for run, samples in runs.items():
            if subj.recordings.get(run) == recording:
                same_samples = len(marks) == len(samples)
                seen[samples] |= np.array(list(marks)) == "1" if same_samples else True
    return seen


def twins(data: Array, others: Array) -> Array:
    """Return the position among `others` of each row of `data`, or −1.

    Rows of a few whole numbers, such as spike counts, are equal by chance and have no twins.
    """

    def keys(rows: Array) -> list[int]:
        return [hash(row.astype(np.float32).tobytes()) for row in rows]

    places = {key: place for place, key in enumerate(keys(others))}
    found = np.array([places.get(key, -1) for key in keys(data)])
    for row in np.flatnonzero(found >= 0):
        if np.count_nonzero(data[row]) < 30 and not (data[row] % 1).any():
            found[row] = -1
    return found


def check_peeking(
    subj: Subject,
    design: Design,
    folds: Array,
    data: tuple[Pattern, Regressors],
    allow: bool,
) -> list[str]:
    """Raise a `PeekingError` if test data would inform training, or warn if that is allowed."""
    lessons = () if data[0].mask is None else data[0].mask.seen
    fault = (
        _seen(data[0].seen, folds, "pattern")
        or _seen(taught(subj, lessons), folds, "mask")
        or _cut_block(design, folds)
        or _cut_betas(subj, folds)
        or _interleaved(subj, folds, *data)
        or _copied(*data)
    )
    if fault is None:
        return []
    if not allow:
        raise PeekingError(f"{fault} allow_peeking=True runs it anyway, and marks the result.")
    return [warn(f"Peeking was allowed, so this score is inflated. {fault}")]


def _seen(seen: Array | None, folds: Array, what: str) -> str | None:
    if seen is None or not (overlap := (folds[:, seen] == TEST).sum(axis=1)).any():
        return None
    fold = np.flatnonzero(overlap)[0]
    return (
        f"Fold {fold} tests {overlap[fold]} samples whose labels fit_step used to make this "
        f"{what}. Put the step in mvpa.pipeline, so that each fold trains its own, or fit it "
        "on samples that are never tested."
    )


def _copied(pattern: Pattern, regressors: Regressors) -> str | None:
    """Find a continuous regressor that is a feature of the pattern, as a history's lag 0 is."""
    if regressors.categorical or regressors.data.ndim != 2:
        return None
    rows = slice(None, None, max(1, len(pattern.data) // 64))
    ours, theirs = regressors.data, pattern.data
    # Equal columns have equal sums over any rows, which leaves few pairs to compare in full.
    weights = np.random.default_rng(0).random((len(ours[rows]), 1))
    keys, sought = (np.cumsum(a[rows] * weights, axis=0)[-1] for a in (ours, theirs))
    for feature in np.flatnonzero(np.isin(sought, keys))[:100]:
        for column in np.flatnonzero(keys == sought[feature]):
            if np.array_equal(ours[:, column], theirs[:, feature]):
                return (
                    f"Column {column} of the regressors is feature {feature} of the pattern, so "
                    "one would be predicted from itself. A history must start at lag 1, as "
                    "mvpa.features.history does."
                )
    return None


def _cut_block(design: Design, folds: Array) -> str | None:
    if (place := divided(folds, design.blocks)) is None:
        return None
    return (
        f"Fold {place[0]} trains and tests on one block (at sample {place[1]}). Neighbouring "
        "volumes resemble each other, so this scores above chance on noise. Use folds that keep "
        "blocks whole. If these are independent trials, sorted by label, say so with "
        "blocks=np.arange(n_samples)."
    )


def _cut_betas(subj: Subject, folds: Array) -> str | None:
    calls = (line for line in subj.history if line.startswith("trial_betas("))
    labelled = any("'lss'" in call and "'by_condition'" in call for call in calls)
    if not labelled or (place := divided(folds, subj.runs)) is None:
        return None
    return (
        f"Fold {place[0]} trains and tests on one run, whose betas were estimated with its labels. "
        'That scores above chance on noise. Leave runs out, or use others="together".'
    )


def _interleaved(
    subj: Subject, folds: Array, pattern: Pattern, regressors: Regressors
) -> str | None:
    """Find folds that scatter test samples through a continuous time series."""
    if regressors.categorical or "blocks" in subj.selectors or "items" in subj.selectors:
        return None
    runs, (before, after) = subj.runs, neighbours(subj.runs)
    before, after = (each[runs[before] == runs[after]] for each in (before, after))
    borders = np.count_nonzero(folds[:, before] * folds[:, after] == TRAIN * TEST)
    if borders < 0.25 * np.count_nonzero(folds == TEST):
        return None
    series = (standardised(thinned(held.data), runs) for held in (regressors, pattern))
    least = max(0.2, 3 / np.sqrt(len(before)))
    if subj.tr is None and any(correlation(each, before, after) < least for each in series):
        return None
    return (
        "The folds scatter test samples among training samples of a time series. Neighbouring "
        "samples resemble each other, so this scores above chance on noise. Leave runs out, or "
        "use mvpa.folds.contiguous. If these are independent trials, say so with "
        "blocks=np.arange(n_samples)."
    )

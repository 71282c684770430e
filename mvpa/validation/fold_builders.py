"""The builders behind ``mvpa.folds``.

Each returns an array of folds × samples for ``folds=``. ``regressors=`` says whose rest and
blocks count, if the subject has several.
"""

from itertools import combinations, permutations
from typing import Any

import numpy as np

from mvpa.subject.blocks import members
from mvpa.subject.errors import InputError, check_count, check_option
from mvpa.subject.labels import label_text
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject
from mvpa.validation import splits
from mvpa.validation.design import Design
from mvpa.validation.scrambles import cells_of


def _groups(design: Design, by: str, least: int) -> tuple[Array, Array]:
    groups = design.select(by)
    values = np.unique(groups[design.active & (groups >= 0)])
    if len(values) < least:
        raise InputError(
            f"These folds need {least} different {by}, but there are {len(values)}. "
            "Name another selector with by=, or see mvpa.folds.contiguous."
        )
    return groups, values


def leave_one_out(subj: Subject, by: str = "runs", *, regressors: str | None = None) -> Array:
    """Test on each value of the selector `by` in turn, and train on the others."""
    design = Design.for_folds(subj, regressors)
    return splits.each_out(design, _groups(design, by, 2)[0])


def odd_even(subj: Subject, by: str = "runs", *, regressors: str | None = None) -> Array:
    """Train on the first, third, fifth ... run and test on the others; then the reverse."""
    design = Design.for_folds(subj, regressors)
    groups, values = _groups(design, by, 2)
    return splits.each_out(
        design, np.where(groups < 0, -1, 1 - np.searchsorted(values, groups) % 2)
    )


def k_fold(
    subj: Subject,
    k: int = 5,
    by: str | None = None,
    *,
    seed: int = 0,
    regressors: str | None = None,
) -> Array:
    """Deal whole groups of samples into `k` folds at random, spreading each category evenly.

    Parameters
    ----------
    subj : Subject
    k : int
    by : str, optional
        The selector whose groups stay whole. By default the items if they are known, else the
        runs if there are several, else the blocks.
    seed : int
    """
    design = Design.for_folds(subj, regressors)
    k, seed = check_count("k", k, 2), check_count("seed", seed)
    by = by or (
        "items" if design.items is not None else "runs" if splits.n_runs(design) > 1 else "blocks"
    )
    return splits.each_out(design, design.deal(_groups(design, by, k)[0], k, seed))


def leave_two_out(subj: Subject, by: str | None = None, *, regressors: str | None = None) -> Array:
    """Test on every pair of groups: by default items if they are known, else blocks or samples."""
    design = Design.for_folds(subj, regressors)
    groups, values = _groups(design, by or ("items" if "items" in subj.selectors else "blocks"), 3)
    splits.check_room(len(values) * (len(values) - 1) // 2, len(groups))
    pairs = np.array(list(combinations(values, 2)))
    return splits.marked(design, groups >= 0, (groups == pairs[:, :1]) | (groups == pairs[:, 1:]))


def contiguous(subj: Subject, k: int = 5, gap: int = 0, *, regressors: str | None = None) -> Array:
    """Test on `k` stretches of time of about equal length, never cutting a block.

    Parameters
    ----------
    subj : Subject
    k : int
    gap : int
        How many samples on each side of the test stretch sit out, within its run.
    """
    design = Design.for_folds(subj, regressors)
    return splits.stretches_out(design, check_count("k", k, 2), check_count("gap", gap))


def across(
    subj: Subject,
    by: str = "tasks",
    train: object = None,
    test: object = None,
    *,
    regressors: str | None = None,
) -> Array:
    """Train on one task and test on another.

    Where both tasks share runs, one run is left out at a time as well.

    Parameters
    ----------
    subj : Subject
    by : str
        The selector that tells the tasks apart; `concatenate` makes ``"tasks"``.
    train, test : value or name in that selector, optional
        By default, each task in turn.
    """
    design = Design.for_folds(subj, regressors)
    tasks, values = _groups(design, by, 2)
    names = subj.selectors[by].names if by in subj.selectors else ()
    known = {names[value] if names else str(value): value for value in values.tolist()}
    for wanted in (train, test):
        if wanted is not None:
            check_option(f"value of {by!r}:", label_text(wanted), known)
    folds = []
    for source, target in permutations(known, 2):
        if label_text(train) in ("", source) and label_text(test) in ("", target):
            trains, tests = tasks == known[source], tasks == known[target]
            test_runs = np.unique(design.runs[tests & design.active])
            if np.isin(design.runs[trains & design.active], test_runs).any():
                in_run = design.runs == test_runs[:, None]
                folds.append(splits.marked(design, trains & ~in_run, tests & in_run))
            else:
                folds.append(splits.marked(design, trains[None], tests[None]))
    if not folds:
        raise InputError("train and test name the same task.")
    return np.concatenate(folds)


def balance(
    subj: Subject, folds: Any = None, *, seed: int = 0, regressors: str | None = None
) -> Array:
    """Leave out samples at random until the categories are equally common in every fold.

    Where each run holds every category, the same samples sit out of all folds. Otherwise each
    fold's training and test samples are thinned separately.

    Parameters
    ----------
    subj : Subject
    folds : as for `cross_validate`
    seed : int
    """
    design = Design.for_folds(subj, regressors)
    codes = design.codes
    if codes is None:
        raise InputError("Only categories can be balanced, and these regressors are continuous.")
    rng = np.random.default_rng(check_count("seed", seed))
    array = splits.as_folds(subj, design, folds, seed).copy()

    def surplus(samples: Array) -> Array:
        classes = [rng.permutation(samples[i]) for i in members(codes[samples]).values()]
        return np.concatenate([c[min(map(len, classes)) :] for c in classes])

    used = np.flatnonzero(np.isin(array, (splits.TRAIN, splits.TEST)).any(axis=0))
    cells = [used[i] for i in members(cells_of(array[:, used])).values()]
    if all(len(np.unique(codes[cell])) == len(np.unique(codes[used])) for cell in cells):
        array[:, np.concatenate([surplus(cell) for cell in cells])] = 0
        return array
    for fold in array:
        for role in (splits.TRAIN, splits.TEST):
            if (fold == role).any():
                fold[surplus(np.flatnonzero(fold == role))] = 0
    return array

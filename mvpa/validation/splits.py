"""Split a design into folds: arrays of folds × samples, in which 1 trains and 2 tests."""

import copy
import warnings
from typing import Any

import numpy as np

from mvpa.subject.blocks import members
from mvpa.subject.errors import InputError, check_option, listed
from mvpa.subject.memory import check_memory
from mvpa.subject.objects import Array, Selector
from mvpa.subject.subject import Subject
from mvpa.validation.design import Design

TRAIN, TEST = 1, 2


def check_room(n_folds: int, n_samples: int) -> None:
    """Raise unless the folds, and the samples' positions in each, fit in memory."""
    what = f"Splitting {n_samples} samples into {n_folds} folds"
    check_memory(20 * n_folds * n_samples, what, "Use fewer folds, as with mvpa.folds.k_fold.")


def marked(design: Design, train: Array, test: Array) -> Array:
    """Return folds from two bool arrays, without inactive samples or folds that test nothing."""
    test = test & design.active
    folds = (train & design.active & ~test).astype(np.int8)
    folds[test] = TEST
    return np.asarray(folds[test.any(axis=1)])


def each_out(design: Design, groups: Array) -> Array:
    """Test one group at a time, and train on the others; a negative value sits out."""
    values = np.unique(groups[design.active & (groups >= 0)])
    check_room(len(values), len(groups))
    return marked(design, groups >= 0, groups == values[:, None])


def merged(design: Design, groups: Array, most: int) -> Array:
    """Number the groups, joining neighbours so that there are at most `most`."""
    values = np.unique(groups[design.active])
    return np.asarray(np.searchsorted(values, groups) * min(most, len(values)) // len(values))


def runs_and_items_out(design: Design, runs: Array | None, shares: Array | None) -> Array:
    """Test each run and each share of the items once, training on neither."""
    if shares is None:
        assert runs is not None
        return each_out(design, runs)
    # Samples without a stimulus are tested along with the first share.
    values = np.unique(shares[design.active & (shares >= 0)])[:, None]
    test, train = np.where(shares < 0, values[0], shares) == values, shares != values
    if runs is not None:
        in_run = (runs == np.unique(runs[design.active])[:, None])[:, None]
        test, train = (a.reshape(-1, len(runs)) for a in (in_run & test, ~in_run & train))
    return marked(design, train, test)


def stretches_out(design: Design, k: int, gap: int = 0) -> Array:
    """Test k contiguous stretches of whole blocks, keeping `gap` samples clear on each side."""
    samples = np.flatnonzero(design.active)
    samples = samples[np.argsort(design.runs[samples], kind="stable")]
    blocks = design.blocks[samples]
    starts = np.flatnonzero(np.r_[True, (np.diff(blocks) != 0) | (blocks[1:] < 0)])
    if len(starts) < k:
        raise InputError(f"There are {len(starts)} blocks, too few for {k} contiguous folds.")
    cuts = [0]
    for i in range(1, k):
        options = starts[starts > cuts[-1]][: len(starts[starts > cuts[-1]]) - (k - 1 - i)]
        cuts.append(options[np.abs(options - i * len(samples) / k).argmin()])
    test = np.zeros((k, len(design.runs)), dtype=bool)
    train = np.ones_like(test)
    for fold, stretch in enumerate(np.split(samples, cuts[1:])):
        test[fold, stretch] = True
        for run, inside in members(design.runs[stretch]).items():
            near = slice(max(0, stretch[inside[0]] - gap), stretch[inside[-1]] + gap + 1)
            train[fold, near] &= design.runs[near] != run
    return marked(design, train, test)


def n_runs(design: Design) -> int:
    """Count the runs that have samples to analyse."""
    return len(np.unique(design.runs[design.active]))


def default_folds(design: Design) -> Array:
    """Leave out one run and, where stimuli recur, a share of them."""
    several = n_runs(design) > 1
    if design.items is not None and (design.items_cross_runs or not several):
        runs = design.runs if several else None
        return runs_and_items_out(design, runs, design.selectors["item_shares"])
    if not several:
        raise InputError(
            "There is only one run, so none can be left out. Give runs=, or use contiguous "
            "folds: folds=mvpa.folds.contiguous(subj, 5)."
        )
    return each_out(design, design.runs)


def from_splitter(design: Design, splitter: Any, seed: int = 0) -> Array:
    """Ask a scikit-learn splitter to split the active samples, with the runs as its groups."""
    if getattr(splitter, "random_state", seed) is None:
        splitter = copy.copy(splitter)
        splitter.random_state = seed
    samples = np.flatnonzero(design.active)
    labels = np.zeros(len(samples)) if design.codes is None else design.codes[samples]
    arrays = samples[:, None], labels, design.runs[samples]
    if len(getattr(splitter, "test_fold", samples)) != len(samples):
        # A PredefinedSplit counts the samples that sit out too.
        samples = np.arange(len(design.runs))
        if len(splitter.test_fold) != len(samples):
            raise InputError(f"The PredefinedSplit must have a value for {len(samples)} samples.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            if hasattr(splitter, "get_n_splits"):
                check_room(splitter.get_n_splits(*arrays), len(design.runs))
            pairs = list(splitter.split(*arrays))
    except (ValueError, IndexError, TypeError) as error:
        raise InputError(f"{splitter!r} cannot split {len(samples)} samples: {error}") from None
    folds = np.zeros((len(pairs), len(design.runs)), dtype=np.int8)
    for number, (fold, (train, test)) in enumerate(zip(folds, pairs, strict=True)):
        fold[samples[train]] = TRAIN
        if fold[samples[test]].any():
            raise InputError(
                f"{splitter!r} both trains and tests on some samples in fold {number}."
            )
        fold[samples[test]] = TEST
    return np.asarray(folds * design.active)


def _is_pair(row: Any) -> bool:
    return isinstance(row, list | tuple) and len(row) == 2 and np.ndim(row[0]) > 0


def as_folds(subj: Subject, design: Design, folds: Any, seed: int = 0) -> Array:
    """Return what a user gave for ``folds=`` as an array, with inactive samples sitting out."""
    if folds is None:
        return default_folds(design)
    if isinstance(folds, str):
        check_option("selector", folds, dict.fromkeys([*subj.selectors, "runs", "blocks"]))
        if folds == "runs" and n_runs(design) == 1:
            return default_folds(Design({"runs": design.runs}, design.codes, design.active))
        if folds in design.selectors:
            return each_out(design, design.selectors[folds])
        folds = subj.selectors[folds]
    if hasattr(folds, "split") and not isinstance(folds, type):
        return from_splitter(design, folds, seed)
    if isinstance(folds, list | tuple) and any(map(_is_pair, folds)):
        raise InputError(
            "folds holds pairs of indices. Give the splitter itself, or a folds × samples array "
            "in which 1 trains and 2 tests."
        )
    if np.ndim(getattr(folds, "data", 0) if isinstance(folds, Selector) else folds) == 0:
        raise InputError(
            f"folds must be a selector's name, a splitter or a folds × samples array, not "
            f"{folds!r}. For a number of folds, see mvpa.folds.k_fold."
        )
    array = (folds if isinstance(folds, Selector) else Selector(folds)).data
    if array.shape[-1] != subj.n_samples:
        raise InputError(
            f"folds is shaped {array.shape}, but must be folds × {subj.n_samples} samples."
        )
    if array.ndim == 1 and np.array_equal(array, design.runs):
        raise InputError(
            "folds is the run of each sample, but in an array 1 trains and 2 tests. To leave one "
            'run out at a time, give folds="runs".'
        )
    if array.ndim == 1 and not np.isin(array, (0, TRAIN, TEST)).all():
        raise InputError(
            f"folds is one row with the values {listed(np.unique(array), 6)}. To leave one value "
            "out at a time, add it to the subject as a selector and give its name."
        )
    array = np.atleast_2d(array).clip(-1, 3).astype(np.int8)
    return np.where(design.active | (array < 0) | (array > TEST), array, np.int8(0))


def divided(folds: Array, groups: Array) -> tuple[int, int] | None:
    """Return the first fold that trains and tests on one group, and a test sample of it."""
    known = np.flatnonzero(groups >= 0)
    order = known[np.argsort(groups[known], kind="stable")]
    if not len(order):
        return None
    starts = np.flatnonzero(np.r_[True, np.diff(groups[order]) != 0])
    roles = folds[:, order]
    both = np.logical_or.reduceat(roles == TRAIN, starts, axis=1)
    both &= np.logical_or.reduceat(roles == TEST, starts, axis=1)
    if not both.any():
        return None
    fold, group = np.argwhere(both)[0]
    return int(fold), int(order[starts[group] + np.argmax(roles[fold, starts[group] :] == TEST)])

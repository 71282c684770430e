"""Split a fold's training samples again, to tune on."""

from numbers import Integral
from typing import Any

import numpy as np

from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array
from mvpa.validation import splits
from mvpa.validation.design import Design
from mvpa.validation.problem import Problem

#: More training runs than this are joined with their neighbours; fewer if items are held out too.
MOST_INNER_RUNS, MOST_INNER_RUNS_WITH_ITEMS = 12, 4
INNER_STRETCHES = 5


def inner_splits(
    problem: Problem, samples: Array, given: Any, *, runs_apart: bool, items_apart: bool
) -> list[tuple[Array, Array]]:
    """Split the training samples; the positions count among them."""
    design = problem.design.only(samples)
    if isinstance(given, str):
        folds = splits.each_out(design, design.select(given))
    elif isinstance(given, np.ndarray):
        folds = given[:, samples]
    elif given is None or isinstance(given, Integral):
        k = None if given is None else check_count("Tune's folds", given, 2)
        folds = _like_outer(problem, design, k, runs_apart, items_apart)
    else:
        folds = splits.from_splitter(design, given, problem.seed)
    pairs = [(np.flatnonzero(f == splits.TRAIN), np.flatnonzero(f == splits.TEST)) for f in folds]
    pairs = [(fit, held) for fit, held in pairs if len(fit) and len(held)]
    if problem.classifies and design.codes is not None:
        n_classes = len(problem.regressors.names)
        pairs = [pair for pair in pairs if len(np.unique(design.codes[pair[0]])) == n_classes]
    if not pairs:
        raise InputError(
            "The training samples are too few to tune on: no inner fold has samples to test "
            "and every class to train on. Fix the setting, or give Tune other folds."
        )
    return pairs


def _like_outer(
    problem: Problem, design: Design, k: int | None, runs_apart: bool, items_apart: bool
) -> Array:
    by_run = runs_apart and splits.n_runs(design) > 1
    shares = design.selectors.get("item_shares") if items_apart else None
    if shares is not None and len(np.unique(shares[shares >= 0])) < 2:
        shares = None
    if by_run and not problem.design.items_cross_runs:
        shares = None
    if not by_run and shares is None:
        n_blocks = len(np.unique(design.blocks))
        return splits.stretches_out(design, k or max(2, min(INNER_STRETCHES, n_blocks)))
    most = k or (MOST_INNER_RUNS if shares is None else MOST_INNER_RUNS_WITH_ITEMS)
    runs = splits.merged(design, design.runs, most) if by_run else None
    return splits.runs_and_items_out(design, runs, shares)

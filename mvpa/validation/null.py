"""Repeat a whole analysis on scrambled regressors."""

from typing import Any

import numpy as np

from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import SMALL, in_threads, workers_within_memory
from mvpa.subject.objects import Array
from mvpa.validation.problem import Problem, in_fold
from mvpa.validation.scoring import score_fold, total
from mvpa.validation.scrambles import Scrambles, batches
from mvpa.validation.smoothing import NotLinearError, TargetBatch, is_smoother, smooth_fold
from mvpa.validation.tuning import Tuner

#: The targets of one batch of scrambles take about this many bytes at most.
BATCH_BYTES = 64 * 2**20


def fold_workers(problem: Problem, extra_bytes: int = 0) -> int:
    """Return how many folds may run at once."""
    data = problem.pattern.data
    n, p = len(problem.used), data.shape[1]
    if n * p < SMALL // 4 and not extra_bytes:
        return 1
    first, encodes = problem.pipeline.stages[0], problem.direction == "encode"
    copies = n * p * data.itemsize * (encodes or not first.inner_products)
    task_bytes = copies + 48 * min(n, p) ** 2 * (not encodes) + extra_bytes
    return workers_within_memory(problem.n_jobs, task_bytes, copies)


def null_scores(tuner: Tuner, source: Source, scrambles: Scrambles, permutations: int) -> Array:
    """Return perfmets × (1 + permutations) scores. The true regressors come first.

    They take the same path as the scrambled ones, so that rounding cannot favour them.
    """
    problem = tuner.problem
    if (
        problem.direction == "decode"
        and problem.targets.ndim == 2
        and is_smoother(problem.pipeline)
    ):
        try:
            return _by_hat_matrix(tuner, source, scrambles, permutations)
        except NotLinearError:
            pass

    def score(number: int) -> list[float]:
        regressors = next(scrambles.each(range(number, number + 1)))
        return analyse(tuner, *problem.arrays(source, regressors))

    scores = in_threads(score, range(permutations + 1), fold_workers(problem))
    return np.array(list(progress(scores, permutations + 1, "Permutations"))).T


def analyse(tuner: Tuner, source: Source, targets: Array) -> list[float]:
    """Run every fold and return each perfmet's total, keeping nothing else."""
    problem, inputs = tuner.problem, Samples(source)
    folds = []
    for number, (fit, held) in enumerate(problem.splits):
        with in_fold(number):
            trained_on = targets[fit]
            acts = tuner.train(inputs[fit], trained_on, fit)[0].test(inputs[held])
            arrays = acts[None], targets[held][None], trained_on[None]
            folds.append([score_fold(perfmet, *arrays) for perfmet in problem.perfmets])
    return [float(scores[0]) for scores in _totals(problem, folds)]


def _totals(problem: Problem, folds: list[list[Any]]) -> list[Array]:
    return [total(p, [fold[i] for fold in folds]).perf for i, p in enumerate(problem.perfmets)]


def _by_hat_matrix(tuner: Tuner, source: Source, scrambles: Scrambles, permutations: int) -> Array:
    problem, inputs = tuner.problem, Samples(source)
    n_samples, n_outputs = problem.targets.shape
    ranges = batches(permutations, BATCH_BYTES // (8 * n_outputs * max(n_samples, n_outputs)))
    needs_training = any(perfmet.needs_training for perfmet in problem.perfmets)
    batch_bytes = 8 * len(ranges[0]) * problem.targets.size
    workers = fold_workers(problem, 2 * batch_bytes if batch_bytes > 16 * SMALL else 0)

    def folds_of(numbers: range) -> Any:
        if problem.classifies:
            batch = TargetBatch.of_labels(scrambles.labels(numbers), n_outputs)
        else:
            batch = TargetBatch.of_arrays(list(scrambles.each(numbers)))

        def run(number: int) -> list[Any]:
            fit, held = problem.splits[number]
            with in_fold(number):
                acts = smooth_fold(tuner, inputs, batch, fit, held)
                arrays = acts, batch.at(held), batch.at(fit) if needs_training else None
                return [score_fold(perfmet, *arrays) for perfmet in problem.perfmets]

        return in_threads(run, range(len(problem.splits)), workers)

    scores, folds = [], []
    work = (fold for numbers in ranges for fold in folds_of(numbers))
    for fold in progress(work, len(ranges) * len(problem.splits), "Permutations"):
        folds.append(fold)
        if len(folds) == len(problem.splits):
            scores.append(_totals(problem, folds))
            folds = []
    return np.concatenate(scores, axis=1)

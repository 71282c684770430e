"""Repeat a whole analysis on scrambled regressors."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.runtime.backends import backend_chosen, elsewhere
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import SMALL, SPARE_BYTES, in_threads, workers_within_memory
from mvpa.subject.blocks import combine
from mvpa.subject.objects import Array
from mvpa.validation import leave_out
from mvpa.validation.kept import Kept
from mvpa.validation.outcomes import in_batches, outcomes, run_fold, totals
from mvpa.validation.problem import Problem, in_fold
from mvpa.validation.scoring import Scores, score_fold
from mvpa.validation.scrambles import Scrambles, batches, cells_of, fingerprints
from mvpa.validation.smoothing import NotLinearError, TargetBatch, is_smoother, smooth_fold
from mvpa.validation.tuning import Tuner

#: The targets of one batch of scrambles take about this many bytes at most.
BATCH_BYTES = 64 * 2**20
#: With this many target values, batches of voxels keep the workers busy within one fold.
_MANY_TARGETS = 2**22
#: Each task for another process carries the data, so it holds several scrambles.
_LEAST_SENT, _MOST_TASKS = 8, 128


def fold_workers(problem: Problem, extra_bytes: int = 0) -> int:
    """Return how many folds may run at once."""
    data = problem.pattern.data
    n, p = len(problem.used), data.shape[1]
    if n * p < SMALL // 4 and not extra_bytes:
        return 1
    first, encodes = problem.pipeline.stages[0], problem.direction == "encode"
    copies = n * p * data.itemsize * (encodes or not first.inner_products)
    task_bytes = copies + 48 * min(n, p) ** 2 * (not encodes) + extra_bytes
    if n > p and not encodes:
        # A tall fold's own sums and acts come from float64 copies of its test samples.
        task_bytes += 32 * p * max(len(held) for _, held in problem.splits)
    model = problem.pipeline.model
    if model.working_bytes and not any(step.selects for step in problem.pipeline.steps):
        own = model.working_bytes(n, problem.true_regressors[0].size if encodes else p)
        task_bytes, copies = task_bytes + own, max(copies, min(own, n * p * data.itemsize))
    return workers_within_memory(problem.n_jobs, task_bytes, copies)


def share_workers(tuner: Tuner) -> tuple[Tuner, int]:
    """Give the threads to the folds or to their batches; return the tuner and the folds' share."""
    problem = tuner.problem
    if tuner.takes_batches:
        if problem.targets.size >= _MANY_TARGETS:
            return tuner, 1
        rank = min(len(problem.used), problem.true_regressors[0].size)
        workers = fold_workers(problem, 400 * rank**2 * (rank > 100))
    else:
        workers = fold_workers(problem)
    return replace(tuner, n_jobs=1), workers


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
        with suppress(NotLinearError):
            return _by_hat_matrix(tuner, source, scrambles, permutations)
    each = scrambled_scores(tuner, source, scrambles, permutations)
    return np.array([[scores.perf[0] for scores in scramble] for scramble in each]).T


def scrambled_scores(
    tuner: Tuner, source: Source, scrambles: Scrambles, permutations: int
) -> Iterator[list[Scores]]:
    """Yield every perfmet's scores for the true regressors, and then for each scramble."""
    if tuner.problem.n_jobs != 1 and backend_chosen():
        scores = _on_backend(tuner, scrambles, permutations)
    else:
        scores = _in_this_process(tuner, source, scrambles, range(permutations + 1))
    return progress(scores, permutations + 1, "Permutations")


def _on_backend(tuner: Tuner, scrambles: Scrambles, permutations: int) -> Iterator[list[Scores]]:
    """Send ranges of scrambles out, with the analysed data but no other pattern."""
    problem = tuner.problem
    subject = replace(problem.subject, patterns={})
    alone = replace(tuner, problem=replace(problem, subject=subject, n_jobs=1), n_jobs=1)
    ranges = batches(permutations, max(_LEAST_SENT, permutations // _MOST_TASKS))
    for scores in elsewhere(partial(_score_range, alone, scrambles), ranges, problem.n_jobs):
        yield from scores


def _score_range(tuner: Tuner, scrambles: Scrambles, numbers: range) -> list[list[Scores]]:
    return list(_in_this_process(tuner, tuner.problem.source(), scrambles, numbers))


def _in_this_process(
    tuner: Tuner, source: Source, scrambles: Scrambles, numbers: range
) -> Iterator[list[Scores]]:
    problem, (tuner, workers) = tuner.problem, share_workers(tuner)

    def score(number: int) -> list[Scores]:
        regressors = next(scrambles.each(range(number, number + 1)))
        return _analyse(tuner, *problem.arrays(source, regressors))

    if problem.direction == "decode":
        reuses = tuner.leading > 0
    else:
        at_once = not tuner.tunes and leave_out.suits(problem, source)
        reuses = tuner.takes_batches and not at_once and not problem.pipeline.needs_context
    if reuses:
        return _fold_by_fold(tuner, source, scrambles, numbers, workers)
    return map(score, numbers) if tuner.n_jobs != 1 else in_threads(score, numbers, workers)


def analyse(tuner: Tuner, source: Source, targets: Array) -> list[float]:
    """Run every fold and return each perfmet's total, keeping nothing else."""
    return [float(scores.perf[0]) for scores in _analyse(replace(tuner, n_jobs=1), source, targets)]


def _analyse(tuner: Tuner, source: Source, targets: Array) -> list[Scores]:
    return totals(tuner.problem, [fold.parts for fold in outcomes(tuner, source, targets)])


def _cells(tuner: Tuner, number: int) -> Array:
    """Number the sets of samples that one fold and its inner folds treat alike."""
    problem = tuner.problem
    fit = problem.splits[number][0]
    pairs = tuner.inner_splits(fit) if tuner.tunes else []
    roles = np.zeros((1 + len(pairs), len(problem.used)), np.int8)
    roles[0] = problem.folds[number]
    for row, (a, b) in zip(roles[1:], pairs, strict=True):
        row[fit[a]], row[fit[b]] = 1, 2
    return cells_of(roles)


def _reordering(cells: Array, kinds: Array) -> Array | None:
    """Find where each sample's regressors went, if they only moved within cells.

    `kinds` numbers the distinct rows of the true regressors, and then of the scrambled.
    """
    keys = combine(np.tile(cells, 2), kinds).reshape(2, -1)
    true, scrambled = np.argsort(keys, axis=1, kind="stable")
    if not np.array_equal(keys[0, true], keys[1, scrambled]):
        return None
    return np.asarray(scrambled[np.argsort(true)])


def _fold_by_fold(
    tuner: Tuner, source: Source, scrambles: Scrambles, numbers: range, workers: int
) -> Iterator[list[Scores]]:
    """Run many scrambles in each fold, so that they share whatever ignores the targets.

    In encoding, to move the regressors within a fold's cells is to move the pattern back. The
    inputs then stay as they are, and so do their decompositions.
    """
    problem, n_folds = tuner.problem, len(tuner.problem.splits)
    encodes, true = problem.direction == "encode", problem.true_regressors
    part_bytes = 32 * problem.targets[0].size * n_folds
    if not all(perfmet.tally or not perfmet.pooled for perfmet in problem.perfmets):
        part_bytes += 16 * problem.targets.size * n_folds
    room = SPARE_BYTES // 3
    workers = workers_within_memory(workers, room, problem.pattern.data.nbytes // 2)

    def run(task: tuple[list[tuple[Array, Array]], int]) -> list[list[Any]]:
        drawn, number = task
        keeping, parts = replace(tuner, kept=Kept(room), keeps_steps=not encodes), []
        cells = _cells(keeping, number) if encodes else None
        for regressors, kinds in drawn:
            order, fold = None if cells is None else _reordering(cells, kinds), None
            if order is not None:
                with in_fold(number), suppress(NotLinearError):
                    fold = in_batches(keeping, Samples(source), problem.targets, number, order)
            if fold is None:
                scrambled, targets = problem.arrays(source, regressors)
                fold = run_fold(tuner if encodes else keeping, Samples(scrambled), targets, number)
            parts.append(fold.parts)
        return parts

    for part in batches(len(numbers) - 1, min(250, BATCH_BYTES // (part_bytes + true.nbytes))):
        drawn = [
            (r, fingerprints(np.concatenate([true, r])) if encodes else r)
            for r in scrambles.each(numbers[part.start : part.stop])
        ]
        folds = list(in_threads(run, [(drawn, number) for number in range(n_folds)], workers))
        yield from (totals(problem, list(parts)) for parts in zip(*folds, strict=True))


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
            scores.append([each.perf for each in totals(problem, folds)])
            folds = []
    return np.concatenate(scores, axis=1)

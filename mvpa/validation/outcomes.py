"""Train and test in each fold, by the quickest way that the model's declarations allow."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mvpa.plugin.pipeline import Pipeline, Trained, train
from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.runtime.workers import in_threads
from mvpa.subject.objects import Array
from mvpa.validation import leave_out
from mvpa.validation.curves import Curves
from mvpa.validation.problem import Problem, in_fold
from mvpa.validation.scoring import Scores, score_fold, total
from mvpa.validation.spectral import NotLinearError, own_value
from mvpa.validation.tuning import Tuner


class Outcome(NamedTuple):
    """One fold's acts, and each perfmet's share of its total.

    Where the acts were found without training, `trained` is a function that trains.
    """

    acts: Array
    parts: list[Any]
    trained: Trained | Callable[[], Trained]
    n_features: int
    tuned: Mapping[str, Any]
    curves: Curves


def _train(
    pipeline: Pipeline,
    tuned: Mapping[str, Any],
    inputs: Samples,
    targets: Array,
    split: tuple[Array, Array],
) -> Trained:
    trained = replace(train(pipeline, inputs[split[0]], targets[split[0]]), tuned=tuned)
    trained.test(inputs[split[1]])
    return trained


def parts_of(problem: Problem, acts: Array, targets: Array, fit: Array, held: Array) -> list[Any]:
    """Score one fold's acts with every perfmet."""
    needed = any(perfmet.needs_training for perfmet in problem.perfmets)
    arrays = acts[None], targets[held][None], targets[fit][None] if needed else None
    return [score_fold(perfmet, *arrays) for perfmet in problem.perfmets]


def totals(problem: Problem, folds: list[list[Any]]) -> list[Scores]:
    """Combine all folds' parts, for every perfmet."""
    return [total(p, [fold[i] for fold in folds]) for i, p in enumerate(problem.perfmets)]


def in_batches(
    tuner: Tuner, inputs: Samples, targets: Array, number: int, order: Array | None = None
) -> Outcome:
    """Run a fold from its spectra. With `order`, sample i has the targets of ``order[i]``."""
    split = fit, held = tuner.problem.splits[number]
    rows, tested = split if order is None else (order[fit], order[held])
    flat = targets.reshape(len(targets), -1)
    choice = tuner.select(inputs[fit], targets, fit, rows)
    values = choice.values or [own_value(choice.pipeline.model)]
    picks = np.broadcast_to(choice.picks, flat.shape[1:])
    fold = tuner.linear_fold(choice.pipeline, inputs[fit], choice.others)
    acts, n_features = fold.acts(values, picks, flat, rows, inputs[held])
    acts = acts.reshape(len(held), *targets.shape[1:])
    if order is not None:
        acts, tested = acts[np.argsort(tested)], np.sort(tested)
    return Outcome(
        acts,
        parts_of(tuner.problem, acts, targets, rows, tested),
        partial(_train, choice.pipeline, choice.tuned, inputs, targets, split),
        n_features,
        choice.tuned,
        choice.curves,
    )


def run_fold(tuner: Tuner, inputs: Samples, targets: Array, number: int) -> Outcome:
    """Tune, train, test and score one fold."""
    problem = tuner.problem
    fit, held = problem.splits[number]
    with in_fold(number):
        if tuner.takes_batches:
            with suppress(NotLinearError):
                return in_batches(tuner, inputs, targets, number)
        curves: Curves
        if tuner.n_leading:
            trained, acts, curves = *tuner.train_and_test(inputs, targets, fit, held), {}
        else:
            trained, curves = tuner.train(inputs[fit], targets[fit], fit)
            acts = trained.test(inputs[held])
        parts = parts_of(problem, acts, targets, fit, held)
    return Outcome(acts, parts, trained, trained.n_features, trained.tuned, curves)


def _at_once(
    problem: Problem, inputs: Samples, targets: Array, groups: list[tuple[Array, Array]]
) -> list[Outcome]:
    """Score groups of like folds, as the problems of one call where a perfmet allows."""
    done, splits, n_features = {}, problem.splits, inputs.shape[1]
    for group, acts in groups:
        numbers = group.tolist()
        wanted, parts = targets[np.array([splits[i][1] for i in numbers])], []
        for perfmet in problem.perfmets:
            if perfmet.tally is not None and not perfmet.needs_training:
                parts.append(score_fold(perfmet, acts, wanted, None)[:, None])
            else:
                needed = perfmet.needs_training
                trained_on = (targets[splits[i][0]][None] if needed else None for i in numbers)
                arrays = zip(acts[:, None], wanted[:, None], trained_on, strict=True)
                parts.append([score_fold(perfmet, *fold) for fold in arrays])
        for number, own, *scored in zip(numbers, acts, *parts, strict=True):
            later = partial(_train, problem.pipeline, {}, inputs, targets, splits[number])
            done[number] = Outcome(own, scored, later, n_features, {}, {})
    return [done[number] for number in range(len(splits))]


def outcomes(tuner: Tuner, source: Source, targets: Array, workers: int = 1) -> Iterator[Outcome]:
    """Yield the outcome of each fold in turn."""
    problem, inputs = tuner.problem, Samples(source)
    if not tuner.tunes and leave_out.suits(problem, source):
        groups = leave_out.leave_out(problem, source, targets)
        if groups is not None:
            return iter(_at_once(problem, inputs, targets, groups))
    task = partial(run_fold, tuner, inputs, targets)
    return in_threads(task, range(len(problem.splits)), workers)

"""Tune a model that takes batches: each sphere, scramble and fold chooses its own settings."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.analysis.searchlight.batches import DeclinedError, fold_answers, score_answers
from mvpa.plugin.contracts import Model
from mvpa.plugin.declarations import Batch
from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.subject.objects import Array
from mvpa.validation.candidates import Grid
from mvpa.validation.scoring import merit
from mvpa.validation.tuning import Tuner

#: With more continuous targets than this, one decomposition for all values is quicker.
_MOST_TARGETS = 1000


def can_tune(tuner: Tuner) -> bool:
    """Whether the values to try are the same for all scrambles and outputs, and batches pay."""
    problem, model = tuner.problem, tuner.problem.pipeline.model
    several = not problem.classifies and problem.targets[0].size > 1
    if several and problem.targets.size > _MOST_TARGETS and model.path and model.path.spectra:
        return False
    given = all(tune.values is not None for tune in tuner.tunes.values())
    label_free = given or model.smoother is not None
    return model.batch is not None and label_free and not tuner.per_output


def tuned_acts(tuner: Tuner, batch: Batch, shape: tuple[int, ...]) -> list[Array]:
    """Return each fold's acts, spheres × scrambles × test samples × outputs."""
    models, tried = _candidates(tuner, batch)
    outer = replace(batch, guesses_suffice=False)
    if "inner" not in batch.shared:
        nested = [[(f[a], f[b]) for a, b in tuner.inner_splits(f)] for f, _ in batch.splits]
        batch.shared["inner"] = nested, {}
    nested, shared = batch.shared["inner"]
    inner = replace(outer, splits=list(itertools.chain(*nested)), shared=shared)
    scores = []
    for model in models:
        acts = fold_answers(model, inner)
        parts = ((replace(inner, splits=s), itertools.islice(acts, len(s))) for s in nested)
        scores.append([score_answers([tuner.perfmet], *part, shape)[0] for part in parts])
    merits = np.take_along_axis(merit(tuner.perfmet, np.array(scores)), tried[..., None], axis=0)
    best = np.take_along_axis(tried[..., None], merits.argmax(axis=0)[None], axis=0)[0]
    chosen = [np.empty((*best.shape[1:], len(held), batch.n_outputs)) for _, held in batch.splits]
    for number in np.unique(best):
        for out, found, wins in zip(chosen, fold_answers(models[number], outer), best, strict=True):
            out[wins == number] = found[wins == number]
    return chosen


def _candidates(tuner: Tuner, batch: Batch) -> tuple[list[Model], Array]:
    """Return every model that is tried, and who tries which: grid × folds × spheres."""
    numbers: dict[tuple[Any, ...], int] = {}
    models: list[Model] = []

    def number(grid: Grid) -> list[int]:
        # Given values are the same everywhere and are known by position; a path's are numbers.
        given = {place for place, tune in tuner.tunes.items() if tune.values is not None}
        keys = itertools.product(*(range(len(v)) if p in given else v for p, v in grid.items()))
        order = []
        for key, values in zip(keys, itertools.product(*grid.values()), strict=True):
            order.append(numbers.setdefault(key, len(models)))
            if order[-1] == len(models):
                settings = dict(zip(grid, values, strict=True))
                models.append(tuner.problem.pipeline.assign(settings).model)
        return order

    targets, tried = tuner.problem.targets, []
    for start, stop in itertools.pairwise(batch.starts):
        inputs = Samples(Source(batch.inputs[batch.members[start:stop]].T.copy(), shared=True))
        tried.append([number(tuner.grid(inputs[fit], targets[fit])) for fit, _ in batch.splits])
    lengths = {len(order) for sphere in tried for order in sphere}
    # Paths that have little in common are quicker walked one by one.
    if len(lengths) > 1 or len(models) > 4 * max(lengths):
        raise DeclinedError
    return models, np.array(tried).T

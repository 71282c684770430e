"""Train and test every candidate of a grid on one inner fold."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from mvpa.plugin.contracts import Model
from mvpa.plugin.pipeline import (
    Pipeline,
    apply_steps,
    checked_acts,
    handed,
    train,
    train_steps,
)
from mvpa.plugin.samples import Samples, settle
from mvpa.subject.objects import Array
from mvpa.validation.spectral import (
    NotLinearError,
    spectra,
    without,
)
from mvpa.validation.target_batch import TargetBatch

#: A setting's place in a pipeline: the position of its stage, and its name.
type Place = tuple[int, str]
type Grid = dict[Place, Sequence[Any]]


def held_out_acts(
    pipeline: Pipeline, grid: Grid, inputs: Samples, targets: Array, held_out: Samples, skip: int
) -> Iterator[Array]:
    """Yield the held-out acts of each candidate, sharing steps and walking the model's path.

    The inputs have been through the first `skip` steps.
    """
    *slow, fast = grid
    path, last = pipeline.model.path, len(pipeline.steps)
    walks = path is not None and bool(path.acts or path.spectra) and fast == (last, path.setting)
    varied = slow if walks else list(grid)
    reduced_for = None
    for picks in product(*(range(len(grid[place])) for place in varied)):
        candidate = pipeline.assign({p: grid[p][i] for p, i in zip(varied, picks, strict=True)})
        of_steps = [i for place, i in zip(varied, picks, strict=True) if place[0] != last]
        if of_steps != reduced_for:
            scratchpads, fit = train_steps(candidate.steps[skip:], inputs, targets)
            held, reduced_for = apply_steps(candidate.steps[skip:], scratchpads, held_out), of_steps
        model = candidate.model
        if walks:
            yield from _walk(model, grid[fast], fit, targets, held)
        else:
            yield train(Pipeline((), model), fit, targets).test(held)


def prefers_acts(model: Model, shape: tuple[int, int], n_outputs: int) -> bool:
    """Whether to walk a path by its acts; only many outputs repay the spectra of large inputs."""
    path = model.path
    assert path is not None
    return path.acts is not None and (path.spectra is None or min(shape) >= max(8 * n_outputs, 100))


def _walk(
    model: Model, values: Sequence[Any], inputs: Samples, targets: Array, held_out: Samples
) -> Iterator[Array]:
    """Yield the held-out acts for each value of the path's setting."""
    path, shape, done = model.path, (len(held_out), *targets.shape[1:]), 0
    assert path is not None
    if path.acts is not None and prefers_acts(model, inputs.shape, targets[0].size):
        arrays = handed(model, inputs), targets, handed(model, held_out), values
        walk = iter(model.call(path.acts, *arrays, **without(model.settings, path.setting)))
        for _ in values:
            yield checked_acts(model, model.call(next, walk), shape)
        return
    batch = TargetBatch.of_arrays([targets.reshape(len(targets), -1)])
    with suppress(NotLinearError):
        for part, spectrum in spectra(model, inputs, held_out, batch.values.shape[2], values):
            sweep = batch.sweep(spectrum, inputs, batch.groups)
            yield from (model.call(next, sweep).reshape(shape) for _ in spectrum.gains)
            done = part.stop
    for value in values[done:]:
        candidate = Pipeline((), model.with_settings(**{path.setting: value}))
        yield train(candidate, inputs, targets).test(held_out)


def one_model_per_value(model: Model, setting: str) -> Model:
    """Let a model take a value for each output, by training it once for each distinct value."""

    def train_each(inputs: Any, targets: Array, **settings: Any) -> dict[str, Any]:
        values, picks = np.unique(settings.pop(setting), return_inverse=True)
        pads = [model.train(inputs, targets, **settings, **{setting: v}) for v in values.tolist()]
        settle(pads)
        return {"values": values, "picks": picks, "scratchpads": pads}

    def test_each(inputs: Any, scratchpad: dict[str, Any]) -> Array:
        acts = np.array([model.test(inputs, pad) for pad in scratchpad["scratchpads"]])
        flat = acts.reshape(len(acts), len(inputs), -1)
        return np.take_along_axis(flat, scratchpad["picks"][None, None], 0).reshape(acts.shape[1:])

    return replace(model, train=train_each, test=test_each)

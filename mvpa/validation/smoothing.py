"""Score many sets of targets at once, for models that declare a hat matrix."""

from collections.abc import Iterator, Sequence

import numpy as np

from mvpa.plugin.pipeline import Pipeline, handed
from mvpa.plugin.samples import Samples
from mvpa.subject.objects import Array
from mvpa.validation.scoring import score_fold, total
from mvpa.validation.spectral import NotLinearError as NotLinearError
from mvpa.validation.spectral import has_spectra, own_value, spectra, through_steps
from mvpa.validation.target_batch import TargetBatch as TargetBatch
from mvpa.validation.tuning import Tuner


def is_smoother(pipeline: Pipeline) -> bool:
    """Whether the pipeline may be linear in its targets."""
    declares = pipeline.model.smoother is not None or has_spectra(pipeline)
    return declares and not any(step.reads_targets for step in pipeline.steps)


def _acts(
    alike: Sequence[Pipeline], inputs: Samples, batch: TargetBatch, fit: Array, held: Array
) -> Iterator[Array]:
    """Yield the acts of pipelines that differ only in their path's setting."""
    model, n_outputs = alike[0].model, batch.values.shape[2]
    pair = through_steps(alike[0], inputs[fit], inputs[held])
    # One decomposition costs about as much as three hat matrices, and less on tall data.
    many, tall = len(alike) > 2, len(fit) > 2 * pair[0].shape[1]
    if has_spectra(alike[0]) and (many or tall or model.smoother is None):
        values = [own_value(pipeline.model) for pipeline in alike]
        for _, spectrum in spectra(model, *pair, n_outputs, values):
            sweep = batch.sweep(spectrum, pair[0], fit)
            yield from (model.call(next, sweep) for _ in spectrum.gains)
        return
    assert model.smoother is not None
    for pipeline in alike:
        arrays = [handed(model, samples) for samples in pair]
        hat = model.call(model.smoother, *arrays, n_outputs, **pipeline.model.settings)
        if hat is None:
            raise NotLinearError
        yield np.asarray(model.call(batch.smooth, hat, fit))


def smooth_fold(
    tuner: Tuner, inputs: Samples, batch: TargetBatch, fit: Array, held: Array
) -> Array:
    """Return one fold's acts, problems × samples × outputs; each problem is tuned on its own."""
    if not tuner.tunes:
        return next(_acts([tuner.problem.pipeline], inputs, batch, fit, held))
    grid = tuner.grid(inputs[fit], tuner.problem.targets[fit])
    candidates, perfmet = tuner.candidates(grid), tuner.perfmet
    n_alike = len(list(grid.values())[-1]) if tuner.walks else 1

    def sweep(numbers: Array, fit: Array, held: Array) -> Iterator[Array]:
        for alike in np.split(numbers, np.flatnonzero(np.diff(numbers // n_alike)) + 1):
            yield from _acts([candidates[i] for i in alike], inputs, batch, fit, held)

    folds, every = [], np.arange(len(candidates))
    for a, b in tuner.inner_splits(fit):
        wanted = np.ascontiguousarray(batch.at(fit[b]))
        trained_on = batch.at(fit[a]) if perfmet.needs_training else None
        folds.append(
            [score_fold(perfmet, x, wanted, trained_on) for x in sweep(every, fit[a], fit[b])]
        )
    best = tuner.choose(grid, [total(perfmet, parts) for parts in zip(*folds, strict=True)])
    acts, chosen = np.empty((len(best), len(held), batch.values.shape[2])), np.unique(best)
    for number, own in zip(chosen, sweep(chosen, fit, held), strict=True):
        np.copyto(acts, own, where=(best == number).reshape(len(best), 1, -1))
    return acts

"""Score many sets of targets at once, for models that declare a hat matrix."""

import numpy as np

from mvpa.plugin.declarations import Hat
from mvpa.plugin.pipeline import Pipeline, apply_steps, handed, train_steps
from mvpa.plugin.samples import Samples
from mvpa.subject.labels import one_hot
from mvpa.subject.objects import Array
from mvpa.validation.scoring import score_fold, total
from mvpa.validation.tuning import Tuner


class NotLinearError(Exception):
    """The model's settings make it depend on the labels, so it has no hat matrix."""


class TargetBatch:
    """The targets of several problems. Neighbours that are alike in all are kept once.

    Attributes
    ----------
    values : array, groups × problems × outputs
    groups : int array
        Each sample's group.
    """

    def __init__(self, values: Array, groups: Array) -> None:
        self.values, self.groups = values, groups

    @classmethod
    def of_labels(cls, codes: Array, n_classes: int) -> "TargetBatch":
        """Make a batch from codes, problems × samples."""
        starts = np.r_[True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)]
        return cls(one_hot(codes[:, starts].T, n_classes), np.cumsum(starts) - 1)

    @classmethod
    def of_arrays(cls, targets: list[Array]) -> "TargetBatch":
        """Make a batch from arrays of samples × outputs."""
        return cls(np.stack(targets, axis=1, dtype=np.float64), np.arange(len(targets[0])))

    def at(self, samples: Array) -> Array:
        """Return the targets of some samples, problems × samples × outputs."""
        return np.asarray(self.values[self.groups[samples]].swapaxes(0, 1))

    def smooth(self, hat: Hat, samples: Array) -> Array:
        """Return the acts of a hat matrix that was made for the training `samples`."""
        groups = self.groups[samples]
        starts = np.flatnonzero(np.r_[True, np.diff(groups) != 0])
        n_groups, n_problems, n_outputs = self.values.shape
        # Zero columns for the other groups cost less than a copy of the targets for each fold.
        right = np.zeros((len(hat.right), n_groups))
        right[:, groups[starts]] = np.add.reduceat(hat.right, starts, axis=1)
        flat = self.values.reshape(n_groups, -1)

        def stacked(matrix: Array) -> Array:
            return matrix.reshape(len(matrix), n_problems, n_outputs).swapaxes(0, 1)

        left = hat.left
        if left is not None and len(right) > 2 * len(starts):
            acts = (left @ right) @ flat
            pair = (flat, (right.T @ right) @ flat) if hat.finish else None
        else:
            reduced = right @ flat
            acts, pair = reduced if left is None else left @ reduced, (reduced, reduced)
        if hat.finish is None or pair is None:
            return stacked(acts)
        products = stacked(pair[0]).swapaxes(1, 2) @ stacked(pair[1])
        totals = np.bincount(groups, minlength=n_groups) @ flat
        return hat.finish(stacked(acts), products, totals.reshape(n_problems, n_outputs))


def is_smoother(pipeline: Pipeline) -> bool:
    """Whether the pipeline may be linear in its targets."""
    return pipeline.model.smoother is not None and not any(s.reads_targets for s in pipeline.steps)


def _acts(
    pipeline: Pipeline, inputs: Samples, batch: TargetBatch, fit: Array, held: Array
) -> Array:
    model = pipeline.model
    assert model.smoother is not None
    scratchpads, trained_on = train_steps(pipeline.steps, inputs[fit], None)
    pair = trained_on, apply_steps(pipeline.steps, scratchpads, inputs[held])
    arrays = [handed(model, samples) for samples in pair]
    hat = model.call(model.smoother, *arrays, batch.values.shape[2], **model.settings)
    if hat is None:
        raise NotLinearError
    return np.asarray(model.call(batch.smooth, hat, fit))


def smooth_fold(
    tuner: Tuner, inputs: Samples, batch: TargetBatch, fit: Array, held: Array
) -> Array:
    """Return one fold's acts, problems × samples × outputs; each problem is tuned on its own."""
    if not tuner.tunes:
        return _acts(tuner.problem.pipeline, inputs, batch, fit, held)
    grid = tuner.grid(inputs[fit], tuner.problem.targets[fit])
    candidates, perfmet = tuner.candidates(grid), tuner.perfmet
    folds = []
    for a, b in tuner.inner_splits(fit):
        wanted, trained_on = batch.at(fit[b]), batch.at(fit[a]) if perfmet.needs_training else None
        sweep = (_acts(candidate, inputs, batch, fit[a], fit[b]) for candidate in candidates)
        folds.append([score_fold(perfmet, acts, wanted, trained_on) for acts in sweep])
    best = tuner.choose(grid, [total(perfmet, parts) for parts in zip(*folds, strict=True)])
    acts = np.empty((len(best), len(held), batch.values.shape[2]))
    for number in np.unique(best):
        chosen = (best == number).reshape(len(best), 1, -1)
        np.copyto(acts, _acts(candidates[number], inputs, batch, fit, held), where=chosen)
    return acts

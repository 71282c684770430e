"""Map what each fold's model has learnt back onto the voxels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpa.analysis.transfer import problem_of, trained_of
from mvpa.plugin.pipeline import apply_steps
from mvpa.plugin.samples import Samples
from mvpa.runtime.workers import in_threads
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Mask
from mvpa.validation.problem import Problem
from mvpa.validation.results import Iteration, Results

KINDS = ("patterns", "weights", "activity", "positive_activity")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ImportanceMap:
    """A map for each condition.

    Attributes
    ----------
    values : array, conditions × features
        The mean over folds.
    per_fold : array, folds × conditions × features, or None
        Encoding models' are too large to keep.
    conditions : tuple of str
    kind : str
    mask : Mask or None
        The place of each feature.
    """

    values: Array
    per_fold: Array | None
    conditions: tuple[str, ...]
    kind: str
    mask: Mask | None
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def to_nifti(self, condition: str | None = None) -> Any:
        """Return an image with a volume for each condition, or one's; other voxels are NaN."""
        if self.mask is None:
            raise InputError("An image needs a pattern with a mask. The maps are in .values.")
        if condition is None:
            return self.mask.to_nifti(self.values)
        check_option("condition", condition, self.conditions)
        return self.mask.to_nifti(self.values[self.conditions.index(condition)])

    def __repr__(self) -> str:
        conditions, features = self.values.shape
        unit = "features" if self.mask is None else "voxels"
        return f"Importance map ({self.kind}), {conditions} conditions × {features} {unit}"


def importance_map(results: Results, kind: str = "patterns") -> ImportanceMap:
    """Show where the models of a cross-validation found their signal.

    Parameters
    ----------
    results : Results
    kind : {"patterns", "weights", "activity", "positive_activity"}
        ``"patterns"`` are the activation patterns of Haufe et al. (2014): how each voxel varies
        with each of the model's outputs in the training samples, in the voxel's own units. Any
        model has them. The others need a linear model. ``"weights"`` can be largest on voxels that
        carry only noise, which the model subtracts. ``"activity"`` is the weight times the
        voxel's mean in that condition's training samples, and ``"positive_activity"`` first sets
        negative values of both to 0. The patterns of an encoding model are its weights.

    Returns
    -------
    ImportanceMap
    """
    check_option("kind", kind, KINDS)
    problem = problem_of(results, "importance_map")
    if kind.endswith("activity") and not problem.classifies:
        raise InputError(f"kind={kind!r} needs a classifier, for the mean of each condition.")
    source = problem.source()
    source.shared = False
    decodes = problem.direction == "decode"

    def one(number: int) -> Array:
        fold, fit = results.iterations[number], problem.splits[number][0]
        inputs = Samples(source, fit)
        if decodes and kind == "patterns":
            return _patterns(problem, fold, inputs)
        weights = _weights(fold, inputs)
        if not kind.endswith("activity"):
            return weights.T if decodes else weights
        targets = problem.targets[fit]
        means = inputs.origin + inputs.sums(targets / targets.sum(axis=0))
        floor = 0 if kind == "positive_activity" else -np.inf
        return np.asarray(weights.T.clip(min=floor) * means.clip(min=floor))

    maps = in_threads(one, range(len(results.iterations)), problem.n_jobs)
    per_fold = np.array(list(maps)) if decodes else None
    values = np.asarray(sum(maps if per_fold is None else per_fold)) / len(results.iterations)
    created = record("importance_map", kind=kind)
    return ImportanceMap(
        values=values,
        per_fold=per_fold,
        conditions=_names(problem),
        kind=kind,
        mask=results.mask,
        created=created,
        history=(*results.history, str(created)),
        warnings=results.warnings,
    )


def _names(problem: Problem) -> tuple[str, ...]:
    names, rest = problem.regressors.names, problem.regressors.data.shape[2:]
    if not rest:
        return names
    return tuple(f"{name}{list(index)}" for name in names for index in np.ndindex(rest))


def _own_weights(fold: Iteration) -> Array | None:
    """Return the weights of a linear model on its own inputs, features × outputs."""
    scratchpad, shape = fold.scratchpad, (fold.n_features, fold.acts[0].size)
    weights = scratchpad.get("weights") if isinstance(scratchpad, dict) else None
    if not isinstance(weights, np.ndarray) or weights.shape not in (shape, shape[: shape[1]]):
        return None
    return weights.reshape(shape)


def _weights(fold: Iteration, inputs: Samples) -> Array:
    """Return the weights on the pipeline's inputs, features × outputs."""
    weights, pipeline = _own_weights(fold), trained_of(fold).pipeline
    if weights is None:
        raise InputError(
            f'{pipeline.model.name} keeps no "weights", features × outputs, in its scratchpad. '
            'The default kind="patterns" works for any decoder.'
        )
    widths, probe = [], inputs[np.arange(min(2, len(inputs)))]
    for step, scratchpad in zip(pipeline.steps, fold.steps, strict=True):
        widths.append(probe.shape[1])
        probe = apply_steps([step], [scratchpad], probe)
    for step, scratchpad, width in list(zip(pipeline.steps, fold.steps, widths, strict=True))[::-1]:
        if step.selects:
            spread = np.zeros((width, weights.shape[1]))
            spread[scratchpad["selected"]] = weights
            weights = spread
        elif step.back is not None:
            weights = np.asarray(step.call(step.back, weights, scratchpad))
        else:
            raise InputError(
                f"Weights cannot be traced back through the step {step.name!r}, which declares "
                'neither selects nor back. The default kind="patterns" works for any decoder.'
            )
    return weights


def _patterns(problem: Problem, fold: Iteration, inputs: Samples) -> Array:
    """Regress the training inputs on the model's outputs: cov(X, s) cov(s)⁻¹, transposed."""
    trained, weights = trained_of(fold), _own_weights(fold)
    if weights is None:
        outputs = trained.test(inputs).reshape(len(inputs), -1).astype(np.float64)
    else:
        outputs = apply_steps(trained.pipeline.steps, trained.steps, inputs) @ weights
    if not np.isfinite(outputs).all():
        raise trained.pipeline.model.fault("gave infinite acts, which have no pattern.")
    if problem.classifies:
        # Only differences between the classes' acts mean anything.
        outputs -= outputs.mean(axis=1, keepdims=True)
    outputs -= outputs[0].copy()
    outputs -= outputs.mean(axis=0)
    norms = np.linalg.norm(outputs, axis=0)
    scale = 1.0 if problem.classifies else np.where(norms > 0, norms, 1.0)
    return inputs.sums(np.linalg.pinv(outputs / scale, rtol=1e-5).T / scale)

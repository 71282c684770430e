"""Train outside cross-validation: a model on all samples, or a step on some."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.plugin.context import Context
from mvpa.plugin.contracts import Step
from mvpa.plugin.pipeline import Trained, apply_steps, train_step, with_context
from mvpa.plugin.registry import resolve
from mvpa.plugin.samples import Samples, settle
from mvpa.plugin.source import Source
from mvpa.plugin.tune import Tune
from mvpa.runtime.workers import lending
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, listed
from mvpa.subject.images import columns_of, feature_ids
from mvpa.subject.objects import Array, Mask, Pattern, Regressors, as_floats
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.curves import Curves, edge_warnings
from mvpa.validation.design import Design
from mvpa.validation.guards import lessons_of, taught, twins
from mvpa.validation.problem import pose
from mvpa.validation.tuning import Tuner


def matching_features(pattern: Pattern, mask: Mask | None, wanted: Array) -> Array:
    """Return the columns of a pattern that are the features `wanted`, by voxel if both have one."""
    ids = feature_ids(pattern, mask)
    if (pattern.mask is None) != (mask is None):
        if len(ids) == len(wanted):
            return np.arange(len(ids))
    elif np.isin(wanted, ids).all():
        return columns_of(ids, wanted)
    raise InputError(
        f"Training used {len(wanted)} features, and this pattern of {len(ids)} lacks some of "
        "them. Load both subjects with one mask, or train with mask= on the voxels they share."
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fitted:
    """A model that was trained on all of a subject's samples.

    Attributes
    ----------
    scratchpad : object
        What the model learnt.
    steps : tuple
        The scratchpad of each step.
    tuned, curves : dict
        As for an `Iteration`.
    conditions : tuple of str
        The names of the regressors' columns.
    mask : Mask or None
        The voxels that it was trained on.
    features : int array
        Their positions in the grid, or the pattern's columns if there is no mask.
    input_shape : tuple of int
        The shape of one sample's inputs.
    """

    trained: Trained
    curves: Curves
    direction: str
    conditions: tuple[str, ...]
    mask: Mask | None
    features: Array
    input_shape: tuple[int, ...]
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    @property
    def scratchpad(self) -> Any:
        """What the model learnt."""
        return self.trained.scratchpad

    @property
    def steps(self) -> tuple[Any, ...]:
        """The scratchpad of each step."""
        return self.trained.steps

    @property
    def tuned(self) -> Mapping[str, Any]:
        """The value chosen for each tuned setting."""
        return self.trained.tuned

    def inputs_of(self, other: Any, pattern: str | None, regressors: str | None) -> Array:
        """Return a subject's inputs, or an array, in the order of the training features."""
        if not isinstance(other, Subject):
            inputs = as_floats(other, "The inputs")
            inputs = inputs[:, None] if inputs.ndim == 1 and self.input_shape == (1,) else inputs
            if not np.isfinite(inputs).all():
                raise InputError("The inputs hold NaN or infinity.")
        elif self.direction == "decode":
            held = other.patterns[other.pattern_name(pattern)]
            inputs = held.data[:, matching_features(held, self.mask, self.features)]
        else:
            inputs = columns_by_name(
                other.regressors[other.regressors_name(regressors)], self.conditions
            )
        if inputs.shape[1:] != self.input_shape:
            raise InputError(
                f"The inputs are shaped {inputs.shape}, but the model was trained on samples × "
                f"{' × '.join(map(str, self.input_shape))}. If features were dropped or masked, "
                "give a Subject, whose features are matched by place."
            )
        return inputs

    def predict(
        self, other: Any, *, pattern: str | None = None, regressors: str | None = None
    ) -> Array:
        """Return the acts, samples × outputs, for every sample of a subject or an array.

        A subject's voxels are matched by place, and its regressors by name. For categories the
        guesses are ``np.array(fitted.conditions)[acts.argmax(axis=1)]``.
        """
        inputs = Samples.of(self.inputs_of(other, pattern, regressors))
        if isinstance(other, Subject):
            with_context(
                inputs, Context.of(other, self.mask if self.direction == "decode" else None)
            )
        return self.trained.test(inputs)

    def __repr__(self) -> str:
        return f"Fitted {self.trained.pipeline!r}, on {self.trained.n_features} features"


def columns_by_name(regressors: Regressors, names: tuple[str, ...]) -> Array:
    if regressors.names == names:
        return regressors.data
    if set(regressors.names) - set(names) or not (
        regressors.categorical or len(regressors.names) == len(names)
    ):
        raise InputError(
            f"The regressors are {listed(regressors.names)}, but the model was trained on "
            f"{listed(names)}."
        )
    data = np.zeros((len(regressors.data), len(names), *regressors.data.shape[2:]))
    data[:, [names.index(name) for name in regressors.names]] = regressors.data
    return data


def fit(
    subj: Subject,
    model: Any = None,
    *,
    perfmet: Any = None,
    direction: str = "decode",
    pattern: str | None = None,
    regressors: str | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Fitted:
    """Train a model on all of a subject's samples, to inspect it or to apply it to others.

    The arguments are those of `cross_validate`; `perfmet` serves only to tune.
    """
    problem = pose(
        subj,
        model,
        perfmet=perfmet,
        direction=direction,
        pattern=pattern,
        regressors=regressors,
        mask=mask,
        seed=seed,
        n_jobs=n_jobs,
        validate=False,
    )
    tuner, source = Tuner.of(problem), problem.source()
    source.shared = bool(tuner.tunes)
    source, targets = problem.arrays(source)
    with lending(n_jobs):
        trained, curves = tuner.train(Samples(source), targets, np.arange(len(targets)))
    settle([*trained.steps, trained.scratchpad])
    created = record("fit", model=problem.pipeline, **problem.arguments)
    return Fitted(
        trained=trained,
        curves=curves,
        direction=direction,
        conditions=problem.regressors.names,
        mask=problem.pattern.mask,
        features=feature_ids(problem.pattern, problem.pattern.mask),
        input_shape=source.data.shape[1:],
        created=created,
        history=(*subj.history, str(created)),
        warnings=(*edge_warnings([(trained.tuned, curves)]), *trained.warnings),
    )


def fit_step(
    subj: Subject,
    step: Any,
    on: Any = None,
    *,
    pattern: str | None = None,
    regressors: str | None = None,
) -> Subject:
    """Train a step once, outside cross-validation, and apply it to the whole pattern.

    If the step reads labels, the pattern and its mask remember whose it saw, and
    `cross_validate` refuses to test those samples.

    Parameters
    ----------
    subj : Subject
    step : name or Step
    on : selector name, bool array, array of samples or Subject, optional
        What to train on, such as a localiser; a selector marks it with 1. By default every
        sample that is not censored. A step that reads categories never trains on rest.
    pattern, regressors : str, optional
        Which objects, if there are several.
    """
    check_subject(subj)
    step = resolve(Step, step)
    if any(isinstance(value, Tune) for value in step.settings.values()):
        raise InputError("Tuning needs a model to score. Put the step in mvpa.pipeline.")
    name = subj.pattern_name(pattern)
    held = subj.patterns[name]
    teacher = on if isinstance(on, Subject) else subj
    source = teacher.patterns[teacher.pattern_name(pattern)]
    if source is not held:
        ids = feature_ids(held, held.mask)
        held = held.narrowed(np.flatnonzero(np.isin(ids, feature_ids(source, held.mask))))
    inputs = source.data
    if source is not held:
        inputs = inputs[:, matching_features(source, held.mask, feature_ids(held, held.mask))]
    chosen, targets = _chosen(teacher, None if isinstance(on, Subject) else on), None
    chosen &= Design.of(teacher, None).active
    if step.reads_targets:
        labels = teacher.regressors[teacher.regressors_name(regressors)]
        step.check_ready(labels.categorical)
        chosen &= Design.of(teacher, labels).active
        targets = labels.data[chosen]
        targets = targets[:, targets.any(axis=0)] if labels.categorical else targets
    if not chosen.any():
        raise InputError("on= marks no sample to train the step on.")
    rows = np.flatnonzero(chosen)
    context = Context.of(teacher, held.mask).only(rows)
    scratchpad = train_step(step, with_context(Samples(Source(inputs, rows)), context), targets)
    created = record("fit_step", step=step, on="another subject" if teacher is not subj else on)
    seen, lessons = held.seen, lessons_of(teacher, chosen) if step.reads_targets else ()
    if step.reads_targets:
        now = chosen if teacher is subj else twins(held.data, inputs[chosen]) >= 0
        now = now | taught(subj, lessons)
        seen = now if seen is None else seen | now
    if step.selects:
        changed = held.narrowed(np.asarray(scratchpad["selected"]))
        if changed.mask is not None:
            # The mask may be taken from here to narrow the very data that chose it.
            mask = replace(changed.mask, seen=changed.mask.seen + lessons, created=created)
            changed = replace(changed, mask=mask)
    else:
        everything = with_context(Samples.of(held.data), Context.of(subj, held.mask))
        changed = Pattern(np.asarray(apply_steps([step], [scratchpad], everything)))
        # The new features have no mask, which must not hide the labels that chose the old one.
        if held.mask is not None and (earlier := taught(subj, held.mask.seen)).any():
            seen = earlier if seen is None else seen | earlier
    return subj.updated(created, patterns={name: replace(changed, seen=seen, created=created)})


def _chosen(subj: Subject, on: Any) -> Array:
    n = subj.n_samples
    if on is None:
        return np.ones(n, dtype=bool)
    if isinstance(on, str):
        check_option("selector", on, subj.selectors)
        on = subj.selectors[on]
    values = np.asarray(on.data if hasattr(on, "is_group") else on)
    is_runs = values.dtype != bool and np.array_equal(values, subj.runs)
    if values.shape == (n,) and np.isin(values, (0, 1, 2)).all() and not is_runs:
        return np.asarray(values == 1)
    is_list = values.ndim == 1 and values.dtype.kind in "iu" and not hasattr(on, "is_group")
    if (
        is_list
        and not is_runs
        and len(np.unique(values)) == len(values)
        and np.isin(values, np.arange(n)).all()
    ):
        return np.isin(np.arange(n), values)
    raise InputError(
        f"on= must mark the samples to train on: True or 1 for each of {n} samples, or a list "
        'of their positions. For one run, give subj.selectors["runs"].data == run.'
    )

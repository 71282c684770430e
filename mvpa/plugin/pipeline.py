"""Steps followed by a model, trained and tested as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mvpa.plugin.context import Context
from mvpa.plugin.contracts import Model, Perfmet, Step
from mvpa.plugin.registry import resolve
from mvpa.plugin.samples import Samples
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """Steps and the model that follows them. Make one with `pipeline`."""

    steps: tuple[Step, ...]
    model: Model

    @property
    def stages(self) -> tuple[Step | Model, ...]:
        """The steps, then the model."""
        return (*self.steps, self.model)

    @property
    def needs_context(self) -> bool:
        """Whether a step asks for the design behind its inputs."""
        return any(step.needs_context for step in self.steps)

    def informed(self, perfmet: Perfmet, direction: str) -> Perfmet:
        """Tell a perfmet what it asks about the analysis. Only the direction overrules a user."""
        model = self.model
        family = model.settings.get("family", model.defaults.get("family"))
        facts = {"acts_are": model.acts_are, "direction": direction, "family": family}
        asked = perfmet.defaults.keys() - (perfmet.settings.keys() - {"direction"})
        return perfmet.with_settings(
            **{
                name: fact
                for name, fact in facts.items()
                if name in asked and isinstance(fact, str)
            }
        )

    def assign(self, values: Mapping[tuple[int, str], Any]) -> Pipeline:
        """Return a copy with settings changed, each given by its stage's position and its name."""
        stages: list[Any] = list(self.stages)
        for (position, name), value in values.items():
            stages[position] = stages[position].with_settings(**{name: value})
        return Pipeline(tuple(stages[:-1]), stages[-1])

    def __repr__(self) -> str:
        return " → ".join(map(repr, self.stages))


def pipeline(*stages: Any) -> Pipeline:
    """Chain steps and a final model; all are trained afresh in each fold.

    Examples
    --------
    >>> mvpa.pipeline(mvpa.step("anova", k=500), "lda")
    anova(k=500) → lda
    """
    if not stages:
        raise InputError("A pipeline needs at least a model.")
    last = as_pipeline(stages[-1])
    return Pipeline((*(resolve(Step, stage) for stage in stages[:-1]), *last.steps), last.model)


def as_pipeline(model: object) -> Pipeline:
    """Return anything that can serve as a model as a pipeline."""
    return model if isinstance(model, Pipeline) else Pipeline((), resolve(Model, model))


@dataclass(frozen=True, eq=False)
class Trained:
    """A pipeline, with what each stage has learnt.

    Attributes
    ----------
    pipeline : Pipeline
        With every tuned setting at its chosen value.
    steps : tuple
        Each step's scratchpad.
    scratchpad : object
        The model's scratchpad.
    output_shape : tuple of int
        The shape of one sample's acts.
    n_features : int
        How many features reached the model.
    tuned : dict
        The chosen settings, by name.
    """

    pipeline: Pipeline
    steps: tuple[Any, ...]
    scratchpad: Any
    output_shape: tuple[int, ...]
    n_features: int
    tuned: Mapping[str, Any] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        """What the stages left under ``"warning"`` in their scratchpads."""
        pads = [pad for pad in (*self.steps, self.scratchpad) if isinstance(pad, dict)]
        return [pad["warning"] for pad in pads if isinstance(pad.get("warning"), str)]

    def test(self, inputs: Samples) -> Array:
        """Return the acts for new inputs."""
        model = self.pipeline.model
        inputs = apply_steps(self.pipeline.steps, self.steps, inputs)
        acts = model.call(model.test, handed(model, inputs), self.scratchpad)
        return checked_acts(model, acts, (len(inputs), *self.output_shape))


def handed(stage: Step | Model, inputs: Samples) -> Samples | Array:
    """Return the inputs in the form that a stage takes; an array is its own to spoil."""
    return inputs if stage.inner_products else np.asarray(inputs)


def checked_acts(model: Model, acts: Any, shape: tuple[int, ...]) -> Array:
    """Return a model's acts as an array, or raise if they cannot be scored."""
    try:
        array = np.asarray(acts)
    except ValueError:
        array = np.asarray(None)
    if array.shape == shape[:1] and shape[1:] == (1,):
        array = array[:, None]
    if array.shape != shape or array.dtype.kind not in "biuf":
        got = f"{array.dtype} acts shaped {array.shape}" if array.ndim else type(acts).__name__
        raise model.fault(f"returned {got}; test must return numbers shaped {shape}.")
    if np.isnan(array).any():
        raise model.fault("returned acts that hold NaN.")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def with_context(samples: Samples, context: Context | None) -> Samples:
    """Give samples the context of all their source's rows, and return them."""
    samples.source.context = context
    return samples


def _context(inputs: Samples) -> Context | None:
    context = inputs.source.context
    return context and context.only(inputs.index)


def train_step(step: Step, inputs: Samples, targets: Array | None) -> Any:
    """Return a step's scratchpad."""
    seen = targets.copy() if step.reads_targets and targets is not None else None
    extra = [_context(inputs) or Context()] if step.needs_context else []
    return step.call(step.train, handed(step, inputs), seen, *extra, **step.settings)


def apply_steps(steps: Sequence[Step], scratchpads: Sequence[Any], inputs: Samples) -> Samples:
    """Pass inputs through trained steps."""
    for step, scratchpad in zip(steps, scratchpads, strict=True):
        context = _context(inputs)
        extra = [(context or Context()).without_labels()] if step.needs_context else []
        outputs = np.asarray(step.call(step.apply, handed(step, inputs), scratchpad, *extra))
        if outputs.ndim < 2 or len(outputs) != len(inputs):
            raise step.fault(f"turned {len(inputs)} samples into an array shaped {outputs.shape}.")
        if context is not None and context.mask is not None:
            mask = context.mask.narrowed(scratchpad["selected"]) if step.selects else None
            context = replace(context, mask=mask)
        inputs = with_context(Samples.of(outputs), context)
    return inputs


def train_steps(
    steps: Sequence[Step], inputs: Samples, targets: Array | None
) -> tuple[tuple[Any, ...], Samples]:
    """Train steps in turn; return their scratchpads and the inputs that come out."""
    scratchpads = []
    for step in steps:
        scratchpads.append(train_step(step, inputs, targets))
        inputs = apply_steps([step], scratchpads[-1:], inputs)
    return tuple(scratchpads), inputs


def train(pipeline: Pipeline, inputs: Samples, targets: Array) -> Trained:
    """Train a pipeline whose settings all have values."""
    steps, inputs = train_steps(pipeline.steps, inputs, targets)
    model = pipeline.model
    scratchpad = model.call(model.train, handed(model, inputs), targets.copy(), **model.settings)
    return Trained(pipeline, steps, scratchpad, targets.shape[1:], inputs.shape[1])

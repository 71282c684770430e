"""What every step must do."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mvpa.analysis.conformance.trial import (
    PLAIN_MODEL,
    Trial,
    agree,
    answers_steadily,
    at_chance,
    guarded,
)
from mvpa.plugin.contracts import Step
from mvpa.plugin.pipeline import Pipeline, apply_steps, train_step
from mvpa.subject.objects import Array


def check_step(step: Step, trial: Trial) -> Iterator[str]:
    """Yield the name of each check as the step passes it."""
    pipeline = trial.settled(Pipeline((step,), PLAIN_MODEL))
    (step,), (fit, held), inputs = pipeline.steps, trial.split, trial.inputs

    def trained() -> Any:
        given = inputs[fit], trial.targets[fit] if step.reads_targets else None
        extra = [trial.context.only(fit)] * step.needs_context
        return guarded(step, "train", step.train, *given, *extra, **step.settings)

    def outputs(scratchpad: Any, samples: Array, values: Array = inputs) -> Array:
        def apply(x: Array, *context: Any) -> Any:
            return step.apply(x, scratchpad, *context)

        extra = [trial.context.only(samples).without_labels()] * step.needs_context
        answer = np.asarray(guarded(step, "apply", apply, values[samples], *extra))
        if answer.ndim < 2 or len(answer) != len(samples) or answer.dtype.kind not in "biuf":
            raise step.fault(f"turned {len(samples)} samples into an array shaped {answer.shape}.")
        if not (answer.size and np.isfinite(answer).all()):
            raise step.fault("must return at least one feature, and no NaN or infinity.")
        return answer

    scratchpad, first = yield from answers_steadily(step, trained, outputs, held)
    if step.selects:
        kept = inputs[held][:, _selected(step, scratchpad, inputs.shape[1])]
        agree(
            step, first, kept, 'declares selects, but its outputs are not the inputs at "selected"'
        )
        yield "selects"
    at_chance(step, trial, pipeline)
    yield "chance on noise"
    if step.inner_products:
        shared = trial.samples()
        learnt = train_step(step, shared[fit], trial.targets[fit])
        fault = "declares inner_products, but its outputs from Samples are not those from arrays"
        agree(step, apply_steps([step], [learnt], shared[held]), first, fault)
        yield "inner_products"
    if step.back is not None:
        rng, n = np.random.default_rng(0), len(held)
        weights, moved = rng.normal(size=(first[0].size, 2)), inputs[rng.permutation(len(inputs))]
        back = guarded(step, "back", lambda w: step.back and step.back(w, scratchpad), weights)
        if np.shape(back) != (inputs[0].size, 2):
            raise step.fault(f"must give a weight for each input from back, not {np.shape(back)}.")
        change = (outputs(scratchpad, held, moved) - first).reshape(n, -1) @ weights
        fault = "declares back, whose weights do not give the same sums on its inputs"
        agree(step, (moved - inputs)[held].reshape(n, -1) @ back, change, fault)
        yield "back"


def _selected(step: Step, scratchpad: Any, n_features: int) -> Array:
    kept = np.asarray(scratchpad.get("selected") if isinstance(scratchpad, dict) else None)
    whole = kept.ndim == 1 and kept.dtype.kind in "iu"
    if not (whole and np.array_equal(kept, np.intersect1d(kept, np.arange(n_features)))):
        raise step.fault('declares selects, so scratchpad["selected"] must be ascending positions.')
    return kept

"""What every model must do."""

from collections.abc import Iterator

import numpy as np

from mvpa.analysis.conformance import shortcuts
from mvpa.analysis.conformance.trial import Trial, answers_steadily, at_chance, guarded
from mvpa.plugin.contracts import Model
from mvpa.plugin.pipeline import Pipeline, checked_acts
from mvpa.subject.objects import Array


def check_model(model: Model, trial: Trial) -> Iterator[str]:
    """Yield the name of each check as the model passes it."""
    model = trial.settled(Pipeline((), model)).model
    (fit, held), inputs, targets = trial.split, trial.inputs, trial.targets

    def trained() -> object:
        return guarded(model, "train", model.train, inputs[fit], targets[fit], **model.settings)

    def acts(scratchpad: object, samples: Array) -> Array:
        answer = guarded(model, "test", lambda x: model.test(x, scratchpad), inputs[samples])
        return checked_acts(model, answer, (len(samples), *targets.shape[1:]))

    _, first = yield from answers_steadily(model, trained, acts, held)
    at_chance(model, trial, Pipeline((), model))
    yield "chance on noise"
    if model.acts_are == "probabilities" and trial.problem.classifies:
        if first.min() < 0 or not np.allclose(first.sum(axis=1), 1, rtol=0, atol=1e-5):
            raise model.fault("declares probabilities, but acts are negative or do not sum to 1.")
        yield "acts_are"
    yield from shortcuts.check_all(model, trial)

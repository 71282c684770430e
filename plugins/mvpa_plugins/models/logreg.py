"""Logistic regression: minimise C·(negative log-likelihood) + ½‖W‖².

On all but small problems conjugate gradients try first, and hand over to Newton's method unless
they can prove that they have arrived. The scratchpad holds ``weights`` (features × classes) and
``intercept``. Acts are posteriors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number, convergence
from mvpa_plugins.models.grids import inverse_penalties
from mvpa_plugins.models.logistic import Loss, posteriors
from mvpa_plugins.models.logreg_conjugate import Conjugate
from mvpa_plugins.models.logreg_newton import SMALL, Newton
from mvpa_plugins.models.span import working_bytes


def _fits(
    inputs: Any,
    targets: Array,
    values: Sequence[float],
    *,
    intercept: bool = True,
    multiclass: str = "multinomial",
    class_weight: str | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield a scratchpad for each C, starting each fit from the one before."""
    mvpa.check_option("multiclass", multiclass, ["multinomial", "ovr"])
    mvpa.check_option("intercept", intercept, [True, False])
    loss = Loss.of(targets, class_weight, each=multiclass == "ovr")
    # The usual two-class model has one vector of weights, which a softmax splits in halves.
    pair = len(loss.wanted) == 2
    sides = np.array([1.0, -1.0]) / (1 if loss.each else 2) if pair else np.ones(1)
    fitted = replace(loss, wanted=loss.wanted[:1], each=True) if pair else loss
    inputs = Samples.of(inputs)
    problem, small = (inputs, fitted, bool(intercept)), len(inputs) * min(inputs.shape) <= SMALL
    solver = Newton(*problem) if small else Conjugate(*problem)
    for C in values:
        penalty = 1 / check_number("logreg's C", C)
        converged = solver.minimise(penalty)
        if not converged and isinstance(solver, Conjugate):
            solver = Newton(*problem, start=solver)
            converged = solver.minimise(penalty)
        weights, offsets = solver.layer(
            *loss.widen(sides[:, None] * solver.weights, sides * solver.offsets)
        )
        learnt = {"weights": weights, "intercept": offsets, "multiclass": multiclass}
        yield learnt | convergence("logreg", converged, "Z-score the pattern, or lower C.")


def train(
    inputs: Any,
    targets: Array,
    *,
    C: float = 1.0,
    intercept: bool = True,
    multiclass: str = "multinomial",
    class_weight: str | None = None,
) -> dict[str, Any]:
    """Fit one softmax, or with ``multiclass="ovr"`` each class against the rest."""
    fits = _fits(
        inputs, targets, [C], intercept=intercept, multiclass=multiclass, class_weight=class_weight
    )
    return next(fits)


def walk(
    inputs: Any, targets: Array, test_inputs: Any, values: Sequence[float], **settings: Any
) -> Iterator[Array]:
    """Yield the acts for each C."""
    return (posteriors(test_inputs, fit) for fit in _fits(inputs, targets, values, **settings))


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``logreg``."""
    return [
        mvpa.Model(
            "logreg",
            train,
            posteriors,
            targets="categories",
            acts_are="probabilities",
            inner_products=True,
            working_bytes=working_bytes,
            path=mvpa.Path("C", inverse_penalties, walk),
        )
    ]

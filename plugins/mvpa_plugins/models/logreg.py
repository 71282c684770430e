"""Logistic regression: minimise C·(negative log-likelihood) + ½‖W‖².

The solver is Newton's method with conjugate gradients, in the span of the training samples. The
scratchpad holds ``weights`` (features × classes) and ``intercept``. Acts are posteriors.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number, convergence, inverse_penalties
from mvpa_plugins.models.logistic import Loss, posteriors
from mvpa_plugins.models.span import Span

#: The fit ends with a step that promises less than this share of the objective.
_TOLERANCE = 1e-9
_MOST_STEPS, _MOST_PRODUCTS = 300, 500


class _Newton:
    """Weights, classes × dimensions, that each call to `minimise` starts from and improves."""

    def __init__(self, coordinates: Array, loss: Loss, intercept: bool) -> None:
        n, self.rank = coordinates.shape
        # The intercept is one more dimension, of the same scale as the others.
        self.unit = float(np.sqrt(np.vdot(coordinates, coordinates) / max(n * self.rank, 1))) or 1.0
        self.design = np.column_stack([coordinates, np.full((n, int(intercept)), self.unit)])
        self.loss, self.weights = loss, np.zeros((len(loss.wanted), self.design.shape[1]))
        self.rough = (self.design / self.unit).astype(np.float32)
        self.inverse: Array | None = None
        self.products = 0

    def _precondition(self, probabilities: Array, penalties: Array) -> None:
        """Invert the classes' mean Hessian, if the products since last time have cost as much."""
        if self.products < 10 + 3 * self.rank / (4 + len(self.weights)):
            return
        spread = self.loss.costs * np.mean(probabilities * (1 - probabilities), axis=0)
        scaled = self.design * np.sqrt(spread)[:, None]
        hessian = scaled.T @ scaled
        hessian[np.diag_indices_from(hessian)] += penalties.max() + 1e-12 * hessian.diagonal()
        self.inverse, self.products = np.linalg.inv(hessian), 0

    def _curve(self, probabilities: Array, direction: Array) -> Array:
        """Return the product with the loss's Hessian; in float32 until the problem proves hard."""
        if self.inverse is not None:
            return np.asarray(
                self.loss.curve(probabilities, direction @ self.design.T) @ self.design
            )
        size = np.abs(direction).max()
        change = (self.rough @ (direction.T / size).astype(np.float32)).T
        bent = self.loss.curve(probabilities, change).astype(np.float32)
        return np.asarray((bent @ self.rough) * np.float64(size * self.unit**2))

    def _direction(self, gradient: Array, probabilities: Array, penalties: Array) -> Array:
        """Solve Newton's equations roughly, by conjugate gradients."""
        step, residual = np.zeros_like(gradient), -gradient
        direction, size, goal = step, 1.0, 0.0
        for _ in range(_MOST_PRODUCTS):
            eased = residual if self.inverse is None else residual @ self.inverse
            before, size = size, float(np.vdot(residual, eased))
            goal = goal or 0.01 * size
            if size <= goal:
                break
            direction = eased + size / before * direction
            curved = self._curve(probabilities, direction) + penalties * direction
            curvature = np.vdot(direction, curved)
            if curvature <= 0:
                break
            step, residual = (
                step + size / curvature * direction,
                residual - size / curvature * curved,
            )
            self.products += 1
        return step

    def minimise(self, penalty: float) -> bool:
        """Minimise the loss + ½·penalty·‖weights‖², and return whether that converged."""
        penalties = penalty * (np.arange(self.design.shape[1]) < self.rank)
        logits = self.weights @ self.design.T

        def evaluate(weights: Array, logits: Array) -> tuple[float, Array, Array]:
            value, errors, probabilities = self.loss(logits)
            return value + float(np.sum(weights**2 @ penalties)) / 2, errors, probabilities

        value, errors, probabilities = evaluate(self.weights, logits)
        for _ in range(_MOST_STEPS):
            gradient = errors @ self.design + penalties * self.weights
            self._precondition(probabilities, penalties)
            step = self._direction(gradient, probabilities, penalties)
            promise = -np.vdot(gradient, step)
            if promise <= _TOLERANCE * value:
                self.weights = self.weights + step
                return True
            change, length = step @ self.design.T, 1.0
            best = evaluate(self.weights + step, logits + change)
            while not best[0] <= value - 1e-4 * length * promise:
                length /= 2
                if length < 1e-12:
                    return False
                best = evaluate(self.weights + length * step, logits + length * change)
            # Where classes are far apart, Newton's steps fall short.
            while length >= 1 and value - best[0] > 0.55 * promise:
                trial = evaluate(self.weights + 2 * length * step, logits + 2 * length * change)
                if not trial[0] < best[0]:
                    break
                best, length = trial, 2 * length
            self.weights, logits = self.weights + length * step, logits + length * change
            value, errors, probabilities = best
        return False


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
    span = Span(Samples.of(inputs), centre=bool(intercept))
    newton = _Newton(span.coordinates, loss, intercept)
    # The usual two-class model has one vector of weights, which a softmax splits in halves.
    factor = 2 if len(loss.wanted) == 2 and not loss.each else 1
    for C in values:
        converged = newton.minimise(factor / check_number("logreg's C", C))
        own, offsets = np.hsplit(newton.weights, [newton.rank])
        weights, offsets = span.layer(*loss.widen(own, newton.unit * offsets.sum(axis=1)))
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
            path=mvpa.Path("C", inverse_penalties, walk),
        )
    ]

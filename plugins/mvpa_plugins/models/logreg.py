"""Logistic regression: minimise C·(negative log-likelihood) + ½‖W‖².

The solver is Newton's method with conjugate gradients, in the span of the training samples. The
scratchpad holds ``weights`` (features × classes) and ``intercept``. Acts are posteriors.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number, convergence, inverse_penalties
from mvpa_plugins.models.logistic import Loss, posteriors
from mvpa_plugins.models.span import Span, working_bytes

#: The fit ends with a step that promises less than this share of the objective.
_TOLERANCE, _ROUGH_TOLERANCE = 1e-9, 1e-7
_MOST_ROUGH_STEPS, _MOST_STEPS, _MOST_PRODUCTS = 30, 300, 500


class _Design:
    """Samples × dimensions, with the intercept as one more dimension of the same scale.

    Rough products are of float32 values, scaled to stay clear of underflow.
    """

    def __init__(self, coordinates: Array, intercept: bool) -> None:
        self.values, self.rank = coordinates, coordinates.shape[1]
        self.unit = (
            float(np.sqrt(np.vdot(coordinates, coordinates) / (coordinates.size or 1))) or 1.0
        )
        self.constant = self.unit * intercept
        self.rough = np.empty((len(coordinates), self.rank + 1), np.float32)
        np.multiply(coordinates, 1 / self.unit, out=self.rough[:, :-1], casting="same_kind")
        self.rough[:, -1] = intercept

    def forth(self, weights: Array, rough: bool) -> Array:
        """Return classes × samples."""
        if not rough:
            return np.asarray(weights[:, :-1] @ self.values.T + self.constant * weights[:, -1:])
        return np.asarray((weights * self.unit).astype(np.float32) @ self.rough.T)

    def back(self, errors: Array, rough: bool) -> Array:
        """Return classes × dimensions."""
        if not rough:
            return np.column_stack([errors @ self.values, self.constant * errors.sum(axis=1)])
        return np.asarray(
            (errors.astype(np.float32, copy=False) @ self.rough) * np.float64(self.unit)
        )

    def scatter(self, weights: Array) -> Array:
        """Return the weighted sum of the samples' outer products."""
        total = np.zeros((self.rank + 1, self.rank + 1))
        for start in range(0, len(weights), 4096):
            rows = self.values[start : start + 4096]
            rows = np.column_stack([rows, np.full(len(rows), self.constant)])
            rows *= np.sqrt(weights[start : start + 4096])[:, None]
            total += rows.T @ rows
        return total


class _Newton:
    """Weights, classes × dimensions, that each call to `minimise` starts from and improves."""

    def __init__(self, design: _Design, loss: Loss) -> None:
        self.design, self.loss = design, loss
        self.weights = np.zeros((len(loss.wanted), design.rank + 1))
        self.inverse: Array | None = None
        self.products = 0

    def _precondition(self, probabilities: Array, penalty: float) -> None:
        """Invert the classes' mean Hessian, if the products since last time have cost as much."""
        if self.products < 10 + 3 * self.design.rank / (4 + len(self.weights)):
            return
        spread = self.loss.costs * np.mean(probabilities * (1 - probabilities), axis=0)
        hessian = self.design.scatter(spread)
        hessian[np.diag_indices_from(hessian)] += penalty + 1e-12 * hessian.diagonal()
        self.inverse, self.products = np.linalg.inv(hessian), 0

    def _curve(self, probabilities: Array) -> Callable[[Array], Array]:
        """Return the product with the loss's Hessian; in float32 until the problem proves hard."""
        design, rough = self.design, self.inverse is None
        bend = self.loss.curve(probabilities, np.float32 if rough else np.float64)

        def product(direction: Array) -> Array:
            size = np.abs(direction).max() * design.unit
            return np.asarray(
                design.back(bend(design.forth(direction / size, rough)), rough) * size
            )

        return product

    def _direction(
        self, gradient: Array, probabilities: Array, penalties: Array, share: float
    ) -> Array:
        """Solve Newton's equations by conjugate gradients, to a `share` of the squared residual."""
        step, residual, curve = np.zeros_like(gradient), -gradient, self._curve(probabilities)
        direction, size, goal = step, 1.0, 0.0
        for _ in range(_MOST_PRODUCTS):
            eased = residual if self.inverse is None else residual @ self.inverse
            before, size = size, float(np.vdot(residual, eased))
            goal = goal or share * size
            if size <= goal:
                break
            direction = eased + size / before * direction
            curved = curve(direction) + penalties * direction
            curvature = np.vdot(direction, curved)
            if curvature <= 0:
                break
            step += size / curvature * direction
            residual -= size / curvature * curved
            self.products += 1
        return step

    def minimise(self, penalty: float) -> bool:
        """Minimise the loss + ½·penalty·‖weights‖², and return whether that converged."""
        self._descend(penalty, rough=True)
        return self._descend(penalty, rough=False)

    def _descend(self, penalty: float, rough: bool) -> bool:
        """Take Newton's steps; if `rough`, loose ones in float32, and only as a head start."""
        design = self.design
        penalties = penalty * (np.arange(design.rank + 1) < design.rank)
        logits = design.forth(self.weights, rough).astype(np.float64)

        def evaluate(weights: Array, logits: Array) -> tuple[float, Array, Array]:
            value, errors, probabilities = self.loss(logits)
            return value + float(np.sum(weights**2 @ penalties)) / 2, errors, probabilities

        value, errors, probabilities = evaluate(self.weights, logits)
        for _ in range(_MOST_ROUGH_STEPS if rough else _MOST_STEPS):
            self._precondition(probabilities, penalty)
            if rough and self.inverse is not None:
                break
            gradient = design.back(errors, rough) + penalties * self.weights
            step = self._direction(gradient, probabilities, penalties, 0.03 if rough else 0.01)
            promise = -np.vdot(gradient, step)
            if promise <= (_ROUGH_TOLERANCE if rough else _TOLERANCE) * value:
                self.weights = self.weights + step
                return True
            change, length = design.forth(step, rough), 1.0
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
    # The usual two-class model has one vector of weights, which a softmax splits in halves.
    pair = len(loss.wanted) == 2
    sides = np.array([[1.0], [-1.0]]) / (1 if loss.each else 2) if pair else 1.0
    design = _Design(span.coordinates, intercept)
    newton = _Newton(design, replace(loss, wanted=loss.wanted[:1], each=True) if pair else loss)
    for C in values:
        converged = newton.minimise(1 / check_number("logreg's C", C))
        own = sides * newton.weights
        weights, offsets = span.layer(*loss.widen(own[:, :-1], design.constant * own[:, -1]))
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

"""The sure way to logistic regression's minimum: Newton's method, in float64.

It works in the span of the training samples, so neither repeated samples nor features of very
different scales cost it digits.
"""

import numpy as np

from mvpa import Array, Samples
from mvpa_plugins.models.logistic import Loss
from mvpa_plugins.models.logreg_conjugate import Conjugate
from mvpa_plugins.models.span import Span

#: The fit ends with a step that promises less than this share of the objective.
_TOLERANCE = 1e-12
_MOST_STEPS, _MOST_PRODUCTS = 300, 500
#: With this few coordinates a Hessian costs less than the calls that it saves.
SMALL = 6000


class Newton:
    """Weights and offsets, which each call to `minimise` starts from and improves.

    They start from 0, or where `start` gave up. The intercept is one more dimension, of the
    others' scale.
    """

    def __init__(
        self, inputs: Samples, loss: Loss, intercept: bool, start: Conjugate | None = None
    ) -> None:
        self.span, self.loss = Span(inputs, centre=intercept), loss
        self.layer, self.values = self.span.layer, self.span.coordinates
        self.unit = float(np.sqrt(np.vdot(self.values, self.values) / (self.values.size or 1))) or 1
        self.constant = self.unit * intercept
        self.parameters = np.zeros((len(loss.wanted), self.values.shape[1] + 1))
        if start is not None:
            weights = start.weights @ self.values if self.span.wide else start.weights
            self.parameters = np.column_stack([weights, start.offsets / self.unit])
        self.inverse: Array | None = None
        self.products = 0

    @property
    def weights(self) -> Array:
        """Classes × dimensions."""
        return self.parameters[:, :-1]

    @property
    def offsets(self) -> Array:
        """One for each class."""
        return self.constant * self.parameters[:, -1]

    def _forth(self, parameters: Array) -> Array:
        return np.asarray(parameters[:, :-1] @ self.values.T + self.constant * parameters[:, -1:])

    def _back(self, errors: Array) -> Array:
        return np.column_stack([errors @ self.values, self.constant * errors.sum(axis=1)])

    def _precondition(self, probabilities: Array, penalty: float) -> None:
        """Invert the classes' mean Hessian, if the products since last time have cost as much."""
        k, size = self.parameters.shape
        if self.values.size > SMALL and self.products < 10 + 3 * size / (4 + k):
            return
        roots = np.sqrt(self.loss.costs * np.mean(probabilities * (1 - probabilities), axis=0))
        hessian = np.zeros((size, size))
        for start in range(0, len(roots), 4096):
            rows = self.values[start : start + 4096]
            rows = np.column_stack([rows, np.full(len(rows), self.constant)])
            rows *= roots[start : start + 4096, None]
            hessian += rows.T @ rows
        hessian[np.diag_indices(size)] += penalty + 1e-12 * hessian.diagonal()
        self.inverse, self.products = np.linalg.inv(hessian), 0

    def _direction(self, gradient: Array, probabilities: Array, penalties: Array) -> Array:
        """Solve Newton's equations by conjugate gradients, to a tenth of the residual."""
        step, residual = np.zeros_like(gradient), -gradient
        direction, size, goal = step, 1.0, 0.0
        for _ in range(_MOST_PRODUCTS):
            eased = residual if self.inverse is None else residual @ self.inverse
            before, size = size, float(np.vdot(residual, eased))
            goal = goal or 0.01 * size
            if size <= goal:
                break
            direction = eased + size / before * direction
            curved = self._back(self.loss.curve(probabilities, self._forth(direction)))
            curved += penalties * direction
            curvature = np.vdot(direction, curved)
            if curvature <= 0:
                break
            step += size / curvature * direction
            residual -= size / curvature * curved
            self.products += 1
        return step

    def minimise(self, penalty: float) -> bool:
        """Minimise the loss + ½·penalty·‖weights‖², and return whether that converged."""
        penalties = np.append(np.full(self.values.shape[1], penalty), 0)
        logits = self._forth(self.parameters)

        def evaluate(parameters: Array, logits: Array) -> tuple[float, Array, Array]:
            value, errors, probabilities = self.loss(logits)
            return value + float(np.sum(parameters**2 @ penalties)) / 2, errors, probabilities

        value, errors, probabilities = evaluate(self.parameters, logits)
        for _ in range(_MOST_STEPS):
            self._precondition(probabilities, penalty)
            at = self.parameters
            gradient = self._back(errors) + penalties * at
            step = self._direction(gradient, probabilities, penalties)
            promise = -np.vdot(gradient, step)
            if promise <= _TOLERANCE * value:
                self.parameters = at + step
                return True
            change, length = self._forth(step), 1.0
            best = evaluate(at + step, logits + change)
            while not best[0] <= value - 1e-4 * length * promise:
                length /= 2
                if length < 1e-12:
                    return False
                best = evaluate(at + length * step, logits + length * change)
            # Where classes are far apart, Newton's steps fall short.
            while length >= 1 and value - best[0] > 0.55 * promise:
                trial = evaluate(at + 2 * length * step, logits + 2 * length * change)
                if not trial[0] < best[0]:
                    break
                best, length = trial, 2 * length
            self.parameters, logits = at + length * step, logits + length * change
            value, errors, probabilities = best
        return False

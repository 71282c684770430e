"""A quadratic model of the softmax loss over some weights, and its minimum with an L1 penalty."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dger

from mvpa import Array
from mvpa_plugins.models._smlr import descend
from mvpa_plugins.models.logistic import Loss

#: Coordinate descent is extrapolated from this many sweeps at a time.
_SWEEPS = 8
_MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The model about the weights `start`. The other attributes are as `descend` takes them."""

    design: Array
    probabilities: Array
    loss: Loss
    classes: Array
    features: Array
    terms: Array
    start: Array

    def _value(self, weights: Array, change: Array) -> float:
        linear = self.terms[0] @ (weights - self.start) + self.terms[2] @ np.abs(weights)
        return float(linear + self.loss.bend(self.probabilities, change) / 2)

    def _change(self, weights: Array) -> Array:
        moves = np.zeros((len(self.probabilities), len(self.design)))
        moves[self.classes, self.features] = weights - self.start
        return np.asarray(moves @ self.design)

    def _extrapolated(self, trail: Array) -> Array:
        """Return Anderson's guess at where some sweeps are heading."""
        moves = np.diff(trail, axis=0) * np.sqrt(self.terms[1])
        overlaps = moves @ moves.T
        overlaps += (1e-12 * overlaps.trace() + 1e-300) * np.eye(_SWEEPS)
        mix = np.linalg.solve(overlaps / overlaps.trace(), np.ones(_SWEEPS))
        return np.asarray(mix / mix.sum() @ trail[1:])

    def _solved(self, weights: Array, change: Array) -> Array:
        """Minimise exactly over the weights that are not 0, dropping each that reaches 0."""
        live = np.flatnonzero(weights)
        classes, rows, own = self.classes[live], self.design[self.features[live]], weights[live]
        gradient, curvature, penalties, _ = self.terms[:, live]
        bent = self.loss.curve(self.probabilities, change)
        slopes = gradient + penalties * np.sign(own) + np.einsum("ij,ij->i", rows, bent[classes])
        rows *= np.sqrt(self.loss.costs)
        shared = rows * self.probabilities[classes]
        hessian = -(shared @ shared.T)
        for c in np.unique(classes):
            part = slice(*np.searchsorted(classes, [c, c + 1]))
            hessian[part, part] += shared[part] @ rows[part].T
        hessian[np.diag_indices(len(live))] = curvature * (1 + 1e-8)
        inverse = np.linalg.inv(hessian).T
        step = -slopes @ inverse
        for _ in live:
            crosses = (own * (own + step) < 0) & (penalties > 0)
            if not crosses.any():
                break
            first = np.flatnonzero(crosses)[np.argmin(-own[crosses] / step[crosses])]
            share, column = -own[first] / step[first], inverse[:, first].copy()
            own += share * step
            own[first] = 0
            step = (1 - share) * (step - column * step[first] / column[first])
            inverse = dger(-1 / column[first], column, column, a=inverse, overwrite_a=True)
            step[own == 0] = 0
        solved = np.zeros(len(weights))
        solved[live] = own + step
        return solved

    def minimise(self, goal: float) -> tuple[Array, Array]:
        """Return weights that breach optimality by `goal` at most, and the logits' change."""
        weights, change = self.start.copy(), np.zeros_like(self.probabilities)
        trail, swept = np.empty((_SWEEPS + 1, len(weights))), 0
        fixed = self.design, self.probabilities, self.loss.costs, self.classes, self.features
        for _ in range(_MOST_ROUNDS):
            trail[0], mean = weights, np.einsum("ij,ij->j", self.probabilities, change)
            for sweep in range(_SWEEPS):
                if descend(*fixed, self.terms, weights, change, mean) <= goal:
                    return weights, change
                trail[sweep + 1] = weights
            # Sweeps crawl where voxels are much alike. Once they have cost as much, solve.
            swept, live = swept + _SWEEPS * len(weights), np.count_nonzero(weights)
            if swept > live**2 * (0.04 + 0.1 * live / len(mean)) and 0 < live <= 3000:
                leap, swept = self._solved(weights, change), 0
            else:
                leap = self._extrapolated(trail)
            if self._value(leap, leapt := self._change(leap)) < self._value(weights, change):
                weights, change = leap, leapt
        return weights, change

"""A head start for a support vector machine with many more samples than features.

The active-set method needs a pivot for each support vector. Newton's method on the primal problem,
with the hinge's corner rounded off, places all but those near the margin in a few dozen steps.
"""

import numpy as np

from mvpa import Array
from mvpa_plugins.models._svm_dual import BETA, GRADIENT, HIGH, LOW, Machine, settle

_WIDTHS, _MOST_STEPS = (1.0, 0.2, 0.04, 0.008), 20
#: The Hessian is summed over this many samples at a time.
_BLOCK = 2048


def _rough_coefficients(data: Array, limits: Array) -> Array:
    signs, costs, weights = np.sign(limits), np.abs(limits), np.zeros(len(data) + 1)
    penalties = np.append(np.ones(len(data)), 1e-8 * costs.min())

    def objective(weights: Array, shortfalls: Array, width: float) -> tuple[float, Array]:
        shares = (shortfalls / width).clip(0, 1)
        losses = shares * (shortfalls - width * shares / 2)
        return float(penalties @ weights**2 / 2 + costs @ losses), shares

    shortfalls = np.ones(len(limits))
    for width in _WIDTHS:
        value, shares = objective(weights, shortfalls, width)
        for _ in range(_MOST_STEPS):
            beta = limits * shares
            gradient = penalties * weights - np.append(data @ beta, beta.sum())
            near = np.flatnonzero((shares > 0) & (shares < 1) if weights.any() else shares > 0)
            hessian = np.zeros((len(weights), len(weights)))
            for start in range(0, len(near), _BLOCK):
                some = near[start : start + _BLOCK]
                scaled = np.vstack([data.take(some, axis=1), np.ones(len(some))])
                scaled *= np.sqrt(costs[some] / width)
                hessian += scaled @ scaled.T
            hessian += np.diag(penalties + 1e-12 * hessian.diagonal())
            step = np.linalg.solve(hessian, -gradient)
            if -gradient @ step < 1e-10 * value:
                break
            change = signs * (step[:-1] @ data + step[-1])
            for length in 0.5 ** np.arange(50):
                moved = weights + length * step, shortfalls - length * change
                if (trial := objective(*moved, width))[0] < value:
                    (weights, shortfalls), (value, shares) = moved, trial
                    break
    return np.asarray(limits * shares)


def fit_tall_pair(data: Array, limits: Array, machine: Machine) -> tuple[float, bool]:
    """Solve for `data`, features × samples, whose y·C are `limits`; return as `settle` does."""
    beta, n = _rough_coefficients(data, limits), len(limits)
    # Whatever keeps Σβ from 0 is taken from the first samples of the heavier side.
    side = np.sign(beta.sum())
    heavier = np.maximum(side * beta, 0)
    beta -= side * np.clip(abs(beta.sum()) - (heavier.cumsum() - heavier), 0, heavier)
    machine.basis[0] = 0
    machine.state[BETA, :n], machine.state[GRADIENT, :n] = (
        beta,
        data @ beta @ data - np.sign(limits),
    )
    machine.state[LOW, :n], machine.state[HIGH, :n] = np.minimum(limits, 0), np.maximum(limits, 0)
    return settle(data, False, machine, n)

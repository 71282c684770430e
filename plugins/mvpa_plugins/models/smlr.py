"""Sparse multinomial logistic regression: minimise C·(negative log-likelihood) + ‖W‖₁.

Each step of the solver picks a working set of weights, and minimises a quadratic model of the loss
over them (a proximal Newton method). The scratchpad holds ``weights``
(features × classes, most of them 0) and ``intercept``. Acts are posteriors.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number, convergence
from mvpa_plugins.models.grids import half_decades
from mvpa_plugins.models.logistic import Loss, posteriors

#: No gradient may be further from its value at the optimum than this share of the penalty.
_TOLERANCE = 1e-5
_MOST_STEPS = 500


def _rows(inputs: Array, features: Array) -> Array:
    """Return some features as float64 rows; the one past the last is the intercept's."""
    rows = inputs.take(features, axis=1, mode="clip").T.astype(np.float64, order="C")
    rows[features == inputs.shape[1]] = 1
    return np.asarray(rows)


def _minimise(inputs: Array, loss: Loss, weights: Array, penalties: Array, scales: Array) -> bool:
    """Improve `weights`, classes × features, in place; return whether they converged."""
    from mvpa_plugins.models._smlr_model import Quadratic

    used = np.flatnonzero(weights.any(axis=0))
    logits = weights[:, used] @ _rows(inputs, used)
    value, errors, probabilities = loss(logits)
    for _ in range(_MOST_STEPS):
        # The data's own precision is enough to pick the working set.
        chosen = (weights != 0) | (penalties == 0)
        pulls = np.zeros(weights.shape)
        pulls[:, : inputs.shape[1]] = np.abs(errors.astype(inputs.dtype) @ inputs)
        waiting = np.flatnonzero(~chosen & (pulls > penalties))
        room = max(20 * len(weights), np.count_nonzero(chosen) // 2)
        chosen.flat[waiting[np.argsort(-pulls.flat[waiting], kind="stable")[:room]]] = True
        classes, features = np.divmod(np.flatnonzero(chosen), weights.shape[1])
        used, place = np.unique(features, return_inverse=True)
        rows, start = _rows(inputs, used), weights[chosen]
        gradient, own = (errors @ rows.T)[classes, place], penalties[features]
        breach = np.abs(gradient + own * np.sign(start)) - own * (start == 0)
        worst = np.max(breach / scales[features], initial=0)
        if worst <= _TOLERANCE:
            return True
        curvature = (loss.costs * probabilities * (1 - probabilities)) @ (rows * rows).T
        curvature += 1e-12 * curvature.max() + 1e-300
        terms = np.array([gradient, curvature[classes, place], own, scales[features]])
        goal = max(0.03 * worst, 0.3 * _TOLERANCE)
        end, change = Quadratic(rows, probabilities, loss, classes, place, terms, start).minimise(
            goal
        )
        before = value + terms[2] @ np.abs(start)
        for length in 0.5 ** np.arange(40):
            trial = end if length == 1 else start + length * (end - start)
            value, errors, probabilities = loss(logits + length * change)
            if value + terms[2] @ np.abs(trial) <= before * (1 + 1e-14):
                break
        else:
            return False
        weights[chosen], logits = trial, logits + length * change
    return False


def _fits(
    inputs: Array,
    targets: Array,
    values: Sequence[float],
    *,
    intercept: bool = True,
    class_weight: str | None = None,
) -> Iterator[dict[str, Any]]:
    """Yield a scratchpad for each C, starting each fit from the one before."""
    mvpa.check_option("intercept", intercept, [True, False])
    inputs, loss = inputs.reshape(len(inputs), -1), Loss.of(targets, class_weight)
    p, mean = (
        inputs.shape[1],
        inputs.mean(axis=0, dtype=np.float64).astype(inputs.dtype) * intercept,
    )
    inputs = inputs - mean
    weights, is_feature = np.zeros((len(loss.wanted), p + intercept)), np.arange(p + intercept) < p
    largest = float(max(inputs.max(), -inputs.min())) or 1.0
    for C in values:
        penalty = 1 / check_number("smlr's C", C)
        scales = np.where(is_feature, penalty, min(penalty / largest, 1.0))
        converged = _minimise(inputs, loss, weights, penalty * is_feature, scales)
        own, offsets = loss.widen(weights[:, :p], weights[:, p:].sum(axis=1))
        learnt = {"weights": own, "intercept": offsets - mean @ own}
        yield learnt | convergence("smlr", converged, "Z-score the pattern, or lower C.")


def train(
    inputs: Array,
    targets: Array,
    *,
    C: float = 1.0,
    intercept: bool = True,
    class_weight: str | None = None,
) -> dict[str, Any]:
    """Fit the model; the smaller C, the fewer weights."""
    return next(_fits(inputs, targets, [C], intercept=intercept, class_weight=class_weight))


def walk(
    inputs: Array, targets: Array, test_inputs: Array, values: Sequence[float], **settings: Any
) -> Iterator[Array]:
    """Yield the acts for each C."""
    return (posteriors(test_inputs, fit) for fit in _fits(inputs, targets, values, **settings))


def costs_to_try(inputs: Array, targets: Array, **settings: Any) -> list[float]:
    """Return rising values of C, from about the least that lets a weight in."""
    steepest = np.abs(
        Samples.of(inputs).sums(targets - targets.mean(axis=0, dtype=np.float64))
    ).max()
    return half_decades(1 / (steepest or 1.0), 0, 3.5)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``smlr``."""
    return [
        mvpa.Model(
            "smlr",
            train,
            posteriors,
            targets="categories",
            acts_are="probabilities",
            path=mvpa.Path("C", costs_to_try, walk),
        )
    ]

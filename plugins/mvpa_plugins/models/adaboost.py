"""Boosted decision stumps, by the SAMME rule of Zhu et al. (2009), as in scikit-learn.

Each round cuts one feature where the weighted Gini impurity is least, and then gives more weight
to the samples that this stump gets wrong. The scratchpad holds each stump's ``features``,
``thresholds``, ``guesses`` (at or below the threshold, and above) and ``says`` (the weight of its
vote). Acts are each class's share of the vote.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.models.classifier import check_number, class_weights, log_prior


def _orders(inputs: Array) -> Array:
    """Sort each feature once, in the form that `best_stump` takes."""
    orders = np.empty(inputs.shape[::-1], np.int32)
    size = max(2**17 // len(inputs), 16)
    for start in range(0, len(orders), size):
        values = np.ascontiguousarray(inputs[:, start : start + size].T)
        order = orders[start : start + size]
        order[:] = values.argsort(axis=1)
        values = np.sort(values, axis=1)
        np.invert(order[:, :-1], out=order[:, :-1], where=values[:, :-1] == values[:, 1:])
    return orders


def train(
    inputs: Array,
    targets: Array,
    *,
    rounds: int = 50,
    learning_rate: float = 1.0,
    class_weight: str | None = None,
) -> dict[str, Any]:
    """Fit up to `rounds` stumps; it ends early at one that is perfect, or no better than chance."""
    from mvpa_plugins.models._adaboost import best_stump

    rounds = mvpa.check_count("adaboost's rounds", rounds, 1)
    rate = check_number("adaboost's learning_rate", learning_rate)
    inputs = inputs.reshape(len(inputs), -1)
    labels, counts, orders = targets.argmax(axis=1), targets.sum(axis=0), _orders(inputs)
    weights, k = class_weights(counts, class_weight)[labels], np.count_nonzero(counts)
    features, thresholds, guesses, says = [], [], [], []
    for _ in range(rounds):
        weights = np.maximum(weights / weights.sum(), np.finfo(float).eps)
        feature, rank = best_stump(
            orders, labels, weights, weights @ targets, np.empty(len(counts))
        )
        if feature < 0:
            break
        values = inputs[:, feature].astype(np.float64)
        low, high = np.sort(values)[rank : rank + 2]
        threshold = min(low / 2 + high / 2, np.nextafter(high, low))
        above = values > threshold
        sides = np.array([(weights * side) @ targets for side in (~above, above)])
        # Of classes that weigh the same but for rounding, the first is guessed.
        guess = (sides >= (1 - 1e-12) * sides.max(axis=1, keepdims=True)).argmax(axis=1)
        wrong = guess[above.astype(int)] != labels
        error = weights @ wrong / weights.sum()
        if error > 1 - 1 / k - 1e-12:
            break
        features.append(feature)
        thresholds.append(threshold)
        guesses.append(guess)
        says.append(rate * np.log((1 - error) / error * (k - 1)) if error else 1.0)
        if not error:
            break
        weights = np.where(wrong, weights, weights * np.exp(-says[-1]))
    return {
        "features": np.array(features, dtype=int),
        "thresholds": np.array(thresholds),
        "guesses": np.array(guesses, dtype=int).reshape(-1, 2),
        "says": np.array(says),
        "absent": log_prior(counts, "uniform"),
    }


def _vote(inputs: Array, scratchpad: dict[str, Any], rounds: int | None) -> Array:
    features, thresholds, guesses, says = (
        scratchpad[key][:rounds] for key in ("features", "thresholds", "guesses", "says")
    )
    above = inputs.reshape(len(inputs), -1)[:, features] > thresholds
    shares = np.eye(len(scratchpad["absent"]))[guesses] * (says / says.sum())[:, None, None]
    return np.asarray(~above @ shares[:, 0] + above @ shares[:, 1] + scratchpad["absent"])


def test(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    """Return each class's share of the vote."""
    return _vote(inputs, scratchpad, None)


def walk(
    inputs: Array, targets: Array, test_inputs: Array, values: Sequence[int], **settings: Any
) -> Iterator[Array]:
    """Yield the acts after each number of rounds, from one fit."""
    longest = max(mvpa.check_count("adaboost's rounds", rounds, 1) for rounds in values)
    scratchpad = train(inputs, targets, rounds=longest, **settings)
    return (_vote(test_inputs, scratchpad, rounds) for rounds in values)


def lengths(inputs: Array, targets: Array, **settings: Any) -> list[int]:
    """Return numbers of rounds to tune over, the fewest first."""
    return [1, 3, 10, 20, 50, 100, 200, 400]


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``adaboost``."""
    path = mvpa.Path("rounds", lengths, walk)
    return [mvpa.Model("adaboost", train, test, targets="categories", path=path)]

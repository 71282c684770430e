"""Gaussian naive Bayes: each class has its own mean and variance in each feature.

Variances divide by n − 1. Evidence is added up as logarithms, so that thousands of features cannot
underflow. The scratchpad holds ``means`` and ``variances`` (classes × features) and ``log_prior``.
Acts are posteriors.
"""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import log_prior, softmax

#: No class's variance is taken to be less than this share of the feature's whole variance.
FLOOR = 1e-9


def train(inputs: Any, targets: Array, *, prior: str = "uniform") -> dict[str, Any]:
    """Find the means and variances; `prior` is "uniform" or "empirical"."""
    inputs, counts = Samples.of(inputs), targets.sum(axis=0, dtype=np.float64)
    sums = inputs.sums(targets, precise=True)
    squares = inputs.sums(targets, squared=True, precise=True)
    means = sums / np.maximum(counts, 1)[:, None]
    whole = (squares.sum(axis=0) - sums.sum(axis=0) ** 2 / len(inputs)) / len(inputs)
    variances = (squares - sums * means) / np.maximum(counts - 1, 1)[:, None]
    variances[counts < 2] = whole
    variances = np.where(whole > 0, np.maximum(variances, FLOOR * whole), 1.0)
    priors = log_prior(counts, prior)
    return {"means": means + inputs.origin, "variances": variances, "log_prior": priors}


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the posteriors."""
    means, variances = scratchpad["means"], scratchpad["variances"]
    values, means = np.asarray(inputs) - means[0], means - means[0]
    distances = values**2 @ (1 / variances).T - 2 * values @ (means / variances).T
    distances += np.sum(means**2 / variances + np.log(variances), axis=1)
    return softmax(scratchpad["log_prior"] - distances / 2)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``gnb``."""
    return [mvpa.Model("gnb", train, test, targets="categories", inner_products=True)]

"""Gaussian naive Bayes: each class has its own mean and variance in each feature.

Variances divide by n − 1. Evidence is added up as logarithms, so that thousands of features cannot
underflow. The scratchpad holds ``means`` and ``variances`` (classes × features) and ``log_prior``.
Acts are posteriors.
"""

from functools import partial
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import log_prior, softmax

#: No class's variance is taken to be less than this share of the feature's whole variance.
_FLOOR = 1e-9
#: Test samples meet the features in blocks of about this many values, which stay in the cache.
_BLOCK = 2**16


def train(inputs: Any, targets: Array, *, prior: str = "uniform") -> dict[str, Any]:
    """Find the means and variances; `prior` is "uniform" or "empirical".

    A class of one sample takes the variance of all the samples. A feature that is constant in
    training gets an infinite variance, and so has no say.
    """
    inputs, counts = Samples.of(inputs), targets.sum(axis=0, dtype=np.float64)
    means = inputs.sums(targets, precise=True)
    variances = inputs.sums(targets, squared=True, precise=True)
    scatter = variances.sum(axis=0) - means.sum(axis=0) ** 2 / len(inputs)
    whole = np.where(scatter > 1e-13 * inputs.magnitude(), scatter, np.inf) / max(
        len(inputs) - 1, 1
    )
    for mean, variance, count in zip(means, variances, counts, strict=True):
        mean /= max(count, 1)
        if count > 1:
            np.maximum((variance - count * mean**2) / (count - 1), _FLOOR * whole, out=variance)
        else:
            variance[:] = whole
    means += inputs.origin
    return {"means": means, "variances": variances, "log_prior": log_prior(counts, prior)}


def _log_variances(variances: Array) -> Array:
    logs = np.log(variances)
    logs[:, np.isinf(logs[0])] = 0
    return np.asarray(logs)


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the posteriors."""
    inputs, means = np.asarray(inputs).reshape(len(inputs), -1), scratchpad["means"]
    distances = np.zeros((len(inputs), len(means)))
    size = max(_BLOCK // len(inputs), 64)
    for start in range(0, inputs.shape[1], size):
        part = slice(start, start + size)
        variances, centre = scratchpad["variances"][:, part], means[0, part]
        values, offsets = inputs[:, part] - centre, means[:, part] - centre
        precisions = 1 / variances
        pulls = offsets * precisions
        distances += np.sum(offsets * pulls + _log_variances(variances), axis=1)
        distances -= 2 * (values @ pulls.T)
        distances += np.square(values, out=values) @ precisions.T
    return softmax(scratchpad["log_prior"] - distances / 2)


def _finish(priors: Array, distances: Array) -> Array:
    logits = distances.reshape(len(distances), len(priors), -1).transpose(1, 0, 2)
    logits = np.multiply(logits, -0.5, order="C")
    logits += priors[:, None, None]
    return softmax(logits, axis=0).transpose(1, 2, 0)


def evidence(inputs: Array, targets: Array, test_inputs: Array, **settings: Any) -> mvpa.Evidence:
    """Return −2 × each feature's log-likelihood of each class and test sample."""
    from mvpa_plugins.models._gnb import distances

    learnt = train(inputs, targets, **settings)
    means, variances = learnt["means"], learnt["variances"]
    values = np.ascontiguousarray(test_inputs.T)
    terms = np.empty((len(values), len(means), len(test_inputs)), values.dtype)
    distances(values, means, variances, _log_variances(variances), terms)
    return mvpa.Evidence(terms.reshape(len(terms), -1), partial(_finish, learnt["log_prior"]))


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``gnb``."""
    return [
        mvpa.Model(
            "gnb",
            train,
            test,
            targets="categories",
            acts_are="probabilities",
            inner_products=True,
            evidence=evidence,
        )
    ]

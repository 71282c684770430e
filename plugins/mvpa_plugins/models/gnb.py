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
from mvpa_plugins.models.linear_spheres import aligned

#: No class's variance is taken to be less than this share of the feature's whole variance.
_FLOOR = 1e-9
#: Test samples meet the features in blocks of about this many values, which stay in the cache.
_BLOCK, _WIDTH = 2**16, 2048
#: Neighbours share their voxels' terms, so a batch has many spheres, and this many terms at a time.
_SPHERES, _TERMS = 8192, 64
#: With more samples × classes than this, so many spheres would keep Ctrl-C waiting.
_MOST_TERMS = 2048


def _estimate(means: Array, variances: Array, counts: Array, magnitude: Array) -> None:
    """Turn the classes' sums and sums of squares into means and variances, in place."""
    n = counts.sum()
    scatter = variances.sum(axis=0) - means.sum(axis=0) ** 2 / n
    whole = np.where(scatter > 1e-13 * magnitude, scatter, np.inf) / max(n - 1, 1)
    floor = _FLOOR * whole
    for mean, variance, count in zip(means, variances, counts, strict=True):
        if count > 1:
            variance -= mean * mean * (1 / count)
            variance *= 1 / (count - 1)
            np.maximum(variance, floor, out=variance)
            mean /= count
        else:
            variance[:] = whole


def train(inputs: Any, targets: Array, *, prior: str = "uniform") -> dict[str, Any]:
    """Find the means and variances; `prior` is "uniform" or "empirical".

    A class of one sample takes the variance of all the samples. A feature that is constant in
    training gets an infinite variance, and so has no say.
    """
    inputs, counts = Samples.of(inputs), targets.sum(axis=0, dtype=np.float64)
    means = inputs.sums(targets, precise=True)
    variances = inputs.sums(targets, squared=True, precise=True)
    _estimate(means, variances, counts, inputs.magnitude())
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
    width = min(inputs.shape[1], _WIDTH)
    for start in range(0, inputs.shape[1], width):
        part = slice(start, start + width)
        variances, centre = scratchpad["variances"][:, part], means[0, part]
        offsets, precisions = means[:, part] - centre, 1 / variances
        pulls = offsets * precisions
        distances += np.sum(offsets * pulls + _log_variances(variances), axis=1)
        for first in range(0, len(inputs), _BLOCK // width):
            rows = slice(first, first + _BLOCK // width)
            values = inputs[rows, part].astype(np.float64)
            values -= centre
            distances[rows] -= 2 * (values @ pulls.T)
            distances[rows] += np.square(values, out=values) @ precisions.T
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
    terms = np.empty((len(values), len(means) * len(test_inputs)), values.dtype)
    distances(values, means, variances, _log_variances(variances), terms)
    return mvpa.Evidence(terms, partial(_finish, learnt["log_prior"]))


def _class_sums(one_hots: Array, rows: Array, origin: Array) -> Array:
    """Return sums and sums of squares, 2 × scrambles × classes × features."""
    sums = np.empty((2, one_hots[..., 0].size, len(rows)))
    weights, size = one_hots.reshape(sums.shape[1], -1), _BLOCK // rows.shape[1]
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        values = np.subtract(rows[part].T, origin[part], order="C")
        np.matmul(weights, values, out=sums[0, :, part])
        np.matmul(weights, np.square(values, out=values), out=sums[1, :, part])
    return sums.reshape(2, *one_hots.shape[:2], -1)


def batch(batch: mvpa.Batch, *, prior: str = "uniform") -> Array | None:
    """Return guesses under several scrambles, in a third of the time that evidence takes."""
    labels, k, n = batch.labels, batch.n_outputs, batch.inputs.shape[1]
    if labels is None or not batch.guesses_suffice or len(labels) < 2 or n * k > _MOST_TERMS:
        return None
    from mvpa_plugins.models._gnb import distances, nearest

    first = batch.members.min()
    rows, members = batch.inputs[first : batch.members.max() + 1], batch.members - first
    one_hots, origin = np.eye(k)[labels].swapaxes(1, 2), rows[:, 0].astype(np.float64)
    whole = _class_sums(one_hots, rows, origin)
    magnitude, width = whole[1, 0].sum(axis=0), _TERMS * -(-k // _TERMS)
    terms, answers = aligned(np.broadcast_to(0, (len(rows), width)), rows.dtype), []
    for fit, held in batch.splits:
        out = np.setdiff1d(range(n), fit)
        sums = _class_sums(one_hots[..., out], rows.take(out, axis=1), origin)
        np.subtract(whole, sums, out=sums)
        tests = [rows.take(p, axis=1) for p in np.split(held, range(0, len(held), width // k)[1:])]
        found = [np.empty((len(labels), len(batch.starts) - 1, len(t.T)), np.int16) for t in tests]
        for scramble, counts in enumerate(one_hots[..., fit].sum(axis=2)):
            means, variances = sums[:, scramble]
            _estimate(means, variances, counts, magnitude)
            means += origin
            logs, priors = _log_variances(variances), log_prior(counts, prior)
            for tested, guesses in zip(tests, found, strict=True):
                distances(tested, means, variances, logs, terms)
                nearest(terms, batch.starts, members, priors, guesses[scramble])
        answers += found
    return np.concatenate(answers, axis=2).swapaxes(0, 1)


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
            batch=batch,
            batch_scrambles=4,
            batch_spheres=_SPHERES,
        )
    ]

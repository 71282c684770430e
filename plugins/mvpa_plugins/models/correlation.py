"""Guess the class whose mean pattern, or whose nearest sample, correlates best with the test.

Acts are Pearson's r across features. A flat pattern correlates 0 with everything, and a class that
was not trained on gets −∞.

With ``match="mean"`` the scratchpad holds ``means`` (classes × features), and ``weights``
(features × classes) and ``intercept``, which give r times the test pattern's length. With
``match="nearest"`` it holds the training ``samples`` and their ``labels``.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import log_prior

#: All pairs of this many samples are correlated at once.
_FEW = 2000
#: A Gram matrix for each sphere pays from this many scrambles on, and up to this many samples.
_MANY_SCRAMBLES, _SHORT = 16, 256


def _reciprocal(scatter: Array, squares: Array) -> Array:
    """Return 1 / √scatter, or 0 where the scatter is only the rounding of the squares."""
    return np.asarray(1 / np.sqrt(np.where(scatter > 1e-13 * squares, scatter, np.inf)))


def _moments(rows: Array) -> Array:
    """Return each row's mean, and the reciprocal of its length about that."""
    means = rows.mean(axis=1)
    rows = rows - means[:, None]
    scatter = np.einsum("ij,ij->i", rows, rows)
    return np.column_stack([means, _reciprocal(scatter, scatter + rows.shape[1] * means**2)])


def _unit(rows: Array) -> Array:
    moments = _moments(rows)
    return np.asarray((rows - moments[:, :1]) * moments[:, 1:])


def _products(samples: Samples, other: Samples, means: Array, other_means: Array) -> Array:
    """Return inner products, other × samples, with each pattern less its own mean."""
    offsets = samples.shape[1] * np.outer(other_means, means)
    return np.asarray(samples.gram(other, centre=False, precise=True) - offsets)


def _best_of_each(r: Array, labels: Array, n_classes: int) -> Array:
    return np.stack([r[:, labels == c].max(axis=1, initial=-np.inf) for c in range(n_classes)], 1)


def _means(inputs: Samples, targets: Array) -> Array:
    counts = np.maximum(targets.sum(axis=0), 1)
    return np.asarray(inputs.sums(targets, precise=True) / counts[:, None] + inputs.origin)


def train(inputs: Any, targets: Array, *, match: str = "mean") -> dict[str, Any]:
    """Keep the class means or, with ``match="nearest"``, all the samples."""
    mvpa.check_option("match", match, ["mean", "nearest"])
    inputs, absent = Samples.of(inputs), log_prior(targets.sum(axis=0), "uniform")
    if match == "nearest":
        return {"samples": inputs, "labels": targets.argmax(axis=1), "n_classes": len(absent)}
    means = _means(inputs, targets)
    return {"means": means, "weights": _unit(means).T, "intercept": absent}


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return each class's correlation."""
    inputs = Samples.of(inputs)
    if "weights" in scratchpad:
        scaled = (inputs @ scratchpad["weights"]) * inputs.each(_moments)[:, 1:]
        return np.asarray(scaled + scratchpad["intercept"])
    samples, acts = Samples.of(scratchpad["samples"]), []
    (means, scales), moments = samples.each(_moments).T, inputs.each(_moments)
    n_parts = min(len(inputs), 1 + len(inputs) * len(samples) // _FEW**2)
    for part in np.array_split(np.arange(len(inputs)), n_parts):
        r = _products(samples, inputs[part], means, moments[part, 0]) * scales * moments[part, 1:]
        acts.append(_best_of_each(r, scratchpad["labels"], scratchpad["n_classes"]))
    return np.concatenate(acts)


def _finish_hat(level: float, acts: Array, products: Array, counts: Array) -> Array:
    scales = _reciprocal(products.diagonal(0, -2, -1), level * counts**2)
    return np.asarray(acts * scales[:, None] + log_prior(counts, "uniform")[:, None])


def smoother(
    inputs: Samples, test_inputs: Samples, n_classes: int, *, match: str = "mean"
) -> mvpa.Hat | None:
    """Return the fold's hat matrix, whose last step divides by each class sum's length."""
    if match != "mean":
        return None
    (n, p), means = inputs.shape, inputs.each(_moments)[:, :1]
    if p <= n:
        right = (np.asarray(inputs).reshape(n, p) - means).T
        left = _unit(np.asarray(test_inputs, dtype=np.float64).reshape(-1, p))
    else:
        from scipy.linalg import solve_triangular

        gram = _products(inputs, inputs, means, means)
        # Samples may repeat, so the diagonal is raised by a little more than its rounding.
        gram[np.diag_indices(n)] += 1e-12 * np.max(gram.diagonal() + p * means[:, 0] ** 2) + 1e-300
        right = np.linalg.cholesky(gram).T
        moments = test_inputs.each(_moments)
        products = _products(inputs, test_inputs, means, moments[:, 0])
        left = solve_triangular(right, products.T, trans="T").T * moments[:, 1:]
    return mvpa.Hat(right, left, partial(_finish_hat, p * float(np.mean(means**2))))


def _finish_sums(absent: Array, n: int, sums: Array) -> Array:
    k = len(absent)
    sums = np.ascontiguousarray(sums.T)
    products, totals, squares, count = np.split(sums, np.cumsum([k * n, k + n, k + n]))
    scales = _reciprocal(squares - totals**2 / count, squares)
    r = products.reshape(k, n, -1)
    r -= (totals[:k] / count)[:, None] * totals[k:]
    r *= scales[:k, None]
    r *= scales[k:]
    r += absent[:, None, None]
    return r.T


def evidence(
    inputs: Array, targets: Array, test_inputs: Array, *, match: str = "mean"
) -> mvpa.Evidence | None:
    """Return each feature's part in the sums that r is made of."""
    if match != "mean":
        return None
    # In float32, raw BOLD's offset would leave nothing of the differences between classes.
    both = np.hstack([_means(Samples.of(inputs), targets).T, test_inputs.T], dtype=np.float64)
    (n, p), k = test_inputs.shape, targets.shape[1]
    terms = np.empty((p, k * n + 2 * (k + n) + 1))
    products, values, squares, count = np.split(terms, np.cumsum([k * n, k + n, k + n]), axis=1)
    np.einsum("fc,ft->fct", both[:, :k], both[:, k:], out=products.reshape(p, k, n))
    values[:], squares[:], count[:] = both, both**2, 1
    return mvpa.Evidence(terms, partial(_finish_sums, log_prior(targets.sum(axis=0), "uniform"), n))


def _guesses_by_means(batch: mvpa.Batch) -> Array | None:
    """Form each sphere's Gram matrix once, if that beats evidence for each scramble."""
    labels, n = batch.labels, batch.inputs.shape[1]
    if labels is None or not batch.guesses_suffice or len(labels) < _MANY_SCRAMBLES or n > _SHORT:
        return None
    if (key := "correlation outs") not in batch.shared:
        each = [np.r_[held, np.setdiff1d(range(n), np.r_[fit, held])] for fit, held in batch.splits]
        sizes = np.array([len(out) for out in each])
        starts = np.cumsum(sizes) - sizes
        tested = starts + [len(held) for _, held in batch.splits]
        batch.shared[key] = np.concatenate(each), np.column_stack([starts, tested, starts + sizes])
    outs, bounds = batch.shared[key]
    if np.sum((bounds[:, 2] - bounds[:, 0]) ** 2) > 2 * n**2:
        return None
    from mvpa_plugins.models._correlation import guess

    shape = len(batch.starts) - 1, len(labels), np.sum(bounds[:, 1] - bounds[:, 0])
    answers = np.zeros(shape, np.int16)
    for answer, (start, stop) in zip(answers, pairwise(batch.starts), strict=True):
        values = batch.inputs[batch.members[start:stop]].astype(np.float64)
        values -= values.mean(axis=0)
        guess(values.T @ values, labels, batch.n_outputs, outs, bounds, answer)
    return answers


def batch(batch: mvpa.Batch, *, match: str = "mean") -> Array | None:
    """Find the products of a sphere's samples once, for all scrambles."""
    if match == "mean":
        return _guesses_by_means(batch)
    labels, n = batch.labels, batch.inputs.shape[1]
    if match != "nearest" or labels is None or n > _FEW:
        return None
    tested = np.concatenate([held for _, held in batch.splits])
    barred = np.full((len(batch.splits), n), -np.inf)
    for fold, (fit, _) in enumerate(batch.splits):
        barred[fold, fit] = 0
    barred = np.repeat(barred, [len(held) for _, held in batch.splits], axis=0)
    answers: list[Any] = []
    for start, stop in pairwise(batch.starts):
        units = _unit(batch.inputs[batch.members[start:stop]].T.astype(np.float64))
        r = units[tested] @ units.T + barred
        if batch.guesses_suffice:
            answers.append(labels[:, r.argmax(axis=1)])
        else:
            answers.append([_best_of_each(r, codes, batch.n_outputs) for codes in labels])
    return np.array(answers)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``correlation``."""
    return [
        mvpa.Model(
            "correlation",
            train,
            test,
            targets="categories",
            inner_products=True,
            smoother=smoother,
            evidence=evidence,
            batch=batch,
            batch_scrambles=256,
        )
    ]

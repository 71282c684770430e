"""Support vector machines with curved kernels, solved by scikit-learn's libsvm."""

from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from sklearn.svm import SVC

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number
from mvpa_plugins.models.grids import power

_TOLERANCE = 1e-5


def _squared_lengths(samples: Samples, point: Array) -> Array:
    rows = np.asarray(samples, dtype=np.float64) - point
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _kernel(support: Samples, other: Samples | None, shape: dict[str, Any]) -> Array:
    """Return the kernel, other samples × support."""
    if shape["kernel"] != "rbf":
        products = shape["gamma"] * support.gram(other, centre=False, precise=True) + shape["coef0"]
        return np.asarray(
            products ** shape["degree"] if shape["kernel"] == "poly" else np.tanh(products)
        )
    products = support.gram(other, precise=True)
    if other is None:
        own = theirs = products.diagonal()
    else:
        own, theirs = shape["lengths"], _squared_lengths(other, support.mean())
    return np.asarray(np.exp(-shape["gamma"] * (own + theirs[:, None] - 2 * products).clip(min=0)))


def _gamma(inputs: Samples, gamma: float | str) -> float:
    if not isinstance(gamma, str):
        return check_number("svm's gamma", gamma)
    mvpa.check_option("gamma", gamma, ["scale", "auto"])
    p = inputs.shape[1]
    return 1 / p if gamma == "auto" else float(1 / (power(inputs) + p * inputs.mean().var()))


def train(
    inputs: Samples,
    labels: Array,
    costs: Array,
    kernel: str,
    gamma: float | str,
    degree: int,
    coef0: float,
) -> dict[str, Any]:
    """Return the scratchpad, and whether libsvm converged under ``"converged"``."""
    if not (isinstance(coef0, Real) and np.isfinite(coef0)):
        raise mvpa.InputError(f"svm's coef0 must be a number, not {coef0!r}.")
    degree = mvpa.check_count("svm's degree", degree, 1)
    shape = {"kernel": kernel, "gamma": _gamma(inputs, gamma), "degree": degree, "coef0": coef0}
    (n, p), classes = inputs.shape, np.flatnonzero(costs).tolist()
    pairs = list(combinations(range(len(costs)), 2))
    coefficients, offsets, converged = np.zeros((n, len(pairs))), np.zeros(len(pairs)), True
    if len(classes) > 1:
        weights = {c: costs[c] for c in classes}
        machine = SVC(tol=_TOLERANCE, class_weight=weights, max_iter=10**7, **shape)
        if n <= 2 * p:
            machine.set_params(kernel="precomputed").fit(_kernel(inputs, None, shape), labels)
        else:
            machine.fit(np.asarray(inputs) - inputs.mean() * (kernel == "rbf"), labels)
        # With two classes, scikit-learn counts the second as positive.
        sign, owners = -1 if len(classes) == 2 else 1, labels[machine.support_]
        for (i, j), offset in zip(
            combinations(range(len(classes)), 2), machine.intercept_, strict=True
        ):
            pair = pairs.index((classes[i], classes[j]))
            offsets[pair] = sign * offset
            for own, row in ((classes[i], j - 1), (classes[j], i)):
                members = owners == own
                coefficients[machine.support_[members], pair] = (
                    sign * machine.dual_coef_[row, members]
                )
        converged = machine.fit_status_ == 0
    used = np.flatnonzero(coefficients.any(axis=1)) if len(classes) > 1 else np.arange(1)
    support = inputs[used]
    if kernel == "rbf":
        wide = n <= 2 * p
        shape["lengths"] = (
            support.gram(precise=True).diagonal().copy()
            if wide
            else _squared_lengths(support, support.mean())
        )
    learnt = {"support": support, "coefficients": coefficients[used], "pair_intercept": offsets}
    return {**learnt, **shape, "converged": converged}


def products(inputs: Samples, scratchpad: dict[str, Any]) -> Array:
    """Return the decisions but for their intercepts, samples × pairs."""
    support = Samples.of(scratchpad["support"])
    n_parts = min(len(inputs), 1 + len(inputs) * len(support) // 2**22)
    parts = np.array_split(np.arange(len(inputs)), n_parts)
    return np.concatenate(
        [_kernel(support, inputs[part], scratchpad) @ scratchpad["coefficients"] for part in parts]
    )

"""Ridge regression: minimise ‖Y − XW − b‖² + α‖W‖².

X is samples × features and Y samples × outputs; categories are regressed on as 0 and 1. The
scratchpad holds ``weights`` (features × outputs) and ``intercept``.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.ridge_system import RidgeSystem, linear_acts


def _checked(alpha: Any) -> Array:
    alphas = np.asarray(alpha)
    if alphas.dtype.kind not in "iuf" or not (np.isfinite(alphas) & (alphas >= 0)).all():
        raise mvpa.InputError(f"ridge's alpha must be a number of 0 or more, not {alpha!r}.")
    return alphas.astype(np.float64)


def train(
    inputs: Any, targets: Array, *, alpha: float | Array = 1.0, intercept: bool = True
) -> dict[str, Any]:
    """Fit with one penalty, or with one for each output; the intercept is never penalised."""
    inputs, alphas = Samples.of(inputs), _checked(alpha)
    shape, targets = targets.shape[1:], targets.reshape(len(targets), -1)
    system = RidgeSystem(inputs, intercept)
    if alphas.ndim == 0:
        solution = system.factorise(float(alphas)).solve(system.right_side(targets))
    elif alphas.shape == targets.shape[1:]:
        values, vectors = system.spectrum(alphas.min())
        solution = vectors @ (vectors.T @ system.right_side(targets) / (values[:, None] + alphas))
    else:
        raise mvpa.InputError(
            f"ridge has {alphas.size} alphas for {targets.shape[1]} outputs. To choose among "
            "them, give alpha=mvpa.Tune(values)."
        )
    weights = system.weights(solution)
    offset = np.zeros(targets.shape[1])
    if intercept:
        offset = targets.mean(axis=0, dtype=np.float64) - inputs.mean_product(weights)
    return {"weights": weights, "intercept": offset, "shape": shape}


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the predictions."""
    return linear_acts(inputs, scratchpad).reshape(len(inputs), *scratchpad["shape"])


def smoother(
    inputs: Samples,
    test_inputs: Samples,
    n_outputs: int,
    *,
    alpha: float | Array = 1.0,
    intercept: bool = True,
) -> mvpa.Hat | None:
    """Return the fold's hat matrix."""
    if np.ndim(alpha):
        return None
    system = RidgeSystem(inputs, intercept).factorise(float(_checked(alpha)))
    left = system.solve(system.basis(test_inputs).T).T
    if system.wide:
        return mvpa.Hat(left + (1 / len(inputs) - left.mean(axis=1, keepdims=True)) * intercept)
    right = system.basis(inputs).T
    if intercept:
        left = np.hstack([left, np.ones((len(left), 1))])
        right = np.vstack([right, np.full(len(inputs), 1 / len(inputs))])
    return mvpa.Hat(left @ right) if len(left) <= len(right) else mvpa.Hat(right, left)


def alphas(inputs: Any, targets: Array, *, intercept: bool = True) -> list[float]:
    """Return penalties by half decades about the inputs' mean eigenvalue, the strongest first."""
    inputs = Samples.of(inputs)
    power = np.sum(inputs.sums(squared=True) - inputs.sums() ** 2 / len(inputs))
    scale = power / min(inputs.shape) if power > 0 else 1.0
    # Whole half decades make the grids of different folds comparable.
    middle = np.round(2 * np.log10(scale)) / 2
    return [float(alpha) for alpha in 10 ** (middle + np.arange(4, -4.5, -0.5))]


def walk(
    inputs: Any,
    targets: Array,
    test_inputs: Any,
    values: Sequence[float],
    *,
    intercept: bool = True,
) -> Iterator[Array]:
    """Yield the acts for each penalty, from one eigendecomposition."""
    shape, targets = targets.shape[1:], targets.reshape(len(targets), -1)
    system = RidgeSystem(Samples.of(inputs), intercept)
    eigenvalues, vectors = system.spectrum(_checked(values).min())
    left = system.basis(Samples.of(test_inputs)) @ vectors
    right = vectors.T @ system.right_side(targets)
    offset = targets.mean(axis=0, dtype=np.float64) * intercept
    for alpha in values:
        shifted = eigenvalues + alpha
        gains = np.divide(1, shifted, np.zeros(len(right)), where=shifted > 1e-13 * shifted[-1])
        yield ((left * gains) @ right + offset).reshape(len(left), *shape)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``ridge``."""
    path = mvpa.Path("alpha", alphas, walk, per_output=True, automatic=True)
    return [mvpa.Model("ridge", train, test, inner_products=True, smoother=smoother, path=path)]

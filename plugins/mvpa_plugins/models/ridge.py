"""Ridge regression: minimise ‖Y − XW − b‖² + α‖W‖².

X is samples × features and Y samples × outputs; categories are regressed on as 0 and 1. The
scratchpad holds ``weights`` (features × outputs) and ``intercept``.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models import linear_spheres
from mvpa_plugins.models.grids import half_decades, power
from mvpa_plugins.models.ridge_system import RidgeSystem, linear_acts

#: A batch of targets has about this many values.
BATCH = 2**21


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
    if alphas.ndim and alphas.shape != targets.shape[1:]:
        raise mvpa.InputError(
            f"ridge has {alphas.size} alphas for {targets.shape[1]} outputs. To choose among "
            "them, give alpha=mvpa.Tune(values)."
        )
    system = RidgeSystem(inputs, intercept)
    if targets.size > BATCH and targets.shape[1] > min(inputs.shape):
        weights = _many_weights(system, targets, alphas)
    elif alphas.ndim == 0:
        weights = system.weights(system.factorise(float(alphas)).solve(system.right_side(targets)))
    else:
        gains, vectors = system.decompose(alphas)
        weights = system.weights(vectors @ (gains.T * (vectors.T @ system.right_side(targets))))
    offset = np.zeros(targets.shape[1])
    if intercept:
        offset = targets.mean(axis=0, dtype=np.float64) - inputs.mean_product(weights)
    return {"weights": weights, "intercept": offset, "shape": shape}


def _many_weights(system: RidgeSystem, targets: Array, alphas: Array) -> Array:
    """Return the weights in the targets' precision, a batch of outputs at a time."""
    inputs, dtype = system.inputs, targets.dtype if system.centre else np.float64
    distinct, picks = np.unique(np.broadcast_to(alphas, targets.shape[1:]), return_inverse=True)
    gains, vectors = system.decompose(distinct)
    rows = np.asarray(inputs, dtype=np.float64).reshape(inputs.shape)
    rows -= inputs.mean() * system.centre
    forth, back = (vectors, rows.T @ vectors) if system.wide else (rows @ vectors, vectors)
    forth, back, gains = (array.astype(dtype) for array in (forth, back, gains))
    weights, width = np.empty((len(back), targets.shape[1]), dtype), max(256, BATCH // len(rows))
    for start in range(0, targets.shape[1], width):
        part = slice(start, start + width)
        batch = targets[:, part].astype(dtype)
        if system.centre:
            batch -= batch.mean(axis=0, dtype=np.float64).astype(dtype)
        weights[:, part] = back @ (forth.T @ batch * gains.T[:, picks[part]])
    return weights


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
    return half_decades(power(inputs) * len(inputs) / min(inputs.shape), 4, 4)[::-1]


def walk(
    inputs: Any, targets: Array, test_inputs: Any, values: Sequence[Any], *, intercept: bool = True
) -> Iterator[Array]:
    """Yield the acts for each penalty."""
    if any(np.ndim(value) for value in values):
        pads = (train(inputs, targets, alpha=value, intercept=intercept) for value in values)
        yield from (test(test_inputs, pad) for pad in pads)
        return
    flat, system = targets.reshape(len(targets), -1), RidgeSystem(Samples.of(inputs), intercept)
    mean = flat.mean(axis=0, dtype=np.float64) * intercept
    for acts, _ in system.walk(flat, Samples.of(test_inputs), _checked(list(values))):
        yield (acts + mean).reshape(len(acts), *targets.shape[1:])


def spectra(
    inputs: Any, test_inputs: Any, n_outputs: int, values: Sequence[Any], *, intercept: bool = True
) -> Iterator[mvpa.Spectrum]:
    """Yield the hat matrices of all the penalties, from one decomposition."""
    if not any(isinstance(value, np.ndarray | list | tuple) for value in values):
        system = RidgeSystem(Samples.of(inputs), intercept)
        checked = _checked(values if len(values) > 1 else values[0])
        yield system.hats(Samples.of(test_inputs), np.atleast_1d(checked))


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``ridge``."""
    path = mvpa.Path("alpha", alphas, walk, per_output=True, automatic=True, spectra=spectra)
    return [
        mvpa.Model(
            "ridge",
            train,
            test,
            inner_products=True,
            smoother=smoother,
            path=path,
            batch=linear_spheres.regress,
            batch_scrambles=linear_spheres.SCRAMBLES,
            batch_spheres=linear_spheres.LANES,
        )
    ]

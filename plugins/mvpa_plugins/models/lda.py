"""Linear discriminant analysis, with the covariance (within-class scatter + αI) / n.

That is ridge regression on one-hot targets Y, followed by a classes × classes step. With W the
ridge weights, N the diagonal matrix of class counts and R = N − YᵀXW (X centred), the
discriminants are n·(x·W·R⁻¹ − ½·diag(R⁻¹ − N⁻¹)) + log prior. The penalty α ignores the labels,
so one hat matrix serves every scramble.

The scratchpad holds ``weights`` (features × classes), ``intercept`` and ``alpha``. Acts are log
posteriors, but for a constant in each sample.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models import linear_spheres
from mvpa_plugins.models.ridge_system import RidgeSystem, linear_acts

_MOST_SHRINKAGE = 0.999


def penalty(
    trace: float, squares: float, fourth: float, n: int, p: int, shrinkage: float, n_classes: int
) -> float:
    """Return α, given tr K, ‖K‖² and ΣK_ii² of the centred Gram matrix.

    A negative `shrinkage` asks for Ledoit and Wolf's. The searchlight compiles this function.
    """
    if trace <= 0:
        return 1.0
    factor = 1
    if shrinkage < 0:
        norm = squares / n**2
        spread = max(n * (norm - (trace / n) ** 2 / p), 1e-300)
        shrinkage = max(fourth / n - norm, 1e-6 * spread)
        shrinkage = min(shrinkage, spread) / spread
        # The estimate suits the covariance itself; classification does better with more.
        factor = n_classes
    shrinkage = min(shrinkage, _MOST_SHRINKAGE)
    return factor * trace / p * shrinkage / (1 - shrinkage)


def _checked(shrinkage: Any) -> float:
    if isinstance(shrinkage, str):
        mvpa.check_option("shrinkage", shrinkage, ["auto"])
        return -1.0
    if not (isinstance(shrinkage, Real) and 0 <= float(shrinkage) <= 1):
        raise mvpa.InputError(f'lda\'s shrinkage must be "auto" or from 0 to 1, not {shrinkage!r}.')
    return float(shrinkage)


def _penalty(system: RidgeSystem, shrinkage: Any, n_classes: int) -> float:
    (n, p), matrix, shrinkage = system.inputs.shape, system.matrix, _checked(shrinkage)
    if shrinkage == 0 and n - n_classes < p:
        raise mvpa.InputError(f"lda needs some shrinkage for {n} samples of {p} features.")
    squares = fourth = 0.0
    if shrinkage < 0:
        norms = matrix.diagonal() if system.wide else system.inputs.distances()
        squares, fourth = float(np.vdot(matrix, matrix)), float(norms @ norms)
    return penalty(float(matrix.trace()), squares, fourth, n, p, shrinkage, n_classes)


def _last_step(
    system: RidgeSystem, prior: str, products: Array, counts: Array
) -> tuple[Array, Array]:
    """Return n·R⁻¹ and the constants, from the products of the whitened right side."""
    n, present = len(system.inputs), counts > 0
    # A class that a scramble leaves out of training is never guessed.
    sizes = np.where(present, counts, 1)
    eye = np.eye(counts.shape[-1])
    if system.wide:
        within = system.alpha * products + counts[..., None] * counts[..., None, :] / n
        within += eye * ~present[..., None]
    else:
        within = eye * sizes[..., None] - products
    inverse = np.linalg.inv(within)
    constants = -n / 2 * (inverse.diagonal(0, -2, -1) - 1 / sizes)
    constants += np.log(sizes / n) if prior == "empirical" else -np.log(len(eye))
    return n * inverse, np.where(present, constants, -np.inf)


def _within_sd(inputs: Samples, targets: Array) -> Array:
    counts, squares = targets.sum(axis=0).clip(min=1), inputs.sums(squared=True)
    scatter = squares - np.sum(inputs.sums(targets) ** 2 / counts[:, None], axis=0)
    # A feature that varies only between classes is the best there is, not a division by zero.
    sd = np.sqrt(np.maximum(scatter, 1e-6 * squares) / len(inputs))
    return np.where(sd > 0, sd, 1.0)


def train(
    inputs: Any,
    targets: Array,
    *,
    shrinkage: float | str = "auto",
    scale: str | None = None,
    prior: str = "uniform",
) -> dict[str, Any]:
    """Fit the discriminants.

    `shrinkage` runs from 0 (the sample covariance) to 1 (a sphere). ``scale="within"`` first
    divides each feature by its within-class SD. `prior` is "uniform" or "empirical".
    """
    mvpa.check_option("scale", scale, [None, "within"])
    mvpa.check_option("prior", prior, ["uniform", "empirical"])
    inputs = scaled = Samples.of(inputs)
    if scale:
        sd = _within_sd(inputs, targets)
        values = inputs.shifted()
        values /= sd.astype(values.dtype)
        scaled = Samples.of(values)
    system = RidgeSystem(scaled)
    system.factorise(_penalty(system, shrinkage, targets.shape[1]))
    right = system.right_side(targets)
    solution = system.solve(right)
    mixing, constants = _last_step(system, prior, right.T @ solution, targets.sum(axis=0))
    weights = system.weights(solution @ mixing)
    if scale:
        weights = weights / sd[:, None]
    intercept = constants - inputs.mean_product(weights)
    return {"weights": weights, "intercept": intercept, "alpha": system.alpha}


def _finish(system: RidgeSystem, prior: str, acts: Array, products: Array, counts: Array) -> Array:
    mixing, constants = _last_step(system, prior, products, counts)
    return np.asarray(acts @ mixing + constants[..., None, :])


def smoother(
    inputs: Samples,
    test_inputs: Samples,
    n_classes: int,
    *,
    shrinkage: float | str = "auto",
    scale: str | None = None,
    prior: str = "uniform",
) -> mvpa.Hat | None:
    """Return the fold's hat matrix and last step."""
    if scale:
        return None
    system = RidgeSystem(inputs)
    system.factorise(_penalty(system, shrinkage, n_classes))
    n = len(inputs)
    right = system.whiten(np.eye(n) - 1 / n if system.wide else system.basis(inputs).T)
    left = system.whiten(system.basis(test_inputs).T).T
    return mvpa.Hat(right, left, partial(_finish, system, prior))


def walk(
    inputs: Any,
    targets: Array,
    test_inputs: Any,
    values: Sequence[float | str],
    *,
    scale: str | None = None,
    prior: str = "uniform",
) -> Iterator[Array]:
    """Yield the acts for each shrinkage."""
    if scale:
        pads = (train(inputs, targets, shrinkage=v, scale=scale, prior=prior) for v in values)
        yield from (linear_acts(test_inputs, pad) for pad in pads)
        return
    system, counts = RidgeSystem(Samples.of(inputs)), targets.sum(axis=0)
    alphas = np.array([_penalty(system, value, len(counts)) for value in values])
    for acts, products in system.walk(targets, Samples.of(test_inputs), alphas):
        yield _finish(system, prior, acts, products, counts)


def spectra(
    inputs: Samples,
    test_inputs: Samples,
    n_classes: int,
    values: Sequence[float | str],
    *,
    scale: str | None = None,
    prior: str = "uniform",
) -> Iterator[mvpa.Spectrum]:
    """Yield the hat matrices and last steps of every shrinkage, from one decomposition."""
    if scale:
        return
    system = RidgeSystem(inputs)
    alphas = np.array([_penalty(system, value, n_classes) for value in values])
    hats, finishes = system.hats(test_inputs, alphas), []
    for alpha in alphas:
        own = copy(system)
        own.alpha = alpha
        finishes.append(partial(_finish, own, prior))
    yield replace(hats, penalised=False, finishes=finishes)


def batch(
    spheres: mvpa.Batch,
    *,
    shrinkage: float | str = "auto",
    scale: str | None = None,
    prior: str = "uniform",
) -> Array | None:
    """Cross-validate many spheres and scrambles."""
    mvpa.check_option("prior", prior, ["uniform", "empirical"])
    value, fewest = _checked(shrinkage), min(len(fit) for fit, _ in spheres.splits)
    singular = value == 0 and fewest - spheres.n_outputs < np.diff(spheres.starts).max()
    if scale is not None or singular:
        return None
    return linear_spheres.discriminate(spheres, value, prior == "empirical")


def shrinkages(inputs: Any, targets: Array, **settings: Any) -> list[float]:
    """Return the values to tune over, the strongest first."""
    return [0.999, 0.99, 0.95, 0.9, 0.75, 0.5, 0.25, 0.1, 0.03, 0.01]


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``lda``."""
    return [
        mvpa.Model(
            "lda",
            train,
            linear_acts,
            targets="categories",
            acts_are="logits",
            inner_products=True,
            smoother=smoother,
            batch=batch,
            batch_scrambles=linear_spheres.SCRAMBLES,
            batch_spheres=linear_spheres.LANES,
            path=mvpa.Path("shrinkage", shrinkages, walk, spectra=spectra),
        )
    ]

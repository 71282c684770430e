"""A generalised linear model with a Gaussian prior: minimise −log p(y | Xw + b) + ½·strength·wᵀPw.

X is bins × columns and y one cell's counts. The intercept b is free, and acts are expected counts
per bin. The Gaussian family's loss is ½‖y − Xw − b‖², so that its strength is ridge's alpha.

The scratchpad holds ``weights`` and their Laplace ``errors`` (columns × cells), ``intercept``,
``intercept_errors``, ``groups``, ``family`` and ``warnings``.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.models.glm_priors import Priors, as_strengths
from mvpa_plugins.models.glm_families import family_named


def train(
    inputs: Array,
    targets: Array,
    *,
    family: str = "poisson",
    prior: Any = "ridge",
    strength: float | Array = 1.0,
    groups: Mapping[str, Any] | None = None,
    errors: bool = True,
    along: Sequence[float] = (),
    max_iter: int = 200,
    **by_group: Any,
) -> dict[str, Any]:
    """Fit each cell.

    Parameters
    ----------
    family : {"poisson", "gaussian", "bernoulli"}
    prior : None, "ridge", "smooth" or precision matrix
    strength : float, or one for each cell
    groups : dict, optional
        The name and size of each group of columns, in order: a number of lags, or (filters, lags).
    errors : bool
        Whether to find the error bars.
    along : list of float
        Further strengths to fit on the way. Their scratchpads are kept under ``"along"``.
    max_iter : int
        The most steps for one cell and strength.
    **by_group
        ``NAME_prior`` and ``NAME_strength`` replace `prior` and `strength` for one group.
    """
    from mvpa_plugins.models._glm_solver import solve

    responses = targets.reshape(len(targets), -1)
    n_cells = responses.shape[1]
    priors = Priors(inputs.shape[1:], n_cells, groups, prior, by_group)
    strengths = np.array([as_strengths(value, n_cells) for value in (strength, *along)])
    flat = inputs.reshape(len(inputs), -1)
    fits = solve(flat, responses, family_named(family), priors, strengths, errors, max_iter)
    common = {"family": family, "groups": priors.shapes, "shape": targets.shape[1:]}
    first, *others = ({"weights": w[:-1], "intercept": w[-1], **common} for w in fits.weights)
    if fits.errors is not None:
        first |= {"errors": fits.errors[:-1], "intercept_errors": fits.errors[-1]}
    return {**first, "along": others, "warnings": fits.warnings}


def test(inputs: Array, scratchpad: dict[str, Any]) -> Array:
    """Return the expected response in each bin."""
    drive = inputs.reshape(len(inputs), -1) @ scratchpad["weights"] + scratchpad["intercept"]
    return family_named(scratchpad["family"]).mean(drive).reshape(-1, *scratchpad["shape"])


def strengths(
    inputs: Array,
    targets: Array,
    *,
    family: str = "poisson",
    prior: Any = "ridge",
    groups: Mapping[str, Any] | None = None,
    **others: Any,
) -> list[float]:
    """Return strengths by half decades about the one that equals the data's, strongest first."""
    by_group = {k: v for k, v in others.items() if k not in ("errors", "along", "max_iter")}
    responses, kind = targets.reshape(len(targets), -1), family_named(family)
    kind.check(responses)
    priors = Priors(inputs.shape[1:], responses.shape[1], groups, prior, by_group)
    precision = np.diag(priors.precision(0, 1.0) - priors.precision(0, 0.0))
    if not precision.any():
        return [0.0]
    spread = inputs.reshape(len(inputs), -1).var(axis=0, dtype=np.float64)[precision > 0]
    information = len(inputs) * spread.sum() * kind.variance(kind.constant(responses)).mean()
    # Whole half decades make the grids of different folds comparable.
    middle = np.round(2 * np.log10(information / precision.sum() or 1.0)) / 2
    return [float(value) for value in 10 ** (middle + np.arange(4, -4.5, -0.5))]


def walk(
    inputs: Array, targets: Array, test_inputs: Array, values: Sequence[float], **settings: Any
) -> Iterator[Array]:
    """Yield the acts for each strength; each fit starts from that of the next stronger."""
    settings |= {"strength": values[0], "along": values[1:], "errors": False}
    first = train(inputs, targets, **settings)
    test_inputs = test_inputs.astype(np.float64, copy=False)
    for scratchpad in (first, *first["along"]):
        yield test(test_inputs, scratchpad)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``glm``."""
    path = mvpa.Path("strength", strengths, walk, per_output=True, perfmet="log_likelihood")
    return [mvpa.Model("glm", train, test, targets="continuous", path=path)]

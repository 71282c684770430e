"""A generalised linear model with a Gaussian prior: minimise −log p(y | Xw + b) + ½·strength·wᵀPw.

X is bins × columns and y one cell's counts. The intercept b is free, and acts are expected counts
per bin. The Gaussian family's loss is ½‖y − Xw − b‖², so that its strength is ridge's alpha.

The scratchpad holds ``weights`` and their Laplace ``errors`` (columns × cells), ``intercept``,
``intercept_errors``, ``groups``, ``family`` and any ``warning``.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.glm_families import family_named
from mvpa_plugins.models.glm_priors import Priors, as_strengths
from mvpa_plugins.models.grids import half_decades


def train(
    inputs: Any,
    targets: Array,
    *,
    family: str = "poisson",
    prior: Any = "ridge",
    strength: float | Array = 1.0,
    groups: Mapping[str, Any] | None = None,
    errors: bool = True,
    along: Sequence[float] = (),
    max_iter: int = 200,
    quiet: bool = False,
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
    quiet : bool
        Leave a warning in the scratchpad without issuing it.
    **by_group
        ``NAME_prior`` and ``NAME_strength`` replace `prior` and `strength` for one group.
    """
    from mvpa_plugins.models._glm_solver import solve

    responses = targets.reshape(len(targets), -1)
    n_cells = responses.shape[1]
    inputs = Samples.of(inputs)
    priors = Priors(np.asarray(inputs[np.arange(1)]).shape[1:], n_cells, groups, prior, by_group)
    strengths = np.array([as_strengths(value, n_cells) for value in (strength, *along)])
    fits = solve(inputs, responses, family_named(family), priors, strengths, errors, max_iter)
    common = {"family": family, "groups": priors.shapes, "shape": targets.shape[1:]}
    first, *others = ({"weights": w[:-1], "intercept": w[-1], **common} for w in fits.weights)
    if fits.errors is not None:
        first |= {"errors": fits.errors[:-1], "intercept_errors": fits.errors[-1]}
    if fits.warning:
        first["warning"] = fits.warning
        if not quiet:
            warnings.warn(fits.warning, mvpa.AnalysisWarning, stacklevel=2)
    return {**first, "along": others}


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the expected response in each bin."""
    design = inputs if isinstance(inputs, Samples) else inputs.reshape(len(inputs), -1)
    drive = design @ scratchpad["weights"] + scratchpad["intercept"]
    return family_named(scratchpad["family"]).mean(drive).reshape(-1, *scratchpad["shape"])


def strengths(
    inputs: Any,
    targets: Array,
    *,
    family: str = "poisson",
    prior: Any = "ridge",
    groups: Mapping[str, Any] | None = None,
    **others: Any,
) -> list[float]:
    """Return strengths by half decades about the one that equals the data's, strongest first."""
    by_group = {k: v for k, v in others.items() if k.endswith(("_prior", "_strength"))}
    responses, kind = targets.reshape(len(targets), -1), family_named(family)
    kind.check(responses)
    inputs = np.asarray(inputs)
    priors = Priors(inputs.shape[1:], responses.shape[1], groups, prior, by_group)
    precision = np.ones(priors.size)
    if not priors.is_ridge:
        precision = np.diag(priors.precision(0, 1.0) - priors.precision(0, 0.0))[:-1]
    if not precision.any():
        return [0.0]
    spread = inputs.reshape(len(inputs), -1).var(axis=0, dtype=np.float64)[precision > 0]
    information = len(inputs) * spread.sum() * kind.variance(kind.constant(responses)).mean()
    return half_decades(information / precision.sum() or 1.0, 4, 4)[::-1]


def walk(
    inputs: Any, targets: Array, test_inputs: Any, values: Sequence[float], **settings: Any
) -> Iterator[Array]:
    """Yield the acts for each strength; each fit starts from that of the next stronger."""
    settings |= {"strength": values[0], "along": values[1:], "errors": False, "quiet": True}
    first = train(inputs, targets, **settings)
    design = np.asarray(test_inputs, dtype=np.float64)
    for scratchpad in (first, *first["along"]):
        yield test(design, scratchpad)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``glm``."""
    path = mvpa.Path("strength", strengths, walk, per_output=True, perfmet="log_likelihood")
    return [mvpa.Model("glm", train, test, targets="continuous", inner_products=True, path=path)]

"""Find the GLM's most probable weights, for many cells and strengths."""

from typing import NamedTuple

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models._glm_descent import Descent
from mvpa_plugins.models._glm_design import Design, Factor, WideDesign
from mvpa_plugins.models.glm_families import Family
from mvpa_plugins.models.glm_priors import Priors


class Fits(NamedTuple):
    """Weights are strengths × (columns + 1) × cells; errors are those of the first strength."""

    weights: Array
    errors: Array | None
    warning: str


def solve(
    inputs: Samples,
    responses: Array,
    family: Family,
    priors: Priors,
    strengths: Array,
    with_errors: bool,
    max_iter: int,
) -> Fits:
    """Fit responses (bins × cells) at each row of `strengths` (strengths × cells)."""
    mvpa.check_count("max_iter", max_iter, 1)
    family.check(responses)
    # Millions of spikes make standard errors as small as float32's rounding.
    precise = family.name == "gaussian" or responses.sum(axis=0).max() > 1e6
    shape = (len(strengths), priors.size + 1, responses.shape[1])
    if priors.is_ridge and strengths.min() > 0 and priors.size > len(inputs):
        design: Design = WideDesign(inputs, precise)
        priors = Priors(design.inputs.shape[1:], responses.shape[1], None, "ridge", {})
    else:
        design = Design(inputs, precise)
    work = _Work(np.zeros(shape), np.full(shape[1:], np.inf) if with_errors else None)
    if family.name == "gaussian":
        _least_squares(work, design, responses.astype(np.float64), priors, strengths)
    else:

        def fit(cell: int) -> None:
            descent = Descent(design, responses[:, cell].astype(np.float64), family)
            _walk(work, cell, descent, priors, strengths[:, cell], max_iter)

        mvpa.side_by_side(fit, range(responses.shape[1]))
    return Fits(work.weights, work.errors, work.warning())


class _Work:
    """The results so far, and the cells and columns that a reader must hear about."""

    def __init__(self, weights: Array, errors: Array | None) -> None:
        self.weights, self.errors = weights, errors
        self.silent: set[int] = set()
        self.unbounded: set[int] = set()
        self.undetermined: set[int] = set()

    def warning(self) -> str:
        messages = {
            "Cells {} never fire in the training samples, or always do. Their filters are zero, "
            "and their rates allow for half a spike.": self.silent,
            "For cells {} the likelihood has no peak: some regressors predict silence or spikes "
            "perfectly, as in a refractory period. Those weights are arbitrarily large, and one "
            'exception can ruin the held-out likelihood. Give them prior="ridge".': self.unbounded,
            "Columns {} of the regressors are constant or collinear in the training samples, so "
            "their weights are one choice of many and their error bars infinite. Drop some, or "
            'give them prior="ridge".': self.undetermined - {self.weights.shape[1] - 1},
        }
        return " ".join(
            text.format(", ".join(map(str, sorted(found)[:10])) + " and more" * (len(found) > 10))
            for text, found in messages.items()
            if found
        )


def _walk(
    work: _Work, cell: int, descent: Descent, priors: Priors, strengths: Array, max_iter: int
) -> None:
    design, responses, family = descent.design, descent.responses, descent.family
    if responses.max() == family.lowest or responses.min() == family.highest:
        work.weights[:, -1, cell] = descent.weights[-1]
        work.silent.add(cell)
        return
    solved: dict[float, Array] = {}
    for strength in sorted(set(strengths.tolist()), reverse=True):
        precision, free = design.pinned(priors.precision(cell, strength), descent.variance)
        found = descent.minimise(precision, max_iter)
        if (found is None or found[1]) and not descent.design.precise:
            descent = Descent(design.refined, responses, family)
            found = descent.minimise(precision, max_iter)
        if found is None:
            raise mvpa.InputError(
                f"The GLM did not converge for cell {cell} at strength {strength:g} within "
                f"max_iter={max_iter} steps. Give a stronger ridge prior or a greater max_iter, "
                "and look for extreme values among the regressors."
            )
        solved[strength] = design.uncentred(found[0])
        work.undetermined.update(np.flatnonzero(free).tolist())
        work.unbounded.update([cell] * found[1])
        if work.errors is not None and strength == strengths[0]:
            work.errors[:, cell] = np.where(free, np.inf, descent.errors(found[0], precision))
    work.weights[:, :, cell] = [solved[strength] for strength in strengths.tolist()]


def _least_squares(
    work: _Work, design: Design, responses: Array, priors: Priors, strengths: Array
) -> None:
    """Solve the Gaussian family outright, for all the cells that share a prior at once."""
    right = design.values.T @ responses
    kinds = np.arange(responses.shape[1]) * (priors.history is not None)
    for row, values in enumerate(strengths):
        for kind, strength in set(zip(kinds.tolist(), values.tolist(), strict=True)):
            cells = (kinds == kind) & (values == strength)
            precision, free = design.pinned(priors.precision(kind, strength), 1.0)
            factor = Factor(design.scatter + precision)
            if not factor.exists:
                raise mvpa.InputError(
                    f"At strength {strength:g} the prior drowns the data in rounding. Lower it."
                )
            weights = factor.solve(right[:, cells])
            work.weights[row][:, cells] = design.uncentred(weights)
            work.undetermined.update(np.flatnonzero(free).tolist())
            if work.errors is None or row:
                continue
            inverse = factor.inverse()
            spare = len(responses) - np.sum(inverse * design.scatter)
            if spare > 1e-6:
                noise = np.sum((responses[:, cells] - design.forward(weights)) ** 2, axis=0) / spare
                errors = np.outer(design.errors(inverse, precision), np.sqrt(noise))
                work.errors[:, cells] = np.where(free[:, None], np.inf, errors)

"""Find the GLM's most probable weights, for many cells and strengths."""

from collections import deque
from numbers import Integral
from typing import NamedTuple

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models._glm_design import Design, Factor
from mvpa_plugins.models.glm_families import Family
from mvpa_plugins.models.glm_priors import Priors

#: A fit ends with a step this short, in squared standard errors; by the design's bytes per value.
_TOLERANCE = {4: 1e-4, 8: 1e-9}
#: A change of drive below this cannot take a step far from the quadratic model.
_SHORT = 0.3


class Fits(NamedTuple):
    """Weights are strengths × (columns + 1) × cells; errors are those of the first strength."""

    weights: Array
    errors: Array | None
    warning: str


class Descent:
    """Damped Newton descent for one cell, which carries its state from one prior to the next.

    A Hessian costs as much as many gradients, so one is kept, with BFGS corrections, until
    progress slows. Drive and gradient are float64 sums of their changes; rounding in a float32
    design therefore shrinks with the steps.
    """

    def __init__(self, design: Design, responses: Array, family: Family) -> None:
        self.design, self.responses, self.family = design, responses, family
        constant = family.constant(responses[:, None])
        self.variance = float(family.variance(constant)[0])
        self.weights = np.zeros(len(design.scatter))
        self.weights[-1] = family.link(constant)[0]
        self.drive = np.full(len(responses), self.weights[-1])
        self.mean = family.mean(self.drive)
        self.gradient = design.back(self.mean - responses)
        self.hessian, self.fresh = self.variance * design.scatter, True
        self.secants: deque[tuple[Array, Array]] = deque(maxlen=6)

    def minimise(self, precision: Array, max_iter: int) -> tuple[Array, bool] | None:
        """Return the weights and whether they are running off to infinity; None on failure."""
        factor, before = Factor(self.hessian + precision), np.inf
        tolerance = _TOLERANCE[self.design.values.itemsize]
        for _ in range(max_iter):
            pull = precision @ self.weights
            gradient = self.gradient + pull
            step = self._step(factor, precision, gradient) if factor.exists else None
            if step is None or (not self.fresh and -gradient @ step > 0.1 * before):
                if not (factor := self._refresh(precision)).exists:
                    return None
                step = self._step(factor, precision, gradient)
            before = -gradient @ step
            if before < tolerance:
                # Where the likelihood has no peak, steps gain nothing and yet stay long.
                long = step @ self.design.scatter @ step > _SHORT**2
                long = long and np.abs(self.design.forward(step)).max() > _SHORT
                return self.weights + step, bool(long)
            change = self.design.forward(step)
            length = 1.0
            if max(change.max(), -change.min()) > _SHORT:
                length = self._length(change, pull @ step, step @ precision @ step, before)
            self._move(length * step, length * change)
            before = before if length == 1 else 0.0
        return None

    def _refresh(self, precision: Array) -> Factor:
        self.hessian = self.design.weighted_scatter(self.family.variance(self.mean))
        self.fresh = True
        self.secants.clear()
        factor = Factor(self.hessian + precision)
        if self.design.values.dtype != np.float64 and factor.reciprocal_condition() < 1e-7:
            self.design = self.design.refined()
            return self._refresh(precision)
        # Rounding can leave a direction that runs off to infinity with no curvature at all.
        return factor if factor.exists else Factor(_stiffened(self.hessian + precision))

    def _step(self, factor: Factor, precision: Array, gradient: Array) -> Array:
        """Return the quasi-Newton step, by the two-loop recursion."""
        step, terms = -gradient, []
        for moved, turned in reversed(self.secants):
            turned = turned + precision @ moved
            if (curvature := moved @ turned) > 0:
                share = moved @ step / curvature
                step = step - share * turned
                terms.append((moved, turned / curvature, share))
        step = factor.solve(step)
        for moved, turned, share in reversed(terms):
            step += (share - turned @ step) * moved
        return step

    def _length(self, change: Array, slope: float, bend: float, gain: float) -> float:
        """Halve a step until the loss falls enough; `slope` and `bend` are the prior's."""
        start, slope = self.family.cumulant(self.drive), slope - self.responses @ change
        length = 1.0
        while length * np.abs(change).max() > _SHORT:
            rise = np.sum(self.family.cumulant(self.drive + length * change) - start)
            if rise + length * slope + length**2 * bend / 2 < -0.1 * length * gain:
                break
            length /= 2
        return length

    def _move(self, step: Array, change: Array) -> None:
        self.weights = self.weights + step
        self.drive += change
        mean = self.family.mean(self.drive)
        turned = self.design.back(mean - self.mean)
        self.mean, self.gradient, self.fresh = mean, self.gradient + turned, False
        self.secants.append((step, turned))

    def errors(self, weights: Array, precision: Array) -> Array:
        """Return the standard deviations of the Gaussian that fits the posterior at its peak."""
        mean = self.family.mean(self.design.forward(weights))
        hessian = self.design.weighted_scatter(self.family.variance(mean), precise=True) + precision
        factor = Factor(hessian)
        factor = factor if factor.exists else Factor(_stiffened(hessian))
        return self.design.errors(factor.solve(np.eye(len(hessian))))


def _stiffened(matrix: Array) -> Array:
    return np.asarray(matrix + 1e-11 * np.diag(np.diag(matrix)))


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
    if not isinstance(max_iter, Integral) or max_iter < 1:
        raise mvpa.InputError(f"max_iter must be a whole number of at least 1, not {max_iter!r}.")
    family.check(responses)
    design = Design(inputs, precise=family.name == "gaussian")
    shape = (len(strengths), priors.size + 1, responses.shape[1])
    work = _Work(np.zeros(shape), np.full(shape[1:], np.inf) if with_errors else None)
    if family.name == "gaussian":
        _least_squares(work, design, responses.astype(np.float64), priors, strengths)
    else:
        for cell, own in enumerate(np.array(responses.T, dtype=np.float64, order="C")):
            _walk(work, cell, Descent(design, own, family), priors, strengths[:, cell], max_iter)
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
        work.weights[:, :, cell] = descent.weights
        work.silent.add(cell)
        return
    solved: dict[float, Array] = {}
    for strength in sorted(set(strengths.tolist()), reverse=True):
        precision, free = design.pinned(priors.precision(cell, strength), descent.variance)
        if (found := descent.minimise(precision, max_iter)) is None:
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
            inverse = factor.solve(np.eye(len(precision)))
            spare = len(responses) - np.sum(inverse * design.scatter)
            if spare > 1e-6:
                noise = np.sum((responses[:, cells] - design.forward(weights)) ** 2, axis=0) / spare
                errors = np.outer(design.errors(inverse), np.sqrt(noise))
                work.errors[:, cells] = np.where(free[:, None], np.inf, errors)

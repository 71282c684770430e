"""Descend to one cell's most probable weights."""

from collections import deque

import numpy as np

from mvpa import Array
from mvpa_plugins.models._glm_design import Design, Factor
from mvpa_plugins.models.glm_families import Family

#: A fit ends with a step this short, in squared standard errors.
_PRECISE, _COARSE = 1e-9, 1e-4
#: A change of drive below this cannot take a step far from the quadratic model.
_SHORT = 0.3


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
        self.mean = self._mean()
        self.gradient = design.back(self.mean - responses)
        self.hessian, self.fresh = self.variance * design.scatter, True
        self.secants: deque[tuple[Array, Array]] = deque(maxlen=6)

    def minimise(self, precision: Array, max_iter: int) -> tuple[Array, bool] | None:
        """Return the weights and whether they are running off to infinity; None on failure."""
        factor, before = Factor(self.hessian + precision), np.inf
        tolerance = _PRECISE if self.design.precise else _COARSE
        # The more columns, the more steps a new Hessian must save.
        slow = min(max(0.1, len(precision) / 1000), 0.5)
        for _ in range(max_iter):
            pull = precision @ self.weights
            gradient = self.gradient + pull
            step = self._step(factor, precision, gradient) if factor.exists else None
            if step is None or (not self.fresh and -gradient @ step > slow * before):
                factor = self._refresh(precision)
                if not factor.exists or self._lost_in_rounding(factor):
                    return None
                step = self._step(factor, precision, gradient)
            before = float(-gradient @ step)
            if before < tolerance:
                # Where the likelihood has no peak, steps gain nothing and yet stay long.
                long = step @ self.design.scatter @ step > _SHORT**2
                long = long and np.abs(self.design.forward(step)).max() > _SHORT
                return self.weights + step, bool(long)
            change = self.design.forward(step)
            length = 1.0
            if max(change.max(), -change.min()) > _SHORT:
                slope, bend = float(pull @ step), float(step @ precision @ step)
                length = self._length(change, slope, bend, before)
            self._move(length * step, length * change)
            before = before if length == 1 else 0.0
        return None

    def _refresh(self, precision: Array) -> Factor:
        self.hessian = self.design.weighted_scatter(self.family.variance(self.mean))
        self.fresh = True
        self.secants.clear()
        factor = Factor(self.hessian + precision)
        # Rounding can leave a direction that runs off to infinity with no curvature at all.
        return factor if factor.exists else Factor(_stiffened(self.hessian + precision))

    def _lost_in_rounding(self, factor: Factor) -> bool:
        """Whether some direction has become too flat for a float32 design."""
        if self.design.precise:
            return False
        faded = factor.scale**2 < 1e-5 * self.variance * np.diag(self.design.scatter)
        return bool(faded.any()) or factor.reciprocal_condition() < 1e-6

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

        def cumulant(drive: Array) -> Array:
            return self.family.cumulant(drive.astype(self.design.values.dtype, copy=False))

        start, slope = cumulant(self.drive), slope - self.responses @ change
        length, longest = 1.0, np.abs(change).max()
        while length * longest > _SHORT:
            rise = np.sum(cumulant(self.drive + length * change) - start, dtype=np.float64)
            if rise + length * slope + length**2 * bend / 2 < -0.1 * length * gain:
                break
            length /= 2
        return length

    def _mean(self) -> Array:
        return self.family.mean(self.drive.astype(self.design.values.dtype, copy=False))

    def _move(self, step: Array, change: Array) -> None:
        self.weights = self.weights + step
        self.drive += change
        mean = self._mean()
        turned = self.design.back(mean - self.mean)
        self.mean, self.gradient, self.fresh = mean, self.gradient + turned, False
        self.secants.append((step, turned))

    def errors(self, weights: Array, precision: Array) -> Array:
        """Return the standard deviations of the Gaussian that fits the posterior at its peak."""
        mean = self.family.mean(self.design.forward(weights))
        hessian = self.design.weighted_scatter(self.family.variance(mean), precise=True) + precision
        factor = Factor(hessian)
        factor = factor if factor.exists else Factor(_stiffened(hessian))
        return self.design.errors(factor.inverse(), precision)


def _stiffened(matrix: Array) -> Array:
    return np.asarray(matrix + 1e-11 * np.diag(np.diag(matrix)))

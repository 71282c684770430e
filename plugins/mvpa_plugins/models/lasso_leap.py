"""The lasso at one penalty, by guessing many signs at once.

Given the signs, the weights solve a linear system, and they show which signs were wrong. A guess
that needs no correction is the minimum. That takes a few factorisations where it works, and gives
up where features are much alike or nearly as many have weights as there are samples.
"""

from functools import cached_property

import numpy as np

from mvpa import Array, Samples
from mvpa_plugins.models import cholesky

_MOST_GUESSES, _MOST_ROUNDS = 25, 25
#: The first working set has this many features.
_FIRST = 64
#: With this many features, their scatter takes longer than a few dozen passes over the samples.
_MANY = 400


class _Scatter:
    """The products of some features with each other, in float32 for as long as that is enough."""

    def __init__(self, inputs: Samples, centre: bool) -> None:
        self.inputs, self.centre, self.precise = inputs, centre, inputs.is_precise(wide=False)
        self.matrix = inputs.scatter(centre=centre)
        # Rounding goes by the squares about the origin, and in folds by those of all the samples.
        uncentred = self.matrix.diagonal() + inputs.sums(precise=True) ** 2 / len(inputs)
        self.scale = np.maximum(uncentred, inputs.magnitude()) if inputs.is_fold else uncentred

    def solve(self, active: Array, right: Array) -> Array | None:
        block = self.matrix.take(active, axis=0).take(active, axis=1)
        factor = cholesky.factorise(block if self.precise else block.astype(np.float32))
        least = 1e-5 if self.precise else cholesky.least_float32_pivot(len(active))
        if factor is not None and (factor.diagonal() ** 2 >= least * self.scale[active]).all():
            return cholesky.solve(factor, right)
        if self.precise:
            return None
        self.matrix, self.precise = self.inputs.scatter(centre=self.centre, precise=True), True
        return self.solve(active, right)


def _minimum(scatter: _Scatter, products: Array, penalty: float, weights: Array) -> Array | None:
    """Minimise over a scatter's features, from `weights` that are best for their own signs."""
    signs = np.sign(weights)
    for guess in range(_MOST_GUESSES):
        pulls = products - scatter.matrix @ weights
        wrong, joining = weights * signs < 0, (signs == 0) & (np.abs(pulls) > penalty)
        if guess and not (wrong.any() or joining.any()):
            return weights
        # Dropping and adding together is quickest, but can go round in circles.
        if guess < 4 or not wrong.any():
            signs[joining] = np.sign(pulls[joining])
        signs[wrong] = 0
        weights, active = np.zeros(len(signs)), np.flatnonzero(signs)
        found = scatter.solve(active, (products - penalty * signs)[active])
        if found is None:
            return None
        weights[active] = found
    return None


class Leap:
    """Training inputs, centred if there is an intercept, for one target after another."""

    def __init__(self, inputs: Samples, intercept: bool) -> None:
        self.inputs, self.intercept = inputs, intercept

    @cached_property
    def _whole(self) -> _Scatter:
        return _Scatter(self.inputs, self.intercept)

    def _products(self, vector: Array) -> Array:
        sums = self.inputs.sums(vector[:, None])[0]
        return np.asarray(sums if self.intercept else sums + vector.sum() * self.inputs.origin)

    def _slide(self, target: Array, penalty: float, weights: Array) -> Array | None:
        """Minimise by proximal gradient steps, for as long as they make quick progress.

        They do where features are nearly independent. Lengths are Barzilai and Borwein's.
        """
        values = self.inputs.shifted(copy=False)
        scales = values[:: len(values) // 400 or 1].var(axis=0, dtype=np.float64) * len(values)
        if not scales.all() or (self.inputs.origin.any() and not self.intercept):
            return None
        goal = (2e-6 if values.dtype == np.float32 else 1e-10) * np.linalg.norm(target)
        length, last = 1.0, None
        for step in range(60):
            residual = target - values @ weights.astype(values.dtype)
            residual -= residual.mean() * self.intercept
            pulls = residual.astype(values.dtype) @ values
            breach = np.where(
                weights, pulls - penalty * np.sign(weights), (np.abs(pulls) - penalty).clip(min=0)
            )
            worst = np.linalg.norm(breach / np.sqrt(scales))
            if worst <= goal:
                return weights
            if not worst <= 2 * 0.55**step * np.linalg.norm(target):
                return None
            if last is not None:
                moved, eased = weights - last[0], last[1] - pulls
                length = (moved @ eased) / (eased @ (eased / scales))
            last, aim = (weights, pulls), weights + length * pulls / scales
            weights = np.sign(aim) * (np.abs(aim) - length * penalty / scales).clip(min=0)
        return None

    def weights(self, target: Array, alpha: float) -> Array | None:
        """Return the weights for a target that is centred as the inputs are, or None."""
        (n, p), penalty = self.inputs.shape, alpha * len(target)
        products = pulls = self._products(target)
        weights, room = np.zeros(p), _FIRST
        for _ in range(_MOST_ROUNDS):
            active = np.flatnonzero(weights)
            steep = np.flatnonzero((np.abs(pulls) > penalty) & (weights == 0))
            steep = steep[np.argsort(-np.abs(pulls[steep]), kind="stable")]
            working = np.union1d(active, steep[: min(room, (n - len(active)) // 3)])
            if len(working) == len(active):
                return None if len(steep) else weights
            if n >= 2 * p and (3 * len(working) > p or self.inputs.is_precise(wide=False)):
                slides = p >= _MANY and not self.inputs.is_fold and "_whole" not in vars(self)
                if slides and (found := self._slide(target, penalty, weights)) is not None:
                    return found
                return _minimum(self._whole, products, penalty, weights)
            some = Samples.of(self.inputs.columns(working))
            found = _minimum(
                _Scatter(some, self.intercept), products[working], penalty, weights[working]
            )
            if found is None:
                return None
            weights[working], fitted = found, (some @ found[:, None])[:, 0]
            pulls = self._products(target - fitted + fitted.mean() * self.intercept)
            # These have had their turn, whatever rounding says.
            pulls[working] = 0
            kept = int(np.count_nonzero(found))
            room = max(_FIRST, kept * (7 if kept > 0.9 * len(working) else 1))
        return None

"""The quick way to logistic regression's minimum: preconditioned nonlinear conjugate gradients.

Weights are classes × dimensions. The dimensions of tall data are its features. For wide data the
best weights are a combination of the samples, so the dimensions are those, and every product is
with the Gram matrix. Either way, the samples' ridge system is near the Hessian.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from mvpa import Array, Samples
from mvpa_plugins.models.logistic import Loss
from mvpa_plugins.models.ridge_system import RidgeSystem

#: The search ends when its last few steps together gain less than this share of the objective.
_TOLERANCE = {"f": 2e-9, "d": 1e-10}
#: It has succeeded if convexity then puts the least objective within this many tolerances,
_PROVEN = 1000
#: and the rounding of the Gram matrix moves no logit by more than about this.
_ROUNDING = 3e-5
_MOST_STEPS = 200
#: A step ends where the slope has fallen to this share.
_FLAT = 0.1


class _Move(NamedTuple):
    """A change of the weights and offsets. Its product with a gradient goes by `image`."""

    weights: Array
    image: Array
    offsets: Array

    def plus(self, share: float, other: _Move) -> _Move:
        return _Move(*(a + share * b for a, b in zip(self, other, strict=True)))

    def along(self, gradient: tuple[Array, Array]) -> float:
        return float(np.vdot(self.image, gradient[0]) + self.offsets @ gradient[1])


class _Design:
    """The products of weights and errors with the samples, which are centred if `centre`."""

    def __init__(self, inputs: Samples, centre: bool) -> None:
        self.inputs, self.centre, self.wide = inputs, centre, len(inputs) <= inputs.shape[1]
        if self.wide:
            self.values = self.system.matrix.astype(inputs.dtype, copy=False)
            self.diagonal = self.system.matrix.diagonal().mean().clip(min=0)
        else:
            sums, n = inputs.sums(precise=True), len(inputs)
            self.values, self.shift = (
                inputs.shifted(copy=False),
                -sums / n if centre else inputs.origin,
            )
            squares = inputs.sums(squared=True) + self.shift * (2 * sums + n * self.shift)
            self.diagonal = np.maximum(squares, 1e-6 * inputs.magnitude())

    @cached_property
    def system(self) -> RidgeSystem:
        return RidgeSystem(self.inputs, self.centre)

    def move(self, weights: Array, offsets: Array) -> _Move:
        if not self.wide:
            return _Move(weights, weights, offsets)
        # Scaling keeps float32 clear of underflow.
        size = _greatest(weights) or 1.0
        image = (weights / size).astype(self.values.dtype, copy=False) @ self.values
        return _Move(weights, np.multiply(image, size, dtype=np.float64), offsets)

    def logits(self, move: _Move) -> Array:
        if self.wide:
            return np.asarray(move.image + move.offsets[:, None], self.values.dtype)
        logits = move.weights.astype(self.values.dtype) @ self.values.T
        logits += (move.offsets + move.weights @ self.shift).astype(logits.dtype)[:, None]
        return np.asarray(logits)

    def gradient(self, errors: Array) -> tuple[Array, Array]:
        sums = errors.sum(axis=1, dtype=np.float64)
        if self.wide:
            return errors - sums[:, None] * (self.centre / errors.shape[1]), sums * self.centre
        return errors @ self.values + np.outer(sums, self.shift), sums * self.centre

    def rounding(self, weights: Array) -> float:
        """Return about how far the rounding of `values` moves the logits of these weights."""
        reach = _greatest(self.values.diagonal() if self.wide else self.shift)
        return float(
            np.finfo(self.values.dtype).eps * reach * np.linalg.norm(weights, axis=1).max()
        )


class Conjugate:
    """Weights and offsets, which each call to `minimise` starts from and improves."""

    def __init__(self, inputs: Samples, loss: Loss, intercept: bool) -> None:
        self.design, self.loss = _Design(inputs, intercept), loss.astype(inputs.dtype)
        (n, p), k = inputs.shape, len(loss.wanted)
        self.weights, self.offsets = np.zeros((k, min(n, p))), np.zeros(k)
        #: Factorising the ridge system takes about as long as this many steps.
        self.price = 2 + min(n, p) ** 2 / (n if self.design.wide else 2 * n) / (12 + k)
        self.factorised = False

    def layer(self, weights: Array, offsets: Array) -> tuple[Any, Array]:
        """Return the weights and intercept that do to the features what these do here."""
        design = self.design
        weights = design.system.weights(weights) if design.wide else weights
        return weights, offsets - design.inputs.mean_product(weights) if design.centre else offsets

    def _pivots(self, probabilities: Array) -> Array:
        """Return, for each class, the mean of the samples at which its loss bends."""
        sums, totals = self.design.gradient(self.loss.costs * probabilities * (1 - probabilities))
        return np.asarray(sums / np.maximum(totals, 1e-30)[:, None])

    def _eased(
        self, gradient: tuple[Array, Array], penalty: float, bend: float, pivots: Array | None
    ) -> _Move:
        """Return Newton's step for a loss that bends alike at all samples, about the pivots.

        Turning a class's boundary about its pivot leaves its offset's gradient as it was.
        """
        design, (pulls, sums) = self.design, gradient
        if pivots is not None:
            pulls = pulls - sums[:, None] * pivots
        if self.factorised:
            weights = design.system.solve(pulls.T).T / -bend
        else:
            weights = pulls / -(penalty + bend * design.diagonal)
        move = design.move(weights, sums / -(bend * len(self.loss.costs)))
        if pivots is None:
            return move
        move = move._replace(offsets=move.offsets - np.vecdot(move.image, pivots))
        # A softmax ignores whatever all classes share.
        return move if self.loss.each else _Move(*(part - part.mean(axis=0) for part in move))

    @np.errstate(all="ignore")
    def minimise(self, penalty: float) -> bool:
        """Lower the loss + ½·penalty·‖weights‖²; return whether that is provably its minimum."""
        design, loss = self.design, self.loss
        at, tolerance = design.move(self.weights, self.offsets), _TOLERANCE[loss.costs.dtype.char]
        point = _Point.of(loss, design.logits(at))
        gains: list[float] = []
        last: tuple[_Move, tuple[Array, Array], float] | None = None
        bend, since, pivots = np.inf, -np.inf, None
        for step in range(_MOST_STEPS):
            pulls, sums = design.gradient(point.errors)
            gradient = pulls + penalty * at.weights, sums
            goal = tolerance * (point.value + penalty / 2 * float(np.vdot(at.image, at.weights)))
            if gains and sum(gains[-2 - step // 8 :]) <= goal:
                break
            if not self.factorised and _steps_left(gains, goal) > 15 + self.price:
                self.factorised, bend, since = True, np.inf, -np.inf
            if not self.factorised or step - since > self.price:
                now = max(loss.mean_bend(point.probabilities), 1e-30)
                if not 0.5 < now / bend < 2:
                    bend, since = now, step
                    if self.factorised:
                        least = 1e-12 * design.system.matrix.diagonal().max()
                        design.system.factorise(max(penalty / bend, least))
            # The pivots settle, so they are found at steps 1, 2, 4, 8 and so on.
            if design.centre and step.bit_count() == 1:
                pivots = self._pivots(point.probabilities)
            move = self._eased(gradient, penalty, bend, pivots)
            slope = move.along(gradient)
            if last is not None:
                # Hestenes and Stiefel's share of the last step keeps the two conjugate.
                before, old, old_slope = last
                left = before.along(gradient)
                share = (move.along(old) - slope) / (left - old_slope)
                if share > 0 and share * left < -0.5 * slope:
                    move, slope = move.plus(share, before), slope + share * left
            if abs(slope) <= 1e-3 * goal:
                break
            stiffness = penalty * float(np.vdot(move.image, move.weights))
            length, point = _search(loss, point, design.logits(move), slope, stiffness)
            if not length:
                return False
            at, last = at.plus(length, move), (move, gradient, slope)
            self.weights, _, self.offsets = at
            gains.append(-slope * length / 2)
        else:
            return False
        gap = abs(np.vdot(design.move(*gradient).image, gradient[0])) / (2 * penalty)
        return bool(gap <= _PROVEN * goal and design.rounding(at.weights) <= _ROUNDING)


class _Point(NamedTuple):
    logits: Array
    value: float
    errors: Array
    probabilities: Array

    @classmethod
    def of(cls, loss: Loss, logits: Array) -> _Point:
        return cls(logits, *loss(logits))


def _greatest(values: Array) -> float:
    return float(max(values.max(), -values.min()))


def _steps_left(gains: list[float], goal: float) -> float:
    """Extrapolate how many more steps will bring their gains down to `goal`."""
    if len(gains) < 8:
        return 0.0
    early, late = sum(gains[-6:-3]), sum(gains[-3:])
    return float(3 * np.log(np.divide(late, goal)) / max(np.log(np.divide(early, late)), 1e-9))


def _search(
    loss: Loss, start: _Point, change: Array, slope: float, stiffness: float
) -> tuple[float, _Point]:
    """Return how far along a line the objective's slope vanishes, or 0, and the point there.

    The line starts with this `slope`, and the penalty's curvature along it is `stiffness`. Slopes
    keep their digits where differences of the objective would not.
    """
    size = _greatest(change)
    if not slope < 0 < size < np.inf:
        return 0.0, start
    change /= size
    slope, stiffness = slope / size, stiffness / size / size
    point, length, low, high, reached = start, 0.0, 0.0, np.inf, slope
    for _ in range(30):
        aim = length - reached / max(loss.bend(point.probabilities, change) + stiffness, 1e-300)
        # Where all samples are far from the boundary, Newton's step is no guide.
        aim = min(aim, 4 * length + 30)
        length = aim if low < aim < high else (low + high) / 2
        point = _Point.of(loss, start.logits + length * change)
        reached = slope + float(np.vdot(point.errors - start.errors, change)) + length * stiffness
        if abs(reached) <= -_FLAT * slope:
            return length / size, point
        low, high = (length, high) if reached < 0 else (low, length)
    return 0.0, start

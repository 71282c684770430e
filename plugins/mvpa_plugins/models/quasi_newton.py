"""Limited-memory BFGS that is told the objective's curvature along each parameter.

SciPy's takes no such hint, and needs several times as many steps on a network.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mvpa import Array

#: The search ends when this many steps gain less than this share of the objective each.
_PATIENCE, _TOLERANCE = 10, 1e-7
_MEMORY, _REFRESH = 10, 10


@dataclass(frozen=True, eq=False)
class Minimum:
    """Where a search ended."""

    parameters: Array
    value: float
    iterations: int
    converged: bool


def _direction(gradient: Array, past: deque[tuple[Array, Array, float]], ease: Array) -> Array:
    direction, shares = -gradient, []
    for step, change, product in reversed(past):
        shares.append(step @ direction / product)
        direction -= shares[-1] * change
    direction *= ease
    if past:
        direction *= past[-1][2] / (past[-1][1] ** 2 @ ease)
    for (step, change, product), share in zip(past, reversed(shares), strict=True):
        direction += (share - change @ direction / product) * step
    return np.asarray(direction)


def minimise(
    objective: Callable[[Array], tuple[float, Array]],
    curvature: Callable[[Array], Array],
    parameters: Array,
    max_iter: int,
    floor: float,
) -> Minimum:
    """Minimise from `parameters`, until progress ends or the objective is below `floor`.

    `objective` returns the value and the gradient, and `curvature` a positive guess at the
    Hessian's diagonal.
    """
    value, gradient = objective(parameters)
    past: deque[tuple[Array, Array, float]] = deque(maxlen=_MEMORY)
    values = deque([np.inf], maxlen=_PATIENCE)
    for iteration in range(max_iter):
        if value < floor or values[0] - value <= _PATIENCE * _TOLERANCE * value:
            return Minimum(parameters, value, iteration, True)
        if iteration % _REFRESH == 0:
            ease = 1 / curvature(parameters)
        step = _direction(gradient, past, ease)
        for _ in range(60):
            reached, slopes = objective(parameters + step)
            if reached <= value + 1e-4 * (gradient @ step):
                break
            step *= 0.3
        else:
            return Minimum(parameters, value, iteration, False)
        change = slopes - gradient
        if (product := float(step @ change)) > 1e-8 * abs(gradient @ step):
            past.append((step, change, product))
        elif past:
            # The objective curves downwards here, so the past misleads.
            past.clear()
        values.append(value)
        parameters, value, gradient = parameters + step, reached, slopes
    return Minimum(parameters, value, max_iter, False)

"""The dual problem of one two-class support vector machine.

Minimise ½βᵀKβ − yᵀβ, with y = ±1, Σβ = 0, and each β between 0 and y·C. The decision is Kβ + b.

`descend` is sequential minimal optimisation, which is quickest where K is well conditioned.
`settle` is an active-set method in the manner of Cauwenberghs and Poggio (2001). It is exact, is
not slowed by the scale of the data, and needs few pivots after a small change to the problem. Its
*basis* is the samples that it holds on the margin. It keeps their rows of K, and the inverse of
their block of K with a border of ones; the border, which stands for b, comes first.
"""

from typing import NamedTuple

import numpy as np

from mvpa import Array
from mvpa_plugins.models._compiled import compiled, inner

#: How far a sample may be on the wrong side of its margin, which lies at ±1.
TOLERANCE = 1e-6


BETA, GRADIENT, LOW, HIGH, ROW, CHANGE = range(6)


class Machine(NamedTuple):
    """A problem and how far it is solved. Arrays may be longer than the n samples in use."""

    #: The rows BETA to CHANGE; the last two are working room.
    state: Array
    #: The basis's size, then its samples.
    basis: Array
    inverse: Array
    rows: Array
    #: Working room, 2 × (1 + the greatest basis).
    work: Array


def machine(n: int, rank: int) -> Machine:
    """Make room for n samples whose kernel has at most this rank."""
    size = min(n, rank + 1) + 1
    return Machine(
        np.zeros((6, n)),
        np.zeros(size, np.int64),
        np.empty((size, size)),
        np.empty((size, n)),
        np.empty((2, size)),
    )


@inner
def extremes(state: Array, n: int) -> tuple[int, float, int, float]:
    """Return the least gradient among the β that can rise, and the most among those that can fall.

    Each follows its sample. At the optimum the first is no less than the second.
    """
    rising, least, falling, most = 0, np.inf, 0, -np.inf
    for i in range(n):
        beta, slack = state[BETA, i], 1e-12 * (state[HIGH, i] - state[LOW, i])
        up = state[GRADIENT, i] if beta < state[HIGH, i] - slack else np.inf
        down = state[GRADIENT, i] if beta > state[LOW, i] + slack else -np.inf
        if up < least:
            rising, least = i, up
        if down > most:
            falling, most = i, down
    return rising, least, falling, most


@inner
def descend(kernel: Array, state: Array, n: int, steps: int) -> None:
    """Move the two samples that are most at odds, again and again."""
    for _ in range(steps):
        i, least, j, most = extremes(state, n)
        if most - least <= TOLERANCE:
            return
        curvature = max(kernel[i, i] + kernel[j, j] - 2 * kernel[i, j], 1e-300)
        room = min(state[HIGH, i] - state[BETA, i], state[BETA, j] - state[LOW, j])
        step = min((most - least) / curvature, room)
        state[BETA, i] = min(state[BETA, i] + step, state[HIGH, i])
        state[BETA, j] = max(state[BETA, j] - step, state[LOW, j])
        for t in range(n):
            state[GRADIENT, t] += step * (kernel[i, t] - kernel[j, t])


@inner
def _strays(state: Array, i: int) -> bool:
    return bool((state[BETA, i] < state[LOW, i]) | (state[BETA, i] > state[HIGH, i]))


@inner
def _fetch(data: Array, is_kernel: bool, j: int, state: Array, n: int) -> None:
    """Put a row of K in the state; unless `data` is K, it is features × samples."""
    for t in range(n):
        state[ROW, t] = data[j, t] if is_kernel else 0.0
    for f in range(0 if is_kernel else len(data)):
        value = data[f, j]
        for t in range(n):
            state[ROW, t] += value * data[f, t]


@inner
def _leave(basis: Array, inverse: Array, rows: Array, work: Array, n: int, place: int) -> None:
    """Take a sample out of the basis, and fill its place with the last."""
    last = basis[0]
    basis[0] = last - 1
    if last == 1:
        return
    scale = 1 / inverse[place, place]
    for a in range(last + 1):
        work[0, a] = inverse[place, a]
    work[0, place] = work[0, last]
    for a in range(last + 1):
        inverse[place, a] = inverse[last, a]
    for a in range(last):
        inverse[a, place] = inverse[a, last]
    for a in range(last):
        factor = work[0, a] * scale
        for c in range(last):
            inverse[a, c] -= factor * work[0, c]
    basis[place] = basis[last] if place < last else 0
    for t in range(n):
        rows[place, t] = rows[last, t]


@inner
def _enter(
    state: Array, basis: Array, inverse: Array, rows: Array, work: Array, n: int, j: int, c: float
) -> None:
    """Add the sample whose row, direction and curvature `c` are at hand."""
    new = basis[0] + 1
    basis[0], basis[new] = new, j
    for t in range(n):
        rows[new, t] = state[ROW, t]
    if new == 1:
        inverse[0, 0], inverse[0, 1], inverse[1, 0], inverse[1, 1] = -state[ROW, j], 1, 1, 0
        return
    work[1, new] = 1
    for a in range(new + 1):
        inverse[a, new] = inverse[new, a] = 0
    for a in range(new + 1):
        factor = work[1, a] / c
        for e in range(new + 1):
            inverse[a, e] += factor * work[1, e]


@inner
def _direction(
    state: Array, basis: Array, inverse: Array, rows: Array, work: Array, n: int, j: int
) -> float:
    """Find how b, the basis and the gradient follow a rise of 1 in β[j]; return the curvature."""
    size = basis[0] + 1
    work[0, 0] = 1
    for a in range(1, size):
        work[0, a] = state[ROW, basis[a]]
    drift = 1.0
    for a in range(size):
        total = 0.0
        for c in range(size):
            total -= inverse[a, c] * work[0, c]
        work[1, a] = total
        drift += total if a else 0.0
    # Whatever rounding has done to the inverse, Σβ stays 0.
    work[1, 1] -= drift
    for t in range(n):
        state[CHANGE, t] = state[ROW, t]
    for a in range(1, size - 3, 4):
        w, x, y, z = work[1, a], work[1, a + 1], work[1, a + 2], work[1, a + 3]
        for t in range(n):
            state[CHANGE, t] += (
                w * rows[a, t] + x * rows[a + 1, t] + y * rows[a + 2, t] + z * rows[a + 3, t]
            )
    for a in range(size - (size - 1) % 4, size):
        w = work[1, a]
        for t in range(n):
            state[CHANGE, t] += w * rows[a, t]
    return float(state[CHANGE, j] - state[CHANGE, basis[1]])


@compiled
def settle(data: Array, is_kernel: bool, machine: Machine, n: int) -> tuple[float, bool]:
    """Solve from any β that sums to 0, even one out of bounds. Return b, and if it converged."""
    state, basis, inverse, rows, work = machine
    for place in range(basis[0], 0, -1):
        if _strays(state, basis[place]) or state[LOW, basis[place]] == state[HIGH, basis[place]]:
            _leave(basis, inverse, rows, work, n, place)
    stray, j, sign, fetched = 0, -1, 1.0, -1
    least = most = 0.0
    for _ in range(1000 + 100 * n):
        # Samples that are out of bounds move first, whatever their gradient says.
        while stray < n and not _strays(state, stray):
            stray += 1
        if stray < n:
            j, sign = stray, 1.0 if state[BETA, stray] < state[LOW, stray] else -1.0
        if j < 0 or basis[0] == 0:
            rising, least, falling, most = extremes(state, n)
            if stray == n and most - least <= TOLERANCE:
                return -(least + most) / 2, True
            if basis[0] == 0:
                fetched = falling if sign > 0 else rising
                _fetch(data, is_kernel, fetched, state, n)
                _enter(state, basis, inverse, rows, work, n, fetched, 0.0)
            if stray == n:
                level = state[GRADIENT, basis[1]]
                j, sign = (rising, 1.0) if level - least > most - level else (falling, -1.0)
                for place in range(1, basis[0] + 1):
                    if basis[place] == j:
                        # Rounding has spoilt the inverse: build it anew.
                        basis[0] = 0
                if basis[0] == 0:
                    continue
        if fetched != j:
            fetched = j
            _fetch(data, is_kernel, j, state, n)
        curvature = _direction(state, basis, inverse, rows, work, n, j)
        bound = state[HIGH if (sign > 0) == (stray == n) else LOW, j]
        step, stop = abs(bound - state[BETA, j]), 0
        if stray == n and curvature > 1e-11 * state[ROW, j] and basis[0] + 1 < len(basis):
            to_margin = sign * (state[GRADIENT, basis[1]] - state[GRADIENT, j]) / curvature
            if to_margin < step:
                step, stop = max(to_margin, 0.0), -1
        for place in range(1, basis[0] + 1):
            i, rate = basis[place], sign * work[1, place]
            room = abs(state[HIGH if rate > 0 else LOW, i] - state[BETA, i])
            if room < step * abs(rate) and abs(rate) > 1e-11:
                step, stop = room / abs(rate), place
        step *= sign
        for t in range(n):
            state[GRADIENT, t] += step * state[CHANGE, t]
        for place in range(1, basis[0] + 1):
            i = basis[place]
            beta, move = state[BETA, i], step * work[1, place]
            state[BETA, i] = (
                min(beta + move, state[HIGH, i]) if move > 0 else max(beta + move, state[LOW, i])
            )
        state[BETA, j] = state[BETA, j] + step if stop else bound
        if stop > 0:
            _leave(basis, inverse, rows, work, n, stop)
            continue
        if stop < 0:
            _enter(state, basis, inverse, rows, work, n, j, curvature)
        elif _strays(state, basis[1]):
            # It stood in for an empty basis, and has its own way to go.
            basis[0] = 0
        j = -1
    return -(least + most) / 2, False

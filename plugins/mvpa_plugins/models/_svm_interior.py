"""One two-class machine by an interior-point method, for use until the kernels are compiled.

The problem is that of `_svm_dual`, in α = |β|. Each step follows Mehrotra (1992).
"""

import numpy as np

from mvpa import Array
from mvpa_plugins.models import cholesky
from mvpa_plugins.models._svm_dual import TOLERANCE

_MOST_STEPS = 40
#: How α's distances from 0 and from C follow a change of α.
_SIDES = np.array([[1.0], [-1.0]])


def seconds(n: int) -> float:
    """Return about how long a machine of n samples takes."""
    return 1.5e-3 + 3e-8 * n**2 + 1e-10 * n**3


def _search(kernel: Array, signs: Array, costs: Array) -> Array | None:
    """Return α, or None. The state is its distances from both bounds, then their prices."""
    n, product = len(signs), kernel * signs * signs[:, None]
    start = np.minimum(costs / 2, 1 / (kernel.diagonal().mean() or 1))
    state, offset = np.array([start, costs - start, np.ones(n), start / (costs - start)]), 0.0
    room, prices = state[:2], state[2:]
    for _ in range(_MOST_STEPS):
        gap, system = np.vdot(room, prices), product.copy()
        system.flat[:: n + 1] += (prices / room).sum(axis=0) + 1e-13 * kernel.diagonal()
        slopes = product @ room[0] - 1 + offset * signs
        if gap <= 1e-13 * room[0].sum():
            return room[0] if np.abs(slopes - prices[0] + prices[1]).max() <= TOLERANCE else None
        if (factor := cholesky.factorise(system)) is None:
            return None
        along = cholesky.solve(factor, signs)
        aim = np.zeros((2, n))
        for corrects in (False, True):
            pushes = aim / room
            free = cholesky.solve(factor, pushes[0] - pushes[1] - slopes)
            shift = signs @ (free + room[0]) / (signs @ along)
            moves = _SIDES * (free - shift * along)
            change = np.concatenate([moves, pushes - prices - prices * moves / room])
            length = 1 / max(-(change / state).min() / 0.995, 1)
            if not corrects:
                reached = state + length * change
                aim = (np.vdot(reached[:2], reached[2:]) / gap) ** 3 * gap / (2 * n)
                aim = aim - moves * change[2:]
        state += length * change
        offset += length * shift
    return None


def fit_pair(kernel: Array, limits: Array) -> tuple[Array, float] | None:
    """Return β and b for the samples whose y·C are `limits`, or None if the search fails."""
    signs, costs = np.sign(limits), np.abs(limits)
    with np.errstate(all="ignore"):
        found = _search(kernel, signs, costs)
    if found is None:
        return None
    # The best b is a weighted median of those that put a sample on its margin.
    corners = signs - kernel @ (signs * found)
    order = np.argsort(corners)
    level = costs[signs > 0].sum() * np.array([1 - 1e-9, 1 + 1e-9])
    return signs * found, float(corners[order[costs[order].cumsum().searchsorted(level)]].mean())

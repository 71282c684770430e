"""The lasso's inner loop: an active-set method that keeps a Cholesky factor up to date.

For one target it minimises ½‖y − Xw‖² + λ‖w‖₁. With the active features A and their signs s fixed,
the minimum solves ``X_A.T @ X_A @ w = X_A.T @ y − λs``. The weights move towards it, a feature
leaves when its weight reaches zero, and one joins when its gradient exceeds λ. Every move lowers
the objective, so the search ends, at the exact solution.

`rows` holds a row for each feature: its values or, if `gram`, its products with all features.
"""

import numpy as np

from mvpa import Array
from mvpa_plugins.models._compiled import compiled, inner

SOLVED, MOVED, FAILED = 0, 1, 2
#: The rows of a target's `state`, each with a value for every active feature.
WEIGHT, SIGN, PRODUCT, HALF_SOLVED = 0, 1, 2, 3
#: The most features that join between two looks at the gradient.
_JOINS = 12


@inner
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@inner
def _take_away(vector: Array, scale: float, other: Array) -> None:
    for i in range(len(vector)):
        vector[i] -= scale * other[i]


@inner
def _solve_lower(factor: Array, vector: Array, k: int) -> None:
    for i in range(k):
        vector[i] /= factor[i, i]
        _take_away(vector[i + 1 : k], vector[i], factor[i, i + 1 : k])


@inner
def _leave(factor: Array, active: Array, state: Array, k: int, gone: int) -> None:
    """Take a column out of the upper factor, and rotate rows until it is triangular again."""
    for i in range(k):
        row = factor[i, max(gone, i - 1) : k]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    half = state[HALF_SOLVED]
    for i in range(gone, k - 1):
        active[i] = active[i + 1]
        for part in range(HALF_SOLVED):
            state[part, i] = state[part, i + 1]
        upper, lower = factor[i, i : k - 1], factor[i + 1, i : k - 1]
        length = np.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cos, sin = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]
        half[i], half[i + 1] = cos * half[i] + sin * half[i + 1], cos * half[i + 1] - sin * half[i]


@inner
def _settle(factor: Array, active: Array, state: Array, k: int, aim: Array) -> int:
    """Move to the minimum over the active features; return how many remain."""
    weights = state[WEIGHT]
    while True:
        step, gone = 1.0, -1
        for i in range(k - 1, -1, -1):
            known = _dot(factor[i, i + 1 : k], aim[i + 1 : k])
            aim[i] = (state[HALF_SOLVED, i] - known) / factor[i, i]
            if aim[i] * state[SIGN, i] < 0 and weights[i] / (weights[i] - aim[i]) <= step:
                step, gone = weights[i] / (weights[i] - aim[i]), i
        for i in range(k):
            weights[i] += step * (aim[i] - weights[i])
        if gone < 0:
            return k
        _leave(factor, active, state, k, gone)
        k -= 1


@inner
def _steepest(gradient: Array, least: float, most: int, pool: Array) -> int:
    """Fill `pool` with the features steeper than `least`, or about `most` of the steepest."""
    size, high = 0, least
    slopes = np.empty(len(gradient))
    for j in range(len(gradient)):
        if abs(gradient[j]) > least:
            pool[size], slopes[size] = j, abs(gradient[j])
            high = max(high, slopes[size])
            size += 1
    for _ in range(20):
        if size <= most + most // 8:
            break
        middle, count = (least + high) / 2, 0
        for i in range(size):
            count += slopes[i] > middle
        if count < most:
            high = middle
            continue
        least, count = middle, 0
        for i in range(size):
            pool[count], slopes[count] = pool[i], slopes[i]
            count += slopes[i] > middle
        size = count
    return size


@compiled
def descend(
    rows: Array,
    gram: bool,
    norms: Array,
    targets: Array,
    lengths: Array,
    penalties: Array,
    gradients: Array,
    residuals: Array,
    factors: Array,
    actives: Array,
    states: Array,
    sizes: Array,
    status: Array,
) -> None:
    """Solve each target whose status is `MOVED`, over the features that its gradient favours.

    `norms` and `lengths` are the Euclidean norms of the features and the targets. If `gram`,
    `targets` and `residuals` are products with the features, and all features are searched.
    Otherwise a target stays `MOVED` until a fresh gradient finds nothing to change.
    """
    n_features, room = len(rows), factors.shape[1]
    pool, excess = np.arange(n_features), np.empty(n_features)
    cross, aim, values = np.empty(room), np.empty(room), np.empty(rows.shape[1])
    for t in range(len(targets)):
        if status[t] != MOVED:
            continue
        target, residual, penalty = targets[t], residuals[t], penalties[t]
        factor, active, state, k = factors[t], actives[t], states[t], sizes[t]
        weights, half, rounding = state[WEIGHT], state[HALF_SOLVED], 1e-12 * lengths[t]
        size, moved, joins_left = n_features, False, 200 * room + 1000
        if not gram:
            for i in range(k):
                gradients[t, active[i]] = 0
            size = _steepest(gradients[t], 0.75 * penalty, 40 + k, pool)
        for i in range(k):
            half[i] = state[PRODUCT, i] - penalty * state[SIGN, i]
        _solve_lower(factor, half, k)
        k = _settle(factor, active, state, k, aim)
        taken = np.zeros(n_features, np.bool_)
        while status[t] == MOVED:
            for i in range(len(target)):
                residual[i] = target[i]
            for i in range(k):
                _take_away(residual, weights[i], rows[active[i]])
                taken[active[i]] = True
            for i in range(size):
                j, excess[i] = pool[i], 0.0
                if not taken[j] and norms[j] > 0:
                    slope = residual[j] if gram else _dot(rows[j], residual)
                    excess[i] = (abs(slope) - penalty * (1 + 1e-9)) / norms[j] - rounding
            for i in range(k):
                taken[active[i]] = False
            joined, enough = 0, 0.0
            for _ in range(_JOINS):
                best, top = -1, enough
                for i in range(size):
                    if excess[i] > top:
                        best, top = i, excess[i]
                if best < 0:
                    break
                if joined == 0:
                    enough = 0.3 * top
                j, excess[best] = pool[best], 0.0
                for i in range(0 if gram else len(values)):
                    values[i] = rows[j, i]
                product = target[j] if gram else _dot(values, target)
                for i in range(k):
                    cross[i] = rows[j, active[i]] if gram else _dot(rows[active[i]], values)
                slope = product - _dot(cross[:k], weights[:k])
                if abs(slope) <= penalty * (1 + 1e-9):
                    continue
                if k == room or joins_left == 0:
                    status[t] = FAILED
                    break
                _solve_lower(factor, cross, k)
                for i in range(k):
                    factor[i, k] = cross[i]
                # A feature that the others span gets a tiny pivot, and so pushes one of them out.
                square = norms[j] * norms[j]
                factor[k, k] = np.sqrt(max(square - _dot(cross[:k], cross[:k]), 1e-13 * square))
                sign = 1.0 if slope > 0 else -1.0
                active[k], weights[k], state[SIGN, k], state[PRODUCT, k] = j, 0.0, sign, product
                half[k] = (product - penalty * sign - _dot(cross[:k], half[:k])) / factor[k, k]
                k = _settle(factor, active, state, k + 1, aim)
                joined, joins_left, moved = joined + 1, joins_left - 1, True
            if joined == 0:
                break
        sizes[t] = k
        if status[t] == MOVED and (gram or not moved):
            status[t] = SOLVED
            for i in range(k):
                j = active[i]
                slope = residual[j] if gram else _dot(rows[j], residual)
                slack = 1e-6 * penalty + 1e3 * rounding * norms[j]
                if not abs(slope - penalty * state[SIGN, i]) <= slack:
                    status[t] = FAILED

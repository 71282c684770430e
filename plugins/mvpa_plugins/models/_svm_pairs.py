"""A linear support vector machine for each pair of classes, on one training set or on many."""

from mvpa import Array
from mvpa_plugins.models._compiled import compiled, inner
from mvpa_plugins.models._svm_dual import (
    BETA,
    CHANGE,
    GRADIENT,
    HIGH,
    LOW,
    Machine,
    descend,
    settle,
)


@inner
def _bound(state: Array, i: int, limit: float) -> None:
    state[LOW, i], state[HIGH, i] = min(limit, 0.0), max(limit, 0.0)


@compiled
def fit_pair(
    data: Array, is_kernel: bool, members: Array, limits: Array, machine: Machine, local: Array
) -> tuple[float, bool]:
    """Solve from nothing for some samples, whose y·C are `limits`; return as `settle` does.

    `local` gets the part of `data` that concerns them.
    """
    n, state = len(members), machine.state
    for a in range(n if is_kernel else len(data)):
        row = members[a] if is_kernel else a
        for i in range(n):
            local[a, i] = data[row, members[i]]
    machine.basis[0] = 0
    for i in range(n):
        state[BETA, i], state[GRADIENT, i] = 0.0, -1.0 if limits[i] > 0 else 1.0
        _bound(state, i, limits[i])
    if is_kernel and len(machine.basis) > n > 32:
        descend(local, state, n, 20 * n)
    return settle(local, is_kernel, machine, n)


@inner
def _copy(source: Machine, target: Machine, n: int) -> None:
    size = source.basis[0] + 1
    for i in range(n):
        target.state[BETA, i] = source.state[BETA, i]
        target.state[GRADIENT, i] = source.state[GRADIENT, i]
    for a in range(size):
        target.basis[a] = source.basis[a]
        for c in range(size):
            target.inverse[a, c] = source.inverse[a, c]
        for i in range(n):
            target.rows[a, i] = source.rows[a, i]


@compiled
def cross_validate(
    kernel: Array,
    labels: Array,
    trains: Array,
    costs: Array,
    tested: Array,
    ends: Array,
    whole: Machine,
    part: Machine,
    local: Array,
    members: Array,
    decisions: Array,
) -> bool:
    """Fill `decisions`, pairs × tested, for all folds; return whether every machine converged.

    `trains` is folds × samples, `costs` is folds × classes (0 for a class not trained on), and
    fold f tests ``tested[ends[f] : ends[f + 1]]``. Each fold starts from the machine of all the
    samples. That is only a start: a fold's optimum knows nothing of the samples that it drops.
    """
    limits = whole.state[CHANGE]
    pair, converged, state, is_kernel = -1, True, part.state, len(kernel) > 0
    for first in range(costs.shape[1]):
        for second in range(first + 1, costs.shape[1]):
            pair, n = pair + 1, 0
            for i in range(len(labels)):
                if labels[i] == first or labels[i] == second:
                    cost = max(costs[0, labels[i]], 1e-300)
                    members[n], limits[n] = i, cost if labels[i] == first else -cost
                    n += 1
            fit_pair(kernel, is_kernel, members[:n], limits, whole, local)
            for fold in range(len(trains)):
                plus, minus = costs[fold, first], -costs[fold, second]
                if plus == 0 or minus == 0:
                    for t in range(ends[fold], ends[fold + 1]):
                        decisions[pair, t] = 0.0
                    continue
                _copy(whole, part, n)
                for i in range(n):
                    limit = plus if labels[members[i]] == first else minus
                    _bound(state, i, limit if trains[fold, members[i]] else 0.0)
                offset, done = settle(local, is_kernel, part, n)
                converged &= done
                for t in range(ends[fold], ends[fold + 1]):
                    total, row = offset, tested[t]
                    for i in range(n):
                        total += state[BETA, i] * kernel[row, members[i]]
                    decisions[pair, t] = total
    return converged

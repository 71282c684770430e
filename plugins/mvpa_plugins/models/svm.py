"""Support vector machines: one for each pair of classes, as in scikit-learn's ``SVC``.

Each minimises ½‖w‖² + C·Σ hinge loss, and votes for one of its two classes. Pairs come in the
order (0, 1), (0, 2), … (1, 2), …, and a positive decision is a vote for the first.

A linear model's scratchpad holds ``pair_weights`` (features × pairs) and ``pair_intercept``, which
make the decisions, and ``weights`` (features × classes) and ``intercept``, whose differences fit
those best. Other kernels keep ``support`` (the support vectors) and ``coefficients``.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models.classifier import check_number, class_weights, convergence
from mvpa_plugins.models.first_use import spares_compiling
from mvpa_plugins.models.grids import inverse_penalties

#: A kernel matrix of this many samples is small, however few the features.
_FEW = 1500
_REMEDY = "Z-score the pattern, or lower C."


@lru_cache(maxsize=16)
def _sides(present: tuple[bool, ...]) -> Array:
    """Return pairs × classes: 1 for a pair's first class and −1 for its second, if both trained."""
    first, second = np.triu_indices(len(present), 1)
    eye, trained = np.eye(len(present)), np.array(present)
    return np.asarray((eye[first] - eye[second]) * (trained[first] & trained[second])[:, None])


def _costs(counts: Array, C: float, class_weight: str | None) -> Array:
    return np.asarray(
        check_number("svm's C", C) * class_weights(counts, class_weight) * (counts > 0)
    )


def _train_linear(
    inputs: Samples, labels: Array, costs: Array, precise: bool = False
) -> dict[str, Any]:
    from mvpa_plugins.models import _svm_interior
    from mvpa_plugins.models._svm_dual import BETA, machine
    from mvpa_plugins.models._svm_pairs import fit_pair
    from mvpa_plugins.models._svm_tall import fit_tall_pair

    (n, p), sides = inputs.shape, _sides(tuple(costs > 0))
    most = int(np.sort(np.bincount(labels))[-2:].sum())
    is_kernel, precise = n <= 2 * p, precise or 2 * most > p
    if is_kernel:
        data = inputs.gram(precise=precise)
    else:
        data = np.subtract(np.asarray(inputs).reshape(n, p).T, inputs.mean()[:, None], order="C")
    room, local = machine(most, p), np.empty((most if is_kernel else p, most))
    coefficients, offsets, converged = np.zeros((n, len(sides))), np.zeros(len(sides)), True
    spares = spares_compiling(fit_pair, len(sides) * _svm_interior.seconds(most))
    for pair, limits in enumerate(sides * costs):
        members = np.flatnonzero(limits[labels])
        own = limits[labels[members]]
        if not len(members):
            continue
        if spares:
            part = data[np.ix_(members, members)] if is_kernel else data[:, members]
            if found := _svm_interior.fit_pair(part if is_kernel else part.T @ part, own):
                coefficients[members, pair], offsets[pair] = found
                continue
        if len(members) > max(4 * p, 300):
            values = data if len(members) == n else data.take(members, axis=1)
            offsets[pair], done = fit_tall_pair(values, own, room)
        else:
            offsets[pair], done = fit_pair(data, is_kernel, members, own, room, local)
        coefficients[members, pair] = room.state[BETA, : len(members)]
        converged &= done
    if is_kernel and not (precise or inputs.is_precise(wide=True)):
        # The rounding of a float32 kernel reaches the decisions magnified by this much.
        gain = data.diagonal().max() * np.linalg.norm(coefficients, axis=0).max()
        if gain > 300:
            return _train_linear(inputs, labels, costs, precise=True)
    pair_weights = inputs.combine(coefficients, precise=precise)
    offsets -= inputs.mean_product(pair_weights)
    shares = sides / np.count_nonzero(costs)
    return {
        "pair_weights": pair_weights,
        "pair_intercept": offsets,
        "weights": inputs.combine(coefficients @ shares, precise=precise),
        "intercept": offsets @ shares,
        "converged": converged,
    }


def train(
    inputs: Any,
    targets: Array,
    *,
    C: float = 1.0,
    kernel: str = "linear",
    gamma: float | str = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    class_weight: str | None = None,
    break_ties: bool = False,
) -> dict[str, Any]:
    """Fit the machines. The settings are those of scikit-learn's ``SVC``."""
    mvpa.check_option("kernel", kernel, ["linear", "rbf", "poly", "sigmoid"])
    mvpa.check_option("break_ties", break_ties, [False, True])
    inputs, labels = Samples.of(inputs), targets.argmax(axis=1)
    costs = _costs(targets.sum(axis=0, dtype=np.float64), C, class_weight)
    if kernel == "linear":
        learnt = _train_linear(inputs, labels, costs)
    else:
        from mvpa_plugins.models import _svm_kernels

        learnt = _svm_kernels.train(inputs, labels, costs, kernel, gamma, degree, coef0)
    learnt |= convergence("svm", learnt["converged"], _REMEDY)
    return {**learnt, "present": costs > 0, "break_ties": break_ties}


def _acts(decisions: Array, present: Array, break_ties: bool) -> Array:
    """Turn decisions, samples × pairs, into acts whose greatest is the class with most votes."""
    sides = _sides(tuple(present))
    # As in libsvm, a decision of 0 is for the second class; rounding must have no say in that.
    decisions = decisions - 1e-12
    margins = decisions @ sides
    if len(present) == 2 and present.all():
        return np.asarray(margins)
    # Each machine votes for its second class, and moves that vote if its decision is positive.
    votes = np.count_nonzero(sides < 0, axis=0) + (decisions > 0) @ sides - ~present
    acts = votes + margins / (4 * (np.abs(margins) + 1))
    if not break_ties:
        acts[np.arange(len(acts)), votes.argmax(axis=1)] += 0.5
    return np.asarray(acts)


def test(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return the decision and its negative for two classes; for more, the votes and a fraction."""
    inputs = Samples.of(inputs)
    if "pair_weights" in scratchpad:
        decisions = inputs @ scratchpad["pair_weights"]
    else:
        from mvpa_plugins.models import _svm_kernels

        decisions = _svm_kernels.products(inputs, scratchpad)
    decisions += scratchpad["pair_intercept"]
    return _acts(decisions, scratchpad["present"], scratchpad["break_ties"])


def batch(
    batch: mvpa.Batch,
    *,
    C: float = 1.0,
    kernel: str = "linear",
    class_weight: str | None = None,
    break_ties: bool = False,
    **unused: Any,
) -> Array | None:
    """Cross-validate each sphere on one kernel, which serves all folds and scrambles."""
    n, k, labels = batch.inputs.shape[1], batch.n_outputs, batch.labels
    if kernel != "linear" or labels is None or n > _FEW:
        return None
    from mvpa_plugins.models._svm_dual import machine
    from mvpa_plugins.models._svm_pairs import cross_validate

    trains = np.zeros((len(batch.splits), n), dtype=bool)
    for fold, (fit, _) in enumerate(batch.splits):
        trains[fold, fit] = True
    tested = np.concatenate([held for _, held in batch.splits]).astype(np.int64)
    ends = np.cumsum([0, *(len(held) for _, held in batch.splits)])
    targets = batch.targets
    costs = _costs(trains @ targets, C, class_weight)
    most = int(np.sort(targets.sum(axis=1))[:, -2:].sum(axis=1).max())
    labels = np.where(trains.any(axis=0), labels, -1)
    local, decisions = np.empty((most, most)), np.empty((k * (k - 1) // 2, len(tested)))
    acts, converged = np.empty((len(batch.starts) - 1, len(labels), len(tested), k)), True
    for sphere, (start, stop) in enumerate(pairwise(batch.starts)):
        values = batch.inputs[batch.members[start:stop]].astype(np.float64)
        values -= values.mean(axis=1, keepdims=True)
        gram, rooms = values.T @ values, (machine(most, len(values)), machine(most, len(values)))
        for scramble, (codes, own) in enumerate(zip(labels, costs, strict=True)):
            converged &= cross_validate(
                gram,
                codes,
                trains,
                own,
                tested,
                ends,
                *rooms,
                local,
                np.empty(most, np.int64),
                decisions,
            )
            acts[sphere, scramble] = _acts(decisions.T, own[0] > 0, break_ties)
            for fold in np.flatnonzero(((own > 0) != (own[0] > 0)).any(axis=1)).tolist():
                part = slice(ends[fold], ends[fold + 1])
                acts[sphere, scramble, part] = _acts(decisions.T[part], own[fold] > 0, break_ties)
    convergence("svm", converged, _REMEDY)
    return acts


def costs_to_try(inputs: Any, targets: Array, *, kernel: str = "linear", **others: Any) -> Any:
    """Return values of C to tune over, the smallest first."""
    if kernel == "linear":
        return inverse_penalties(inputs, targets)
    return [float(value) for value in 10 ** np.arange(-2, 3.5, 0.5)]


def _working_bytes(n_samples: int, n_features: int) -> int:
    return 32 * n_samples * n_features * (n_samples > 2 * n_features)


@mvpa.hookimpl
def mvpa_models() -> list[mvpa.Model]:
    """Offer ``svm``."""
    return [
        mvpa.Model(
            "svm",
            train,
            test,
            targets="categories",
            inner_products=True,
            path=mvpa.Path("C", costs_to_try),
            working_bytes=_working_bytes,
            batch=batch,
            batch_scrambles=4,
        )
    ]

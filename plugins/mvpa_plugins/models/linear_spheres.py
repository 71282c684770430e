"""Ridge and LDA in many spheres, under many scrambles.

Both are linear in the targets, but for LDA's last step. So each sphere is solved once for a basis
in which all the scrambles' targets can be written: the targets themselves if they are few, and
otherwise one column for each group of samples that no scramble parts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.models.first_use import worth_compiling

if TYPE_CHECKING:
    from mvpa_plugins.models._sphere_systems import Design

#: Spheres side by side, and the most scrambles in a batch.
LANES, SCRAMBLES = 16, 2048
#: The hats and residuals of the folds in hand take about this many bytes at most.
_BYTES = 24 * 2**20
#: LDA's residuals grow as the square of the basis. Past this, a few scrambles at a time do better.
_MOST_GROUPS, _FEW_COLUMNS = 320, 64
#: float32 serves LDA's last step as long as every pivot keeps this share of its class's count.
_HEALTHY = 5e-3


@dataclass(frozen=True, eq=False)
class _Basis:
    """Right sides, with an entry or more for each sample; see `Design`.

    Attributes
    ----------
    classes : int array, scrambles × columns, or None
        The class that a column counts towards, or −1.
    mixing : array, (scrambles × outputs) × columns, or None
        Turns the columns into the targets, unless they are those already.
    """

    columns: Array
    weights: Array
    size: int
    classes: Array | None
    mixing: Array | None


def _basis(batch: mvpa.Batch) -> _Basis:
    labels, k = batch.labels, batch.n_outputs
    stacked = batch.targets if labels is None else labels[:, :, None]
    n_scrambles, n = stacked.shape[:2]
    starts = np.r_[True, (stacked[:, 1:] != stacked[:, :-1]).any(axis=(0, 2))]
    n_groups = int(starts.sum())
    if n_scrambles * k > n_groups:
        groups = (np.cumsum(starts) - 1).astype(np.uint32)[:, None]
        classes = None if labels is None else np.ascontiguousarray(labels[:, starts])
        targets = stacked[:, starts] if classes is None else np.eye(k)[classes]
        mixing = targets.swapaxes(1, 2).reshape(-1, n_groups).astype(np.float64)
        return _Basis(groups, np.ones((n, 1)), n_groups, classes, mixing)
    size = n_scrambles * k
    if labels is None:
        weights = np.array(stacked.swapaxes(0, 1).reshape(n, size), np.float64, order="C")
        return _Basis(np.tile(np.arange(size, dtype=np.uint32), (n, 1)), weights, size, None, None)
    columns = np.array(labels.T + k * np.arange(n_scrambles), np.uint32, order="C")
    own = np.arange(size) // k == np.arange(n_scrambles)[:, None]
    classes = np.where(own, np.arange(size) % k, -1).astype(np.int16)
    return _Basis(columns, np.ones(columns.shape), size, classes, None)


def _designs(batch: mvpa.Batch, basis: _Basis, residuals: bool) -> list[Design]:
    """Return the folds as arrays, in as few lots as memory allows."""
    from mvpa_plugins.models._sphere_systems import Design

    n = batch.inputs.shape[1]
    roles = np.full((len(batch.splits), n), 2, dtype=np.int8)
    totals = np.empty((len(roles), basis.size))
    for fold, (fit, held) in enumerate(batch.splits):
        roles[fold, fit], roles[fold, held] = 0, 1
        totals[fold] = np.bincount(basis.columns[fit].flat, basis.weights[fit].flat, basis.size)
    order = np.argsort(roles, axis=1, kind="stable").astype(np.uint32)
    n_train, n_test = (roles == 0).sum(axis=1), (roles == 1).sum(axis=1)
    fold_bytes = 8 * LANES * basis.size * (n_test.max() + residuals * basis.size)
    lots = np.array_split(
        np.arange(len(roles)), min(len(roles), 1 + len(roles) * fold_bytes // _BYTES)
    )
    return [
        Design(order[lot], n_train[lot], n_test[lot], basis.columns, basis.weights, totals[lot])
        for lot in lots
    ]


def _prepared(batch: mvpa.Batch, residuals: bool) -> tuple[_Basis, list[Design]]:
    key = ("linear spheres", residuals)
    if key not in batch.shared:
        basis = _basis(batch)
        batch.shared[key] = basis, _designs(batch, basis, residuals)
    basis, designs = batch.shared[key]
    return basis, designs


def _ways(design: Design, sizes: Array, ridge: bool) -> Array:
    """Rank the ways to solve each sphere by their rough count of operations: spheres × ways."""
    n, m, p = design.order.shape[1], design.totals.shape[1], sizes.astype(float)
    folds, train, test = len(design.order), design.n_train.mean(), design.n_test.mean()

    def solves(rank: Any) -> Any:
        return (
            folds * rank * (rank**2 / 3 + rank * (test + m + 24) + m * (2 * test + m * (not ridge)))
        )

    voxels = p * p * (n + folds * min(train, n - train)) + solves(p) + 12 * folds * train * p
    costs = [voxels, n * n * p + solves(train)]
    if ridge:
        spread = 12 * folds * train * (n - train) * design.columns.shape[1]
        costs.append(n * n * (p + n) + solves(n - train) + spread)
    return np.argsort(costs, axis=0, kind="stable").T


class _UnhealthyError(Exception):
    """A system is so near to singular that the plain loop must judge it."""


def _solved(
    batch: mvpa.Batch, designs: list[Design], value: float, n_classes: int, centre: bool
) -> Iterator[tuple[int, int, Design, Array, Array]]:
    """Yield a group of lanes, its first tested sample, some folds, their hats and residuals."""
    from mvpa_plugins.models import _sphere_systems as systems

    solvers = systems.in_voxels, systems.in_samples, systems.by_one_inverse
    penalty, sizes, done = systems.Penalty(value, n_classes, centre), np.diff(batch.starts), 0
    for design in designs:
        ways, m = _ways(design, sizes, not n_classes).tolist(), design.totals.shape[1]
        side, n_tested = m if n_classes else 0, int(design.n_test.sum())
        hats = np.empty((n_tested, m, LANES))
        residuals = np.empty((len(design.order), side, side, LANES))
        for group, first in enumerate(range(0, len(sizes), LANES)):
            for lane, sphere in enumerate(range(first, min(first + LANES, len(sizes)))):
                members = batch.members[batch.starts[sphere] : batch.starts[sphere + 1]]
                voxels = systems.gather(batch.inputs, members, centre)
                for way in ways[sphere]:
                    health = solvers[way](voxels, design, penalty, hats, residuals, lane)
                    if health >= systems.LEAST_HEALTH:
                        break
                else:
                    raise _UnhealthyError
            # Spare lanes repeat a sphere, so that they hold nothing that is slow or undefined.
            hats[..., lane + 1 :], residuals[..., lane + 1 :] = hats[..., :1], residuals[..., :1]
            yield group, done, design, hats, residuals
        done += n_tested


def _folds(design: Design, done: int) -> Iterator[tuple[int, slice, slice]]:
    """Yield each fold's number in the design, and its rows of the hats and of all the answers."""
    start = 0
    for fold, count in enumerate(design.n_test.tolist()):
        yield fold, slice(start, start + count), slice(done + start, done + start + count)
        start += count


def _room(batch: mvpa.Batch, guesses: bool) -> Array:
    """Return groups × tested × scrambles [× outputs] × lanes."""
    n_scrambles = len(batch.targets if batch.labels is None else batch.labels)
    shape = -(-(len(batch.starts) - 1) // LANES), sum(len(held) for _, held in batch.splits)
    if guesses:
        return np.empty((*shape, n_scrambles, LANES), np.int8)
    return np.empty((*shape, n_scrambles, batch.n_outputs, LANES))


def _by_sphere(batch: mvpa.Batch, answers: Array) -> Array:
    """Return answers as spheres × scrambles × tested [× outputs]."""
    # Each group's lanes move as one item, which is many times quicker.
    items = answers.view(f"V{LANES * answers.itemsize}")[..., 0]
    joined = np.ascontiguousarray(np.moveaxis(items, 0, -1)).view(answers.dtype)
    return np.moveaxis(joined[..., : len(batch.starts) - 1], (-1, 1, 0), (0, 1, 2))


def aligned(array: Array, dtype: Any) -> Array:
    """Return a copy in which no vector of lanes straddles two cache lines."""
    size = array.size * np.dtype(dtype).itemsize
    space = np.empty(size + 64, np.uint8)
    start = -space.__array_interface__["data"][0] % 64
    copy = space[start : start + size].view(dtype).reshape(array.shape)
    copy[...] = array
    return np.asarray(copy)


def _guesses_serve(batch: mvpa.Batch) -> bool:
    return batch.guesses_suffice and batch.n_outputs < 128


def _repays(batch: mvpa.Batch) -> bool:
    from mvpa_plugins.models._sphere_systems import gather

    return worth_compiling(batch, gather)


def regress(batch: mvpa.Batch, *, alpha: Any = 1.0, intercept: bool = True) -> Array | None:
    """Return ridge's acts or guesses; None unless `alpha` is one valid number."""
    from mvpa_plugins.models._sphere_guesses import vote

    if np.ndim(alpha) or np.asarray(alpha).dtype.kind not in "iuf" or not 0 <= alpha < np.inf:
        return None
    if not _repays(batch):
        return None
    basis, designs = _prepared(batch, residuals=False)
    votes = _guesses_serve(batch) and basis.mixing is not None
    answers = _room(batch, votes)
    try:
        for group, done, design, hats, _ in _solved(
            batch, designs, float(alpha), 0, bool(intercept)
        ):
            if votes:
                assert basis.classes is not None
                narrow = aligned(hats, np.float32)
                for fold, rows, tested in _folds(design, done):
                    arrays = narrow[rows], basis.classes, design.totals[fold]
                    vote(*arrays, batch.n_outputs, answers[group, tested])
            else:
                acts = answers[group, done : done + len(hats)].reshape(len(hats), -1, LANES)
                acts[:] = hats if basis.mixing is None else basis.mixing @ hats
    except _UnhealthyError:
        return None
    return _by_sphere(batch, answers)


def discriminate(batch: mvpa.Batch, shrinkage: float, empirical: bool) -> Array | None:
    """Return LDA's acts or guesses. A negative shrinkage is automatic."""
    assert batch.labels is not None
    if not _repays(batch):
        return None
    basis, designs = _prepared(batch, residuals=True)
    few = max(1, _FEW_COLUMNS // batch.n_outputs)
    if basis.size > _MOST_GROUPS and len(batch.labels) > few:
        parts = []
        for first in range(0, len(batch.labels), few):
            shared = batch.shared.setdefault(("few scrambles", first), {})
            some = replace(batch, labels=batch.labels[first : first + few], shared=shared)
            if (part := discriminate(some, shrinkage, empirical)) is None:
                return None
            parts.append(part)
        return np.concatenate(parts, axis=1)
    answers = _room(batch, _guesses_serve(batch))
    quick = _guesses_serve(batch) and basis.mixing is not None
    try:
        for group, done, design, hats, residuals in _solved(
            batch, designs, shrinkage, batch.n_outputs, True
        ):
            for fold, rows, tested in _folds(design, done):
                arrays = hats[rows], residuals[fold], basis.classes, design.totals[fold]
                _finish(*arrays, batch.n_outputs, empirical, quick, answers[group, tested])
    except _UnhealthyError:
        return None
    return _by_sphere(batch, answers)


def _finish(
    hat: Array,
    residual: Array,
    classes: Any,
    totals: Array,
    n_classes: int,
    empirical: bool,
    quick: bool,
    answers: Array,
) -> None:
    """Take one fold through LDA's last step: in float32 if `quick`, and where that is enough."""
    from mvpa_plugins.models._sphere_guesses import last_step

    def run(lanes: slice, dtype: Any) -> tuple[Array, Array]:
        arrays = aligned(hat[..., lanes], dtype), aligned(residual[..., lanes], dtype)
        (n_test, n_scrambles), width = answers.shape[:2], lanes.stop - lanes.start
        guesses = np.empty((n_test * (answers.ndim == 3), n_scrambles, width), np.int8)
        acts = np.empty((n_test - len(guesses), n_scrambles, n_classes, width), dtype)
        health = last_step(*arrays, classes, totals, empirical, guesses, acts)
        return guesses if len(guesses) else acts, health

    open_lanes = np.ones(LANES, dtype=bool)
    if quick:
        answers[:], health = run(slice(0, LANES), np.float32)
        open_lanes = ~(health >= _HEALTHY)
    for lanes in slice(0, LANES // 2), slice(LANES // 2, LANES):
        if open_lanes[lanes].any():
            found, health = run(lanes, np.float64)
            if not health.min() > 1e-10:
                raise _UnhealthyError
            np.copyto(answers[..., lanes], found, where=open_lanes[lanes])

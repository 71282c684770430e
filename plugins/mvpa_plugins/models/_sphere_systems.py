"""Solve the penalised least squares of ridge and LDA, for every fold of each sphere.

The right sides are the columns of a sparse `basis`, samples × columns, in which all the targets
can be written. A fold gives its `hat`, the centred acts of its test samples for each column, and
for LDA its `residual`, the products of the columns with their training residuals. Both are what
elimination leaves in the corner of a bordered matrix. Each sphere takes the cheapest of three ways:

- in voxels, from the scatter of all samples less that of the samples left out;
- in samples, from one Gram matrix;
- for ridge, from one inverse G of the penalised Gram matrix: with o the samples left out and t
  those that train, the acts of o are −G[o, o]⁻¹ G[o, t] Y[t].
"""

from typing import Any, NamedTuple

import numba
import numpy as np

from mvpa import Array
from mvpa_plugins.models import lda
from mvpa_plugins.models._compiled import compiled, inner
from mvpa_plugins.models._dense import add_products, blank, eliminate, mirror, padded
from mvpa_plugins.models._lanes import full, store

#: Pivots that keep less of their diagonal value than this are left to the plain loop.
LEAST_HEALTH = 1e-9

_penalty: Any = numba.njit(error_model="numpy")(lda.penalty)


class Design(NamedTuple):
    """Folds and right sides, as arrays.

    Attributes
    ----------
    order : int array, folds × samples
        Each fold's training samples, then its test samples, then the rest.
    n_train, n_test : int array, folds
    columns, weights : array, samples × entries
        The place and value of each entry of the basis.
    totals : array, folds × columns
        The basis, summed over the training samples.
    """

    order: Array
    n_train: Array
    n_test: Array
    columns: Array
    weights: Array
    totals: Array


class Penalty(NamedTuple):
    """Ridge's `alpha` if `n_classes` is 0; otherwise LDA's shrinkage, negative for "auto"."""

    value: float
    n_classes: int
    centre: bool


@compiled
def gather(inputs: Array, members: Array, centre: bool) -> Array:
    """Return a sphere's voxels × samples. Centring on all samples only keeps the digits."""
    n = inputs.shape[1]
    rows = blank(len(members), n)
    for i in range(len(members)):
        source, row, total = inputs[members[i]], rows[i], 0.0
        first = np.float64(source[0]) * centre
        for j in range(n):
            row[j] = source[j] - first
            total += row[j]
        mean = total / n * centre
        for j in range(n):
            row[j] -= mean
    return rows


@inner
def _products(rows: Array, size: int) -> tuple[Array, float]:
    """Return ``rows.T @ rows`` and its trace."""
    products, every = blank(padded(size, 8), size), np.empty(len(rows), np.uint32)
    for i in range(len(rows)):
        every[i] = i
    add_products(products, size, rows, every, 1.0)
    mirror(products, 0, size)
    trace = 0.0
    for i in range(size):
        trace += products[i, i]
    return products, trace


@numba.njit(inline="always")
def _layout(rank: int, n_test: int, n_columns: int) -> tuple[int, int, int]:
    """Return where a bordered matrix's test samples start, where its basis does, and its end."""
    tests = padded(rank, 4)
    basis = padded(tests + n_test, 8)
    return tests, basis, basis + padded(n_columns, 8)


@inner
def _room(rank: int, design: Design, residuals: bool | np.bool_) -> Array:
    """Return space for any fold's bordered matrix."""
    most = 0
    for n_test in design.n_test:
        most = max(most, n_test)
    _, basis, size = _layout(rank, most, design.totals.shape[1])
    return blank(size if residuals else basis, size)


@inner
def _clear(matrix: Array, rank: int) -> None:
    """Zero the upper triangle, and give the padding pivots of its own."""
    n_rows, width = matrix.shape
    for i in range(n_rows):
        for j in range(i // 8 * 8, width, 8):
            store(matrix, i * width + j, full(matrix, 0.0))
    for i in range(rank, padded(rank, 4)):
        matrix[i, i] = 1.0


@inner
def _solve(
    matrix: Array, rank: int, offset: Array, hat: Array, residual: Array, lane: int, scale: float
) -> float:
    """Eliminate a bordered matrix and copy its corner out; `residual` may be empty."""
    n_test, n_columns, _ = hat.shape
    tests, basis, size = _layout(rank, n_test, n_columns)
    last = basis + len(residual) if len(residual) else tests + n_test
    health = eliminate(matrix, tests, last, basis, size, np.bool_(False))
    for i in range(n_test):
        row = matrix[tests + i, basis:]
        for j in range(n_columns):
            hat[i, j, lane] = offset[j] - row[j]
    for i in range(len(residual)):
        row = matrix[basis + i, basis:]
        for j in range(i, n_columns):
            residual[i, j, lane] = residual[j, i, lane] = scale * row[j]
    return float(health)


@inner
def _penalise(
    matrix: Array, rank: int, penalty: Penalty, fourth: float, n: int, p: int, whole: float
) -> float:
    """Add a fold's penalty to its system and return it; NaN if rounding would decide it."""
    alpha = penalty.value
    if penalty.n_classes:
        trace = squares = 0.0
        for i in range(rank):
            row, across = matrix[i, i:rank], 0.0
            for j in range(len(row)):
                across += row[j] * row[j]
            trace += row[0]
            squares += 2 * across - row[0] * row[0]
        alpha = _penalty(trace, squares, fourth, n, p, penalty.value, penalty.n_classes)
        if trace < 1e-8 * whole:
            alpha = np.nan
    for i in range(rank):
        matrix[i, i] += alpha
    return alpha


@compiled
def in_samples(
    voxels: Array, design: Design, penalty: Penalty, hats: Array, residuals: Array, lane: int
) -> float:
    """Fill one lane of the hats and residuals from its Gram matrix; return the least health."""
    n_all, n_columns, done, health = design.order.shape[1], hats.shape[1], 0, 1.0
    gram, whole = _products(voxels, n_all)
    most = design.n_train[0]
    for n in design.n_train:
        most = max(most, n)
    matrix = _room(most, design, penalty.n_classes > 0)
    means, own, offset = np.empty(n_all), np.empty(n_all), np.zeros(n_columns)
    for fold in range(len(design.order)):
        order, totals = design.order[fold], design.totals[fold]
        n, n_test = design.n_train[fold], design.n_test[fold]
        tests, basis, _ = _layout(n, n_test, n_columns)
        share, grand, fourth = penalty.centre / n, 0.0, 0.0
        means[:] = 0
        for i in range(n):
            source = gram[order[i]]
            for j in range(n_all):
                means[j] += source[j]
        for i in range(n + n_test):
            own[i] = means[order[i]] * share
            grand += own[i] * share * (i < n)
        # Centring leaves the constant direction empty; filling it keeps the system healthy.
        fill = whole / n_all * share
        _clear(matrix, n)
        for i in range(n):
            source, row, shift = gram[order[i]], matrix[i], grand - own[i]
            for j in range(np.uint64(i), np.uint64(n)):
                row[j] = source[order[j]] - own[j] + shift
            fourth += row[i] * row[i]
            for j in range(n_test):
                row[tests + j] = source[order[n + j]] - own[n + j] + shift
            row = matrix[i, basis:]
            for j in range(n_columns):
                row[j] = -share * totals[j]
            for j in range(design.columns.shape[1]):
                row[design.columns[order[i], j]] += design.weights[order[i], j]
        alpha = _penalise(matrix, n, penalty, fourth, n, len(voxels), whole)
        for i in range(n):
            row = matrix[i, i:n]
            for j in range(len(row)):
                row[j] += fill
        for i in range(n_columns):
            if penalty.n_classes:
                row, factor = matrix[basis + i, basis:], -totals[i] / (n * alpha)
                for j in range(n_columns):
                    row[j] = factor * totals[j]
            else:
                offset[i] = share * totals[i]
        found = _solve(matrix, n, offset, hats[done : done + n_test], residuals[fold], lane, -alpha)
        health, done = min(health, found), done + n_test
    return health


@compiled
def in_voxels(
    voxels: Array, design: Design, penalty: Penalty, hats: Array, residuals: Array, lane: int
) -> float:
    """Fill one lane of the hats and residuals from its scatter; return the least health."""
    n_all, p, n_columns = design.order.shape[1], len(voxels), hats.shape[1]
    done, health = 0, 1.0
    rows = blank(n_all, p)
    for i in range(n_all):
        for j in range(p):
            rows[i, j] = voxels[j, i]
    scatter, whole = _products(rows, p)
    matrix = _room(p, design, penalty.n_classes > 0)
    mean, cross, offset = np.empty(p), np.empty((n_columns, p)), np.zeros(n_columns)
    for fold in range(len(design.order)):
        order, totals = design.order[fold], design.totals[fold]
        n, n_test = design.n_train[fold], design.n_test[fold]
        tests, basis, _ = _layout(p, n_test, n_columns)
        share, subtracts, fourth = penalty.centre / n, 2 * n > n_all, 0.0
        mean[:] = 0
        cross[:] = 0
        _clear(matrix, p)
        for sample in order[:n]:
            source, columns, weights = rows[sample], design.columns[sample], design.weights[sample]
            for j in range(p):
                mean[j] += share * source[j]
            for k in range(len(columns)):
                row, weight = cross[columns[k]], weights[k]
                for j in range(p):
                    row[j] += weight * source[j]
                for j in range(len(columns) if penalty.n_classes else 0):
                    matrix[basis + columns[k], basis + columns[j]] += weight * weights[j]
        for sample in order[: n if penalty.value < 0 else 0]:
            source, norm = rows[sample], 0.0
            for j in range(p):
                norm += (source[j] - mean[j]) * (source[j] - mean[j])
            fourth += norm * norm
        add_products(matrix, p, rows, order[n:] if subtracts else order[:n], 1.0 - 2 * subtracts)
        for i in range(p):
            row, source, means, weight = matrix[i, i:], scatter[i, i:], mean[i:], n * mean[i]
            for j in range(p - i):
                row[j] += subtracts * source[j] - weight * means[j]
            row, source = matrix[i, tests:], voxels[i]
            for j in range(n_test):
                row[j] = source[order[n + j]] - mean[i]
            row = matrix[i, basis:]
            for j in range(n_columns):
                row[j] = cross[j, i] - mean[i] * totals[j]
        for i in range(0 if penalty.n_classes else n_columns):
            offset[i] = share * totals[i]
        _penalise(matrix, p, penalty, fourth, n, p, whole)
        found = _solve(matrix, p, offset, hats[done : done + n_test], residuals[fold], lane, 1.0)
        health, done = min(health, found), done + n_test
    return health


@compiled
def by_one_inverse(
    voxels: Array, design: Design, penalty: Penalty, hats: Array, residuals: Array, lane: int
) -> float:
    """Fill one lane of ridge's hats from one inverse for all folds; return the least health."""
    n_all, n_columns, done = design.order.shape[1], hats.shape[1], 0
    gram, whole = _products(voxels, n_all)
    half, fill = padded(n_all, 8), penalty.centre * whole / n_all**2
    big = blank(2 * half, 2 * half)
    for i in range(n_all):
        for j in range(n_all):
            big[i, j] = gram[i, j] + fill
    for i in range(half):
        big[i, i] += penalty.value if i < n_all else 1.0
        big[i, half + i] = 1.0
    health = eliminate(big, half, half + n_all, half, half + n_all, np.bool_(True))
    mirror(big, half, n_all)
    # The corner holds −G, but for the constant direction, which a free intercept takes out.
    constant = penalty.centre / (n_all * (penalty.value + n_all * fill))
    fewest, columns, weights = n_all, design.columns, design.weights
    for n in design.n_train:
        fewest = min(fewest, n)
    matrix, offset = _room(n_all - fewest, design, np.bool_(False)), np.zeros(n_columns)
    for fold in range(len(design.order)):
        n, n_test = design.n_train[fold], design.n_test[fold]
        train, out = design.order[fold, :n], design.order[fold, n:]
        tests, basis, _ = _layout(len(out), n_test, n_columns)
        _clear(matrix, len(out))
        for i in range(len(out)):
            source, row = big[half + out[i], half:], matrix[i, basis:]
            for j in range(i, len(out)):
                matrix[i, j] = -source[out[j]] - constant
            if i < n_test:
                matrix[i, tests + i] = 1.0
            # The first entry, which is often the only one, is quicker in a loop of its own.
            for sample in train:
                row[columns[sample, 0]] += weights[sample, 0] * (source[sample] + constant)
            for sample in train[: n if columns.shape[1] > 1 else 0]:
                for j in range(1, columns.shape[1]):
                    row[columns[sample, j]] += weights[sample, j] * (source[sample] + constant)
        found = _solve(
            matrix, len(out), offset, hats[done : done + n_test], residuals[fold], lane, 1.0
        )
        health, done = min(health, found), done + n_test
    return float(health)

"""Distances between conditions, in many sets of voxels at once.

Patterns are sets × voxels × runs × conditions, and zero where a run lacks a condition. Sets are
padded to one size with voxels of zeros. Distances are sets × pairs, in the order of ``pdist``.
"""

import itertools

import numpy as np

from mvpa.subject.objects import Array

#: Runs are dealt into this many hands, each pair of which needs its own estimate of the noise.
_HANDS = 6


def _products(left: Array, right: Array) -> Array:
    """Sum conditions × conditions products over all axes between the first and the last."""
    shape = len(left), -1, left.shape[-1]
    return np.asarray(left.reshape(shape).swapaxes(1, 2) @ right.reshape(shape))


def _across_runs(left: Array, right: Array) -> Array:
    """Sum the products of every two different runs."""
    totals = np.einsum("svrc->svc", left)
    others = totals if right is left else np.einsum("svrc->svc", right)
    return np.asarray(_products(totals, others) - _products(left, right))


def _pairs(matrices: Array) -> Array:
    n = matrices.shape[-1]
    upper = np.flatnonzero(~np.tri(n, dtype=bool))
    return matrices.reshape(*matrices.shape[:-2], -1).take(upper, axis=-1)


def _squared(products: Array) -> Array:
    """Turn symmetric inner products into squared distances."""
    own = np.einsum("sii->si", products)
    return _pairs(own[:, :, None] + own[:, None] - 2 * products)


def squared_distances(patterns: Array) -> Array:
    """Return the squared Euclidean distances within a single run."""
    return np.asarray(_squared(_products(patterns, patterns)).clip(min=0))


def angular_distances(patterns: Array, present: Array) -> Array:
    """Return 1 − the mean cosine of two conditions' patterns, taken from different runs.

    A single run is compared with itself. `present` is runs × conditions. It overwrites `patterns`.
    """
    lengths = np.sqrt(np.einsum("svrc,svrc->src", patterns, patterns))
    with np.errstate(divide="ignore", invalid="ignore"):
        patterns *= np.where(present, 1 / lengths, 0)[:, None]
        if len(present) == 1:
            return np.asarray(1 - _pairs(_products(patterns, patterns)))
        there = present[None, None].astype(np.float64)
        counts = _pairs(_across_runs(there, there))
        cosines = _pairs(_across_runs(patterns, patterns)) / np.where(counts, counts, np.nan)
    return np.asarray(1 - cosines)


def crossed_distances(
    patterns: Array, present: Array, noise: str | None, residuals: Array | None
) -> Array:
    """Return the mean over two runs r ≠ s of (a_r − b_r)ᵀ Σ⁻¹ (a_s − b_s), for conditions a, b.

    Only runs that hold both conditions count. Σ comes from `residuals`, sets × voxels × samples,
    whose mean square is the variance. Without them it comes from the runs outside the hands of r
    and s: noise that is both in Σ and in the product would make distances positive by itself.
    """
    weighted = patterns
    if noise is not None and residuals is not None:
        weighted, noise = _weighted(patterns, residuals, noise), None
    hands = np.arange(len(present)) % (1 if noise is None else _HANDS)
    # Runs of one hand that hold the same conditions can be added up before they are multiplied.
    alike: dict[tuple[int, bytes], list[int]] = {}
    for run, (hand, there) in enumerate(zip(hands.tolist(), present, strict=True)):
        alike.setdefault((hand, there.tobytes()), []).append(run)
    both = _pairs(present[:, :, None] & present[:, None])
    total = np.zeros((len(patterns), both.shape[1]))
    for first, second in itertools.combinations_with_replacement(alike.values(), 2):
        if first is second and len(first) == 1:
            continue
        left, right = _of_runs(patterns, first), _of_runs(weighted, second)
        if first is not second:
            left, right = left.sum(axis=2), right.sum(axis=2)
        if noise is not None:
            rest = (hands != hands[first[0]]) & (hands != hands[second[0]])
            right = _weighted(right, _about_conditions(patterns[:, :, rest], present[rest]), noise)
        if first is second:
            products = _across_runs(left, right)
        else:
            products = _products(left, right)
            products = products + products.swapaxes(1, 2)
        shared = both[first[0]] & both[second[0]]
        total += _squared(products) if shared.all() else _squared(products) * shared
    counts = both.sum(axis=0)
    total /= np.where(counts > 1, counts * (counts - 1), np.nan)
    return total


def _of_runs(patterns: Array, runs: list[int]) -> Array:
    return patterns if len(runs) == patterns.shape[2] else patterns.take(runs, axis=2)


def _about_conditions(patterns: Array, present: Array) -> Array:
    """Return the residuals of run-centred patterns about their conditions' means."""
    means = patterns.sum(axis=2, keepdims=True) / present.sum(axis=0).clip(min=1)
    freedom = present.sum() - present.any(axis=0).sum() - len(present) + 1
    return np.asarray((patterns - means)[:, :, present] * np.sqrt(present.sum() / max(freedom, 1)))


def _weighted(patterns: Array, residuals: Array, noise: str) -> Array:
    """Multiply patterns by Σ⁻¹. Correlations are shrunk towards 0 by Ledoit and Wolf's rule."""
    n_sets, n_voxels, n = residuals.shape
    variances = np.einsum("svn,svn->sv", residuals, residuals)[..., None] / n
    scales = (variances > 0) / np.sqrt(np.where(variances > 0, variances, 1))
    scaled = patterns.reshape(n_sets, n_voxels, -1) * scales
    if noise == "full":
        units = residuals * (scales / np.sqrt(n))
        wide = n_voxels > n
        gram = units.swapaxes(1, 2) @ units if wide else units @ units.swapaxes(1, 2)
        power = np.einsum("sij,sij->s", gram, gram)
        error = (np.einsum("svn,svn->sn", units, units) ** 2).sum(axis=1) - power / n
        distance = (power - (variances > 0).sum(axis=(1, 2))).clip(min=1e-12)
        shrinkage = (error / distance).clip(1e-6, 1)[:, None, None]
        system = np.multiply(gram, 1 - shrinkage, out=gram)
        np.einsum("sii->si", system)[:] += shrinkage[:, 0]
        if wide:
            explained = units @ np.linalg.solve(system, units.swapaxes(1, 2) @ scaled)
            scaled = (scaled - (1 - shrinkage) * explained) / shrinkage
        else:
            scaled = np.linalg.solve(system, scaled)
    return np.asarray((scaled * scales).reshape(patterns.shape))

"""The GLM's design matrix, held so that products with it are quick and well conditioned."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack

from mvpa import Array, Samples
from mvpa_plugins.models.span import Span

#: Designs with fewer values than this gain nothing from float32.
_SMALL = 2**18
#: Sums over bins are taken this many at a time, and added up in float64.
_TERMS = 128
#: Reciprocal condition numbers too small for float32, and for float64.
_NEEDS_FLOAT64, _SINGULAR = 1e-6, 1e-12


class Factor:
    """The Cholesky factor of a matrix that was first scaled to a unit diagonal."""

    def __init__(self, matrix: Array) -> None:
        self.scale = np.sqrt(np.where(np.diag(matrix) > 0, np.diag(matrix), 1.0))
        self.scaled = matrix / np.outer(self.scale, self.scale)
        self.factor, failure = lapack.dpotrf(self.scaled.T)
        self.exists = not failure

    def reciprocal_condition(self) -> float:
        """Return an estimate, which is 0 if there is no factor."""
        norm = np.abs(self.scaled).sum(axis=0).max()
        return float(lapack.dpocon(self.factor, norm)[0]) if self.exists else 0.0

    def solve(self, right: Array) -> Array:
        """Return the matrix's inverse times a vector or matrix."""
        solution = lapack.dpotrs(self.factor, (right.T / self.scale).T)[0]
        return np.asarray((solution.T / self.scale).T)

    def inverse(self) -> Array:
        """Return the matrix's inverse."""
        half = lapack.dpotri(self.factor)[0]
        return np.asarray((half + np.triu(half, 1).T) / np.outer(self.scale, self.scale))


class Design:
    """The inputs less their means, followed by a column of ones.

    Attributes
    ----------
    values : array, bins × (columns + 1)
        float32 if the design is large and well conditioned, unless it must be `precise`.
    scatter : array
        ``values.T @ values``. In float32 it only guides the first steps, and some rows will do.
    """

    def __init__(self, inputs: Samples, precise: bool) -> None:
        self.inputs = inputs
        n, p = inputs.shape
        rows = max(2**16 // (p + 1), min(4 * p, 2048))
        self.parts = [slice(start, start + rows) for start in range(0, n, rows)]
        # Any point near the means will do, and a column that never varies becomes exactly zero.
        probe = self._read(slice(None, None, max(1, n // 256)))
        self.origin = probe[0] + (probe - probe[0]).mean(axis=0)
        self._fill(np.float64 if precise or n * p < _SMALL else np.float32)
        self.well_conditioned = Factor(self.scatter).reciprocal_condition() > _NEEDS_FLOAT64
        if not self.well_conditioned and not self.precise:
            self._fill(np.float64)

    def _read(self, rows: Any) -> Array:
        return np.asarray(self.inputs[rows], dtype=np.float64).reshape(-1, self.inputs.shape[1])

    def _fill(self, dtype: type) -> None:
        self.values: Array = np.empty((len(self.inputs), len(self.origin) + 1), dtype)
        n, p = self.values.shape
        scatter, rows, stride = np.zeros((p, p)), 0, max(1, min(4, n // (64 * p)))
        for number, part in enumerate(self.parts):
            block = self._read(part)
            block -= self.origin
            self.values[part, :-1], self.values[part, -1] = block, 1
            if self.precise or number % stride == 0:
                scatter += self.values[part].T @ self.values[part]
                rows += len(block)
        self.scatter = scatter * (len(self.values) / rows)

    @property
    def precise(self) -> bool:
        """Whether the values are float64."""
        return bool(self.values.dtype == np.float64)

    @cached_property
    def refined(self) -> Design:
        """The same design in float64."""
        precise = copy.copy(self)
        precise._fill(np.float64)
        return precise

    def weighted_scatter(self, weights: Array, precise: bool = False) -> Array:
        """Return ``values.T @ diag(weights) @ values``, in pieces that stay in the cache."""
        dtype = np.float64 if precise else self.values.dtype
        # Weights next to zero would give subnormal products, which are very slow.
        roots = np.sqrt(np.maximum(weights, 1e-20)).astype(dtype)
        total = np.zeros((self.values.shape[1],) * 2)
        for part in self.parts:
            block = self.values[part] * roots[part, None]
            total += block.T @ block
        return total

    def forward(self, weights: Array) -> Array:
        """Return ``values @ weights``."""
        return np.asarray(self.values @ weights.astype(self.values.dtype), dtype=np.float64)

    def back(self, residuals: Array) -> Array:
        """Return ``values.T @ residuals``."""
        values, residuals = self.values, residuals.astype(self.values.dtype, copy=False)
        whole = len(values) // _TERMS * _TERMS
        sums = residuals[:whole].reshape(-1, 1, _TERMS) @ values[:whole].reshape(
            -1, _TERMS, values.shape[1]
        )
        return np.asarray(sums.sum(axis=(0, 1), dtype=float) + residuals[whole:] @ values[whole:])

    def uncentred(self, weights: Array) -> Array:
        """Turn weights on `values` (first axis) into weights on the inputs and an intercept."""
        return np.concatenate([weights[:-1], [weights[-1] - self.origin @ weights[:-1]]])

    def pinned(self, precision: Array, variance: float) -> tuple[Array, Array]:
        """Hold at zero the directions that neither the data nor the prior determine.

        That leaves the fitted responses as they are. Returns the new precision, and a bool for
        each weight that has a part in those directions.
        """
        none = np.zeros(len(precision), dtype=bool)
        if self.well_conditioned:
            return precision, none
        factor = Factor(variance * self.scatter + precision)
        if factor.reciprocal_condition() > _SINGULAR:
            return precision, none
        values, vectors = np.linalg.eigh(factor.scaled)
        null = vectors[:, values < _SINGULAR * values[-1]]
        moved = self.uncentred(null / factor.scale[:, None]) * factor.scale[:, None]
        pins = null * factor.scale[:, None]
        pins[-1] = 0
        return precision + pins @ pins.T, np.linalg.norm(moved, axis=1) > 1e-4

    def errors(self, covariance: Array, precision: Array) -> Array:
        """Return the standard deviations of the `uncentred` weights."""
        return np.asarray(np.sqrt(np.abs(np.diag(self.uncentred(self.uncentred(covariance).T)))))


class WideDesign(Design):
    """More columns than bins, under a ridge prior, which keeps the weights in the bins' span.

    `values` and precisions are in the coordinates of that span.
    """

    def __init__(self, inputs: Samples, precise: bool) -> None:
        rows = np.asarray(inputs, dtype=np.float64).reshape(inputs.shape)
        self.span, self.mean = Span(Samples.of(rows)), rows.mean(axis=0)
        # A column of zeros gives a design that never varies a coordinate too.
        super().__init__(Samples.of(np.pad(self.span.coordinates, ((0, 0), (0, 1)))), precise)

    def uncentred(self, weights: Array) -> Array:
        """Turn weights on `values` (first axis) into weights on the inputs and an intercept."""
        inner = super().uncentred(weights).reshape(len(weights), -1)
        outer = np.asarray(self.span.weights(inner[:-2]))
        return np.vstack([outer, inner[-1] - self.mean @ outer]).reshape(-1, *weights.shape[1:])

    def pinned(self, precision: Array, variance: float) -> tuple[Array, Array]:
        """Return the precision as it is, since a ridge prior determines every weight."""
        return precision, np.zeros(len(self.mean) + 1, dtype=bool)

    @cached_property
    def _axes(self) -> Array:
        return self.uncentred(np.eye(len(self.scatter)))

    def errors(self, covariance: Array, precision: Array) -> Array:
        """Return the standard deviations; outside the span, the posterior is the prior."""
        axes = self._axes
        inside = axes[:-1, :-1]
        outside = 1 - np.einsum("ij,ij->i", inside, inside)
        outside = np.append(outside, self.mean @ self.mean - np.sum((self.mean @ inside) ** 2))
        variances = np.einsum("ij,ij->i", axes @ covariance, axes) + outside / precision[0, 0]
        return np.asarray(np.sqrt(np.abs(variances)))

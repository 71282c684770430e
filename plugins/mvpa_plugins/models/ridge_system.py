"""The penalised least-squares system beneath ridge and LDA."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.models import cholesky


class RidgeSystem:
    """Solves (XᵀX + αI) W = XᵀY, working in whichever of samples and features is fewer.

    A float64 `matrix` may be given in place of the inputs' own.

    Attributes
    ----------
    wide : bool
        Whether `matrix` is the Gram matrix XXᵀ, and solutions are coefficients of the samples.
        Otherwise it is XᵀX, and they are weights.
    alpha : float
    factor : array
        The Cholesky factor of ``matrix + alpha * I``.
    """

    def __init__(self, inputs: Samples, centre: bool = True, matrix: Array | None = None) -> None:
        self.inputs, self.centre = inputs, centre
        self.wide = len(inputs) <= inputs.shape[1]
        if matrix is None:
            self._form(precise=False)
        else:
            self.matrix, self.precise = matrix, True

    def _form(self, precise: bool) -> None:
        product = self.inputs.gram if self.wide else self.inputs.scatter
        self.precise = precise or self.inputs.is_precise(self.wide)
        self.matrix = product(centre=self.centre, precise=precise)

    def factorise(self, alpha: float) -> RidgeSystem:
        """Prepare to solve with one penalty."""
        self.alpha, diagonal = alpha, self.matrix.diagonal().copy()
        # A centred Gram matrix is singular along the constant, which centred targets never
        # touch; filling that direction in keeps the system well conditioned.
        fill = diagonal.mean() / len(diagonal) * (self.wide and self.centre)
        shifted = np.empty(self.matrix.shape, np.float64 if self.precise else np.float32)
        np.add(self.matrix, fill, out=shifted, casting="same_kind")
        shifted.flat[:: len(shifted) + 1] = diagonal = diagonal + fill + alpha
        factor = cholesky.factorise(shifted)
        health = 0.0 if factor is None else np.min(factor.diagonal() ** 2 / diagonal)
        if not (self.precise or health >= cholesky.least_float32_pivot(len(diagonal))):
            self._form(precise=True)
            return self.factorise(alpha)
        if factor is None or health < 1e-13:
            raise mvpa.InputError(
                f"A penalty of {alpha:.3g} is too small for these {len(self.inputs)} samples of "
                f"{self.inputs.shape[1]} features, which are collinear. Raise it."
            )
        self.factor = factor
        return self

    def right_side(self, targets: Array) -> Array:
        """Return Y, centred if X is, or XᵀY."""
        mean = targets.mean(axis=0, dtype=np.float64)
        if self.wide:
            return targets - mean if self.centre else targets
        if self.centre and self.precise and ((targets == 0) | (targets == 1)).all():
            # Categories lose no digits uncentred, and then all folds share their sums.
            sums = self.inputs.sums(targets, precise=True).T
            return np.asarray(sums - np.outer(self.inputs.sums(precise=True), mean))
        products = self.inputs.sums(targets - mean * self.centre, precise=self.precise).T
        return products if self.centre else products + np.outer(self.inputs.origin, targets.sum(0))

    def solve(self, right: Array) -> Array:
        """Return ``inv(matrix + alpha * I) @ right``."""
        return cholesky.solve(self.factor, right)

    def whiten(self, right: Array) -> Array:
        """Return ``inv(factor) @ right``, whose own inner products are those of `solve`."""
        return cholesky.whiten(self.factor, right)

    def weights(self, solution: Array) -> Any:
        """Return a solution as weights, features × outputs."""
        if not self.wide:
            return solution
        # Centred coefficients combine the raw samples as they would the centred ones.
        centred = solution - solution.mean(axis=0) if self.centre else solution
        return self.inputs.combine(centred, precise=self.precise)

    def basis(self, other: Samples) -> Array:
        """Return the matrix that turns a solution into centred acts for other samples."""
        if self.wide:
            return self.inputs.gram(other, centre=self.centre, precise=self.precise)
        rows = np.asarray(other, dtype=np.float64).reshape(other.shape)
        return rows - self.inputs.mean() if self.centre else rows

    def spectrum(self, weakest: float) -> tuple[Array, Array]:
        """Return the eigenvalues and vectors of `matrix`, good for penalties down to `weakest`."""
        values, vectors = np.linalg.eigh(self.matrix)
        floor = values[min(int(self.wide and self.centre), len(values) - 1)]
        least = cholesky.least_float32_pivot(len(values)) * self.matrix.diagonal().max()
        if not self.precise and floor + weakest < least:
            self._form(precise=True)
            return self.spectrum(weakest)
        return values.clip(min=0), vectors

    def decompose(self, alphas: Array) -> tuple[Array, Array]:
        """Return gains and V with ``inv(matrix + alphas[i] * I) = (V * gains[i]) @ V.T``."""
        if len(alphas) == 1:
            vectors = self.factorise(float(alphas[0])).whiten(np.eye(len(self.matrix))).T
            return np.ones((1, len(vectors))), vectors
        values, vectors = self.spectrum(alphas.min())
        shifted = values + alphas[:, None]
        usable = shifted > 1e-13 * shifted[:, -1:]
        return np.divide(1, shifted, np.zeros_like(shifted), where=usable), vectors

    def walk(self, targets: Array, other: Samples, alphas: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, for each penalty, the centred acts of other samples and ``right.T @ solution``."""
        # One eigendecomposition takes as long as some thirty factors.
        weak = alphas.min() <= 1e-9 * self.matrix.diagonal().max()
        if weak or len(alphas) > 30 or len(self.matrix) < 60:
            gains, vectors = self.decompose(alphas)
            left, right = self.basis(other) @ vectors, vectors.T @ self.right_side(targets)
            for self.alpha, row in zip(alphas, gains, strict=True):
                solution = row[:, None] * right
                yield left @ solution, right.T @ solution
            return
        formed = None
        for alpha in alphas:
            self.factorise(alpha)
            if formed is not self.matrix:
                formed, left, right = self.matrix, self.basis(other), self.right_side(targets)
            solution = self.solve(right)
            yield left @ solution, right.T @ solution

    def hats(self, other: Samples, alphas: Array) -> mvpa.Spectrum:
        """Return ridge's hat matrices for other samples."""
        gains, vectors = self.decompose(alphas)
        facts = {"primal": not self.wide, "centred": self.centre, "penalised": True}
        return mvpa.Spectrum(self.basis(other) @ vectors, gains, vectors.T, finishes=None, **facts)


def linear_acts(inputs: Any, scratchpad: dict[str, Any]) -> Array:
    """Return ``inputs @ weights + intercept``."""
    return np.asarray(Samples.of(inputs) @ scratchpad["weights"] + scratchpad["intercept"])

"""Solve the lasso for many targets, each penalty starting from the last one's solution.

Few features are searched through their Gram matrix. Of many, one matrix product screens all for a
group of targets, and only the steepest are searched; a last product confirms that none was missed.
"""

from collections.abc import Callable

import numpy as np

import mvpa
from mvpa import Array, Samples

#: The Cholesky factors and gradients of a group of targets take about this many bytes at most.
_GROUP_BYTES = 32 * 2**20
_MOST_IN_GROUP = 64
#: Wide inputs get a Gram matrix only up to this many features.
_MOST_GRAM_FEATURES = 1024
#: A penalty is approached in steps of this factor, which keeps the searches short.
_STRIDE = 0.75
_MOST_SCREENS = 1000


class Design:
    """Inputs and targets, centred if there is an intercept, in the form that the kernel takes."""

    def __init__(self, inputs: Samples, targets: Array, intercept: bool) -> None:
        self.n_samples, n_features = inputs.shape
        self.inputs, self.targets, self.intercept = inputs, targets, intercept
        self.target_mean = targets.mean(axis=0, dtype=np.float64) * intercept
        self.gram = n_features <= max(
            self.n_samples, min(_MOST_GRAM_FEATURES, 8 * targets.shape[1])
        )
        if self.gram:
            self.input_mean = inputs.mean() * intercept
            self.rows = np.ascontiguousarray(inputs.scatter(centre=intercept, precise=True))
            squares = self.rows.diagonal()
            self.norms = np.sqrt(np.where(squares > 1e-13 * inputs.magnitude(), squares, 0))
        else:
            self.input_mean = np.empty(n_features)
            self.rows = np.empty((n_features, self.n_samples), inputs.dtype)
            for start in range(0, n_features, 1024):
                part = np.arange(start, min(start + 1024, n_features))
                values = inputs.columns(part).T
                self.input_mean[part] = values.mean(axis=1, dtype=np.float64) * intercept
                self.rows[part] = values - self.input_mean[part, None]
            self.norms = np.sqrt(np.einsum("fs,fs->f", self.rows, self.rows, dtype=np.float64))
        # What is left of a constant feature is rounding.
        self.norms[self.norms <= 1e-13 * np.abs(self.input_mean) * np.sqrt(self.n_samples)] = 0
        self.room = min(n_features, self.n_samples + 2)

    def products(self, vectors: Array) -> Array:
        """Return vectors × features."""
        if not self.gram:
            return np.asarray(vectors.astype(self.rows.dtype, copy=False) @ self.rows.T)
        shift = self.inputs.origin - self.input_mean
        sums = self.inputs.sums(vectors.T, precise=True)
        return np.asarray(sums + np.outer(vectors.sum(axis=1), shift))

    def in_groups[Result](self, task: Callable[[Group], Result]) -> list[Result]:
        """Run a task on each group of targets. The groups do not depend on the workers."""
        n_targets = self.targets.shape[1]
        most = max(1, min(_GROUP_BYTES // (8 * self.room**2 + 8 * len(self.rows)), _MOST_IN_GROUP))
        count = min(n_targets, 2 * -(-n_targets // (2 * most)))
        edges = [n_targets * i // count for i in range(count + 1)]
        parts = [slice(*edges[i : i + 2]) for i in range(count)]
        return mvpa.side_by_side(lambda part: task(Group(self, part)), parts)


class Group:
    """Some targets, with their solutions so far.

    Attributes
    ----------
    part : slice
        Which targets.
    largest : array
        For each, the least alpha at which all its weights are zero.
    """

    def __init__(self, design: Design, part: slice) -> None:
        self.design, self.part = design, part
        targets = np.ascontiguousarray((design.targets[:, part] - design.target_mean[part]).T)
        count, room = len(targets), design.room
        self.lengths = np.linalg.norm(targets, axis=1)
        self.gradients = design.products(targets)
        self.largest = np.abs(self.gradients).max(axis=1).astype(float) / design.n_samples
        self.alphas = self.largest
        self.targets = self.gradients if design.gram else targets
        self.residuals = np.empty_like(self.targets)
        self.factors = np.empty((count, room, room))
        self.actives = np.zeros((count, room), np.int64)
        self.states = np.zeros((count, 4, room))
        self.sizes = np.zeros(count, np.int64)

    def solve(self, alpha: float | Array) -> None:
        """Move to the solution for one alpha, or for one for each target."""
        while True:
            alphas = np.maximum(alpha, _STRIDE * self.alphas)
            last = alphas == alpha
            self._descend(alphas, confirm=last)
            if last.all():
                return

    def _descend(self, alphas: Array, confirm: Array) -> None:
        from mvpa_plugins.models import _lasso_kernel as kernel

        design = self.design
        status = np.where(alphas == self.alphas, kernel.SOLVED, kernel.MOVED)
        status[self.sizes == 0] = kernel.MOVED
        fresh = status == kernel.MOVED
        self.alphas = alphas
        for _ in range(_MOST_SCREENS):
            kernel.descend(
                design.rows,
                design.gram,
                design.norms,
                self.targets,
                self.lengths,
                alphas * design.n_samples,
                self.gradients,
                self.residuals,
                self.factors,
                self.actives,
                self.states,
                self.sizes,
                status,
            )
            if (status == kernel.FAILED).any():
                break
            if not design.gram:
                # A new penalty moves the weights even where no feature joins.
                status[fresh & (self.sizes > 0)], fresh[:] = kernel.MOVED, False
                moved = status == kernel.MOVED
                self.gradients[moved] = design.products(self.residuals[moved])
                status[~confirm] = kernel.SOLVED
            if not status.any():
                return
        worst = int(status.argmax())
        raise mvpa.InputError(
            f"lasso did not converge for output {self.part.start + worst} at alpha "
            f"{alphas[worst]:.3g}. Give a larger alpha, or put the features on one scale."
        )

    def weights(self) -> tuple[Array, Array, Array]:
        """Return the feature, the target and the value of each weight that is not zero."""
        from mvpa_plugins.models._lasso_kernel import WEIGHT

        used = np.arange(self.design.room) < self.sizes[:, None]
        return self.actives[used], used.nonzero()[0], self.states[:, WEIGHT][used]

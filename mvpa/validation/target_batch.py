"""The targets of many problems, to which one hat matrix applies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mvpa.plugin.declarations import Hat
from mvpa.plugin.samples import Samples
from mvpa.plugin.spectrum import Spectrum
from mvpa.subject.labels import one_hot
from mvpa.subject.objects import Array
from mvpa.validation.spectral import on_samples


class TargetBatch:
    """The targets of several problems. Neighbours that are alike in all are kept once.

    Attributes
    ----------
    values : array, groups × problems × outputs
    groups : int array
        Each sample's group.
    """

    def __init__(self, values: Array, groups: Array) -> None:
        self.values, self.groups = values, groups

    @classmethod
    def of_labels(cls, codes: Array, n_classes: int) -> "TargetBatch":
        """Make a batch from codes, problems × samples."""
        starts = np.r_[True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)]
        return cls(one_hot(codes[:, starts].T, n_classes), np.cumsum(starts) - 1)

    @classmethod
    def of_arrays(cls, targets: list[Array]) -> "TargetBatch":
        """Make a batch from arrays of samples × outputs."""
        return cls(np.stack(targets, axis=1, dtype=np.float64), np.arange(len(targets[0])))

    def at(self, samples: Array) -> Array:
        """Return the targets of some samples, problems × samples × outputs."""
        return np.asarray(self.values[self.groups[samples]].swapaxes(0, 1))

    def _by_group(self, right: Array, samples: Array) -> tuple[Array, Array]:
        """Add up the columns of each group, and count its samples."""
        groups = self.groups[samples]
        starts = np.flatnonzero(np.r_[True, np.diff(groups) != 0])
        # Zero columns for the other groups cost less than a copy of the targets for each fold.
        summed = np.zeros((len(right), len(self.values)))
        merges = len(starts) < len(groups)
        summed[:, groups[starts]] = np.add.reduceat(right, starts, axis=1) if merges else right
        return summed, np.bincount(groups, minlength=len(self.values))

    def smooth(self, hat: Hat, samples: Array) -> Array:
        """Return the acts of a hat matrix that was made for the training `samples`."""
        right, counts = self._by_group(hat.right, samples)
        return self._apply(replace(hat, right=right), counts)

    def sweep(self, spectrum: Spectrum, inputs: Samples, samples: Array) -> Iterator[Array]:
        """Yield the acts for each value of a spectrum of `inputs`, the training `samples`."""
        right, counts = self._by_group(on_samples(spectrum, inputs), samples)
        left, gains = spectrum.left, spectrum.gains
        if spectrum.finishes is not None:
            for roots, finish in zip(np.sqrt(gains), spectrum.finishes, strict=True):
                yield self._apply(Hat(roots[:, None] * right, left * roots, finish), counts)
            return
        if spectrum.centred:
            right = np.vstack([right, counts / len(samples)])
            left, gains = (np.column_stack([a, np.ones(len(a))]) for a in (left, gains))
        flat = self.values.reshape(len(counts), -1)
        if len(right) > 1.5 * len(counts) and flat.shape[1] > len(counts):
            yield from (self._stacked(((left * row) @ right) @ flat) for row in gains)
        else:
            reduced = right @ flat
            yield from (self._stacked((left * row) @ reduced) for row in gains)

    def _stacked(self, matrix: Array) -> Array:
        return matrix.reshape(len(matrix), *self.values.shape[1:]).swapaxes(0, 1)

    def _apply(self, hat: Hat, counts: Array) -> Array:
        left, right, flat = hat.left, hat.right, self.values.reshape(len(counts), -1)
        if left is not None and len(right) > 2 * np.count_nonzero(counts):
            acts = (left @ right) @ flat
            pair = (flat, (right.T @ right) @ flat) if hat.finish else None
        else:
            reduced = right @ flat
            acts, pair = reduced if left is None else left @ reduced, (reduced, reduced)
        if hat.finish is None or pair is None:
            return self._stacked(acts)
        products = self._stacked(pair[0]).swapaxes(1, 2) @ self._stacked(pair[1])
        totals = (counts @ flat).reshape(self.values.shape[1:])
        return hat.finish(self._stacked(acts), products, totals)

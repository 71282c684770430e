"""The targets of many problems, to which one hat matrix applies."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mvpa.plugin.declarations import Hat
from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Memo
from mvpa.plugin.spectrum import Spectrum
from mvpa.runtime.workers import slices
from mvpa.subject.labels import one_hot
from mvpa.subject.objects import Array
from mvpa.validation.spectral import on_samples

#: Tall inputs meet the targets this many samples at a time.
_ROWS = 1024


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
        self._totals = Memo()

    @classmethod
    def of_labels(cls, codes: Array, n_classes: int) -> TargetBatch:
        """Make a batch from codes, problems × samples."""
        starts = np.r_[True, (codes[:, 1:] != codes[:, :-1]).any(axis=0)]
        return cls(one_hot(codes[:, starts].T, n_classes), np.cumsum(starts) - 1)

    @classmethod
    def of_arrays(cls, targets: list[Array]) -> TargetBatch:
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

    def _weighed(self, inputs: Samples, samples: Array) -> Array:
        """Return ``(inputs - origin).T @ targets``, where `inputs` are these `samples`."""
        flat = self.values.reshape(len(self.values), -1)
        total = np.zeros((inputs.shape[1], flat.shape[1]))
        for part in slices(len(samples), _ROWS):
            groups = self.groups[samples[part]]
            starts = np.flatnonzero(np.r_[True, np.diff(groups) != 0])
            rows = inputs[np.arange(part.start, part.stop)].shifted().astype(np.float64, copy=False)
            if 2 * len(starts) < len(groups):
                rows, groups = np.add.reduceat(rows, starts), groups[starts]
            total += rows.T @ flat[groups]
        return total

    def _products(self, inputs: Samples, samples: Array, totals: Array, centre: bool) -> Array:
        """Return ``inputs.T @ targets``; folds of one source take theirs from the sum over all."""
        whole, every = Samples(inputs.source), np.arange(len(self.groups))
        others = np.flatnonzero(np.bincount(samples, minlength=len(every)) == 0)
        same = len(whole) == len(every) and np.array_equal(inputs.index, samples)
        if (
            same
            and inputs.source.shared
            and len(others) == len(every) - len(samples) < len(samples)
        ):
            products = self._totals.get(inputs.source, lambda: self._weighed(whole, every))
            products = products - self._weighed(whole[others], others)
        else:
            products = self._weighed(inputs, samples)
        return np.asarray(products + np.outer(inputs.origin - inputs.mean() * centre, totals))

    def sweep(self, spectrum: Spectrum, inputs: Samples, samples: Array) -> Iterator[Array]:
        """Yield the acts for each value of a spectrum of `inputs`, the training `samples`."""
        flat = self.values.reshape(len(self.values), -1)
        counts = np.bincount(self.groups[samples], minlength=len(flat))
        left, gains, totals = spectrum.left, spectrum.gains, counts @ flat
        means = totals / len(samples) if spectrum.centred else None
        if spectrum.primal and len(spectrum.right) < 1.5 * len(flat):
            reduced = spectrum.right @ self._products(inputs, samples, totals, spectrum.centred)
        else:
            right = self._by_group(on_samples(spectrum, inputs), samples)[0]
            if len(right) > 1.5 * len(flat) and (spectrum.finishes or flat.shape[1] > len(flat)):
                yield from self._sweep_groups(spectrum, right, counts)
                return
            reduced = right @ flat
        for number, row in enumerate(gains):
            acts = (left * row) @ reduced
            if spectrum.finishes is not None:
                weighed = self._stacked(row[:, None] * reduced).swapaxes(1, 2)
                products, sums = (
                    weighed @ self._stacked(reduced),
                    totals.reshape(self.values.shape[1:]),
                )
                yield spectrum.finishes[number](self._stacked(acts), products, sums)
                continue
            if means is not None:
                acts += means
            yield self._stacked(acts)

    def _sweep_groups(self, spectrum: Spectrum, right: Array, counts: Array) -> Iterator[Array]:
        """Sweep by hat matrices on the groups, which are fewer than the spectrum's rank."""
        left, flat = spectrum.left, self.values.reshape(len(counts), -1)
        if spectrum.finishes is not None:
            for roots, finish in zip(np.sqrt(spectrum.gains), spectrum.finishes, strict=True):
                yield self._apply(Hat(roots[:, None] * right, left * roots, finish), counts)
            return
        shares = counts / counts.sum() * spectrum.centred
        yield from (self._stacked(((left * row) @ right + shares) @ flat) for row in spectrum.gains)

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

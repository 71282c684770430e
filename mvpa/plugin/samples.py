"""Inputs as a plugin sees them when it declares ``inner_products=True``."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mvpa.plugin.blockwise import TILE, compact, cut, spread, weigh
from mvpa.plugin.source import Source
from mvpa.runtime.workers import slices
from mvpa.subject.objects import Array, as_floats

#: Label-free sums of single folds are kept for the next scramble, up to about this many values.
_REMEMBERED = 2**22


class Samples:
    """Samples × features, offered through their sums and inner products.

    In cross-validation these are cut from products that are formed once for all folds, so a
    plugin that needs nothing else never touches the data. ``Samples.of(inputs)`` wraps a plain
    array, so the same code serves both cases. Results are float64 unless they say otherwise, and
    ``np.asarray(samples)`` gives a copy of the values. Provisional.
    """

    __array_priority__ = 100

    def __init__(self, source: Source, index: Array | None = None) -> None:
        self.source = source
        self.index = np.arange(len(source.rows)) if index is None else index

    @classmethod
    def of(cls, inputs: Any) -> Samples:
        """Wrap an array; `Samples` are returned as they are."""
        return inputs if isinstance(inputs, Samples) else cls(Source(as_floats(inputs, "inputs")))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and features."""
        return len(self.index), self.source.flat.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        """float32 or float64."""
        return self.source.data.dtype

    @property
    def origin(self) -> Array:
        """A point near the mean, about which `sums` are taken."""
        return self.source.origin

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Array) -> Samples:
        return Samples(self.source, self.index[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.source.data[self.source.rows[self.index]], dtype=dtype)

    def shifted(self, copy: bool = True) -> Array:
        """Return the values less `origin`, in `dtype`; without `copy` they must not be changed."""
        return self.source.values[self.index if copy else compact(self.index)]

    @property
    def is_fold(self) -> bool:
        """Whether other folds share the work of `gram` and `scatter`."""
        return self.source.shared

    def columns(self, keep: Array) -> Array:
        """Return some features of these samples as an array, in `dtype`."""
        return self.source.columns(self.index, keep)

    def each(self, function: Callable[[Array], Array]) -> Array:
        """Return ``function(rows)``, which describes each sample by its own float64 values alone.

        In cross-validation it runs once for all folds.
        """
        source = self.source

        def compute(rows: Array) -> Array:
            parts = slices(len(rows), 2**17 // self.shape[1])
            return np.concatenate([function(source.flat[rows[p]].astype(float)) for p in parts])

        if not source.shared:
            return compute(source.rows[self.index])
        return source.memo.get(function, lambda: compute(source.rows))[self.index]

    def sums(
        self, weights: Array | None = None, *, squared: bool = False, precise: bool = False
    ) -> Array:
        """Return ``weights.T @ (inputs - origin)``, outputs × features.

        With one-hot targets as `weights` these are the class sums. Without weights the result is
        one plain sum for each feature. `squared` squares ``inputs - origin`` first. For `precise`,
        see `scatter`.
        """
        source, known = self.source, self.source.targets
        add = partial(weigh, source.values, squared=squared, precise=precise)
        if weights is None:
            key, memo = ("sum", squared, precise), source.memo
            compute = partial(
                source.total, key, self.index, lambda rows: add(np.ones((len(rows), 1)), rows)[0]
            )
            if not source.shared or len(memo) * sum(self.shape) > _REMEMBERED:
                return compute()
            return memo.get((key, self.index.tobytes()), compute).copy()
        if known is None or not np.array_equal(known[compact(self.index)], weights):
            return add(weights, self.index)
        return source.total(
            (squared, precise),
            self.index,
            lambda rows: add(known[compact(rows)], rows),
            size=known.shape[1] * self.shape[1],
            of_targets=True,
        )

    def magnitude(self) -> Array:
        """Return the scale of rounding in each feature's `sums` of squares."""
        return Samples(self.source).sums(squared=True)

    def mean(self) -> Array:
        """Return each feature's mean."""
        return np.asarray(self.origin + self.sums(precise=True) / len(self))

    def distances(self) -> Array:
        """Return each sample's squared distance from the mean, about as precise as `dtype`."""
        source, mean = self.source, self.mean() - self.origin
        values = source.values
        norms = source.memo.get("norms", lambda: np.einsum("ij,ij->i", values, values, dtype=float))
        return np.asarray(
            (norms - 2 * (values @ mean.astype(self.dtype)))[self.index] + mean @ mean
        )

    def is_precise(self, wide: bool) -> bool:
        """Whether `gram` (if `wide`) or `scatter` is formed in float64 even without `precise`."""
        return self.source.is_precise(wide)

    def scatter(self, *, centre: bool = True, precise: bool = False) -> Array:
        """Return ``X.T @ X``, features × features, with X centred on its mean unless told not to.

        Large float32 products are good to about seven digits; `precise` asks for all sixteen.
        """
        source, values = self.source, self.source.values
        precise = precise or source.is_precise(wide=False)
        scatter = source.total(
            ("scatter", precise),
            self.index,
            lambda rows: source.outer(values[compact(rows)].T, precise),
            size=self.shape[1] ** 2,
        )
        sums = self.sums(precise=True)
        mean = self.origin + sums / len(self)
        for part in slices(len(sums), TILE // len(sums)):
            scatter[part] -= np.outer(sums[part], sums / len(self))
            if not centre:
                scatter[part] += np.outer(mean[part], len(self) * mean)
        return scatter

    def gram(
        self, other: Samples | None = None, *, centre: bool = True, precise: bool = False
    ) -> Array:
        """Return inner products with these samples: ``X @ X.T``, or ``other @ X.T``.

        With `centre`, both sides have the mean of these samples taken away. For `precise`, see
        `scatter`.
        """
        source, index = self.source, self.index
        if other is None or (source.has_gram() and other.source.memo is source.memo):
            rows = index if other is None else other.index
            if source.has_gram():
                whole, at, columns = source.gram(precise), rows, index
                means = self._along_mean(precise)
            else:
                precise = precise or source.is_precise(wide=True)
                whole = source.outer(self.shifted(copy=False), precise)
                at = columns = np.arange(len(index))
                means = whole.mean(axis=0)
            if centre:
                return cut(whole, at, columns, means[columns].mean() - means[at], -means[columns])
            along = source.along_origin()
            return cut(whole, at, columns, along[rows], along[index] + self.origin @ self.origin)
        left = np.asarray(other, dtype=np.float64).reshape(other.shape)
        if not centre:
            return (self @ left.T).T
        gram = (self @ (left - self.mean()).T).T
        return np.asarray(gram - gram.mean(axis=1, keepdims=True))

    def _along_mean(self, precise: bool) -> Array:
        """Return the product of each of the source's `values` with these samples' mean of them."""
        source = self.source
        gram = source.gram(precise)

        def add(rows: Array) -> Array:
            return np.asarray(gram[compact(rows)].sum(axis=0))

        return source.total(("gram sums", precise), self.index, add, size=len(gram)) / len(self)

    def combine(self, coefficients: Array, *, precise: bool = False) -> Any:
        """Return ``inputs.T @ coefficients``: weights, features × outputs.

        In cross-validation this is a stand-in, good for ``samples @ weights`` and `mean_product`
        and as a value of the scratchpad. The engine swaps it for the array when a user looks.
        Pass `precise` if the coefficients came from a precise `gram`.
        """
        weights = Combination(self, coefficients, precise)
        return weights if self.source.has_gram() else np.asarray(weights)

    def __matmul__(self, weights: Any) -> Array:
        source = self.source
        if isinstance(weights, Combination) and weights.samples.source.memo is source.memo:
            return weights.products(self)
        weights = np.asarray(weights)
        rows = source.rows[self.index]
        parts = slices(len(rows), max(2 * TILE // self.shape[1], 4 * weights.size // len(weights)))
        blocks = (source.flat[compact(rows[part])].astype(float, copy=False) for part in parts)
        return np.concatenate([block @ weights for block in blocks])

    def mean_product(self, weights: Any) -> Array:
        """Return ``inputs.mean(axis=0) @ weights``."""
        if isinstance(weights, Combination):
            if weights.samples.source.memo is self.source.memo:
                return np.asarray(weights.products(self, mean=True)[0])
            return np.asarray((self @ weights).mean(axis=0))
        mean, weights = self.mean(), np.asarray(weights)
        if weights.size <= 2**20 or weights.dtype == np.float64:
            return np.asarray(mean @ weights)
        return np.asarray(np.einsum("f,fo->o", mean, weights, dtype=np.float64))


@dataclass(frozen=True, eq=False)
class Combination:
    """Weights that are a linear combination of samples, not yet multiplied out."""

    samples: Samples
    coefficients: Array
    precise: bool

    @property
    def _of_all(self) -> Array:
        return spread(self.coefficients, self.samples.index, len(self.samples.source.rows))

    def products(self, other: Samples, mean: bool = False) -> Array:
        """Return the products of samples of the same source, or of their mean, with the weights."""
        source, index = self.samples.source, self.samples.index
        along, rows = source.along_origin(), compact(other.index)
        left = other._along_mean(self.precise)[None] if mean else source.gram(self.precise)[rows]
        own = along[rows].mean(keepdims=True) if mean else along[rows]
        products = left @ self._of_all
        if source.origin.any():
            products += along[index] @ self.coefficients
            products += np.outer(own + source.origin @ source.origin, self.coefficients.sum(axis=0))
        return np.asarray(products)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.samples.source.combine(self._of_all, self.precise).T, dtype=dtype)


def settle(scratchpads: Iterable[Any]) -> None:
    """Swap the stand-ins in scratchpads for arrays, in place."""
    for scratchpad in scratchpads:
        for key, value in scratchpad.items() if isinstance(scratchpad, dict) else ():
            if isinstance(value, Combination | Samples):
                scratchpad[key] = np.asarray(value)

"""Inputs as a plugin sees them when it declares ``inner_products=True``."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mvpa.plugin.source import Source
from mvpa.runtime.workers import slices
from mvpa.subject.objects import Array, as_floats

#: Label-free sums of single folds are kept for the next scramble, up to about this many values.
_REMEMBERED = 2**22
#: Sums go by tiles of about this many values and at most this many rows, which stay in the cache.
_TILE, _TILE_ROWS = 2**16, 256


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
    def of(cls, inputs: Any) -> "Samples":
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

    def __getitem__(self, rows: Array) -> "Samples":
        return Samples(self.source, self.index[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.source.data[self.source.rows[self.index]], dtype=dtype)

    def shifted(self) -> Array:
        """Return a copy of the values less `origin`, in `dtype`."""
        return self.source.values[self.index]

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

    def _by_subtraction(
        self, key: Hashable, total: Callable[[Array | slice], Array], *, of_targets: bool = False
    ) -> Array:
        """Return ``total(self.index)``, as all rows less the others where those are few."""
        source, n_rows = self.source, len(self.source.rows)
        others = np.ones(n_rows, dtype=bool)
        others[self.index] = False
        n_others = np.count_nonzero(others)
        distinct = n_others + len(self) == n_rows
        if not (distinct and (n_others == 0 or (source.shared and n_others < len(self)))):
            return total(self.index)
        whole = (source.totals if of_targets else source.memo).get(key, lambda: total(slice(None)))
        if not n_others:
            return whole.copy()
        part = total(np.flatnonzero(others))
        return np.asarray(np.subtract(whole, part, out=part))

    def sums(
        self, weights: Array | None = None, *, squared: bool = False, precise: bool = False
    ) -> Array:
        """Return ``weights.T @ (inputs - origin)``, outputs × features.

        With one-hot targets as `weights` these are the class sums. Without weights the result is
        one plain sum for each feature. `squared` squares ``inputs - origin`` first. For `precise`,
        see `scatter`.
        """
        values, known = self.source.values, self.source.targets
        weigh = partial(_weigh, values, squared=squared, precise=precise)
        if weights is None:
            ones = np.ones((len(values), 1))
            key, memo = ("sum", squared, precise), self.source.memo
            compute = partial(self._by_subtraction, key, lambda rows: weigh(ones[rows], rows)[0])
            if not self.source.shared or len(memo) * sum(self.shape) > _REMEMBERED:
                return compute()
            return memo.get((key, self.index.tobytes()), compute).copy()
        if known is None or not np.array_equal(known[self.index], weights):
            return weigh(weights, self.index)
        return self._by_subtraction(
            (squared, precise), lambda rows: weigh(known[rows], rows), of_targets=True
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
        source = self.source
        precise = precise or source.is_precise(wide=False)
        scatter = self._by_subtraction(
            ("scatter", precise), lambda rows: source.outer(source.values[rows].T, precise)
        )
        sums = self.sums(precise=True)
        scatter -= np.outer(sums, sums / len(self))
        if not centre:
            mean = self.origin + sums / len(self)
            scatter += np.outer(mean, len(self) * mean)
        return scatter

    def gram(
        self, other: "Samples | None" = None, *, centre: bool = True, precise: bool = False
    ) -> Array:
        """Return inner products with these samples: ``X @ X.T``, or ``other @ X.T``.

        With `centre`, both sides have the mean of these samples taken away. For `precise`, see
        `scatter`.
        """
        source = self.source
        if other is None or (source.has_gram() and other.source.memo is source.memo):
            rows = self.index if other is None else other.index
            if source.has_gram():
                whole = source.gram(precise)
                gram = whole.take(rows, axis=0).take(self.index, axis=1)
                means = (whole @ np.bincount(self.index, minlength=len(whole)))[self.index]
            else:
                values = source.values if self._is_whole() else self.shifted()
                gram = source.outer(values, precise or source.is_precise(wide=True))
                means = gram.sum(axis=0)
            if centre:
                gram -= means / len(self)
                gram -= gram.mean(axis=1, keepdims=True)
            elif self.origin.any():
                along = source.along_origin()
                gram += along[self.index] + self.origin @ self.origin
                gram += along[rows, None]
            return gram
        left = np.asarray(other, dtype=np.float64).reshape(other.shape)
        if not centre:
            return (self @ left.T).T
        gram = (self @ (left - self.mean()).T).T
        return np.asarray(gram - gram.mean(axis=1, keepdims=True))

    def _is_whole(self) -> bool:
        return np.array_equal(self.index, np.arange(len(self.source.rows)))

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
            return weights.products(self.index)
        weights = np.asarray(weights)
        rows = source.rows[self.index]
        parts = slices(len(rows), max(2**20 // self.shape[1], 256 * (weights.size > 2**20)))
        return np.concatenate([source.flat[rows[part]].astype(float) @ weights for part in parts])

    def mean_product(self, weights: Any) -> Array:
        """Return ``inputs.mean(axis=0) @ weights``."""
        if isinstance(weights, Combination):
            if weights.samples.source.memo is self.source.memo:
                return np.asarray(weights.products(self.index, mean=True)[0])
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

    def spread(self) -> Array:
        """Return the coefficients of all the source's rows."""
        return _spread(self.coefficients, self.samples.index, len(self.samples.source.rows))

    def products(self, rows: Array, mean: bool = False) -> Array:
        """Return the products of some of the source's rows, or of their mean, with the weights."""
        source, index = self.samples.source, self.samples.index
        gram, along = source.gram(self.precise), source.along_origin()
        if mean:
            shares = np.bincount(rows, minlength=len(gram))[None] / len(rows)
            left, own = (shares @ gram)[:, index], shares @ along
        else:
            left, own = gram.take(rows, axis=0).take(index, axis=1), along[rows]
        products = left @ self.coefficients
        if source.origin.any():
            products += along[index] @ self.coefficients
            products += np.outer(own + source.origin @ source.origin, self.coefficients.sum(axis=0))
        return np.asarray(products)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self.samples.source.combine(self.spread(), self.precise).T, dtype=dtype)


def settle(scratchpads: Iterable[Any]) -> None:
    """Swap the stand-ins in scratchpads for arrays, in place."""
    for scratchpad in scratchpads:
        for key, value in scratchpad.items() if isinstance(scratchpad, dict) else ():
            if isinstance(value, Combination | Samples):
                scratchpad[key] = np.asarray(value)


def _spread(values: Array, index: Array, n_rows: int) -> Array:
    """Return `n_rows` rows of zeros, with `values` added to the rows at `index`."""
    full = np.zeros((n_rows, values.shape[1]), values.dtype)
    if np.bincount(index).max() > 1:
        np.add.at(full, index, values)
    else:
        full[index] = values
    return full


def _weigh(
    values: Array, weights: Array, rows: Array | slice, *, squared: bool, precise: bool
) -> Array:
    """Return ``weights.T @ values[rows]``, or of their squares, without a large copy."""
    index = np.arange(len(values))[rows]
    if values.size <= 2**18:
        block = values[rows].astype(np.float64)
        return np.asarray(weights.T @ (block * block if squared else block))
    weights = weights.T.astype(np.float64 if precise else values.dtype)
    first, last = index.min(), index.max() + 1
    dense = 2 * len(index) > last - first and len(weights) <= 64
    if dense and not squared and weights.dtype == values.dtype:
        # Zero weights for the rows between cost less than gathering the others.
        spread = _spread(weights.T, index - first, last - first)
        return np.asarray(spread.T @ values[first:last], dtype=np.float64)
    sums, height = np.zeros((len(weights), values.shape[1])), min(len(index), _TILE_ROWS)
    consecutive = (np.diff(index) == 1).all()
    for down in slices(len(index), height):
        at = slice(first + down.start, first + down.stop) if consecutive else index[down]
        for across in slices(values.shape[1], max(_TILE // height, len(weights))):
            block = values[at, across].astype(weights.dtype, copy=squared and bool(consecutive))
            sums[:, across] += weights[:, down] @ (
                np.square(block, out=block) if squared else block
            )
    return sums

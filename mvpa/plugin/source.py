"""A matrix, and the products of it that all folds share."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from mvpa.plugin.context import Context
from mvpa.runtime.workers import SPARE_BYTES, in_threads, slices, workers_within_memory
from mvpa.subject.objects import Array

Value = TypeVar("Value")

#: Long sums are taken in float32 over this many terms at a time, and added up in float64.
_TERMS = 4096


class Memo:
    """Values that are computed once, whichever thread asks first. Copies start empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value for `key`, computing it if need be."""
        values = self._values
        if key not in values:
            with self._lock:
                if key not in values:
                    values[key] = compute()
        value: Value = values[key]
        return value

    def __len__(self) -> int:
        return len(self._values)

    def clear(self) -> None:
        """Let go of the values; they are computed again if asked for."""
        self._values = {}

    def __reduce__(self) -> tuple[type["Memo"], tuple[()]]:
        return Memo, ()


class Source:
    """The rows of a matrix that an analysis uses.

    Products are formed of ``values = data - origin``, where `origin` lies near each column's
    mean: in float32, raw BOLD's offset would otherwise swamp them.

    Parameters
    ----------
    data : array, samples × features
    rows : int array, optional
        The ascending rows in use. Positions among them index everything here.
    shared : bool
        Whether many folds will ask, so that products of all the rows are worth keeping.
    """

    def __init__(
        self,
        data: Array,
        rows: Array | None = None,
        *,
        shared: bool = False,
        n_jobs: int | None = 1,
    ) -> None:
        self.data = data
        self.rows = np.arange(len(data)) if rows is None else rows
        self.shared = shared
        self.n_jobs = n_jobs
        self.memo = Memo()
        self.targets: Array | None = None
        self.totals = Memo()
        #: Of the rows in use, if a step needs it.
        self.context: Context | None = None

    def with_targets(self, targets: Array) -> "Source":
        """Return a view that sums over these targets once, and subtracts for each fold."""
        view = copy.copy(self)
        view.targets, view.totals = targets, Memo()
        return view

    @property
    def flat(self) -> Array:
        """The data, with everything after the first axis as features."""
        return self.data.reshape(len(self.data), -1)

    @property
    def origin(self) -> Array:
        """What was taken from each column to give `values`; float64."""
        return self.memo.get("origin", self._find_origin)

    def _find_origin(self) -> Array:
        probe = self.flat[self.rows[:: max(1, len(self.rows) // 24)]]
        origin = probe.mean(axis=0, dtype=np.float64).astype(probe.dtype)
        centred = (np.abs(origin) <= np.ptp(probe, axis=0)).all()
        return np.zeros(len(origin)) if centred else np.asarray(origin, dtype=np.float64)

    @property
    def values(self) -> Array:
        """The rows in use, less `origin`."""
        return self.memo.get("values", self._shift)

    def _shift(self) -> Array:
        flat, rows, origin = self.flat, self.rows, self.origin.astype(self.data.dtype)
        if len(rows) == len(flat) and not origin.any():
            return flat
        values = np.empty((len(rows), flat.shape[1]), flat.dtype)

        def fill(part: slice) -> None:
            np.subtract(flat[rows[part]], origin, out=values[part])

        list(self._map(fill, slices(len(rows), 2**20 // flat.shape[1])))
        return values

    def _map(self, task: Callable[[slice], Value], parts: list[slice], task_bytes: int = 0) -> Any:
        if len(parts) == 1:
            return map(task, parts)
        return in_threads(task, parts, workers_within_memory(self.n_jobs, task_bytes, 0))

    def is_precise(self, wide: bool) -> bool:
        """Whether the Gram (`wide`) or scatter matrix is formed in float64 unasked."""
        n, p = len(self.rows), self.flat.shape[1]
        affordable = 2e8 if wide and not self.shared else 4e9
        return self.data.dtype == np.float64 or n * p * (n if wide else p) <= affordable

    def outer(self, values: Array, precise: bool) -> Array:
        """Return ``values @ values.T`` in float64."""

        def product(part: slice) -> Array:
            block = values[:, part].astype(np.float64, copy=False) if precise else values[:, part]
            return np.asarray(block @ block.T)

        n, terms = values.shape
        size = -(-terms // (2 * -(-terms // (2 * _TERMS)))) if terms > _TERMS else _TERMS
        total = np.zeros((n, n)) if terms == 0 else None
        for partial in self._map(product, slices(terms, size), 8 * n * (3 * n + _TERMS)):
            if total is None:
                total = partial.astype(np.float64, copy=False)
            else:
                total += partial
        assert total is not None
        return total

    def gram(self, precise: bool = False) -> Array:
        """Inner products between all rows of `values`."""
        precise = precise or self.is_precise(wide=True)
        return self.memo.get(("gram", precise), lambda: self.outer(self.values, precise))

    def has_gram(self) -> bool:
        """Whether the Gram matrix of all rows is a cheaper way to their products."""
        return self.shared and len(self.rows) <= 2 * self.flat.shape[1]

    def along_origin(self) -> Array:
        """The inner product of each row of `values` with `origin`."""

        def compute() -> Array:
            if not self.origin.any():
                return np.zeros(len(self.rows))
            parts = slices(len(self.rows), 2**18 // len(self.origin))
            return np.concatenate([self.values[part] @ self.origin for part in parts])

        return self.memo.get("along origin", compute)

    def combine(self, coefficients: Array, precise: bool) -> Array:
        """Return ``coefficients.T @ data``, for coefficients of the rows in use."""
        flat, origin = self.flat, self.origin
        exact = precise or len(self.rows) * len(origin) <= 2**18
        left = np.ascontiguousarray(coefficients.T, np.float64 if exact else flat.dtype)
        weights = np.empty((len(left), len(origin)), np.float64 if origin.any() else left.dtype)

        def fill(part: slice) -> None:
            if len(self.rows) == len(flat) and not origin.any():
                weights[:, part] = left @ flat[:, part]
            else:
                weights[:, part] = left @ (flat[self.rows, part] - origin[part].astype(flat.dtype))
                weights[:, part] += np.outer(coefficients.sum(axis=0), origin[part])

        list(self._map(fill, slices(len(origin), _TERMS), 16 * _TERMS * len(self.rows)))
        return weights

    def columns(self, index: Array, keep: Array) -> Array:
        """Some columns of some of the rows in use, as they are in the data."""
        requests = self.memo.get("column requests", list[None])
        requests.append(None)
        # Columns of a C-ordered matrix are scattered, so a long job repays a transposed copy.
        if len(requests) > 64 and len(self.rows) * self.flat[0].nbytes <= 0.6 * SPARE_BYTES:
            return self.memo.get("transposed", self._transpose)[keep].take(index, axis=1).T
        rows = self.rows[index]
        if 4 * len(rows) < len(self.flat):
            return np.asfortranarray(self.flat[rows].take(keep, axis=1))
        return np.asfortranarray(self.flat.take(keep, axis=1)[rows])

    def _transpose(self) -> Array:
        turned = np.empty((self.flat.shape[1], len(self.rows)), self.flat.dtype)
        for part in slices(len(turned), 256):
            turned[part] = self.flat[self.rows, part].T
        return turned

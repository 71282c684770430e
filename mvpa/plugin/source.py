"""A matrix, and the products of it that all folds share."""

import copy
import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from mvpa.plugin.blockwise import compact
from mvpa.plugin.context import Context
from mvpa.runtime.workers import SMALL, SPARE_BYTES, in_threads, slices, workers_within_memory
from mvpa.subject.blocks import members
from mvpa.subject.objects import Array

#: Long sums are taken in float32 over this many terms at a time, and added up in float64.
_TERMS = 4096
#: Products of this many multiplications take a few milliseconds, even in float64.
_CHEAP = 2e8
#: The totals of all cells are kept if they have this many values at most; fewer for one scramble.
_KEPT, _KEPT_OF_SCRAMBLE = 2**24, 2**20


class Memo:
    """Values that are computed once, whichever thread asks first. Copies start empty."""

    def __init__(self) -> None:
        self._values: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def get[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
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

    def __reduce__(self) -> tuple[type[Memo], tuple[()]]:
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
    cells : int array, optional
        Numbers the sets of rows that folds will leave out together.
    """

    def __init__(
        self,
        data: Array,
        rows: Array | None = None,
        *,
        shared: bool = False,
        cells: Array | None = None,
        n_jobs: int | None = 1,
    ) -> None:
        self.data = data
        self.rows = np.arange(len(data)) if rows is None else rows
        self.shared = shared
        self.cells = [] if cells is None else list(members(cells).values())
        self.n_jobs = n_jobs
        self.memo = Memo()
        self.targets: Array | None = None
        self.scrambled = False
        self.totals = Memo()
        #: Of the rows in use, if a step needs it.
        self.context: Context | None = None

    def with_targets(self, targets: Array, scrambled: bool = False) -> Source:
        """Return a view that sums over these targets once, and subtracts for each fold."""
        view = copy.copy(self)
        view.targets, view.scrambled, view.totals = targets, scrambled, Memo()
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
            np.subtract(flat[compact(rows[part])], origin, out=values[part])

        list(self._map(fill, slices(len(rows), 2**20 // flat.shape[1])))
        return values

    def _map[Value](
        self, task: Callable[[Any], Value], parts: list[Any], task_bytes: int = 0
    ) -> Any:
        if len(parts) == 1 or self.data.size < 4 * SMALL:
            return map(task, parts)
        return in_threads(task, parts, workers_within_memory(self.n_jobs, task_bytes, 0))

    def total(
        self,
        key: Hashable,
        index: Array,
        add: Callable[[Array], Array],
        *,
        size: int = 0,
        of_targets: bool = False,
    ) -> Array:
        """Return ``add(index)``, a sum over rows with about `size` values, from what is kept.

        That is the total of all rows less that of the others, where those are few. If the total
        of each cell is small, those are kept too, and no row is read twice. `add` runs in threads
        while the memo is locked, so it must not ask the memo for anything.
        """
        memo, n_rows = self.totals if of_targets else self.memo, len(self.rows)
        others = np.ones(n_rows, dtype=bool)
        others[index] = False
        n_others = np.count_nonzero(others)
        if n_others + len(index) != n_rows or n_others >= (len(index) if self.shared else 1):
            return add(index)
        size = size or self.flat.shape[1]
        parts: list[Array] = []
        # Scrambles already run side by side, each with totals of its own.
        crowded = of_targets and self.scrambled
        if 0 < len(self.cells) * size <= (_KEPT_OF_SCRAMBLE if crowded else _KEPT):
            each = map if crowded else partial(self._map, task_bytes=24 * size)
            parts = memo.get((key, "cells"), lambda: list(each(add, self.cells)))
        whole = memo.get(key, lambda: _added(parts) if parts else add(np.arange(n_rows)))
        if not n_others:
            return whole.copy()
        out = [i for i, cell in enumerate(self.cells) if others[cell[0]] and others[cell].all()]
        if parts and sum(len(self.cells[i]) for i in out) == n_others:
            return np.asarray(whole - _added([parts[i] for i in out]))
        part = add(np.flatnonzero(others))
        return np.asarray(np.subtract(whole, part, out=part))

    def is_precise(self, wide: bool) -> bool:
        """Whether the Gram (`wide`) or scatter matrix is formed in float64 unasked."""
        n, p = len(self.rows), self.flat.shape[1]
        return self.data.dtype == np.float64 or n * p * (n if wide else p) <= _CHEAP

    def outer(self, values: Array, precise: bool) -> Array:
        """Return ``values @ values.T`` in float64."""

        def product(part: slice) -> Array:
            block = values[:, part].astype(np.float64, copy=False) if precise else values[:, part]
            return np.asarray(block @ block.T)

        n, terms = values.shape
        size = -(-terms // (2 * -(-terms // (2 * _TERMS)))) if terms > _TERMS else _TERMS
        total = np.zeros((n, n)) if terms == 0 else None
        for term in self._map(product, slices(terms, size), 8 * n * (3 * n + _TERMS)):
            if total is None:
                total = term.astype(np.float64, copy=False)
            else:
                total += term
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
        used = np.flatnonzero(coefficients.any(axis=1))
        span = slice(used[0], used[-1] + 1) if len(used) else slice(0, 1)
        left = np.ascontiguousarray(coefficients[span].T, np.float64 if exact else flat.dtype)
        weights = np.empty((len(left), len(origin)), np.float64 if origin.any() else left.dtype)
        rows = compact(self.rows[span])

        def fill(part: slice) -> None:
            if not origin.any():
                weights[:, part] = left @ flat[rows, part]
            else:
                weights[:, part] = left @ (flat[rows, part] - origin[part].astype(flat.dtype))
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


def _added(arrays: list[Array]) -> Array:
    """Return the sum, which is the array itself if there is but one."""
    total = arrays[0] if len(arrays) == 1 else arrays[0] + arrays[1]
    for array in arrays[2:]:
        total += array
    return total

"""Spread tasks over threads, so that the answer does not depend on their number."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import Any

import numpy as np

#: Bytes that all workers together may use, beyond one working copy of the data.
SPARE_BYTES = 300 * 2**20
#: Arrays with fewer values than this are quicker to handle than to hand to a thread.
SMALL = 2**16

_limit_lock = threading.Lock()
_limit_users = 0
_limit: Any = None
_lent: ContextVar[int | None] = ContextVar("lent", default=1)


@cache
def _available_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers: every usable core for None or -1, one fewer for -2."""
    if n_jobs is None:
        return _available_cores()
    return n_jobs if n_jobs > 0 else max(1, _available_cores() + 1 + n_jobs)


def workers_within_memory(n_jobs: int | None, task_bytes: int, data_bytes: int) -> int:
    """Return how many tasks may run at once within one copy of the data and the spare bytes."""
    return max(1, min(count_workers(n_jobs), (data_bytes + SPARE_BYTES) // max(task_bytes, 1)))


@lru_cache(maxsize=1)
def _thread_pools(n_modules: int) -> Any:
    """Find the loaded BLAS libraries; only an import can add one, hence the cache key."""
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


@cache
def _reuse_freed_memory() -> None:
    """Free one large block, after which glibc reuses smaller ones instead of mapping each anew.

    Page faults on a fold's temporary arrays otherwise take a fifth of its time.
    """
    np.empty(31 * 2**20, dtype=np.uint8)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last user lifts it."""
    global _limit, _limit_users
    with _limit_lock:
        if _limit_users == 0:
            _limit = _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")
        _limit_users += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_users -= 1
            if _limit_users == 0:
                _limit.restore_original_limits()


def in_threads[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None = None
) -> Iterator[Result]:
    """Yield ``task(item)`` in order, with few results waiting at any time.

    A lone task has BLAS's threads to itself. Several get one each, however many workers there
    are, so that rounding is the same for all.
    """
    _reuse_freed_memory()
    if len(items) == 1 and n_jobs != 1:
        yield task(items[0])
        return
    workers = min(count_workers(n_jobs), len(items))
    with serial_blas():
        if workers <= 1:
            yield from map(task, items)
            return
        pool = ThreadPoolExecutor(workers, thread_name_prefix="mvpa")
        waiting: deque[Future[Result]] = deque()
        try:
            for item in items:
                waiting.append(pool.submit(task, item))
                if len(waiting) > 2 * workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:
            # Not waiting lets Ctrl-C and errors through at once.
            pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def lending(n_jobs: int | None) -> Iterator[None]:
    """Let the plugins that this thread calls use `n_jobs` workers."""
    token = _lent.set(n_jobs)
    try:
        yield
    finally:
        _lent.reset(token)


def side_by_side[Item, Result](
    task: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """Return ``task(item)`` for each item: in threads during `mvpa.fit`, in turn within a fold."""
    n_jobs = _lent.get()
    return list(map(task, items) if n_jobs == 1 else in_threads(task, items, n_jobs))


def each[Item](task: Callable[[Item], object], items: Sequence[Item], size: int) -> None:
    """Run tasks that fill an array of `size` values, in threads if that is worth it."""
    deque(map(task, items) if size < SMALL else in_threads(task, items), maxlen=0)


def slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most `size`."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]

"""Spread a searchlight's tasks over threads, processes or the user's joblib backend."""

import os
import pickle
import threading
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from mvpa.analysis.sphere_scores import Chunk, score_chunk
from mvpa.runtime.workers import count_workers, in_threads, serial_blas, workers_within_memory
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array

#: The answers of one task take about this many bytes at most, and its work a few times that.
TASK_BYTES = 16 * 2**20
#: Less work than this is done before new processes would have started.
PROCESS_SECONDS = 4.0


def spread(
    chunk: Callable[[int], Chunk], n_tasks: int, n_jobs: int | None, declared: bool, seconds: float
) -> Generator[Array, None, None]:
    """Yield each chunk's scores, in order.

    Declared paths leave Python's lock free and run in threads; the plain loop needs processes.
    """
    import joblib

    backend, chosen_jobs = joblib.parallel.get_active_backend(prefer="processes")
    chosen = type(backend) is type(joblib.parallel.get_active_backend(prefer="threads")[0])
    workers = count_workers(n_jobs)
    if not chosen and (declared or workers == 1 or seconds < PROCESS_SECONDS):
        workers = workers_within_memory(n_jobs, 4 * TASK_BYTES, 0) if declared else 1
        stop = threading.Event()
        try:
            # A lone task must not get BLAS's threads, or its rounding would differ.
            with serial_blas():
                yield from in_threads(
                    lambda i: score_chunk(chunk(i), stop), range(n_tasks), workers
                )
        finally:
            stop.set()
        return
    parallel = joblib.Parallel(
        (n_jobs or chosen_jobs or -1) if chosen else workers,
        return_as="generator" if backend.supports_return_generator else "list",
        batch_size=1,
        max_nbytes=None,
    )
    task = joblib.delayed(partial(_elsewhere, os.getpid()))
    try:
        for scores, caught in parallel(task(chunk(i).packed()) for i in range(n_tasks)):
            for message, category in caught.items():
                warnings.warn(message, category, stacklevel=1)
            yield scores
    except pickle.PicklingError as error:
        raise InputError(
            "The model or a perfmet cannot be pickled, so other processes cannot run it. "
            "Give n_jobs=1."
        ) from error


def _elsewhere(home: int, chunk: Chunk) -> tuple[Array, dict[str, type[Warning]]]:
    """Score a chunk, and bring its warnings back if this is another process."""
    with serial_blas():
        if os.getpid() == home:
            return score_chunk(chunk), {}
        with gathered_warnings() as caught:
            return score_chunk(chunk), caught


@contextmanager
def gathered_warnings(most: int = 10) -> Iterator[dict[str, type[Warning]]]:
    """Collect the first few distinct warnings, which every sphere might otherwise repeat."""
    caught: dict[str, type[Warning]] = {}

    def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if len(caught) < most:
            caught.setdefault(str(message), category)

    # The hook is process-wide, so threads that each swapped it could leave the wrong one behind.
    if threading.current_thread() is not threading.main_thread():
        yield caught
        return
    with warnings.catch_warnings():
        warnings.showwarning = keep
        yield caught

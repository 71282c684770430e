"""Spread a searchlight's tasks over threads, processes or the user's joblib backend."""

import pickle
import threading
from collections.abc import Callable, Generator

from mvpa.analysis.searchlight.chunks import Chunk, score_chunk
from mvpa.runtime.backends import backend_chosen, elsewhere
from mvpa.runtime.workers import count_workers, in_threads, serial_blas, workers_within_memory
from mvpa.subject.objects import Array

#: The answers of one task take about this many bytes at most, and its work a few times that.
TASK_BYTES = 16 * 2**20
#: Less work than this is done before new processes would have started.
PROCESS_SECONDS = 4.0


def spread(
    chunk: Callable[[int], Chunk], n_tasks: int, n_jobs: int | None, declared: bool, seconds: float
) -> Generator[Array]:
    """Yield each chunk's scores, in order.

    Declared paths leave Python's lock free and run in threads; the plain loop needs processes,
    and stays in this one if its plugins cannot be pickled.
    """
    worth_processes = not declared and count_workers(n_jobs) > 1 and seconds >= PROCESS_SECONDS
    if worth_processes or backend_chosen():
        try:
            yield from elsewhere(score_chunk, (chunk(i).packed() for i in range(n_tasks)), n_jobs)
            return
        except pickle.PicklingError:
            # All tasks hold the same plugins, so none has run.
            if backend_chosen():
                raise
    workers = workers_within_memory(n_jobs, 4 * TASK_BYTES, 0) if declared else 1
    stop = threading.Event()
    try:
        # A lone task must not get BLAS's threads, or its rounding would differ.
        with serial_blas():
            yield from in_threads(lambda i: score_chunk(chunk(i), stop), range(n_tasks), workers)
    finally:
        stop.set()

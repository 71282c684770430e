"""Send tasks to other processes, or to the joblib backend that the user has chosen."""

import os
import pickle
import platform
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from mvpa.runtime.workers import count_workers, serial_blas


def backend_chosen() -> bool:
    """Whether the caller is inside ``joblib.parallel_config(backend=...)``."""
    import joblib

    first, second = (
        joblib.parallel.get_active_backend(prefer=p)[0] for p in ("processes", "threads")
    )
    # The tasks of someone's own Parallel get a nested backend, which nobody chose.
    return type(first) is type(second) and not first.nesting_level


def elsewhere[Item, Result](
    task: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``task(item)`` in order, from the chosen backend or else from processes."""
    import joblib

    backend, chosen_jobs = joblib.parallel.get_active_backend(prefer="processes")
    parallel = joblib.Parallel(
        (n_jobs or chosen_jobs or -1) if backend_chosen() else count_workers(n_jobs),
        return_as="generator" if backend.supports_return_generator else "list",
        batch_size=1,
        max_nbytes=None,
    )
    home = _this_process()
    try:
        for result, caught in parallel(joblib.delayed(_run)(task, item, home) for item in items):
            for message, category in caught.items():
                warnings.warn(message, category, stacklevel=1)
            yield result
    except pickle.PicklingError as error:
        error.add_note(
            "To reach other processes, plugins must hold no lock or open file, and their "
            "annotations must name what is imported. Use the loky or dask backend, or none."
        )
        raise


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _run[Item, Result](
    task: Callable[[Item], Result], item: Item, home: tuple[str, int]
) -> tuple[Result, dict[str, type[Warning]]]:
    """Run a task, and bring its warnings back if this is another process."""
    with serial_blas():
        if _this_process() == home:
            return task(item), {}
        with gathered_warnings() as caught:
            return task(item), caught


@contextmanager
def gathered_warnings(most: int = 10) -> Iterator[dict[str, type[Warning]]]:
    """Collect the first few distinct warnings, which every task might otherwise repeat."""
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

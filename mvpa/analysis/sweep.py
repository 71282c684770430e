"""Cut a searchlight into short tasks, and spread them over threads, processes or a cluster."""

import itertools
import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from mvpa.analysis.sphere_batches import counts_hits
from mvpa.analysis.sphere_scores import Chunk, Drawn, is_declared, portable, score_chunk
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import (
    count_workers,
    in_threads,
    serial_blas,
    slices,
    workers_within_memory,
)
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array, sealed
from mvpa.validation.scrambles import Scrambles, batches
from mvpa.validation.smoothing import is_smoother
from mvpa.validation.tuning import Tuner

#: A task should take about this long, so that Ctrl-C is prompt and workers end together.
TASK_SECONDS = 0.25
#: The answers of one task take about this many bytes at most.
TASK_BYTES = 16 * 2**20
#: Less work than this is done before new processes would have started.
PROCESS_SECONDS = 4.0
#: Scrambles in a task of the plain loop, without and with a hat matrix.
PLAIN_SCRAMBLES, SMOOTHED_SCRAMBLES = 16, 1024
#: Additions in a task that sums evidence.
EVIDENCE_ADDITIONS = 4 * 10**9


class Tile(NamedTuple):
    """The scores of some centres under some scrambles: perfmets × scrambles × centres."""

    numbers: range
    centres: slice
    scores: Array


class Sweep:
    """Scores neighbourhoods under the numbered scrambles, of which 0 is the truth.

    Parameters
    ----------
    tuner : Tuner
    neighbourhoods : sparse array, centres × features
    voxels : int array, centres × 3
    """

    def __init__(self, tuner: Tuner, neighbourhoods: Any, voxels: Array) -> None:
        problem = tuner.problem
        self.tuner, self.n_jobs, self.voxels = portable(tuner), problem.n_jobs, voxels
        self.context = problem.source().context if problem.pipeline.needs_context else None
        self.starts, self.members = neighbourhoods.indptr, neighbourhoods.indices
        data = problem.pattern.data
        inputs = np.empty((data.shape[1], len(problem.used)), data.dtype)
        for part in slices(len(inputs), 256):
            inputs[part] = data[problem.used, part].T
        self.inputs = sealed(inputs)

    def tiles(
        self, scrambles: Scrambles | None, first: int, count: int, most: int
    ) -> Iterator[Tile]:
        """Score `count` scrambles, at most `most` at a time; one range ends before the next."""
        ranges = [
            range(first + part.start, first + part.stop)
            for part in batches(count - 1, min(most, self._most_scrambles()))
        ]
        draw = lru_cache(maxsize=4)(partial(Drawn, self.tuner.problem, scrambles))
        done, size, seconds, declared = self._try_out(draw(ranges[0]), ranges[0])
        yield from done
        n_centres, start, stop = len(self.voxels), done[0].centres.start, done[-1].centres.stop
        after = [slice(stop + s.start, stop + s.stop) for s in slices(n_centres - stop, size)]
        places = [(ranges[0], part) for part in [*slices(start, size), *after]]
        places += itertools.product(ranges[1:], slices(n_centres, size))

        def chunk(number: int) -> Chunk:
            numbers, part = places[number]
            return self._chunk(draw(numbers), part)

        work = _spread(chunk, len(places), self.n_jobs, declared, seconds * len(places))
        with closing(work):
            shown = progress(work, len(places), "Searchlight")
            for scores, (numbers, part) in zip(shown, places, strict=True):
                yield Tile(numbers, part, scores.swapaxes(1, 2))

    def _chunk(self, drawn: Drawn, part: slice) -> Chunk:
        starts = self.starts[part.start : part.stop + 1]
        members = self.members[starts[0] : starts[-1]]
        arrays = self.inputs, starts - starts[0], members, self.voxels[part]
        return Chunk(self.tuner, self.context, drawn, *arrays)

    def _answer_bytes(self) -> int:
        """Return the memory that one sphere under one scramble takes in a declared path."""
        problem = self.tuner.problem
        tested = sum(len(held) for _, held in problem.splits)
        if problem.classifies and counts_hits(problem.perfmets) and not self.tuner.tunes:
            return tested
        if self.tuner.tunes or any(perfmet.needs_training for perfmet in problem.perfmets):
            tested += sum(len(fit) for fit, _ in problem.splits)
        return int(8 * tested * problem.true_regressors[0].size)

    def _most_scrambles(self) -> int:
        problem, model = self.tuner.problem, self.tuner.problem.pipeline.model
        most = TASK_BYTES // (problem.true_regressors.nbytes if not problem.classifies else 2**14)
        if not is_declared(self.tuner):
            smooth = is_smoother(problem.pipeline) and problem.direction == "decode"
            return min(most, SMOOTHED_SCRAMBLES if smooth else PLAIN_SCRAMBLES)
        if model.batch is None:
            return 1
        fitting = TASK_BYTES // (model.batch_spheres * self._answer_bytes())
        return min(most, model.batch_scrambles, fitting)

    def _try_out(self, drawn: Drawn, numbers: range) -> tuple[list[Tile], int, float, bool]:
        """Time a few spheres, from the largest on.

        Return their tiles, the spheres and seconds of a task, and whether a declaration served.
        """
        problem, model = self.tuner.problem, self.tuner.problem.pipeline.model
        n_centres, declared = len(self.voxels), is_declared(self.tuner)
        unit = model.batch_spheres if declared else 1
        most = TASK_BYTES // (len(numbers) * (self._answer_bytes() if declared else 2**12))
        start = min(int(np.diff(self.starts).argmax()), max(0, n_centres - 3 * unit))
        tiles: list[Tile] = []
        size, rate = unit, 0.0
        with serial_blas():
            while start < n_centres:
                part, began = slice(start, min(start + size, n_centres)), time.thread_time()
                scores, declared = score_chunk(self._chunk(drawn, part))
                seconds = time.thread_time() - began
                tiles.append(Tile(numbers, part, scores.swapaxes(1, 2)))
                rate, start = seconds / (part.stop - part.start), part.stop
                # Evidence is worked out for every voxel of a chunk, so few spheres tell little.
                if declared and model.batch is None:
                    break
                # The first task also pays for imports and compiling.
                if len(tiles) > 1 and (seconds > TASK_SECONDS / 8 or 4 * size > most):
                    break
                size *= 4 if len(tiles) > 1 else 1
        if declared and model.batch is None:
            outputs = problem.true_regressors[0].size
            lengths = [len(held) for _, held in problem.splits]
            additions = len(self.members) / n_centres * sum(lengths) * outputs
            most = min(most, TASK_BYTES // (4 * max(lengths) * outputs))
            size, rate = int(min(most, EVIDENCE_ADDITIONS / additions)), 0.0
            workers = count_workers(self.n_jobs)
            size = -(-n_centres // (workers * -(-n_centres // (workers * max(size, 1)))))
        else:
            size = int(min(most, TASK_SECONDS / max(rate, 1e-9)))
        size = max(unit, size - size % unit)
        return tiles, size, size * rate, declared


def _spread(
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
        # A lone task must not get BLAS's threads, or its rounding would differ.
        with serial_blas():
            yield from in_threads(lambda i: score_chunk(chunk(i))[0], range(n_tasks), workers)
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
            return score_chunk(chunk)[0], {}
        with gathered_warnings() as caught:
            return score_chunk(chunk)[0], caught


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

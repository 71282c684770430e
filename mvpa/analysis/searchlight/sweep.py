"""Cut a searchlight into short tasks: some spheres under some scrambles each."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import closing
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from mvpa.analysis.searchlight.batches import counts_hits
from mvpa.analysis.searchlight.chunks import (
    Chunk,
    Drawn,
    is_declared,
    portable,
    score_chunk,
    takes_batch,
    way_of,
)
from mvpa.analysis.searchlight.workers import TASK_BYTES, spread
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import (
    serial_blas,
    slices,
)
from mvpa.subject.objects import Array, sealed
from mvpa.validation.scrambles import Scrambles, batches
from mvpa.validation.smoothing import is_smoother
from mvpa.validation.tuning import Tuner

#: A task should take about this long, so that Ctrl-C is prompt and workers end together.
TASK_SECONDS = 0.25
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
        self.largest = int(np.diff(self.starts).argmax())
        self.way = way_of(self._trial(None, range(1)))

    def suit(self, scrambles: Scrambles, permutations: int) -> None:
        """Change to batches if the model takes them for this many scrambles, though not for one."""
        model = self.tuner.problem.pipeline.model
        if self.way != "batch" and model.batch is not None:
            before, self.way = self.way, "batch"
            numbers = batches(permutations, self._most_scrambles())[0]
            self.way = "batch" if takes_batch(self._trial(scrambles, numbers)) else before

    def tiles(
        self, scrambles: Scrambles | None, first: int, count: int, most: int
    ) -> Iterator[Tile]:
        """Score `count` scrambles, at most `most` at a time; one range ends before the next."""
        ranges = [
            range(first + part.start, first + part.stop)
            for part in batches(count - 1, min(most, self._most_scrambles()))
        ]
        draw = lru_cache(maxsize=4)(partial(Drawn, self.tuner.problem, scrambles))
        if self.way == "evidence":
            done, size, seconds = list[Tile](), self._evidence_size(), 0.0
        else:
            done, size, seconds = self._try_out(draw(ranges[0]), ranges[0])
        yield from done
        n_centres = len(self.voxels)
        start, stop = (done[0].centres.start, done[-1].centres.stop) if done else (0, 0)
        after = [slice(stop + s.start, stop + s.stop) for s in slices(n_centres - stop, size)]
        places = [(ranges[0], part) for part in [*slices(start, size), *after]]
        places += itertools.product(ranges[1:], slices(n_centres, size))

        def chunk(number: int) -> Chunk:
            numbers, part = places[number]
            return self._chunk(draw(numbers), part)

        work = spread(chunk, len(places), self.n_jobs, self.way != "plain", seconds * len(places))
        with closing(work):
            shown = progress(work, len(places), "Searchlight")
            for scores, (numbers, part) in zip(shown, places, strict=True):
                yield Tile(numbers, part, scores.swapaxes(1, 2))

    def _trial(self, scrambles: Scrambles | None, numbers: range) -> Chunk:
        drawn = Drawn(self.tuner.problem, scrambles, numbers)
        return self._chunk(drawn, slice(self.largest, self.largest + 1))

    def _chunk(self, drawn: Drawn, part: slice) -> Chunk:
        starts = self.starts[part.start : part.stop + 1]
        members = self.members[starts[0] : starts[-1]]
        arrays = self.inputs, starts - starts[0], members, self.voxels[part]
        return Chunk(self.tuner, self.context, drawn, *arrays, len(self.voxels))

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
        """This never depends on timing or workers, since rounding may depend on it."""
        problem, model = self.tuner.problem, self.tuner.problem.pipeline.model
        most = 2 * TASK_BYTES // (8 * problem.true_regressors.size)
        if self.way == "evidence":
            return 1
        if self.way == "batch":
            fitting = TASK_BYTES // (model.batch_spheres * self._answer_bytes())
            return min(most, model.batch_scrambles, fitting)
        smooth = is_smoother(problem.pipeline) and problem.direction == "decode"
        quick = smooth and not (self.tuner.tunes or is_declared(self.tuner))
        return min(most, SMOOTHED_SCRAMBLES if quick else PLAIN_SCRAMBLES)

    def _evidence_size(self) -> int:
        """Return the spheres in a task: many, since neighbours share their voxels' terms."""
        problem, n_centres = self.tuner.problem, len(self.voxels)
        widths = [len(held) * problem.true_regressors[0].size for _, held in problem.splits]
        additions = len(self.members) * sum(widths)
        shares = (
            additions / EVIDENCE_ADDITIONS,
            n_centres * max(4 * max(widths), self._answer_bytes()) / TASK_BYTES,
        )
        n_tasks = 2 * math.ceil(max(shares) / 2) if max(shares) > 0.01 else 1
        return math.ceil(n_centres / n_tasks)

    def _try_out(self, drawn: Drawn, numbers: range) -> tuple[list[Tile], int, float]:
        """Time a few large spheres; return them, and the spheres and seconds of a task."""
        n_centres, batched = len(self.voxels), self.way == "batch"
        unit = self.tuner.problem.pipeline.model.batch_spheres if batched else 1
        most = TASK_BYTES // (len(numbers) * max(self._answer_bytes() * batched, 32))
        start, size, rate = min(self.largest, max(0, n_centres - 3 * unit)), unit, 0.0
        tiles: list[Tile] = []
        with serial_blas():
            while start < n_centres:
                part, began = slice(start, min(start + size, n_centres)), time.thread_time()
                scores = score_chunk(self._chunk(drawn, part))
                seconds = time.thread_time() - began
                tiles.append(Tile(numbers, part, scores.swapaxes(1, 2)))
                rate, start = seconds / (part.stop - part.start), part.stop
                # The first task may also pay for imports and compiling.
                if len(tiles) > 1 and (seconds > TASK_SECONDS / 8 or 4 * size > most):
                    break
                size *= 4 if len(tiles) > 1 else 1
        size = int(min(most, TASK_SECONDS / max(rate, 1e-9)))
        size = max(unit, size - size % unit)
        return tiles, size, size * rate

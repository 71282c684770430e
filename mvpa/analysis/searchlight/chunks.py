"""One task of a searchlight: some spheres under some scrambles."""

import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from mvpa.analysis.searchlight.batches import (
    DeclinedError,
    compacted,
    counts_hits,
    fold_answers,
    score_answers,
)
from mvpa.analysis.searchlight.tuning import can_tune, tuned_acts
from mvpa.plugin.context import Context
from mvpa.plugin.contracts import Model
from mvpa.plugin.declarations import Batch
from mvpa.plugin.source import Source
from mvpa.subject.errors import InputError, PluginError
from mvpa.subject.labels import one_hot
from mvpa.subject.objects import Array, Pattern, sealed
from mvpa.validation.null import analyse, null_scores
from mvpa.validation.problem import Problem
from mvpa.validation.scrambles import Scrambles
from mvpa.validation.tuning import Tuner

type Way = Literal["batch", "evidence", "plain"]


class Drawn(Scrambles):
    """Some scrambles, drawn once for all spheres and numbered afresh from 0.

    Attributes
    ----------
    stacked : array
        Scrambles × samples: class numbers if the problem classifies, and otherwise regressors.
    shared : dict
        See `Batch`.
    """

    def __init__(self, problem: Problem, scrambles: Scrambles | None, numbers: range) -> None:
        truth = problem.true_regressors
        self.n_classes = truth.shape[1] if problem.classifies else 0
        self.dtype, self.shared = truth.dtype, dict[Any, Any]()
        if scrambles is None:
            stacked = truth.argmax(axis=1)[None].astype(np.int16) if self.n_classes else truth[None]
        elif self.n_classes:
            stacked = scrambles.labels(numbers)
        else:
            stacked = np.array(list(scrambles.each(numbers)))
        self.stacked = sealed(stacked)

    def each(self, numbers: range) -> Iterator[Array]:
        """Yield the regressors of the numbered scrambles."""
        for row in self.stacked[numbers.start : numbers.stop]:
            yield one_hot(row, self.n_classes).astype(self.dtype) if self.n_classes else row

    def labels(self, numbers: range) -> Array:
        """Return the numbered scrambles of categories as codes, scrambles × samples."""
        return self.stacked[numbers.start : numbers.stop]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "shared": {}}


@dataclass(frozen=True, eq=False)
class Chunk:
    """All that is needed to score some spheres, in this process or in another.

    Attributes
    ----------
    tuner : Tuner
        Its problem holds neither the subject nor the pattern.
    context : Context or None
        That of the used samples, with the mask of the rows of `inputs`, if a step needs it.
    inputs, starts, members : array
        As in `Batch`.
    voxels : int array, spheres × 3
        Where the centres are.
    n_spheres : int
        In the whole searchlight.
    """

    tuner: Tuner
    context: Context | None
    drawn: Drawn
    inputs: Array
    starts: Array
    members: Array
    voxels: Array
    n_spheres: int

    def packed(self) -> Chunk:
        """Return a copy that holds only its own spheres' voxels, to send elsewhere."""
        inputs, members = compacted(self.inputs, self.members)
        context = _narrowed(self.context, self.members)
        return replace(self, inputs=inputs, members=members, context=context)


def _narrowed(context: Context | None, members: Array) -> Context | None:
    if context is None or context.mask is None:
        return context
    return replace(context, mask=context.mask.narrowed(members))


def is_declared(tuner: Tuner) -> bool:
    """Whether the model may score spheres by what it declares."""
    problem, model = tuner.problem, tuner.problem.pipeline.model
    if problem.direction != "decode" or problem.pipeline.steps:
        return False
    return can_tune(tuner) if tuner.tunes else not (model.batch is None and model.evidence is None)


def takes_batch(chunk: Chunk) -> bool:
    """Try a chunk, to see whether the model answers it as one batch."""
    return _answers(chunk, replace(chunk.tuner.problem.pipeline.model, evidence=None))


def way_of(chunk: Chunk) -> Way:
    """Try a chunk, to see which of the model's declarations serves its settings."""
    if takes_batch(chunk):
        return "batch"
    return "evidence" if _answers(chunk, chunk.tuner.problem.pipeline.model) else "plain"


def _answers(chunk: Chunk, model: Model) -> bool:
    if is_declared(chunk.tuner):
        with suppress(DeclinedError):
            _declared(chunk, model)
            return True
    return False


def score_chunk(chunk: Chunk, stop: threading.Event | None = None) -> Array:
    """Return perfmets × spheres × scrambles. Once `stop` is set, nobody waits for them."""
    if is_declared(chunk.tuner):
        with suppress(DeclinedError):
            return _declared(chunk, chunk.tuner.problem.pipeline.model)
    scores = []
    for number, voxel in enumerate(chunk.voxels):
        if stop is not None and stop.is_set():
            raise CancelledError
        try:
            scores.append(_plain(chunk, chunk.members[slice(*chunk.starts[number : number + 2])]))
        except (InputError, PluginError) as error:
            error.args = (f"{error} (in the sphere around voxel {tuple(voxel.tolist())})",)
            raise
    return np.stack(scores, axis=1)


def _declared(chunk: Chunk, model: Model) -> Array:
    problem, stacked = chunk.tuner.problem, chunk.drawn.stacked
    shape = problem.true_regressors.shape[1:]
    batch = Batch(
        sealed(chunk.inputs),
        chunk.starts,
        chunk.members,
        problem.splits,
        labels=stacked if problem.classifies else None,
        values=None if problem.classifies else stacked.reshape(*stacked.shape[:2], -1),
        n_outputs=int(np.prod(shape)),
        guesses_suffice=problem.classifies and counts_hits(problem.perfmets),
        shared=chunk.drawn.shared,
        n_spheres=chunk.n_spheres,
    )
    if chunk.tuner.tunes:
        return score_answers(problem.perfmets, batch, tuned_acts(chunk.tuner, batch, shape), shape)
    answers = fold_answers(model, batch)
    return score_answers(problem.perfmets, batch, answers, shape)


def _plain(chunk: Chunk, members: Array) -> Array:
    """Cross-validate one sphere, just as a region would be; return perfmets × scrambles."""
    whole = chunk.tuner.problem
    problem = replace(whole, pattern=Pattern(sealed(chunk.inputs[members].T.copy())))
    # The folds are those of every sphere, and need not be worked out again.
    vars(problem).update(folds=whole.folds, splits=whole.splits)
    tuner, n_scrambles = replace(chunk.tuner, problem=problem), len(chunk.drawn.stacked)
    decodes = problem.direction == "decode"
    source = Source(problem.pattern.data if decodes else problem.true_regressors, shared=True)
    source.context = _narrowed(chunk.context, members)
    if n_scrambles > 1:
        return null_scores(tuner, source, chunk.drawn, n_scrambles - 1)
    regressors = next(chunk.drawn.each(range(1)))
    return np.array(analyse(tuner, *problem.arrays(source, regressors)))[:, None]


def portable(tuner: Tuner) -> Tuner:
    """Return a tuner whose problem is that of the used samples, without subject or pattern."""
    problem = tuner.problem
    left_out: dict[str, Any] = {"subject": None, "pattern": None}
    slim = replace(
        problem,
        regressors=replace(problem.regressors, data=problem.true_regressors),
        used=np.arange(len(problem.used)),
        all_folds=problem.folds,
        n_jobs=1,
        **left_out,
    )
    return replace(tuner, problem=slim)

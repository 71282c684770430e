"""Check the arguments of an analysis, and gather what its fold loop needs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from mvpa.plugin.context import Context
from mvpa.plugin.contracts import Perfmet
from mvpa.plugin.pipeline import Pipeline, as_pipeline
from mvpa.plugin.registry import resolve
from mvpa.plugin.source import Source
from mvpa.plugin.tune import Tune
from mvpa.subject.created import plain
from mvpa.subject.errors import InputError, PluginError, check_count, check_option, listed
from mvpa.subject.images import within
from mvpa.subject.memory import check_memory
from mvpa.subject.objects import Array, Pattern, Regressors
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation import guards
from mvpa.validation.design import Design
from mvpa.validation.scrambles import Scrambles
from mvpa.validation.splits import TEST, TRAIN, as_folds

_FEW_FOLDS, _MOST_CELLS = 16, 64


@dataclass(frozen=True, eq=False)
class Problem:
    """An analysis, checked and ready to run.

    Only the samples in `used` take part. `design`, `folds`, `splits` and the arrays of `arrays`
    number them from 0.

    Attributes
    ----------
    pattern : Pattern
        All samples, narrowed to the mask.
    regressors : Regressors
        All samples, without the categories that take no part.
    used : int array
    all_folds : int array, folds × all samples
    arguments : dict
        The options that all analyses share, as they go on record.
    """

    subject: Subject
    pattern: Pattern
    regressors: Regressors
    direction: str
    used: Array
    design: Design
    all_folds: Array
    pipeline: Pipeline
    perfmets: tuple[Perfmet, ...]
    seed: int
    n_jobs: int | None
    warnings: tuple[str, ...] = ()
    peeked: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)

    @property
    def classifies(self) -> bool:
        """Whether the targets are categories."""
        return self.direction == "decode" and self.regressors.categorical

    @cached_property
    def folds(self) -> Array:
        """Folds × used samples."""
        return self.all_folds[:, self.used]

    @cached_property
    def splits(self) -> list[tuple[Array, Array]]:
        """Each fold's training and test samples."""
        return [(np.flatnonzero(f == TRAIN), np.flatnonzero(f == TEST)) for f in self.folds]

    @cached_property
    def true_regressors(self) -> Array:
        """The regressors of the used samples."""
        return self._of_used(self.regressors.data)

    @cached_property
    def targets(self) -> Array:
        """The true targets of the used samples."""
        decoding = self.direction == "decode"
        return self.true_regressors if decoding else self._of_used(self.pattern.data)

    def _of_used(self, data: Array) -> Array:
        return data if len(self.used) == len(data) else data[self.used]

    def source(self, once: bool = False) -> Source:
        """Return the true inputs, with none of their products formed yet.

        If each fold is trained only `once`, folds that hardly overlap have nothing to share.
        """
        data = self.pattern.data if self.direction == "decode" else self.regressors.data
        self._check_room(data)
        trains, n_folds = self.folds == TRAIN, len(self.folds)
        apart = n_folds <= _FEW_FOLDS and (trains.mean(axis=1) ** 2).sum() < 1
        shared = n_folds > 0 and not (once and apart)
        cells = trains.argmin(axis=0) if shared and n_folds <= _MOST_CELLS else None
        source = Source(data, self.used, shared=shared, cells=cells, n_jobs=self.n_jobs)
        if self.pipeline.needs_context:
            mask = self.pattern.mask if self.direction == "decode" else None
            source.context = Context.of(self.subject, mask, self.regressors).only(self.used)
        return source

    def _check_room(self, inputs: Array) -> None:
        """Raise if even the least that the fold loop holds at once cannot fit in memory."""
        n, p = len(self.used), inputs[0].size
        # A model of inner products decomposes a square matrix; any other is handed a copy.
        n_train = int((self.folds == TRAIN).sum(axis=1).max()) if len(self.folds) else n
        if not self.pipeline.stages[0].inner_products:
            working = n_train * p * inputs.itemsize
        else:
            working = 0 if self.pipeline.steps else 8 * min(n_train, p) ** 2
        outputs = (self.regressors if self.direction == "decode" else self.pattern).data[0]
        acts = int(np.count_nonzero(self.folds == TEST)) * outputs.nbytes
        what = f"{self.pipeline!r}, on {n} samples × {p} features with {outputs.size} outputs,"
        remedy = "Use a smaller mask, fewer folds, or a first step that selects features."
        check_memory(working + acts, what, remedy)

    def arrays(self, source: Source, regressors: Array | None = None) -> tuple[Source, Array]:
        """Return the inputs and targets, for the true regressors or for scrambled ones."""
        if self.direction == "decode":
            targets = self.targets if regressors is None else regressors
            return source.with_targets(targets, regressors is not None), targets
        if regressors is not None:
            true, source = source, Source(regressors, shared=True)
            if self.pipeline.needs_context:
                source.context = true.context
        return source.with_targets(self.targets), self.targets

    def scrambles(self, scrambler: object) -> Scrambles:
        """Return the scrambles that test this analysis."""
        return Scrambles(
            self.true_regressors,
            self.design,
            self.folds,
            scrambler=scrambler,
            has_blocks="blocks" in self.subject.selectors,
            seed=self.seed,
            pattern=(self.pattern.data, self.used),
        )

    def chance(self, perfmet: Perfmet) -> float | None:
        """Return a perfmet's chance level for the tested samples, if it has one."""
        if not callable(perfmet.chance):
            return perfmet.chance
        tested = self.targets[(self.folds == TEST).any(axis=0)]
        return float(perfmet.call(perfmet.chance, tested, **perfmet.settings))


@contextmanager
def in_fold(number: int) -> Iterator[None]:
    """Add the fold to the message of whatever goes wrong in it."""
    try:
        yield
    except (InputError, PluginError) as error:
        error.args = (f"{error} (in fold {number})",)
        raise


def pose(
    subj: Subject,
    model: Any,
    *,
    folds: Any = None,
    perfmet: Any = None,
    direction: str = "decode",
    pattern: str | None = None,
    regressors: str | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    allow_peeking: bool = False,
    validate: bool = True,
) -> Problem:
    """Check the arguments of `cross_validate` or, without `validate`, those of `fit`."""
    check_subject(subj)
    check_option("direction", direction, ("decode", "encode"))
    seed = check_count("seed", seed)
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            f"n_jobs must be a number of workers, or -1 for all cores, not {n_jobs!r}."
        )
    given: dict[str, Any] = {
        "direction": direction,
        "pattern": pattern,
        "regressors": regressors,
        "mask": mask,
    }
    given |= {
        "seed": seed,
        **({"folds": folds, "allow_peeking": allow_peeking} if validate else {}),
    }
    data = subj.patterns[subj.pattern_name(pattern)]
    if mask is not None:
        mask = subj.masks.get(mask, mask) if isinstance(mask, str) else mask
        data = within(data, mask)
    held = subj.regressors[subj.regressors_name(regressors)]
    classifies = direction == "decode" and held.categorical
    pipeline = _ready_pipeline(model, classifies, direction, seed)
    perfmets = ready_perfmets(perfmet, pipeline, classifies, direction)
    design = Design.of(subj, held, keep_rest=direction == "encode")
    notes: list[str] = []
    if validate:
        array = as_folds(subj, design, folds, seed)
        guards.check_sides(array)
        notes = guards.check_peeking(subj, design, array, (data, held), allow_peeking)
        used = np.flatnonzero(((array == TRAIN) | (array == TEST)).any(axis=0))
    else:
        array, used = np.zeros((0, subj.n_samples), np.int8), np.flatnonzero(design.active)
    peeked = bool(notes)
    if classifies:
        held = _present(held, used)
        design = replace(design, codes=held.codes)
        if validate:
            notes += guards.check_classes(array, held.data, held.names)
    return Problem(
        subj,
        data,
        held,
        direction,
        used,
        design.only(used),
        array,
        pipeline,
        perfmets,
        seed,
        n_jobs,
        tuple(notes),
        peeked,
        {name: plain(value) for name, value in given.items()},
    )


def _present(regressors: Regressors, used: Array) -> Regressors:
    present = regressors.data[used].sum(axis=0) > 0
    names = tuple(name for name, kept in zip(regressors.names, present, strict=True) if kept)
    if len(names) < 2:
        raise InputError(
            f"Classification needs two conditions or more, but has only {listed(names)}. "
            "To tell a condition from rest, load the subject with rest=None."
        )
    if present.all():
        return regressors
    return replace(regressors, data=regressors.data[:, present], names=names)


def _ready_pipeline(model: Any, classifies: bool, direction: str, seed: int) -> Pipeline:
    pipeline = as_pipeline(("lda" if classifies else "ridge") if model is None else model)
    filled: dict[tuple[int, str], Any] = {
        (position, "seed"): seed
        for position, stage in enumerate(pipeline.stages)
        if "seed" in stage.defaults and "seed" not in stage.settings
    }
    path = pipeline.model.path
    if path and path.automatic and not classifies and path.setting not in pipeline.model.settings:
        per_output = path.per_output and direction == "encode"
        filled[len(pipeline.steps), path.setting] = Tune(per_output=per_output)
    pipeline = pipeline.assign(filled)
    for stage in pipeline.stages:
        stage.check_ready(classifies)
    return pipeline


def ready_perfmets(
    given: Any, pipeline: Pipeline, classifies: bool, direction: str
) -> tuple[Perfmet, ...]:
    """Return the perfmets that `given` names, or the default, fit to score this pipeline."""
    if given is None:
        given = "balanced_maxclass" if classifies else "r2"
    perfmets = [
        resolve(Perfmet, p) for p in (given if isinstance(given, list | tuple) else [given])
    ]
    if not perfmets:
        raise InputError("perfmet is an empty list. Name at least one.")
    names = [perfmet.name for perfmet in perfmets]
    for perfmet in perfmets:
        perfmet.check_ready(classifies)
    # One perfmet under several settings is told apart by them.
    perfmets = [p if names.count(p.name) == 1 else replace(p, name=repr(p)) for p in perfmets]
    return tuple({p.name: pipeline.informed(p, direction) for p in perfmets}.values())

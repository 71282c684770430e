"""The data that a plugin is tried on, and the means of comparing its answers."""

from collections.abc import Callable, Generator, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from mvpa.plugin.context import Context
from mvpa.plugin.contracts import Model, Perfmet, Plugin
from mvpa.plugin.pipeline import Pipeline, train, with_context
from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.subject.objects import Array, Mask, Regressors
from mvpa.subject.subject import Subject
from mvpa.validation.problem import Problem, pose
from mvpa.validation.tuning import Tuner

#: A shortcut may differ from the plain functions by this share of the answer's range.
ROUNDING = 1e-4
#: A score on noise may lie this many standard errors from chance.
STANDARD_ERRORS = 5


def _train_covariance(inputs: Array, targets: Array) -> tuple[Array, Array]:
    inputs, flat = inputs.reshape(len(inputs), -1), targets.reshape(len(targets), -1)
    mean = inputs.mean(axis=0)
    return mean, ((inputs - mean).T @ flat).reshape(-1, *targets.shape[1:])


def _test_covariance(inputs: Array, learnt: tuple[Array, Array]) -> Array:
    return np.tensordot(inputs.reshape(len(inputs), -1) - learnt[0], learnt[1], 1)


#: Stand-ins for the other plugins of an analysis.
PLAIN_MODEL = Model("covariance", _train_covariance, _test_covariance)
_ERROR = Perfmet("error", lambda a, y: {"perf": np.mean((a - y) ** 2)}, greater_is_better=False)


@dataclass(frozen=True, eq=False)
class Trial:
    """An analysis that lacks only the plugin under test."""

    name: str
    problem: Problem

    @classmethod
    def of(cls, name: str, subj: Subject, **options: Any) -> Trial:
        """Pose an analysis of a subject."""
        return cls(name, pose(subj, PLAIN_MODEL, perfmet=_ERROR, n_jobs=1, **options))

    @cached_property
    def inputs(self) -> Array:
        """The inputs of the samples in use."""
        return np.asarray(Samples(self.problem.source()))

    @property
    def targets(self) -> Array:
        """Their targets."""
        return self.problem.targets

    @property
    def split(self) -> tuple[Array, Array]:
        """The first fold's training and test samples."""
        return self.problem.splits[0]

    @cached_property
    def context(self) -> Context:
        """The design of the samples in use."""
        problem = self.problem
        mask = problem.pattern.mask if problem.direction == "decode" else None
        return Context.of(problem.subject, mask, problem.regressors).only(problem.used)

    def is_categorical(self, plugin: Plugin) -> bool:
        """Whether the plugin's targets would be categories; a scrambler's are the regressors."""
        problem = self.problem
        return problem.regressors.categorical if plugin.kind == "scrambler" else problem.classifies

    def samples(self, inputs: Array | None = None) -> Samples:
        """Return the inputs as cross-validation holds them, with products that folds share."""
        source = Source(self.inputs if inputs is None else inputs, shared=True)
        return with_context(Samples(source.with_targets(self.targets)), self.context)

    def scrambled(self, count: int) -> list[Array]:
        """Return the true targets and others, in which each fold keeps its share of them."""
        rng = np.random.default_rng(0)
        cells = np.unique(self.problem.folds.T, axis=0, return_inverse=True)[1]
        orders = [np.lexsort([rng.random(len(cells)), cells]) for _ in range(count - 1)]
        ranks = np.argsort(np.argsort(cells, kind="stable"))
        return [self.targets, *(self.targets[order[ranks]] for order in orders)]

    def settled(self, pipeline: Pipeline) -> Pipeline:
        """Give each setting that is to be tuned the middle one of its values."""
        tuner = Tuner.of(replace(self.problem, pipeline=pipeline))
        grid = tuner.grid(self.samples(), self.targets) if tuner.tunes else {}
        return pipeline.assign({place: values[len(values) // 2] for place, values in grid.items()})


def _example(
    name: str, features: int, outputs: int, categories: bool, dtype: Any, direction: str = "decode"
) -> Trial:
    """Simulate four runs of twelve items, which show twice in each."""
    rng = np.random.default_rng(features + outputs)
    items = np.concatenate([rng.permutation(24) % 12 for _ in range(4)])
    runs = np.arange(96) // 24
    if categories:
        targets = np.eye(outputs)[items % outputs]
    else:
        targets = rng.poisson(3.0, (12, outputs))[items].astype(float)
    signal = (targets - targets.mean(axis=0)) / targets.std(axis=0)
    inputs = rng.normal(size=(96, features)) + signal @ rng.normal(size=(outputs, features)) / 4
    inputs = inputs * rng.uniform(0.5, 1.5, features) + rng.normal(size=features)
    subj = Subject.from_arrays(
        inputs.astype(dtype),
        runs=runs,
        blocks=np.arange(96),
        items=items,
        mask=Mask(np.ones((2, 2, features // 4), dtype=bool), np.diag([3, 3, 3, 1])),
    )
    kind: Any = "categories" if categories else "continuous"
    subj = subj.add("targets", Regressors(targets, kind=kind))
    subj = subj.add("confounds", Regressors(rng.normal(size=(96, 2)), kind="confounds"))
    return Trial.of(name, subj, folds="runs", direction=direction)


@cache
def examples() -> list[Trial]:
    """Return the default trials."""
    return [
        _example("3 classes and 120 features", 120, 3, True, np.float64),
        _example("2 classes and 8 float32 features", 8, 2, True, np.float32),
        _example("3 targets that are counts, and 8 features", 8, 3, False, np.float64),
        _example("1 target that is a count, and 120 float32 features", 120, 1, False, np.float32),
        _example("an encoding of 4 voxels by 3 categories", 4, 3, True, np.float64, "encode"),
    ]


def _arrays_in(value: Any) -> Iterator[Array]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, Context):
        yield from _arrays_in([value.selectors, value.confounds])
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _arrays_in(each)


def guarded(
    plugin: Plugin, what: str, function: Callable[..., Any], /, *given: Any, **settings: Any
) -> Any:
    """Call a plugin's function on copies of some arrays, and raise if it changes them."""
    copies = deepcopy(given)
    result = plugin.call(function, *copies, **settings)
    for before, after in zip(_arrays_in(given), _arrays_in(copies), strict=True):
        if not np.array_equal(before, after):
            raise plugin.fault(f"changed the arrays that its {what} was given. Work on a copy.")
    return result


def agree(plugin: Plugin, got: Any, wanted: Any, fault: str, share: float = ROUNDING) -> None:
    """Raise the fault unless two answers differ by at most a share of the range of the second."""
    got, wanted = np.asarray(got, dtype=np.float64), np.asarray(wanted, dtype=np.float64)
    if got.shape != wanted.shape:
        raise plugin.fault(f"{fault}: the shapes are {got.shape} and {wanted.shape}.")
    finite = wanted[np.isfinite(wanted)]
    scale = max(np.ptp(finite), 1e-3 * np.abs(finite).max(), 1e-6) if finite.size else 0.0
    close = np.isclose(got, wanted, rtol=0, atol=share * scale, equal_nan=True)
    if not close.all():
        with np.errstate(invalid="ignore"):
            worst = np.abs(got - wanted)[~close].max()
        raise plugin.fault(f"{fault}: they differ by up to {worst:.3g}, in a range of {scale:.3g}.")


def repeats(plugin: Plugin, first: Any, second: Any) -> None:
    """Raise unless two answers to one question are the same."""
    fault = "gave two answers to one question; draw random numbers only from the seed or generator"
    agree(plugin, second, first, fault, 1e-6)


def answers_steadily(
    plugin: Plugin, trained: Callable[[], Any], answer: Callable[[Any, Array], Array], held: Array
) -> Generator[str, None, tuple[Any, Array]]:
    """Yield the checks that models and steps share; return a scratchpad and its answer.

    The answer must be the same when asked again and after training again; and a sample's the same
    alone, among a few, and in another order.
    """
    scratchpad = trained()
    first = answer(scratchpad, held)
    yield from ("shapes", "inputs untouched")
    repeats(plugin, first, answer(scratchpad, held))
    repeats(plugin, first, answer(trained(), held))
    yield "determinism"
    positions = np.arange(len(held))
    for some in (positions[::-1], positions[1::3], positions[-1:]):
        if len(some):
            fault = "answers for a sample in a way that depends on the rest of the test batch"
            agree(plugin, answer(scratchpad, held[some]), first[some], fault)
    yield "test batch"
    return scratchpad, first


def at_chance(plugin: Plugin, trial: Trial, pipeline: Pipeline) -> None:
    """Raise if a pipeline predicts the targets from inputs that have been shuffled."""
    rng = np.random.default_rng(1)
    inputs = trial.samples(trial.inputs[rng.permutation(len(trial.inputs))])
    targets = trial.scrambled(2)[1]
    sums, tested = 0.0, 0
    for fit, held in trial.problem.splits[:8]:
        acts = train(pipeline, inputs[fit], targets[fit]).test(inputs[held])
        if trial.problem.classifies:
            acts = np.eye(acts.shape[1])[acts.argmax(axis=1)]
        sums += (len(held) - 1) * correlation(acts, targets[held])
        tested += len(held) - 1
    if abs(sums) > STANDARD_ERRORS * np.sqrt(tested):
        raise plugin.fault(
            f"is not at chance on noise: acts and targets correlate at {sums / tested:.2f}. "
            "Does it remember anything between calls?"
        )


def correlation(first: Array, second: Array) -> float:
    """Return the mean over columns of Pearson's r, which is 0 for a constant one."""
    a, b = (x.reshape(len(x), -1).astype(np.float64) for x in (first, second))
    a, b = a - a.mean(axis=0), b - b.mean(axis=0)
    norms = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    return float(np.mean(np.sum(a * b, axis=0) / np.where(norms > 0, norms, np.inf)))

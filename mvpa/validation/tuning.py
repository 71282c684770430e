"""Choose settings in inner folds of the training samples."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from mvpa.plugin.contracts import Model, Perfmet
from mvpa.plugin.pipeline import (
    Pipeline,
    Trained,
    apply_steps,
    checked_acts,
    handed,
    train,
    train_steps,
)
from mvpa.plugin.registry import resolve
from mvpa.plugin.samples import Samples, settle
from mvpa.plugin.tune import Tune
from mvpa.subject.errors import InputError, check_count, listed, warn
from mvpa.subject.objects import Array
from mvpa.validation import splits
from mvpa.validation.design import Design
from mvpa.validation.problem import Problem
from mvpa.validation.scoring import Scores, mean_of_known, merit, score_fold, total

#: A setting's place in a pipeline: the position of its stage, and its name.
Place: TypeAlias = tuple[int, str]
Grid: TypeAlias = dict[Place, Sequence[Any]]

#: More training runs than this are joined with their neighbours; fewer if items are held out too.
MOST_INNER_RUNS, MOST_INNER_RUNS_WITH_ITEMS = 12, 4
INNER_STRETCHES = 5


@dataclass(frozen=True, eq=False)
class Tuner:
    """Trains a problem's pipeline on some of its samples, tuning whatever is to be tuned.

    Attributes
    ----------
    tunes : dict
        What is to be tuned. The setting that varies fastest among the candidates is last.
    """

    problem: Problem
    tunes: Mapping[Place, Tune]
    perfmet: Perfmet
    runs_apart: bool = True
    items_apart: bool = True
    given_folds: Any = None

    @classmethod
    def of(cls, problem: Problem) -> "Tuner":
        """Find and check the problem's `Tune` settings."""
        pipeline, design = problem.pipeline, problem.design
        path, last = pipeline.model.path, len(pipeline.steps)
        on_path = (last, path.setting) if path else None
        found = [
            ((position, name), value)
            for position, stage in enumerate(pipeline.stages)
            for name, value in stage.settings.items()
            if isinstance(value, Tune)
        ]
        tunes = dict(sorted(found, key=lambda pair: (pair[1].per_output, pair[0] == on_path)))
        if not tunes:
            return cls(problem, tunes, problem.perfmets[0])
        for place, tune in tunes.items():
            if tune.values is None and place != on_path:
                raise InputError(
                    f"{pipeline.stages[place[0]].name} has no path of its own for {place[1]}. "
                    "Give the values to try: mvpa.Tune([...])."
                )
            if tune.per_output and (place[0] != last or place != list(tunes)[-1]):
                raise InputError("Only one setting, of the model, can be tuned for each output.")
        named = _agreed("perfmet", tunes) or (path.perfmet if path and on_path in tunes else None)
        perfmet = resolve(Perfmet, named or problem.perfmets[0])
        perfmet.check_ready(problem.classifies)
        folds = _agreed("folds", tunes)
        by_name = isinstance(folds, str) and folds in design.selectors
        if not (by_name or isinstance(folds, Integral | None) or hasattr(folds, "get_n_splits")):
            whole = Design.of(problem.subject, problem.regressors, keep_rest=True)
            folds = splits.as_folds(problem.subject, whole, folds)[:, problem.used]
        items_apart = design.items is not None and not splits.divided(problem.folds, design.items)
        runs_apart = not (items_apart and splits.divided(problem.folds, design.runs))
        return cls(problem, tunes, perfmet, runs_apart, items_apart, folds)

    @property
    def per_output(self) -> bool:
        """Whether the last setting is chosen for each output."""
        return any(tune.per_output for tune in self.tunes.values())

    def inner_splits(self, samples: Array) -> list[tuple[Array, Array]]:
        """Split the training samples; the positions count among them."""
        design, given = self.problem.design.only(samples), self.given_folds
        if isinstance(given, str):
            folds = splits.each_out(design, design.select(given))
        elif isinstance(given, np.ndarray):
            folds = given[:, samples]
        elif given is None or isinstance(given, Integral):
            folds = self._like_outer(
                design, None if given is None else check_count("Tune's folds", given, 2)
            )
        else:
            folds = splits.from_splitter(design, given)
        pairs = [
            (np.flatnonzero(f == splits.TRAIN), np.flatnonzero(f == splits.TEST)) for f in folds
        ]
        pairs = [(fit, held) for fit, held in pairs if len(fit) and len(held)]
        if self.problem.classifies and design.codes is not None:
            n_classes = len(self.problem.regressors.names)
            pairs = [pair for pair in pairs if len(np.unique(design.codes[pair[0]])) == n_classes]
        if not pairs:
            raise InputError(
                "The training samples are too few to tune on: no inner fold has samples to test "
                "and every class to train on. Fix the setting, or give Tune other folds."
            )
        return pairs

    def _like_outer(self, design: Design, k: int | None) -> Array:
        by_run = self.runs_apart and splits.n_runs(design) > 1
        shares = design.selectors.get("item_shares") if self.items_apart else None
        if shares is not None and len(np.unique(shares[shares >= 0])) < 2:
            shares = None
        if by_run and not self.problem.design.items_cross_runs:
            shares = None
        if not by_run and shares is None:
            n_blocks = len(np.unique(design.blocks))
            return splits.stretches_out(design, k or max(2, min(INNER_STRETCHES, n_blocks)))
        most = k or (MOST_INNER_RUNS if shares is None else MOST_INNER_RUNS_WITH_ITEMS)
        runs = splits.merged(design, design.runs, most) if by_run else None
        return splits.runs_and_items_out(design, runs, shares)

    def grid(self, inputs: Samples, targets: Array) -> Grid:
        """Return the values to try for each setting, asking the model for its path if need be."""
        grid: Grid = {place: tune.values for place, tune in self.tunes.items()}
        for place, values in grid.items():
            if values is None:
                first = self.problem.pipeline.assign({p: v[0] for p, v in grid.items() if v})
                model = first.model
                assert model.path is not None
                reduced = handed(model, train_steps(first.steps, inputs, targets)[1])
                others = _without(model.settings, place[1])
                grid[place] = tuple(model.call(model.path.values, reduced, targets, **others))
        return grid

    def candidates(self, grid: Grid) -> list[Pipeline]:
        """Return a pipeline for each combination of values."""
        assign = self.problem.pipeline.assign
        return [assign(dict(zip(grid, v, strict=True))) for v in product(*grid.values())]

    def choose(self, grid: Grid, scores: Sequence[Scores]) -> Array:
        """Return the best candidate for each problem, or for each problem and output."""
        if not self.per_output:
            return np.asarray(
                merit(self.perfmet, np.array([s.perf for s in scores])).argmax(axis=0)
            )
        if scores[0].outputs is None:
            raise InputError(
                f"The perfmet {self.perfmet.name!r} has no score for each output to tune by. "
                'Give Tune one that has, such as perfmet="r2".'
            )
        n_last = len(list(grid.values())[-1])
        outputs = np.array([s.outputs for s in scores])
        outputs = outputs.reshape(-1, n_last, len(scores[0].perf), outputs[0, 0].size)
        own = merit(self.perfmet, outputs).argmax(axis=1)
        best = np.take_along_axis(outputs, own[:, None], axis=1)[:, 0]
        shared = merit(self.perfmet, mean_of_known(best, -1)).argmax(axis=0)
        return np.asarray(shared[:, None] * n_last + own[shared, np.arange(len(shared))])

    def train(self, inputs: Samples, targets: Array, samples: Array) -> tuple[Trained, "Curves"]:
        """Train on inputs and targets, which are those of `samples`."""
        pipeline = self.problem.pipeline
        if not self.tunes:
            return train(pipeline, inputs, targets), {}
        grid = self.grid(inputs, targets)
        folds = []
        for fit, held in self.inner_splits(samples):
            trained_on, wanted = targets[fit], targets[held][None]
            sweep = _sweep(pipeline, grid, inputs[fit], trained_on, inputs[held])
            folds.append(
                [score_fold(self.perfmet, a[None], wanted, trained_on[None]) for a in sweep]
            )
        scores = [total(self.perfmet, parts) for parts in zip(*folds, strict=True)]
        sizes = [len(values) for values in grid.values()]
        picks = np.unravel_index(self.choose(grid, scores)[0], sizes)
        chosen = {p: v[int(np.ravel(i)[0])] for (p, v), i in zip(grid.items(), picks, strict=True)}
        if self.per_output:
            place, values = list(grid.items())[-1]
            chosen[place] = np.asarray(values)[picks[-1]]
            path = pipeline.model.path
            if not (path and path.per_output and path.setting == place[1]):
                pipeline = replace(pipeline, model=_one_model_per_value(pipeline.model, place[1]))
        surface = np.array([s.perf[0] for s in scores]).reshape(sizes)
        curves = {
            self._label(place): Curve(values, _profile(self.perfmet, surface, axis))
            for axis, (place, values) in enumerate(grid.items())
        }
        tuned = {self._label(place): value for place, value in chosen.items()}
        return replace(train(pipeline.assign(chosen), inputs, targets), tuned=tuned), curves

    def _label(self, place: Place) -> str:
        """Name a setting: by itself if that is clear, else with its stage."""
        if [name for _, name in self.tunes].count(place[1]) == 1:
            return place[1]
        return f"{place[0]}.{self.problem.pipeline.stages[place[0]].name}.{place[1]}"


@dataclass(frozen=True, eq=False)
class Curve:
    """The values tried for a setting, and the best inner score that each reached."""

    values: Sequence[Any]
    scores: Array


Curves: TypeAlias = Mapping[str, Curve]


def _profile(perfmet: Perfmet, surface: Array, axis: int) -> Array:
    rows = np.moveaxis(surface, axis, 0).reshape(surface.shape[axis], -1)
    return np.asarray(rows[np.arange(len(rows)), merit(perfmet, rows).argmax(axis=1)])


def _agreed(option: str, tunes: Mapping[Place, Tune]) -> Any:
    given = [getattr(tune, option) for tune in tunes.values() if getattr(tune, option) is not None]
    if len({repr(value) for value in given}) > 1:
        raise InputError(f"Settings are tuned together, so their Tunes must agree on {option}.")
    return given[0] if given else None


def _without(settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key != name}


def _sweep(
    pipeline: Pipeline, grid: Grid, inputs: Samples, targets: Array, held_out: Samples
) -> Iterator[Array]:
    """Yield the held-out acts of each candidate, sharing steps and walking the model's path."""
    *slow, fast = grid
    path, last = pipeline.model.path, len(pipeline.steps)
    walks = path is not None and path.acts is not None and fast == (last, path.setting)
    varied = slow if walks else list(grid)
    reduced_for = None
    for picks in product(*(range(len(grid[place])) for place in varied)):
        candidate = pipeline.assign({p: grid[p][i] for p, i in zip(varied, picks, strict=True)})
        of_steps = [i for place, i in zip(varied, picks, strict=True) if place[0] != last]
        if of_steps != reduced_for:
            scratchpads, fit = train_steps(candidate.steps, inputs, targets)
            held, reduced_for = apply_steps(candidate.steps, scratchpads, held_out), of_steps
        model = candidate.model
        if not walks:
            yield train(Pipeline((), model), fit, targets).test(held)
            continue
        assert path is not None and path.acts is not None
        arrays = handed(model, fit), targets, handed(model, held), grid[fast]
        walk = iter(model.call(path.acts, *arrays, **_without(model.settings, fast[1])))
        for _ in grid[fast]:
            yield checked_acts(model, model.call(next, walk), (len(held), *targets.shape[1:]))


def _one_model_per_value(model: Model, setting: str) -> Model:
    """Let a model take a value for each output, by training it once for each distinct value."""

    def train_each(inputs: Any, targets: Array, **settings: Any) -> dict[str, Any]:
        values, picks = np.unique(settings.pop(setting), return_inverse=True)
        pads = [model.train(inputs, targets, **settings, **{setting: v}) for v in values.tolist()]
        settle(pads)
        return {"values": values, "picks": picks, "scratchpads": pads}

    def test_each(inputs: Any, scratchpad: dict[str, Any]) -> Array:
        acts = np.array([model.test(inputs, pad) for pad in scratchpad["scratchpads"]])
        flat = acts.reshape(len(acts), len(inputs), -1)
        return np.take_along_axis(flat, scratchpad["picks"][None, None], 0).reshape(acts.shape[1:])

    return replace(model, train=train_each, test=test_each)


def edge_warnings(folds: Sequence[tuple[Mapping[str, Any], Curves]]) -> list[str]:
    """Warn of each numeric setting that was chosen at an end of its grid."""
    edges: dict[str, list[Any]] = {}
    for tuned, curves in folds:
        for name, curve in curves.items():
            if len(curve.values) > 2 and all(isinstance(v, Real) for v in curve.values):
                ends = min(curve.values), max(curve.values)
                edges.setdefault(name, []).extend(
                    e for e in ends if np.mean(tuned[name] == e) > 0.5
                )
    return [
        warn(
            f"{name} was tuned to the edge of its grid ({listed(dict.fromkeys(hit), 4)}) "
            f"in {len(hit)} of {len(folds)} folds. A wider grid may do better."
        )
        for name, hit in edges.items()
        if hit
    ]

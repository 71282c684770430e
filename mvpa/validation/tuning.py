"""Choose settings in inner folds of the training samples."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, product
from numbers import Integral
from typing import Any

import numpy as np

from mvpa.plugin.contracts import Perfmet
from mvpa.plugin.pipeline import (
    Pipeline,
    Trained,
    handed,
    train,
    train_steps,
)
from mvpa.plugin.registry import resolve
from mvpa.plugin.samples import Samples
from mvpa.plugin.tune import Tune
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array
from mvpa.validation import splits
from mvpa.validation.candidates import Grid, Place, held_out_acts, one_model_per_value, prefers_acts
from mvpa.validation.curves import Curve, Curves, profile
from mvpa.validation.design import Design
from mvpa.validation.inner_folds import inner_splits
from mvpa.validation.kept import Kept
from mvpa.validation.problem import Problem
from mvpa.validation.scoring import Scores, mean_of_known, merit, score_fold, total
from mvpa.validation.spectral import (
    LinearFold,
    NotLinearError,
    has_spectra,
    through_steps,
    without,
)

#: The acts of several candidates are scored together, up to this many values.
_TOGETHER = 2**18


@dataclass(frozen=True, eq=False)
class Choice:
    """What tuning chose in one fold.

    Attributes
    ----------
    pipeline : Pipeline
        With every setting at its chosen value.
    values, picks : sequence, int array
        If the path's setting was tuned, its candidates and the position of each output's.
    others : tuple of int
        The positions of the other settings' values.
    """

    pipeline: Pipeline
    tuned: Mapping[str, Any] = field(default_factory=dict)
    curves: Curves = field(default_factory=dict)
    values: Sequence[Any] = ()
    picks: Any = 0
    others: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Tuner:
    """Trains a problem's pipeline on some of its samples, tuning whatever is to be tuned.

    Attributes
    ----------
    tunes : dict
        What is to be tuned. The setting that varies fastest among the candidates is last.
    n_jobs : int or None
        Threads for batches of outputs.
    kept : Kept
        With room, it may serve only one fold's inputs.
    keeps_steps : bool
        Whether the leading steps' outputs go there.
    """

    problem: Problem
    tunes: Mapping[Place, Tune]
    perfmet: Perfmet
    runs_apart: bool = True
    items_apart: bool = True
    given_folds: Any = None
    n_jobs: int | None = 1
    kept: Kept = field(default_factory=Kept)
    keeps_steps: bool = False

    @classmethod
    def of(cls, problem: Problem) -> Tuner:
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
            return cls(problem, tunes, problem.perfmets[0], n_jobs=problem.n_jobs)
        for place, tune in tunes.items():
            if tune.values is None and place != on_path:
                raise InputError(
                    f"{pipeline.stages[place[0]].name} has no path of its own for {place[1]}. "
                    "Give the values to try: mvpa.Tune([...])."
                )
            if tune.per_output and (place[0] != last or place != list(tunes)[-1]):
                raise InputError("Only one setting, of the model, can be tuned for each output.")
        named = _agreed("perfmet", tunes) or (path.perfmet if path and on_path in tunes else None)
        if not named and not problem.classifies and any(t.per_output for t in tunes.values()):
            named = "r2"
        perfmet = resolve(Perfmet, named or problem.perfmets[0])
        perfmet = pipeline.informed(perfmet, problem.direction)
        perfmet.check_ready(problem.classifies)
        folds = _agreed("folds", tunes)
        by_name = isinstance(folds, str) and folds in design.selectors
        if not (by_name or isinstance(folds, Integral | None) or hasattr(folds, "get_n_splits")):
            whole = Design.of(problem.subject, problem.regressors, keep_rest=True)
            folds = splits.as_folds(problem.subject, whole, folds)[:, problem.used]
        items_apart = design.items is not None and not splits.divided(problem.folds, design.items)
        runs_apart = not (items_apart and splits.divided(problem.folds, design.runs))
        return cls(problem, tunes, perfmet, runs_apart, items_apart, folds, problem.n_jobs)

    @property
    def per_output(self) -> bool:
        """Whether the last setting is chosen for each output."""
        return any(tune.per_output for tune in self.tunes.values())

    @property
    def walks(self) -> bool:
        """Whether the last setting is that of the model's path."""
        pipeline = self.problem.pipeline
        path = pipeline.model.path
        return path is not None and list(self.tunes)[-1:] == [(len(pipeline.steps), path.setting)]

    @property
    def takes_batches(self) -> bool:
        """Whether the outputs are voxels that the model can take a batch at a time."""
        encodes = self.problem.direction == "encode"
        return (
            encodes and has_spectra(self.problem.pipeline) and (self.walks or not self.per_output)
        )

    @property
    def leading(self) -> int:
        """How many of the first steps ignore the targets and are not tuned."""
        steps, tuned = self.problem.pipeline.steps, {position for position, _ in self.tunes}
        return next((i for i, s in enumerate(steps) if s.reads_targets or i in tuned), len(steps))

    @property
    def n_leading(self) -> int:
        """How many of the first steps have their outputs in `kept`."""
        return self.leading if self.keeps_steps else 0

    def inner_splits(self, samples: Array) -> list[tuple[Array, Array]]:
        """Split the training samples; the positions count among them."""
        split = partial(inner_splits, self.problem, samples, self.given_folds)
        apart = {"runs_apart": self.runs_apart, "items_apart": self.items_apart}
        return self.kept.get(("splits", samples.tobytes()), partial(split, **apart))

    def linear_fold(self, pipeline: Pipeline, inputs: Samples, name: Hashable) -> LinearFold:
        """Return a candidate's training inputs, ready for batches of targets."""
        return LinearFold(pipeline, inputs, self.n_jobs, self.kept, name)

    def _led(self, inputs: Samples, held_out: Samples) -> tuple[Samples, Samples]:
        """Pass inputs through the steps whose outputs are kept."""
        if not self.n_leading:
            return inputs, held_out
        pipeline = self.problem.pipeline
        leading = Pipeline(pipeline.steps[: self.n_leading], pipeline.model)
        return self.kept.measured(
            (inputs.index.tobytes(), held_out.index.tobytes()),
            partial(through_steps, leading, inputs, held_out),
            lambda pair: 2 * sum(samples.source.data.nbytes for samples in pair),
        )

    def grid(self, inputs: Samples, targets: Array) -> Grid:
        """Return the values to try for each setting, asking the model for its path if need be."""
        grid: Grid = {place: tune.values for place, tune in self.tunes.items()}
        for place, values in grid.items():
            if values is None:
                first = self.problem.pipeline.assign({p: v[0] for p, v in grid.items() if v})
                model, reduced = first.model, self._led(inputs, inputs[np.arange(1)])[0]
                assert model.path is not None
                reduced = train_steps(first.steps[self.n_leading :], reduced, targets)[1]
                arrays, others = (
                    (handed(model, reduced), targets),
                    without(model.settings, place[1]),
                )
                grid[place] = tuple(model.call(model.path.values, *arrays, **others))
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

    def _by_acts(
        self, grid: Grid, inputs: Samples, targets: Array, samples: Array
    ) -> tuple[Array, Array]:
        """Return each candidate's inner score, and the best one or each output's."""
        perfmet, folds = self.perfmet, []
        for fit, held in self.inner_splits(samples):
            trained_on, wanted = targets[fit], targets[held]
            led = self._led(inputs[fit], inputs[held])
            sweep = held_out_acts(
                self.problem.pipeline, grid, led[0], trained_on, led[1], self.n_leading
            )
            parts = []
            while some := list(islice(sweep, max(1, _TOGETHER // targets.size))):
                alike = [np.broadcast_to(a, (len(some), *a.shape)) for a in (wanted, trained_on)]
                parts.append(score_fold(perfmet, np.stack(some), *alike))
            folds.append(parts)
        scores = [
            Scores(perf[i : i + 1], None if outputs is None else outputs[i : i + 1])
            for perf, outputs in (total(perfmet, parts) for parts in zip(*folds, strict=True))
            for i in range(len(perf))
        ]
        return np.array([s.perf[0] for s in scores]), self.choose(grid, scores)[0]

    def _by_errors(
        self, grid: Grid, inputs: Samples, targets: Array, samples: Array, rows: Array
    ) -> tuple[Array, Array]:
        """Do the work of `_by_acts` from spectra, whose squared errors need no acts."""
        *slow, values = grid.values()
        perfmet, pairs, found = self.perfmet, self.inner_splits(samples), []
        targets = targets.reshape(len(targets), -1)
        for others in product(*(range(len(options)) for options in slow)):
            fixed = {p: grid[p][i] for p, i in zip(grid, others, strict=False)}
            fold = self.linear_fold(self.problem.pipeline.assign(fixed), inputs, others)
            picks, best, sums, counts = [], [], 0, 0
            for squares in fold.squares(values, targets, rows, pairs):
                outputs = total(perfmet, [squares]).outputs
                assert outputs is not None
                picks.append(merit(perfmet, outputs).argmax(axis=0))
                best.append(np.take_along_axis(outputs, picks[-1][None], axis=0)[0])
                known = ~np.isnan(outputs)
                sums, counts = sums + outputs.sum(axis=1, where=known), counts + known.sum(axis=1)
            perf = sums / np.where(counts, counts, np.nan)
            found.append((perf, mean_of_known(np.concatenate(best), 0), np.concatenate(picks)))
        perfs, bests, own = (np.array(column) for column in zip(*found, strict=True))
        if not self.per_output:
            return perfs.ravel(), np.asarray(merit(perfmet, perfs).argmax())
        shared = merit(perfmet, bests).argmax()
        return perfs.ravel(), shared * len(values) + own[shared]

    def select(
        self, inputs: Samples, targets: Array, samples: Array, rows: Array | None = None
    ) -> Choice:
        """Tune on the inputs of `samples`, and on the targets or just those `rows` of them."""
        pipeline, tally = self.problem.pipeline, self.perfmet.tally
        if not self.tunes:
            return Choice(pipeline)
        found = None
        if has_spectra(pipeline):
            # Such a path's values ignore the targets, which may be too many to copy.
            unread = np.broadcast_to(targets[:1], (len(samples), *targets.shape[1:]))
            grid = self.kept.get("grid", partial(self.grid, inputs, unread))
            squares = self.perfmet.pooled and tally is not None and tally.squares
            # Spectra that are kept serve every scramble.
            few = not self.kept.room and prefers_acts(pipeline.model, inputs.shape, targets[0].size)
            if self.walks and squares and not few:
                used = np.arange(len(targets)) if rows is None else rows
                with suppress(NotLinearError):
                    found = self._by_errors(grid, inputs, targets, samples, used)
        if found is None:
            targets = targets if rows is None else targets[rows]
            grid = grid if has_spectra(pipeline) else self.grid(inputs, targets)
            found = self._by_acts(grid, inputs, targets, samples)
        sizes = [len(values) for values in grid.values()]
        surface, picks = found[0].reshape(sizes), np.unravel_index(found[1], sizes)
        first = tuple(int(np.ravel(i)[0]) for i in picks)
        chosen = {p: v[i] for (p, v), i in zip(grid.items(), first, strict=True)}
        place, values = list(grid.items())[-1]
        if self.per_output:
            chosen[place] = np.asarray(values)[picks[-1]]
            if not (self.walks and pipeline.model.path and pipeline.model.path.per_output):
                pipeline = replace(pipeline, model=one_model_per_value(pipeline.model, place[1]))
        curves = {
            self._label(place): Curve(values, profile(self.perfmet, surface, axis))
            for axis, (place, values) in enumerate(grid.items())
        }
        tuned = {self._label(place): value for place, value in chosen.items()}
        along = (values, picks[-1], first[:-1]) if self.walks else ((), 0, first)
        return Choice(pipeline.assign(chosen), tuned, curves, *along)

    def train(self, inputs: Samples, targets: Array, samples: Array) -> tuple[Trained, Curves]:
        """Train on inputs and targets, which are those of `samples`."""
        choice = self.select(inputs, targets, samples)
        trained = train(choice.pipeline, inputs, targets)
        return replace(trained, tuned=choice.tuned) if self.tunes else trained, choice.curves

    def train_and_test(
        self, inputs: Samples, targets: Array, fit: Array, held: Array
    ) -> tuple[Trained, Array]:
        """Return the stages after the kept steps, trained, and their acts."""
        trained_on = targets[fit]
        pipeline = self.select(inputs[fit], trained_on, fit).pipeline
        led, held_out = self._led(inputs[fit], inputs[held])
        trained = train(Pipeline(pipeline.steps[self.n_leading :], pipeline.model), led, trained_on)
        return trained, trained.test(held_out)

    def assigned(self, tuned: Mapping[str, Any]) -> Pipeline:
        """Return the pipeline with the settings that a fold chose."""
        return self.problem.pipeline.assign({p: tuned[self._label(p)] for p in self.tunes})

    def _label(self, place: Place) -> str:
        """Name a setting: by itself if that is clear, else with its stage."""
        if [name for _, name in self.tunes].count(place[1]) == 1:
            return place[1]
        return f"{place[0]}.{self.problem.pipeline.stages[place[0]].name}.{place[1]}"


def _agreed(option: str, tunes: Mapping[Place, Tune]) -> Any:
    given = [getattr(tune, option) for tune in tunes.values() if getattr(tune, option) is not None]
    if len({repr(value) for value in given}) > 1:
        raise InputError(f"Settings are tuned together, so their Tunes must agree on {option}.")
    return given[0] if given else None

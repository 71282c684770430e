"""Tune and test a model that declares spectra, on any number of outputs, a batch at a time."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mvpa.plugin.blockwise import compact
from mvpa.plugin.contracts import Model
from mvpa.plugin.pipeline import Pipeline, apply_steps, handed, train_steps
from mvpa.plugin.samples import Samples
from mvpa.plugin.spectrum import Spectrum
from mvpa.runtime.workers import in_threads, slices, workers_within_memory
from mvpa.subject.objects import Array
from mvpa.validation.energy import Energy
from mvpa.validation.kept import Kept

#: Fewer target values than this are always handled in float64.
_FEW = 2**18
#: A batch of outputs has arrays of about this many values.
_BATCH = 2**20
#: The decompositions that are in use together take about this many bytes.
_WAVE_BYTES = 200 * 2**20


class NotLinearError(Exception):
    """The model's settings make it depend on the labels, so it has no hat matrix."""


def has_spectra(pipeline: Pipeline) -> bool:
    """Whether the pipeline may give spectra."""
    path = pipeline.model.path
    return bool(path and path.spectra) and not any(s.reads_targets for s in pipeline.steps)


def without(settings: Mapping[str, Any], name: str) -> dict[str, Any]:
    """Return the other settings."""
    return {key: value for key, value in settings.items() if key != name}


def own_value(model: Model) -> Any:
    """Return the value that a model has for its path's setting."""
    assert model.path is not None
    return model.settings.get(model.path.setting, model.defaults.get(model.path.setting))


def spectra(
    model: Model, inputs: Samples, held_out: Samples, n_outputs: int, values: Sequence[Any]
) -> Iterator[tuple[slice, Spectrum]]:
    """Yield a model's spectra, each with the values that it stands for."""
    path, done = model.path, 0
    assert path is not None and path.spectra is not None
    arrays = handed(model, inputs), handed(model, held_out), n_outputs, values
    given = iter(model.call(path.spectra, *arrays, **without(model.settings, path.setting)))
    while done < len(values):
        spectrum = model.call(next, given, None)
        if spectrum is None:
            raise NotLinearError
        if not all(np.isfinite(a).all() for a in (spectrum.left, spectrum.gains, spectrum.right)):
            raise model.fault("returned a spectrum that holds NaN or infinity.")
        yield slice(done, done + len(spectrum.gains)), spectrum
        done += len(spectrum.gains)


def through_steps(
    pipeline: Pipeline, inputs: Samples, held_out: Samples
) -> tuple[Samples, Samples]:
    """Return the training and test inputs as they reach the model; no step may read targets."""
    scratchpads, inputs = train_steps(pipeline.steps, inputs, None)
    return inputs, apply_steps(pipeline.steps, scratchpads, held_out)


def on_samples(spectrum: Spectrum, inputs: Samples) -> Array:
    """Return the matrix, rank × training samples, that takes raw targets to `right`'s result."""
    right = spectrum.right
    if spectrum.primal:
        flat = np.asarray(inputs, dtype=np.float64).reshape(inputs.shape)
        right = right @ (flat - flat.mean(axis=0) * spectrum.centred).T
    return np.asarray(right - right.mean(axis=1, keepdims=True)) if spectrum.centred else right


@dataclass(frozen=True, eq=False)
class _Design:
    """Inputs, less their mean and with a column of ones, whose products with targets are needed."""

    matrix: Array
    mean: Array

    @classmethod
    def of(cls, inputs: Samples, dtype: Any) -> _Design:
        values = np.asarray(inputs).reshape(inputs.shape)
        mean = values.mean(axis=0, dtype=np.float64)
        matrix = np.ones((len(values), len(mean) + 1), dtype)
        np.subtract(values, mean, out=matrix[:, :-1], casting="same_kind")
        return cls(matrix, mean)


@dataclass(frozen=True, eq=False)
class _Operator:
    """A spectrum, ready for batches of targets. Positions count among the training samples.

    If it is primal, `design` holds the rows `summed`. Those are the ones that are fitted or, if
    `subtracts`, all the others.
    """

    values: slice
    left: Array
    gains: Array
    right: Array
    centred: bool
    n_fitted: int
    n_features: int
    summed: Array | slice
    design: Array | None
    subtracts: bool
    held: Array | slice
    energy: Energy | None

    def reduce(self, batch: Array, whole: Callable[[], Array] | None = None) -> tuple[Array, Array]:
        """Return ``right``'s result for a batch of targets, and the offset of the acts."""
        targets = batch[self.summed]
        if self.design is None:
            return self.right @ targets, targets.mean(axis=0) * self.centred
        products = self.design.T @ targets
        if self.subtracts:
            assert whole is not None
            np.subtract(whole(), products, out=products)
        return self.right @ products, products[-1] * (self.centred / self.n_fitted)


@dataclass(frozen=True, eq=False)
class LinearFold:
    """A pipeline's training inputs in one fold, for targets that need not fit in memory twice.

    Its methods take all the targets, samples × outputs, and the `rows` that go with the inputs.

    Attributes
    ----------
    name : hashable
        Tells it from others that use the same `kept`.
    """

    pipeline: Pipeline
    inputs: Samples
    n_jobs: int | None = 1
    kept: Kept = field(default_factory=Kept)
    name: Hashable = None

    def _dtype(self, targets: Array) -> Any:
        return np.float64 if targets.size < _FEW else targets.dtype

    def _operators(
        self,
        values: Sequence[Any],
        targets: Array,
        fit: Array,
        held: Array | Samples,
        whole: Callable[[], _Design] | None,
    ) -> Iterator[_Operator]:
        """Yield the operators of one split; the held-out inputs may be given as positions."""
        inner = not isinstance(held, Samples)
        inputs, held_out = through_steps(
            self.pipeline,
            self.inputs[fit],
            held if isinstance(held, Samples) else self.inputs[held],
        )
        subtracts = whole is not None and 2 * len(fit) > len(self.inputs)
        for part, given in spectra(self.pipeline.model, inputs, held_out, targets.shape[1], values):
            if given.finishes is not None:
                raise NotLinearError
            # Without centring, the targets' offset would swamp float32.
            dtype = self._dtype(targets) if given.centred else np.float64
            summed, rows, right = fit, None, given.right
            if not given.primal:
                right = on_samples(given, inputs)
            else:
                shares = whole is not None and subtracts and given.centred
                design = whole() if whole and shares else _Design.of(inputs, dtype)
                rows = design.matrix
                if shares:
                    summed = np.delete(np.arange(len(rows)), fit)
                    rows = rows[compact(summed)]
                shift = design.mean - inputs.mean() * given.centred
                right = np.column_stack([right, right @ shift])
            yield _Operator(
                part,
                given.left.astype(dtype),
                given.gains.astype(dtype),
                right.astype(dtype),
                given.centred,
                *inputs.shape,
                compact(summed),
                rows,
                summed is not fit,
                slice(0) if isinstance(held, Samples) else compact(held),
                Energy(given.left, given.gains, dtype, targets.shape[1]) if inner else None,
            )

    def _batches(
        self, task: Callable[[slice], object], n_outputs: int, height: int, dtype: Any
    ) -> None:
        width = int(np.clip(_BATCH // height, 256, 4096))
        parts = slices(n_outputs, -(-n_outputs // -(-n_outputs // width)))
        if len(parts) == 1:
            task(parts[0])
            return
        task_bytes = 3 * np.dtype(dtype).itemsize * width * height
        list(in_threads(task, parts, workers_within_memory(self.n_jobs, 3 * task_bytes, 0)))

    def _waves(
        self,
        values: Sequence[Any],
        targets: Array,
        pairs: Sequence[tuple[Array, Array]],
        whole: Callable[[], _Design] | None,
    ) -> Iterator[list[_Operator]]:
        """Yield an operator for each of as many inner folds as fit in memory, and so on."""
        rank = min(self.inputs.shape)
        own_design = 8 * len(self.inputs) * rank * (whole is None)
        for part in slices(len(pairs), _WAVE_BYTES // (32 * rank**2 + own_design)):
            folds = [self._operators(values, targets, *pair, whole) for pair in pairs[part]]
            workers = workers_within_memory(self.n_jobs, 64 * rank**2, 0)
            while folds:
                wave = list(in_threads(next, folds, workers) if rank > 100 else map(next, folds))
                yield wave
                folds = [f for f, o in zip(folds, wave, strict=True) if o.values.stop < len(values)]

    def _size(self, n_values: int) -> int:
        """Return a bound on the bytes of one split's operators."""
        n, rank = len(self.inputs), min(self.inputs.shape)
        return 8 * rank * (n * (1 + n_values // 16) + n_values * min(rank, n // 4))

    def squares(
        self,
        values: Sequence[Any],
        targets: Array,
        rows: Array,
        pairs: Sequence[tuple[Array, Array]],
    ) -> Iterator[Array]:
        """Yield n, Σ(y − ŷ)², Σy and Σy² over the inner folds: values × 4 × a batch of outputs."""
        n_outputs, dtype = targets.shape[1], self._dtype(targets)
        once = Kept(1)
        design = partial(once.get, None, partial(_Design.of, self.inputs, dtype))
        waves = partial(
            self._waves, values, targets, pairs, None if self.pipeline.steps else design
        )
        size = len(pairs) * self._size(len(values))
        # What a value adds to the error of the training mean is small, and is kept apart from it.
        changes, sums = np.zeros((len(values), n_outputs), dtype), np.zeros((3, n_outputs))

        def add(wave: list[_Operator], part: slice) -> None:
            batch, origin = _batch(targets, rows, part, wave[0])
            whole = partial(Kept(1).get, None, lambda: design().matrix.T @ batch)
            for operator in wave:
                assert operator.energy is not None
                reduced, offset = operator.reduce(batch, whole)
                wanted = batch[operator.held] - offset
                change = operator.energy(reduced)
                change -= 2 * operator.gains @ (reduced * (operator.left.T @ wanted))
                changes[operator.values, part] += change
                if operator.values.start == 0:
                    n, offset = len(wanted), offset.astype(np.float64) + origin
                    first = wanted.sum(axis=0).astype(np.float64)
                    second = np.einsum("so,so->o", wanted, wanted)
                    squared = second + offset * (2 * first + n * offset)
                    sums[:, part] += second, first + n * offset, squared

        for wave in self.kept.each((self.name, "inner"), waves, size):
            height = len(rows) + max(o.energy.height for o in wave if o.energy)
            self._batches(partial(add, wave), n_outputs, height, dtype)
        n_held = sum(len(held) for _, held in pairs)
        for part in slices(n_outputs, 2**17 // len(values)):
            result = np.empty((len(values), 4, part.stop - part.start))
            result[:, 0], result[:, 2:] = n_held, sums[1:, part]
            result[:, 1] = changes[:, part] + sums[0, part]
            yield result

    def acts(
        self, values: Sequence[Any], picks: Array, targets: Array, rows: Array, held_out: Samples
    ) -> tuple[Array, int]:
        """Return the acts, and how many features reached the model.

        Each output takes the value whose position it has in `picks`.
        """
        key, size = (self.name, "outer"), self._size(len(values))
        if not self.kept.affords(key, size):
            used, picks = np.unique(picks, return_inverse=True)
            values = [values[i] for i in used]
        acts = np.empty((len(held_out), targets.shape[1]), self._dtype(targets))

        def fill(operator: _Operator, outputs: Array, part: slice) -> None:
            columns = compact(outputs[part])
            batch, origin = _batch(targets, rows, columns, operator)
            reduced, offset = operator.reduce(batch)
            reduced *= operator.gains.T[:, picks[columns] - operator.values.start]
            acts[:, columns] = operator.left @ reduced + (offset + origin)

        make = partial(self._operators, values, targets, np.arange(len(rows)), held_out, None)
        for operator in self.kept.each(key, make, size):
            part = operator.values
            outputs = np.flatnonzero((part.start <= picks) & (picks < part.stop))
            if len(outputs):
                task = partial(fill, operator, outputs)
                self._batches(task, len(outputs), len(rows) + len(held_out), acts.dtype)
        return acts, operator.n_features


def _batch(
    targets: Array, rows: Array, columns: Array | slice, operator: _Operator
) -> tuple[Array, Array]:
    """Return some targets, less a point near their mean if the model allows, and that point."""
    index = (rows, columns) if isinstance(columns, slice) else np.ix_(rows, columns)
    batch = targets[index].astype(operator.left.dtype, copy=False)
    origin = batch[:: max(1, len(batch) // 24)].mean(axis=0) * operator.centred
    batch -= origin
    return batch, origin

"""Facts that a plugin may declare about itself, so that the engine can do less work.

All of these are provisional. Each must give the answer of the plugin's plain functions.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from mvpa.plugin.spectrum import Spectrum
from mvpa.subject.objects import Array


@dataclass(frozen=True, eq=False)
class Hat:
    """One fold of a linear smoother: ``acts = left @ right @ targets``, for any targets.

    A model's ``smoother(train_inputs, test_inputs, n_outputs, **settings)`` returns one, or None
    if those settings make it depend on the labels.

    Attributes
    ----------
    right : array, rank × training samples
    left : array, test samples × rank, optional
        Without it, `right` is the whole hat matrix.
    finish : callable, optional
        A small last step, ``finish(acts, products, totals)``, that returns the final acts. Each
        argument has a first axis of problems. With ``Z = right @ targets``, `products` is
        ``Z.T @ Z`` and `totals` the sum of the training targets.
    """

    right: Array
    left: Array | None = None
    finish: Callable[[Array, Array, Array], Array] | None = None


@dataclass(frozen=True, eq=False)
class Evidence:
    """One fold of a model whose evidence adds over features.

    A model's ``evidence(train_inputs, train_targets, test_inputs, **settings)`` returns one, or
    None if those settings tie the features together. It gets arrays of samples × features, which
    it may spoil. One sparse product then adds up the terms of every sphere.

    Attributes
    ----------
    terms : float array, features × anything
        A feature's terms must not depend on which other features are there.
    finish : callable, optional
        Turns the sums, spheres × anything, into acts, spheres × test samples × outputs. Without
        it the sums are the acts.
    """

    terms: Array
    finish: Callable[[Array], Array] | None = None


@dataclass(frozen=True, eq=False)
class Batch:
    """Many spheres and scrambles, for a model that can cross-validate them all at once.

    A model's ``batch(batch, **settings)`` returns acts, spheres × scrambles × tested × outputs,
    where the folds' test samples follow one another along "tested". If `guesses_suffice`, it may
    instead return each most active output, as integers without the last axis. It returns None to
    leave the batch to the plain loop. No answer may depend on the batch's other spheres, nor a
    fold's on its test targets.

    Attributes
    ----------
    inputs : float array, features × samples
        In C order, and read-only.
    starts, members : int32 array
        Sphere i is ``inputs[members[starts[i] : starts[i + 1]]]``.
    splits : sequence of (int array, int array)
        Each fold's training and test samples, ascending.
    labels : int16 array, scrambles × samples, or None
        Each sample's class, if the targets are categories.
    values : float array, scrambles × samples × outputs, or None
        The targets, if they are continuous.
    n_outputs : int
    guesses_suffice : bool
    shared : dict
        Room for whatever the model derives from the splits and targets alone. Batches with the
        same scrambles may get the same one, in several threads.
    n_spheres : int or None
        How many spheres the whole searchlight has. A model may leave a small job to the plain loop
        rather than compile for it.
    """

    inputs: Array
    starts: Array
    members: Array
    splits: Sequence[tuple[Array, Array]]
    labels: Array | None
    values: Array | None
    n_outputs: int
    guesses_suffice: bool = False
    shared: dict[Any, Any] = field(default_factory=dict)
    n_spheres: int | None = None

    @property
    def targets(self) -> Array:
        """The targets, scrambles × samples × outputs; categories are one-hot."""
        if self.values is not None:
            return self.values
        return np.asarray(np.eye(self.n_outputs)[self.labels])


@dataclass(frozen=True)
class Path:
    """A model can fit many values of one setting for little more than the price of one.

    Attributes
    ----------
    setting : str
    values : callable
        ``values(inputs, targets, **other_settings)`` gives the values that `Tune` tries by
        default, the simplest model first. With a smoother they must not depend on the targets.
    acts : callable, optional
        ``acts(train_inputs, train_targets, test_inputs, values, **other_settings)`` yields the
        acts for each value, in the order given.
    per_output : bool
        Whether `train` takes an array for the setting, with one value for each output.
    automatic : bool
        Whether to tune the setting when it is not given and the targets are continuous.
    perfmet : str, optional
        The perfmet to tune by, unless `Tune` names one.
    spectra : callable, optional
        See `Spectrum`. It stands in for `acts`; with both, it serves for many outputs or scrambles.
    """

    setting: str
    values: Callable[..., Sequence[Any]]
    acts: Callable[..., Iterable[Array]] | None = None
    _: KW_ONLY
    per_output: bool = False
    automatic: bool = False
    perfmet: str | None = None
    spectra: Callable[..., Iterable[Spectrum]] | None = None


@dataclass(frozen=True)
class Tally:
    """A perfmet depends only on sums over samples, and can score many problems at once.

    Attributes
    ----------
    add : callable
        Takes the perfmet's own arguments, each array with a first axis of problems, and returns
        float sums with that first axis. For a pooled perfmet, adding those of two folds gives
        those of both together.
    finish : callable
        ``finish(sums)`` returns ``"perf"``, one for each problem, and perhaps ``"output_perfs"``.
    squares : bool
        Whether the sums are n, Σ(y − ŷ)², Σy and Σy², problems × 4 × outputs, and ``"perf"`` is
        the mean of the outputs that have a score. Tuning then needs no acts.
    """

    add: Callable[..., Array]
    finish: Callable[[Array], Mapping[str, Array]]
    squares: bool = False

    def score(self, *arrays: Array, **settings: Any) -> dict[str, Any]:
        """Score one problem; this can serve as the perfmet's plain function."""
        sums = self.add(*(np.asarray(array)[None] for array in arrays), **settings)
        scores = {name: values[0] for name, values in self.finish(sums).items()}
        return {**scores, "perf": float(scores["perf"])}


@dataclass(frozen=True)
class Shuffle:
    """A scrambler studies the design once, and can then draw many scrambles at a time.

    A scrambler's ``plan(targets, selectors, **settings)`` returns one.

    Attributes
    ----------
    draw : callable
        ``draw(rng, n)`` returns n × samples positions; a scramble is ``targets[positions[i]]``.
    description : str
        What moves, in words.
    smallest_p : float
        The chance that a draw is the true design again, but for the names of the conditions.
    caution : str, optional
        Why the test may mislead on this design. It then runs only if the user names it.
    reorders : bool
        If false, `draw` returns n sets of continuous targets in place of positions.
    """

    draw: Callable[[np.random.Generator, int], Array]
    description: str
    smallest_p: float = 0.0
    caution: str | None = None
    reorders: bool = True

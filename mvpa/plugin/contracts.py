"""The four kinds of plugin."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np

from mvpa.plugin.declarations import Evidence, Hat, Path, Shuffle, Tally
from mvpa.plugin.princeton import PrincetonPair
from mvpa.plugin.signatures import parameters_of
from mvpa.subject.errors import InputError, PluginError, check_option
from mvpa.subject.objects import Array

#: The kind of targets that a plugin can work with.
type Targets = Literal["categories", "continuous", "any"]

REQUIRED = inspect.Parameter.empty


@lru_cache(maxsize=512)
def _keywords(function: Callable[..., Any], n_arrays: int) -> tuple[dict[str, Any], bool]:
    """Return the defaults of the parameters after the arrays, and whether it takes any other."""
    parameters = list(parameters_of(function).values())
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    keywords = [p for i, p in enumerate(named) if i >= n_arrays or p.kind == p.KEYWORD_ONLY]
    return {p.name: p.default for p in keywords}, any(p.kind == p.VAR_KEYWORD for p in parameters)


@dataclass(frozen=True, eq=False, repr=False)
class Plugin:
    """What the four kinds have in common: a name, and settings that are keyword arguments."""

    kind: ClassVar[str]

    name: str
    _: KW_ONLY
    settings: Mapping[str, Any] = field(default_factory=dict)
    targets: Targets = "any"

    def _signature(self) -> tuple[dict[str, Any], bool]:
        raise NotImplementedError

    @property
    def defaults(self) -> dict[str, Any]:
        """Every setting, with its default."""
        return dict(self._signature()[0])

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy with some settings changed."""
        defaults, takes_any = self._signature()
        for name in settings:
            if name not in defaults and not takes_any:
                check_option(f"setting of the {self.kind} {self.name!r}:", name, defaults)
        return replace(self, settings={**self.settings, **settings})

    def check_ready(self, categorical: bool) -> None:
        """Raise unless every setting has a value and the plugin suits the targets."""
        for name, default in self.defaults.items():
            if default is REQUIRED and name not in self.settings:
                raise InputError(
                    f"The {self.kind} {self.name!r} needs a value for {name}: "
                    f"mvpa.{self.kind}({self.name!r}, {name}=...)."
                )
        if self.targets == ("continuous" if categorical else "categories"):
            have = "categories" if categorical else "continuous"
            raise InputError(
                f"The {self.kind} {self.name!r} is for targets that are {self.targets}, but these "
                f"are {have}. Give categories as labels=, and continuous values as regressors=."
            )

    def call(self, function: Callable[..., Any], /, *arrays: Any, **settings: Any) -> Any:
        """Call one of the plugin's functions, so that any failure names the plugin."""
        try:
            return function(*arrays, **settings)
        except InputError, PluginError, MemoryError:
            raise
        except Exception as error:
            raise self.fault(f"raised {type(error).__name__}: {error}") from error

    def fault(self, what: str) -> PluginError:
        """Return the error that says what this plugin did."""
        return PluginError(f"The {self.kind} {self.name!r} {what}")

    def __repr__(self) -> str:
        def shown(value: Any) -> str:
            return f"<array {value.shape}>" if getattr(value, "ndim", 0) else repr(value)

        settings = ", ".join(f"{name}={shown(value)}" for name, value in self.settings.items())
        return f"{self.name}({settings})" if settings else self.name


@dataclass(frozen=True, eq=False, repr=False)
class Model(Plugin):
    """A train/test pair.

    Parameters
    ----------
    name : str
    train : callable
        ``train(inputs, targets, **settings)`` returns the scratchpad. Inputs are samples ×
        features; categories are one-hot. A setting named ``seed`` gets the analysis's seed.
    test : callable
        ``test(inputs, scratchpad)`` returns acts, samples × outputs. It may add to the scratchpad.
    targets : {"any", "categories", "continuous"}
        What it can predict.
    acts_are : {"scores", "probabilities", "logits"}
        What a classifier's acts mean; logits are log probabilities but for a constant in each
        sample. A perfmet with a setting of this name is told.
    inner_products : bool
        Its functions accept `Samples` in place of arrays of inputs.
    smoother : callable, optional
        See `Hat`.
    path : Path, optional
    evidence : callable, optional
        See `Evidence`.
    batch : callable, optional
        See `Batch`.
    batch_scrambles : int
        The most scrambles in a batch. One sphere with that many should take well under a second.
    batch_spheres : int
        The model works on this many spheres side by side, so batches hold multiples of it.
    working_bytes : callable, optional
        ``working_bytes(n_samples, n_features)`` is about how much memory a fit takes for its own
        copies of the inputs. Fewer folds then run at once.
    """

    kind = "model"

    train: Callable[..., Any]
    test: Callable[[Any, Any], Any]
    _: KW_ONLY
    acts_are: Literal["scores", "probabilities", "logits"] = "scores"
    inner_products: bool = False
    smoother: Callable[..., Hat | None] | None = None
    path: Path | None = None
    evidence: Callable[..., Evidence | None] | None = None
    batch: Callable[..., Array | None] | None = None
    batch_scrambles: int = 8
    batch_spheres: int = 1
    working_bytes: Callable[[int, int], int] | None = None

    @classmethod
    def from_princeton(
        cls, train: Callable[..., Any], test: Callable[..., Any], *, name: str | None = None
    ) -> Model:
        """Make a model from a pair that was ported line for line from the Princeton toolbox.

        Arrays are features × timepoints. ``train(trainpats, traintargs, args)`` gets the settings
        as a dict and returns the scratchpad. ``test(testpats, testtargs, scratchpad)`` returns
        acts and the scratchpad; its `testtargs` has the right shape, and holds NaN.
        """
        pair = PrincetonPair(train, test)
        name = name or getattr(train, "__name__", "ported").removeprefix("train_")
        return cls(name, pair.train, pair.test)

    def _signature(self) -> tuple[dict[str, Any], bool]:
        return _keywords(self.train, 2)


@dataclass(frozen=True, eq=False, repr=False)
class Step(Plugin):
    """A change of features that is learnt from the training samples.

    Parameters
    ----------
    name : str
    train : callable
        ``train(inputs, targets, **settings)`` returns the scratchpad.
    apply : callable
        ``apply(inputs, scratchpad)`` returns the new inputs, samples × features.
    reads_targets : bool
        If false, `train` gets None for the targets, and scrambles need not repeat it.
    selects : bool
        It only keeps some features, whose ascending positions are ``scratchpad["selected"]``.
    back : callable, optional
        For a linear step, ``back(weights, scratchpad)`` turns weights on its outputs (features ×
        conditions) into the same weights on its inputs. Importance maps need it, or `selects`.
    inner_products : bool
        Its functions accept `Samples` in place of arrays of inputs.
    needs_context : bool
        `train` and `apply` take a `Context` as their third argument: the samples' selectors and
        confounds, and the mask.
    """

    kind = "step"

    train: Callable[..., Any]
    apply: Callable[..., Any]
    _: KW_ONLY
    reads_targets: bool = True
    selects: bool = False
    back: Callable[[Array, Any], Array] | None = None
    inner_products: bool = False
    needs_context: bool = False

    def _signature(self) -> tuple[dict[str, Any], bool]:
        return _keywords(self.train, 2 + self.needs_context)


@dataclass(frozen=True, eq=False, repr=False)
class Perfmet(Plugin):
    """A performance metric.

    Parameters
    ----------
    name : str
    score : callable
        ``score(acts, targets, **settings)`` returns a dict with a number under ``"perf"``,
        perhaps one for each output under ``"output_perfs"``, and anything else worth keeping.
    greater_is_better : bool
    chance : float or callable, optional
        The chance level, or ``chance(targets, **settings)`` of all the tested targets.
    pooled : bool
        Score once on all folds' predictions, instead of averaging over folds.
    needs_training : bool
        `score` takes the training targets as a third array.
    tally : Tally, optional
    hit_weights : callable, optional
        The score is a weighted count of right guesses, with the weights
        ``hit_weights(labels, **settings)``. Both are problems × samples; labels are class numbers.
    """

    kind = "perfmet"

    score: Callable[..., Mapping[str, Any]]
    _: KW_ONLY
    greater_is_better: bool = True
    chance: float | Callable[..., float] | None = None
    pooled: bool = False
    needs_training: bool = False
    tally: Tally | None = None
    hit_weights: Callable[..., Array] | None = None

    def _signature(self) -> tuple[dict[str, Any], bool]:
        return _keywords(self.tally.add if self.tally else self.score, 2 + self.needs_training)


@dataclass(frozen=True, eq=False, repr=False)
class Scrambler(Plugin):
    """A way to scramble regressors.

    Parameters
    ----------
    name : str
    scramble : callable
        ``scramble(targets, selectors, rng, **settings)`` returns new targets. It gets the samples
        under analysis, without rest. `selectors` maps names to integer arrays: the subject's
        own, ``"runs"``, ``"blocks"``, ``"tasks"``, and ``"cells"``, within which labels must
        stay if each fold is to keep its class counts. ``"place_in_run"`` and ``"block_in_run"``
        number a run's samples and blocks, counting those that sit out.
    plan : callable, optional
        See `Shuffle`.
    """

    kind = "scrambler"

    scramble: Callable[..., Array]
    _: KW_ONLY
    plan: Callable[..., Shuffle] | None = None

    @classmethod
    def from_plan(cls, name: str, plan: Callable[..., Shuffle]) -> Scrambler:
        """Make a scrambler from ``plan(targets, selectors, **settings)`` alone."""

        def scramble(
            targets: Array,
            selectors: Mapping[str, Array],
            rng: np.random.Generator,
            **settings: Any,
        ) -> Array:
            shuffle = plan(targets, selectors, **settings)
            drawn = shuffle.draw(rng, 1)[0]
            return np.asarray(targets[drawn] if shuffle.reorders else drawn)

        return cls(name, scramble, plan=plan)

    def _signature(self) -> tuple[dict[str, Any], bool]:
        return _keywords(self.plan, 2) if self.plan else _keywords(self.scramble, 3)

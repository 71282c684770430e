"""What cross-validation returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from mvpa.plugin.pipeline import Trained
from mvpa.plugin.samples import settle
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Mask
from mvpa.validation.curves import Curves
from mvpa.validation.problem import Problem

_MOST_FOLDS_SHOWN = 24


class Later:
    """A value that is computed when it is first asked for."""

    __slots__ = ("_call", "_value")

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call: Any = function, arguments
        self._value: Any = None

    def get(self) -> Any:
        """Return the value."""
        if (call := self._call) is not None:
            self._value, self._call = call[0](*call[1]), None
        return self._value


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Iteration:
    """One fold.

    Attributes
    ----------
    acts, targets : array, test samples × outputs
        What the model gave, and what it should have given.
    scratchpad : object
        What the model learnt.
    steps : tuple
        The scratchpad of each step.
    learnt : tuple
        Both of those as the fold left them. Weights that cross-validation never needed are
        worked out when they are first read.
    n_features : int
        How many features reached the model.
    tuned : dict
        The value chosen for each tuned setting.
    curves : dict
        For each tuned setting, the ``values`` tried and their inner ``scores``.
    perf : float
        The first perfmet's score.
    perfmet : dict
        All that the first perfmet returned.
    perfmets : dict
        The same for every perfmet, by name.
    train_idx, test_idx, rest_idx, unknown_idx : int array
        The subject's samples that trained, tested, sat out, or had another value in the folds.
    """

    acts: Array
    targets: Array
    learnt: tuple[Any, ...]
    n_features: int
    tuned: Mapping[str, Any]
    curves: Curves
    perfmets: Mapping[str, Mapping[str, Any]]
    train_idx: Array
    test_idx: Array
    rest_idx: Array
    unknown_idx: Array
    created: Created
    trained: Trained | None = None

    def __getattribute__(self, name: str) -> Any:
        value = object.__getattribute__(self, name)
        return value.get() if isinstance(value, Later) else value

    @property
    def scratchpad(self) -> Any:
        """What the model learnt."""
        settle(self.learnt[-1:])
        return self.learnt[-1]

    @property
    def steps(self) -> tuple[Any, ...]:
        """The scratchpad of each step."""
        settle(self.learnt[:-1])
        return self.learnt[:-1]

    @property
    def perfmet(self) -> Mapping[str, Any]:
        """All that the first perfmet returned."""
        return next(iter(self.perfmets.values()))

    @property
    def perf(self) -> float:
        """The first perfmet's score."""
        return float(self.perfmet["perf"])

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {said['perf']:.4f}" for name, said in self.perfmets.items())
        tuned = "".join(
            f", {name} {value:.4g}" if isinstance(value, float) else f", {name} {value}"
            for name, value in self.tuned.items()
            if not getattr(value, "ndim", 0)
        )
        return (
            f"{scores} ({len(self.train_idx)} train, {len(self.test_idx)} test, "
            f"{self.n_features} features{tuned})"
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results:
    """The results of `cross_validate`. Names in the singular belong to the first perfmet.

    Attributes
    ----------
    iterations : tuple of Iteration
    total_perf, total_perfs : float, dict by perfmet
    output_perfs : array or None
        A score for each voxel, feature or condition, from the first perfmet that has them.
    output_p, output_p_corrected : array or None
        For an encoding model with permutations, each voxel's p against its own null, and against
        the best voxel of each scramble, which controls the family-wise error.
    chance, chances : float or None, dict by perfmet
    greater_is_better : dict by perfmet
    conditions : tuple of str
        The names of the regressors' columns.
    confusion : int array or None
        Counts of test samples, true conditions × guesses.
    null, nulls : array or None, dict by perfmet
        The score of each scramble.
    p, ps : float or None, dict by perfmet
        (1 + null scores at least as good) / (1 + permutations).
    smallest_p : float or None
        The least p that the design and the number of permutations allow.
    scrambled : str or None
        What was scrambled, in words.
    peeked : bool
        Whether test data informed training, by leave of ``allow_peeking``.
    mask : Mask or None
        The voxels that were analysed.
    history, warnings : tuple of str
    problem : Problem or None
        The data and settings, for analyses that follow on.
    """

    iterations: tuple[Iteration, ...]
    total_perfs: Mapping[str, float]
    output_perfs: Array | None
    chances: Mapping[str, float | None]
    conditions: tuple[str, ...]
    confusion: Array | None
    direction: str
    model: str
    mask: Mask | None
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    peeked: bool = False
    greater_is_better: Mapping[str, bool] = field(default_factory=dict)
    nulls: Mapping[str, Array] = field(default_factory=dict)
    ps: Mapping[str, float] = field(default_factory=dict)
    output_p: Array | None = None
    output_p_corrected: Array | None = None
    smallest_p: float | None = None
    scrambled: str | None = None
    problem: Problem | None = None

    @property
    def total_perf(self) -> float:
        """The first perfmet's score over all folds."""
        return next(iter(self.total_perfs.values()))

    @property
    def chance(self) -> float | None:
        """The first perfmet's chance level, if it has one."""
        return next(iter(self.chances.values()))

    @property
    def null(self) -> Array | None:
        """The first perfmet's score on each scramble."""
        return next(iter(self.nulls.values()), None)

    @property
    def p(self) -> float | None:
        """The first perfmet's p-value."""
        return next(iter(self.ps.values()), None)

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each fold and a column for each perfmet."""
        import pandas

        return pandas.DataFrame(
            {
                "fold": number,
                "n_train": len(fold.train_idx),
                "n_test": len(fold.test_idx),
                "n_features": fold.n_features,
                **{name: said["perf"] for name, said in fold.perfmets.items()},
                **{name: v for name, v in fold.tuned.items() if not getattr(v, "ndim", 0)},
            }
            for number, fold in enumerate(self.iterations)
        )

    def to_nifti(self, name: str = "scores") -> Any:
        """Return a map of an encoding model; other voxels are NaN.

        `name` is ``"scores"`` for `output_perfs`, ``"p"`` or ``"p_corrected"``.
        """
        maps = {
            "scores": self.output_perfs,
            "p": self.output_p,
            "p_corrected": self.output_p_corrected,
        }
        check_option("map", name, maps)
        if self.direction != "encode" or self.mask is None or self.output_perfs is None:
            raise InputError(
                'A map needs direction="encode", a pattern with a mask, and a perfmet that '
                "scores each voxel."
            )
        if maps[name] is None:
            raise InputError(f"A map of {name} needs permutations=, as in permutations=1000.")
        return self.mask.to_nifti(maps[name])

    def __repr__(self) -> str:
        folds = self.iterations
        lines = [f"{self.direction.capitalize()} with {self.model}, {len(folds)} folds"]
        if self.peeked:
            lines.append("PEEKED: test data informed training, so the scores are inflated.")
        for name, score in self.total_perfs.items():
            chance = "" if self.chances[name] is None else f", chance {self.chances[name]:.4f}"
            p = f", p = {self.ps[name]:.3g}" if name in self.ps else ""
            lines.append(f"{name} {score:.4f}{chance}{p}")
        if self.null is not None:
            lines.append(
                f"Null: {len(self.null)} permutations in which {self.scrambled}; "
                f"the smallest possible p is {self.smallest_p:.3g}."
            )
        if self.output_p_corrected is not None:
            passed = int((self.output_p_corrected <= 0.05).sum())
            lines.append(
                f"{passed} of {self.output_p_corrected.size} voxels have corrected p ≤ 0.05."
            )
        if self.confusion is not None and len(set(counts := self.confusion.sum(axis=1))) > 1:
            pairs = zip(self.conditions, counts, strict=True)
            lines.append(f"Tested: {', '.join(f'{name} {count}' for name, count in pairs)}")
        lines += [f"  fold {i}: {fold!r}" for i, fold in enumerate(folds[:_MOST_FOLDS_SHOWN])]
        if len(folds) > _MOST_FOLDS_SHOWN:
            lines.append(f"  and {len(folds) - _MOST_FOLDS_SHOWN} more; see to_frame()")
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])

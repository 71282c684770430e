"""What the group analyses return."""

import textwrap
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mvpa.analysis.printing import PEEKED, shown, with_warnings
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Mask


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupResults:
    """What all group results have. A test is a voxel, a region or a column of an array.

    Attributes
    ----------
    subject_scores : array, subjects × tests
        Paired differences, if ``minus`` was given.
    mask : Mask or None
        For maps, the voxels that every subject has.
    names : tuple of str or None
        For regions, their names.
    conclusion : str
        What the result allows one to conclude, and what it does not.
    perfmet : str or None
    greater_is_better, peeked : bool
    history, warnings : tuple of str
    subject_histories : tuple of histories
        Of each subject's result, then of each in ``minus``; empty for arrays and images.
    """

    #: The attributes that hold one value for each test.
    columns: ClassVar[tuple[str, ...]] = ("scores",)

    subject_scores: Array
    mask: Mask | None
    names: tuple[str, ...] | None
    conclusion: str
    perfmet: str | None
    greater_is_better: bool
    peeked: bool
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...]
    subject_histories: tuple[tuple[str, ...], ...] = ()

    @property
    def n_subjects(self) -> int:
        """The number of subjects."""
        return len(self.subject_scores)

    @property
    def scores(self) -> Array:
        """The mean over subjects, at each test."""
        return np.asarray(self.subject_scores.mean(axis=0))

    def _filled(self) -> dict[str, Array]:
        return {name: v for name in self.columns if (v := getattr(self, name)) is not None}

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each test; voxels are placed in millimetres."""
        import pandas

        where: dict[str, Any] = {"name": self.names or range(self.subject_scores.shape[1])}
        if self.mask is not None:
            where = dict(zip("xyz", self.mask.coordinates.T, strict=True))
        columns = {name.replace("scores", "score"): v for name, v in self._filled().items()}
        return pandas.DataFrame(where | columns)

    def to_nifti(self, name: str = "scores") -> Any:
        """Return one of `columns` as an image; voxels that were not tested are NaN."""
        if self.mask is None:
            raise InputError("These results are not maps. See to_frame().")
        check_option("map", name, self._filled())
        return self.mask.to_nifti(getattr(self, name))

    def _headline(self) -> str:
        return "Mean"

    def _of_map(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        lines = [f"{self._headline()}: {self.perfmet or 'scores'} of {self.n_subjects} subjects"]
        if self.peeked:
            lines.append(PEEKED)
        if self.mask is None:
            lines.append(shown(self.to_frame()))
        else:
            low, high = self.scores.min(), self.scores.max()
            lines += [f"{self.mask!r}; mean scores {low:.4g} to {high:.4g}", *self._of_map()]
        lines.append(textwrap.fill(self.conclusion, 100))
        return with_warnings(lines, self.warnings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignFlipResults(GroupResults):
    """The results of `sign_flip`, with one value for each test in each array.

    Attributes
    ----------
    chance : float
        The mean of the subjects' chance levels; 0 for paired differences.
    t : array
        Student's t of the scores less chance, so negative is good where lower is better.
    p, p_corrected, p_fdr : array
        Uncorrected; corrected for the family by `correction`; Benjamini–Hochberg adjusted.
    clusters : int array or None
        Under cluster correction: 1 for the heaviest cluster, and so on; 0 outside all.
    tfce : array or None
        Under TFCE, the enhanced t.
    null : array, permutations
        The greatest t, cluster mass or TFCE of each flip.
    skew : float
        The negative skew of the scores that `p_corrected` allows for; 0 for none.
    exact : bool
        Whether every possible flip was made.
    smallest_p : float
    correction, alternative : str
    """

    columns = ("scores", "t", "p", "p_corrected", "p_fdr", "clusters", "tfce")

    chance: float
    t: Array
    p: Array
    p_corrected: Array
    p_fdr: Array
    clusters: Array | None
    tfce: Array | None
    null: Array
    skew: float
    exact: bool
    smallest_p: float
    correction: str
    alternative: str

    def _headline(self) -> str:
        flips = f"{'all' if self.exact else 'sample of'} {len(self.null) + 1:,} flips"
        return f"Sign-flip test against {self.chance:.4g} ({flips})"

    def _of_map(self) -> list[str]:
        found, least = np.count_nonzero(self.p_corrected <= 0.05), self.p_corrected.min()
        return [f"{found} voxels have p_corrected ≤ 0.05; the least is {least:.3g}"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PrevalenceResults(GroupResults):
    """The results of `prevalence`, with one value for each test in each array.

    Attributes
    ----------
    worst : array
        The worst subject's score, which is the statistic.
    p, p_corrected : array
        For the hypothesis that nobody has the effect; uncorrected, and corrected for the family.
    p_majority : array
        For the hypothesis that at most half the population has it, corrected.
    prevalence : array
        The lower bound on the share of the population that has it, corrected, at level `alpha`.
        NaN where even "nobody" stands.
    greatest_prevalence : float
        The highest bound that so many subjects and permutations allow; NaN for none.
    alpha : float
    """

    columns = ("scores", "worst", "p", "p_corrected", "p_majority", "prevalence")

    worst: Array
    p: Array
    p_corrected: Array
    p_majority: Array
    prevalence: Array
    greatest_prevalence: float
    alpha: float

    def _headline(self) -> str:
        return "Prevalence"

    def _of_map(self) -> list[str]:
        some, most = ((p <= self.alpha).sum() for p in (self.p_corrected, self.p_majority))
        return [f"Some people have the effect at {some} voxels, and most people at {most}"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BootstrapResults(GroupResults):
    """The results of `bootstrap`.

    Attributes
    ----------
    low, high : array, tests
        The ends of the percentile interval of the mean.
    confidence : float
    """

    columns = ("scores", "low", "high")

    low: Array
    high: Array
    confidence: float

    def _headline(self) -> str:
        return f"Mean and {100 * self.confidence:g}% bootstrap interval"

"""Compare an RDM with models, and subjects' RDMs with each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mvpa.analysis.corrections import max_statistic_p, standardised_max_p
from mvpa.analysis.printing import shown, with_warnings
from mvpa.analysis.rsa.likeness import METHODS, Likeness, Orders, cautions, standardised
from mvpa.analysis.rsa.matrix import aligned, as_rdm
from mvpa.runtime.workers import slices
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, listed
from mvpa.subject.objects import Array


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """The results of `compare`, with a value for each model. A list of them suits `mvpa.group`.

    Attributes
    ----------
    names : tuple of str
        The models.
    scores : array
    perfmet : str
        The method of comparison.
    conditions : tuple of str
    null : array, permutations × models, or None
    p, p_corrected : array or None
        One-sided; uncorrected, and corrected for the number of models.
    smallest_p : array or None
        The share of the orders that leave each model unchanged.
    widening : array or None
        What each model's null was multiplied by, since its conditions share noise within runs.
    scrambled : str or None
    peeked : bool
    history, warnings : tuple of str
    """

    chance: ClassVar[float] = 0.0
    greater_is_better: ClassVar[bool] = True

    names: tuple[str, ...]
    scores: Array
    perfmet: str
    conditions: tuple[str, ...]
    peeked: bool
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...]
    null: Array | None = None
    p: Array | None = None
    p_corrected: Array | None = None
    smallest_p: Array | None = None
    widening: Array | None = None
    scrambled: str | None = None

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each model."""
        import pandas

        tests = {"p": self.p, "p_corrected": self.p_corrected, "widening": self.widening}
        tests = {} if self.p is None else tests
        return pandas.DataFrame({"model": self.names, "score": self.scores, **tests})

    def __repr__(self) -> str:
        lines = [f"Likeness ({self.perfmet}) of RDMs over {len(self.conditions)} conditions"]
        if self.peeked:
            lines.append("PEEKED: the labels helped to choose the voxels, so scores are inflated.")
        lines.append(shown(self.to_frame()))
        if self.null is not None:
            lines += [
                f"Null: {len(self.null)} permutations in which {self.scrambled}.",
                "A model with p_corrected ≤ 0.05 is related to this RDM. That does not show that "
                "it beats another model, or that it holds in other people.",
            ]
        return with_warnings(lines, self.warnings)


def compare(
    rdm: Any, models: Any, *, method: str = "spearman", permutations: int = 0, seed: int = 0
) -> Comparison:
    """Correlate an RDM with model RDMs, whose conditions are matched to it by name.

    Parameters
    ----------
    rdm : RDM
    models : RDM, or a list of them, or a dict by name
        A model may have further conditions. Pairs that are NaN in either RDM are left out.
    method : {"spearman", "pearson", "rho-a"}
        Spearman's correlation favours models with tied distances. ρ_a, its mean over all ways of
        breaking the ties, does not, and so is fairer between models.
    permutations : int
        How often to permute the conditions; all orders are taken if there are no more.
    seed : int
    """
    rdm, named = as_rdm(rdm), _named(models)
    vector = rdm.vector
    measured = ~np.isnan(vector)
    orders = Orders(measured, rdm.strata, permutations, seed)
    row = vector[measured][None]
    tests = [
        Likeness(
            as_rdm(model).select(rdm.conditions).vector,
            name,
            orders,
            method,
            rdm.metric,
            rdm.noise_covariance,
        )
        for name, model in named.items()
    ]
    parts = slices(len(orders), 2**19 // row.size)

    def scored(test: Likeness) -> Array:
        ready = test.prepared(row)
        return np.vstack([test.under(part)(ready) for part in parts])

    scores = np.hstack(list(map(scored, tests)))
    if np.isnan(scores[0]).any():
        raise InputError("The RDM's distances are all the same, so they correlate with nothing.")
    fields: dict[str, Any] = {}
    notes = list(rdm.warnings)
    if permutations:
        p = np.array([max_statistic_p(column[0], column[1:]) for column in scores.T])
        widening = np.array([test.widening for test in tests])
        fields = {
            "null": scores[1:],
            "p": p,
            "p_corrected": np.maximum(p, standardised_max_p(scores)),
            "smallest_p": np.array([test.smallest_p for test in tests]),
            "widening": widening,
            "scrambled": orders.description,
        }
        for name, test in zip(named, tests, strict=True):
            notes += cautions(name, test.smallest_p)
    created = record(
        "rsa.compare", models=list(named), method=method, permutations=permutations, seed=seed
    )
    return Comparison(
        names=tuple(named),
        scores=scores[0],
        perfmet=method,
        conditions=rdm.conditions,
        peeked=rdm.peeked,
        created=created,
        history=(*rdm.history, str(created)),
        warnings=tuple(notes),
        **fields,
    )


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        names, each = [str(name) for name in models], list(models.values())
    else:
        each = [as_rdm(m) for m in (models if isinstance(models, list | tuple) else [models])]
        names = [model.name or f"model {number}" for number, model in enumerate(each)]
    if not names or len(set(names)) < len(names):
        raise InputError(f"The models need different names, but have {listed(names)}.")
    return dict(zip(names, each, strict=True))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NoiseCeiling:
    """The range in which the true model's mean score is expected (Nili et al. 2014).

    Attributes
    ----------
    lower : float
        The mean likeness of a subject's RDM to that of the others.
    upper : float
        The same to that of all subjects, themselves included.
    subject_lower, subject_upper : array
        The values for each subject.
    method : str
    """

    lower: float
    upper: float
    subject_lower: Array
    subject_upper: Array
    method: str
    created: Created

    def __repr__(self) -> str:
        return (
            f"Noise ceiling ({self.method}) of {len(self.subject_lower)} subjects: "
            f"{self.lower:.4f} to {self.upper:.4f}\nA model whose mean score is clearly below the "
            "lower bound misses structure that the subjects share."
        )


def noise_ceiling(rdms: Sequence[Any], *, method: str = "spearman") -> NoiseCeiling:
    """Bound the mean score that any one model could reach, given how subjects differ.

    Parameters
    ----------
    rdms : list of RDM
        One for each subject. Pairs that any lacks are left out.
    method : {"spearman", "pearson", "rho-a"}
    """
    check_option("method", method, METHODS)
    vectors = np.array([one.vector for one in aligned(rdms)])
    vectors = vectors[:, ~np.isnan(vectors).any(axis=0)]
    if vectors.shape[1] < 3 or not np.ptp(vectors, axis=1).all():
        raise InputError("Each RDM must differ among three pairs or more that all of them have.")
    own = standardised(vectors, method)
    # Sums of ranks often tie, and rounding must not part them.
    pooled = standardised(vectors, "pearson" if method == "pearson" else "rho-a")
    total = pooled.sum(axis=0, keepdims=True)
    lower, upper = (
        (own * standardised(others.round(12), method)).sum(axis=1)
        for others in (total - pooled, total)
    )
    return NoiseCeiling(
        lower=float(lower.mean()),
        upper=float(upper.mean()),
        subject_lower=lower,
        subject_upper=upper,
        method=method,
        created=record("rsa.noise_ceiling", rdms=len(vectors), method=method),
    )

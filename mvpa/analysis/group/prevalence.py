"""Prevalence inference by the minimum statistic (Allefeld, Görgen and Haynes 2016).

Let p be the chance, if nobody has the effect, that the worst of N subjects scores as well as was
seen, and p* the same corrected for the family. That a share of at most γ has the effect is then
rejected at p* + (1 − p*)((1 − γ)·p^(1/N) + γ)^N.
"""

import math
from typing import Any

import numpy as np

from mvpa.analysis.corrections import max_statistic_p, tie_floor
from mvpa.analysis.group.gather import gather
from mvpa.analysis.group.results import PrevalenceResults
from mvpa.analysis.group.scores import in_order_of, one_each
from mvpa.analysis.group.sign_flip import ROUNDING
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import in_threads, slices
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_count, check_share, warn
from mvpa.subject.objects import Array, as_floats

_WIDTH = 128


def prevalence(
    subjects: Any,
    *,
    nulls: Any = None,
    alpha: float = 0.05,
    permutations: int = 10_000,
    perfmet: str | None = None,
    greater_is_better: bool | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> PrevalenceResults:
    """Bound the share of the population that has an effect, from each subject's own null.

    Parameters
    ----------
    subjects : list, array or DataFrame
        As for `sign_flip`. Results need ``permutations=``, and searchlights ``keep_null=`` too.
    nulls : list of arrays, optional
        If the scores are numbers: for each subject, scrambles × tests, without the true scores.
    alpha : float
        The family-wise error rate of the bounds.
    permutations : int
        How many combinations of one map from each subject to draw; all, if there are no more.
    perfmet, greater_is_better, mask, seed, n_jobs
        As for `sign_flip`.
    """
    alpha = check_share("alpha", alpha)
    group = gather(subjects, perfmet=perfmet, greater_is_better=greater_is_better, mask=mask)
    n, way = len(group.scores), 1 if group.greater_is_better else -1
    given = [subject.null for subject in group.subjects]
    if nulls is not None:
        given = one_each(in_order_of(subjects, nulls, "nulls"))
    if len(given) != n:
        raise InputError(f"There are {n} subjects, but {len(given)} nulls.")
    own = [_checked(given[i], len(s.scores), i) for i, s in enumerate(group.subjects)]
    sizes = np.array([1 + len(null) for null in own])
    starts = np.cumsum(sizes) - sizes
    picks = starts + _picks(
        sizes, check_count("permutations", permutations, 1), check_count("seed", seed)
    )
    worst = (way * group.scores).min(axis=0)
    floor = tie_floor(worst, ROUNDING)

    def run(tests: slice) -> tuple[Array, Array]:
        from mvpa.analysis.group._minima import raise_maxima

        merits = np.empty((sizes.sum(), tests.stop - tests.start), dtype=np.float32)
        merits[starts] = group.scores[:, tests]
        for start, null, columns in zip(starts, own, group.columns, strict=True):
            merits[start + 1 : start + 1 + len(null)] = null.take(columns[tests], axis=1)
        merits *= way
        # An undefined score counts against the result.
        merits[np.isnan(merits)] = np.inf
        reached = merits >= floor[tests]
        shares = [part.mean(axis=0) for part in np.split(reached, starts[1:])]
        maxima = _ordered(np.full(len(picks), -np.inf, dtype=np.float32))
        for part in slices(merits.shape[1], _WIDTH):
            raise_maxima(_ordered(merits[:, part]), picks, maxima)
        return np.log(shares).mean(axis=0), _ordered(maxima).view(np.float32)

    parts = slices(len(worst), max(_WIDTH, 2**22 // int(sizes.sum())))
    logs, maxima = [], np.full(len(picks), -np.inf)
    for log, peaks in progress(in_threads(run, parts, n_jobs), len(parts), "Prevalence"):
        logs.append(log)
        np.maximum(maxima, peaks, out=maxima)
    # Subjects are independent, so the uncorrected p is an exact product; this is its Nth root.
    root = np.exp(np.concatenate(logs))
    p_corrected = np.maximum(max_statistic_p(worst, maxima, ROUNDING), root**n)
    least_root = np.exp(-np.log(sizes).mean(keepdims=True))
    greatest = float(_bound(least_root, np.array([1 / (1 + len(picks))]), n, alpha)[0])

    warnings = group.warnings
    if not greatest >= 0.5:
        limit = f"{n} subjects with these permutations are too few to show"
        warnings += (warn(f"{limit} that most people have an effect, however strong it is."),)
    conclusion = (
        f"Where p_corrected ≤ {alpha:g}, some people have the effect: a share of the population "
        f"of at least `prevalence`. Where p_majority ≤ {alpha:g}, most people have it. The risk of "
        f"any false finding is at most {100 * alpha:g}%. One subject without the effect is enough "
        "to hide it, so no finding is no evidence that it is rare."
    )
    created = record(
        "group.prevalence",
        alpha=alpha,
        permutations=permutations,
        perfmet=perfmet,
        mask=mask,
        seed=seed,
    )
    return PrevalenceResults(
        worst=way * worst,
        p=root**n,
        p_corrected=p_corrected,
        p_majority=p_corrected + (1 - p_corrected) * ((1 + root) / 2) ** n,
        prevalence=_bound(root, p_corrected, n, alpha),
        greatest_prevalence=greatest,
        alpha=alpha,
        conclusion=conclusion,
        warnings=warnings,
        **group.described(created),
    )


def _ordered(values: Array) -> Array:
    """Turn float32 into int32 that sort alike, or those back into the bits of the float32."""
    bits = values.view(np.int32)
    return np.ascontiguousarray(bits ^ (bits >> 31 & 0x7FFFFFFF))


def _checked(null: Any, n_scores: int, subject: int) -> Array:
    if null is None:
        raise InputError(
            f"Subject {subject} has no null. Run each subject's analysis with permutations=, and "
            "a searchlight with keep_null= as well; give numbers their nulls=."
        )
    array = as_floats(null, f"The null of subject {subject}")
    array = array[:, None] if array.ndim == 1 and n_scores == 1 else array
    if array.shape[1:] != (n_scores,) or not len(array):
        raise InputError(
            f"The null of subject {subject} must be scrambles × {n_scores}, not {array.shape}."
        )
    return array


def _picks(sizes: Array, permutations: int, seed: int) -> Array:
    """Return combinations × subjects numbers of maps, leaving out the truth's row of zeros."""
    total = math.prod(map(int, sizes))
    if total - 1 <= permutations:
        return np.stack(np.unravel_index(np.arange(1, total), sizes), axis=1)
    return np.random.default_rng(seed).integers(sizes, size=(permutations, len(sizes)))


def _bound(root: Array, p_corrected: Array, n: int, alpha: float) -> Array:
    """Return the greatest share that is rejected; NaN where not even 0 is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        left = (alpha - p_corrected) / (1 - p_corrected)
        return np.where(root**n <= left, (left ** (1 / n) - root) / (1 - root), np.nan)

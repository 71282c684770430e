"""Test a group's scores against chance by flipping the signs of subjects' effects.

No flip changes a test's sum of squares. So Student's t is a rising function of the cosine
between the effects and the signs, and all flips together are one matrix product.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mvpa.analysis import corrections
from mvpa.analysis.group.gather import Group, gather
from mvpa.analysis.group.results import SignFlipResults
from mvpa.analysis.group.scores import in_order_of, one_each
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import in_threads, slices
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_count, check_option, check_share, warn
from mvpa.subject.objects import Array

#: Scores may have been held in float32, so differences below this share of them are rounding.
ROUNDING = 1e-6

_CLAIMS = {
    "max": "At each {unit} with p_corrected ≤ 0.05, {claim}.",
    "cluster": "Somewhere in each cluster with p_corrected ≤ 0.05, {claim}; that need not hold "
    "at every voxel of it.",
    "tfce": "At or near each voxel with p_corrected ≤ 0.05, {claim}.",
}


def sign_flip(
    subjects: Any,
    *,
    chance: Any = None,
    minus: Any = None,
    correction: str = "max",
    cluster_alpha: float = 0.001,
    alternative: str | None = None,
    permutations: int = 10_000,
    perfmet: str | None = None,
    greater_is_better: bool | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> SignFlipResults:
    """Test whether the mean score beats chance, or whether two paired scores differ.

    Parameters
    ----------
    subjects : list, array or DataFrame
        For each subject a `Results`, `RegionResults`, `SearchlightResults`, `rsa.Comparison`,
        image or path; or a 4-D image; or numbers shaped subjects × tests.
    chance : float or one for each subject, optional
        By default what the results say. Images and numbers need it.
    minus : like `subjects`, optional
        The same subjects' scores in another analysis. Two dicts or tables are matched by their
        keys or index, and anything else by order.
    correction : {"max", "cluster", "tfce"}
        By the greatest t, cluster mass or TFCE of each flip. Clusters join across faces.
    cluster_alpha : float
        The uncorrected p of Student's t at which a voxel enters a cluster.
    alternative : {"better", "two-sided"}, optional
        By default better than chance, and two-sided with `minus`.
    permutations : int
        If there are no more flips than this, all are made and the test is exact.
    perfmet : str, optional
        Which, if the results have several; by default the first.
    greater_is_better : bool, optional
        For images and numbers; by default true.
    mask : path, image or Mask, optional
        Narrows maps to a region, or gives the columns of an array their place.
    seed : int
    n_jobs : int, optional
    """
    if alternative is None:
        alternative = "better" if minus is None else "two-sided"
    check_option("alternative", alternative, ("better", "two-sided"))
    check_option("correction", correction, _CLAIMS)
    check_share("cluster_alpha", cluster_alpha)
    if minus is not None and chance is not None:
        raise InputError("Give chance or minus, not both: paired differences are tested against 0.")
    group = gather(
        subjects, minus=minus, perfmet=perfmet, greater_is_better=greater_is_better, mask=mask
    )
    n, two_sided = len(group.scores), alternative == "two-sided"
    signs = _signs(n, check_count("permutations", permutations, 1), check_count("seed", seed))
    named = hasattr(chance, "keys")
    levels = one_each(in_order_of(subjects, chance, "chance")) if named else chance
    baseline = group.chances(levels) if group.baseline is None else group.baseline
    way = 1 if group.greater_is_better else -1
    effects = _unit_effects(way * (group.scores - baseline), baseline)
    cosines = effects.sum(axis=0)
    skew = 0.0
    if group.mask is not None and minus is None and baseline.any() and not two_sided:
        skew = _harmful_skew(effects)
    # The first term of the Cornish–Fisher expansion takes out what skew adds to the upper tail.
    fair = cosines + skew * cosines.clip(min=0) ** 2 / 3
    t = _t(fair, n)

    sides, found, enhanced = (1, -1)[: 1 + two_sided], None, None
    peaks: Callable[[Array], Array] | None = None
    if correction != "max":
        if group.mask is None:
            raise InputError(
                f"correction={correction!r} needs maps. Give arrays their mask=, and encoding "
                "results as results.to_nifti()."
            )
        neighbours = corrections.adjacency(group.mask)
        if correction == "cluster":
            found, peaks = _by_cluster(t, n, sides, cluster_alpha, neighbours)
        else:
            enhanced, peaks = _by_tfce(t, sides, neighbours)
    observed = np.abs(cosines) if two_sided else cosines
    tested = observed if two_sided else fair
    counts, null = _flip(effects, signs, observed, two_sided, peaks, n_jobs)
    if found is not None:
        p_corrected = corrections.cluster_p(*found, null, 10 * ROUNDING)
    elif enhanced is not None:
        p_corrected = corrections.max_statistic_p(enhanced, null, 10 * ROUNDING)
    else:
        p_corrected, null = corrections.max_statistic_p(tested - ROUNDING, null), _t(null, n)

    p = (1 + counts) / (1 + len(signs))
    smallest_p, warnings = max(1 / (1 + len(signs)), len(sides) * 0.5**n), group.warnings
    if smallest_p > 0.05:
        limit = f"With {n} subjects and {1 + len(signs)} flips, p cannot fall below"
        warnings += (warn(f"{limit} {smallest_p:.2g}."),)
    created = record(
        "group.sign_flip",
        chance=chance,
        minus=None if minus is None else "paired scores",
        correction=correction,
        cluster_alpha=cluster_alpha if correction == "cluster" else None,
        alternative=alternative,
        permutations=permutations,
        perfmet=perfmet,
        mask=mask,
        seed=seed,
    )
    return SignFlipResults(
        chance=float(baseline.mean()) if minus is None else 0.0,
        t=way * _t(cosines, n),
        skew=skew,
        p=p,
        p_corrected=p_corrected,
        p_fdr=corrections.fdr(p),
        clusters=None if found is None else found[0],
        tfce=enhanced,
        null=null,
        exact=1 + len(signs) == 2**n,
        smallest_p=smallest_p,
        correction=correction,
        alternative=alternative,
        conclusion=_conclusion(group, correction, two_sided),
        warnings=warnings,
        **group.described(created),
    )


def _signs(n: int, permutations: int, seed: int) -> Array:
    """Return flips × subjects signs: all but the truth if they are few, or else a sample."""
    if 2**n - 1 <= permutations:
        flipped = (np.arange(1, 2**n)[:, None] >> np.arange(n) & 1).astype(np.int8)
    else:
        flipped = np.random.default_rng(seed).integers(2, size=(permutations, n), dtype=np.int8)
    return np.asarray(1 - 2 * flipped)


def _unit_effects(effects: Array, baseline: Array) -> Array:
    """Scale each test's effects so that their product with signs is a cosine."""
    # A score of 1/3 in float32 exceeds chance in every subject, and would have an infinite t.
    effects = np.where(np.abs(effects) > ROUNDING * np.abs(baseline), effects, 0)
    lengths = np.linalg.norm(effects, axis=0) * np.sqrt(len(effects))
    return np.asarray(effects / np.where(lengths > 0, lengths, 1))


def _harmful_skew(effects: Array) -> float:
    """Return the skew of scores across subjects, pooled over voxels, if it is negative.

    Accuracies of noise have a longer tail below chance than above. Flips assume symmetry, and so
    understate the greatest t of a map. Skew beyond -0.3 comes from effects near the ceiling.
    """
    n, centred = len(effects), effects - effects.mean(axis=0)
    variances = (centred**2).sum(axis=0) / (n - 1)
    varied = variances > 1e-12
    if n < 3 or not varied.any():
        return 0.0
    thirds = (centred**3).sum(axis=0)[varied] * n / ((n - 1) * (n - 2))
    return float(np.clip(np.mean(thirds / variances[varied] ** 1.5), -0.3, 0))


def _t(cosines: Array, n: int) -> Array:
    spread = 1 - cosines * cosines
    spread[spread < 1e-12] = 0
    with np.errstate(divide="ignore"):
        return np.asarray(cosines * np.sqrt((n - 1) / spread))


def _by_cluster(
    t: Array, n: int, sides: tuple[int, ...], p: float, neighbours: Array
) -> tuple[tuple[Array, Array], Callable[[Array], Array]]:
    """Return the true clusters, and the function that finds the heaviest in maps of t."""
    from scipy.special import stdtrit

    threshold = max(0.0, -float(stdtrit(n - 1, p / len(sides))))
    labels, masses = np.zeros(len(t), dtype=np.int32), np.empty(0)
    for side in sides:
        numbers, more = corrections.clusters(side * t, threshold, neighbours)
        labels, masses = np.where(numbers, numbers + len(masses), labels), np.append(masses, more)
    order = np.argsort(-masses, kind="stable")

    def peaks(maps: Array) -> Array:
        each = [corrections.max_cluster_masses(s * maps, threshold, neighbours) for s in sides]
        return np.asarray(np.max(each, axis=0))

    return (np.append(0, np.argsort(order) + 1)[labels], masses[order]), peaks


def _by_tfce(
    t: Array, sides: tuple[int, ...], neighbours: Array
) -> tuple[Array, Callable[[Array], Array]]:
    """Return the true TFCE, and the function that finds the greatest in maps of t."""

    def enhance(maps: Array) -> Array:
        return np.asarray(sum(corrections.tfce(side * maps, neighbours) for side in sides))

    return enhance(t), lambda maps: enhance(maps).max(axis=1)


def _flip(
    effects: Array,
    signs: Array,
    observed: Array,
    two_sided: bool,
    peaks: Callable[[Array], Array] | None,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    """Return how many flips reach each observed cosine, and each flip's peak."""
    n, n_tests = effects.shape
    floor = observed - ROUNDING

    def run(part: slice) -> tuple[Array, Array]:
        flips = signs[part].astype(np.float64)
        counts, greatest = np.empty(n_tests, np.uint8), np.full(len(flips), -1.0)
        # Peaks need whole maps. Otherwise a few voxels at a time stay in the cache.
        for tests in slices(n_tests, n_tests if peaks else 512):
            cosines = flips @ effects[:, tests]
            if peaks:
                rows = slices(len(flips), 2**15 // n_tests)
                greatest = np.concatenate([peaks(_t(cosines[some], n)) for some in rows])
            if two_sided:
                np.abs(cosines, out=cosines)
            counts[tests] = (cosines >= floor[tests]).view(np.uint8).sum(axis=0, dtype=np.uint8)
            if not peaks:
                np.maximum(greatest, cosines.max(axis=1), out=greatest)
        return counts, greatest

    parts = slices(len(signs), min(128, 2**19 // n_tests) if peaks else 128)
    total, maxima = np.zeros(n_tests, dtype=np.int64), []
    for counts, greatest in progress(in_threads(run, parts, n_jobs), len(parts), "Flips"):
        total += counts
        maxima.append(greatest)
    return total, np.concatenate(maxima)


def _conclusion(group: Group, correction: str, two_sided: bool) -> str:
    unit = "row" if group.mask is None else "voxel"
    if group.baseline is not None:
        claim = "the two scores differ" if two_sided else "the first score is the better"
        claim, limit = f"{claim} on average in the population", "Not everyone need show that."
    else:
        claim = f"the mean score {'differs from' if two_sided else 'is better than'} chance"
        limit = (
            "For a measure of information, such as accuracy, whose true value cannot be worse "
            "than chance, this shows that some people have the effect, not that it is typical; "
            "mvpa.group.prevalence tests that."
        )
    found = _CLAIMS[correction].format(unit=unit, claim=claim)
    return f"{found} The risk of any false finding is at most 5%. {limit}"

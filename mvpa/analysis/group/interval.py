"""Bootstrap intervals of a group's mean."""

from typing import Any

from mvpa.analysis.bootstrap import bootstrap_interval
from mvpa.analysis.group.gather import gather
from mvpa.analysis.group.results import BootstrapResults
from mvpa.subject.created import record


def bootstrap(
    subjects: Any,
    *,
    minus: Any = None,
    confidence: float = 0.95,
    resamples: int = 2000,
    perfmet: str | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> BootstrapResults:
    """Give the mean score a percentile interval, by resampling subjects.

    Parameters
    ----------
    subjects, minus, perfmet, mask, seed, n_jobs
        As for `sign_flip`.
    confidence : float
    resamples : int
    """
    group = gather(subjects, minus=minus, perfmet=perfmet, mask=mask)
    options: dict[str, Any] = {"confidence": confidence, "resamples": resamples, "seed": seed}
    paired = None if minus is None else "paired scores"
    created = record("group.bootstrap", minus=paired, perfmet=perfmet, mask=mask, **options)
    shared = group.described(created)
    low, high = bootstrap_interval(shared["subject_scores"], n_jobs=n_jobs, **options)
    what = "score" if minus is None else "difference"
    conclusion = (
        f"Each interval estimates the population's mean {what}. "
        "The intervals are not corrected for their number and are no test; with fewer than "
        "about 30 subjects they run narrow."
    )
    return BootstrapResults(
        low=low,
        high=high,
        confidence=confidence,
        conclusion=conclusion,
        warnings=group.warnings,
        **shared,
    )

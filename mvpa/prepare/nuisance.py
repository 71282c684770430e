"""Remove slow drift and confounds from each run."""

from collections.abc import Callable
from numbers import Real

import numpy as np

from mvpa.prepare.runs import by_run, remove_fit, trends, uncensored
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_count, check_option
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject, check_subject


def tr_of(subj: Subject, purpose: str) -> float:
    """Return the subject's TR, or say what needed it."""
    if subj.tr is None:
        raise InputError(f"{purpose} needs a time series with a known TR. Give tr= when loading.")
    return subj.tr


def confounds_of(subj: Subject, name: str | None) -> Array:
    """Return samples × confounds: the named regressors, or all whose kind is "confounds"."""
    if name is not None:
        check_option("regressors", name, subj.regressors)
    held = [
        r
        for key, r in subj.regressors.items()
        if key == name or (not name and r.kind == "confounds")
    ]
    columns = [r.data.reshape(subj.n_samples, -1) for r in held]
    return np.hstack([np.empty((subj.n_samples, 0)), *columns])


def nuisance(
    subj: Subject, samples: Array, confounds: Array, degree: int, cutoff: float | None
) -> Array:
    """Return one run's columns: polynomials, cosines slower than `cutoff` seconds, confounds."""
    n, own = len(samples), confounds[samples]
    columns = [trends(n, degree), (own - own.mean(axis=0)) * (np.ptp(own, axis=0) > 0)]
    if cutoff is not None:
        tr = tr_of(subj, "High-pass filtering")
        if not (isinstance(cutoff, Real) and cutoff > 2 * tr):
            raise InputError(
                f"cutoff is a period in seconds, such as 128, and must exceed two TRs; not "
                f"{cutoff!r}. For a frequency in Hz, give 1 / frequency."
            )
        orders = np.arange(1, int(2 * n * tr / cutoff + 1e-9) + 1)
        columns.append(np.cos(np.pi / n * np.outer(np.arange(n) + 0.5, orders)))
    return np.hstack(columns)


def _removing(
    subj: Subject, confounds: Array, degree: int, cutoff: float | None
) -> Callable[[int, Array], Callable[[Array], Array]]:
    kept = uncensored(subj)
    return lambda run, samples: remove_fit(
        run, nuisance(subj, samples, confounds, degree, cutoff), kept[samples]
    )


def highpass_runs(
    subj: Subject, cutoff: float = 128.0, *, degree: int = 0, pattern: str | None = None
) -> Subject:
    """Remove the mean and all cosines slower than `cutoff` from each voxel, within each run.

    Parameters
    ----------
    subj : Subject
    cutoff : float
        A period, in seconds.
    degree : int
        Of a polynomial trend that is removed in the same fit.
    pattern : str, optional
        Which pattern, if there are several.
    """
    check_subject(subj)
    if cutoff is None:
        raise InputError("cutoff is a period in seconds, such as 128, not None.")
    operation = _removing(
        subj, np.empty((subj.n_samples, 0)), check_count("degree", degree), cutoff
    )
    created = record("highpass_runs", cutoff=cutoff, degree=degree or None)
    return by_run(subj, pattern, created, operation)


def regress_confounds(
    subj: Subject,
    confounds: str | None = None,
    *,
    degree: int = 1,
    cutoff: float | None = None,
    pattern: str | None = None,
) -> Subject:
    """Remove confounds and drift from each voxel in one fit, within each run.

    One fit matters: done one after another, each step puts back some of what the last removed.
    Censored volumes do not inform the fit.

    Parameters
    ----------
    subj : Subject
    confounds : str, optional
        A name of regressors. By default, those loaded as confounds.
    degree : int
        Of the polynomial trend.
    cutoff : float, optional
        Also remove cosines slower than this period, in seconds.
    pattern : str, optional
        Which pattern, if there are several.
    """
    check_subject(subj)
    columns = confounds_of(subj, confounds)
    if not columns.size:
        raise InputError(
            "The subject has no confounds. Load it with confounds=, or name regressors."
        )
    created = record("regress_confounds", confounds=confounds, degree=degree, cutoff=cutoff)
    return by_run(
        subj, pattern, created, _removing(subj, columns, check_count("degree", degree), cutoff)
    )

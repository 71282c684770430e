"""Score the folds of many problems at once: scrambles, settings or spheres."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from mvpa.plugin.contracts import Perfmet
from mvpa.subject.objects import Array


class Scores(NamedTuple):
    """One score for each problem and, if the perfmet has them, problems × outputs."""

    perf: Array
    outputs: Array | None


def score_one(perfmet: Perfmet, acts: Array, targets: Array, trained_on: Array) -> dict[str, Any]:
    """Return all that a perfmet says of one set of acts."""
    arrays = (acts, targets, trained_on)[: 2 + perfmet.needs_training]
    result = perfmet.call(perfmet.score, *(_read_only(a) for a in arrays), **perfmet.settings)
    if not isinstance(result, Mapping) or np.ndim(result.get("perf", [])) != 0:
        raise perfmet.fault('must return a dict with one number under "perf".')
    return {**result, "perf": float(result["perf"])}


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def score_fold(perfmet: Perfmet, acts: Array, targets: Array, trained_on: Array | None) -> Any:
    """Reduce one fold to the little that `total` needs of it.

    Each array has a first axis of problems. The training targets are needed only if the perfmet
    asks for them.
    """
    arrays = [acts, targets] + ([trained_on] if perfmet.needs_training else [])
    if perfmet.tally is not None:
        return perfmet.call(perfmet.tally.add, *arrays, **perfmet.settings)
    return arrays if perfmet.pooled else _one_by_one(perfmet, arrays)


def _one_by_one(perfmet: Perfmet, arrays: Sequence[Any]) -> Scores:
    results = [score_one(perfmet, p[0], p[1], p[-1]) for p in zip(*arrays, strict=True)]
    outputs = [result["output_perfs"] for result in results if "output_perfs" in result]
    return Scores(np.array([r["perf"] for r in results]), np.array(outputs) if outputs else None)


def total(perfmet: Perfmet, folds: Sequence[Any]) -> Scores:
    """Combine the results of `score_fold`: pooled, or as the mean of the folds with a score."""
    if perfmet.tally is not None:
        sums = reduce(np.add, folds) if perfmet.pooled else np.concatenate(folds)
        result = perfmet.call(perfmet.tally.finish, sums)
        scores = Scores(result["perf"], result.get("output_perfs"))
        if perfmet.pooled:
            return scores
        stacked = [a if a is None else a.reshape(len(folds), -1, *a.shape[1:]) for a in scores]
    elif perfmet.pooled:
        return _one_by_one(perfmet, [np.concatenate(a, axis=1) for a in zip(*folds, strict=True)])
    else:
        stacked = [None if a[0] is None else np.array(a) for a in zip(*folds, strict=True)]
    perf, outputs = stacked
    assert perf is not None
    return Scores(mean_of_known(perf, 0), None if outputs is None else mean_of_known(outputs, 0))


def mean_of_known(values: Array, axis: int) -> Array:
    """Average the values that are not NaN; NaN if there are none."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(known, values, 0).sum(axis=axis) / known.sum(axis=axis))


def merit(perfmet: Perfmet, scores: Array) -> Array:
    """Turn scores so that greater is better, and NaN is worst."""
    return np.where(np.isnan(scores), -np.inf, scores if perfmet.greater_is_better else -scores)


def p_value(perfmet: Perfmet, observed: float, null: Array) -> float:
    """Return (1 + null scores at least as good) / (1 + their number).

    Scores that differ only by rounding are ties, and an undefined one counts against the result.
    """
    if np.isnan(observed):
        return float("nan")
    return (1 + int(np.count_nonzero(as_good(perfmet, observed, null)))) / (1 + len(null))


def as_good(
    perfmet: Perfmet, observed: Array | float, null: Array, rounding: float = 1e-9
) -> Array:
    """Mark the null scores that are not worse than the observed by more than its rounding."""
    slack = rounding * np.where(np.isfinite(observed), np.abs(observed), 0.0)
    worse = null < observed - slack if perfmet.greater_is_better else null > observed + slack
    return np.asarray(~worse)

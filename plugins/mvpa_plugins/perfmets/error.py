"""Squared error, over all folds' predictions together and for each output.

``mse`` is its mean. ``r2`` is 1 − error / variance about the tested targets' mean, averaged over
the outputs; it can be negative, and it is NaN for an output that never varies.
"""

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.perfmets.known import summary


def sum_squares(acts: Array, targets: Array) -> Array:
    """Return n, Σ(y − ŷ)², Σy and Σy²: problems × 4 × outputs."""
    targets = targets.reshape(*targets.shape[:2], -1)
    errors = acts.reshape(targets.shape) - targets
    sums = np.empty((len(acts), 4, targets.shape[2]))
    sums[:, 0] = targets.shape[1]
    sums[:, 1] = np.einsum("bso,bso->bo", errors, errors, dtype=np.float64)
    sums[:, 2] = targets.sum(axis=1, dtype=np.float64)
    sums[:, 3] = np.einsum("bso,bso->bo", targets, targets, dtype=np.float64)
    return sums


def _mse(sums: Array) -> dict[str, Array]:
    errors = sums[:, 1] / sums[:, 0]
    return {"perf": errors.mean(axis=1), "output_perfs": errors}


def _r2(sums: Array) -> dict[str, Array]:
    n, errors, first, second = sums.swapaxes(0, 1)
    variance = second - first**2 / n
    # Each term of a long sum of equal values can be rounded the same way.
    varies = variance > (1e-14 + n * np.finfo(float).eps) * second
    return summary(1 - errors / np.where(varies, variance, np.nan))


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``mse`` and ``r2``."""
    mse, r2 = (mvpa.Tally(sum_squares, finish, squares=True) for finish in (_mse, _r2))
    return [
        mvpa.Perfmet("mse", mse.score, greater_is_better=False, pooled=True, tally=mse),
        mvpa.Perfmet("r2", r2.score, chance=0.0, pooled=True, tally=r2),
    ]

"""Accuracy: a guess is the most active output, and the first wins a tie.

``maxclass`` is the share of right guesses, averaged over folds. ``balanced_maxclass`` is the
mean of the classes' hit rates over all folds' guesses, so that favouring a common class earns
nothing. Both keep ``guesses``, ``desireds`` and ``corrects``.
"""

from typing import Any

import numpy as np

import mvpa
from mvpa import Array


def _greatest(values: Array) -> Array:
    """Return the argmax over classes, without the copy that NumPy makes of a swapped array."""
    if values.swapaxes(0, 1).flags.c_contiguous:
        return np.asarray(values.swapaxes(0, 1).argmax(axis=2).T)
    return np.asarray(values.argmax(axis=2))


def count_hits(acts: Array, targets: Array) -> Array:
    """Return hits and samples by class: problems × 2 × classes."""
    n_problems, _, n_classes = acts.shape
    desireds = _greatest(targets)
    cells = (desireds + n_classes * np.arange(n_problems)[:, None]).ravel()
    right = (_greatest(acts) == desireds).ravel()
    size = n_problems * n_classes
    counts = [np.bincount(cells, right, size), np.bincount(cells, minlength=size)]
    return np.stack(counts).reshape(2, n_problems, n_classes).swapaxes(0, 1)


def _accuracy(sums: Array) -> dict[str, Array]:
    return {"perf": sums[:, 0].sum(axis=1) / sums[:, 1].sum(axis=1)}


def _balanced_accuracy(sums: Array) -> dict[str, Array]:
    tested = sums[:, 1] > 0
    rates = sums[:, 0] / np.where(tested, sums[:, 1], 1)
    return {
        "perf": rates.sum(axis=1) / tested.sum(axis=1),
        "output_perfs": np.where(tested, rates, np.nan),
    }


def _equal_weights(labels: Array) -> Array:
    return np.full(labels.shape, 1 / labels.shape[1])


def _balanced_weights(labels: Array) -> Array:
    counts = np.stack([(labels == code).sum(axis=1) for code in range(labels.max() + 1)], axis=1)
    n_tested = np.count_nonzero(counts, axis=1)[:, None]
    return np.asarray(1 / (np.take_along_axis(counts, labels, axis=1) * n_tested))


def _perfmet(name: str, tally: mvpa.Tally, **facts: Any) -> mvpa.Perfmet:
    def score(acts: Array, targets: Array) -> dict[str, Any]:
        guesses, desireds = acts.argmax(axis=1), targets.argmax(axis=1)
        details = {"guesses": guesses, "desireds": desireds, "corrects": guesses == desireds}
        return tally.score(acts, targets) | details

    return mvpa.Perfmet(name, score, targets="categories", tally=tally, **facts)


def _commonest_share(targets: Array) -> float:
    return float(targets.mean(axis=0).max())


def _one_in_classes(targets: Array) -> float:
    return 1 / int(targets.shape[1])


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``maxclass`` and ``balanced_maxclass``."""
    return [
        _perfmet(
            "maxclass",
            mvpa.Tally(count_hits, _accuracy),
            chance=_commonest_share,
            hit_weights=_equal_weights,
        ),
        _perfmet(
            "balanced_maxclass",
            mvpa.Tally(count_hits, _balanced_accuracy),
            chance=_one_in_classes,
            pooled=True,
            hit_weights=_balanced_weights,
        ),
    ]

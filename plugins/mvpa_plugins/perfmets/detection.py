"""Signal detection: the area under the ROC curve, and d′.

``auc`` is, for two classes, the chance that a sample of one has the greater difference between
their acts than a sample of the other; ties count a half. With more it is the mean over pairs of
classes (Kleiman and Page, 2019). Differences make it right for probabilities, logits and scores
alike. It is averaged over folds, because the acts of different folds are on different scales.

``dprime`` is z(hit rate) − z(false alarm rate) of all folds' guesses, averaged over the classes.
So that a perfect score is finite, each count gains its class's share of the samples. For two equal
classes that is a half (Hautus, 1995); a half for unequal ones would reward a constant guess.
"""

import numpy as np
from scipy import special

import mvpa
from mvpa import Array
from mvpa_plugins.perfmets.known import mean_of_known, summary


def _area(values: Array, positive: Array, negative: Array) -> Array:
    """Return each problem's AUC, NaN if it lacks a class; all are problems × samples."""
    order = np.argsort(values, axis=1)
    values, positive, negative = (
        np.take_along_axis(a, order, axis=1) for a in (values, positive, negative)
    )
    edges = np.ones((len(values), values.shape[1] + 1), dtype=bool)
    edges[:, 1:-1] = values[:, 1:] != values[:, :-1]
    upto = np.cumsum(negative, axis=1)
    # The negatives before each sample's stretch of ties, and those up to its end.
    below = np.maximum.accumulate(np.where(edges[:, :-1], upto - negative, 0), axis=1)
    through = np.minimum.accumulate(np.where(edges[:, 1:], upto, upto[:, -1:])[:, ::-1], axis=1)
    pairs = positive.sum(axis=1) * upto[:, -1]
    wins = np.sum(positive * (below + through[:, ::-1]), axis=1) / 2
    return np.asarray(wins / np.where(pairs, pairs, np.nan))


def pair_areas(acts: Array, targets: Array) -> Array:
    """Return the AUC of each pair of classes, problems × classes × classes; NaN if untested."""
    (n_problems, _, k), counts = acts.shape, targets.sum(axis=1).astype(np.intp)
    acts = np.clip(acts, -1e300, 1e300, dtype=np.float64)
    # Each class's samples, padded to one length, so that many pairs are sorted together.
    real = np.arange(counts.max()) < counts[..., None]
    members = np.zeros(real.shape, dtype=np.intp)
    members[real] = np.argsort(targets.argmax(axis=2), axis=1, kind="stable").ravel()
    own = acts[np.arange(n_problems)[:, None, None], members]
    leads = np.einsum("bkmk->bkm", own)[..., None] - own
    table = np.full((n_problems, k, k), np.nan)
    for i in range(k - 1):
        ours, theirs = leads[:, i, :, i + 1 :].swapaxes(1, 2), -leads[:, i + 1 :, :, i]
        present, none = np.broadcast_to(real[:, i, None], ours.shape), np.zeros(ours.shape, bool)
        halves = (ours, theirs), (present, none), (none, real[:, i + 1 :])
        areas = _area(*(np.concatenate(h, axis=2).reshape(-1, 2 * real.shape[2]) for h in halves))
        table[:, i, i + 1 :] = table[:, i + 1 :, i] = areas.reshape(n_problems, -1)
    return table


def _auc(table: Array) -> dict[str, Array]:
    perf = mean_of_known(table.reshape(len(table), -1))
    return {"perf": perf, "output_perfs": mean_of_known(table)}


def count_guesses(acts: Array, targets: Array) -> Array:
    """Return hits, guesses and samples by class: problems × 3 × classes."""
    guesses = acts.argmax(axis=2)[..., None] == np.arange(acts.shape[2])
    return np.stack([a.sum(axis=1) for a in (guesses * targets, guesses, targets)], 1, dtype=float)


def _dprime(sums: Array) -> dict[str, Array]:
    hits, guesses, present = sums.swapaxes(0, 1)
    n = present.sum(axis=1, keepdims=True)
    absent = n - present

    def z(count: Array, among: Array) -> Array:
        return np.asarray(special.ndtri((n * count / among.clip(min=1) + 1) / (n + 2)))

    each = z(hits, present) - z(guesses - hits, absent)
    return summary(np.where((present > 0) & (absent > 0), each, np.nan))


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``auc`` and ``dprime``."""
    auc, dprime = mvpa.Tally(pair_areas, _auc), mvpa.Tally(count_guesses, _dprime)
    return [
        mvpa.Perfmet("auc", auc.score, targets="categories", chance=0.5, tally=auc),
        mvpa.Perfmet(
            "dprime", dprime.score, targets="categories", chance=0.0, pooled=True, tally=dprime
        ),
    ]

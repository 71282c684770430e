"""Identification: does a prediction lie nearer to its own word than to others?

``pairwise`` is the share of right choices between a sample's word and one other. ``match`` is the
share of pairs of samples in which the right pairing of predictions and targets is nearer, in sum,
than the swapped one (Mitchell et al., 2008). Both compare only words that one fold holds out
together, because a model treats the words that it was trained on differently.

``rank`` is the share of the other candidates that the true word beats, and ``top_k`` how often it
is among the k nearest. Their angles are taken about the training mean. Otherwise a prediction
that knows nothing, and so lies near that mean, would favour whichever words are most typical.

``rank`` also keeps each sample's ``ranks``, ``n_candidates`` and ``guesses``: the position of the
nearest candidate, or -1 if all tie.

Samples with equal features show one word, and are not rivals. Each word counts once however often
it is shown, a tie counts as half, and a fold with too few words has no score. In encoding, an
observed pattern chooses among the predicted ones.
"""

import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

import mvpa
from mvpa import Array

DISTANCES = ("euclidean", "cosine", "correlation")
#: Distances that differ by less than this share are ties.
_TIE = 1e-13
#: Problems are scored in batches whose arrays have about this many values.
_BATCH = 2**17
_FINGERPRINT = 16


def _squares(vectors: Array) -> Array:
    return np.asarray(np.einsum("bsf,bsf->bs", vectors, vectors))


def _squared_distances(left: Array, right: Array) -> tuple[Array, Array]:
    """Return them, problems × left × right, and the scale of their rounding."""
    origin = right.mean(axis=1, keepdims=True)
    left, right = left - origin, right - origin
    scale = _squares(left)[:, :, None] + _squares(right)[:, None]
    return np.maximum(scale - 2 * (left @ right.swapaxes(1, 2)), 0), scale


@lru_cache(maxsize=4)
def _projection(n_features: int) -> Array:
    return np.random.default_rng(0).standard_normal((n_features, _FINGERPRINT))


def _fingerprints(vectors: Array) -> Array:
    """Project at random, which keeps equal vectors equal and others apart, in few dimensions."""
    n_features = vectors.shape[2]
    if n_features <= 2 * _FINGERPRINT:
        return vectors
    flat = vectors.reshape(-1, n_features) @ _projection(n_features)
    return np.asarray(flat.reshape(*vectors.shape[:2], -1))


def _same(left: Array, right: Array, precision: float) -> Array:
    """Mark the pairs of vectors that are equal but for rounding."""
    squared, scale = _squared_distances(left, right)
    return np.asarray(squared <= _TIE * scale + (4 * precision) ** 2 * _squares(left)[:, :, None])


def _distances(left: Array, right: Array, distance: str, origin: Array | None = None) -> Array:
    """Return problems × left × right. All problems may share one `right`."""
    if distance == "euclidean":
        return np.asarray(np.sqrt(_squared_distances(left, right)[0]))
    floors = [1e-13 * _squares(vectors) for vectors in (left, right)]
    if distance == "correlation":
        left, right = (vectors - vectors.mean(axis=2, keepdims=True) for vectors in (left, right))
        origin = None if origin is None else origin - origin.mean(axis=2, keepdims=True)
    if origin is None:
        products, squares = left @ right.swapaxes(1, 2), _squares(right)
    else:
        left, middle = left - origin, right.mean(axis=1, keepdims=True)
        products = left @ (right - middle).swapaxes(1, 2) - left @ (origin - middle).swapaxes(1, 2)
        squares = _squared_distances(origin, right)[0][:, 0]
    # A vector that is zero but for rounding has no direction, and is as far from all as from any.
    scales = [
        np.where(lengths > floor, lengths, np.inf) ** -0.5
        for lengths, floor in zip((_squares(left), squares), floors, strict=True)
    ]
    return np.asarray(1 - products * scales[0][:, :, None] * scales[1][:, None])


class _Fold:
    """The test samples of some problems, each array with a first axis of problems.

    Attributes
    ----------
    queries, words : array, problems × samples × features
        What chooses, and what it should choose.
    weights : array, problems × samples
        One over the number of showings of each sample's word.
    rivals : array, problems × samples × samples
        The weight of each other sample as a rival; 0 if it shows the same word.
    """

    def __init__(self, acts: Array, targets: Array, distance: str, direction: str) -> None:
        mvpa.check_option("distance", distance, DISTANCES)
        mvpa.check_option("direction", direction, ("decode", "encode"))
        self.distance, self.encodes = distance, direction == "encode"
        self.precision = float(np.finfo(np.float32).eps)
        if self.encodes and acts.dtype == np.float64:
            # Strongly shrunken predictions of different words differ only in their late digits.
            self.precision = 1e-13
        self.queries, self.words = (
            np.ascontiguousarray(array, dtype=np.float64).reshape(*array.shape[:2], -1)
            for array in ((targets, acts) if self.encodes else (acts, targets))
        )
        if self.words.shape[2] <= DISTANCES.index(distance):
            raise mvpa.InputError(
                f"The {distance} distance needs more than {self.words.shape[2]} outputs. "
                'Use distance="euclidean".'
            )
        self.fingerprints = _fingerprints(self.words)
        same = _same(self.fingerprints, self.fingerprints, self.precision)
        self.weights = 1 / same.sum(axis=2)
        self.rivals = ~same * self.weights[:, None]

    def margins(
        self, trained_on: Array | None = None, candidates: Any = None
    ) -> tuple[Array, Array | float, Array]:
        """Return how much farther each option is than the true word, a tie's width, and weights."""
        origin = None
        if trained_on is not None:
            origin = trained_on.mean(axis=1, dtype=np.float64).reshape(len(trained_on), 1, -1)
        distances, rivals = _distances(self.queries, self.words, self.distance, origin), self.rivals
        own = distances.diagonal(axis1=1, axis2=2)[:, :, None]
        if candidates is not None:
            others = self._checked(candidates)[None]
            distances = _distances(self.queries, others, self.distance, origin)
            rivals = ~_same(self.fingerprints, _fingerprints(others), self.precision)
        scale = distances.max(axis=(1, 2), keepdims=True) if self.distance == "euclidean" else 1.0
        return distances - own, _TIE * scale, rivals

    def _checked(self, candidates: Any) -> Array:
        if self.encodes:
            raise mvpa.InputError('candidates are features of words, and need direction="decode".')
        array, n_features = np.asarray(candidates), self.words.shape[2]
        if array.dtype.kind not in "biuf" or array.ndim < 2 or array[:1].size != n_features:
            raise mvpa.InputError(
                f"candidates must be numbers, words × {n_features} features like the regressors, "
                f"not {array.dtype} shaped {array.shape}."
            )
        if not np.isfinite(array).all():
            raise mvpa.InputError("The candidates hold NaN or infinity.")
        return array.reshape(len(array), -1).astype(np.float64, copy=False)

    def tally(self, scores: Array, scored: Array) -> Array:
        """Return the weighted sum of the samples' scores and of their weights: problems × 2."""
        weights = self.weights * scored
        return np.stack([(scores * weights).sum(axis=1), weights.sum(axis=1)], axis=1)

    def beaten(self, standings: Array) -> Array:
        """Tally the share of its rivals that each sample's word beats."""
        nearer, tied, rivals = standings
        return self.tally(1 - (nearer + tied / 2) / np.maximum(rivals, 1), rivals > 0)


def _standings(margins: Array, slack: Array | float, rivals: Array) -> Array:
    """Count each sample's rivals: nearer than its word, as near, and in all."""
    counted = (rivals * (margins < -slack), rivals * (np.abs(margins) <= slack), rivals)
    return np.rint([which.sum(axis=2) for which in counted])


def _in_batches(add: Callable[..., Array], candidates: Any, *arrays: Array) -> Array:
    n_samples, n_features = arrays[0].shape[1], arrays[0][0, 0].size
    n_options = n_samples + (len(candidates) if np.ndim(candidates) else 0)
    # Every batch prepares the candidates afresh, which must not outweigh its own work.
    size = max(1, max(_BATCH, 4 * n_options * n_features) // (n_samples * (n_options + n_features)))
    starts = range(0, len(arrays[0]), size)
    return np.concatenate([add(*(array[i : i + size] for array in arrays)) for i in starts])


def pairwise(
    acts: Array, targets: Array, *, distance: str = "euclidean", direction: str = "decode"
) -> Array:
    """Tally the choices between each sample's word and each other word of the fold."""

    def add(acts: Array, targets: Array) -> Array:
        fold = _Fold(acts, targets, distance, direction)
        return fold.beaten(_standings(*fold.margins()))

    return _in_batches(add, None, acts, targets)


def match(
    acts: Array, targets: Array, *, distance: str = "cosine", direction: str = "decode"
) -> Array:
    """Tally the pairs of samples whose predictions are better left than swapped."""

    def add(acts: Array, targets: Array) -> Array:
        fold = _Fold(acts, targets, distance, direction)
        margins, slack, _ = fold.margins()
        margins = margins + margins.swapaxes(1, 2)
        wins = np.where(np.abs(margins) <= slack, 0.5, margins > 0)
        rivals = np.rint(fold.rivals.sum(axis=2))
        return fold.tally((wins * fold.rivals).sum(axis=2) / np.maximum(rivals, 1), rivals > 0)

    return _in_batches(add, None, acts, targets)


def rank(
    acts: Array,
    targets: Array,
    trained_on: Array,
    *,
    candidates: Any = None,
    distance: str = "cosine",
    direction: str = "decode",
) -> Array:
    """Tally the share of the candidates, by default the fold's words, that the true word beats."""

    def add(acts: Array, targets: Array, trained_on: Array) -> Array:
        fold = _Fold(acts, targets, distance, direction)
        return fold.beaten(_standings(*fold.margins(trained_on, candidates)))

    return _in_batches(add, candidates, acts, targets, trained_on)


def top_k(
    acts: Array,
    targets: Array,
    trained_on: Array,
    *,
    k: int = 5,
    candidates: Any = None,
    distance: str = "cosine",
    direction: str = "decode",
) -> Array:
    """Tally how often the true word is among the `k` nearest; tied words share their places."""
    if isinstance(k, bool) or not isinstance(k, int | np.integer) or k < 1:
        raise mvpa.InputError(f"top_k's k must be a whole number of at least 1, not {k!r}.")

    def add(acts: Array, targets: Array, trained_on: Array) -> Array:
        fold = _Fold(acts, targets, distance, direction)
        nearer, tied, rivals = _standings(*fold.margins(trained_on, candidates))
        return fold.tally(np.clip((k - nearer) / (tied + 1), 0, 1), rivals >= k)

    return _in_batches(add, candidates, acts, targets, trained_on)


def _ranks(
    acts: Array,
    targets: Array,
    trained_on: Array,
    *,
    candidates: Any = None,
    distance: str = "cosine",
    direction: str = "decode",
) -> dict[str, Array]:
    fold = _Fold(acts[None], targets[None], distance, direction)
    margins, slack, weights = fold.margins(trained_on[None], candidates)
    nearer, tied, rivals = _standings(margins, slack, weights)[:, 0]
    margins, undecided = margins[0], np.ptp(margins, axis=2, keepdims=True) <= slack
    return {
        "ranks": 1 + nearer + tied / 2,
        "n_candidates": 1 + rivals.astype(int),
        "guesses": np.where(undecided.ravel(), -1, margins.argmin(axis=1)),
    }


def _mean(sums: Array) -> dict[str, Array]:
    return {"perf": sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan)}


def _rank_chance(
    targets: Array, *, candidates: Any = None, distance: str = "cosine", **others: Any
) -> float:
    """Return a half or, where the candidates' places decide it, NaN: permutations tell."""
    return float("nan") if candidates is not None and distance == "euclidean" else 0.5


def _perfmet(
    add: Callable[..., Array], details: Callable[..., Any] | None = None, **facts: Any
) -> mvpa.Perfmet:
    name, tally = add.__name__, mvpa.Tally(add, _mean)

    def score(*arrays: Array, **settings: Any) -> dict[str, Any]:
        said = tally.score(*arrays, **settings)
        if np.isnan(said["perf"]):
            warnings.warn(
                f"A fold has too few different words for {name}, and gets no score. Hold more "
                "out together, as mvpa.folds.k_fold and mvpa.folds.leave_two_out do.",
                mvpa.AnalysisWarning,
                stacklevel=2,
            )
        return said | (details(*arrays, **settings) if details else {})

    return mvpa.Perfmet(name, score, targets="continuous", tally=tally, **facts)


@mvpa.hookimpl
def mvpa_perfmets() -> list[mvpa.Perfmet]:
    """Offer ``pairwise``, ``match``, ``rank`` and ``top_k``."""
    return [
        _perfmet(pairwise, chance=0.5),
        _perfmet(match, chance=0.5),
        _perfmet(rank, _ranks, chance=_rank_chance, needs_training=True),
        _perfmet(top_k, needs_training=True),
    ]

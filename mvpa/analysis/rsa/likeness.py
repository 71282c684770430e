"""Correlate dissimilarities with a model's, as it stands and with its conditions permuted."""

import itertools
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.spatial.distance import squareform

from mvpa.subject.blocks import combine
from mvpa.subject.errors import InputError, check_count, check_option, warn
from mvpa.subject.objects import Array
from mvpa.validation.scrambles import fingerprints

METHODS = ("spearman", "pearson", "rho-a")


def standardised(rows: Array, method: str) -> Array:
    """Transform rows of dissimilarities so that the product of two is their likeness."""
    n = rows.shape[1]
    centred = rows - rows.mean(axis=1, keepdims=True) if method == "pearson" else _ranks(rows)
    lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
    if method == "rho-a":
        lengths[:] = np.sqrt((n**3 - n) / 12)
    # A row that is flat, or holds NaN, is like nothing.
    centred /= np.where(np.ptp(rows, axis=1) > 0, lengths, np.nan)[:, None]
    return np.asarray(centred)


def _ranks(rows: Array) -> Array:
    """Return centred ranks, of which ties share the mean."""
    n = rows.shape[1]
    order = rows.argsort(axis=1) + n * np.arange(len(rows))[:, None]
    ordered, places = rows.take(order), np.arange(n) - (n - 1) / 2
    new = np.ones(rows.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=new[:, 1:])
    if not new.all():
        starts = np.flatnonzero(new)
        lengths = np.diff(starts, append=new.size)
        places = np.repeat(starts % n + (lengths - n) / 2, lengths).reshape(rows.shape)
    ranks = np.empty(rows.shape)
    ranks.ravel()[order] = places
    return ranks


class Orders:
    """The true order of the conditions, as number 0, and permutations of it.

    Conditions are exchanged only within strata, and only where that maps the measured pairs onto
    themselves. If there are few such orders, all are taken.

    Parameters
    ----------
    measured : bool array, pairs
    strata : int array or None, conditions
    """

    def __init__(self, measured: Array, strata: Array | None, permutations: int, seed: int) -> None:
        permutations, seed = check_count("permutations", permutations), check_count("seed", seed)
        self.measured, lost = measured, squareform(~measured)
        n = len(lost)
        # Two conditions may swap if they lack the same pairs, with or without their own.
        apart, together = fingerprints(lost), fingerprints(lost | np.eye(n, dtype=bool))
        groups = np.where(np.bincount(apart)[apart] > 1, apart, n + together)
        groups = groups if strata is None else combine(groups, strata)
        sets = [np.flatnonzero(groups == group) for group in np.unique(groups)]
        self.exact = math.prod(math.factorial(len(one)) for one in sets) <= permutations + 1
        if self.exact:
            every = itertools.product(*(itertools.permutations(one.tolist()) for one in sets))
            drawn = np.array([sum(parts, ()) for parts in every])
        else:
            rng = np.random.default_rng(seed)
            drawn = np.hstack(
                [rng.permuted(np.tile(one, (permutations, 1)), axis=1) for one in sets]
            )
            drawn = np.vstack([np.concatenate(sets), drawn])
        self.orders = drawn[:, np.argsort(np.concatenate(sets))]
        self.description = "the conditions changed places" + (
            f" within {len(sets)} sets that were measured alike" if len(sets) > 1 else ""
        )

    def __len__(self) -> int:
        return len(self.orders)

    def sample(self, count: int) -> Array:
        """Return the true order and about `count` others, spread over all."""
        numbers = np.unique(np.linspace(0, len(self) - 1, count + 1).astype(int))
        return np.asarray(self.orders[numbers])

    @cached_property
    def _pairs(self) -> tuple[Array, Array, Array]:
        """The two conditions of each measured pair, and the pair of each two conditions."""
        first, second = (ends[self.measured] for ends in np.triu_indices(self.orders.shape[1], 1))
        return first, second, squareform(np.cumsum(self.measured, dtype=np.int32) - 1).ravel()

    def moved(self, values: Array, numbers: slice) -> Array:
        """Return the values of the measured pairs under some orders."""
        if len(self) == 1:
            return values[None]
        orders, (first, second, positions) = self.orders[numbers].astype(np.int32), self._pairs
        places = (orders * orders.shape[1]).take(first, axis=1) + orders.take(second, axis=1)
        return np.asarray(values.take(positions.take(places)))


class Likeness:
    """Scores dissimilarities against one model. A pair that the model lacks is left out.

    Attributes
    ----------
    widening : float
        What the scores of permuted orders are multiplied by; see `_widening`.
    """

    def __init__(
        self,
        model: Array,
        name: str,
        orders: Orders,
        method: str,
        metric: str | None,
        noise: Array | None,
    ) -> None:
        check_option("method", method, METHODS)
        self.model, self.orders, self.method = model[orders.measured], orders, method
        known = ~np.isnan(self.model)
        if known.sum() < 3 or not np.ptp(self.model[known]) > 0:
            raise InputError(
                f"The model {name!r} must differ among three measured pairs of conditions or more."
            )
        self.model[known] = standardised(self.model[None, known], method)[0]
        self._unchanged = 0
        self.widening = 1.0 if noise is None or len(orders) == 1 else self._widening(metric, noise)

    def _widening(self, metric: str | None, noise: Array) -> float:
        """Return how much more noise moves the true order's score than a permuted one's, or 1.

        If runs show the conditions in one order, neighbours share noise in all of them. Distances
        across runs stay unbiased, but a model that follows that order scores more widely than its
        permutations do. A score is tr(WG) for products G across runs, so with the conditions'
        noise covariance Σ its variance goes as tr(WΣWΣ).
        """
        vector = np.zeros(len(self.orders.measured))
        vector[self.orders.measured] = np.nan_to_num(self.model)
        weights = squareform(vector)
        if metric in ("crossnobis", "euclidean"):
            weights -= np.diag(weights.sum(axis=1))
        variances = []
        for order in self.orders.sample(int(np.clip(2**27 // len(noise) ** 3, 8, 64))):
            product = weights.take(order, axis=0).take(order, axis=1) @ noise
            variances.append(np.vdot(product, product.T))
        usual = np.mean(variances[1:])
        return float(np.sqrt(variances[0] / usual)) if variances[0] > usual > 0 else 1.0

    def prepared(self, rows: Array) -> Array:
        """Do the work on RDMs × measured pairs that is the same for all orders."""
        return rows if np.isnan(self.model).any() else standardised(rows, self.method)

    def under(self, numbers: slice) -> Callable[[Array], Array]:
        """Return the function from `prepared` RDMs to scores, orders × RDMs."""
        models, method = self.orders.moved(self.model, numbers), self.method
        lost = np.isnan(self.model)
        same = (
            (models == self.model) | (np.isnan(models) & lost)
            if lost.any()
            else models == self.model
        )
        self._unchanged += int(same.all(axis=1).sum())

        def score(rows: Array) -> Array:
            if lost.any():
                each = zip(models, ~np.isnan(models), strict=True)
                scores = np.array([standardised(rows[:, at], method) @ m[at] for m, at in each])
            else:
                scores = models @ rows.T
            if self.widening > 1:
                scores[int(numbers.start == 0) :] *= self.widening
            # Orders that give the same score must tie, even at 0.
            return np.asarray(np.round(scores, 12, out=scores))

        return score

    @property
    def description(self) -> str:
        """What was scrambled, in words."""
        widened = f", with scores widened {self.widening:.2f}-fold for the order within runs"
        return self.orders.description + widened * (self.widening >= 1.005)

    @property
    def smallest_p(self) -> float:
        """The share of the orders that leave the model as it is, once each has been scored."""
        return self._unchanged / len(self.orders)


def cautions(name: str, smallest_p: float) -> list[str]:
    """Warn if a model cannot reach significance."""
    if smallest_p <= 0.05:
        return []
    few = f"So few orders of the conditions change the model {name!r}"
    return [warn(f"{few} that p cannot fall below {smallest_p:.2g}. Test it across subjects.")]

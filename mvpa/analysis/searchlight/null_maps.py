"""Turn null maps into p-values as they pass, without keeping them."""

from numbers import Real
from typing import Any

import numpy as np

from mvpa.analysis import corrections
from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array, Mask
from mvpa.validation.scrambles import check_permutations

#: Whole maps that wait for their clusters take about this many bytes at most.
WAITING_BYTES = 64 * 2**20
#: The scrambles, beyond those of the test, that set the cluster-forming score.
THRESHOLD_SCRAMBLES = 16


def check_test(permutations: object, alpha: object, keep_null: object) -> None:
    """Raise unless a searchlight's permutations, cluster_alpha and keep_null go together."""
    if check_permutations(permutations) < check_count("keep_null", keep_null):
        raise InputError(f"keep_null is {keep_null}, but there are {permutations} permutations.")
    if alpha is None:
        return
    if isinstance(alpha, bool) or not isinstance(alpha, Real) or not 0 < float(alpha) < 0.5:
        raise InputError(
            "cluster_alpha is the share of null scores that may join a cluster, such as 0.01; "
            f"it must lie between 0 and 0.5, not {alpha!r}."
        )
    if not permutations:
        raise InputError("Clusters are tested by permutation. Give permutations= too.")


def forming_score(null_maps: Array, alpha: float, greater_is_better: bool = True) -> float:
    """Return the score that at most the share `alpha` of null scores beat."""
    known = null_maps[~np.isnan(null_maps)]
    if not len(known):
        return float("nan")
    sign = 1 if greater_is_better else -1
    return sign * float(np.quantile(sign * known, 1 - alpha, method="higher"))


class NullStream:
    """Takes the true map, as number 0, and the null maps, a tile at a time.

    Tiles come in ranges of numbers. A range covers every centre before the next begins, and the
    truth's comes first.

    Parameters
    ----------
    mask : Mask
        The centres.
    permutations : int
    greater_is_better : bool
    cluster_score : float, optional
        Clusters are formed of neighbours that beat this score.
    keep : int
        How many null maps to keep.
    """

    def __init__(
        self,
        mask: Mask,
        permutations: int,
        *,
        greater_is_better: bool = True,
        cluster_score: float | None = None,
        keep: int = 0,
    ) -> None:
        n_centres = mask.n_voxels
        self.sign, self.cluster_score = 1 if greater_is_better else -1, cluster_score
        self.scores = np.full(n_centres, np.nan)
        self._as_good = np.zeros(n_centres, dtype=np.int64)
        self._maxima = np.full(permutations + 1, np.nan)
        self._kept = np.empty((keep, n_centres))
        #: The most numbers that a range may hold.
        self.most = permutations + 1
        if cluster_score is not None:
            self.most = max(1, WAITING_BYTES // (8 * n_centres))
            self._neighbours = corrections.adjacency(mask)
            # Scores that differ from the threshold only by rounding stay outside.
            self._threshold = -corrections.tie_floor(np.array(-self.sign * cluster_score))
            self._masses = np.zeros(permutations + 1)
            self._waiting, self._filled = np.empty((0, n_centres)), 0

    def add(self, numbers: range, centres: slice, scores: Array) -> None:
        """Take the scores of some centres, numbers × centres."""
        rows = slice(numbers.start, numbers.stop)
        if numbers.start == 0:
            self.scores[centres] = scores[0]
        first, last = max(numbers.start, 1), min(numbers.stop, len(self._kept) + 1)
        if first < last:
            self._kept[first - 1 : last - 1, centres] = scores[first - rows.start :][: last - first]
        merits = scores if self.sign > 0 else -scores
        # An undefined null score counts against the result. The truth counts itself.
        worse = merits < corrections.tie_floor(self.sign * self.scores[centres])
        self._as_good[centres] += len(merits) - worse.sum(axis=0)
        self._maxima[rows] = np.fmax(self._maxima[rows], np.fmax.reduce(merits, axis=1))
        if self.cluster_score is None:
            return
        if len(self._waiting) < len(numbers):
            self._waiting = np.empty((len(numbers), len(self.scores)))
        self._waiting[: len(numbers), centres] = merits
        self._filled += merits.shape[1]
        if self._filled == len(self.scores):
            maps, self._filled = self._waiting[: len(numbers)], 0
            masses = corrections.max_cluster_masses(maps, self._threshold, self._neighbours)
            self._masses[rows] = masses

    def inference(self) -> dict[str, Any]:
        """Return the fields of `SearchlightResults` that the null gives."""
        merits = self.sign * self.scores
        p = np.where(np.isnan(merits), np.nan, self._as_good / len(self._maxima))
        fields = {
            "p": p,
            "p_corrected": corrections.max_statistic_p(merits, self._maxima[1:]),
            "p_fdr": corrections.fdr(p),
            "null_best": self.sign * self._maxima[1:],
            "null_maps": self._kept if len(self._kept) else None,
        }
        if self.cluster_score is not None:
            labels, masses = corrections.clusters(merits, self._threshold, self._neighbours)
            p_cluster = corrections.cluster_p(labels, masses, self._masses[1:])
            fields |= {
                "p_cluster": np.where(np.isnan(merits), np.nan, p_cluster),
                "clusters": labels,
                "cluster_masses": masses,
                "cluster_score": self.cluster_score,
            }
        return fields

"""Seeded data for the benchmarks."""

from dataclasses import dataclass
from functools import cache

import numpy as np

import mvpa


@dataclass(frozen=True)
class Workload:
    pattern: np.ndarray
    labels: np.ndarray
    runs: np.ndarray

    def subject(self, **options):
        return mvpa.Subject.from_arrays(self.pattern, labels=self.labels, runs=self.runs, **options)

    def peer_accuracy(self, estimator):
        """Leave one run out with a scikit-learn estimator."""
        from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

        folds = LeaveOneGroupOut()
        return cross_val_score(
            estimator, self.pattern, self.labels, groups=self.runs, cv=folds
        ).mean()


def blocks(n_runs, n_classes, length, n_features, *, repeats=1, signal=0.15, seed=0):
    """Blocks in random order; up to 500 features carry a weak pattern for each class."""
    rng = np.random.default_rng(seed)
    orders = [rng.permutation(n_classes * repeats) % n_classes for _ in range(n_runs)]
    labels = np.repeat(np.concatenate(orders), length)
    pattern = rng.standard_normal((len(labels), n_features), dtype=np.float32)
    informative = rng.choice(n_features, min(500, n_features), replace=False)
    pattern[:, informative] += signal * rng.standard_normal((n_classes, len(informative)))[labels]
    return Workload(pattern, labels, np.repeat(np.arange(n_runs), len(labels) // n_runs))


@cache
def volumes():
    """864 samples × 40,000 voxels: 8 classes, 12 runs, blocks of 9."""
    return blocks(12, 8, 9, 40_000)

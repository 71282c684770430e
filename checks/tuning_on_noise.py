"""Tuning and selection must score at chance on noise: ``python -m checks.tuning_on_noise [N]``.

The check fails if a mean over N data sets (200 by default) lies over 3 standard errors from
chance, or if it cannot detect the control, which selects its features from all samples.
"""

import sys
import warnings

import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier

import mvpa
from checks.false_positives import autoregressive, orders

CLASSES, LIMIT = 3, 3.0


def noise(seed):
    """Four runs of blocks in autocorrelated noise: 72 samples of 100 features."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(orders(rng, 4, 6, CLASSES), 3)
    subj = mvpa.Subject.from_arrays(
        autoregressive(rng, 72, 100), labels=labels, runs=np.arange(72) // 18
    )
    return subj.add("motion", mvpa.Regressors(autoregressive(rng, 72, 3), kind="confounds"))


def analyses():
    some, ridge = mvpa.Tune([3, 10, 30]), mvpa.model("ridge", alpha=mvpa.Tune())
    return [
        ridge,
        mvpa.model("lda", shrinkage=mvpa.Tune()),
        mvpa.pipeline(mvpa.step("anova", k=10), "lda"),
        mvpa.pipeline(mvpa.step("anova", k=some), ridge),
        mvpa.pipeline(mvpa.step("xcorr", k=some), "lda"),
        mvpa.pipeline(mvpa.step("stability", k=some), "lda"),
        mvpa.pipeline("confounds", "zscore", mvpa.step("pca", components=some), "lda"),
        mvpa.pipeline(SelectKBest(), RidgeClassifier()),
    ]


def control(subj):
    peeked = mvpa.fit_step(subj, mvpa.step("anova", k=10))
    return mvpa.cross_validate(peeked, "lda", allow_peeking=True)


def distance(name, results):
    """Print and return how many standard errors the mean score lies from chance."""
    scores = np.array([result.total_perf for result in results])
    error = scores.std(ddof=1) / np.sqrt(len(scores))
    z = (scores.mean() - 1 / CLASSES) / error
    print(f"| {name} | {scores.mean():.4f} | {error:.4f} | {z:+.1f} |", flush=True)
    return abs(z)


def main(count=200):
    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
    subjects = [noise(seed) for seed in range(count)]
    print("| Analysis | Accuracy | Standard error | Errors from chance |\n|---|--:|--:|--:|")
    worst = max(
        distance(f"`{model!r}`", (mvpa.cross_validate(subj, model) for subj in subjects))
        for model in analyses()
    )
    return int(
        distance("Selection from all samples", map(control, subjects)) <= LIMIT or worst > LIMIT
    )


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""The classifiers on the Volumes workload. Our times include making the subject."""

import warnings

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import mvpa
from benchmarks.decoding import ours
from benchmarks.harness import Row, agree, timed
from benchmarks.workloads import blocks, volumes


def compare(job, data, model, estimator, target, *, folds=12, differ=0.0, repeats=3):
    """Time the peer on its first `folds`, and check the share of guesses that `differ` there."""
    n_runs = int(data.runs.max()) + 1

    def peer_guesses():
        guesses = []
        for run in range(folds):
            trains = data.runs != run
            fitted = clone(estimator).fit(data.pattern[trains], data.labels[trains])
            guesses.append(fitted.predict(data.pattern[~trains]))
        return np.concatenate(guesses)

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer, theirs = timed(peer_guesses, 1 + (folds == n_runs))
    mvpa.cross_validate(blocks(3, 2, 2, 5, repeats=2).subject(), model)
    seconds, results = ours(data, model, repeats)
    guesses = np.concatenate([fold.acts.argmax(axis=1) for fold in results.iterations[:folds]])
    notes = [f"peer: {folds} of {n_runs} folds, scaled"] * (folds < n_runs)
    if differ is None:
        accuracy, peers = (np.mean(g == data.labels[: len(g)]) for g in (guesses, theirs))
        agree(min(accuracy, peers), peers, 0)
        notes.append(f"accuracy {accuracy:.3f}, the peer's {peers:.3f}")
    else:
        agree(np.mean(guesses != theirs), 0, differ)
    name = f"`{type(estimator).__name__}`"
    return Row(job, name, peer * n_runs / folds, seconds, target, "; ".join(notes))


def bench_svm():
    # The peer's default tolerance can turn a near tie.
    peer = SVC(kernel="linear")
    yield compare("Volumes, linear SVM", volumes(), "svm", peer, 200, folds=1, differ=0.015)


def bench_logreg():
    # At its default tolerance the peer stops short of the optimum, so some guesses differ.
    peer = LogisticRegression()
    yield compare("Volumes, logistic regression", volumes(), "logreg", peer, 3, differ=0.1)


def bench_gnb():
    # The peer's variances divide by n, and ours by n − 1.
    yield compare("Volumes, GNB", volumes(), "gnb", GaussianNB(), 4, differ=0.03)


def bench_backprop():
    peer = MLPClassifier((10,), solver="lbfgs", random_state=0)
    job = "Volumes, backprop, 10 hidden units"
    yield compare(job, volumes(), "backprop", peer, 10, folds=3, differ=None, repeats=1)


def bench_region():
    data, size = blocks(12, 8, 9, 500), "864 × 500"
    peer = LogisticRegression(l1_ratio=1, solver="saga", random_state=0)
    yield compare(f"{size}, SMLR", data, "smlr", peer, 2, folds=1, differ=0.05, repeats=1)
    peer = AdaBoostClassifier(random_state=0)
    yield compare(f"{size}, AdaBoost", data, "adaboost", peer, 2, folds=1, differ=0.05, repeats=1)

"""Shapes that nothing was tuned for, beside the estimator that a user would otherwise take.

Our times are of a whole cross-validation, making the subject included. The peer is timed on its
first fold, and scaled to all.
"""

import os
import tempfile
from dataclasses import replace
from unittest import mock

import numpy as np
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import Lasso, LogisticRegression, RidgeClassifier, RidgeClassifierCV
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mvpa
from benchmarks.decoding import ours
from benchmarks.harness import Row, agree, peak_megabytes, python, timed
from benchmarks.workloads import Workload, blocks

#: For each job: our model, the peer, and the share of guesses that may differ. `None` is for a
#: peer with another objective, which must then be no more accurate, but for chance.
PEERS = {
    "ridge": ("ridge", RidgeClassifier(), 0.015),
    "lda": ("lda", RidgeClassifier(), None),
    "gnb": ("gnb", GaussianNB(), 0.05),
    "svm": ("svm", SVC(kernel="linear"), 0.03),
    # At its default tolerance the peer stops short of the optimum, so some guesses differ.
    "logreg": ("logreg", LogisticRegression(), 0.1),
}


def region():
    return blocks(12, 8, 9, 500)


def tall(scale=1):
    return blocks(10, 4, 10, 200, repeats=50 * scale)


def kept(data, keep):
    return Workload(data.pattern[keep], data.labels[keep], data.runs[keep])


def compare(job, data, model, peer, differ, *, fits=1, name=None, **options):
    """Return a row in which the peer needs `fits` times as many fits as there are folds."""
    trains, n_folds = data.runs != 0, int(data.runs.max()) + 1

    def first_fold():
        return clone(peer).fit(inputs[trains], data.labels[trains]).predict(inputs[~trains])

    inputs = data.pattern
    peer_seconds, theirs = timed(first_fold, 2)
    # The better of two calls leaves out imports and compiling, which have rows of their own.
    seconds, results = ours(data, model, 1 if fits > 1 else 2, **options)
    guesses, wanted = results.iterations[0].acts.argmax(axis=1), data.labels[~trains]
    if differ is None:
        accuracy, peers = np.mean(guesses == wanted), np.mean(theirs == wanted)
        agree(min(accuracy, peers), peers, len(wanted) ** -0.5)
    else:
        agree(np.mean(guesses != theirs), 0, differ)
    name, fits = name or f"`{type(peer).__name__}`", fits * n_folds
    return Row(job, name, fits * peer_seconds, seconds, 2, f"peer: 1 of {fits:,} fits, scaled")


def rows(shape, data, *models):
    return (compare(f"{shape}, {model}", data, *PEERS[model]) for model in models)


def bench_sizes():
    yield from rows("100 × 50", blocks(5, 2, 5, 50, repeats=2), "lda", "logreg")
    yield from rows("864 × 500", region(), "lda", "gnb", "svm", "logreg")
    yield from rows("300 × 200,000", blocks(10, 3, 5, 200_000, repeats=2), "lda", "gnb", "logreg")
    yield from rows("20,000 × 200", tall(), "ridge", "gnb", "logreg")
    peer = LinearDiscriminantAnalysis(solver="lsqr")
    yield compare("20,000 × 200, lda", tall(), "lda", peer, None)
    yield from rows("4,000 × 200", blocks(10, 4, 10, 200, repeats=10), "svm")


def bench_converged():
    peer, name = LogisticRegression(tol=1e-7, max_iter=1000), "`LogisticRegression(tol=1e-7)`"
    for shape, data in (
        ("864 × 500", region()),
        ("20,000 × 200", tall()),
        ("1,080 × 2,000, 60 classes,", blocks(6, 60, 1, 2000, repeats=3, signal=0.3)),
    ):
        data = replace(data, pattern=data.pattern.astype(np.float64))
        yield compare(f"{shape} in float64, logreg", data, "logreg", peer, 0.015, name=name)


def bench_designs():
    two = blocks(12, 2, 9, 2000, repeats=4, signal=0.05)
    yield from rows("864 × 2,000, 2 classes", two, "lda", "logreg")
    sixty = blocks(6, 60, 1, 2000, repeats=3, signal=0.3)
    yield from rows("1,080 × 2,000, 60 classes", sixty, "lda", "svm", "logreg")
    yield from rows("400 × 5,000, 2 runs", blocks(2, 4, 5, 5000, repeats=10), "lda")
    yield from rows("20,000 × 200, 2 runs", blocks(2, 4, 10, 200, repeats=250), "ridge")
    many = blocks(10, 60, 1, 200, repeats=33, signal=0.3)
    yield from rows("19,800 × 200, 60 classes", many, "ridge", "gnb", "logreg")
    yield from rows("800 × 5,000, 40 runs", blocks(40, 4, 5, 5000), "lda")
    data = blocks(10, 4, 5, 5000, repeats=5)
    place = np.arange(len(data.runs)) % 100
    yield from rows("775 × 5,000, unequal runs", kept(data, place < 100 - 5 * data.runs), "ridge")
    rare = kept(data, (data.labels < 2) | (place % 5 == 0))
    yield from rows("600 × 5,000, classes 5 to 1", rare, "svm")
    doubles = replace(data, pattern=data.pattern.astype(np.float64))
    yield from rows("1,000 × 5,000 in float64", doubles, "ridge")


def bench_pipelines():
    data, name = blocks(6, 4, 9, 5000, repeats=2), "scikit-learn pipeline"
    model = mvpa.pipeline("zscore", mvpa.step("pca", components=50), "svm")
    peer = make_pipeline(StandardScaler(), PCA(50, random_state=0), SVC(kernel="linear"))
    yield compare("432 × 5,000, z-score + PCA + svm", data, model, peer, None, name=name)
    model = mvpa.pipeline(mvpa.step("pca", components=20), "ridge")
    peer = make_pipeline(PCA(20, random_state=0), RidgeClassifier())
    larger = blocks(8, 4, 10, 3000, repeats=5)
    yield compare("1,600 × 3,000, PCA to 20 + ridge", larger, model, peer, None, name=name)
    model = mvpa.pipeline(mvpa.step("anova", k=mvpa.Tune([50, 200, 1000])), "ridge")
    peer = make_pipeline(SelectKBest(k=200), RidgeClassifier())
    job = "432 × 5,000, tuned ANOVA + ridge, 20 permutations"
    yield compare(job, data, model, peer, None, fits=21 * 16, name=name, permutations=20)
    model = mvpa.model("ridge", alpha=mvpa.Tune([1e4, 1e3, 1e2, 1e1, 1.0]))
    peer = RidgeClassifierCV([1e4, 1e3, 1e2, 1e1, 1.0])
    yield compare("432 × 5,000, tuned ridge", data, model, peer, None)
    yield compare("20,000 × 200, tuned ridge", tall(), model, peer, None)
    job = "432 × 5,000, tuned ridge, 1,000 permutations"
    yield compare(job, data, model, RidgeClassifier(), None, fits=1001 * 26, permutations=1000)
    for shape, data in (
        ("20,000 × 200", tall()),
        ("360 × 2,000, 60 classes", blocks(6, 60, 1, 2000, signal=0.3)),
    ):
        job = f"{shape}, lda, 1,000 permutations"
        yield compare(job, data, *PEERS["lda"], fits=1001, permutations=1000)


def lasso_rows(job, pattern, target):
    runs, model = np.arange(len(target)) // 1000, mvpa.model("lasso", alpha=0.05)

    def subject():
        return mvpa.Subject.from_arrays(pattern, regressors=target[:, None], runs=runs)

    peer, fitted = timed(lambda: Lasso(0.05).fit(pattern, target), 2)
    seconds, found = timed(lambda: mvpa.fit(subject(), model), 2)
    agree(np.abs(found.scratchpad["weights"][:, 0] - fitted.coef_).max(), 0, 0.01)
    yield Row(f"{job}, one fit", "`Lasso`", peer, seconds, 2)
    options = {"groups": runs, "cv": LeaveOneGroupOut(), "scoring": "neg_mean_squared_error"}
    peer, errors = timed(lambda: cross_val_score(Lasso(0.05), pattern, target, **options), 2)
    seconds, results = timed(lambda: mvpa.cross_validate(subject(), model, perfmet="mse"), 2)
    agree(results.total_perf, -errors.mean(), 0.01)
    yield Row(job, "`Lasso`", peer, seconds, 2)


def bench_lasso():
    rng = np.random.default_rng(0)
    pattern = rng.standard_normal((10_000, 1000), dtype=np.float32)
    for used in (1000, 30):
        target = pattern[:, :used] @ rng.standard_normal(used) + rng.standard_normal(10_000)
        job = f"10,000 × 1,000, lasso, {used:,} features matter"
        yield from lasso_rows(job, pattern, target.astype(np.float32))


def bench_cold():
    """Time a new interpreter, with its imports and nothing compiled."""
    setup = "import numpy as np; X = np.random.default_rng(0).standard_normal((480, 2000))\n"
    setup += "y, runs = np.arange(480) % 4, np.arange(480) // 40\n"
    subject = "mvpa.Subject.from_arrays(X, labels=y, runs=runs)"
    for model, module, name, settings in (
        ("lda", "linear_model", "RidgeClassifier", ""),
        ("logreg", "linear_model", "LogisticRegression", ""),
        ("svm", "svm", "SVC", "kernel='linear'"),
    ):
        code = f"from sklearn import model_selection as m, {module}\n"
        code += f"m.cross_val_score({module}.{name}({settings}), X, y, groups=runs, "
        code += "cv=m.LeaveOneGroupOut())"
        peer, _ = timed(lambda code=code: python(setup + code), 1)
        code = f"import mvpa; mvpa.cross_validate({subject}, {model!r})"
        with (
            tempfile.TemporaryDirectory() as cache,
            mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache),
        ):
            seconds, _ = timed(lambda code=code: python(setup + code), 1)
        yield Row(f"First call ever: 480 × 2,000, {model}", f"`{name}`", peer, seconds, 2)


def bench_growth():
    for what, small, large in (
        ("200 features, 20,000 to 200,000 samples", tall(), tall(10)),
        ("864 samples, 10,000 to 100,000 features", *(blocks(12, 8, 9, p) for p in (10**4, 10**5))),
    ):
        before, after = (ours(data, "lda", 2)[0] for data in (small, large))
        yield Row(f"Growth of lda: {what}", "15 × the smaller", 15 * before, after, 1)


def bench_memory():
    null = "permutations=20"
    for what, size, arguments in (
        ("100,000 × 200, logreg", (10, 4, 10, 200, 250), "'logreg'"),
        ("100,000 × 200, lda, 20 permutations", (10, 4, 10, 200, 250), f"'lda', {null}"),
        ("300 × 200,000, gnb", (10, 3, 5, 200_000, 2), "'gnb'"),
    ):
        code = "import mvpa; from benchmarks.workloads import blocks\n"
        code += f"subj = blocks(*{size[:-1]}, repeats={size[-1]}).subject()\n"
        peak = peak_megabytes(f"{code}mvpa.cross_validate(subj, {arguments}, n_jobs=32)")
        job = f"Peak memory: {what}, 32 workers"
        yield Row(job, "2 × data + 500 MB", 8 * np.prod(size) / 1e6 + 500, peak, 1, unit="MB")

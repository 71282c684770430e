"""Whole-brain searchlights. Our times include making the subject and the spheres."""

import os
import tempfile
import time
import warnings
from functools import partial
from unittest import mock

import nibabel
import numpy as np
from nilearn.decoding import SearchLight
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import mvpa
from benchmarks.brains import N_VOXELS, brain, some, study
from benchmarks.harness import Row, agree, peak_megabytes, python, timed

RADIUS = 9.0


class UnbiasedNB(GaussianNB):
    """Divides variances by n − 1, as our ``gnb`` and the Princeton toolbox do."""

    def fit(self, X, y):
        super().fit(X, y)
        self.var_ *= (self.class_count_ / (self.class_count_ - 1))[:, None]
        return self


def ours(model, repeats=1, length=1, **options):
    """Time a searchlight, once its kernels are compiled."""

    def run(**changes):
        subject = study(length).subject(mask=brain())
        return mvpa.searchlight(subject, model, radius=RADIUS, **options | changes)

    run(centres=some(40))
    return timed(run, repeats)


def nilearn_scores(subj, estimator, radius, centres, n_jobs=1):
    """Return nilearn's accuracies at some of a subject's voxels, and the time of its fit."""
    (pattern,), (regressors,) = subj.patterns.values(), subj.regressors.values()
    mask, chosen, used = pattern.mask, pattern.mask.narrowed(centres), regressors.codes >= 0
    volumes = np.zeros((*mask.data.shape, used.sum()), pattern.data.dtype)
    volumes[mask.data] = pattern.data[used].T
    image, folds = nibabel.Nifti1Image(volumes, mask.affine), LeaveOneGroupOut()
    light = SearchLight(mask.to_nifti(), chosen.to_nifti(), radius, estimator, n_jobs, cv=folds)
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        light.fit(image, regressors.codes[used], groups=subj.runs[used])
    return light.scores_[chosen.data], time.perf_counter() - start


def peer(estimator, count, length=1, n_jobs=1):
    """Return nilearn's time, scaled to the whole brain, and its scores at some centres.

    The time that it takes for a few centres is taken off first, and counted only once.
    """
    run = partial(nilearn_scores, study(length).subject(mask=brain()), estimator, RADIUS)
    fixed = min(run(some(4), n_jobs)[1] for _ in range(2))
    scores, seconds = run(some(count), n_jobs)
    return fixed + (seconds - fixed) * (N_VOXELS - 4) / (count - 4), scores


def same(results, scores, tolerance=0.002):
    agree(np.abs(results.scores[some(len(scores))] - scores).mean(), 0, tolerance)


def scaled(count):
    return f"peer: {count} centres, scaled"


def bench_gnb():
    theirs, scores = peer(UnbiasedNB(), 100)
    seconds, results = ours("gnb", 3)
    same(results, scores)
    yield Row("Betas, GNB searchlight", "nilearn, one core", theirs, seconds, 500, scaled(100))
    seconds, results = ours("gnb", permutations=23)
    same(results, scores)
    job, note = "Betas, GNB searchlight, 23 permutations", f"{scaled(100)}, × 24"
    yield Row(job, "nilearn, one core", 24 * theirs, seconds, 500, note)


def bench_linear():
    theirs, scores = peer(RidgeClassifier(), 100)
    for model, target in ("ridge", 200), ("lda", 80):
        seconds, results = ours(model, 2 if model == "ridge" else 1)
        if model == "ridge":
            same(results, scores)
        job = f"Betas, {model} searchlight"
        yield Row(job, "nilearn with ridge, one core", theirs, seconds, target, scaled(100))


def bench_svm():
    theirs, scores = peer(SVC(kernel="linear"), 100)
    seconds, results = ours("svm", centres=some(1 + 20 * 99))
    agree(np.abs(results.scores[::20] - scores).mean(), 0, 0.002)
    seconds *= N_VOXELS / len(results.scores)
    note = f"{scaled(100)}; ours: {len(results.scores):,}, scaled"
    yield Row("Betas, linear SVM searchlight", "nilearn, one core", theirs, seconds, 15, note)


def bench_permutations():
    theirs, scores = peer(RidgeClassifier(), 200, n_jobs=-1)
    for model, target, count in ("ridge", 10_000, N_VOXELS), ("lda", 2000, N_VOXELS // 16):
        seconds, results = ours(model, permutations=1000, centres=some(count))
        if model == "ridge":
            same(results, scores)
        job = f"Betas, {model} searchlight, 1,000 permutations, corrected"
        note = f"{scaled(200)}, × 1,001" + (count < N_VOXELS) * f"; ours: {count:,}, scaled"
        seconds *= N_VOXELS / count
        yield Row(job, "nilearn with ridge, all cores", 1001 * theirs, seconds, target, note)


def bench_volumes():
    theirs, scores = peer(RidgeClassifier(), 50, length=9)
    seconds, results = ours("ridge", length=9, centres=some(1 + 80 * 49))
    agree(np.abs(results.scores[::80] - scores).mean(), 0, 0.002)
    seconds *= N_VOXELS / len(results.scores)
    note = f"{scaled(50)}; ours: {len(results.scores):,}, scaled"
    yield Row("Volumes, ridge searchlight", "nilearn, one core", theirs, seconds, 2, note)


def bench_plain_loop():
    """Models that declare nothing for spheres; both sides have one core."""
    subj, scaler = study().subject(mask=brain()), mvpa.step("zscore")
    for name, model, estimator in (
        ("logreg", "logreg", LogisticRegression()),
        (
            "z-score + ridge",
            mvpa.pipeline(scaler, "ridge"),
            make_pipeline(StandardScaler(), RidgeClassifier()),
        ),
    ):
        theirs, scores = nilearn_scores(subj, estimator, RADIUS, some(40))[::-1]
        theirs -= nilearn_scores(subj, estimator, RADIUS, some(2))[1]
        seconds, results = ours(model, centres=some(40), n_jobs=1)
        agree(np.abs(results.scores - scores).mean(), 0, 0.005)
        yield Row(f"Betas, 40 spheres, {name}", "nilearn, less its set-up", theirs, seconds, 2)


def bench_regions():
    data, count = study(9), 100
    inside = {str(number): np.arange(N_VOXELS) // 200 == number for number in range(count)}
    folds = {"groups": data.runs, "cv": LeaveOneGroupOut()}
    theirs, scores = timed(
        lambda: cross_val_score(RidgeClassifier(), data.pattern[:, :200], data.labels, **folds)
    )
    seconds, results = timed(lambda: mvpa.regions(data.subject(), inside, "ridge"), 1)
    agree(results.scores[0], scores.mean(), 0.002)
    job, note = f"Volumes, ridge in {count} regions of 200 voxels", "peer: one region, scaled"
    yield Row(job, "`RidgeClassifier`", count * theirs, seconds, 2, note)


def bench_first_call():
    """Time a new interpreter, with its imports and nothing compiled."""
    setup = (
        "import nibabel, numpy as np; y, runs = np.arange(96) % 8, np.arange(96) // 8\n"
        "X = np.random.default_rng(0).standard_normal((5, 5, 5, 96))\n"
        "grid = np.diag([3.0, 3, 3, 1])\n"
        "mask = nibabel.Nifti1Image(np.ones((5, 5, 5)), grid)\n"
    )
    nilearn = (
        "from nilearn.decoding import SearchLight\n"
        "from sklearn import linear_model as l, model_selection as m\n"
        "light = SearchLight(mask, None, 9, l.RidgeClassifier(), cv=m.LeaveOneGroupOut())\n"
        "light.fit(nibabel.Nifti1Image(X, grid), y, groups=runs)"
    )
    theirs, _ = timed(lambda: python(setup + nilearn), 1)
    subject = "mvpa.Subject.from_arrays(X.reshape(-1, 96).T, labels=y, runs=runs, mask=mask)"
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        seconds, _ = timed(
            lambda: python(f"{setup}import mvpa; mvpa.searchlight({subject}, radius=9)"), 1
        )
    yield Row("First call ever: searchlight of 125 centres", "nilearn", theirs, seconds, 2)


def bench_growth():
    small, _ = ours("ridge", 2, centres=some(1000), permutations=400)
    for what, centres, permutations in ("centres", 10_000, 400), ("permutations", 1000, 4000):
        large, _ = ours("ridge", centres=some(centres), permutations=permutations)
        job, note = f"Ridge searchlight, 10× the {what}", "from 1,000 centres, 400 permutations"
        yield Row(job, "10× our smaller run", 10 * small, large, 0.9, note)


def bench_memory():
    setup = "import mvpa; from benchmarks.brains import brain, some, study\n"
    jobs = (
        ("Betas, ridge", 1, "'ridge', permutations=300, cluster_alpha=0.01"),
        ("Volumes, LDA", 9, "'lda', permutations=1000, centres=some(200), n_jobs=8"),
    )
    for name, length, arguments in jobs:
        code = f"s = study({length}).subject(mask=brain()); study.cache_clear()\n"
        peak = peak_megabytes(f"{setup}{code}mvpa.searchlight(s, {arguments}, radius={RADIUS})")
        limit = 2 * study(length).pattern.nbytes / 1e6 + 500
        job = f"{name} searchlight with permutations, peak memory"
        yield Row(job, "2× the data + 500 MB", limit, peak, 1, unit="MB")

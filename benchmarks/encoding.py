"""Encoding models, and many small folds. Our times include making the subject."""

from itertools import combinations

import numpy as np
from himalaya.kernel_ridge import solve_multiple_kernel_ridge_random_search
from himalaya.ridge import RidgeCV, solve_group_ridge_random_search
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV

import mvpa
from benchmarks.harness import Row, agree, peak_megabytes, timed

ALPHAS = np.logspace(7, -1, 20)


def voxels(n_samples, n_features, n_voxels, seed=0):
    """Return features whose power falls off as real ones' does, and voxels of mixed quality."""
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((n_samples, n_features), np.float32)
    features /= np.sqrt(np.arange(1, n_features + 1, dtype=np.float32))
    pattern = rng.standard_normal((n_samples, n_voxels), np.float32)
    for start in range(0, n_voxels, 2000):
        part = pattern[:, start : start + 2000]
        weights = rng.standard_normal((n_features, part.shape[1]), np.float32)
        part += features @ (weights * rng.uniform(0, 0.5, part.shape[1]).astype(np.float32))
    pattern.flags.writeable = False
    return features, pattern


def subject(features, pattern, n_runs=5):
    runs = np.arange(len(pattern)) * n_runs // len(pattern)
    return mvpa.Subject.from_arrays(pattern, regressors=features, runs=runs)


def distance(ours, theirs):
    """Return the typical voxel's relative difference; a near tie may choose another penalty."""
    return np.median(np.linalg.norm(ours - theirs, axis=0) / np.linalg.norm(theirs, axis=0))


def bench_ridge():
    features, pattern = voxels(3000, 1000, 10_000)
    model = mvpa.model("ridge", alpha=mvpa.Tune(ALPHAS, per_output=True))
    estimator = RidgeCV(ALPHAS, fit_intercept=True, cv=5)
    peer, _ = timed(lambda: estimator.fit(features, pattern), 1)
    ours, fitted = timed(lambda: mvpa.fit(subject(features, pattern), model, direction="encode"))
    agree(distance(fitted.scratchpad["weights"], estimator.coef_), 0, 1e-3)
    job = "Encoding: 3,000 × 1,000 features to 10,000 voxels, 20 alphas, 5 inner folds"
    yield Row(job, "himalaya `RidgeCV`", peer, ours, 3)


def bench_banded():
    features, pattern = voxels(1500, 400, 3000)
    spaces, shares = np.split(features, [100], axis=1), np.linspace(0.05, 0.95, 7)
    directions = np.column_stack([shares, 1 - shares])
    values = [tuple(alpha / direction) for direction in directions for alpha in ALPHAS[2:12]]
    model = mvpa.model("banded_ridge", spaces=[100, 300], alpha=mvpa.Tune(values, per_output=True))
    options = {"alphas": ALPHAS[2:12], "fit_intercept": True, "return_weights": True}
    peer, (_, weights, *_) = timed(
        lambda: solve_group_ridge_random_search(
            spaces, pattern, directions, progress_bar=False, **options
        ),
        1,
    )
    ours, fitted = timed(lambda: mvpa.fit(subject(features, pattern), model, direction="encode"))
    agree(distance(fitted.scratchpad["weights"], weights), 0, 1e-3)
    job = "Banded ridge: 1,500 × (100 + 300) features to 3,000 voxels, 70 penalties"
    yield Row(job, "himalaya's group ridge", peer, ours, 2)


def bench_wide_banded():
    features, pattern = voxels(200, 4000, 500)
    spaces, shares = np.split(features, [1000], axis=1), np.linspace(0.05, 0.95, 7)
    directions, alphas = np.column_stack([shares, 1 - shares]), np.logspace(3, -1, 10)
    values = [tuple(alpha / direction) for direction in directions for alpha in alphas]
    model = mvpa.model(
        "banded_ridge", spaces=[1000, 3000], alpha=mvpa.Tune(values, per_output=True)
    )
    options = {"alphas": alphas, "fit_intercept": True, "return_weights": "dual"}

    def theirs():
        kernels = np.array([space @ space.T for space in spaces])
        deltas, dual, *_ = solve_multiple_kernel_ridge_random_search(
            kernels, pattern, directions, progress_bar=False, **options
        )
        dual = dual - dual.mean(axis=0)
        return np.vstack([x.T @ dual * np.exp(d) for x, d in zip(spaces, deltas, strict=True)])

    peer, weights = timed(theirs)
    ours, fitted = timed(lambda: mvpa.fit(subject(features, pattern), model, direction="encode"))
    agree(distance(fitted.scratchpad["weights"], weights), 0, 1e-2)
    job = "Banded ridge: 200 × (1,000 + 3,000) features to 500 voxels, 70 penalties"
    yield Row(job, "himalaya's multiple-kernel ridge", peer, ours, 2)


def bench_permutations():
    features, pattern = voxels(600, 20, 2000)
    estimator = RidgeCV(np.logspace(6, -2, 17), fit_intercept=True, cv=5)
    peer, _ = timed(lambda: estimator.fit(features[100:], pattern[100:]).predict(features[:100]))
    subj = subject(features, pattern, 6)
    ours, _ = timed(lambda: mvpa.cross_validate(subj, direction="encode", permutations=99), 1)
    job = "Encoding: 600 × 20 features to 2,000 voxels, 6 runs, tuned, 99 permutations"
    yield Row(job, "himalaya `RidgeCV`", 600 * peer, ours, 2, "peer: 600 × one fold")


def matches(estimator, inputs, targets, pairs):
    """Return the leave-two-out match by cosine, from a plain loop."""
    right = 0
    for pair in pairs:
        train = np.delete(np.arange(len(inputs)), pair)
        acts = estimator.fit(inputs[train], targets[train]).predict(inputs[pair])
        a, b = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (acts, targets[pair]))
        right += (a[0] - a[1]) @ (b[0] - b[1]) > 0
    return right / len(pairs)


def bench_leave_two_out():
    """The shape of one subject of Mitchell et al. (2008)."""
    features, pattern = (array.astype(np.float64) for array in voxels(60, 218, 500))
    pairs = [list(pair) for pair in combinations(range(60), 2)]

    def ours(model, direction, repeats=3):
        def job():
            subj = mvpa.Subject.from_arrays(pattern, regressors=features, items=np.arange(60))
            options = {"folds": mvpa.folds.leave_two_out(subj), "perfmet": "match"}
            return mvpa.cross_validate(subj, model, direction=direction, **options)

        return timed(job, repeats)

    for direction, arrays in (("encode", (features, pattern)), ("decode", (pattern, features))):
        peer, score = timed(lambda arrays=arrays: matches(Ridge(), *arrays, pairs), 1)
        seconds, results = ours(mvpa.model("ridge", alpha=1.0), direction)
        agree(results.total_perf, score, 1e-9)
        job = f"1,770 leave-two-out folds, ridge, {direction}"
        yield Row(job, "a loop over `Ridge`", peer, seconds, 10)
    search = GridSearchCV(Ridge(), {"alpha": np.logspace(5, -3, 17)})
    peer, _ = timed(lambda: matches(search, pattern, features, pairs[:10]), 1)
    seconds, _ = ours("ridge", "decode", 1)
    job = "1,770 leave-two-out folds, ridge tuned in each, decode"
    yield Row(job, "a loop over `GridSearchCV`", 177 * peer, seconds, 10, "peer: 177 × 10 folds")


def bench_memory():
    n, k, v = 1000, 200, 100_000
    setup = "import mvpa; from benchmarks.encoding import subject, voxels\n"
    setup += f"subj = subject(*voxels({n}, {k}, {v}))\n"
    for call, results in (("fit", 4 * k * v), ("cross_validate", 4 * n * v)):
        peak = peak_megabytes(f"{setup}mvpa.{call}(subj, direction='encode')")
        job = f"Peak memory: 1,000 × 200 features to 100,000 voxels, `{call}`"
        limit = (2 * 4 * n * v + results) / 1e6 + 500
        yield Row(job, "2 × data + results + 500 MB", limit, peak, 1, unit="MB")

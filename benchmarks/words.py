"""The lasso's path, and word decoding."""

import numpy as np

import mvpa
from benchmarks.harness import Row, agree, timed

N_TRAIN, N_TARGETS, PEER_TARGETS = 300, 218, 12


def semantic(n_samples, n_voxels, n_targets):
    """Standardised targets, each of 20 voxels and as much noise."""
    rng = np.random.default_rng(0)
    pattern = rng.standard_normal((n_samples, n_voxels), dtype=np.float32)
    voxels = rng.integers(n_voxels, size=(n_targets, 20))
    targets = (pattern[:, voxels] * rng.standard_normal(voxels.shape)).sum(axis=2)
    targets = targets / targets.std(axis=0) + rng.standard_normal(targets.shape)
    return pattern, (targets / targets.std(axis=0)).astype(np.float32)


def bench_lasso():
    from celer import celer_path

    pattern, targets = semantic(N_TRAIN + 60, 21_764, N_TARGETS)
    inputs, wanted = (array - array[:N_TRAIN].mean(axis=0) for array in (pattern, targets))
    largest = np.abs(inputs[:N_TRAIN].T @ wanted[:N_TRAIN]).max() / N_TRAIN
    alphas = (largest * 0.8 ** np.arange(15)).astype(np.float32)
    split = np.where(np.arange(len(pattern)) < N_TRAIN, 1, 2)
    model = mvpa.model("lasso", alpha=mvpa.Tune(alphas.tolist(), folds=split, perfmet="mse"))

    def ours(n_targets):
        return mvpa.fit(mvpa.Subject.from_arrays(pattern, regressors=targets[:, :n_targets]), model)

    def peer():
        columns = np.ascontiguousarray(wanted[:N_TRAIN, :PEER_TARGETS].T)
        return [celer_path(by_column, y, "lasso", alphas=alphas, tol=1e-4)[1] for y in columns]

    by_column = np.asfortranarray(inputs[:N_TRAIN])
    peer_seconds, weights = timed(peer, 2)
    errors = inputs[N_TRAIN:] @ np.array(weights) - wanted[N_TRAIN:, :PEER_TARGETS].T[:, :, None]
    curve = ours(PEER_TARGETS).curves["alpha"].scores
    agree(np.abs(curve - (errors**2).mean(axis=(0, 1))).max(), 0, 1e-3)
    seconds, _ = timed(lambda: ours(N_TARGETS), 2)
    yield Row(
        "Lasso: 300 × 21,764 to 218 targets, 15 alphas",
        "celer",
        peer_seconds * N_TARGETS / PEER_TARGETS,
        seconds,
        4,
        f"peer: {PEER_TARGETS} targets, scaled; ours also scores each alpha and refits the best",
    )


def bench_small_lasso():
    from sklearn.linear_model import Lasso
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    pattern, targets = semantic(60, 500, N_TARGETS)
    runs = np.arange(60) % 5
    peer, acts = timed(
        lambda: cross_val_predict(Lasso(0.05), pattern, targets, cv=PredefinedSplit(runs)), 2
    )

    def ours():
        subj = mvpa.Subject.from_arrays(pattern, regressors=targets, selectors={"fold": runs})
        return mvpa.cross_validate(
            subj, mvpa.model("lasso", alpha=0.05), folds="fold", perfmet="mse"
        )

    seconds, results = timed(ours)
    agree(results.total_perf, np.mean((acts - targets) ** 2), 1e-3)
    yield Row("Lasso: 60 × 500 to 218 targets, 5 folds", "`Lasso`", peer, seconds, 2)

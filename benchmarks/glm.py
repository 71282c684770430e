"""The Poisson GLM. Our times include making the subject."""

from functools import partial

import numpy as np
from sklearn.linear_model import PoissonRegressor

import mvpa
from benchmarks.harness import Row, agree, timed

STRENGTHS = 2.0 ** np.arange(10, -1, -1)
PEER = "`PoissonRegressor`, Newton-Cholesky"


def recording(n_bins=28_800, lags=100, n_cells=1, seed=0):
    """Binary noise upsampled fivefold, and cells with smooth biphasic filters."""
    rng = np.random.default_rng(seed)
    stimulus = mvpa.features.upsample(rng.choice([-0.5, 0.5], n_bins // 5), 5)
    design = mvpa.features.lagged(stimulus, lags)
    time = np.linspace(0, 1, lags)[:, None] * rng.uniform(0.8, 1.2, n_cells)
    filters = np.sin(3 * np.pi * time) * np.exp(-4 * time)
    drive = design @ filters
    return design, rng.poisson(0.04 * np.exp(drive / drive.std(axis=0)))


def peer_path(design, counts, strengths):
    # scikit-learn averages the loss over samples, where the GLM sums it.
    peer = PoissonRegressor(solver="newton-cholesky", warm_start=True)
    fits = (peer.set_params(alpha=s / len(design)).fit(design, counts) for s in strengths)
    return np.array([fit.coef_.copy() for fit in fits])


def our_path(design, counts, strengths):
    subj = mvpa.Subject.from_arrays(counts, regressors=design)
    return mvpa.glm.filter_path(subj, "glm", strengths).weights["weights"]


def row(job, design, counts, strengths, target):
    peer, theirs = timed(lambda: [peer_path(design, y, strengths) for y in counts.T], 2)
    seconds, ours = timed(lambda: our_path(design, counts, strengths), 5)
    agree(np.abs(ours - np.stack(theirs, axis=-1)).max(), 0, 5e-3)
    return Row(job, f"{PEER}, warm", peer, seconds, target)


def bench_poisson():
    yield row("Poisson GLM: 28,800 × 100 lags, 11 ridge strengths", *recording(), STRENGTHS, 8)
    yield row("Poisson GLM: 3,000 × 20, 11 strengths", *recording(3000, 20), STRENGTHS, 2)
    many = recording(100_000, 50, n_cells=8)
    yield row("Poisson GLM: 100,000 × 50, 8 cells, one strength", *many, [10.0], 2)


def bench_many_columns():
    """Independent columns suit L-BFGS, the quickest of the peer's solvers here."""
    for n, p in (500, 2000), (5000, 1000):
        rng = np.random.default_rng(0)
        design = rng.standard_normal((n, p))
        counts = rng.poisson(np.exp(design @ rng.standard_normal(p) / (2 * p**0.5) - 1))
        estimator = PoissonRegressor(alpha=10 / n, tol=1e-6, max_iter=1000)
        peer, theirs = timed(partial(estimator.fit, design, counts))
        seconds, ours = timed(partial(our_path, design, counts[:, None], [10.0]))
        agree(np.abs(ours.ravel() - theirs.coef_).max(), 0, 1e-3)
        job = f"Poisson GLM: {n:,} × {p:,} independent columns, one strength"
        yield Row(job, "`PoissonRegressor`, L-BFGS", peer, seconds, 2)

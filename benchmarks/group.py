"""Group inference on 20 subjects' smooth maps of about 40,000 voxels."""

from functools import cache

import numpy as np
from scipy import ndimage, stats

import mvpa
from benchmarks.harness import Row, agree, timed

FLIPS = 2000


@cache
def brain():
    """An ellipsoid of about 40,000 voxels of 3 mm."""
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in (42, 50, 39)), indexing="ij")
    return mvpa.Mask(x**2 + y**2 + z**2 <= 1, np.diag([3.0, 3, 3, 1]))


@cache
def maps():
    noise = np.random.default_rng(0).standard_normal((20, *brain().data.shape))
    volumes = ndimage.gaussian_filter(noise, (0, 1.5, 1.5, 1.5))
    volumes[:, 10:15, 20:25, 15:20] += 0.15
    return volumes[:, brain().data]


def ours(correction):
    options = {"chance": 0, "mask": brain(), "correction": correction, "permutations": FLIPS}
    return timed(lambda: mvpa.group.sign_flip(maps(), **options), 2)


def bench_sign_flip():
    from nilearn.maskers import NiftiMasker
    from nilearn.mass_univariate import permuted_ols

    masker = NiftiMasker(brain().to_nifti()).fit()

    def peer(flips, **options):
        options |= {"n_perm": flips, "two_sided_test": False, "random_state": 0, "n_jobs": -1}
        return permuted_ols(np.ones((20, 1)), maps(), masker=masker, **options)

    # Its worker processes start before the clock does.
    peer(4)
    for correction, flips, options in (
        ("max", FLIPS, {}),
        ("cluster", 400, {"threshold": 0.001}),
        ("tfce", 40, {"tfce": True}),
    ):
        theirs, answer = timed(lambda: peer(flips, **options), 1)  # noqa: B023
        seconds, results = ours(correction)
        agree(np.abs(results.t - answer["t"][0]).max(), 0, 1e-6)
        if correction == "tfce":
            agree(np.corrcoef(results.tfce, answer["tfce"][0])[0, 1], 1, 0.001)
        else:
            p = 10 ** -answer["logp_max_t" if correction == "max" else "logp_max_mass"][0]
            agree(np.abs(results.p_corrected - p).max(), 0, 0.1)
        note = "" if flips == FLIPS else f"peer: scaled from {flips} flips"
        job = f"Group of 20 maps, {FLIPS:,} sign flips, {correction}"
        yield Row(job, "nilearn `permuted_ols`", theirs * FLIPS / flips, seconds, 2, note)


def bench_intervals():
    part, options = maps()[:, :2000], {"n_resamples": 2000, "method": "percentile", "rng": 0}
    theirs, answer = timed(lambda: stats.bootstrap([part], np.mean, batch=100, **options), 1)
    seconds, results = timed(lambda: mvpa.group.bootstrap(maps()), 2)
    agree(np.abs(results.low[:2000] - answer.confidence_interval.low).max(), 0, 1e-9)
    theirs *= brain().n_voxels / 2000
    job, note = "Group of 20 maps, bootstrap intervals", "peer: scaled from 2,000 voxels"
    yield Row(job, "SciPy `bootstrap`", theirs, seconds, 2, note)


def bench_exact():
    scores, options = maps()[:13, :100], {"permutation_type": "samples", "alternative": "greater"}
    theirs, answer = timed(lambda: stats.permutation_test([scores], np.mean, **options))
    seconds, results = timed(lambda: mvpa.group.sign_flip(scores, chance=0))
    agree(np.abs(results.p - answer.pvalue).max(), 0, 2**-13)
    yield Row(
        "13 subjects × 100 regions, all flips", "SciPy `permutation_test`", theirs, seconds, 2
    )


def bench_prevalence():
    rng, drawn = np.random.default_rng(0), 1000
    scores = rng.standard_normal((20, 40_000), np.float32)
    nulls = rng.standard_normal((20, 100, 40_000), np.float32)
    scores[:, 0] = 0.3
    every = np.concatenate([scores[:, None], nulls], axis=1)
    picks = rng.integers(101, size=(drawn, 20))
    theirs, maxima = timed(lambda: [every[range(20), pick].min(axis=0).max() for pick in picks], 1)
    seconds, results = timed(lambda: mvpa.group.prevalence(scores, nulls=nulls), 2)
    agree(results.p_corrected[0], np.mean(np.array(maxima) >= 0.3), 0.05)
    job, note = "Prevalence: 20 maps, 10,000 permutations", "peer: scaled from 1,000"
    yield Row(job, "a NumPy loop", 10 * theirs, seconds, 2, note)

"""Measure the family-wise error of groups, regions and RSA: ``python -m checks.group_errors [N]``.

Each of N studies (1,000 by default) is spatially smooth noise in a small cube. The check fails if
more than 6.7% of them have any corrected p ≤ 0.05.
"""

import sys
import warnings

import numpy as np
from scipy import ndimage

import mvpa

SIDE, SUBJECTS, KEPT, LIMIT = 5, 12, 4, 0.067
AFFINE = np.diag([3.0, 3, 3, 1])
CUBE = mvpa.Mask(np.ones((SIDE,) * 3, bool), AFFINE)


def noise_subject(rng, n_studies, n_runs, n_conditions, repeats):
    """Lay the studies' cubes in a row, too far apart to share a sphere."""
    per_run = n_conditions * repeats
    white = rng.standard_normal((n_runs, per_run, n_studies, *CUBE.data.shape), dtype=np.float32)
    for trial in range(1, per_run):
        white[:, trial] += 0.3 * white[:, trial - 1]
    pattern = ndimage.gaussian_filter(white, 0.8, axes=(3, 4, 5)).reshape(n_runs * per_run, -1)
    inside = np.tile(np.pad(CUBE.data, [(0, 1), (0, 0), (0, 0)]), (n_studies, 1, 1))
    return mvpa.Subject.from_arrays(
        pattern,
        labels=np.concatenate([rng.permutation(per_run) % n_conditions for _ in range(n_runs)]),
        runs=np.arange(len(pattern)) // per_run,
        blocks=np.arange(len(pattern)),
        mask=mvpa.Mask(inside, AFFINE),
    )


def groups(name, each, n_studies):
    """Test every study's part of the subjects' maps."""
    scores = np.array([maps.scores for maps in each]).reshape(SUBJECTS, n_studies, -1)
    studies = list(enumerate(scores.swapaxes(0, 1)))
    options = {"chance": each[0].chance, "mask": CUBE, "permutations": 199, "cluster_alpha": 0.01}
    for correction in ("max", "cluster", "tfce"):
        tests = (
            mvpa.group.sign_flip(study, correction=correction, seed=seed, n_jobs=1, **options)
            for seed, study in studies
        )
        yield f"{name}, sign flips, {correction}", [test.p_corrected.min() for test in tests]
    nulls = np.array([maps.null_maps for maps in each]).reshape(SUBJECTS, KEPT, n_studies, -1)
    tests = (
        mvpa.group.prevalence(study, nulls=nulls[:, :, seed], permutations=199, seed=seed)
        for seed, study in studies
    )
    yield f"{name}, prevalence", [test.p_corrected.min() for test in tests]


def accuracy_maps(n):
    rng, options = (
        np.random.default_rng(0),
        {"radius": 4.5, "permutations": KEPT, "keep_null": KEPT},
    )
    subjects = (noise_subject(rng, n, 4, 2, 3) for _ in range(SUBJECTS))
    each = [mvpa.searchlight(subj, "gnb", seed=s, **options) for s, subj in enumerate(subjects)]
    yield from groups("Accuracy maps", each, n)


def rsa_maps(n):
    rng, options = (
        np.random.default_rng(1),
        {"radius": 4.5, "permutations": KEPT, "keep_null": KEPT},
    )
    model = mvpa.rsa.from_features(rng.standard_normal((8, 3)), range(8))
    subjects = (noise_subject(rng, n, 4, 8, 1) for _ in range(SUBJECTS))
    each = [mvpa.rsa.searchlight(subj, model, seed=s, **options) for s, subj in enumerate(subjects)]
    yield from groups("RSA maps", each, n)

    options = {"radius": 4.5, "permutations": 99, "cluster_alpha": 0.01, "n_jobs": 1}
    each = [
        mvpa.rsa.searchlight(noise_subject(rng, 1, 4, 8, 1), model, seed=seed, **options)
        for seed in range(n)
    ]
    yield "One subject's RSA map, max", [maps.p_corrected.min() for maps in each]
    yield "One subject's RSA map, cluster", [maps.p_cluster.min() for maps in each]


def regions(n):
    rng = np.random.default_rng(2)
    masks = list(np.searchsorted([5, 20, 60], np.arange(SIDE**3)) == np.arange(4)[:, None])
    each = (
        mvpa.regions(noise_subject(rng, 1, 4, 2, 6), masks, "ridge", permutations=99, seed=seed)
        for seed in range(n)
    )
    yield "One subject's four regions", [results.p_corrected.min() for results in each]


def main(n=1000, parts=(accuracy_maps, rsa_maps, regions)):
    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
    worst = 0
    for name, least in (row for part in parts for row in part(n)):
        rate = np.mean(np.array(least) <= 0.05)
        print(f"| {name} | {rate:.1%} |", flush=True)
        worst = max(worst, rate)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""How often noise passes an encoding model's tests of each voxel. Both should be at most 5%.

Each voxel is tuned on its own, so one study serves for several independent families of voxels.
"""

import warnings

import numpy as np
from scipy import signal, stats

import mvpa
from mvpa.validation.null import scrambled_scores
from mvpa.validation.problem import pose
from mvpa.validation.tuning import Tuner

N_STUDIES, N_FAMILIES, N_VOXELS = 150, 20, 30
SIZE = N_FAMILIES * N_VOXELS


def time_series(rng):
    """One slow recording, cut into three runs. The voxels of a family are correlated."""

    def smooth(columns):
        return signal.lfilter([1], [1, -0.7], rng.normal(size=(120, columns)), axis=0)

    bold = smooth(SIZE) + smooth(N_FAMILIES).repeat(N_VOXELS, axis=1) + 1000
    return mvpa.Subject.from_arrays(bold, regressors=smooth(4), runs=np.arange(120) // 40)


def repeated_stimuli(rng):
    """Voxels respond to each stimulus reliably, but not by way of its features."""
    items = np.concatenate([rng.permutation(20) for _ in range(2)])
    bold = rng.normal(size=(20, SIZE))[items] + rng.normal(size=(40, SIZE))
    features = rng.normal(size=(20, 4))[items]
    return mvpa.Subject.from_arrays(
        bold, regressors=features, runs=np.arange(40) // 20, items=items
    )


def rates(subj, seed):
    """Return the shares of voxels and of families with p ≤ 0.05, and the mean R²."""
    problem = pose(subj, None, direction="encode", seed=seed, n_jobs=1)
    each = scrambled_scores(Tuner.of(problem), problem.source(), problem.scrambles(None), 19)
    scores = np.array([first.outputs[0] for first, *_ in each]).reshape(20, N_FAMILIES, N_VOXELS)
    # With 19 scrambles, p is 0.05 where the truth beats them all.
    true, best = scores[0], scores[1:].max(axis=0) + 1e-9
    return np.mean(true > best), np.mean(true.max(axis=1) > best.max(axis=1)), true.mean()


def main():
    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
    failed = False
    for design in (time_series, repeated_stimuli):
        rows = [rates(design(np.random.default_rng(seed)), seed) for seed in range(N_STUDIES)]
        (voxels, families, r2), error = np.mean(rows, axis=0), stats.sem(rows)[1]
        print(
            f"{design.__name__}: voxels {voxels:.1%}, family-wise {families:.1%} ± {error:.1%}, "
            f"R² {r2:.3f}"
        )
        failed |= max(voxels, families) > 0.062 or r2 > 0
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()

"""How often noise passes an encoding model's tests of each voxel. Both should be at most 5%."""

import warnings

import numpy as np
from scipy import signal, stats

import mvpa

N_STUDIES, N_VOXELS = 200, 30


def time_series(rng):
    def smooth(columns):
        return signal.lfilter([1], [1, -0.7], rng.normal(size=(120, columns)), axis=0)

    bold = smooth(N_VOXELS) + smooth(1) + 1000
    return mvpa.Subject.from_arrays(bold, regressors=smooth(4), runs=np.arange(120) // 40)


def repeated_stimuli(rng):
    """Voxels respond to each stimulus reliably, but not by way of its features."""
    items = np.concatenate([rng.permutation(20) for _ in range(2)])
    bold = rng.normal(size=(20, N_VOXELS))[items] + rng.normal(size=(40, N_VOXELS))
    features = rng.normal(size=(20, 4))[items]
    return mvpa.Subject.from_arrays(
        bold, regressors=features, runs=np.arange(40) // 20, items=items
    )


def main():
    warnings.simplefilter("ignore", mvpa.AnalysisWarning)
    failed = False
    for design in (time_series, repeated_stimuli):
        rows = []
        for seed in range(N_STUDIES):
            subj = design(np.random.default_rng(seed))
            found = mvpa.cross_validate(subj, direction="encode", permutations=19, seed=seed)
            passed = np.mean(found.output_p <= 0.05), found.output_p_corrected.min() <= 0.05
            rows.append((*passed, found.total_perf))
        voxels, studies, r2 = np.mean(rows, axis=0)
        print(f"{design.__name__}: voxels {voxels:.1%}, family-wise {studies:.1%}, R² {r2:.3f}")
        most = stats.binom.ppf(0.995, N_STUDIES, 0.05) / N_STUDIES
        failed |= max(voxels, studies) > most or r2 > 0
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()

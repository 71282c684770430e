"""Preparing a subject: betas, filtering, averaging, smoothing and designs."""

from dataclasses import replace

import numpy as np
import pandas as pd

import mvpa
from benchmarks.harness import Row, agree, timed


def one_run():
    """240 volumes of 40,000 voxels, with 60 trials and 6 confounds."""
    rng = np.random.default_rng(0)
    mask = mvpa.Mask(np.ones((40, 40, 25)), np.diag([3.0, 3.0, 3.0, 1.0]))
    data = 1000 + 10 * rng.standard_normal((240, mask.n_voxels), dtype=np.float32)
    subj = mvpa.Subject.from_arrays(data, labels=["a", "b"] * 120, mask=mask, tr=2.0)
    events = mvpa.Events(
        np.zeros(60, int), 7.5 * np.arange(60), np.ones(60), np.array(["a", "b"] * 30)
    )
    confounds = mvpa.Regressors(rng.standard_normal((240, 6)), kind="confounds")
    return replace(subj, events=events).add("confounds", confounds), data, mask


def bench_lss():
    from nilearn.glm.first_level import FirstLevelModel

    subj, data, mask = one_run()
    subj, image = subj.remove("confounds"), mask.to_nifti(data)
    options = {
        "hrf_model": "spm",
        "high_pass": 1 / 128,
        "noise_model": "ols",
        "signal_scaling": False,
    }

    def one_trial():
        names = ["it"] + ["other"] * 59
        events = pd.DataFrame({"onset": subj.events.onsets, "duration": 1.0, "trial_type": names})
        model = FirstLevelModel(t_r=2.0, mask_img=mask.to_nifti(), **options).fit(image, events)
        return model.compute_contrast("it", output_type="effect_size").get_fdata().ravel()

    peer, theirs = timed(one_trial, 2)
    seconds, betas = timed(lambda: mvpa.trial_betas(subj))
    agree(np.abs(betas.patterns["pattern"].data[0] - theirs).max(), 0, 0.01)
    job = "LSS betas: 60 trials, 240 × 40,000"
    yield Row(job, "nilearn `FirstLevelModel`", 60 * peer, seconds, 20, "peer: 60 × one trial")


def bench_clean():
    from nilearn import image, signal

    subj, data, mask = one_run()
    confounds, volumes = subj.regressors["confounds"].data, mask.to_nifti(data)
    peer, theirs = timed(lambda: signal.clean(data, confounds=confounds, standardize=None))
    seconds, cleaned = timed(lambda: mvpa.regress_confounds(subj))
    agree(np.abs(cleaned.patterns["pattern"].data - theirs).max(), 0, 0.01)
    yield Row("Confound regression, 240 × 40,000", "nilearn `signal.clean`", peer, seconds, 2)
    peer, _ = timed(lambda: image.smooth_img(volumes, 6))
    seconds, _ = timed(lambda: mvpa.smooth(subj, 6))
    yield Row("Smoothing, 240 × 40,000", "nilearn `smooth_img`", peer, seconds, 2)


def bench_smooth_brains():
    from nilearn import image

    rng = np.random.default_rng(0)
    for size, shape, n in ((2, (91, 109, 91), 40), (1, (180, 216, 180), 4)):
        axes = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
        mask = mvpa.Mask(sum(axis**2 for axis in axes) < 0.65, np.diag([size, size, size, 1]))
        data = rng.standard_normal((n, mask.n_voxels), dtype=np.float32)
        subj, volumes = mvpa.Subject.from_arrays(data, mask=mask), mask.to_nifti(data)
        peer, theirs = timed(lambda volumes=volumes: image.smooth_img(volumes, 6), 2)
        seconds, ours = timed(lambda subj=subj: mvpa.smooth(subj, 6))
        middle = tuple(side // 2 for side in shape)
        ours = mask.to_nifti(ours.patterns["pattern"].data[0])
        agree(ours.dataobj[middle], theirs.dataobj[middle][0], 1e-5)
        yield Row(f"Smoothing, {n} brains at {size} mm", "nilearn `smooth_img`", peer, seconds, 2)


def _time_series(name, lengths, n_voxels, dtype):
    from nilearn import signal

    runs = np.repeat(range(len(lengths)), lengths)
    data = (1000 + np.random.default_rng(0).standard_normal((len(runs), n_voxels))).astype(dtype)
    blocks = np.arange(len(runs)) // 10
    subj = mvpa.Subject.from_arrays(data, labels=blocks % 3, runs=runs, tr=2.0)
    parts = np.split(data, np.cumsum(lengths)[:-1])
    jobs = {
        "Detrend and z-score": (
            "nilearn `signal.clean`",
            lambda: np.vstack([signal.clean(part, standardize="zscore_sample") for part in parts]),
            lambda: mvpa.zscore_runs(mvpa.detrend_runs(subj)),
        ),
        "Average blocks": (
            "pandas `groupby`",
            lambda: pd.DataFrame(data, copy=False).groupby(blocks).mean().to_numpy(),
            lambda: mvpa.average_blocks(subj),
        ),
    }
    for job, (who, theirs, ours) in jobs.items():
        (peer, expected), (seconds, prepared) = timed(theirs), timed(ours)
        agree(np.abs(prepared.patterns["pattern"].data - expected).max(), 0, 0.01)
        yield Row(f"{job}, {name}", who, peer, seconds, 2)


def bench_time_series():
    yield from _time_series("20,000 × 200", [2000] * 10, 200, "f4")
    yield from _time_series("300 × 200,000, 2 runs", [150] * 2, 200_000, "f4")
    yield from _time_series("1,600 × 5,000, 40 runs", [40] * 40, 5000, "f4")
    yield from _time_series(
        "600 × 20,000 in float64, unequal runs", [60, 300, 100, 140], 20_000, "f8"
    )


def bench_convolve():
    from nilearn.glm.first_level import make_first_level_design_matrix

    subj = one_run()[0].remove("confounds")
    events = {"onset": subj.events.onsets, "duration": 1.0, "trial_type": subj.events.conditions}
    times, table = 2.0 * np.arange(subj.n_samples), pd.DataFrame(events)
    peer, theirs = timed(lambda: make_first_level_design_matrix(times, table, "spm", None))
    seconds, ours = timed(lambda: mvpa.convolve_events(subj))
    agree(np.abs(ours.regressors["conditions"].data - theirs[["a", "b"]].to_numpy()).max(), 0, 1e-9)
    yield Row("Convolve 60 events", "nilearn's design matrix", peer, seconds, 2)

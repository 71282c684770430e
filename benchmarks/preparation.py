"""Trial betas, confound regression and smoothing."""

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

"""Preparation that needs time or space, against nilearn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from nilearn import image, signal
from nilearn.glm.first_level import make_first_level_design_matrix, run_glm

import mvpa

TR, VOLUMES = 2.0, 120
RNG = np.random.default_rng(0)
X = 1000 + 10 * RNG.standard_normal((VOLUMES, 6))
MOTION = RNG.standard_normal((VOLUMES, 3)).cumsum(axis=0)
TABLE = pd.DataFrame(
    {
        "onset": np.arange(30) * 7.0 + RNG.random(30),
        "duration": 1.5,
        "trial_type": ["a", "b", "c"] * 10,
    }
)


def subject(table=TABLE, pattern=X, **options):
    subj = mvpa.Subject.from_arrays(pattern, labels=["a", "b", "c"] * 40, tr=TR, **options)
    columns = (
        table[name].to_numpy(kind) for name, kind in zip(table, (float, float, str), strict=True)
    )
    subj = replace(subj, events=mvpa.Events(np.zeros(len(table), int), *columns))
    return subj.add("confounds", mvpa.Regressors(MOTION, kind="confounds"))


def values(subj):
    return subj.patterns["pattern"].data


def design(names):
    times, table = np.arange(VOLUMES) * TR, TABLE.assign(trial_type=names)
    return make_first_level_design_matrix(times, table, "spm", high_pass=1 / 128, add_regs=MOTION)


def nilearn_beta(names, name, kept=slice(None)):
    matrix = design(names)
    (fit,) = run_glm(X[kept], matrix.to_numpy()[kept], noise_model="ols")[1].values()
    return fit.theta[matrix.columns.get_loc(name)]


@pytest.mark.parametrize(
    ("options", "others"),
    [
        ({"method": "lsa"}, [f"t{i}" for i in range(30)]),
        ({}, ["other"] * 30),
        ({"others": "by_condition"}, list(TABLE.trial_type)),
    ],
)
def test_trial_betas_are_nilearns(options, others):
    kept = np.arange(VOLUMES) % 17 > 0
    betas = mvpa.trial_betas(subject(selectors={"censored": ~kept}), **options)
    assert betas.regressors["conditions"].codes.tolist() == [0, 1, 2] * 10
    for trial in (0, 13, 29):
        names = [*others[:trial], "it", *others[trial + 1 :]]
        np.testing.assert_allclose(values(betas)[trial], nilearn_beta(names, "it", kept), atol=1e-6)


def test_an_unscanned_trial_is_dropped_and_a_duplicate_refused():
    late = mvpa.trial_betas(subject(TABLE.assign(onset=[*TABLE.onset[:-1], 237.0])))
    assert late.n_samples == 29 and "Dropped 1 trials" in late.repairs[-1]
    with pytest.raises(mvpa.InputError, match="duplicate"):
        mvpa.trial_betas(subject(TABLE.iloc[[0, 1, 1, 2]]), "lsa")
    with pytest.raises(mvpa.InputError, match="follow shift_regressors"):
        mvpa.trial_betas(mvpa.shift_regressors(subject(), 1))


def test_convolved_events_are_nilearns_and_an_impulse_counts_as_a_second():
    convolved = mvpa.convolve_events(subject()).regressors["conditions"]
    np.testing.assert_allclose(convolved.data, design(TABLE.trial_type)[["a", "b", "c"]], atol=1e-9)
    impulses = mvpa.convolve_events(subject(TABLE.assign(duration=0.0))).regressors["conditions"]
    assert impulses.data.sum() * TR == pytest.approx(30, rel=0.02)


@pytest.mark.parametrize("hrf", ["spm", "glover"])
def test_events_at_a_runs_edges_and_of_any_length_are_convolved_as_by_nilearn(hrf):
    table = pd.DataFrame({"onset": [-20.0, 3.3, 50, 230, 239], "duration": [9, 0.7, 61, 30, 1]})
    table["trial_type"] = list("abcab")
    theirs = make_first_level_design_matrix(np.arange(VOLUMES) * TR, table, hrf, None)
    ours = mvpa.convolve_events(subject(table), hrf).regressors["conditions"]
    np.testing.assert_allclose(ours.data, theirs[["a", "b", "c"]], atol=1e-9)


def test_confounds_and_filtering_are_nilearns():
    plain = {"standardize": None, "t_r": TR}
    expected = signal.clean(X, confounds=MOTION, detrend=True, **plain)
    np.testing.assert_allclose(values(mvpa.regress_confounds(subject())), expected, atol=1e-8)
    expected = signal.clean(X, detrend=False, filter="cosine", high_pass=1 / 64, **plain)
    np.testing.assert_allclose(
        values(mvpa.highpass_runs(subject(), 64)), expected - expected.mean(0), atol=1e-8
    )
    with pytest.raises(mvpa.InputError, match="Hz"):
        mvpa.highpass_runs(subject(), 0.01)


def test_censored_volumes_do_not_inform_preparation():
    censored = np.arange(VOLUMES) == 40
    spiked, clean = (
        mvpa.zscore_runs(
            mvpa.regress_confounds(subject(pattern=p, selectors={"censored": censored}))
        )
        for p in (X + 1e4 * censored[:, None], X)
    )
    np.testing.assert_allclose(values(spiked)[~censored], values(clean)[~censored], atol=1e-8)


@pytest.mark.parametrize("shape", [(15, 13, 11), (101, 50, 53)])
def test_smoothing_is_nilearns_inside_and_keeps_a_level_at_the_edge(shape):
    mask = mvpa.Mask(np.ones(shape), np.diag([2.0, 3.0, 4.0, 1.0]))
    data = RNG.standard_normal((2, mask.n_voxels))
    ours = mask.to_nifti(values(mvpa.smooth(mvpa.Subject.from_arrays(data, mask=mask), 6)))
    inside = np.s_[5:-5, 4:-4, 3:-3]
    expected = image.smooth_img(mask.to_nifti(data), 6).get_fdata()
    np.testing.assert_allclose(ours.get_fdata()[inside], expected[inside], atol=1e-9)
    levels = mvpa.Subject.from_arrays(np.outer([5.0, 7.0], np.ones(mask.n_voxels)), mask=mask)
    np.testing.assert_allclose(values(mvpa.smooth(levels, 6)), values(levels))


@pytest.mark.parametrize("shape", [(9, 8, 7), (9, 8, 1)])
def test_smoothing_averages_only_what_is_in_the_mask(shape):
    mask = mvpa.Mask(np.pad(np.random.default_rng(0).random(shape) < 0.5, 1), np.eye(4))
    data = np.random.default_rng(1).standard_normal((3, mask.n_voxels))
    gaps = np.abs(mask.coordinates[:, None] - mask.coordinates)
    weights = 0.5 ** np.sum(gaps**2, axis=2) * (gaps.max(axis=2) <= 3)
    ours = values(mvpa.smooth(mvpa.Subject.from_arrays(data, mask=mask), 2))
    np.testing.assert_allclose(ours, data @ weights / weights.sum(axis=0), atol=1e-12)


def test_the_timing_check_tells_true_onsets_from_shifted_ones(tmp_path, haxby):
    study = mvpa.simulate_study(tmp_path, shape=(12, 14, 10), runs=3, signal=1.0)
    subj = mvpa.load_subject(study.images, mask=study.region, events=study.events, shift=5)
    assert 3 < mvpa.event_locked(subj).rise < 6.5
    assert mvpa.event_locked(replace(haxby, tr=2.5)).rise < 1.5


def loaded(table, **options):
    mask = mvpa.Mask(np.ones((1, 2, 3)), np.eye(4))
    return mvpa.load_subject(mask.to_nifti(X), events=table, shift=0, tr=TR, **options)


def test_rest_is_the_baseline_of_betas_under_any_name():
    gaps = pd.DataFrame({"onset": TABLE.onset + 1.5, "duration": 4.0, "trial_type": "fixation"})
    listed = loaded(pd.concat([TABLE, gaps]), rest="fixation", overlap="earliest")
    np.testing.assert_allclose(
        values(mvpa.trial_betas(listed)), values(mvpa.trial_betas(loaded(TABLE)))
    )


def test_betas_keep_negative_values_of_a_column_and_the_names_of_items():
    betas = mvpa.trial_betas(loaded(TABLE.assign(side=[-1, 1] * 15)))
    assert betas.selectors["side"].names == ("-1", "1")
    labels, items = np.repeat(["a", "b"] * 3, 20), np.repeat(list("uvwxyz"), 20)
    subj = mvpa.Subject.from_arrays(X, labels=labels, items=items, tr=TR)
    assert mvpa.trial_betas(subj).selectors["items"].names == tuple("uvwxyz")


@pytest.mark.parametrize("unit", [1e-26, 1, 1e24])
def test_float32_is_prepared_as_well_as_float64_at_any_scale(unit):
    single = (unit * np.c_[X, 1000 + np.arange(VOLUMES) ** 2 / 50]).astype(np.float32)
    ours, exact = (
        values(mvpa.zscore_runs(mvpa.regress_confounds(subject(pattern=p), cutoff=64)))
        for p in (single, single.astype(float))
    )
    np.testing.assert_allclose(ours[:, :-1], exact[:, :-1], atol=1e-5)
    np.testing.assert_allclose(ours[:, -1], exact[:, -1], atol=1e-3)

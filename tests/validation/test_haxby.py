"""The Haxby et al. (2001) slice, against the Princeton toolbox's own output."""

import numpy as np
import pytest

import mvpa

RIDGE = mvpa.model("ridge", alpha=2500, intercept=False)


@pytest.mark.parametrize(
    ("name", "shift", "p", "total"),
    [("A", 0, None, 0.5880), ("B_p0.05", 2, 0.05, 0.4861), ("B_p1e-6", 2, 1e-6, 0.4444)],
)
def test_ridge_gives_the_original_guesses(haxby, princeton, name, shift, p, total):
    subj = mvpa.keep_conditions(haxby, princeton["method"]["data"]["condition_order"])
    subj = mvpa.shift_regressors(mvpa.zscore_runs(subj), shift)
    model = RIDGE if p is None else mvpa.pipeline(mvpa.step("anova", p=p), RIDGE)
    results = mvpa.cross_validate(subj, model, perfmet="maxclass")
    pipeline = princeton["pipelines"][name]
    expected, first = pipeline["classifiers"]["ridge"], results.iterations[0]
    assert round(results.total_perf, 4) == total
    assert [fold.perf for fold in results.iterations] == pytest.approx(expected["per_fold_perf"])
    assert [fold.n_features for fold in results.iterations] == pipeline["n_voxels_per_fold"]
    assert first.test_idx.tolist() == pipeline["fold1_test_volumes"]
    assert (first.perfmet["guesses"] + 1).tolist() == expected["fold1_guesses"]
    np.testing.assert_allclose(first.acts.T, expected["fold1_acts"], atol=1e-5)
    if p is not None:
        assert first.steps[0]["selected"].tolist() == pipeline["fold1_selected_voxels"]


def test_bids_runs_give_the_same_results(haxby, data):
    func = data / "haxby_bids" / "sub-1" / "func"
    mask = data / "haxby_slice" / "mask.nii.gz"
    bids = mvpa.load_subject(func / "*_bold.nii.gz", mask=mask, events=func / "*.tsv", shift=0)
    ours, theirs = (
        mvpa.cross_validate(mvpa.zscore_runs(s), permutations=20) for s in (bids, haxby)
    )
    np.testing.assert_array_equal(ours.null, theirs.null)
    for a, b in zip(ours.iterations, theirs.iterations, strict=True):
        np.testing.assert_array_equal(a.acts, b.acts)


def test_the_default_model_beats_a_linear_svm(haxby):
    subj = mvpa.zscore_runs(mvpa.detrend_runs(haxby))
    assert mvpa.cross_validate(subj).total_perf >= 0.70
    assert mvpa.cross_validate(subj, mvpa.model("lda", scale="within")).total_perf >= 0.73

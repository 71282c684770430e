"""Designs and habits that fool other tools."""

import nibabel
import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

import mvpa


def test_unbalanced_or_many_classes():
    rng = np.random.default_rng(0)
    labels = np.tile([0] * 15 + [1, 1, 2, 3, 4], 6)
    subj = mvpa.Subject.from_arrays(
        rng.normal(size=(120, 8)), labels=labels, runs=np.arange(120) // 20, blocks=np.arange(120)
    )
    results = mvpa.cross_validate(subj)
    guesses = np.concatenate([fold.acts.argmax(axis=1) for fold in results.iterations])
    assert results.total_perf == pytest.approx(balanced_accuracy_score(labels, guesses))
    assert results.chance == pytest.approx(0.2)
    assert results.confusion.sum(axis=1).tolist() == [90, 12, 6, 6, 6]


def test_selection_scaling_or_tuning_scores_chance_on_noise(make_subject):
    model = mvpa.pipeline(mvpa.step("anova", k=10), mvpa.model("ridge", alpha=mvpa.Tune([1, 100])))
    scores = [
        mvpa.cross_validate(make_subject(500, classes=2, signal=0, seed=seed), model).total_perf
        for seed in range(30)
    ]
    assert abs(np.mean(scores) - 0.5) < 3 * np.std(scores, ddof=1) / np.sqrt(30)


def test_saved_maps(tmp_path):
    affine = np.array([[0, -2, 0, 9], [3, 0, 0, -7], [0, 0, 4, 1], [0, 0, 0, 1.0]])
    source = nibabel.Nifti1Image(np.arange(8, dtype="u1").reshape(2, 2, 2) % 2, affine)
    source.header["descrip"], source.header["cal_max"] = b"stale", 255
    mvpa.load_mask(source).to_nifti([0, 0.125, 0.5, 1]).to_filename(tmp_path / "map.nii")
    saved = nibabel.load(tmp_path / "map.nii")
    assert saved.get_data_dtype().kind == "f"
    assert saved.header["descrip"] == b"" and saved.header["cal_max"] == 0
    np.testing.assert_array_equal(saved.affine, affine)
    np.testing.assert_array_equal(saved.get_fdata()[..., 1].ravel(), [0, 0.125, 0.5, 1])
    assert np.isnan(saved.get_fdata()[..., 0]).all()


@pytest.mark.filterwarnings("ignore:This design allows few")
def test_any_analysis_leaves_inputs_untouched_and_follows_its_seed():
    pattern, labels = np.random.default_rng(0).normal(size=(48, 9)), np.arange(48) // 3 % 2
    kept = pattern.copy()
    subj = mvpa.Subject.from_arrays(pattern, labels=labels, runs=np.arange(48) // 24)
    first, second = (mvpa.cross_validate(mvpa.zscore_runs(subj), permutations=20) for _ in "ab")
    np.testing.assert_array_equal(first.null, second.null)
    for array in (pattern, subj.patterns["pattern"].data):
        np.testing.assert_array_equal(array, kept)

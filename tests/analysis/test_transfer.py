import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import mvpa

MODEL = mvpa.pipeline(mvpa.step("pca", components=100), mvpa.model("ridge", alpha=5.0))
NAMES = np.array(["cat", "face", "house"])


def recording(seed, classes=(0, 1, 2), inside=slice(None)):
    """A sitting of one person, whose patterns are the same each time."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.concatenate([rng.permutation(classes * 2) for _ in range(3)]), 3)
    x = rng.normal(size=(len(codes), 60)) + np.random.default_rng(9).normal(size=(3, 60))[codes] / 2
    mask = np.zeros(60, bool)
    mask[inside] = True
    return mvpa.Subject.from_arrays(
        x[:, mask],
        labels=NAMES[codes],
        runs=np.repeat(range(3), len(codes) // 3),
        mask=mvpa.Mask(mask.reshape(3, 4, 5), np.eye(4)),
    )


def test_another_subject_is_matched_by_voxel_and_by_name():
    first, second = recording(0, inside=slice(10, 55)), recording(1, classes=(1, 2))
    results = mvpa.cross_validate(first, MODEL, permutations=9)
    applied = mvpa.apply_folds(results, second, perfmet="maxclass")
    x, y = first.patterns["pattern"].data, first.regressors["conditions"].codes
    new, wanted = second.patterns["pattern"].data[:, 10:55], second.regressors["conditions"].codes
    peers = [RidgeClassifier(5.0).fit(x[f.train_idx], y[f.train_idx]) for f in results.iterations]
    assert applied.total_perf == pytest.approx(np.mean([p.score(new, wanted + 1) for p in peers]))
    assert 2 * applied.iterations[0].acts - 1 == pytest.approx(peers[0].decision_function(new))
    assert applied.confusion.sum(axis=1).tolist() == [0, 54, 54]
    assert applied.p is None


def test_the_same_recording_is_tested_in_each_folds_own_runs():
    subj = recording(0)
    results = mvpa.cross_validate(subj, MODEL)
    assert mvpa.apply_folds(results).total_perf == results.total_perf
    later = mvpa.apply_folds(results, mvpa.zscore_runs(mvpa.shift_regressors(subj, 1)))
    assert [set(subj.runs[fold.test_idx]) for fold in later.iterations] == [{0}, {1}, {2}]
    assert later.total_perf < results.total_perf
    for other in (
        mvpa.smooth(subj, 8.0),
        mvpa.average_blocks(subj),
        mvpa.zscore_runs(recording(0)),
    ):
        folds = mvpa.apply_folds(results, other).iterations
        assert [set(other.runs[fold.test_idx]) for fold in folds] == [{0}, {1}, {2}]


def test_training_samples_are_refused_unless_that_is_waived():
    subj = recording(0)
    results, everything = mvpa.cross_validate(subj, MODEL), np.full((1, subj.n_samples), 2)
    for other in (None, recording(0), mvpa.detrend_runs(subj)):
        with pytest.raises(mvpa.PeekingError, match="Fold 0 is tested on 36 samples"):
            mvpa.apply_folds(results, other, folds=everything)
    with pytest.raises(mvpa.PeekingError, match="trained on"):
        mvpa.apply_folds(results, mvpa.concatenate([recording(1), subj]))
    with pytest.warns(mvpa.AnalysisWarning, match="inflated"):
        assert mvpa.apply_folds(results, folds=everything, allow_peeking=True).peeked


def test_mismatches_are_explained():
    results = mvpa.cross_validate(recording(0, classes=(0, 1)), MODEL)
    with pytest.raises(mvpa.InputError, match=r"'house'.* trained on 'cat', 'face'"):
        mvpa.apply_folds(results, recording(1))
    with pytest.raises(mvpa.InputError, match="lacks some"):
        mvpa.apply_folds(results, recording(1, classes=(0, 1), inside=slice(30)))
    with pytest.raises(mvpa.InputError, match="2 rows, but the results have 3 folds"):
        mvpa.apply_folds(results, folds=np.full((2, 36), 2))


def test_block_means_of_a_second_loading_are_known_as_the_training_runs():
    results, means = mvpa.cross_validate(recording(0), MODEL), mvpa.average_blocks(recording(0))
    folds = mvpa.apply_folds(results, means).iterations
    assert [set(means.runs[fold.test_idx]) for fold in folds] == [{0}, {1}, {2}]
    with pytest.raises(mvpa.PeekingError, match="trained on"):
        mvpa.apply_folds(results, mvpa.concatenate([mvpa.average_blocks(recording(1)), means]))


def test_apply_folds_scores_another_recording_of_spikes_by_the_models_family():
    rng = np.random.default_rng(0)
    first, second = (
        mvpa.Subject.from_arrays(
            rng.poisson(3, (60, 2)), regressors=rng.normal(size=(60, 3)), runs=np.arange(60) // 20
        )
        for _ in "ab"
    )
    model = mvpa.model("glm", family="gaussian")
    options = {"direction": "encode", "perfmet": "log_likelihood"}
    results = mvpa.cross_validate(first, model, **options)
    inherited = mvpa.apply_folds(results, second)
    named = mvpa.apply_folds(results, second, perfmet="log_likelihood")
    assert named.total_perf == inherited.total_perf
    assert len(named.iterations[0].test_idx) == 60
    with pytest.raises(mvpa.PeekingError):
        mvpa.apply_folds(results, first, folds=np.full((1, 60), 2))

import numpy as np
import pytest
from sklearn.model_selection import KFold, LeaveOneGroupOut

import mvpa
from checks import false_positives as designs


def test_default_folds_keep_runs_and_items_apart_and_test_all_once():
    subj, _ = designs.items(np.random.default_rng(0), 0)
    folds = mvpa.cross_validate(subj).iterations
    assert sorted(np.concatenate([fold.test_idx for fold in folds])) == list(range(96))
    for values in (subj.runs, subj.selectors["items"].data):
        assert not any(set(values[f.train_idx]) & set(values[f.test_idx]) for f in folds)


def test_items_that_are_the_classes_stay_in_training(make_subject):
    subj = make_subject(items=make_subject().regressors["conditions"].codes)
    assert len(mvpa.cross_validate(subj, permutations=5).iterations) == 4


def test_every_way_to_leave_a_run_out_agrees(make_subject):
    subj = make_subject()
    array = mvpa.folds.leave_one_out(subj)
    subj = subj.add("xval", mvpa.Selector(array))
    ways = (None, "runs", "xval", array, array.tolist(), LeaveOneGroupOut())
    assert len({mvpa.cross_validate(subj, folds=folds).total_perf for folds in ways}) == 1


def test_other_values_are_unknown(make_subject):
    (fold,) = mvpa.cross_validate(make_subject(), folds=[np.repeat([1, 2, 0, 7], 18)]).iterations
    indices = fold.train_idx, fold.test_idx, fold.rest_idx, fold.unknown_idx
    np.testing.assert_array_equal(indices, np.arange(72).reshape(4, 18))


def test_builders(make_subject):
    subj = make_subject()
    assert mvpa.folds.odd_even(subj)[:, ::18].tolist() == [[1, 2, 1, 2], [2, 1, 2, 1]]
    pairs = mvpa.folds.leave_two_out(subj, "runs")[:, ::18]
    assert len(np.unique(pairs, axis=0)) == 6 and ((pairs == 2).sum(axis=1) == 2).all()
    dealt = mvpa.folds.k_fold(subj, 4, by="blocks")
    assert ((dealt == 2) @ subj.regressors["conditions"].data == 6).all()
    stretches = mvpa.folds.contiguous(make_subject(runs=1, repeats=4), 3, gap=2)
    assert stretches[1].tolist() == [1] * 10 + [0] * 2 + [2] * 12 + [0] * 2 + [1] * 10


def test_across_trains_on_one_task_and_tests_on_the_other(make_subject):
    both = mvpa.concatenate([make_subject(), make_subject(seed=1)])
    assert mvpa.folds.across(both, train=0, test=1).tolist() == [[1] * 72 + [2] * 72]
    assert len(mvpa.folds.across(both)) == 2


def test_balance_evens_the_classes(make_subject):
    subj = make_subject(labels=make_subject().regressors["conditions"].codes % 2)
    folds = mvpa.folds.balance(subj)
    for role, count in ((1, 18), (2, 6)):
        assert ((folds == role) @ subj.regressors["conditions"].data == count).all()


def test_cutting_a_block_is_peeking(make_subject):
    subj, shuffled = make_subject(blocks=None), KFold(4, shuffle=True, random_state=0)
    with pytest.raises(mvpa.PeekingError, match=r"blocks=np\.arange"):
        mvpa.cross_validate(subj, folds=shuffled)
    with pytest.warns(mvpa.AnalysisWarning, match="inflated"):
        assert "PEEKED" in str(mvpa.cross_validate(subj, folds=shuffled, allow_peeking=True))
    assert not mvpa.cross_validate(make_subject(blocks=np.arange(72)), folds=shuffled).peeked
    assert not mvpa.cross_validate(
        make_subject(length=1, repeats=9, blocks=None), folds=shuffled
    ).peeked


def test_shuffling_a_continuous_time_series_is_peeking():
    subj, _ = designs.time_series(np.random.default_rng(0), 0)
    with pytest.raises(mvpa.PeekingError, match="contiguous"):
        mvpa.cross_validate(subj, folds=KFold(4, shuffle=True, random_state=0))


def test_labels_seen_by_fit_step_cannot_be_tested(make_subject):
    subj, anova = make_subject(), mvpa.step("anova", k=5)
    everywhere = mvpa.fit_step(subj, anova)
    for peeked in (
        everywhere,
        mvpa.average_blocks(mvpa.zscore_runs(everywhere)),
        mvpa.concatenate([everywhere, everywhere]),
        mvpa.fit_step(subj, anova, on=subj),
    ):
        with pytest.raises(mvpa.PeekingError, match="fit_step"):
            mvpa.cross_validate(peeked)
    localised = mvpa.fit_step(subj, anova, on=subj.runs == 0)
    folds = mvpa.folds.leave_one_out(subj)[1:]
    assert mvpa.cross_validate(localised, folds=folds).iterations[0].n_features == 5
    assert not mvpa.cross_validate(mvpa.fit_step(subj, anova, on=make_subject(seed=1))).peeked


def test_predicting_a_feature_from_itself_is_peeking():
    counts = np.random.default_rng(0).poisson(0.05, (2000, 2))
    lagged, runs = mvpa.features.lagged(counts, 3), np.arange(2000) // 500
    subj = mvpa.Subject.from_arrays(counts, regressors=lagged, runs=runs)
    with pytest.raises(mvpa.PeekingError, match="predicted from itself"):
        mvpa.cross_validate(subj, direction="encode")
    subj = mvpa.Subject.from_arrays(counts, regressors=lagged[:, [1, 2, 4, 5]], runs=runs)
    assert not mvpa.cross_validate(subj, mvpa.model("ridge", alpha=1), direction="encode").peeked


def test_a_block_of_several_stimuli_stays_whole_in_a_time_series(make_subject):
    subj = make_subject(blocks=None, items=np.arange(72), tr=2.0)
    codes = mvpa.scramble_regressors(subj).regressors["conditions"].codes
    assert (np.ptp(codes.reshape(-1, 3), axis=1) == 0).all()

import numpy as np
import pytest
from scipy import signal, stats

import mvpa

X = np.random.default_rng(0).standard_normal((12, 3)) + 100
RUNS = np.repeat([3, 1], [5, 7])
LABELS = ["rest", "a", "a", "rest", "b", "b", "b", "rest", "rest", "a", "b", "b"]
SUBJ = mvpa.Subject.from_arrays(
    X, labels=LABELS, runs=RUNS, blocks=[0, 1, 1, 2, 3, 1, 1, 2, 2, 3, 4, 4]
)


def values(subj):
    return subj.patterns["pattern"].data


@pytest.mark.parametrize("run", [3, 1])
def test_detrending_and_zscoring_are_scipys(run):
    rows = run == RUNS
    np.testing.assert_allclose(
        values(mvpa.detrend_runs(SUBJ))[rows], signal.detrend(X[rows], axis=0)
    )
    np.testing.assert_allclose(values(mvpa.zscore_runs(SUBJ))[rows], stats.zscore(X[rows], ddof=1))
    rest = X[rows & (np.array(LABELS) == "rest")]
    np.testing.assert_allclose(
        values(mvpa.zscore_runs(SUBJ, "rest"))[rows], stats.zmap(X[rows], rest, ddof=1)
    )


def test_a_voxel_that_is_flat_in_one_run_is_zero_there():
    flat = mvpa.Subject.from_arrays(np.where(RUNS[:, None] == 1, 1234.567, X), runs=RUNS)
    for subj in (flat, mvpa.detrend_runs(flat, 2)):
        assert not values(mvpa.zscore_runs(subj))[RUNS == 1].any()


def test_shifting_stays_within_runs_and_takes_blocks_along():
    shifted = mvpa.shift_regressors(SUBJ, 2)
    assert shifted.regressors["conditions"].codes.tolist() == [
        -1,
        -1,
        -1,
        0,
        0,
        -1,
        -1,
        1,
        1,
        -1,
        -1,
        0,
    ]
    assert shifted.selectors["blocks"].data.tolist() == [-1, -1, 0, 1, 1, -1, -1, 1, 1, 2, 2, 3]
    with pytest.raises(mvpa.InputError, match="not seconds"):
        mvpa.shift_regressors(SUBJ, 5)


def test_keeping_conditions_turns_the_others_into_rest():
    kept = mvpa.keep_conditions(SUBJ, ["b"]).regressors["conditions"]
    assert kept.data.ravel().tolist() == [label == "b" for label in LABELS]
    with pytest.raises(mvpa.InputError, match="'a', 'b'"):
        mvpa.keep_conditions(SUBJ, ["c"])


def test_block_averages_never_cross_runs():
    averaged = mvpa.average_blocks(SUBJ)
    expected = [X[rows].mean(axis=0) for rows in ([1, 2], [4], [5, 6], [9], [10, 11])]
    np.testing.assert_allclose(values(averaged), expected)
    assert averaged.runs.tolist() == [3, 3, 1, 1, 1]
    assert averaged.regressors["conditions"].codes.tolist() == [0, 1, 1, 0, 1]

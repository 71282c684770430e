import numpy as np
import pandas as pd
import pytest

import mvpa

X = np.random.default_rng(0).standard_normal((6, 4))
LABELS = ["b", "b", "rest", "a", "a", "rest"]


def test_labels_become_one_hot_with_rest_as_zeros():
    conditions = mvpa.Subject.from_arrays(X, labels=LABELS).regressors["conditions"]
    assert conditions.names == ("a", "b")
    assert conditions.data[1:4].tolist() == [[0, 1], [0, 0], [1, 0]]
    assert (
        len(mvpa.Subject.from_arrays(X, labels=LABELS, rest=None).regressors["conditions"].names)
        == 3
    )


@pytest.mark.parametrize(
    ("given", "held"), [("i2", "f4"), ("f4", "f4"), ("f8", "f8"), (">f8", "f8")]
)
def test_precision_follows_the_data(given, held):
    assert mvpa.Subject.from_arrays((100 * X).astype(given)).patterns["pattern"].data.dtype == held


def test_a_subject_cannot_change():
    mine = X.copy()
    subj = mvpa.Subject.from_arrays(mine, labels=LABELS)
    mine[:] = 0
    np.testing.assert_array_equal(subj.patterns["pattern"].data, X)
    with pytest.raises(ValueError, match="read-only"):
        subj.patterns["pattern"].data[0] = 0
    with pytest.raises(TypeError):
        subj.patterns["other"] = None
    changed = mvpa.zscore_runs(subj)
    assert changed.regressors["conditions"] is subj.regressors["conditions"]
    assert changed.patterns["pattern"].created.function == "zscore_runs"
    assert len(changed.history) == len(subj.history) + 1
    assert "6 samples × 4 features" in repr(changed)


def test_add_rename_and_remove(make_subject):
    subj = make_subject().add("other", mvpa.Pattern(np.arange(144).reshape(72, 2)))
    with pytest.raises(mvpa.InputError, match=r"'pattern', 'other'.*pattern="):
        mvpa.cross_validate(subj)
    with pytest.raises(mvpa.InputError, match="already"):
        subj.rename("other", "pattern")
    assert list(subj.remove("pattern").rename("other", "epi").patterns) == ["epi"]


def test_unusable_features_are_dropped_and_reported(caplog):
    spoilt = X.copy()
    spoilt[2, 0], spoilt[:, 2] = np.nan, 7
    subj = mvpa.Subject.from_arrays(spoilt, mask=mvpa.Mask(np.ones((2, 2, 1)), np.eye(4)))
    np.testing.assert_array_equal(subj.patterns["pattern"].data, X[:, [1, 3]])
    assert np.flatnonzero(subj.patterns["pattern"].mask.data).tolist() == [1, 3]
    assert list(subj.repairs) == caplog.messages and len(subj.repairs) == 2


@pytest.mark.parametrize(
    ("pattern", "options", "message"),
    [
        (X, {"labels": LABELS[:5]}, "5 samples.* 6"),
        (X, {"runs": [0, 1]}, "2 samples.* 6"),
        (X, {"runs": [0, 0, np.nan, 1, 1, 1]}, "run is missing.*sample 2"),
        (X, {"regressors": [1, 2, np.nan, 4, 5, 6]}, "NaN.*sample 2"),
        (X, {"labels": ["a", "A", "b"] * 2}, "only by case"),
        (X, {"mask": mvpa.Mask(np.zeros((2, 2, 1)), np.eye(4))}, "empty"),
        (X, {"mask": mvpa.Mask(np.ones((2, 2, 2)), np.eye(4))}, "4 features.* 8 voxels"),
        (np.where(np.arange(6)[:, None] == 3, np.nan, X), {}, "throughout sample 3"),
        (np.ones((6, 4)), {}, "No usable"),
    ],
)
def test_bad_arrays_are_refused(pattern, options, message):
    with pytest.raises(mvpa.InputError, match=message):
        mvpa.Subject.from_arrays(pattern, **options)


def test_concatenate_matches_conditions_items_and_voxels():
    whole = mvpa.Mask(np.ones((2, 2, 1)), np.eye(4))
    first = mvpa.Subject.from_arrays(X, labels=LABELS, items=list("pq_rs_"), mask=whole)
    second = mvpa.Subject.from_arrays(
        X[:, 1:], labels=list("ccbbbb"), items=list("ttqqqq"), mask=whole.narrowed([1, 2, 3])
    )
    both = mvpa.concatenate([first, second])
    np.testing.assert_array_equal(both.patterns["pattern"].data, np.vstack([X[:, 1:]] * 2))
    assert both.regressors["conditions"].codes.tolist() == [1, 1, -1, 0, 0, -1, 2, 2, 1, 1, 1, 1]
    assert both.runs.tolist() == both.selectors["tasks"].data.tolist() == [0] * 6 + [1] * 6
    assert both.selectors["items"].data[1] == both.selectors["items"].data[8]


def test_a_nullable_gap_is_nan():
    frame = pd.DataFrame({"a": [1.5, None, 2], "b": [1.0, 2, 4]}, dtype="Float64")
    assert mvpa.Subject.from_arrays(frame).patterns["pattern"].data.tolist() == [[1], [2], [4]]


@pytest.mark.parametrize("given", [lambda frame: frame, pd.DataFrame.to_numpy])
def test_a_later_change_to_a_dataframe_does_not_reach_the_subject(given):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((6, 3)))
    subj = mvpa.Subject.from_arrays(given(frame), regressors=given(frame))
    frame.iloc[0, 0] = 99.0
    assert subj.patterns["pattern"].data[0, 0] == subj.regressors["regressors"].data[0, 0] != 99

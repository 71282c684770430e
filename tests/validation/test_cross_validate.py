import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict

import mvpa


def regression(seed=0):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((80, 3))
    pattern = features @ rng.standard_normal((3, 10)) + 2 * rng.standard_normal((80, 10))
    return mvpa.Subject.from_arrays(pattern, regressors=features, runs=np.arange(80) // 20)


def test_classification_scores_are_scikit_learns(make_subject):
    labels = make_subject().regressors["conditions"].codes % 2
    results = mvpa.cross_validate(
        make_subject(labels=labels), perfmet=["balanced_maxclass", "maxclass"]
    )
    guesses = np.concatenate([fold.perfmet["guesses"] for fold in results.iterations])
    assert results.total_perf == pytest.approx(metrics.balanced_accuracy_score(labels, guesses))
    assert results.total_perfs["maxclass"] == pytest.approx(metrics.accuracy_score(labels, guesses))
    np.testing.assert_array_equal(results.confusion, metrics.confusion_matrix(labels, guesses))
    assert results.chances == pytest.approx({"balanced_maxclass": 1 / 2, "maxclass": 2 / 3})
    assert results.to_frame()["maxclass"].mean() == pytest.approx(results.total_perfs["maxclass"])


@pytest.mark.parametrize("direction", ["decode", "encode"])
def test_regression_scores_are_scikit_learns(direction):
    subj = regression()
    x, y = subj.patterns["pattern"].data, subj.regressors["regressors"].data
    x, y = (x, y) if direction == "decode" else (y, x)
    expected = cross_val_predict(Ridge(7.0), x, y, groups=subj.runs, cv=LeaveOneGroupOut())
    model = mvpa.model("ridge", alpha=7.0)
    results = mvpa.cross_validate(subj, model, perfmet=["r2", "mse"], direction=direction)
    np.testing.assert_allclose(
        results.output_perfs, metrics.r2_score(y, expected, multioutput="raw_values")
    )
    assert results.total_perfs["mse"] == pytest.approx(metrics.mean_squared_error(y, expected))


def test_tuning_is_a_grid_search_within_each_fold():
    subj, alphas = regression(), [1e4, 300.0, 100.0, 30.0, 10.0, 0.01]
    x, y = subj.patterns["pattern"].data, subj.regressors["regressors"].data
    model = mvpa.model("ridge", alpha=mvpa.Tune(alphas, perfmet="mse"))
    for fold in mvpa.cross_validate(subj, model).iterations:
        search = GridSearchCV(
            Ridge(), {"alpha": alphas}, scoring="neg_mean_squared_error", cv=LeaveOneGroupOut()
        ).fit(x[fold.train_idx], y[fold.train_idx], groups=subj.runs[fold.train_idx])
        assert fold.tuned == search.best_params_
        np.testing.assert_allclose(
            fold.curves["alpha"].scores, -search.cv_results_["mean_test_score"]
        )
        np.testing.assert_allclose(fold.acts, search.predict(x[fold.test_idx]))


def test_ridge_is_tuned_by_default_for_continuous_targets():
    assert mvpa.cross_validate(regression(), direction="encode").iterations[0].tuned[
        "alpha"
    ].shape == (10,)
    with pytest.warns(mvpa.AnalysisWarning, match="edge of its grid"):
        mvpa.cross_validate(regression(), mvpa.model("ridge", alpha=mvpa.Tune([1e5, 1e6, 1e7])))


def test_fit_predicts_other_subjects_by_voxel(make_subject):
    mask = mvpa.Mask(np.ones((5, 2, 2)), np.eye(4))
    subj = make_subject(mask=mask)
    fitted = mvpa.fit(subj, "ridge", mask=mask.narrowed(np.arange(4, 20)))
    x = subj.patterns["pattern"].data[:, 4:]
    expected = Ridge().fit(x, subj.regressors["conditions"].data)
    np.testing.assert_allclose(fitted.scratchpad["weights"], expected.coef_.T)
    np.testing.assert_allclose(fitted.predict(subj), expected.predict(x))
    np.testing.assert_allclose(fitted.predict(x), expected.predict(x))
    with pytest.raises(mvpa.InputError, match="lacks"):
        fitted.predict(make_subject(features=10, mask=mask.narrowed(np.arange(10))))


def test_a_class_missing_from_training_is_named(make_subject):
    labels = np.array(["a", "b"] * 33 + ["rare"] * 6)
    with pytest.raises(mvpa.InputError, match="Fold 3 has no training sample of 'rare'"):
        mvpa.cross_validate(make_subject(labels=labels, blocks=None))


def test_a_class_missing_from_a_test_run_warns(make_subject):
    labels = make_subject().regressors["conditions"].codes.copy()
    labels[:18] %= 2
    with pytest.warns(mvpa.AnalysisWarning, match="fold 0 lacks '2'"):
        assert mvpa.cross_validate(make_subject(labels=labels)).total_perf > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "rigde"}, "Did you mean 'ridge'"),
        ({"perfmet": "accuracy"}, "balanced_maxclass"),
        ({"folds": "chunks"}, "'runs'"),
        ({"folds": 5}, "k_fold"),
        ({"folds": np.ones((2, 5))}, "72 samples"),
        ({"pattern": "epi"}, "'pattern'"),
        ({"direction": "backward"}, "'encode'"),
        ({"direction": "encode", "model": "lda"}, "categories"),
        ({"permutations": -1}, "whole number"),
        ({"permutations": 2, "scrambler": "block"}, "'blocks'"),
    ],
)
def test_mistakes_name_the_remedy(make_subject, options, message):
    with pytest.raises(mvpa.InputError, match=message):
        mvpa.cross_validate(make_subject(), **options)


def test_one_run_points_to_contiguous_folds(make_subject):
    with pytest.raises(mvpa.InputError, match="contiguous"):
        mvpa.cross_validate(make_subject(runs=1))

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    cross_val_predict,
)
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

import mvpa


def acts_of(results):
    return np.concatenate([fold.acts for fold in results.iterations])


def predicted(estimator, subj, y=None, **options):
    y = subj.regressors["conditions"].codes if y is None else y
    x = subj.patterns["pattern"].data
    return cross_val_predict(estimator, x, y, groups=subj.runs, cv=LeaveOneGroupOut(), **options)


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(
    "estimator",
    [
        SVC(kernel="linear"),
        SVC(decision_function_shape="ovo"),
        KNeighborsClassifier(4),
        make_pipeline(StandardScaler(), SelectKBest(k=5), RidgeClassifier()),
        GridSearchCV(RidgeClassifier(), {"alpha": [1, 100]}, cv=2),
    ],
    ids=repr,
)
def test_the_most_active_class_is_the_estimators_guess(make_subject, estimator, classes):
    subj = make_subject(classes=classes, signal=0.15, runs=3)
    acts = acts_of(mvpa.cross_validate(subj, estimator))
    assert np.array_equal(acts.argmax(axis=1), predicted(estimator, subj))
    assert not hasattr(estimator, "classes_")


def test_a_moved_threshold_keeps_guesses_and_ranks(make_subject):
    subj = make_subject(classes=2, signal=0.2)
    estimator = FixedThresholdClassifier(LogisticRegression(alpha=10), threshold=0.25)
    acts, y = acts_of(mvpa.cross_validate(subj, estimator)), subj.regressors["conditions"].codes
    assert np.array_equal(acts.argmax(axis=1), predicted(estimator, subj))
    chances = predicted(estimator, subj, method="predict_proba")[:, 1]
    assert roc_auc_score(y, acts[:, 1]) == pytest.approx(roc_auc_score(y, chances))


@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("estimator", [Ridge(3.0), SVR(kernel="linear")], ids=repr)
def test_regressors_predict_one_output_or_several(make_subject, estimator, outputs):
    y = np.random.default_rng(0).normal(size=(72, outputs))
    subj = make_subject(labels=None, regressors=y)
    results = mvpa.cross_validate(subj, estimator)
    assert acts_of(results) == pytest.approx(predicted(MultiOutputRegressor(estimator), subj, y))
    assert results.iterations[0].scratchpad["weights"].shape == (20, outputs)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(3),
        LinearSVC(dual=True, C=0.05),
        GridSearchCV(Ridge(), {"alpha": np.geomspace(10, 300, 6)}, cv=KFold(2, shuffle=True)),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_random_estimators_follow_the_seed(make_subject, estimator):
    subj = make_subject()
    first, again, other = (
        acts_of(mvpa.cross_validate(subj, estimator, seed=seed)) for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    "transformer", [PCA(4), SelectKBest(k=4), SelectFromModel(RidgeClassifier())], ids=repr
)
def test_transformers_are_steps(make_subject, transformer):
    subj = make_subject(signal=0.3)
    results = mvpa.cross_validate(subj, mvpa.pipeline(transformer, RidgeClassifier()))
    expected = predicted(make_pipeline(transformer, RidgeClassifier()), subj)
    assert np.array_equal(acts_of(results).argmax(axis=1), expected)


@pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")
def test_nested_parameters_are_tuned_as_a_grid_search_would(make_subject):
    subj, values = make_subject(signal=0.3), [2, 5, 20]
    estimator = make_pipeline(SelectKBest(), RidgeClassifier())
    inside = clone(estimator).set_params(selectkbest__k=mvpa.Tune(values))
    x, y = subj.patterns["pattern"].data, subj.regressors["conditions"].codes
    search = GridSearchCV(estimator, {"selectkbest__k": values}, cv=LeaveOneGroupOut())
    best = [
        search.fit(x[i], y[i], groups=subj.runs[i]).best_params_
        for i in (subj.runs != run for run in range(4))
    ]
    for model in (mvpa.model(estimator, selectkbest__k=mvpa.Tune(values)), inside):
        results = mvpa.cross_validate(subj, model, perfmet="maxclass")
        assert [fold.tuned for fold in results.iterations] == best


def test_an_inner_search_sees_only_training_samples(make_subject):
    subj, seen = make_subject(), []

    def scoring(estimator, x, y):
        seen.extend(x[:, 0])
        return estimator.score(x, y)

    search = GridSearchCV(RidgeClassifier(), {"alpha": [1.0]}, scoring=scoring, cv=2)
    mvpa.cross_validate(subj, search, folds=np.where(subj.runs == 0, 2, 1)[None])
    assert set(seen) == set(subj.patterns["pattern"].data[subj.runs != 0, 0])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mvpa.model(SVC), r"not its class: SVC\(\)"),
        (lambda: mvpa.model(SVC(), c=1), "Unknown setting of the model 'SVC'"),
        (lambda: mvpa.model(PCA()), "cannot predict"),
        (lambda: mvpa.step(SVC()), "cannot transform"),
        (lambda: mvpa.model(GridSearchCV(SVC(), {}, cv=LeaveOneGroupOut())), "needs groups"),
    ],
)
def test_mistakes_are_explained(make, message):
    with pytest.raises(mvpa.InputError, match=message):
        make()

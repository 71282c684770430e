import numpy as np
import pytest
from scipy import stats
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge

import mvpa


def sample(n, p):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    x = (
        rng.standard_normal((n, p)) * rng.uniform(1, 3, p)
        + rng.standard_normal((3, p))[labels]
        + 50
    )
    return x, labels, np.eye(3)[labels]


@pytest.mark.parametrize("shape", [(60, 8), (30, 200)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("alpha", [3.0, np.array([1.0, 10.0, 100.0])])
def test_ridge_is_scikit_learns(shape, intercept, alpha):
    x, _, y = sample(*shape)
    ridge = mvpa.model("ridge")
    scratchpad = ridge.train(x, y, alpha=alpha, intercept=intercept)
    expected = Ridge(alpha, fit_intercept=intercept).fit(x, y).predict(x + 1)
    np.testing.assert_allclose(ridge.test(x + 1, scratchpad), expected, atol=1e-7)


def test_lda_without_shrinkage_is_scikit_learns():
    x, labels, y = sample(90, 6)
    lda = mvpa.model("lda")
    acts = lda.test(x, lda.train(x, y, shrinkage=0, prior="empirical"))
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(x, labels).decision_function(x)
    np.testing.assert_allclose(acts - acts[:, :1], expected - expected[:, :1], atol=1e-7)


@pytest.mark.parametrize("shape", [(60, 8), (30, 200)])
def test_lda_is_the_textbook_rule_with_ledoit_and_wolfs_shrinkage(shape):
    x, labels, y = sample(*shape)
    shrinkage = ledoit_wolf_shrinkage(x)
    alpha = 3 * len(x) * x.var(axis=0).mean() * shrinkage / (1 - shrinkage)
    means = np.array([x[labels == c].mean(axis=0) for c in range(3)])
    residuals = x - means[labels]
    covariance = (residuals.T @ residuals + alpha * np.eye(shape[1])) / len(x)
    expected = np.array([stats.multivariate_normal(m, covariance).logpdf(x) for m in means]).T
    lda = mvpa.model("lda")
    acts = lda.test(x, lda.train(x, y))
    np.testing.assert_allclose(acts - acts[:, :1], expected - expected[:, :1], atol=1e-7)


def test_anova_is_scipys():
    x, labels, y = sample(40, 50)
    expected = stats.f_oneway(*(x[labels == c] for c in range(3)))
    scratchpad = mvpa.step("anova").train(np.c_[x, np.full(40, 0.1)], y, p=0.01)
    np.testing.assert_allclose(scratchpad["f"], [*expected.statistic, 0])
    np.testing.assert_array_equal(scratchpad["selected"], np.flatnonzero(expected.pvalue <= 0.01))


def test_anova_ignores_a_feature_that_varies_only_in_the_test_run(make_subject):
    subj = make_subject(features=5000)
    x = subj.patterns["pattern"].data.astype("f4")
    x[18:, :100] = 0.3
    subj = subj.remove("pattern").add("pattern", mvpa.Pattern(x))
    results = mvpa.cross_validate(subj, mvpa.pipeline(mvpa.step("anova", k=50), "ridge"))
    assert not results.iterations[0].steps[0]["f"][:100].any()

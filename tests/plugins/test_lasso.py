import numpy as np
import pytest
from sklearn.linear_model import Lasso

import mvpa
from mvpa_plugins.models import lasso as lasso_module
from mvpa_plugins.models import lasso_leap

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")


@pytest.fixture(autouse=True, params=["kernel", "leap"])
def solver(request, monkeypatch):
    monkeypatch.setattr(lasso_module, "_worth_leaping", lambda *_: request.param == "leap")


def sparse_problem(n, p, outputs=3, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(n, p))
    inputs += 0.5 * np.roll(inputs, 1, axis=1)
    return inputs, inputs[:, :4] @ rng.normal(size=(4, outputs)) + rng.normal(size=(n, outputs))


def fit(inputs, targets, n_jobs=None, **settings):
    subj = mvpa.Subject.from_arrays(inputs, regressors=targets, runs=np.arange(len(inputs)) // 10)
    return mvpa.fit(subj, mvpa.model("lasso", **settings), n_jobs=n_jobs)


def peer(inputs, targets, alpha, **settings):
    return Lasso(alpha, tol=1e-13, max_iter=10**6, **settings).fit(inputs, targets)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(80, 12), (30, 400), (20, 24)])
def test_agrees_with_scikit_learn(shape, intercept):
    inputs, targets = sparse_problem(*shape)
    fitted = fit(inputs + 0.3, targets + 2, alpha=0.05, intercept=intercept)
    theirs = peer(inputs + 0.3, targets + 2, 0.05, fit_intercept=intercept)
    np.testing.assert_allclose(fitted.scratchpad["weights"], theirs.coef_.T, atol=1e-7)
    np.testing.assert_allclose(fitted.scratchpad["intercept"], theirs.intercept_, atol=1e-7)
    np.testing.assert_allclose(fitted.predict(inputs), theirs.predict(inputs), atol=1e-6)


@pytest.mark.parametrize("p", [10, 300])
def test_raw_offsets_in_float32(p):
    inputs, targets = sparse_problem(30, p)
    raw = (inputs + 20_000).astype(np.float32)
    theirs = peer(raw.astype(float), targets, 0.1)
    np.testing.assert_allclose(
        fit(raw, targets, alpha=0.1).predict(raw), theirs.predict(raw.astype(float)), atol=1e-4
    )


@pytest.mark.parametrize("kind", ["duplicates", "repeated rows", "scales", "binary", "smooth"])
@pytest.mark.parametrize("p", [20, 200])
def test_awkward_inputs_reach_the_optimum(kind, p):
    inputs, targets = sparse_problem(20, p)
    inputs = {
        "duplicates": np.tile(inputs[:, :10], p // 10),
        "repeated rows": np.tile(inputs[:5], (4, 1)),
        "scales": inputs * np.logspace(-3, 3, p),
        "binary": (inputs > 0.5) * 1.0,
        "smooth": inputs.cumsum(axis=1),
    }[kind]
    lasso = mvpa.model("lasso")
    alpha = 1e-4 * lasso.path.values(inputs, targets)[0]
    pad = lasso.train(inputs, targets, alpha=alpha)
    slopes = inputs.T @ (targets - lasso.test(inputs, pad)) / len(inputs) / alpha
    used = pad["weights"] != 0
    assert np.abs(slopes).max() < 1 + 1e-6
    np.testing.assert_allclose(slopes[used], np.sign(pad["weights"][used]), atol=1e-6)


def test_path_starts_where_weights_vanish_and_equals_single_fits():
    inputs, targets = sparse_problem(40, 100)
    lasso = mvpa.model("lasso")
    alphas = np.array(lasso.path.values(inputs, targets))
    np.testing.assert_allclose(alphas[1:] / alphas[:-1], 0.8)
    assert not peer(inputs, targets, alphas[0] * 1.001).coef_.any()
    assert peer(inputs, targets, alphas[0] * 0.999).coef_.any()
    tried = alphas[[8, 0, 15, 3, 8]]
    walk = lasso.path.acts(inputs[:30], targets[:30], inputs[30:], tried)
    for alpha, acts in zip(tried, walk, strict=True):
        wanted = peer(inputs[:30], targets[:30], alpha).predict(inputs[30:])
        np.testing.assert_allclose(acts, wanted, atol=1e-6)


def test_an_alpha_for_each_output():
    inputs, targets = sparse_problem(40, 60)
    fitted = fit(inputs, targets * [1, 10, 1], alpha=mvpa.Tune(per_output=True))
    alphas = fitted.tuned["alpha"]
    assert alphas[1] > 2 * alphas[0]
    for output, scale in enumerate([1, 10, 1]):
        wanted = peer(inputs, scale * targets[:, output], alphas[output]).coef_
        np.testing.assert_allclose(fitted.scratchpad["weights"][:, output], wanted, atol=1e-6)


def test_tuned_by_default_and_alike_for_any_workers():
    inputs, targets = sparse_problem(60, 100)
    one, two = (fit(inputs, targets, n_jobs) for n_jobs in (1, 2))
    np.testing.assert_array_equal(one.scratchpad["weights"], two.scratchpad["weights"])
    assert one.tuned["alpha"] == one.scratchpad["alpha"]
    assert set(np.argsort(-np.abs(one.scratchpad["weights"]).sum(axis=1))[:2]) <= {0, 1, 2, 3}


def test_constant_features_and_targets_get_no_weight():
    inputs, targets = sparse_problem(30, 50)
    inputs[:, 7], targets[:, 1] = 0.1, 0.7
    pad = mvpa.model("lasso").train(inputs, targets, alpha=1e-6)
    assert not pad["weights"][7].any() and not pad["weights"][:, 1].any()
    assert pad["intercept"][1] == pytest.approx(0.7)


def test_categories_need_no_alpha_whatever_the_scale(make_subject):
    subj = make_subject(signal=1.0)
    data, codes = subj.patterns["pattern"].data, subj.regressors["conditions"].codes
    small = mvpa.Subject.from_arrays(data / 1000, labels=codes, runs=subj.runs)
    scores = [mvpa.cross_validate(s, "lasso").total_perf for s in (subj, small)]
    assert scores[0] == scores[1] > 0.85


def test_failure_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(lasso_leap, "_MOST_ROUNDS", 0)
    monkeypatch.setattr("mvpa_plugins.models._lasso_solver._MOST_SCREENS", 1)
    with pytest.raises(mvpa.InputError, match="did not converge"):
        fit(*sparse_problem(30, 200), alpha=0.01)


@pytest.mark.parametrize("alpha", [0, -1, "big", np.nan, [0.1, 0.2]])
def test_bad_alphas_are_refused(alpha):
    with pytest.raises(mvpa.InputError, match="alpha"):
        fit(*sparse_problem(20, 5), alpha=alpha)


@pytest.mark.parametrize("likeness", [0.0, 1.0, 300.0])
@pytest.mark.parametrize("intercept", [True, False])
def test_tall_folds_are_optimal_however_alike_the_features(likeness, intercept):
    rng = np.random.default_rng(3)
    inputs = rng.standard_normal((240, 20)) + likeness * rng.standard_normal((240, 1)) + 2
    inputs[40:, 5] = 7.0
    targets = inputs @ rng.standard_normal((20, 2)) + rng.standard_normal((240, 2))
    subj = mvpa.Subject.from_arrays(inputs, regressors=targets, runs=np.arange(240) // 40)
    results = mvpa.cross_validate(subj, mvpa.model("lasso", alpha=0.2, intercept=intercept))
    for fold in results.iterations[:2]:
        rows, learnt = inputs[fold.train_idx], fold.scratchpad
        residuals = targets[fold.train_idx] - rows @ learnt["weights"] - learnt["intercept"]
        slopes, used = rows.T @ residuals / len(rows), learnt["weights"] != 0
        assert np.abs(slopes).max() <= 0.2 + 1e-6
        np.testing.assert_allclose(slopes[used], 0.2 * np.sign(learnt["weights"][used]), atol=1e-6)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("n", "p", "used", "likeness"), [(3000, 150, 150, 0), (3000, 150, 150, 2), (600, 400, 10, 0.5)]
)
def test_large_fits_agree_with_scikit_learn(monkeypatch, n, p, used, likeness, dtype, intercept):
    """Small data are made to take the paths of large ones."""
    monkeypatch.setattr("mvpa.plugin.source._CHEAP", 0)
    monkeypatch.setattr(lasso_leap, "_MANY", 0)
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(n, p)) + likeness * rng.normal(size=(n, 1))
    inputs = (inputs * rng.uniform(0.5, 2, p) + 500 * intercept).astype(dtype)
    targets = inputs[:, :used] @ rng.normal(size=(used, 1)) + rng.normal(size=(n, 1))
    ours = fit(inputs, targets, alpha=0.05, intercept=intercept).predict(inputs)[:, 0]
    theirs = peer(inputs.astype(float), targets, 0.05, fit_intercept=intercept, precompute=True)
    error = np.abs(ours - theirs.predict(inputs.astype(float))).max()
    assert error <= (1e-4 if dtype == "f4" else 1e-8) * targets.std()

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.linalg import block_diag
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

import mvpa
from mvpa import features

FAMILIES = {
    "poisson": sm.families.Poisson(),
    "bernoulli": sm.families.Binomial(),
    "gaussian": sm.families.Gaussian(),
}


def simulate(family="poisson", n=600, p=6, cells=2, seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(n, p))
    drive = design @ rng.normal(size=(p, cells)) / p**0.5 * 0.7 - 0.5
    responses = {
        "poisson": rng.poisson(np.exp(drive)),
        "bernoulli": rng.random(drive.shape) < expit(drive),
        "gaussian": drive + 2 * rng.normal(size=drive.shape),
    }
    return design + 3, responses[family].astype(float)


def subject(design, responses):
    runs = np.arange(len(design)) * 3 // len(design)
    return mvpa.Subject.from_arrays(responses, regressors=design, runs=runs)


def fit(design, responses, **settings):
    return mvpa.fit(subject(design, responses), mvpa.model("glm", **settings), direction="encode")


def validate(subj, perfmet="log_likelihood", folds=None, **settings):
    model = mvpa.model("glm", **settings)
    return mvpa.cross_validate(subj, model, direction="encode", perfmet=perfmet, folds=folds)


def smoothing(lags):
    differences = np.diff(np.eye(lags), axis=0)
    return differences.T @ differences


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_errors_and_likelihood_match_statsmodels(family):
    design, responses = simulate(family)
    fitted = fit(design, responses, family=family, prior=None)
    filters = mvpa.glm.filters(fitted)
    scores = mvpa.perfmet("log_likelihood").score(fitted.predict(design), responses, family=family)
    for cell in range(2):
        peer = sm.GLM(responses[:, cell], sm.add_constant(design), FAMILIES[family]).fit(tol=1e-13)
        weights = [filters.intercept[cell], *filters.weights["weights"][:, cell]]
        errors = [filters.intercept_errors[cell], *filters.errors["weights"][:, cell]]
        assert weights == pytest.approx(peer.params, abs=1e-6)
        assert errors == pytest.approx(peer.bse, rel=1e-5)
        assert scores["output_perfs"][cell] * len(design) == pytest.approx(peer.llf)


@pytest.mark.parametrize("shape", [(600, 6), (9000, 30), (20, 40)])
@pytest.mark.parametrize("family", FAMILIES)
def test_ridge_prior_matches_scikit_learn(family, shape):
    design, responses = simulate(family, *shape)
    fitted = fit(design, responses, family=family, strength=[30, 2])
    options = {"solver": "newton-cholesky", "tol": 1e-10}
    for cell, strength in enumerate([30, 2]):
        peer = {
            "poisson": PoissonRegressor(alpha=strength / len(design), **options),
            "bernoulli": LogisticRegression(alpha=strength, **options),
            "gaussian": Ridge(strength),
        }[family].fit(design, responses[:, cell])
        assert fitted.scratchpad["weights"][:, cell] == pytest.approx(peer.coef_.ravel(), abs=3e-5)
        assert fitted.scratchpad["intercept"][cell] == pytest.approx(peer.intercept_, abs=5e-4)


def assert_at_the_peak(fitted, design, counts, cell, precision):
    rates, weights = fitted.predict(design)[:, cell], fitted.scratchpad["weights"][:, cell]
    assert np.abs(design.T @ (rates - counts[:, cell]) + precision @ weights).max() < 1e-3
    whole = sm.add_constant(design)
    covariance = np.linalg.inv(whole.T * rates @ whole + block_diag(0, precision))
    assert np.allclose(fitted.scratchpad["errors"][:, cell], np.diag(covariance)[1:] ** 0.5)


def test_each_group_gets_its_own_prior_and_strength():
    design, counts = simulate(p=13)
    own = np.array([[2.0, 1], [1, 3]])
    fitted = fit(
        design,
        counts,
        groups={"stimulus": (2, 4), "history": 3, "position": 2},
        prior="smooth",
        strength=200,
        history_prior="ridge",
        history_strength=50,
        position_prior=own,
    )
    precision = block_diag(200 * smoothing(4), 200 * smoothing(4), 50 * np.eye(3), 200 * own)
    assert_at_the_peak(fitted, design, counts, 1, precision)
    assert mvpa.glm.filters(fitted).weights["stimulus"].shape == (2, 4, 2)
    assert_at_the_peak(fit(design, counts, prior=precision), design, counts, 0, precision)


def test_each_cell_of_a_population_has_its_own_history():
    stimulus, counts = simulate(p=2)
    design = np.hstack([stimulus, features.history(counts, 3)])
    groups = {"stimulus": 2, "coupling": (2, 3)}
    fitted = fit(design, counts, groups=groups, coupling_strength=500, history_prior="smooth")
    own, other = smoothing(3), 500 * np.eye(3)
    assert_at_the_peak(fitted, design, counts, 0, block_diag(np.eye(2), own, other))
    assert_at_the_peak(fitted, design, counts, 1, block_diag(np.eye(2), other, own))


def test_grasshopper_receptor(data):
    folder = data / "grasshopper"
    stimulus = np.loadtxt(folder / "stimulus.txt.gz")[:, 1].reshape(-1, 20).mean(axis=1)
    counts = features.bin_spikes(np.loadtxt(folder / "spike_times.txt"), 1000, 10_000)
    subj = mvpa.Subject.from_arrays(counts, regressors=features.lagged(stats.zscore(stimulus), 20))
    results = validate(subj, "bits_per_spike", np.repeat([1, 2], [8000, 2000]), strength=10)
    assert results.total_perf == pytest.approx(0.730, abs=5e-4)


def smooth_cell(seed=0):
    rng = np.random.default_rng(seed)
    design, time = features.lagged(rng.normal(size=3000), 50), np.linspace(0, 1, 50)
    counts = rng.poisson(0.1 * np.exp(design @ (0.25 * np.sin(7 * time) * np.exp(-2 * time))))
    return mvpa.Subject.from_arrays(counts, regressors=design)


def test_smoothing_beats_ridge_which_beats_no_prior():
    subj = smooth_cell()
    folds = mvpa.folds.contiguous(subj, 3)
    smooth, ridge = (
        validate(subj, "bits_per_spike", folds, prior=prior, strength=mvpa.Tune()).total_perf
        for prior in ("smooth", "ridge")
    )
    assert (
        smooth > ridge + 0.05 > validate(subj, "bits_per_spike", folds, prior=None).total_perf + 0.1
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_the_path_is_that_of_separate_fits(family):
    design, responses = simulate(family)
    subj, strengths = subject(design, responses), [10, 1000, 0, 100]
    model = mvpa.model("glm", family=family, prior="smooth")
    filters = mvpa.glm.filter_path(subj, model, strengths)
    path = mvpa.glm.likelihood_path(subj, model, strengths)
    perfmet = mvpa.perfmet("log_likelihood", family=family)
    for i, strength in enumerate(strengths):
        settings = {**model.settings, "strength": strength}
        alone = fit(design, responses, **settings).scratchpad["weights"]
        assert np.allclose(filters.weights["weights"][i], alone, atol=1e-6)
        assert np.allclose(path.held_out[i], validate(subj, perfmet, **settings).output_perfs)
    assert (np.diff(path.training[np.argsort(strengths)], axis=0) < 0).all()
    assert (path.training > path.held_out).all()


@pytest.mark.parametrize("family", FAMILIES)
def test_scoring_and_tuning_follow_the_models_family(family):
    subj = subject(*simulate(family))
    named = mvpa.perfmet("log_likelihood", family=family)
    implied, explicit = (
        validate(subj, perfmet, family=family, strength=mvpa.Tune([1, 50], perfmet=tuned_by))
        for perfmet, tuned_by in (("log_likelihood", None), (named, named))
    )
    assert implied.total_perf == explicit.total_perf
    curves = (results.iterations[0].curves["strength"].scores for results in (implied, explicit))
    assert np.array_equal(*curves)


def test_strengths_are_tuned_by_group_and_by_cell():
    design, counts = simulate(p=3, n=900)
    rng = np.random.default_rng(1)
    counts[:, 1] = rng.poisson(1, 900)
    fitted = fit(
        np.hstack([design, rng.normal(size=(900, 30))]),
        counts,
        groups={"stimulus": 3, "noise": 30},
        strength=mvpa.Tune([1e5, 1], per_output=True),
        noise_strength=mvpa.Tune([1, 1e5]),
    )
    assert fitted.tuned["strength"].tolist() == [1, 1e5]
    assert fitted.tuned["noise_strength"] == 1e5


def test_a_cell_that_is_silent_in_training_scores_finitely():
    design, counts = simulate()
    counts[200:, 1] = 0
    with pytest.warns(mvpa.AnalysisWarning, match="Cells 1 never fire"):
        results = validate(
            subject(design, counts),
            ["bits_per_spike", "log_likelihood"],
            strength=mvpa.Tune([9, 1]),
        )
    assert np.allclose(results.iterations[0].acts[:, 1], 0.5 / 400)
    assert any("never fire" in warning for warning in results.warnings)
    for fold in results.iterations:
        assert all(np.isfinite(said["output_perfs"]).all() for said in fold.perfmets.values())


@pytest.mark.parametrize("n", [600, 40_000])
@pytest.mark.parametrize("family", FAMILIES)
def test_collinear_columns_leave_the_predictions_alone(family, n):
    design, responses = simulate(family, n)
    wider = np.column_stack([design, design[:, 0] - 2 * design[:, 1], np.full(n, 0.1)])
    with pytest.warns(mvpa.AnalysisWarning, match="Columns 0, 1, 6, 7 "):
        fitted = fit(wider, responses, family=family, prior=None)
    plain = fit(design, responses, family=family, prior=None)
    assert np.allclose(fitted.predict(wider), plain.predict(design), atol=1e-5)
    assert np.allclose(fitted.scratchpad["errors"][2:6], plain.scratchpad["errors"][2:])
    assert np.isinf(fitted.scratchpad["errors"][[0, 1, 6, 7]]).all()


@pytest.mark.parametrize("n", [600, 40_000])
def test_a_refractory_period_without_a_prior_is_reported(n):
    design, counts = simulate(n=n, cells=1)
    counts[1:][counts[:-1] > 0] = 0
    design = np.hstack([design, features.history(counts, 1)])
    with pytest.warns(mvpa.AnalysisWarning, match="no peak"):
        fitted = fit(design, counts, prior=None)
    free = design[:, -1] == 0
    assert fitted.predict(design)[~free].max() < 1e-4
    limit = fit(design[free, :-1], counts[free], prior=None).scratchpad["weights"]
    assert np.allclose(fitted.scratchpad["weights"][:-1], limit, atol=1e-4)


def test_perfect_separation_is_reported():
    design, _ = simulate()
    with pytest.warns(mvpa.AnalysisWarning, match="no peak"):
        fitted = fit(design, design[:, 0] > 3, family="bernoulli", prior=None)
    assert np.allclose(fitted.predict(design)[:, 0], design[:, 0] > 3, atol=1e-6)


def test_scales_and_offsets_of_columns_do_not_matter():
    design, counts = simulate(n=50_000)
    moved = design * 10.0 ** np.arange(-6, 6, 2) + [0, 0, 0, 1e6, 0, 0]
    expected = fit(design, counts, prior=None).predict(design)
    assert np.allclose(fit(moved, counts, prior=None).predict(moved), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (-1, {}, "whole counts of 0 or more, but cell 0 has -1"),
        (0.5, {}, "whole counts"),
        (0, {"family": "bernoulli"}, "needs 0 or 1"),
        (0, {"family": "poison"}, "Did you mean 'poisson'"),
        (0, {"max_iter": 2}, "did not converge"),
        (0, {"strenght": 2}, "Did you mean 'strength'"),
        (0, {"strength": -1}, "0 or more"),
        (0, {"strength": [1, 2, 3]}, "Tune"),
        (0, {"strength": {"history": 1}}, "history_strength="),
        (0, {"groups": {"stimulus": 5}}, "cover 5 columns"),
        (0, {"prior": np.eye(7)}, "6 × 6"),
        (0, {"prior": -np.eye(6)}, "semidefinite"),
    ],
)
def test_bad_input_is_explained(change, settings, message):
    design, counts = simulate()
    counts[0, 0] = change
    with pytest.raises(mvpa.InputError, match=message):
        fit(design, counts, **settings)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("repeated", [False, True])
def test_a_wide_design_gives_what_its_full_precision_matrix_does(family, repeated):
    design, responses = simulate(family, n=45, p=70)
    design = design[np.arange(45) % 20] if repeated else design
    ours, full = (
        fit(design, responses, family=family, prior=prior, strength=[3.0, 40.0]).scratchpad
        for prior in ("ridge", np.eye(70))
    )
    for key in ("weights", "intercept", "errors", "intercept_errors"):
        np.testing.assert_allclose(ours[key], full[key], rtol=1e-5, atol=1e-6)


def test_a_wide_design_that_never_varies_predicts_the_mean():
    responses = simulate(n=12)[1]
    scratchpad = mvpa.model("glm").train(np.ones((12, 20)), responses)
    np.testing.assert_allclose(np.exp(scratchpad["intercept"]), responses.mean(axis=0))

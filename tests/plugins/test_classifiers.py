"""The classifiers, against the Princeton toolbox, scikit-learn and direct formulas."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import mvpa
from mvpa.analysis.searchlight.batches import declared_acts
from mvpa_plugins.models import logreg, logreg_newton, smlr
from mvpa_plugins.models.backprop import Network
from mvpa_plugins.models.logistic import Loss

pytestmark = pytest.mark.filterwarnings("error:.*did not converge")

NAMES = ["gnb", "correlation", "svm", "logreg", "smlr", "backprop", "adaboost"]
#: Samples, features and classes: tall, wide, two classes and many.
SHAPES = [(90, 6, 3), (45, 70, 4), (50, 8, 2), (40, 90, 2), (200, 30, 60)]


def draw(n, p, k, seed=0, offset=0.0):
    """Unbalanced training samples, their labels, and test samples."""
    rng = np.random.default_rng(seed)
    labels = np.r_[np.tile(range(k), 2), np.minimum(*rng.integers(k, size=(2, n + 30 - 2 * k)))]
    inputs = rng.normal(size=(n + 30, p)) + 0.6 * rng.normal(size=(k, p))[labels]
    inputs += offset * rng.uniform(1, 2, p)
    return inputs[:n], labels[:n], inputs[n:]


def fit(name, inputs, labels, tested, k=None, **settings):
    model = mvpa.model(name)
    scratchpad = model.train(inputs, np.eye(k or labels.max() + 1)[labels], **settings)
    return model.test(tested, scratchpad), scratchpad


@pytest.mark.parametrize(
    ("entry", "name", "settings", "tolerance"),
    [
        ("gnb_log_space", "gnb", {}, 1e-4),
        ("corr", "correlation", {"match": "nearest"}, 1e-6),
        ("logreg", "logreg", {"C": 0.02, "intercept": False, "multiclass": "ovr"}, 3e-4),
        ("smlr_lambda10_converged", "smlr", {"C": 0.2, "intercept": False}, 3e-4),
    ],
)
def test_the_original_guesses(haxby, princeton, entry, name, settings, tolerance):
    subj = mvpa.keep_conditions(haxby, princeton["method"]["data"]["condition_order"])
    model = mvpa.model(name, **settings)
    results = mvpa.cross_validate(mvpa.zscore_runs(subj), model, perfmet="maxclass")
    expected, first = princeton["pipelines"]["A"]["classifiers"][entry], results.iterations[0]
    assert [fold.perf for fold in results.iterations] == pytest.approx(expected["per_fold_perf"])
    assert (first.acts.argmax(axis=1) + 1).tolist() == expected["fold1_guesses"]
    acts = np.array(expected.get("fold1_acts") or expected["fold1_acts_max_per_condition"])
    acts = acts / acts.sum(axis=0) if name == "logreg" else acts
    np.testing.assert_allclose(first.acts.T, acts, atol=tolerance)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("prior", ["uniform", "empirical"])
def test_gnb_is_bayes_rule(shape, prior):
    inputs, labels, tested = draw(*shape, offset=1000)
    classes = [inputs[labels == c] for c in range(shape[2])]
    logs = [norm.logpdf(tested, c.mean(axis=0), c.std(axis=0, ddof=1)).sum(axis=1) for c in classes]
    logs = np.transpose(logs) + np.log(np.bincount(labels)) * (prior == "empirical")
    acts, _ = fit("gnb", inputs, labels, tested, prior=prior)
    np.testing.assert_allclose(acts, softmax(logs, axis=1), atol=1e-6)


def test_gnb_ignores_a_voxel_that_only_the_test_run_moves(make_subject):
    subj = make_subject(features=5)
    pattern, runs = subj.patterns["pattern"].data, subj.selectors["runs"].data
    labels = subj.regressors["conditions"].data.argmax(axis=1)
    spike = np.where(runs == 0, np.random.default_rng(0).normal(size=len(runs)) * 1e3, 0.1)
    spiked = mvpa.Subject.from_arrays(np.c_[pattern, spike], labels=labels, runs=runs)
    ours, clean = (mvpa.cross_validate(s, "gnb").iterations[0].acts for s in (spiked, subj))
    np.testing.assert_allclose(ours, clean, atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_correlation_is_pearsons(shape):
    inputs, labels, tested = draw(*shape, offset=1000)
    k, n = shape[2], len(tested)
    means = [inputs[labels == c].mean(axis=0) for c in range(k)]
    acts, _ = fit("correlation", inputs, labels, tested)
    np.testing.assert_allclose(acts, np.corrcoef(tested, means)[:n, n:], atol=1e-11)
    r = np.corrcoef(tested, inputs)[:n, n:]
    acts, _ = fit("correlation", inputs, labels, tested, match="nearest")
    np.testing.assert_allclose(
        acts.T, [r[:, labels == c].max(axis=1) for c in range(k)], atol=1e-11
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "settings", [{}, {"intercept": False}, {"multiclass": "ovr"}, {"class_weight": "balanced"}]
)
@pytest.mark.parametrize("small", [0, np.inf], ids=["conjugate gradients", "newton"])
def test_logreg_is_scikit_learns(shape, settings, small, monkeypatch):
    monkeypatch.setattr(logreg, "SMALL", small)
    inputs, labels, tested = draw(*shape, offset=1)
    peer = LogisticRegression(
        alpha=1 / 0.3,
        tol=1e-9,
        solver="newton-cg",
        fit_intercept=settings.get("intercept", True),
        class_weight=settings.get("class_weight"),
    )
    peer = OneVsRestClassifier(peer) if "multiclass" in settings else peer
    acts, _ = fit("logreg", inputs, labels, tested, C=0.3, **settings)
    np.testing.assert_allclose(acts, peer.fit(inputs, labels).predict_proba(tested), atol=2e-5)


@pytest.mark.parametrize("shape", [(200, 60, 3), (90, 150, 3), (90, 150, 2)])
@pytest.mark.parametrize("trouble", ["none", "tesla", "one giant", "drift", "repeats", "outlier"])
def test_logreg_reaches_the_float64_optimum_from_awkward_float32(shape, trouble):
    inputs, labels, tested = draw(*shape)
    both, n, rng = np.vstack([inputs, tested]), len(inputs), np.random.default_rng(1)
    if trouble == "one giant":
        both[:, 0] *= 1000
    elif trouble == "drift":
        both += 10 * rng.normal(size=(len(both), 3)) @ rng.normal(size=(3, shape[1]))
    elif trouble == "repeats":
        both[1:20:2] = both[0:20:2]
    elif trouble == "outlier":
        both[0] *= 100
    unit = 2.0**-40 if trouble == "tesla" else 1
    both = both.astype("f4")
    peer = LogisticRegression(alpha=0.1, tol=1e-9, solver="newton-cholesky")
    wanted = peer.fit(both[:n].astype("f8"), labels).predict_proba(both[n:].astype("f8"))
    acts, _ = fit("logreg", unit * both[:n], labels, unit * both[n:], C=10 / unit**2)
    np.testing.assert_allclose(acts, wanted, atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES[:4])
def test_smlr_is_scikit_learns(shape):
    inputs, labels, tested = draw(*shape)
    peer = LogisticRegression(alpha=2, l1_ratio=1, solver="saga", tol=1e-8, max_iter=20_000)
    peer.set_params(random_state=0).fit(inputs, labels)
    acts, scratchpad = fit("smlr", inputs, labels, tested, C=0.5)
    np.testing.assert_allclose(acts, peer.predict_proba(tested), atol=1e-4)
    assert (scratchpad["weights"].any(axis=1) == peer.coef_.any(axis=0)).all()


@pytest.mark.parametrize("shape", [(300, 6, 3), (200, 5, 2), (400, 4, 20)])
def test_adaboost_is_scikit_learns(shape):
    inputs, labels, tested = draw(*shape)
    inputs = (inputs * 64).round() / 64
    peer = AdaBoostClassifier(n_estimators=20, learning_rate=0.7, random_state=0).fit(
        inputs, labels
    )
    acts, scratchpad = fit("adaboost", inputs, labels, tested, rounds=20, learning_rate=0.7)
    np.testing.assert_allclose(scratchpad["says"], peer.estimator_weights_)
    np.testing.assert_array_equal(acts.argmax(axis=1), peer.predict(tested))


@pytest.mark.parametrize("seed", range(5))
def test_backprop_learns_xor_with_hidden_units_alone(seed):
    corners, labels = (
        np.tile([[0.0, 0], [0, 1], [1, 0], [1, 1]], (10, 1)),
        np.tile([0, 1, 1, 0], 10),
    )
    acts, scratchpad = fit("backprop", corners, labels, corners[:4], alpha=0.01, seed=seed)
    assert (acts[range(4), labels[:4]] > 0.95).all()
    np.testing.assert_allclose(
        scratchpad["hidden_acts"][:4], scratchpad["test_hidden_acts"], atol=1e-9
    )
    acts, _ = fit("backprop", corners, labels, corners[:4], hidden=0, seed=seed)
    np.testing.assert_allclose(acts, 0.5, atol=1e-4)


@pytest.mark.parametrize("hidden", [0, 4])
def test_backprops_gradient(hidden):
    inputs, labels, _ = draw(30, 5, 3)
    network = Network(inputs, Loss.of(np.eye(3)[labels], "balanced"), hidden, 0.3)
    point = np.random.default_rng(0).normal(size=len(network.decay))
    nudges = 1e-6 * np.eye(len(point))
    slopes = [(network(point + nudge)[0] - network(point - nudge)[0]) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(network(point)[1], slopes, atol=1e-6)


@pytest.mark.parametrize("shape", SHAPES[:2])
def test_backprop_without_hidden_units_is_logistic_regression(shape):
    inputs, labels, tested = draw(*shape)
    peer = LogisticRegression(alpha=2, tol=1e-9).fit(inputs, labels)
    _, scratchpad = fit("backprop", inputs, labels, tested, hidden=0, alpha=2)
    np.testing.assert_allclose(scratchpad["weights"].T, peer.coef_, atol=1e-3)


def test_backprop_decodes_the_haxby_slice(haxby):
    subj = mvpa.zscore_runs(mvpa.detrend_runs(haxby))
    assert mvpa.cross_validate(subj, "backprop").total_perf >= 0.62


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", SHAPES[:2])
@pytest.mark.parametrize("kept", [1, 2, 3])
def test_a_class_left_out_of_training_is_never_guessed(name, shape, kept):
    inputs, labels, tested = draw(*shape)
    labels = labels % kept
    acts, _ = fit(name, inputs, labels + 1, tested, k=kept + 2)
    assert not np.isnan(acts).any()
    np.testing.assert_array_equal(
        acts.argmax(axis=1) - 1, fit(name, inputs, labels, tested)[0].argmax(axis=1)
    )


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(20, 4), (8, 30)])
def test_flat_inputs_give_one_guess(name, shape):
    inputs = np.full(shape, 7.0)
    acts, _ = fit(name, inputs, np.arange(shape[0]) % 3, inputs)
    assert not np.isnan(acts).any()
    assert len(set(acts.argmax(axis=1))) == 1


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"correlation"}))
@pytest.mark.parametrize("features", [10, 200])
def test_an_offset_changes_no_guess(make_subject, name, features):
    subj = make_subject(features=features, signal=0.3)
    design = {
        "labels": subj.regressors["conditions"].data.argmax(axis=1),
        "runs": subj.selectors["runs"].data,
    }
    pattern = (subj.patterns["pattern"].data * 64).round().astype(np.float32) / 64
    plain, raw = (
        mvpa.cross_validate(mvpa.Subject.from_arrays(values, **design), name)
        for values in (pattern, pattern + np.arange(10_000, 10_000 + features, dtype=np.float32))
    )
    np.testing.assert_array_equal(raw.confusion, plain.confusion)


@pytest.mark.parametrize("name", ["logreg", "smlr", "adaboost"])
def test_a_path_gives_the_acts_of_single_fits(name):
    inputs, labels, tested = draw(45, 70, 3)
    path, targets = mvpa.model(name).path, np.eye(3)[labels]
    values = path.values(inputs, targets)
    for value, acts in zip(values, path.acts(inputs, targets, tested, values), strict=True):
        alone, _ = fit(name, inputs, labels, tested, **{path.setting: value})
        np.testing.assert_allclose(acts, alone, atol=1e-4)


@pytest.mark.parametrize("name", ["logreg", "smlr", "backprop"])
def test_a_fit_that_stops_short_warns(make_subject, monkeypatch, name):
    monkeypatch.setattr(logreg_newton, "_MOST_STEPS", 1)
    monkeypatch.setattr(smlr, "_MOST_STEPS", 1)
    model = mvpa.model(name, max_iter=2) if name == "backprop" else name
    with pytest.warns(mvpa.AnalysisWarning, match=f"{name} did not converge"):
        results = mvpa.cross_validate(make_subject(), model)
    assert not results.iterations[0].scratchpad["converged"]
    assert any("did not converge" in warning for warning in results.warnings)


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("gnb", "prior", "flat"),
        ("correlation", "match", "median"),
        ("svm", "C", 0),
        ("svm", "kernel", "gaussian"),
        ("logreg", "C", "1"),
        ("logreg", "multiclass", "ovo"),
        ("smlr", "C", np.inf),
        ("smlr", "class_weight", "equal"),
        ("backprop", "hidden", 2.5),
        ("adaboost", "rounds", 0),
    ],
)
def test_a_bad_setting_is_named(make_subject, name, setting, value):
    with pytest.raises(mvpa.InputError, match=setting):
        mvpa.cross_validate(make_subject(), mvpa.model(name, **{setting: value}))


@pytest.mark.parametrize("length", [1, 9])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("gnb", {}), ("correlation", {}), ("correlation", {"match": "nearest"}), ("svm", {"C": 0.01})],
)
def test_spheres_of_raw_bold_give_the_plain_acts(name, settings, length):
    rng, samples = np.random.default_rng(0), np.arange(96 * length)
    inputs = (rng.uniform(800, 2000, (40, 1)) + 9 * rng.normal(size=(40, len(samples)))).astype(
        "f4"
    )
    labels = np.array([rng.permutation(np.arange(96) % 8).repeat(length) for _ in "ab"], "i2")
    splits = [(np.setdiff1d(samples, held), held) for held in np.split(samples, 12)[:3]]
    model, members = mvpa.model(name, **settings), np.r_[:33, 30:40]
    batch = mvpa.Batch(inputs, np.array([0, 33, 43]), members, splits, labels, None, 8)
    for acts, own in zip(declared_acts(model, batch), np.split(members, [33]), strict=True):
        sphere, codes = inputs[own].T, labels[1]
        plain = [fit(name, sphere[a], codes[a], sphere[b], **settings)[0] for a, b in splits]
        plain = np.concatenate(plain)
        np.testing.assert_allclose(acts[1], plain, atol=1e-4 * np.ptp(plain))
        np.testing.assert_array_equal(acts[1].argmax(axis=1), plain.argmax(axis=1))


@pytest.mark.parametrize("seed", range(10))
def test_adaboost_gives_a_tied_side_to_the_first_class(seed):
    labels = np.random.default_rng(seed).permutation(np.arange(303) % 3)
    inputs = (labels == 2).astype(float)[:, None]
    assert fit("adaboost", inputs, labels, inputs, rounds=1)[1]["guesses"].tolist() == [[0, 2]]

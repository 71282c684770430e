"""Support vector machines, against scikit-learn and the conditions for an optimum."""

import numpy as np
import pytest
from sklearn.svm import SVC

import mvpa

pytestmark = pytest.mark.filterwarnings("error:.*did not converge")


def draw(n, p, k, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.r_[range(k), np.minimum(*rng.integers(k, size=(2, n + 100 - k)))]
    inputs = 1 + rng.normal(size=(n + 100, p)) + 0.4 * rng.normal(size=(k, p))[labels]
    return inputs[:n], labels[:n], inputs[n:]


def fit(inputs, labels, tested, **settings):
    model = mvpa.model("svm")
    scratchpad = model.train(inputs, np.eye(labels.max() + 1)[labels], **settings)
    return model.test(tested, scratchpad), scratchpad


@pytest.mark.parametrize(
    "shape", [(150, 5, 4), (80, 120, 3), (60, 4, 2), (150, 90, 60), (700, 4, 3)]
)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"C": 1e-3},
        {"class_weight": "balanced", "C": 0.05},
        {"break_ties": True},
        {"kernel": "rbf"},
        {"kernel": "poly", "degree": 2, "coef0": 1.0, "gamma": "auto"},
        {"kernel": "sigmoid", "gamma": 0.002, "C": 30, "class_weight": "balanced"},
    ],
)
def test_the_guesses_are_scikit_learns(shape, settings):
    inputs, labels, tested = draw(*shape)
    peer = SVC(**{"kernel": "linear", "tol": 1e-5} | settings).fit(inputs, labels)
    acts, _ = fit(inputs, labels, tested, **settings)
    np.testing.assert_array_equal(acts.argmax(axis=1), peer.predict(tested))
    if shape[2] == 2:
        np.testing.assert_allclose(acts[:, 1], peer.decision_function(tested), atol=1e-4)


@pytest.mark.parametrize("shape", [(150, 5, 4), (80, 120, 3), (60, 4, 2), (60, 40, 2)])
@pytest.mark.parametrize("settings", [{}, {"C": 1e-4}, {"class_weight": "balanced", "C": 0.05}])
def test_the_solver_of_a_first_call_gives_the_compiled_ones_acts(monkeypatch, shape, settings):
    compiled, _ = fit(*draw(*shape), **settings)
    monkeypatch.setattr("mvpa_plugins.models.svm.spares_compiling", lambda *_: True)
    monkeypatch.setattr("mvpa_plugins.models._svm_pairs.fit_pair", None)
    np.testing.assert_allclose(fit(*draw(*shape), **settings)[0], compiled, atol=1e-5)


def test_a_classs_weights_are_the_mean_of_its_machines():
    inputs, labels, tested = draw(60, 80, 3)
    pairs = SVC(kernel="linear", tol=1e-8).fit(inputs, labels).coef_
    expected = np.array([[1, 1, 0], [-1, 0, 1], [0, -1, -1]]) @ pairs / 3
    np.testing.assert_allclose(fit(inputs, labels, tested)[1]["weights"].T, expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(60))
def test_awkward_problems_reach_the_optimum(seed):
    """Repeats, whole numbers and wild scales: the primal objective must meet the dual."""
    from mvpa_plugins.models._svm_dual import BETA, machine
    from mvpa_plugins.models._svm_pairs import fit_pair

    rng = np.random.default_rng(seed)
    n, p, is_kernel = rng.integers(3, 120), rng.integers(1, 60), bool(seed % 2)
    inputs = rng.normal(size=(n, p)).cumsum(axis=1).round(rng.integers(3))[rng.integers(n, size=n)]
    inputs = (inputs - inputs.mean(axis=0)) * 10 ** rng.uniform(-2, 2)
    signs = np.r_[1, -1, rng.choice([1.0, -1], n - 2, p=[0.3, 0.7])]
    data = np.ascontiguousarray(inputs @ inputs.T if is_kernel else inputs.T)
    room = machine(n, p)
    offset, converged = fit_pair(data, is_kernel, np.arange(n), signs, room, data.copy())
    beta = room.state[BETA]
    weights = beta @ inputs
    primal = weights @ weights / 2 + np.maximum(1 - signs * (inputs @ weights + offset), 0).sum()
    assert converged
    assert abs(beta.sum()) < 1e-9
    assert ((beta * signs >= 0) & (beta * signs <= 1)).all()
    assert primal == pytest.approx(signs @ beta - weights @ weights / 2, abs=1e-6 * n)


@pytest.mark.parametrize("features", [2, 12, 80])
@pytest.mark.parametrize("settings", [{}, {"C": 0.01, "class_weight": "balanced"}])
def test_warm_started_folds_are_the_cold_ones(features, settings):
    inputs, labels, _ = draw(60, features, 3)
    rng, everything = np.random.default_rng(0), np.arange(60)
    tests = [*np.split(everything, 6), everything[::2], np.flatnonzero(labels == 1)]
    splits = [(np.setdiff1d(everything[:-1], held), held) for held in tests]
    scrambles = np.array([labels, rng.permutation(labels)], dtype=np.int16)
    sphere = np.array([0, features]), np.arange(features)
    model = mvpa.model("svm")
    batch = mvpa.Batch(inputs.T.copy(), *sphere, splits, scrambles, None, 3)
    for acts, codes in zip(model.batch(batch, **settings)[0], scrambles, strict=True):
        pads = [model.train(inputs[a], np.eye(3)[codes[a]], **settings) for a, _ in splits]
        cold = [model.test(inputs[b], pad) for (_, b), pad in zip(splits, pads, strict=True)]
        np.testing.assert_allclose(acts, np.concatenate(cold), atol=1e-4)


@pytest.mark.parametrize("features", [1, 3])
def test_a_warm_start_tells_nothing_of_the_test_labels(features):
    """Noise of 0s and 1s is full of exact ties, which a trace of the start could break."""
    rng, spheres, samples = np.random.default_rng(0), 60, np.arange(24)
    inputs = rng.integers(2, size=(spheres * features, 24)).astype(float)
    splits = [(np.setdiff1d(samples, held), held) for held in np.split(samples, 12)]
    labels, model = (samples % 2).astype(np.int16), mvpa.model("svm")
    starts = features * np.arange(spheres + 1)
    batch = mvpa.Batch(inputs, starts, np.arange(len(inputs)), splits, labels[None], None, 2)
    for acts, sphere in zip(model.batch(batch), np.split(inputs, spheres), strict=True):
        cold = [fit(sphere.T[a], labels[a], sphere.T[b])[0] for a, b in splits]
        np.testing.assert_array_equal(acts[0].argmax(axis=1), np.concatenate(cold).argmax(axis=1))

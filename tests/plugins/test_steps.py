from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

import mvpa


def outputs(subj, *steps, **options):
    """Return the first fold, and what its steps make of the test samples."""
    keep = mvpa.Model("keep", lambda x, y: {"shape": y.shape[1:]}, keep_inputs)
    fold = mvpa.cross_validate(subj, mvpa.pipeline(*steps, keep), **options).iterations[0]
    return fold, fold.scratchpad["inputs"]


def keep_inputs(inputs, scratchpad):
    scratchpad["inputs"] = inputs
    return np.zeros((len(inputs), *scratchpad["shape"]))


def sides(subj, fold):
    data = subj.patterns["pattern"].data.astype(float)
    return data[fold.train_idx], data[fold.test_idx]


def raw(subj, dtype=np.float32):
    """The same subject with the offset and scale of raw BOLD."""
    data = subj.patterns["pattern"].data * 10 + 2000
    return subj.remove("pattern").add("pattern", mvpa.Pattern(data.astype(dtype)))


@pytest.mark.parametrize("features", [12, 300])
@pytest.mark.parametrize(("components", "whiten"), [(5, False), (0.8, True)])
def test_pca_agrees_with_scikit_learn(make_subject, features, components, whiten):
    subj = raw(make_subject(features))
    fold, scores = outputs(subj, mvpa.step("pca", components=components, whiten=whiten))
    train, test = sides(subj, fold)
    peer = PCA(components, whiten=whiten, svd_solver="full").fit(train)
    expected = peer.transform(test)
    assert scores * np.sign(scores[0] * expected[0]) == pytest.approx(expected, abs=1e-6)
    assert fold.steps[0]["variances"] == pytest.approx(peer.explained_variance_)


def test_pca_keeps_only_components_with_variance_and_can_be_tuned(make_subject):
    subj = make_subject(300)
    assert outputs(subj, "pca")[1].shape[1] == 53
    model = mvpa.pipeline(mvpa.step("pca", components=mvpa.Tune([1, 3])), "lda")
    assert {f.tuned["components"] for f in mvpa.cross_validate(subj, model).iterations} == {3}


def test_zscore_uses_the_training_samples_alone(make_subject):
    subj = raw(make_subject())
    data = subj.patterns["pattern"].data.copy()
    data[subj.runs > 0, 0] = 1234.567
    data[subj.runs == 0, 1] *= 1e6
    subj = subj.remove("pattern").add("pattern", mvpa.Pattern(data))
    fold, scores = outputs(subj, "zscore")
    train, test = sides(subj, fold)
    assert not scores[:, 0].any()
    assert scores[:, 1:] == pytest.approx(stats.zmap(test[:, 1:], train[:, 1:], ddof=1), 1e-4, 1e-4)


def test_xcorr_keeps_the_strongest_correlations_of_either_sign(make_subject):
    x = make_subject().patterns["pattern"].data
    y = np.column_stack([x[:, 3] - x[:, 7] + 1e4, x[:, 11]])
    subj = raw(make_subject(labels=None, regressors=y))
    for setting in ({"k": 3}, {"r": 0.55}):
        fold, _ = outputs(subj, mvpa.step("xcorr", **setting))
        assert fold.steps[0]["selected"].tolist() == [3, 7, 11]
    r = np.corrcoef(y[fold.train_idx].T, x[fold.train_idx].T)[:2, 2:]
    assert fold.steps[0]["r"] == pytest.approx(np.abs(r).max(axis=0), abs=1e-4)


@pytest.mark.parametrize("design", ["items", "missing", "one run", "conditions"])
def test_stability_is_the_mean_correlation_between_repeats(design):
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.permutation(12) for _ in range(4)])
    repeats, x = np.repeat(range(4), 12), rng.normal(size=(48, 30))
    x[:, :4] += 3 * rng.normal(size=(12, 4))[items]
    keep = rng.random(48) > 0.2 * (design == "missing")
    items, repeats, x = items[keep], repeats[keep], x[keep]
    options = {"regressors": rng.normal(size=(12, 2))[items], "items": items, "runs": repeats}
    if design == "one run":
        options |= {"runs": np.zeros(48, int), "blocks": np.arange(48)}
    if design == "conditions":
        options = {"labels": items, "runs": repeats}
    subj = mvpa.Subject.from_arrays(x, **options)
    learnt = mvpa.fit(
        subj, mvpa.pipeline(mvpa.step("stability", k=4), mvpa.model("ridge", alpha=1.0))
    ).steps[0]
    correlations = []
    for a, b in combinations(range(4), 2):
        _, i, j = np.intersect1d(items[repeats == a], items[repeats == b], return_indices=True)
        correlations.append(stats.pearsonr(x[repeats == a][i], x[repeats == b][j]).statistic)
    assert learnt["stability"] == pytest.approx(np.mean(correlations, axis=0))
    assert learnt["selected"].tolist() == [0, 1, 2, 3]


@pytest.fixture
def confounded(make_subject):
    """A pattern that knows the labels only through a confound."""
    subj, rng = make_subject(signal=0, classes=2, runs=6, repeats=4), np.random.default_rng(1)
    motion = rng.normal(size=(subj.n_samples, 2)) * [0.5, 1e-4]
    motion[:, 0] += subj.regressors["conditions"].codes * 2
    data = subj.patterns["pattern"].data + np.outer(motion[:, 0], rng.normal(size=20))
    subj = subj.remove("pattern").add("pattern", mvpa.Pattern(data))
    return subj.add("motion", mvpa.Regressors(motion, ("x", "y"), kind="confounds"))


def test_confound_slopes_come_from_the_training_samples(confounded):
    motion = confounded.regressors["motion"].data
    for names, columns in ((None, [0, 1]), ("motion", [0, 1]), (["y"], [1])):
        fold, cleaned = outputs(confounded, "zscore", mvpa.step("confounds", names=names))
        train, test = sides(confounded, fold)
        train, test = stats.zscore(train, ddof=1), stats.zmap(test, train, ddof=1)
        peer = LinearRegression().fit(motion[fold.train_idx][:, columns], train)
        assert cleaned == pytest.approx(test - peer.predict(motion[fold.test_idx][:, columns]))


def test_removing_a_confound_removes_its_signal(confounded):
    assert mvpa.cross_validate(confounded).total_perf > 0.9
    model = mvpa.pipeline("confounds", "lda")
    assert mvpa.cross_validate(confounded, model, permutations=39).p > 0.05
    fitted = mvpa.fit(confounded, model)
    assert fitted.predict(confounded).shape == (confounded.n_samples, 2)
    with pytest.raises(mvpa.InputError, match=r"confound 'motion\.x', which these samples lack"):
        fitted.predict(confounded.remove("motion"))


def test_a_step_never_learns_the_design_of_test_samples(make_subject):
    subj, seen = make_subject(), []

    def apply(inputs, scratchpad, context):
        seen.append(set(context.selectors))
        return inputs

    spy = mvpa.Step("spy", lambda x, y, context: context.selectors, apply, needs_context=True)
    fold, _ = outputs(subj, mvpa.step("anova", k=5), spy)
    assert np.array_equal(fold.steps[1]["blocks"], subj.selectors["blocks"].data[fold.train_idx])
    assert all(names == {"runs"} for names in seen)


@pytest.mark.parametrize(
    ("step", "settings", "message"),
    [
        ("pca", {"components": 2.5}, "whole number, or a share"),
        ("xcorr", {}, "either k or r"),
        ("xcorr", {"k": 0}, "whole number of at least 1"),
        ("stability", {}, "3 or more items or conditions"),
        ("confounds", {}, "needs a subject that has some"),
    ],
)
def test_mistakes_are_explained(make_subject, step, settings, message):
    with pytest.raises(mvpa.InputError, match=message):
        outputs(make_subject(classes=2), mvpa.step(step, **settings))

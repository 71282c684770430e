"""Encoding in the fold loop, against peers, published figures and the plain loop."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from himalaya.ridge import solve_group_ridge_random_search
from sklearn.linear_model import Ridge

import mvpa

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")

ALPHAS = np.logspace(5, 0, 11)


def voxels(n, k, v, *, signal=1.0, offset=0.0, dtype="f8", runs=3, seed=0, **design):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n, k)) * rng.uniform(0.5, 2, k) + 3
    weights = rng.normal(size=(k, v)) * signal * rng.random(v) / np.sqrt(k)
    pattern = features @ weights + rng.normal(size=(n, v)) + offset
    runs = np.arange(n) * runs // n
    return mvpa.Subject.from_arrays(pattern.astype(dtype), regressors=features, runs=runs, **design)


def arrays(subj):
    return subj.regressors["regressors"].data, subj.patterns["pattern"].data


def plain(model):
    """Return the same model, with nothing declared."""
    pipeline = mvpa.pipeline(model)
    model = pipeline.model
    bare = mvpa.Model("plain", model.train, model.test, settings=model.settings)
    return mvpa.pipeline(*(replace(step, reads_targets=True) for step in pipeline.steps), bare)


def centring(calls):
    def train(inputs, targets):
        calls.append(None)
        return inputs.mean(axis=0), inputs.std(axis=0)

    return mvpa.Step("scale", train, lambda x, pad: (x - pad[0]) / pad[1], reads_targets=False)


@pytest.mark.parametrize("sizes", [[12], [150], [4, 8], [50, 100]])
def test_ridge_and_banded_ridge_are_himalayas(sizes):
    subj = voxels(100, sum(sizes), 40, runs=5)
    x, y = arrays(subj)
    shares = np.ones((1, 1)) if len(sizes) == 1 else np.array([[0.5, 0.5], [0.9, 0.1], [0.1, 0.9]])
    model = mvpa.model("ridge", alpha=mvpa.Tune(ALPHAS, per_output=True))
    if len(sizes) > 1:
        values = [tuple(alpha / share) for share in shares for alpha in ALPHAS]
        model = mvpa.model("banded_ridge", spaces=sizes, alpha=mvpa.Tune(values, per_output=True))
    fitted = mvpa.fit(subj, model, direction="encode")
    deltas, weights, _, intercept = solve_group_ridge_random_search(
        np.split(x.copy(), np.cumsum(sizes)[:-1], axis=1),
        y.copy(),
        shares,
        alphas=ALPHAS,
        fit_intercept=True,
        return_weights=True,
        progress_bar=False,
        warn=False,
    )
    np.testing.assert_allclose(fitted.tuned["alpha"].reshape(40, -1), np.exp(-deltas.T))
    np.testing.assert_allclose(fitted.scratchpad["weights"], weights, atol=1e-8)
    np.testing.assert_allclose(fitted.scratchpad["intercept"], intercept, atol=1e-7)


@pytest.mark.parametrize("features", [130, 400])
def test_batches_of_raw_float32_give_scikit_learns_answer(features):
    subj = voxels(240, features, 9000, offset=1e4, dtype="f4")
    x, y = arrays(subj)
    model = mvpa.model("ridge", alpha=mvpa.Tune(ALPHAS, per_output=True))
    folds = 1 + (np.arange(240) >= 160)
    fold = mvpa.cross_validate(subj, model, direction="encode", folds=folds).iterations[0]
    y, some, halves = y.astype("f8"), slice(0, None, 50), (slice(80), slice(80, 160))
    errors = sum(
        np.array(
            [Ridge(alpha).fit(x[a], y[a, some]).predict(x[b]) - y[b, some] for alpha in ALPHAS]
        )
        ** 2
        for a, b in (halves, halves[::-1])
    ).sum(axis=1)
    chosen = fold.tuned["alpha"][some]
    np.testing.assert_allclose(errors.T[chosen[:, None] == ALPHAS], errors.min(axis=0), rtol=1e-6)
    peer = Ridge(chosen, solver="svd").fit(x[:160], y[:160, some])
    np.testing.assert_allclose(fold.acts[:, some], peer.predict(x[160:]), atol=1e-3, rtol=0)
    fitted = mvpa.fit(subj, mvpa.model("ridge", alpha=fold.tuned["alpha"]), direction="encode")
    assert fitted.scratchpad["weights"].dtype == np.float32
    peer.fit(x, y[:, some])
    np.testing.assert_allclose(fitted.predict(x)[:, some], peer.predict(x), atol=1e-4, rtol=0)


def each(values, **options):
    return mvpa.Tune(values, per_output=True, **options)


MODELS = {
    "fixed": mvpa.model("ridge", alpha=5.0),
    "shared": mvpa.model("ridge", alpha=mvpa.Tune([1e3, 30, 1])),
    "no intercept": mvpa.model("ridge", alpha=each([1e3, 30, 1]), intercept=False),
    "two settings": mvpa.model("ridge", alpha=each([1e3, 1]), intercept=mvpa.Tune([False, True])),
    "tuned step": mvpa.pipeline(
        mvpa.step("pca", components=mvpa.Tune([2, 4])), mvpa.model("ridge", alpha=each([1e3, 1]))
    ),
    "after a step": mvpa.pipeline(centring([]), mvpa.model("ridge", alpha=each([1e3, 30, 1]))),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("features", [5, 70])
@pytest.mark.parametrize("repeats", [False, True])
def test_the_null_of_each_voxel_is_the_plain_loops(name, features, repeats):
    subj = voxels(48, features, 6, signal=0.7)
    if repeats:
        x, y = arrays(subj)
        items = np.arange(48) % 16
        subj = mvpa.Subject.from_arrays(y, regressors=x[items], runs=subj.runs, items=items)
    folds = "runs" if repeats else None
    fast, slow = (
        mvpa.cross_validate(subj, m, direction="encode", permutations=4, folds=folds)
        for m in (MODELS[name], plain(MODELS[name]))
    )
    for attribute in ("output_perfs", "null", "output_p", "output_p_corrected"):
        np.testing.assert_allclose(getattr(fast, attribute), getattr(slow, attribute), atol=1e-9)
    fold = (
        pickle.loads(pickle.dumps(fast)).iterations[1] if "step" not in name else fast.iterations[1]
    )
    inputs = mvpa.Samples.of(arrays(subj)[0][fold.test_idx])
    np.testing.assert_allclose(fold.trained.test(inputs), fold.acts, atol=1e-9)


def test_planted_voxels_pass_correction_and_noise_scores_below_zero():
    mask = mvpa.Mask(np.ones((5, 5, 4)), np.eye(4))
    x, y = arrays(voxels(150, 4, 100, signal=0))
    y = y + np.outer(x[:, 0], np.arange(100) < 10)
    subj = mvpa.Subject.from_arrays(y, regressors=x, runs=np.arange(150) // 50, mask=mask)
    results = mvpa.cross_validate(subj, direction="encode", permutations=99)
    corrected = results.to_nifti("p_corrected").get_fdata().ravel()
    assert (corrected[:10] == 0.01).all()
    assert (corrected[10:] > 0.05).all()
    assert 0.4 < results.output_p[10:].mean() < 0.6
    assert results.output_perfs[10:].mean() <= 0
    assert not results.warnings


@pytest.mark.parametrize("direction", ["encode", "decode"])
@pytest.mark.parametrize("alpha", [1e-9, 2.0])
def test_many_small_folds_are_the_plain_loops(direction, alpha):
    subj = voxels(40, 6, 90, offset=500, items=np.r_[0, 0, 0, 1, 1, 2:37], runs=1)
    folds = mvpa.folds.leave_two_out(subj)[::15].copy()
    folds[::2, 7] *= folds[::2, 7] == 2
    model, options = mvpa.model("ridge", alpha=alpha), {"folds": folds, "direction": direction}
    fast, slow = (
        mvpa.cross_validate(subj, m, perfmet=["r2", "match", "rank"], **options)
        for m in (model, plain(model))
    )
    assert fast.total_perfs == pytest.approx(slow.total_perfs)
    for a, b in zip(fast.iterations, slow.iterations, strict=True):
        np.testing.assert_allclose(a.acts, b.acts, atol=1e-8)
        np.testing.assert_allclose(a.scratchpad["weights"], b.scratchpad["weights"], atol=1e-8)
        assert a.perf == pytest.approx(b.perf)


@pytest.mark.parametrize("tuned", [False, True])
def test_scrambles_reuse_the_leading_steps(make_subject, tuned):
    subj, calls = make_subject(), []
    anova = mvpa.step("anova", k=mvpa.Tune([3, 9]) if tuned else 5)
    model = mvpa.pipeline(centring(calls), anova, "lda")
    fast = mvpa.cross_validate(subj, model, permutations=6)
    for_six = len(calls)
    mvpa.cross_validate(subj, model, permutations=1)
    assert len(calls) == 2 * for_six
    np.testing.assert_allclose(
        fast.null, mvpa.cross_validate(subj, plain(model), permutations=6).null
    )


@pytest.mark.parametrize("features", [10, 200])
@pytest.mark.parametrize("name", ["ridge", "lda"])
def test_nested_tuning_of_scrambles_is_the_plain_loops(make_subject, name, features):
    subj, setting = make_subject(features, runs=3), mvpa.model(name).path.setting
    model = mvpa.model(name, **{setting: mvpa.Tune([0.99, 0.5, 0.1, 0.01], perfmet="mse")})
    fast, slow = (
        mvpa.cross_validate(subj, m, perfmet="mse", permutations=5) for m in (model, plain(model))
    )
    np.testing.assert_allclose([fast.total_perf, *fast.null], [slow.total_perf, *slow.null])


@pytest.mark.parametrize(
    ("space", "alpha", "expected"), [("features25", 0.0, 0.762), ("features218", 1.0, 0.831)]
)
def test_mitchells_words_are_matched(data, space, alpha, expected):
    words = np.load(data / "mitchell2008" / "words.npz")
    features, scores = words[space].astype("f8"), []
    if space == "features218":
        features /= np.linalg.norm(features, axis=1, keepdims=True)
    for bold in words["bold"]:
        subj = mvpa.Subject.from_arrays(bold, regressors=features, items=np.arange(60))
        options = {"folds": mvpa.folds.leave_two_out(subj), "perfmet": "match"}
        model = mvpa.model("ridge", alpha=alpha)
        scores.append(mvpa.cross_validate(subj, model, direction="encode", **options).total_perf)
    assert np.mean(scores) == pytest.approx(expected, abs=5e-4)

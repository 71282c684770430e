"""Every shortcut against the plain train/test loop."""

from dataclasses import replace

import numpy as np
import pytest

import mvpa

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")

MODELS = {
    "ridge": mvpa.pipeline("ridge"),
    "ridge without intercept": mvpa.pipeline(mvpa.model("ridge", alpha=50, intercept=False)),
    "lda": mvpa.pipeline("lda"),
    "lda with priors": mvpa.pipeline(mvpa.model("lda", shrinkage=0.3, prior="empirical")),
    "scaled lda": mvpa.pipeline(mvpa.model("lda", scale="within")),
    "anova": mvpa.pipeline(mvpa.step("anova", k=8), "lda"),
    "tuned": mvpa.pipeline(mvpa.model("ridge", alpha=mvpa.Tune([1e5, 1e3, 10], perfmet="mse"))),
}


def plain(pipeline):
    """Return the same pipeline with nothing declared."""
    steps = [replace(step, inner_products=False) for step in pipeline.steps]
    model = pipeline.model
    return mvpa.pipeline(
        *steps, mvpa.Model("plain", model.train, model.test, settings=model.settings)
    )


def awkward(features, offset, dtype, blocks=(6, 9, 12), length=4):
    """Unequal runs, unbalanced classes and rest, perhaps on raw BOLD's offset."""
    rng = np.random.default_rng(features)
    order = np.concatenate(
        [rng.permutation([0, 1, 2, 3, *rng.integers(2, size=n)]) for n in blocks]
    )
    labels = np.repeat(order, length)
    pattern = 10 * (
        rng.standard_normal((len(labels), features)) + rng.random((4, features))[labels]
    )
    pattern += offset * rng.uniform(0.5, 1.5, features)
    runs = np.repeat(range(len(blocks)), length * (np.array(blocks) + 4))
    return mvpa.Subject.from_arrays(pattern.astype(dtype), labels=labels, runs=runs, rest=3)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("features", [12, 110, 9000])
@pytest.mark.parametrize(("offset", "dtype"), [(0, "f8"), (0, "f4"), (5000, "f4")])
def test_shortcuts_give_the_plain_acts_and_null(name, features, offset, dtype):
    subj = awkward(features, offset, dtype)
    options = {"perfmet": ["mse", "balanced_maxclass"], "permutations": 3}
    fast = mvpa.cross_validate(subj, MODELS[name], **options)
    slow = mvpa.cross_validate(subj, plain(MODELS[name]), **options)
    tolerance = 1e-4 if dtype == "f4" else 1e-8
    for a, b in zip(fast.iterations, slow.iterations, strict=True):
        assert np.abs(a.acts - b.acts).max() <= tolerance * np.abs(b.acts).max()
        weights = b.scratchpad["weights"]
        assert np.abs(a.scratchpad["weights"] - weights).max() <= tolerance * np.abs(weights).max()
    np.testing.assert_allclose(fast.null, slow.null, rtol=tolerance)
    np.testing.assert_allclose(*(r.nulls["balanced_maxclass"] for r in (fast, slow)), atol=0.02)


@pytest.mark.parametrize("name", ["ridge", "lda"])
@pytest.mark.parametrize("smooth", [False, True])
def test_large_float32_products_give_the_float64_answer(name, smooth):
    subj = mvpa.zscore_runs(awkward(20_000, 5000, "f4", blocks=(36, 36, 36), length=5))
    data = subj.patterns["pattern"].data
    if smooth:
        data = data[:, :300] @ np.random.default_rng(0).standard_normal((300, 20_000), "f4") / 17
    subj = subj.add("single", mvpa.Pattern(data)).add("double", mvpa.Pattern(data.astype("f8")))
    single, double = (mvpa.cross_validate(subj, name, pattern=p) for p in ("single", "double"))
    for a, b in zip(single.iterations, double.iterations, strict=True):
        assert np.abs(a.acts - b.acts).max() <= 1e-4 * np.abs(b.acts).max()


@pytest.mark.parametrize("direction", ["decode", "encode"])
def test_continuous_targets_with_tuning_for_each_output(direction):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((90, 4))
    pattern = features @ (rng.standard_normal((4, 7)) * np.logspace(-2, 1, 7)) + rng.normal(
        size=(90, 7)
    )
    subj = mvpa.Subject.from_arrays(pattern, regressors=features, runs=np.arange(90) // 30)
    model = mvpa.pipeline(mvpa.model("ridge", alpha=mvpa.Tune([1e3, 30, 1], per_output=True)))
    fast, slow = (
        mvpa.cross_validate(subj, m, direction=direction, permutations=5)
        for m in (model, plain(model))
    )
    np.testing.assert_allclose(fast.output_perfs, slow.output_perfs)
    np.testing.assert_allclose(fast.null, slow.null)


@pytest.mark.parametrize("name", ["lda", "anova"])
def test_workers_do_not_change_the_answer(name):
    subj = awkward(9000, 5000, "f4")
    one, many = (mvpa.cross_validate(subj, MODELS[name], permutations=30, n_jobs=n) for n in (1, 3))
    np.testing.assert_array_equal(one.null, many.null)
    for a, b in zip(one.iterations, many.iterations, strict=True):
        np.testing.assert_array_equal(a.acts, b.acts)


@pytest.mark.parametrize("name", ["ridge without intercept", "lda", "tuned"])
@pytest.mark.parametrize("length", [1, 4])
def test_tall_data_in_several_tiles_gives_the_plain_acts_and_null(name, length):
    subj = awkward(120, 50, "f8", blocks=np.array([900, 1000, 1100]) // length, length=length)
    options = {"perfmet": "mse", "permutations": 2}
    options["scrambler"] = mvpa.scrambler("blocks", alike=False)
    fast = mvpa.cross_validate(subj, MODELS[name], **options)
    slow = mvpa.cross_validate(subj, plain(MODELS[name]), **options)
    np.testing.assert_allclose(fast.iterations[1].acts, slow.iterations[1].acts, atol=1e-7)
    np.testing.assert_allclose(fast.null, slow.null, rtol=1e-8)


@pytest.mark.parametrize("features", [60, 400])
@pytest.mark.parametrize("drift", [0, 10])
@pytest.mark.parametrize(
    "model",
    [
        "ridge",
        "lda",
        "logreg",
        mvpa.model("svm", C=0.01),
        mvpa.model("ridge", alpha=mvpa.Tune([1e3, 1, 0.01], perfmet="mse")),
        mvpa.model("lda", shrinkage=mvpa.Tune([0.9, 0.5, 0.01], perfmet="cross_entropy")),
        mvpa.pipeline(mvpa.step("pca", components=20), "lda"),
    ],
    ids=str,
)
def test_float32_products_give_way_where_they_lose_digits(
    make_subject, monkeypatch, model, drift, features
):
    """Small data are made to take the path of large ones."""
    monkeypatch.setattr("mvpa.plugin.source._CHEAP", 0)
    subj, rng = make_subject(features, repeats=5, signal=0.1), np.random.default_rng(1)
    pattern = subj.patterns["pattern"].data + 1000
    pattern += drift * rng.normal(size=(len(pattern), 3)) @ rng.normal(size=(3, features))
    single, double = (
        mvpa.cross_validate(subj.remove("pattern").add("pattern", mvpa.Pattern(data)), model)
        for data in (pattern.astype("f4"), pattern.astype("f4").astype("f8"))
    )
    for a, b in zip(single.iterations, double.iterations, strict=True):
        assert np.abs(a.acts - b.acts).max() <= 1e-4 * np.ptp(b.acts)


@pytest.mark.parametrize("name", ["ridge", "ridge without intercept", "lda", "anova"])
@pytest.mark.parametrize("features", [12, 9000])
@pytest.mark.parametrize("folds", ["halves", "overlapping", "scattered"])
def test_any_folds_give_the_plain_acts(make_subject, name, features, folds):
    """Totals are kept for cells of samples, of which these folds' training sets are not made."""
    subj = make_subject(features, runs=6)
    runs, blocks = subj.runs, subj.selectors["blocks"].data
    tested = {
        "halves": [runs < 3, runs >= 3],
        "overlapping": [runs < 2, (runs == 1) | (runs == 2), runs == 5, runs == 0],
        "scattered": [blocks % 5 == i for i in range(5)],
    }[folds]
    fast, slow = (
        mvpa.cross_validate(subj, model, folds=1 + np.array(tested))
        for model in (MODELS[name], plain(MODELS[name]))
    )
    for a, b in zip(fast.iterations, slow.iterations, strict=True):
        np.testing.assert_allclose(a.acts, b.acts, rtol=1e-7, atol=1e-9)

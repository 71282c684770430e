import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

import mvpa

SOURCE, SUPPRESSOR = 5, 17


@pytest.fixture(scope="module")
def suppressed():
    """One voxel has the signal and much noise; another has half of that noise alone."""
    rng = np.random.default_rng(0)
    labels, noise = np.tile([0, 1], 400), rng.normal(size=800)
    x = 0.1 * rng.normal(size=(800, 24))
    x[:, SOURCE] += labels + noise
    x[:, SUPPRESSOR] += noise / 2
    return mvpa.Subject.from_arrays(
        x + 100,
        labels=np.array(["face", "house"])[labels],
        runs=np.repeat(range(4), 200),
        mask=mvpa.Mask(np.arange(30).reshape(2, 3, 5) >= 6, np.eye(4)),
    )


@pytest.mark.parametrize(
    "stages",
    [["lda"], ["ridge"], ["zscore", "pca", "ridge"], [StandardScaler(), LogisticRegression()]],
    ids=str,
)
def test_patterns_find_the_source_where_weights_find_the_suppressor(suppressed, stages):
    results = mvpa.cross_validate(suppressed, mvpa.pipeline(*stages))
    weights, patterns = (mvpa.importance_map(results, kind) for kind in ("weights", "patterns"))
    assert np.abs(weights.values[1]).argmax() == SUPPRESSOR
    house = patterns.to_nifti("house").get_fdata().ravel()
    assert np.isnan(house[:6]).all()
    assert np.nanargmax(house) == 6 + SOURCE
    assert np.abs(np.delete(house[6:], SOURCE)).max() < 0.15 * house[6 + SOURCE]
    assert patterns.values[0] == pytest.approx(-patterns.values[1])
    assert patterns.to_nifti().shape == (2, 3, 5, 2)


def test_a_nonlinear_model_has_patterns_but_no_weights(suppressed):
    results = mvpa.cross_validate(suppressed, KNeighborsClassifier())
    assert mvpa.importance_map(results).values[1].argmax() == SOURCE
    with pytest.raises(mvpa.InputError, match='keeps no "weights"'):
        mvpa.importance_map(results, "weights")


def test_patterns_follow_haufes_formula_and_unmix_correlated_sources():
    rng = np.random.default_rng(0)
    y, mixing = rng.normal(size=(400, 2)) @ [[1, 8], [0, 6]], rng.normal(size=(2, 30))
    x = y @ mixing + rng.normal(size=(400, 30))
    subj = mvpa.Subject.from_arrays(x, regressors=y, runs=np.repeat(range(4), 100))
    results = mvpa.cross_validate(subj, mvpa.model("ridge", alpha=1.0))
    maps, fold = mvpa.importance_map(results), results.iterations[0]
    cov, w = np.cov(x[fold.train_idx].T), fold.scratchpad["weights"]
    assert pytest.approx(cov @ w @ np.linalg.inv(w.T @ cov @ w)) == maps.per_fold[0].T
    assert maps.values == pytest.approx(mixing, abs=0.3)


@pytest.mark.parametrize("reduce", ["pca", PCA(6, whiten=True)], ids=str)
def test_weights_reproduce_the_acts_from_the_voxels(make_subject, reduce):
    subj = make_subject(200)
    steps = mvpa.step("anova", k=80), "zscore", reduce, mvpa.step("xcorr", k=4)
    results = mvpa.cross_validate(subj, mvpa.pipeline(*steps, "lda"))
    fold, weights = results.iterations[1], mvpa.importance_map(results, "weights").per_fold[1]
    x, codes = subj.patterns["pattern"].data, subj.regressors["conditions"].codes
    assert np.diff(x[fold.test_idx] @ weights.T, axis=0) == pytest.approx(
        np.diff(fold.acts, axis=0)
    )
    assert np.array_equal(np.flatnonzero(weights[0]), fold.steps[0]["selected"])
    means = np.array([x[fold.train_idx][codes[fold.train_idx] == k].mean(0) for k in range(3)])
    assert mvpa.importance_map(results, "activity").per_fold[1] == pytest.approx(weights * means)
    positive = mvpa.importance_map(results, "positive_activity").per_fold[1]
    assert positive == pytest.approx(weights.clip(0) * means.clip(0))


def test_an_encoding_models_patterns_are_its_weights(suppressed):
    results = mvpa.cross_validate(suppressed, mvpa.model("ridge", alpha=1.0), direction="encode")
    face, house = mvpa.importance_map(results).values
    assert house - face == pytest.approx(np.eye(24)[SOURCE], abs=0.15)

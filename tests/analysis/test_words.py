import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import mvpa

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")
RIDGE = mvpa.model("ridge", alpha=1.0)


@pytest.fixture(scope="module")
def vocabulary():
    """Sixty words. w1 differs from w0 mainly in the last feature, which no voxel carries."""
    features = np.random.default_rng(0).normal(size=(60, 8))
    features[1] = features[0] + np.r_[np.zeros(7), 1.0]
    return pd.DataFrame(features, [f"w{i}" for i in range(60)], list("abcdefgh"))


def study(vocabulary, **changes):
    rng = np.random.default_rng(1)
    shown = vocabulary.iloc[np.concatenate([rng.permutation(30) for _ in range(2)])]
    pattern = shown.to_numpy()[:, :7] @ rng.normal(size=(7, 40)) + 0.3 * rng.normal(size=(60, 40))
    design = {"regressors": shown, "items": list(shown.index), "runs": np.repeat([0, 1], 30)}
    return mvpa.Subject.from_arrays(pattern, **(design | changes))


@pytest.fixture(scope="module")
def results(vocabulary):
    return mvpa.words.decode(study(vocabulary), RIDGE, candidates=vocabulary, permutations=19)


def test_a_planted_code_is_decoded(results):
    assert list(results.total_perfs) == ["pairwise", "match", "r2", "rank", "top_k"]
    assert min(results.total_perfs[name] for name in ("pairwise", "rank", "top_k")) > 0.9
    assert results.p == 0.05


@pytest.mark.parametrize("items", [None, range(60)])
def test_words_stay_whole_whatever_the_items(vocabulary, items):
    subj = study(vocabulary, items=items)
    features = subj.regressors["regressors"].data
    folds = mvpa.words.decode(subj, RIDGE).iterations
    assert sorted(np.concatenate([fold.test_idx for fold in folds])) == list(range(60))
    assert all(cdist(features[f.train_idx], features[f.test_idx]).min() > 0 for f in folds)


def test_folds_that_train_on_a_test_word_are_refused(vocabulary):
    with pytest.raises(mvpa.PeekingError, match=r"trains on the word 'w\d+'"):
        mvpa.words.decode(study(vocabulary), RIDGE, folds="runs")
    assert mvpa.words.decode(study(vocabulary), RIDGE, folds="runs", allow_peeking=True).peeked


def test_feature_errors_single_out_the_feature_without_signal(results):
    table = mvpa.words.feature_errors(results).set_index("feature")
    errors = np.concatenate([fold.acts - fold.targets for fold in results.iterations])
    np.testing.assert_allclose(table["rmse"], np.sqrt(np.mean(errors**2, axis=0)))
    assert table["r2"]["h"] < 0 < 0.9 < table["r2"].drop("h").min()
    assert (table["rmse"] < table["baseline_rmse"] / 2).tolist() == [True] * 7 + [False]


def test_ranks_and_confusions_name_the_words(results, vocabulary):
    table = mvpa.words.ranks(results, vocabulary[vocabulary.columns[::-1]], distance="euclidean")
    acts = np.concatenate([fold.acts for fold in results.iterations])
    distances = pd.DataFrame(cdist(acts, vocabulary), columns=vocabulary.index)
    assert table["guess"].tolist() == distances.idxmin(axis=1).tolist()
    places = distances.rank(axis=1)
    assert table["rank"].tolist() == [places[word][i] for i, word in enumerate(table["word"])]
    assert set(table["n_candidates"]) == {60}
    confused = mvpa.words.confusions(results, vocabulary, distance="euclidean")
    assert confused["count"].sum() == (table["rank"] > 1).sum()
    assert any({row.word, row.guess} == {"w0", "w1"} for row in confused.itertuples())


def test_stored_results_give_the_same_tables_with_their_subject(results, vocabulary, tmp_path):
    mvpa.save(results, tmp_path / "words.h5")
    stored = mvpa.load(tmp_path / "words.h5")
    assert mvpa.words.ranks(stored, subj=study(vocabulary)).equals(mvpa.words.ranks(results))
    with pytest.raises(mvpa.InputError, match="other regressors"):
        mvpa.words.ranks(stored, subj=study(vocabulary + 1))


def test_candidates_on_another_scale_are_refused(results, vocabulary):
    with pytest.raises(mvpa.InputError, match="other features than the regressors"):
        mvpa.words.ranks(results, 2 * vocabulary)


def test_accuracy_grows_with_features_and_components(results, vocabulary):
    table = mvpa.words.accuracy_by_features(results, [1, 3, 8])
    assert table["accuracy"].is_monotonic_increasing
    assert table["accuracy"].iloc[-1] == pytest.approx(results.total_perf)
    lasso = mvpa.model("lasso", alpha=0.05)
    table = mvpa.words.accuracy_by_components(study(vocabulary), [1, 7], lasso)
    assert table["pairwise"][0] < 0.8 and table["pairwise"][1] > 0.95


def test_categories_are_refused(make_subject):
    with pytest.raises(mvpa.InputError, match="semantic features"):
        mvpa.words.decode(make_subject())


@pytest.fixture(scope="module")
def mitchell(data):
    return dict(np.load(data / "mitchell2008" / "words.npz"))


def test_mitchell_with_a_fixed_lasso(mitchell):
    scores = []
    for bold in mitchell["bold"]:
        subj = mvpa.Subject.from_arrays(
            bold / bold.std(),
            regressors=mitchell["features218"],
            selectors={"fifth": np.arange(60) % 5},
        )
        lasso = mvpa.model("lasso", alpha=0.05)
        scores.append(mvpa.words.decode(subj, lasso, folds="fifth").total_perf)
    assert scores[0] == pytest.approx(0.889, abs=0.001)
    assert np.mean(scores) == pytest.approx(0.752, abs=0.001)


@pytest.mark.parametrize("model", ["ridge", "lasso"])
def test_mitchell_with_nothing_set_by_hand(mitchell, model):
    subj = mvpa.Subject.from_arrays(
        mitchell["bold"][0], regressors=mitchell["features218"], items=mitchell["words"]
    )
    results = mvpa.words.decode(subj, model)
    assert results.total_perf >= 0.80
    table = mvpa.words.ranks(results, mitchell["other_features218"])
    assert set(table["n_candidates"]) == {1000} and table["rank"].median() < 100


def test_a_named_rank_is_among_the_candidates(vocabulary, results):
    named = mvpa.words.decode(study(vocabulary), RIDGE, candidates=vocabulary, perfmet="rank")
    assert named.total_perfs == {name: results.total_perfs[name] for name in ("rank", "top_k")}

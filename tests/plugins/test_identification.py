from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import mvpa

DISTANCES = ["euclidean", "cosine", "correlation"]
RIDGE = mvpa.model("ridge", alpha=30.0)


def score(name, *arrays, **settings):
    return mvpa.perfmet(name).score(*arrays, **settings)


@pytest.fixture(params=[6, 40])
def fold(request):
    """Acts, targets, training targets and each sample's word; words repeat unevenly."""
    rng = np.random.default_rng(0)
    words = np.array([0, 1, 2, 0, 3, 0, 4, 2])
    targets = rng.normal(size=(5, request.param))[words] + 1
    acts = targets + request.param**0.5 * rng.normal(size=targets.shape)
    return acts, targets, rng.normal(size=(9, request.param)), words


@pytest.mark.parametrize("distance", DISTANCES)
def test_pairwise_and_match_equal_their_definitions(fold, distance):
    acts, targets, _, words = fold
    d, choices, matches = cdist(acts, targets, distance), [], []
    for a, b in combinations(range(5), 2):
        pairs = [(i, j) for i in np.flatnonzero(words == a) for j in np.flatnonzero(words == b)]
        choices.append(np.mean([[d[i, i] < d[i, j], d[j, j] < d[j, i]] for i, j in pairs]))
        matches.append(np.mean([d[i, i] + d[j, j] < d[i, j] + d[j, i] for i, j in pairs]))
    for name, wanted in (("pairwise", choices), ("match", matches)):
        got = score(name, acts, targets, distance=distance)["perf"]
        assert got == pytest.approx(np.mean(wanted))
        encoded = score(name, targets, acts, distance=distance, direction="encode")["perf"]
        assert encoded == pytest.approx(got)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("listed", [0, 5])
def test_ranks_among_words_never_scanned(fold, distance, listed):
    acts, targets, trained_on, words = fold
    others = np.random.default_rng(1).normal(size=(30, acts.shape[1])) + 1
    scanned = targets[np.unique(words, return_index=True)[1]]
    candidates = np.vstack([others, scanned[:listed]]).astype(np.float32)
    mean, ranks = trained_on.mean(axis=0), []
    for act, word in zip(acts, words, strict=True):
        options = np.vstack([scanned[word], others, np.delete(scanned, word, 0)[:listed]])
        d = cdist([act - mean], options - mean, distance)[0]
        ranks.append(1 + np.sum(d < d[0]))
    ranks, weights = np.array(ranks), 1 / np.bincount(words)[words]
    settings = {"candidates": candidates, "distance": distance}
    said = score("rank", acts, targets, trained_on, **settings)
    assert said["ranks"].tolist() == ranks.tolist()
    assert said["perf"] == pytest.approx(1 - np.average(ranks - 1, weights=weights) / (len(d) - 1))
    top = score("top_k", acts, targets, trained_on, k=4, **settings)["perf"]
    assert top == pytest.approx(np.average(ranks <= 4, weights=weights))


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("name", ["pairwise", "match", "rank"])
def test_a_constant_prediction_scores_a_half(fold, name, distance):
    _, targets, trained_on, _ = fold
    arrays = np.tile(trained_on.mean(axis=0), (8, 1)), targets, trained_on
    got = score(name, *arrays[: 2 + (name == "rank")], distance=distance)["perf"]
    assert got == pytest.approx(0.5)


def test_ties_share_their_places():
    targets, trained_on = np.eye(4), np.ones((2, 4))
    assert score("pairwise", np.zeros((4, 4)), targets)["perf"] == 0.5
    assert score("top_k", np.ones((4, 4)), targets, trained_on, k=1)["perf"] == 0.25
    said = score("rank", np.ones((4, 4)), targets, trained_on)
    assert said["ranks"].tolist() == [2.5] * 4 and said["guesses"].tolist() == [-1] * 4


@pytest.mark.parametrize("name", ["pairwise", "match", "rank", "top_k"])
def test_batches_equal_single_problems(name, monkeypatch):
    monkeypatch.setattr("mvpa_plugins.perfmets.identification._BATCH", 500)
    rng, perfmet = np.random.default_rng(0), mvpa.perfmet(name)
    arrays = list(rng.normal(size=(2 + perfmet.needs_training, 7, 9, 4)))
    arrays[1][::2, 3] = arrays[1][::2, 0]
    settings = {"candidates": rng.normal(size=(12, 4))} if perfmet.needs_training else {}
    together = perfmet.tally.finish(perfmet.tally.add(*arrays, **settings))["perf"]
    singly = [perfmet.score(*one, **settings)["perf"] for one in zip(*arrays, strict=True)]
    np.testing.assert_allclose(together, singly)


def test_folds_with_too_few_words_get_no_score(fold):
    acts, targets, trained_on, words = fold
    with pytest.warns(mvpa.AnalysisWarning, match="too few different words"):
        assert np.isnan(score("pairwise", acts[words == 0], targets[words == 0])["perf"])
    with pytest.warns(mvpa.AnalysisWarning, match="too few different words"):
        assert np.isnan(score("top_k", acts, targets, trained_on, k=5)["perf"])


def test_repeated_showings_are_not_rivals_in_encoding():
    rng = np.random.default_rng(0)
    words = np.tile(np.arange(20), 3)
    features = rng.normal(size=(20, 4))[words]
    pattern = features @ rng.normal(size=(4, 30)) + 0.01 * rng.normal(size=(60, 30))
    subj = mvpa.Subject.from_arrays(pattern, regressors=features, items=words)
    model = mvpa.model("ridge", alpha=0.01)
    results = mvpa.cross_validate(subj, model, direction="encode", perfmet=["match", "pairwise"])
    assert list(results.total_perfs.values()) == pytest.approx([1, 1])


def test_noise_scores_a_half_even_among_unlike_candidates():
    rng = np.random.default_rng(0)
    features, others = rng.normal(size=(15, 8)), 3 * rng.normal(size=(40, 8)) + 1
    perfmets = ["pairwise", "match", mvpa.perfmet("rank", candidates=[*features, *others])]
    scores = []
    for noise in rng.normal(size=(80, 15, 20)):
        subj = mvpa.Subject.from_arrays(noise, regressors=features, items=range(15))
        scores.append(list(mvpa.cross_validate(subj, RIDGE, perfmet=perfmets).total_perfs.values()))
    errors = np.std(scores, axis=0) / np.sqrt(len(scores))
    assert (np.abs(np.mean(scores, axis=0) - 0.5) < 3 * errors).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"distance": "cosin"}, "Did you mean 'cosine'"),
        ({"candidates": np.zeros((3, 2))}, r"words × \d+ features"),
        ({"k": 0}, "at least 1"),
    ],
)
def test_bad_settings_are_refused(fold, settings, message):
    with pytest.raises(mvpa.InputError, match=message):
        score("top_k", *fold[:3], **settings)

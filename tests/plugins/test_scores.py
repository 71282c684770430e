"""auc, dprime, xcorr, onoff, cross_entropy, and the wavelet scrambler."""

from itertools import combinations

import numpy as np
import pytest
from scipy import signal, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.svm import SVC

import mvpa


def score(name, acts, targets, **settings):
    return mvpa.perfmet(name).score(acts, targets, **settings)["perf"]


def example(classes, n=60):
    rng = np.random.default_rng(classes)
    codes = rng.integers(classes, size=n)
    targets = np.eye(classes)[codes]
    return (targets + rng.normal(size=targets.shape)).round(), targets, codes


@pytest.mark.parametrize("classes", [2, 4])
def test_auc_agrees_with_scikit_learn_despite_ties_and_offsets(classes):
    acts, targets, codes = example(classes)
    areas = [
        roc_auc_score(codes[both] == i, (acts[:, i] - acts[:, j])[both])
        for i, j in combinations(range(classes), 2)
        for both in [np.isin(codes, (i, j))]
    ]
    assert score("auc", acts + np.arange(60)[:, None], targets) == pytest.approx(np.mean(areas))


def test_auc_leaves_out_classes_that_a_fold_lacks():
    acts, targets, codes = example(3)
    both = codes < 2
    expected = roc_auc_score(codes[both], (acts[:, 1] - acts[:, 0])[both])
    assert score("auc", acts[both], targets[both]) == pytest.approx(expected)
    assert np.isnan(score("auc", acts[codes == 0], targets[codes == 0]))


def test_dprime_of_a_known_table():
    targets = np.eye(2)[np.repeat([0, 1], [20, 30])]
    acts = np.eye(2)[np.repeat([0, 1, 0, 1], [20, 0, 6, 24])]
    expected = stats.norm.ppf(20.4 / 20.8) - stats.norm.ppf(6.6 / 31.2)
    assert score("dprime", acts, targets) == pytest.approx(expected)
    assert score("dprime", np.zeros((50, 2)), targets) == 0


def test_correlations_skip_constant_targets():
    acts, targets, _ = example(4)
    targets[:, 3] = 0.1
    r = np.corrcoef(acts[:, :3].T, targets[:, :3].T)[:3, 3:]
    assert score("xcorr", acts, targets) == pytest.approx(r.diagonal().mean())
    off = r[~np.eye(3, dtype=bool)].mean()
    assert score("onoff", acts, targets) == pytest.approx(r.diagonal().mean() - off)
    with pytest.raises(mvpa.InputError, match="two targets or more"):
        score("onoff", acts[:, :1], targets[:, :1])


def test_cross_entropy_knows_what_the_acts_are(make_subject):
    subj = make_subject(signal=0.3)
    codes = subj.regressors["conditions"].codes
    for model, convert in (("lda", lambda a: special.softmax(a, 1)), (LogisticRegression(), abs)):
        results = mvpa.cross_validate(subj, model, perfmet="cross_entropy")
        chances = convert(np.concatenate([fold.acts for fold in results.iterations]))
        assert results.total_perf == pytest.approx(log_loss(codes, chances))
        assert results.chance == pytest.approx(np.log(3))
    for model in ("ridge", mvpa.model("adaboost", rounds=2), SVC(decision_function_shape="ovo")):
        with pytest.raises(mvpa.InputError, match="needs probabilities"):
            mvpa.cross_validate(subj, model, perfmet="cross_entropy")


def test_every_score_finds_a_planted_signal(make_subject):
    names = ["auc", "dprime", "xcorr", "onoff", "cross_entropy"]
    results = mvpa.cross_validate(make_subject(), perfmet=names, permutations=99)
    assert set(results.ps.values()) == {0.01}
    for name in names[:4]:
        assert results.nulls[name].mean() == pytest.approx(results.chances[name], abs=0.1)


@pytest.mark.parametrize("length", [128, 121])
def test_wavelet_surrogates_keep_the_spectrum_but_not_the_course(length):
    rng = np.random.default_rng(0)
    series = signal.lfilter([1], [1, -0.8], rng.normal(size=(2, length)), axis=1) + 5
    y = np.concatenate([series[0], series[1], series[0]])
    subj = mvpa.Subject.from_arrays(
        rng.normal(size=(len(y), 2)), regressors=np.c_[y, -y], runs=np.repeat(range(3), length)
    )
    scrambled = [mvpa.scramble_regressors(subj, "wavelet", seed) for seed in range(20)]
    new = np.array([s.regressors["regressors"].data for s in scrambled])
    assert new[..., 0] == pytest.approx(-new[..., 1])
    runs = new[..., 0].reshape(20, 3, length)
    assert runs[:, 0] == pytest.approx(runs[:, 2])
    assert runs[:, 1].std(axis=1).mean() == pytest.approx(series[1].std(), rel=0.05)
    lagged = stats.pearsonr(runs[:, 1, 1:], runs[:, 1, :-1], axis=1).statistic.mean()
    assert lagged == pytest.approx(np.corrcoef(series[1, 1:], series[1, :-1])[0, 1], abs=0.08)
    assert abs(stats.pearsonr(runs[:, 1], series[1], axis=-1).statistic.mean()) < 0.15


@pytest.mark.parametrize("n", [1000, 30_000])
def test_an_output_that_never_varies_has_no_r2_however_long_it_is(n):
    targets = np.tile(np.random.default_rng(0).uniform(0.1, 2000, 40), (n, 1))
    targets[:, 0] = 1e4 + np.arange(n) % 2
    scores = mvpa.perfmet("r2").score(targets, targets)["output_perfs"]
    assert scores[0] == 1
    assert np.isnan(scores[1:]).all()

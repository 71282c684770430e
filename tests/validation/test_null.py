import numpy as np
import pytest
from sklearn.model_selection import GroupShuffleSplit

import mvpa
from checks import false_positives as designs

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")


@pytest.mark.parametrize("design", designs.DESIGNS)
def test_noise_is_rarely_significant_and_signal_is(design):
    # At a true rate of 5%, more than 7 of 40 happens less than once in a thousand.
    assert designs.rejections(design, range(40), permutations=19) <= 7
    assert designs.rejections(design, range(5), signal=0.4, permutations=19) >= 4


@pytest.mark.parametrize(
    ("design", "obvious"),
    [
        (designs.items_by_run, "blocks"),
        (designs.shared_order, mvpa.scrambler("blocks", alike=False)),
        (designs.partly_shared_order, mvpa.scrambler("blocks", alike=False)),
        (designs.shared_stimulus, mvpa.scrambler("circular", alike=False)),
    ],
)
def test_those_designs_fool_the_obvious_scramble(design, obvious):
    assert designs.rejections(design, range(30), scrambler=obvious, permutations=19) > 9


@pytest.mark.parametrize(
    ("design", "words"),
    [
        (designs.blocks, "whole blocks move within runs"),
        (designs.items, "labels move among items"),
        (designs.shared_order, "alike in runs that share one order"),
        (designs.shared_stimulus, "alike in runs that share one stimulus"),
        (designs.time_series, "shift circularly"),
        (designs.short_runs, "random phases within runs"),
        (designs.short_film, "random phases within runs, alike"),
        (designs.cut_recording, "the runs as one recording"),
        (designs.partly_shared_stimulus, "alike in runs that share one stimulus"),
        (designs.trials, "trials move within runs"),
    ],
)
def test_the_result_says_what_was_scrambled(design, words):
    subj, options = design(np.random.default_rng(0), 0.0)
    assert words in str(mvpa.cross_validate(subj, permutations=2, **options))


@pytest.mark.parametrize("length", [50, 1600])
def test_random_phases_keep_means_covariances_and_smoothness(length):
    rng = np.random.default_rng(0)
    runs, censored = np.arange(2 * length) // length, np.arange(2 * length) % 20 == 7
    true = designs.autoregressive(rng, 2 * length, 30, 0.7) + runs[:, None]
    subj = mvpa.Subject.from_arrays(
        true + 1, regressors=true, runs=runs, selectors={"censored": censored}
    )
    new = mvpa.scramble_regressors(subj, "phases").regressors["regressors"].data
    np.testing.assert_array_equal(new[censored], true[censored])
    for run in (0, 1):
        ours, theirs = (x[~censored & (runs == run)] for x in (new, true))
        np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=1e-9)
        np.testing.assert_allclose(np.cov(ours.T), np.cov(theirs.T), atol=1e-9)
        assert np.diff(ours, axis=0).var() == pytest.approx(np.diff(theirs, axis=0).var(), rel=0.05)
        assert abs(np.corrcoef(ours.ravel(), theirs.ravel())[0, 1]) < 0.6


def test_p_counts_the_observed_score_and_ties(make_subject):
    subj = make_subject(signal=0.1)
    results = mvpa.cross_validate(
        subj, perfmet=["maxclass", "mse"], model="ridge", permutations=300
    )
    assert (np.isclose(results.null, results.total_perf)).any()
    assert results.p == (1 + np.sum(results.null >= results.total_perf - 1e-12)) / 301
    assert (
        results.ps["mse"] == (1 + np.sum(results.nulls["mse"] <= results.total_perfs["mse"])) / 301
    )


def test_the_seed_fixes_the_null_and_more_permutations_extend_it(make_subject):
    subj = make_subject()
    short, long, other = (
        mvpa.cross_validate(subj, permutations=n, seed=seed).null
        for n, seed in ((50, 1), (300, 1), (50, 2))
    )
    np.testing.assert_allclose(short, long[:50])
    assert not np.array_equal(short, other)


def test_blocks_move_whole_within_runs_and_rest_stays(make_subject):
    subj = make_subject(rest=0)
    before = subj.regressors["conditions"].codes
    after = mvpa.scramble_regressors(subj, seed=3).regressors["conditions"].codes
    assert (after != before).any()
    np.testing.assert_array_equal(after < 0, before < 0)
    assert (np.ptp(after.reshape(-1, 3), axis=1) == 0).all()
    np.testing.assert_array_equal(np.sort(after.reshape(4, -1)), np.sort(before.reshape(4, -1)))


def test_orders_that_coincide_by_chance_are_scrambled_run_by_run(make_subject):
    results = mvpa.cross_validate(make_subject(runs=12, classes=2, repeats=1), permutations=200)
    assert "alike" not in results.scrambled
    assert results.p < 0.02


@pytest.mark.parametrize("labels", [np.arange(48) // 6 % 2, np.arange(48) // 12 % 2])
def test_a_design_with_nothing_to_test_says_so(labels):
    pattern = np.random.default_rng(0).standard_normal((48, 5)) + 3 * labels[:, None]
    subj = mvpa.Subject.from_arrays(pattern, labels=labels, runs=np.arange(48) // 12)
    with pytest.warns(mvpa.AnalysisWarning, match="nothing to test"):
        results = mvpa.cross_validate(subj, permutations=50)
    assert results.p == results.smallest_p == 1


def test_few_scrambles_give_the_smallest_p(make_subject):
    labels = np.repeat([0, 1, 1, 0, 0, 1, 1, 0], 9)
    with pytest.warns(mvpa.AnalysisWarning, match="smallest p is about 0.12"):
        results = mvpa.cross_validate(make_subject(labels=labels, blocks=None), permutations=50)
    assert results.smallest_p == pytest.approx(2 / 2**4)


def test_scrambling_timepoints_warns(make_subject):
    with pytest.warns(mvpa.AnalysisWarning, match="autocorrelation"):
        mvpa.cross_validate(make_subject(), permutations=5, scrambler="timepoints")


def test_a_scrambler_from_a_script(make_subject):
    roll = mvpa.Scrambler("roll", lambda targets, selectors, rng: np.roll(targets, 3, axis=0))
    subj = make_subject()
    expected = mvpa.cross_validate(mvpa.scramble_regressors(subj, roll)).total_perf
    with pytest.warns(mvpa.AnalysisWarning, match="flat"):
        results = mvpa.cross_validate(subj, permutations=3, scrambler=roll)
    assert results.null == pytest.approx([expected] * 3)


def test_the_seed_fixes_a_splitter_that_shuffles(make_subject):
    subj, splitter = make_subject(), GroupShuffleSplit(6, test_size=0.3)

    def tested(seed):
        results = mvpa.cross_validate(subj, folds=splitter, seed=seed)
        return [fold.test_idx.tolist() for fold in results.iterations]

    assert tested(0) == tested(0) != tested(1)
    assert splitter.random_state is None

"""Runs that were cut short or lack trials, and labels that leak by side doors."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import model_selection

import mvpa
from checks.false_positives import autoregressive, effects, orders

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")

RUNS, PLACE = np.divmod(np.arange(240), 40)
GRID = mvpa.Mask(np.ones((5, 4, 1)), np.eye(4))


def one_order(rng, gaps):
    """Six runs of one order of trials, with an effect of position and none of condition."""
    labels, lost = orders(rng, 1, 40)[PLACE], rng.random(240) < 0.06
    pattern = rng.standard_normal((240, 50)) + 0.4 * effects(rng, PLACE)
    evenly = np.ones(240, dtype=bool)
    for run, label in np.ndindex(6, 2):
        evenly[rng.choice(np.flatnonzero((run == RUNS) & (labels == label)), 2, False)] = False
    deleted = {"one": PLACE != 5 * RUNS - 1, "many": rng.random(240) > 0.2, "evenly": evenly}
    kept = {"cut": PLACE < 40 - 3 * RUNS, **deleted}.get(gaps, slice(None))
    subj = mvpa.Subject.from_arrays(
        pattern[kept],
        labels=np.where(lost & (gaps == "unlabelled"), "rest", labels.astype(str))[kept],
        runs=RUNS[kept],
        blocks=np.arange(len(RUNS[kept])),
        selectors={"censored": (lost & (gaps in ("censored", "averaged")))[kept]},
    )
    folds = mvpa.folds.k_fold(subj, 4, "blocks") if gaps == "k-fold" else None
    return mvpa.average_blocks(subj) if gaps == "averaged" else subj, folds


@pytest.mark.parametrize("gaps", ["cut", "unlabelled", "censored", "averaged", "k-fold"])
def test_a_shared_order_is_scrambled_alike_despite_gaps(gaps):
    ps = []
    for seed in range(12):
        subj, folds = one_order(np.random.default_rng(seed), gaps)
        results = mvpa.cross_validate(subj, folds=folds, permutations=19)
        assert "alike" in results.scrambled
        ps.append(results.p)
    assert np.sum(np.array(ps) <= 0.05) <= 3


@pytest.mark.parametrize("deleted", ["one", "many", "evenly"])
def test_a_shared_order_with_unknown_gaps_is_refused(deleted):
    subj, _ = one_order(np.random.default_rng(0), deleted)
    with pytest.raises(mvpa.InputError, match="place_in_run"):
        mvpa.cross_validate(subj, permutations=19)
    assert "labels alone" in str(mvpa.cross_validate(subj, permutations=1, scrambler="blocks"))


def test_censored_blocks_of_uneven_timing_keep_their_places():
    rng = np.random.default_rng(0)
    block = np.repeat(np.arange(240), rng.integers(1, 5, 240))
    labels, lost = orders(rng, 1, 40)[PLACE], rng.random(240) < 0.1
    subj = mvpa.Subject.from_arrays(
        rng.standard_normal((len(block), 2)),
        labels=labels[block],
        runs=RUNS[block],
        blocks=block,
        selectors={"censored": lost[block]},
    )
    moved = mvpa.scramble_regressors(subj).regressors["conditions"].codes
    shown = ~lost[block]
    assert (moved != labels[block]).any()
    assert len(set(zip(PLACE[block][shown], moved[shown], strict=True))) == 40


@pytest.mark.parametrize(("classes", "repeats"), [(4, 1), (4, 4), (12, 1)])
def test_a_latin_square_lacks_no_trials(classes, repeats):
    runs, place = np.divmod(np.arange(4 * classes * repeats), classes * repeats)
    pattern = np.random.default_rng(0).standard_normal((len(runs), 3))
    subj = mvpa.Subject.from_arrays(pattern, labels=(runs + place) % classes, runs=runs)
    assert mvpa.cross_validate(subj, permutations=1).smallest_p == 0.5


def test_random_orders_with_gaps_are_not_taken_for_shared():
    alike = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        kept = rng.random(240) > 0.1
        subj = mvpa.Subject.from_arrays(
            rng.standard_normal((240, 2))[kept], labels=orders(rng, 6, 40)[kept], runs=RUNS[kept]
        )
        alike += "alike" in mvpa.cross_validate(subj, permutations=1).scrambled
    assert alike <= 2


def test_one_film_is_shifted_alike_despite_censoring_and_a_short_run():
    rng = np.random.default_rng(0)
    film, kept = autoregressive(rng, 40, 2), (RUNS != 2) | (PLACE < 20)
    shown = rng.random(kept.sum()) > 0.1
    subj = mvpa.Subject.from_arrays(
        rng.standard_normal((kept.sum(), 3)),
        regressors=film[PLACE[kept]],
        runs=RUNS[kept],
        selectors={"censored": ~shown},
    )
    moved = mvpa.scramble_regressors(subj, seed=1).regressors["regressors"].data[shown]
    turns = [np.roll(film, shift, axis=0)[PLACE[kept][shown]] for shift in range(1, 40)]
    assert any(np.array_equal(moved, turn) for turn in turns)


def test_five_stimuli_of_each_category_can_be_significant():
    rng = np.random.default_rng(0)
    item = orders(rng, 4, 10, 10)
    pattern = rng.standard_normal((40, 50)) + 3 * effects(rng, item % 2)
    subj = mvpa.Subject.from_arrays(pattern, labels=item % 2, runs=np.arange(40) // 10, items=item)
    assert mvpa.cross_validate(subj, permutations=400).p < 0.04


def test_stimuli_that_change_company_in_blocks_are_refused(make_subject):
    codes = make_subject(length=6).regressors["conditions"].codes
    items = 12 * codes + np.random.default_rng(0).integers(12, size=len(codes))
    subj = make_subject(length=6, items=items)
    with pytest.raises(mvpa.InputError, match=r'changing company.*scrambler="blocks"'):
        mvpa.cross_validate(subj, permutations=3)
    assert "changing company" in str(mvpa.cross_validate(subj, permutations=3, scrambler="items"))
    trials = make_subject(length=6, items=items, blocks=np.arange(len(codes)))
    assert "among items" in mvpa.cross_validate(trials, permutations=3).scrambled


def test_a_mask_from_fit_step_remembers_the_labels_that_chose_it(make_subject):
    subj, anova = make_subject(mask=GRID), mvpa.step("anova", k=5)
    mask = mvpa.fit_step(subj, anova, on=subj.runs == 0).patterns["pattern"].mask
    for same in (subj, mvpa.zscore_runs(subj), mvpa.average_blocks(subj)):
        with pytest.raises(mvpa.PeekingError, match=r"Fold 0 .* this mask"):
            mvpa.cross_validate(same, mask=mask)
    narrowed = make_subject(mask=replace(GRID, seen=mask.seen))
    with pytest.raises(mvpa.PeekingError, match="Fold 0"):
        mvpa.cross_validate(mvpa.fit_step(narrowed, mvpa.step("pca", components=2)))
    assert not mvpa.cross_validate(subj, mask=mask, folds=np.where(subj.runs == 3, 2, 1)).peeked
    assert not mvpa.cross_validate(make_subject(mask=GRID, seed=1), mask=mask).peeked


def test_a_prepared_copy_is_no_localiser(make_subject):
    subj = make_subject()
    for copy in (mvpa.zscore_runs(subj), mvpa.average_blocks(subj)):
        with pytest.raises(mvpa.PeekingError):
            mvpa.cross_validate(mvpa.fit_step(subj, mvpa.step("anova", k=5), on=copy))


def test_fit_step_ignores_censored_samples(make_subject):
    kept = np.arange(72) > 8
    subj = make_subject(selectors={"censored": ~kept})
    scaled = mvpa.fit_step(subj, "zscore").patterns["pattern"].data
    np.testing.assert_allclose(scaled[kept].mean(axis=0), 0, atol=1e-12)


def test_runs_are_not_mistaken_for_roles(make_subject):
    subj = make_subject(runs=3)
    with pytest.raises(mvpa.InputError, match='folds="runs"'):
        mvpa.cross_validate(subj, folds=subj.runs)
    with pytest.raises(mvpa.InputError, match="For one run"):
        mvpa.fit_step(subj, "anova", on="runs")


def test_splits_in_scikit_learns_other_forms(make_subject):
    subj = make_subject(rest=0)
    predefined = mvpa.cross_validate(subj, folds=model_selection.PredefinedSplit(subj.runs))
    np.testing.assert_array_equal(predefined.confusion, mvpa.cross_validate(subj).confusion)
    for folds in (list(model_selection.KFold(5).split(subj.runs)), model_selection.KFold):
        with pytest.raises(mvpa.InputError):
            mvpa.cross_validate(subj, folds=folds)


def test_betas_that_used_the_labels_keep_runs_apart(make_subject):
    betas = mvpa.trial_betas(make_subject(length=8, tr=2.0), others="by_condition")
    assert not mvpa.cross_validate(betas).peeked
    with pytest.raises(mvpa.PeekingError, match="estimated with its labels"):
        mvpa.cross_validate(betas, folds="blocks")


def test_betas_refuse_shifted_labels_and_take_rest_for_the_baseline(make_subject):
    subj = make_subject(length=8, tr=2.0, rest=0)
    with pytest.raises(mvpa.InputError, match="shift_regressors"):
        mvpa.trial_betas(mvpa.shift_regressors(subj, 2))
    names = np.array(["1", "2", "rest"])[subj.regressors["conditions"].codes[::8]]
    listed = mvpa.Events(subj.runs[::8], np.arange(24) % 6 * 16, np.full(24, 16), names)
    np.testing.assert_allclose(
        mvpa.trial_betas(replace(subj, events=listed)).patterns["pattern"].data,
        mvpa.trial_betas(subj).patterns["pattern"].data,
    )


def test_a_selector_serves_as_baseline(make_subject):
    subj, marks = make_subject(), np.arange(72) % 2 == 0
    scaled = mvpa.zscore_runs(subj, mvpa.Selector(marks)).patterns["pattern"].data
    np.testing.assert_allclose(scaled[marks].mean(axis=0), 0, atol=1e-12)


def test_a_fitted_model_carries_its_warning(make_subject):
    model = mvpa.Model("m", lambda x, y: {"warning": "Unsure."}, lambda x, pad: x[:, :3])
    assert mvpa.fit(make_subject(), model).warnings == ("Unsure.",)


def test_what_cannot_fit_is_refused_with_the_estimate(make_subject, monkeypatch):
    monkeypatch.setattr("mvpa.subject.memory.available_bytes", lambda: 10**5)
    monkeypatch.setattr("mvpa.subject.memory.ALWAYS_FITS", 0)
    subj = make_subject(features=1000)
    with pytest.raises(mvpa.InputError, match="72 folds needs about 104 kB"):
        mvpa.cross_validate(subj, folds=model_selection.LeaveOneOut())
    with pytest.raises(mvpa.InputError, match="1000 outputs, needs about 576 kB"):
        mvpa.cross_validate(subj, direction="encode")
    with pytest.raises(mvpa.InputError, match="permutations needs about 140 GB"):
        mvpa.cross_validate(subj, permutations=10**9)


@pytest.mark.parametrize(("classes", "repeats"), [(2, 20), (3, 10), (4, 50), (4, 250)])
def test_long_independent_orders_are_not_refused(make_subject, classes, repeats):
    subj = make_subject(1, 6, classes, repeats, length=2, blocks=None)
    assert not mvpa.cross_validate(subj, permutations=1).warnings

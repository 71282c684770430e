import itertools

import nibabel
import numpy as np
import pandas
import pytest
from scipy import ndimage, stats

import mvpa
from mvpa import group

AFFINE = np.array([[3, 0, 0, -15], [0, 3, 0, -12], [0, 0, 3, -9], [0, 0, 0, 1.0]])


@pytest.fixture(scope="module")
def volumes():
    """Ten subjects' smooth maps about 0.5, with an effect on the left."""
    noise = np.random.default_rng(0).standard_normal((10, 11, 9, 7))
    maps = 0.5 + 0.1 * ndimage.gaussian_filter(noise, (0, 0.7, 0.7, 0.7))
    maps[:, 1:4, 3:6, 2:5] += 0.07
    return maps


def images(volumes):
    return [nibabel.Nifti1Image(volume, AFFINE) for volume in volumes]


@pytest.mark.parametrize(("ours", "theirs"), [("better", "greater"), ("two-sided", "two-sided")])
def test_exact_p_equals_scipy_even_with_ties(ours, theirs):
    hits = np.random.default_rng(0).integers(-3, 6, size=(8, 30))
    scores = (0.5 + hits / 24).astype(np.float32)
    results = group.sign_flip(scores, chance=0.5, alternative=ours)
    wanted = stats.permutation_test(
        [hits], np.sum, permutation_type="samples", alternative=theirs, n_resamples=np.inf
    )
    assert results.exact
    np.testing.assert_allclose(results.p, wanted.pvalue)
    np.testing.assert_allclose(results.t, stats.ttest_1samp(hits, 0).statistic, atol=1e-4)


def test_maximum_statistic_agrees_with_nilearn():
    from nilearn.mass_univariate import permuted_ols

    scores = np.random.default_rng(0).normal(0.5, size=(20, 60))
    theirs = permuted_ols(
        np.ones((20, 1)), scores, n_perm=3000, two_sided_test=False, random_state=0
    )
    ours = group.sign_flip(scores, chance=0)
    assert not ours.exact
    np.testing.assert_allclose(ours.t, theirs["t"][0])
    np.testing.assert_allclose(ours.p_corrected, 10 ** -theirs["logp_max_t"][0], atol=0.03)


@pytest.mark.parametrize("sides", [(1,), (1, -1)])
def test_cluster_p_equals_a_plain_loop(volumes, sides):
    effects = volumes[:6] - 0.5
    threshold = stats.t.isf(0.02 / len(sides), 5)

    def masses(signs):
        flipped = effects * np.reshape(signs, (6, 1, 1, 1))
        t, found = flipped.mean(axis=0) / flipped.std(axis=0, ddof=1) * 6**0.5, 0
        for side in sides:
            labels, n = ndimage.label(side * t > threshold)
            sums = ndimage.sum_labels(side * t - threshold, labels, np.arange(1, n + 1))
            found = found + np.append(0, sums)[labels]
        return found

    maxima = np.array([masses(s).max() for s in itertools.product((1, -1), repeat=6)])
    wanted = (maxima[:, None] >= masses([1] * 6).ravel() - 1e-9).mean(axis=0)
    ours = group.sign_flip(
        images(effects),
        chance=0,
        correction="cluster",
        cluster_alpha=0.02,
        alternative="better" if len(sides) == 1 else "two-sided",
    )
    np.testing.assert_allclose(ours.p_corrected, wanted)


@pytest.mark.parametrize("correction", ["max", "cluster", "tfce"])
def test_finds_the_planted_region_for_any_workers_and_direction(volumes, correction):
    options = {"chance": 0.5, "correction": correction, "permutations": 300}
    results = group.sign_flip(images(volumes), n_jobs=1, **options)
    found = results.to_frame().query("p_corrected <= 0.05")
    assert len(found) > 20
    np.testing.assert_allclose(found[["x", "y", "z"]].mean(), [-9, 0, 0], atol=1.5)
    assert results.to_nifti("p_corrected").get_fdata()[2, 4, 3] <= 0.05
    errors = group.sign_flip(images(1 - volumes), greater_is_better=False, n_jobs=3, **options)
    np.testing.assert_array_equal(errors.p_corrected, results.p_corrected)
    np.testing.assert_allclose(errors.t, -results.t)
    assert "some people" in results.conclusion and "voxels" in repr(results)


def test_masks_may_differ_and_axes_be_flipped(volumes, tmp_path):
    padded = volumes.copy()
    padded[0, 0], padded[1, :, 0] = 0, np.nan
    given = images(padded)
    given[2] = given[2].as_reoriented([[0, -1], [1, 1], [2, 1]])
    given[3].to_filename(tmp_path / "map.nii.gz")
    given[3] = tmp_path / "map.nii.gz"
    results = group.sign_flip(given, chance=0.5)
    t = results.to_nifti("t").get_fdata()
    assert np.isnan(t[0]).all() and np.isnan(t[:, 0]).all()
    np.testing.assert_allclose(t[1:, 1:], stats.ttest_1samp(volumes[:, 1:, 1:], 0.5).statistic)
    stacked = nibabel.Nifti1Image(np.moveaxis(padded, 0, -1), AFFINE)
    np.testing.assert_array_equal(group.sign_flip(stacked, chance=0.5).p, results.p)


def test_rounding_at_chance_is_no_effect_and_unanimity_is_one():
    scores = np.tile(np.float32([1 / 3, 1]), (8, 1))
    results = group.sign_flip(scores, chance=1 / 3)
    assert results.p_corrected.tolist() == [1, 1 / 256]


def test_results_bring_their_chance_direction_and_null(make_subject):
    def run(seed, signal):
        rng = np.random.default_rng(seed)
        values = rng.standard_normal(60)
        pattern = rng.standard_normal((60, 5)) + signal * values[:, None]
        subj = mvpa.Subject.from_arrays(pattern, regressors=values, runs=np.arange(60) // 20)
        return mvpa.cross_validate(
            subj, mvpa.model("ridge", alpha=1), perfmet=["r2", "mse"], permutations=15
        )

    strong, none = [run(s, 1) for s in range(8)], [run(s, 0) for s in range(8)]
    assert group.sign_flip(strong).p == 1 / 256
    paired = group.sign_flip(strong, minus=none, perfmet="mse", alternative="better")
    assert paired.p == 1 / 256 and paired.scores < 0
    assert group.prevalence(strong, perfmet="mse").p_majority < 0.05
    assert group.prevalence(none, perfmet="mse").p_corrected > 0.05
    with pytest.raises(mvpa.InputError, match="no chance level"):
        group.sign_flip(strong, perfmet="mse")
    with pytest.raises(mvpa.InputError, match="scored differently"):
        group.sign_flip([strong[0], mvpa.cross_validate(make_subject())])


@pytest.mark.filterwarnings("ignore:.*too few")
def test_prevalence_equals_the_enumerated_definition():
    rng = np.random.default_rng(0)
    maps = rng.integers(20, size=(4, 6, 300)) / 20
    maps[:, 0, :5] += 1
    results = group.prevalence(maps[:, 0], nulls=maps[:, 1:])
    minima = np.array([maps[range(4), p].min(axis=0) for p in np.ndindex(6, 6, 6, 6)])
    p = (minima >= minima[0]).mean(axis=0)
    corrected = (minima.max(axis=1)[:, None] >= minima[0]).mean(axis=0)
    np.testing.assert_allclose(results.p, p)
    np.testing.assert_allclose(results.p_corrected, corrected)

    def p_of(share):
        return corrected + (1 - corrected) * ((1 - share) * p**0.25 + share) ** 4

    np.testing.assert_allclose(results.p_majority, p_of(0.5))
    np.testing.assert_allclose(p_of(results.prevalence)[:5], 0.05)
    assert np.isnan(results.prevalence[corrected > 0.05]).all()


def test_prevalence_is_not_fooled_by_a_minority():
    maps = np.random.default_rng(0).standard_normal((24, 17, 2))
    maps[:, 0, 0] += 6
    maps[:9, 0, 1] += 6
    assert (group.sign_flip(maps[:, 0], chance=0).p_corrected < 0.05).all()
    results = group.prevalence(maps[:, 0], nulls=maps[:, 1:])
    assert results.p_majority[0] < 0.05 < results.p_majority[1]
    assert 0.8 < results.prevalence[0] <= results.greatest_prevalence


def test_tables_are_matched_by_name():
    rng = np.random.default_rng(0)
    first, second = (pandas.DataFrame(rng.random((9, 2)), columns=["a", "b"]) for _ in range(2))
    results = group.bootstrap(first, minus=second[["b", "a"]])
    wanted = stats.bootstrap([(first - second).to_numpy()], np.mean, method="percentile", rng=rng)
    np.testing.assert_allclose([results.low, results.high], wanted.confidence_interval, atol=0.03)
    assert results.to_frame()["name"].tolist() == ["a", "b"]


def test_bad_groups_are_refused(volumes):
    given = images(volumes)
    moved = nibabel.Nifti1Image(volumes[0], np.eye(4))
    for arguments, options, message in [
        (given, {}, "no chance level"),
        (given[:1], {"chance": 0}, "two subjects"),
        ([*given, given[0]], {"chance": 0}, "repeats"),
        ([*given, moved], {"chance": 0}, "another grid"),
        (given, {"minus": given[1:]}, "Pair them"),
        ([1, 2, np.nan], {"chance": 0}, "Subject 2"),
        ([1, 2, 3], {"chance": 0, "correction": "tfce"}, "needs maps"),
    ]:
        with pytest.raises(mvpa.InputError, match=message):
            group.sign_flip(arguments, **options)
    with pytest.raises(mvpa.InputError, match="keep_null"):
        group.prevalence(given)
    with pytest.warns(mvpa.AnalysisWarning, match="cannot fall below 0.12"):
        group.sign_flip([1, 2, 3], chance=0)


@pytest.mark.filterwarnings("ignore:With 3 subjects")
@pytest.mark.parametrize("held", [dict, pandas.Series, lambda d: pandas.Series(d).to_frame()])
def test_named_subjects_are_paired_by_name(held):
    first, second = held({"a": 0.9, "b": 0.5, "c": 0.7}), held({"c": 0.4, "a": 0.8, "b": 0.3})
    for analysis in (group.sign_flip, group.bootstrap):
        differences = analysis(first, minus=second).subject_scores
        np.testing.assert_allclose(differences.ravel(), [0.1, 0.2, 0.3])
    with pytest.raises(mvpa.InputError, match="minus has 'a', 'b', 'd'"):
        group.sign_flip(first, minus=held({"a": 0.1, "b": 0.2, "d": 0.3}))


@pytest.mark.filterwarnings("ignore:2 subjects")
def test_named_nulls_go_to_their_own_subjects():
    nulls = {"b": np.full(9, 0.1), "a": np.repeat([0.1, 0.9], 2)}
    by_name = group.prevalence({"a": 0.8, "b": 0.6}, nulls=nulls)
    assert by_name.p == pytest.approx(3 / 5 * 1 / 10)


def noise_results(seed, n_classes):
    pattern = np.random.default_rng(seed).normal(size=(96, 5))
    design = {"labels": np.arange(96) % n_classes, "runs": np.arange(96) // 24}
    return mvpa.cross_validate(mvpa.Subject.from_arrays(pattern, **design))


def test_unlike_chance_levels_are_no_paired_difference():
    two, four = ([noise_results(seed, n) for seed in range(8)] for n in (2, 4))
    with pytest.warns(mvpa.AnalysisWarning, match="different chance levels"):
        tested = group.sign_flip(two, minus=four)
    margins = [(a.total_perf - 0.5) - (b.total_perf - 0.25) for a, b in zip(two, four, strict=True)]
    np.testing.assert_allclose(tested.subject_scores.ravel(), margins, atol=1e-12)
    assert tested.p[0] > 0.05


@pytest.mark.parametrize(("scale", "chance"), [(100, 0.5), (1, 50)])
def test_percentages_are_not_tested_against_fractions(scale, chance):
    with pytest.raises(mvpa.InputError, match="percentage"):
        group.sign_flip(scale * np.linspace(0.45, 0.55, 8), chance=chance)


def test_errors_may_lie_far_from_chance():
    errors = np.linspace(0.7, 0.9, 8)
    assert group.sign_flip(errors, chance=np.log(12), greater_is_better=False).p == 1 / 256


@pytest.mark.filterwarnings("ignore:With 2 subjects")
def test_named_chance_levels_go_to_their_own_subjects():
    tested = group.sign_flip({"a": 0.6, "b": 0.3}, chance=pandas.Series({"b": 0.25, "a": 0.5}))
    assert tested.t == pytest.approx(stats.ttest_1samp([0.1, 0.05], 0).statistic)


def test_other_kinds_of_result_are_named():
    intervals = [group.bootstrap([0.1, 0.2]), group.bootstrap([0.3, 0.4])]
    with pytest.raises(mvpa.InputError, match="Subject 0 is a BootstrapResults"):
        group.sign_flip(intervals)

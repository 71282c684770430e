"""Banded ridge, noise ceilings and comparisons of feature spaces."""

import numpy as np
import pytest
from scipy import stats

import mvpa

pytestmark = pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")


def two_spaces(seed=0, n=120, strength=(1.0, 1.0), **design):
    """Ten voxels follow a, ten follow b, and ten are noise."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(n, 4)), rng.normal(size=(n, 7))
    pattern = rng.normal(size=(n, 30)) + 100
    pattern[:, :10] += np.reshape(strength[0], (-1, 1)) * (a @ rng.normal(size=(4, 10)))
    pattern[:, 10:20] += strength[1] * (b @ rng.normal(size=(7, 10)))
    mask = mvpa.Mask(np.ones((3, 5, 2)), np.eye(4))
    subj = mvpa.Subject.from_arrays(pattern, runs=np.arange(n) * 3 // n, mask=mask, **design)
    for name, first in (("front", 0), ("middle", 10)):
        subj = subj.add(name, mask.narrowed(np.arange(first, first + 10)))
    return subj.add("a", mvpa.Regressors(a)).add("b", mvpa.Regressors(b))


def test_shares_find_the_planted_space_and_add_up():
    found = mvpa.encoding.banded(two_spaces(), ["a", "b"])
    a, b = (found.shares[name].reshape(3, 10).mean(axis=1) for name in "ab")
    assert min(a[0], b[1]) > 0.6
    assert np.abs([a[1], b[0]]).max() < 0.01
    assert found.results.output_perfs[20:].mean() <= 0
    total = found.shares["a"] + found.shares["b"] + found.baseline
    np.testing.assert_allclose(total, found.results.output_perfs, atol=1e-9)
    np.testing.assert_array_equal(found.to_nifti("b").get_fdata().ravel(), found.shares["b"])


def test_shares_are_himalayas():
    from himalaya.scoring import r2_score_split

    subj, test = two_spaces(), np.arange(120) >= 80
    found = mvpa.encoding.banded(subj, ["a", "b"], folds=test + 1)
    weights = np.split(found.results.iterations[0].scratchpad["weights"], [4])
    arrays = [subj.regressors["a"].data, subj.regressors["b"].data, subj.patterns["pattern"].data]
    a, b, y = (array[test] - array[~test].mean(axis=0) for array in arrays)
    # himalaya takes the targets to have a mean of 0, which their mirror image sees to.
    parts = np.array([a @ weights[0], b @ weights[1]])
    theirs = r2_score_split(np.vstack([y, -y]), np.hstack([parts, -parts]))
    ours = found.to_frame().to_numpy().T / (1 - found.baseline)
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


def test_a_spaces_units_do_not_matter():
    subj = two_spaces()
    subj = subj.add("large", mvpa.Regressors(1e5 * subj.regressors["b"].data + 1e6))
    one, other = (mvpa.encoding.banded(subj, ["a", name], ratios=4) for name in ("b", "large"))
    np.testing.assert_allclose(one.shares["a"], other.shares["a"], atol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"spaces": "a"}, "two or more"),
        ({"spaces": ["a", "c"]}, "'c'"),
        ({"spaces": ["a", "b"], "alpha": [1, 2, 3]}, "each of 2 spaces"),
        ({"spaces": ["a", "b"], "alpha": mvpa.Tune([1, 2], per_output=True)}, "each of 2 spaces"),
        ({"spaces": ["a", "b"], "permutation": 3}, "permutations"),
    ],
)
def test_banded_names_bad_input(options, message):
    with pytest.raises(mvpa.InputError, match=message):
        mvpa.encoding.banded(two_spaces(), **options)


def test_the_ceiling_is_the_planted_share_with_unequal_repeats():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 6, 200)
    items = rng.permutation(np.repeat(range(200), counts))
    signal = rng.normal(size=(200, 600)) * np.repeat([0, 1, 2], 200)
    pattern = (signal[items] + rng.normal(size=(len(items), 600)) + 1e4).astype("f4")
    subj = mvpa.Subject.from_arrays(pattern, items=items, blocks=np.arange(len(items)))
    ceiling = mvpa.encoding.noise_ceiling(subj)
    np.testing.assert_allclose(ceiling.single.reshape(3, -1).mean(1), [0, 0.5, 0.8], atol=0.01)
    assert ceiling.averaged[400:].mean() == pytest.approx(4 / (4 + np.mean(1 / counts)), abs=0.01)


def test_volumes_of_one_showing_are_not_repeats():
    rng = np.random.default_rng(0)
    items = np.concatenate([rng.permutation(40) for _ in range(3)])
    pattern, runs = rng.normal(size=(120, 300)).repeat(4, axis=0), np.arange(480) // 160
    subj = mvpa.Subject.from_arrays(pattern, items=items.repeat(4), runs=runs)
    assert abs(mvpa.encoding.noise_ceiling(subj).single.mean()) < 0.02
    with pytest.raises(mvpa.InputError, match="repeats"):
        mvpa.encoding.noise_ceiling(
            mvpa.Subject.from_arrays(pattern[:160], items=items[:40].repeat(4))
        )


@pytest.fixture(scope="module")
def study():
    tasks = np.tile(np.repeat(["read", "think"], 20), 3)
    strength = (np.where(tasks == "think", 1.5, 0.4), 1.0)
    return [two_spaces(seed, strength=strength, selectors={"task": tasks}) for seed in range(7)]


@pytest.fixture(scope="module")
def compared(study):
    options = {"regions": ["front", "middle"], "conditions": "task"}
    return mvpa.encoding.compare_spaces(study, ["a", "b"], **options)


def test_a_comparison_keeps_each_voxels_score_even_if_negative(study, compared):
    reads = study[3].selectors["task"].data == 0
    folds = mvpa.folds.leave_one_out(study[3], regressors="b") * reads
    options = {"direction": "encode", "regressors": "b", "mask": "front", "folds": folds}
    expected = mvpa.cross_validate(study[3], **options).output_perfs
    place = "subject == '3' and region == 'front' and condition == 'read'"
    np.testing.assert_allclose(compared.voxels.query(place).b, expected)
    row = compared.table.query(f"{place} and space == 'b'").iloc[0]
    assert row.r2 == pytest.approx(expected.mean())
    assert row.r2 < 0
    assert row.n_positive == np.sum(expected > 0)


def test_a_comparisons_statistics_are_scipys(compared):
    place = "region == 'middle' and condition == 'think'"
    wide = compared.table.query(place).pivot(index="subject", columns="space", values="r2")
    differences = (wide.a - wide.b).to_numpy()
    tests = compared.tests.query("measure == 'r2'")
    row = tests.query(place).iloc[0]
    assert row.difference == pytest.approx(differences.mean())
    expected = stats.permutation_test([differences], np.mean, permutation_type="samples")
    assert row.p == pytest.approx(expected.pvalue)
    interval = stats.bootstrap([differences], np.mean, method="percentile", random_state=0)
    np.testing.assert_allclose([row.low, row.high], interval.confidence_interval, atol=0.01)
    np.testing.assert_allclose(tests.p_fdr, stats.false_discovery_control(tests.p))
    voxels, subjects = compared.posterior.query(place).itertuples()
    own = compared.voxels.query(place)
    beta = stats.beta(2 + np.sum(own.a > own.b), 2 + np.sum(own.a < own.b))
    np.testing.assert_allclose([voxels.low, voxels.high], beta.interval(0.95))
    assert subjects.p_better == pytest.approx(stats.beta(2, 9).sf(0.5))


def test_a_comparison_finds_the_planted_interaction(compared):
    front, middle = compared.interactions.query("measure == 'r2'").itertuples()
    assert (front.condition, front.baseline) == ("think", "read")
    assert front.difference > 0.3
    assert front.p_fdr < 0.05 < middle.p_fdr


def test_families_share_folds_even_from_a_random_splitter(study):
    from sklearn.model_selection import ShuffleSplit

    subj = two_spaces(blocks=np.arange(120))
    subj = subj.add("same", mvpa.Regressors(subj.regressors["a"].data))
    families = {"one": ["a", "b"], "other": ["same"]}
    found = mvpa.encoding.compare_spaces(subj, families, folds=ShuffleSplit(2))
    np.testing.assert_array_equal(found.voxels.a, found.voxels.same)
    assert found.tests.difference[0] == pytest.approx((found.voxels.b - found.voxels.a).mean() / 2)
    assert found.tests.p.isna().all()
    assert "Mean R²" in repr(found)
    built = mvpa.encoding.compare_spaces(subj, families, folds=mvpa.folds.odd_even)
    assert len(built.table) == 3


def test_wide_spaces_give_the_hats_of_their_own_features():
    rng, model, sizes = np.random.default_rng(0), mvpa.model("banded_ridge"), [3, 90]
    x, y, values = (
        rng.normal(size=(30, 93)) + 5,
        rng.normal(size=(20, 2)),
        [(1.0, 50.0), (9.0, 2.0)],
    )
    spectra = model.path.spectra(x[:20], x[20:], 2, values, spaces=sizes)
    for hat, alpha in zip(spectra, values, strict=True):
        acts = (hat.left * hat.gains[0]) @ hat.right @ (y - y.mean(axis=0)) + y.mean(axis=0)
        plain = model.test(x[20:], model.train(x[:20], y, spaces=sizes, alpha=alpha))
        np.testing.assert_allclose(acts, plain, atol=1e-9)

import itertools

import numpy as np
import pandas
import pytest
import rsatoolbox
from scipy import stats
from scipy.io import loadmat
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.covariance import LedoitWolf

import mvpa
from mvpa import rsa
from mvpa.analysis.neighbourhoods import spheres

# rsatoolbox multiplies uninitialised memory by NaN, which now and then warns.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:rsatoolbox.data.computations")
within_runs = pytest.mark.filterwarnings("ignore:Distances within runs")


def study(seed=0, k=6, runs=4, repeats=1, voxels=12, signal=0.0, drop=(), **options):
    rng = np.random.default_rng(seed)
    labels = np.concatenate([rng.permutation(k * repeats) % k for _ in range(runs)])
    pattern = rng.standard_normal((len(labels), voxels)) * rng.uniform(0.5, 2, voxels)
    pattern[:, :12] += signal * np.outer(labels, rng.standard_normal(12))
    arrays = pattern, labels, np.arange(len(labels)) // (k * repeats)
    pattern, labels, run = (np.delete(array, drop, axis=0) for array in arrays)
    return (
        mvpa.Subject.from_arrays(pattern, labels=labels, runs=run, **options),
        pattern,
        labels,
        run,
    )


def line(k):
    return rsa.from_features(np.arange(k), range(k), metric="euclidean", name="line")


def their_crossnobis(pattern, labels, runs, noise=None):
    dataset = rsatoolbox.data.Dataset(pattern, obs_descriptors={"c": labels * 1.0, "r": runs * 1.0})
    return rsatoolbox.rdm.calc_rdm_crossnobis(dataset, "c", noise, "r").dissimilarities[0]


def test_finger_crossnobis_equals_rsatoolbox(data):
    saved = loadmat(data / "finger7T" / "data_recipe_finger7T.mat", simplify_cells=True)
    for pattern, labels, runs in zip(saved["Y"], saved["condVec"], saved["partVec"], strict=True):
        ours = rsa.rdm(mvpa.Subject.from_arrays(pattern, labels=labels, runs=runs))
        assert ours.conditions == ("1", "2", "3", "4", "5")
        np.testing.assert_allclose(ours.vector, their_crossnobis(pattern, labels, runs), rtol=1e-9)


def test_monkey_and_human_it(data):
    path = data / "kriegeskorte92" / "Kriegeskorte_Neuron2008_supplementalData.mat"
    saved = loadmat(path, simplify_cells=True)["RDMs_mIT_hIT_fig1"]
    monkey, human = (rsa.RDM(one["RDM"], range(92)) for one in saved)
    shuffled = human.select(np.random.default_rng(0).permutation(92))
    assert rsa.compare(monkey, shuffled, method="pearson").scores == pytest.approx(0.4912, abs=5e-5)
    results = rsa.compare(monkey, shuffled, permutations=999)
    assert results.scores == pytest.approx(0.4389, abs=5e-5)
    assert results.p == 0.001


@within_runs
@pytest.mark.parametrize("space", ["fasttext", "glove", "word2vec"])
@pytest.mark.parametrize("metric", ["correlation", "cosine", "euclidean"])
def test_metasema_rdms_equal_scipy(data, space, metric):
    words = pandas.read_csv(data / "metasema" / f"{space}.csv").T
    subj = mvpa.Subject.from_arrays(words.to_numpy(), labels=list(words.index))
    for ours in rsa.from_features(words, metric=metric), rsa.rdm(subj, metric, across_runs=False):
        np.testing.assert_allclose(ours.select(words.index).vector, pdist(words, metric))


@pytest.mark.parametrize("voxels", [12, 90])
@pytest.mark.parametrize("noise", ["diagonal", "full"])
def test_noise_normalisation_equals_rsatoolbox_with_ledoit_wolf(noise, voxels):
    _, pattern, labels, runs = study(repeats=3, voxels=voxels, signal=0.3)
    pattern = pattern + pattern[:, :1]
    residuals = pattern - pandas.DataFrame(pattern).groupby([labels, runs]).transform("mean").values
    sd = np.sqrt((residuals**2).sum(axis=0) / (72 - 24))
    inverse = np.eye(voxels)
    if noise == "full":
        inverse = LedoitWolf(assume_centered=True).fit(stats.zscore(residuals)).precision_
    ours = rsa.rdm(mvpa.Subject.from_arrays(pattern, labels=labels, runs=runs), noise=noise)
    wanted = their_crossnobis(pattern, labels, runs, inverse / np.outer(sd, sd))
    np.testing.assert_allclose(ours.vector, wanted)


@pytest.mark.parametrize("noise", [None, "diagonal", "full"])
def test_crossnobis_of_noise_is_zero_on_average(noise):
    means = [rsa.rdm(study(seed, voxels=30)[0], noise=noise).vector.mean() for seed in range(60)]
    assert abs(stats.ttest_1samp(means, 0).statistic) < 3


@pytest.mark.parametrize("metric", ["crossnobis", "euclidean", "correlation", "cosine"])
def test_missing_conditions_and_run_offsets_against_a_plain_loop(metric):
    _, pattern, labels, runs = study(signal=0.5, drop=[0, 8])
    pattern = pattern + 100 * np.random.default_rng(1).standard_normal((4, 12))[runs]
    cell = dict(zip(zip(runs, labels, strict=True), pattern, strict=True))
    wanted = []
    for a, b in itertools.combinations(range(6), 2):
        terms = []
        for r, s in itertools.permutations(range(4), 2):
            if metric in ("correlation", "cosine"):
                if {(r, a), (s, b)} <= set(cell):
                    terms.append(cdist([cell[r, a]], [cell[s, b]], metric).item())
            elif {(r, a), (r, b), (s, a), (s, b)} <= set(cell):
                terms.append((cell[r, a] - cell[r, b]) @ (cell[s, a] - cell[s, b]))
        wanted.append(np.mean(terms))
    ours = rsa.rdm(mvpa.Subject.from_arrays(pattern, labels=labels, runs=runs), metric).vector
    ours = {"crossnobis": ours * 12, "euclidean": ours * abs(ours)}.get(metric, ours)
    np.testing.assert_allclose(ours, wanted)


@within_runs
def test_noise_shared_in_time_does_not_look_like_a_model():
    def score(seed, *arguments, **options):
        drift = np.random.default_rng(seed).standard_normal((4, 8, 40)).cumsum(axis=1)
        subj = mvpa.Subject.from_arrays(
            drift.reshape(32, 40), labels=np.arange(32) % 8, runs=np.arange(32) // 8
        )
        return rsa.compare(rsa.rdm(subj, *arguments, **options), line(8), method="pearson").scores[
            0
        ]

    assert np.mean([score(s, "correlation", across_runs=False) for s in range(10)]) > 0.6
    for metric in ("crossnobis", "correlation"):
        assert abs(np.mean([score(seed, metric) for seed in range(60)])) < 0.2


def test_one_order_in_every_run_does_not_inflate_false_positives():
    allowed, plain = [], []
    for seed in range(150):
        drift = np.random.default_rng(seed).standard_normal((4, 12, 40)).cumsum(axis=1)
        subj = mvpa.Subject.from_arrays(
            drift.reshape(48, 40), labels=np.arange(48) % 12, runs=np.arange(48) // 12
        )
        rdm = rsa.rdm(subj)
        for found, given in (allowed, rdm), (plain, rsa.RDM(rdm.data, rdm.conditions)):
            found.append(rsa.compare(given, line(12), permutations=39, seed=seed).p <= 0.05)
    assert np.mean(allowed) < 0.08 and np.mean(plain) > 0.2


@pytest.mark.parametrize("lost", [[], [0, 4]])
def test_exact_permutations_equal_a_plain_loop(lost):
    rdm, vector = rsa.RDM(rsa.rdm(study(k=5, signal=0.2)[0]).data, range(5)), line(5).vector
    vector[lost] = np.nan
    model = rsa.RDM(vector, range(5))
    null = np.array(
        [
            stats.spearmanr(rdm.vector, model.select(order).vector, nan_policy="omit").statistic
            for order in itertools.permutations(range(5))
        ]
    )
    results = rsa.compare(rdm, model.to_frame().iloc[::-1], permutations=1000)
    np.testing.assert_allclose([*results.scores, *results.null[:, 0]], null, atol=1e-9)
    assert results.p == (null >= null[0] - 1e-9).mean()
    assert results.smallest_p == (1 if lost else 2) / 120


@pytest.mark.parametrize("method", ["spearman", "pearson", "rho-a"])
def test_methods_and_ceilings_equal_rsatoolbox(method):
    rdms = [rsa.rdm(study(seed, signal=0.3)[0]) for seed in range(5)]
    theirs = rsatoolbox.rdm.RDMs(np.array([rdm.vector for rdm in rdms]))
    name = method.replace("pearson", "corr")
    wanted = rsatoolbox.rdm.compare(theirs, rsatoolbox.rdm.RDMs(line(6).vector[None]), name)
    ours = [rsa.compare(rdm, line(6), method=method) for rdm in rdms]
    np.testing.assert_allclose([one.scores for one in ours], wanted)
    assert mvpa.group.sign_flip(ours).to_frame().loc[0, "name"] == "line"
    ceiling = rsa.noise_ceiling([rdms[0].select("543210"), *rdms[1:]], method=method)
    wanted = rsatoolbox.inference.boot_noise_ceiling(theirs, name)
    np.testing.assert_allclose([ceiling.lower, ceiling.upper], wanted)
    np.testing.assert_allclose(rsa.average(rdms).vector, theirs.dissimilarities.mean(axis=0))


@pytest.mark.filterwarnings("ignore::mvpa.AnalysisWarning")
def test_items_seen_once_cannot_pass_off_their_run_as_a_category():
    rng, runs = np.random.default_rng(0), np.arange(24) // 6
    pattern = rng.standard_normal((24, 30)) + 3 * rng.standard_normal((2, 30))[runs // 2]
    subj = mvpa.Subject.from_arrays(pattern, items=np.arange(24), runs=runs)
    rdm = rsa.rdm(subj, "correlation", by="items")
    np.testing.assert_array_equal(np.isnan(rdm.vector), pdist(runs[:, None]) == 0)
    results = rsa.compare(rdm, rsa.from_categories(dict(enumerate(runs // 2))), permutations=99)
    assert results.scores > 0.5 and results.p == 1
    with pytest.raises(mvpa.InputError, match="share two runs"):
        rsa.rdm(subj, by="items")


BRAIN = mvpa.Mask(np.random.default_rng(0).random((8, 4, 4)) < 0.9, np.diag([3, 3, 3, 1]))


@within_runs
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": "diagonal"},
        {"noise": "full"},
        {"metric": "correlation"},
        {"metric": "cosine", "across_runs": False},
        {"metric": "euclidean", "across_runs": False},
    ],
)
@pytest.mark.parametrize("design", [{"repeats": 2}, {"drop": [3]}])
def test_searchlight_equals_compare_in_each_sphere(options, design):
    subj = study(voxels=BRAIN.n_voxels, mask=BRAIN, **design)[0]
    maps = rsa.searchlight(
        subj, line(6), radius=4.5, permutations=30, keep_null=30, n_jobs=2, **options
    )
    whole = rsa.compare(rsa.rdm(subj, **options), line(6), permutations=30)
    for centre, inside in list(enumerate(spheres(BRAIN, 4.5).toarray()))[::25]:
        alone = rsa.compare(rsa.rdm(subj, mask=inside, **options), line(6), permutations=30)
        null = alone.null[:, 0] * whole.widening / alone.widening
        np.testing.assert_allclose(maps.null_maps[:, centre], null, atol=1e-9)
        assert maps.scores[centre] == pytest.approx(alone.scores[0])
        assert maps.p[centre] == (1 + np.sum(null >= alone.scores - 1e-9)) / 31


def test_searchlight_finds_the_planted_geometry_in_one_subject_and_a_group():
    options = {"radius": 3, "permutations": 199, "keep_null": 20, "cluster_alpha": 0.01}
    subjects = [study(s, k=12, voxels=BRAIN.n_voxels, signal=0.5, mask=BRAIN)[0] for s in range(8)]
    each = [rsa.searchlight(subj, line(12), **options) for subj in subjects]
    x = np.argwhere(BRAIN.data)[:, 0]
    for p in (
        each[0].p_corrected,
        each[0].p_cluster,
        mvpa.group.sign_flip(each).p_corrected,
        mvpa.group.prevalence(each).p_majority,
    ):
        assert (p[:12] <= 0.05).all() and (p[x > 2] > 0.05).all()


def test_bad_input_is_refused():
    subj = study()[0]
    rdm = rsa.rdm(subj)
    for call, message in [
        (lambda: rsa.compare(rdm, rdm.data), "Name its conditions"),
        (lambda: rsa.compare(rdm, line(5)), "lacks '5'"),
        (lambda: rsa.compare(rdm, rsa.RDM(np.ones(15), range(6))), "must differ"),
        (lambda: rsa.RDM(1 - squareform([0.2, 0.3, 0.4]), "abc"), "similarities"),
        (lambda: rsa.RDM(np.triu(rdm.data), range(6)), "symmetric"),
        (lambda: rsa.rdm(study(runs=1)[0], "correlation"), "one run"),
        (lambda: rsa.rdm(study(runs=3)[0], noise="full"), "without bias"),
        (lambda: rsa.rdm(mvpa.fit_step(subj, mvpa.step("anova", k=4))), "localiser"),
        (lambda: rsa.from_features(np.arange(4), "abcd"), "euclidean"),
    ]:
        with pytest.raises(mvpa.InputError, match=message):
            call()


@pytest.mark.parametrize("as_table", [False, True])
def test_conditions_choose_among_named_features(as_table):
    features = {"a": [0.0], "b": [1.0], "c": [10.0]}
    features = pandas.DataFrame(features).T if as_table else features
    assert rsa.from_features(features, list("cba"), metric="euclidean").vector.tolist() == [
        9,
        10,
        1,
    ]
    assert rsa.from_features(features, list("ca"), metric="euclidean").vector.tolist() == [10]
    with pytest.raises(mvpa.InputError, match="each of 'd' once"):
        rsa.from_features(features, list("abd"), metric="euclidean")


def test_a_missing_category_is_named():
    with pytest.raises(mvpa.InputError, match="'b' have no category"):
        rsa.from_categories({"a": "x", "b": None, "c": "x"})


def test_items_need_no_choice_among_feature_spaces():
    labelled, pattern, labels, runs = study()
    subj = mvpa.Subject.from_arrays(pattern, items=labels, runs=runs)
    subj = subj.add("a", mvpa.Regressors(pattern[:, :2])).add("b", mvpa.Regressors(pattern[:, 2:]))
    np.testing.assert_allclose(rsa.rdm(subj, by="items").data, rsa.rdm(labelled).data)


def test_a_mask_of_probabilities_is_refused():
    with pytest.raises(mvpa.InputError, match="bool for each feature"):
        rsa.rdm(study()[0], mask=np.linspace(0.1, 1, 12))


def test_many_runs_are_weighted_by_the_noise_of_other_hands():
    _, pattern, labels, runs = study(k=3, runs=14, signal=0.4)
    cells = pattern[np.lexsort([labels, runs])].reshape(14, 3, -1)
    cells = cells - cells.mean(axis=1, keepdims=True)
    terms = []
    for r, s in itertools.permutations(range(14), 2):
        rest = cells[~np.isin(np.arange(14) % 6, [r % 6, s % 6])]
        variances = ((rest - rest.mean(axis=0)) ** 2).sum(axis=(0, 1)) / (2 * (len(rest) - 1))
        terms.append(np.mean((cells[r, 0] - cells[r, 1]) * (cells[s, 0] - cells[s, 1]) / variances))
    subj = mvpa.Subject.from_arrays(pattern, labels=labels, runs=runs)
    assert rsa.rdm(subj, noise="diagonal").vector[0] == pytest.approx(np.mean(terms))

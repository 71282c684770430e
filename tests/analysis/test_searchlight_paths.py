"""Each tuned path gives the plain loop's answer."""

from dataclasses import replace
from functools import wraps
from types import SimpleNamespace

import numpy as np
import pytest

import mvpa
from mvpa.analysis.neighbourhoods import spheres
from mvpa.analysis.searchlight.batches import declared_acts
from mvpa_plugins.models import first_use

MASK = mvpa.Mask(np.ones((4, 3, 3)), np.diag([2.0, 2, 2, 1]))


def plain(model):
    return replace(model, evidence=None, batch=None)


def batch_of(n, n_scrambles, continuous=False, dtype=np.float32, seed=0):
    """Raw-looking data; spheres of 1 to 40 voxels; uneven folds, one of which leaves some out."""
    rng = np.random.default_rng(seed)
    labels = np.array([rng.permutation(n) % 3 for _ in range(n_scrambles)], dtype=np.int16)
    inputs = rng.standard_normal((40, n)) + rng.standard_normal((40, 3))[:, labels[0]]
    inputs = (900 + 20 * (inputs + rng.standard_normal(n))).astype(dtype)
    members = [np.sort(rng.choice(40, size, replace=False)) for size in (1, 5, 14, 22, 40)]
    every = np.arange(n)
    splits = [(every[every % 4 != k], every[every % 4 == k]) for k in range(4)]
    splits.append((every[: n // 2 - 1], every[-3:]))
    return mvpa.Batch(
        inputs,
        np.cumsum([0, *map(len, members)], dtype=np.int32),
        np.concatenate(members, dtype=np.int32),
        splits,
        labels=None if continuous else labels,
        values=rng.standard_normal((n_scrambles, n, 2)) + 5 if continuous else None,
        n_outputs=2 if continuous else 3,
    )


def plain_acts(model, batch, sphere, scramble):
    inputs = batch.inputs[batch.members[slice(*batch.starts[sphere : sphere + 2])]].T.astype(float)
    targets = batch.targets[scramble]
    return np.concatenate(
        [
            model.test(inputs[held], model.train(inputs[fit], targets[fit], **model.settings))
            for fit, held in batch.splits
        ]
    )


@pytest.mark.parametrize("n", [27, 90])
@pytest.mark.parametrize("n_scrambles", [1, 2, 50])
@pytest.mark.parametrize(
    ("name", "settings", "continuous"),
    [
        ("ridge", {}, False),
        ("ridge", {"alpha": 300.0}, True),
        ("ridge", {"alpha": 50.0, "intercept": False}, True),
        ("lda", {}, False),
        ("lda", {"shrinkage": 0.05, "prior": "empirical"}, False),
    ],
)
def test_acts_and_guesses_are_the_plain_ones(name, settings, continuous, n, n_scrambles):
    model, batch = mvpa.model(name, **settings), batch_of(n, n_scrambles, continuous)
    acts = declared_acts(model, batch)
    for sphere in range(5):
        for scramble in {0, n_scrambles - 1}:
            expected = plain_acts(model, batch, sphere, scramble)
            np.testing.assert_allclose(acts[sphere, scramble], expected, rtol=1e-5, atol=1e-5)
    if not continuous:
        guesses = declared_acts(model, replace(batch, guesses_suffice=True))
        guesses = guesses if guesses.ndim == 3 else guesses.argmax(axis=3)
        chosen = np.take_along_axis(acts, guesses[..., None].astype(int), axis=3)[..., 0]
        np.testing.assert_allclose(chosen, acts.max(axis=3), rtol=1e-4, atol=1e-4)


def test_lda_takes_many_ungrouped_samples_a_few_scrambles_at_a_time():
    model, batch = mvpa.model("lda"), batch_of(340, 120)
    expected = plain_acts(model, batch, 3, 119)
    np.testing.assert_allclose(declared_acts(model, batch)[3, 119], expected, atol=1e-6)


def test_lda_guesses_survive_a_huge_effect():
    model, batch = mvpa.model("lda"), batch_of(60, 40)
    batch = replace(batch, inputs=batch.inputs + np.float32(3e4) * (batch.labels[0] == 0))
    guesses = declared_acts(model, replace(batch, guesses_suffice=True))
    for sphere in range(1, 5):
        assert (guesses[sphere, 0] == plain_acts(model, batch, sphere, 0).argmax(axis=1)).all()


@pytest.mark.parametrize("name", ["ridge", "lda", "gnb", "correlation", "svm"])
@pytest.mark.parametrize("perfmet", ["balanced_maxclass", "mse"])
def test_maps_are_the_plain_ones_for_any_workers(make_subject, name, perfmet):
    subj, model = make_subject(36, mask=MASK, repeats=2, length=1), mvpa.model(name)
    centres = np.arange(36) % 13 == 0
    options = {"radius": 3, "perfmet": perfmet, "permutations": 8, "keep_null": 8}
    ours, again = (mvpa.searchlight(subj, model, n_jobs=n, **options) for n in (1, 3))
    slow = mvpa.searchlight(subj, plain(model), centres=centres, n_jobs=1, **options)
    assert model.batch or model.evidence
    np.testing.assert_array_equal(ours.null_maps, again.null_maps)
    # The SVM is solved only to a tolerance.
    close = {"rtol": 5e-3, "atol": 0.045} if name == "svm" else {"rtol": 1e-6}
    np.testing.assert_allclose(ours.scores[centres], slow.scores, **close)
    np.testing.assert_allclose(ours.null_maps[:, centres], slow.null_maps, **close)


@pytest.mark.parametrize("name", ["ridge", "lda"])
def test_unbalanced_classes_and_several_perfmets(make_subject, name):
    labels = np.random.default_rng(1).choice(3, 72, p=[0.5, 0.3, 0.2])
    subj, model = make_subject(36, mask=MASK, length=1, repeats=6, labels=labels), mvpa.model(name)
    options = {"radius": 2, "perfmet": ["balanced_maxclass", "maxclass"], "permutations": 30}
    ours, slow = (mvpa.searchlight(subj, m, **options) for m in (model, plain(model)))
    for field in ("scores", "p", "p_corrected"):
        np.testing.assert_allclose(getattr(ours, field), getattr(slow, field))
    np.testing.assert_allclose(ours.other_scores["maxclass"], slow.other_scores["maxclass"])


@pytest.mark.parametrize("name", ["ridge", "lda"])
def test_each_sphere_and_scramble_is_tuned_as_in_the_plain_loop(make_subject, name):
    subj, model = make_subject(36, mask=MASK, length=1), mvpa.model(name)
    if name == "lda":
        model = model.with_settings(shrinkage=mvpa.Tune([0.9, 0.1, 0.001]))
    else:
        # Scales differ, so that spheres get paths of their own.
        pattern = subj.patterns[subj.pattern_name(None)].data * np.geomspace(1, 30, 36)
        values = pattern[:, :1] + np.random.default_rng(0).standard_normal((24, 2))
        subj = mvpa.Subject.from_arrays(
            pattern, regressors=values, runs=subj.runs, blocks=np.arange(24), mask=MASK
        )
    options = {"radius": 3, "permutations": 3, "keep_null": 3, "centres": np.arange(36) % 9 == 0}
    never = replace(model, train=_refusing(model.train), smoother=_refusing(model.smoother))
    ours, slow = (mvpa.searchlight(subj, m, n_jobs=1, **options) for m in (never, plain(model)))
    np.testing.assert_allclose(ours.scores, slow.scores, rtol=1e-6)
    np.testing.assert_allclose(ours.null_maps, slow.null_maps, rtol=1e-6)


def _refusing(function):
    @wraps(function)
    def refuse(*arrays, **settings):
        raise AssertionError("the plain loop ran")

    return refuse


@pytest.mark.parametrize("name", ["ridge", "lda"])
def test_constant_spheres_score_chance(name):
    pattern = np.random.default_rng(0).standard_normal((25, 36))
    pattern[:24, :18] = 7.1
    subj = mvpa.Subject.from_arrays(
        pattern, labels=[*"abc" * 8, "rest"], runs=(np.arange(25) // 6).clip(max=3), mask=MASK
    )
    np.testing.assert_allclose(mvpa.searchlight(subj, name, radius=2).scores[:9], 1 / 3)


def test_a_singular_sphere_gets_the_plain_error(make_subject):
    subj = make_subject(36, mask=MASK, length=1, repeats=1)
    with pytest.raises(mvpa.InputError, match=r"needs some shrinkage.*sphere around voxel"):
        mvpa.searchlight(subj, mvpa.model("lda", shrinkage=0), radius=4)


def test_evidence_is_summed_over_each_sphere():
    def evidence(inputs, targets, test_inputs):
        return mvpa.Evidence(np.einsum("tf,fc->ftc", test_inputs, inputs.T @ targets))

    model = mvpa.Model("sum", lambda x, y: x.T @ y, lambda x, w: x @ w, evidence=evidence)
    near = spheres(MASK, 4.0)
    batch = replace(batch_of(27, 2, dtype=float), starts=near.indptr, members=near.indices)
    acts = declared_acts(model, batch)
    for sphere in range(36):
        np.testing.assert_allclose(acts[sphere, 1], plain_acts(model, batch, sphere, 1))


@pytest.mark.parametrize("n", [27, 90])
def test_correlation_guesses_many_scrambles_as_it_does_one(n):
    model, batch = mvpa.model("correlation"), replace(batch_of(n, 20), guesses_suffice=True)
    guesses = declared_acts(model, batch)
    for sphere, scramble in np.ndindex(5, 20):
        expected = plain_acts(model, batch, sphere, scramble).argmax(axis=1)
        np.testing.assert_array_equal(guesses[sphere, scramble], expected)


def test_correlation_ties_are_not_broken_by_the_test_labels():
    batch = replace(batch_of(90, 20), guesses_suffice=True)
    # Two voxels correlate ±1 with everything.
    pair = {"starts": np.int32([0, 2]), "members": np.int32([0, 1]), "splits": batch.splits[:1]}
    batch, labels = replace(batch, **pair), batch.labels.copy()
    labels[:, ::4] = (labels[:, ::4] + 1) % 3
    first, second = (
        declared_acts(mvpa.model("correlation"), b) for b in (batch, replace(batch, labels=labels))
    )
    assert first.ndim == 3
    np.testing.assert_array_equal(first, second)


def test_permuted_correlation_maps_are_those_of_its_evidence(make_subject):
    subj, model = make_subject(36, mask=MASK, repeats=2, length=1), mvpa.model("correlation")
    options = {"radius": 3, "permutations": 20, "keep_null": 20, "cluster_alpha": 0.05}
    ours, slow = (mvpa.searchlight(subj, m, **options) for m in (model, replace(model, batch=None)))
    np.testing.assert_array_equal(ours.scores, slow.scores)
    np.testing.assert_array_equal(ours.null_maps, slow.null_maps)


@pytest.mark.parametrize(("n", "prior"), [(27, "uniform"), (110, "empirical")])
def test_gnb_guesses_many_scrambles_as_it_does_one(n, prior):
    model, batch = mvpa.model("gnb", prior=prior), replace(batch_of(n, 3), guesses_suffice=True)
    batch.inputs[3] = 7.1
    guesses = model.batch(batch, prior=prior)
    for sphere, scramble in np.ndindex(5, 3):
        expected = plain_acts(model, batch, sphere, scramble).argmax(axis=1)
        np.testing.assert_array_equal(guesses[sphere, scramble], expected)


def test_only_a_few_small_single_maps_are_spared_the_compiler(monkeypatch, tmp_path):
    monkeypatch.setattr(first_use, "_spared", 0)
    kernel = SimpleNamespace(
        __name__="k", signatures=[], stats=SimpleNamespace(cache_path=tmp_path)
    )
    small = replace(batch_of(27, 1), n_spheres=5)
    assert not first_use.worth_compiling(small, kernel)
    assert first_use.worth_compiling(replace(small, n_spheres=5000), kernel)
    assert first_use.worth_compiling(replace(batch_of(27, 2), n_spheres=5), kernel)
    assert any(first_use.worth_compiling(small, kernel) for _ in range(500))
    monkeypatch.setattr(first_use, "_spared", 0)
    (tmp_path / "module.k-12.py314.nbi").touch()
    assert first_use.worth_compiling(small, kernel)

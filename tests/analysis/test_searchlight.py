import os
import pickle
import threading
import warnings
from dataclasses import replace

import joblib
import nibabel
import numpy as np
import pytest
from scipy import ndimage, stats

import mvpa
from mvpa.analysis.neighbourhoods import spheres
from mvpa.analysis.searchlight import null_maps, sweep, workers

MASK = mvpa.Mask(np.ones((4, 3, 3)), np.diag([2.0, 2, 2, 1]))
FEW = np.arange(36) % 12 == 5


def haxby_25mm(data):
    folder = data / "haxby_25mm"
    return mvpa.load_subject(
        folder / "run*.nii.gz",
        mask=folder / "brain.nii.gz",
        labels=data / "haxby_slice" / "attributes_literal.txt",
    )


@pytest.mark.parametrize(("study", "radius", "every"), [("25mm", 36, 30), ("slice", 8, 130)])
def test_maps_equal_nilearns(data, haxby, study, radius, every):
    from sklearn.linear_model import RidgeClassifier

    from benchmarks.searchlight import UnbiasedNB, nilearn_scores

    subj = mvpa.average_blocks(mvpa.zscore_runs(haxby if study == "slice" else haxby_25mm(data)))
    for name, estimator in ("ridge", RidgeClassifier()), ("gnb", UnbiasedNB()):
        ours = mvpa.searchlight(subj, name, radius=radius, perfmet="maxclass").scores
        centres = np.arange(len(ours)) % every == 0
        np.testing.assert_allclose(
            ours[centres], nilearn_scores(subj, estimator, radius, centres)[0]
        )


@pytest.mark.parametrize(
    "options",
    [
        {"model": mvpa.pipeline(mvpa.step("anova", k=mvpa.Tune([2, 5])), "lda")},
        {"model": mvpa.model("lda", scale="within"), "perfmet": "maxclass"},
        {"model": mvpa.model("ridge", alpha=3.0), "direction": "encode"},
        {"model": mvpa.pipeline(mvpa.step("searchlight", radius=2, k=4), "gnb")},
        {"model": "lda", "folds": np.repeat([1, 0, 2, 2], 18)},
    ],
)
@pytest.mark.parametrize("permutations", [0, 3])
def test_a_centre_is_the_region_of_its_sphere(make_subject, options, permutations):
    subj, options = make_subject(36, mask=MASK), options | {"permutations": permutations}
    maps = mvpa.searchlight(subj, radius=3, centres=FEW, keep_null=permutations, **options)
    region = mvpa.cross_validate(subj, mask=spheres(MASK, 3, FEW).toarray()[1], **options)
    assert maps.scores[1] == pytest.approx(region.total_perf)
    assert maps.chance == region.chance
    if permutations:
        np.testing.assert_allclose(maps.null_maps[:, 1], region.null)
        assert maps.p[1] == pytest.approx(region.p)


@pytest.mark.parametrize("perfmet", ["balanced_maxclass", "mse"])
def test_streamed_p_values_are_those_of_the_whole_null(make_subject, monkeypatch, perfmet):
    monkeypatch.setattr(null_maps, "WAITING_BYTES", 8 * 36 * 7)
    monkeypatch.setattr(sweep, "TASK_SECONDS", 1e-9)
    subj = make_subject(36, mask=MASK, signal=0.25)
    maps = mvpa.searchlight(
        subj, "ridge", radius=2, perfmet=perfmet, permutations=40, keep_null=40, cluster_alpha=0.2
    )
    sign = -1 if perfmet == "mse" else 1
    every = sign * np.vstack([maps.scores, maps.null_maps]).round(12)
    np.testing.assert_allclose(maps.p, (every >= every[0]).mean(axis=0))
    np.testing.assert_allclose(maps.p_corrected, (every.max(axis=1)[:, None] >= every[0]).mean(0))
    np.testing.assert_allclose(maps.p_fdr, stats.false_discovery_control(maps.p))

    def masses(values):
        excess = (values - sign * maps.cluster_score).reshape(4, 3, 3)
        labels, count = ndimage.label(excess > 1e-9)
        return np.r_[0, ndimage.sum(excess, labels, range(1, count + 1))][labels].ravel()

    heaviest = np.array([masses(values).max() for values in every])
    expected = (heaviest[:, None] >= masses(every[0]) - 1e-8).mean(axis=0)
    np.testing.assert_allclose(maps.p_cluster, expected)
    assert expected.min() < 1
    assert 0.05 < np.mean(every[1:] > sign * maps.cluster_score) < 0.3


def planted(x_step, seed=0):
    """A cube of signal around (-9, 0, 0) mm, on the left, whichever way the grid runs."""
    rng, affine = np.random.default_rng(seed), np.diag([x_step, 3.0, 3, 1])
    affine[:3, 3] = -5 * x_step, -6, -6
    mask = mvpa.Mask(np.ones((11, 5, 5)), affine)
    places = nibabel.affines.apply_affine(affine, np.argwhere(mask.data))
    region = np.abs(places - [-9, 0, 0]).max(axis=1) <= 3
    labels = np.concatenate([rng.permutation(8) % 2 for _ in range(6)])
    pattern = rng.standard_normal((48, 275)) + 1.2 * np.outer(labels, region)
    design = {"labels": labels, "runs": np.arange(48) // 8, "blocks": np.arange(48)}
    return mvpa.Subject.from_arrays(pattern, mask=mask, **design), region


@pytest.mark.parametrize("x_step", [3, -3])
def test_a_planted_region_is_found_on_its_side(x_step, tmp_path):
    maps = mvpa.searchlight(planted(x_step)[0], radius=4.5, permutations=199, cluster_alpha=0.01)
    maps.to_nifti("p_corrected").to_filename(tmp_path / "p.nii.gz")
    image = nibabel.load(tmp_path / "p.nii.gz")
    found = nibabel.affines.apply_affine(image.affine, np.argwhere(image.get_fdata() <= 0.01))
    assert len(found) >= 15
    assert np.abs(found - [-9, 0, 0]).max() <= 6
    assert np.abs(maps.coordinates[maps.p_cluster <= 0.05].mean(axis=0) - [-9, 0, 0]).max() < 1.5
    assert "199 permutations" in repr(maps)
    assert list(maps.to_frame())[:4] == ["x", "y", "z", "scores"]


def test_centres_narrow_the_map_but_not_the_spheres(make_subject):
    subj = make_subject(36, mask=MASK)
    whole = mvpa.searchlight(subj, radius=3)
    part = mvpa.searchlight(subj, radius=3, centres=MASK.narrowed(FEW).to_nifti())
    volume = part.to_nifti().get_fdata().ravel()
    np.testing.assert_array_equal(volume, np.where(FEW, whole.scores, np.nan))
    assert mvpa.searchlight(subj, radius=3, mask=MASK.narrowed(FEW)).sizes.max() < 3
    with pytest.warns(mvpa.AnalysisWarning, match="33 of the centres lie outside"):
        mvpa.searchlight(subj, radius=3, mask=FEW, centres=MASK)
    with pytest.raises(mvpa.InputError, match="with permutations="):
        whole.to_nifti("p")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"centres": [1, 2]}, "True or False for each of the 36"),
        ({"centres": np.zeros(36, bool)}, "None of the centres"),
        ({"cluster_alpha": 0.01}, "permutations="),
        ({"cluster_alpha": 0.6, "permutations": 9}, "share of null scores"),
        ({"keep_null": 10, "permutations": 9}, "there are 9"),
        ({"model": mvpa.model("ridge", alpha=-1)}, "alpha must be"),
    ],
)
def test_bad_arguments(make_subject, options, message):
    with pytest.raises(mvpa.InputError, match=message):
        mvpa.searchlight(make_subject(36, mask=MASK), radius=3, **options)


def test_features_need_a_place(make_subject):
    with pytest.raises(mvpa.InputError, match="mask="):
        mvpa.searchlight(make_subject(), radius=3)


def test_the_plain_loop_runs_in_processes_and_brings_warnings_home(make_subject, monkeypatch):
    monkeypatch.setattr(workers, "PROCESS_SECONDS", 0)
    monkeypatch.setattr(sweep, "TASK_SECONDS", 1e-9)
    home, lock = os.getpid(), threading.Lock()

    def train(inputs, targets):
        if os.getpid() != home:
            warnings.warn("far from home", stacklevel=1)
        return inputs.T @ targets

    subj, model = make_subject(36, mask=MASK), mvpa.Model("dot", train, lambda x, w: x @ w)
    with pytest.warns(mvpa.AnalysisWarning, match="far from home"):
        spread = mvpa.searchlight(subj, model, radius=3, n_jobs=2)
    alone = mvpa.searchlight(subj, model, radius=3, n_jobs=1)
    np.testing.assert_array_equal(spread.scores, alone.scores)
    assert spread.warnings == ("In some spheres: far from home",)
    locked = replace(model, test=lambda x, w: lock and x @ w)
    here = mvpa.searchlight(subj, locked, radius=3, n_jobs=2)
    np.testing.assert_array_equal(here.scores, alone.scores)
    with joblib.parallel_config("loky"), pytest.raises(pickle.PicklingError, match="no lock"):
        mvpa.searchlight(subj, locked, radius=3, n_jobs=2)


def test_the_users_joblib_backend_gets_the_work(make_subject, monkeypatch):
    monkeypatch.setattr(sweep, "TASK_SECONDS", 1e-9)
    sent = []

    class Backend(joblib.parallel.ThreadingBackend):
        def submit(self, func, callback=None):
            sent.append(func)
            return super().submit(func, callback)

    mask = mvpa.Mask(np.ones((5, 5, 4)), MASK.affine)
    subj, options = make_subject(100, mask=mask), {"radius": 3, "permutations": 20}
    with joblib.parallel_config(backend=Backend(), n_jobs=2):
        theirs = mvpa.searchlight(subj, **options)
    assert len(sent) > 1
    np.testing.assert_array_equal(theirs.p, mvpa.searchlight(subj, **options).p)


def test_selection_by_searchlight_finds_the_region_within_each_fold():
    subj, region = planted(3)
    model = mvpa.pipeline(mvpa.step("searchlight", radius=3, k=20), "lda")
    results = mvpa.cross_validate(subj, model)
    fold = results.iterations[0]
    assert results.total_perf > 0.9
    assert region[fold.steps[0]["selected"]].mean() > 0.6
    without_test_run = np.delete(np.where(np.eye(6), 2, 1), 0, axis=0)
    without_test_run[:, 0] = 0
    inner = mvpa.searchlight(subj, "gnb", radius=3, folds=without_test_run.repeat(8, axis=1))
    np.testing.assert_allclose(fold.steps[0]["scores"], inner.scores)

"""A mask that fit_step chose knows whose labels it saw, wherever it goes."""

import nibabel
import pytest

import mvpa


@pytest.fixture(scope="module")
def chosen(tmp_path_factory):
    """A way to load one study, and a mask that was chosen on its first run."""
    study = mvpa.simulate_study(tmp_path_factory.mktemp("study"))

    def load(mask=study.region, runs=slice(3)):
        return mvpa.load_subject(study.images[runs], events=study.events[runs], mask=mask, shift=5)

    subj = load()
    selected = mvpa.fit_step(subj, mvpa.step("anova", k=5), on=subj.runs == 0)
    return load, selected.patterns["pattern"].mask, study.region


def test_a_mask_remembers_through_files_and_combinations(chosen, tmp_path):
    load, mask, region = chosen
    mvpa.save([mask, load()], tmp_path / "both.h5")
    nibabel.save(mask.to_nifti(), path := tmp_path / "mask.nii.gz")
    stored, subj = mvpa.load(tmp_path / "both.h5")
    loaded = mvpa.load_mask(path, threshold=0.5, like=subj)
    combined = mvpa.mask_union(region, path), mvpa.mask_intersection(region, mask)
    for each in (stored, path, loaded, *combined):
        with pytest.raises(mvpa.PeekingError, match=r"Fold 0 .* this mask"):
            mvpa.cross_validate(subj, mask=each)


def test_a_mask_knows_its_runs_in_any_subject(chosen, tmp_path):
    load, mask, _ = chosen
    nibabel.save(mask.to_nifti(), path := tmp_path / "mask.nii")
    others = load(path, slice(1, 3))
    assert not mvpa.cross_validate(others).peeked
    for subj in (load(path), mvpa.trial_betas(load(mask))):
        with pytest.raises(mvpa.PeekingError, match=r"Fold 0 .* this mask"):
            mvpa.cross_validate(subj)
    with pytest.raises(mvpa.PeekingError, match=r"Fold 2 .* this mask"):
        mvpa.cross_validate(mvpa.concatenate([others, load(runs=slice(1))]))

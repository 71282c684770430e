import nibabel
import numpy as np
import pytest
from nilearn import masking

import mvpa


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return mvpa.simulate_study(
        tmp_path_factory.mktemp("study"), shape=(12, 14, 10), runs=4, signal=0.6
    )


def load(study, **options):
    defaults = {"images": study.images, "mask": study.mask, "events": study.events, "shift": 5.0}
    return mvpa.load_subject(**(defaults | options))


def test_voxels_are_nilearns(study):
    expected = np.concatenate([masking.apply_mask(image, study.mask) for image in study.images])
    np.testing.assert_array_equal(load(study).patterns["pattern"].data, expected)


def test_the_signal_is_where_and_when_it_was_planted(study):
    subj = mvpa.zscore_runs(mvpa.detrend_runs(load(study)))
    elsewhere = mvpa.Mask(nibabel.load(study.region).get_fdata() == 0, subj.masks["mask"].affine)
    inside = mvpa.cross_validate(subj, mask=study.region, permutations=99)
    assert inside.p == 0.01
    assert mvpa.cross_validate(subj, mask=elsewhere, permutations=99).p > 0.05
    early = mvpa.zscore_runs(mvpa.detrend_runs(load(study, shift=0)))
    assert mvpa.cross_validate(early, mask=study.region).total_perf < inside.total_perf - 0.1


def test_a_series_of_volumes_with_a_label_table(tmp_path):
    data = np.random.default_rng(0).standard_normal((12, 2, 3, 4))
    for number, volume in enumerate(data, start=1):
        nibabel.save(nibabel.Nifti1Image(volume, np.eye(4)), tmp_path / f"beta{number}.nii")
    (tmp_path / "labels.csv").write_text("run,label\n" + "1,a\n1,b\n" * 3 + "2,b\n2,a\n" * 3)
    subj = mvpa.load_subject(tmp_path / "beta*.nii", labels=tmp_path / "labels.csv")
    np.testing.assert_array_equal(subj.patterns["pattern"].data, data.reshape(12, -1))
    assert subj.runs.tolist() == [1] * 6 + [2] * 6


def test_a_flipped_mask_gives_the_same_voxels(study):
    flipped = nibabel.load(study.region).as_reoriented([[1, -1], [0, 1], [2, -1]])
    ours, expected = (load(study, mask=m).patterns["pattern"].data for m in (flipped, study.region))
    np.testing.assert_array_equal(ours, expected)


def test_brief_events_of_one_condition_form_one_block(data):
    func, events = data / "haxby_bids/sub-1/func", data / "formats/bids_events/ds105"
    subj = mvpa.load_subject(
        func / "*run-01_bold.nii.gz", events=events / "*run-01_events.tsv", shift=0
    )
    assert subj.selectors["blocks"].data.max() + 1 == 8


def test_mistakes_name_their_cause(study):
    affine = nibabel.load(study.mask).affine
    corner = np.zeros((12, 14, 10), "u1")
    mistakes = [
        ({"shift": None}, "needs shift="),
        ({"events": study.events[:3]}, "run-04"),
        ({"events": None, "shift": None, "labels": ["a", "b"]}, "2 labels.* volumes"),
        ({"mask": nibabel.Nifti1Image(corner, affine)}, "empty"),
        ({"mask": nibabel.Nifti1Image(corner + 1, np.eye(4))}, "another grid"),
        ({"images": study.root / "*.nii"}, "no file matches"),
    ]
    for options, message in mistakes:
        with pytest.raises(mvpa.InputError, match=message):
            load(study, **options)


def test_the_simulator_is_seeded_and_overwrites_nothing_of_the_users(tmp_path):
    first, second = (mvpa.simulate_study(tmp_path / n, shape=(6, 6, 6), runs=1) for n in "ab")
    assert first.images[0].read_bytes() == second.images[0].read_bytes()
    with pytest.raises(mvpa.InputError, match="other files"):
        mvpa.simulate_study(tmp_path)


def test_images_out_of_order_are_not_paired_with_the_runs_of_one_table(folder):
    images = [folder.image(f"run-{run}.nii", folder.voxels(4, run)) for run in (2, 1)]
    events = folder.events("0 4 a 1", "0 4 b 2", header="onset duration trial_type run")
    labels = folder.text("labels.csv", "label,run\n" + "a,1\n" * 4 + "b,2\n" * 4)
    for design in ({"events": events, "shift": 0}, {"labels": labels}):
        with pytest.raises(mvpa.InputError, match=r"in the order 1, 2, but the images .* 2, 1"):
            mvpa.load_subject(images, **design)
        assert mvpa.load_subject(images[::-1], **design).regressors["conditions"].codes[0] == 0
    turned = folder.text("turned.csv", "label,run\n" + "b,2\n" * 4 + "a,1\n" * 4)
    assert mvpa.load_subject(images, labels=turned).regressors["conditions"].codes[0] == 1


def test_runs_may_come_in_a_file_for_each_image(folder):
    images = [folder.image(f"scan{n}.nii", folder.voxels(4, n)) for n in (1, 2)]
    runs = [folder.text(f"runs{n}.txt", f"{n}\n{n}\n{n + 2}\n{n + 2}\n") for n in (1, 2)]
    assert mvpa.load_subject(images, runs=runs).runs.tolist() == [1, 1, 3, 3, 2, 2, 4, 4]

import numpy as np
import pytest

import mvpa
from mvpa.io.bids import describe_bids, plan_bids

pytestmark = pytest.mark.filterwarnings("ignore:.*hold the same data")


@pytest.fixture
def root(folder):
    """Two sessions of two runs, raw and preprocessed into two spaces."""
    folder.text("dataset_description.json", "{}")
    folder.text("task-see_bold.json", '{"RepetitionTime": 9}')
    folder.text("sub-01/sub-01_task-see_bold.json", '{"RepetitionTime": 2}')
    folder.events("0 4 a", "8 4 b", name="task-see_events.tsv")
    folder.events("4 4 b", name="sub-01/ses-pre/func/sub-01_ses-pre_task-see_run-02_events.tsv")
    header = "global_signal framewise_displacement trans_x trans_y trans_z rot_x rot_y rot_z"
    for number, (session, run) in enumerate([("post", 1), ("post", 2), ("pre", 1), ("pre", 2)]):
        stem = f"sub-01/ses-{session}/func/sub-01_ses-{session}_task-see_run-{run}"
        folder.image(f"{stem}_bold.nii", tr=0)
        stem = f"derivatives/fmriprep/{stem}"
        rows = [f"1 {'n/a' if i == 0 else 0.9 * (i == 5)}" + f" {number}" * 6 for i in range(20)]
        folder.events(*rows, name=f"{stem}_desc-confounds_timeseries.tsv", header=header)
        for space, offset in (("T1w", 100), ("MNI", 200)):
            mask = np.ones((3, 4, 5), "u1")
            mask[0, number] = space == "T1w"
            folder.image(f"{stem}_space-{space}_desc-preproc_bold.nii", folder.voxels() + offset)
            folder.image(f"{stem}_space-{space}_desc-brain_mask.nii", mask)
    return folder.root


def test_haxby_gives_the_subject_of_its_label_table(data, haxby, labels_of):
    subj = mvpa.load_bids(data / "haxby_bids", 1, mask=data / "haxby_slice/mask.nii.gz", shift=0)
    np.testing.assert_array_equal(subj.patterns["pattern"].data, haxby.patterns["pattern"].data)
    assert labels_of(subj) == labels_of(haxby) and subj.tr == 2.5
    np.testing.assert_array_equal(subj.runs, haxby.runs)


def test_a_simulated_study(tmp_path):
    study = mvpa.simulate_study(tmp_path, shape=(6, 6, 6), runs=2)
    subj = mvpa.load_bids(tmp_path, "sub-01", "objects", mask=study.mask, shift=5, run=2)
    expected = mvpa.load_subject(study.images[1], events=study.events[1], mask=study.mask, shift=5)
    np.testing.assert_array_equal(subj.patterns["pattern"].data, expected.patterns["pattern"].data)
    np.testing.assert_array_equal(subj.events.conditions, expected.events.conditions)


def test_raw_images_inherit_sidecars_and_events(root):
    subj = mvpa.load_bids(root, 1, derivatives=False, shift=0)
    assert subj.tr == 2 and round(subj.patterns["pattern"].data.mean()) == 100
    assert "".join(subj.events.conditions) == "abababb"
    assert subj.selectors["sessions"].names == ("post", "pre")
    assert mvpa.load_bids(root, 1, derivatives=False, events=False, session="pre").n_samples == 40


@pytest.mark.parametrize("inside", ["", "derivatives/fmriprep"])
def test_fmriprep_brings_masks_confounds_and_censoring(root, inside):
    subj = mvpa.load_bids(root / inside, "01", space="MNI", shift=0, max_fd=0.5)
    assert subj.patterns["pattern"].data.shape == (80, 40)
    assert round(subj.patterns["pattern"].data.mean()) == 300
    assert subj.regressors["confounds"].data[::20, 0].tolist() == [0, 1, 2, 3]
    assert np.flatnonzero(subj.selectors["censored"].data).tolist() == [5, 25, 45, 65]
    assert "".join(subj.events.conditions) == "abababb"


def test_slice_time_correction_moves_the_first_volume(root, folder):
    folder.text("derivatives/fmriprep/task-see_bold.json", '{"StartTime": 0.75}')
    assert mvpa.load_bids(root, 1, space="T1w", shift=5).events.onsets[:2].tolist() == [-0.75, 7.25]


def test_mistakes_list_the_choices(root):
    for options, message in [
        ({"subject": "02"}, "'01'"),
        ({"task": "hear"}, "no task 'hear', only 'see'"),
        ({"space": None}, "'MNI', 'T1w'.*space="),
        ({"session": "mid"}, "'post', 'pre'"),
        ({"shift": None}, "needs shift="),
        ({"confounds": "csf"}, "no csf column"),
        ({"shfit": 1}, "Did you mean 'shift'"),
    ]:
        with pytest.raises(mvpa.InputError, match=message):
            mvpa.load_bids(root, **({"subject": 1, "space": "MNI", "shift": 0} | options))


def test_listing_and_checking_read_no_voxels(root, monkeypatch):
    monkeypatch.delattr("mvpa.io.volumes._chunks")
    contents = describe_bids(root)
    assert (contents.subjects, contents.tasks, contents.spaces) == (
        ("01",),
        ("see",),
        ("MNI", "T1w"),
    )
    assert contents.conditions == {"see": ("a", "b")}
    assert plan_bids(root, 1, space="MNI", shift=5).design.n_samples == 80
    (root / "task-see_events.tsv").unlink()
    with pytest.raises(mvpa.InputError, match=r"ses-post.*run-1.* has no events\.tsv"):
        plan_bids(root, 1, space="MNI", shift=5)

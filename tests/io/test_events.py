"""Events, pairing and the TR. A test is named after the awkward input that it covers."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import mvpa

pytestmark = pytest.mark.filterwarnings("ignore:.*hold the same data")


@pytest.fixture
def load(folder):
    """Load a run of 20 volumes, 2 s apart, with these rows of events."""

    def load(*rows, header="onset duration trial_type", **options):
        events = folder.events(*rows, header=header)
        return mvpa.load_subject(folder.image("a.nii"), events=events, **({"shift": 0} | options))

    return load


def timing(events):
    columns = (events.runs, events.onsets, events.durations, events.conditions)
    return list(zip(*(column.tolist() for column in columns), strict=True))


def test_events_are_kept_unshifted_and_renumbered_by_concatenate(load, labels_of):
    subj = load("2 4 a", "10 2 b", shift=4)
    assert "".join(labels_of(subj)) == "---aa--b" + "-" * 12
    both = mvpa.concatenate([subj, subj])
    assert timing(both.events) == [(run, *e) for run in (0, 1) for e in ((2, 4, "a"), (10, 2, "b"))]
    assert load("2 4 a", rest=None).regressors["conditions"].data.sum(axis=0).tolist() == [2, 18]


def test_numbered_file_names(folder):
    for run in (1, 2, 10):
        folder.image(f"run-{run}_bold.nii", folder.voxels(seed=run))
    tables = [folder.events(f"0 2 c{run}", name=f"run-{run:02d}_ev.tsv") for run in (10, 1, 2)]
    images = folder.root / "*bold.nii"
    subj = mvpa.load_subject(images, events=tables, shift=0)
    assert subj.events.conditions.tolist() == ["c1", "c2", "c10"]
    assert "Run 2: run-10_bold.nii with run-10_ev.tsv." in subj.history
    for events, fault in [
        (tables[:2], "unmatched.*run-2_bold"),
        ([*tables, folder.events("0 2 x", name="run-1_ev.tsv")], "duplicate.*run-01.*run-1_"),
    ]:
        with pytest.raises(mvpa.InputError, match=fault):
            mvpa.load_subject(images, events=events, shift=0)
    folder.image("run-01_bold.nii")
    with pytest.raises(mvpa.InputError, match="duplicate"):
        mvpa.load_subject(images)


def test_files_pair_by_bare_numbers_and_never_across_people(folder):
    images = [folder.image(f"epi{n}.nii") for n in (1, 2, 4)]
    tables = {n: folder.events(f"0 2 c{n}", name=f"onsets{n}.tsv") for n in (1, 2, 3, 4)}
    subj = mvpa.load_subject(images, events=[tables[n] for n in (4, 1, 2)], shift=0)
    assert subj.events.conditions.tolist() == ["c1", "c2", "c4"]
    with pytest.raises(mvpa.InputError, match=r"epi4.*onsets3"):
        mvpa.load_subject(images, events=[tables[n] for n in (1, 2, 3)], shift=0)
    other = folder.events("0 2 a", name="sub-02_run-1_events.tsv")
    with pytest.raises(mvpa.InputError, match="do not pair up"):
        mvpa.load_subject(folder.image("sub-01_run-1_bold.nii"), events=other, shift=0)


def test_tr_in_ms_missing_or_conflicting(folder):
    def load(tr=None, **header):
        image = folder.image("a.nii", tr=header.get("step", 2), unit=header.get("unit", "sec"))
        return mvpa.load_subject(image, events=folder.events("0 2 a"), shift=0, tr=tr)

    assert load(step=2500, unit="msec").tr == 2.5
    for options, fault in [
        ({"step": 1, "unit": "unknown"}, "a.nii gives no TR"),
        ({"step": 0}, "gives no TR"),
        ({"step": 2000}, "implausible.*milliseconds"),
        ({"tr": 2000}, "implausible"),
    ]:
        with pytest.raises(mvpa.InputError, match=fault):
            load(**options)
    with pytest.warns(mvpa.AnalysisWarning, match="3 s by tr=, but 2 s by the header"):
        assert load(tr=3).tr == 3
    runs = [folder.image("b1.nii"), folder.image("b2.nii", tr=3)]
    with pytest.raises(mvpa.InputError, match=r"2 s.*b1.*3 s.*b2"):
        mvpa.load_subject(runs, events=[folder.events("0 2 a", name=n) for n in "xy"], shift=0)
    folder.text("a.json", '{"RepetitionTime": 1.5}')
    with pytest.warns(mvpa.AnalysisWarning, match=r"1\.5 s by the sidecar.*Used 1\.5"):
        assert load().tr == 1.5


def test_missing_label_or_na_trial_type(load, folder):
    subj = load("0 2 None", "n/a n/a n/a", "4 2 NA", "6 2")
    assert subj.regressors["conditions"].names == ("NA", "None")
    assert "rows 3, 5" in subj.repairs[0]
    table = folder.text("labels.csv", "label,run\n" + "None,1\nn/a,1\nNA,1\n,1\n" * 5)
    subj = mvpa.load_subject(folder.image("a.nii"), labels=table)
    assert subj.regressors["conditions"].codes.tolist() == [1, -1, 0, -1] * 5
    assert "10 samples that have no label: 1, 3" in subj.repairs[0]


@pytest.mark.parametrize(
    ("row", "column"), [("n/a 2 b", "onset"), ("4 n/a b", "duration"), ("4 -2 b", "duration")]
)
def test_na_onset_or_duration_or_negative_duration(load, row, column):
    with pytest.raises(mvpa.InputError, match=f"events.tsv, row 3, column {column}"):
        load("0 2 a", row)


def test_zero_duration(load, labels_of):
    subj = load("2.9 0 a", "7.1 0 b", "39.5 0 a")
    assert "".join(labels_of(subj)) == "-a--b" + "-" * 14 + "a"
    assert subj.events.durations.tolist() == [0, 0, 0]


def test_overlapping_or_duplicate_events(load, labels_of):
    rows = ("0 6 a", "4 4 b")
    with pytest.raises(mvpa.InputError, match=r"row 2 and .*row 3: 'a' and 'b' overlap.*overlap="):
        load(*rows)
    for rule, expected in {"unlabelled": "aa-b", "latest": "aabb", "earliest": "aaab"}.items():
        subj = load(*rows, overlap=rule)
        assert "".join(labels_of(subj)[:4]) == expected and len(subj.events) == 2
    with pytest.warns(mvpa.AnalysisWarning, match="No volume is labelled 'a', 'b'"):
        assert len(load("0 6 a", "0 6 b", overlap="unlabelled").events) == 2
    with pytest.warns(mvpa.AnalysisWarning, match=r"duplicate.*row 4"):
        assert len(load("0 2 a", "4 2 b", "0 2 a").events) == 2


def test_unsorted_rows_and_small_negative_onsets(load, labels_of):
    subj = load("8 2 b", "-1.5 4 a", "4 2 b")
    assert "".join(labels_of(subj)[:6]) == "aab-b-"
    assert subj.events.onsets.tolist() == [-1.5, 4, 8]


def test_onsets_past_the_end(load):
    with pytest.warns(mvpa.AnalysisWarning, match="left out 1 events"):
        assert len(load("0 2 a", "4 2 b", "50 2 b").events) == 2
    with (
        pytest.warns(mvpa.AnalysisWarning),
        pytest.raises(mvpa.InputError, match=r"row 4: every event of 'c'.*milliseconds"),
    ):
        load("0 2 a", "4 2 b", "50 2 c")
    with pytest.raises(mvpa.InputError, match=r"row 3: onset 4000.*milliseconds"):
        load("0 2 a", "4000 2 b", "8000 2 a")
    with pytest.raises(mvpa.InputError, match="durations in milliseconds"):
        load("0 500 a")


def test_events_without_a_trial_type_column(folder, data):
    path = next((data / "formats/bids_events/ds000117").glob("*run-01_events.tsv"))
    image = folder.image("a.nii", folder.voxels(208))
    with pytest.raises(mvpa.InputError, match=r"'stim_type'.*'trigger'.*trial_type="):
        mvpa.load_subject(image, events=path, shift=4)
    subj = mvpa.load_subject(image, events=path, shift=4, trial_type="stim_type")
    frame = pd.read_csv(path, sep="\t").dropna(subset="stim_type")
    np.testing.assert_array_equal(subj.events.onsets, frame.onset)
    assert subj.events.columns["items"].tolist() == frame.stim_file.tolist()
    assert {"items", "trigger", "button_pushed"} <= set(subj.selectors)
    assert "response_time" in set(subj.events.columns) - set(subj.selectors)
    assert "items" not in mvpa.load_events(path, trial_type="stim_type", items=False).columns


def test_event_columns_keep_negative_values(load):
    subj = load("0 2 a -1", "2 2 b 1", header="onset duration trial_type side")
    side = mvpa.concatenate([subj, subj]).selectors["side"]
    assert side.names == ("-1", "1") and side.data[:3].tolist() == [0, 1, -1]


def test_fsl_files_give_the_labels_of_the_bids_events(data, labels_of):
    func = data / "haxby_bids/sub-1/func"
    bold = func / "*run-01_bold.nii.gz"
    fsl = mvpa.load_subject(bold, events=data / "formats/fsl/haxby*", shift=0)
    bids = mvpa.load_subject(bold, events=func / "*run-01_events.tsv", shift=0)
    assert fsl.regressors["conditions"].names == tuple(f"cond00{n}" for n in range(1, 9))
    assert len(set(zip(labels_of(fsl), labels_of(bids), strict=True))) == 9


def test_every_kind_of_timing_gives_the_same_events(folder):
    expected = [(0, 2, 4, "face"), (0, 10, 4, "house"), (0, 20, 4, "face"), (1, 6, 4, "face")]
    for name, text in {
        "ev_run1_face.txt": "2 4 1\n20\t4 1\n",
        "ev_run2_face.txt": "6 4 1",
        "ev_run1_house.txt": "10  4  1\n",
        "ev_run2_house.txt": "0 0 0\n",
        "married.face.1D": "2:4 20*1:4\n6:4\n",
        "married.house.1D": "# comment\n10:4 *\n*\n",
    }.items():
        folder.text(name, text)
    spm = []
    for run, onsets in enumerate([([1, 10], [5]), ([3], [])]):
        cells = {"names": ["face", "house"], "onsets": onsets, "durations": [2, 2]}
        spm.append(folder.path(f"spm{run}.mat"))
        savemat(spm[-1], {key: np.fromiter(value, object) for key, value in cells.items()})
    frame = pd.DataFrame(expected, columns=["run", "onset", "duration", "trial_type"])
    bare = {"face": folder.text("f.txt", "2 20\n6\n"), "house": folder.text("h.txt", "10\n*\n")}
    images = [folder.image("run1.nii"), folder.image("run2.nii")]
    for events, options in [
        (folder.root / "ev_*", {}),
        ({name: folder.root / f"ev_*_{name}.txt" for name in ("face", "house")}, {}),
        (folder.root / "married.*", {}),
        (bare, {"duration": 4}),
        (mvpa.load_events(spm, units="scans", tr=2), {}),
        (frame, {}),
        (mvpa.load_events(frame.assign(onset=frame.onset * 1000), units="ms", duration=4), {}),
    ]:
        assert (
            timing(mvpa.load_subject(images, events=events, shift=0, **options).events) == expected
        )
    for events, fault in [
        (bare, "duration="),
        (spm, "seconds or scans"),
        ({"a": folder.text("three.txt", "2 10 20\n4 8 30\n")}, "FSL's.*or AFNI's"),
    ]:
        with pytest.raises(mvpa.InputError, match=fault):
            mvpa.load_subject(images, events=events, shift=0)


def test_volumes_in_run_folders_or_one_file_of_several_runs(folder, labels_of):
    data = folder.voxels(6)
    for volume in range(6):
        folder.image(f"run{volume // 3 + 1}/vol{volume % 3}.nii", data[..., volume])
    events = [folder.events("0 2 a", name="run1.tsv"), folder.events("2 2 b", name="run2.tsv")]
    series = mvpa.load_subject(folder.root / "run*/*.nii", events=events, shift=0, tr=2)
    whole = mvpa.load_subject(
        folder.image("all.nii", data), events=events, shift=0, runs=[5] * 3 + [7] * 3
    )
    assert "".join(labels_of(series)) == "".join(labels_of(whole)) == "a---b-"
    assert whole.events.runs.tolist() == [5, 7]


def test_runs_of_one_table_may_share_their_timing(folder):
    table = folder.events("0 2 a 1", "0 2 a 2", header="onset duration trial_type run")
    images = [folder.image(f"{seed}.nii", folder.voxels(seed=seed)) for seed in (1, 2)]
    subj = mvpa.load_subject(images, events=table, shift=0)
    assert subj.events.runs.tolist() == [0, 1] and "duplicate" not in "".join(subj.history)

"""Labels, regressors, confounds and censoring. Tests are named after awkward inputs."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from nilearn.interfaces.fmriprep import load_confounds
from scipy.io import loadmat, savemat

import mvpa

LABELS = ["face", "house", "rest", "scrambled face", "face"] * 4
EXPECTED = [label.replace("rest", "-") for label in LABELS]
RUNS = [1] * 10 + [2] * 10
NAMES = ["face", "house", "scrambled face"]
ONE_HOT = np.array([[label == name for name in NAMES] for label in LABELS], float)


@pytest.fixture
def load(folder):
    return lambda **options: mvpa.load_subject(folder.image("a.nii"), **options)


def test_label_count_differs_from_volume_count(load, folder):
    for count in (19, 21):
        table = folder.text("labels.txt", "\n".join((LABELS * 2)[:count]))
        with pytest.raises(
            mvpa.InputError, match=f"labels.txt has {count} labels.*20 volumes in a.nii"
        ):
            load(labels=table)


def test_labels_differing_by_case_or_space(load, folder):
    subj = load(labels=["face ", " face", "house", "house"] * 5)
    assert subj.regressors["conditions"].names == ("face", "house") and "Trimmed" in subj.repairs[0]
    table = folder.text("labels.txt", "face\nFace\n" * 10)
    with pytest.raises(mvpa.InputError, match=r"labels\.txt.*only by case"):
        load(labels=table)
    assert load(labels=table, case_sensitive=True).regressors["conditions"].names == (
        "Face",
        "face",
    )


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{0} {1}"),
        ("", "{1}\t{0}"),
        ("", "{0},run{1}"),
        ("Labels of subject 7\n\n", "{0}\t{1}"),
        ("Labels for each run\nlabel run\n", "{0} {1}"),
        ("# chunks labels\n", "{1} {0}"),
        (",Run,Condition\n", "{2},{1}.0,{0}"),
        ('"targets" "run"\n', '"{2}" "{0}" {1}'),
    ],
)
def test_label_tables_with_or_without_a_header(load, folder, labels_of, header, row):
    rows = [row.format(*cells) for cells in zip(LABELS, RUNS, range(1, 21), strict=True)]
    subj = load(labels=folder.text("labels.txt", header + "\n".join(rows)))
    assert labels_of(subj) == EXPECTED
    assert (subj.runs - subj.runs[0] + 1).tolist() == RUNS


def test_other_shapes_of_label_file(load, folder, labels_of):
    pd.DataFrame({"Label": LABELS, "Run": RUNS}).to_excel(folder.path("l.xlsx"), startrow=2)
    pd.DataFrame(ONE_HOT, columns=NAMES).to_csv(folder.path("hot.csv"), index=False)
    for labels in [
        folder.path("l.xlsx"),
        folder.path("hot.csv"),
        folder.text("bare.txt", "\n".join(LABELS)),
        folder.text("headed.txt", "\n".join(["category", *LABELS])),
        folder.text("row.csv", ",".join(LABELS)),
        pd.Series(LABELS),
        mvpa.load_regressors(folder.path("bare.txt")),
    ]:
        assert labels_of(load(labels=labels)) == EXPECTED
    assert load(labels=folder.text("t.txt", "target 0\nlure 0\n" * 10)).n_samples == 20
    with pytest.raises(mvpa.InputError, match="label_column="):
        load(labels=folder.text("two.csv", "kind,hand\n" + "a,left\nb,right\n" * 10))
    subj = load(labels=folder.path("two.csv"), label_column="hand")
    assert labels_of(subj)[:2] == ["left", "right"] and subj.selectors["kind"].names == ("a", "b")


def test_a_table_that_names_its_images_is_put_in_their_order(folder, labels_of):
    for number in range(3):
        folder.image(f"beta_{number}.nii", folder.voxels(3)[..., number])
    table = folder.text("l.csv", "file,label,run\nbeta_2.nii,c,2\nbeta_0.nii,a,1\nbeta_1.nii,b,1\n")
    subj = mvpa.load_subject(folder.root / "beta*", labels=table)
    assert labels_of(subj) == ["a", "b", "c"] and subj.runs.tolist() == [1, 1, 2]


def test_a_tables_runs_must_line_up_with_the_images(folder):
    images = [folder.image(f"{n}.nii", folder.voxels(n)) for n in (2, 4)]

    def runs(*rows):
        table = folder.events(*rows, header="label run session")
        return mvpa.load_subject(images, labels=table).runs.tolist()

    assert runs(*["a 1 x"] * 2, *["b 1 y"] * 4) == [0, 0, 1, 1, 1, 1]
    with pytest.raises(mvpa.InputError, match="runs of 4, 2 volumes, but the images have 2, 4"):
        runs(*["a 1 x"] * 4, *["b 2 x"] * 2)
    with pytest.raises(mvpa.InputError, match=r"events\.tsv: the run is missing.*volume 1"):
        runs("a 1 x", "a l x", *["b 2 x"] * 4)


def save_v73(path, variables):
    """Write MATLAB's HDF5 layout: transposed arrays, UTF-16 characters, cells as references."""

    def write(group, name, value):
        if isinstance(value, list):
            cells = [
                write(refs, f"{name}{i}", np.array([cell])).ref for i, cell in enumerate(value)
            ]
            kind, array = "cell", np.array([cells], h5py.ref_dtype)
        elif value.dtype.kind == "U":
            padded = np.char.ljust(value, max(map(len, value)))
            kind, array = "char", np.array([[*map(ord, text)] for text in padded], "u2")
        else:
            kind, array = "double", np.atleast_2d(value).astype(float)
        group[name] = array.T
        group[name].attrs["MATLAB_class"] = np.bytes_(kind)
        return group[name]

    with h5py.File(path, "w", userblock_size=512) as file:
        refs = file.create_group("#refs#")
        for name, value in variables.items():
            write(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_v5(path, variables):
    savemat(
        path, {k: np.array(v, object) if isinstance(v, list) else v for k, v in variables.items()}
    )


@pytest.mark.parametrize("save", [save_v5, save_v73])
def test_matlab_row_column_cell_or_character_labels(load, folder, labels_of, save):
    path, codes = folder.path("design.mat"), ONE_HOT @ [1, 2, 3]
    for variables in [
        {"y": codes[None], "names": NAMES},
        {"y": codes[:, None], "names": NAMES},
        {"y": LABELS},
        {"y": np.array(LABELS)},
        {"regs": ONE_HOT.T, "condnames": NAMES},
        {"regs": ONE_HOT, "condnames": NAMES},
    ]:
        save(path, variables | {"runs": np.array(RUNS)})
        subj = load(labels=path)
        assert labels_of(subj) == EXPECTED and subj.runs.tolist() == RUNS
    save(path, {"a": codes, "b": codes + 1, "square": np.eye(20)})
    with pytest.raises(mvpa.InputError, match=r"'a \(20\)'.*label_column="):
        load(labels=path)
    with pytest.raises(mvpa.InputError, match="sample_axis="):
        load(labels=path, label_column="square")
    assert load(labels=path, label_column="a", rest=0).regressors["conditions"].names == (
        "1",
        "2",
        "3",
    )


def test_matlab_files_as_labs_saved_them(data, folder):
    lab = data / "formats/princeton"
    original = loadmat(lab / "regressors_and_runs.mat")
    subj = mvpa.load_subject(
        folder.image("a.nii", folder.voxels(1536)), labels=lab / "regressors_and_runs.mat"
    )
    np.testing.assert_array_equal(subj.regressors["conditions"].data, original["regressors"])
    np.testing.assert_array_equal(subj.runs, original["runs"].ravel())
    np.testing.assert_array_equal(
        mvpa.load_regressors(lab / "regressors_and_runs.mat").data, original["regressors"]
    )
    with pytest.warns(mvpa.AnalysisWarning, match="condition 7 has no name"):
        subj = mvpa.load_subject(
            folder.image("a.nii", folder.voxels(426)),
            labels=lab / "EmoDif_mvpa_allregs.mat",
            label_column="mvpa_regs.localizer.cat",
        )
    assert subj.regressors["conditions"].names == ("face", "scene", "object", "neg", "neut", "7")
    assert subj.regressors["conditions"].codes[[0, 9, 14]].tolist() == [0, -1, 1]
    assert mvpa.load_regressors(data / "formats/v73.mat", column="x").data.ravel().tolist() == [
        *range(6)
    ]
    assert len(mvpa.load_regressors(lab / "dogs_odd.txt").data) == 6144


@pytest.mark.parametrize("name", ["afni/dfile_rall.1D", "fsl/bold_mc.par", "spm/rp_*.txt"])
def test_motion_files(data, name):
    path = next((data / "formats").glob(name))
    confounds = mvpa.load_confounds(path)
    assert confounds.kind == "confounds"
    np.testing.assert_array_equal(confounds.data, np.loadtxt(path))


def test_motion_pairs_with_runs_by_unpadded_numbers(data):
    study = data / "haxby_25mm"
    subj = mvpa.load_subject(study / "run*.nii.gz", confounds=sorted(study.glob("motion*")))
    expected = np.concatenate([np.loadtxt(study / f"motion{run}.txt") for run in range(1, 13)])
    np.testing.assert_array_equal(subj.regressors["confounds"].data, expected)


def test_afni_design_matrices_and_censor_files(data, folder):
    afni, image = data / "formats/afni", folder.image("a.nii", folder.voxels(450))
    out = np.loadtxt(afni / "motion_sub-002_censor.1D") == 0
    spikes = folder.path("outliers.txt")
    np.savetxt(spikes, np.eye(450)[:, out], "%d")
    for censor in (afni / "motion_sub-002_censor.1D", afni / "X.xmat.1D", spikes, out):
        np.testing.assert_array_equal(
            mvpa.load_subject(image, censor=censor).selectors["censored"].data, out
        )
    with pytest.raises(mvpa.InputError, match="444 of 450"):
        mvpa.load_subject(image, censor=~out)
    stimuli = mvpa.load_regressors(afni / "X.stim.xmat.1D")
    assert stimuli.names == ("vis", "aud") and stimuli.kind == "continuous"
    subj = mvpa.load_subject(image, regressors=afni / "X.xmat.1D")
    np.testing.assert_array_equal(subj.selectors["censored"].data, out)
    np.testing.assert_allclose(
        subj.regressors["regressors"].data[~out, 12:14], stimuli.data[~out], atol=1e-5
    )


@pytest.mark.parametrize(
    "name", ["test-v21_desc-confounds_timeseries", "test_desc-confounds_regressors"]
)
def test_fmriprep_confounds_are_nilearns(data, folder, name):
    image = folder.image("sub-1_task-a_desc-preproc_bold.nii.gz", folder.voxels(30))
    table = folder.path("sub-1_task-a_desc-confounds_timeseries.tsv")
    shutil.copy(data / f"formats/fmriprep/{name}.tsv", table)
    theirs, kept = load_confounds(str(image), ("motion", "wm_csf", "high_pass"), demean=False)
    subj = mvpa.load_subject(
        image, confounds=table, confound_columns=["motion24", "wm_csf", "cosine"]
    )
    ours = subj.regressors["confounds"]
    assert set(ours.names) == set(theirs)
    np.testing.assert_allclose(ours.data, theirs[list(ours.names)])
    np.testing.assert_array_equal(np.flatnonzero(subj.selectors["censored"].data == 0), kept)
    assert len(mvpa.load_confounds(table).names) == 6


def test_arrays_may_come_run_by_run(folder, labels_of):
    images = [folder.image(f"{n}.nii", folder.voxels(n)) for n in (2, 4)]
    motion = np.random.default_rng(0).random((6, 3))
    subj = mvpa.load_subject(
        images, labels=[[*"ab"], [*"bbaa"]], confounds=[motion[:2], motion[2:]]
    )
    assert labels_of(subj) == [*"abbbaa"]
    np.testing.assert_array_equal(subj.regressors["confounds"].data, motion)

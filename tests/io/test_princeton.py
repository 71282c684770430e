import csv

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import mvpa


@pytest.fixture(scope="module")
def imported(data):
    like = data / "princeton"
    subj = mvpa.load_princeton(like / "subj_octave.mat")
    return subj, mvpa.load_princeton(like / "results_octave.mat", subject=subj)


def test_voxels_land_where_they_were(imported, haxby):
    epi, whole = imported[0].patterns["epi"], haxby.patterns["pattern"]
    assert epi.data.sum() == 57892058
    volume = epi.mask.to_nifti(epi.data[0]).get_fdata()
    assert (volume[7, 10, 0], volume[8, 10, 0]) == (1318, 1467)
    np.testing.assert_array_equal(
        epi.data, whole.data[:363, epi.mask.data[..., :1][whole.mask.data]]
    )


def test_the_imported_subject_reproduces_the_imported_results(imported):
    subj, theirs = imported
    model = mvpa.pipeline(
        mvpa.step("anova", p=0.05), mvpa.model("ridge", alpha=100, intercept=False)
    )
    options = {"pattern": "epi_z", "regressors": "conds_sh2", "folds": "runs_xval"}
    ours = mvpa.cross_validate(subj, model, perfmet="maxclass", **options)
    assert round(ours.total_perf, 6) == round(theirs.total_perf, 6) == 0.231481
    np.testing.assert_array_equal(ours.confusion, theirs.confusion)
    for a, b in zip(ours.iterations, theirs.iterations, strict=True):
        for name in (
            "train_idx",
            "test_idx",
            "rest_idx",
            "unknown_idx",
            "acts",
            "targets",
            "n_features",
        ):
            np.testing.assert_allclose(getattr(a, name), getattr(b, name), atol=1e-10)
        np.testing.assert_allclose(
            a.scratchpad["weights"], b.scratchpad["ridge"]["betas"], atol=1e-10
        )
    assert "0.2315" in str(theirs)


def test_single_objects_padded_names_and_a_perfmet_used_twice(tmp_path):
    def held(mat, **fields):
        return {"name": "a", "mat": mat, "matsize": mat.shape, "group_name": "", **fields}

    subj = {
        "patterns": held(np.arange(6.0).reshape(3, 2), masked_by=""),
        "regressors": held(np.eye(2), condnames=np.array(["face ", "house"])),
    }
    said = np.array([{"perf": p, "function_name": "perfmet_xcorr"} for p in (0.1, 0.2)])
    fold = {"train_idx": 1, "test_idx": 2, "acts": [0.3, 0.7], "perfmet": said}
    fold |= {"scratchpad": [], "created": {"regsname": "a"}}
    path = tmp_path / "both.mat"
    savemat(path, {"subj": subj, "results": {"iterations": fold, "total_perf": [0.1, 0.2]}})
    assert mvpa.load_princeton(path, "subj").regressors["a"].names == ("face", "house")
    assert mvpa.load_princeton(path, "results").total_perfs == {"xcorr": 0.1, "xcorr 1": 0.2}


def test_another_file_is_refused(data):
    with pytest.raises(mvpa.InputError, match="one subj or results"):
        mvpa.load_princeton(data / "formats" / "v73.mat")


def test_matlab_gets_indices_from_one_and_conditions_by_samples(make_subject, tmp_path):
    results = mvpa.cross_validate(make_subject(), permutations=9)
    mvpa.export_mat(results, tmp_path / "results.mat")
    written, fold = (
        loadmat(tmp_path / "results.mat", simplify_cells=True)["results"],
        results.iterations[1],
    )
    assert (written["total_perf"], written["p"]) == (results.total_perf, results.p)
    np.testing.assert_array_equal(written["iterations"][1]["test_idx"], np.arange(19, 37))
    np.testing.assert_array_equal(written["iterations"][1]["acts"], fold.acts.T)
    np.testing.assert_array_equal(
        mvpa.load_princeton(tmp_path / "results.mat").confusion, results.confusion
    )


def test_tables_hold_the_results_and_text_stays_text(make_subject, tmp_path):
    labels = np.array(["=1+1", "<script>", "-1"])[make_subject().regressors["conditions"].codes]
    results = mvpa.cross_validate(make_subject(labels=labels), permutations=9)
    paths = mvpa.export_tables(results, tmp_path)
    tables = {path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in paths}
    assert float(tables["summary"][0]["p"]) == results.p
    rows = tables["predictions"]
    assert {row["condition"] for row in rows} == {"'=1+1", "<script>", "-1"}
    assert np.mean([row["condition"] == row["guess"] for row in rows]) == pytest.approx(
        results.total_perf
    )


def test_each_voxels_p_is_exported(make_subject, tmp_path):
    ridge = mvpa.model("ridge", alpha=1.0)
    results = mvpa.cross_validate(make_subject(), ridge, direction="encode", permutations=9)
    mvpa.export_tables(results, tmp_path)
    mvpa.export_mat(results, tmp_path / "results.mat")
    rows = csv.DictReader((tmp_path / "outputs.csv").read_text().splitlines())
    np.testing.assert_array_equal([float(row["p"]) for row in rows], results.output_p)
    written = loadmat(tmp_path / "results.mat", simplify_cells=True)["results"]
    np.testing.assert_array_equal(written["output_p_corrected"], results.output_p_corrected)

import shutil
import time

import nibabel
import numpy as np
import pandas as pd
import pytest

import mvpa
from mvpa.study.settings import Prepare


@pytest.fixture
def no_reports(monkeypatch):
    """Drawing is most of a small study's time, and is tested elsewhere."""
    monkeypatch.setattr(mvpa, "report", lambda results, path, **options: path)


def test_init_and_run_take_haxby_to_a_report(command, data, haxby, tmp_path):
    assert command("init", data / "haxby_bids")[0] == 0
    assert "needs shift" in command("run")[0]
    assert "exists already" in command("init", data / "haxby_bids")[0]
    file = tmp_path / "study.toml"
    file.write_text(
        file.read_text().replace("# shift = 5.0", "shift = 0").replace("= 1000", "= 99")
    )
    assert command("run", file)[0] == 0
    (row,) = pd.read_csv(tmp_path / "results/tables/regions.csv").itertuples()
    expected = mvpa.cross_validate(mvpa.zscore_runs(mvpa.detrend_runs(haxby))).total_perf
    assert (row.score, row.p) == pytest.approx((expected, 0.01))
    assert "time alone" in (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_a_group_map_finds_the_planted_region(command, study_file, bids, tmp_path, no_reports):
    assert command("run", study_file("[searchlight]\nradius = 4.5"))[0] == 0
    found = (
        nibabel.load(tmp_path / "results/maps/group_lda_sign_flip_p_corrected.nii.gz").get_fdata()
        <= 0.05
    )
    planted = nibabel.load(bids.region).get_fdata() > 0
    assert found[planted].mean() > 0.9
    assert (
        np.abs(np.argwhere(found)[:, None] - np.argwhere(planted)).sum(axis=2).min(axis=1).max()
        <= 1
    )
    assert (
        pd.read_csv(tmp_path / "results/tables/group_sign_flip.csv")["p_corrected"][0] == 1 / 2**12
    )


def test_a_rerun_does_only_what_is_missing_or_changed(
    command, study_file, bids, tmp_path, no_reports
):
    root = shutil.copytree(bids.root, tmp_path / "copy")

    def to_run(extra=""):
        printed = command("run", study_file(extra, [1, 2], root=root))[1]
        return int(printed.split(": ")[1].split()[0])

    assert (to_run(), to_run()) == (2, 0)
    assert to_run("[models]\nlda = {}\nridge = { alpha = 10 }") == 2
    assert to_run("seed = 1") == 2
    events = next(root.glob("sub-01/func/*events.tsv"))
    events.write_text(events.read_text().replace("\t16\t", "\t12\t"))
    assert to_run() == 1
    first, second = sorted(root.glob("sub-02/func/*bold.nii.gz"))[:2]
    shutil.copy(next(root.glob("sub-03/func/*bold.nii.gz")), first)
    second.touch()
    assert to_run() == 1
    for unit in tmp_path.glob("results/units/*.h5"):
        unit.write_bytes(unit.read_bytes()[:-100])
    assert to_run() == 2


def test_one_subjects_failure_is_reported_and_the_others_finish(
    command, study_file, bids, tmp_path
):
    root = shutil.copytree(bids.root, tmp_path / "copy")
    next(root.glob("sub-01/func/*events.tsv")).unlink()
    cut = next(root.glob("sub-02/func/*bold.nii.gz"))
    cut.write_bytes(cut.read_bytes()[:-2000])
    status, _ = command("run", study_file(subjects=[1, 2, 3, 4], root=root))
    assert "sub-01 was left out" in status and cut.name in status
    assert pd.read_csv(tmp_path / "results/tables/regions.csv")["subject"].tolist() == [3, 4]
    assert cut.name in (tmp_path / "results/report.html").read_text(encoding="utf-8")


def test_a_killed_run_resumes_to_the_same_results(command, study_file, start, tmp_path, no_reports):
    killed, whole = (study_file(subjects=range(1, 7), name=f"{n}/study.toml") for n in "ab")
    process = start("mvpa", "run", killed)
    while not any(killed.parent.glob("results/units/[!.]*.h5")) and process.poll() is None:
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert " 0 already done" not in command("run", killed)[1]
    command("run", whole)
    for table in ("regions", "group_sign_flip"):
        a, b = (f.parent / "results" / "tables" / f"{table}.csv" for f in (killed, whole))
        assert a.read_text() == b.read_text()


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (
            "permutatoins = 5",
            "unknown key 'permutatoins' in [analysis]. Did you mean 'permutations'",
        ),
        ("[serchlight]", "Did you mean 'searchlight'"),
        ("[regions.v1]\npth = 'a'", "'pth' in [regions.v1]. Did you mean 'path'"),
        ("[regions.v1]\npath = 'gone.nii'", "gone.nii"),
        ("[models]\nridge = { alhpa = 1 }", "Did you mean 'alpha'"),
        ("[searchlight]\nradius = 1", "voxel"),
        ("[searchlight]\nradius = 9\nmodels = 'svm'", "'lda'"),
        ("perfmet = 'acuracy'", "maxclass"),
        ("seed = 'one'", "analysis.seed"),
        ("seed = one", "not valid TOML"),
    ],
)
def test_a_mistake_gets_one_message_before_any_computing(
    command, study_file, tmp_path, extra, message
):
    status, _ = command("run", study_file(extra, [1]))
    assert message in status and "\n" not in status
    assert not (tmp_path / "results").exists()


def test_decode_and_searchlight_are_the_python_functions(command, bids, tmp_path, no_reports):
    files = [*bids.images, "--mask", bids.mask, "--events", bids.events[0].with_name("*.tsv")]
    subj = mvpa.load_subject(bids.images, mask=bids.mask, events=bids.events, shift=5)
    subj = mvpa.zscore_runs(mvpa.detrend_runs(subj))
    assert "--shift" in command("decode", *files)[0]
    files += ["--shift", 5, "--permutations", 20]
    assert (
        command("decode", *files, "--model", "ridge", "--set", "alpha=1e3", "--anova", 30)[0] == 0
    )
    model = mvpa.pipeline(mvpa.step("anova", k=30), mvpa.model("ridge", alpha=1000))
    expected = mvpa.cross_validate(subj, model, permutations=20)
    np.testing.assert_array_equal(
        mvpa.load(tmp_path / "mvpa-decode/results.h5").null, expected.null
    )
    assert command("searchlight", *files, "--radius", 4.5)[0] == 0
    written = nibabel.load(tmp_path / "mvpa-searchlight/p_corrected.nii.gz").get_fdata()
    expected = mvpa.searchlight(subj, radius=4.5, permutations=20)
    np.testing.assert_array_equal(written, expected.to_nifti("p_corrected").get_fdata())


def test_the_trend_is_removed_beside_the_cosines_without_confounds_too():
    data = np.random.default_rng(0).standard_normal((60, 3))
    subj = mvpa.Subject.from_arrays(data, tr=2.0)
    prepared = Prepare(detrend=2, cutoff=100, zscore=False).apply(subj).patterns["pattern"].data
    np.testing.assert_allclose(np.linspace(-1, 1, 60) ** [[1], [2]] @ prepared, 0, atol=1e-9)

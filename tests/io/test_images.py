"""Images and masks. A test is named after the awkward input that it covers."""

import gzip
import tracemalloc

import nibabel
import numpy as np
import pytest
from nilearn.image import resample_to_img

import mvpa
from mvpa.subject import memory

pytestmark = pytest.mark.filterwarnings("ignore:.*hold the same data")

AFFINE = np.diag([2.0, 3.0, 4.0, 1.0])
ALL = np.ones((3, 4, 5), np.uint8)


def values(subj):
    return subj.patterns["pattern"].data


def refused(message, *images, **options):
    with pytest.raises(mvpa.InputError, match=message):
        mvpa.load_subject(list(images), **options)


def test_nan_infinite_or_constant_in_every_sample_of_a_voxel(folder):
    data = folder.voxels()
    data[0, 0, 0], data[1, 1, 1], data[2, 2, 2] = np.nan, np.inf, 7
    subj = mvpa.load_subject(folder.image("a.nii", data))
    np.testing.assert_array_equal(values(subj), data[subj.masks["mask"].data].T)
    assert values(subj).shape == (20, 57)
    assert [line[:15] for line in subj.repairs] == ["Dropped 2 of 60", "Dropped 1 of 60"]


def test_nan_in_some_samples_only(folder):
    data = folder.voxels()
    data[1, 2, 3, 5] = np.nan
    subj = mvpa.load_subject([folder.image("a.nii"), folder.image("b.nii", data)])
    assert not subj.masks["mask"].data[1, 2, 3] and values(subj).shape == (40, 59)
    data[0, ..., 1] = data[1:, ..., 2] = np.nan
    refused("No usable voxels remain", folder.image("c.nii", data))


@pytest.mark.parametrize("fill", [0, np.nan])
def test_wholly_nan_or_empty_volume(folder, fill):
    data = folder.voxels()
    data[..., 7] = fill
    refused("b.nii.gz, volume 7", folder.image("a.nii.gz"), folder.image("b.nii.gz", data))


def test_mask_or_run_with_flipped_or_swapped_axes(folder):
    first, second = folder.image("a.nii"), folder.image("b.nii", folder.voxels(seed=1))
    mask = nibabel.Nifti1Image((folder.voxels()[..., 0] > 100).astype("u1"), AFFINE)
    turn = [[2, -1], [0, 1], [1, -1]]
    nibabel.save(nibabel.load(second).as_reoriented(turn), folder.path("c.nii"))
    turned = mvpa.load_subject([first, folder.path("c.nii")], mask=mask.as_reoriented(turn))
    expected = mvpa.load_subject([first, second], mask=mask)
    np.testing.assert_array_equal(values(turned), values(expected))


def test_mask_on_a_different_grid(folder):
    fine = np.diag([0.9, 1.3, 1.7, 1])
    fine[:3, 3] = -1.07
    mask = folder.image(
        "m.nii", np.random.default_rng(0).integers(2, size=(9, 11, 12), dtype="u1"), fine
    )
    bold = folder.image("a.nii")
    refused("m.nii.*9 × 11 × 12 voxels of 0.9.*3 × 4 × 5 voxels of 2.*like=", bold, mask=mask)
    expected = resample_to_img(mask, bold, interpolation="nearest").get_fdata() > 0
    np.testing.assert_array_equal(mvpa.load_mask(mask, like=bold).data, expected)
    moved = mvpa.load_subject(bold, mask=mask, resample_mask=True)
    np.testing.assert_array_equal(values(moved), folder.voxels()[expected].T)
    refused("b.nii is on another grid than a.nii", bold, folder.image("b.nii", affine=fine))


def torn(folder, qform):
    image = nibabel.Nifti1Image(folder.voxels(), AFFINE)
    image.set_qform(qform, 1, update_affine=False)
    nibabel.save(image, folder.path("torn.nii"))
    return folder.path("torn.nii")


def test_qform_and_sform_disagree(folder):
    moved = AFFINE + np.eye(4, k=3) * 9
    with pytest.warns(mvpa.AnalysisWarning, match="torn.nii.*Used the sform"):
        subj = mvpa.load_subject(torn(folder, moved))
    np.testing.assert_array_equal(subj.masks["mask"].affine, AFFINE)
    assert "sform" in subj.repairs[0]
    mirrored = AFFINE * [-1, 1, 1, 1]
    refused("torn.nii.*left and right.*xform=", torn(folder, mirrored))
    for xform, affine in (("sform", AFFINE), ("qform", mirrored)):
        subj = mvpa.load_subject(torn(folder, mirrored), xform=xform)
        np.testing.assert_array_equal(subj.masks["mask"].affine, affine)
        np.testing.assert_array_equal(values(subj), folder.voxels().reshape(60, 20).T)


def test_4d_mask_with_one_volume_and_nan_background(folder):
    volume = np.full((3, 4, 5, 1), np.nan, "f4")
    volume[1] = 1
    subj = mvpa.load_subject(folder.image("a.nii"), mask=folder.image("m.nii", volume))
    np.testing.assert_array_equal(values(subj), folder.voxels()[1].reshape(20, 20).T)


def test_probabilistic_mask_or_atlas(folder, data):
    atlas, run = data / "haxby_25mm/hoc.nii.gz", data / "haxby_25mm/run1.nii.gz"
    refused("hoc.nii.gz.*label=.*threshold=", run, mask=atlas)
    numbers = nibabel.load(atlas).get_fdata()
    first, second = np.unique(numbers)[1:3]
    mask = mvpa.load_mask(atlas, label=[first, second])
    np.testing.assert_array_equal(mask.data, (numbers == first) | (numbers == second))
    assert f"has {mask.n_voxels} voxels" in "".join(mvpa.load_subject(run, mask=mask).history)
    with pytest.raises(mvpa.InputError, match="no label 999"):
        mvpa.load_mask(atlas, label=999)
    chances = np.random.default_rng(0).random((3, 4, 5, 2))
    chosen = mvpa.load_mask(folder.image("p.nii", chances), threshold=0.5, volume=1)
    np.testing.assert_array_equal(chosen.data, chances[..., 1] > 0.5)


def test_empty_mask_or_no_overlap_with_data(folder):
    data, mask = folder.voxels(), 0 * ALL
    refused("m.nii is empty", folder.image("a.nii"), mask=folder.image("m.nii", mask))
    mask[0] = 1
    for outside in (0, np.nan):
        data[0] = outside
        refused("does not overlap", folder.image("a.nii", data), mask=folder.image("m.nii", mask))


def test_union_and_intersection(folder):
    a, b = np.random.default_rng(0).integers(2, size=(2, 3, 4, 5), dtype="u1")
    flipped = nibabel.Nifti1Image(b, AFFINE).as_reoriented([[0, -1], [1, 1], [2, 1]])
    np.testing.assert_array_equal(mvpa.mask_union(folder.image("a.nii", a), flipped).data, a | b)
    both = mvpa.mask_intersection([folder.path("a.nii"), flipped])
    np.testing.assert_array_equal(both.data, a & b)
    with pytest.raises(mvpa.InputError, match="no voxel in common"):
        mvpa.mask_intersection(folder.path("a.nii"), folder.image("c.nii", 1 - a))


@pytest.mark.parametrize(("slope", "intercept"), [(0.25, -3), (0, 5), (np.nan, np.nan)])
def test_integer_or_scaled_images(folder, slope, intercept):
    raw = np.random.default_rng(0).integers(20_000, 32_000, (3, 4, 5, 6), dtype="<i2")
    path = folder.image("a.nii", raw)
    with path.open("r+b") as file:
        file.seek(112)
        file.write(np.array([slope, intercept], "<f4").tobytes())
    expected = raw * slope + intercept if slope > 0 else raw
    subj = mvpa.load_subject(path)
    assert values(subj).dtype == np.float32
    np.testing.assert_array_equal(values(subj), expected.reshape(60, 6).T)


def test_truncated_misnamed_or_unreadable_file(folder):
    whole = folder.image("a.nii").read_bytes()
    zipped = gzip.compress(whole)
    for name, content, fault in [
        ("cut.nii", whole[:-9], "truncated"),
        ("cut.nii.gz", zipped[:-900], "truncated"),
        ("sum.nii.gz", zipped[:-8] + bytes(4) + zipped[-4:], "damaged"),
        ("zipped.nii", zipped, "is gzipped"),
        ("plain.nii.gz", whole, "not gzipped"),
        ("none.nii", b"", "empty"),
        ("words.nii", b"hello" * 200, "not a NIfTI"),
        ("lfs.nii.gz", b"version https://git-lfs.github.com", "Fetch"),
    ]:
        folder.path(name).write_bytes(content)
        refused(f"{name}.*{fault}", folder.path(name))


@pytest.mark.parametrize(("size", "fault"), [(30_000, "limits"), (900, "file has only")])
def test_a_header_that_claims_an_impossible_size(folder, size, fault):
    raw = bytearray(folder.image("a.nii").read_bytes())
    raw[42:48] = np.array([size] * 3, "<i2").tobytes()
    folder.path("huge.nii.gz").write_bytes(gzip.compress(raw))
    refused(f"huge.nii.gz claims to be {size} × .*[GP]B.*{fault}", folder.path("huge.nii.gz"))


def test_several_4d_runs_of_any_lengths(folder):
    for number, length in ((10, 3), (2, 4), (1, 2)):
        folder.image(f"run{number}.nii", folder.voxels(length, number))
    assert mvpa.load_subject(folder.root / "run*").runs.tolist() == [0, 0, 1, 1, 1, 1, 2, 2, 2]
    assert mvpa.load_subject(folder.root.glob("run*")).runs.tolist() == [0, 0, 1, 1, 1, 1, 2, 2, 2]
    folder.image("run_mean.nii", folder.voxels()[..., 0])
    refused("run_mean.nii is one volume", folder.root / "run*")


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nibabel.Nifti2Image, "a.nii.gz"),
        (nibabel.Nifti1Pair, "a.hdr"),
        (nibabel.Nifti1Image, "a.nii.bz2"),
        (nibabel.AnalyzeImage, "a.img"),
        (nibabel.Spm2AnalyzeImage, "a.img"),
        (nibabel.MGHImage, "a.mgz"),
    ],
)
def test_each_format(folder, kind, name):
    kind(folder.voxels(), AFFINE).to_filename(folder.path(name))
    subj = mvpa.load_subject(folder.root / "a.*")
    np.testing.assert_array_equal(values(subj), folder.voxels().reshape(60, 20).T)


def test_afni_and_analyze_files_as_labs_saved_them(data, folder):
    afni, contrasts = data / "formats/afni", data / "formats/analyze"
    subj = mvpa.load_subject(afni / "example4d+orig")
    expected = nibabel.load(afni / "example4d+orig.HEAD").get_fdata()[subj.masks["mask"].data].T
    np.testing.assert_array_equal(values(subj), expected)
    assert subj.tr == 3
    assert mvpa.load_mask(afni / "mask_epi_anat*").data.shape == (77, 92, 77)
    factors = "type = float-attribute\nname = BRICK_FLOAT_FACS\ncount = 3\n 0.5 0 2\n"
    folder.text(
        "s+orig.HEAD", f"{(afni / 'example4d+orig.HEAD').read_text().rstrip()}\n\n{factors}"
    )
    folder.path("s+orig.BRIK.gz").write_bytes((afni / "example4d+orig.BRIK.gz").read_bytes())
    scaled = mvpa.load_subject(folder.root / "s+orig*", mask=subj.masks["mask"])
    kept = scaled.masks["mask"].data[subj.masks["mask"].data]
    np.testing.assert_array_equal(values(scaled), expected[:, kept] * [[0.5], [1], [2]])
    betas = mvpa.load_subject(contrasts / "con*", labels=["a", "b", "a"])
    last = nibabel.load(contrasts / "con_00810003.img").get_fdata()[..., 0]
    np.testing.assert_array_equal(values(betas)[2], last[betas.masks["mask"].data])


def test_old_afni_files_that_nibabel_cannot_open(data):
    for path in (data / "formats/princeton").glob("*.HEAD"):
        with pytest.raises(mvpa.InputError, match=r"orig\.HEAD.*IJK_TO_DICOM_REAL.*3dAFNItoNIFTI"):
            mvpa.load_mask(path)


def test_a_pattern_larger_than_memory_stays_on_disk(folder, monkeypatch):
    data = np.random.default_rng(0).integers(1, 999, (40, 40, 20, 200), dtype="i2")
    data[0] = 0
    path = folder.image("a.nii", data)
    mvpa.load_subject(folder.image("warm.nii"))
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "available_bytes", lambda: 20 * 10**6)
    tracemalloc.start()
    subj = mvpa.load_subject(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values(subj).nbytes / 2
    np.testing.assert_array_equal(values(subj), data[1:].reshape(-1, 200).T)


def test_a_job_that_cannot_fit_is_refused_with_the_estimate():
    with pytest.raises(mvpa.InputError, match=r"needs 4 PB.*TMPDIR"):
        memory.allocate((10**6, 10**9), np.float32)
    with pytest.raises(mvpa.InputError, match="The job needs about 1 PB"):
        memory.check_memory(10**15, "The job")


def test_a_run_copied_under_another_name_is_flagged(folder):
    other = folder.image("b.nii", folder.voxels(seed=1))
    with pytest.warns(mvpa.AnalysisWarning, match=r"a\.nii and c\.nii hold the same data"):
        mvpa.load_subject([folder.image("a.nii"), other, folder.image("c.nii")])

"""Importing the package, and loading a study."""

import shutil
import tempfile
import warnings
from pathlib import Path

import nibabel
import numpy as np

import mvpa
from benchmarks.harness import Row, agree, peak_megabytes, python, timed


def bench_import():
    peer, _ = timed(lambda: python("import numpy, nibabel"), 5)
    seconds, _ = timed(lambda: python("from mvpa import load_subject, cross_validate"), 5)
    note = "with `load_subject` and `cross_validate`"
    yield Row("`import mvpa`", "`import numpy, nibabel`", peer, seconds, 0.5, note)


def write_runs(folder, n_runs, shape=(64, 64, 40), n_volumes=121):
    """Write gzipped int16 runs and a brain mask."""
    rng, affine = np.random.default_rng(0), np.diag([3.0, 3.0, 3.0, 1.0])
    radius = sum(
        axis**2 for axis in np.meshgrid(*(np.linspace(-1, 1, n) for n in shape), indexing="ij")
    )
    brain = radius < 0.65
    mask = Path(folder, "mask.nii.gz")
    nibabel.save(nibabel.Nifti1Image(brain.astype(np.uint8), affine), mask)
    paths = [Path(folder, f"run{run}.nii.gz") for run in range(n_runs)]
    for path in paths:
        noise = 20 * rng.standard_normal((*shape, n_volumes), dtype=np.float32)
        data = np.abs(noise + 1000 * brain[..., None]).astype(np.int16)
        nibabel.save(nibabel.Nifti1Image(data, affine), path)
    return paths, mask


def bench_load():
    from nilearn.maskers import NiftiMasker

    def masker():
        fitted = NiftiMasker(mask, standardize="zscore_sample").fit()
        return np.concatenate([fitted.transform(path) for path in paths])

    with tempfile.TemporaryDirectory() as folder:
        paths, mask = write_runs(folder, 6)
        peer, theirs = timed(masker, 2)
        seconds, subj = timed(lambda: mvpa.zscore_runs(mvpa.load_subject(paths, mask=mask)))
    agree(np.abs(subj.patterns["pattern"].data - theirs).max(), 0, 1e-3)
    job = "Load, mask and z-score 6 gzipped runs of 64×64×40×121"
    yield Row(job, "nilearn `NiftiMasker`", peer, seconds, 6)


def bench_growth():
    """Ten times the runs should take ten times as long, in memory that follows the masked data."""
    with tempfile.TemporaryDirectory() as folder:
        (first,), mask = write_runs(folder, 1)
        paths = [str(shutil.copy(first, Path(folder, f"copy{run}.nii.gz"))) for run in range(60)]
        with warnings.catch_warnings(action="ignore", category=mvpa.AnalysisWarning):
            usual, _ = timed(lambda: mvpa.load_subject(paths[:6], mask=mask).n_samples)
            tenfold, n_samples = timed(lambda: mvpa.load_subject(paths, mask=mask).n_samples, 2)
        idle = peak_megabytes("from mvpa import load_subject")
        peak = peak_megabytes(f"import mvpa; mvpa.load_subject({paths}, mask={str(mask)!r})")
        masked = 4 * n_samples * mvpa.load_mask(mask).n_voxels / 1e6
    job = "Load 60 gzipped runs of 64×64×40×121"
    yield Row(job, "10 × our time for 6 runs", 10 * usual, tenfold, 0.8)
    note = "peak, less the interpreter's"
    yield Row(f"{job}: memory", "the masked float32 data", masked, peak - idle, 0.8, note, "MB")


def bench_betas():
    from nilearn.maskers import NiftiMasker

    with tempfile.TemporaryDirectory() as folder:
        (run,), mask = write_runs(folder, 1, n_volumes=300)
        paths = [Path(folder, f"beta_{number:04d}.nii") for number in range(300)]
        for path, volume in zip(
            paths, nibabel.four_to_three(nibabel.load(run).slicer[:]), strict=True
        ):
            nibabel.save(nibabel.Nifti1Image(volume.get_fdata(dtype="f4"), volume.affine), path)
        peer, theirs = timed(lambda: NiftiMasker(mask, standardize=None).fit_transform(paths), 1)
        seconds, subj = timed(lambda: mvpa.load_subject(paths, mask=mask))
    agree(np.abs(subj.patterns["pattern"].data - theirs).max(), 0, 0)
    yield Row("Load and mask 300 betas of 64×64×40", "nilearn `NiftiMasker`", peer, seconds, 2)

"""Importing the package, and loading a study."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np

import mvpa
from benchmarks.harness import Row, agree, python, timed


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

"""Importing the package, loading a study and its tables, and storing work."""

import os
import shutil
import tempfile
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd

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


def bench_load_shapes():
    from nilearn.masking import apply_mask

    shapes = {
        "2 runs of 91×109×91×15, uncompressed": ((91, 109, 91), [15] * 2, "f4", "nii"),
        "10 runs of 8×8×6×2,000, uncompressed": ((8, 8, 6), [2000] * 10, "i2", "nii"),
        "3 unequal runs in float64": ((40, 40, 30), [30, 120, 60], "f8", "nii"),
        "40 gzipped runs of 24×24×16×40": ((24, 24, 16), [40] * 40, "i2", "nii.gz"),
        "2 gzipped runs of 8×8×8×20": ((8, 8, 8), [20] * 2, "i2", "nii.gz"),
    }
    rng = np.random.default_rng(0)
    for name, (shape, lengths, dtype, ending) in shapes.items():
        with tempfile.TemporaryDirectory() as folder:
            _, mask = write_runs(folder, 0, shape)
            paths = [Path(folder, f"run{run}.{ending}") for run in range(len(lengths))]
            for path, length in zip(paths, lengths, strict=True):
                data = 1000 + 20 * rng.standard_normal((*shape, length), dtype=np.float32)
                nibabel.save(nibabel.Nifti1Image(data.astype(dtype), np.diag([3, 3, 3, 1])), path)
            peer, theirs = timed(lambda p=paths, m=mask: np.vstack([apply_mask(i, m) for i in p]))
            seconds, subj = timed(lambda p=paths, m=mask: mvpa.load_subject(p, mask=m))
        agree(np.abs(subj.patterns["pattern"].data - theirs).max(), 0, 0)
        yield Row(f"Load {name}", "nilearn `apply_mask`", peer, seconds, 2)


def bench_tables():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows, columns in ((1000, 1000), (100_000, 10), (100, 10_000)):
            frame = pd.DataFrame(rng.standard_normal((rows, columns))).add_prefix("f")
            frame.to_csv(path, index=False, float_format="%.8f")
            peer, theirs = timed(lambda: pd.read_csv(path).to_numpy())
            seconds, ours = timed(lambda: mvpa.load_regressors(path))
            agree(np.abs(ours.data - theirs).max(), 0, 1e-14)
            yield Row(f"Read {rows:,} × {columns:,} numbers", "pandas `read_csv`", peer, seconds, 2)
        names = rng.choice(["face", "house", "chair"], 20_000)
        table = {"onset": 2.5 * np.arange(len(names)), "duration": 1.0, "trial_type": names}
        pd.DataFrame(table).to_csv(path, index=False)
        peer, theirs = timed(lambda: pd.read_csv(path))
        seconds, events = timed(lambda: mvpa.load_events(path))
    agree(np.abs(events.onsets - theirs.onset).max(), 0, 0)
    yield Row("Read 20,000 events", "pandas `read_csv`", peer, seconds, 2)


def bench_word_vectors():
    words = [f"word{number}" for number in range(20_000)]
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((len(words), 100)), words)
    with tempfile.TemporaryDirectory() as folder:
        path, wanted = Path(folder, "vectors.txt"), words[99::100]
        table.to_csv(path, sep=" ", header=False, float_format="%.5f")
        peer, theirs = timed(
            lambda: pd.read_csv(path, sep=" ", header=None, index_col=0).loc[wanted]
        )
        seconds, ours = timed(lambda: mvpa.features.word_vectors(path, wanted))
    agree(np.abs(ours - theirs.to_numpy()).max(), 0, 1e-14)
    yield Row("Look up 200 of 20,000 word vectors", "pandas `read_csv`", peer, seconds, 2)


def bench_store():
    import h5py

    data = np.random.default_rng(0).standard_normal((864, 40_000), dtype=np.float32)
    subj = mvpa.Subject.from_arrays(data, labels=np.arange(864) // 9 % 8)

    def write():
        with h5py.File(theirs, "w") as file:
            file.create_dataset("data", data=data, chunks=(6, 40_000), fletcher32=True)
        with theirs.open("r+b") as file:
            os.fsync(file.fileno())

    def read():
        with h5py.File(theirs) as file:
            return file["data"][()]

    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "ours.h5"), Path(folder, "theirs.h5")
        times = timed(write)[0], timed(lambda: mvpa.save(subj, ours))[0]
        note = "both with checksums, and flushed to disk"
        yield Row("Save a subject of 864 × 40,000", "h5py", *times, 2, note)
        peer, (seconds, loaded) = timed(read)[0], timed(lambda: mvpa.load(ours))
    agree(np.abs(loaded.patterns["pattern"].data - data).max(), 0, 0)
    yield Row("Open a subject of 864 × 40,000", "h5py", peer, seconds, 2, "both with checksums")

"""Write a simulated block-design study, with a signal planted in a known region."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage, special

from mvpa.subject.errors import InputError, check_count
from mvpa.subject.objects import Array

_TASK = "objects"
_BLOCK_SECONDS, _REST_SECONDS, _VOXEL_MM, _AUTOCORRELATION = 16.0, 10.0, 4.0, 0.4


@dataclass(frozen=True)
class SimulatedStudy:
    """The files of one simulated subject, in BIDS layout.

    Attributes
    ----------
    root : Path
    images, events : tuple of Path
        One for each run. The onsets are those of the stimuli, so load with ``shift=5``.
    mask : Path
        The brain.
    region : Path
        Where the signal is: a ball in the left hemisphere.
    """

    root: Path
    images: tuple[Path, ...]
    events: tuple[Path, ...]
    mask: Path
    region: Path


def _response(times: Array, onset: float) -> Array:
    """Return the double-gamma haemodynamic response to one block, with a plateau of 1."""

    def to_step(since: Array) -> Array:
        since = since.clip(min=0)
        return np.asarray(1.2 * special.gammainc(6, since) - 0.2 * special.gammainc(16, since))

    return np.asarray(to_step(times - onset) - to_step(times - onset - _BLOCK_SECONDS))


def _noise(rng: np.random.Generator, n_volumes: int, shape: tuple[int, int, int]) -> Array:
    """Return noise of unit SD that is smooth in space and autoregressive in time."""
    white = rng.standard_normal((n_volumes, *shape), dtype=np.float32)
    noise = ndimage.gaussian_filter(white, (0, 0.6, 0.6, 0.6))
    for volume in range(1, n_volumes):
        noise[volume] += _AUTOCORRELATION * noise[volume - 1]
    return np.asarray(noise / noise.std())


def simulate_study(
    folder: str | os.PathLike[str],
    *,
    subject: str = "01",
    conditions: Sequence[str] = ("face", "house", "chair", "shoe"),
    runs: int = 6,
    blocks: int = 2,
    shape: tuple[int, int, int] = (20, 24, 16),
    tr: float = 2.0,
    signal: float = 0.3,
    seed: int = 0,
) -> SimulatedStudy:
    """Write one subject of a simulated study, and return its files.

    Each condition evokes its own pattern in the region, through a haemodynamic response, on top
    of slow drift and noise that is correlated in time and space.

    Parameters
    ----------
    folder : path
        Several subjects may share one. Any other folder must be empty.
    subject : str
    conditions : sequence of str
    runs, blocks : int
        The number of runs, and of blocks of each condition in a run.
    shape : (int, int, int)
        The grid, in voxels of 4 mm.
    tr : float
        Seconds between volumes.
    signal : float
        The SD of the patterns, relative to that of the noise; 0 plants nothing.
    seed : int
    """
    root, rng = Path(folder), np.random.default_rng(check_count("seed", seed))
    _claim(root)
    affine = np.diag([_VOXEL_MM] * 3 + [1.0])
    affine[:3, 3] = -_VOXEL_MM * (np.array(shape) - 1) / 2
    # Coordinates run from -1 to 1 across the grid.
    x, y, z = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
    brain = x**2 + y**2 + z**2 <= 1
    region = brain & ((x + 0.45) ** 2 + (y + 0.3) ** 2 + (z + 0.1) ** 2 <= 0.3**2)
    patterns = signal * rng.standard_normal((len(conditions), region.sum()))
    baseline = np.where(brain, 1000 + 100 * rng.standard_normal(shape), 0)
    func, masks = root / f"sub-{subject}" / "func", root / "derivatives" / "masks"
    for directory in (func, masks):
        directory.mkdir(parents=True, exist_ok=True)
    for name, volume in (("brain", brain), ("region", region)):
        nibabel.save(nibabel.Nifti1Image(volume.astype(np.uint8), affine), masks / f"{name}.nii.gz")
    (root / f"task-{_TASK}_bold.json").write_text(
        json.dumps({"RepetitionTime": tr, "TaskName": _TASK})
    )

    n_blocks = len(conditions) * check_count("blocks", blocks, 1)
    onsets = _REST_SECONDS + (_BLOCK_SECONDS + _REST_SECONDS) * np.arange(n_blocks)
    times = np.arange(0, onsets[-1] + _BLOCK_SECONDS + _REST_SECONDS, tr)
    responses = np.array([_response(times, onset) for onset in onsets]).T
    trends = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(times)), 2)[:, 1:] * [1.5, 0.3]
    images, events = [], []
    for run in range(1, check_count("runs", runs, 1) + 1):
        order = rng.permutation(n_blocks) % len(conditions)
        data = _noise(rng, len(times), shape)
        data[:, brain] += trends @ rng.standard_normal((2, brain.sum()))
        data[:, region] += responses @ (patterns[order] + signal)
        scanned = np.moveaxis(np.rint((baseline + 10 * data) * brain).astype(np.int16), 0, -1)
        image = nibabel.Nifti1Image(scanned, affine)
        image.header.set_zooms((_VOXEL_MM,) * 3 + (tr,))
        image.header.set_xyzt_units("mm", "sec")
        stem = f"sub-{subject}_task-{_TASK}_run-{run:02d}"
        images.append(func / f"{stem}_bold.nii.gz")
        events.append(func / f"{stem}_events.tsv")
        nibabel.save(image, images[-1])
        rows = [
            f"{t:g}\t{_BLOCK_SECONDS:g}\t{conditions[c]}\n"
            for t, c in zip(onsets, order, strict=True)
        ]
        events[-1].write_text("onset\tduration\ttrial_type\n" + "".join(rows), encoding="utf-8")
    return SimulatedStudy(
        root, tuple(images), tuple(events), masks / "brain.nii.gz", masks / "region.nii.gz"
    )


def _claim(root: Path) -> None:
    """Mark the folder as simulated; never write into one that holds anything else."""
    marker = root / "dataset_description.json"
    description = json.dumps({"Name": "Simulated by mvpa", "BIDSVersion": "1.9.0"}).encode()
    ours = marker.is_file() and marker.read_bytes() == description
    if root.exists() and not ours and (root.is_file() or any(root.iterdir())):
        raise InputError(f"{root} already holds other files. Name a new or empty folder.")
    root.mkdir(parents=True, exist_ok=True)
    marker.write_bytes(description)

"""Read the masked voxels of images, a few volumes at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip

from mvpa.runtime.workers import in_threads, slices
from mvpa.subject.errors import InputError
from mvpa.subject.images import Grid, image_name, to_grid
from mvpa.subject.memory import allocate
from mvpa.subject.objects import Array, Mask, sealed

_CHUNK_BYTES = 2**21


def count_volumes(image: Any) -> int:
    """Return the number of volumes in a 3-D or 4-D image."""
    if len(image.shape) < 3 or sum(size > 1 for size in image.shape[3:]) > 1:
        raise InputError(f"{image_name(image)} is shaped {image.shape}; expected 3-D or 4-D.")
    return int(np.prod(image.shape[3:]))


def _chunks(image: Any) -> Iterator[tuple[slice, Array, float, float]]:
    """Yield volumes × voxels in the file's own order and type, with their slope and intercept."""
    proxy, n_voxels = image.dataobj, int(np.prod(image.shape[:3]))
    parts = slices(count_volumes(image), _CHUNK_BYTES // (n_voxels * proxy.dtype.itemsize))
    if type(proxy) is not nibabel.arrayproxy.ArrayProxy or not isinstance(proxy.file_like, str):
        data = np.asanyarray(proxy).reshape(*image.shape[:3], -1)
        for part in parts:
            yield part, data[..., part].T.reshape(-1, n_voxels), 1.0, 0.0
        return
    path = proxy.file_like
    opener: Any = igzip.open if Path(path).suffix.lower() == ".gz" else nibabel.openers.ImageOpener
    with opener(path, "rb") as file:
        file.seek(proxy.offset)
        for part in parts:
            count = (part.stop - part.start) * n_voxels
            raw = np.frombuffer(file.read(count * proxy.dtype.itemsize), proxy.dtype, count)
            yield part, raw.reshape(-1, n_voxels), proxy.slope, proxy.inter
        # The checksum is verified only on reaching the end.
        file.read(1)


def _read(image: Any, mask: Mask, out: Array) -> None:
    name, shape = image_name(image), image.shape[:3]
    positions = np.arange(np.prod(shape)).reshape(shape, order="F")
    voxels = to_grid(positions, image.affine, Grid.of(mask), name)[mask.data]
    try:
        for part, raw, slope, intercept in _chunks(image):
            values = raw.take(voxels, axis=1)
            out[part] = values if (slope, intercept) == (1, 0) else values * slope + intercept
            for i in np.flatnonzero(~(np.abs(values[:, :: max(1, len(voxels) // 64)]) > 0).any(1)):
                if not (np.abs(raw[i]) > 0).any():
                    raise InputError(
                        f"{name}, volume {part.start + i}: every voxel is zero or NaN. Remove "
                        "that volume, with its label."
                    )
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Copy it again.") from None


def read_masked(images: Sequence[Any], mask: Mask) -> Array:
    """Return volumes × voxels for all the images, one after another."""
    edges = np.cumsum([0, *map(count_volumes, images)])
    wide = any(image.dataobj.dtype.newbyteorder("=") == np.float64 for image in images)
    data = allocate((edges[-1], mask.n_voxels), np.float64 if wide else np.float32)
    list(
        in_threads(
            lambda i: _read(images[i], mask, data[edges[i] : edges[i + 1]]), range(len(images))
        )
    )
    return sealed(data)

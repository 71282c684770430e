"""Read the masked voxels of images, a few volumes at a time."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip, isal_zlib

from mvpa.runtime.workers import in_threads, slices
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, warn
from mvpa.subject.headers import file_name
from mvpa.subject.images import Grid, to_grid
from mvpa.subject.memory import allocate, take_columns
from mvpa.subject.objects import Array, Mask, Pattern, sealed
from mvpa.subject.usable import usable_features

_CHUNK_BYTES = 2**21
_COMPRESSED = (".gz", ".mgz", ".bz2", ".zst")
_STREAMED = (nibabel.arrayproxy.ArrayProxy, nibabel.brikhead.AFNIArrayProxy)


def count_volumes(image: Any) -> int:
    """Return the number of volumes in a 3-D or 4-D image."""
    if len(image.shape) < 3 or sum(size > 1 for size in image.shape[3:]) > 1:
        raise InputError(f"{file_name(image)} is shaped {image.shape}; expected 3-D or 4-D.")
    return math.prod(map(int, image.shape[3:]))


def locate(images: Sequence[Any], mask: Mask) -> list[Array]:
    """Return where the mask's voxels lie in a volume of each image, as it is stored."""
    found: dict[object, Array] = {}
    grids = [(tuple(image.shape[:3]), image.affine.tobytes()) for image in images]
    for image, grid in zip(images, grids, strict=True):
        if grid not in found:
            positions = np.arange(math.prod(map(int, grid[0]))).reshape(grid[0], order="F")
            names = file_name(image, "An image"), file_name(images[0], "the first image")
            found[grid] = to_grid(positions, image.affine, Grid.of(mask), *names)[mask.data]
    return [found[grid] for grid in grids]


def _chunks(image: Any, n_masked: int) -> Iterator[tuple[slice, Array]]:
    """Yield volumes × z × y × x, unscaled if the image is streamed."""
    proxy, shape = image.dataobj, (count_volumes(image), *map(int, image.shape[2::-1]))
    if not _is_streamed(proxy):
        whole = np.asanyarray(proxy).reshape(shape[::-1]).T
    elif Path(proxy.file_like).suffix.lower() in _COMPRESSED:
        yield from _decompressed(proxy, shape)
        return
    else:
        # Mapping reads only those parts of the file that hold the mask's voxels.
        whole = np.asarray(np.memmap(proxy.file_like, proxy.dtype, "r", proxy.offset, shape))
    # In an array whose time runs fastest, one volume is as costly to gather as several.
    least = 1 if whole.flags.c_contiguous else 16
    for part in slices(len(whole), max(_CHUNK_BYTES // 16 // n_masked, least)):
        yield part, whole[part]


def _is_streamed(proxy: Any) -> bool:
    return type(proxy) in _STREAMED and isinstance(proxy.file_like, str)


def _decompressed(proxy: Any, shape: tuple[int, ...]) -> Iterator[tuple[slice, Array]]:
    path, n_voxels = proxy.file_like, math.prod(shape[1:])
    opener: Any = igzip.open if Path(path).suffix.lower() == ".gz" else nibabel.openers.ImageOpener
    with opener(path, "rb") as file:
        file.seek(proxy.offset)
        for part in slices(shape[0], _CHUNK_BYTES // (n_voxels * proxy.dtype.itemsize)):
            count = (part.stop - part.start) * n_voxels
            raw = np.frombuffer(file.read(count * proxy.dtype.itemsize), proxy.dtype, count)
            yield part, raw.reshape(-1, *shape[1:])
        # The checksum is verified only on reaching the end.
        file.read(1)


def _scaled(values: Array, proxy: Any, part: slice) -> Array:
    if not _is_streamed(proxy):
        return values
    # AFNI scales each volume by a factor of its own.
    factors = getattr(proxy, "scaling", None)
    slope = proxy.slope if factors is None else factors[part, None]
    unscaled = proxy.inter == 0 and np.all(slope == 1)
    return values if unscaled else np.asarray(values * np.float64(slope) + proxy.inter)


def _has_signal(values: Array) -> Any:
    return ((values != 0) & np.isfinite(values)).any(axis=-1)


def _read(image: Any, voxels: Array, out: Array) -> tuple[Array, Array, list[int], int]:
    """Fill `out`.

    Return each voxel's extremes, the volumes that are NaN in the whole mask, and a checksum of
    the first volume that is the same for every mask.
    """
    name, blank, checksum = file_name(image), [], 0
    low, high = np.full(len(voxels), np.inf, out.dtype), np.full(len(voxels), -np.inf, out.dtype)
    try:
        for part, raw in _chunks(image, len(voxels)):
            checksum = checksum if part.start else isal_zlib.crc32(raw[0].tobytes())
            if raw.flags.c_contiguous:
                values = raw.reshape(len(raw), -1).take(voxels, axis=1)
            else:
                z, y, x = np.unravel_index(voxels, raw.shape[1:])
                values = raw[:, z, y, x]
            out[part] = _scaled(values, image.dataobj, part)
            np.minimum(low, out[part].min(axis=0), out=low)
            np.maximum(high, out[part].max(axis=0), out=high)
            for i in np.flatnonzero(~_has_signal(values[:, :: max(1, len(voxels) // 64)])):
                if not _has_signal(raw[i].ravel()):
                    raise InputError(
                        f"{name}, volume {part.start + i} (counting from 0): every voxel is zero "
                        "or NaN. Remove that volume, with its label."
                    )
                if not np.isfinite(values[i]).any():
                    blank.append(part.start + i)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Copy it again.") from None
    return low, high, blank, checksum


def read_pattern(
    images: Sequence[Any], mask: Mask, created: Created
) -> tuple[Pattern, list[str], list[str]]:
    """Return the usable voxels of all the images, the repairs made, and a name for each volume."""
    edges, voxels = np.cumsum([0, *map(count_volumes, images)]), locate(images, mask)
    wide = any(image.dataobj.dtype.newbyteorder("=") == np.float64 for image in images)
    data = allocate((int(edges[-1]), mask.n_voxels), np.float64 if wide else np.float32)
    low, high, blanks = np.full(mask.n_voxels, np.inf), np.full(mask.n_voxels, -np.inf), []
    results = in_threads(
        lambda i: _read(images[i], voxels[i], data[edges[i] : edges[i + 1]]), range(len(images))
    )
    firsts: dict[int, int] = {}
    copies, names = [], []
    for i, (image, (least, most, blank, checksum)) in enumerate(zip(images, results, strict=True)):
        # Files with the same extremes in every voxel are worth comparing in full.
        j = firsts.setdefault(hash(least.tobytes() + most.tobytes()), i)
        earlier, own = data[edges[j] : edges[j + 1]], data[edges[i] : edges[i + 1]]
        if j != i and np.array_equal(earlier, own, equal_nan=True):
            copies.append(f"{file_name(images[j])} and {file_name(image)}")
        low, high = np.minimum(low, least), np.maximum(high, most)
        names += [f"{checksum:x}+{volume}" for volume in range(len(own))]
        blanks += [f"{file_name(image)}, volume {volume}" for volume in blank]
    if 0 < len(blanks) < len(data):
        raise InputError(
            f"{blanks[0]} (counting from 0): every voxel in the mask is NaN. Remove that volume, "
            "with its label."
        )
    if blanks or not (low.any() or high.any()):
        raise InputError(
            f"The mask does not overlap the data: its {mask.n_voxels} voxels are zero or NaN "
            f"throughout {file_name(images[0])}. Is it this person's, and in the same space?"
        )
    keep, repairs = usable_features(low, high, len(data), placed=True)
    if copies:
        repairs.append(warn(f"{copies[0]} hold the same data. A copy would be tested on itself."))
    if len(keep) == mask.n_voxels:
        return Pattern(sealed(data), mask, created=created), repairs, names
    # Closing the gaps in place needs no second copy of the data.
    shape = (len(data), len(keep))
    narrow = take_columns(data, keep, data.reshape(-1)[: math.prod(shape)].reshape(shape))
    if data.flags.owndata:
        del narrow
        data.resize(shape, refcheck=False)
        narrow = data
    return (
        Pattern(sealed(narrow), mask.narrowed(keep), columns=keep, created=created),
        repairs,
        names,
    )

"""Open images and masks, and match their voxel grids."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.subject.created import record
from mvpa.subject.errors import InputError, listed, repair, warn
from mvpa.subject.headers import file_name, read_header, settle_xform
from mvpa.subject.objects import SEEN_NOTE, Array, Mask, Pattern

#: Affines that agree to this many millimetres are one grid, stored with different rounding.
GRID_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class Grid:
    """The shape of a volume, and the place of its voxels."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def of(cls, mask: Mask) -> Grid:
        """Return the grid of a mask."""
        return cls(mask.data.shape, mask.affine)

    def __str__(self) -> str:
        from nibabel.orientations import aff2axcodes

        sizes = " × ".join(f"{s:.3g}" for s in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{x:.4g}" for x in self.affine[:3, 3])
        axes = "".join(map(str, aff2axcodes(self.affine)))
        shape = " × ".join(map(str, self.shape))
        return f"{shape} voxels of {sizes} mm ({axes}), the first at ({origin})"


def open_images(sources: Iterable[Any], xform: str | None = None) -> tuple[list[Any], list[str]]:
    """Return nibabel images without reading their voxels, and the repairs made to their places."""
    opened = [settle_xform(read_header(source), xform) for source in sources]
    images, repairs = [image for image, _ in opened], []
    if torn := [file_name(image) for image, used in opened if used]:
        message = f"The qform and sform disagree in {listed(torn, 3)}. Used the {xform or 'sform'}."
        repairs.append(repair(message if xform else warn(message)))
    return images, repairs


def open_image(source: Any, xform: str | None = None) -> Any:
    """Return a nibabel image from a path or a loaded image, without reading its voxels."""
    return open_images([source], xform)[0][0]


def read_volume(image: Any, volume: int | None = None) -> Array:
    """Return the only volume of an image, or the one chosen, with NaN as 0."""
    name, shape = file_name(image, "The mask"), image.shape
    if len(shape) < 3 or (volume is None and any(size != 1 for size in shape[3:])):
        raise InputError(
            f"{name} is shaped {shape}, but a mask is one 3-D volume. Choose one with "
            "mvpa.load_mask(..., volume=)."
        )
    try:
        values = (
            image.dataobj if volume is None or len(shape) == 3 else image.dataobj[:, :, :, volume]
        )
        return np.nan_to_num(np.asarray(values).reshape(shape[:3]))
    except Exception as error:
        raise InputError(f"{name} is truncated or damaged ({error}). Copy it again.") from None


def to_grid(volume: Array, affine: Array, grid: Grid, what: str, other: str = "the data") -> Array:
    """Flip and swap the axes of `volume` to match `grid`; raise if its voxels lie elsewhere."""
    from nibabel import orientations

    own = Grid(volume.shape[:3], affine)
    if not np.allclose(affine, grid.affine, atol=GRID_TOLERANCE, rtol=0):
        turn = orientations.io_orientation(np.linalg.solve(grid.affine, affine))
        affine = affine @ orientations.inv_ornt_aff(turn, own.shape)
        volume = orientations.apply_orientation(volume, turn)
    # A small difference in voxel size adds up across the grid.
    drift = np.abs(affine - grid.affine)[:3, :3] @ (np.array(grid.shape) - 1)
    if (
        volume.shape[:3] != grid.shape
        or not np.allclose(affine, grid.affine, atol=GRID_TOLERANCE, rtol=0)
        or drift.max() > 10 * GRID_TOLERANCE
    ):
        raise InputError(
            f"{what} is on another grid than {other}: {own}, against {grid}. Register images to "
            "one grid first; a mask in the same space can be moved, by nearest neighbour, with "
            "mvpa.load_mask(mask, like=data)."
        )
    return volume


def seen_by(image: Any) -> tuple[str, ...]:
    """Return the `Mask.seen` that `Mask.to_nifti` left in an image's header."""
    extensions = getattr(image.header, "extensions", ())
    notes = [e.get_content() for e in extensions if e.get_code() == 6]
    ours = [note.removeprefix(SEEN_NOTE) for note in notes if note.startswith(SEEN_NOTE)]
    return tuple(b" ".join(ours).decode().split())


def as_mask(source: Any, grid: Grid | None = None, name: str = "The mask") -> Mask:
    """Return a mask from a path, image, `Mask` or boolean volume, on `grid` if one is given."""
    name = file_name(source, name)
    seen: tuple[str, ...] = ()
    if isinstance(source, Mask):
        volume, affine, seen = source.data, source.affine, source.seen
    elif isinstance(source, np.ndarray):
        if grid is None:
            raise InputError("A bare array has no place in space. Give mvpa.Mask(volume, affine).")
        if source.ndim < 3 or any(size != 1 for size in source.shape[3:]):
            raise InputError(f"{name} is shaped {source.shape}, but a mask is one 3-D volume.")
        volume, affine = np.nan_to_num(source.reshape(source.shape[:3])), grid.affine
    else:
        image = open_image(source)
        volume, affine, seen = read_volume(image), image.affine, seen_by(image)
    levels = volume[volume != 0]
    if not len(levels):
        raise InputError(f"{name} is empty: the mask has no voxel that is not zero.")
    if levels.min() != levels.max():
        raise InputError(
            f"{name} holds {len(np.unique(levels))} different values, from {levels.min():g} to "
            f"{levels.max():g}, like an atlas or a probability map. Choose its voxels with "
            "mvpa.load_mask(..., label=) or mvpa.load_mask(..., threshold=)."
        )
    if grid is not None:
        volume, affine = to_grid(volume, affine, grid, name), grid.affine
    created = source.created if isinstance(source, Mask) else record("mask", source=source)
    return Mask(np.ascontiguousarray(volume != 0), affine, seen=seen, created=created)


def features_inside(pattern: Pattern, region: Any, name: str = "The mask") -> Array:
    """Return a bool for each feature, from a mask or from such an array itself."""
    if isinstance(region, np.ndarray) and region.shape == pattern.data.shape[1:]:
        if not np.isin(region, (0, 1)).all():
            raise InputError(
                f"{name} must be a bool for each feature, but holds other values, like an atlas "
                "or a probability map. Compare it with a label or a threshold first."
            )
        return region.astype(bool)
    if pattern.mask is None:
        raise InputError(
            "This pattern's features have no place, so a mask cannot narrow it. Give "
            "Subject.from_arrays the pattern's own mask=, or give a bool for each feature."
        )
    return np.asarray(as_mask(region, Grid.of(pattern.mask), name).data[pattern.mask.data])


def within(pattern: Pattern, region: Any) -> Pattern:
    """Return the part of a pattern that lies in a region."""
    name = file_name(region, "The mask")
    if pattern.mask is not None and not isinstance(region, np.ndarray):
        region = as_mask(region, Grid.of(pattern.mask), name)
        seen = tuple(dict.fromkeys(pattern.mask.seen + region.seen))
        pattern = replace(pattern, mask=replace(pattern.mask, seen=seen))
    inside = features_inside(pattern, region)
    if not inside.any():
        raise InputError(f"{name} does not overlap the pattern's voxels.")
    return pattern.narrowed(np.flatnonzero(inside))


def feature_ids(pattern: Pattern, like: Mask | None) -> Array:
    """Identify each feature by its voxel in the grid of `like`, or else by its first column."""
    if pattern.mask is None or like is None:
        return np.arange(pattern.data.shape[1]) if pattern.columns is None else pattern.columns
    positions = np.full(pattern.mask.data.shape, -1)
    positions[pattern.mask.data] = np.arange(pattern.data.shape[1])
    turned = to_grid(positions, pattern.mask.affine, Grid.of(like), "The other pattern").ravel()
    voxels = np.flatnonzero(turned >= 0)
    return voxels[np.argsort(turned[voxels])]


def columns_of(ids: Array, wanted: Array) -> Array:
    """Return the position in `ids` of each of `wanted`, all of which it holds."""
    order = np.argsort(ids)
    return order[np.searchsorted(ids, wanted, sorter=order)]

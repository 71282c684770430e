"""Open images and masks, and match their voxel grids."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.subject.created import record
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array, Mask, Pattern

#: Affines that agree to this many millimetres are one grid, stored with different rounding.
GRID_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class Grid:
    """The shape of a volume, and the place of its voxels."""

    shape: tuple[int, ...]
    affine: Array

    @classmethod
    def of(cls, mask: Mask) -> "Grid":
        """Return the grid of a mask."""
        return cls(mask.data.shape, mask.affine)

    def __str__(self) -> str:
        sizes = " × ".join(f"{s:.3g}" for s in np.linalg.norm(self.affine[:3, :3], axis=0))
        origin = ", ".join(f"{x:.4g}" for x in self.affine[:3, 3])
        return f"{' × '.join(map(str, self.shape))} voxels of {sizes} mm, the first at ({origin})"


def image_name(source: Any, what: str = "the image") -> str:
    """Return the file name of a path or loaded image, for messages."""
    if not isinstance(source, str | os.PathLike):
        source = getattr(source, "get_filename", lambda: None)()
    return Path(source).name if source else what


def open_image(source: Any) -> Any:
    """Return a nibabel image from a path or a loaded image, without reading its voxels."""
    import nibabel

    if isinstance(source, nibabel.spatialimages.SpatialImage):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected an image or its path, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        return nibabel.load(path)
    except Exception as error:
        raise InputError(f"{path}: this cannot be read as an image ({error}).") from None


def to_grid(volume: Array, affine: Array, grid: Grid, what: str) -> Array:
    """Flip and swap the axes of `volume` to match `grid`; raise if its voxels lie elsewhere."""
    from nibabel import orientations

    own = Grid(volume.shape[:3], affine)
    if not np.allclose(affine, grid.affine, atol=GRID_TOLERANCE, rtol=0):
        turn = orientations.io_orientation(np.linalg.solve(grid.affine, affine))
        affine = affine @ orientations.inv_ornt_aff(turn, own.shape)
        volume = orientations.apply_orientation(volume, turn)
    if volume.shape[:3] != grid.shape or not np.allclose(
        affine, grid.affine, atol=GRID_TOLERANCE, rtol=0
    ):
        raise InputError(
            f"{what} is on another grid than the data. It has {own}; the data have {grid}. "
            "Resample it to the data's grid."
        )
    return volume


def as_mask(source: Any, grid: Grid | None = None) -> Mask:
    """Return a mask from a path, image, `Mask` or boolean volume, on `grid` if one is given."""
    name = image_name(source, "The mask")
    if isinstance(source, Mask):
        volume, affine = source.data, source.affine
    elif isinstance(source, np.ndarray):
        if grid is None:
            raise InputError("A bare array has no place in space. Give mvpa.Mask(volume, affine).")
        volume, affine = source, grid.affine
    else:
        image = open_image(source)
        try:
            volume, affine = np.asanyarray(image.dataobj), image.affine
        except Exception as error:
            raise InputError(f"{name}: the voxels cannot be read ({error}).") from None
    if volume.ndim < 3 or any(size != 1 for size in volume.shape[3:]):
        raise InputError(f"{name} is shaped {volume.shape}, but a mask is one 3-D volume.")
    volume = np.nan_to_num(volume.reshape(volume.shape[:3]))
    levels = np.unique(volume[volume != 0])
    if not len(levels):
        raise InputError(f"{name} is empty: the mask has no voxel that is not zero.")
    if len(levels) > 1:
        raise InputError(
            f"{name} holds {len(levels)} different values, like an atlas or a probability map. "
            "Choose its voxels by a label or a threshold first."
        )
    if grid is not None:
        volume, affine = to_grid(volume, affine, grid, name), grid.affine
    created = source.created if isinstance(source, Mask) else record("mask", source=source)
    return Mask(volume != 0, affine, created=created)


def within(pattern: Pattern, region: Any) -> Pattern:
    """Return the part of a pattern that lies in a region."""
    if isinstance(region, np.ndarray) and region.shape == pattern.data.shape[1:]:
        inside = region.astype(bool)
    elif pattern.mask is None:
        raise InputError(
            "This pattern's features have no place, so a mask cannot narrow it. "
            "Give Subject.from_arrays the pattern's own mask=."
        )
    else:
        inside = as_mask(region, Grid.of(pattern.mask)).data[pattern.mask.data]
    if not inside.any():
        raise InputError(f"{image_name(region, 'The mask')} does not overlap the pattern's voxels.")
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

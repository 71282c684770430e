"""Choose masks from atlases and probability maps, and combine them."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from mvpa.io.paths import expand_images
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_count, inform, listed
from mvpa.subject.headers import file_name
from mvpa.subject.images import Grid, as_mask, open_image, read_volume, seen_by, to_grid
from mvpa.subject.objects import Array, Mask
from mvpa.subject.subject import Subject


def load_mask(
    source: Any,
    *,
    label: Any = None,
    threshold: float | None = None,
    volume: int | None = None,
    like: Any = None,
    xform: str | None = None,
) -> Mask:
    """Load a mask, or choose one from an atlas or a probability map.

    NaN counts as outside. The mask prints its number of voxels.

    Parameters
    ----------
    source : path, image or Mask
    label : int or sequence of int, optional
        The values of an atlas to keep.
    threshold : float, optional
        Keep the voxels above this value.
    volume : int, optional
        Which volume of a 4-D atlas, counting from 0.
    like : path, glob, image, Mask or Subject, optional
        Move the mask to the grid of these data, by nearest neighbour. Both must already be in
        the same space: this does not register them.
    xform : {"sform", "qform"}, optional
        Which places the voxels, where a NIfTI header has both and they disagree.
    """
    if label is not None and threshold is not None:
        raise InputError("Give either label or threshold, not both.")
    source = one_mask(source)
    name = file_name(source, "The mask")
    if isinstance(source, Mask):
        if any(choice is not None for choice in (label, threshold, volume)):
            raise InputError("A Mask has no labels or values to choose by. Give the atlas itself.")
        mask = source
    else:
        image = open_image(source, xform)
        if volume is not None and check_count("volume", volume) >= (*image.shape, 1)[3]:
            raise InputError(f"{name} is shaped {image.shape}, so it has no volume {volume}.")
        values = read_volume(image, volume)
        if label is not None:
            values = _labelled(values, label, name)
        elif threshold is not None:
            values = _above(values, threshold, name)
        mask = replace(as_mask(values, Grid(values.shape, image.affine), name), seen=seen_by(image))
    if like is not None:
        mask = resampled(mask, _grid_of(like, xform), name)
    inform(f"{name}: chose {mask!r}.")
    options = {"label": label, "threshold": threshold, "volume": volume, "xform": xform}
    like = "<Subject>" if isinstance(like, Subject) else like
    return replace(mask, created=record("load_mask", source=source, like=like, **options))


def one_mask(source: Any) -> Any:
    """Return the only mask that a path, glob or list names."""
    found = expand_images(source, "mask")
    if len(found) > 1:
        raise InputError(
            f"mask matches {len(found)} files: {listed(map(file_name, found), 4)}. Give one, or "
            "combine them with mvpa.mask_union or mvpa.mask_intersection."
        )
    return found[0]


def _labelled(values: Array, label: Any, name: str) -> Array:
    wanted = np.ravel(list(label) if isinstance(label, set) else label)
    if wanted.dtype.kind not in "iuf" or not len(wanted):
        raise InputError(f"label must be a number of the atlas, or a list of them, not {label!r}.")
    whole = np.rint(values)
    # A scale factor in the header leaves labels a little off their whole numbers.
    if np.abs(values - whole).max() > 0.05:
        raise InputError(
            f"{name} holds fractions, like a probability map or an interpolated atlas. Use "
            "threshold=, or the atlas as it was before interpolation."
        )
    present = np.unique(whole).astype(int)
    if len(absent := np.setdiff1d(wanted, present)):
        raise InputError(f"{name} has no label {listed(absent)}, only {listed(present, 60)}.")
    return np.isin(whole, wanted)


def _above(values: Array, threshold: object, name: str) -> Array:
    if not isinstance(threshold, Real):
        raise InputError(f"threshold must be a number, not {threshold!r}.")
    inside: Array = values > float(threshold)
    if not inside.any():
        raise InputError(
            f"{name} is empty above the threshold {threshold}: its greatest value is "
            f"{values.max():g}."
        )
    return inside


def _grid_of(like: Any, xform: str | None) -> Grid:
    if isinstance(like, Subject):
        like = next((p.mask for p in like.patterns.values() if p.mask is not None), None)
        if like is None:
            raise InputError("like= is a subject whose features have no place. Give an image.")
    if isinstance(like, Mask):
        return Grid.of(like)
    image = open_image(expand_images(like, "like")[0], xform)
    return Grid(image.shape[:3], image.affine)


def resampled(mask: Mask, grid: Grid, name: str) -> Mask:
    """Return the voxels of `grid` whose centres are nearest to a voxel of the mask."""
    from scipy import ndimage

    # Rounding keeps the solver's last digits from deciding a tie between two voxels.
    to_mask = np.linalg.solve(mask.affine, grid.affine).round(6)
    inside = ndimage.affine_transform(
        mask.data.view(np.uint8), to_mask, output_shape=grid.shape, order=0, mode="grid-constant"
    )
    if not inside.any():
        raise InputError(
            f"{name} does not overlap the data: it covers the centre of none of their voxels. It "
            f"has {Grid.of(mask)}; the data have {grid}. Are they in the same space?"
        )
    return Mask(inside, grid.affine, seen=mask.seen, created=mask.created)


def mask_union(*masks: Any) -> Mask:
    """Return the voxels that are in any of the masks.

    Parameters
    ----------
    *masks : paths, globs, images, Masks, or lists of them
        All on one grid, though their axes may be flipped or swapped.
    """
    return _combined("mask_union", np.logical_or, masks)


def mask_intersection(*masks: Any) -> Mask:
    """Return the voxels that are in all of the masks.

    Parameters
    ----------
    *masks : paths, globs, images, Masks, or lists of them
        All on one grid, though their axes may be flipped or swapped.
    """
    return _combined("mask_intersection", np.logical_and, masks)


def _combined(function: str, operation: np.ufunc, given: tuple[Any, ...]) -> Mask:
    sources = expand_images(given, "masks")
    first = as_mask(sources[0])
    inside, seen = first.data, first.seen
    for number, source in enumerate(sources[1:], start=1):
        mask, name = as_mask(source), file_name(source, f"Mask {number}")
        turned = to_grid(mask.data, mask.affine, Grid.of(first), name, "the first mask")
        inside, seen = operation(inside, turned), tuple(dict.fromkeys(seen + mask.seen))
        if not inside.any():
            raise InputError(f"{name} has no voxel in common with the masks before it.")
    return Mask(inside, first.affine, seen=seen, created=record(function, masks=sources))

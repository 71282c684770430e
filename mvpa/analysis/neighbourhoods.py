"""Neighbourhoods: sparse matrices of centres × features."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from mvpa.runtime.workers import slices
from mvpa.subject.errors import InputError, warn
from mvpa.subject.images import Grid, as_mask
from mvpa.subject.objects import Array, Mask
from mvpa.subject.subject import Subject, named_mask

#: All spheres together may hold this many voxels, at five bytes each.
MOST_MEMBERS = 4 * 10**8


def spheres_of(
    subj: Subject, mask: Mask | None, radius: float, centres: Any
) -> tuple[Any, Mask, list[str]]:
    """Return the spheres about a user's centres, the mask of those centres, and any warning."""
    if mask is None:
        raise InputError(
            "This pattern's features have no place, so there are no spheres. "
            "Give Subject.from_arrays the pattern's own mask=."
        )
    chosen, notes = _centres_in(subj, mask, centres)
    return spheres(mask, radius, chosen), mask.narrowed(chosen), notes


def _centres_in(subj: Subject, mask: Mask, centres: Any) -> tuple[Array, list[str]]:
    """Return the positions, among the mask's voxels, of a user's centres; and any warning."""
    if centres is None:
        return np.arange(mask.n_voxels), []
    if isinstance(centres, list | tuple | np.ndarray) and np.ndim(centres) < 3:
        inside, outside = np.asarray(centres), 0
        if inside.dtype != bool or inside.shape != (mask.n_voxels,):
            raise InputError(
                f"centres must be a mask, or True or False for each of the {mask.n_voxels} voxels; "
                f"not {inside.dtype} values shaped {inside.shape}."
            )
    else:
        region = as_mask(named_mask(subj, centres), Grid.of(mask))
        inside = region.data[mask.data]
        outside = region.n_voxels - int(inside.sum())
    if not inside.any():
        raise InputError("None of the centres is among the pattern's voxels.")
    note = f"{outside:,} of the centres lie outside the pattern's voxels, and are not scored."
    return np.flatnonzero(inside), [warn(note)] if outside else []


def spheres(mask: Mask, radius: float, centres: Array | None = None) -> Any:
    """Return the voxels of the mask that lie within `radius` millimetres of each centre.

    Parameters
    ----------
    mask : Mask
    radius : float
        Measured through the affine, between voxels' midpoints; a voxel at the radius is inside.
    centres : int or bool array, optional
        Which of the mask's voxels are centres; by default all.

    Returns
    -------
    scipy.sparse.csr_array of bool, centres × voxels
        Each row's voxels are in ascending order.
    """
    offsets = _offsets(mask, radius)
    reach = np.abs(offsets).max(axis=0)
    # A margin lets every offset be added to a flat position without leaving the grid.
    inside = np.pad(mask.data, np.c_[reach, reach])
    places = np.flatnonzero(inside)
    numbers = np.full(inside.size, -1, dtype=np.int32)
    numbers[places] = np.arange(len(places))
    steps = offsets @ np.array([inside.shape[1] * inside.shape[2], inside.shape[2], 1])
    middles = places if centres is None else places[centres]
    if len(middles) * min(len(steps), len(places)) > MOST_MEMBERS:
        raise InputError(
            f"A radius of {radius:g} mm puts up to {min(len(steps), len(places)):,} voxels in each "
            f"of {len(middles):,} spheres, which is too many. Give a smaller one, or fewer centres."
        )
    members, sizes = [np.empty(0, np.int32)], [np.zeros(1, np.int32)]
    for part in slices(len(middles), 2**17 // len(steps)):
        found = numbers.take(middles[part, None] + steps)
        kept = found >= 0
        members.append(found[kept])
        sizes.append(kept.sum(axis=1, dtype=np.int32))
    indices, starts = np.concatenate(members), np.concatenate(sizes).cumsum(dtype=np.int32)
    return sparse.csr_array(
        (np.ones(len(indices), dtype=bool), indices, starts), shape=(len(middles), len(places))
    )


def _offsets(mask: Mask, radius: float) -> Array:
    """Return the steps on the grid that stay within the radius, in voxel order."""
    if isinstance(radius, bool) or not isinstance(radius, Real) or not 0 < radius < np.inf:
        raise InputError(f"radius must be a positive number of millimetres, not {radius!r}.")
    axes, shape = mask.affine[:3, :3], np.array(mask.data.shape)
    if not np.isfinite(axes).all() or np.linalg.matrix_rank(axes) < 3:
        raise InputError("The mask's affine gives its voxels no volume, so it has no distances.")
    # Headers hold the affine in float32, which must not decide whether 3 × 3 mm is within 9 mm.
    limit = float(radius) * (1 + 1e-6)
    reach = np.minimum(limit * np.linalg.norm(np.linalg.inv(axes), axis=1), shape - 1).astype(int)
    box = np.indices(2 * reach + 1).reshape(3, -1).T - reach
    offsets = box[np.linalg.norm(box @ axes.T, axis=1) <= limit]
    if len(offsets) == 1:
        size = " × ".join(f"{side:.3g}" for side in np.linalg.norm(axes, axis=0))
        raise InputError(
            f"A radius of {radius:g} mm leaves one voxel in each sphere, since voxels are "
            f"{size} mm. The radius is in millimetres, not voxels."
        )
    return np.asarray(offsets)

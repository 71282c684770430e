"""Smooth a pattern in space."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real

import numpy as np

from mvpa.runtime.workers import each, slices
from mvpa.subject.created import record
from mvpa.subject.errors import InputError
from mvpa.subject.memory import allocate
from mvpa.subject.objects import Array, sealed
from mvpa.subject.subject import Subject, check_subject

#: Positions along an axis that one product makes. Beyond its band, the matrix is all zeros.
_BAND_ROWS = 48


def _blur_along(size: int, sd: float, dtype: np.dtype[np.generic]) -> Callable[[Array], Array]:
    """Return a Gaussian filter, cut off at four SDs, along the middle axis of three."""
    distances, reach = (
        np.abs(np.subtract.outer(np.arange(size), np.arange(size))),
        int(4 * sd + 0.5),
    )
    weights = (np.exp(-0.5 * (distances / sd) ** 2) * (distances <= reach)).astype(dtype)
    parts = slices(size, math.ceil(size / math.ceil(size / _BAND_ROWS)))

    def blur(values: Array) -> Array:
        result = np.empty_like(values)
        for part in parts:
            near = slice(max(0, part.start - reach), part.stop + reach)
            if values.shape[2] == 1:
                np.matmul(values[:, near, 0], weights[near, part], out=result[:, part, 0])
            else:
                np.matmul(weights[part, near], values[:, near], out=result[:, part])
        return result

    return blur


def smooth(subj: Subject, fwhm: float, *, pattern: str | None = None) -> Subject:
    """Replace each voxel by a Gaussian average of its neighbours within the mask.

    The weights are renormalised at the mask's edge, so nothing outside it leaks in or dims it.

    Parameters
    ----------
    subj : Subject
    fwhm : float
        The full width at half maximum, in millimetres.
    pattern : str, optional
        Which pattern, if there are several.
    """
    check_subject(subj)
    name = subj.pattern_name(pattern)
    held = subj.patterns[name]
    if held.mask is None:
        raise InputError("Smoothing needs to know where the features are. Give the pattern a mask.")
    if not (isinstance(fwhm, Real) and 0 < fwhm < np.inf):
        raise InputError(f"fwhm must be a positive number of millimetres, not {fwhm!r}.")
    spans = (np.flatnonzero(held.mask.data.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1)))
    inside = held.mask.data[tuple(slice(span[0], span[-1] + 1) for span in spans)]
    shape, dtype = inside.shape, held.data.dtype
    sds = fwhm / np.sqrt(8 * np.log(2)) / np.linalg.norm(held.mask.affine[:3, :3], axis=0)
    filters = [_blur_along(size, sd, dtype) for size, sd in zip(shape, sds, strict=True)]
    at_once = min(len(held.data), max(1, 2**17 // inside.size))
    # A flat mask of booleans moves whole stretches of voxels, which indices do not.
    marks = np.tile(inside.ravel(), at_once)

    def blur(values: Array) -> Array:
        volumes, own = values, marks[: len(values) * inside.size]
        if has_gaps := values.size < len(own):
            volumes = np.zeros(len(own), dtype)
            volumes[own] = values.ravel()
        for axis, along in enumerate(filters):
            volumes = along(volumes.reshape(-1, shape[axis], math.prod(shape[axis + 1 :])))
        return np.reshape(volumes.ravel()[own] if has_gaps else volumes, values.shape)

    coverage = blur(np.ones_like(held.data[:1]))
    result = allocate(held.data.shape, dtype)

    def fill(part: slice) -> None:
        np.divide(blur(held.data[part]), coverage, out=result[part])

    each(fill, slices(len(result), at_once), result.size)
    created = record("smooth", fwhm=fwhm)
    return subj.updated(
        created, patterns={name: replace(held, data=sealed(result), created=created)}
    )

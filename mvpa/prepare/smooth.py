"""Smooth a pattern in space."""

from dataclasses import replace
from numbers import Real

import numpy as np

from mvpa.runtime.workers import each, slices
from mvpa.subject.created import record
from mvpa.subject.errors import InputError
from mvpa.subject.memory import allocate
from mvpa.subject.objects import Array, sealed
from mvpa.subject.subject import Subject, check_subject


def _blur_matrix(size: int, sd: float, dtype: np.dtype[np.generic]) -> Array:
    """Return a Gaussian along one axis, cut off at four SDs."""
    distances = np.abs(np.subtract.outer(np.arange(size), np.arange(size)))
    weights = np.exp(-0.5 * (distances / sd) ** 2) * (distances <= int(4 * sd + 0.5))
    return np.asarray(weights, dtype=dtype)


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
    box = tuple(slice(axis.min(), axis.max() + 1) for axis in np.nonzero(held.mask.data))
    shape, voxels = held.mask.data[box].shape, np.flatnonzero(held.mask.data[box])
    sds = fwhm / np.sqrt(8 * np.log(2)) / np.linalg.norm(held.mask.affine[:3, :3], axis=0)
    x, y, z = (_blur_matrix(n, sd, held.data.dtype) for n, sd in zip(shape, sds, strict=True))

    sources = np.full(np.prod(shape), len(voxels))
    sources[voxels] = np.arange(len(voxels))

    def blur(values: Array) -> Array:
        # Gathering is quicker than scattering; what lies outside comes from a last column of 0.
        padded = np.pad(values.astype(held.data.dtype, copy=False), ((0, 0), (0, 1)))
        volumes = padded.take(sources, axis=1)
        volumes = y @ (volumes.reshape(-1, shape[2]) @ z).reshape(-1, *shape[1:])
        volumes = x @ volumes.reshape(len(values), shape[0], -1)
        return np.asarray(volumes.reshape(len(values), -1).take(voxels, axis=1))

    coverage = blur(np.ones((1, len(voxels))))
    result = allocate(held.data.shape, held.data.dtype)

    def fill(part: slice) -> None:
        result[part] = blur(held.data[part]) / coverage

    each(fill, slices(len(result), 2**19 // int(np.prod(shape))), result.size)
    created = record("smooth", fwhm=fwhm)
    return subj.updated(
        created, patterns={name: replace(held, data=sealed(result), created=created)}
    )

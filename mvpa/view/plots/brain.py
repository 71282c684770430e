"""Slices of a map."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from nibabel import Nifti1Image, as_closest_canonical
from nibabel.orientations import io_orientation

from mvpa.subject.errors import InputError, check_count, check_option
from mvpa.subject.images import open_image, read_volume
from mvpa.subject.objects import Array, Mask
from mvpa.view.maps import Map, map_of
from mvpa.view.plots import canvas
from mvpa.view.plots.canvas import GREY, INK

_SHADES = 250
_MOST_COLUMNS = 6


def brain(
    source: Any,
    name: str | None = None,
    *,
    significant: bool = False,
    axis: str | None = None,
    cuts: int | Sequence[float] = 6,
    limits: tuple[float, float] | None = None,
    background: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw slices of a map, in its own space, with the subject's left on the left.

    Parameters
    ----------
    source : result with ``to_nifti``, image or path
    name : str, optional
        Which map, as for ``to_nifti``.
    significant : bool
        Colour only the voxels, or clusters, whose corrected p is at most 0.05.
    axis : {"x", "y", "z"}, optional
        By default axial slices, or the plane of a single slice.
    cuts : int or list of millimetres
        So many slices are spread over the map, and one passes through its peak.
    limits : (float, float), optional
        The ends of the colour scale. By default it is centred on chance.
    background : image, path or "mni", optional
        An anatomy in the same space. By default there is only the mask, in grey.
    """
    held = map_of(source, name)
    if significant and held.p is None:
        raise InputError("significant=True needs a result with corrected p; see permutations=.")
    known = np.isfinite(held.values)
    passed = known & (False if held.p is None else held.p <= held.alpha)
    shown = passed if significant else known
    tones = _tones(held, limits)
    # Each voxel gets the number of its shade: 0 is nothing, and 1 is grey.
    shades = np.ones(len(shown))
    levels = np.asarray(tones.norm(held.values[shown].clip(*tones.get_clim())))
    shades[shown] = 2 + np.rint(levels * (_SHADES - 1))
    anatomy, upright = _anatomy(background), _upright(held.mask)
    # Unless it must match an anatomy, a tilted grid is cut along its own slices.
    tilted = anatomy is None and not np.allclose(upright.affine, held.mask.affine, atol=0.01)
    held = replace(held, mask=upright) if anatomy is None else held
    image = _image(held, shades if anatomy is None else shades * shown)
    if axis is not None:
        check_option("axis", axis, ("x", "y", "z"))
    along, places, sides = _cuts(held, image, axis, cuts, passed)
    columns = math.ceil(len(places) / math.ceil(len(places) / _MOST_COLUMNS))
    rows, shape = math.ceil(len(places) / columns), float(np.clip(sides[1] / sides[0], 0.3, 2))
    wide = min(7.9 / columns, 3.4, 2.6 / shape)
    ax = canvas.axes(ax, (wide * columns + 1.0, max(1.7, rows * (wide * shape + 0.3) + 0.1)))
    ax.set_axis_off()
    palette = ListedColormap([(0.82, 0.82, 0.82, 1), *tones.cmap(np.linspace(0, 1, _SHADES))])
    style = {"cmap": palette, "vmin": 0.5, "vmax": _SHADES + 1.5}
    greys = anatomy and Normalize(anatomy.dataobj.min(), anatomy.dataobj.max())
    for number, place in enumerate(places):
        row, column = divmod(number, columns)
        cell = ((column + 0.03) / columns, 1 - (row + 0.86) / rows, 0.94 / columns, 0.86 / rows)
        cut = ax.inset_axes(cell, in_layout=False)
        cut.set_axis_off()
        behind = anatomy and _slice(cut, anatomy, along, place, cmap="gray", norm=greys)
        own = _slice(cut, image, along, place, **style)
        cut.axis(behind or own)
        where = f"{'xyz'[along]} {'≈' if tilted else '='} {round(place):d} mm".replace("-", "−")
        cut.text(0.5, -0.03, where, **_note(cut, "center", "top"))
        if number == 0:
            left, right = "PA" if along == 0 else "LR"
            cut.text(0, -0.03, left, color=GREY, **_note(cut, "left", "top"))
            cut.text(1, -0.03, right, color=GREY, **_note(cut, "right", "top"))
    _scale(ax, held, tones)
    canvas.mark_peeked(ax, getattr(source, "peeked", False))
    return ax


def _note(ax: Axes, across: str, up: str) -> dict[str, Any]:
    return {"transform": ax.transAxes, "ha": across, "va": up, "fontsize": "small"}


def _slice(ax: Axes, image: Any, along: int, place: float, **style: Any) -> Any:
    """Draw a slice of an aligned image, but for its zeros; return its edges in millimetres."""
    sizes, origin = image.affine.diagonal()[:3], image.affine[:3, 3]
    edges = np.c_[origin - sizes / 2, origin + sizes * (np.array(image.shape) - 0.5)]
    left, right, bottom, top = np.delete(edges, along, 0).ravel().tolist()
    if 0 <= (index := round((place - origin[along]) / sizes[along])) < image.shape[along]:
        values = np.ma.masked_equal(np.take(image.dataobj, index, along).T, 0)
        extent = left, right, bottom, top
        ax.imshow(values, origin="lower", extent=extent, interpolation="nearest", **style)
    return left, right, bottom, top


def _aligned(volume: Array, affine: Array, resample: str) -> Any:
    """Return an image whose axes run right, forwards and up. Only a tilted one is resampled."""
    image: Any = as_closest_canonical(Nifti1Image(volume, affine))
    if np.allclose(image.affine[:3, :3], np.diag(image.affine.diagonal()[:3]), atol=1e-4):
        return image
    from nilearn.image import reorder_img

    return reorder_img(image, resample=resample, copy_header=True)


def _upright(mask: Mask) -> Mask:
    """Turn a grid about its middle, so that its axes are the nearest ones of space."""
    affine, (axes, ways) = np.eye(4), io_orientation(mask.affine).T
    affine[:3, :3] = 0
    affine[axes.astype(int), range(3)] = ways * np.linalg.norm(mask.affine[:3, :3], axis=0)
    middle = np.r_[np.argwhere(mask.data).mean(axis=0), 1]
    affine[:3, 3] = ((mask.affine - affine) @ middle)[:3]
    return Mask(mask.data, affine)


def _anatomy(background: Any) -> Any:
    if isinstance(background, str) and background == "mni":
        from nilearn.datasets import load_mni152_template

        background = load_mni152_template(resolution=2)
    if background is None:
        return None
    image = open_image(background)
    volume = read_volume(image, 0).astype(np.float32)
    # Resampling leaves a faint ripple about the head, which would be drawn black.
    volume[np.abs(volume) < 0.02 * np.abs(volume).max()] = 0
    return _aligned(volume, image.affine, "linear")


def _image(held: Map, shades: Array) -> Any:
    """Return the shades on a grid that follows the axes of space, with an empty margin."""
    inside = np.argwhere(held.mask.data)
    corner = inside.min(axis=0) - 1
    volume = np.zeros(inside.max(axis=0) - corner + 2, np.float32)
    volume[*(inside - corner).T] = shades
    affine = held.mask.affine.copy()
    affine[:3, 3] += affine[:3, :3] @ corner
    return _aligned(volume, affine, "nearest")


def _cuts(
    held: Map, image: Any, axis: str | None, cuts: Any, passed: Array
) -> tuple[int, list[float], Array]:
    """Return the axis, the slices' places, and a slice's width and height in millimetres."""
    sizes = image.affine.diagonal()[:3]
    places = held.mask.coordinates
    extent = np.ptp(places, axis=0) + sizes
    flat = int(extent.argmin()) if extent.min() < 0.25 * extent.max() else 2
    along = flat if axis is None else "xyz".index(axis)
    origin, size = image.affine[along, 3], sizes[along]
    slices = np.rint((places[:, along] - origin) / size).astype(int)
    if np.ndim(cuts):
        chosen = np.unique(np.rint((np.asarray(cuts, dtype=float) - origin) / size))
        if not len(chosen) or chosen[0] < slices.min() or chosen[-1] > slices.max():
            ends = places[:, along].min(), places[:, along].max()
            raise InputError(f"cuts must lie in the map, from {ends[0]:g} to {ends[1]:g} mm.")
    else:
        # Each slice stands for a slab, and is the one with that slab's best significant voxel.
        present = np.unique(slices)
        slabs = np.array_split(present, min(check_count("cuts", cuts, 1), len(present)))
        notable, merit = passed.copy(), held.merit
        notable[merit.argmax()] = True
        picks = []
        for slab in slabs:
            own = np.flatnonzero(notable & (slices >= slab[0]) & (slices <= slab[-1]))
            picks.append(slices[own[merit[own].argmax()]] if len(own) else slab[len(slab) // 2])
        chosen = np.array(picks)
    return along, [float(origin + size * i) for i in chosen], np.delete(extent + 2 * sizes, along)


def _dimmed(name: str, shares: Array) -> ListedColormap:
    """Return part of a colour map, with its white made grey so that the brain's edge shows."""
    return ListedColormap(0.94 * matplotlib.colormaps[name](shares)[:, :3])


def _tones(held: Map, limits: tuple[float, float] | None) -> ScalarMappable:
    known = held.values[np.isfinite(held.values)]
    if not len(known):
        raise InputError("The map is undefined at every voxel, so there is nothing to draw.")
    low, high, name = known.min(), known.max(), "viridis_r" if held.way < 0 else "viridis"
    whole = np.linspace(0, 1, 256)
    if held.is_p:
        ends = limits or (min(max(low, 1e-12), 0.01), 1)
        return ScalarMappable(LogNorm(*ends), _dimmed("Reds_r", whole))
    if held.centre is not None and limits is None:
        reach = np.abs(known - held.centre).max() or 1
        # The half of the scale that no voxel reaches is cut off, and the colours stay symmetric.
        ends = min(low, held.centre), max(high, held.centre)
        ends = ends if held.way and low < high else (held.centre - reach, held.centre + reach)
        shares = 0.5 + (np.linspace(ends[0], ends[1], 256) - held.centre) / (2 * reach)
        return ScalarMappable(
            Normalize(*ends), _dimmed("RdBu" if held.way < 0 else "RdBu_r", shares)
        )
    if limits is not None:
        if np.shape(limits) != (2,) or not limits[0] < limits[1]:
            raise InputError(f"limits must be (low, high), not {limits!r}.")
        low, high = limits
        if held.centre == (low + high) / 2:
            return ScalarMappable(Normalize(low, high), _dimmed("RdBu_r", whole))
    return ScalarMappable(Normalize(low - (low == high), high), name)


def _scale(ax: Axes, held: Map, tones: ScalarMappable) -> None:
    label = held.label.replace(" (", "\n(") if len(held.label) > 24 else held.label
    bar = canvas.colour_bar(ax, tones, label)
    bar.ax.tick_params(labelsize="small")
    bar.ax.yaxis.label.set_fontsize("small")
    if (level := held.alpha if held.is_p else held.centre) is not None:
        bar.ax.axhline(level, color=INK, linewidth=0.8)
        bar.ax.set_ylim(tones.get_clim())

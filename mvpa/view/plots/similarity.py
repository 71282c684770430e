"""Plots of representational dissimilarities."""

from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from mvpa.analysis.rsa.matrix import RDM
from mvpa.subject.errors import InputError, listed
from mvpa.view.plots import canvas
from mvpa.view.plots.canvas import BLUE, PLAIN
from mvpa.view.plots.scores import matrix_size

#: Metrics whose values are squared distances already.
_SQUARED = ("crossnobis", "correlation", "cosine")
_MOST_POINTS_NAMED = 100


def rdm(rdm: RDM, *, ax: Axes | None = None) -> Axes:
    """Draw an RDM. The diagonal, and pairs that were left out, are blank."""
    canvas.expect("rdm", rdm, RDM)
    n = len(rdm.conditions)
    ax = canvas.axes(ax, matrix_size(n))
    cells = np.where(np.eye(n, dtype=bool), np.nan, rdm.data)
    tones = matplotlib.colormaps["viridis"].with_extremes(bad="white")
    shown = ax.imshow(cells, cmap=tones, interpolation="nearest")
    ax.spines[:].set_visible(True)
    for side in "xy":
        canvas.name_ticks(ax, side, rdm.conditions, min(canvas.inches(ax)))
    canvas.colour_bar(ax, shown, f"Dissimilarity ({rdm.metric})" if rdm.metric else "Dissimilarity")
    canvas.label(ax, title=rdm.name)
    canvas.mark_peeked(ax, rdm.peeked)
    return ax


def mds(rdm: RDM, groups: Mapping[str, Any] | None = None, *, ax: Axes | None = None) -> Axes:
    """Place an RDM's conditions in a plane, by classical multidimensional scaling.

    Crossnobis, correlation and cosine distances count as squared; others are squared first.

    Parameters
    ----------
    groups : dict from condition to category, optional
        Gives each category a colour and a marker.
    """
    canvas.expect("mds", rdm, RDM)
    if np.isnan(rdm.data).any():
        raise InputError("MDS needs every pair. Leave conditions out with rdm.select(names).")
    kinds = {str(name): kind for name, kind in (groups or {}).items()}
    if kinds and (missing := [name for name in rdm.conditions if name not in kinds]):
        raise InputError(f"groups lacks {listed(missing, 10)}.")
    squared = rdm.data if rdm.metric in _SQUARED else rdm.data * np.abs(rdm.data)
    centred = squared - squared.mean(axis=0) - squared.mean(axis=1)[:, None] + squared.mean()
    variances, directions = np.linalg.eigh(-centred / 2)
    variances, directions = variances[::-1].clip(min=0), directions[:, :-3:-1]
    # The sign of an eigenvector is arbitrary; fix it, so that the plot is the same everywhere.
    directions = directions * np.sign(directions[np.abs(directions).argmax(axis=0), [0, 1]])
    points, n = directions * np.sqrt(variances[:2]), len(rdm.conditions)
    ax = canvas.axes(ax, (4.4, 3.5) if n <= 20 else (7.0, 6.0))
    of, entries = [kinds.get(name) for name in rdm.conditions], []
    distinct = list(dict.fromkeys(of))
    for i, colour in enumerate(canvas.colours(len(distinct)) if kinds else [BLUE]):
        own, marker = [kind == distinct[i] for kind in of], canvas.MARKERS[i % len(canvas.MARKERS)]
        entries.append(
            (
                ax.scatter(points[own, 0], points[own, 1], s=22, color=colour, marker=marker),
                distinct[i],
            )
        )
    ax.margins(0.18 if n <= 20 else 0.08)
    ax.set_aspect("equal", adjustable="datalim")
    if n <= _MOST_POINTS_NAMED:
        _name_points(ax, points, rdm.conditions, 8 if n <= 20 else 6)
    canvas.legend(ax, entries if kinds else [], beside=True)
    shares = 100 * variances[:2] / (variances.sum() or 1)
    x, y = (f"Dimension {i} ({share:.0f}% of the variance)" for i, share in enumerate(shares, 1))
    canvas.label(ax, x, y, rdm.name)
    canvas.mark_peeked(ax, rdm.peeked)
    return ax


def _name_points(ax: Axes, points: Any, names: tuple[str, ...], size: float) -> None:
    """Put each name on the side of its point where it covers least."""
    ax.apply_aspect()
    spots = ax.transData.transform(points) * 72 / ax.figure.dpi
    # Boxes are a midpoint and half a width and height, in points.
    taken = [np.r_[spot, 2.5, 2.5] for spot in spots]
    for point, spot, name in zip(points, spots, map(canvas.short, names), strict=True):
        half = np.array([0.3 * size * len(name), 0.55 * size])
        sides = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1)])
        offsets, boxes = sides * (half + 3.5), np.array(taken)
        gaps = np.abs((spot + offsets)[:, None] - boxes[:, :2])
        offset = offsets[(half + boxes[:, 2:] - gaps).clip(min=0).prod(axis=2).sum(axis=1).argmin()]
        taken.append(np.r_[spot + offset, half])
        place: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "center"}
        ax.annotate(name, point, offset, fontsize=size, **place, **PLAIN)

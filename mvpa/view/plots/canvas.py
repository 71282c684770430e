"""What all plots share: axes, colours, and labels that stay text."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mvpa.subject.errors import InputError

type Size = tuple[float, float]
type Style = dict[str, Any]

# The colours of Okabe and Ito (2008), which colour-blind readers can tell apart.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, "#000000", "#F0E442")
INK, GREY, PALE = "#222222", "#777777", "#C8C8C8"
MARKERS = "osD^vP*X"

#: Keywords under which Matplotlib takes a text as it stands.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST_NAME = 32
_UNMANAGED = ContextVar("unmanaged", default=False)


@contextmanager
def unmanaged() -> Iterator[None]:
    """Make new figures without pyplot, so that none is shown or kept."""
    token = _UNMANAGED.set(True)
    try:
        yield
    finally:
        _UNMANAGED.reset(token)


def axes(ax: Axes | None, size: Size = (4.4, 3.0)) -> Axes:
    """Return the user's axes, or new ones of a size in inches."""
    if ax is None:
        if _UNMANAGED.get():
            ax = Figure(size, layout="constrained").add_subplot()
        else:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise InputError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def expect(plot: str, given: Any, *kinds: type) -> None:
    """Raise unless a plot was given something that it can draw."""
    if not isinstance(given, kinds):
        names = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f"mvpa.plot.{plot} draws {names}, not {type(given).__name__}.")


def label(ax: Axes, x: str | None = None, y: str | None = None, title: str | None = None) -> None:
    """Label axes."""
    if x is not None:
        ax.set_xlabel(x, **PLAIN)
    if y is not None:
        ax.set_ylabel(y, **PLAIN)
    if title is not None:
        ax.set_title(title, loc="left", fontsize="medium", **PLAIN)


def mark_peeked(ax: Axes, peeked: bool) -> None:
    """Brand the plot of a result that test data informed."""
    if peeked:
        ax.set_title("PEEKED", loc="right", fontsize="medium", color=RED, fontweight="bold")


def short(name: object) -> str:
    """Cut the middle out of a name that would crowd out its plot."""
    text, half = " ".join(str(name).split()), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def inches(ax: Axes) -> Size:
    """Return the present width and height of axes."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def name_ticks(ax: Axes, side: str, names: Sequence[object], room: float | None = None) -> None:
    """Name the positions 0, 1, … of an axis, as many as fit in `room` inches."""
    texts, usual = [short(name) for name in names], matplotlib.rcParams["font.size"]
    points = 72 * (room or inches(ax)[side == "y"]) / len(texts)
    size = float(np.clip(0.85 * points, 5, usual))
    step = math.ceil(size / points)
    style: dict[str, Any] = dict(PLAIN, fontsize=size)
    if side == "x" and 0.62 * size * max(map(len, texts)) > points * step:
        slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        style |= slanted if points > 1.6 * size else {"rotation": 90}
    axis = ax.xaxis if side == "x" else ax.yaxis
    axis.set_ticks(range(0, len(texts), step), texts[::step], **style)


def legend(ax: Axes, entries: Sequence[tuple[Any, object]], *, beside: bool = False) -> None:
    """Explain some artists, above the axes or beside them, where no data are hidden."""
    if not entries:
        return
    handles, names = [handle for handle, _ in entries], [short(name) for _, name in entries]
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1)}
    if not beside:
        widths = 0.07 * np.array([len(name) + 6 for name in names])
        fits = widths.sum() < 1.1 * inches(ax)[0]
        columns = len(names) if fits else max(1, int(1.1 * inches(ax)[0] / widths.max()))
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1.01), "ncols": columns}
    # Matplotlib drops a label that starts with an underscore, so the names go in afterwards.
    spacing = {"borderaxespad": 0, "borderpad": 0.1, "handlelength": 1.4, "handletextpad": 0.5}
    place |= spacing | {"columnspacing": 1.2, "frameon": False, "fontsize": "small"}
    box = ax.legend(handles, ["-"] * len(names), **place)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **PLAIN)


def colours(n: int) -> list[Any]:
    """Return a colour for each of `n` things; many get an ordered ramp."""
    if n < len(PALETTE):
        return list(PALETTE[:n])
    return list(PALETTE) if n == len(PALETTE) else list(ramp(n))


def ramp(n: int) -> Any:
    """Return `n` colours in order, from dark to light."""
    return matplotlib.colormaps["viridis"](np.linspace(0, 0.9, n))


def colour_bar(ax: Axes, shown: Any, text: str, **options: Any) -> Any:
    """Put a scale beside axes, as tall as they are."""
    gap, width = (size / inches(ax)[0] for size in (0.1, 0.12))
    bar = ax.figure.colorbar(shown, cax=ax.inset_axes((1 + gap, 0, width, 1)), **options)
    bar.set_label(text, **PLAIN)
    bar.outline.set_linewidth(0.5)
    return bar


def reference(ax: Axes, level: float | None, side: str = "y") -> list[tuple[Any, str]]:
    """Draw the chance level, if there is one, and return its entry for a legend."""
    if level is None or np.isnan(level):
        return []
    line = ax.axhline if side == "y" else ax.axvline
    return [(line(level, color=GREY, linestyle="--", linewidth=1, zorder=1.5), "Chance")]

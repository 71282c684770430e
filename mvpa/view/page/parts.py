"""Tables and figures, ready for the page."""

import base64
import io
import threading
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from mvpa.view.phrases import axis_label, capital, number, p_text

_MOST_ROWS = 120
_MOST_ROWS_OPEN = 24
_DPI = 160
_HEADINGS = {
    "p": "p",
    "p_corrected": "Corrected p",
    "p_fdr": "FDR-adjusted p",
    "p_majority": "p for a majority",
    "t": "t",
    "n_voxels": "Voxels",
    "n_train": "Trained on",
    "n_test": "Tested on",
    "n_features": "Features",
    "null_low": "Null, 2.5%",
    "null_high": "Null, 97.5%",
    "perfmet": "Measure",
}
_OWN_WORDS = (
    "analysis baseline chance condition difference family first fold high low mean measure model "
    "name prevalence region score second space worst"
)
# Matplotlib's settings and its parser of text are shared by all threads.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Table:
    """Rows of text; `numeric` says which columns to align as numbers."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    left_out: int
    folded: bool


@dataclass(frozen=True)
class Picture:
    """A PNG in base 64, and its size in CSS pixels."""

    caption: str
    png: str
    width: int
    height: int


def table(caption: str, frame: Any, *, folded: bool = False) -> Table:
    """Format the head of a pandas table; a long or `folded` one opens on a click."""
    names = [str(name) for name in frame.columns]
    rows = [
        [_cell(name, value) for name, value in zip(names, row, strict=True)]
        for row in frame.head(_MOST_ROWS).itertuples(index=False, name=None)
    ]
    header = [
        _HEADINGS.get(name) or (capital(name) if name in _OWN_WORDS.split() else name)
        for name in names
    ]
    numeric = [dtype.kind in "iuf" for dtype in frame.dtypes]
    return Table(
        caption,
        header,
        rows,
        numeric,
        len(frame) - len(rows),
        folded or len(rows) > _MOST_ROWS_OPEN,
    )


def _cell(column: str, value: Any) -> str:
    if column == "perfmet":
        return axis_label(value)
    if value is None or isinstance(value, bool) or not isinstance(value, Real):
        return "" if value is None else str(value)
    if isinstance(value, Integral):
        return f"{value:,}".replace("-", "−")
    if np.isnan(float(value)):
        return "–"
    return p_text(value) if column == "p" or column.startswith("p_") else number(value)


def picture(caption: str, plot: Callable[..., Any], *arguments: Any, **options: Any) -> Picture:
    """Draw one of `mvpa.plot`'s plots at its own size, without pyplot or the user's style."""
    import matplotlib.style
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    from mvpa.view.plots.canvas import unmanaged

    with _DRAWING, matplotlib.style.context(["default", {"font.size": 9}]), unmanaged():
        figure, file = plot(*arguments, **options).figure, io.BytesIO()
        figure.set_dpi(_DPI)
        # Unlike savefig, this draws the figure once; and a PNG without alpha is quicker to pack.
        (sheet := FigureCanvasAgg(figure)).draw()  # type: ignore[no-untyped-call]
        Image.fromarray(np.asarray(sheet.buffer_rgba())).convert("RGB").save(file, "png")  # type: ignore[no-untyped-call]
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return Picture(caption, base64.b64encode(file.getvalue()).decode(), width, height)

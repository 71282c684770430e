"""Plots of one cross-validation: scores, confusion, the null and tuning."""

from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mvpa.analysis.group.results import SignFlipResults
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array
from mvpa.validation.fit import Fitted
from mvpa.validation.results import Iteration, Results
from mvpa.view.phrases import axis_label, measure, number, p_text
from mvpa.view.plots import canvas
from mvpa.view.plots.canvas import BLUE, INK, PALE, RED

_MOST_FOLDS_APART = 60
_MOST_CELLS_WRITTEN = 12
_MOST_CURVES = 40


def _perfmet(results: Results, name: str | None) -> str:
    name = next(iter(results.total_perfs)) if name is None else name
    check_option("perfmet", name, results.total_perfs)
    return name


def histogram(ax: Axes, values: Array, colour: str) -> Any:
    """Draw a histogram whose bins, for scores that come in steps, hold equally many steps."""
    values = values[np.isfinite(values)].astype(np.float64)
    distinct, wanted = np.unique(values.round(6)), int(np.clip(2 * len(values) ** 0.5, 5, 40))
    edges = np.histogram_bin_edges(values, wanted)
    if len(distinct) == 1:
        edges = distinct[0] + np.array([-0.01, 0.01]) * (abs(distinct[0]) or 1)
    elif 1 < len(distinct) < len(values):
        gaps = np.diff(distinct)
        if np.allclose(gaps / gaps.min(), np.rint(gaps / gaps.min()), atol=0.02):
            steps = np.rint(gaps / gaps.min()).sum()
            step, each = np.ptp(distinct) / steps, np.ceil(steps / wanted)
            if steps < 5:
                # A few possible scores get narrow bars, which claim no values between them.
                step /= np.ceil(12 / steps)
                steps = np.rint(np.ptp(distinct) / step)
            edges = distinct[0] + step * (each * np.arange(steps // each + 2) - 0.5)
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax.stairs(np.histogram(values, edges)[0], edges, fill=True, color=colour)


def scores(results: Results, perfmet: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each fold's score, with the total and chance; over 60 folds make a histogram."""
    canvas.expect("scores", results, Results)
    name, ax = _perfmet(results, perfmet), canvas.axes(ax)
    each = np.array([fold.perfmets[name]["perf"] for fold in results.iterations], dtype=float)
    total, apart = results.total_perfs[name], len(each) <= _MOST_FOLDS_APART
    if apart:
        ax.plot(each, "o", color=BLUE, markersize=5 if len(each) < 30 else 3.5, zorder=3)
        ax.set_xlim(-0.6, len(each) - 0.4)
        ax.xaxis.set_major_locator(
            MaxNLocator(12, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        )
        canvas.label(ax, "Fold", axis_label(name))
    else:
        histogram(ax, each, BLUE)
        canvas.label(ax, axis_label(name), "Number of folds")
    line = (ax.axhline if apart else ax.axvline)(total, color=RED, linewidth=1.5)
    chance = canvas.reference(ax, results.chances[name], "y" if apart else "x")
    canvas.legend(ax, [(line, f"All folds, {number(total)}"), *chance])
    canvas.mark_peeked(ax, results.peeked)
    return ax


def matrix_size(n: int) -> tuple[float, float]:
    """Return the inches that a square matrix of `n` named rows needs."""
    side = float(np.clip(2.9 + 0.075 * n, 3.2, 7.4))
    return side + 0.9, side


def confusion(results: Results, *, counts: bool = False, ax: Axes | None = None) -> Axes:
    """Draw the share of each true condition's test samples that got each guess, or the `counts`."""
    canvas.expect("confusion", results, Results)
    if results.confusion is None:
        raise InputError("Only a classification of categories has a confusion matrix.")
    n, totals = len(results.confusion), results.confusion.sum(axis=1, keepdims=True)
    cells = (
        results.confusion if counts else 100 * results.confusion / np.where(totals, totals, np.nan)
    )
    ax, top = canvas.axes(ax, matrix_size(n)), cells.max() if counts else 100
    shown = ax.imshow(cells, cmap="Blues", vmin=0, vmax=top, interpolation="nearest")
    ax.spines[:].set_visible(True)
    if n <= _MOST_CELLS_WRITTEN:
        style: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False}
        style["fontsize"] = "small" if n > 4 else "medium"
        for row, column in np.argwhere(np.isfinite(cells)):
            value = cells[row, column]
            ax.text(column, row, f"{value:.0f}", color="w" if value > 0.6 * top else INK, **style)
    for side in "xy":
        canvas.name_ticks(ax, side, results.conditions, min(canvas.inches(ax)))
    canvas.colour_bar(ax, shown, "Test samples" if counts else "Share of the true condition (%)")
    canvas.label(ax, "Guess", "True condition")
    canvas.mark_peeked(ax, results.peeked)
    return ax


def _null_of(results: Any, perfmet: str | None) -> tuple[Array | None, float, Any, str]:
    """Return the null, the observed statistic, its p and its name."""
    if isinstance(results, Results):
        name = _perfmet(results, perfmet)
        observed = results.total_perfs[name]
        return results.nulls.get(name), observed, results.ps.get(name), axis_label(name)
    if isinstance(results, SearchlightResults):
        check_option("perfmet", perfmet or results.perfmet, [results.perfmet])
        best = (np.fmax if results.greater_is_better else np.fmin).reduce(results.scores)
        p = None if results.p_corrected is None else np.fmin.reduce(results.p_corrected)
        return results.null_best, best, p, f"Best sphere's {measure(results.perfmet)}"
    if results.correction != "max":
        raise InputError('The null of a group test is drawn for correction="max" alone.')
    t = results.t if results.greater_is_better else -results.t
    best = (np.abs(t) if results.alternative == "two-sided" else t).max()
    return results.null, best, results.p_corrected.min(), "Greatest t"


def null(results: Any, perfmet: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the scores of the scrambles, and the observed score.

    For a searchlight or a group's sign-flip test, each is the best of its whole map.
    """
    canvas.expect("null", results, Results, SearchlightResults, SignFlipResults)
    scrambled, observed, p, name = _null_of(results, perfmet)
    if scrambled is None:
        raise InputError("There is no null. Run the analysis with permutations=, such as 1000.")
    ax = canvas.axes(ax)
    bars = histogram(ax, scrambled, "#A5A5A5")
    line = ax.axvline(observed, color=RED, linewidth=2)
    seen = f"Observed {number(observed)}" + ("" if results.peeked else f", p = {p_text(p)}")
    canvas.legend(ax, [(bars, "Null"), (line, seen)])
    canvas.label(ax, name, f"Permutations (of {len(scrambled):,})")
    canvas.mark_peeked(ax, results.peeked)
    return ax


def tuning(results: Any, setting: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the inner score of each value that tuning tried, for up to 40 folds.

    Parameters
    ----------
    results : Results, Iteration or Fitted
    setting : str, optional
        By default the first that was tuned.
    """
    canvas.expect("tuning", results, Results, Iteration, Fitted)
    every = results.iterations if isinstance(results, Results) else [results]
    if not every[0].curves:
        raise InputError("Nothing was tuned. Give a setting as mvpa.Tune().")
    setting = next(iter(every[0].curves)) if setting is None else setting
    check_option("tuned setting", setting, every[0].curves)
    shown, ax = every[:: -(-len(every) // _MOST_CURVES)], canvas.axes(ax)
    tried = [value for fold in shown for value in fold.curves[setting].values]
    numeric = all(isinstance(v, Real) and np.isfinite(float(v)) for v in tried)
    # Banded ridge tries rows of penalties, one for each space.
    rows = all(np.ndim(v) == 1 and np.asarray(v).dtype.kind == "f" and min(v) > 0 for v in tried)
    picks = []
    for fold in shown:
        curve, chosen = fold.curves[setting], fold.tuned[setting]
        x = np.array(curve.values, dtype=float) if numeric else np.arange(len(curve.values))
        if rows:
            x = np.exp(np.log(np.array(curve.values, dtype=float)).mean(axis=1))
        order, colour = np.argsort(x), PALE if len(shown) > 1 else BLUE
        (line,) = ax.plot(
            x[order], curve.scores[order], "." if rows else "-", color=colour, lw=1, ms=3
        )
        hits = [i for i, value in enumerate(curve.values) if np.array_equal(value, chosen)]
        picks += [(x[i], curve.scores[i]) for i in hits[:1]]
    which = "Each fold" if len(shown) == len(every) else f"{len(shown)} of {len(every):,} folds"
    entries = [(line, which)] * (len(shown) > 1)
    if picks:
        entries.append((ax.plot(*np.transpose(picks), "o", color=RED, markersize=4)[0], "Chosen"))
    name = setting
    if rows or (numeric and min(tried) > 0 and max(tried) > 20 * min(tried)):
        name += " (geometric mean)" * rows
        ax.set_xscale("log")
        ax.minorticks_off()
    elif not numeric and any(np.ndim(value) for value in tried):
        name = f"{setting} (number of the candidate)"
    elif not numeric:
        canvas.name_ticks(ax, "x", shown[0].curves[setting].values)
    canvas.legend(ax, entries)
    singly = np.ndim(shown[0].tuned[setting]) > np.ndim(tried[0])
    canvas.label(
        ax, name, "Inner score, over all outputs" if singly else "Score in the inner folds"
    )
    return ax

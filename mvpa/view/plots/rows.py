"""Plots that compare scores in rows: regions, groups, controls and feature spaces."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from mvpa.analysis.controls import Controls
from mvpa.analysis.encoding.comparison import SpaceComparison
from mvpa.analysis.group.results import BootstrapResults, GroupResults
from mvpa.analysis.regions import RegionResults
from mvpa.analysis.rsa.compare import Comparison, NoiseCeiling
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array
from mvpa.view.maps import is_paired
from mvpa.view.phrases import ALPHA, axis_label, p_text
from mvpa.view.plots import canvas
from mvpa.view.plots.canvas import BLUE, GREY, INK, PALE, PLAIN

_MOST_ROWS_WRITTEN = 40


def named_rows(ax: Axes | None, names: Sequence[object], each: float = 0.3) -> Axes:
    """Return axes with a row for each name, from the top."""
    wide = 4.2 + 0.06 * max(len(canvas.short(name)) for name in names)
    ax = canvas.axes(ax, (wide, min(1.1 + each * len(names), 9.0)))
    ax.set_ylim(len(names) - 0.4, -0.6)
    canvas.name_ticks(ax, "y", names)
    return ax


def _write_p(ax: Axes, p: Any, heading: str, alpha: float = ALPHA) -> None:
    """Put each row's p in the right margin; with many rows, star the significant ones."""
    place: dict[str, Any] = {"transform": ax.get_yaxis_transform(), "fontsize": "small", **PLAIN}
    few = len(p) <= _MOST_ROWS_WRITTEN
    ax.text(
        1.03,
        -0.6,
        heading if few else f"\N{ASTERISK OPERATOR} {heading} ≤ {alpha:g}",
        va="bottom",
        **place,
    )
    for row, value in enumerate(p):
        if value <= alpha or (few and not np.isnan(value)):
            weight = "bold" if value <= alpha else "normal"
            ax.text(
                1.03,
                row,
                p_text(value) if few else "\N{ASTERISK OPERATOR}",
                va="center",
                weight=weight,
                **place,
            )


def _against_nulls(ax: Axes, scores: Any, null: Array | None) -> list[tuple[Any, str]]:
    rows, size = np.arange(len(scores)), float(np.clip(160 / len(scores), 2.5, 6))
    entries = [(ax.plot(scores, rows, "o", color=BLUE, markersize=size, zorder=3)[0], "Observed")]
    if null is None:
        return entries
    low, high = np.ma.masked_invalid(np.percentile(null, [2.5, 97.5], axis=0))
    bars = ax.hlines(rows, low, high, color=PALE, linewidth=1.3 * size, zorder=1)
    return [*entries, (bars, "95% of the null")]


def _subjects(ax: Axes, scores: Array, rows: Array, width: float, colour: Any = GREY) -> Any:
    """Draw subjects × rows as points; each subject keeps one place in every row."""
    y = rows + np.linspace(-width, width, len(scores) + 2)[1:-1, None]
    size = 11 if scores.size < 400 else 4
    return ax.scatter(scores, y, s=size, color=colour, alpha=0.55, linewidths=0, zorder=2)


def regions(
    results: RegionResults | GroupResults | Comparison,
    *,
    ceiling: NoiseCeiling | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a score for each region or model RDM, with its null and its corrected p.

    A group's results show each subject, and the mean with its standard error or interval.

    Parameters
    ----------
    results : RegionResults, rsa.Comparison, or a group's results of either
    ceiling : rsa.NoiseCeiling, optional
    """
    canvas.expect("regions", results, RegionResults, GroupResults, Comparison)
    paired = isinstance(results, GroupResults) and is_paired(results)
    if isinstance(results, GroupResults):
        if results.mask is not None:
            raise InputError("These results are maps. Draw them with mvpa.plot.brain.")
        each, rows = results.subject_scores, np.arange(len(results.scores))
        names = ["Group"] if results.names == (results.perfmet,) else results.names
        ax = named_rows(ax, names or list(rows), 0.4 if len(rows) < 12 else 0.2)
        error = each.std(axis=0, ddof=1) / np.sqrt(len(each))
        low, high, name = results.scores - error, results.scores + error, "Mean ± SE"
        if isinstance(results, BootstrapResults):
            low, high, name = results.low, results.high, f"Mean, {100 * results.confidence:g}% CI"
        ax.hlines(rows, low, high, color=BLUE, linewidth=1.8, zorder=3)
        (means,) = ax.plot(results.scores, rows, "D", color=BLUE, markersize=4.5, zorder=3)
        entries = [(_subjects(ax, each, rows, 0.35), "Subjects"), (means, name)]
    else:
        ax = named_rows(ax, results.names)
        entries = _against_nulls(ax, results.scores, results.null)
    level = canvas.reference(ax, 0 if paired else getattr(results, "chance", None), "x")
    entries += [] if paired else level
    if ceiling is not None:
        band = ax.axvspan(ceiling.lower, ceiling.upper, color=canvas.ORANGE, alpha=0.3, linewidth=0)
        entries.append((band, "Noise ceiling"))
    if (p := getattr(results, "p_corrected", None)) is not None and not results.peeked:
        _write_p(ax, p, "Corr. p" if len(p) > 1 else "p", getattr(results, "alpha", ALPHA))
    canvas.legend(ax, entries)
    canvas.label(ax, axis_label(results.perfmet, paired=paired))
    canvas.mark_peeked(ax, results.peeked)
    return ax


def controls(controls: Controls, *, ax: Axes | None = None) -> Axes:
    """Draw an analysis and its controls, each against its own scrambles."""
    canvas.expect("controls", controls, Controls)
    real, frame = controls.results, controls.to_frame()
    ax = named_rows(ax, [name.capitalize() for name in frame.analysis])
    rows = np.arange(len(frame))
    bars = ax.hlines(rows, frame.null_low, frame.null_high, color=PALE, linewidth=8, zorder=1)
    ax.plot(frame.score[:1], rows[:1], "o", color=BLUE, zorder=3)
    ax.plot(frame.score[1:], rows[1:], "s", color=INK, markersize=4.5, zorder=3)
    if not real.peeked:
        _write_p(ax, frame.p, "p")
    canvas.legend(ax, [(bars, "95% of the null"), *canvas.reference(ax, real.chance, "x")])
    canvas.label(ax, axis_label(next(iter(real.total_perfs))))
    canvas.mark_peeked(ax, real.peeked)
    return ax


def spaces(comparison: SpaceComparison, measure: str = "r2", *, ax: Axes | None = None) -> Axes:
    """Draw each feature space's score in each region and condition.

    Points are subjects, and bars the 95% intervals of their mean. `measure` is ``"r2"`` or
    ``"n_positive"``.
    """
    canvas.expect("spaces", comparison, SpaceComparison)
    check_option("measure", measure, ("r2", "n_positive"))
    summary = comparison.summary[comparison.summary.measure == measure]
    places = list(dict.fromkeys(zip(summary.region, summary.condition, strict=True)))
    several, n = summary.condition.nunique() > 1, len(comparison.families)
    names = [f"{region}, {condition}" if several else region for region, condition in places]
    ax, entries = named_rows(ax, names, 0.25 + 0.18 * n), []
    rows, lane = np.arange(len(places)), 0.75 / n
    by = ["space", "region", "condition"]
    means = summary.set_index(by)
    each = comparison.table.set_index([*by, "subject"])[measure].unstack()
    for i, (space, colour) in enumerate(zip(comparison.families, canvas.colours(n), strict=True)):
        keys, y = [(space, *place) for place in places], rows + lane * (i - (n - 1) / 2)
        own, marker = means.loc[keys], canvas.MARKERS[i % len(canvas.MARKERS)]
        _subjects(ax, each.loc[keys].to_numpy(float).T, y, lane / 2.5, colour).set_alpha(0.35)
        ax.hlines(y, own.low, own.high, color=colour, linewidth=1.8, zorder=3)
        (dots,) = ax.plot(own["mean"], y, marker, color=colour, mec="white", mew=0.5, zorder=4)
        entries.append((dots, space))
    canvas.reference(ax, 0, "x")
    canvas.legend(ax, entries, beside=n > 4)
    canvas.label(ax, "Held-out R², mean of voxels" if measure == "r2" else "Voxels with R² above 0")
    return ax

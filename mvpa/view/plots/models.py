"""Plots of what models learnt: GLM filters, and fits to responses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from mvpa.analysis.glm import FilterPath, Filters, LikelihoodPath
from mvpa.analysis.template.comparison import Comparison
from mvpa.subject.errors import InputError, check_option
from mvpa.view.phrases import axis_label, number
from mvpa.view.plots import canvas
from mvpa.view.plots.canvas import BLUE, GREY, INK, ORANGE, PALE, RED
from mvpa.view.plots.rows import named_rows


def _check_position(what: str, given: Any, n: int) -> None:
    if given not in range(n):
        raise InputError(f"{what} must be from 0 to {n - 1}, not {given!r}.")


def filters(
    source: Filters | FilterPath,
    group: str | None = None,
    *,
    cell: int = 0,
    bin_width: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a GLM's filters with ± 2 posterior SD, or one filter at each strength of its prior.

    Parameters
    ----------
    source : what `mvpa.glm.filters` or `mvpa.glm.filter_path` returns
    group : str, optional
        By default the first. More than eight filters make a heat map.
    cell : int
    bin_width : float, optional
        Seconds; without it lags are counted in bins. They count from the group's first lag.
    """
    canvas.expect("filters", source, Filters, FilterPath)
    group = next(iter(source.weights)) if group is None else group
    check_option("group", group, source.weights)
    _check_position("cell", cell, source.weights[group].shape[-1])
    weights, ax, step = source.weights[group][..., cell], canvas.axes(ax), bin_width or 1
    lags, curves = step * np.arange(weights.shape[-1]), weights.reshape(-1, weights.shape[-1])
    dots: canvas.Style = {"marker": "o", "markersize": 3} if len(lags) < 12 else {}
    y = "Weight (a.u.)"
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=not bin_width, steps=[1, 2, 5, 10]))
    if isinstance(source, FilterPath):
        strengths = source.strengths
        scale = (LogNorm if strengths.min() > 0 else Normalize)(strengths.min(), strengths.max())
        tones = ScalarMappable(scale, ListedColormap(canvas.ramp(256)))
        for colour, each in zip(tones.to_rgba(strengths), weights, strict=True):
            ax.plot(lags, np.atleast_2d(each).T, color=colour, linewidth=1.2, **dots)
        canvas.colour_bar(ax, tones, "Strength of the prior")
    elif len(curves) > len(canvas.PALETTE):
        top = np.abs(curves).max()
        extent = (-step / 2, lags[-1] + step / 2, len(curves) - 0.5, -0.5)
        shown = ax.imshow(curves, "RdBu_r", vmin=-top, vmax=top, aspect="auto", extent=extent)
        canvas.colour_bar(ax, shown, y)
        y = "Filter"
    else:
        errors, entries = 2 * source.errors[group][..., cell].reshape(curves.shape), []
        for i, (curve, error) in enumerate(zip(curves, errors, strict=True)):
            colour = canvas.PALETTE[i]
            band = ax.fill_between(
                lags, curve - error, curve + error, color=colour, alpha=0.22, lw=0
            )
            (line,) = ax.plot(lags, curve, color=colour, **dots)
            entries.append(((line, band), f"Filter {i}" if len(curves) > 1 else "± 2 posterior SD"))
        canvas.legend(ax, entries, beside=len(curves) > 1)
    if y != "Filter":
        ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    named = "" if group == "weights" else f"{canvas.short(group)}: "
    canvas.label(ax, f"{named}Lag ({'s' if bin_width else 'bins'})", y)
    return ax


def likelihood(path: LikelihoodPath, *, cell: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw a GLM's training and held-out log-likelihood by strength, of one cell or their mean."""
    canvas.expect("likelihood", path, LikelihoodPath)
    if cell is not None:
        _check_position("cell", cell, path.training.shape[1])
    ax, order, entries = canvas.axes(ax), np.argsort(path.strengths), []
    curves = ("Training", path.training, "s--", GREY), ("Held out", path.held_out, "o-", BLUE)
    for name, values, style, colour in curves:
        y = values.mean(axis=1) if cell is None else values[:, cell]
        (line,) = ax.plot(path.strengths[order], y[order], style, color=colour, markersize=4)
        entries.append((line, name))
    if path.strengths.min() > 0:
        ax.set_xscale("log")
        ax.minorticks_off()
    elif path.strengths.max() > 0:
        ax.set_xscale("symlog", linthresh=path.strengths[path.strengths > 0].min())
    canvas.legend(ax, entries)
    canvas.label(ax, "Strength of the prior", axis_label("log_likelihood"))
    return ax


def fits(
    comparison: Comparison,
    models: str | Sequence[str] | None = None,
    *,
    region: int = 0,
    held_out: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw one region's responses with their standard errors, and models' predictions.

    Parameters
    ----------
    comparison : what `mvpa.template.compare` returns
    models : name or list of names, optional
        By default the region's best.
    held_out : bool
        If false, the fits to all stimuli are drawn, which flatter the models.
    """
    canvas.expect("fits", comparison, Comparison)
    _check_position("region", region, comparison.responses.shape[1])
    scores = {name: each[region] for name, each in comparison.scores.items()}
    if models is None:
        models = max(scores, key=lambda name: np.nan_to_num(scores[name], nan=-np.inf))
    names = [models] if isinstance(models, str) else list(models)
    for name in names:
        check_option("model", name, scores)
    ax, responses = canvas.axes(ax, (7.5, 2.8)), comparison.responses[:, region]
    x, errors = np.arange(len(responses)), comparison.standard_errors
    errors = None if errors is None else errors[:, region]
    bars = ax.bar(x, responses, yerr=errors, color=PALE, error_kw={"lw": 0.8, "ecolor": INK})
    entries: list[tuple[Any, str]] = [(bars, "Response" if errors is None else "Response ± SE")]
    predicted, tones = comparison.predictions if held_out else comparison.fits, [RED, BLUE]
    tones = tones if len(names) <= 2 else canvas.colours(len(names))
    for i, name in enumerate(names):
        style = f"{canvas.MARKERS[i % len(canvas.MARKERS)]}-"
        (line,) = ax.plot(x, predicted[name][:, region], style, color=tones[i], ms=3.5, lw=1)
        entries.append((line, name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set_xlim(-0.7, len(x) - 0.3)
    canvas.legend(ax, entries, beside=len(names) > 3)
    kind = "held-out predictions" if held_out else "fits to all stimuli"
    canvas.label(ax, f"Stimulus ({kind})", "Response (units of the data)")
    return ax


def models(comparison: Comparison, *, region: int = 0, ax: Axes | None = None) -> Axes:
    """Draw each model's held-out R² about zero in one region, beneath the noise ceiling."""
    canvas.expect("models", comparison, Comparison)
    _check_position("region", region, comparison.responses.shape[1])
    ax = named_rows(ax, list(comparison.scores), 0.22)
    scores = [each[region] for each in comparison.scores.values()]
    ax.barh(range(len(scores)), scores, height=0.7, color=BLUE)
    if comparison.ceilings is not None:
        ceiling = comparison.ceilings[region]
        line = ax.axvline(ceiling, color=ORANGE, linewidth=2)
        canvas.legend(ax, [(line, f"Noise ceiling, {number(ceiling)}")])
    canvas.label(ax, "Held-out R² about zero")
    return ax

"""Plots along the samples: the design, the folds, the acts and the timing."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from mvpa.prepare.event_locked import EventLocked
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject
from mvpa.validation.design import Design
from mvpa.validation.results import Results
from mvpa.validation.splits import TEST, TRAIN, as_folds
from mvpa.view.plots import canvas
from mvpa.view.plots.canvas import BLUE, GREY, INK, ORANGE, RED, SKY

_MOST_RUN_LINES = 60
_MOST_TRACES = 8


def _tall(rows: int) -> float:
    return float(np.clip(1.0 + 0.17 * rows, 1.7, 6.5))


def _strip(ax: Axes, rows: Array, step: float = 1, **style: Any) -> Any:
    """Draw rows × samples; rows are numbered downwards from 0."""
    extent = (-step / 2, step * (rows.shape[1] - 0.5), len(rows) - 0.5, -0.5)
    # Where cells are finer than pixels their colours are averaged, so that none is dropped.
    fine = rows.shape[1] > 2000 or len(rows) > 250
    style |= {"interpolation": "antialiased" if fine else "nearest", "interpolation_stage": "rgba"}
    return ax.imshow(rows, aspect="auto", extent=extent, **style)


def design(subj: Subject, *, regressors: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a subject's regressors over its samples, with the runs and the censored samples.

    Continuous regressors are each scaled by their greatest absolute value.
    """
    canvas.expect("design", subj, Subject)
    held = subj.regressors[subj.regressors_name(regressors)]
    rows = held.data.reshape(*held.data.shape[:2], -1).mean(axis=2).T
    ax, step = canvas.axes(ax, (7.5, _tall(len(rows)) + 0.2)), subj.tr or 1
    if held.categorical:
        _strip(ax, rows, step, cmap=ListedColormap(["white", BLUE]), vmin=0, vmax=1)
    else:
        largest = np.abs(rows).max(axis=1, keepdims=True)
        shown = _strip(
            ax, rows / np.where(largest, largest, 1), step, cmap="RdBu_r", vmin=-1, vmax=1
        )
        canvas.colour_bar(ax, shown, "Value (scaled)", ticks=[-1, 0, 1])
    entries: list[tuple[Any, str]] = []
    across: canvas.Style = {"ymin": 0, "transform": ax.get_xaxis_transform()}
    if 0 < len(edges := np.flatnonzero(np.diff(subj.runs))) <= _MOST_RUN_LINES:
        lines = ax.vlines(step * (edges + 0.5), ymax=1, color=INK, linewidth=0.6, **across)
        entries.append((lines, "Start of a run"))
    if "censored" in subj.selectors and (bad := subj.selectors["censored"].data > 0).any():
        marks = ax.vlines(step * np.flatnonzero(bad), ymax=0.04, color=ORANGE, **across)
        entries.append((marks, "Censored"))
    canvas.name_ticks(ax, "y", held.names)
    canvas.legend(ax, entries)
    side = "Condition" if held.categorical else "Regressor"
    canvas.label(ax, "Time (s)" if subj.tr else "Sample", side)
    return ax


def _roles(source: Any, given: Any, regressors: str | None) -> Array:
    if isinstance(source, Subject):
        return as_folds(source, Design.for_folds(source, regressors), given)
    if isinstance(source, Results):
        first = source.iterations[0]
        parts = first.train_idx, first.test_idx, first.rest_idx, first.unknown_idx
        roles = np.zeros((len(source.iterations), np.concatenate(parts).max() + 1), np.int8)
        for row, fold in zip(roles, source.iterations, strict=True):
            row[fold.train_idx], row[fold.test_idx] = TRAIN, TEST
        return roles
    canvas.expect("folds", source, Results, Subject, np.ndarray)
    if source.ndim not in (1, 2):
        raise InputError(f"Folds are shaped folds × samples, not {source.shape}.")
    return np.asarray(np.atleast_2d(source))


def folds(
    source: Any, folds: Any = None, *, regressors: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw which samples train and test each fold.

    Parameters
    ----------
    source : Results, Subject or folds × samples array
    folds, regressors : optional
        With a subject, as for `cross_validate`.
    """
    roles = _roles(source, folds, regressors)
    ax = canvas.axes(ax, (7.5, min(_tall(len(roles)), 3.0)))
    # Beyond what the eye resolves, neighbouring samples are drawn as one; a test prevails.
    codes = ((roles == TRAIN) + 2 * (roles == TEST)).astype(np.int8)
    width = -(-roles.shape[1] // 2000)
    codes = np.maximum.reduceat(codes, np.arange(0, roles.shape[1], width), axis=1)
    tones = ["white", SKY, INK]
    _strip(ax, codes, width, cmap=ListedColormap(tones), vmin=0, vmax=2)
    if len(roles) <= 40:
        ax.hlines(np.arange(1, len(roles)) - 0.5, *ax.get_xlim(), color="white", linewidth=1)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1, nbins=6))
    swatches = [Patch(facecolor=tone, edgecolor=GREY, linewidth=0.5) for tone in tones]
    canvas.legend(ax, [(swatches[1], "Trains"), (swatches[2], "Tests"), (swatches[0], "Sits out")])
    canvas.label(ax, "Sample", "Fold")
    return ax


def _held_out(results: Results, fold: int | None, columns: list[int]) -> tuple[Array, Array, Array]:
    """Return samples, with their acts and targets; NaN if untested, the mean if tested often."""
    if fold is not None and fold not in range(len(results.iterations)):
        raise InputError(f"fold must be from 0 to {len(results.iterations) - 1}, not {fold!r}.")
    chosen = results.iterations if fold is None else [results.iterations[fold]]
    tested = np.concatenate([each.test_idx for each in chosen])
    samples = np.arange(tested.min(), tested.max() + 1)
    sums = np.zeros((2, len(samples), len(columns)))
    for each in chosen:
        for total, values in zip(sums, (each.acts, each.targets), strict=True):
            total[each.test_idx - samples[0]] += values.reshape(len(values), -1)[:, columns]
    counts = np.bincount(tested - samples[0])[:, None]
    means = sums / np.where(counts, counts, np.nan)
    return samples, means[0], means[1]


def _outputs(results: Results, outputs: Any) -> tuple[list[int], list[str]]:
    n = results.iterations[0].acts[0].size
    named = results.direction == "decode" and len(results.conditions) == n
    unit = "Output" if results.mask is None or results.direction == "decode" else "Voxel"
    if outputs is None:
        outputs = range(n if results.confusion is not None else min(n, 3))
    columns: list[Any] = []
    for output in [outputs] if isinstance(outputs, str | int | np.integer) else outputs:
        if isinstance(output, str):
            check_option("output", output, results.conditions if named else ())
        elif output not in range(n):
            raise InputError(f"An output is a name or a number from 0 to {n - 1}, not {output!r}.")
        columns.append(results.conditions.index(output) if isinstance(output, str) else output)
    return columns, [results.conditions[c] if named else f"{unit} {c}" for c in columns]


def acts(
    results: Results, outputs: Any = None, *, fold: int | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the held-out acts over the samples, against the truth.

    Each output has a row and a scale of its own; more than eight make a heat map. A sample that
    several folds tested gets their mean.

    Parameters
    ----------
    outputs : name, position or list of them, optional
        By default all categories, or else the first three outputs.
    fold : int, optional
        Only this fold's test samples.
    """
    canvas.expect("acts", results, Results)
    columns, names = _outputs(results, outputs)
    samples, given, wanted = _held_out(results, fold, columns)
    categories, n = results.confusion is not None, len(columns)
    ax = canvas.axes(ax, (7.5, 1.5 + 0.3 * n if n <= _MOST_TRACES else _tall(n)))
    entries: list[tuple[Any, str]] = []
    if n > _MOST_TRACES:
        if categories:
            # Only the differences between a sample's acts decide its guess.
            spread = given.std(axis=1, keepdims=True)
            given = (given - given.mean(axis=1, keepdims=True)) / np.where(spread, spread, 1)
        low, high = np.nanpercentile(given, [50 if categories else 1, 99.5])
        shown = _strip(ax, given.T, cmap="Blues", vmin=low, vmax=high)
        shown.set_extent((samples[0] - 0.5, samples[-1] + 0.5, n - 0.5, -0.5))
        canvas.colour_bar(ax, shown, "Act (z within its sample)" if categories else "Act (a.u.)")
        if categories:
            when, which = np.nonzero(wanted == 1)
            marks = ax.scatter(samples[when], which, s=7, color=ORANGE, linewidths=0)
            entries = [(marks, "True condition")]
    else:
        for row in range(n):
            both = given[:, row] if categories else np.r_[given[:, row], wanted[:, row]]
            low, high = np.nanmin(both), np.nanmax(both)
            scale = 0.86 / (high - low or 1)
            if categories:
                tops = np.where(wanted[:, row] == 1, row - 0.47, row + 0.47)
                shade: canvas.Style = {"step": "mid", "color": ORANGE, "alpha": 0.45, "lw": 0}
                truth: Any = ax.fill_between(samples, row + 0.47, tops, **shade)
            else:
                y = row + 0.43 - scale * (wanted[:, row] - low)
                (truth,) = ax.plot(samples, y, color=ORANGE, linewidth=0.8)
            y = row + 0.43 - scale * (given[:, row] - low)
            (line,) = ax.plot(samples, y, color=BLUE, linewidth=0.8)
            gaps = np.isnan(np.r_[np.nan, y, np.nan])
            alone = gaps[:-2] & gaps[2:]
            ax.plot(samples[alone], y[alone], ".", color=BLUE, markersize=2)
        truth_is = "True condition" if categories else "Observed"
        entries = [(line, "Held-out act" if categories else "Predicted"), (truth, truth_is)]
        ax.set(xlim=(samples[0] - 0.5, samples[-1] + 0.5), ylim=(n - 0.5, -0.5))
    canvas.name_ticks(ax, "y", names)
    canvas.legend(ax, entries)
    canvas.label(ax, "Sample", "Acts (a.u.)" if n <= _MOST_TRACES else "Output")
    canvas.mark_peeked(ax, results.peeked)
    return ax


def timing(locked: EventLocked, name: str = "mean", *, ax: Axes | None = None) -> Axes:
    """Draw the response around the onsets: its ``"mean"``, or its ``"distinctness"``."""
    canvas.expect("timing", locked, EventLocked)
    check_option("curve", name, ("mean", "distinctness"))
    ax, times = canvas.axes(ax), locked.times
    entries: list[tuple[Any, str]] = [(ax.axvspan(0, locked.duration, color="#E8E8E8"), "Event")]
    (line,) = ax.plot(times, getattr(locked, name), "o-", color=BLUE, markersize=3)
    if name == "mean":
        ends = locked.mean - locked.sem, locked.mean + locked.sem
        band = ax.fill_between(times, *ends, color=BLUE, alpha=0.25, linewidth=0)
        entries.append(((line, band), "Mean ± SE"))
        if not np.isnan(locked.rise):
            rise = ax.axvline(locked.rise, color=RED, linestyle=":")
            entries.append((rise, f"Halfway up, {locked.rise:.1f} s"))
    else:
        entries += canvas.reference(ax, 1)
    canvas.legend(ax, entries)
    y = "Response (SD of the signal)" if name == "mean" else "Distinctness of conditions (pooled F)"
    canvas.label(ax, "Time from the onset (s)", y)
    return ax

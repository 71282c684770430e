"""Choose the figures and tables of each kind of result."""

from collections.abc import Iterator
from functools import singledispatch
from typing import Any

import numpy as np
import pandas

from mvpa.analysis.controls import Controls
from mvpa.analysis.encoding.banded import BandedResults
from mvpa.analysis.encoding.ceiling import NoiseCeiling
from mvpa.analysis.encoding.comparison import SpaceComparison
from mvpa.analysis.glm import FilterPath, Filters, LikelihoodPath
from mvpa.analysis.group.results import GroupResults, PrevalenceResults
from mvpa.analysis.importance import ImportanceMap
from mvpa.analysis.regions import RegionResults
from mvpa.analysis.rsa.compare import Comparison
from mvpa.analysis.rsa.matrix import RDM
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.analysis.template import comparison as template_comparison
from mvpa.prepare.event_locked import EventLocked
from mvpa.subject.subject import Subject
from mvpa.validation.fit import Fitted
from mvpa.validation.results import Results
from mvpa.view.maps import Map, map_of
from mvpa.view.page.parts import Picture, Table, picture, table
from mvpa.view.phrases import counted
from mvpa.view.plots import brain, design, models, rows, scores, similarity

type Parts = Iterator[Picture | Table]

#: The most conditions, regions or cells that get figures of their own.
_MOST_PANELS = 8
#: Scoring many small folds singly takes longer than the whole analysis did.
_MOST_FOLDS_SCORED = 5000
_NULLS = "Grey bars hold the central 95% of each row's own permutations."


@singledispatch
def contents(result: Any) -> Parts:
    """Yield a result's figures and tables."""
    yield from ()


def _of(n: int, noun: str) -> str:
    return f" The first {_MOST_PANELS} of {counted(n, noun)} are drawn." * (n > _MOST_PANELS)


def _maps(source: Any, what: str) -> Parts:
    held = map_of(source)
    if not np.isfinite(held.values).any():
        return
    centred = " The line on the scale is chance." * (held.centre is not None and held.way != 0)
    yield picture(f"{what}, unthresholded.{centred}", brain.brain, source)
    if held.p is not None and (held.p <= held.alpha).any() and not source.peeked:
        by_cluster = getattr(source, "clusters", None)
        unit = "voxels" if by_cluster is None else "clusters"
        caption = (
            f"Only the {unit} with a family-wise p of at most {held.alpha:g}; the rest is grey."
        )
        yield picture(caption, brain.brain, source, significant=True)
        name = "Significant clusters" if unit == "clusters" else "Patches of significant voxels"
        yield table(name, _peaks(held, by_cluster))


def _peaks(held: Map, clusters: Any) -> Any:
    """Return a row for each significant cluster, or each patch of significant neighbours."""
    from scipy import ndimage

    assert held.p is not None
    places, passed = held.mask.coordinates, held.p <= held.alpha
    if clusters is None:
        clusters = ndimage.label(held.mask.narrowed(passed).data)[0][held.mask.data]
    voxels = pandas.DataFrame({"cluster": clusters, "merit": held.merit})[passed]
    merits = voxels.groupby("cluster").merit
    peaks = merits.idxmax().to_numpy()
    where = {f"Peak {name} (mm)": mm for name, mm in zip("xyz", places[peaks].T, strict=True)}
    columns = {name: np.rint(mm).astype(int) for name, mm in where.items()}
    columns |= {f"{held.label} at the peak": held.values[peaks], "p_corrected": held.p[peaks]}
    frame = pandas.DataFrame({"n_voxels": merits.size().to_numpy(), **columns})
    return frame.sort_values("n_voxels", ascending=False)


def _tuning(source: Any, curves: Any) -> Parts:
    for setting in curves:
        caption = f"Tuning of {setting}. These scores chose the value, so they are inflated."
        yield picture(caption, scores.tuning, source, setting)


@contents.register
def _(results: Results) -> Parts:
    if results.null is not None:
        caption = f"The observed score among permutations in which {results.scrambled}."
        yield picture(caption, scores.null, results)
    if scored := len(results.iterations) <= _MOST_FOLDS_SCORED:
        caption = "Each fold's score. Folds share training data, so their spread is no error bar."
        yield picture(caption, scores.scores, results)
    if results.confusion is not None:
        yield picture("How the held-out samples were classified.", scores.confusion, results)
    yield from _tuning(results, results.iterations[0].curves)
    totals = {"perfmet": list(results.total_perfs), "score": list(results.total_perfs.values())}
    totals["chance"] = [np.nan if c is None else c for c in results.chances.values()]
    tests = {"p": list(results.ps.values())} if results.ps else {}
    yield table("Scores", pandas.DataFrame(totals | tests))
    if results.direction == "encode" and results.mask and results.output_perfs is not None:
        yield from _maps(results, "Each voxel's held-out score")
    yield picture("The samples that trained and tested each fold.", design.folds, results)
    if scored:
        yield table("Each fold", results.to_frame(), folded=True)


@contents.register
def _(controls: Controls) -> Parts:
    caption = f"The analysis and its controls, on the same folds. {_NULLS}"
    yield picture(caption, rows.controls, controls)
    yield table("Controls", controls.to_frame())
    if controls.skipped:
        skipped = pandas.DataFrame(controls.skipped.items(), columns=["analysis", "Why"])
        yield table("Controls that were not run", skipped)
    yield from contents(controls.results)


@contents.register
def _(banded: BandedResults) -> Parts:
    yield from contents(banded.results)
    means = banded.to_frame().mean().rename_axis("space").reset_index(name="Mean share of R²")
    yield table("Feature spaces", means)
    for space in list(banded.shares)[: _MOST_PANELS if banded.results.mask else 0]:
        caption = f"The share of {space}.{_of(len(banded.shares), 'space')}"
        yield picture(caption, brain.brain, banded, space)


@contents.register
def _(results: RegionResults | Comparison) -> Parts:
    unit = "region" if isinstance(results, RegionResults) else "model"
    nulls = f" {_NULLS} Each p is corrected for the number of {unit}s." * (results.null is not None)
    yield picture(f"The score of each {unit}.{nulls}", rows.regions, results)
    yield table(f"{unit.capitalize()}s", results.to_frame())


@contents.register
def _(results: SearchlightResults) -> Parts:
    yield from _maps(results, "Each sphere's score, at its centre")
    if results.null_best is not None:
        caption = "The best sphere, among the best spheres of the permuted maps."
        yield picture(caption, scores.null, results)


@contents.register
def _(results: GroupResults) -> Parts:
    subjects = counted(results.n_subjects, "subject")
    if results.mask is None:
        yield picture(f"The scores of {subjects}, and their mean.", rows.regions, results)
        yield table("Group", results.to_frame())
        names = list(results.names or range(len(results.scores)))[: 3 * _MOST_PANELS]
        each = pandas.DataFrame(results.subject_scores[:, : len(names)], columns=names)
        yield table("Each subject, in the order given", each, folded=True)
        return
    yield from _maps(results, f"The mean of {subjects}")
    if isinstance(results, PrevalenceResults) and np.isfinite(results.prevalence).any():
        caption = "A lower bound on the share of the population that has the effect."
        yield picture(caption, brain.brain, results, "prevalence", significant=True, limits=(0, 1))


@contents.register
def _(rdm: RDM) -> Parts:
    yield picture("The dissimilarity of each pair of conditions.", similarity.rdm, rdm)
    if len(rdm.conditions) > 2 and not np.isnan(rdm.data).any():
        caption = "Classical multidimensional scaling. It finds a shape even in noise."
        yield picture(caption, similarity.mds, rdm)


@contents.register
def _(comparison: SpaceComparison) -> Parts:
    for measure, what in (("r2", "mean R²"), ("n_positive", "count of voxels with R² above 0")):
        caption = f"Each space's {what}: subjects, their mean and its 95% interval."
        yield picture(caption, rows.spaces, comparison, measure)
    tables = (
        ("Differences between families, first less second", comparison.tests, False),
        ("Changes in those differences between conditions", comparison.interactions, False),
        ("Means over subjects", comparison.summary, True),
    )
    yield from (table(name, frame, folded=folded) for name, frame, folded in tables if len(frame))


@contents.register
def _(comparison: template_comparison.Comparison) -> Parts:
    n = comparison.responses.shape[1]
    for region in range(min(n, _MOST_PANELS)):
        caption = f"Region {region}: each model's score.{_of(n, 'region')}"
        yield picture(caption, models.models, comparison, region=region)
        caption = f"Region {region}: the responses, and the best model's predictions."
        yield picture(caption, models.fits, comparison, region=region)
    frame = comparison.to_frame().iloc[:, :_MOST_PANELS].add_prefix("Region ")
    yield table("Held-out R² about zero", frame.rename_axis("model").reset_index())


@contents.register
def _(maps: ImportanceMap) -> Parts:
    top, n = np.abs(np.nan_to_num(maps.values[:_MOST_PANELS])).max() or 1, len(maps.conditions)
    for name in maps.conditions[: _MOST_PANELS if maps.mask else 0]:
        yield picture(f"{name}.{_of(n, 'map')}", brain.brain, maps, name, limits=(-top, top))
    strongest = np.nan_to_num(np.abs(maps.values)).argmax(axis=1)
    columns = {"Strongest feature": strongest, "Its value": maps.values[np.arange(n), strongest]}
    frame = pandas.DataFrame({"condition": maps.conditions, **columns})
    yield table("Peaks", frame, folded=maps.mask is not None)


@contents.register
def _(ceiling: NoiseCeiling) -> Parts:
    if ceiling.mask is not None:
        yield from _maps(ceiling, "The R² that the true model would reach on single showings")


@contents.register
def _(fitted: Fitted) -> Parts:
    yield from _tuning(fitted, fitted.curves)


@contents.register
def _(source: Filters | FilterPath) -> Parts:
    n = source.intercept.shape[-1]
    for cell in range(min(n, _MOST_PANELS)):
        for group in source.weights:
            caption = f"Cell {cell}: {group}.{_of(n, 'cell')}"
            yield picture(caption, models.filters, source, group, cell=cell)


@contents.register
def _(path: LikelihoodPath) -> Parts:
    yield picture("The mean over cells, at each strength.", models.likelihood, path)


@contents.register
def _(locked: EventLocked) -> Parts:
    yield picture("The mean response about the onsets, as they were given.", design.timing, locked)
    if np.isfinite(locked.distinctness).any():
        caption = "How much the conditions' patterns differ."
        yield picture(caption, design.timing, locked, "distinctness")


@contents.register
def _(subj: Subject) -> Parts:
    for name in list(subj.regressors)[:_MOST_PANELS]:
        yield picture(f"The design: {name}.", design.design, subj, regressors=name)

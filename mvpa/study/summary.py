"""Turn a study's finished units into group inference, tables, maps and a report."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas

import mvpa
from mvpa.io.export import write_table
from mvpa.study.outputs import remove_outdated, write_maps
from mvpa.study.settings import Study
from mvpa.study.units import Unit
from mvpa.subject.created import Created


def _as_regions(stored: Mapping[str, Any]) -> mvpa.RegionResults:
    """Join one subject's regions, which were all run with the same folds and scrambles."""
    results = {name: getattr(one, "results", one) for name, one in stored.items()}
    first = next(iter(results.values()))
    created = Created("regions", {**first.created.arguments, "mask": None, "masks": list(results)})
    return mvpa.RegionResults(
        results=results,
        n_voxels=np.array([one.mask.n_voxels for one in results.values()]),
        created=created,
        history=(*first.history[:-1], str(created)),
        warnings=tuple(dict.fromkeys(w for one in results.values() for w in one.warnings)),
    )


def _infer(
    study: Study, subjects: Sequence[Any], notes: list[str], n_jobs: int | None
) -> dict[str, Any]:
    """Return the group tests of one model's regions or maps, by name."""
    if len(subjects) < 2:
        return {}
    options: dict[str, Any] = {
        "permutations": study.group.permutations,
        "seed": study.analysis.seed,
        "n_jobs": n_jobs,
    }
    is_map = isinstance(subjects[0], mvpa.SearchlightResults)
    tests = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", mvpa.AnalysisWarning)
            correction = study.group.correction if is_map else "max"
            tests["sign_flip"] = mvpa.group.sign_flip(subjects, correction=correction, **options)
            if study.group.prevalence:
                return tests | {"prevalence": mvpa.group.prevalence(subjects, **options)}
    except mvpa.InputError as error:
        notes.append(f"Group inference on the {'maps' if is_map else 'regions'} failed: {error}")
    return tests


def summarise(
    study: Study,
    output: Path,
    done: Mapping[str, Sequence[Unit]],
    failures: list[str],
    n_jobs: int | None,
) -> Path:
    """Write all that follows from the finished units, and return the report's path.

    Failures of group inference are added to `failures`.
    """
    group: dict[str, Any] = {}
    single: dict[str, dict[str, Any]] = {subject: {} for subject in done}
    tables: dict[str, list[Any]] = {}
    written: list[Path] = []

    def tabulate(name: str, results: Any, **labels: str) -> None:
        table = results.to_frame()
        tables.setdefault(name, []).append(
            pandas.DataFrame(labels, table.index).join(
                table.drop(columns=list(labels), errors="ignore")
            )
        )

    for model in study.models:
        regional, maps, stem = [], [], quote(model, safe="")
        for subject, units in done.items():
            stored = {u.region: mvpa.load(u.file) for u in units if u.model == model}
            if (light := stored.pop(None, None)) is not None:
                maps.append(light)
                single[subject][f"Searchlight, {model}"] = light
                written += write_maps(light, output / "maps", f"sub-{subject}_{stem}_")
            regions = {name: one for name, one in stored.items() if name is not None}
            if regions:
                joined = _as_regions(regions)
                tabulate("regions", joined, subject=subject, model=model)
                regional += [joined] * (len(regions) == max(1, len(study.regions)))
                if len(regions) > 1:
                    single[subject][f"Regions, {model}"] = joined
            for name, one in regions.items():
                single[subject][f"{name}, {model}"] = one
                if isinstance(one, mvpa.Controls):
                    tabulate("controls", one, subject=subject, model=model, region=name)
        for test, results in _infer(study, regional, failures, n_jobs).items():
            group[f"Group {test.replace('_', '-')} test of regions, {model}"] = results
            tabulate(f"group_{test}", results, model=model)
        for test, results in _infer(study, maps, failures, n_jobs).items():
            group[f"Group {test.replace('_', '-')} test of the searchlight, {model}"] = results
            written += write_maps(results, output / "maps", f"group_{stem}_{test}_")
    for name, parts in tables.items():
        written.append(write_table(pandas.concat(parts), output / "tables" / f"{name}.csv"))
    title, report = study.title or "Study", output / "report.html"
    if group:
        for subject, sections in single.items():
            if sections:
                written.append(output / "subjects" / f"sub-{subject}.html")
                mvpa.report(sections, written[-1], title=f"{title}: sub-{subject}")
    else:
        group = {f"sub-{s}: {name}": one for s, own in single.items() for name, one in own.items()}
    mvpa.report(group, report, title=title, notes=failures)
    remove_outdated(output, written)
    return report

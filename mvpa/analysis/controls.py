"""Run an analysis beside the dull explanations of its score."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.arguments import check_keywords
from mvpa.plugin.pipeline import Pipeline
from mvpa.prepare.runs import places_in_runs, zscore_runs
from mvpa.subject.blocks import members
from mvpa.subject.created import Created, record
from mvpa.subject.errors import AnalysisWarning, InputError, PluginError, check_count
from mvpa.subject.objects import Array, Pattern, Regressors
from mvpa.subject.subject import Subject
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.problem import Problem
from mvpa.validation.results import Results

_MOST_COSINES = 40
_MOTION = re.compile(r"trans|rot|motion|roll|pitch|yaw|framewise", re.IGNORECASE)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Controls:
    """An analysis and its controls, on the same folds.

    Attributes
    ----------
    results : Results
        The real analysis. Its `null` is the control on scrambled regressors.
    others : dict
        The `Results` of ``"mean alone"``, ``"motion alone"`` and ``"time alone"``.
    skipped : dict
        Why a control could not be run.
    """

    results: Results
    others: Mapping[str, Results]
    skipped: Mapping[str, str]
    created: Created

    @property
    def history(self) -> tuple[str, ...]:
        """The real analysis's history."""
        return self.results.history

    @property
    def warnings(self) -> tuple[str, ...]:
        """The real analysis's warnings."""
        return self.results.warnings

    def to_frame(self) -> Any:
        """Return a pandas table: each score, its p, and the central 95% of its null."""
        import pandas

        def row(name: str, results: Results, scrambled: bool = False) -> dict[str, Any]:
            assert results.null is not None
            low, high = np.nanpercentile(results.null, [2.5, 97.5])
            return {
                "analysis": name,
                "score": np.nanmean(results.null) if scrambled else results.total_perf,
                "chance": results.chance,
                "p": np.nan if scrambled else results.p,
                "null_low": low,
                "null_high": high,
                "model": results.model,
            }

        rows = [row("real", self.results), row("scrambled", self.results, scrambled=True)]
        return pandas.DataFrame(rows + [row(*pair) for pair in self.others.items()])

    def __repr__(self) -> str:
        table = self.to_frame().to_string(index=False, na_rep="", float_format="{:.4f}".format)
        return "\n".join(
            [table, *(f"{name}: not run. {why}" for name, why in self.skipped.items())]
        )


def controls(
    subj: Subject, model: Any = None, *, permutations: int = 1000, **options: Any
) -> Controls:
    """Run `cross_validate`, and the same analysis on what should explain nothing.

    The controls are scrambled regressors, the region's mean alone, motion alone, and time within
    the run alone. One that scores as well as the real analysis is a simpler account of it. When
    encoding, the mean stands in for the pattern, and motion and time for the regressors.

    They use the same folds and the same model, without its steps. If that model cannot take so
    few features, the default one serves, and the table says so.

    Parameters
    ----------
    subj : Subject
        Motion is taken from its confounds: the columns that are named as motion, or else all.
    model, permutations, **options
        As for `cross_validate`.
    """
    check_keywords(options, cross_validate)
    check_count("permutations", permutations, 1)
    results = cross_validate(subj, model, permutations=permutations, **options)
    problem = results.problem
    assert problem is not None
    shared = {k: v for k, v in options.items() if k not in ("pattern", "regressors", "mask")}
    shared |= {"folds": problem.all_folds, "permutations": permutations}
    mean = problem.pattern.data.mean(axis=1, keepdims=True, dtype=np.float64)
    stand_ins = {"mean alone": mean, "motion alone": _motion(problem), "time alone": _time(problem)}
    others, skipped = {}, {}
    for name, values in stand_ins.items():
        if values is None or not np.ptp(values, axis=0).any():
            skipped[name] = (
                "The subject has no confounds." if values is None else "It never varies."
            )
            continue
        control = Subject(
            {"pattern": Pattern(values)},
            {"regressors": problem.regressors},
            subj.selectors,
            tr=subj.tr,
        )
        if problem.direction == "encode" and values is not mean:
            inputs = {"regressors": Regressors(values, kind="continuous")}
            control = replace(control, patterns={"pattern": problem.pattern}, regressors=inputs)
        for candidate in (Pipeline((), problem.pipeline.model), None):
            try:
                # The design's warnings were given once already; each result still holds its own.
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", AnalysisWarning)
                    others[name] = cross_validate(control, candidate, **shared)
            except (InputError, PluginError) as error:
                skipped[name] = str(error)
            if name in others and np.ptp(others[name].iterations[0].acts) > 0:
                skipped.pop(name, None)
                break
    created = record("controls", **results.created.arguments)
    return Controls(results=results, others=others, skipped=skipped, created=created)


def _motion(problem: Problem) -> Array | None:
    held = [r for r in problem.subject.regressors.values() if r.kind == "confounds"]
    if not held:
        return None
    data = np.hstack([r.data for r in held])
    named = np.array([bool(_MOTION.search(name)) for r in held for name in r.names])
    motion = Subject(
        {"motion": Pattern(data[:, named] if named.any() else data)}, {}, problem.subject.selectors
    )
    return zscore_runs(motion).patterns["motion"].data


def _time(problem: Problem) -> Array:
    """Return cosines of the position in the run, fine enough to tell its blocks apart."""
    position, design = places_in_runs(problem.subject.runs), problem.design
    longest = int(position.max()) + 1
    n_blocks = max(len(np.unique(design.blocks[own])) for own in members(design.runs).values())
    orders = np.arange(1, max(1, min(2 * n_blocks, longest - 1, _MOST_COSINES)) + 1)
    return np.asarray(np.cos(np.pi / longest * np.outer(position + 0.5, orders)))

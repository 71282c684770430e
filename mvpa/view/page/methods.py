"""Write a methods paragraph from the record of what was run."""

from functools import singledispatch
from typing import Any

from mvpa.analysis.controls import Controls
from mvpa.analysis.encoding.banded import BandedResults
from mvpa.analysis.encoding.comparison import SpaceComparison
from mvpa.analysis.group.results import (
    BootstrapResults,
    GroupResults,
    PrevalenceResults,
    SignFlipResults,
)
from mvpa.analysis.importance import ImportanceMap
from mvpa.analysis.regions import RegionResults
from mvpa.analysis.rsa.compare import Comparison
from mvpa.analysis.rsa.matrix import RDM
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.analysis.template import comparison as template_comparison
from mvpa.prepare.event_locked import EventLocked
from mvpa.validation.fit import Fitted
from mvpa.validation.results import Results
from mvpa.view.maps import is_paired
from mvpa.view.page.preparation import preparation
from mvpa.view.page.sentences import (
    arguments_of,
    say_cross_validation,
    say_folds,
    say_model,
    say_null,
    say_scoring,
    say_stage,
    say_subjects,
    say_task,
)
from mvpa.view.page.verdicts import peeked
from mvpa.view.phrases import counted, joined, measure, number, span

_CONTROLS = {
    "mean alone": "the mean over voxels",
    "motion alone": "the confounds (those of head motion, where so named)",
    "time alone": "cosines of the time within the run",
}


def methods(result: Any) -> str:
    """Return a paragraph that says only what a result's own record shows."""
    own = getattr(result, "created", None)
    covered = ("cross_validate", "apply_folds", "rsa.rdm", own.function if own else "")
    said = preparation(getattr(result, "history", ()), covered)
    if said and own and (pattern := own.arguments.get("pattern")):
        said.append(f"[Check that each of those steps was applied to the pattern '{pattern}'.]")
    if isinstance(result, GroupResults):
        said += say_subjects(result)
    said += _analysis(result)
    if peeked(result):
        said.append("Test data were allowed to inform the analysis, which inflates its scores.")
    if not any(said):
        return ""
    return " ".join(filter(None, [*said, "Analyses used the mvpa toolbox."]))


@singledispatch
def _analysis(result: Any) -> list[str]:
    return [f"The result was made by {result.created}."] if hasattr(result, "created") else []


@_analysis.register
def _(results: Results) -> list[str]:
    each = (
        "Each voxel was also tested against the best voxel of each permutation, which controls "
        "the family-wise error."
    )
    return [*say_cross_validation(results), each * (results.output_p_corrected is not None)]


@_analysis.register
def _(banded: BandedResults) -> list[str]:
    return [
        *_analysis(banded.results),
        f"The feature spaces {joined(banded.shares)} each had a penalty of their own, and the "
        "held-out R² was split between them (Dupré la Tour et al., 2022).",
    ]


@_analysis.register
def _(controls: Controls) -> list[str]:
    each = [
        f"{_CONTROLS.get(name, name)}, with {say_stage(r.model)}"
        for name, r in controls.others.items()
    ]
    said = f"As controls, the same folds and test were applied to {'; to '.join(each)}."
    return [*_analysis(controls.results), said * bool(each)]


@_analysis.register
def _(results: RegionResults) -> list[str]:
    where = (
        f"each of {counted(len(results.names), 'region')} ({joined(results.names)}; "
        f"{span(results.n_voxels)} voxels)"
    )
    corrected = (
        "All regions shared the permutations, and the family-wise error over regions was "
        "controlled by the maximum of their standardised scores."
    )
    return [
        *say_cross_validation(results[results.names[0]], where),
        corrected * (results.p is not None),
    ]


@_analysis.register
def _(results: SearchlightResults) -> list[str]:
    given, n = (
        results.created.arguments,
        None if results.null_best is None else len(results.null_best),
    )
    spheres = (
        f"a sphere of radius {results.radius:g} mm ({span(results.sizes)} voxels) about each of "
        f"{counted(len(results.scores), 'voxel')}"
    )
    noun = "condition" if results.perfmet.endswith("maxclass") else "target"
    if results.direction == "rsa":
        said = [
            f"In {spheres}, the {given['metric']} dissimilarities of {len(results.conditions)} "
            f"conditions were compared with the model '{given['model']}' by "
            f"{measure(results.perfmet)}."
        ]
    else:
        said = [
            say_task(results.direction, results.conditions, spheres, noun),
            *say_model(results.model),
            say_folds(results.history, given),
            say_scoring([results.perfmet, *results.other_scores], results.chance),
        ]
    said.append(say_null(n, results.scrambled, "whole searchlight"))
    if n:
        said.append("The family-wise error was controlled by the best score of each permuted map.")
    if results.cluster_score is not None:
        said.append(
            f"Clusters of centres that share a face were also formed at p < "
            f"{given.get('cluster_alpha')} (a score of {number(results.cluster_score)}), and "
            "their mass was tested against the greatest of each permuted map."
        )
    return said


def _tests(results: GroupResults) -> str:
    n = len(results.scores)
    if results.mask is not None:
        return f" at each of the {counted(n, 'voxel')} that all shared"
    return f" for each of {joined(results.names or [f'{n} tests'])}" * (n > 1)


@_analysis.register
def _(results: SignFlipResults) -> list[str]:
    what = f"{'paired difference in ' * is_paired(results)}{measure(results.perfmet)}"
    n = len(results.null)
    flips = f"all {n + 1:,} possible" if results.exact else f"{n:,} random"
    statistic = {
        "max": "t",
        "tfce": "threshold-free cluster enhancement of t",
        "cluster": "mass among clusters of voxels that share a face, formed at "
        f"p < {results.created.arguments.get('cluster_alpha')}",
    }[results.correction]
    sides = "two-sided" if results.alternative == "two-sided" else "one-sided"
    return [
        f"The {what} of {counted(results.n_subjects, 'subject')} was tested against "
        f"{number(results.chance)}{_tests(results)}, by a {sides} permutation test of Student's t "
        f"with {flips} sign flips.",
        f"The family-wise error was controlled by each flip's greatest {statistic}."
        * (results.p.size > 1),
    ]


@_analysis.register
def _(results: PrevalenceResults) -> list[str]:
    return [
        f"The prevalence of the effect was inferred from the {measure(results.perfmet)} of "
        f"{counted(results.n_subjects, 'subject')}{_tests(results)}, by the minimum statistic "
        f"(Allefeld et al., 2016), with at most {results.created.arguments['permutations']:,} "
        "combinations of the subjects' own permutations, at a family-wise level of "
        f"{results.alpha:g}."
    ]


@_analysis.register
def _(results: BootstrapResults) -> list[str]:
    what = f"{'paired difference in ' * is_paired(results)}{measure(results.perfmet)}"
    n = results.created.arguments.get("resamples")
    return [
        f"The mean {what} of {counted(results.n_subjects, 'subject')} was given a "
        f"{100 * results.confidence:g}% percentile bootstrap interval{_tests(results)}"
        f"{f', from {n:,} resamples of the subjects' if n else ''}, without correction."
    ]


def _estimated(result: Any) -> str:
    if (given := arguments_of(result, "rsa.rdm")) is None:
        return ""
    own = {k: v for k, v in given.items() if k in ("noise", "across_runs", "by") and v}
    settings = f" ({', '.join(f'{k} = {v}' for k, v in own.items())})" * bool(own)
    return (
        f"The dissimilarity of each pair of {counted(len(result.conditions), 'condition')} was "
        f"their {given['metric']} distance{settings}."
    )


@_analysis.register
def _(rdm: RDM) -> list[str]:
    return [_estimated(rdm) or f"The RDM was made by {rdm.created}." * bool(rdm.created.arguments)]


@_analysis.register
def _(results: Comparison) -> list[str]:
    n = None if results.null is None else len(results.null)
    return [
        _estimated(results),
        f"The RDM was compared with {counted(len(results.names), 'model')} "
        f"({joined(results.names)}) by {measure(results.perfmet)}.",
        say_null(n, results.scrambled, "comparison"),
        "The family-wise error over models was controlled." * bool(n and len(results.names) > 1),
    ]


@_analysis.register
def _(results: SpaceComparison) -> list[str]:
    given, n = results.created.arguments, results.table.subject.nunique()
    return [
        f"In {counted(n, 'subject')}, each voxel was predicted from each feature space "
        f"({joined(results.families)}) alone, on the same folds, and scored by held-out R².",
        *say_model(str(given.get("model") or "ridge(alpha=Tune(per_output=True))")),
        say_folds(results.history, given),
        "Families of spaces were compared by two-sided paired sign-flip tests over subjects, "
        "adjusted for the false discovery rate; 95% intervals are from 1,000 resamples of the "
        "subjects." * (n > 1 and len(results.tests) > 0),
    ]


@_analysis.register
def _(results: template_comparison.Comparison) -> list[str]:
    stimuli, regions = results.responses.shape
    folds = len(next(iter(results.training_errors.values())))
    return [
        f"We fitted {counted(len(results.scores), 'model')} ({joined(results.scores)}) to the "
        f"responses of {counted(regions, 'region')} to {stimuli:,} stimuli, and scored R² about "
        f"zero in {counted(folds, 'fold')} of cross-validation.",
        "Noise ceilings were simulated from the responses' standard errors."
        * (results.ceilings is not None),
    ]


@_analysis.register
def _(maps: ImportanceMap) -> list[str]:
    given = arguments_of(maps, "cross_validate") or {}
    what = {
        "patterns": "activation patterns (Haufe et al., 2014)",
        "weights": "weights",
        "activity": "weights, times each condition's mean activity,",
        "positive_activity": "positive weights, times each condition's positive mean activity,",
    }[maps.kind]
    what = "weights" if given.get("direction") == "encode" else what
    model = [*say_model(given["model"]), say_folds(maps.history, given)] if given else []
    return [*model, f"The model's {what} were averaged over folds."]


@_analysis.register
def _(fitted: Fitted) -> list[str]:
    voxels = counted(len(fitted.features), "feature" if fitted.mask is None else "voxel")
    return [
        say_task(fitted.direction, fitted.conditions, voxels),
        *say_model(str(fitted.created.arguments["model"]), "on all samples"),
    ]


@_analysis.register
def _(timing: EventLocked) -> list[str]:
    return [
        f"The detrended signal was averaged over voxels and events from {timing.times[0]:g} "
        f"to {timing.times[-1]:g} s about the onsets, as they were given."
    ]

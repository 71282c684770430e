"""Say what a result shows, and no more than its test allows."""

import itertools
from dataclasses import dataclass, replace
from functools import singledispatch
from typing import Any, Literal

import numpy as np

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
from mvpa.subject.subject import Subject
from mvpa.validation.fit import Fitted
from mvpa.validation.results import Results
from mvpa.view.maps import is_paired
from mvpa.view.phrases import ALPHA, counted, joined, measure, number, p_text

Status = Literal["significant", "not significant", "not tested", "inconclusive", "peeked"]

_UNTESTED = "No permutation test was run, so this may be luck."
_ONE_SUBJECT = "It holds for these data, and says nothing of other people."
_ABSENCE = "That is no evidence that there is no effect."


@dataclass(frozen=True)
class Verdict:
    """What was measured, what the test made of it, and what does not follow.

    Attributes
    ----------
    claim : str
        What may be concluded if the status is "significant".
    """

    status: Status
    finding: str
    limits: str = ""
    claim: str = ""


def verdict(result: Any) -> Verdict:
    """Return the verdict on any result."""
    found = _verdict(result)
    # The scrambles of a paired test's second side are its baseline, and make no control of it.
    subjects = (
        result.subject_histories[: result.n_subjects] if isinstance(result, GroupResults) else ()
    )
    lines = itertools.chain(getattr(result, "history", ()), *subjects)
    if any(line.startswith("scramble_regressors(") for line in lines):
        found = replace(found, finding=f"A control, on scrambled regressors. {found.finding}")
    if peeked(result):
        limits = (
            "Test data informed the analysis, so the scores are inflated and no p-value is valid. "
            "Nothing can be concluded."
        )
        return Verdict("peeked", found.finding, limits)
    if found.status == "significant":
        return replace(found, limits=f"{found.claim} {found.limits}".strip())
    if found.status == "not significant":
        return replace(found, limits=f"{_ABSENCE} {found.limits}".strip())
    return found


def peeked(result: Any) -> bool:
    """Tell whether test data informed a result."""
    inner = result.results if isinstance(result, Controls | BandedResults) else result
    return bool(getattr(inner, "peeked", False))


def _tested(finding: str, p: Any, smallest: Any, claim: str, alpha: float = ALPHA) -> Verdict:
    """Judge by the least of some p-values, which are already corrected for their number."""
    if np.isnan(p).all():
        return Verdict("inconclusive", finding, "The score is undefined, so there is no test.")
    if smallest is not None and smallest > alpha:
        limits = (
            f"The smallest p that this test could give is {p_text(smallest)}, so no effect, "
            f"however strong, could reach {alpha:g}."
        )
        return Verdict("inconclusive", finding, limits)
    status: Status = "significant" if np.any(p <= alpha) else "not significant"
    limits = "" if smallest is None else f"The smallest possible p is {p_text(smallest)}."
    return Verdict(status, finding, limits, claim)


def _chance(level: float | None) -> str:
    return "" if level is None else f" (chance {number(level)})"


def _passed(p: Any, noun: str, names: Any = None, alpha: float = ALPHA) -> str:
    """Count, or name, the tests that survive correction."""
    passed, least = p <= alpha, f"least corrected p = {p_text(np.fmin.reduce(p, axis=None))}"
    among = f"of {counted(p.size, noun)} survived correction for their number"
    if not passed.any():
        return f"None {among} ({least})."
    if names is None:
        return f"{passed.sum():,} {among} ({least})."
    each = [f"{n} (p = {p_text(v)})" for n, v in zip(names, p, strict=True) if v <= alpha]
    return f"{len(each):,} {among}: {joined(each, 6)}."


def _lower(text: str) -> str:
    return text[0].lower() + text[1:]


def _best(scores: Any, greater: bool) -> int:
    return int(np.nan_to_num(scores if greater else -scores, nan=-np.inf).argmax())


@singledispatch
def _verdict(result: Any) -> Verdict:
    return Verdict("not tested", repr(result).splitlines()[0].removesuffix(".") + ".")


@_verdict.register
def _(results: Results) -> Verdict:
    name, score, chance = next(iter(results.total_perfs)), results.total_perf, results.chance
    finding = f"The held-out {measure(name)} was {number(score)}{_chance(chance)}"
    if results.null is None or results.p is None:
        return Verdict("not tested", f"{finding}.", _UNTESTED)
    finding += f", p = {p_text(results.p)} by {counted(len(results.null), 'permutation')}."
    claim = f"The model did better than with scrambled regressors. {_ONE_SUBJECT}"
    way = 1 if results.greater_is_better.get(name, True) else -1
    if chance is not None and way * (score - chance) <= 0:
        claim = f"The model beat its scrambles, but not the chance level. {_ONE_SUBJECT}"
    if results.output_p_corrected is not None:
        unit = "output" if results.mask is None else "voxel"
        finding += f" Tested singly, {_lower(_passed(results.output_p_corrected, unit))}"
    return _tested(finding, np.nan if np.isnan(score) else results.p, results.smallest_p, claim)


@_verdict.register
def _(banded: BandedResults) -> Verdict:
    found = _verdict(banded.results)
    return replace(found, finding=f"{joined(banded.shares)} were fitted together. {found.finding}")


@_verdict.register
def _(controls: Controls) -> Verdict:
    found = _verdict(controls.results)
    rivals = [
        f"{name} ({number(r.total_perf)} at p = {p_text(r.p)})"
        for name, r in controls.others.items()
        if r.p is not None and r.p <= ALPHA
    ]
    if rivals:
        said = f" But {joined(rivals)} {'also ' * (found.status == 'significant')}beat scrambles."
        found = replace(found, claim=f"{found.claim} Such a control may explain part of the score.")
    else:
        said = f" No control was significant: {joined(controls.others)}." * bool(controls.others)
    unrun = f" Not run: {joined(controls.skipped)}." * bool(controls.skipped)
    return replace(found, finding=found.finding + said + unrun)


@_verdict.register
def _(results: RegionResults) -> Verdict:
    first = results[results.names[0]]
    best = _best(results.scores, first.greater_is_better.get(results.perfmet, True))
    finding = (
        f"The best held-out {measure(results.perfmet)} was {number(results.scores[best])}"
        f"{_chance(results.chance)}, in {results.names[best]}."
    )
    if (p := results.p_corrected) is None:
        return Verdict("not tested", finding, _UNTESTED)
    claim = (
        "Those regions hold information in this subject. That does not show that they hold more "
        "than the others."
    )
    return _tested(f"{_passed(p, 'region', results.names)} {finding}", p, first.smallest_p, claim)


@_verdict.register
def _(results: SearchlightResults) -> Verdict:
    best = results.scores[_best(results.scores, results.greater_is_better)]
    finding = (
        f"The best sphere's {measure(results.perfmet)} was {number(best)}"
        f"{_chance(results.chance)}, which flatters it, since it was picked from many."
    )
    if results.p_corrected is None:
        return Verdict(
            "not tested", finding, "No permutation test was run, so any peak may be luck."
        )
    singly = _passed(results.p_corrected, "sphere")
    holds = "is related to the model" if results.direction == "rsa" else "holds information"
    if results.p_cluster is None or results.clusters is None:
        claim = (
            f"Each such sphere {holds} in this subject; its centre need not, since a blob is up "
            "to one radius wider than its source."
        )
        return _tested(f"{singly} {finding}", results.p_corrected, results.smallest_p, claim)
    clusters = _clusters(results.clusters, results.p_cluster)
    finding = f"{clusters} Tested singly, {_lower(singly)} {finding}"
    claim = (
        f"Some sphere of each such cluster {holds} in this subject; the test does not say which."
    )
    found = _tested(finding, results.p_cluster, results.smallest_p, claim)
    both = "The status is that of the test of clusters; report the test that you chose beforehand."
    return replace(found, limits=f"{found.limits} {both}")


def _clusters(clusters: Any, p: Any) -> str:
    least, passed = p_text(np.fmin.reduce(p)), p <= ALPHA
    if not passed.any():
        return f"No cluster survived correction (least corrected p = {least})."
    return (
        f"{counted(len(np.unique(clusters[passed])), 'cluster')}, of "
        f"{counted(passed.sum(), 'voxel')} in all, survived correction "
        f"(least corrected p = {least})."
    )


@_verdict.register
def _(results: SignFlipResults) -> Verdict:
    what, paired = measure(results.perfmet), is_paired(results)
    what = f"difference in {what}" if paired else what
    start, p = f"In {counted(results.n_subjects, 'subject')}, the mean {what}", results.p_corrected
    if p.size == 1:
        chance = _chance(None if paired else results.chance)
        finding = f"{start} was {number(results.scores[0])}{chance}, p = {p_text(p[0])}."
    else:
        unit = "test" if results.mask is None else "voxel"
        finding = f"{start} was tested against {number(results.chance)}. " + (
            _passed(p, unit, results.names)
            if results.clusters is None
            else _clusters(results.clusters, p)
        )
    return _tested(finding, p, results.smallest_p, _in_prose(results.conclusion))


def _in_prose(conclusion: str) -> str:
    words = {
        "p_corrected": "corrected p",
        "p_majority": "p for a majority",
        "each row": "each test",
    }
    for code, prose in words.items():
        conclusion = conclusion.replace(code, prose)
    return conclusion.replace("`prevalence`", "the bound that is shown")


@_verdict.register
def _(results: PrevalenceResults) -> Verdict:
    unit, alpha = "test" if results.mask is None else "voxel", results.alpha
    most = int(np.sum(results.p_majority <= alpha))
    finding = (
        f"In {counted(results.n_subjects, 'subject')}, the hypothesis that nobody has the effect "
        f"was tested. {_passed(results.p_corrected, unit, results.names, alpha)} "
    )
    if results.greatest_prevalence >= 0.5:
        finding += f"A majority was shown to have it at {counted(most, unit)}."
    else:
        finding += "These subjects and permutations are too few to show that a majority has it."
    if np.isnan(results.greatest_prevalence):
        return Verdict("inconclusive", finding, "No effect, however strong, could be shown.")
    return _tested(finding, results.p_corrected, None, _in_prose(results.conclusion), alpha)


@_verdict.register
def _(results: BootstrapResults) -> Verdict:
    what = f"{'difference in ' * is_paired(results)}{measure(results.perfmet)}"
    start, scores = f"In {counted(results.n_subjects, 'subject')}, the mean {what}", results.scores
    finding = f"{start} ranged from {number(scores.min())} to {number(scores.max())}."
    if scores.size == 1:
        ends = f"{number(results.low[0])} to {number(results.high[0])}"
        finding = (
            f"{start} was {number(scores[0])} ({100 * results.confidence:g}% interval {ends})."
        )
    return Verdict("not tested", finding, results.conclusion)


@_verdict.register
def _(results: Comparison) -> Verdict:
    best = _best(results.scores, True)
    finding = (
        f"The closest model was {results.names[best]} ({measure(results.perfmet)} = "
        f"{number(results.scores[best])})."
    )
    if (p := results.p_corrected) is None or results.smallest_p is None:
        return Verdict("not tested", finding, _UNTESTED)
    claim = (
        "Those models are related to this RDM. That does not show that one beats another, or that "
        "it holds in other people."
    )
    finding = f"{_passed(p, 'model', results.names)} {finding}"
    return _tested(finding, p, np.min(results.smallest_p), claim)


@_verdict.register
def _(results: SpaceComparison) -> Verdict:
    n = results.table.subject.nunique()
    tests = results.tests[results.tests.measure == "r2"]
    start = f"{counted(len(results.families), 'feature space')} in {counted(n, 'subject')}."
    if n < 2 or tests.empty:
        return Verdict("not tested", start, "A test needs several subjects and two families.")
    passed, several = tests[tests.p_fdr <= ALPHA], tests.condition.nunique() > 1
    wins = [
        f"{' over '.join((row.first, row.second)[:: 1 if row.difference > 0 else -1])} in "
        f"{row.region}{f', {row.condition}' * several} (adjusted p = {p_text(row.p_fdr)})"
        for row in passed.itertuples()
    ]
    finding = (
        f"{start} {len(wins) or 'None'} of {counted(len(tests), 'difference')} in mean R² survived "
        f"control of the false discovery rate{f': {joined(wins, 6)}' * bool(wins)}."
    )
    claim = "Those differences hold on average in the population; not everyone need show them."
    found = _tested(finding, tests.p_fdr.to_numpy(float), 2 * 0.5**n, claim)
    return found if found.status == "inconclusive" else replace(found, limits="")


@_verdict.register
def _(results: template_comparison.Comparison) -> Verdict:
    means = {name: np.mean(scores) for name, scores in results.scores.items()}
    best = list(means)[_best(np.array(list(means.values())), True)]
    ceiling = "" if results.ceilings is None else f" (ceiling {number(results.ceilings.mean())})"
    finding = (
        f"Of {counted(len(means), 'model')}, {best} had the best held-out R² about zero, "
        f"{number(means[best])}{ceiling}, as a mean over "
        f"{counted(results.responses.shape[1], 'region')}."
    )
    return Verdict("not tested", finding, "The differences between the models were not tested.")


@_verdict.register
def _(rdm: RDM) -> Verdict:
    finding = f"The dissimilarities of {counted(len(rdm.conditions), 'condition')}."
    return Verdict("not tested", finding, "This describes the data; mvpa.rsa.compare tests it.")


@_verdict.register
def _(maps: ImportanceMap) -> Verdict:
    limits = "These maps describe the model. They test no voxel, nor whether the model works."
    if maps.kind != "patterns":
        limits += " A large weight may belong to a voxel that carries only noise."
    what = "activation patterns" if maps.kind == "patterns" else maps.kind.replace("_", " ")
    finding = f"The {what} of {counted(len(maps.conditions), 'condition')}, averaged over folds."
    return Verdict("not tested", finding, limits)


@_verdict.register
def _(fitted: Fitted) -> Verdict:
    finding = f"The model {fitted.created.arguments['model']} was trained on all samples."
    return Verdict("not tested", finding, "Nothing was held out, so it has no score.")


@_verdict.register
def _(subj: Subject) -> Verdict:
    runs = counted(len(np.unique(subj.runs)), "run")
    return Verdict("not tested", f"A subject of {counted(subj.n_samples, 'sample')} in {runs}.")

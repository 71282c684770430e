"""Apply each fold's trained model to other samples."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.analysis.arguments import as_seen_through
from mvpa.plugin.contracts import Perfmet
from mvpa.plugin.pipeline import Trained
from mvpa.plugin.samples import Samples
from mvpa.runtime.workers import in_threads
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, PeekingError, warn
from mvpa.subject.images import feature_ids
from mvpa.subject.objects import Array, Pattern, Regressors
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation import guards
from mvpa.validation.cross_validate import confusion_of
from mvpa.validation.design import Design
from mvpa.validation.fit import columns_by_name, matching_features
from mvpa.validation.problem import Problem, in_fold, ready_perfmets
from mvpa.validation.results import Iteration, Results
from mvpa.validation.scoring import score_fold, score_one, total
from mvpa.validation.splits import TEST, TRAIN, as_folds


def problem_of(results: Results, caller: str) -> Problem:
    """Return the data and settings behind results, or raise if they are no longer there."""
    if not isinstance(results, Results) or results.problem is None:
        raise InputError(
            f"{caller} needs results straight from mvpa.cross_validate, which still hold their "
            "data and trained models; those that were loaded from a file do not."
        )
    return results.problem


def trained_of(fold: Iteration) -> Trained:
    """Return a fold's trained pipeline, in a copy to which `test` may add."""
    assert fold.trained is not None
    return replace(fold.trained, steps=fold.steps, scratchpad=copy(fold.scratchpad))


def apply_folds(
    results: Results,
    other: Subject | None = None,
    *,
    folds: Any = None,
    perfmet: Any = None,
    pattern: str | None = None,
    regressors: str | None = None,
    allow_peeking: bool = False,
) -> Results:
    """Test each fold's trained steps and model on other samples, without training again.

    Parameters
    ----------
    results : Results
        From `cross_validate`.
    other : Subject, optional
        By default the subject of `results`. Voxels are matched by place, and conditions by name.
    folds : selector name or folds × samples array, optional
        The samples marked 2 are tested: one row for each fold of `results`, or one for all. By
        default every fold tests all of another recording, or its own test runs of the same one.
    perfmet : name, Perfmet or list of them, optional
        By default those of `results`.
    pattern, regressors : str, optional
        Which of `other`'s objects; by default those of `results`, or its only ones.
    allow_peeking : bool
        Run, and mark the result, even if a fold is tested on samples that trained it.

    Returns
    -------
    Results
        With no null. For a p-value, join the subjects with `concatenate`, and cross-validate
        with ``folds=mvpa.folds.across(...)``.
    """
    first = problem_of(results, "apply_folds")
    other = first.subject if other is None else other
    check_subject(other)
    options = {"folds": folds, "pattern": pattern, "regressors": regressors}
    if other is first.subject:
        named: dict[str, Any] = dict(results.created.arguments)
        pattern, regressors = pattern or named.get("pattern"), regressors or named.get("regressors")
    data = as_seen_through(other, other.patterns[other.pattern_name(pattern)])
    data = _same_features(data, first.pattern)
    held = other.regressors[other.regressors_name(regressors)]
    design = Design.of(other, held, keep_rest=first.direction == "encode")
    trains, own = _roles(first, other, data)
    tests = _tests(other, design, folds, own)
    if (overlap := (trains & tests).sum(axis=1)).any():
        fold = int(np.flatnonzero(overlap)[0])
        fault = f"Fold {fold} is tested on {overlap[fold]} samples that it was trained on."
        if not allow_peeking:
            raise PeekingError(
                f"{fault} Choose others with folds=. allow_peeking=True runs it anyway, and marks "
                "the result."
            )
        notes = [warn(f"Peeking was allowed, so this score is inflated. {fault}")]
    else:
        roles = TRAIN * trains + TEST * tests
        notes = guards.check_peeking(other, design, roles, (data, held), allow_peeking)
    used = np.flatnonzero(tests.any(axis=0))
    second = replace(
        first,
        subject=other,
        pattern=data,
        regressors=_same_columns(held, first.regressors, used),
        used=used,
        design=design.only(used),
        all_folds=TEST * tests,
        perfmets=_perfmets(first, perfmet),
        warnings=tuple(notes),
        peeked=first.peeked or bool(notes),
    )
    created = record("apply_folds", perfmet=second.perfmets, allow_peeking=allow_peeking, **options)
    return _test_again(results, first, second, created)


def _perfmets(problem: Problem, given: Any) -> tuple[Perfmet, ...]:
    if given is None:
        return problem.perfmets
    return ready_perfmets(given, problem.pipeline, problem.classifies, problem.direction)


def _same_features(pattern: Pattern, like: Pattern) -> Pattern:
    columns = matching_features(pattern, like.mask, feature_ids(like, like.mask))
    whole = np.array_equal(columns, np.arange(pattern.data.shape[1]))
    return Pattern(
        pattern.data if whole else pattern.data[:, columns], like.mask, seen=pattern.seen
    )


def _same_columns(held: Regressors, like: Regressors, used: Array) -> Regressors:
    if held.categorical != like.categorical or held.data.shape[2:] != like.data.shape[2:]:
        raise InputError(f"The regressors are {held!r}, but the models were trained on {like!r}.")
    if held.categorical:
        present = np.flatnonzero(held.data[used].any(axis=0))
        names = tuple(held.names[i] for i in present)
        held = replace(held, data=held.data[:, present], names=names)
    return replace(held, data=columns_by_name(held, like.names), names=like.names)


def _roles(first: Problem, other: Subject, data: Pattern) -> tuple[Array, Array]:
    """Mark the samples of another subject that trained each fold, and those it tests by default."""
    ours, trained = first.subject, first.all_folds == TRAIN
    twins = guards.twins(data.data, first.pattern.data)
    copies = trained[:, twins] & (twins >= 0)
    names, theirs = _recordings(ours), _recordings(other)
    alike = other.n_samples == ours.n_samples
    if alike and (np.array_equal(names, theirs) or _one_recording(first, data.data)):
        names, theirs, used = ours.runs, other.runs, trained
    else:
        used = copies | np.array([np.isin(theirs, names[row]) for row in trained])
    if not np.isin(theirs, names).all():
        return used, np.ones_like(used)
    return used, np.array([np.isin(theirs, names[row]) for row in first.all_folds == TEST])


def _recordings(subj: Subject) -> Array:
    """Name each sample's run by its checksum or, without one, by the subject's source."""
    # Operations hand on the very lines of a history, so the first shows a common source.
    source = id(subj.history[0]) if subj.history else id(subj)
    runs, places = np.unique(subj.runs, return_inverse=True)
    return np.array([subj.recordings.get(run, f"{source}:{run}") for run in runs.tolist()])[places]


def _one_recording(first: Problem, data: Array) -> bool:
    """Whether the data are the first subject's, but for detrending, scaling or the like.

    Two recordings of one design share their signal, but not the noise, which rules the change
    from one sample to the next.
    """
    within_run = np.diff(first.subject.runs) == 0
    step = max(1, data.shape[1] // 500)
    a, b = (np.diff(x[:, ::step].astype(float), axis=0) for x in (first.pattern.data, data))
    same_targets = ~np.diff(first.regressors.data.reshape(len(data), -1), axis=0).any(axis=1)
    steady = within_run & same_targets
    pairs, least = (steady, 0.4) if steady.sum() > 20 else (within_run, 0.9)
    a, b = a[pairs], b[pairs]
    norms = np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0)
    correlations = np.sum(a * b, axis=0)[norms > 0] / norms[norms > 0]
    return bool(len(correlations) and np.median(correlations) > least)


def _tests(other: Subject, design: Design, folds: Any, tests: Array) -> Array:
    """Mark the samples that each fold tests: as `folds` says, or else the default `tests`."""
    n_folds = len(tests)
    if folds is not None:
        tests = as_folds(other, design, folds) == TEST
        if len(tests) not in (1, n_folds):
            raise InputError(
                f"folds has {len(tests)} rows, but the results have {n_folds} folds. Give a row "
                "for each, or one for all."
            )
    tests = np.broadcast_to(tests & design.active, (n_folds, other.n_samples))
    if len(empty := np.flatnonzero(~tests.any(axis=1))):
        raise InputError(
            f"Fold {empty[0]} has no samples to test. In folds, 2 tests; rest never does."
        )
    return tests


def _test_again(results: Results, first: Problem, second: Problem, created: Created) -> Results:
    source, perfmets = second.source(), second.perfmets

    def run(number: int) -> tuple[Iteration, list[Any]]:
        fold, held = results.iterations[number], second.splits[number][1]
        trained, wanted = trained_of(fold), second.targets[held]
        trained_on = first.targets[first.splits[number][0]]
        with in_fold(number):
            acts = trained.test(Samples(source, held))
            said = {p.name: score_one(p, acts, wanted, trained_on) for p in perfmets}
            parts = [score_fold(p, acts[None], wanted[None], trained_on[None]) for p in perfmets]
        return replace(
            fold,
            acts=acts,
            targets=wanted,
            learnt=(*trained.steps, trained.scratchpad),
            perfmets=said,
            test_idx=second.used[held],
            rest_idx=np.flatnonzero(second.all_folds[number] == 0),
            unknown_idx=np.zeros(0, dtype=np.intp),
            created=Created(created.function, {**created.arguments, "fold": number}),
            trained=trained,
        ), parts

    numbers = range(len(results.iterations))
    iterations, parts = zip(*in_threads(run, numbers, first.n_jobs), strict=True)
    totals = {p.name: total(p, [fold[i] for fold in parts]) for i, p in enumerate(perfmets)}
    theirs = () if second.subject is first.subject else second.subject.history
    return replace(
        results,
        iterations=iterations,
        total_perfs={name: float(scores.perf[0]) for name, scores in totals.items()},
        output_perfs=next((s.outputs[0] for s in totals.values() if s.outputs is not None), None),
        chances={perfmet.name: second.chance(perfmet) for perfmet in perfmets},
        greater_is_better={perfmet.name: perfmet.greater_is_better for perfmet in perfmets},
        confusion=confusion_of(second, iterations),
        created=created,
        history=(*results.history, *theirs, str(created)),
        warnings=(*results.warnings, *second.warnings),
        peeked=second.peeked,
        nulls={},
        ps={},
        smallest_p=None,
        scrambled=None,
        problem=None,
    )

"""The fold loop."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.plugin.pipeline import Trained
from mvpa.plugin.source import Source
from mvpa.runtime.progress import progress
from mvpa.subject.created import Created, record
from mvpa.subject.errors import warn
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject
from mvpa.validation.curves import edge_warnings
from mvpa.validation.fold_words import fold_words
from mvpa.validation.null import null_scores, scrambled_scores, share_workers
from mvpa.validation.outcomes import Outcome, outcomes, totals
from mvpa.validation.problem import Problem, in_fold, pose
from mvpa.validation.results import Iteration, Later, Results
from mvpa.validation.scoring import as_good, merit, p_value, score_one
from mvpa.validation.scrambles import Scrambles, check_permutations
from mvpa.validation.splits import TEST
from mvpa.validation.tuning import Tuner


def cross_validate(
    subj: Subject,
    model: Any = None,
    *,
    folds: Any = None,
    perfmet: Any = None,
    direction: str = "decode",
    permutations: int = 0,
    scrambler: Any = None,
    pattern: str | None = None,
    regressors: str | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    allow_peeking: bool = False,
) -> Results:
    """Train and test a model in each fold, and test the score against scrambled regressors.

    Parameters
    ----------
    subj : Subject
    model : name, Model, Pipeline or scikit-learn estimator, optional
        By default ``"lda"`` for categories, and a tuned ``"ridge"`` otherwise.
    folds : selector name, scikit-learn splitter or folds × samples array, optional
        In an array 1 trains, 2 tests and 0 sits out; see `mvpa.folds`. By default a fold leaves
        out one run and, where items are known, a share of them. Rest is left out of
        classification.
    perfmet : name, Perfmet or list of them, optional
        By default ``"balanced_maxclass"`` for categories, and ``"r2"`` otherwise.
    direction : {"decode", "encode"}
        Predict the regressors from the pattern, or the pattern from the regressors.
    permutations : int
        How often to repeat the whole analysis, selection and tuning included, on scrambled
        regressors.
    scrambler : name or Scrambler, optional
        By default the one that the design calls for.
    pattern, regressors : str, optional
        Which objects, if the subject has several.
    mask : name, path, image or Mask, optional
        Narrows the pattern to a region.
    seed : int
        For the scrambles, and for models and steps that take a seed.
    n_jobs : int, optional
        Threads; by default one for each core. The results do not depend on it.
    allow_peeking : bool
        Run, and mark the result, even if test data inform training.

    Returns
    -------
    Results

    Raises
    ------
    PeekingError
        If `fit_step` saw a test sample's label, or a fold divides a block of a time series.
    """
    permutations = check_permutations(permutations)
    problem = pose(
        subj,
        model,
        folds=folds,
        perfmet=perfmet,
        direction=direction,
        pattern=pattern,
        regressors=regressors,
        mask=mask,
        seed=seed,
        n_jobs=n_jobs,
        allow_peeking=allow_peeking,
    )
    tuner = Tuner.of(problem)
    scrambles = problem.scrambles(scrambler) if permutations else None
    cautions = scrambles.cautions() if scrambles else []
    created = record(
        "cross_validate",
        model=problem.pipeline,
        perfmet=problem.perfmets,
        permutations=permutations,
        scrambler=scrambles and scrambles.scrambler,
        **problem.arguments,
    )
    source = problem.source(once=not (permutations or tuner.tunes))
    results = _observe(tuner, source, created)
    if scrambles is not None:
        results = replace(results, warnings=(*results.warnings, *cautions))
        if direction == "encode" and results.output_perfs is not None:
            results, scores = _each_voxel(results, tuner, source, scrambles, permutations)
        else:
            scores = null_scores(tuner, source, scrambles, permutations)
        results = _tested(results, scrambles, scores)
    # The scratchpads refer to the source, and must not keep its products alive.
    source.memo.clear()
    return results


def _said(problem: Problem, number: int, acts: Array) -> dict[str, Any]:
    """Return all that each perfmet says of one fold."""
    fit, held = problem.splits[number]
    needed = any(perfmet.needs_training for perfmet in problem.perfmets)
    arrays = acts, problem.targets[held], problem.targets[fit if needed else fit[:0]]
    with in_fold(number):
        return {perfmet.name: score_one(perfmet, *arrays) for perfmet in problem.perfmets}


def _learnt(trained: Later) -> tuple[Any, ...]:
    return (*trained.get().steps, trained.get().scratchpad)


def _iteration(problem: Problem, created: Created, number: int, fold: Outcome) -> Iteration:
    (fit, held), roles = problem.splits[number], problem.all_folds[number]
    said: Any = Later(_said, problem, number, fold.acts)
    trained: Any = fold.trained
    wanted: Any = Later(problem.targets.take, held, 0)
    if isinstance(trained, Trained):
        learnt: Any = (*trained.steps, trained.scratchpad)
    else:
        trained = Later(trained)
        learnt = Later(_learnt, trained)
    # A perfmet's faults and warnings belong to this call.
    eager = number == 0 or isinstance(trained, Trained)
    return Iteration(
        acts=fold.acts,
        targets=wanted,
        learnt=learnt,
        n_features=fold.n_features,
        tuned=fold.tuned,
        curves=fold.curves,
        perfmets=said.get() if eager else said,
        train_idx=problem.used[fit],
        test_idx=problem.used[held],
        rest_idx=(roles == 0).nonzero()[0],
        unknown_idx=((roles < 0) | (roles > TEST)).nonzero()[0],
        created=Created(created.function, {**created.arguments, "fold": number}),
        trained=trained,
    )


def _observe(tuner: Tuner, source: Source, created: Created) -> Results:
    problem, (tuner, workers) = tuner.problem, share_workers(tuner)
    work = outcomes(tuner, *problem.arrays(source), workers)
    folds = list(progress(work, len(problem.splits), "Folds"))
    iterations = tuple(_iteration(problem, created, *each) for each in enumerate(folds))
    scored = totals(problem, [fold.parts for fold in folds])
    edges = edge_warnings([(fold.tuned, fold.curves) for fold in folds])
    return Results(
        iterations=iterations,
        total_perfs={
            p.name: float(s.perf[0]) for p, s in zip(problem.perfmets, scored, strict=True)
        },
        output_perfs=next((s.outputs[0] for s in scored if s.outputs is not None), None),
        chances={perfmet.name: problem.chance(perfmet) for perfmet in problem.perfmets},
        greater_is_better={p.name: p.greater_is_better for p in problem.perfmets},
        conditions=problem.regressors.names,
        confusion=confusion_of(problem, iterations),
        direction=problem.direction,
        model=repr(problem.pipeline),
        mask=problem.pattern.mask,
        created=created,
        history=(*problem.subject.history, fold_words(problem), str(created)),
        warnings=(*problem.warnings, *edges, *_left_warnings(folds)),
        peeked=problem.peeked,
        problem=problem,
    )


def _left_warnings(folds: list[Outcome]) -> list[str]:
    trained = [fold.trained for fold in folds if isinstance(fold.trained, Trained)]
    counts = Counter(text for each in trained for text in each.warnings)
    return [f"{text} ({n} of {len(folds)} folds)" for text, n in counts.items()]


def confusion_of(problem: Problem, iterations: tuple[Iteration, ...]) -> Array | None:
    if not problem.classifies:
        return None
    k = len(problem.regressors.names)
    cells = [fold.targets.argmax(axis=1) * k + fold.acts.argmax(axis=1) for fold in iterations]
    return np.bincount(np.concatenate(cells), minlength=k * k).reshape(k, k)


def _each_voxel(
    results: Results, tuner: Tuner, source: Source, scrambles: Scrambles, permutations: int
) -> tuple[Results, Array]:
    """Add each voxel's p-values to an encoding model's results, and return the totals' null."""
    each = scrambled_scores(tuner, source, scrambles, permutations)
    truth = next(each)
    first, true = next((i, s.outputs[0]) for i, s in enumerate(truth) if s.outputs is not None)
    perfmet, perfs = tuner.problem.perfmets[first], [[s.perf[0] for s in truth]]
    # A scramble that equals the truth may add up the same float32 terms in another order.
    rounding = 1e-9 if tuner.problem.targets.dtype == np.float64 else 1e-5
    counts = np.ones((2, *true.shape))
    for scramble in each:
        perfs.append([scores.perf[0] for scores in scramble])
        null = np.asarray(scramble[first].outputs)[0]
        counts[0] += as_good(perfmet, true, null, rounding)
        counts[1] += as_good(perfmet, true, null.flat[merit(perfmet, null).argmax()], rounding)
    p, corrected = np.where(np.isnan(true), np.nan, counts / (1 + permutations))
    return replace(results, output_p=p, output_p_corrected=corrected.clip(min=p)), np.array(perfs).T


def _tested(results: Results, scrambles: Scrambles, scores: Array) -> Results:
    """Add the null to results; the first column of `scores` is the truth's."""
    assert results.problem is not None
    rows = list(zip(results.problem.perfmets, scores, strict=True))
    null, notes = scores[0, 1:], list(results.warnings)
    if len(null) > 1 and (null == null[0]).all() and scrambles.smallest_p < 0.5:
        notes.append(warn(f"The null is flat: every scramble scores {null[0]:.4g}."))
    return replace(
        results,
        nulls={perfmet.name: row[1:] for perfmet, row in rows},
        ps={perfmet.name: p_value(perfmet, row[0], row[1:]) for perfmet, row in rows},
        smallest_p=max(1 / scores.shape[1], scrambles.smallest_p),
        scrambled=scrambles.description,
        warnings=tuple(notes),
    )

"""The fold loop."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.plugin.samples import Samples
from mvpa.plugin.source import Source
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import in_threads
from mvpa.subject.created import Created, record
from mvpa.subject.errors import check_count, warn
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject
from mvpa.validation.null import fold_workers, null_scores
from mvpa.validation.problem import Problem, in_fold, pose
from mvpa.validation.results import Iteration, Results
from mvpa.validation.scoring import p_value, score_fold, score_one, total
from mvpa.validation.scrambles import Scrambles
from mvpa.validation.splits import TEST
from mvpa.validation.tuning import Tuner, edge_warnings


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
    permutations = check_count("permutations", permutations)
    options: dict[str, Any] = {
        "folds": folds,
        "direction": direction,
        "pattern": pattern,
        "regressors": regressors,
        "mask": mask,
        "seed": seed,
        "allow_peeking": allow_peeking,
    }
    problem = pose(subj, model, perfmet=perfmet, n_jobs=n_jobs, **options)
    tuner = Tuner.of(problem)
    scrambles = problem.scrambles(scrambler) if permutations else None
    cautions = scrambles.cautions() if scrambles else []
    created = record(
        "cross_validate",
        model=problem.pipeline,
        perfmet=problem.perfmets,
        permutations=permutations,
        scrambler=scrambles and scrambles.scrambler,
        **options,
    )
    source = problem.source()
    results = _observe(tuner, source, created)
    if scrambles is not None:
        scores = null_scores(tuner, source, scrambles, permutations)
        results = replace(results, warnings=(*results.warnings, *cautions))
        results = _tested(results, scrambles, scores)
    # The scratchpads refer to the source, and must not keep its products alive.
    source.memo.clear()
    return results


def _observe(tuner: Tuner, source: Source, created: Created) -> Results:
    problem = tuner.problem
    source, targets = problem.arrays(source)
    inputs = Samples(source)

    def run(number: int) -> tuple[Iteration, list[Any]]:
        fit, held = problem.splits[number]
        roles, trained_on, wanted = problem.all_folds[number], targets[fit], targets[held]
        with in_fold(number):
            trained, curves = tuner.train(inputs[fit], trained_on, fit)
            acts = trained.test(inputs[held])
            said = {p.name: score_one(p, acts, wanted, trained_on) for p in problem.perfmets}
            parts = [
                score_fold(p, acts[None], wanted[None], trained_on[None]) for p in problem.perfmets
            ]
        return Iteration(
            acts=acts,
            targets=wanted,
            learnt=(*trained.steps, trained.scratchpad),
            n_features=trained.n_features,
            tuned=trained.tuned,
            curves=curves,
            perfmets=said,
            train_idx=problem.used[fit],
            test_idx=problem.used[held],
            rest_idx=np.flatnonzero(roles == 0),
            unknown_idx=np.flatnonzero((roles < 0) | (roles > TEST)),
            created=Created(created.function, {**created.arguments, "fold": number}),
            trained=trained,
        ), parts

    numbers = range(len(problem.splits))
    work = in_threads(run, numbers, fold_workers(problem))
    iterations, parts = zip(*progress(work, len(numbers), "Folds"), strict=True)
    totals = {p.name: total(p, [fold[i] for fold in parts]) for i, p in enumerate(problem.perfmets)}
    edges = edge_warnings([(fold.tuned, fold.curves) for fold in iterations])
    return Results(
        iterations=iterations,
        total_perfs={name: float(scores.perf[0]) for name, scores in totals.items()},
        output_perfs=next((s.outputs[0] for s in totals.values() if s.outputs is not None), None),
        chances={perfmet.name: problem.chance(perfmet) for perfmet in problem.perfmets},
        greater_is_better={p.name: p.greater_is_better for p in problem.perfmets},
        conditions=problem.regressors.names,
        confusion=_confusion(problem, iterations),
        direction=problem.direction,
        model=repr(problem.pipeline),
        mask=problem.pattern.mask,
        created=created,
        history=(*problem.subject.history, str(created)),
        warnings=(*problem.warnings, *edges, *_left_warnings(iterations)),
        peeked=problem.peeked,
        problem=problem,
    )


def _left_warnings(iterations: tuple[Iteration, ...]) -> list[str]:
    """Gather what plugins left under ``"warning"`` in their scratchpads."""
    pads = [pad for fold in iterations for pad in fold.learnt if isinstance(pad, dict)]
    counts = Counter(pad["warning"] for pad in pads if isinstance(pad.get("warning"), str))
    return [f"{text} ({n} of {len(iterations)} folds)" for text, n in counts.items()]


def _confusion(problem: Problem, iterations: tuple[Iteration, ...]) -> Array | None:
    if not problem.classifies:
        return None
    k = len(problem.regressors.names)
    cells = [fold.targets.argmax(axis=1) * k + fold.acts.argmax(axis=1) for fold in iterations]
    return np.bincount(np.concatenate(cells), minlength=k * k).reshape(k, k)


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

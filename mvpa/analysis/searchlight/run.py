"""Cross-validate in a sphere around every voxel."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.analysis.neighbourhoods import spheres_of
from mvpa.analysis.searchlight.null_maps import (
    THRESHOLD_SCRAMBLES,
    NullStream,
    check_test,
    forming_score,
)
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.analysis.searchlight.sweep import Sweep
from mvpa.runtime.backends import gathered_warnings
from mvpa.subject.created import record
from mvpa.subject.errors import warn
from mvpa.subject.objects import Array, Mask
from mvpa.subject.subject import Subject
from mvpa.validation.fold_words import fold_words
from mvpa.validation.problem import pose
from mvpa.validation.scrambles import Scrambles
from mvpa.validation.tuning import Tuner


def searchlight(
    subj: Subject,
    model: Any = None,
    *,
    radius: float,
    centres: Any = None,
    folds: Any = None,
    perfmet: Any = None,
    direction: str = "decode",
    permutations: int = 0,
    scrambler: Any = None,
    cluster_alpha: float | None = None,
    keep_null: int = 0,
    pattern: str | None = None,
    regressors: str | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    allow_peeking: bool = False,
) -> SearchlightResults:
    """Cross-validate a model in a sphere around each voxel, and test the map by permutation.

    A centre's score is what `cross_validate` gives with its sphere as the mask. The arguments
    that are not listed here are those of `cross_validate`.

    Parameters
    ----------
    subj : Subject
        Its pattern must have a mask.
    radius : float
        In millimetres, through the affine. Spheres are clipped to the mask.
    centres : name, path, image, Mask or a bool for each voxel, optional
        The voxels to score; by default all. Spheres reach beyond them, but not beyond `mask`.
    permutations : int
        Each scramble serves all centres, and gives one null map of the first perfmet.
    cluster_alpha : float, optional
        Also test the mass of clusters. They are formed of centres that share a face and beat all
        but this share of null scores; 0.01 is usual.
    keep_null : int
        How many of the null maps to keep, for prevalence inference in a group.
    n_jobs : int, optional
        Workers; by default one for each core. The results do not depend on it. Inside
        ``joblib.parallel_config(backend=...)`` the work goes to that backend.

    Returns
    -------
    SearchlightResults
    """
    check_test(permutations, cluster_alpha, keep_null)
    permutations = int(permutations)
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
    neighbourhoods, scored, notes = spheres_of(subj, problem.pattern.mask, radius, centres)
    scrambles = problem.scrambles(scrambler) if permutations else None
    notes += scrambles.cautions() if scrambles else []
    first, *others = problem.perfmets
    fields: dict[str, Any] = {}
    with gathered_warnings() as caught:
        sweep = Sweep(Tuner.of(problem), neighbourhoods, np.argwhere(scored.data))
        if scrambles is None or others:
            scores, *rest = _maps(sweep, None, 0, 1)[:, 0]
            fields = {"other_scores": {p.name: m for p, m in zip(others, rest, strict=True)}}
        if scrambles is not None:
            stream = _test(sweep, scrambles, permutations, scored, cluster_alpha, keep_null)
            scores, fields = stream.scores, fields | stream.inference()
            smallest_p = max(1 / (1 + permutations), scrambles.smallest_p)
            fields |= {"smallest_p": smallest_p, "scrambled": scrambles.description}
    notes += [warn(f"In some spheres: {message}") for message in caught]
    if undefined := int(np.isnan(scores).sum()):
        notes.append(warn(f"{first.name} is undefined at {undefined:,} centres, which hold NaN."))
    created = record(
        "searchlight",
        model=problem.pipeline,
        radius=radius,
        centres=centres,
        perfmet=problem.perfmets,
        permutations=permutations,
        scrambler=scrambles and scrambles.scrambler,
        cluster_alpha=cluster_alpha,
        keep_null=keep_null or None,
        **problem.arguments,
    )
    return SearchlightResults(
        scores=scores,
        mask=scored,
        perfmet=first.name,
        greater_is_better=first.greater_is_better,
        chance=problem.chance(first),
        radius=float(radius),
        sizes=np.diff(neighbourhoods.indptr),
        model=repr(problem.pipeline),
        direction=direction,
        conditions=problem.regressors.names,
        peeked=problem.peeked,
        created=created,
        history=(*subj.history, fold_words(problem), str(created)),
        warnings=(*problem.warnings, *notes),
        **fields,
    )


def _maps(sweep: Sweep, scrambles: Scrambles | None, first: int, count: int) -> Array:
    """Return whole maps, perfmets × scrambles × centres."""
    maps = np.empty((len(sweep.tuner.problem.perfmets), count, len(sweep.voxels)))
    for numbers, centres, scores in sweep.tiles(scrambles, first, count, count):
        maps[:, numbers.start - first : numbers.stop - first, centres] = scores
    return maps


def _test(
    sweep: Sweep,
    scrambles: Scrambles,
    permutations: int,
    scored: Mask,
    cluster_alpha: float | None,
    keep: int,
) -> NullStream:
    """Stream the first perfmet's maps. The truth takes the same path as the scrambles."""
    problem, sweep = sweep.tuner.problem, copy.copy(sweep)
    sweep.tuner = replace(sweep.tuner, problem=replace(problem, perfmets=problem.perfmets[:1]))
    sweep.suit(scrambles, permutations)
    greater, score = problem.perfmets[0].greater_is_better, None
    if cluster_alpha is not None:
        # Scrambles of their own set the threshold, so it favours none of the maps under test.
        apart = _maps(sweep, scrambles, permutations + 1, THRESHOLD_SCRAMBLES)[0]
        score = forming_score(apart, cluster_alpha, greater)
    stream = NullStream(
        scored, permutations, greater_is_better=greater, cluster_score=score, keep=keep
    )
    for numbers, centres, scores in sweep.tiles(scrambles, 0, permutations + 1, stream.most):
        stream.add(numbers, centres, scores[0])
    return stream

"""Compare the RDM of a sphere around every voxel with a model."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from mvpa.analysis.neighbourhoods import spheres_of
from mvpa.analysis.rsa.estimate import Estimator, Options, estimator
from mvpa.analysis.rsa.likeness import Likeness, Orders, cautions
from mvpa.analysis.rsa.matrix import as_rdm
from mvpa.analysis.searchlight.null_maps import (
    THRESHOLD_SCRAMBLES,
    NullStream,
    check_test,
    forming_score,
)
from mvpa.analysis.searchlight.results import SearchlightResults
from mvpa.runtime.progress import progress
from mvpa.runtime.workers import in_threads, slices, workers_within_memory
from mvpa.subject.created import record
from mvpa.subject.errors import warn
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject

#: The most values in a table that is held throughout: voxels' shares, or permuted models.
HELD = 2**24
#: The values in one gathering of spheres, which should stay in the cache, and in a task's answer.
GATHERED, TILE = 2**17, 2**19


def searchlight(
    subj: Subject,
    model: Any,
    *,
    radius: float,
    metric: str = "crossnobis",
    method: str = "spearman",
    centres: Any = None,
    permutations: int = 0,
    cluster_alpha: float | None = None,
    keep_null: int = 0,
    noise: str | None = None,
    across_runs: bool = True,
    by: str | None = None,
    pattern: str | None = None,
    regressors: str | None = None,
    mask: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    allow_peeking: bool = False,
) -> SearchlightResults:
    """Map how well a model RDM matches the RDM of the sphere around each voxel.

    A centre's score is what `compare` gives for the `rdm` of its sphere.

    Parameters
    ----------
    subj : Subject
    model : RDM
    radius, centres, cluster_alpha, keep_null, n_jobs
        As for `mvpa.searchlight`.
    metric, noise, across_runs, by, pattern, regressors, mask, allow_peeking
        As for `rdm`.
    method, permutations, seed
        As for `compare`. Each order of the conditions serves all centres.
    """
    check_test(permutations, cluster_alpha, keep_null)
    options = Options(metric, noise, across_runs, by, pattern, regressors, mask, allow_peeking)
    model, ready = as_rdm(model), estimator(subj, options)
    members, scored, notes = spheres_of(subj, ready.mask, radius, centres)
    name, vector = model.name or "model", model.select(ready.conditions).vector
    orders = Orders(ready.measured, ready.strata, permutations, seed)
    shared = ready.noise_covariance() if permutations else None
    test = Likeness(vector, name, orders, method, metric, shared)
    sweep = _sweeper(ready, members, n_jobs)

    score = None
    if cluster_alpha is not None:
        # Orders of their own set the threshold, so it favours none of the maps under test.
        apart = Orders(ready.measured, ready.strata, THRESHOLD_SCRAMBLES, seed + 1)
        plain = Likeness(vector, name, apart, method, metric, None)
        tiles = [tile for _, tile in sweep(plain, slice(int(not apart.exact), len(apart)))]
        score = test.widening * forming_score(np.hstack(tiles), cluster_alpha)
    n_null = len(orders) - 1
    stream = NullStream(scored, n_null, cluster_score=score, keep=min(keep_null, n_null))
    for numbers in slices(len(orders), min(stream.most, HELD // len(vector))):
        for part, tile in sweep(test, numbers):
            stream.add(range(numbers.start, numbers.stop), part, tile)

    fields: dict[str, Any] = {}
    if permutations:
        fields = stream.inference()
        fields |= {"smallest_p": test.smallest_p, "scrambled": test.description}
        notes += cautions(name, test.smallest_p)
    if undefined := int(np.isnan(stream.scores).sum()):
        notes.append(warn(f"The score is undefined at {undefined:,} centres, which hold NaN."))
    created = record(
        "rsa.searchlight",
        model=name,
        radius=radius,
        method=method,
        centres=centres,
        permutations=permutations,
        cluster_alpha=cluster_alpha,
        keep_null=keep_null or None,
        seed=seed,
        **options._asdict(),
    )
    return SearchlightResults(
        scores=stream.scores,
        mask=scored,
        perfmet=method,
        chance=0.0,
        radius=float(radius),
        sizes=np.diff(members.indptr),
        model=f"{metric} RDMs against {name!r}",
        direction="rsa",
        conditions=ready.conditions,
        peeked=ready.peeked,
        created=created,
        history=(*subj.history, str(created)),
        warnings=(*ready.warnings, *notes),
        **fields,
    )


def _sweeper(
    ready: Estimator, members: Any, n_jobs: int | None
) -> Callable[[Likeness, slice], Iterator[tuple[slice, Array]]]:
    """Return the function that scores all spheres under some orders, a tile at a time."""
    sizes, measured = np.diff(members.indptr), ready.measured
    n_voxels, n_pairs = members.shape[1], len(measured)
    per_voxel = ready.present.size + (0 if ready.residuals is None else ready.residuals.shape[1])
    workers = workers_within_memory(n_jobs, 64 * TILE, 0)
    shares = None
    if ready.adds_over_voxels and n_voxels * n_pairs <= HELD and members.nnz > 4 * n_voxels:
        table = shares = np.empty((n_voxels, n_pairs))

        def fill(part: slice) -> None:
            table[part] = ready.sums(np.arange(part.start, part.stop)[:, None])

        list(in_threads(fill, slices(n_voxels, GATHERED // (per_voxel + 2 * n_pairs)), workers))

    def sums(part: slice) -> Array:
        if shares is not None:
            return np.asarray(members[part] @ shares)
        inside = np.arange(sizes[part].max()) < sizes[part, None]
        voxels = np.full(inside.shape, -1)
        voxels[inside] = members.indices[members.indptr[part.start] : members.indptr[part.stop]]
        steps = slices(len(voxels), GATHERED // (voxels.shape[1] * per_voxel + 2 * n_pairs))
        return np.concatenate([ready.sums(voxels[step]) for step in steps])

    def sweep(test: Likeness, numbers: slice) -> Iterator[tuple[slice, Array]]:
        score = test.under(numbers)

        def run(part: slice) -> tuple[slice, Array]:
            rows = ready.finish(sums(part), sizes[part])
            rows = rows if measured.all() else rows.compress(measured, axis=1)
            return part, score(test.prepared(rows))

        # Slow spheres come in small tasks, so that Ctrl-C is prompt.
        most = 2048 if shares is not None else 256 if ready.noise is None else 8
        parts = slices(len(sizes), min(most, TILE // max(n_pairs, numbers.stop - numbers.start)))
        return progress(in_threads(run, parts, workers), len(parts), "Spheres")

    return sweep

"""Estimate the dissimilarities of a subject's conditions."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mvpa.analysis.arguments import as_seen_through
from mvpa.analysis.rsa import distances
from mvpa.analysis.rsa.matrix import RDM
from mvpa.runtime.workers import slices
from mvpa.subject.blocks import members
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, PeekingError, check_option, listed, warn
from mvpa.subject.objects import Array, Mask
from mvpa.subject.subject import Subject, check_subject, pattern_of
from mvpa.validation.design import Design

METRICS = ("crossnobis", "correlation", "cosine", "euclidean")


class Options(NamedTuple):
    """How to estimate an RDM; see `rdm`."""

    metric: str
    noise: str | None
    across_runs: bool
    by: str | None
    pattern: str | None
    regressors: str | None
    mask: Any
    allow_peeking: bool


@dataclass(frozen=True, eq=False)
class Estimator:
    """Each condition's mean pattern in each run, ready to be measured in any set of voxels.

    Attributes
    ----------
    patterns : float64 array, (voxels + 1) × runs × conditions
        The last voxel is zero, and pads sets to one size.
    present : bool array, runs × conditions
    residuals : float64 array, (voxels + 1) × samples, or None
    strata : int array
        Conditions that share no run, even through others, have different numbers.
    """

    metric: str
    noise: str | None
    patterns: Array
    present: Array
    residuals: Array | None
    conditions: tuple[str, ...]
    strata: Array
    mask: Mask | None
    peeked: bool
    warnings: tuple[str, ...]

    @property
    def adds_over_voxels(self) -> bool:
        """Whether `sums` of a set of voxels is the total of theirs."""
        return self.metric in ("crossnobis", "euclidean") and self.noise != "full"

    @property
    def measured(self) -> Array:
        """Whether the design gives each pair of conditions a distance."""
        there = self.present.astype(np.float64)
        shared, counts = there.T @ there, there.sum(axis=0)
        angular = self.metric in ("correlation", "cosine")
        known = np.outer(counts, counts) > shared if angular else shared > 1
        return np.asarray((known | (len(there) == 1))[~np.tri(len(counts), dtype=bool)])

    def noise_covariance(self) -> Array | None:
        """Return how the conditions' noise covaries within runs, from up to 4,096 voxels."""
        if len(self.present) == 1:
            return None
        there = self.present
        patterns = self.patterns[: -1 : 1 + len(self.patterns) // 4096]
        centred = patterns - patterns.sum(axis=2, keepdims=True) / there.sum(axis=1, keepdims=True)
        residuals = centred - (centred * there).sum(axis=1, keepdims=True) / there.sum(axis=0)
        flat = (residuals * there / there.sum(axis=0)).reshape(-1, there.shape[1])
        return np.asarray(flat.T @ flat / len(patterns))

    def sums(self, voxels: Array) -> Array:
        """Measure sets × voxels, padded with -1, short of `finish`; return sets × pairs."""
        patterns = self.patterns.take(voxels, axis=0)
        if self.metric == "correlation":
            inside = voxels >= 0
            shares = inside / inside.sum(axis=1, keepdims=True)
            flat = patterns.reshape(*voxels.shape, -1)
            flat -= shares[:, None] @ flat
            flat[~inside] = 0
        if self.metric in ("correlation", "cosine"):
            return distances.angular_distances(patterns, self.present)
        if len(self.present) == 1:
            return distances.squared_distances(patterns)
        residuals = None if self.residuals is None else self.residuals.take(voxels, axis=0)
        return distances.crossed_distances(patterns, self.present, self.noise, residuals)

    def finish(self, sums: Array, sizes: Array) -> Array:
        """Turn `sums` into distances, given the number of voxels in each set."""
        if self.metric == "euclidean":
            return np.asarray(np.sign(sums) * np.sqrt(np.abs(sums)))
        return np.asarray(sums / sizes[:, None]) if self.metric == "crossnobis" else sums


def rdm(
    subj: Subject,
    metric: str = "crossnobis",
    *,
    noise: str | None = None,
    across_runs: bool = True,
    by: str | None = None,
    pattern: str | None = None,
    regressors: str | None = None,
    mask: Any = None,
    name: str | None = None,
    allow_peeking: bool = False,
) -> RDM:
    """Estimate how far apart the patterns of every two conditions are.

    Samples of one run share noise, which makes neighbours in time look alike. So by default each
    metric multiplies patterns from different runs only. Rest and censored samples are left out.

    Parameters
    ----------
    subj : Subject
    metric : {"crossnobis", "correlation", "cosine", "euclidean"}
        Crossnobis is the squared distance per voxel. It is 0 on average if two conditions do not
        differ, so it can be negative.
    noise : {None, "diagonal", "full"}
        For crossnobis: divide by each voxel's noise, or by the voxels' shrunk noise covariance.
    across_runs : bool
        If false, compare the conditions' means over all samples, and accept the bias.
    by : str, optional
        A selector, such as ``"items"``, whose values are the conditions.
    pattern, regressors, mask, allow_peeking
        As for `cross_validate`.
    name : str, optional
    """
    options = Options(metric, noise, across_runs, by, pattern, regressors, mask, allow_peeking)
    ready = estimator(subj, options)
    n_voxels = len(ready.patterns) - 1
    vector = ready.finish(ready.sums(np.arange(n_voxels)[None]), np.array([n_voxels]))[0]
    if np.isnan(vector[ready.measured]).any():
        raise InputError(
            f"The {metric} distance is undefined: some condition's pattern is flat across the "
            f"{n_voxels} voxels."
        )
    created = record("rsa.rdm", **options._asdict())
    return RDM(
        vector,
        ready.conditions,
        name=name,
        metric=metric,
        strata=ready.strata,
        noise_covariance=ready.noise_covariance(),
        peeked=ready.peeked,
        created=created,
        history=(*subj.history, str(created)),
        warnings=ready.warnings,
    )


def estimator(subj: Subject, options: Options) -> Estimator:
    """Check the arguments of `rdm`, and average each condition in each run."""
    metric, noise, across_runs, by, pattern, regressors, mask, allow_peeking = options
    check_option("metric", metric, METRICS)
    check_option("noise", noise, (None, "diagonal", "full"))
    if metric == "crossnobis" and not across_runs:
        raise InputError('Crossnobis is across runs. Without them, use metric="euclidean".')
    if noise is not None and metric != "crossnobis":
        raise InputError(f'noise= is for metric="crossnobis", not {metric!r}.')
    check_subject(subj)
    # Feature spaces say nothing of which samples are rest, so with `by` none need be chosen.
    needless = by and not regressors and not any(r.categorical for r in subj.regressors.values())
    design = Design.of(subj, None) if needless else Design.for_folds(subj, regressors)
    used, codes, conditions = _conditions(subj, design, by, regressors)
    data = as_seen_through(subj, pattern_of(subj, pattern, mask), mask)
    peeked = data.seen is not None and bool(data.seen[used].any())
    if peeked and not allow_peeking:
        raise PeekingError(
            "fit_step made this pattern or mask from these samples' labels, so even noise would "
            "give distances. Fit the step on a separate localiser."
        )
    runs = np.unique(design.runs[used], return_inverse=True)[1]
    shape = int(runs.max()) + 1, len(conditions)
    counts = np.bincount(runs * shape[1] + codes, minlength=np.prod(shape)).reshape(shape)
    if across_runs and len(counts) < 2:
        raise InputError(
            "Distances within a run are biased by the noise that its samples share, and this "
            "subject has one run. Give runs=; or, if the samples are independent, "
            'across_runs=False with metric="correlation", "cosine" or "euclidean".'
        )
    strata = np.zeros(len(conditions), np.int32)
    if not counts.all(axis=1).any():
        strata = connected_components(sparse.csr_array(counts.T @ counts), directed=False)[1]
    notes = _cautions(subj, design.only(used), codes, across_runs)
    if not across_runs:
        runs, counts = np.zeros_like(runs), counts.sum(axis=0, keepdims=True)
    # Residuals of a few stray repeats would make a poorer estimate than those between runs.
    repeated = noise is not None and bool(counts.sum() >= 1.5 * np.count_nonzero(counts))
    if noise is not None and not repeated and len(counts) < 4:
        raise InputError(
            "The noise cannot be estimated without bias: that needs conditions to repeat within "
            "runs, or four runs. Leave noise= out."
        )
    patterns, residuals = _averaged(data.data, used, runs * shape[1] + codes, counts, repeated)
    present = counts > 0
    if metric in ("crossnobis", "euclidean"):
        # A run's mean cancels in every difference, and raw BOLD's would cost precision.
        patterns -= np.einsum("vrc->vr", patterns)[..., None] / present.sum(axis=1, keepdims=True)
        patterns[:, ~present] = 0
    fields = metric, noise, patterns, present, residuals, conditions, strata, data.mask, peeked
    measured = Estimator(*fields, ()).measured
    if not measured.any():
        raise InputError(
            f"{metric} needs two conditions that share two runs, and none do. "
            'metric="correlation" compares conditions that lie in different runs.'
        )
    if not measured.all():
        lost = f"{np.count_nonzero(~measured)} of {len(measured)} pairs of conditions"
        notes.append(warn(f"{lost} cannot be measured across runs, and are left out as NaN."))
    return Estimator(*fields, tuple(notes))


def _conditions(
    subj: Subject, design: Design, by: str | None, regressors: str | None
) -> tuple[Array, Array, tuple[str, ...]]:
    """Return the samples in use, the condition of each, and the conditions' names."""
    if by is not None:
        values = design.select(by)
        names = subj.selectors[by].names if by in subj.selectors else ()
    elif design.codes is None:
        raise InputError(
            "An RDM needs conditions. Give the subject labels, or name a selector, as in "
            'by="items".'
        )
    else:
        values, names = design.codes, subj.regressors[subj.regressors_name(regressors)].names
    used = np.flatnonzero(design.active & (values >= 0))
    kept, codes = np.unique(values[used], return_inverse=True)
    conditions = tuple(names[value] if names else str(value) for value in kept)
    if len(conditions) < 2:
        raise InputError(f"An RDM needs two conditions or more, but has only {listed(conditions)}.")
    return used, codes, conditions


def _cautions(subj: Subject, design: Design, codes: Array, across_runs: bool) -> list[str]:
    each = [codes[own] for own in members(design.runs).values()]
    orders = [tuple(run[np.append(True, run[1:] != run[:-1])].tolist()) for run in each]
    if not across_runs and max(map(len, orders)) > 1:
        biased = "Distances within runs are biased: conditions that were close in time share noise"
        return [warn(f"{biased}, and look alike.")]
    # Betas are often sorted by condition, so only a time series tells the order.
    if subj.tr is not None and len(set(orders)) == 1:
        return [
            warn(
                "Every run shows the conditions in one order. A model that follows that order "
                "cannot be told from effects of time, such as adaptation."
            )
        ]
    return []


def _averaged(
    data: Array, used: Array, cells: Array, counts: Array, with_residuals: bool
) -> tuple[Array, Array | None]:
    """Return the mean of each run and condition and, if asked, the samples' residuals."""
    n, n_voxels = len(used), data.shape[1]
    weights = 1 / counts.ravel()[cells]
    averager = sparse.csr_array((weights, (cells, np.arange(n))), shape=(counts.size, n))
    means = np.zeros((n_voxels + 1, counts.size))
    residuals = np.zeros((n_voxels + 1, n)) if with_residuals else None
    for part in slices(n_voxels, max(2**17 // n, 64)):
        block = data[used, part].astype(np.float64)
        means[part] = (averaged := averager @ block).T
        if residuals is not None:
            block -= averaged[cells]
            residuals[part] = block.T * np.sqrt(n / (n - np.count_nonzero(counts)))
    return means.reshape(-1, *counts.shape), residuals

"""Fit several feature spaces together, and split the explained variance among them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.arguments import check_keywords
from mvpa.plugin.registry import model
from mvpa.plugin.samples import Samples
from mvpa.runtime.workers import slices
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Regressors
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.cross_validate import cross_validate
from mvpa.validation.results import Results
from mvpa.validation.scoring import mean_of_known
from mvpa.validation.spectral import LinearFold, own_value
from mvpa.validation.tuning import Tuner


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BandedResults:
    """What `banded` returns. At each voxel, the shares and the baseline add up to the R².

    Attributes
    ----------
    results : Results
        Of the joint model.
    shares : dict of arrays, voxels
        Each space's part of the held-out R²: Σŷₛ(2y − ŷ) over the total sum of squares, with y and
        the predictions taken about the training mean. What spaces have in common is divided
        between them, and a share can be negative.
    baseline : array, voxels
        The R² of the training mean alone, which is a little below 0.
    """

    results: Results
    shares: Mapping[str, Array]
    baseline: Array
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def to_frame(self) -> Any:
        """Return a pandas table of the shares, with a row for each voxel."""
        import pandas

        return pandas.DataFrame(dict(self.shares)).rename_axis("voxel")

    def to_nifti(self, space: str) -> Any:
        """Return a map of one space's share."""
        check_option("space", space, self.shares)
        if self.results.mask is None:
            raise InputError("A map needs a pattern with a mask.")
        return self.results.mask.to_nifti(self.shares[space])

    def __repr__(self) -> str:
        means = (f"{name} {mean_of_known(share, 0):.4f}" for name, share in self.shares.items())
        return f"Mean shares of R²: {', '.join(means)}\n{self.results!r}"


def space_of(subj: Subject, name: str) -> Regressors:
    """Return a subject's regressors as a feature space, even if they are categories."""
    return replace(subj.regressors[subj.regressors_name(name)], kind="continuous")


def checked_spaces(spaces: Any) -> list[str]:
    """Return two or more different names as a list."""
    names = list(spaces) if isinstance(spaces, list | tuple) else []
    if not all(isinstance(name, str) for name in names) or not 2 <= len(names) == len(set(names)):
        raise InputError(
            "spaces must name two or more different regressors of the subject, each once. "
            'Add one with subj.add("name", mvpa.Regressors(features)).'
        )
    return names


def banded(
    subj: Subject,
    spaces: Sequence[str],
    *,
    alpha: Any = None,
    ratios: int | None = None,
    **options: Any,
) -> BandedResults:
    """Cross-validate banded ridge, which has a penalty for each feature space and voxel.

    Parameters
    ----------
    subj : Subject
    spaces : list of str
        Names of the subject's regressors.
    alpha : a number for each space, or Tune of such rows, optional
        By default tuned for each voxel.
    ratios : int, optional
        How many ratios between the spaces' penalties to try; by default 12 for each space after
        the first. Time grows in proportion.
    **options
        As for `cross_validate`. Permutations scramble all the spaces together.
    """
    check_subject(subj)
    check_keywords(options, banded, cross_validate, but=("direction", "regressors"))
    arrays = {n: space_of(subj, n).data.reshape(subj.n_samples, -1) for n in checked_spaces(spaces)}
    sizes = {name: array.shape[1] for name, array in arrays.items()}
    columns = tuple(f"{name}:{i}" for name, size in sizes.items() for i in range(size))
    joined = Regressors(np.hstack(list(arrays.values())), columns, kind="continuous")
    given = {name: v for name, v in (("alpha", alpha), ("ratios", ratios)) if v is not None}
    results = cross_validate(
        subj.add(" + ".join(spaces), joined),
        model("banded_ridge", spaces=sizes, **given),
        direction="encode",
        regressors=" + ".join(spaces),
        **options,
    )
    *shares, baseline = _shares(results, list(sizes.values()))
    created = record("encoding.banded", spaces=spaces, **given, **options)
    return BandedResults(
        results=results,
        shares=dict(zip(spaces, shares, strict=True)),
        baseline=baseline,
        created=created,
        history=(*subj.history, str(created)),
        warnings=results.warnings,
    )


def _shares(results: Results, sizes: list[int]) -> Array:
    """Return each space's share and then the baseline, for each voxel."""
    problem = results.problem
    assert problem is not None
    tuner, features, targets = Tuner.of(problem), problem.true_regressors, problem.targets
    # A space's part of a prediction is what it adds while the others stay at their mean.
    alone = np.repeat(np.eye(len(sizes)), sizes, axis=1)[:, None]
    sums, moments = np.zeros((len(sizes) + 1, targets.shape[1])), np.zeros((3, targets.shape[1]))
    origin = targets[0].astype(np.float64)
    for (fit, held), fold in zip(problem.splits, results.iterations, strict=True):
        pipeline, mean = tuner.assigned(fold.tuned), features[fit].mean(axis=0, dtype=np.float64)
        probes = np.vstack([*(mean + alone * (features[held] - mean)), mean])
        alphas = np.atleast_2d(own_value(pipeline.model) * np.ones(len(sizes)))
        values, picks = _by_ratio(np.broadcast_to(alphas, (targets.shape[1], len(sizes))))
        linear = LinearFold(pipeline, Samples.of(features[fit]), problem.n_jobs)
        acts = linear.acts(values, picks, targets, fit, Samples.of(probes))[0]
        for part in slices(targets.shape[1], 2**20 // len(acts)):
            level = acts[-1, part].astype(np.float64)
            own = (acts[:-1, part] - level).reshape(len(sizes), len(held), -1)
            wanted = targets[held, part] - level
            sums[:-1, part] += np.einsum("kso,so->ko", own, 2 * wanted - own.sum(axis=0))
            sums[-1, part] -= np.einsum("so,so->o", wanted, wanted)
            shifted = targets[held, part] - origin[part]
            moments[:, part] += [np.sum(shifted**power, axis=0) for power in range(3)]
    n, first, second = moments
    spread = second - first**2 / n
    sums[-1] += spread
    return np.asarray(sums / np.where(spread > 1e-14 * second, spread, np.nan))


def _by_ratio(alphas: Array) -> tuple[list[Any], Array]:
    """Return the distinct rows, those in the same ratios together, and the position of each."""
    keys = np.column_stack([np.log(alphas / alphas[:, :1]).round(8), alphas])
    distinct, picks = np.unique(keys, axis=0, return_inverse=True)
    return distinct[:, alphas.shape[1] :].tolist(), picks.ravel()

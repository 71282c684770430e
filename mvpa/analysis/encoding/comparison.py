"""The statistics of a comparison of feature spaces."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import special

from mvpa.analysis.bootstrap import bootstrap_interval
from mvpa.analysis.corrections import fdr
from mvpa.analysis.group.sign_flip import sign_flip
from mvpa.analysis.printing import with_warnings
from mvpa.subject.created import Created
from mvpa.subject.objects import Array

_PLACE = ["region", "condition"]
_MEASURES = ["r2", "n_positive"]
#: Both parameters of the Beta prior on the chance of a win.
_PRIOR = 2


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpaceComparison:
    """What `compare_spaces` returns, as pandas tables.

    The measures are ``r2``, the mean over all voxels, and ``n_positive``, the number of voxels
    whose R² is above 0. A family has the mean of its spaces. ``low`` and ``high`` bound 95%
    intervals. Those of means come from 1,000 resamples of the subjects, and are NaN for just one.

    Attributes
    ----------
    table
        The measures for each subject, region, condition and space.
    voxels
        A row for each voxel, with each space's R² in a column of its own.
    summary
        Each measure's mean over subjects, for each region, condition and space.
    tests
        For each region, condition, pair of families and measure: ``first`` less ``second``, and the
        two-sided ``p`` of a paired sign-flip test. ``p_fdr`` is adjusted over each measure's rows.
    interactions
        The same for how that difference changes: in ``condition`` less in ``baseline``.
    posterior
        The chance θ that ``first`` beats ``second``, from a Beta(2, 2) prior. With ``wins`` of
        ``n``, it is Beta(``a``, ``b``); ``p_better`` is the probability that θ is above a half. The
        ``unit`` is voxels or subjects. Voxels are not independent, so theirs is far too certain.
    families : dict
        The family of each space.
    """

    table: Any
    voxels: Any
    summary: Any
    tests: Any
    interactions: Any
    posterior: Any
    families: Mapping[str, str]
    created: Created
    history: tuple[str, ...]
    warnings: tuple[str, ...] = ()

    def to_frame(self) -> Any:
        """Return a copy of `table`."""
        return self.table.copy()

    def __repr__(self) -> str:
        lines = [f"{len(self.families)} feature spaces in {self.table.subject.nunique()} subjects"]
        for title, frame in (("Mean R²", self.summary), ("Differences", self.tests)):
            shown = frame[frame.measure == "r2"].drop(columns="measure")
            lines += [
                title,
                shown.to_string(index=False, float_format="{:.3g}".format, max_rows=40),
            ]
        return with_warnings(lines, self.warnings[:10])


def _estimates(rows: list[tuple[Any, ...]], keys: list[str], seed: int, test: bool) -> Any:
    """Tabulate rows of keys, a measure's name, and its value in each subject."""
    import pandas

    frame = pandas.DataFrame([row[:-1] for row in rows], columns=[*keys, "measure"])
    mean = "difference" if test else "mean"
    frame[[mean, "low", "high", *["p", "p_fdr"] * test]] = np.nan
    if not rows:
        return frame
    values = np.array([row[-1] for row in rows], dtype=np.float64).T
    frame[mean] = values.mean(axis=0)
    known = np.isfinite(values).all(axis=0)
    if len(values) > 1 and known.any():
        frame["low"], frame["high"] = bootstrap_interval(values, seed=seed)
        if test:
            paired = values[:, known]
            frame.loc[known, "p"] = sign_flip(paired, minus=np.zeros_like(paired), seed=seed).p
            frame["p_fdr"] = frame.groupby("measure").p.transform(fdr)
    return frame


def _posterior(differences: Array) -> dict[str, float]:
    wins, losses = int(np.sum(differences > 0)), int(np.sum(differences < 0))
    a, b = _PRIOR + wins, _PRIOR + losses
    low, high = special.betaincinv(a, b, [0.025, 0.975])
    shape = {"wins": wins, "n": wins + losses, "a": a, "b": b, "mean": a / (a + b)}
    return shape | {"low": low, "high": high, "p_better": special.betainc(b, a, 0.5)}


def _posteriors(voxels: Any, members: Mapping[str, list[str]]) -> Iterator[dict[str, Any]]:
    for place, own in voxels.groupby(_PLACE, sort=False):
        for first, second in combinations(members, 2):
            each = own[members[first]].mean(axis=1) - own[members[second]].mean(axis=1)
            names = dict(zip(_PLACE, place, strict=True)) | {"first": first, "second": second}
            yield names | {"unit": "voxels"} | _posterior(each)
            yield names | {"unit": "subjects"} | _posterior(each.groupby(own.subject).mean())


def summarised(
    voxels: Any, families: Mapping[str, str], created: Created, notes: tuple[str, ...], seed: int
) -> SpaceComparison:
    """Work out every table from the voxels' scores."""
    import pandas

    rows = [
        (*place, space, family, own[space].count(), own[space].mean(), (own[space] > 0).sum())
        for place, own in voxels.groupby(["subject", *_PLACE], sort=False)
        for space, family in families.items()
    ]
    keys = ["subject", *_PLACE, "space", "family"]
    table = pandas.DataFrame(rows, columns=[*keys, "n_voxels", *_MEASURES])
    means = [
        (*place, measure, own[measure])
        for place, own in table.groupby(keys[1:], sort=False)
        for measure in _MEASURES
    ]
    members = {f: [s for s in families if families[s] == f] for f in families.values()}
    differences = {}
    for place, own in table.groupby(_PLACE, sort=False):
        for measure in _MEASURES:
            wide = own.groupby(["subject", "family"], sort=False)[measure].mean().unstack()
            for pair in combinations(members, 2):
                differences[*place, *pair, measure] = wide[pair[0]] - wide[pair[1]]
    changes = [
        (region, later, earlier, *rest, differences[region, later, *rest] - values)
        for earlier, later in combinations(table.condition.unique(), 2)
        for (region, condition, *rest), values in differences.items()
        if condition == earlier
    ]
    paired, sides = [(*key, values) for key, values in differences.items()], ["first", "second"]
    return SpaceComparison(
        table=table,
        voxels=voxels,
        summary=_estimates(means, keys[1:], seed, test=False),
        tests=_estimates(paired, [*_PLACE, *sides], seed, test=True),
        interactions=_estimates(changes, [*_PLACE, "baseline", *sides], seed, test=True),
        posterior=pandas.DataFrame(_posteriors(voxels, members)),
        families=dict(families),
        created=created,
        history=(str(created),),
        warnings=notes,
    )

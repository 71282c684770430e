"""Dissimilarity matrices whose conditions have names."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist, squareform

from mvpa.analysis.printing import with_warnings
from mvpa.subject.blocks import combine
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, listed
from mvpa.subject.objects import Array, as_floats, sealed


@dataclass(frozen=True, eq=False, repr=False)
class RDM:
    """A representational dissimilarity matrix.

    Attributes
    ----------
    data : float64 array, conditions × conditions
        Symmetric, with zeros on the diagonal. NaN leaves a pair out. It may be given as a square
        array, as its upper triangle row by row, or as a DataFrame with named rows and columns.
    conditions : tuple of str
    name : str or None
    metric : str or None
    strata : int array or None
        Permutations exchange only conditions with the same number, such as those of one run.
    noise_covariance : array, conditions × conditions, or None
        How the conditions' noise covaries within runs, up to scale. Permutation tests allow for it.
    peeked : bool
        Whether these conditions' labels helped to choose the voxels.
    history, warnings : tuple of str
    """

    data: Array
    conditions: tuple[str, ...] = ()
    _: KW_ONLY
    name: str | None = None
    metric: str | None = None
    strata: Array | None = None
    noise_covariance: Array | None = None
    peeked: bool = False
    created: Created = field(default_factory=Created)
    history: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        given: Any = self.data
        names = tuple(map(str, self.conditions))
        if hasattr(given, "columns"):
            given = given.rename(index=str, columns=str)
            names = names or tuple(given.columns)
            if not sorted(given.index) == sorted(given.columns) == sorted(names):
                raise InputError(
                    "An RDM's rows and columns must name the same conditions, but its rows are "
                    f"{listed(given.index, 5)} and its columns {listed(given.columns, 5)}."
                )
            given = given.loc[list(names), list(names)]
        n, data = len(names), as_floats(given, "An RDM").astype(np.float64)
        if n < 2 or len(set(names)) < n:
            raise InputError(
                "An RDM needs a different name for each of two conditions or more, as in "
                f"mvpa.rsa.RDM(matrix, conditions), but has {listed(names)}."
            )
        if data.shape == (n * (n - 1) // 2,):
            data = squareform(data, checks=False)
        if data.shape != (n, n):
            raise InputError(f"An RDM of {n} conditions cannot be shaped {data.shape}.")
        if np.isinf(data).any():
            raise InputError("An RDM cannot hold infinity. NaN leaves a pair out.")
        slack = 1e-5 * np.abs(np.nan_to_num(data)).max()
        if not np.allclose(data, data.T, rtol=0, atol=slack, equal_nan=True):
            raise InputError("An RDM must be symmetric. Fill in both triangles, or average them.")
        if (np.abs(data.diagonal()) > slack).any():
            raise InputError(
                "An RDM's diagonal must be 0 or NaN. If these are similarities, subtract them "
                "from their greatest value."
            )
        data = squareform(squareform(data, checks=False), checks=False)
        object.__setattr__(self, "data", sealed(data))
        object.__setattr__(self, "conditions", names)

    @property
    def vector(self) -> Array:
        """The upper triangle, row by row, as in SciPy's ``pdist``."""
        return np.asarray(squareform(self.data, checks=False))

    def select(self, conditions: Sequence[Any]) -> RDM:
        """Return the RDM of some conditions, in the order given."""
        names = tuple(map(str, conditions))
        if names == self.conditions:
            return self
        places = {name: place for place, name in enumerate(self.conditions)}
        if missing := [name for name in names if name not in places]:
            raise InputError(
                f"The RDM{f' {self.name!r}' if self.name else ''} lacks {listed(missing, 10)}; it "
                f"has {listed(self.conditions)}. Conditions are matched by name, and "
                "rdm.select(names) leaves some out."
            )
        kept = [places[name] for name in names]
        cut, noise = np.ix_(kept, kept), self.noise_covariance
        return replace(
            self,
            data=self.data[cut],
            conditions=names,
            strata=None if self.strata is None else self.strata[kept],
            noise_covariance=None if noise is None else noise[cut],
        )

    def to_frame(self) -> Any:
        """Return the matrix as a pandas table."""
        import pandas

        return pandas.DataFrame(self.data, self.conditions, self.conditions)

    def __repr__(self) -> str:
        title = ", ".join(filter(None, [self.name, self.metric]))
        lines = [f"RDM of {len(self.conditions)} conditions{f': {title}' if title else ''}"]
        if self.peeked:
            lines.append(
                "PEEKED: the labels helped to choose the voxels, so distances are inflated."
            )
        lines.append(self.to_frame().to_string(max_rows=12, max_cols=8, float_format="%.3g"))
        return with_warnings(lines, self.warnings)


def as_rdm(given: Any) -> RDM:
    """Return an RDM from itself or a DataFrame. A bare array has no names to match by."""
    if not isinstance(given, RDM) and not hasattr(given, "columns"):
        raise InputError(
            f"Expected an RDM, not {type(given).__name__}. Name its conditions with "
            "mvpa.rsa.RDM(matrix, conditions), or estimate one with mvpa.rsa.rdm(subj)."
        )
    return given if isinstance(given, RDM) else RDM(given)


def aligned(rdms: Any) -> list[RDM]:
    """Return two RDMs or more, in the order of the first one's conditions."""
    rdms = list(rdms.values()) if isinstance(rdms, Mapping) else rdms
    if not isinstance(rdms, list | tuple) or len(rdms) < 2:
        raise InputError("Give a list of two RDMs or more, one for each subject.")
    each = [as_rdm(one) for one in rdms]
    everything = list(dict.fromkeys(name for one in each for name in one.conditions))
    if len(metrics := {one.metric for one in each if one.metric}) > 1:
        raise InputError(f"The RDMs have different metrics: {listed(sorted(metrics))}.")
    return [one.select(everything) for one in each]


def average(rdms: Sequence[Any], *, name: str | None = None) -> RDM:
    """Return the mean of RDMs, matched by condition name. A pair that any lacks is NaN."""
    each = aligned(rdms)
    strata = [one.strata for one in each if one.strata is not None]
    noises = [one.noise_covariance for one in each if one.noise_covariance is not None]
    return RDM(
        np.mean([one.data for one in each], axis=0),
        each[0].conditions,
        name=name,
        metric=each[0].metric,
        strata=combine(*strata) if strata else None,
        noise_covariance=np.mean(noises, axis=0) if noises else None,
        peeked=any(one.peeked for one in each),
        created=record("rsa.average", rdms=len(each)),
        warnings=tuple(dict.fromkeys(warning for one in each for warning in one.warnings)),
    )


def from_features(
    features: Any,
    conditions: Sequence[Any] | None = None,
    *,
    metric: str = "correlation",
    name: str | None = None,
) -> RDM:
    """Return a model RDM: the distances between the conditions' feature vectors.

    Parameters
    ----------
    features : array or DataFrame, conditions × features, or dict from condition to vector
    conditions : sequence of str, optional
        By default the DataFrame's index or the dict's keys. If those name the rows, these choose
        among them by name.
    metric : {"correlation", "cosine", "euclidean"}
    name : str, optional
    """
    check_option("metric", metric, ("correlation", "cosine", "euclidean"))
    names: Any = features.index if hasattr(features, "iloc") else ()
    if isinstance(features, Mapping):
        names, features = list(features), list(features.values())
    rows = None if conditions is None else _rows_named(names, conditions)
    names = tuple(names if conditions is None else conditions)
    values = as_floats(features, "features").astype(np.float64)
    values = values if rows is None else values[rows]
    if values.ndim == 0 or len(values) != len(names):
        raise InputError(
            f"features is shaped {values.shape}, but {len(names)} conditions are named. Give "
            "conditions × features, and conditions=."
        )
    values = values.reshape(len(values), -1)
    spread = np.ptp(values, axis=1) if metric == "correlation" else np.abs(values).max(axis=1)
    broken = ~np.isfinite(values).all(axis=1) | ((spread == 0) & (metric != "euclidean"))
    if broken.any():
        raise InputError(
            f"The {metric} distance is undefined for {listed(np.array(names)[broken].tolist(), 10)}"
            ', whose features are not finite or do not vary. One feature needs metric="euclidean".'
        )
    if metric == "euclidean":
        distances = pdist(values)
    else:
        units = values - values.mean(axis=1, keepdims=True) * (metric == "correlation")
        units /= np.linalg.norm(units, axis=1, keepdims=True)
        distances = 1 - squareform(units @ units.T, checks=False).clip(-1, 1)
    # Distances that differ only by rounding must tie when they are ranked.
    digits = 12 - int(np.ceil(np.log10(distances.max(initial=0) or 1)))
    created = record("rsa.from_features", features=values, metric=metric)
    return RDM(distances.round(digits), names, name=name, metric=metric, created=created)


def _rows_named(names: Any, conditions: Sequence[Any]) -> list[int] | None:
    """Return each condition's row; None if rows are merely numbered, or named otherwise."""
    places = {str(name): row for row, name in enumerate(names)}
    missing = [name for name in conditions if str(name) not in places]
    if list(names) == list(range(len(names))) or len(missing) == len(conditions):
        return None
    if missing or len(places) < len(names):
        raise InputError(
            f"The features' rows are named {listed(names, 10)}, which must hold each of "
            f"{listed(missing or conditions, 10)} once."
        )
    return [places[str(name)] for name in conditions]


def from_categories(categories: Mapping[Any, Any], *, name: str | None = None) -> RDM:
    """Return a model RDM that is 0 within categories and 1 between, from {condition: category}."""
    import pandas

    if not hasattr(categories, "items") or not len(categories):
        raise InputError("Give categories as {condition: category}.")
    names, kinds = zip(*categories.items(), strict=True)
    if any(isinstance(kind, list | set) for kind in kinds):
        raise InputError("Give categories as {condition: category}, not {category: conditions}.")
    if blank := [n for n, kind in categories.items() if pandas.isna(kind) is True]:
        raise InputError(f"{listed(blank, 10)} have no category. Give them one, or leave them out.")
    differ = np.array([[first != second for second in kinds] for first in kinds])
    return RDM(differ, names, name=name, created=record("rsa.from_categories"))

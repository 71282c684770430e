"""The four kinds of object that a subject holds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.memory import take_columns

type Array = NDArray[Any]

#: Starts the NIfTI comment that holds `Mask.seen`.
SEEN_NOTE = b"mvpa chose these voxels by the labels of "


def as_floats(values: Any, what: str) -> Array:
    """Return real values as float64 if they are that already, and otherwise as float32."""
    try:
        array = np.asarray(values.filled(np.nan) if np.ma.isMaskedArray(values) else values)
        if array.dtype.kind == "O":
            gapped = values.to_numpy(object, na_value=np.nan) if hasattr(values, "iloc") else array
            array = gapped.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} must hold real numbers, not {array.dtype} values.")
    wide = array.dtype.kind == "f" and array.dtype.itemsize >= 8
    return array.astype(np.float64 if wide else np.float32, copy=False)


def _and_beneath(array: Any) -> Iterator[Array]:
    while isinstance(array, np.ndarray):
        yield array
        array = array.base


def sealed(array: Array) -> Array:
    """Mark an array that we own as read-only, so that objects can share it without a copy."""
    for layer in _and_beneath(array):
        layer.flags.writeable = False
    return array


def can_change(array: Array) -> bool:
    """Whether someone may write to it, as a DataFrame may beneath the read-only view it lends."""
    return any(layer.flags.writeable for layer in _and_beneath(array))


def _own(array: Array) -> Array:
    """Return `array`, or if need be a copy, that its owner cannot change."""
    return sealed(array.copy()) if can_change(array) else array


def _set(obj: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(obj, name, value)


@dataclass(frozen=True, eq=False, repr=False)
class Mask:
    """A set of voxels.

    Attributes
    ----------
    data : bool array, x × y × z
    affine : array, 4 × 4
        From voxel indices to millimetres.
    seen : tuple of str
        The samples whose labels `fit_step` used to choose these voxels. Each entry is one of
        `Subject.recordings`, a colon, and a 0 or 1 for each of that run's samples.
    """

    data: Array
    affine: Array
    seen: tuple[str, ...] = field(default=(), kw_only=True)
    created: Created = field(default_factory=Created, kw_only=True)

    def __post_init__(self) -> None:
        data, affine = np.asarray(self.data), np.array(self.affine, dtype=np.float64)
        if data.ndim != 3 or affine.shape != (4, 4):
            raise InputError(
                f"A mask needs a 3-D volume and a 4 × 4 affine, not {data.shape} and "
                f"{affine.shape}."
            )
        if data.dtype != bool:
            data = np.nan_to_num(data) != 0
        _set(self, data=_own(data), affine=sealed(affine))

    @property
    def n_voxels(self) -> int:
        """The number of voxels inside."""
        return int(np.count_nonzero(self.data))

    @property
    def coordinates(self) -> Array:
        """The place of each voxel in millimetres, voxels × 3."""
        return np.asarray(np.argwhere(self.data) @ self.affine[:3, :3].T + self.affine[:3, 3])

    def narrowed(self, keep: Array) -> Mask:
        """Return the mask of some of these voxels, given by position or by a bool for each."""
        data = np.zeros(self.data.shape, dtype=bool)
        data.flat[np.flatnonzero(self.data)[keep]] = True
        return Mask(sealed(data), self.affine, seen=self.seen, created=self.created)

    def to_nifti(self, values: Any = None) -> Any:
        """Return a NIfTI image of the mask, or of `values` placed in it.

        Parameters
        ----------
        values : array, voxels or volumes × voxels, optional
            Voxels outside the mask become NaN.
        """
        import nibabel

        volume: Array = self.data.astype(np.uint8)
        if values is not None:
            values = as_floats(values, "values")
            if values.ndim not in (1, 2) or values.shape[-1] != self.n_voxels:
                raise InputError(
                    f"The mask has {self.n_voxels} voxels, but values is shaped {values.shape}."
                )
            volume = np.full(self.data.shape + values.shape[:-1], np.nan, dtype=values.dtype)
            volume[self.data] = values.T
        image = nibabel.Nifti1Image(volume, self.affine)
        image.header.set_xyzt_units("mm")
        if self.seen:
            note = SEEN_NOTE + " ".join(self.seen).encode()
            image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", note))
        return image

    def __repr__(self) -> str:
        return f"{self.n_voxels} voxels in a {' × '.join(map(str, self.data.shape))} grid"


@dataclass(frozen=True, eq=False, repr=False)
class Pattern:
    """Brain data.

    Attributes
    ----------
    data : float array, samples × features
    mask : Mask or None
        The place of each feature, in the order of ``volume[mask]``.
    columns : int array or None
        Where features were dropped, the position that each of the others first had.
    seen : bool array or None
        The samples whose labels `fit_step` has used to make this pattern.
    """

    data: Array
    mask: Mask | None = None
    columns: Array | None = field(default=None, kw_only=True)
    seen: Array | None = field(default=None, kw_only=True)
    created: Created = field(default_factory=Created, kw_only=True)

    def __post_init__(self) -> None:
        data = as_floats(self.data, "A pattern")
        if data.ndim != 2 or 0 in data.shape:
            raise InputError(f"A pattern must be samples × features, not shaped {data.shape}.")
        if self.mask is not None and self.mask.n_voxels != data.shape[1]:
            raise InputError(
                f"The pattern has {data.shape[1]} features, but its mask has "
                f"{self.mask.n_voxels} voxels. Give samples × voxels, as in volume[mask].T."
            )
        _set(self, data=_own(data))

    def narrowed(self, keep: Array) -> Pattern:
        """Return the pattern of the features at the ascending positions `keep`."""
        if len(keep) == self.data.shape[1]:
            return self
        return Pattern(
            sealed(take_columns(self.data, keep)),
            self.mask and self.mask.narrowed(keep),
            columns=keep if self.columns is None else self.columns[keep],
            seen=self.seen,
            created=self.created,
        )

    def __repr__(self) -> str:
        samples, features = self.data.shape
        unit = "features" if self.mask is None else "voxels"
        return f"{samples} samples × {features} {unit}, {self.data.dtype}"


@dataclass(frozen=True, eq=False, repr=False)
class Regressors:
    """What happened at each sample.

    Attributes
    ----------
    data : float array, samples × conditions
        Categories are one-hot, and rest is a row of zeros. Continuous regressors may have any
        shape, samples first.
    names : tuple of str
        One for each column.
    kind : {"categories", "continuous", "confounds"}
        By default, categories if the data are one-hot. Confounds are analysed only by name.
    """

    data: Array
    names: tuple[str, ...] = ()
    kind: Literal["categories", "continuous", "confounds"] | None = field(
        default=None, kw_only=True
    )
    created: Created = field(default_factory=Created, kw_only=True)

    def __post_init__(self) -> None:
        data = as_floats(self.data, "Regressors")
        data = data.reshape(-1, 1) if data.ndim < 2 else data
        if not np.isfinite(data).all():
            sample, column = np.argwhere(~np.isfinite(data))[0][:2]
            raise InputError(
                f"Regressors hold NaN or infinity, first at sample {sample}, column {column}. "
                "Give those samples a value, or remove them."
            )
        names = tuple(map(str, self.names)) or tuple(map(str, range(data.shape[1])))
        if len(names) != data.shape[1] or len(set(names)) != len(names):
            raise InputError(
                f"Regressors of {data.shape[1]} columns need as many different names, not {names}."
            )
        check_option("kind", self.kind, (None, "categories", "continuous", "confounds"))
        kind = self.kind
        if kind in (None, "categories"):
            one_hot = data.ndim == 2 and ((data == 0) | (data == 1)).all()
            one_hot = one_hot and data.sum(axis=1).max(initial=0) <= 1
            if kind == "categories" and not one_hot:
                raise InputError("Categories must be 0 or 1, with at most one 1 for each sample.")
            kind = kind or ("categories" if one_hot and data.shape[1] > 1 else "continuous")
        _set(self, data=_own(data), names=names, kind=kind)

    @property
    def categorical(self) -> bool:
        """Whether each sample has one condition, or is rest."""
        return self.kind == "categories"

    @property
    def codes(self) -> Array:
        """Each sample's condition as a position in `names`, or -1 for rest."""
        return np.where(self.data.any(axis=1), self.data.argmax(axis=1), -1)

    def __repr__(self) -> str:
        if not self.categorical:
            return f"{self.kind}, {' × '.join(map(str, self.data.shape))}"
        counts = self.data.sum(axis=0).astype(int)
        parts = [f"{name} {count}" for name, count in zip(self.names, counts, strict=True)]
        shown = parts if len(parts) <= 12 else [*parts[:12], f"{len(parts) - 12} more"]
        return f"{', '.join(shown)}; rest {len(self.data) - counts.sum()}"


@dataclass(frozen=True, eq=False, repr=False)
class Selector:
    """An integer for each sample, or a group of such rows, one for each fold.

    Attributes
    ----------
    data : int array, samples or folds × samples
        A negative value means that the sample has none.
    names : tuple of str
        If the values were given as text, what 0, 1, 2 ... stand for.
    from_events : bool
        Whether it describes the stimuli, and so moves when the regressors are shifted.
    """

    data: Array
    names: tuple[str, ...] = ()
    from_events: bool = field(default=False, kw_only=True)
    created: Created = field(default_factory=Created, kw_only=True)

    def __post_init__(self) -> None:
        data = np.asarray(self.data)
        whole = data.dtype.kind in "biu" or (
            data.dtype.kind == "f" and np.isfinite(data).all() and (data == data.round()).all()
        )
        if data.ndim not in (1, 2) or not whole:
            raise InputError(
                "A selector must be a whole number for each sample, or folds × samples; "
                f"this is {data.dtype}, shaped {data.shape}."
            )
        _set(self, data=sealed(data.astype(np.int64)), names=tuple(self.names))

    @property
    def is_group(self) -> bool:
        """Whether it holds one row for each fold."""
        return self.data.ndim == 2

    def __repr__(self) -> str:
        if self.is_group:
            return f"group of {len(self.data)} folds"
        return f"{len(np.unique(self.data[self.data >= 0]))} values"

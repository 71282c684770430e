"""Drop the features that no analysis can use."""

import numpy as np

from mvpa.runtime.workers import SMALL, in_threads, slices
from mvpa.subject.errors import InputError, listed, repair
from mvpa.subject.objects import Array, Pattern, can_change, sealed


def _extremes(source: Array, copy: Array | None) -> tuple[Array, Array]:
    """Return each column's least and greatest value, filling `copy` in the same pass."""

    def scan(rows: slice) -> tuple[Array, Array]:
        low, high = source[rows.start].copy(), source[rows.start].copy()
        for part in slices(rows.stop - rows.start, 2**18 // source.shape[1]):
            block = source[rows][part]
            if copy is not None:
                copy[rows][part] = block
            np.minimum(low, block.min(axis=0), out=low)
            np.maximum(high, block.max(axis=0), out=high)
        return low, high

    if source.size < 16 * SMALL:
        return scan(slice(0, len(source)))
    lows, highs = zip(*in_threads(scan, slices(len(source), -(-len(source) // 8))), strict=True)
    return np.min(lows, axis=0), np.max(highs, axis=0)


def own_and_scan(data: Array) -> tuple[Array, tuple[Array, Array]]:
    """Return `data` as an array that nobody can change, with its columns' extremes."""
    copy = np.empty(data.shape, data.dtype) if can_change(data) else None
    extremes = _extremes(data, copy)
    return (data if copy is None else sealed(copy)), extremes


def drop_unusable(
    pattern: Pattern, extremes: tuple[Array, Array] | None = None
) -> tuple[Pattern, list[str]]:
    """Return the pattern without its non-finite and constant features, and the repairs made."""
    data = pattern.data
    low, high = extremes or _extremes(data, None)
    if not (np.isfinite(low) & np.isfinite(high)).any():
        empty = [i for i, sample in enumerate(data) if not np.isfinite(sample).any()]
        if empty:
            raise InputError(
                f"The pattern is NaN or infinite throughout sample {listed(empty, 10)}. "
                "Remove those samples, with their labels."
            )
    keep, repairs = usable_features(low, high, len(data), placed=pattern.mask is not None)
    return pattern.narrowed(keep), repairs


def usable_features(
    low: Array, high: Array, n_samples: int, *, placed: bool
) -> tuple[Array, list[str]]:
    """Return the features whose extremes are finite and differ, and report the others."""
    broken = ~(np.isfinite(low) & np.isfinite(high))
    constant = ~broken & (low == high) & (n_samples > 1)
    unit = "voxels" if placed else "features"
    if (broken | constant).all():
        raise InputError(
            f"No usable {unit} remain: {broken.sum()} hold NaN or infinity and {constant.sum()} "
            "are constant. Does the mask overlap the data?"
        )
    repairs = [
        repair(
            f"Dropped {dropped.sum()} of {len(low)} {unit} that {fault}"
            + ("." if placed else f": columns {listed(np.flatnonzero(dropped), 10)}.")
        )
        for dropped, fault in ((broken, "hold NaN or infinity"), (constant, "are constant"))
        if dropped.any()
    ]
    return np.flatnonzero(~broken & ~constant), repairs

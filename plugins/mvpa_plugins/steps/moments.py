"""What the selecting and scaling steps share."""

from numbers import Integral
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples


def spread(inputs: Samples) -> Array:
    """Return each feature's sum of squares about its mean; exactly 0 for a constant one."""
    squares = inputs.sums(squared=True) - inputs.sums() ** 2 / len(inputs)
    # Sums come by subtraction from those of all samples, so what is left of a feature that is
    # far from its origin, or wild in other samples, may be mostly rounding.
    doubtful = np.flatnonzero(squares <= 1e-2 * inputs.magnitude())
    if len(doubtful):
        values = inputs.columns(doubtful).astype(np.float64)
        squares[doubtful] = len(inputs) * (values - values[0]).var(axis=0)
    return np.asarray(squares)


def best(step: str, scores: Array, k: Any) -> Array:
    """Return the ascending positions of the `k` highest scores."""
    if isinstance(k, bool) or not (isinstance(k, Integral) and int(k) >= 1):
        raise mvpa.InputError(f"{step}'s k must be a whole number of features, not {k!r}.")
    count = min(int(k), len(scores))
    return np.sort(np.argpartition(scores, -count)[-count:])


def selected(inputs: Any, scratchpad: dict[str, Any], context: Any = None) -> Array:
    """Return the selected features."""
    return Samples.of(inputs).columns(scratchpad["selected"])

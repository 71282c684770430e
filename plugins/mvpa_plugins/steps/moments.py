"""What the selecting and scaling steps share."""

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
    count = min(mvpa.check_count(f"{step}'s k", k, 1), len(scores))
    return np.sort(np.argpartition(scores, -count)[-count:])


def selected(inputs: Any, scratchpad: dict[str, Any], context: Any = None) -> Array:
    """Return the selected features."""
    return Samples.of(inputs).columns(scratchpad["selected"])

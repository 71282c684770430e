"""The values that tuning tries by default, scaled to the inputs."""

from typing import Any

import numpy as np

from mvpa import Array, Samples


def power(inputs: Samples) -> float:
    """Return the samples' mean squared distance from their mean, or 1 if they are all alike."""
    total = np.sum(inputs.sums(squared=True) - inputs.sums() ** 2 / len(inputs)) / len(inputs)
    return float(total) if total > 0 else 1.0


def half_decades(middle: float, below: float, above: float) -> list[float]:
    """Return rising values, some decades about `middle`, on a grid that all folds share."""
    centre = np.round(2 * np.log10(middle)) / 2
    return [float(value) for value in 10 ** (centre + np.arange(-below, above + 0.25, 0.5))]


def inverse_penalties(inputs: Any, targets: Array, **settings: Any) -> list[float]:
    """Return values of C that suit the scale of the inputs, the smallest first."""
    return half_decades(1 / power(Samples.of(inputs)), 2, 4)

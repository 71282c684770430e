"""Rotate a time series within each run, which keeps its autocorrelation.

Every shift is equally likely, the small ones too: leaving those out would make p too small.
"""

import math
from collections.abc import Mapping

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.series import described, families


def plan(
    targets: Array, selectors: Mapping[str, Array], *, alike: bool | None = None
) -> mvpa.Shuffle:
    """Shift each run's targets by a random number of samples, wrapping round."""
    found = families(targets, selectors, alike)
    periods = [len(family.places) for family in found]

    def draw(rng: np.random.Generator, count: int) -> Array:
        shifts = rng.integers(periods, size=(count, len(periods)))
        orders = np.empty((count, len(targets)), dtype=np.intp)
        for family, shift in zip(found, shifts.T, strict=True):
            for samples, at, whole in family.runs:
                orders[:, samples] = whole[(at - shift[:, None]) % len(whole)]
        return orders

    description = described("the regressors shift circularly", found)
    return mvpa.Shuffle(draw, description, math.exp(-sum(map(math.log, periods))))


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``circular``."""
    return [mvpa.Scrambler.from_plan("circular", plan)]

"""Rotate a time series within each run, which keeps its autocorrelation.

Every shift is equally likely, the small ones too: leaving those out would make p too small. Runs
that present one stimulus are shifted alike, even if they differ in length.
"""

import math
from collections.abc import Mapping

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import grouped, numbered


def _same_stimulus(first: Array, second: Array) -> bool:
    """Whether two runs' regressors agree, but for scaling, noise or a few last samples."""
    n = min(len(first), len(second))
    if n < 0.8 * max(len(first), len(second)):
        return False
    a, b = (x[:n].reshape(n, -1) - x[:n].reshape(n, -1).mean(axis=0) for x in (first, second))
    return bool(np.vdot(a, b) > 0.9 * np.linalg.norm(a) * np.linalg.norm(b))


def plan(
    targets: Array, selectors: Mapping[str, Array], *, alike: bool | None = None
) -> mvpa.Shuffle:
    """Shift each run's targets by a random number of samples, wrapping round."""
    runs = selectors["runs"]
    parts = grouped(
        numbered(zip(runs.tolist(), selectors.get("tasks", runs).tolist(), strict=True))
    )
    leaders: list[Array] = []
    family = []
    for part in parts:
        same = (
            i
            for i, leader in enumerate(leaders)
            if alike or (alike is None and _same_stimulus(targets[leader], targets[part]))
        )
        family.append(next(same, len(leaders)))
        leaders += [part] * (family[-1] == len(leaders))
    periods = [
        min(len(part) for part, f in zip(parts, family, strict=True) if f == number)
        for number in range(len(leaders))
    ]

    def draw(rng: np.random.Generator, count: int) -> Array:
        shifts = rng.integers(periods, size=(count, len(periods)))
        orders = np.tile(np.arange(len(targets)), (count, 1))
        for part, number in zip(parts, family, strict=True):
            period = periods[number]
            orders[:, part[:period]] = part[(np.arange(period) - shifts[:, [number]]) % period]
        return orders

    description = "the regressors shift circularly within runs"
    if len(leaders) < len(parts):
        description += ", alike in runs that share one stimulus"
    return mvpa.Shuffle(draw, description, math.exp(-sum(map(math.log, periods))))


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``circular``."""
    return [mvpa.Scrambler.from_plan("circular", plan)]

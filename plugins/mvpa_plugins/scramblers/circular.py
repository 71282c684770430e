"""Rotate a time series within each run, which keeps its autocorrelation.

Every shift is equally likely, the small ones too: leaving those out would make p too small. Runs
that present one stimulus are shifted alike, even if they differ in length or censoring.
"""

import math
from collections.abc import Mapping

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import grouped, numbered, places_of


def _same_stimulus(first: Array, second: Array) -> bool:
    """Whether two runs' regressors agree, but for scaling, noise or the end that one lacks."""
    n = min(len(first), len(second))
    a, b = (x[:n] - x[:n].mean(axis=0) for x in (first, second))
    return bool(np.vdot(a, b) > 0.9 * np.linalg.norm(a) * np.linalg.norm(b))


def _in_step(targets: Array, places: Array, longer: Array, shorter: Array) -> bool:
    """Whether two runs present one stimulus at the places where both have samples."""
    shared, ours, theirs = np.intersect1d(places[longer], places[shorter], return_indices=True)
    enough = len(shared) >= 0.25 * len(longer)
    return enough and _same_stimulus(targets[longer[ours]], targets[shorter[theirs]])


def plan(
    targets: Array, selectors: Mapping[str, Array], *, alike: bool | None = None
) -> mvpa.Shuffle:
    """Shift each run's targets by a random number of samples, wrapping round."""
    runs = selectors["runs"]
    parts = grouped(
        numbered(zip(runs.tolist(), selectors.get("tasks", runs).tolist(), strict=True))
    )
    places = places_of(selectors)
    if len(parts) > len(np.unique(runs)):
        # Tasks that share a run have their own beginnings.
        places = places.copy()
        for part in parts:
            places[part] -= places[part[0]]
    families: list[list[Array]] = []
    for part in sorted(parts, key=len, reverse=True):
        for family in families:
            if alike or (alike is None and _in_step(targets, places, family[0], part)):
                family.append(part)
                break
        else:
            families.append([part])
    # A family's runs turn on one circle. Where a run has a gap, another's sample fills it.
    circles, periods = [], []
    for number, family in enumerate(families):
        samples = np.concatenate(family)
        shared, first = np.unique(places[samples], return_index=True)
        periods.append(len(shared))
        for part in family:
            at, circle = shared.searchsorted(places[part]), samples[first]
            circle[at] = part
            circles.append((number, part, at, circle))

    def draw(rng: np.random.Generator, count: int) -> Array:
        shifts = rng.integers(periods, size=(count, len(periods)))
        orders = np.empty((count, len(targets)), dtype=np.intp)
        for number, part, at, circle in circles:
            orders[:, part] = circle[(at - shifts[:, [number]]) % len(circle)]
        return orders

    description = "the regressors shift circularly within runs"
    if len(families) < len(parts):
        description += ", alike in runs that share one stimulus"
    return mvpa.Shuffle(draw, description, math.exp(-sum(map(math.log, periods))))


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``circular``."""
    return [mvpa.Scrambler.from_plan("circular", plan)]

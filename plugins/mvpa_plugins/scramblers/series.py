"""Line up the runs that present one stimulus, even if they differ in length or censoring."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mvpa import Array
from mvpa_plugins.scramblers.exchange import firsts, grouped, numbered, places_of
from mvpa_plugins.scramblers.shared_orders import agreement, sketch


class Run(NamedTuple):
    """A run's `samples`, where they are `at` among its family's places, and a sample for each.

    Where the run has a gap, `whole` has another run's sample.
    """

    samples: Array
    at: Array
    whole: Array


class Family(NamedTuple):
    """Runs that are scrambled alike, and the places at which any of them has a sample."""

    places: Array
    runs: list[Run]


def _same_stimulus(values: Array, run: Array, places: Array) -> Array:
    """Number the runs alike if they agree where both have samples, but for scaling or noise."""
    own, places = grouped(run), np.unique(places, return_inverse=True)[1]
    table = np.zeros((len(own), places.max() + 1, values.shape[1]), dtype=np.float32)
    present = np.zeros(table.shape[:2], dtype=np.float32)
    for number, samples in enumerate(own):
        table[number, places[samples]] = values[samples] - values[samples].mean(axis=0)
        present[number, places[samples]] = 1
    flat, power = table.reshape(len(own), -1), np.sum(table**2, axis=2) @ present.T
    overlap, lengths = present @ present.T, np.bincount(run)
    same = flat @ flat.T > 0.9 * np.sqrt(power * power.T)
    same &= overlap >= 0.25 * np.maximum.outer(lengths, lengths)
    leaders = np.full(len(own), -1)
    for number in np.argsort(-lengths, kind="stable").tolist():
        if leaders[number] < 0:
            leaders[same[number] & (leaders < 0)] = leaders[number] = number
    return numbered(leaders)


def families(targets: Array, selectors: Mapping[str, Array], alike: bool | None) -> list[Family]:
    """Gather the runs of each stimulus, or all runs if their stimuli are partly the same."""
    runs, places = selectors["runs"], places_of(selectors)
    run = numbered(runs, selectors.get("tasks", runs))
    own = grouped(run)
    if len(own) > len(np.unique(runs)):
        # Tasks that share a run have their own beginnings.
        places = places - places[firsts(run)][run]
    family = np.arange(len(own)) * (not alike)
    if alike is None and len(own) > 1:
        values = sketch(targets)
        family = _same_stimulus(values, run, places)
        family *= agreement(values, run, places, family) < 2.5
    found = []
    for numbers in grouped(family):
        samples = np.concatenate([own[number] for number in numbers])
        shared, first = np.unique(places[samples], return_index=True)
        found.append(Family(shared, []))
        for part in (own[number] for number in numbers):
            at, whole = shared.searchsorted(places[part]), samples[first]
            whole[at] = part
            found[-1].runs.append(Run(part, at, whole))
    return found


def described(what: str, found: list[Family]) -> str:
    """Say what is done within runs, and whether alike."""
    shared = any(len(family.runs) > 1 for family in found)
    return f"{what} within runs" + ", alike in runs that share one stimulus" * shared

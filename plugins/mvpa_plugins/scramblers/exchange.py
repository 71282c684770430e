"""Exchange the targets of units, such as blocks or items, within strata."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from mvpa import Array


def numbered(keys: Iterable[Hashable]) -> Array:
    """Number the distinct keys in order of appearance."""
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], dtype=np.intp)


def row_kinds(targets: Array) -> Array:
    """Number the distinct rows of the targets."""
    return numbered(row.tobytes() for row in targets + 0.0)


def grouped(numbers: Array) -> list[Array]:
    """Return the ascending positions of each of the numbers 0, 1, 2 ..."""
    order = np.argsort(numbers, kind="stable")
    edges = np.cumsum(np.bincount(numbers)).tolist()
    return [order[start:stop] for start, stop in zip([0, *edges], edges, strict=False)]


def places_of(selectors: Mapping[str, Array]) -> Array:
    """Return each sample's place in its run, counting the samples that take no part."""
    if "place_in_run" in selectors:
        return selectors["place_in_run"]
    places = np.empty(len(selectors["runs"]), dtype=np.intp)
    for samples in grouped(numbered(selectors["runs"].tolist())):
        places[samples] = np.arange(len(samples))
    return places


def log_arrangements(kinds: Iterable[Hashable]) -> float:
    """Return the logarithm of the number of distinct orders of some things."""
    counts = Counter(kinds).values()
    return math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)


def smallest_p(strata: Sequence[Sequence[Hashable]], categorical: bool) -> float:
    """Return the chance that exchanging within strata gives the true design, or a renaming of it.

    Categories that are equally common in every stratum can swap names, which no score notices.
    """
    log_chance = -sum(map(log_arrangements, strata))
    if categorical:
        counts = [Counter(stratum) for stratum in strata]
        kinds = set().union(*counts)
        alike = Counter(tuple(count[kind] for count in counts) for kind in kinds)
        log_chance += sum(math.lgamma(size + 1) for size in alike.values())
    return min(1.0, round(math.exp(log_chance), 12))


def is_one_hot(targets: Array) -> bool:
    """Whether the targets are categories."""
    binary = targets.ndim == 2 and ((targets == 0) | (targets == 1)).all()
    return bool(binary and (targets.sum(axis=1) == 1).all())


def permute_within(strata: Array, rng: np.random.Generator, n: int) -> Array:
    """Return n × units: for each unit, the unit of its own stratum whose targets it takes."""
    home = np.argsort(strata, kind="stable")
    donors = np.empty((n, len(strata)), dtype=np.intp)
    donors[:, home] = np.argsort(strata + rng.random((n, len(strata))) / 2, axis=1)
    return donors

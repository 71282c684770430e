"""Exchange the targets of units, such as blocks or items, within strata."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np

from mvpa import Array


def numbered(*keys: Array | Sequence[Hashable]) -> Array:
    """Number the distinct combinations of keys in order of appearance."""
    seen: dict[Hashable, int] = {}
    lists = [key.tolist() if isinstance(key, np.ndarray) else key for key in keys]
    joint = zip(*lists, strict=True) if len(lists) > 1 else lists[0]
    return np.array([seen.setdefault(key, len(seen)) for key in joint], dtype=np.intp)


def firsts(numbers: Array) -> Array:
    """Return where each of the numbers 0, 1, 2 ... first appears."""
    return np.asarray(np.unique(numbers, return_index=True)[1])


def ranks(numbers: Array) -> Array:
    """Count how often each number has appeared before."""
    counts, before = np.bincount(numbers), np.empty(len(numbers), dtype=np.intp)
    starts = np.repeat(np.cumsum(counts) - counts, counts)
    before[np.argsort(numbers, kind="stable")] = np.arange(len(numbers)) - starts
    return before


def row_kinds(targets: Array) -> Array:
    """Number the distinct rows of the targets."""
    return numbered([row.tobytes() for row in targets + 0.0])


def grouped(numbers: Array) -> list[Array]:
    """Return the ascending positions of each of the numbers 0, 1, 2 ..."""
    order = np.argsort(numbers, kind="stable")
    edges = np.cumsum(np.bincount(numbers)).tolist()
    return [order[start:stop] for start, stop in zip([0, *edges], edges, strict=False)]


def places_of(selectors: Mapping[str, Array]) -> Array:
    """Return each sample's place in its run, counting the samples that take no part."""
    if "place_in_run" in selectors:
        return selectors["place_in_run"]
    return ranks(numbered(selectors["runs"]))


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
        spread: dict[Hashable, list[tuple[int, int]]] = {}
        for number, count in enumerate(counts):
            for kind, size in count.items():
                spread.setdefault(kind, []).append((number, size))
        alike = Counter(map(tuple, spread.values()))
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
    if len(strata) < 200 * (strata.max() + 1):
        # One sort shuffles many small strata sooner than a loop does.
        donors[:] = np.argsort(strata + rng.random((n, len(strata))) / 2, axis=1)
    else:
        donors[:] = home
        for part in np.split(donors, np.cumsum(np.bincount(strata))[:-1], axis=1):
            rng.permuted(part, axis=1, out=part)
    return donors.take(np.argsort(home), axis=1)


def evens_out(classes: Array, sizes: Array, strata: Array) -> bool:
    """Whether the units' sizes go with their classes, enough to make scrambles' scores vary less.

    The variance of balanced accuracy goes with the sum of 1 / size over the classes. A tenth too
    little of it turns 5% of false positives into 5.8%.
    """
    if sizes.min() == sizes.max():
        return False
    classes = numbered(classes)
    scrambled = classes[permute_within(strata, np.random.default_rng(0), 200)]
    true, *others = (np.sum(1 / np.bincount(each, sizes)) for each in (classes, *scrambled))
    return bool(true > max(1.1 * np.mean(others), np.quantile(others, 0.99)))

"""Find the runs and blocks of a design."""

import itertools

import numpy as np

from mvpa.subject.objects import Array


def combine(*keys: Array) -> Array:
    """Number the distinct combinations of integer keys from 0, in sorted order."""
    joint = np.zeros(len(keys[0]), dtype=np.int64)
    for key in keys:
        values, codes = np.unique(key, return_inverse=True)
        joint = joint * len(values) + codes
    return joint if len(keys) == 1 else np.unique(joint, return_inverse=True)[1]


def members(groups: Array) -> dict[int, Array]:
    """Map each value to the ascending positions that hold it."""
    order = np.argsort(groups, kind="stable")
    values, starts = np.unique(groups[order], return_index=True)
    spans = itertools.pairwise([*starts.tolist(), len(order)])
    return {value: order[a:b] for value, (a, b) in zip(values.tolist(), spans, strict=True)}


def stretches(runs: Array, codes: Array, *others: Array) -> Array:
    """Number the stretches of equal values within runs; rest (a code of -1) gets -1."""
    order = np.argsort(runs, kind="stable")
    starts = np.zeros(len(runs), dtype=bool)
    starts[0] = True
    for key in (runs, codes, *others):
        starts[1:] |= np.diff(key[order]) != 0
    blocks = np.empty(len(runs), dtype=np.int64)
    blocks[order] = np.cumsum(starts & (codes[order] >= 0)) - 1
    return np.where(codes >= 0, blocks, -1)


def infer_blocks(runs: Array, codes: Array, items: Array | None = None) -> Array:
    """Return the blocks of a design that declares none: its stretches of equal labels.

    Trials or blocks in random order repeat a label now and then, and the commoner label would get
    the longer blocks. So where stretches are multiples of one length, and repeats no commoner than
    chance makes them, they are cut to that length.
    """
    blocks = stretches(runs, codes) if items is None else stretches(runs, codes, items)
    order = np.argsort(runs, kind="stable")
    order = order[codes[order] >= 0]
    lengths = np.bincount(blocks[order])
    usual = np.flatnonzero(np.bincount(lengths) >= 0.3 * len(lengths))
    if not len(usual) or np.mean(lengths % usual[0] == 0) < 0.75:
        return blocks
    starts, pieces = np.cumsum(lengths) - lengths, np.rint(lengths / usual[0]).astype(int).clip(1)
    first = order[starts]
    labels = codes[first] if items is None else combine(codes[first], items[first])
    n_unbroken = stretches(runs, np.where(codes >= 0, 0, -1)).max() + 1
    if pieces.max() == 1 or not _repeat_by_chance(labels, pieces, n_unbroken):
        return blocks
    own = blocks[order]
    along = (np.arange(len(order)) - starts[own]) * pieces[own] // lengths[own]
    blocks[order] = (np.cumsum(pieces) - pieces)[own] + along
    return blocks


def _repeat_by_chance(labels: Array, pieces: Array, n_unbroken: int) -> bool:
    """Whether stretches of so many pieces could come from a random order of the pieces."""
    n = pieces.sum()
    chance = np.sum((np.bincount(labels, pieces) / n) ** 2)
    expected = chance * (n - n_unbroken)
    abut = len(pieces) > n_unbroken
    if not abut or n - len(pieces) > expected + 3 * np.sqrt(expected * (1 - chance)):
        return False
    # A label that always comes in twos or threes has longer blocks by design.
    divisors = np.zeros(labels.max() + 1, dtype=int)
    np.gcd.at(divisors, labels, pieces)
    return not ((divisors > 1) & (np.bincount(labels) >= 6)).any()

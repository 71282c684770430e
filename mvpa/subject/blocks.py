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


def infer_blocks(runs: Array, codes: Array, items: Array | None) -> Array:
    """Return the blocks of a design that declares none: its stretches of equal labels.

    Trials in random order repeat a label now and then. If lone samples are common and repeats
    no commoner than chance makes them, each sample is a block of its own.
    """
    blocks = stretches(runs, codes) if items is None else stretches(runs, codes, items)
    active = codes >= 0
    lengths = np.bincount(blocks[active])
    if not len(lengths) or np.mean(lengths == 1) < 0.3:
        return blocks
    labels = codes[active] if items is None else combine(codes[active], items[active])
    chance = np.sum((np.bincount(labels) / len(labels)) ** 2)
    pairs = stretches(runs, np.where(active, 0, -1))
    expected = chance * (len(labels) - pairs.max() - 1)
    if len(labels) - len(lengths) > expected + 3 * np.sqrt(expected * (1 - chance)):
        return blocks
    return np.where(active, np.cumsum(active) - 1, -1)

"""Move labels or features among stimuli, alike wherever each stimulus appears.

Items stay among those that they share a run and a cell with, directly or through other items.
Items of one condition that always appear in the same blocks move as one.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import (
    grouped,
    is_one_hot,
    numbered,
    permute_within,
    row_kinds,
    smallest_p,
)


def plan(targets: Array, selectors: Mapping[str, Array]) -> mvpa.Shuffle:
    """Give every sample of an item the targets of another item."""
    if "items" not in selectors:
        raise mvpa.InputError("The items scrambler needs to know each sample's stimulus: items=.")
    shown = np.flatnonzero(selectors["items"] >= 0)
    item, kinds = numbered(selectors["items"][shown].tolist()), row_kinds(targets[shown])
    runs, blocks = selectors["runs"][shown], selectors["blocks"][shown]
    samples = grouped(item)
    if any((kinds[s] != kinds[s[0]]).any() for s in samples):
        raise mvpa.InputError(
            "Some item has different regressors on different showings, so they cannot be moved "
            "among items. Choose another scrambler."
        )
    keys = (
        (kinds[s[0]], frozenset(blocks[s].tolist()), blocks[s].min() < 0 and s[0]) for s in samples
    )
    unit = numbered(keys)[item]
    first = np.unique(unit, return_index=True)[1]
    cells = selectors.get("cells", selectors["runs"])[shown]
    place = numbered(zip(runs.tolist(), cells.tolist(), strict=True))
    size = len(first) + place.max() + 1
    links = sparse.coo_array((np.ones(len(unit)), (unit, len(first) + place)), shape=(size, size))
    strata = numbered(csgraph.connected_components(links, directed=False)[1][: len(first)].tolist())

    def draw(rng: np.random.Generator, count: int) -> Array:
        orders = np.tile(np.arange(len(targets)), (count, 1))
        orders[:, shown] = shown[first][permute_within(strata, rng, count)][:, unit]
        return orders

    categorical = is_one_hot(targets)
    description = f"{'labels' if categorical else 'features'} move among items, alike in all runs"
    if len(first) < len(samples):
        description += ", and together for items that share their blocks"
    inside = [kinds[first[stratum]].tolist() for stratum in grouped(strata)]
    shuffle = mvpa.Shuffle(draw, description, smallest_p(inside, categorical))
    in_blocks = {(b, u) for b, u in zip(blocks.tolist(), unit.tolist(), strict=True) if b >= 0}
    if not categorical or len(in_blocks) <= 2.5 * len(np.unique(blocks[blocks >= 0])):
        return shuffle
    caution = (
        "Each block holds several stimuli, in changing company, so no scramble keeps both blocks "
        "and stimuli whole. Moving labels among stimuli ignores autocorrelation within blocks, "
        "and p may be too small."
    )
    return replace(shuffle, caution=caution)


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``items``."""
    return [mvpa.Scrambler.from_plan("items", plan)]

"""Move labels or features among stimuli, alike wherever each stimulus appears.

Items stay among those that they share a run and a cell with, directly or through other items.
Items of one condition that always appear in the same blocks move as one.
"""

from collections.abc import Mapping

import numpy as np

import mvpa
from mvpa import Array
from mvpa_plugins.scramblers.exchange import (
    evens_out,
    firsts,
    grouped,
    is_one_hot,
    numbered,
    permute_within,
    row_kinds,
    smallest_p,
)

_IN_BLOCKS = (
    "Each block holds several stimuli, in changing company, so no scramble keeps both blocks and "
    "stimuli whole. Moving labels among stimuli ignores the noise that a block shares, so p would "
    'be too small. scrambler="blocks" is valid, but tests only whether these very stimuli differ. '
    "If the samples are independent trials, say so with blocks=np.arange(n_samples)."
)
_UNEVEN = (
    "Some conditions' stimuli have more samples than others', so scrambles would even out the "
    'classes\' sizes and p would be too small. Mark the extra showings in the selector "censored".'
)


def plan(targets: Array, selectors: Mapping[str, Array]) -> mvpa.Shuffle:
    """Give every sample of an item the targets of another item."""
    from scipy import sparse
    from scipy.sparse import csgraph

    if "items" not in selectors:
        raise mvpa.InputError("The items scrambler needs to know each sample's stimulus: items=.")
    shown = np.flatnonzero(selectors["items"] >= 0)
    item, kinds = numbered(selectors["items"][shown]), row_kinds(targets[shown])
    runs, blocks = selectors["runs"][shown], selectors["blocks"][shown]
    samples = grouped(item)
    if (kinds != kinds[firsts(item)][item]).any():
        raise mvpa.InputError(
            "Some item has different regressors on different showings, so they cannot be moved "
            "among items. Choose another scrambler."
        )
    # A sample outside every block is a block of its own.
    company = np.where(blocks < 0, -1 - shown, blocks)
    unit = numbered([(kinds[s[0]], frozenset(company[s].tolist())) for s in samples])[item]
    first = firsts(unit)
    cells = selectors.get("cells", selectors["runs"])[shown]
    place = numbered(runs, cells)
    size = len(first) + place.max() + 1
    links = sparse.coo_array((np.ones(len(unit)), (unit, len(first) + place)), shape=(size, size))
    strata = numbered(csgraph.connected_components(links, directed=False)[1][: len(first)])

    def draw(rng: np.random.Generator, count: int) -> Array:
        orders = np.tile(np.arange(len(targets)), (count, 1))
        orders[:, shown] = shown[first][permute_within(strata, rng, count)][:, unit]
        return orders

    categorical = is_one_hot(targets)
    description = f"{'labels' if categorical else 'features'} move among items, alike in all runs"
    if len(first) < len(samples):
        description += ", and together for items that share their blocks"
    inside = [kinds[first[stratum]].tolist() for stratum in grouped(strata)]
    caution = None
    if _blocked(unit, kinds, runs, blocks):
        caution = _IN_BLOCKS
    elif categorical and evens_out(kinds[first], np.bincount(unit), strata):
        caution = _UNEVEN
    return mvpa.Shuffle(draw, description, smallest_p(inside, categorical), caution)


def _blocked(unit: Array, kinds: Array, runs: Array, blocks: Array) -> bool:
    """Whether blocks hold several units, so that targets repeat more than chance makes them."""
    turns = (unit[1:] != unit[:-1]) & (runs[1:] == runs[:-1])
    repeats = turns & (kinds[1:] == kinds[:-1])
    inside = np.sum(repeats & (blocks[1:] == blocks[:-1]) & (blocks[1:] >= 0))
    chance = np.sum((np.bincount(kinds) / len(kinds)) ** 2)
    expected = chance * turns.sum()
    return bool(inside > expected + 3 * np.sqrt(expected * (1 - chance)))


@mvpa.hookimpl
def mvpa_scramblers() -> list[mvpa.Scrambler]:
    """Offer ``items``."""
    return [mvpa.Scrambler.from_plan("items", plan)]

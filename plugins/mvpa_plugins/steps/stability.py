"""Keep the features whose responses repeat best (Mitchell et al., 2008).

In each repeat a feature has a profile: its mean response to each stimulus. Its stability is the
mean correlation between the profiles of two repeats, over the stimuli that both have. The
scratchpad holds ``selected`` (ascending positions) and ``stability``.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

import mvpa
from mvpa import Array, Samples
from mvpa_plugins.steps.moments import best, selected

#: Profiles of two stimuli always correlate at 1 or −1.
_FEWEST_STIMULI = 3


def _stimuli(targets: Array, selectors: Mapping[str, Array]) -> Array:
    """Number each sample's stimulus: its item, or else its row of targets; -1 for none."""
    flat, items = targets.reshape(len(targets), -1), selectors.get("items")
    one_hot = np.count_nonzero(flat) == len(flat) and (flat.max(axis=1) == 1).all()
    # Items that only restate the categories would not follow a scramble.
    if items is not None and len(np.unique(items[items >= 0])) > flat.shape[1] * one_hot:
        return items
    return flat.argmax(axis=1) if one_hot else np.unique(flat, axis=0, return_inverse=True)[1]


def _presentations(stimuli: Array, blocks: Array | None) -> Array:
    """Number each showing of a stimulus; neighbouring samples of one block are one showing."""
    starts = np.r_[True, np.diff(stimuli) != 0]
    if blocks is not None:
        starts[1:] |= np.diff(blocks) != 0
    counts = np.empty(len(stimuli), dtype=int)
    for stimulus in np.unique(stimuli):
        counts[stimuli == stimulus] = np.cumsum(starts[stimuli == stimulus])
    return counts


def _layout(stimuli: Array, repeats: Array) -> tuple[Array, Array, Array, list[tuple[int, int]]]:
    """Return the samples that count, their cells, repeats × stimuli counts and usable pairs."""
    known = np.flatnonzero((stimuli >= 0) & (repeats >= 0))
    rows, columns = (np.unique(a[known], return_inverse=True)[1] for a in (repeats, stimuli))
    shape = rows.max(initial=0) + 1, columns.max(initial=0) + 1
    cells = rows * shape[1] + columns
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    shared = np.sign(counts) @ np.sign(counts).T
    pairs = [pair for pair in combinations(range(shape[0]), 2) if shared[pair] >= _FEWEST_STIMULI]
    return known, cells, counts, pairs


def _unit(profiles: Array) -> Array:
    """Centre and scale along the stimuli, the last axis but one; a flat profile becomes 0."""
    profiles = profiles - profiles[..., :1, :]
    profiles -= profiles.mean(axis=-2, keepdims=True)
    norms = np.sqrt(np.einsum("...sf,...sf->...f", profiles, profiles))
    profiles /= np.where(norms > 0, norms, np.inf)[..., None, :]
    return np.asarray(profiles)


def _mean_correlation(profiles: Array, present: Array, pairs: list[tuple[int, int]]) -> Array:
    if present.all():
        units = _unit(profiles)
        total = units.sum(axis=0)
        twice = np.einsum("sf,sf->f", total, total) - np.einsum("rsf,rsf->f", units, units)
        return np.asarray(twice / (2 * len(pairs)))
    sums = np.zeros(profiles.shape[2])
    for pair in pairs:
        both = np.flatnonzero(present[pair[0]] & present[pair[1]])
        sums += np.einsum("sf,sf->f", *_unit(profiles[np.array(pair)[:, None], both]))
    return sums / len(pairs)


def train(
    inputs: Any, targets: Array, context: mvpa.Context, *, k: int = 500, over: str | None = None
) -> dict[str, Any]:
    """Keep the `k` most stable features.

    Stimuli are the subject's items, or else its conditions. `over` names the selector that tells
    the repeats apart. By default those are the runs or, if no two share stimuli, the first
    showing of each stimulus, the second, and so on.
    """
    from scipy import sparse

    inputs, selectors = Samples.of(inputs), context.selectors
    mvpa.check_option("selector", over or "runs", selectors)
    stimuli = _stimuli(targets, selectors)
    known, cells, counts, pairs = _layout(stimuli, selectors[over or "runs"])
    if not pairs and over is None:
        repeats = _presentations(stimuli, selectors.get("blocks"))
        known, cells, counts, pairs = _layout(stimuli, repeats)
    if not pairs:
        raise mvpa.InputError(
            f"stability needs {_FEWEST_STIMULI} or more items or conditions that repeat among the "
            'training samples. For two conditions use "anova".'
        )
    values = inputs.source.values
    shares = (1 / counts.ravel()[cells]).astype(values.dtype)
    averaging = sparse.csr_array((shares, (cells, inputs.index[known])), (counts.size, len(values)))
    width = max(64, 2**18 // counts.size)
    parts = (averaging @ values[:, i : i + width] for i in range(0, values.shape[1], width))
    stability = np.concatenate(
        [_mean_correlation(part.reshape(*counts.shape, -1), counts > 0, pairs) for part in parts]
    )
    kept = best("stability", stability, k)
    if (stability > 1 - 1e-5).sum() > max(len(kept), 0.5 * len(stability)):
        raise mvpa.InputError(
            "stability cannot rank these inputs, which are the same in every repeat. A step "
            "selects among a model's inputs, and in encoding those are not the voxels."
        )
    return {"selected": kept, "stability": stability}


@mvpa.hookimpl
def mvpa_steps() -> list[mvpa.Step]:
    """Offer ``stability``."""
    facts: dict[str, Any] = {"selects": True, "inner_products": True, "needs_context": True}
    return [mvpa.Step("stability", train, selected, **facts)]

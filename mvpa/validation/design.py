"""What an analysis needs to know of a subject's design."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mvpa.prepare.runs import places_in_runs
from mvpa.subject.blocks import members
from mvpa.subject.errors import InputError, check_option
from mvpa.subject.objects import Array, Regressors
from mvpa.subject.subject import Subject, check_subject

#: Where stimuli are known, a fold holds out one of at most this many shares of them.
MOST_SHARES = 5


def _n_scrambles(counts: list[int], n_shares: int) -> int:
    """Count the ways to label stimuli, so many of each category, within their shares."""
    dealt = np.split(np.arange(sum(counts)) % n_shares, np.cumsum(counts)[:-1])
    table = np.array([np.bincount(own, minlength=n_shares) for own in dealt])
    ways = math.prod(map(math.factorial, table.sum(axis=0)))
    return ways // math.prod(map(math.factorial, table.flat)) // math.factorial(len(counts))


def _blocks_in_runs(runs: Array, blocks: Array) -> Array:
    """Count, for each sample, the blocks of its run that began before its own."""
    values, first, position = np.unique(blocks, return_index=True, return_inverse=True)
    order = np.argsort(first)
    counts = np.empty(len(values), dtype=np.intp)
    counts[order] = places_in_runs(np.where(values < 0, -1, runs[first])[order])
    return np.asarray(counts[position])


@dataclass(frozen=True, eq=False)
class Design:
    """For each sample: its run, block, item and condition, and whether it may be analysed.

    Attributes
    ----------
    selectors : mapping from name to int array
        The subject's selectors, with ``"runs"``, ``"blocks"``, ``"place_in_run"`` and
        ``"block_in_run"`` always among them. The last two count the samples that sit out too.
    codes : int array or None
        Each sample's category; -1 is rest.
    active : bool array
    """

    selectors: Mapping[str, Array]
    codes: Array | None
    active: Array

    @classmethod
    def of(cls, subj: Subject, regressors: Regressors | None, *, keep_rest: bool = False) -> Design:
        """Return the design that a subject has with one set of its regressors."""
        selectors = {name: s.data for name, s in subj.selectors.items() if not s.is_group}
        codes = regressors.codes if regressors is not None and regressors.categorical else None
        blocks = subj.blocks_of(regressors)
        selectors["runs"] = subj.runs
        selectors["blocks"] = np.arange(subj.n_samples) if blocks is None else blocks
        places = selectors.get("place_in_run", np.full(subj.n_samples, -1))
        selectors["place_in_run"] = np.where(places < 0, places_in_runs(subj.runs), places)
        selectors["block_in_run"] = _blocks_in_runs(subj.runs, selectors["blocks"])
        active = np.ones(subj.n_samples, dtype=bool) if codes is None or keep_rest else codes >= 0
        if "censored" in selectors:
            active &= selectors["censored"] <= 0
        if not active.any():
            raise InputError("Every sample is rest or censored, so there is nothing to analyse.")
        design = cls(selectors, codes, active)
        return design.with_shares() if design.items is not None else design

    @classmethod
    def for_folds(cls, subj: Subject, regressors: str | None) -> Design:
        """Return the design for building folds; a subject need have no regressors for that."""
        check_subject(subj)
        held = subj.regressors[subj.regressors_name(regressors)] if subj.regressors else None
        return cls.of(subj, held)

    @property
    def runs(self) -> Array:
        """Each sample's run."""
        return self.selectors["runs"]

    @property
    def blocks(self) -> Array:
        """Each sample's block; -1 for none."""
        return self.selectors["blocks"]

    @cached_property
    def items(self) -> Array | None:
        """Each sample's stimulus, unless that is unknown or is itself the category."""
        items = self.selectors.get("items")
        if items is None or not (known := self.active & (items >= 0)).any():
            return None
        if self.codes is not None:
            pairs = np.unique(items[known] * (self.codes.max() + 2) + self.codes[known] + 1)
            if len(pairs) == len(np.unique(self.codes[known])):
                return None
        return items

    @cached_property
    def items_cross_runs(self) -> bool:
        """Whether some stimulus appears in several runs."""
        return self.items is not None and self.spans(self.items, self.runs)

    def spans(self, inner: Array, outer: Array) -> bool:
        """Whether some value of `inner` occurs with several values of `outer`."""
        known = self.active & (inner >= 0)
        order = np.argsort(inner[known], kind="stable")
        same = np.diff(inner[known][order]) == 0
        return bool((same & (np.diff(outer[known][order]) != 0)).any())

    def select(self, name: str) -> Array:
        """Return a selector's values."""
        check_option("selector", name, self.selectors)
        return self.selectors[name]

    def only(self, samples: Array) -> Design:
        """Return the design of some samples, numbered from 0."""
        selectors = {name: values[samples] for name, values in self.selectors.items()}
        codes = None if self.codes is None else self.codes[samples]
        return Design(selectors, codes, self.active[samples])

    def deal(self, groups: Array, n_shares: int, seed: int = 0) -> Array:
        """Deal the groups into shares at random, spreading each category evenly; -1 for none."""
        known = self.active & (groups >= 0)
        _, first, position = np.unique(groups[known], return_index=True, return_inverse=True)
        order = np.random.default_rng(seed).permutation(len(first))
        if self.codes is not None:
            order = order[np.argsort(self.codes[known][first][order], kind="stable")]
        shares = np.full(len(groups), -1)
        shares[known] = (np.argsort(order) % n_shares)[position]
        return shares

    def with_shares(self) -> Design:
        """Add the selector ``"item_shares"``: the share of the stimuli that each belongs to."""
        assert self.items is not None
        known = self.active & (self.items >= 0)
        items = self.items[known]
        most = min(MOST_SHARES, len(np.unique(items)) // 2)
        if self.codes is not None:
            counts = [len(np.unique(items[i])) for i in members(self.codes[known]).values()]
            most = min(MOST_SHARES, *counts)
            # Labels move within shares, so with few stimuli only fewer shares allow a small p.
            enough = (
                n
                for wanted in (100, 20)
                for n in range(most, 1, -1)
                if sum(counts) > 30 or _n_scrambles(counts, n) >= wanted
            )
            most = next(enough, most)
        shares = self.deal(self.items, max(2, most))
        return replace(self, selectors={**self.selectors, "item_shares": shares})

"""Choose the null that a design calls for, and draw scrambled regressors from it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.plugin.contracts import Scrambler
from mvpa.plugin.declarations import Shuffle
from mvpa.plugin.registry import resolve
from mvpa.runtime.workers import slices
from mvpa.subject.blocks import combine
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_count, warn
from mvpa.subject.labels import one_hot
from mvpa.subject.memory import check_memory
from mvpa.subject.objects import Array, sealed
from mvpa.subject.subject import Subject, check_subject
from mvpa.validation.design import Design
from mvpa.validation.splits import TEST, TRAIN
from mvpa.validation.time_series import faults_of_rotation, thinned


def fingerprints(rows: Array) -> Array:
    """Number the distinct rows of an array."""
    flat = np.ascontiguousarray(rows.reshape(len(rows), -1) + rows.dtype.type(0))
    return np.unique(flat.view(f"V{flat[0].nbytes}").ravel(), return_inverse=True)[1]


def cells_of(folds: Array) -> Array:
    """Number the cells: the sets of samples that every fold treats alike."""
    return fingerprints(folds.T)


def _strata(design: Design, folds: Array | None, cells: Array, kinds: Array) -> dict[str, Array]:
    """Return the selectors within which regressors must stay.

    Folds may have been balanced for the true labels. Scrambles that upset the balance score
    lower, and make p too small; so labels stay within cells, unless those are too small to mix.
    """
    tasks = design.selectors.get("tasks", np.zeros(len(kinds), dtype=int))
    if folds is None:
        return {"tasks": tasks, "cells": tasks}
    tasks = combine(tasks, (folds == TRAIN).any(axis=0), (folds == TEST).any(axis=0))
    cells = combine(cells, tasks)
    units = design.blocks if design.items is None else design.items
    n_kinds = np.bincount(cells[np.unique(combine(cells, kinds), return_index=True)[1]])
    n_units = np.bincount(cells[np.unique(combine(cells, units), return_index=True)[1]])
    mixed = (n_kinds > 1) & (n_units > 1)
    return {"tasks": tasks, "cells": cells if mixed[cells].mean() >= 0.75 else tasks}


def _default_scrambler(design: Design, kinds: Array, has_blocks: bool) -> str:
    """Name the scrambler for a design, given a number for each distinct row of regressors."""
    items = design.items
    if items is not None and not design.spans(items, kinds):
        repeated = design.spans(items, design.blocks) or design.items_cross_runs
        if repeated or (design.codes is None and design.spans(items, np.arange(len(items)))):
            return "items"
    if design.codes is not None:
        return "blocks"
    if not has_blocks and items is None:
        return "circular"
    if not design.spans(design.blocks, np.arange(len(kinds))):
        return "trials"
    return "circular" if design.spans(design.blocks, kinds) else "blocks"


class Scrambles:
    """The true regressors, as number 0, and a seeded sequence of scrambles of them.

    Any range of the sequence can be drawn on its own, so workers need share nothing.

    Attributes
    ----------
    description : str
    smallest_p : float
        The least that the design allows, however many scrambles are drawn.
    """

    def __init__(
        self,
        regressors: Array,
        design: Design,
        folds: Array | None,
        *,
        scrambler: object,
        has_blocks: bool,
        seed: int,
        pattern: tuple[Array, Array] | None = None,
    ) -> None:
        self.regressors, self.codes, self.seed = regressors, design.codes, seed
        rest = np.zeros(len(regressors), bool) if self.codes is None else self.codes < 0
        self._moving = moving = np.flatnonzero(design.active & ~rest)
        design = design.only(moving)
        kinds = fingerprints(regressors[moving]) if design.codes is None else design.codes
        folds = None if folds is None else folds.take(moving, axis=1)
        cells = 0 * moving if folds is None else cells_of(folds)
        strata = _strata(design, folds, cells, kinds)
        self._selectors = {k: sealed(v.copy()) for k, v in {**design.selectors, **strata}.items()}
        chosen = scrambler or _default_scrambler(design, kinds, has_blocks)
        self.scrambler = resolve(Scrambler, chosen)
        if not scrambler and chosen == "circular" and pattern is not None:
            series = thinned(regressors)[moving], thinned(pattern[0])[pattern[1][moving]]
            if any(faults := faults_of_rotation(*series, design)):
                self.scrambler = resolve(Scrambler, "phases").with_settings(joined=faults.joined)
        self.scrambler.check_ready(self.codes is not None)
        self._trains: tuple[Array, Array] | None = None
        if folds is not None and self.codes is not None and not rest.any():
            trains = folds[:, np.unique(cells, return_index=True)[1]] == TRAIN
            self._trains, self._classes = (cells, trains.astype(np.float32)), np.unique(self.codes)
        self._latest: tuple[int, Array] | None = None
        self._shuffle: Shuffle | None = None
        if self.scrambler.plan is not None:
            self._shuffle = self.scrambler.call(
                self.scrambler.plan, regressors[moving], self._selectors, **self.scrambler.settings
            )
        shuffle = self._shuffle
        if shuffle and shuffle.caution and not scrambler and folds is not None:
            raise InputError(f"{shuffle.caution} scrambler={chosen!r} runs the test anyway.")
        size = len(regressors) if shuffle is None or shuffle.reorders else 2 * regressors.size
        self._chunk = int(np.clip(2**20 // size, 1, 128))
        self.description = shuffle.description if shuffle else f"{self.scrambler!r} scrambled them"
        self.smallest_p = shuffle.smallest_p if shuffle else 0.0

    def cautions(self) -> list[str]:
        """Warn of whatever limits this test, and return the warnings."""
        notes = [self._shuffle.caution] if self._shuffle and self._shuffle.caution else []
        if self.smallest_p >= 0.5:
            notes.append(
                f"This design leaves nothing to test: {self.description}, so p cannot fall "
                f"below about {self.smallest_p:.2g}. The conditions cannot be told from their "
                "order, their run or their stimuli."
            )
        elif self.smallest_p > 0.01:
            notes.append(
                f"This design allows few distinct scrambles: {self.description}, so the "
                f"smallest p is about {self.smallest_p:.2g}."
            )
        return [warn(note) for note in notes]

    def _draws(self, chunk: int) -> Array:
        """Return one chunk of draws. The latest is kept, since they are asked for one by one."""
        assert self._shuffle is not None
        latest, shuffle = self._latest, self._shuffle
        if latest is None or latest[0] != chunk:
            rng = np.random.default_rng([self.seed, chunk])
            drawn = (
                self._orders(shuffle, rng) if shuffle.reorders else shuffle.draw(rng, self._chunk)
            )
            latest = self._latest = chunk, drawn
        return latest[1]

    def _orders(self, shuffle: Shuffle, rng: np.random.Generator) -> Array:
        """Draw orders, none of which leaves a fold without a class to train on."""
        kept = np.empty((0, len(self.regressors)), dtype=np.intp)
        for _ in range(200):
            orders = drawn = np.asarray(shuffle.draw(rng, self._chunk))
            if len(self._moving) < len(self.regressors):
                orders = np.tile(np.arange(len(self.regressors)), (self._chunk, 1))
                orders[:, self._moving] = self._moving[drawn]
            kept = np.concatenate([kept, orders[self._trainable(orders)]])[: self._chunk]
            if len(kept) == self._chunk:
                return kept
        raise InputError("Nearly every scramble leaves some fold without a class to train on.")

    def _trainable(self, orders: Array) -> Array:
        if self._trains is None or self.codes is None:
            return np.ones(len(orders), dtype=bool)
        cells, trains = self._trains
        n_cells, n_classes, fine = trains.shape[1], self.codes.max() + 1, []
        for part in slices(len(orders), 2**22 // (n_cells * n_classes)):
            codes = self.codes[orders[part]]
            present = np.zeros((len(codes), n_classes, n_cells), dtype=np.float32)
            rows = codes + n_classes * np.arange(len(codes))[:, None]
            present.reshape(-1)[rows * n_cells + cells] = 1
            trained = (present.reshape(-1, n_cells) @ trains.T).reshape(len(codes), n_classes, -1)
            fine.append((trained[:, self._classes] > 0).all(axis=(1, 2)))
        return np.concatenate(fine)

    def _plain(self, number: int) -> Array:
        scrambler, moving = self.scrambler, self._moving
        rng = np.random.default_rng([self.seed, number])
        given = self.regressors[moving]
        new = np.asarray(
            scrambler.call(scrambler.scramble, given, self._selectors, rng, **scrambler.settings)
        )
        if new.shape != given.shape or not np.isfinite(new).all():
            raise scrambler.fault(f"must return finite targets shaped {given.shape}.")
        if self.codes is not None and not np.array_equal(new, one_hot(new.argmax(1), new.shape[1])):
            raise scrambler.fault("must give each sample exactly one category.")
        return self._with(new)

    def _with(self, moved: Array) -> Array:
        regressors = self.regressors.copy()
        regressors[self._moving] = moved
        return regressors

    def _drawn(self, numbers: range, truth: Array) -> Iterator[Array]:
        """Yield `truth` as each numbered scramble changes it."""
        assert self._shuffle is not None
        changed = truth.__getitem__ if self._shuffle.reorders else self._with
        for number in numbers:
            chunk, row = divmod(number - 1, self._chunk)
            yield changed(self._draws(chunk)[row]) if number else truth

    def each(self, numbers: range) -> Iterator[Array]:
        """Yield the regressors of the numbered scrambles."""
        if self._shuffle is not None:
            return self._drawn(numbers, self.regressors)
        return (self._plain(number) if number else self.regressors for number in numbers)

    def labels(self, numbers: range) -> Array:
        """Return the numbered scrambles of categories as codes, scrambles × samples."""
        assert self.codes is not None
        if self._shuffle is not None:
            return np.array(list(self._drawn(numbers, self.codes.astype(np.int16))))
        codes = [np.where(self.codes < 0, -1, r.argmax(axis=1)) for r in self.each(numbers)]
        return np.array(codes, dtype=np.int16)


def check_permutations(permutations: object) -> int:
    """Return the number of permutations, unless their scores cannot even be held."""
    count = check_count("permutations", permutations)
    check_memory(140 * count, f"A null of {count:,} permutations", "10,000 allow a p of 0.0001.")
    return count


def batches(permutations: int, size: int) -> list[range]:
    """Cut the truth and its scrambles into ranges of about equal length, at most `size`."""
    total = check_permutations(permutations) + 1
    even = -(-total // -(-total // max(1, size)))
    return [range(part.start, part.stop) for part in slices(total, even)]


def scramble_regressors(
    subj: Subject, scrambler: Any = None, seed: int = 0, *, regressors: str | None = None
) -> Subject:
    """Return a subject whose regressors are scrambled, as a control. Rest stays where it is.

    Parameters
    ----------
    subj : Subject
    scrambler : name or Scrambler, optional
        By default the one that the design calls for, as in `cross_validate`.
    seed : int
    regressors : str, optional
        Which regressors, if there are several.
    """
    check_subject(subj)
    name = subj.regressors_name(regressors)
    held = subj.regressors[name]
    scrambles = Scrambles(
        held.data,
        Design.of(subj, held),
        None,
        scrambler=scrambler,
        has_blocks="blocks" in subj.selectors,
        pattern=next(((p.data, np.arange(len(p.data))) for p in subj.patterns.values()), None),
        seed=check_count("seed", seed),
    )
    created = record("scramble_regressors", scrambler=scrambles.scrambler, seed=seed)
    changed = replace(held, data=next(scrambles.each(range(1, 2))), created=created)
    notes = [f"Scrambled {name!r}: {scrambles.description}.", *scrambles.cautions()]
    return subj.updated(created, notes, regressors={name: changed})

"""Join tasks or sittings of one person."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from mvpa.runtime.workers import each
from mvpa.subject.blocks import combine
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, listed, repair
from mvpa.subject.events import Events, join_events
from mvpa.subject.images import columns_of, feature_ids
from mvpa.subject.labels import as_selector, one_hot
from mvpa.subject.memory import allocate, take_columns
from mvpa.subject.objects import Array, Pattern, Regressors, Selector, sealed
from mvpa.subject.subject import Subject, check_subject


def concatenate(subjects: Iterable[Subject]) -> Subject:
    """Join two or more tasks or sittings of one person, sample after sample.

    Runs and blocks are numbered afresh. Conditions and items are matched by name, and features
    by voxel; those that a subject lacks are dropped and reported. The new selector ``"tasks"``
    says which subject each sample came from, for `mvpa.folds.across`.
    """
    parts = list(subjects)
    if not parts:
        raise InputError("There are no subjects to concatenate.")
    for part in parts:
        check_subject(part)
        for kind in ("patterns", "regressors"):
            if set(getattr(part, kind)) != set(getattr(parts[0], kind)):
                raise InputError(
                    f"The subjects have different {kind}: {listed(getattr(parts[0], kind))} and "
                    f"{listed(getattr(part, kind))}. Rename or remove them to match."
                )
    created = record("concatenate", subjects=len(parts))
    repairs: list[str] = []
    patterns = {
        name: _join_patterns([part.patterns[name] for part in parts], created, repairs)
        for name in parts[0].patterns
    }
    regressors = {
        name: _join_regressors(name, [part.regressors[name] for part in parts], created)
        for name in parts[0].regressors
    }
    selectors = _join_selectors(parts, created, repairs)
    events = _join_events(parts, selectors["runs"].data, repairs)
    recordings = [part.recordings.get(r) for part in parts for r in np.unique(part.runs).tolist()]
    history = [line for part in parts for line in part.history]
    return Subject(
        patterns,
        regressors,
        selectors,
        {name: mask for part in reversed(parts) for name, mask in part.masks.items()},
        (*history, str(created), *repairs),
        parts[0].tr if len({part.tr for part in parts}) == 1 else None,
        events,
        {run: name for run, name in enumerate(recordings) if name},
    )


def _join_events(parts: Sequence[Subject], runs: Array, repairs: list[str]) -> Events | None:
    renumbered, start = [], 0
    for part in parts:
        if part.events is not None:
            old, firsts = np.unique(part.runs, return_index=True)
            new = runs[start + firsts][np.searchsorted(old, part.events.runs)]
            renumbered.append(replace(part.events, runs=new))
        start += part.n_samples
    if 0 < len(renumbered) < len(parts):
        repairs.append(repair("Dropped the events' timing, which not every subject has."))
    return join_events(renumbered) if len(renumbered) == len(parts) else None


def _join_patterns(parts: Sequence[Pattern], created: Created, repairs: list[str]) -> Pattern:
    ids = [feature_ids(part, parts[0].mask) for part in parts]
    unplaced = {len(i) for i, p in zip(ids, parts, strict=True) if p.columns is None}
    if len({part.mask is None for part in parts}) > 1 or (
        parts[0].mask is None and len(unplaced) > 1
    ):
        raise InputError(
            f"The patterns have {listed(map(len, ids))} features, and not all have a mask to "
            "match them by. Give each the same features, or a mask."
        )
    alike = all(np.array_equal(own, ids[0]) for own in ids)
    shared = ids[0] if alike else reduce(np.intersect1d, ids)
    if not len(shared):
        raise InputError("The subjects' patterns have no voxel in common.")
    if not alike and (lost := len(reduce(np.union1d, ids)) - len(shared)):
        repairs.append(repair(f"Dropped {lost} features that not every subject has."))
    edges = np.cumsum([0, *(len(part.data) for part in parts)])
    data = allocate((edges[-1], len(shared)), np.result_type(*(part.data for part in parts)))

    def fill(number: int) -> None:
        rows = data[edges[number] : edges[number + 1]]
        if alike:
            rows[:] = parts[number].data
        else:
            take_columns(parts[number].data, columns_of(ids[number], shared), rows)

    each(fill, range(len(parts)), data.size // 16)
    # One sample is enough to find the mask and columns of what is left.
    place = replace(parts[0], data=parts[0].data[:1])
    seen = np.concatenate(
        [np.zeros(len(p.data), bool) if p.seen is None else p.seen for p in parts]
    )
    first = place if alike else place.narrowed(columns_of(ids[0], shared))
    chosen_by = tuple(dict.fromkeys(entry for p in parts if p.mask for entry in p.mask.seen))
    return replace(
        first,
        mask=first.mask and replace(first.mask, seen=chosen_by),
        data=sealed(data),
        seen=seen if seen.any() else None,
        created=created,
    )


def _join_regressors(name: str, parts: Sequence[Regressors], created: Created) -> Regressors:
    first = parts[0]
    if all(part.categorical for part in parts):
        names = list(dict.fromkeys(n for part in parts for n in part.names))
        codes = [np.array([*map(names.index, part.names), -1])[part.codes] for part in parts]
        data = one_hot(np.concatenate(codes), len(names))
        return Regressors(data, tuple(names), kind="categories", created=created)
    if len({(part.kind, frozenset(part.names), part.data.shape[1:]) for part in parts}) > 1:
        raise InputError(f"The regressors {name!r} have different columns in different subjects.")
    data = np.concatenate([p.data[:, [*map(p.names.index, first.names)]] for p in parts])
    return replace(first, data=data, created=created)


def _join_selectors(
    parts: Sequence[Subject], created: Created, repairs: list[str]
) -> dict[str, Selector]:
    source = np.repeat(np.arange(len(parts)), [part.n_samples for part in parts])

    def apart(values: list[Array]) -> Selector:
        joined = np.concatenate(values)
        numbers = np.full(len(joined), -1)
        numbers[joined >= 0] = combine(source[joined >= 0], joined[joined >= 0])
        return Selector(numbers, created=created)

    selectors = {"runs": apart([part.runs for part in parts])}
    for name in dict.fromkeys(name for part in parts for name in part.selectors):
        held = [part.selectors.get(name) for part in parts]
        if name == "blocks":
            selectors[name] = apart([_blocks(part) for part in parts])
        elif any(selector is not None and selector.is_group for selector in held):
            repairs.append(repair(f"Dropped the group {name!r}: its folds are one subject's."))
        elif name not in ("runs", "tasks"):
            values = np.concatenate([_values(s, p) for s, p in zip(held, parts, strict=True)])
            timed = any(selector is not None and selector.from_events for selector in held)
            selectors[name] = as_selector(values, name, created, from_events=timed, signed=True)
    selectors["tasks"] = apart(
        [p.selectors["tasks"].data if "tasks" in p.selectors else 0 * p.runs for p in parts]
    )
    return selectors


def _blocks(part: Subject) -> Array:
    categories = next((r for r in part.regressors.values() if r.categorical), None)
    blocks = part.blocks_of(categories)
    return np.full(part.n_samples, -1) if blocks is None else blocks


def _values(selector: Selector | None, part: Subject) -> Array:
    """Return a selector's values as the user gave them, with None where there is none."""
    values = np.full(part.n_samples, None, dtype=object)
    if selector is not None:
        known = selector.data[selector.data >= 0]
        values[selector.data >= 0] = np.array(selector.names)[known] if selector.names else known
    return values

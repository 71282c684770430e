"""Label the volumes of each run from its events."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mvpa.io.event_files import RunEvents
from mvpa.subject.blocks import infer_blocks, members, stretches
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, listed, repair, warn
from mvpa.subject.events import Events, join_events
from mvpa.subject.labels import as_categories, as_selector, label_text, one_hot
from mvpa.subject.objects import Array, Selector, sealed
from mvpa.subject.subject import Subject

OVERLAP_RULES = (None, "unlabelled", "latest", "earliest")
#: Events with less rest than this between them can belong to one block.
BLOCK_GAP_SECONDS = 6.0

_NO_EVENT, _CONTESTED = -1, -2
_RESERVED = ("runs", "blocks", "tasks", "censored", "sessions")


def with_events(
    design: Subject,
    timed: Sequence[RunEvents],
    created: Created,
    *,
    shift: float,
    overlap: str | None,
    rest: object,
    case_sensitive: bool,
) -> Subject:
    """Return the design with its events, and the conditions and selectors that they give."""
    assert design.tr is not None
    tr, runs, repairs = design.tr, design.runs, list[str]()
    owners, parts, n_events = np.empty(len(runs), int), [], 0
    for (run, samples), given in zip(members(runs).items(), timed, strict=True):
        given = _inside(given, len(samples) * tr, repairs)
        own = _owners(given, len(samples), tr, shift, overlap, repairs)
        owners[samples] = np.where(own >= 0, own + n_events, own)
        parts.append(replace(given.events, runs=np.full(len(given.events), run)))
        n_events += len(given.events)
    events = join_events(parts)
    _check_conditions(timed, events)
    names = events.conditions.tolist()
    spelt = next((name for name in names if name.casefold() == "rest"), "rest")
    names += [spelt if rest is None else label_text(rest)] * 2
    # The last two labels are those of contested volumes and of volumes without an event.
    shown = len(names) if (owners == _NO_EVENT).any() else len(events)
    kinds, mended = as_categories(names[:shown], rest, created, case_sensitive=case_sensitive)
    codes = np.r_[kinds.codes[: len(events)], -1, kinds.codes[-1]][owners]
    _check_labelled(kinds.names, codes, shift, repairs)
    conditions = replace(kinds, data=sealed(one_hot(codes, len(kinds.names))))
    blocks = _blocks(owners, codes, runs, tr)
    columns = {f"event_{n}" if n in _RESERVED else n: v for n, v in events.columns.items()}
    selectors = {
        name: as_selector(
            np.r_[values, ["", ""]][owners], name, created, from_events=True, signed=True
        )
        for name, values in columns.items()
        if name == "items" or is_discrete(values)
        if (values != "").any()
    }
    selectors["blocks"] = Selector(blocks, from_events=True, created=created)
    return replace(
        design,
        regressors={**design.regressors, "conditions": conditions},
        selectors={**design.selectors, **selectors},
        history=(*design.history, *repairs, *mended),
        # Rest is the baseline of a GLM, whatever it is called.
        events=replace(events, columns=columns).take(kinds.codes[: len(events)] >= 0),
    )


def is_discrete(values: Sequence[str] | Array) -> bool:
    """Whether a column sorts rows into kinds, unlike a measure such as the response time."""
    return not any(re.fullmatch(r"[-+]?\d*\.\d+([eE][-+]?\d+)?", text) for text in set(values))


def _inside(run: RunEvents, length: float, repairs: list[str]) -> RunEvents:
    """Return the events that start before the run's end, sorted by onset."""
    onsets, durations = run.events.onsets, run.events.durations
    late, early = onsets >= length, onsets + durations < 0
    if 2 * (late | early).sum() > len(onsets):
        first = int(np.argmax(late if late.any() else early))
        fault = (
            f"is past the run's end ({length:g} s), like {late.sum()} of {len(late)}. Are the "
            "onsets in milliseconds (mvpa.load_events takes units='ms'), or is the TR wrong?"
            if late.any()
            else "is before the run's start, like most."
        )
        raise InputError(
            f"{run.places[first]}: onset {onsets[first]:g} {fault} Onsets count seconds from the "
            "first volume of their own run."
        )
    if (long := ~late & (durations > 1.5 * length)).any():
        first = int(np.argmax(long))
        raise InputError(
            f"{run.places[first]}: duration {durations[first]:g} is longer than the run "
            f"({length:g} s). Are the durations in milliseconds?"
        )
    if late.any():
        message = f"{run.name}: left out {late.sum()} events that start past the run's end"
        repairs.append(repair(warn(f"{message} ({length:g} s).")))
    if not len(onsets):
        repairs.append(warn(f"{run.name} has no events, so its whole run is rest."))
    order = np.lexsort((run.events.conditions, durations, onsets))
    order = order[~late[order]]
    return replace(run, events=run.events.take(order), places=[run.places[i] for i in order])


def _owners(
    run: RunEvents, n_volumes: int, tr: float, shift: float, overlap: str | None, repairs: list[str]
) -> Array:
    """Give a volume the event that, moved `shift` seconds later, is under way when it starts.

    An event too brief to hold the start of any volume takes the nearest one.
    """
    onsets, durations, names = (
        run.events.onsets + shift,
        run.events.durations,
        run.events.conditions,
    )
    starts, stops = (
        np.ceil((t / tr - 1e-6).clip(-1)).astype(int) for t in (onsets, onsets + durations)
    )
    brief = stops <= starts
    middles = (onsets + durations / 2)[brief] / tr
    starts[brief] = np.floor(middles + 0.5 * (middles < n_volumes - 1)).clip(-1)
    stops[brief] = starts[brief] + 1
    owners, contested = np.full(n_volumes, _NO_EVENT), np.zeros(n_volumes, bool)
    for event, span in enumerate(map(slice, starts.clip(0), stops.clip(0), strict=True)):
        held = owners[span]
        rivals = (held >= 0) & (names[held] != names[event])
        if overlap is None and rivals.any():
            rival, volume = held[rivals][0], span.start + int(np.argmax(rivals))
            raise InputError(
                f"{run.places[rival]} and {run.places[event]}: {str(names[rival])!r} and "
                f"{str(names[event])!r} overlap in volume {volume}, which can have one label. Give "
                "a rule: overlap='unlabelled', 'latest' or 'earliest'. A GLM, such as "
                "mvpa.trial_betas, adds the events' responses under any rule."
            )
        contested[span] |= rivals
        held[~rivals if overlap == "earliest" else slice(None)] = event
    if contested.any():
        outcome = "no label" if overlap == "unlabelled" else f"the label of the {overlap}"
        repairs.append(
            repair(f"{run.name}: events overlap in {contested.sum()} volumes, which got {outcome}.")
        )
    if outside := int(np.sum((starts >= n_volumes) | (stops <= 0))):
        repairs.append(
            repair(f"{run.name}: {outside} events fall outside the run, and label no volume.")
        )
    return np.where(contested, _CONTESTED, owners) if overlap == "unlabelled" else owners


def _check_conditions(timed: Sequence[RunEvents], kept: Events) -> None:
    left = set(kept.conditions.tolist())
    for run in timed:
        for place, name in zip(run.places, run.events.conditions.tolist(), strict=True):
            if name not in left:
                raise InputError(
                    f"{place}: every event of {name!r} is past its run's end. Are the onsets in "
                    "milliseconds, or is the TR wrong?"
                )
    if not left:
        raise InputError(f"{timed[0].name} has no event with a trial type, nor has any other run.")


def _check_labelled(names: Sequence[str], codes: Array, shift: float, notes: list[str]) -> None:
    if bare := [name for code, name in enumerate(names) if code not in codes]:
        notes.append(
            warn(
                f"No volume is labelled {listed(bare, 10)}: with a shift of {shift:g} s, their "
                "events overlap others or fall outside the runs. A GLM can still use them."
            )
        )


def _blocks(owners: Array, codes: Array, runs: Array, tr: float) -> Array:
    """Infer the blocks with each event as one sample, and brief rests left out."""
    events, inside = stretches(runs, codes, owners), np.flatnonzero(codes >= 0)
    begins = np.diff(events[inside], prepend=-1) != 0
    rested = ((np.diff(inside, prepend=0) - 1) * tr >= BLOCK_GAP_SECONDS)[begins]
    first = inside[begins]
    spells = np.cumsum(rested | (np.diff(runs[first], prepend=-1) != 0))
    blocks = infer_blocks(spells, codes[first]) if len(first) else first
    return np.asarray(np.r_[blocks, -1][events])

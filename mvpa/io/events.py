"""Label the volumes of a run from its events."""

from dataclasses import dataclass

import numpy as np

from mvpa.io.tables import Table
from mvpa.subject.errors import InputError, listed, repair
from mvpa.subject.events import Events
from mvpa.subject.objects import Array

EVENT_COLUMNS = ("onset", "duration", "trial_type")
ITEM_COLUMNS = ("item", "items", "stim_file")

#: Events of one condition with less rest than this between them belong to one block.
BLOCK_GAP_SECONDS = 6.0


@dataclass(frozen=True)
class Labelled:
    """For each volume of a run: the row of its event (-1 for none), and its label."""

    rows: Array
    labels: list[str | None]
    repairs: list[str]
    events: Events


def label_volumes(
    table: Table, n_volumes: int, tr: float, shift: float, run: int, overlap: str | None
) -> Labelled:
    """Give a volume the event that, moved `shift` seconds later, is under way when it starts.

    An event too brief to hold the start of any volume takes the nearest one.
    """
    names = [name.strip() for name in table.need("trial_type")]
    used = [row for row, name in enumerate(names) if name.lower() not in ("", "n/a")]
    repairs = []
    if skipped := [line for row, line in enumerate(table.lines) if row not in set(used)]:
        repairs.append(
            repair(f"{table.name}: left out rows {listed(skipped, 10)}, which have no trial type.")
        )
    onsets, durations = table.numbers("onset", used), table.numbers("duration", used)
    if (durations < 0).any():
        row = used[int(np.argmax(durations < 0))]
        raise InputError(f"{table.name}, row {table.lines[row]}: the duration is negative.")
    late = onsets >= n_volumes * tr
    if late.sum() > len(late) / 2:
        first = int(np.argmax(late))
        raise InputError(
            f"{table.name}, row {table.lines[used[first]]}: onset {onsets[first]:g} is past the "
            f"run's end ({n_volumes * tr:g} s). Are the onsets in milliseconds?"
        )
    starts, stops = (
        np.ceil((t + shift) / tr - 1e-6).astype(int) for t in (onsets, onsets + durations)
    )
    brief = stops <= starts
    starts[brief] = np.floor((onsets + durations / 2 + shift)[brief] / tr + 0.5)
    stops[brief] = starts[brief] + 1
    if outside := int(np.sum((starts >= n_volumes) | (stops <= 0))):
        repairs.append(
            repair(f"{table.name}: left out {outside} events that fall outside the run.")
        )
    rows = np.full(n_volumes, -1)
    clash = np.zeros(n_volumes, bool)
    for row, start, stop in zip(used, starts.clip(min=0), stops.clip(min=0), strict=True):
        for other in np.unique(rows[start:stop]):
            if other >= 0 and names[other] != names[row]:
                clash[start:stop] |= rows[start:stop] == other
                if overlap == "unlabelled":
                    continue
                raise InputError(
                    f"{table.name}, rows {table.lines[other]} and {table.lines[row]}: "
                    f"{names[other]!r} and {names[row]!r} overlap, and a volume has one label."
                )
        rows[start:stop] = row
    rows[clash] = -1
    columns = {
        "items" if c == table.find(ITEM_COLUMNS) else c: np.array(v)[used]
        for c, v in table.columns.items()
        if c not in EVENT_COLUMNS
    }
    events = Events(np.full(len(used), run), onsets, durations, np.array(names)[used], columns)
    return Labelled(rows, [names[row] if row >= 0 else None for row in rows], repairs, events)


def join_blocks(blocks: Array, codes: Array, runs: Array, tr: float) -> Array:
    """Join stretches of one condition that only a brief rest divides."""
    inside = np.flatnonzero(blocks >= 0)
    same = (np.diff(codes[inside]) == 0) & (np.diff(runs[inside]) == 0)
    near = (np.diff(inside) - 1) * tr < BLOCK_GAP_SECONDS
    joined = np.full(len(blocks), -1)
    joined[inside] = np.cumsum(np.r_[False, ~(same & near)])
    return joined

"""The timing of a subject's stimuli, for operations that need more than a label per volume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array, sealed


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """One entry for each event, sorted by run and onset.

    Attributes
    ----------
    runs : int array
        Values of the subject's ``"runs"`` selector.
    onsets, durations : float array
        Seconds from the start of the run's first volume, as given: never shifted. Where a
        sidecar has a ``StartTime``, they count from then.
    conditions : str array
    columns : mapping from name to str array
        The tables' other columns; ``"items"`` is the stimulus, if known. Empty text is missing.
    """

    runs: Array
    onsets: Array
    durations: Array
    conditions: Array
    columns: Mapping[str, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        kinds = {"runs": np.int64, "onsets": float, "durations": float, "conditions": str}
        for name, kind in kinds.items():
            object.__setattr__(self, name, sealed(np.array(getattr(self, name), kind)))
        columns = {name: sealed(np.array(values, str)) for name, values in self.columns.items()}
        object.__setattr__(self, "columns", columns)
        arrays = (self.runs, self.durations, self.conditions, *columns.values())
        if any(array.shape != (self.onsets.size,) for array in arrays):
            raise InputError("Events need a run, onset, duration and condition for each event.")
        if not np.isfinite(self.onsets + self.durations).all() or (self.durations < 0).any():
            raise InputError("Events need finite onsets, and durations of 0 or more.")

    def __len__(self) -> int:
        return len(self.onsets)

    def take(self, rows: Array) -> Events:
        """Return the events at these positions, or where a bool for each is true."""
        return Events(
            self.runs[rows],
            self.onsets[rows],
            self.durations[rows],
            self.conditions[rows],
            {name: values[rows] for name, values in self.columns.items()},
        )

    def __repr__(self) -> str:
        return f"{len(self)} events of {len(set(self.conditions.tolist()))} conditions"


def join_events(parts: Sequence[Events]) -> Events:
    """Return the events of all parts, sorted. A column that a part lacks is empty there."""
    runs = np.concatenate([part.runs for part in parts])
    order = np.lexsort((np.concatenate([part.onsets for part in parts]), runs))

    def joined(arrays: list[Array]) -> Array:
        return np.asarray(np.concatenate(arrays)[order])

    return Events(
        joined([runs]),
        joined([part.onsets for part in parts]),
        joined([part.durations for part in parts]),
        joined([part.conditions for part in parts]),
        {
            name: joined([part.columns.get(name, np.full(len(part), "")) for part in parts])
            for name in dict.fromkeys(name for part in parts for name in part.columns)
        },
    )

"""The timing of a subject's stimuli, for operations that need more than a label per volume."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from mvpa.subject.objects import Array


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """One entry for each event, sorted by run and onset.

    Attributes
    ----------
    runs : int array
        Values of the subject's ``"runs"`` selector.
    onsets, durations : float array
        Seconds from the start of the run's first volume, as given: never shifted.
    conditions : str array
    columns : mapping from name to str array
        The tables' other columns; ``"items"`` is the stimulus, if known. Empty text is missing.
    """

    runs: Array
    onsets: Array
    durations: Array
    conditions: Array
    columns: Mapping[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.onsets)

    def __repr__(self) -> str:
        return f"{len(self)} events of {len(set(self.conditions.tolist()))} conditions"

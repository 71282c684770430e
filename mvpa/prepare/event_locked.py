"""Check the timing of a study by its event-locked response."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mvpa.prepare.haemodynamics import events_of
from mvpa.prepare.runs import detrend_runs, uncensored, zscore_runs
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError
from mvpa.subject.objects import Array
from mvpa.subject.subject import Subject, pattern_of


@dataclass(frozen=True, eq=False, repr=False)
class EventLocked:
    """The response around the events' onsets, as they were given.

    Attributes
    ----------
    times : array
        Seconds from the onset.
    mean, sem : array
        The mean over voxels and events, in SDs of the detrended signal, and its standard error.
    distinctness : array
        The F ratio between conditions, pooled over voxels: about 1 where they do not differ.
    duration : float
        The events' median duration, in seconds.
    """

    times: Array
    mean: Array
    sem: Array
    distinctness: Array
    duration: float
    created: Created
    history: tuple[str, ...]

    @property
    def rise(self) -> float:
        """When the mean response, on its way to its peak, is halfway up; NaN if it is not clear."""
        peak = int(np.argmax(self.mean))
        trough = int(np.argmin(self.mean[: peak + 1]))
        if self.mean[peak] - self.mean[trough] <= 4 * np.hypot(self.sem[peak], self.sem[trough]):
            return float("nan")
        half = (self.mean[peak] + self.mean[trough]) / 2
        after = trough + int(np.argmax(self.mean[trough:] >= half))
        return float(
            np.interp(half, self.mean[after - 1 : after + 1], self.times[after - 1 : after + 1])
        )

    def to_frame(self) -> Any:
        """Return a pandas table with a row for each time."""
        import pandas

        names = ("times", "mean", "sem", "distinctness")
        return pandas.DataFrame({name: getattr(self, name) for name in names})

    def __repr__(self) -> str:
        if np.isnan(self.rise):
            return "The mean response has no clear rise. Try a mask of responsive voxels."
        return (
            f"The mean response is halfway up at {self.rise:.1f} s from the onset. True onsets "
            "give about 3 to 6 s; a rise near or before 0 s means that they are already shifted."
        )


def event_locked(
    subj: Subject,
    window: tuple[float, float] = (-10.0, 25.0),
    *,
    mask: Any = None,
    pattern: str | None = None,
    regressors: str | None = None,
) -> EventLocked:
    """Average the signal around each onset, to see whether the onsets are already shifted.

    It never chooses the shift: picking the one that decodes best would be peeking. Plot the
    result with `mvpa.plot.timing`.

    Parameters
    ----------
    subj : Subject
        Its events are used without `load_subject`'s shift. With labels, the blocks' starts are.
    window : (float, float)
        Seconds from the onset.
    mask : name, path, image or Mask, optional
        Narrows the pattern to a region.
    pattern, regressors : str, optional
        Which objects, if there are several.
    """
    events, name, tr = events_of(subj, regressors, "event_locked")
    if np.shape(window) != (2,):
        raise InputError(f"window is a start and an end in seconds, as (-10, 25); not {window!r}.")
    alone = Subject({"pattern": pattern_of(subj, pattern, mask)}, selectors=subj.selectors)
    data = zscore_runs(detrend_runs(alone)).patterns["pattern"].data
    lags = np.arange(np.ceil(window[0] / tr), np.floor(window[1] / tr) + 1).astype(int)
    wanted = np.flatnonzero(np.isin(events.conditions, subj.regressors[name].names))
    codes = np.unique(events.conditions[wanted], return_inverse=True)[1]
    by_run, usable = np.argsort(subj.runs, kind="stable"), uncensored(subj)
    starts, ends = (
        np.searchsorted(subj.runs[by_run], events.runs[wanted], side) for side in ("left", "right")
    )
    onsets, rows = starts + np.rint(events.onsets[wanted] / tr).astype(int), []
    for lag in lags:
        samples = by_run.take(onsets + lag, mode="clip")
        found = (starts <= onsets + lag) & (onsets + lag < ends) & usable[samples]
        if found.sum() > 2:
            rows.append((lag * tr, *_summary(data[samples[found]], codes[found])))
    if len(rows) < 2:
        raise InputError(f"The window {window} s holds too few volumes of too few events.")
    created = record("event_locked", window=window, mask=mask)
    times, mean, sem, distinctness = np.array(rows).T
    duration = float(np.median(events.durations[wanted]))
    return EventLocked(
        times, mean, sem, distinctness, duration, created, (*subj.history, str(created))
    )


def _summary(values: Array, conditions: Array) -> tuple[float, float, float]:
    """Return the mean of events × voxels, its standard error, and the pooled F ratio."""
    n, means = len(values), values.mean(axis=1)
    member = np.unique(conditions)[:, None] == conditions
    k, sums = len(member), (member.astype(values.dtype) @ values).astype(np.float64)
    explained = np.sum(np.einsum("ij,ij->i", sums, sums) / member.sum(axis=1))
    between = explained - np.sum(sums.sum(axis=0) ** 2) / n
    residual = np.vecdot(values, values).sum(dtype=np.float64) - explained
    ratio = between / (k - 1) / (residual / (n - k)) if 1 < k < n and residual > 0 else np.nan
    return float(means.mean()), float(means.std(ddof=1) / np.sqrt(n)), float(ratio)

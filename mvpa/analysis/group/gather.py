"""Line up the scores of a group, voxel by voxel or region by region."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.analysis.group.scores import SubjectScores, in_order_of, read_subjects
from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, listed, warn
from mvpa.subject.images import Grid, as_mask, to_grid
from mvpa.subject.objects import Array, Mask, as_floats

#: Leaving out more than this share of the voxels that some subject has calls for a warning.
_MOST_LOST = 0.25
_MOST_INHERITED = 5


@dataclass(frozen=True, eq=False)
class Group:
    """The tests that every subject has a score for.

    Attributes
    ----------
    columns : int array, subjects × tests
        Where each test is among each subject's own scores.
    scores, baseline : float64 array, subjects × tests
        The baseline is the paired scores, if there are any.
    """

    subjects: list[SubjectScores]
    columns: Array
    scores: Array
    baseline: Array | None
    mask: Mask | None
    names: tuple[str, ...] | None
    perfmet: str | None
    greater_is_better: bool
    peeked: bool
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    histories: tuple[tuple[str, ...], ...]

    def chances(self, chance: Any) -> Array:
        """Return each subject's chance level, as subjects × 1."""
        n = len(self.subjects)
        levels = [subject.chance for subject in self.subjects] if chance is None else chance
        if chance is None and None in levels:
            raise InputError(
                "These scores carry no chance level. Give chance=, such as 0.5 for the accuracy "
                "of two classes, or 0 for correlations and differences."
            )
        levels = as_floats(levels, "chance").astype(np.float64)
        if levels.shape not in ((), (n,)) or not np.isfinite(levels).all():
            raise InputError(f"chance must be one number, or one for each of {n} subjects.")
        size, highest = np.median(np.abs(self.scores)), levels.max()
        mixed = 0 < highest < 1 < size or size <= 1 < highest / 2
        if mixed and chance is not None and self.greater_is_better:
            raise InputError(
                f"chance is {highest:g}, but a typical score is {size:.3g}. Is one a percentage "
                "and the other a fraction? Give both in the same unit."
            )
        return np.broadcast_to(levels, n)[:, None]

    def described(self, created: Created) -> dict[str, Any]:
        """Return the fields that all group results share."""
        return {
            "subject_scores": self.scores if self.baseline is None else self.scores - self.baseline,
            "mask": self.mask,
            "names": self.names,
            "perfmet": self.perfmet,
            "greater_is_better": self.greater_is_better,
            "peeked": self.peeked,
            "created": created,
            "history": (str(created), *self.notes),
            "subject_histories": self.histories,
        }


def gather(
    given: Any,
    *,
    minus: Any = None,
    perfmet: str | None = None,
    greater_is_better: bool | None = None,
    mask: Any = None,
) -> Group:
    """Check a group's results, and keep the tests at which every subject has a finite score."""
    subjects, notes = read_subjects(given, perfmet)
    n, everyone = len(subjects), subjects
    if n < 2:
        raise InputError(f"A group needs two subjects or more, not {n}.")
    if minus is not None:
        paired, repairs = read_subjects(in_order_of(given, minus, "minus"), perfmet)
        if len(paired) != n:
            raise InputError(f"There are {n} subjects, but minus has {len(paired)}. Pair them up.")
        everyone, notes = subjects + paired, notes + repairs
    perfmets = sorted({subject.perfmet for subject in everyone if subject.perfmet})
    if len(perfmets) > 1:
        raise InputError(f"The subjects were scored differently: {listed(perfmets)}.")
    ways = {subject.greater_is_better for subject in everyone} | {greater_is_better}
    if ways >= {True, False}:
        raise InputError(f"greater_is_better contradicts the perfmet {listed(perfmets)}.")
    if mask is not None and all(s.mask is None and s.names is None for s in everyone):
        everyone = _placed(everyone, as_mask(mask))
    if len({(s.mask is None, s.names is None) for s in everyone}) > 1:
        raise InputError("The subjects' results must be all maps, all regions or all numbers.")
    place, names, columns = _columns(everyone, mask)
    # The column -1 reads the NaN that is appended.
    scores = np.array(
        [np.append(s.scores, np.nan)[c] for s, c in zip(everyone, columns, strict=True)], np.float64
    )
    known = np.isfinite(scores)
    shared, warnings = np.asarray(known.all(axis=0)), []
    if place is None and names is None and not shared.all():
        subject, test = np.argwhere(~known)[0]
        raise InputError(f"Subject {subject % n} has no finite score in column {test}.")
    if not shared.any():
        raise InputError(
            "No voxel or region has a score in every subject. Are the maps in one space, and "
            f"the regions named alike? The subjects have {listed(known.sum(axis=1))} scores."
        )
    if names is not None and not shared.all():
        lost = [name for name, kept in zip(names, shared, strict=True) if not kept]
        warnings.append(warn(f"Left out, since some subject has no score there: {listed(lost)}."))
        names = tuple(name for name in names if name not in lost)
    if place is not None:
        anywhere, place = int(known.any(axis=0).sum()), place.narrowed(shared)
        note = f"Tested the {place.n_voxels} of {anywhere} voxels that every subject has."
        notes.append(note)
        if place.n_voxels < (1 - _MOST_LOST) * anywhere:
            fewest = int(known.sum(axis=1).argmin()) % n
            warnings.append(warn(f"{note} Subject {fewest} has the fewest."))
    inherited = list(dict.fromkeys(w for subject in everyone for w in subject.warnings))
    warnings += [f"Of some subject: {warning}" for warning in inherited[:_MOST_INHERITED]]
    if len(inherited) > _MOST_INHERITED:
        warnings.append("The subjects' own results hold further warnings.")
    scores = scores[:, shared]
    if minus is not None and (gaps := _chance_gaps(subjects, everyone[n:])).any():
        scores[n:] += gaps[:, None]
        differ = "The paired analyses have different chance levels"
        warnings.append(warn(f"{differ}, so each score was taken relative to its own."))
    return Group(
        subjects,
        columns[:n, shared],
        scores[:n],
        None if minus is None else scores[n:],
        place,
        names,
        perfmets[0] if perfmets else None,
        False not in ways,
        any(subject.peeked for subject in everyone),
        tuple(notes),
        tuple(warnings),
        tuple(subject.history for subject in everyone),
    )


def _chance_gaps(first: list[SubjectScores], second: list[SubjectScores]) -> Array:
    """Return how far each subject's two scores would differ on noise; 0 where that is unknown."""
    levels = np.array([[subject.chance for subject in side] for side in (first, second)], float)
    return np.asarray(np.nan_to_num(levels[0] - levels[1]).round(12))


def _placed(subjects: list[SubjectScores], mask: Mask) -> list[SubjectScores]:
    if wrong := [len(s.scores) for s in subjects if len(s.scores) != mask.n_voxels]:
        raise InputError(f"The mask has {mask.n_voxels} voxels, but a subject has {wrong[0]}.")
    return [replace(subject, mask=mask) for subject in subjects]


def _columns(
    subjects: list[SubjectScores], region: Any
) -> tuple[Mask | None, tuple[str, ...] | None, Array]:
    """Return the tests that any subject has, and their positions in each subject; -1 for none."""
    first = subjects[0]
    if first.mask is not None:
        grid = Grid.of(first.mask)
        volumes = []
        for number, subject in enumerate(subjects):
            assert subject.mask is not None
            volume = np.full(subject.mask.data.shape, -1, dtype=np.int32)
            volume[subject.mask.data] = np.arange(len(subject.scores))
            volumes.append(to_grid(volume, subject.mask.affine, grid, f"Map {number}"))
        inside = np.any([volume >= 0 for volume in volumes], axis=0)
        if region is not None:
            inside &= as_mask(region, grid).data
        return Mask(inside, grid.affine), None, np.array([volume[inside] for volume in volumes])
    if region is not None:
        raise InputError("mask= narrows maps, but these results are not maps.")
    if first.names is not None:
        places = [{name: i for i, name in enumerate(s.names or ())} for s in subjects]
        if any(len(place) != len(s.scores) for place, s in zip(places, subjects, strict=True)):
            raise InputError(f"The columns need different names, not {listed(first.names)}.")
        names = tuple(dict.fromkeys(name for place in places for name in place))
        return None, names, np.array([[place.get(name, -1) for name in names] for place in places])
    lengths = [len(subject.scores) for subject in subjects]
    if len(set(lengths)) > 1:
        raise InputError(f"The subjects have different numbers of scores: {listed(lengths)}.")
    return None, None, np.tile(np.arange(lengths[0]), (len(subjects), 1))

"""Load one person's study from files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.io.events import EVENT_COLUMNS, ITEM_COLUMNS, join_blocks, label_volumes
from mvpa.io.paths import expand, pair
from mvpa.io.tables import read_table
from mvpa.io.timing import repetition_time
from mvpa.io.volumes import count_volumes, read_masked
from mvpa.subject.blocks import stretches
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError
from mvpa.subject.events import join_events
from mvpa.subject.images import Grid, as_mask, image_name, open_image
from mvpa.subject.labels import as_categories, as_selector
from mvpa.subject.objects import Array, Mask, Pattern, Selector
from mvpa.subject.subject import Subject
from mvpa.subject.usable import drop_unusable

_LABEL_COLUMNS = ("labels", "label", "condition", "conditions", "trial_type", "targets", "target")
_DESIGN_COLUMNS = {
    "runs": ("runs", "run", "chunks", "chunk"),
    "blocks": ("blocks", "block"),
    "items": ITEM_COLUMNS,
}


def load_subject(
    images: Any,
    *,
    mask: Any = None,
    events: Any = None,
    labels: Any = None,
    shift: float | None = None,
    tr: float | None = None,
    rest: object = "rest",
    overlap: str | None = None,
) -> Subject:
    """Load images, with their events or labels.

    Voxels that are constant, or hold NaN or infinity, are dropped and reported.

    Parameters
    ----------
    images : path, glob, image, or a list of them
        A 4-D image for each run, or a series of 3-D images. Globs are put in numeric order.
    mask : path, image or Mask, optional
        By default every voxel.
    events : path, glob, DataFrame, or a list of them, optional
        A BIDS events table for each run.
    labels : sequence or path, optional
        A category for each volume, or a table of them with a run column.
    shift : float
        Seconds by which events are moved later, for the haemodynamic lag. Required with
        `events`: about 5 for true onsets, and 0 for onsets that are already shifted.
    tr : float, optional
        Seconds between volumes; by default from the sidecar or the header.
    rest : label or None
        The label of volumes that classification leaves out. None makes rest a condition.
    """
    if events is not None and labels is not None:
        raise InputError("Give either events or labels, not both.")
    if events is not None and shift is None:
        raise InputError(
            "events needs shift=, the haemodynamic lag in seconds: about 5 if the onsets are "
            "those of the stimuli, and 0 if they are already shifted."
        )
    if events is None and shift:
        raise InputError("shift applies to events. To move labels, use mvpa.shift_regressors.")
    created = record(
        "load_subject", images=images, mask=mask, events=events, labels=labels, shift=shift, tr=tr
    )
    opened = [open_image(image) for image in expand(images, "images")]
    lengths = [count_volumes(image) for image in opened]
    runs = np.repeat(np.arange(len(opened)) * (max(lengths) > 1), lengths)
    grid = Grid(opened[0].shape[:3], opened[0].affine)
    if mask is None:
        place = Mask(np.ones(grid.shape, dtype=bool), grid.affine, created=created)
    else:
        masks = expand(mask, "mask")
        if len(masks) > 1:
            raise InputError(f"mask matches {len(masks)} files. Give one.")
        place = as_mask(masks[0], grid)
    design = Subject(selectors={"runs": Selector(runs, created=created)}, tr=tr)
    if events is not None:
        assert shift is not None
        design = _with_events(
            design, opened, expand(events, "events"), shift, rest, overlap, created
        )
    elif labels is not None:
        design = _with_labels(design, opened, labels, rest, created)
    pattern, repairs = drop_unusable(Pattern(read_masked(opened, place), place, created=created))
    assert pattern.mask is not None
    history = (str(created), *design.history, *repairs)
    return replace(
        design, patterns={"pattern": pattern}, masks={"mask": pattern.mask}, history=history
    )


def _with_events(
    design: Subject,
    images: Sequence[Any],
    given: list[Any],
    shift: float,
    rest: object,
    overlap: str | None,
    created: Created,
) -> Subject:
    runs = design.runs
    tr, notes = repetition_time(images, design.tr)
    firsts = images if runs.any() else images[:1]
    labels: list[str] = []
    timed = []
    items: list[str | None] = []
    for run, (image, source) in enumerate(
        zip(firsts, [given[i] for i in pair(firsts, given, "events")], strict=True)
    ):
        table = read_table(source, EVENT_COLUMNS)
        labelled = label_volumes(table, int(np.sum(runs == run)), tr, shift, run, overlap)
        timed.append(labelled.events)
        notes += [f"Run {run}: {image_name(image)} with {table.name}.", *labelled.repairs]
        labels += [label or ("rest" if rest is None else str(rest)) for label in labelled.labels]
        column = table.find(ITEM_COLUMNS)
        items += [table.columns[column][r] if column and r >= 0 else None for r in labelled.rows]
    conditions, repairs = as_categories(labels, rest, created)
    codes: Array = conditions.codes
    selectors = dict(design.selectors)
    blocks = join_blocks(stretches(runs, codes), codes, runs, tr)
    selectors["blocks"] = Selector(blocks, from_events=True, created=created)
    if any(items):
        selectors["items"] = as_selector(items, "items", created, from_events=True)
    return Subject(
        {}, {"conditions": conditions}, selectors, {}, (*notes, *repairs), tr, join_events(timed)
    )


def _with_labels(
    design: Subject, images: Sequence[Any], labels: Any, rest: object, created: Created
) -> Subject:
    selectors, name = dict(design.selectors), "labels"
    if isinstance(labels, str | os.PathLike) or hasattr(labels, "columns"):
        known = [*_LABEL_COLUMNS, *(c for columns in _DESIGN_COLUMNS.values() for c in columns)]
        table = read_table(expand(labels, "labels")[0], known)
        name, labels = table.name, table.need(table.find([*_LABEL_COLUMNS, "0"]) or "labels")
        for selector, columns in _DESIGN_COLUMNS.items():
            if column := table.find([*columns, *["1"] * (selector == "runs")]):
                selectors[selector] = as_selector(table.columns[column], column, created)
    if len(labels) != design.n_samples:
        raise InputError(
            f"{name} has {len(labels)} labels, but there are {design.n_samples} volumes in "
            f"{image_name(images[0])}{f' and {len(images) - 1} more' * (len(images) > 1)}."
        )
    conditions, repairs = as_categories(labels, rest, created)
    return Subject({}, {"conditions": conditions}, selectors, {}, tuple(repairs), design.tr)

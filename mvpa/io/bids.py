"""Load a subject of a BIDS data set, raw or preprocessed by fMRIPrep."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mvpa.io.bids_files import (
    NATIVE,
    choose_images,
    companion,
    entity_values,
    events_file,
    find_folders,
    find_images,
    for_all,
    in_order,
    spelt_entity,
    subject_label,
)
from mvpa.io.event_files import EventOptions, read_events
from mvpa.io.load import DEFAULTS, Plan
from mvpa.io.masks import mask_intersection
from mvpa.io.paths import PerRun
from mvpa.io.volumes import count_volumes
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option, inform, listed
from mvpa.subject.labels import as_selector
from mvpa.subject.subject import Subject


def load_bids(
    root: str | os.PathLike[str],
    subject: str | int,
    task: str | None = None,
    *,
    session: Any = None,
    run: Any = None,
    space: str | None = None,
    derivatives: str | os.PathLike[str] | bool | None = None,
    entities: Mapping[str, Any] | None = None,
    confounds: Any = None,
    **options: Any,
) -> Subject:
    """Load one task of one person, with its events, TR, confounds and censored volumes.

    Parameters
    ----------
    root : path
        The raw data set, or fMRIPrep's folder within its ``derivatives``.
    subject : str or int
        With or without ``sub-``.
    task, space : str, optional
        Needed where there are several. ``space="native"`` means the images that name none.
    session, run : label or list of labels, optional
        By default all. Sessions become the selector ``"sessions"``.
    derivatives : path or bool, optional
        fMRIPrep's folder, or False for the raw images. By default the preprocessed images are
        used if `root` has any.
    entities : dict, optional
        Further parts of the file names to match, as ``{"res": 2}``. None matches its absence.
    confounds : str, sequence or False, optional
        Columns of fMRIPrep's confounds, as in `load_confounds`; by default its motion. They are
        kept as the regressors ``"confounds"``, and loading does not remove them. False ignores
        the tables, and so censors nothing.
    **options
        As in `load_subject`: `shift` (required), `mask`, `max_fd`, `trial_type`, `overlap` and
        the rest. The mask is by default what fMRIPrep's brain masks share. ``events=False``
        loads a task that has none.
    """
    given = {name: value for name, value in locals().items() if name != "options"}
    return _plan(options, **given).load()


def plan_bids(
    root: str | os.PathLike[str], subject: str | int, task: str | None = None, **options: Any
) -> Plan:
    """Check a subject's files as `load_bids` does, without reading the images' voxels.

    It takes the same arguments. The plan's `design` is the subject without its pattern, and its
    `load()` reads that. Faults within the voxels, such as an empty volume or a gzipped file cut
    short, show only then.
    """
    own = {name: options.pop(name, None) for name in load_bids.__kwdefaults__ or ()}
    return _plan(options, root=root, subject=subject, task=task, **own)


@dataclass(frozen=True)
class BidsContents:
    """What a BIDS data set holds.

    Attributes
    ----------
    subjects, sessions, tasks : tuple of str
        Labels, without ``sub-`` and the like.
    spaces : tuple of str
        Of the preprocessed images; empty if there are none.
    conditions : dict from task to tuple of str
    columns : dict from task to tuple of str
        The events' other columns.
    problems : tuple of str
        Why events could not be read; the first reason for each task.
    """

    subjects: tuple[str, ...]
    sessions: tuple[str, ...]
    tasks: tuple[str, ...]
    spaces: tuple[str, ...]
    conditions: dict[str, tuple[str, ...]]
    columns: dict[str, tuple[str, ...]]
    problems: tuple[str, ...]

    def __str__(self) -> str:
        kinds = ("subjects", "sessions", "tasks", "spaces")
        lines = [f"{kind}: {listed(getattr(self, kind))}" for kind in kinds]
        lines += [f"conditions of {task}: {listed(c)}" for task, c in self.conditions.items()]
        return "\n".join([*lines, *self.problems])


def describe_bids(
    root: str | os.PathLike[str],
    *,
    derivatives: str | os.PathLike[str] | bool | None = None,
    trial_type: str | None = None,
) -> BidsContents:
    """List a data set's subjects, sessions, tasks, spaces and conditions, opening no image.

    Parameters
    ----------
    root, derivatives : as in `load_bids`
    trial_type : str, optional
        The events' column of conditions, if it is not ``trial_type``.
    """
    raw, prepared = find_folders(root, derivatives)
    images = find_images(prepared or raw, "*", prepared is not None)
    conditions, columns, problems = {}, {}, dict[str, str]()
    for task in entity_values(images, "task"):
        own = [image for image in images if spelt_entity(image, "task") == task]
        files = {events_file(image, raw, prepared) for image in own} - {None}
        names, others = set[str](), set[str]()
        for file in sorted(files, key=str):
            try:
                for run in read_events(file, EventOptions(trial_type, duration=0))[0]:
                    names.update(run.events.conditions.tolist())
                    others.update(run.events.columns)
            except InputError as error:
                problems.setdefault(task, str(error))
        conditions[task], columns[task] = in_order(names), in_order(others)
    return BidsContents(
        entity_values(images, "sub"),
        entity_values(images, "ses"),
        entity_values(images, "task"),
        in_order(spelt_entity(image, "space") or NATIVE for image in images) if prepared else (),
        conditions,
        columns,
        tuple(problems.values()),
    )


def _plan(options: dict[str, Any], **own: Any) -> Plan:
    for name in options:
        check_option("keyword of load_bids", name, [*own, *DEFAULTS])
    created = record("load_bids", **own, **options)
    raw, prepared = find_folders(own["root"], own["derivatives"])
    label = subject_label(prepared or raw, own["subject"])
    where = str((prepared or raw) / f"sub-{label}")
    if not (images := find_images(prepared or raw, label, prepared is not None)):
        raise InputError(f"{where} has no func/*_bold.nii or .nii.gz images.")
    asked = {"task": own["task"], "ses": own["session"], "run": own["run"], "space": own["space"]}
    wanted = {
        k: None if (k, v) == ("space", NATIVE) else v for k, v in asked.items() if v is not None
    }
    images = choose_images(images, {**wanted, **(own["entities"] or {})}, where)
    given = {"images": images, **options}
    if given.get("events") is False:
        given["events"] = None
    elif all(given.get(name) is None for name in ("events", "labels", "regressors")):
        found = [events_file(image, raw, prepared) for image in images]
        remedy = "Add it, leave the run out with run=, or pass events=False."
        given["events"] = PerRun(for_all(images, found, f"events.tsv in {raw}", remedy))
    tables = [companion(i, "confounds_timeseries.tsv", "confounds_regressors.tsv") for i in images]
    if own["confounds"] is not False and (any(tables) or own["confounds"] or options.get("max_fd")):
        remedy = "fMRIPrep writes one; pass confounds=False to do without."
        given["confounds"] = for_all(images, tables, "confounds table", remedy)
        if own["confounds"] not in (None, True):
            given["confound_columns"] = own["confounds"]
    masks = [companion(i, "brain_mask.nii.gz", "brain_mask.nii", same_space=True) for i in images]
    if given.get("mask") is None and any(masks):
        given["mask"] = mask_intersection(for_all(images, masks, "brain mask", "Give mask=."))
    plan = Plan.of(created, given)
    kind = f"preprocessed images in {prepared}" if prepared else "raw images"
    design = replace(plan.design, history=(*plan.design.history, inform(f"Used the {kind}.")))
    if any(sessions := [spelt_entity(image, "ses") or "" for image in images]):
        values = np.repeat(sessions, [count_volumes(image) for image in plan.images])
        selectors = {**design.selectors, "sessions": as_selector(values, "sessions", created)}
        design = replace(design, selectors=selectors)
    return replace(plan, design=design)

"""Load a subject of a BIDS data set, raw or preprocessed by fMRIPrep."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mvpa.io.entities import entities as entities_of
from mvpa.io.entities import entity_value, inherited
from mvpa.io.event_files import EventOptions, read_events
from mvpa.io.load import DEFAULTS, Plan
from mvpa.io.masks import mask_intersection
from mvpa.io.paths import RECORDING, PerRun
from mvpa.io.volumes import count_volumes
from mvpa.subject.created import record
from mvpa.subject.errors import InputError, check_option, inform, listed
from mvpa.subject.labels import as_selector, natural_order
from mvpa.subject.subject import Subject

#: Stands for the space of images whose names give none.
NATIVE = "native"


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
    raw, prepared = _folders(root, derivatives)
    images = _images(prepared or raw, "*", prepared is not None)
    conditions, columns, problems = {}, {}, dict[str, str]()
    for task in _values(images, "task"):
        own = [image for image in images if _label(image, "task") == task]
        files = {_events_file(image, raw, prepared) for image in own} - {None}
        names, others = set[str](), set[str]()
        for file in sorted(files, key=str):
            try:
                for run in read_events(file, EventOptions(trial_type, duration=0))[0]:
                    names.update(run.events.conditions.tolist())
                    others.update(run.events.columns)
            except InputError as error:
                problems.setdefault(task, str(error))
        conditions[task], columns[task] = _ordered(names), _ordered(others)
    return BidsContents(
        _values(images, "sub"),
        _values(images, "ses"),
        _values(images, "task"),
        _ordered(_label(image, "space") or NATIVE for image in images) if prepared else (),
        conditions,
        columns,
        tuple(problems.values()),
    )


def _ordered(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(names), key=natural_order))


def _label(path: Path, key: str) -> str | None:
    """Return an entity's value as the name spells it."""
    return next((p[len(key) + 1 :] for p in path.name.split("_") if p.startswith(f"{key}-")), None)


def _values(paths: Iterable[Path], key: str) -> tuple[str, ...]:
    return _ordered(label for path in paths if (label := _label(path, key)))


def _images(folder: Path, subject: str, prepared: bool) -> list[Path]:
    found = [
        path
        for level in ("", "ses-*/")
        for path in folder.glob(f"sub-{subject}/{level}func/sub-*_bold.nii*")
        if path.name.endswith((".nii", ".nii.gz"))
        if not prepared or "desc" in entities_of(path)
    ]
    return sorted(found, key=lambda path: natural_order(str(path)))


def _folders(root: Any, derivatives: Any) -> tuple[Path, Path | None]:
    """Return the raw data set and fMRIPrep's folder, if that is to be used."""
    raw = Path(root).expanduser().absolute()
    if not raw.is_dir():
        raise InputError(f"{raw}: there is no such folder.")

    def preprocessed(folder: Path) -> bool:
        levels = ("", "ses-*/")
        return any(any(folder.glob(f"sub-*/{n}func/*desc-preproc_bold.nii*")) for n in levels)

    if isinstance(derivatives, str | os.PathLike):
        places = [
            Path(derivatives).expanduser(),
            raw / derivatives,
            raw / "derivatives" / derivatives,
        ]
        if not (found := [place.absolute() for place in places if preprocessed(place)]):
            raise InputError(f"{derivatives} holds no images named *desc-preproc_bold.nii.gz.")
        return raw, found[0]
    if preprocessed(raw):
        above = [p.parent for p in list(raw.parents)[:2] if p.name == "derivatives"]
        source = next(p for p in (raw / "sourcedata" / "raw", *above, raw) if p.is_dir())
        return source, None if derivatives is False else raw
    places = [
        raw / "derivatives",
        *sorted(raw.glob("derivatives/*")),
        *raw.glob("derivatives/*/fmriprep"),
    ]
    found = [] if derivatives is False else [place for place in places if preprocessed(place)]
    if len(found) > 1:
        raise InputError(
            f"{raw} has preprocessed images in {listed(p.name for p in found)}. Name one with "
            "derivatives=, or pass derivatives=False for the raw images."
        )
    if not found and (derivatives or not any(raw.glob("sub-*"))):
        lacks = "preprocessed images under derivatives" if derivatives else "sub-* folders"
        raise InputError(f"{raw} has no {lacks}. Give the top folder of a BIDS data set.")
    return raw, found[0] if found else None


def _events_file(image: Path, raw: Path, prepared: Path | None) -> Path | None:
    twin = raw / image.relative_to(prepared) if prepared else image
    found = inherited(image, "events.tsv") or inherited(twin, "events.tsv")
    return found[-1] if found else None


def _narrowed(images: list[Path], key: str, wanted: Any, where: str) -> list[Path]:
    """Keep the images that have any of the wanted values of an entity; each must occur."""
    values = [entities_of(image).get(key) for image in images]
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    chosen = [
        None if w is None else entity_value(key, w) for w in (wanted if several else [wanted])
    ]
    if absent := [value for value in chosen if value not in values] or [None] * (not chosen):
        raise InputError(
            f"{where} has no {key} {listed(absent)}, only {listed(_values(images, key))}."
        )
    return [image for image, value in zip(images, values, strict=True) if value in chosen]


def _subject_label(folder: Path, subject: str | int) -> str:
    labels = _ordered(path.name[4:] for path in folder.glob("sub-*") if path.is_dir())
    label = str(subject).removeprefix("sub-")
    alike = [own for own in labels if entity_value("", own) == entity_value("", label)]
    label = alike[0] if len(alike) == 1 else label
    check_option(f"subject of {folder}", label, labels)
    return label


def _choose(images: list[Path], wanted: dict[str, Any], where: str) -> list[Path]:
    """Return one image of each recording that is wanted."""
    for key, value in wanted.items():
        images = _narrowed(images, key, value, where)
    if "desc" not in wanted and "preproc" in _values(images, "desc"):
        images = _narrowed(images, "desc", "preproc", where)
    named = [entities_of(image) for image in images]
    for key in dict.fromkeys(["task", "space", *(key for own in named for key in own)]):
        values = {own.get(key, NATIVE if key == "space" else None) for own in named}
        if len(values) > 1 and (key == "task" or key not in RECORDING):
            how = f"{key}=" if key in ("task", "space") else f"entities={{{key!r}: ...}}"
            raise InputError(
                f"{where} has images of {key} {listed(sorted(values, key=str))}. Choose one with "
                f"{how}." + " Join tasks with mvpa.concatenate." * (key == "task")
            )
    return images


def _companion(image: Path, *endings: str, same_space: bool = False) -> Path | None:
    """Return fMRIPrep's file of another kind for the same run."""
    own = entities_of(image)
    keys = [*RECORDING, *("rec", "space", "res", "cohort")[: 4 if same_space else 1]]
    for ending in endings:
        for file in sorted(image.parent.glob(f"sub-*{ending}")):
            if all(entities_of(file).get(key) == own.get(key) for key in keys):
                return file
    return None


def _for_all(images: list[Path], found: list[Path | None], what: str, remedy: str) -> list[Path]:
    if None in found:
        raise InputError(f"{images[found.index(None)].name} has no {what}. {remedy}")
    return [file for file in found if file]


def _plan(options: dict[str, Any], **own: Any) -> Plan:
    for name in options:
        check_option("keyword of load_bids", name, [*own, *DEFAULTS])
    created = record("load_bids", **own, **options)
    raw, prepared = _folders(own["root"], own["derivatives"])
    label = _subject_label(prepared or raw, own["subject"])
    where = str((prepared or raw) / f"sub-{label}")
    if not (images := _images(prepared or raw, label, prepared is not None)):
        raise InputError(f"{where} has no func/*_bold.nii or .nii.gz images.")
    asked = {"task": own["task"], "ses": own["session"], "run": own["run"], "space": own["space"]}
    wanted = {
        k: None if (k, v) == ("space", NATIVE) else v for k, v in asked.items() if v is not None
    }
    images = _choose(images, {**wanted, **(own["entities"] or {})}, where)
    given = {"images": images, **options}
    if given.get("events") is False:
        given["events"] = None
    elif all(given.get(name) is None for name in ("events", "labels", "regressors")):
        found = [_events_file(image, raw, prepared) for image in images]
        remedy = "Add it, leave the run out with run=, or pass events=False."
        given["events"] = PerRun(_for_all(images, found, f"events.tsv in {raw}", remedy))
    tables = [_companion(i, "confounds_timeseries.tsv", "confounds_regressors.tsv") for i in images]
    if own["confounds"] is not False and (any(tables) or own["confounds"] or options.get("max_fd")):
        remedy = "fMRIPrep writes one; pass confounds=False to do without."
        given["confounds"] = _for_all(images, tables, "confounds table", remedy)
        if own["confounds"] not in (None, True):
            given["confound_columns"] = own["confounds"]
    masks = [_companion(i, "brain_mask.nii.gz", "brain_mask.nii", same_space=True) for i in images]
    if given.get("mask") is None and any(masks):
        given["mask"] = mask_intersection(_for_all(images, masks, "brain mask", "Give mask=."))
    plan = Plan.of(created, given)
    kind = f"preprocessed images in {prepared}" if prepared else "raw images"
    design = replace(plan.design, history=(*plan.design.history, inform(f"Used the {kind}.")))
    if any(sessions := [_label(image, "ses") or "" for image in images]):
        values = np.repeat(sessions, [count_volumes(image) for image in plan.images])
        selectors = {**design.selectors, "sessions": as_selector(values, "sessions", created)}
        design = replace(design, selectors=selectors)
    return replace(plan, design=design)

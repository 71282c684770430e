"""Load one person's study from files."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

import numpy as np

from mvpa.io import assemble
from mvpa.io.event_files import EventOptions
from mvpa.io.labelling import OVERLAP_RULES, with_events
from mvpa.io.masks import one_mask, resampled
from mvpa.io.paths import check_distinct, expand_images
from mvpa.io.scans import Scans, events_of_runs, with_runs
from mvpa.io.timing import repetition_time
from mvpa.io.volumes import locate, read_pattern
from mvpa.subject.blocks import members
from mvpa.subject.created import Created, record
from mvpa.subject.errors import InputError, check_option, inform
from mvpa.subject.headers import file_name
from mvpa.subject.images import Grid, as_mask, open_images, read_volume, seen_by
from mvpa.subject.objects import Mask
from mvpa.subject.subject import Subject

#: A haemodynamic lag beyond this many seconds is a mistake of units.
MOST_SHIFT = 30.0


def load_subject(
    images: Any,
    *,
    mask: Any = None,
    events: Any = None,
    labels: Any = None,
    shift: float | None = None,
    tr: float | None = None,
    rest: object = "rest",
    trial_type: str | None = None,
    items: str | bool | None = None,
    duration: float | None = None,
    overlap: Literal["unlabelled", "latest", "earliest"] | None = None,
    label_column: str | int | None = None,
    case_sensitive: bool = False,
    runs: Any = None,
    regressors: Any = None,
    confounds: Any = None,
    confound_columns: Any = None,
    censor: Any = None,
    max_fd: float | None = None,
    resample_mask: bool = False,
    xform: Literal["sform", "qform"] | None = None,
) -> Subject:
    """Load images, with their events or labels.

    Every table is checked before a voxel is read. Voxels that are constant, or hold NaN or
    infinity, are dropped. The subject's history shows each repair, and how files were paired.

    Parameters
    ----------
    images : path, glob, image, or a list of them
        A 4-D image for each run, or a series of 3-D images. Globs are put in numeric order.
    mask : path, image or Mask, optional
        By default every voxel. For an atlas or a probability map, see `load_mask`.
    events : path, glob, DataFrame, a list of them, dict or Events, optional
        The stimuli's timing in each run; see `load_events`.
    labels : sequence, Regressors, DataFrame, path or glob, optional
        A category for each volume; or a table or MATLAB file of them, with the runs; or a
        table for each run.
    shift : float
        Seconds by which events are moved later, for the haemodynamic lag. Required with
        `events`: about 5 for true onsets, and 0 for onsets that are already shifted.
    tr : float, optional
        Seconds between volumes; by default from the sidecar or the header.
    rest : label or None
        The label of volumes that classification leaves out. None makes rest a condition.
    trial_type : str, optional
        The events' column of conditions, if it is not ``trial_type``.
    items : str or False, optional
        The column of stimuli; by default ``item``, ``items`` or ``stim_file``. False for none.
    duration : float, optional
        Seconds that every event lasts, whatever the files say.
    overlap : {"unlabelled", "latest", "earliest"}, optional
        The label of a volume that events of different conditions share. Without a rule that is
        an error. `Subject.events` keeps all of them for a GLM.
    label_column : str or int, optional
        The column or MATLAB variable of `labels`, where that is not plain.
    case_sensitive : bool
        Confirms that labels which differ only by case are different conditions.
    runs : sequence or path, optional
        Each volume's run, where the files are not the runs.
    regressors : array, Regressors, DataFrame, path or glob, optional
        Continuous values for each volume.
    confounds : array, Regressors, DataFrame, path or glob, optional
        Nuisance time series, kept as the regressors ``"confounds"``; loading does not remove
        them. Volumes that fMRIPrep found not to be in steady state are censored.
    confound_columns : str or sequence, optional
        Which confounds; see `load_confounds`.
    censor : bool array, path or glob, optional
        Volumes that no analysis may use: True in an array, 0 in an AFNI censor file, 1 in an
        outlier column of FSL or fMRIPrep.
    max_fd : float, optional
        Censor volumes whose framewise displacement in `confounds` exceeds these millimetres.
    resample_mask : bool
        Move a mask on another grid to that of the data, by nearest neighbour.
    xform : {"sform", "qform"}, optional
        Which places the voxels, where a NIfTI header has both and they disagree.
    """
    return Plan.of("load_subject", dict(locals())).load()


#: The keywords of `load_subject`, with their defaults.
DEFAULTS: Mapping[str, Any] = load_subject.__kwdefaults__ or {}


@dataclass(frozen=True)
class Plan:
    """A study whose headers, mask and tables have been read and checked, but not its voxels."""

    images: list[Any]
    mask: Mask
    design: Subject
    created: Created

    @classmethod
    def of(cls, call: str | Created, given: Mapping[str, Any]) -> Plan:
        """Check the arguments of `load_subject`, and assemble all but the pattern."""
        options = {**DEFAULTS, **given}
        _check_arguments(options)
        changed = {k: v for k, v in given.items() if k == "images" or v is not DEFAULTS[k]}
        created = record(call, **changed) if isinstance(call, str) else call
        sources = expand_images(options["images"], "images")
        check_distinct(sources, "images")
        images, notes = open_images(sources, options["xform"])
        scans, runs = with_runs(Scans.of(images), options["runs"], created)
        mask = _mask(images[0], options, created, notes)
        locate(images, mask)
        design = Subject(selectors={"runs": runs}, history=(str(created), *notes))
        return cls(images, mask, _design(design, scans, options, created), created)

    def load(self) -> Subject:
        """Read the voxels."""
        pattern, repairs, names = read_pattern(self.images, self.mask, self.created)
        assert pattern.mask is not None
        return replace(
            self.design,
            patterns={"pattern": pattern},
            masks={"mask": pattern.mask},
            history=(*self.design.history, *repairs),
            recordings={run: names[own[0]] for run, own in members(self.design.runs).items()},
        )


def _check_arguments(options: Mapping[str, Any]) -> None:
    shift, has_events = options["shift"], options["events"] is not None
    check_option("overlap", options["overlap"], OVERLAP_RULES)
    if has_events and options["labels"] is not None:
        raise InputError("Give either events or labels, not both.")
    if has_events and shift is None:
        raise InputError(
            "events needs shift=, the haemodynamic lag in seconds: about 5 if the onsets are "
            "those of the stimuli, and 0 if they are already shifted."
        )
    if not has_events and shift:
        raise InputError("shift applies to events. To move labels, use mvpa.shift_regressors.")
    if has_events and not (isinstance(shift, Real) and math.fabs(shift) <= MOST_SHIFT):
        raise InputError(f"shift must be seconds, at most {MOST_SHIFT:g}, not {shift!r}.")
    needs = dict.fromkeys(("trial_type", "duration", "overlap"), "events")
    needs |= {"label_column": "labels", "confound_columns": "confounds", "max_fd": "confounds"}
    for option, needed in needs.items():
        if options[option] is not None and options[needed] is None:
            raise InputError(f"{option} applies to {needed}, but none are given.")


def _mask(first: Any, options: Mapping[str, Any], created: Created, notes: list[str]) -> Mask:
    grid = Grid(first.shape[:3], first.affine)
    if options["mask"] is None:
        return Mask(np.ones(grid.shape, dtype=bool), grid.affine, created=created)
    source = one_mask(options["mask"])
    name = file_name(source, "The mask")
    if not isinstance(source, Mask | np.ndarray):
        (image,), repairs = open_images([source], options["xform"])
        notes += repairs
        source = as_mask(read_volume(image), Grid(image.shape[:3], image.affine), name)
        source = replace(source, seen=seen_by(image), created=record("mask", source=image))
    if options["resample_mask"] and isinstance(source, Mask):
        source = resampled(source, grid, name)
    mask = as_mask(source, grid, name)
    made = f" made by {mask.created}" * mask.created.function.startswith(("load_mask", "mask_"))
    moved = ", once moved to the data's grid" * options["resample_mask"]
    notes.append(inform(f"{name}{made} has {mask.n_voxels} voxels{moved}."))
    return mask


def _design(design: Subject, scans: Scans, options: Mapping[str, Any], created: Created) -> Subject:
    has_events, has_runs = options["events"] is not None, options["runs"] is not None
    tr, notes = options["tr"], list[str]()
    # A series of 3-D images without events is betas, which have no TR.
    if has_events or tr is not None or len(scans.images) < len(scans.runs):
        tr, notes = repetition_time(scans.firsts, tr, needed=has_events)
    design = replace(design, tr=tr, history=(*design.history, *notes))
    if has_events:
        reading = EventOptions(options["trial_type"], options["items"], options["duration"])
        timed, notes = events_of_runs(scans, options["events"], reading)
        rules = {name: options[name] for name in ("shift", "overlap", "rest", "case_sensitive")}
        design = replace(design, history=(*design.history, *notes))
        design = with_events(design, timed, created, **rules)
    if options["labels"] is not None:
        design = assemble.with_labels(design, scans, options["labels"], created, options)
    keep_runs = has_runs or has_events or not np.array_equal(design.runs, scans.runs)
    scans = replace(scans, runs=design.runs)
    if options["regressors"] is not None:
        design = assemble.with_regressors(design, scans, options["regressors"], created, keep_runs)
    scans = replace(scans, runs=design.runs)
    if options["confounds"] is not None:
        chosen = options["confound_columns"], options["max_fd"]
        design = assemble.with_confounds(design, scans, options["confounds"], *chosen, created)
    if options["censor"] is not None:
        design = assemble.with_censor(design, scans, options["censor"], created)
    return design

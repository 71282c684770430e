"""Draft a study file for a BIDS data set."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from mvpa.io.bids import describe_bids
from mvpa.subject.errors import InputError

_TEMPLATE = """\
# Run this with: mvpa run {file}
# Paths count from this file's folder. In a mask's path, {{subject}} stands for the subject's label.
title = {title}
output = "results"

[data]
root = {root}
{task}
{space}# subjects = {subjects}
# The haemodynamic lag in seconds: about 5 if the onsets are those of the stimuli, and 0 if they
# are already shifted. It has no default, since a wrong one costs much of the accuracy.
{shift}
# mask = "masks/sub-{{subject}}_brain.nii.gz"  # by default fMRIPrep's, or else every voxel
{trial_type}# max_fd = 0.5  # censor volumes that moved more than this many millimetres

[prepare]
# conditions = {conditions}  # the others become rest
detrend = 1  # the degree of each run's trend
# cutoff = 128  # also remove drift slower than this many seconds
regress_confounds = true  # if there are any
# smooth = 4  # FWHM in millimetres
zscore = true
samples = "volumes"  # or "blocks" (their averages), "lss" or "lsa" (trial betas)

[regions]  # with no region and no searchlight, all voxels are analysed together
# vt = "masks/sub-{{subject}}_vt.nii.gz"
# v1 = {{ path = "atlas.nii.gz", label = [1, 2], resample = true }}

[models]  # "mvpa plugins" lists the models and their settings
lda = {{}}
# svm = {{ C = {{ tune = [0.01, 0.1, 1] }} }}
# best_500 = {{ model = "lda", steps = [{{ step = "anova", k = 500 }}] }}

[analysis]
permutations = 1000
controls = true  # the region's mean alone, motion alone and time alone
seed = 0

# [searchlight]
# radius = 9  # millimetres
# models = ["lda"]
# permutations = 0  # for each subject's own corrected map; the group test needs none

[group]
correction = "max"  # for maps; or "cluster" or "tfce"
"""


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _choice(key: str, options: Sequence[str]) -> str:
    others = f"  # or {', '.join(map(_toml, options[1:]))}" if options[1:] else ""
    return f"{key} = {_toml(options[0])}{others}"


def draft_study(root: Path, file: Path, shift: float | None) -> str:
    """Write a commented study file, and return what to do next."""
    if file.exists():
        raise InputError(f"{file} exists already. Name another file with --output.")
    found = describe_bids(root)
    if not found.subjects or not found.tasks:
        raise InputError(f"{root} has no sub-*/func/*_task-*_bold images.")
    tasks = sorted(found.tasks, key=lambda task: not found.conditions[task])
    spaces = sorted(found.spaces, key=lambda space: not space.startswith("MNI"))
    conditions = found.conditions[tasks[0]]
    file.parent.mkdir(parents=True, exist_ok=True)
    text = _TEMPLATE.format(
        file=_toml(file.name),
        title=_toml(root.resolve().name),
        root=_toml(Path(os.path.relpath(root.resolve(), file.resolve().parent)).as_posix()),
        task=_choice("task", tasks),
        space=f"{_choice('space', spaces)}\n" if spaces else "",
        subjects=_toml(found.subjects),
        shift="# shift = 5.0" if shift is None else f"shift = {shift}",
        trial_type=""
        if conditions
        else '# trial_type = "condition"  # the events\' column of conditions\n',
        conditions=_toml(conditions),
    )
    file.write_text(text, encoding="utf-8")
    todo = "Set shift in it, then" if shift is None else "Look it over, then"
    return f"{found}\n\nWrote {file}. {todo} run: mvpa run {file}"

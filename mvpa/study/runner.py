"""Run a study file: check every subject, compute what is missing, then summarise."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import joblib

import mvpa
from mvpa.io.bids_files import entity_values, find_folders, find_images, subject_label
from mvpa.study.cluster import on_cluster
from mvpa.study.settings import Study, read_study
from mvpa.study.summary import summarise
from mvpa.study.units import Unit, Work, reason
from mvpa.subject.errors import InputError


@dataclass
class Outcome:
    """What became of a study."""

    report: Path | None = None
    failures: list[str] = field(default_factory=list)


def _subjects(study: Study, folder: Path) -> list[str]:
    root, derivatives = study.data.folders(folder)
    raw, prepared = find_folders(root, derivatives)
    present = entity_values(find_images(prepared or raw, "*", prepared is not None), "sub")
    if not present:
        raise InputError(f"{root} has no subject with functional images.")
    labels = [subject_label(prepared or raw, label) for label in study.data.subjects or ()]
    return list(dict.fromkeys(labels or present))


def _is_whole(file: Path) -> bool:
    """Whether a unit is stored; a damaged one is removed, to be computed again."""
    try:
        mvpa.load(file)
    except InputError:
        file.unlink(missing_ok=True)
    return file.exists()


def _compute(work: Work, units: list[Unit], n_jobs: int | None) -> tuple[Work, dict[Unit, str]]:
    return work, work.compute(units, n_jobs)


def _finished(
    todo: list[tuple[Work, list[Unit]]], scheduler: str | None, n_jobs: int | None
) -> Iterator[tuple[Work, dict[Unit, str]]]:
    """Compute units; on a cluster regions go out by subject, and searchlights in chunks."""
    with on_cluster(scheduler if todo else None):
        if scheduler is not None and todo:
            regional = [(work, [u for u in units if u.region is not None]) for work, units in todo]
            yield from joblib.Parallel(-1, return_as="generator", batch_size=1)(
                joblib.delayed(_compute)(work, units, 1) for work, units in regional if units
            )
            todo = [(work, [u for u in units if u.region is None]) for work, units in todo]
        yield from (_compute(work, units, n_jobs) for work, units in todo if units)


def run_study(
    path: Path,
    *,
    scheduler: str | None = None,
    n_jobs: int | None = None,
    check_only: bool = False,
    say: Callable[[str], None] = print,
) -> Outcome:
    """Run a study file. A subject that fails is reported, and the others finish."""
    study, folder, outcome = read_study(path), path.absolute().parent, Outcome()
    planned: dict[str, list[Unit]] = {}
    faults = {}
    for subject in _subjects(study, folder):
        try:
            planned[subject] = Work(study, folder, subject).units()
        except (InputError, OSError) as error:
            faults[subject] = reason(error)
    if not planned:
        subject, fault = next(iter(faults.items()))
        raise InputError(f"sub-{subject}: {fault}")
    for subject, fault in faults.items():
        outcome.failures.append(f"sub-{subject} was left out: {fault}")
        say(outcome.failures[-1])
    todo = [
        (Work(study, folder, subject), missing)
        for subject, units in planned.items()
        if (missing := [unit for unit in units if not _is_whole(unit.file)])
    ]
    n_missing = sum(len(units) for _, units in todo)
    reused = sum(map(len, planned.values())) - n_missing
    whom = "1 subject" if len(planned) == 1 else f"{len(planned)} subjects"
    say(f"Checked {whom}: {n_missing} to run, {reused} already done.")
    if check_only:
        return outcome
    for work, failed in _finished(todo, scheduler, n_jobs):
        for why in dict.fromkeys(failed.values()):
            what = ", ".join(
                f"{u.model} in {u.region or 'the searchlight'}" for u in failed if failed[u] == why
            )
            outcome.failures.append(f"sub-{work.subject} failed ({what}): {why}")
            say(outcome.failures[-1])
        if not failed:
            say(f"sub-{work.subject} finished.")
    done = {s: [unit for unit in units if unit.file.exists()] for s, units in planned.items()}
    if any(done.values()):
        outcome.report = summarise(study, folder / study.output, done, outcome.failures, n_jobs)
    return outcome

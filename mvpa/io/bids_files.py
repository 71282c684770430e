"""Find the images of a BIDS data set, and the files that go with them."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mvpa.io.entities import entities as entities_of
from mvpa.io.entities import entity_value, inherited
from mvpa.io.paths import RECORDING
from mvpa.subject.errors import InputError, check_option, listed
from mvpa.subject.labels import natural_order

#: Stands for the space of images whose names give none.
NATIVE = "native"


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct names, with 2 before 10."""
    return tuple(sorted(set(names), key=natural_order))


def spelt_entity(path: Path, key: str) -> str | None:
    """Return an entity's value as the name spells it."""
    return next((p[len(key) + 1 :] for p in path.name.split("_") if p.startswith(f"{key}-")), None)


def entity_values(paths: Iterable[Path], key: str) -> tuple[str, ...]:
    """Return the values that an entity takes among some files."""
    return in_order(label for path in paths if (label := spelt_entity(path, key)))


def find_images(folder: Path, subject: str, prepared: bool) -> list[Path]:
    """Return a subject's BOLD images; ``*`` stands for every subject."""
    found = [
        path
        for level in ("", "ses-*/")
        for path in folder.glob(f"sub-{subject}/{level}func/sub-*_bold.nii*")
        if path.name.endswith((".nii", ".nii.gz"))
        if not prepared or "desc" in entities_of(path)
    ]
    return sorted(found, key=lambda path: natural_order(str(path)))


def find_folders(root: Any, derivatives: Any) -> tuple[Path, Path | None]:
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


def events_file(image: Path, raw: Path, prepared: Path | None) -> Path | None:
    """Return the events that apply to an image, from the raw data set if need be."""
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
            f"{where} has no {key} {listed(absent)}, only {listed(entity_values(images, key))}."
        )
    return [image for image, value in zip(images, values, strict=True) if value in chosen]


def subject_label(folder: Path, subject: str | int) -> str:
    """Return the label of a subject's folder, in which 1 may be spelt 01."""
    labels = in_order(path.name[4:] for path in folder.glob("sub-*") if path.is_dir())
    label = str(subject).removeprefix("sub-")
    alike = [own for own in labels if entity_value("", own) == entity_value("", label)]
    label = alike[0] if len(alike) == 1 else label
    check_option(f"subject of {folder}", label, labels)
    return label


def choose_images(images: list[Path], wanted: dict[str, Any], where: str) -> list[Path]:
    """Return one image of each recording that is wanted."""
    for key, value in wanted.items():
        images = _narrowed(images, key, value, where)
    if "desc" not in wanted and "preproc" in entity_values(images, "desc"):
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


def companion(image: Path, *endings: str, same_space: bool = False) -> Path | None:
    """Return fMRIPrep's file of another kind for the same run."""
    own = entities_of(image)
    keys = [*RECORDING, *("rec", "space", "res", "cohort")[: 4 if same_space else 1]]
    wanted = [*map(own.get, keys)]
    for ending in endings:
        files = image.parent.glob(f"sub-*{ending}")
        if found := [file for file in files if [*map(entities_of(file).get, keys)] == wanted]:
            return min(found)
    return None


def for_all(images: list[Path], found: list[Path | None], what: str, remedy: str) -> list[Path]:
    """Return each image's file, or raise if one has none."""
    if None in found:
        raise InputError(f"{images[found.index(None)].name} has no {what}. {remedy}")
    return [file for file in found if file]

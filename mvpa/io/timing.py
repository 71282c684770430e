"""Find the repetition time."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mvpa.subject.errors import InputError, repair
from mvpa.subject.images import image_name

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_PLAUSIBLE = (0.05, 30.0)


def _from_header(image: Any) -> float | None:
    zooms = image.header.get_zooms()
    if len(zooms) < 4 or not zooms[3] > 0 or not hasattr(image.header, "get_xyzt_units"):
        return None
    unit = image.header.get_xyzt_units()[1]
    # A step of 1 without a unit is what software writes when it does not know.
    if unit not in _SECONDS and zooms[3] == 1:
        return None
    return round(float(zooms[3]) * _SECONDS.get(unit, 1.0), 6)


def _from_sidecar(image: Any) -> float | None:
    if not image.get_filename():
        return None
    path = Path(image.get_filename())
    sidecar = path.with_name(path.name.split(".nii")[0] + ".json")
    if not sidecar.is_file():
        return None
    try:
        value = json.loads(sidecar.read_bytes()).get("RepetitionTime")
        return None if value is None else float(value)
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{sidecar.name}: RepetitionTime cannot be read ({error}).") from None


def repetition_time(images: Sequence[Any], given: float | None) -> tuple[float, list[str]]:
    """Return the TR in seconds: the argument, else the sidecars', else the headers'."""
    claims = [("tr=", given)]
    claims += [(f"the sidecar of {image_name(i)}", _from_sidecar(i)) for i in images]
    claims += [(f"the header of {image_name(i)}", _from_header(i)) for i in images]
    known = [(where, value) for where, value in claims if value is not None]
    if not known:
        raise InputError(f"{image_name(images[0])} does not give its TR. Pass tr= in seconds.")
    source, tr = known[0]
    if not _PLAUSIBLE[0] <= tr <= _PLAUSIBLE[1]:
        raise InputError(f"A TR of {tr:g} s, from {source}, is implausible. Pass tr= in seconds.")
    for where, value in known:
        if abs(value - tr) > 1e-3:
            conflict = f"The TR is {tr:g} s by {source}, but {value:g} s by {where}."
            if given is None:
                raise InputError(f"{conflict} Pass the right one as tr=.")
            return tr, [repair(f"{conflict} Used {tr:g} s.")]
    return tr, []

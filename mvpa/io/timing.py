"""Find the repetition time, and when in each volume its data were sampled."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from mvpa.io.entities import sidecar
from mvpa.subject.errors import InputError, repair, warn
from mvpa.subject.headers import file_name, path_of

_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_AFNI_UNITS = {77001: "msec", 77002: "sec"}
_PLAUSIBLE = (0.05, 30.0)


def _from_header(image: Any) -> float | None:
    header = image.header
    zooms = header.get_zooms()
    if len(zooms) < 4 or not zooms[3] > 0:
        return None
    unit = "msec" if type(header).__name__ == "MGHHeader" else None
    if hasattr(header, "get_xyzt_units"):
        unit = {8: "sec", 16: "msec", 24: "usec"}.get(int(header["xyzt_units"]) & 56)
    elif hasattr(header, "info"):
        unit = _AFNI_UNITS.get(header.info.get("TAXIS_NUMS", [0] * 3)[2])
    # A step of 1 without a unit is what software writes when it does not know.
    if unit is None and zooms[3] == 1:
        return None
    return round(float(zooms[3]) * _SECONDS[unit or "sec"], 6)


def from_sidecar(image: Any, field: str) -> float | None:
    """Return a number from an image's sidecars, if they have it."""
    path = path_of(image)
    value = sidecar(path).get(field) if path else None
    try:
        return None if value is None else float(value)
    except ValueError, TypeError:
        raise InputError(
            f"The sidecar of {file_name(image)}: {field} is {value!r}. Give a number of seconds."
        ) from None


def repetition_time(
    images: Sequence[Any], given: float | None, *, needed: bool
) -> tuple[float | None, list[str]]:
    """Return the TR in seconds: the argument, else each run's sidecar, else its header.

    Unless it is `needed`, a TR that the files leave in doubt is None.
    """
    if given is not None and (isinstance(given, bool) or not isinstance(given, Real)):
        raise InputError(f"tr must be a number of seconds, not {given!r}.")
    claims, best = [], []
    for image in images:
        own = {"sidecar": from_sidecar(image, "RepetitionTime"), "header": _from_header(image)}
        known = [(f"the {k} of {file_name(image)}", v) for k, v in own.items() if v is not None]
        claims += known
        best += known[:1]
    if given is not None:
        best = [("tr=", float(given))]
    if fault := _fault(best, file_name(images[0])):
        if needed or given is not None:
            raise InputError(f"{fault} Pass the right one as tr=, in seconds.")
        return None, []
    source, tr = best[0]
    if others := [(where, value) for where, value in claims if abs(value - tr) > 1e-3]:
        conflict = f"The TR is {tr:g} s by {source}, but {others[0][1]:g} s by {others[0][0]}."
        return tr, [repair(warn(f"{conflict} Used {tr:g} s."))]
    if tr == 1 and source.startswith("the header"):
        if not needed:
            return None, []
        doubt = "which is also what some software writes when it does not know. Confirm it by tr=."
        return tr, [warn(f"The TR is 1 s by {source}, {doubt}")]
    return tr, []


def _fault(claims: list[tuple[str, float]], name: str) -> str | None:
    if not claims:
        return f"{name} gives no TR, in its header or in a sidecar."
    source, tr = claims[0]
    if not _PLAUSIBLE[0] <= tr <= _PLAUSIBLE[1]:
        return f"A TR of {tr:g} s, from {source}, is implausible" + (
            ": is it in milliseconds?" if tr > 100 else "."
        )
    for where, value in claims:
        if abs(value - tr) > 1e-3:
            return f"The TR is {tr:g} s by {source}, but {value:g} s by {where}."
    return None

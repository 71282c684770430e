"""Turn the calls in a history into sentences."""

import ast
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from mvpa.subject.created import Created
from mvpa.view.phrases import counted, joined

Arguments = Mapping[str, Any]

_STARTS = ("load_subject", "load_bids", "load_princeton", "from_arrays")
#: Calls that change no number, or that the analysis's own sentences cover.
_SILENT = ("from_arrays", "add", "remove", "rename", "words.decode", "load_princeton")


#: Calls that go by the events' own onsets, so that a shift of the labels plays no part.
_OWN_ONSETS = ("trial_betas", "convolve_events", "event_locked")


def call_in(line: str) -> Created | None:
    """Read a line of a history back into a call; None if it is a note."""
    if not re.fullmatch(r"[\w.]+\(.*\)", line, re.DOTALL):
        return None
    name = line.partition("(")[0]
    try:
        call: Any = ast.parse(line, mode="eval").body
        return Created(name, {given.arg: _value(given.value) for given in call.keywords})
    except SyntaxError, AttributeError:
        return None


def _value(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return ast.unparse(node)


def _loaded(given: Arguments) -> str:
    said = []
    if (shift := given.get("shift")) is not None:
        moved = f"after a shift of {shift:g} s for the haemodynamic lag" if shift else "as given"
        said.append(f"Volumes were labelled by the timing of the conditions, {moved}.")
    if (limit := given.get("max_fd")) is not None:
        said.append(f"Volumes with a framewise displacement above {limit:g} mm were censored.")
    if given.get("censor") is not None:
        said.append("Volumes that had been marked as bad were censored.")
    return " ".join(said)


def _trend(degree: int) -> str:
    names = ("the mean", "a linear trend", "a quadratic trend", "a cubic trend")
    return names[degree] if degree < len(names) else f"a polynomial of degree {degree}"


def _filtered(given: Arguments) -> str:
    trend = f", with {_trend(given['degree'])} removed in the same fit" if "degree" in given else ""
    return f"Each run was high-pass filtered at {given['cutoff']:g} s{trend}."


def _confounds(given: Arguments) -> str:
    parts = ["Confounds", _trend(given.get("degree", 0))]
    if given.get("cutoff"):
        parts.append(f"cosines slower than {given['cutoff']:g} s")
    return f"{joined(parts)} were regressed out of each run in one fit."


def _betas(given: Arguments) -> str:
    how = "one model for each trial (LSS)" if given["method"] == "lss" else "one model (LSA)"
    cutoff = f" and a high-pass cut-off of {given['cutoff']:g} s" if given.get("cutoff") else ""
    others = ", the other trials being grouped by condition" * (
        given.get("others") == "by_condition"
    )
    return (
        f"Each trial's response was estimated by least squares within its run, in {how}, with the "
        f"'{given['hrf']}' haemodynamic response{cutoff}{others}."
    )


def _zscored(given: Arguments) -> str:
    base = given.get("baseline")
    against = "" if base is None else f", by the mean and SD of the '{base}' samples"
    return f"Each voxel was z-scored within each run{against}."


def _kept(given: Arguments) -> str:
    names = given["names"]
    return f"Only the conditions {joined(names) if isinstance(names, list) else names} were kept."


_SENTENCES: dict[str, Callable[[Arguments], str]] = {
    "load_subject": _loaded,
    "load_bids": _loaded,
    "detrend_runs": lambda a: (
        f"Within each run, {_trend(a['degree'])} was removed from each voxel."
    ),
    "highpass_runs": _filtered,
    "regress_confounds": _confounds,
    "zscore_runs": _zscored,
    "smooth": lambda a: f"Images were smoothed within the mask (Gaussian, {a['fwhm']} mm FWHM).",
    "shift_regressors": lambda a: f"Labels were shifted by {counted(a['volumes'], 'volume')}.",
    "keep_conditions": _kept,
    "average_blocks": lambda a: "The volumes of each block were averaged into one sample.",
    "convolve_events": lambda a: (
        f"Events were convolved with the '{a['hrf']}' haemodynamic response."
    ),
    "trial_betas": _betas,
    "scramble_regressors": lambda a: "As a control, the regressors were scrambled beforehand.",
    "fit_step": lambda a: (
        f"Before any cross-validation, the step {a['step']} was fitted once, on "
        f"{a.get('on', 'all samples')}."
    ),
    "concatenate": lambda a: f"The data of {counted(a['subjects'], 'subject')} were joined.",
}


def _sentence(call: Created) -> str:
    if call.function in _SILENT:
        return ""
    try:
        return _SENTENCES[call.function](call.arguments)
    except KeyError, TypeError, ValueError:
        # A call that is not known here, or came from other software, is quoted as it was made.
        return f"Then {call} was run."


def preparation(history: Iterable[str], analysis: Iterable[str] = ()) -> list[str]:
    """Describe what was done, in order, but for the calls that are named in `analysis`."""
    parts: list[list[str]] = [[]]
    calls = list(filter(None, map(call_in, history)))
    if any(call.function in _OWN_ONSETS for call in calls):
        calls = [
            replace(call, arguments={**call.arguments, "shift": None})
            if call.function in _STARTS
            else call
            for call in calls
        ]
    for call in calls:
        if call.function in (*_STARTS, "concatenate"):
            parts.append([])
        if call.function not in analysis:
            parts[-1] += filter(None, [_sentence(call)])
    # Subjects that were joined, after the same steps, are described once.
    parts = parts[1:] if not parts[0] else parts
    joins = [part for part in parts if part and part[0].startswith("The data of ")]
    each = [part for part in parts if part not in joins]
    if all(part == each[0] for part in each):
        each = each[:1]
    else:
        each = [[f"In data set {n}:", *part] for n, part in enumerate(each, 1) if part]
    return [sentence for part in (*each, *joins) for sentence in part]

"""Errors, warnings and the record of repairs."""

import difflib
import logging
import sys
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path

REPAIR = "Repair: "

_log = logging.getLogger("mvpa")
_PACKAGE = Path(__file__).parents[1]


class InputError(ValueError):
    """Data or arguments that cannot be analysed. The message gives the place and the remedy."""


class PeekingError(InputError):
    """An analysis in which test data would inform training."""


class PluginError(RuntimeError):
    """A plugin that failed, or broke its contract."""


class AnalysisWarning(UserWarning):
    """Something that a reader of the result must know."""


def repair(message: str) -> str:
    """Log an automatic repair, and return its line for the subject's history."""
    _log.warning(message)
    return REPAIR + message


def inform(message: str) -> str:
    """Log something that is no fault, and return it for the subject's history."""
    _log.info(message)
    return message


def warn(message: str) -> str:
    """Warn at the user's own line, and return the message for the result."""
    level, frame = 1, sys._getframe()
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, AnalysisWarning, stacklevel=level)
    return message


def listed(names: Iterable[object], most: int = 30) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [repr(name) if isinstance(name, str) else str(name) for name in names]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more if texts else "none"


def check_option(what: str, value: object, options: Iterable[object]) -> None:
    """Raise an `InputError` that lists the options, unless `value` is one of them.

    Parameters
    ----------
    what : str
        What the value stands for, such as ``"model"``.
    value : object
        The user's choice.
    options : iterable
        The valid choices.
    """
    options = list(options)
    if isinstance(value, str | int | float | None) and value in options:
        return
    close = difflib.get_close_matches(str(value).lower(), [str(o) for o in options], n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise InputError(f"Unknown {what} {value!r}.{hint} The choices are: {listed(options)}.")


def check_count(what: str, value: object, least: int = 0) -> int:
    """Return `value` as an int, or raise unless it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def check_share(what: str, value: object) -> float:
    """Return `value` as a float, or raise unless it lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise InputError(f"{what} must be a number between 0 and 1, not {value!r}.")
    return float(value)

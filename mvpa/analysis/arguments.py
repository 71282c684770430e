"""Checks of the arguments that analyses hand on to `cross_validate`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mvpa.plugin.signatures import parameters_of
from mvpa.subject.errors import check_option
from mvpa.subject.images import as_mask
from mvpa.subject.objects import Pattern
from mvpa.subject.subject import Subject, named_mask
from mvpa.validation.guards import taught


def check_keywords(
    options: Mapping[str, Any], *functions: Callable[..., Any], but: Iterable[str] = ()
) -> None:
    """Raise, with the right names, unless each option is a keyword of one of the functions."""
    each = (p for function in functions for p in parameters_of(function).values())
    names = dict.fromkeys(p.name for p in each if p.kind is p.KEYWORD_ONLY and p.name not in but)
    for option in options:
        check_option("argument", option, names)


def as_seen_through(subj: Subject, pattern: Pattern, *masks: Any) -> Pattern:
    """Add to a pattern's `seen` the samples whose labels chose any of the masks."""
    placed = (m for m in (pattern.mask, *masks) if m is not None and not isinstance(m, np.ndarray))
    seen = taught(subj, [lesson for m in placed for lesson in as_mask(named_mask(subj, m)).seen])
    if not seen.any():
        return pattern
    return replace(pattern, seen=seen if pattern.seen is None else seen | pattern.seen)

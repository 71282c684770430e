"""Checks of the arguments that analyses hand on to `cross_validate`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from mvpa.subject.errors import check_option
from mvpa.subject.objects import Mask, Pattern
from mvpa.subject.subject import Subject, named_mask
from mvpa.validation.guards import taught


def check_keywords(
    options: Mapping[str, Any], *functions: Callable[..., Any], but: Iterable[str] = ()
) -> None:
    """Raise, with the right names, unless each option is a keyword of one of the functions."""
    each = (p for function in functions for p in inspect.signature(function).parameters.values())
    names = dict.fromkeys(p.name for p in each if p.kind is p.KEYWORD_ONLY and p.name not in but)
    for option in options:
        check_option("argument", option, names)


def as_seen_through(subj: Subject, pattern: Pattern, *masks: Any) -> Pattern:
    """Add to a pattern's `seen` the samples whose labels chose any of the masks."""
    for given in masks:
        mask = named_mask(subj, given)
        lesson: Any = mask.created.arguments.get("lesson") if isinstance(mask, Mask) else None
        if lesson:
            seen = taught(subj, lesson)
            pattern = replace(pattern, seen=seen if pattern.seen is None else seen | pattern.seen)
    return pattern

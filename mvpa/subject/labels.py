"""Turn labels, as users give them, into regressors and selectors."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from mvpa.subject.created import Created
from mvpa.subject.errors import InputError, listed, repair
from mvpa.subject.objects import Array, Regressors, Selector, sealed


def natural_order(text: str) -> list[Any]:
    """Sort key under which ``run2`` comes before ``run10``."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


def label_text(value: object) -> str:
    """Return a label as text: 1.0 is "1", and a missing one is empty."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", str(value))
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value) if float(value).is_integer() else value)
    return "" if value is None or type(value).__name__ == "NAType" else str(value)


def is_missing(text: str) -> bool:
    """Whether a trimmed label is absent. "None" and "NA" are ordinary names."""
    return text.lower() in ("", "n/a")


def _name_order(names: set[str]) -> list[str]:
    try:
        return sorted(sorted(names), key=float)
    except ValueError:
        return sorted(sorted(names), key=natural_order)


def _distinct(values: Any, what: str) -> tuple[list[str], Array]:
    """Return the distinct values as text, and each sample's position among them."""
    # A list goes through objects, or NumPy would turn a NaN among text into "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and 1 in array.shape:
        array = array.ravel()
    if array.ndim != 1:
        raise InputError(f"{what} must be one value for each sample, not shaped {array.shape}.")
    if array.dtype.kind == "O":
        given = array.tolist()
        texts = given if set(map(type, given)) == {str} else list(map(label_text, given))
        places = {text: place for place, text in enumerate(sorted(set(texts)))}
        return list(map(label_text, places)), np.fromiter(map(places.get, texts), int, len(texts))
    distinct, positions = np.unique(array, return_inverse=True)
    return [label_text(value) for value in distinct.tolist()], positions


def _recode(texts: list[str], names: list[str], positions: Array) -> Array:
    index = {name: code for code, name in enumerate(names)}
    codes: Array = np.array([index.get(text, -1) for text in texts], dtype=np.int64)[positions]
    return codes


def one_hot(codes: Array, n_conditions: int, dtype: Any = np.float64) -> Array:
    """Add a last axis that is 1 at each code; -1 gives a row of zeros."""
    rows: Array = np.eye(n_conditions + 1, n_conditions, dtype=dtype).take(codes, axis=0)
    return rows


def as_categories(
    labels: Any,
    rest: object,
    created: Created,
    *,
    case_sensitive: bool = False,
    order: Sequence[str] = (),
) -> tuple[Regressors, list[str]]:
    """Return one-hot regressors with conditions in `order` or sorted, and the repairs made."""
    raw, positions = _distinct(labels, "labels")
    texts = [text.strip() for text in raw]
    repairs = []
    if padded := [text for text in raw if text.strip() not in (text, "")]:
        repairs.append(repair(f"Trimmed the spaces around the labels {listed(padded)}."))
    missing = np.flatnonzero(np.array([is_missing(text) for text in texts], dtype=bool)[positions])
    if len(missing):
        repairs.append(
            repair(f"Left out {len(missing)} samples that have no label: {listed(missing, 10)}.")
        )
    fold_case = str if case_sensitive else str.casefold
    rest_name = None if rest is None else fold_case(label_text(rest))
    names = _name_order({t for t in texts if not is_missing(t) and fold_case(t) != rest_name})
    names.sort(key=lambda name: order.index(name) if name in order else len(order))
    if not names:
        raise InputError("Every label is rest or missing, so there is no condition to analyse.")
    spellings: dict[str, str] = {}
    for name in names:
        loosely = name if case_sensitive else " ".join(name.casefold().split()).rstrip(".,;")
        if (other := spellings.setdefault(loosely or name, name)) != name:
            raise InputError(
                f"The labels {other!r} and {name!r} differ only by case, spacing or a final stop. "
                "Spell them alike, or pass case_sensitive=True if they are different conditions."
            )
    if len(names) > 1000 and len(names) > len(positions) / 2:
        raise InputError(
            f"labels has {len(names)} different values among {len(positions)} samples. "
            "Give continuous values as regressors=."
        )
    data = sealed(one_hot(_recode(texts, names, positions), len(names)))
    return Regressors(data, tuple(names), kind="categories", created=created), repairs


def as_selector(
    values: Any, what: str, created: Created, *, from_events: bool = False, signed: bool = False
) -> Selector:
    """Return a selector: whole numbers stay as they are, and other values are numbered.

    With `signed`, a negative number among text is a value like any other, and not a gap.
    """
    if isinstance(values, Selector):
        return values
    array = np.asarray(values)
    if array.dtype.kind in "biu" or (array.ndim == 2 and 1 not in array.shape):
        array = array.ravel() if array.ndim == 2 and array.shape[1] == 1 else array
        return Selector(array, from_events=from_events, created=created)
    raw, positions = _distinct(values, what)
    texts = [text.strip() for text in raw]
    names = _name_order({text for text in texts if not is_missing(text)})
    if all(re.fullmatch(r"\d{1,18}" if signed else r"-?\d{1,18}", name) for name in names):
        numbers = np.array([-1 if is_missing(text) else int(text) for text in texts], dtype=int)
        return Selector(numbers[positions], from_events=from_events, created=created)
    codes = _recode(texts, names, positions)
    return Selector(codes, tuple(names), from_events=from_events, created=created)

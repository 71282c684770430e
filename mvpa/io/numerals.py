"""Read numbers as people write them: with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

#: What software writes where a number is missing.
NO_NUMBER = frozenset({"", "n/a", "na", "nan", "#n/a", "null", "none"})

_SIGNS = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2019": "'"})
_NUMBER = re.compile(r"[-+−–]?(\d+([.,'\u2019\u00a0\u202f]\d+)*[.,]?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,' "}


def is_number(text: str) -> bool:
    """Whether this is a number in any spelling."""
    return _NUMBER.fullmatch(text) is not None


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """Return a table's decimal mark; None if its numbers could be read either way.

    A number such as 1,234 is no evidence, since its mark may group thousands.
    """
    proven, unsure = set[str](), set[str]()
    for cell in cells:
        if (place := max(cell.rfind("."), cell.rfind(","))) >= 0 and is_number(cell):
            mark = cell[place]
            (unsure if _GROUPED[mark].fullmatch(cell.translate(_SIGNS)) else proven).add(mark)
    if proven:
        return proven.pop() if len(proven) == 1 else None
    if unsure == {","} and separator == ";":
        return ","
    return None if "," in unsure else "."


def parse_number(text: str, mark: str | None) -> float:
    """Return a number, or raise a `ValueError` that completes "the value ..."."""
    text = text.translate(_SIGNS)
    if mark != "." and _GROUPED["."].fullmatch(text):
        raise ValueError(
            "may be a fraction or thousands, since the table has commas in numbers too. Write "
            "all with a decimal point, and no thousands separator"
        )
    if mark is None and _GROUPED[","].fullmatch(text):
        raise ValueError(
            "may have a decimal comma or a thousands separator. Write it with a decimal point, "
            "or without the comma"
        )
    if mark != "." or not _GROUPED[","].fullmatch(text):
        whole, fraction = re.fullmatch(r"(.*?)([.,][^.,]*)?", text, re.DOTALL).groups("")  # type: ignore[union-attr]
    else:
        whole, fraction = text, ""
    if any(grouped.fullmatch(whole) for grouped in _GROUPED.values()):
        whole = re.sub(r"[.,' ]", "", whole)
    text = whole + fraction.replace(",", ".")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        raise ValueError("is not a number. Give it one, or remove the row")
    return float(text)

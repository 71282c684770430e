"""What the printed forms of results have in common."""

from collections.abc import Iterable
from typing import Any

PEEKED = "PEEKED: test data informed training, so the scores are inflated."

_MOST_ROWS_SHOWN = 24


def shown(frame: Any) -> str:
    """Return a table, cut short if it is long."""
    return str(frame.to_string(index=False, max_rows=_MOST_ROWS_SHOWN, float_format="%.4g"))


def with_warnings(lines: Iterable[str], warnings: Iterable[str]) -> str:
    """Join the lines, and one for each warning."""
    return "\n".join([*lines, *(f"Warning: {warning}" for warning in warnings)])

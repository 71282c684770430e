"""Choose the figures and tables of each kind of result."""

from collections.abc import Iterator
from typing import Any

from mvpa.view.page.parts import Picture, Table, table


def contents(result: Any) -> Iterator[Picture | Table]:
    """Yield a result's figures and tables."""
    if hasattr(result, "to_frame"):
        yield table("Scores", result.to_frame())

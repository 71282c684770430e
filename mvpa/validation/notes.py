"""Pass on what models have to say of their fits."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from mvpa.subject.errors import warn


def plugin_warnings(scratchpads: Sequence[Any]) -> list[str]:
    """Warn once of each message under ``"warnings"`` in the scratchpads of an analysis's folds."""
    counts = Counter(
        message
        for scratchpad in scratchpads
        if isinstance(scratchpad, dict)
        for message in scratchpad.get("warnings", ())
    )
    n = len(scratchpads)
    return [warn(f"{text} (in {k} of {n} folds)" if n > 1 else text) for text, k in counts.items()]

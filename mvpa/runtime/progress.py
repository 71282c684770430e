"""A progress bar that appears only on long work."""

import sys
import time
from collections.abc import Iterable, Iterator

QUIET_SECONDS = 1.5


def progress[Item](items: Iterable[Item], total: int, label: str) -> Iterator[Item]:
    """Yield `items`, with a bar in a terminal or notebook once they have taken a while."""
    remaining = iter(items)
    start = time.monotonic()
    for done, item in enumerate(remaining, start=1):
        yield item
        if done < total and time.monotonic() - start > QUIET_SECONDS:
            from tqdm.auto import tqdm

            hidden = False if "ipykernel" in sys.modules else None
            yield from tqdm(remaining, label, total, leave=False, initial=done, disable=hidden)

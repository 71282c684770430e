"""Whether a small job should wait for its kernels to be compiled."""

from pathlib import Path
from typing import Any

import mvpa

#: The plain loop fits about this many folds in half the time that compiling takes.
_FEW_FITS = 6000

#: A slower way may take this long in all, which is half of what compiling takes.
_SPARE_SECONDS = 2.5

_spared, _seconds = 0, 0.0


def _is_compiled(kernel: Any) -> bool:
    """Whether numba holds the kernel, in memory or on disk."""
    pattern = f"*.{kernel.__name__}-*.nbi"
    return bool(kernel.signatures) or any(Path(kernel.stats.cache_path).glob(pattern))


def worth_compiling(batch: mvpa.Batch, kernel: Any) -> bool:
    """Return False for one small map, unless the kernel is compiled or such maps keep coming.

    With scrambles it is always True: their kernels round to float32, and a p-value must not
    depend on what was run before.
    """
    global _spared
    scrambles = len(batch.targets if batch.labels is None else batch.labels)
    if batch.n_spheres is None or scrambles > 1 or _is_compiled(kernel):
        return True
    if max(batch.n_spheres * len(batch.splits), _spared / 2) > _FEW_FITS:
        return True
    _spared += (len(batch.starts) - 1) * len(batch.splits)
    return False


def spares_compiling(kernel: Any, seconds: float) -> bool:
    """Whether a fit should take a slower way, of about `seconds`, that needs no kernel."""
    global _seconds
    _seconds += seconds
    return max(_seconds, 10 * seconds) <= _SPARE_SECONDS and not _is_compiled(kernel)

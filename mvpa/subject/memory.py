"""Refuse jobs that cannot fit, and keep patterns larger than memory on disk."""

import math
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mvpa.subject.errors import InputError

#: Less than this is taken to fit without asking the system.
ALWAYS_FITS = 2**27
#: A pattern goes to disk when it would take more than this share of the available memory.
SHARE_IN_MEMORY = 0.5


def size_text(n_bytes: float) -> str:
    """Return a size as people write it, such as ``"3.2 GB"``."""
    power = min(int(math.log10(max(n_bytes, 1)) // 3), 6)
    return f"{n_bytes / 1000**power:.3g} {['bytes', 'kB', 'MB', 'GB', 'TB', 'PB', 'EB'][power]}"


def _job_limit() -> float:
    """Return the memory that a container or a cluster's scheduler grants this process."""
    membership, limits = Path("/proc/self/cgroup"), [math.inf]
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            file = Path(f"/sys/fs/cgroup/{controller}{folder}", name)
            if file.is_file() and (text := file.read_text().strip()).isdigit():
                limits.append(int(text))
    return min(limits)


def available_bytes() -> int:
    """Return how much more memory this process can use."""
    import psutil

    own = psutil.Process().memory_info()
    # Pages of mapped files are given back under pressure, so they do not count as used.
    used = own.rss - getattr(own, "shared", 0)
    return int(max(0, min(psutil.virtual_memory().available, _job_limit() - used)))


def check_memory(n_bytes: float, what: str, remedy: str = "Use a smaller mask.") -> None:
    """Raise an `InputError` with the estimate, unless `n_bytes` more fit in memory."""
    if n_bytes > ALWAYS_FITS and n_bytes > (available := available_bytes()):
        raise InputError(
            f"{what} needs about {size_text(n_bytes)} of memory, but only "
            f"{size_text(available)} are available. {remedy}"
        )


def allocate(shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Return an array to fill: in memory or, if too large for that, in a mapped temporary file.

    The file has no name, so its space is freed with the array, however the process ends.
    """
    n_bytes = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    if n_bytes <= ALWAYS_FITS or n_bytes <= SHARE_IN_MEMORY * available_bytes():
        return np.empty(shape, dtype)
    folder = tempfile.gettempdir()
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"A pattern of {' × '.join(map(str, shape))} values needs {size_text(n_bytes)}, but "
            f"{size_text(available_bytes())} of memory are available and {folder} has "
            f"{size_text(free)} free. Use a smaller mask, or set TMPDIR to a larger disk."
        )
    with tempfile.TemporaryFile(prefix="mvpa-") as file:
        # Space that is only promised would crash the process if the disk filled up later.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, n_bytes)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def take_columns(data: NDArray[Any], keep: NDArray[Any], out: Any = None) -> NDArray[Any]:
    """Return ``data[:, keep]`` in rows, without ever holding more than the result."""
    taken: NDArray[Any] = allocate((len(data), len(keep)), data.dtype) if out is None else out
    step = max(1, 2**18 // data.shape[1])
    for start in range(0, len(data), step):
        taken[start : start + step] = data[start : start + step].take(keep, axis=1)
    return taken

"""Connect to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from mvpa.subject.errors import InputError

_CONNECT_SECONDS = 10


@contextmanager
def on_cluster(scheduler: str | None) -> Iterator[None]:
    """Send joblib's work to the workers of a Dask scheduler, if one is named."""
    if scheduler is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. In the clone: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)  # type: ignore[no-untyped-call, unused-ignore]
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from None
    # A batch queue may take long to start the first worker.
    with client, joblib.parallel_config("dask", wait_for_workers_timeout=0):
        yield

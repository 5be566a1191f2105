"""Reaching a Dask cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from akpca._base.notes import InputError, Note

_CONNECT_SECONDS = 10


@contextmanager
def connect(address: str, tell: Callable[[Note], None]) -> Iterator[Any]:
    """Gives a `distributed.Client`."""
    import_module("akpca.dask")  # it names the extra if Dask is missing
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise InputError(
            f"No Dask scheduler answers at {address}.",
            "Check the address, and that it is running.",
        ) from error
    with client:
        if not client.nthreads():
            tell(Note("Waiting for a worker to join the cluster."))
        yield client

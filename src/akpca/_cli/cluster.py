"""Reaching a Dask cluster, and fitting on it rows that are read here."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain
from typing import Any

from akpca._cli.terminal import say
from akpca._core.landmarks.summary import Summary
from akpca._estimators.incremental import IncrementalKernelPCA
from akpca._estimators.parts import NO_ROWS, Job

_MAX_IN_FLIGHT = 32
_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    import_module("akpca.dask")  # it names the extra if Dask is missing
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ValueError(
            f"No Dask scheduler answers at {address}. Check the address, and that it is running."
        ) from error
    with client:
        if not client.nthreads():
            say("Waiting for a worker to join the cluster.")
        yield client


def fit_blocks(
    estimator: IncrementalKernelPCA, blocks: Iterable[Any], client: Any
) -> IncrementalKernelPCA:
    """Fit afresh on arrays or frames that are read here, and summarised by a `distributed.Client`.

    Each batch travels inside its task, so the scheduler can give it to another worker if one dies.
    It is forgotten there once its summary is merged here.
    """
    blocks = iter(blocks)
    first = next((block for block in blocks if len(block)), None)
    if first is None:
        raise ValueError(NO_ROWS)
    job = Job.of(estimator, first[:1].copy())
    batches = job.batches(chain([first], blocks))
    summary: Summary | None
    summary = head = job.head(batches)
    limit = min(2 * sum(client.nthreads().values()) + 1, _MAX_IN_FLIGHT)
    flying: deque[Any] = deque()
    n_rows = head.n_rows
    try:
        for number, batch in enumerate(batches, 1):
            arguments = (job, batch, f"the rows from {n_rows:,} on", head.span.kernel, number)
            flying.append(client.submit(Job.summarise, *arguments, pure=False))
            n_rows += len(batch)
            if len(flying) >= limit:
                summary = job.merge(summary, flying.popleft().result(), 0)
        while flying:
            summary = job.merge(summary, flying.popleft().result(), 0)
    finally:
        client.cancel(list(flying))
    job.finish(estimator, summary)
    return estimator

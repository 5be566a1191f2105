"""Fitting rows that are read here on a Dask cluster."""

from collections import deque
from collections.abc import Iterable
from itertools import chain
from typing import Any

from akpca._core.landmarks.summary import Summary
from akpca._estimators.incremental import IncrementalKernelPCA
from akpca._estimators.parts import NO_ROWS, Job

_MAX_IN_FLIGHT = 32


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
            flying.append(client.submit(Job.summarised, *arguments, pure=False))
            n_rows += len(batch)
            if len(flying) >= limit:
                summary = job.merged(summary, flying.popleft().result(), 0)
        while flying:
            summary = job.merged(summary, flying.popleft().result(), 0)
    finally:
        client.cancel(list(flying))
    job.finish(estimator, summary)
    return estimator

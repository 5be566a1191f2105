"""A whole history of rows, summarised here or on a cluster."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from akpca import IncrementalKernelPCA
from akpca._base.arrays import Floats
from akpca._base.batch import Batch
from akpca._cli.features import Features
from akpca._cli.terminal import Advance, tell
from akpca._core.landmarks.summary import Summary
from akpca._estimators.parts import NO_ROWS, Job
from akpca._pipeline.cluster import connect

_MAX_IN_FLIGHT = 32


def rows_of(features: Features, batches: Iterator[Batch], advance: Advance) -> Iterator[Floats]:
    for batch in features.count_gaps(batches):
        if len(rows := features.complete_rows(batch)):
            yield rows
        advance(batch.n_rows, features.table.fraction_read)


def fit_here(model: IncrementalKernelPCA, blocks: Iterator[Floats]) -> None:
    first = next(blocks, None)
    if first is None:
        raise ValueError(NO_ROWS)
    # Batches of one size: the first gives the width and scales, however the files were cut.
    batches = Job.of(model, first[:1]).batches(chain([first], blocks))
    model.fit(next(batches))
    for batch in batches:
        model.partial_fit(batch)


def fit_on_cluster(model: IncrementalKernelPCA, blocks: Iterator[Floats], address: str) -> None:
    with connect(address, tell) as client:
        fit_blocks(model, blocks, client)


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

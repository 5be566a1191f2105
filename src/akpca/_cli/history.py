"""A whole history of rows, summarised here or on a cluster."""

from collections.abc import Iterator
from itertools import chain

from akpca import IncrementalKernelPCA
from akpca._base.arrays import Floats
from akpca._base.batch import Batch
from akpca._cli.cluster import connected, fit_blocks
from akpca._cli.features import Features
from akpca._cli.legacy_rows import Table
from akpca._cli.terminal import Advance
from akpca._estimators.parts import NO_ROWS, Job


def rows_of(
    features: Features, blocks: Iterator[Batch], table: Table, advance: Advance
) -> Iterator[Floats]:
    for block in blocks:
        if len(rows := features.complete_rows(block)):
            yield rows
        advance(block.n_rows, table.fraction_read)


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
    with connected(address) as client:
        fit_blocks(model, blocks, client)

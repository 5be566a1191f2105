"""Several tables as one stream of rows, summarised here or on a cluster."""

from collections.abc import Iterator
from importlib import import_module
from itertools import chain
from pathlib import Path

from akpca import IncrementalKernelPCA
from akpca._arrays import Floats
from akpca._cli.cluster import fit_blocks
from akpca._cli.gaps import Gaps, complete_rows
from akpca._cli.models import align, names_in
from akpca._cli.terminal import Advance, say
from akpca._estimators.parts import NO_ROWS, Job
from akpca._tables import ReadOptions, open_table

_CONNECT_SECONDS = 10


class History:
    """Later tables are matched to the first one's columns."""

    def __init__(self, sources: list[str], reading: ReadOptions, gaps: Gaps) -> None:
        self._sources, self._reading, self._gaps = sources, reading, gaps
        # Sizing every file now also finds a mistyped name before the long read.
        self._sizes = [1 if source == "-" else Path(source).stat().st_size for source in sources]
        self.names: list[str] | None = None

    def blocks(self, advance: Advance) -> Iterator[Floats]:
        width, done, total = 0, 0, max(sum(self._sizes), 1)
        for source, size in zip(self._sources, self._sizes, strict=True):
            with open_table(source, self._reading) as table:
                say(table.summary)
                if width:
                    align(table, self.names, width, self._sources[0])
                else:
                    self.names, width = names_in(table), len(table.columns)
                for block in self._gaps.blocks(table):
                    if len(rows := complete_rows(block)):
                        yield rows
                    share = table.fraction_read
                    advance(len(block.values), share and (done + share * size) / total)
            done += size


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
        fit_blocks(model, blocks, client)

"""The table of a command that keeps no account: `track`, `fit`, `transform`, `outliers`, `info`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from akpca._base.batch import Batch
from akpca._cli.terminal import tell, warn
from akpca._pipeline.tidy import tidy_batches
from akpca._tables import ReadOptions, Table, Wanted, open_table


@contextmanager
def read_table(sources: Sequence[str], options: ReadOptions, n_awaited: int = 1) -> Iterator[Table]:
    with open_table(sources, options, warn, Wanted(n_awaited=n_awaited)) as table:
        table.check_complete()
        for description in table.descriptions:
            tell(description)
        yield table


def batches_of(
    table: Table, options: ReadOptions, skip_gaps: bool, *, once: bool
) -> Iterator[Batch]:
    """An empty cell is an error, unless it is expected."""
    gaps = skip_gaps or bool(options.missing)
    return tidy_batches(table, options.every, warn, gaps=gaps, once=once)

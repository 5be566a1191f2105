"""A table as one stream of rows, for the commands that keep no cursor between runs."""

from collections.abc import Iterator

from akpca._base.batch import Batch
from akpca._base.notes import Note, Warn
from akpca._base.words import counted
from akpca._pipeline.coverage import Coverage
from akpca._pipeline.cursor import Cursor, Fate
from akpca._pipeline.regrid import TIME_LABEL, Grid, hold_readings
from akpca._pipeline.sources.files import in_steps
from akpca._tables import Outline, Table


def labels_of(table: Outline, every: int | None) -> tuple[str, ...]:
    return (TIME_LABEL,) if every else table.schema.labels


def tidy_batches(
    table: Table, every: int | None, warn: Warn, *, gaps: bool, once: bool
) -> Iterator[Batch]:
    """With `once`, a row that an earlier file had is passed over. `gaps` is as for the reader."""
    batches = _join_files(table, warn, gaps, once)
    if every:
        batches = _average(batches, Grid(every, table))
    last_values: list[float] = []
    for batch in batches:
        batch = hold_readings(batch, last_values)
        last_values = batch.values[-1].tolist()
        yield batch


def _join_files(table: Table, warn: Warn, gaps: bool, once: bool) -> Iterator[Batch]:
    cursor = Cursor(Coverage.empty()) if once and len(table.files) > 1 else None
    for file in table.files:
        if cursor is None:
            yield from in_steps(file.batches(gaps), file)
            continue
        cursor.begin(is_pipe=file.is_pipe)
        n_seen = 0
        for batch in in_steps(file.batches(gaps), file):
            is_seen = cursor.sort(batch) == Fate.SEEN
            n_seen += int(is_seen.sum())
            if not is_seen.all():
                yield batch.at(~is_seen)
        if n_seen:
            warn(Note(f"{file.name}: {counted(n_seen, 'row')} already read, passed over."))


def _average(batches: Iterator[Batch], grid: Grid) -> Iterator[Batch]:
    for batch in batches:
        yield from (means.batch for means in grid.add(batch))
    yield from (means.batch for means in grid.close())

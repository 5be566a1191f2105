"""The tables of one asset: files, a pipe, or its parts of a fleet's files."""

from collections.abc import Iterator, Sequence

from akpca._base.arrays import spans
from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._pipeline.notices import Voice
from akpca._pipeline.sources import Arrival, Began, Ended, Opened, Skipped
from akpca._pipeline.sources.identity import Given
from akpca._tables import EmptyTableError, ReadOptions, TableFile, Wanted, open_table

_STEP_ROWS = 2000  # a request to stop waits for the end of a step


def read_tables(
    inputs: Sequence[Given], options: ReadOptions, wanted: Wanted, voice: Voice, *, can_idle: bool
) -> Iterator[Arrival]:
    """With `can_idle`, it is no error if none of them has rows."""
    for each in inputs:
        if each.is_done and each.record:
            yield Skipped(each.record)
    unread = {id(each.source): each for each in inputs if not each.is_done}
    if not unread:
        return
    errors: list[InputError] = []
    sources, is_open = [each.source for each in unread.values()], False
    try:
        with open_table(
            sources, options, voice.warn, wanted, lambda _, error: errors.append(error)
        ) as table:
            is_open = True
            report_unusable(errors, options, voice)
            yield Opened(table)
            for file in table.files:
                yield Began(file.name, unread[id(file.input)], file.is_pipe, file.rejected)
                yield from in_steps(file.batches(), file)
                yield Ended(file.unfinished)
    except EmptyTableError as error:
        if is_open or not can_idle:
            raise (errors[0] if errors and not is_open else error) from None
        report_unusable(errors, options, voice)


def report_unusable(errors: Sequence[InputError], options: ReadOptions, voice: Voice) -> None:
    """An empty file has lost nothing. One that cannot be read fails the run, but not the others."""
    for error in errors:
        if isinstance(error, EmptyTableError):
            voice.warn(error.note)
        elif options.strict:
            raise error
        else:
            voice.fail(error.note)


def in_steps(batches: Iterator[Batch], file: TableFile) -> Iterator[Batch]:
    """What has been taken from a pipe is not cut up, since it cannot be read again."""
    for batch in batches:
        yield from [batch] if file.is_pipe else map(batch.at, spans(batch.n_rows, _STEP_ROWS))

"""A fleet on a pipe, whose rows are handed to their assets as they arrive."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from akpca._base.batch import Batch
from akpca._base.notes import InputError, Warn
from akpca._pipeline.sources import Arrival, Began, Ended, Failed, Opened
from akpca._pipeline.sources.identity import Given
from akpca._tables import LiveTable, RawRows, ReadOptions, Wanted, rows_by_asset

Enrol = Callable[[str], tuple[Wanted, Warn]]  # from an asset's name


def is_pipe(path: str) -> bool:
    """Whether it is anything that cannot be read a second time."""
    try:
        status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
    except OSError:
        return False  # the reader will say what is wrong
    return not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode))


def read_fleet_pipe(
    path: str, by: str, options: ReadOptions, enrol: Enrol, warn: Warn, rejected: Counter[str]
) -> Iterator[tuple[str, list[Arrival]]]:
    """Rows that belong to no asset are counted in `rejected`."""
    lanes: dict[str, _Lane] = {}
    name = "standard input" if path == "-" else path
    for asset, rows in rows_by_asset(path, by, options, warn, rejected):
        if asset not in lanes:
            wanted, warn_of_asset = enrol(asset)
            lanes[asset] = _Lane(LiveTable(name, options, warn_of_asset, wanted), Given(path))
        yield asset, lanes[asset].push(rows)
    for asset, lane in lanes.items():
        yield asset, lane.finish()


class _Lane:
    """One asset's rows."""

    def __init__(self, reader: LiveTable, given: Given) -> None:
        self._reader, self._given = reader, given
        self._error: InputError | None = None
        self._is_open = False
        self._n_waiting = 0  # rows that the reader has taken, and not yet given out

    def push(self, rows: RawRows) -> list[Arrival]:
        self._n_waiting += len(rows.piece.lines)
        return self._read(partial(self._reader.push, rows))

    def finish(self) -> list[Arrival]:
        return [*self._read(self._reader.finish), Ended()]

    def _read(self, read: Callable[[], list[Batch]]) -> list[Arrival]:
        try:
            arrivals: list[Arrival] = [] if self._error else [*read()]
        except InputError as error:
            self._error = error
        if self._error:
            arrivals = [Failed(self._error, self._n_waiting)]
        elif (table := self._reader.table) and not self._is_open:
            began = Began(table.name, self._given, True, self._reader.rejected)
            arrivals, self._is_open = [Opened(table), began, *arrivals], True
        if arrivals:
            self._n_waiting = 0
        return arrivals

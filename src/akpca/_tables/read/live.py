"""A table whose rows are handed to it, so that one thread can serve any number of them."""

from collections import Counter
from collections.abc import Iterator

from akpca._base.batch import Batch
from akpca._base.notes import Warn
from akpca._tables.formats.sheet import Piece, Sheet
from akpca._tables.formats.stream import InMemory
from akpca._tables.infer.planner import make_plan
from akpca._tables.options import ReadOptions, Wanted
from akpca._tables.read.assets import RawRows
from akpca._tables.read.file import Reading, TableFile
from akpca._tables.read.table import Table

_GROWTH = 1.1  # of the waiting rows, between two attempts to understand them


class _TooFewRowsError(Exception):
    pass


class LiveTable:
    """It is read as a live pipe would be. `table` is None until enough rows have come."""

    def __init__(self, name: str, options: ReadOptions, warn: Warn, wanted: Wanted) -> None:
        self._name, self._options, self._warn, self._wanted = name, options, warn, wanted
        self.table: Table | None = None
        self._reading: Reading | None = None
        self._waiting: list[RawRows] = []
        self._n_waiting, self._n_needed = 0, float(wanted.n_awaited)

    @property
    def rejected(self) -> Counter[str]:
        return self.table.files[0].rejected if self.table else Counter()

    def push(self, rows: RawRows) -> list[Batch]:
        if self._reading:
            return list(self._reading.push(self._reading.split(rows.piece)))
        self._waiting.append(rows)
        self._n_waiting += len(rows.piece.lines)
        if self._n_waiting < self._n_needed:
            return []
        try:
            return self._start(is_finished=False)
        except _TooFewRowsError:
            self._n_needed = _GROWTH * self._n_waiting
            return []

    def finish(self) -> list[Batch]:
        """No more rows will come."""
        batches = self._start(is_finished=True) if self._waiting else []
        return [*batches, *(self._reading.finish() if self._reading else ())]

    def _start(self, is_finished: bool) -> list[Batch]:
        heading, first = self._waiting[0]
        whole = first.joined([rows.piece for rows in self._waiting])

        def pieces(is_last_pass: bool) -> Iterator[Piece]:
            yield whole
            if not is_finished:
                raise _TooFewRowsError

        sheet = Sheet(InMemory(self._name, True, None), heading, pieces)
        plan = make_plan(sheet, self._options, self._wanted)
        file = TableFile(self._name, sheet, plan, self._options, self._warn)
        self.table = Table([file], self._wanted, None)
        self._reading, self._waiting = file.start(), []
        return self.push(RawRows(heading, whole))

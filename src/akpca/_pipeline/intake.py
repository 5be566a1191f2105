"""Which of a table's rows reach the monitor, and in what form. The others go into the account."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from akpca._base.arrays import Flags, Indices
from akpca._base.batch import Batch, Cells, Schema
from akpca._base.limits import MAX_VALUE
from akpca._base.notes import Note
from akpca._base.time import NO_TIME, Times
from akpca._base.words import counted
from akpca._pipeline.account import Account
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.cursor import Cursor, Fate
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Voice
from akpca._pipeline.periods import Period
from akpca._pipeline.regrid import Grid, hold_readings
from akpca._pipeline.rows import Rows
from akpca._pipeline.running import Running
from akpca._pipeline.sources import Began
from akpca._pipeline.sources.identity import MAX_RECORDS, FileRecord
from akpca._pipeline.tidy import labels_of
from akpca._tables import Outline, Precedent

IF_SET_BACK = "If the clock was set back, {time} none takes the rows all the same."
_TOO_LARGE = f"a value beyond {MAX_VALUE:g}"


class Intake:
    """It keeps `checkpoint` up to date with the rows that it has given out."""

    def __init__(self, job: Job, checkpoint: Checkpoint, account: Account, voice: Voice) -> None:
        self._job, self._checkpoint, self._account, self._voice = job, checkpoint, account, voice
        self.running = Running(checkpoint.running, job.reading.missing, voice.warn)
        self.downtime: tuple[Period, ...] = ()  # in which the machine counts as stopped
        self._cursor = Cursor(checkpoint.coverage)
        self._earlier = {record.content: record for record in checkpoint.files}
        self._records = dict(self._earlier)
        self._places = {record.place: record.content for record in checkpoint.files}
        self._record: FileRecord | None = None  # of the file that is being read
        self._rejected: list[Counter[str]] = []
        self._grid: Grid | None = None
        self._is_dated = False
        self._n_to_skip = self._n_numbered = 0
        self._file_name = self._first_late = ""

    def precedent(self, schema: Schema | None) -> Precedent:
        checkpoint, now = self._checkpoint, self._cursor.now
        latest_time = None if now == NO_TIME else now
        return Precedent(schema, checkpoint.date_order, checkpoint.is_order_sure, latest_time)

    def open(self, table: Outline) -> None:
        checkpoint, every = self._checkpoint, self._job.reading.every
        self._table, self._is_dated = table, table.time_kind in ("local", "zoned")
        self.running.bind(table.schema)
        if len(checkpoint.coverage) and not self._is_dated and not self._job.reading.time:
            fact = (
                f"No dates were found in {table.name}, though earlier rows had them. All its rows "
                "are taken as new, even if some have been monitored before."
            )
            self._voice.warn(Note(fact, "Check its stamps, or name their column with {time}."))
        checkpoint.labels = labels_of(table, every)
        if every:
            latest = checkpoint.interval if self._is_dated else None
            latest = latest and latest._replace(rows=_conform(latest.rows, table.schema))
            self._grid = Grid(every, table, latest)

    def skip(self, record: FileRecord) -> None:
        earlier = self._earlier[record.content]
        self._account.seen += earlier.n_rows
        self._n_numbered += earlier.n_rows
        self._keep(earlier._replace(place=record.place, stamp=record.stamp))

    def begin(self, file: Began) -> None:
        self._settle_date_order()
        self._cursor.begin(is_pipe=file.is_pipe)
        self._file_name = file.name
        self._rejected.append(file.rejected)
        # With no dates, rows are known only by their place in a file that has grown.
        earlier = file.given.earlier_contents
        counts = [self._earlier[content].n_rows for content in earlier & self._earlier.keys()]
        self._n_to_skip = 0 if self._is_dated else max(counts, default=0)
        self._record = file.given.record and file.given.record._replace(n_rows=self._n_to_skip)
        if self._checkpoint.unfinished_in in earlier:
            self._checkpoint.unfinished = None

    def begin_delivery(self) -> None:
        """Rows that come from no file may repeat earlier ones as a file may."""
        self._cursor.begin(is_pipe=False)

    def admit(self, batch: Batch) -> Iterator[Rows]:
        n_skipped = min(self._n_to_skip, batch.n_rows)
        self._n_to_skip -= n_skipped
        self._n_numbered += n_skipped
        self._account.seen += n_skipped
        n_late_before = self._account.late
        rest = batch.at(slice(n_skipped, None)) if n_skipped else batch
        new = self._choose_new(self._insert_unfinished(rest))
        if self._record:
            n_handled = batch.n_rows - n_skipped - (self._account.late - n_late_before)
            self._record = self._record._replace(n_rows=self._record.n_rows + n_handled)
        if new.n_rows and self._grid:
            yield from (self._prepare(*means) for means in self._grid.add(new))
        elif new.n_rows:
            yield self._prepare(new, np.ones(new.n_rows, int))

    def end(self, unfinished: Batch | None) -> None:
        if self._record:
            self._keep(self._record._replace(is_finished=True))
        is_usable = unfinished is not None and (np.abs(unfinished.values) <= MAX_VALUE).any()
        if unfinished is not None and is_usable:
            self._checkpoint.unfinished = unfinished.at(~_is_too_large(unfinished))
            self._checkpoint.unfinished_in = self._record.content if self._record else "unknown"
            fact = f"The last line of {self._file_name} may not be complete yet."
            self._voice.tell(Note(f"{fact} It waits for the rows after it."))
        self._record = None

    def finish(self, *, is_cut_short: bool) -> Iterator[Rows]:
        """At the end of the input. An interval that a later run can add to waits for it."""
        self._account.reasons += sum(self._rejected, Counter())
        if self._grid:
            can_wait = self._job.state is not None and (self._is_dated or is_cut_short)
            if self._grid.is_complete or not can_wait:
                yield from (self._prepare(*means) for means in self._grid.close())
            else:
                self._voice.tell(Note("The last interval is not over. It waits for the next run."))

    def report(self) -> None:
        """Say what became of the rows that did not reach the monitor."""
        account = self._account
        if account.seen:
            nothing_new = " No row is newer." if account.seen == account.read else ""
            fact = f"Passed over {counted(account.seen, 'row')} already seen.{nothing_new}"
            self._voice.tell(Note(fact))
        if self._cursor.is_in_doubt and account.seen == account.read:
            fact = f"Going by its stamps, {self._file_name} is old, and nothing was monitored."
            self._voice.warn(Note(fact, IF_SET_BACK))
        if account.late:
            fact = (
                f"{counted(account.late, 'row')} came late, and cannot be scored, as later rows "
                f"have been monitored already. The first is {self._first_late}."
            )
            self._voice.warn(Note(fact, IF_SET_BACK))
        if n_too_large := account.reasons[_TOO_LARGE]:
            fact = f"Rejected {counted(n_too_large, 'row')} with {_TOO_LARGE}."
            self._voice.warn(Note(fact, "If it marks a missing value, name it with {missing}."))

    def update_checkpoint(self) -> None:
        if self._record:
            self._keep(self._record)
        # If no row could be used, the next run has to fail on the same files again.
        records = self._earlier if self._account.is_blind else self._records
        self._checkpoint.files = tuple(records.values())[-MAX_RECORDS:]
        self._checkpoint.coverage = self._cursor.coverage
        if self._grid:
            self._checkpoint.interval = self._grid.latest if self._is_dated else None

    def _keep(self, record: FileRecord) -> None:
        self._records.pop(record.content, None)
        if (
            old := self._records.get(self._places.get(record.place, ""))
        ) and old.place == record.place:
            self._records[old.content] = old._replace(place="")
        self._records[record.content], self._places[record.place] = record, record.content

    def _settle_date_order(self) -> None:
        checkpoint, table = self._checkpoint, self._table
        if not table.date_order:
            return
        if checkpoint.date_order not in ("", table.date_order) and not checkpoint.is_order_sure:
            self._cursor.coverage = self._cursor.coverage.swap_day_and_month()
        checkpoint.date_order, checkpoint.is_order_sure = table.date_order, table.is_order_sure

    def _insert_unfinished(self, batch: Batch) -> Batch:
        """A line that was left waiting goes before the first later row, unless it comes again."""
        line = self._checkpoint.unfinished
        if line is None or not line.n_rows or not batch.n_rows:
            return batch
        place = 0
        if self._is_dated and batch.times is not None and line.times is not None:
            times, own_time = batch.times.nanoseconds, line.times.nanoseconds[0]
            if (times == own_time).any():
                self._checkpoint.unfinished = None
                return _complete_scan(batch, int((times == own_time).argmax()), line)
            if not (times > own_time).any():
                return batch
            place = int((times > own_time).argmax())
        self._checkpoint.unfinished = None
        if (line.times is None) != (batch.times is None):
            line = replace(line, times=batch.times and _unknown_times(batch.times, line.n_rows))
        parts = batch.at(slice(place)), _conform(line, batch.schema), batch.at(slice(place, None))
        return Batch.joined(parts)

    def _choose_new(self, batch: Batch) -> Batch:
        was_behind = self._cursor.began_behind
        fates = self._sort(batch)
        if self._cursor.began_behind and not was_behind:
            fact = f"The clock of {self._file_name} is behind the rows that have been monitored."
            self._voice.warn(Note(f"{fact} Its rows are scored in the order in which they come."))
        is_too_large = _is_too_large(batch)
        if not np.count_nonzero(fates) and not np.count_nonzero(is_too_large):
            return batch
        is_new, is_late = fates == Fate.NEW, fates == Fate.LATE
        if is_late.any() and not self._first_late:
            self._first_late = f"line {batch.lines[is_late.argmax()]} of {self._file_name}"
        is_rejected = is_new & is_too_large
        self._account.seen += int((fates == Fate.SEEN).sum())
        self._account.late += int(is_late.sum())
        self._account.reasons += Counter({_TOO_LARGE: int(is_rejected.sum())})
        return batch.at(is_new & ~is_rejected)

    def _sort(self, batch: Batch) -> np.ndarray:
        # A state may know only the start of its last interval, and not the rows that were in it.
        if self._grid is None or self._grid.latest is not None:
            return self._cursor.sort(batch)
        last_time, fates = self._cursor.coverage.ends[-1:], self._cursor.sort(batch)
        if len(last_time):
            fates[self._grid.starts_of(batch.times) == last_time] = Fate.SEEN
        return fates

    def _prepare(self, batch: Batch, n_read: Indices) -> Rows:
        batch = hold_readings(batch, self._checkpoint.last_values)
        self._checkpoint.last_values = tuple(batch.values[-1].tolist())
        numbers = self._n_numbered + 1 + np.arange(batch.n_rows)
        self._n_numbered += batch.n_rows
        is_running = self.running.judge(batch)
        for period in self.downtime:
            assert batch.times is not None
            is_running &= ~period.holds(batch.times)
        was_stopped = np.concatenate([[self._checkpoint.is_stopped], ~is_running[:-1]])
        self._checkpoint.is_stopped = not is_running[-1]
        return Rows(batch, is_running, is_running & was_stopped, numbers, n_read)


def _is_too_large(batch: Batch) -> Flags:
    return np.logical_or.reduce(np.abs(batch.values) > MAX_VALUE, axis=1)


def _complete_scan(batch: Batch, row: int, start: Batch) -> Batch:
    """In long form, an export may begin with the rest of the scan in which the last one ended."""
    values, is_held = batch.values.copy(), batch.is_held.copy()
    is_known = is_held[row] & ~np.isnan(start.values[0])
    values[row, is_known], is_held[row, is_known] = start.values[0, is_known], False
    return replace(batch, values=values, is_held=is_held)


def _unknown_times(like: Times, n_rows: int) -> Times:
    return Times(np.full(n_rows, NO_TIME), np.zeros(n_rows, np.int64), like.kind)


def _conform(saved: Batch, schema: Schema) -> Batch:
    """Rows from an earlier run, with the labels and extras of this run's table."""

    def choose(cells: Cells, names: tuple[str, ...], wanted: tuple[str, ...]) -> Cells:
        padded = np.column_stack([cells, np.full(len(cells), "", dtype=object)])
        return padded[:, [names.index(name) if name in names else -1 for name in wanted]]

    labels = choose(saved.labels, saved.schema.labels, schema.labels)
    extras = choose(saved.extras, saved.schema.extras, schema.extras)
    return replace(saved, schema=schema, labels=labels, extras=extras)

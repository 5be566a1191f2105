"""The shapes of a table. Each takes the file's rows, and gives the schema's, oldest first."""

from collections.abc import Iterator

import numpy as np

from akpca._base.notes import InputError
from akpca._base.time import NO_TIME
from akpca._tables.infer.matching import Match
from akpca._tables.order import Days, Years, last_known
from akpca._tables.plan import ReadPlan
from akpca._tables.read.block import Block
from akpca._tables.read.pivot import Pivot, in_time_order
from akpca._tables.read.rows import RowReader, Rows
from akpca._tables.read.sorter import Sorter


class Wide:
    """A column for each variable. Without `gaps`, an empty cell is an error."""

    def __init__(
        self, plan: ReadPlan, match: Match, reader: RowReader, is_live: bool, gaps: bool
    ) -> None:
        self._plan, self._reader, self._gaps = plan, reader, gaps
        self._is_present = np.array([found is not None for found in match.variables])
        self._is_sparse = np.array([each.is_sparse for each in match.schema.columns])[
            self._is_present
        ]
        self._days = Days() if plan.clock and plan.clock.is_time_of_day else None
        self._last = NO_TIME, 0  # time and offset
        self._sorter = None
        if plan.timing and not (is_live and plan.timing.direction == "oldest first"):
            self._sorter = Sorter(plan.timing.direction, reader.flaws)

    def push(self, rows: Rows) -> Iterator[Block]:
        block, error = rows.block, None
        if block.is_held.any():
            is_missing = block.is_held & ~self._is_sparse
            block = block._replace(is_held=block.is_held & self._is_sparse)
            if not self._gaps and is_missing.any():
                row, k = divmod(int(is_missing.argmax()), len(self._is_sparse))
                block, error = block.at(slice(row)), self._missing_value(block.lines[row], k)
        if block.n_rows:
            block = self._widen(self._with_times(block) if self._plan.timing else block)
            yield from self._sorter.push(block) if self._sorter else [block]
        if error:
            raise error

    def flush(self, may_grow: bool) -> Iterator[Block]:
        return self._sorter.flush() if self._sorter else iter([])

    def _missing_value(self, line: int, k: int) -> InputError:
        return InputError(
            f"{self._plan.name}, {self._plan.place(line, self._reader.variables[k])}: the value "
            "is missing, and this command needs complete rows.",
            "Fill it in, pass {skip_gaps}, or leave the column out with {ignore}.",
        )

    def _with_times(self, block: Block) -> Block:
        """A row with no time takes that of the row before it or, at the top, after it."""
        times = self._days.unwrap(block.times) if self._days else block.times
        offsets = block.offsets
        if (times == NO_TIME).any():
            times, offsets = np.append(self._last[0], times), np.append(self._last[1], offsets)
            sources = last_known(times != NO_TIME)[1:]
            times, offsets = times[sources], offsets[sources]
        self._last = times[-1], offsets[-1]
        return block._replace(times=times, offsets=offsets)

    def _widen(self, block: Block) -> Block:
        if self._is_present.all():
            return block
        values = np.full((block.n_rows, len(self._is_present)), np.nan)
        is_held = np.zeros(values.shape, bool)
        values[:, self._is_present], is_held[:, self._is_present] = block.values, block.is_held
        return block._replace(values=values, is_held=is_held)


class Tagged:
    """Single readings: in long form, or with a column of stamps to the left of each variable."""

    def __init__(
        self,
        plan: ReadPlan,
        match: Match,
        reader: RowReader,
        is_live: bool,
        latest_time: int | None,
    ) -> None:
        assert plan.timing
        self._plan, self._match, self._rejected = plan, match, reader.flaws.rejected
        self._is_in_order = not plan.own_clocks and (
            is_live or plan.timing.direction == "oldest first"
        )
        self._pivot = Pivot(len(match.variables), is_live and self._is_in_order, latest_time)
        self._unsorted: list[Block] = []
        self._years = {i: Years(plan.timing.first_year) for i in plan.own_clocks}

    def push(self, rows: Rows) -> Iterator[Block]:
        parts = self._paired(rows) if self._plan.own_clocks else [rows.block]
        for part in parts:
            is_timed = part.times != NO_TIME
            is_lost = ~is_timed & ((not self._plan.own_clocks) | ~part.is_held[:, 0])
            if is_lost.any():
                self._rejected["a reading with no time"] += int(is_lost.sum())
            part = part.at(is_timed & (part.tags >= 0))
            if self._is_in_order:
                yield from self._pivot.push(part)
            elif len(part.tags):
                self._unsorted.append(part)

    def flush(self, may_grow: bool) -> Iterator[Block]:
        if self._unsorted:
            readings, self._unsorted = in_time_order(Block.joined(self._unsorted)), []
            yield from self._pivot.push(readings)
        yield from self._pivot.flush(may_grow)

    def _paired(self, rows: Rows) -> Iterator[Block]:
        block, clocks = rows.block, self._plan.own_clocks
        present = [
            (tag, found.position) for tag, found in enumerate(self._match.variables) if found
        ]
        for k, (tag, position) in enumerate(present):
            clock = clocks.get(position, self._plan.clock)
            assert clock
            times, offsets, _ = clock.read(rows.texts, block.lines)
            if clock.lacks_year and position in clocks:
                times = self._years[position].unwrap(times)
            labels = block.labels.copy()
            for j, i in enumerate(clock.columns[: len(self._match.labels)]):
                labels[:, j] = rows.texts[i].to_numpy()
            cells = block.values[:, [k]], block.is_held[:, [k]]
            tags = np.full(block.n_rows, tag)
            yield Block(*cells, times, offsets, labels, block.lines, tags, block.is_garbled)

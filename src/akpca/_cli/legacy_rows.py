"""Temporary: overlaps, held readings and --every for the commands that have no pipeline yet."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from akpca import _tables
from akpca._base.arrays import Flags, Floats, Indices, spans
from akpca._base.batch import Batch, Column, Role, Schema
from akpca._base.notes import Note
from akpca._base.time import DAY, NO_TIME, Nanoseconds, TimeKind, Times, spoken, usual_step
from akpca._cli.terminal import flag_for, say
from akpca._tables import ReadOptions, Wanted
from akpca._tables.base import PIECE_CELLS


def warn(note: Note) -> None:
    say(f"Warning: {note.worded(flag_for)}")


@contextmanager
def open_table(paths: Any, options: ReadOptions, n_awaited: int = 1) -> Iterator["Table"]:
    with _tables.open_table(paths, options, warn, Wanted(n_awaited=n_awaited)) as table:
        yield Table(table, options)


class Table:
    def __init__(self, table: _tables.Table, options: ReadOptions) -> None:
        self.new, self._options, self._wanted = table, options, Wanted()
        self.name, self.time_kind = table.name, table.time_kind
        if options.every and not self.time_kind:
            raise ValueError(f"{self.name}: --every needs a time column. Name it with --time.")
        self.label_columns = ["time"] if options.every else list(table.schema.labels)
        self.files, self.decisions = table.files, table.decisions
        self.summaries = [note.worded(flag_for) for note in table.descriptions]

    @property
    def columns(self) -> list[str]:
        return self.new.schema.names

    @property
    def variables(self) -> tuple[Column, ...]:
        return self.new.schema.columns

    @property
    def is_angle(self) -> Flags:
        return self.new.schema.has_role(Role.ANGLE)

    @property
    def left_out(self) -> dict[str, str]:
        return self.new.left_out

    @property
    def fraction_read(self) -> float | None:
        return self.new.fraction_read

    @property
    def date_order(self) -> tuple[str, bool]:
        return self.new.date_order, self.new.is_order_sure

    def select(self, names: Sequence[str]) -> None:
        self._adopt(schema=Schema(tuple(each for each in self.variables if each.name in names)))

    def settle_dates(self, order: str, *, is_sure: bool) -> None:
        self._adopt(date_order=order, is_order_sure=is_sure)

    def carry(self, names: list[str], flag: str) -> None:
        carry = {**self._wanted.carry, **dict.fromkeys(names, flag.removeprefix("--"))}
        self._wanted = replace(self._wanted, carry=carry)
        self._adopt()

    def _adopt(self, **changes: Any) -> None:
        changes.setdefault("schema", self.new.schema)
        precedent = replace(self._wanted.precedent, **changes)
        self._wanted = replace(self._wanted, precedent=precedent)
        self.new.adopt(self._wanted)

    def batches(self, *, gaps: bool, once: bool = True) -> Iterator[Batch]:
        kind, n_labels = self.time_kind, len(self.label_columns)
        for values, is_held, stamps, offsets, cells, lines in self.blocks(gaps=gaps, once=once):
            times = Times(stamps, offsets, kind) if kind else None
            labels, extras = cells[:, :n_labels], cells[:, n_labels:]
            yield Batch(self.new.schema, values, is_held, times, labels, extras, lines)

    def blocks(self, *, gaps: bool, once: bool = True) -> Iterator["Block"]:
        blocks, table = self._chained(gaps, once), self.new
        if (every := self._options.every) and self.time_kind:
            is_sparse = bool(table.is_sparse.all())
            buckets = Buckets(every, table.step, self.time_kind, self.is_angle, is_sparse)
            n_labels = len(table.schema.labels)
            blocks = buckets.of(each._replace(labels=each.labels[:, n_labels:]) for each in blocks)
        return held(blocks)

    def _chained(self, gaps: bool, once: bool) -> Iterator["Block"]:
        frontier, files = Frontier(), self.new.files
        for file in files:
            blocks = map(_as_block, file.batches(gaps))
            if not (once and self.time_kind in ("local", "zoned") and len(files) > 1):
                yield from blocks
                continue

            def note(old: Block, flaws: Any = file.flaws) -> None:
                kind = "row{s} from times already read, passed over"
                flaws.note(kind, old.n_rows, f"from line {old.lines[0]}")

            for block in frontier.beyond(blocks, note):
                frontier.advance(block.times)
                yield block


def _as_block(batch: Batch) -> "Block":
    times = batch.times or Times(np.full(batch.n_rows, NO_TIME), 0 * batch.lines, "local")
    labels = np.hstack([batch.labels, batch.extras])
    return Block(batch.values, batch.is_held, times.nanoseconds, times.offsets, labels, batch.lines)


class Block(NamedTuple):
    """Consecutive rows of a table. Each field has an entry for each row."""

    values: Floats  # NaN is a gap
    is_held: Flags  # like `values`: there was no new reading, so the last one stands
    times: Nanoseconds  # NO_TIME if the table has no clock
    offsets: Nanoseconds  # from UTC to the clock on the wall
    labels: NDArray[np.object_]  # the cells of the label columns, as typed
    lines: Indices  # in a text file, or the row's number in another, from 1

    @property
    def n_rows(self) -> int:
        return len(self.times)

    def at(self, rows: slice | Indices | Flags) -> "Block":
        return Block._make(field[rows] for field in self)

    @staticmethod
    def joined(blocks: Sequence["Block"]) -> "Block":
        filled = [block for block in blocks if block.n_rows] or blocks[:1]
        return Block(*map(np.concatenate, zip(*filled, strict=True))) if filled[1:] else filled[0]


# A leap is longer than both. It may be a wrong stamp, past which no later row would ever come.
_LEAP, _LEAP_STEPS = 7 * DAY, 100
_CONFIRMING_ROWS = 5


@dataclass
class Frontier:
    """Rows that share its stamp, or that stepped back from it, are told apart by their order."""

    time: int = NO_TIME  # the latest stamp that can be trusted
    n_rows: int = 0  # from the first with that stamp on
    _n_leaping: int = 0

    def advance(self, times: Nanoseconds) -> None:
        leap = max(_LEAP, _LEAP_STEPS * usual_step(times[: 2 * _LEAP_STEPS]) * (len(times) > 2))
        if self.time == NO_TIME and len(times):
            self.time = int(times[0])
        while len(times):
            reached = np.maximum.accumulate(np.append(self.time, times))[:-1]
            is_leap = times.astype(float) - reached > leap
            stop = int(is_leap.argmax()) if is_leap.any() else len(times)
            self._take(times[:stop])
            if stop < len(times):
                self._leap_to(int(times[stop]))
            times = times[stop + 1 :]

    def beyond(self, blocks: Iterator[Block], on_old: Callable[[Block], None]) -> Iterator[Block]:
        """The blocks without the rows at their top that lie behind it now."""
        time, n_left, has_met = self.time, self.n_rows, False
        for block in blocks:
            is_met = np.logical_or.accumulate(block.times == time) | has_met
            is_counted = np.cumsum(is_met) <= n_left
            is_unconfirmed = is_met & (block.times.astype(float) - time > _LEAP)
            is_new = ~(is_counted & ((block.times <= time) | is_unconfirmed))
            n_old = int(is_new.argmax()) if is_new.any() else block.n_rows
            n_left, has_met = n_left - int(is_met.sum()), bool(is_met[-1])
            if n_old:
                on_old(block.at(slice(n_old)))
            if is_new.any():
                yield block.at(slice(n_old, None))
                yield from blocks

    def _take(self, times: Nanoseconds) -> None:
        if not len(times):
            return
        self._n_leaping, self.n_rows = 0, self.n_rows + len(times)
        if times.max() > self.time:
            self.time, self.n_rows = int(times.max()), len(times) - int(times.argmax())

    def _leap_to(self, time: int) -> None:
        self._n_leaping, self.n_rows = self._n_leaping + 1, self.n_rows + 1
        if self._n_leaping >= _CONFIRMING_ROWS:
            self.time, self.n_rows, self._n_leaping = time, 1, 0


_MOST_BUCKETS = 1000  # for one step of the table
# Times the usual step. A longer silence is a pause, and gets no rows.
_PAUSE, _PAUSE_ON_CHANGE = 3, 100


def held(blocks: Iterator[Block]) -> Iterator[Block]:
    """Each value stands until the next. So does a gap."""
    last = None
    for block in blocks:
        if block.is_held.any():
            first = np.full(block.values.shape[1], np.nan) if last is None else last
            numbers = np.arange(1, block.n_rows + 1)[:, None] * ~block.is_held
            stream = np.vstack([first, block.values])
            values = np.take_along_axis(stream, np.maximum.accumulate(numbers), axis=0)
            block = block._replace(values=values)
        last = block.values[-1]
        yield block


class Buckets:
    """A row for each `length` of time, stamped with its start, and holding the mean."""

    def __init__(
        self, length: int, step: float, kind: TimeKind, is_angle: Flags, is_sparse: bool
    ) -> None:
        if step > _MOST_BUCKETS * length:
            raise ValueError(
                f"--every {spoken(length)} is under a thousandth of the table's step, "
                f"{spoken(step)}. Give a longer time."
            )
        self._length, self._kind, self._is_angle = length, kind, is_angle
        self._longest_hole = (_PAUSE_ON_CHANGE if is_sparse else _PAUSE) * max(step / length, 1)

    def of(self, blocks: Iterator[Block]) -> Iterator[Block]:
        waiting = None
        for block in blocks:
            block = Block.joined([waiting, block]) if waiting else block
            starts = block.times - (block.times + block.offsets) % self._length
            firsts = np.flatnonzero(np.append(True, starts[1:] != starts[:-1]))
            if len(firsts) > 1:
                means = self._means(block.at(slice(firsts[-1])), firsts[:-1])
                yield from self._filled(means, starts[firsts])
            waiting = block.at(slice(firsts[-1], None))
        if waiting:
            start = waiting.times[0] - (waiting.times[0] + waiting.offsets[0]) % self._length
            yield from self._filled(self._means(waiting, np.array([0])), np.array([start] * 2))

    def _means(self, block: Block, firsts: np.ndarray) -> Block:
        is_present = ~np.isnan(block.values)
        values = np.where(is_present, block.values, 0.0)
        counts = np.add.reduceat(is_present, firsts, dtype=float)
        counts[counts == 0] = np.nan
        means = np.add.reduceat(values, firsts) / counts
        arrows = (np.exp(1j * np.radians(values)) * is_present)[:, self._is_angle]
        directions = np.angle(np.add.reduceat(arrows, firsts), deg=True) % 360
        means[:, self._is_angle] = directions + 0 * counts[:, self._is_angle]
        is_held = np.logical_and.reduceat(block.is_held, firsts)
        return block.at(firsts)._replace(values=means, is_held=is_held)

    def _filled(self, means: Block, starts: np.ndarray) -> Iterator[Block]:
        """`starts` has one more entry: that of the bucket after the last."""
        counts = np.diff(starts) // self._length
        counts = np.where((counts < 1) | (counts > self._longest_hole), 1, counts)
        ends = np.cumsum(counts)
        for span in spans(int(ends[-1]), max(PIECE_CELLS // means.values.shape[1], 1)):
            numbers = np.arange(span.start, span.stop)
            sources = np.searchsorted(ends, numbers, side="right")
            rows, n_later = means.at(sources), numbers - (ends - counts)[sources]
            times = starts[sources] + n_later * self._length
            stamps = np.array(Times(times, rows.offsets, self._kind).written(), dtype=object)
            labels = np.column_stack([stamps, rows.labels])
            is_held = rows.is_held | (n_later > 0)[:, None]
            yield rows._replace(times=times, labels=labels, is_held=is_held)

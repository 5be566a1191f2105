"""One file or pipe of a table, and the way of its rows from cells to batches."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from akpca._base.batch import Batch
from akpca._base.notes import Note, Warn
from akpca._base.time import NO_TIME, TimeKind, Times
from akpca._base.words import listed, shown
from akpca._tables.clock import Clock
from akpca._tables.formats.json_lines import keys_in
from akpca._tables.formats.sheet import Piece, Sheet, apart
from akpca._tables.formats.stream import ahead
from akpca._tables.infer.matching import Match
from akpca._tables.options import ReadOptions, Wanted
from akpca._tables.plan import ReadPlan
from akpca._tables.read.assets import Input
from akpca._tables.read.block import Block
from akpca._tables.read.flaws import Flaws
from akpca._tables.read.rows import Cells, RowReader, drop_cut_cell
from akpca._tables.read.shapes import Tagged, Wide
from akpca._tables.sentinels import Sentinels
from akpca._tables.zones import WallClock, offsets_at

_FEWEST_FOR_CODES = 20  # rows. In fewer, 999 is as likely a reading as a code for none.


class TableFile:
    """To be read once, from top to bottom."""

    match: Match  # the table sets these three, once it has seen all its files
    differences: list[Note]  # from the schema, which are told when the reading starts
    time_kind: TimeKind | None

    def __init__(
        self, input: Input, sheet: Sheet, plan: ReadPlan, options: ReadOptions, warn: Warn
    ) -> None:
        self.input, self.sheet, self.plan, self.name = input, sheet, plan, plan.name
        self.is_pipe = sheet.origin.fraction_read is None
        self.options, self.wanted = options, Wanted()
        self.flaws = Flaws(self.name, warn, is_strict=options.strict, is_live=sheet.origin.is_live)
        self.unfinished: Batch | None = None  # the last row or scan, if the file may grow
        self.is_done = False
        self._reading: Reading | None = None

    @property
    def rejected(self) -> Counter[str]:
        return self.flaws.rejected

    @property
    def clock(self) -> Clock | None:
        """On a live pipe, a later date may overturn the plan's order of day and month."""
        return (self._reading and self._reading.reader.clock) or self.plan.clock

    def batches(self, gaps: bool = True) -> Iterator[Batch]:
        """Oldest first, as they arrive. Without `gaps`, an empty cell is an error.

        Where a slow tag has no reading, its value is NaN and `is_held`.
        """
        reading = self.start(gaps)
        parts = (reading.split(piece) for piece in self.sheet.pieces(True))
        for cells in parts if self.is_pipe else ahead(parts):  # a pipe might keep a thread waiting
            yield from reading.push(cells)
        yield from reading.finish()

    def start(self, gaps: bool = True) -> "Reading":
        for note in self.differences:
            self.flaws.warn(note)
        self._reading = Reading(self, gaps)
        return self._reading


class Reading:
    """Takes a file's pieces one by one, and gives the batches that are complete."""

    def __init__(self, file: TableFile, gaps: bool) -> None:
        plan, match, options, is_live = (
            file.plan,
            file.match,
            file.options,
            file.sheet.origin.is_live,
        )
        self._file, self._flaws, self._gaps = file, file.flaws, gaps
        self.reader = reader = RowReader(plan, match, options, file.flaws)
        latest_time = file.wanted.precedent.latest_time
        self._shape: Tagged | Wide
        if plan.long_form or plan.own_clocks:
            self._shape = Tagged(plan, match, reader, is_live, latest_time)
        else:
            self._shape = Wide(plan, match, reader, is_live, gaps)
        is_reversed = plan.timing and plan.timing.direction == "newest first"
        can_grow = plan.heading.can_grow and not is_reversed and not plan.own_clocks
        self._may_grow = file.wanted.may_grow and can_grow
        self._cut: Piece | None = None
        self._last_whole: Piece | None = None
        self._keys = set(plan.heading.names or ())
        self._sentinels = Sentinels([column.unit for column in match.schema.columns])
        self._wall = WallClock(options.timezone or "UTC", latest_time)
        self._last_time, self._n_rows = NO_TIME, 0

    def split(self, piece: Piece) -> list[Cells]:
        """The part of the work that another thread can do ahead."""
        whole, self._cut = apart(piece) if self._may_grow else (piece, None)
        self._last_whole = whole or self._last_whole
        return [self.reader.split(whole)] if whole else []

    def push(self, parts: list[Cells]) -> Iterator[Batch]:
        for cells in parts:
            self._warn_of_keys(cells.piece)
            rows = self.reader.read(cells)
            if rows.block.n_rows:
                yield from map(self._finished, self._shape.push(rows))

    def finish(self) -> Iterator[Batch]:
        file = self._file
        yield from map(self._finished, self._shape.flush(self._may_grow))
        file.flaws.report()
        file.is_done = True
        if self._may_grow:
            # What is wrong with a line that is still being written is no flaw of the file.
            self._flaws = self.reader.flaws = Flaws(file.name, lambda note: None)
            cut = [self.reader.split(self._cut)] if self._cut else []
            cut = [drop_cut_cell(cells, self._last_whole) for cells in cut]
            batches = [*self.push(cut), *map(self._finished, self._shape.flush(False))]
            file.unfinished = Batch.joined(batches) if batches else None

    def _warn_of_keys(self, piece: Piece) -> None:
        if late := [key for key in keys_in(piece) if key not in self._keys]:
            self._keys.update(late)
            fact = f"Keys that the first rows of {self._file.name} lacked are left out: "
            advice = "To use one, give it from the first row on, as null."
            self._flaws.warn(Note(f"{fact}{listed(late)}.", advice))

    def _finished(self, block: Block) -> Batch:
        match, times = self._file.match, self._times(block)
        schema, n_labels = match.schema, len(match.labels)
        codes = self._sentinels.find(block.values)
        self._n_rows += block.n_rows
        is_too_short = self._file.wanted.is_excerpt and self._n_rows < _FEWEST_FOR_CODES
        for k, code in () if is_too_short else codes:
            if len(rows := np.flatnonzero(block.values[:, k] == code)):
                block.values[rows, k] = np.nan
                example = f"{code:g} in {shown(schema.columns[k].name)}"
                self._flaws.note("code{s} for no reading, left as a gap", len(rows), example)
        labels, extras = block.labels[:, :n_labels], block.labels[:, n_labels:]
        if times and n_labels and match.labels[0] is None:  # its time has another name
            labels[:, 0] = times.written()
        cells = block.values, block.is_held
        return Batch(schema, *cells, times, labels, extras, block.lines, block.is_garbled)

    def _times(self, block: Block) -> Times | None:
        file, zone = self._file, self._file.options.timezone
        if file.time_kind is None or file.plan.clock is None:
            return None
        times = Times(block.times, block.offsets, file.time_kind)
        if zone and times.is_dated:
            is_known = block.times != NO_TIME
            utc = np.where(is_known, block.times, 0)
            utc = self._wall.in_utc(utc) if file.plan.clock.kind == "local" else utc
            times = Times(np.where(is_known, utc, NO_TIME), offsets_at(utc, zone), "zoned")
        elif file.time_kind == "local":  # as the table's first file is
            times = replace(times, nanoseconds=times.on_the_wall, offsets=0 * block.offsets)
        before = np.append(self._last_time, times.nanoseconds[:-1])
        self._last_time = times.nanoseconds[-1]
        if len(backs := np.flatnonzero(times.nanoseconds < before)):
            kind, line = "step{s} back in time, read in the file's order", block.lines[backs[0]]
            advice = "For summer time, give {timezone}." * (times.kind == "local")
            self._flaws.note(kind, len(backs), f"line {line}", advice)
        return times

"""The three shapes of a table. Each turns the file's rows into blocks, oldest first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import polars as pl

from akpca._tables.base import TableError, listed, warn
from akpca._tables.block import Block
from akpca._tables.clock import Clock
from akpca._tables.flaws import Flaws
from akpca._tables.long_form import Census, LongForm
from akpca._tables.order import Direction, oldest_first, with_times
from akpca._tables.pivot import Readings, in_time_order, pivoted
from akpca._tables.rows import RowReader, Rows
from akpca._tables.sheet import Sheet
from akpca._tables.times import NO_TIME


class Shape(Protocol):
    reader: RowReader

    def blocks(self, sheet: Sheet, wanted: list[int], flaws: Flaws, gaps: bool) -> Iterator[Block]:
        """Of the `wanted` columns or tags. Without `gaps`, an empty cell is an error."""


@dataclass
class Wide:
    reader: RowReader
    direction: Direction | None  # None leaves the rows as they come
    sparse: set[int]  # columns whose empty cells are held

    def blocks(self, sheet: Sheet, wanted: list[int], flaws: Flaws, gaps: bool) -> Iterator[Block]:
        self.reader.variables = wanted
        blocks = self._in_file_order(sheet, flaws, gaps)
        if clock := self.reader.clock:
            blocks = with_times(blocks, clock.is_time_of_day)
        return oldest_first(blocks, self.direction, flaws) if self.direction else blocks

    def _in_file_order(self, sheet: Sheet, flaws: Flaws, gaps: bool) -> Iterator[Block]:
        reader = self.reader
        is_sparse = np.isin(reader.variables, list(self.sparse))
        for block, _ in reader.read(sheet, flaws, is_last_pass=True):
            if not block.is_held.any():
                yield block
                continue
            is_missing = block.is_held & ~is_sparse
            block = block._replace(is_held=block.is_held & is_sparse)
            if gaps or not is_missing.any():
                yield block
                continue
            row, k = divmod(int(is_missing.argmax()), len(is_sparse))
            if row:
                yield block.at(slice(row))
            raise TableError(
                f"{reader.name}, {reader.place(block.lines[row], reader.variables[k])}: the value "
                "is missing, and this command needs complete rows. Fill it in, pass --skip-gaps, "
                "or leave the column out with --ignore."
            )


@dataclass
class Long:
    reader: RowReader
    form: LongForm
    census: Census
    is_live: bool

    def blocks(self, sheet: Sheet, wanted: list[int], flaws: Flaws, gaps: bool) -> Iterator[Block]:
        parts = self._readings(self.reader.read(sheet, flaws, is_last_pass=True), wanted)
        if not self.census.is_in_order and not self.is_live:
            parts = iter([in_time_order(Readings.joined(list(parts)))])
        return pivoted(parts, len(wanted), self.is_live)

    def _readings(self, batches: Iterator[Rows], wanted: list[int]) -> Iterator[Readings]:
        columns = {number: k for k, number in enumerate(wanted)}
        places = {tag: columns.get(number, -1) for tag, number in self.census.numbers.items()}
        for block, texts in batches:
            tags = self.form.tags_of(texts)
            if late := [tag for tag in tags.unique(maintain_order=True) if tag not in places]:
                places |= dict.fromkeys(late, -1)
                warn(f"Tags that the first rows lacked are left out: {listed(late)}.")
            numbers = tags.replace_strict(places, return_dtype=pl.Int64).to_numpy()
            yield Readings(block, numbers).at((numbers >= 0) & (block.times != NO_TIME))


@dataclass
class Paired:
    """Each variable has its own column of stamps, to its left."""

    reader: RowReader
    clocks: dict[int, Clock]  # by the variable

    def blocks(self, sheet: Sheet, wanted: list[int], flaws: Flaws, gaps: bool) -> Iterator[Block]:
        timing = sorted({i for clock in self.clocks.values() for i in clock.columns})
        reader = replace(self.reader, clock=None, variables=wanted, labels=[], textual=timing)
        parts = []
        for block, texts in reader.read(sheet, flaws, is_last_pass=True):
            for k, column in enumerate(wanted):
                clock = self.clocks[column]
                times, offsets, _ = clock.read(texts, block.lines)
                labels = np.column_stack([texts[i].to_numpy() for i in clock.columns])
                own = Block(
                    block.values[:, [k]], block.is_held[:, [k]], times, offsets, labels, block.lines
                )
                parts.append(Readings(own, np.full(own.n_rows, k)).at(times != NO_TIME))
        return pivoted(iter([in_time_order(Readings.joined(parts))]), len(wanted), False)

"""From a sheet's pieces to numbers and times, in the order of the file.

Polars reads the plain rows. Those in which it finds anything else get a closer look.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats, Indices
from akpca._tables.base import TableError, any_by, shown, true_at, warn
from akpca._tables.block import Block
from akpca._tables.cells import Kind, kind_of
from akpca._tables.clock import Clock, Texts, floats
from akpca._tables.flaws import Flaws
from akpca._tables.grid import Grid
from akpca._tables.numbers import NumberReader
from akpca._tables.quality import Quality
from akpca._tables.sheet import Heading, Piece, Sheet
from akpca._tables.stamps import Stamps
from akpca._tables.stream import ahead
from akpca._tables.times import NO_TIME

_TOTAL = r"(?i)^(?:(?:grand |sub)?totals?|sum|summe|gesamt|average):?$"
# Where the rows have stamps and this one has none, more words can be trusted.
_STATISTIC = (
    rf"{_TOTAL}|^(?:avg|mean|median|min(?:imum)?|max(?:imum)?|count|std|st\.? ?dev|standard dev"
    r"|mittel|durchschnitt|total|sum|average|units?\b)"
)


class Rows(NamedTuple):
    block: Block  # a cell `is_held` here if it is empty
    texts: Texts


class _Cells(NamedTuple):
    values: Floats  # right in the plain rows
    texts: Texts
    odd: Indices  # the other rows
    grid: Grid | None  # of those


@dataclass(eq=False)
class RowReader:
    name: str
    heading: Heading
    names: list[str]
    numbers: NumberReader
    clock: Clock | None
    variables: list[int]
    labels: list[int]
    is_file: bool  # a pipe might keep a thread waiting for ever
    qualities: dict[int, Quality] = field(default_factory=dict)
    textual: list[int] = field(default_factory=list)  # what else the caller wants as text
    watched: list[int] = field(default_factory=list)  # taken for text on few rows of a live pipe
    tags_of: Callable[[Texts], pl.Series] | None = None

    def read(self, sheet: Sheet, flaws: Flaws, *, is_last_pass: bool) -> Iterator[Rows]:
        n_read = 0
        parsed = ((piece, self._cells(piece)) for piece in sheet.pieces(is_last_pass=is_last_pass))
        for piece, cells in ahead(parsed) if self.is_file else parsed:
            rows = self._rows(piece, cells, n_read, flaws)
            n_read += rows.block.n_rows
            if rows.block.n_rows:
                yield rows

    def place(self, line: int, column: int | None = None) -> str:
        where = f"{self.heading.row_word} {line}"
        if column is None:
            return where
        return f"{where}, column {column + 1} ({shown(self.names[column])})"

    @property
    def _wanted_texts(self) -> list[int]:
        timing = self.clock.columns if self.clock else []
        qualities = [quality.column for quality in self.qualities.values()]
        first = [] if timing or 0 in self.variables else [0]  # it may say "Total"
        return sorted({*timing, *self.labels, *qualities, *self.textual, *self.watched, *first})

    @property
    def _has_stamps(self) -> bool:
        return bool(self.clock and self.clock.columns)

    def _rows(self, piece: Piece, cells: _Cells, n_read: int, flaws: Flaws) -> Rows:
        values, texts, odd, grid = cells
        stamps = Stamps.local(np.full(len(values), NO_TIME))
        if self.clock:
            stamps = self._stamps(self.clock, texts, n_read + np.arange(len(values)), flaws)
        is_empty, is_data = np.zeros_like(values, bool), np.ones(len(values), bool)
        if grid:
            tags = self.tags_of(texts).gather(odd) if self.tags_of else None
            values[odd], is_empty[odd], is_bad = self.numbers.read(grid, self.variables, tags)

        is_doubtful = stamps.times == NO_TIME
        if not self._has_stamps:
            is_doubtful[:] = texts[0].str.contains(_TOTAL).to_numpy() if 0 in texts else False
            is_doubtful[odd] = True
        if len(doubtful := np.flatnonzero(is_doubtful)):
            has_numbers = any_by(np.isfinite(values[doubtful]), 1)
            closer = grid if grid and np.array_equal(doubtful, odd) else piece.grid(doubtful)
            is_data[doubtful] = self._are_data(closer, has_numbers, flaws)
        if grid:
            is_long, is_short = self._note_shapes(grid, is_data[odd], flaws)
            values[odd[is_long]], is_empty[odd[is_long | is_short]] = np.nan, False
            self._note_cells(grid, is_bad & (is_data[odd] & ~is_long)[:, None], flaws)

        labels = np.empty((len(values), len(self.labels)), dtype=object)
        for k, i in enumerate(self.labels):
            labels[:, k] = texts[i].to_numpy()
        values = self.numbers.without_codes(values)
        rows = Rows(Block(values, is_empty, *stamps[:2], labels, piece.lines), texts)
        if not is_data.all():
            kept = {i: column.filter(is_data) for i, column in texts.items()}
            rows = Rows(rows.block.at(is_data), kept)
        self._note_stamps(rows, flaws)
        self._watch_for_numbers(rows)
        self._refuse_invalid(rows, flaws)
        return rows

    def _cells(self, piece: Piece) -> _Cells:
        wanted, decimal = self._wanted_texts, self.numbers.decimal_for(self.variables)
        is_apart = {*wanted}.isdisjoint(self.variables)
        plain = piece.plain(self.variables, wanted, decimal) if decimal and is_apart else None
        if plain is None:
            odd = np.arange(len(piece.lines))
            grid, values = piece.grid(odd), np.empty((len(odd), len(self.variables)))
            return _Cells(values, {i: grid.column(i) for i in wanted}, odd, grid)
        odd = np.flatnonzero(~np.isfinite(plain.numbers).all(axis=1))
        if not len(odd):
            return _Cells(*plain, odd, None)
        grid = piece.grid(odd)
        texts = {i: cells.scatter(odd, grid.column(i)) for i, cells in plain.texts.items()}
        return _Cells(plain.numbers, texts, odd, grid)

    def _note_stamps(self, rows: Rows, flaws: Flaws) -> None:
        if self.clock and (lost := true_at(rows.block.times == NO_TIME)):
            column, row = self.clock.columns[0], lost[0]
            example = (
                f"{self.place(rows.block.lines[row], column)}: {shown(rows.texts[column][row])}"
            )
            flaws.check(f"{example} is no time")
            fate = "skipped" if self.tags_of else "kept in place"  # a tag's place is its time
            flaws.note(f"row{{s}} with no time, {fate}", len(lost), example)

    def _watch_for_numbers(self, rows: Rows) -> None:
        for column in [i for i in self.watched if np.isfinite(floats(rows.texts[i])).any()]:
            self.watched.remove(column)
            warn(
                f"{self.name}: {shown(self.names[column])} holds numbers, but was taken for text "
                "by its first rows. To use it, start again with --missing or --columns."
            )

    def _refuse_invalid(self, rows: Rows, flaws: Flaws) -> None:
        for column in self.qualities.keys() & self.variables:
            quality, k = self.qualities[column], self.variables.index(column)
            if refused := true_at(quality.refuses(rows.texts[quality.column])):
                rows.block.values[refused, k], rows.block.is_held[refused, k] = np.nan, False
                example = self.place(rows.block.lines[refused[0]], quality.column)
                flaws.note("value{s} called invalid, left as a gap", len(refused), example)

    def _stamps(self, clock: Clock, texts: Texts, numbers: Indices, flaws: Flaws) -> Stamps:
        """On a live pipe, only a later date can show that the day and month were mistaken."""
        stamps = clock.read(texts, numbers)
        if not clock.rival or (stamps.times != NO_TIME).all():
            return stamps
        others = clock.rival.read(texts, numbers)
        if np.sum(others.times != NO_TIME) <= np.sum(stamps.times != NO_TIME):
            return stamps
        self.clock = clock.rival
        flaws.note("change{s} in how dates are read", 1, f"now {clock.rival.note}")
        return others

    def _are_data(self, grid: Grid, has_numbers: Flags, flaws: Flaws) -> Flags:
        """Of rows with no stamp or no number. Titles, totals and blank lines are not data."""
        pattern = _STATISTIC if self._has_stamps else _TOTAL
        has_content = grid.matching(r"[^\s,;\x00\x1a]").any(axis=1)
        is_blank = ~has_content & (grid.n_cells > 0)
        is_blank |= grid.is_empty.all(axis=1) & (self.heading.separator is not None)
        is_caption = grid.matching(pattern)
        is_note = any_by(is_caption, 1) if self._has_stamps else is_caption[:, 0]
        for row in true_at(~is_blank & ~has_numbers):
            is_note[row] |= self._is_note(grid, row)
        if notes := true_at(is_note):
            start = next(filter(None, grid.row(notes[0])))
            example = f"{self.place(grid.lines[notes[0]])}: {shown(start)}"
            flaws.note("row{s} of titles or totals, skipped", len(notes), example)
        return ~is_blank & ~is_note

    def _is_note(self, grid: Grid, row: int) -> bool:
        cells, header = grid.row(row), [name.strip() for name in self.heading.names or ()]
        if cells == header and grid.n_cells[row] <= grid.width:
            return True
        above = ([cell.strip() for cell in each[: grid.width]] for each in self.heading.preamble)
        if cells in above:  # another row of a repeated header
            return True
        if len({*cells} & {*header} - {""}) > max(len(header) / 2, 1):
            raise TableError(
                f"{self.name}, {self.place(grid.lines[row])}: a new header, with other columns. "
                "Split the file there, and give both parts."
            )
        words = [cell for cell in cells if kind_of(cell, frozenset()) is Kind.WORD]
        if self.clock and self.clock.columns:  # a stamp that was cut off starts with a digit
            return bool(words) and not re.match(r'"?\d', cells[self.clock.columns[0]])
        return bool(words) and (grid.n_cells[row] < grid.width or len({*words}) > 1)

    def _note_shapes(self, grid: Grid, is_data: Flags, flaws: Flaws) -> tuple[Flags, Flags]:
        """A row may stop short of the last columns if nobody reads them."""
        is_long = is_data & (grid.n_cells > grid.width)
        is_short = is_data & (grid.n_cells <= max(self.variables, default=0))
        for flags, kind in (is_long, "many cells, left as"), (is_short, "few cells, filled with"):
            if rows := true_at(flags):
                found = f"expected {grid.width} cells but found {grid.n_cells[rows[0]]}"
                example = f"{self.place(grid.lines[rows[0]])}: {found}"
                flaws.check(example)
                flaws.note(f"row{{s}} with too {kind} gaps", len(rows), example)
        return is_long, is_short

    def _note_cells(self, grid: Grid, is_bad: Flags, flaws: Flaws) -> None:
        if is_bad.any():
            row, k = divmod(int(is_bad.argmax()), is_bad.shape[1])
            column = self.variables[k]
            example = f"{self.place(grid.lines[row], column)}: {shown(grid.row(row)[column])}"
            flaws.check(f"{example} is not a finite number")
            flaws.note("cell{s} with no number, left as a gap", int(is_bad.sum()), example)

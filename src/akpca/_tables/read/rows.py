"""From a sheet's pieces to numbers and times, in the order of the file.

Polars reads the plain rows. Those in which it finds anything else get a closer look.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices
from akpca._base.batch import Role
from akpca._base.notes import Note
from akpca._base.time import NO_TIME
from akpca._base.words import shown
from akpca._tables.base import any_by, true_at
from akpca._tables.clock import Clock, Texts, floats
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.json_lines import under
from akpca._tables.formats.sheet import Piece
from akpca._tables.infer.matching import Match
from akpca._tables.numbers import NumberReader
from akpca._tables.options import ReadOptions
from akpca._tables.order import Years
from akpca._tables.plan import ReadPlan
from akpca._tables.read.block import Block
from akpca._tables.read.flaws import Flaws
from akpca._tables.read.tags import Tags
from akpca._tables.read.titles import TOTAL, are_data
from akpca._tables.stamps import Stamps
from akpca._tables.units import MULTIPLES

_COMPARED_ROWS = 100


class Rows(NamedTuple):
    block: Block  # a cell `is_held` here if it is empty
    texts: Texts


class Cells(NamedTuple):
    piece: Piece
    values: Floats  # right in the plain rows
    texts: Texts
    odd: Indices  # the other rows
    grid: Grid | None  # of those


def _number_reader(plan: ReadPlan, match: Match, options: ReadOptions) -> NumberReader:
    """For the schema's units. Bare numbers stay bare, though this file's are all like 1.2 K."""
    units, flags = {}, set()
    for tag, (column, found) in enumerate(zip(match.schema.columns, match.variables, strict=True)):
        own = found.column if found else column
        owner = tag if plan.long_form else found.position if found else -1
        unit = column.cell_unit or ("" if own.cell_unit in MULTIPLES else own.cell_unit)
        if found or unit:  # a tag that has yet to come keeps the first unit that it shows
            units[owner] = unit
        if Role.FLAG in (column.role, own.role):
            flags.add(owner)
    return NumberReader(plan.marks, options.missing, units, flags)


class RowReader:
    def __init__(self, plan: ReadPlan, match: Match, options: ReadOptions, flaws: Flaws) -> None:
        self._plan, self.flaws = plan, flaws
        self.clock = None if plan.own_clocks else plan.clock
        self._stamp_column = self.clock.columns[0] if self.clock and self.clock.columns else None
        self._labels = [*match.labels, *match.extras]
        self._n_read = 0
        self._tags = Tags(plan, match, flaws) if plan.long_form else None
        present = [found.position for found in match.variables if found]
        self.variables = [plan.long_form.value] if plan.long_form else present
        self.numbers = _number_reader(plan, match, options)
        self.watched = [i for i in plan.watched if i not in self.variables]
        self._years = None
        if plan.timing and plan.timing.clock.lacks_year:
            self._years = Years(plan.timing.first_year)

    def _text_columns(self) -> list[int]:
        plan = self._plan
        clocks = filter(None, [self.clock, *plan.own_clocks.values()])
        columns = {i for clock in clocks for i in clock.columns}
        columns.update(i for i in self._labels if i is not None)
        columns.update(quality.column for quality in plan.qualities.values())
        columns.update(plan.long_form.keys if plan.long_form else (), self.watched)
        if self._stamp_column is None and 0 not in self.variables:
            columns.add(0)  # it may say "Total"
        return sorted(columns)

    def read(self, cells: Cells) -> Rows:
        piece, values, texts, odd, grid = cells
        stamps = Stamps.local(np.full(len(values), NO_TIME))
        if self.clock:
            stamps = self._stamps(self.clock, texts, self._n_read + np.arange(len(values)))
        is_empty, is_data = np.zeros_like(values, bool), np.ones(len(values), bool)
        tags, is_garbled = np.zeros(len(values), np.intp), np.zeros(len(values), bool)
        if self._tags:
            tags = self._tags.of(texts, stamps.times != NO_TIME)
        if grid:
            owners = tags[odd] if self._tags else None
            values[odd], is_empty[odd], is_bad = self.numbers.read(grid, self.variables, owners)
            is_bad[tags[odd] < 0] = False

        is_doubtful = stamps.times == NO_TIME
        if self._stamp_column is None:
            is_doubtful[:] = texts[0].str.contains(TOTAL).to_numpy() if 0 in texts else False
            is_doubtful[odd] = True
        if len(doubtful := np.flatnonzero(is_doubtful)):
            has_numbers = any_by(np.isfinite(values[doubtful]), 1)
            closer = grid if grid and np.array_equal(doubtful, odd) else piece.grid(doubtful)
            is_data[doubtful] = are_data(
                self._plan, closer, has_numbers, self._stamp_column, self.flaws
            )
        if grid:
            is_long, is_short = self._note_shapes(grid, is_data[odd])
            values[odd[is_long]], is_empty[odd[is_long | is_short]] = np.nan, False
            is_garbled[odd] = is_long | is_bad.any(axis=1)
            self._note_cells(grid, is_bad & (is_data[odd] & ~is_long)[:, None])

        labels = np.full((len(values), len(self._labels)), "", dtype=object)
        for k, i in enumerate(self._labels):
            if i is not None:
                labels[:, k] = texts[i].to_numpy()
        values = self.numbers.without_codes(values)
        block = Block(values, is_empty, *stamps[:2], labels, piece.lines, tags, is_garbled)
        rows = Rows(block, texts)
        if not is_data.all():
            kept = {i: column.filter(is_data) for i, column in texts.items()}
            rows = Rows(rows.block.at(is_data), kept)
        if self._years:
            rows.block.times[:] = self._years.unwrap(rows.block.times)
        self._n_read += rows.block.n_rows
        self._note_stamps(rows)
        self._watch_for_numbers(rows)
        self._refuse_invalid(rows)
        return rows

    def split(self, piece: Piece) -> Cells:
        """The part of the work that another thread can do ahead."""
        piece = under(self._plan.heading, piece)
        wanted, decimal = self._text_columns(), self.numbers.decimal_for(self.variables)
        is_apart = {*wanted}.isdisjoint(self.variables)
        plain = piece.plain(self.variables, wanted, decimal) if decimal and is_apart else None
        if plain is None:
            odd = np.arange(len(piece.lines))
            grid, values = piece.grid(odd), np.empty((len(odd), len(self.variables)))
            return Cells(piece, values, {i: grid.column(i) for i in wanted}, odd, grid)
        odd = np.flatnonzero(~np.isfinite(plain.numbers).all(axis=1))
        if not len(odd):
            return Cells(piece, plain.numbers, plain.texts, odd, None)
        grid = piece.grid(odd)
        texts = {i: cells.scatter(odd, grid.column(i)) for i, cells in plain.texts.items()}
        return Cells(piece, plain.numbers, texts, odd, grid)

    def _note_stamps(self, rows: Rows) -> None:
        if self.clock and (lost := true_at(rows.block.times == NO_TIME)):
            column, row = self.clock.columns[0], lost[0]
            cell = shown(rows.texts[column][row])
            example = f"{self._plan.place(rows.block.lines[row], column)}: {cell}"
            self.flaws.check(f"{example} is no time")
            fate = "skipped" if self._tags else "kept in place"  # a reading's place is its time
            self.flaws.note(f"row{{s}} with no time, {fate}", len(lost), example)

    def _watch_for_numbers(self, rows: Rows) -> None:
        for column in [i for i in self.watched if np.isfinite(floats(rows.texts[i])).any()]:
            self.watched.remove(column)
            name, advice = shown(self._plan.names[column]), "To use it, start again with {columns}."
            fact = f"{name} holds numbers, but was taken for text by its first rows."
            self.flaws.warn(Note(f"{self._plan.name}: {fact}", advice))

    def _refuse_invalid(self, rows: Rows) -> None:
        for column in self._plan.qualities.keys() & self.variables:
            quality, k = self._plan.qualities[column], self.variables.index(column)
            if refused := true_at(quality.refuses(rows.texts[quality.column])):
                rows.block.values[refused, k], rows.block.is_held[refused, k] = np.nan, False
                example = self._plan.place(rows.block.lines[refused[0]], quality.column)
                self.flaws.note("value{s} called invalid, left as a gap", len(refused), example)

    def _stamps(self, clock: Clock, texts: Texts, numbers: Indices) -> Stamps:
        """On a live pipe, only a later date can show that the day and month were mistaken."""
        stamps = clock.read(texts, numbers)
        if not clock.rival or (stamps.times != NO_TIME).all():
            return stamps
        others = clock.rival.read(texts, numbers)
        if np.sum(others.times != NO_TIME) <= np.sum(stamps.times != NO_TIME):
            return stamps
        self.clock = clock.rival
        self.flaws.note("change{s} in how dates are read", 1, f"now {clock.rival.note}")
        return others

    def _note_shapes(self, grid: Grid, is_data: Flags) -> tuple[Flags, Flags]:
        """A row may stop short of the last columns if nobody reads them."""
        is_long = is_data & (grid.n_cells > grid.width)
        is_short = is_data & (grid.n_cells <= max(self.variables, default=0))
        for flags, kind in (is_long, "many cells, left as"), (is_short, "few cells, filled with"):
            if rows := true_at(flags):
                found = f"expected {grid.width} cells but found {grid.n_cells[rows[0]]}"
                example = f"{self._plan.place(grid.lines[rows[0]])}: {found}"
                self.flaws.check(example)
                self.flaws.note(f"row{{s}} with too {kind} gaps", len(rows), example)
        return is_long, is_short

    def _note_cells(self, grid: Grid, is_bad: Flags) -> None:
        if is_bad.any():
            row, k = divmod(int(is_bad.argmax()), is_bad.shape[1])
            column = self.variables[k]
            example = f"{self._plan.place(grid.lines[row], column)}: {shown(grid.row(row)[column])}"
            self.flaws.check(f"{example} is not a finite number")
            self.flaws.note("cell{s} with no number, left as a gap", int(is_bad.sum()), example)


def drop_cut_cell(cells: Cells, above: Piece | None) -> Cells:
    """Of one row with no line end. Its last cell may have lost some digits."""
    grid = cells.piece.grid(np.arange(1))
    if above and grid.n_cells[0] == grid.width:
        others = above.grid(np.arange(len(above.lines))[-_COMPARED_ROWS:]).column(grid.width - 1)
        if _is_whole(grid.row(0)[-1], others.to_list()):
            return cells
    if grid.n_cells[0] >= grid.width or grid.n_cells[0] == 1:  # a shorter row has lost it already
        last = min(grid.n_cells[0], grid.width) - 1
        grid = replace(grid, cells=grid.cells.scatter(last, ""), n_cells=np.array([last]))
    texts = {i: grid.column(i) for i in cells.texts}
    return Cells(cells.piece, np.empty_like(cells.values), texts, np.arange(1), grid)


def _is_whole(cell: str, above: list[str]) -> bool:
    """If it repeats the cell above it, or has as many decimals as any of those."""
    n_decimals = [len("".join(re.findall(r"[.,](\d+)$", text))) for text in (cell, *above)]
    return cell == above[-1] or n_decimals[0] >= max(1, *n_decimals)

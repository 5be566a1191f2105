"""The rows from which it is decided what each column is."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from akpca._base.arrays import Floats
from akpca._base.time import Nanoseconds
from akpca._tables.base import EmptyTableError, true_at
from akpca._tables.cells import Kind, declared_markers, is_flag
from akpca._tables.clock import Clock
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.sheet import Heading, Sheet
from akpca._tables.infer.profile import Profile, profile_of
from akpca._tables.names import unique, unit_in
from akpca._tables.numbers import NumberReader
from akpca._tables.options import ReadOptions
from akpca._tables.sentinels import is_sure_code
from akpca._tables.stamps import Stamps

_SAMPLE_CELLS, _FEWEST_ROWS = 120_000, 10
_ENOUGH_SPELLINGS = 20  # of a column that the first rows left open


class _Columns(dict[int, pl.Series]):
    def __init__(self, grid: Grid) -> None:
        self._grid = grid

    def __missing__(self, position: int) -> pl.Series:
        return self.setdefault(position, self._grid.column(position))


@dataclass(eq=False)
class Sample:
    name: str  # of the file
    heading: Heading
    options: ReadOptions
    grid: Grid
    is_whole: bool  # no later row will show anything new
    n_consecutive: int  # the first rows; any others were picked from further down
    known_labels: tuple[str, ...]  # of an earlier export, which may have had more rows to show them
    _stamps: dict[tuple, Stamps] = field(default_factory=dict)

    @property
    def has_header(self) -> bool:
        return self.heading.names is not None

    @cached_property
    def profile(self) -> Profile:
        markers, heading = declared_markers(self.options.missing), self.heading
        decimal = self.options.decimal or heading.decimal
        return profile_of(self.grid, markers, decimal, heading.separator)

    @property
    def kinds(self) -> list[Kind]:
        return self.profile.kinds

    @cached_property
    def typed_names(self) -> list[str]:
        return [name.strip() for name in self.heading.names or [""] * self.grid.width]

    @cached_property
    def has_row_names(self) -> bool:
        """As pandas and R write them, with no name above."""
        is_unnamed = self.has_header and not self.typed_names[0]
        return is_unnamed and self.grid.width > 1 and self.kinds[0] is not Kind.EMPTY

    @cached_property
    def names(self) -> list[str]:
        names = [name or f"x{i}" for i, name in enumerate(self.typed_names, 1)]
        if self.has_row_names:
            names[0] = "time" if self.kinds[0] is Kind.TIME else "row"
        return unique(names)

    @cached_property
    def units(self) -> list[str]:
        """From the cells, a row of units, or the names."""
        row = self.heading.units + [""] * self.grid.width
        choices = zip(self.profile.units, row, map(unit_in, self.names), strict=False)
        return [next((unit for unit in units if unit.strip("-")), "") for units in choices]

    @cached_property
    def texts(self) -> _Columns:
        return _Columns(self.grid)

    @cached_property
    def flags(self) -> set[int]:
        """The columns that hold two states in words."""
        worded = (i for i, kind in enumerate(self.kinds) if kind is Kind.WORD)
        return {i for i in worded if is_flag(self.texts[i])}

    @cached_property
    def numbers(self) -> Floats:
        """NaN in the columns that hold none."""
        numeric = [i for i, kind in enumerate(self.kinds) if kind is Kind.NUMBER or i in self.flags]
        numbers = np.full((len(self.grid), self.grid.width), np.nan)
        units = dict(enumerate(self.profile.units))
        reader = NumberReader(self.profile.marks, self.options.missing, units, self.flags)
        numbers[:, numeric] = reader.read(self.grid, numeric).values
        return numbers

    @cached_property
    def blank_columns(self) -> set[int]:
        """Those with nothing but empty cells, markers, or a code for no reading."""
        blank = {i for i, kind in enumerate(self.kinds) if kind in (Kind.EMPTY, Kind.MISSING)}
        low, high = np.fmin.reduce(self.numbers), np.fmax.reduce(self.numbers)
        return blank | {i for i in true_at(low == high) if is_sure_code(low[i])}

    def was_label(self, column: int) -> bool:
        return column < len(self.names) and self.names[column] in self.known_labels

    def stamps_by(self, clock: Clock) -> Stamps:
        if clock.terms not in self._stamps:
            self._stamps[clock.terms] = clock.read(self.texts, np.arange(len(self.grid)))
        return self._stamps[clock.terms]

    def times_by(self, clock: Clock) -> Nanoseconds:
        return self.stamps_by(clock).times


def first_rows(sheet: Sheet, n_awaited: int | None) -> tuple[Grid, bool]:
    """And whether they are all. A live pipe is read no further than `n_awaited` rows need."""
    grids, room = [], max(_SAMPLE_CELLS // sheet.heading.width, _FEWEST_ROWS)
    n_rows, is_whole = 0, False
    for piece in sheet.pieces(False):
        grid = piece.grid(np.arange(min(len(piece.lines), room + 1)))
        grids.append(grid.at(np.flatnonzero(~grid.is_empty.all(axis=1))))
        n_rows += len(grids[-1])
        is_full = n_rows >= min(room, n_awaited or room) or len(grid) < len(piece.lines)
        if n_rows and is_full:
            break
    else:
        is_whole = True
    if not n_rows:
        raise EmptyTableError(f"{sheet.origin.name} has no rows.")
    return Grid.joined(grids), is_whole


def with_later_rows(sheet: Sheet, first: Grid, columns: list[int], clock: Clock | None) -> Grid:
    """Read on, for the rows that show what these columns hold, and the order of day and month."""
    grids, seen = [first], {i: set(first.column(i).unique()) for i in columns}
    is_time_open = bool(clock and clock.rival)
    for piece, texts in sheet.texts(columns):
        picks = {len(piece.lines) // 2, len(piece.lines) - 1} if is_time_open else set()
        for i in list(seen):
            firsts = texts[i].arg_unique().to_list()[: 2 * _ENOUGH_SPELLINGS]
            picks.update(row for row in firsts if texts[i][row] not in seen[i])
            seen[i].update(texts[i].gather(firsts))
            if len(seen[i]) > _ENOUGH_SPELLINGS:
                del seen[i]
        if later := sorted(row for row in picks if piece.lines[row] > first.lines[-1]):
            grids.append(piece.grid(np.array(later)))
            is_time_open = is_time_open and not _parts_readings(clock, first, grids[-1])
        if not seen and not is_time_open:
            break
    return Grid.joined(grids)


def _parts_readings(clock: Clock | None, first: Grid, later: Grid) -> bool:
    """Whether the later rows lie on another day, which one reading takes for another month."""
    if clock is None or clock.rival is None:
        return False
    rows = Grid.joined([first.at(np.arange(1)), later])
    mine, theirs = (each.read(_Columns(rows), rows.lines).times for each in (clock, clock.rival))
    return not np.array_equal(mine - mine[0], theirs - theirs[0])

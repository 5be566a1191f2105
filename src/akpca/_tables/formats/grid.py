"""Rows of cells as text, and how records split into them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Self

import numpy as np
import polars as pl

from akpca._base.arrays import Flags, Floats, Indices
from akpca._tables.base import MAX_COLUMNS
from akpca._tables.formats.records import QUOTED_BREAK, Records
from akpca._tables.stamps import WITH_SPACES

_QUOTED = r'"[^"]*(?:""[^"]*)*"'


@dataclass(frozen=True, eq=False)
class Grid:
    """One flat series, so that the cost of an operation does not grow with the columns."""

    cells: pl.Series  # row by row, with no space around them, and "" where there is nothing
    width: int
    lines: Indices  # of each row in a text file, or its number in another, from 1
    n_cells: Indices  # that each row had, which may be more or fewer than `width`

    @classmethod
    def of(cls, cells: pl.Series, width: int, lines: Indices) -> Self:
        tidy = cells.cast(pl.String).fill_null("").str.strip_chars()
        return cls(tidy, width, lines, np.full(len(lines), width))

    @classmethod
    def joined(cls, grids: Sequence["Grid"]) -> Self:
        cells = pl.concat([grid.cells for grid in grids], rechunk=True)
        lines, n_cells = np.hstack([[grid.lines, grid.n_cells] for grid in grids])
        return cls(cells, grids[0].width, lines, n_cells)

    def __len__(self) -> int:
        return len(self.lines)

    def column(self, position: int) -> pl.Series:
        return self.cells.gather_every(self.width, position)

    def row(self, number: int) -> list[str]:
        return self.cells.slice(number * self.width, self.width).to_list()

    def at(self, rows: Indices) -> "Grid":
        places = rows[:, None] * self.width + np.arange(self.width)
        cells = self.cells.gather(places.ravel())
        return Grid(cells, self.width, self.lines[rows], self.n_cells[rows])

    def shaped(self, flat: pl.Series) -> np.ndarray:
        return flat.to_numpy(writable=True).reshape(len(self), self.width)

    def matching(self, pattern: str) -> Flags:
        return self.shaped(self.cells.str.contains(pattern))

    @property
    def is_empty(self) -> Flags:
        return self.shaped(self.cells == "")

    @property
    def plain_numbers(self) -> Floats:
        """NaN where a cell holds anything else."""
        return self.shaped(self.cells.cast(pl.Float64, strict=False))


@cache
def _cell_pattern(separator: str) -> str:
    """For Python and Polars alike. Except between spaces, a cell comes with the mark before it."""
    if separator == " ":
        return rf"(?i)(?:{_QUOTED}|{WITH_SPACES})\S*|\S+"
    mark = f"\\u{ord(separator):04x}"
    return f"{mark}(?: *{_QUOTED})?[^{mark}]*"


def split(text: str, separator: str) -> list[str]:
    """Split one record into cells, stopping just past the limit on columns.

    >>> split('2024-01-31 10:00:00  "pump 1"  2.5', " ")
    ['2024-01-31 10:00:00', 'pump 1', '2.5']
    """
    if separator != " " and '"' not in text:
        return text.split(separator, MAX_COLUMNS)
    found = re.finditer(_cell_pattern(separator), separator + text)
    cells = [cell[0].removeprefix(separator).strip() for cell in islice(found, MAX_COLUMNS + 1)]
    return [_unquoted(cell) if re.fullmatch(_QUOTED, cell) else cell for cell in cells]


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"').replace(QUOTED_BREAK, "\n")


def split_all(records: Records, rows: Indices, separator: str, width: int) -> Grid:
    """Short rows are padded with empty cells, and long ones cut."""
    texts, has_quotes = records.texts.gather(rows), b'"' in records.data
    if separator == " ":
        lists = ('"" ' + texts).str.extract_all(_cell_pattern(separator))
    elif has_quotes:
        lists = (2 * separator + texts).str.extract_all(_cell_pattern(separator))
    else:
        lists = (separator + texts).str.split(separator)
    # Each list starts with an empty cell of our own, which also serves as the padding.
    counts = lists.list.len().to_numpy().astype(np.intp)
    cells = lists.explode().str.strip_prefix(separator).str.strip_chars()
    if has_quotes or separator == " ":
        inner = cells.str.strip_prefix('"').str.strip_suffix('"').str.strip_chars()
        inner = inner.str.replace_many(['""', QUOTED_BREAK], ['"', "\n"])
        cells = inner.zip_with(cells.str.contains(f"^{_QUOTED}$"), cells)

    starts, places = np.cumsum(counts) - counts, np.arange(1, width + 1)
    is_filled = (cells != "").to_numpy()
    n_filled = np.maximum.reduceat(np.arange(len(cells)) * is_filled, starts) - starts
    n_cells = np.maximum(np.minimum(counts - 1, width), n_filled)
    if records.is_cut and rows[-1] == len(records.lines) - 1 and 1 < n_cells[-1] < width:
        n_cells[-1] -= 1  # its last number may have lost some digits
    picks = starts[:, None] + places * (places <= n_cells[:, None])
    return Grid(cells.gather(picks.ravel()), width, records.lines[rows], n_cells)

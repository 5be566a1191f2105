"""What every open table offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from akpca._tables.base import ReadOptions, TableError, listed, printable, shown
from akpca._tables.columns import Columns, NameFinder
from akpca._tables.numbers import missing_values


@dataclass(frozen=True)
class Block:
    """One or more consecutive rows of a table.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns)
        C-ordered float64, with NaN where a value is missing.
    labels : list of tuple of str
        Each row's cells in the label columns, as typed.
    lines : ndarray of shape (n_rows,)
        Each row's line in a text file, or its number in a binary one, from 1.
    """

    values: NDArray[np.float64]
    labels: list[tuple[str, ...]]
    lines: NDArray[np.int64]


def label_rows(columns: list[list[str]], n_rows: int) -> list[tuple[str, ...]]:
    """Turn any number of label columns, even none, into one tuple a row."""
    if not columns:
        return [()] * n_rows
    return list(zip(*columns, strict=True))


class Table(ABC):
    """An open table, to be read once from top to bottom.

    Attributes
    ----------
    name : str
        The file's name, safe to print.
    has_header : bool
        Whether the column names come from the file.
    """

    _row_word = "row"

    def __init__(self, name: str, columns: Columns, has_header: bool, options: ReadOptions) -> None:
        self.name = name
        self.has_header = has_header
        self._columns = columns
        self._variables = columns.variables
        self._missing_values = missing_values(options)

    @property
    def columns(self) -> list[str]:
        """The names of the numeric columns, in the order of `Block.values`."""
        return self._names(self._variables)

    @property
    def label_columns(self) -> list[str]:
        """The names of the time, id and row-name columns."""
        return self._names(self._columns.labels)

    @property
    def summary(self) -> str:
        """One line that says what was understood, and which text columns were left out."""
        count = len(self._variables)
        parts = [self._describe(), f"{count:,} numeric column{'s' * (count != 1)}"]
        if self._columns.labels:
            parts.append(f"rows labelled by {listed(self.label_columns)}")
        for reason, positions in ("text", self._columns.left_out), ("empty", self._columns.blank):
            if positions:
                parts.append(f"left out as {reason}: {listed(self._names(positions))}")
        return printable(f"{self.name}: {'; '.join(parts)}")

    @property
    @abstractmethod
    def fraction_read(self) -> float | None:
        """How much has been read, from 0 to 1; None for a pipe."""

    def select(self, names: Sequence[str]) -> None:
        """Keep only these numeric columns, in this order. Call it before `blocks`."""
        finder = NameFinder(self.columns, self.name)
        found = [finder.find(name) for name in names]
        absent = [name for name, i in zip(names, found, strict=True) if i is None]
        if absent or len(set(found)) < len(found):
            raise TableError(
                f"{self.name}: needs a numeric column for each of {listed(absent or names)}, but "
                f"has {listed(self.columns, 20)}. Check the header, --columns and --ignore."
            )
        self._variables = [self._variables[i] for i in found if i is not None]

    def blocks(self, *, gaps: bool) -> Iterator[Block]:
        """Yield the rows as they arrive; those before a bad one come before its error.

        Parameters
        ----------
        gaps : bool
            Whether a missing value is delivered as NaN, or is an error.
        """
        for block in self._read():
            values, marked = block.values, np.isin(block.values, self._missing_values)
            bad = np.isinf(values) & ~marked if gaps else ~np.isfinite(values) | marked
            row, column = divmod(int(bad.argmax()), bad.shape[1]) if bad.any() else (len(bad), 0)
            if row:
                good = np.ascontiguousarray(np.where(marked, np.nan, values)[:row])
                yield Block(good, block.labels[:row], block.lines[:row])
            if row < len(bad):
                place = self._place(block.lines[row], self._variables[column])
                raise TableError(f"{place}: {_complaint(values[row, column], marked[row, column])}")

    @abstractmethod
    def _read(self) -> Iterator[Block]:
        """Yield the rows, with infinities and numeric markers of missing values still in them."""

    @abstractmethod
    def _describe(self) -> str:
        """Say what the format is."""

    def _names(self, positions: list[int]) -> list[str]:
        return [self._columns.names[i] for i in positions]

    def _place(self, line: int, position: int) -> str:
        column = shown(self._columns.names[position])
        return f"{self.name}, {self._row_word} {line}, column {position + 1} ({column})"


def _complaint(value: float, marked: bool) -> str:
    if np.isinf(value) and not marked:
        return f"'{value}' is infinite. Correct it, or pass --missing=inf to treat it as missing."
    return (
        f"the value is missing{f' ({value:g})' if marked else ''}, and this command needs complete "
        "rows. Fill it in, pass --skip-gaps, or leave the column out with --ignore."
    )

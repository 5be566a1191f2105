"""What every format offers the reader: names, and rows of cells, a piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl

from akpca._base.arrays import Floats, Indices
from akpca._tables.grid import Grid


class Plain(NamedTuple):
    """Some columns of a piece, as Polars reads them unaided."""

    numbers: Floats  # not finite wherever a cell needs a closer look
    texts: dict[int, pl.Series]  # by position


def as_matrix(frame: pl.DataFrame, columns: list[int]) -> Floats:
    if not columns:
        return np.empty((len(frame), 0))
    return frame[:, columns].cast(pl.Float64, strict=False).to_numpy(writable=True)


class Piece(Protocol):
    @property
    def lines(self) -> Indices: ...

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> Plain | None:
        """The quick way, if there is one. `decimal` is the only mark that it may take as one."""

    def grid(self, rows: Indices) -> Grid:
        """Every cell of these rows, as text."""


@dataclass(frozen=True)
class Heading:
    names: list[str] | None  # as typed
    width: int
    description: str  # of the format
    row_word: str = "row"
    separator: str | None = None
    decimal: str | None = None  # if the format settles it
    units: list[str] = field(default_factory=list)
    preamble: list[list[str]] = field(default_factory=list)  # the rows above the data
    index: list[int] = field(default_factory=list)  # columns that the file says are its row labels


class Sheet(Protocol):
    heading: Heading

    def pieces(self, *, is_last_pass: bool = False) -> Iterator[Piece]:
        """From the top. None is empty."""

"""What every format offers the reader: names, and rows of cells, a piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, Self

import numpy as np
import polars as pl

from akpca._base.arrays import Floats, Indices
from akpca._tables.base import Decision
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.stream import Origin
from akpca._tables.names import unique


class Plain(NamedTuple):
    """Some columns of a piece, as Polars reads them unaided."""

    numbers: Floats  # not finite wherever a cell needs a closer look
    texts: dict[int, pl.Series]  # by position
    is_sure: bool = True  # no row has quotes or surplus cells that may have spoiled its texts


def as_matrix(frame: pl.DataFrame, columns: list[int]) -> Floats:
    if not columns:
        return np.empty((len(frame), 0))
    return frame[:, columns].cast(pl.Float64, strict=False).to_numpy(writable=True)


class Piece(Protocol):
    @property
    def lines(self) -> Indices: ...

    @property
    def is_cut(self) -> bool:
        """Whether its last row is the last of a text, and has no line end."""

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self: ...

    def at(self, rows: Indices) -> Self: ...

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> Plain | None:
        """The quick way, if there is one. `decimal` is the only mark that it may take as one."""

    def grid(self, rows: Indices) -> Grid:
        """Every cell of these rows, as text."""


@dataclass(frozen=True)
class Heading:
    names: list[str] | None  # as typed
    width: int
    decisions: tuple[Decision, ...]  # about the format and the layout
    row_word: str = "row"
    separator: str | None = None
    decimal: str | None = None  # if the format settles it
    units: list[str] = field(default_factory=list)
    preamble: list[list[str]] = field(default_factory=list)  # the rows above the data
    index: list[int] = field(default_factory=list)  # columns that the file says are its row labels
    is_keyed: bool = False  # each row names its own columns, so more may appear
    can_grow: bool = False  # the format lets a logger add rows at its end
    unused: tuple[str, ...] = ()  # columns that play no part, such as the one that names the assets

    @property
    def unique_names(self) -> list[str]:
        typed = self.names or [""] * self.width
        return unique([name.strip() or f"x{i}" for i, name in enumerate(typed, 1)])


@dataclass(frozen=True)
class Sheet:
    origin: Origin
    heading: Heading
    # From the top; none is empty. The argument says whether this is the last pass.
    pieces: Callable[[bool], Iterator[Piece]]

    def texts(self, columns: list[int]) -> Iterator[tuple[Piece, dict[int, pl.Series]]]:
        """A pass over the cells of a few columns."""
        for piece in self.pieces(False):
            plain = piece.plain([], columns, ".")
            if plain and plain.is_sure:
                yield piece, plain.texts
            else:
                grid = piece.grid(np.arange(len(piece.lines)))
                yield piece, {i: grid.column(i) for i in columns}


def apart(piece: Piece) -> tuple[Piece | None, Piece | None]:
    """Its whole rows, and the one that is cut off."""
    if not piece.is_cut:
        return piece, None
    rows = np.arange(len(piece.lines))
    return piece.at(rows[:-1]) if len(rows) > 1 else None, piece.at(rows[-1:])

"""Delimited text, once its layout is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from akpca._base.arrays import Indices, spans
from akpca._tables.base import PIECE_CELLS
from akpca._tables.formats.grid import Grid, split_all
from akpca._tables.formats.records import QUOTED_BREAK, Records
from akpca._tables.formats.sheet import Plain, as_matrix

_WIDEST_PLAIN = 5000  # columns: Polars takes some time for each, which few rows do not repay
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


def pieces_of(
    batches: Iterator[Records], separator: str, width: int, first_line: int
) -> Iterator["_Piece"]:
    for batch in batches:
        records = batch.from_line(first_line).without_comments()
        for span in spans(len(records.lines), max(PIECE_CELLS // width, 1)):
            yield _Piece(records.at(np.arange(span.start, span.stop)), separator, width)


@dataclass(frozen=True, eq=False)
class _Piece:
    records: Records
    separator: str
    width: int

    @property
    def lines(self) -> Indices:
        return self.records.lines

    @property
    def is_cut(self) -> bool:
        return self.records.is_cut

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        data = b"".join(piece.records.data for piece in pieces)
        lines, last = np.concatenate([piece.lines for piece in pieces]), pieces[-1]
        return cls(Records(data, lines, last.is_cut), last.separator, last.width)

    def at(self, rows: Indices) -> Self:
        return type(self)(self.records.at(rows), self.separator, self.width)

    def grid(self, rows: Indices) -> Grid:
        return split_all(self.records, rows, self.separator, self.width)

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> Plain | None:
        data, has_commas = self.records.data, decimal == ","
        if (has_commas and self.separator == ",") or self.width > _WIDEST_PLAIN:
            return None
        if QUOTED_BREAK.encode() in data or self.records.odd_lines or self.is_cut:
            return None
        # Polars' own setting for decimal commas would also take the point in 1.360 as one.
        data = data.translate(_SWAPPED_MARKS) if has_commas else data
        names = [str(i) for i in range(self.width + 1)]  # and one for the cells of a long row
        types = dict.fromkeys(names, pl.String) | {names[i]: pl.Float64 for i in numeric}
        try:
            frame = pl.read_csv(
                self.separator.join(names).encode() + b"\n" + data,
                separator=self.separator,
                schema=types,
                ignore_errors=True,
                truncate_ragged_lines=True,
            )
        except (pl.exceptions.PolarsError, ValueError):
            return None
        if len(frame) != len(self.lines):
            return None
        numbers = as_matrix(frame, numeric)
        is_odd = frame[:, -1].is_not_null()
        texts = {i: frame[:, i].cast(pl.String).fill_null("").str.strip_chars() for i in textual}
        for i, cells in texts.items():
            is_odd |= cells.str.starts_with('"') | ((cells == "") & (self.separator == " "))
            texts[i] = cells.str.replace_many([".", ","], [",", "."]) if has_commas else cells
        numbers[is_odd.to_numpy()] = np.nan
        return Plain(numbers, texts, is_sure=not is_odd.any())

"""Delimited text, from a file or from a pipe that may be slow."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from akpca._base.arrays import Indices, spans
from akpca._base.notes import InputError
from akpca._tables.base import PIECE_CELLS, SEPARATOR_NAMES, Decision
from akpca._tables.formats.grid import Grid, split_all
from akpca._tables.formats.records import COMMENT, QUOTED_BREAK, Lines, Records, with_quoted_breaks
from akpca._tables.formats.sheet import Heading, Plain, as_matrix
from akpca._tables.formats.stream import File, Stream
from akpca._tables.infer.layout import Layout, Sample, find_layout
from akpca._tables.options import ReadOptions

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 60_000
_LONG_ROWS = 10  # that are taken past that many characters
_CONFIRMING_ROWS = 200
_MOST_COMMENTS = 100  # the last ones above the data, which may hold the names
_WIDEST_PLAIN = 5000  # columns: Polars takes some time for each, which few rows do not repay
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")
_SWAPPED_MARKS = bytes.maketrans(b".,", b",.")


class _Sampler:
    """Collects the records that settle the layout: the same ones however they arrive."""

    def __init__(self) -> None:
        self.rows: Sample = []
        self._comments: Sample = []
        self._size = self._n_long = 0

    @property
    def sample(self) -> Sample:
        return sorted(self.rows + self._comments)

    @property
    def is_full(self) -> bool:
        return len(self.rows) >= _SAMPLE_ROWS or self._n_long >= _LONG_ROWS

    def add(self, records: Records) -> None:
        for line, data in zip(records.lines, io.BytesIO(records.data), strict=True):
            text = data[:-1].decode()
            if self.is_full:
                return
            if COMMENT.match(text):
                self._comments = [*self._comments, (int(line), text)][-_MOST_COMMENTS:]
            elif text.strip(" \t,;"):
                self.rows.append((int(line), text))
                self._size += len(text)
                self._n_long += self._size > _SAMPLE_CHARACTERS


class Delimited:
    """The layout comes from the first rows.

    A live pipe cannot wait for those, so it starts on the layout that its first row of data
    suggests, which the later rows must confirm.
    """

    def __init__(self, stream: Stream, options: ReadOptions) -> None:
        self._stream, self._options = stream, options
        self._lines = Lines(stream.name, options.encoding)
        self._is_provisional = False
        self._layout = layout = self._first_layout()
        self.heading = Heading(
            layout.names,
            layout.width,
            self._decisions(),
            "line",
            layout.separator,
            units=layout.units,
            preamble=layout.preamble,
            can_grow=stream.fraction_read is None or isinstance(stream, File),
        )

    def pieces(self, is_last_pass: bool = False) -> Iterator["_Piece"]:
        layout = self._layout
        batches = self._records(layout.separator, is_last_pass)
        if self._is_provisional and is_last_pass:
            batches = self._confirmed(batches)
        for batch in batches:
            records = batch.from_line(layout.first_line).without_comments()
            for span in spans(len(records.lines), max(PIECE_CELLS // layout.width, 1)):
                part = records.at(np.arange(span.start, span.stop))
                yield _Piece(part, layout.separator, layout.width)

    def _records(self, separator: str | None, is_last_pass: bool = False) -> Iterator[Records]:
        lines = self._lines.of(self._stream.chunks(is_last_pass=is_last_pass))
        return with_quoted_breaks(lines, separator)

    def _first_layout(self) -> Layout:
        sampler = _Sampler()
        for records in self._records(self._options.separator):
            sampler.add(records)
            if sampler.is_full:
                break
            if self._stream.is_live and (layout := self._early_layout(sampler)):
                self._is_provisional = len(sampler.rows) < _CONFIRMING_ROWS
                return layout
        return self._layout_of(sampler)

    def _early_layout(self, sampler: _Sampler) -> Layout | None:
        try:
            layout = self._layout_of(sampler)
        except InputError:
            return None  # titles and headers alone make no table yet
        return layout if layout.is_convincing else None

    def _layout_of(self, sampler: _Sampler) -> Layout:
        sample, name = sampler.sample, self._stream.name
        if sample and _BINARY.search(sample[0][1].replace("\0", "", 1)):
            raise InputError(
                f"{name} is not text.",
                "Save the table as CSV, Parquet or .npy; "
                "if it is UTF-16 with no byte-order mark, give {encoding} utf-16-le.",
            )
        return find_layout(sample, self._options, name)

    def _confirmed(self, batches: Iterator[Records]) -> Iterator[Records]:
        sampler = _Sampler()
        for batch in batches:
            sampler.add(batch)
            yield batch
            if sampler.is_full or len(sampler.rows) >= _CONFIRMING_ROWS:
                break
        if self._layout_of(sampler) != self._layout:
            raise InputError(
                f"{self._stream.name}, line {self._layout.first_line}: this seemed to start the "
                "data, but the rows after it disagree.",
                "Remove any title, or use {separator}, {header} or {no_header}.",
            )
        yield from batches

    def _decisions(self) -> tuple[Decision, ...]:
        layout, found = self._layout, []
        if layout.width > 1:
            name = SEPARATOR_NAMES.get(layout.separator, layout.separator)
            reason = "it gives numbers in most rows"
            found.append(Decision("separator", f"{name}-separated", reason, "separator"))
        if not self._options.encoding and self._lines.encoding not in (None, "utf_8", "utf_16"):
            finding = f"taken as {self._lines.encoding}"
            found.append(Decision("encoding", finding, "it is not UTF-8", "encoding", True))
        reason = "by the words above the rows of numbers"
        return *found, Decision("header", layout.described("line"), reason, "header")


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
        if has_commas and self.separator == ",":
            return None
        if QUOTED_BREAK.encode() in data or self.records.is_cut or self.width > _WIDEST_PLAIN:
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

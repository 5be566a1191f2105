"""Opening delimited text: its layout comes from the first rows.

A live pipe cannot wait for those, so it starts on the layout that its first row of data suggests,
which the later rows must confirm.
"""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from akpca._base.notes import InputError
from akpca._tables.base import SEPARATOR_NAMES, Decision
from akpca._tables.formats.delimited import pieces_of
from akpca._tables.formats.records import COMMENT, Lines, Records, with_quoted_breaks
from akpca._tables.formats.sheet import Heading, Piece, Sheet
from akpca._tables.formats.stream import Stream
from akpca._tables.infer.layout import Layout, find_layout
from akpca._tables.options import ReadOptions

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 1000, 60_000
_LONG_ROWS = 10  # that are taken past that many characters
_CONFIRMING_ROWS = 200
_MOST_COMMENTS = 100  # the last ones above the data, which may hold the names
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")


def open_text(stream: Stream, options: ReadOptions, row_word: str = "line") -> Sheet:
    lines, sampler, early = (
        Lines(stream.name, options.encoding),
        _Sampler(stream.name, options),
        None,
    )
    for records in with_quoted_breaks(lines.of(stream.chunks()), options.separator):
        sampler.add(records)
        if sampler.is_full or (stream.is_live and (early := sampler.early_layout())):
            break
    layout = early or sampler.layout()

    def pieces(is_last_pass: bool) -> Iterator[Piece]:
        chunks = stream.chunks(is_last_pass=is_last_pass)
        batches = with_quoted_breaks(lines.of(chunks), layout.separator)
        if early and is_last_pass and len(sampler.rows) < _CONFIRMING_ROWS:
            batches = _Sampler(stream.name, options).confirm(layout, batches)
        return pieces_of(batches, layout.separator, layout.width, layout.first_line)

    decisions = tuple(_decisions(layout, None if options.encoding else lines.encoding, row_word))
    heading = Heading(layout.names, layout.width, decisions, row_word, layout.separator)
    return Sheet(stream, replace(heading, units=layout.units, preamble=layout.preamble), pieces)


def _decisions(layout: Layout, encoding: str | None, row_word: str) -> Iterator[Decision]:
    if layout.width > 1:
        name = SEPARATOR_NAMES.get(layout.separator, layout.separator)
        yield Decision(
            "separator", f"{name}-separated", "it gives numbers in most rows", "separator"
        )
    if encoding not in (None, "utf_8", "utf_16"):
        yield Decision("encoding", f"taken as {encoding}", "it is not UTF-8", "encoding", True)
    header = f"header on {row_word} {layout.header_line}" if layout.header_line else "no header"
    if layout.preamble:
        header += f", data from {row_word} {layout.first_line} (titles and units skipped)"
    yield Decision("header", header, "by the words above the rows of numbers", "header")


class _Sampler:
    """Collects the records that settle the layout: the same ones however they arrive."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        self._name, self._options = name, options
        self.rows: list[tuple[int, str]] = []
        self._comments: list[tuple[int, str]] = []
        self._size = self._n_long = 0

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

    def layout(self) -> Layout:
        sample = sorted(self.rows + self._comments)
        if sample and _BINARY.search(sample[0][1].replace("\0", "", 1)):
            raise InputError(
                f"{self._name} is not text.",
                "Save the table as CSV, Parquet or .npy; "
                "if it is UTF-16 with no byte-order mark, give {encoding} utf-16-le.",
            )
        return find_layout(sample, self._options, self._name)

    def early_layout(self) -> Layout | None:
        with suppress(InputError):  # titles and headers alone make no table yet
            if (layout := self.layout()).is_convincing:
                return layout
        return None

    def confirm(self, layout: Layout, batches: Iterator[Records]) -> Iterator[Records]:
        for batch in batches:
            self.add(batch)
            yield batch
            if self.is_full or len(self.rows) >= _CONFIRMING_ROWS:
                break
        if self.layout() != layout:
            raise InputError(
                f"{self._name}, line {layout.first_line}: this seemed to start the data, but the "
                "rows after it disagree.",
                "Remove any title, or use {separator}, {header} or {no_header}.",
            )
        yield from batches

"""JSON Lines: an object a line, whose keys are the columns."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl

from akpca._base.arrays import Indices, spans
from akpca._base.notes import InputError
from akpca._tables.base import PIECE_CELLS, Decision, check_width
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.records import Lines, Records
from akpca._tables.formats.sheet import Heading, Piece, Sheet
from akpca._tables.formats.stream import Stream
from akpca._tables.names import NameFinder
from akpca._tables.options import ReadOptions

START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+(?://|```|#)[^\r\n]*+)*+\s*+(?:\[\s*+)?\{\s*+\"")
_NO_RECORD = re.compile(r"\s*(?:[][,]?\s*|(?://|```|#).*)")
# Numbers stay as typed, so that they are read by the same rules as in any other table.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)

Row = dict[str, str]


def open_json_lines(stream: Stream, options: ReadOptions) -> Sheet:
    """It has no columns until `with_keys`. Polars' own reader would stop at a broken line."""
    lines = Lines(stream.name, options.encoding)

    def pieces(is_last_pass: bool) -> Iterator[Objects]:
        for records in lines.of(stream.chunks(is_last_pass=is_last_pass)):
            if numbered := list(_rows(records)):
                numbers, rows = zip(*numbered, strict=True)
                is_cut = records.is_cut and rows[-1] is None  # a closing brace proves it whole
                width = max(len(set().union(*filter(None, rows))), 1)
                whole = Objects(rows, np.array(numbers), is_cut)
                for span in spans(len(rows), max(PIECE_CELLS // width, 1)):
                    yield whole.at(np.arange(span.start, span.stop))

    found = Decision("format", "JSON Lines", "it starts with an object")
    return Sheet(stream, Heading([], 0, (found,), "line", is_keyed=True), pieces)


def with_keys(sheet: Sheet, n_rows: int, expected: Sequence[str] = ()) -> Sheet:
    """With a column for each key of its first rows, and for each that is `expected` later."""
    if not sheet.heading.is_keyed:
        return sheet
    name, n_read = sheet.origin.name, 0
    found: dict[str, None] = {}
    for piece in sheet.pieces(False):
        found |= dict.fromkeys(keys_in(piece))
        n_read += len(piece.lines)
        if found and n_read >= n_rows:
            break
    if not found:
        raise InputError(
            f"{name} is JSON, but has no whole object on one line.",
            "Write one object a line, as jq -c '.[]' does.",
        )
    finder = NameFinder(list(found), name)
    keys = [*found, *dict.fromkeys(key for key in expected if finder.find(key) is None)]
    check_width(len(keys), name)
    heading = replace(sheet.heading, names=keys, width=len(keys))

    def pieces(is_last_pass: bool) -> Iterator[Piece]:
        return (under(heading, piece) for piece in sheet.pieces(is_last_pass))

    return Sheet(sheet.origin, heading, pieces)


def keys_in(piece: Piece) -> list[str]:
    rows = piece.rows if isinstance(piece, Objects) else ()
    return list(dict.fromkeys(chain.from_iterable(filter(None, rows))))


def under(heading: Heading, piece: Piece) -> Piece:
    return replace(piece, keys=heading.names or []) if isinstance(piece, Objects) else piece


@dataclass(frozen=True, eq=False)
class Objects:
    rows: Sequence[Row | None]
    lines: Indices
    is_cut: bool = False
    keys: Sequence[str] = ()  # that are the columns

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        rows = [row for piece in pieces for row in piece.rows]
        lines = np.concatenate([piece.lines for piece in pieces])
        return replace(pieces[-1], rows=rows, lines=lines)

    def at(self, rows: Indices) -> Self:
        is_cut = self.is_cut and len(self.rows) - 1 in rows[-1:]
        return type(self)([self.rows[i] for i in rows], self.lines[rows], is_cut, self.keys)

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> None:
        return None

    def grid(self, rows: Indices) -> Grid:
        chosen = [self.rows[i] for i in rows]
        cells = [(row or {}).get(key) for row in chosen for key in self.keys]
        grid = Grid.of(pl.Series(cells, dtype=pl.String), len(self.keys), self.lines[rows])
        grid.n_cells[[row is None for row in chosen]] = 0
        return grid


def _rows(records: Records) -> Iterator[tuple[int, Row | None]]:
    """With their lines, and None for a broken one."""
    for line, text in zip(records.lines.tolist(), records.texts.to_list(), strict=True):
        if _NO_RECORD.fullmatch(text):
            continue
        try:
            value = _DECODER.decode(text.strip().removesuffix(","))
            objects = value if isinstance(value, list) else [value]
            rows = [dict(_flattened(each)) if isinstance(each, dict) else None for each in objects]
        except (ValueError, RecursionError):
            rows = [None]
        yield from ((line, row) for row in rows)


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """
    >>> dict(_flattened({"pump": {"on": True, "flow": ["1", None]}}))
    {'pump.on': 'true', 'pump.flow.0': '1', 'pump.flow.1': ''}
    """
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(item, f"{name}.{key}" if name else str(key))
    else:
        text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        yield _encodable(name), _encodable(text)


def _encodable(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()

"""JSON Lines: an object a line, whose keys are the columns."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from akpca._base.arrays import Indices, spans
from akpca._tables.base import PIECE_CELLS, TableError, check_width, listed, warn
from akpca._tables.grid import Grid
from akpca._tables.options import ReadOptions
from akpca._tables.records import Lines, Records
from akpca._tables.sheet import Heading
from akpca._tables.stream import Stream

START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+(?://|```|#)[^\r\n]*+)*+\s*+(?:\[\s*+)?\{\s*+\"")
_NO_RECORD = re.compile(r"\s*(?:[][,]?\s*|(?://|```|#).*)")
# Numbers stay as typed, so that they are read by the same rules as in any other table.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)

Row = dict[str, str]


class JsonLines:
    """Polars' own reader would take one type for each key, and stop at a broken line."""

    def __init__(self, stream: Stream, options: ReadOptions) -> None:
        self._stream, self._lines = stream, Lines(stream.name, options.encoding)
        self._keys: dict[str, None] = {}
        for records in self._lines.of(stream.chunks()):
            rows = [row for _, row in _rows(records)]
            self._keys |= dict.fromkeys(chain.from_iterable(filter(None, rows)))
            if self._keys:
                break
        if not self._keys:
            raise TableError(
                f"{stream.name} is JSON, but has no whole object on one line. "
                "Write one object a line, as jq -c '.[]' does."
            )
        check_width(len(self._keys), stream.name)
        self.heading = Heading(list(self._keys), len(self._keys), "JSON Lines", "line")

    def pieces(self, *, is_last_pass: bool = False) -> Iterator["_Piece"]:
        known, width = set(self._keys), len(self._keys)
        for records in self._lines.of(self._stream.chunks(is_last_pass=is_last_pass)):
            numbered = list(_rows(records))
            for span in spans(len(numbered), max(PIECE_CELLS // width, 1)):
                lines, rows = zip(*numbered[span], strict=True)
                if is_last_pass and (late := set().union(*filter(None, rows)) - known):
                    known |= late
                    self._warn_of(late)
                cells = [(row or {}).get(key) for row in rows for key in self._keys]
                grid = Grid.of(pl.Series(cells, dtype=pl.String), width, np.array(lines))
                grid.n_cells[[row is None for row in rows]] = 0
                yield _Piece(grid)

    def _warn_of(self, keys: set[str]) -> None:
        warn(
            f"Keys that the first rows of {self._stream.name} lacked are left out: "
            f"{listed(sorted(keys))}. To use one, give it from the first row on, as null."
        )


@dataclass(frozen=True, eq=False)
class _Piece:
    whole: Grid

    @property
    def lines(self) -> Indices:
        return self.whole.lines

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> None:
        return None

    def grid(self, rows: Indices) -> Grid:
        return self.whole.at(rows)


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

"""Tables that state their own types: NumPy's .npy and Parquet."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import polars.selectors as cs

from akpca._base.arrays import Indices, Numbers, spans
from akpca._base.notes import InputError
from akpca._base.words import counted
from akpca._tables.base import Decision, EmptyTableError, check_width, decoding
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.sheet import Heading, Plain, as_matrix
from akpca._tables.formats.stream import File

_PIECE_CELLS = 250_000
_BY_ITS_START = "its first bytes say so"


class _Typed:
    def __init__(self, file: File, n_rows: int, width: int) -> None:
        if n_rows <= 0 or width <= 0:
            raise EmptyTableError(f"{file.name} has no rows.")
        check_width(width, file.name)
        self._file, self._n_rows = file, n_rows
        self._piece_rows = max(_PIECE_CELLS // width, 1)

    def _lines(self, start: int, count: int) -> Indices:
        self._file.fraction_read = (start + count) / self._n_rows
        return np.arange(start + 1, start + count + 1)


class Npy(_Typed):
    """A memory-mapped array: a matrix, one column, or records with named fields."""

    def __init__(self, file: File, path: Path) -> None:
        with decoding(file.name, ".npy"):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
        fields = list(array.dtype.names or ())
        if array.ndim not in ((1,) if fields else (1, 2)):
            raise InputError(
                f"{file.name} holds an array of shape {array.shape}.",
                "Reshape it to (rows, columns).",
            )
        if not fields and array.dtype.kind not in "biuf":
            raise InputError(f"{file.name} has no numeric column: it holds {array.dtype}.")
        self._array = array[:, None] if array.ndim == 1 and not fields else array
        width = len(fields) or self._array.shape[1]
        super().__init__(file, len(array), width)
        found = Decision("format", f"NumPy array, {counted(len(array), 'row')}", _BY_ITS_START)
        self.heading = Heading(fields or None, width, (found,), decimal=".")

    def pieces(self, is_last_pass: bool = False) -> Iterator["_Matrix | _Frame"]:
        for span in spans(self._n_rows, self._piece_rows):
            rows = np.asarray(self._array[span])
            lines = self._lines(span.start, len(rows))
            if names := self.heading.names:
                yield _Frame(pl.DataFrame({name: _field(rows[name]) for name in names}), lines)
            else:
                yield _Matrix(rows, lines)


def _field(values: np.ndarray) -> Numbers | list[str]:
    if values.ndim == 1 and values.dtype.kind in "biuf":
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    return list(map(str, values))


class Parquet(_Typed):
    def __init__(self, file: File, path: Path) -> None:
        with decoding(file.name, "Parquet"):
            path = path.resolve()
            self._scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            names = self._scan.collect_schema().names()
            n_rows = self._scan.select(pl.len()).collect().item()
            stored = json.loads(pl.read_parquet_metadata(path).get("pandas", "{}"))
            index = [i for i, name in enumerate(names) if name in stored.get("index_columns", ())]
        super().__init__(file, n_rows, len(names))
        found = Decision("format", f"Parquet, {counted(n_rows, 'row')}", _BY_ITS_START)
        self.heading = Heading(names, len(names), (found,), decimal=".", index=index)

    def pieces(self, is_last_pass: bool = False) -> Iterator["_Frame"]:
        with decoding(self._file.name, "Parquet"):
            done = 0
            for frame in self._scan.collect_batches(chunk_size=self._piece_rows):
                yield _Frame(_as_numbers_and_text(frame), self._lines(done, len(frame)))
                done += len(frame)


def _as_numbers_and_text(frame: pl.DataFrame) -> pl.DataFrame:
    is_simple = cs.numeric() | cs.boolean() | cs.temporal() | cs.string(include_categorical=True)
    return frame.with_columns(
        cs.boolean().cast(pl.Int8),
        (cs.float() | cs.decimal()).cast(pl.Float64),
        cs.datetime(time_zone=None).dt.to_string("%Y-%m-%d %H:%M:%S%.f"),
        cs.datetime(time_zone="*").dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z"),
        (cs.date() | cs.categorical() | cs.enum()).cast(pl.String),
        cs.time().dt.to_string("%H:%M:%S%.f"),
        cs.duration().map_batches(_spelled, pl.String),
        (~is_simple & ~cs.enum()).map_batches(_spelled, pl.String),
    )


def _spelled(values: pl.Series) -> pl.Series:
    return pl.Series([value if value is None else str(value) for value in values], dtype=pl.String)


@dataclass(frozen=True, eq=False)
class _Matrix:
    rows: Numbers
    lines: Indices
    is_cut = False

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        lines = np.concatenate([piece.lines for piece in pieces])
        return cls(np.vstack([piece.rows for piece in pieces]), lines)

    def at(self, rows: Indices) -> Self:
        return type(self)(self.rows[rows], self.lines[rows])

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> Plain:
        texts = {i: pl.Series(self.rows[:, i].astype(np.float64)).cast(pl.String) for i in textual}
        return Plain(self.rows[:, numeric].astype(np.float64), texts)

    def grid(self, rows: Indices) -> Grid:
        cells = pl.Series(self.rows[rows].astype(np.float64).ravel())
        return Grid.of(cells, self.rows.shape[1], self.lines[rows])


@dataclass(frozen=True, eq=False)
class _Frame:
    frame: pl.DataFrame
    lines: Indices
    is_cut = False

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        lines = np.concatenate([piece.lines for piece in pieces])
        return cls(pl.concat([piece.frame for piece in pieces], rechunk=True), lines)

    def at(self, rows: Indices) -> Self:
        return type(self)(self.frame[rows], self.lines[rows])

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> Plain:
        texts = {
            i: self.frame[:, i].cast(pl.String).fill_null("").str.strip_chars() for i in textual
        }
        return Plain(as_matrix(self.frame, numeric), texts)

    def grid(self, rows: Indices) -> Grid:
        width = self.frame.width
        by_column = pl.concat(self.frame[rows].cast(pl.String).get_columns())
        places = np.arange(len(rows))[:, None] + len(rows) * np.arange(width)
        return Grid.of(by_column.gather(places.ravel()), width, self.lines[rows])

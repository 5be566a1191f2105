"""Tables that state their own types: NumPy's .npy and Parquet."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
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
from akpca._tables.formats.sheet import Heading, Piece, Plain, Sheet, as_matrix
from akpca._tables.formats.stream import File

_PIECE_CELLS = 250_000
_STAMP = "%Y-%m-%d %H:%M:%S%.f"
# The frequencies of pandas' periods, old and new, as NumPy's units and how many of those.
_PERIODS = {"Y": ("M", 12), "A": ("M", 12), "Q": ("M", 3), "W": ("D", 7), "min": ("m", 1)}
_PERIODS |= {"H": ("h", 1), "T": ("m", 1), "S": ("s", 1), "L": ("ms", 1)}
_PERIODS |= {unit: (unit, 1) for unit in ("M", "D", "h", "s", "ms", "us", "ns")}
# How many months or days earlier a period starts, by its last month or day, as in Q-MAR.
_MONTHS = "DEC NOV OCT SEP AUG JUL JUN MAY APR MAR FEB JAN"
_DAYS = "SAT FRI THU WED TUE MON SUN"
_EARLIER = {name: i for i, name in enumerate(_MONTHS.split())}
_EARLIER |= {name: i + 4 for i, name in enumerate(_DAYS.split())}

Table = pl.DataFrame | Numbers  # a frame would take long to make for each of 100,000 columns


def open_npy(file: File, path: Path) -> Sheet:
    """A memory-mapped array: a matrix, one column, or records with named fields."""
    with decoding(file.name, ".npy"):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    fields = list(array.dtype.names or ())
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise InputError(
            f"{file.name} holds an array of shape {array.shape}.", "Reshape it to (rows, columns)."
        )
    if not fields and array.dtype.kind not in "biuf":
        raise InputError(f"{file.name} has no numeric column: it holds {array.dtype}.")
    array = array[:, None] if array.ndim == 1 and not fields else array

    def parts(size: int) -> Iterator[Table]:
        for span in spans(len(array), size):
            rows = np.asarray(array[span])
            yield pl.DataFrame({name: _field(rows[name]) for name in fields}) if fields else rows

    heading = _heading("NumPy array", len(array), fields or None, len(fields) or array.shape[1], [])
    return _sheet(file, heading, len(array), parts)


def _field(values: np.ndarray) -> Numbers | list[str]:
    if values.ndim == 1 and values.dtype.kind in "biuf":
        return values.astype(np.float64 if values.dtype.kind == "f" else np.int64)
    return list(map(str, values))


def open_parquet(file: File, path: Path) -> Sheet:
    # Polars has no other switch for this, and without it panics at a zone such as +05:30.
    os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
    with decoding(file.name, "Parquet"):
        scan = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=False)
        names, n_rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
        pandas = json.loads(pl.read_parquet_metadata(path.resolve()).get("pandas", "{}"))
        types = {each["field_name"]: each["numpy_type"] for each in pandas.get("columns", ())}
        index = [i for i, name in enumerate(names) if name in pandas.get("index_columns", ())]

    def parts(size: int) -> Iterator[Table]:
        with decoding(file.name, "Parquet"):
            for frame in scan.collect_batches(chunk_size=size):
                others = frame.select(~cs.numeric()).get_columns()
                periods = [frame[name] for name in names if "period" in types.get(name, "")]
                spelled = {
                    each.name: _spelled(each, types.get(each.name)) for each in others + periods
                }
                yield frame.with_columns(**spelled).cast({cs.float() | cs.decimal(): pl.Float64})

    return _sheet(file, _heading("Parquet", n_rows, names, len(names), index), n_rows, parts)


def _spelled(values: pl.Series, pandas_type: str | None) -> pl.Series:
    """As numbers or text, for the rules that serve every format."""
    dtype, period = values.dtype, re.fullmatch(r"period\[\d*(\w+)-?(\w*)\]", pandas_type or "")
    if period and period[1] in _PERIODS:
        (unit, length), counts = _PERIODS[period[1]], values.to_physical()
        starts = counts.fill_null(0).to_numpy() * length - _EARLIER.get(period[2], 0)
        texts = pl.Series(
            np.datetime_as_string(starts.astype(f"M8[{unit}]").astype("M8[us]"), "auto")
        )
        return texts.scatter(counts.is_null().arg_true(), None)
    if isinstance(dtype, pl.Datetime):
        if offset := re.fullmatch(r"([-+]\d\d):(\d\d)", dtype.time_zone or ""):
            minutes = 60 * int(offset[1]) + int(offset[1][0] + offset[2])
            utc = values.to_physical().cast(pl.Datetime(dtype.time_unit))
            return utc.dt.offset_by(f"{minutes}m").dt.to_string(_STAMP + offset[0])
        return values.dt.to_string(_STAMP + "%:z" * bool(dtype.time_zone))
    if dtype == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if dtype in (pl.Boolean, pl.String, pl.Date, pl.Categorical, pl.Enum):
        return values.cast(pl.Int8 if dtype == pl.Boolean else pl.String)
    return pl.Series([value if value is None else str(value) for value in values], dtype=pl.String)


def _heading(
    kind: str, n_rows: int, names: list[str] | None, width: int, index: list[int]
) -> Heading:
    found = Decision("format", f"{kind}, {counted(n_rows, 'row')}", "its first bytes say so")
    return Heading(names, width, (found,), decimal=".", index=index)


def _sheet(
    file: File, heading: Heading, n_rows: int, parts: Callable[[int], Iterator[Table]]
) -> Sheet:
    if not n_rows or not heading.width:
        raise EmptyTableError(f"{file.name} has no rows.")
    check_width(heading.width, file.name)

    def pieces(is_last_pass: bool) -> Iterator[Piece]:
        n_read = 0
        for part in parts(max(_PIECE_CELLS // heading.width, 1)):
            lines = n_read + 1 + np.arange(len(part))
            n_read += len(part)
            file.fraction_read = n_read / n_rows * is_last_pass
            yield _Typed(part, lines)

    return Sheet(file, heading, pieces)


@dataclass(frozen=True, eq=False)
class _Typed:
    table: Table
    lines: Indices
    is_cut = False

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        tables: list = [piece.table for piece in pieces]
        table = pl.concat(tables) if isinstance(tables[0], pl.DataFrame) else np.vstack(tables)
        return cls(table, np.concatenate([piece.lines for piece in pieces]))

    def at(self, rows: Indices) -> Self:
        return type(self)(self.table[rows], self.lines[rows])

    def plain(self, numeric: list[int], textual: list[int], decimal: str) -> Plain:
        table = self.table
        if isinstance(table, pl.DataFrame):
            numbers, columns = as_matrix(table, numeric), {i: table[:, i] for i in textual}
        else:
            numbers = table[:, numeric].astype(np.float64)
            columns = {i: pl.Series(table[:, i].astype(np.float64)) for i in textual}
        return Plain(
            numbers, {i: Grid.of(each, 1, self.lines).cells for i, each in columns.items()}
        )

    def grid(self, rows: Indices) -> Grid:
        table, width = self.table[rows], self.table.shape[1]
        if not isinstance(table, pl.DataFrame):
            return Grid.of(pl.Series(table.astype(np.float64).ravel()), width, self.lines[rows])
        by_column = pl.concat(table.cast(pl.String).get_columns())
        places = np.arange(len(rows))[:, None] + len(rows) * np.arange(width)
        return Grid.of(by_column.gather(places.ravel()), width, self.lines[rows])

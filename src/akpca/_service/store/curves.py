"""What the charts draw. Thinning keeps each bucket's extremes, so no peak is lost."""

import json
import time
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from akpca._base.arrays import Floats
from akpca._base.time import Nanoseconds
from akpca._service.store.database import Connection

_BUCKET_ROWS = 1, 32, 1024  # of each level
_COARSEST = len(_BUCKET_ROWS) - 1
_CHUNK_ROWS, _CHUNK_BYTES = 4096, 2**21  # an open chunk is written again with each save
_MOST_READ_BYTES = 2**25  # for one chart, at the finest level that fits
_LARGEST = float(np.finfo(np.float32).max)


class Piece(NamedTuple):
    """Rows in full. Each has its time, its index, the readings, and what was expected of them."""

    names: tuple[str, ...]
    data: bytes

    @classmethod
    def of(cls, names: Sequence[str], times: Nanoseconds, values: Floats) -> "Piece":
        rows = np.empty(len(times), _row_type(len(names)))
        rows["time"], rows["values"] = times, np.minimum(np.maximum(values, -_LARGEST), _LARGEST)
        return cls(tuple(names), rows.tobytes())

    @property
    def rows(self) -> NDArray:
        return np.frombuffer(self.data, _row_type(len(self.names)))

    @property
    def buckets(self) -> "Buckets":
        times, values = self.rows["time"], self.rows["values"]
        return Buckets(self.names, times, times, values, values)


class Buckets(NamedTuple):
    names: tuple[str, ...]
    earliest: Nanoseconds
    latest: Nanoseconds
    low: NDArray[np.float32]  # with the columns of a piece's values
    high: NDArray[np.float32]


class Tail:
    """An asset's rows since its last save. Replaying the journal gives them again."""

    def __init__(self) -> None:
        self._parts: list[tuple[tuple[str, ...], bytearray]] = []

    def add(self, piece: Piece) -> None:
        if not self._parts or self._parts[-1][0] != piece.names:
            self._parts.append((piece.names, bytearray()))
        self._parts[-1][1].extend(piece.data)

    @property
    def pieces(self) -> list[Piece]:
        return [Piece(names, bytes(data)) for names, data in self._parts]


def append(db: Connection, asset: str, piece: Piece) -> None:
    names, rows = json.dumps(piece.names), piece.rows
    size = min(_CHUNK_ROWS, _CHUNK_BYTES // rows.itemsize)
    query = "SELECT chunk, names, n_rows FROM curves WHERE asset = ? AND level = ?"
    last = db.execute(f"{query} ORDER BY chunk DESC LIMIT 1", (asset, _COARSEST)).fetchone()
    chunk = last[0] + 1 if last else 0
    if last and last[1] == names and last[2] < size and (begun := _points(db, asset, 0, last[0])):
        chunk, rows = last[0], np.concatenate([np.frombuffer(begun, rows.dtype), rows])
    for number, start in enumerate(range(0, len(rows), size), chunk):
        own = rows[start : start + size]
        span = int(own["time"].min()), int(own["time"].max()), len(own)
        for level, width in enumerate(_BUCKET_ROWS):
            points = _thin(own, width, len(piece.names)) if level else own
            values = asset, level, number, *span, time.time(), names, points.tobytes()
            db.execute("REPLACE INTO curves VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)


def read(db: Connection, asset: str, start: int, end: int) -> Iterator[Buckets]:
    """The chunks that reach into this stretch, as finely as can be read quickly."""
    query = "SELECT chunk, names, n_rows FROM curves WHERE asset = ? AND level = ?"
    query += " AND latest >= ? AND earliest <= ?"
    found = db.execute(query, (asset, _COARSEST, start, end)).fetchall()
    chunks = [(chunk, _parse_names(names), n_rows) for chunk, names, n_rows in found]
    n_bytes = sum(n_rows * _row_type(len(names)).itemsize for _, names, n_rows in chunks)
    finest = sum(n_bytes / width > _MOST_READ_BYTES for width in _BUCKET_ROWS[:-1])
    for chunk, names, _ in chunks:
        for level in range(finest, len(_BUCKET_ROWS)):
            if points := _points(db, asset, level, chunk):
                yield _unpack(names, points) if level else Piece(names, points).buckets
                break


def first_time(db: Connection, asset: str) -> int | None:
    query = "SELECT min(earliest) FROM curves WHERE asset = ? AND level = ?"
    return db.execute(query, (asset, _COARSEST)).fetchone()[0]


def prune(db: Connection, asset: str, full_before: float, thinned_before: float) -> None:
    query = "DELETE FROM curves WHERE asset = ? AND level = ? AND written < ?"
    for level in range(len(_BUCKET_ROWS)):
        db.execute(
            query, (asset, level, min(thinned_before, full_before) if level else full_before)
        )


def _points(db: Connection, asset: str, level: int, chunk: int) -> bytes | None:
    query = "SELECT points FROM curves WHERE asset = ? AND level = ? AND chunk = ?"
    found = db.execute(query, (asset, level, chunk)).fetchone()
    return found and found[0]


def _thin(rows: NDArray, width: int, n_sensors: int) -> NDArray:
    starts = np.arange(0, len(rows), width)
    buckets = np.empty(len(starts), _bucket_type(n_sensors))
    buckets["earliest"] = np.minimum.reduceat(rows["time"], starts)
    buckets["latest"] = np.maximum.reduceat(rows["time"], starts)
    buckets["low"] = np.fmin.reduceat(rows["values"], starts)
    buckets["high"] = np.fmax.reduceat(rows["values"], starts)
    return buckets


def _unpack(names: tuple[str, ...], points: bytes) -> Buckets:
    buckets = np.frombuffer(points, _bucket_type(len(names)))
    return Buckets(names, buckets["earliest"], buckets["latest"], buckets["low"], buckets["high"])


@lru_cache(64)
def _parse_names(names: str) -> tuple[str, ...]:
    return tuple(json.loads(names))


@lru_cache(64)
def _row_type(n_sensors: int) -> np.dtype:
    return np.dtype([("time", "<i8"), ("values", "<f4", (1 + 2 * n_sensors,))])


def _bucket_type(n_sensors: int) -> np.dtype:
    values = _row_type(n_sensors)["values"]
    return np.dtype([("earliest", "<i8"), ("latest", "<i8"), ("low", values), ("high", values)])

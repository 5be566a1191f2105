"""An asset's rows over a stretch, in as many buckets as a chart has room for."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from akpca._base.time import usual_step
from akpca._service.records import Record
from akpca._service.standing import Standing
from akpca._service.store import curves, journal
from akpca._service.store.curves import Buckets, Piece
from akpca._service.store.database import Connection

MILLISECOND = 10**6
MAX_DRAWN = 50  # sensors in one answer
_SHOWN_SENSORS = 12  # if none is asked for
_MOST_RAW_CELLS = 200_000  # of an asset that is not trained: its latest


def sensors_of(db: Connection, standing: Standing) -> list[dict[str, Any]]:
    """Before training, those of its last rows."""
    if standing.profile:
        return standing.profile.sensors
    names = _raw_piece(db, standing.name, _MOST_RAW_CELLS // 100).names
    return [{"name": name, "unit": "", "is_input": False, "band": None} for name in names]


def series_of(
    db: Connection, standing: Standing, start: int, end: int, n_points: int, names: Sequence[str]
) -> dict[str, Any]:
    known = {sensor["name"]: sensor for sensor in sensors_of(db, standing)}
    names = list(dict.fromkeys(names)) or list(known)[:_SHOWN_SENSORS]
    if standing.profile:
        unsaved = [piece.buckets for piece in standing.tail.pieces]  # first, as a save empties it
        parts: Iterable[Buckets] = chain(curves.read(db, standing.name, start, end), unsaved)
    else:
        parts = [_raw_piece(db, standing.name, _MOST_RAW_CELLS).buckets]
    chosen = [_choose(part, names, start, end) for part in parts]
    times, step, low, high = _gather(chosen, n_points, 1 + 2 * len(names))
    sensors = []
    for i, name in enumerate(names, 1):
        actual, expected = i, i + len(names)
        sensors.append(
            {
                "name": name,
                "low": _listed(low[:, actual]),
                "high": _listed(high[:, actual]),
                "expected_low": _listed(low[:, expected]),
                "expected_high": _listed(high[:, expected]),
                "band": known.get(name, {}).get("band"),
            }
        )
    facts = {"times": (times / MILLISECOND).tolist(), "step": step / MILLISECOND}
    return facts | {"index": _listed(high[:, 0]), "sensors": sensors}


def _choose(part: Buckets, names: Sequence[str], start: int, end: int) -> Buckets:
    """A sensor that the part lacks is all gaps."""
    places, n_known = {name: i for i, name in enumerate(part.names, 1)}, len(part.names)
    actual = np.array([places.get(name, 0) for name in names], int)
    columns = np.concatenate([[0], actual, actual + n_known])
    is_known = np.concatenate([[True], actual > 0, actual > 0])
    rows = np.flatnonzero((part.latest >= start) & (part.earliest <= end))
    low, high = (np.where(is_known, v[rows][:, columns], np.nan) for v in (part.low, part.high))
    return Buckets(
        tuple(names), np.maximum(part.earliest[rows], start), part.latest[rows], low, high
    )


def _gather(parts: list[Buckets], n_points: int, width: int) -> tuple[Any, float, Any, Any]:
    parts = [part for part in parts if len(part.earliest)]
    if not parts:
        return np.zeros(0), 0.0, np.zeros((0, width)), np.zeros((0, width))
    times, low, high = (np.concatenate([part[i] for part in parts]) for i in (1, 3, 4))
    if (times[1:] < times[:-1]).any():
        order = np.argsort(times, kind="stable")
        times, low, high = times[order], low[order], high[order]
    length = (int(times[-1]) - int(times[0])) // n_points + 1
    starts = np.flatnonzero(np.diff((times - times[0]) // length, prepend=-1))
    # Old rows are thinned more than new ones, and their buckets must not look like pauses.
    step = max(float(length), *(usual_step(part.earliest) for part in parts))
    return times[starts], step, np.fmin.reduceat(low, starts), np.fmax.reduceat(high, starts)


def _raw_piece(db: Connection, asset: str, n_cells: int) -> Piece:
    records: list[Record] = []
    for entry in journal.latest_rows(db, asset):
        own = entry.records
        records += own
        n_cells -= sum(1 + len(record.cells) for record in own)
        if n_cells <= 0:
            break
    cells = [{n: x for n, x in each.cells.items() if isinstance(x, float)} for each in records]
    names = list(dict.fromkeys(name for row in cells for name in row))[:MAX_DRAWN]
    values = np.full((len(records), 1 + 2 * len(names)), np.nan)
    for j, name in enumerate(names, 1):
        values[:, j] = [row.get(name, np.nan) for row in cells]
    return Piece.of(names, np.array([each.stamp.on_the_wall for each in records], np.int64), values)


def _listed(values: Any) -> list[float | None]:
    """With the digits that single precision has."""
    return [float(f"{value:.7g}") if value == value else None for value in values.tolist()]

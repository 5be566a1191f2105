"""Rows and events as CSV, in which no text becomes a formula."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from akpca._base.time import SECOND, written
from akpca._service import limits
from akpca._service.records import Cell, Record
from akpca._service.store import journal
from akpca._service.store.database import Database
from akpca._tables import format_header

_EVENT_KEYS = "asset", "id", "kind", "severity", "start", "end"
_ANSWER_KEYS = "acknowledged", "mark", "note", "words"
_EVENT_HEADER = *_EVENT_KEYS, "seconds", "peak", "sensor", "actual", "expected", *_ANSWER_KEYS


def export_rows(store: Database, asset: str, start: int, end: int) -> Iterator[bytes]:
    """As they came, repeats and all. `akpca monitor` reads the result."""

    def stretch() -> Iterator[list[Record]]:
        with store.reading() as db:
            for entry in journal.rows_between(db, asset, start, end):
                yield [each for each in entry.records if start <= each.stamp.on_the_wall <= end]

    names: dict[str, None] = {}
    is_long = False
    for records in stretch():
        names.update((name, None) for record in records for name in record.cells)
        has_readings = any(record.form == "reading" for record in records)
        if is_long := has_readings or len(names) > limits.MAX_SENSORS:
            break
    yield format_header(["time", *(["sensor", "value"] if is_long else names)])
    for records in stretch():
        lines = []
        for (time, offset), cells, _ in records:
            stamp = written(time, (offset or 0) * SECOND, "local" if offset is None else "zoned")
            rows = list(cells.items()) if is_long else [[cells.get(name) for name in names]]
            lines += [_format_line([stamp, *row]) for row in rows]
        yield b"".join(lines)


def export_events(events: list[dict[str, Any]]) -> Iterator[bytes]:
    yield format_header(_EVENT_HEADER)
    for event in events:
        first: dict[str, Any] = next(iter(event["variables"]), {})
        readings = [first.get(key) for key in ("name", "actual", "expected")]
        facts, answers = ([event[key] for key in keys] for keys in (_EVENT_KEYS, _ANSWER_KEYS))
        yield _format_line([*facts, _seconds_of(event), event["peak"], *readings, *answers])


def _seconds_of(event: dict[str, Any]) -> float | None:
    try:
        start, last = (datetime.fromisoformat(event[key]) for key in ("start", "last"))
        return (last - start).total_seconds()
    except TypeError:  # it is from a backtest on rows with no dates
        return None


def _format_line(cells: list[Cell]) -> bytes:
    return format_header(["" if cell is None else str(cell) for cell in cells])

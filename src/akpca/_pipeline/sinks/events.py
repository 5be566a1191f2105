"""The events file: one JSON line when an event is alerted, and one when it ends."""

import json
import math
import os
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from akpca._monitor.events import Event
from akpca._persistence.files import is_stream

LINE_KEYS = (
    *("asset", "id", "state", "kind", "severity", "start", "end", "peak"),
    *("variables", "trend", "recurrences", "constants"),
)


def line_for(event: Event, has_ended: bool, asset: str | None) -> str:
    return json.dumps(record_for(event, has_ended, asset))


def record_for(event: Event, has_ended: bool, asset: str | None) -> dict[str, Any]:
    readings = zip(event.variables, event.actual, event.expected, strict=True)
    record = {
        "id": event.id,
        "state": "ended" if has_ended else "started",
        "kind": event.kind,
        "severity": event.severity,
        "start": _moment(event.start_time, event.start),
        "end": _moment(event.end_time, event.end) if has_ended else None,
        "peak": _number(event.peak),
        "variables": [
            {"name": name, "actual": _number(actual), "expected": _number(expected)}
            for name, actual, expected in readings
        ],
        "trend": event.trend,
        "recurrences": event.recurrences,
        "constants": event.constants,
    }
    return record if asset is None else {"asset": asset} | record


def _moment(time: datetime | timedelta | None, row: int) -> str | float:
    """ISO 8601; or seconds from the start; or the row's number among all that were monitored."""
    if time is None:
        return row
    return time.isoformat() if isinstance(time, datetime) else time.total_seconds()


def _number(value: float) -> float | None:
    return float(f"{value:.10g}") if math.isfinite(value) else None


class EventsFile:
    """A line that is there already is one that a run wrote before it crashed, or was undone."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_stream = path, is_stream(path)
        self._known: set[str] = set()
        self._stump = b""  # a last line that was cut off
        if path.is_file() and not self._is_stream:
            with path.open("r+b") as file:
                for line in file:
                    if line.endswith(b"\n"):
                        self._known.add(_key(line))
                    else:
                        self._stump = line

    def append(self, lines: Iterable[str]) -> None:
        """With no lines, it only makes sure that the file is there."""
        fresh = {_key(line): line for line in lines if _key(line) not in self._known}
        data = "".join(f"{line}\n" for line in fresh.values()).encode()
        if not data and self._path.exists():
            return
        if self._stump:  # it is the start of the first line, unless someone else wrote it
            data = data.removeprefix(self._stump) if data.startswith(self._stump) else b"\n" + data
        try:
            with self._path.open("ab") as file:  # anew each time, since it may have been rotated
                file.write(data)
                file.flush()
                if not self._is_stream:
                    os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self._path)) from error
        self._known |= fresh.keys()
        self._stump = b""


def _key(line: str | bytes) -> str:
    try:
        record: dict[str, Any] = json.loads(line)
        event = [record.get(name) for name in ("asset", "id", "state", "kind", "start")]
        # Another monitor may write to this file too, and has ids of its own.
        readings = [(each["name"], each["actual"]) for each in record["variables"][:1]]
        return repr([event, readings])
    except (ValueError, AttributeError, LookupError, TypeError):
        return ""

"""The alerted events, and the log of people's answers."""

import json
import time
from typing import Any

from akpca._base.time import written
from akpca._service.store.database import Connection

Json = dict[str, Any]

_EVENT = "SELECT record, acknowledged, mark, note FROM events"
# ISO 8601 sorts as text, and has no zone in its first 19 characters. An open event has no end.
_REACHES_INTO = (
    "coalesce(substr(json_extract(record, '$.end'), 1, 19) >= ?, TRUE) "
    "AND substr(json_extract(record, '$.start'), 1, 19) <= ?"
)
_SHOWN_ANSWERS = 200


def keep(db: Connection, record: Json) -> None:
    """The answers to an event that is known stay."""
    db.execute(
        "INSERT INTO events (asset, id, record) VALUES (?, ?, ?) "
        "ON CONFLICT (asset, id) DO UPDATE SET record = excluded.record",
        (record["asset"], record["id"], json.dumps(record)),
    )


def find(db: Connection, asset: str, event: int) -> Json | None:
    found = db.execute(f"{_EVENT} WHERE asset = ? AND id = ?", (asset, event)).fetchone()
    return found and _event_of(*found)


def latest(
    db: Connection,
    asset: str | None,
    limit: int,
    offset: int = 0,
    stretch: tuple[int, int] | None = None,
) -> list[Json]:
    """A limit of -1 gives all. The stretch is by the clock on the wall, to the second."""
    condition, values = ("TRUE", []) if asset is None else ("asset = ?", [asset])
    if stretch:
        condition += f" AND {_REACHES_INTO}"
        values += [written(end, 0, "local")[:19] for end in stretch]
    query = f"{_EVENT} WHERE {condition} ORDER BY number DESC LIMIT ? OFFSET ?"
    return [_event_of(*found) for found in db.execute(query, (*values, limit, offset))]


def count_unanswered(db: Connection, asset: str) -> int:
    query = "SELECT count(*) FROM events WHERE asset = ? AND NOT acknowledged"
    return db.execute(query, (asset,)).fetchone()[0]


def acknowledge(db: Connection, asset: str, event: int) -> None:
    db.execute("UPDATE events SET acknowledged = 1 WHERE asset = ? AND id = ?", (asset, event))


def set_mark(db: Connection, asset: str, event: int, verdict: str | None) -> None:
    db.execute("UPDATE events SET mark = ? WHERE asset = ? AND id = ?", (verdict, asset, event))


def log(
    db: Connection, asset: str, event: int | None, action: str, words: str, note: str | None = None
) -> None:
    db.execute(
        "INSERT INTO answers (asset, event, time, action, words, note) VALUES (?, ?, ?, ?, ?, ?)",
        (asset, event, time.time(), action, words, note or ""),
    )
    if note:
        db.execute("UPDATE events SET note = ? WHERE asset = ? AND id = ?", (note, asset, event))


def read_log(db: Connection, asset: str, event: int | None = None) -> list[Json]:
    keys = "time", "action", "event", "words", "note"
    query = f"SELECT {', '.join(keys)} FROM answers WHERE asset = :a AND (:e IS NULL OR event = :e)"
    rows = db.execute(
        f"{query} ORDER BY number DESC LIMIT {_SHOWN_ANSWERS}", {"a": asset, "e": event}
    )
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _event_of(record: str, acknowledged: int, mark: str | None, note: str) -> Json:
    return json.loads(record) | {"acknowledged": bool(acknowledged), "mark": mark, "note": note}

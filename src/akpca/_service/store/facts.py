"""Small facts, as JSON under a topic and a key."""

import json
from collections.abc import Mapping
from typing import Any

from akpca._service.store.database import Connection

# By asset:
ARRIVALS = "arrivals"
TOLD = "told"  # the journal's last entry whose news is in the events and the outbox
HABITS = "habits"  # of its CSV requests
SNOOZES = "snoozes"
RETIRED = "retired"  # the time at which it was
MAINTENANCE = "maintenance"
WARNINGS = "warnings"
# Others:
TROUBLES = "troubles"  # that have been alerted and go on, by their messages' key
LINES = "lines"  # that the events file still lacks, by when they were stored
SITE = "site"


def cursor_of(source: str) -> str:
    return f"cursor of {source}"


def read(db: Connection, topic: str) -> dict[str, Any]:
    rows = db.execute("SELECT key, value FROM facts WHERE topic = ?", (topic,))
    return {key: json.loads(value) for key, value in rows}


def write(db: Connection, topic: str, facts: Mapping[str, Any]) -> None:
    """None deletes a key."""
    for key, value in facts.items():
        if value is None:
            db.execute("DELETE FROM facts WHERE topic = ? AND key = ?", (topic, key))
        else:
            db.execute("REPLACE INTO facts VALUES (?, ?, ?)", (topic, key, json.dumps(value)))

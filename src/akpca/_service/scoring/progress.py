"""What the engine asks of a worker for one asset, and what comes back."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from akpca._base.notes import Note
from akpca._base.words import printable
from akpca._monitor.events import is_at_least
from akpca._pipeline.job import Job
from akpca._pipeline.message import Message, title_for
from akpca._pipeline.sinks.events import LINE_KEYS
from akpca._service.store.curves import Piece
from akpca._service.store.states import Gist, State


class Order(NamedTuple):
    """To go on through the journal."""

    asset: str
    told_seq: int  # the news of entries up to this one is known, so they are replayed in silence
    must_save: bool = False


class News(NamedTuple):
    """A step of an alerted event."""

    step: str
    record: dict[str, Any]
    lines: tuple[str, ...] = ()  # for the events file
    messages: tuple[Message, ...] = ()


@dataclass
class Progress:
    asset: str
    gist: Gist | None = None  # None while it is not trained, and after a failure
    state: State | None = None  # to be saved
    pieces: list[Piece] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    # For each answer of a person, by its time: why the monitor has refused it, if it has.
    answers: dict[float, Note | None] = field(default_factory=dict)
    arrivals: list[tuple[float, int]] = field(default_factory=list)  # when how many rows had come
    needs_training: bool = False  # the next entry asks for it
    failure: Note | None = None


def closing_news(record: dict[str, Any], job: Job) -> News:
    """The end of a stored event that the monitor no longer has. A pager would keep it open."""
    ended = record | {"state": "ended", "end": record["last"]}
    name, severity = record["asset"], record["severity"]
    line = json.dumps({key: ended[key] for key in LINE_KEYS})
    body = (
        f"{name}, event {ended['id']}, {severity} severity, ended at {ended['end']}: after a "
        "restart with other settings, the monitor no longer finds it."
    )
    title = title_for(name, f"{ended['kind']} ended")
    message = Message(title, printable(body), False, ended.get("key", ""), severity=severity)
    was_told = job.notifies and is_at_least(severity, job.notify_from)
    return News(
        "ended", ended, (line,) if job.writes_events else (), (message,) if was_told else ()
    )

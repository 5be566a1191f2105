"""What a person is told when an event starts, worsens, goes on or ends."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from akpca._base.time import SECOND, spoken_roughly
from akpca._base.words import counted, printable
from akpca._monitor.events import Event, Severity, seconds_of
from akpca._monitor.words import describe

News = Literal["started", "worsened", "goes on", "ended"]


@dataclass(frozen=True)
class Message:
    """It waits in the saved state until every recipient has it."""

    title: str
    body: str
    is_start: bool  # it opens a pager's incident, or adds to it. Only an end does not.
    key: str  # the same in all of an event's messages; empty in one from a format 2 file
    # Ids of the recipients that have it. Format 2 gave their positions in the list, from "0".
    reached: tuple[str, ...] = ()
    severity: Severity | None = None  # format 2 had none
    is_only_for_pagers: bool = False  # it raises an incident's severity, and is no news to people


def message_for(event: Event, news: News, subject: str) -> Message:
    """`subject` names what is monitored: the asset, the state or the table."""
    start = _describe_moment(event.start_time, event.start)
    seconds, n_rows = seconds_of(event), event.end - event.start + 1
    length = spoken_roughly(seconds * SECOND) if seconds else counted(n_rows, "row")
    end = _describe_moment(event.end_time, event.end)
    # A failed sensor has no size that could rise or fall.
    trend = "" if event.kind == "sensor" else f" and is {event.trend}"
    when = {
        "started": f"since {start}",
        "worsened": f"has worsened after {length} from {start}",
        "goes on": f"has lasted {length} from {start}{trend}",
        "ended": f"ended at {end}, after {length} from {start}",
    }[news]
    said = describe(event, is_later=news != "started")
    if news == "ended" and event.kind == "escalation":
        said += ". It is no longer new, but may last until its alarm ends"
    facts = f"{subject}, event {event.id}, {event.severity} severity, {when}"
    return Message(
        title=title_for(subject, f"{event.kind} {news}"),
        body=printable(f"{facts}: {said}."),
        is_start=news != "ended",
        key=key_for(event, subject),
        severity=event.severity,
    )


def key_for(event: Event, subject: str) -> str:
    return printable(f"{subject}/{event.id}/{event.start}")


def title_for(subject: str, news: str) -> str:
    plain_subject = re.sub(r"[^\w .-]", "_", subject)  # some services take a title as markup
    return f"{plain_subject}: {news}"


def _describe_moment(time: datetime | timedelta | None, row: int) -> str:
    if time is None:
        return f"row {row}"
    return time.isoformat() if isinstance(time, datetime) else str(time.total_seconds())

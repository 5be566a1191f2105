"""What a person is told when an event starts or ends."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from akpca._base.time import SECOND, spoken
from akpca._base.words import counted, printable
from akpca._monitor.events import Event, seconds_of
from akpca._monitor.words import describe


@dataclass(frozen=True)
class Message:
    """It waits in the saved state until every recipient has it."""

    title: str
    body: str
    is_start: bool
    key: str  # the same at an event's start and end; empty in a message from a format 2 file
    # Ids of the recipients that have it. Format 2 gave their positions in the list, from "0".
    reached: tuple[str, ...] = ()


def message_for(event: Event, has_ended: bool, subject: str) -> Message:
    """`subject` names what is monitored: the asset, the state or the table."""
    start = _describe_moment(event.start_time, event.start)
    when = f"since {start}"
    if has_ended:
        seconds, n_rows = seconds_of(event), event.end - event.start + 1
        length = spoken(seconds * SECOND) if seconds else counted(n_rows, "row")
        end = _describe_moment(event.end_time, event.end)
        when = f"ended at {end}, after {length} from {start}"
    plain_subject = re.sub(r"[^\w .-]", "_", subject)  # some services take a title as markup
    return Message(
        title=f"{plain_subject}: {event.kind} {'ended' if has_ended else 'started'}",
        body=printable(f"{subject}, event {event.id}, {when}: {describe(event)}."),
        is_start=not has_ended,
        key=printable(f"{subject}/{event.id}/{event.start}"),
    )


def _describe_moment(time: datetime | timedelta | None, row: int) -> str:
    if time is None:
        return f"row {row}"
    return time.isoformat() if isinstance(time, datetime) else str(time.total_seconds())

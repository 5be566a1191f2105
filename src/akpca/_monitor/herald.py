"""A notice when an event is announced and when it ends, with the event as it was at that row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple, Self

from akpca._base.constraints import NOT_NEGATIVE, Count
from akpca._monitor.events import MAX_EVENTS, Event, EventLog


class Notice(NamedTuple):
    state: Literal["started", "ended"]
    row: Count
    event: Event


@dataclass(frozen=True)
class Herald:
    """It listens after every row, so its notices do not depend on how rows are split."""

    least_rows: Count = 0  # that an event must have lasted
    least_seconds: Annotated[float, NOT_NEGATIVE] = 0.0
    last_closed: int | None = None  # the id of the latest event that it has seen end
    open_ids: tuple[Count, ...] = ()  # of those that it has told of, and that go on
    notices: tuple[Notice, ...] = ()  # for the caller to take

    @classmethod
    def joining(cls, log: EventLog) -> Self:
        """For a monitor that has had none: the events that have ended are no news."""
        return cls(last_closed=log.closed[-1].id if log.closed else None)

    def after(self, log: EventLog, row: int, stamped: Callable[[Event], Event]) -> Self:
        closed: list[Event] = []
        for event in reversed(log.closed):
            if event.id == self.last_closed:
                break
            closed.insert(0, stamped(event))
        ongoing = [*log.sensors, *(run.event for run in (log.alarm, log.escalation) if run)]
        untold = [event for event in ongoing if event.id not in self.open_ids]
        due = {event.id for event in untold if self._is_due(stamped(event))}
        if not closed and not due:
            return self

        notices = []
        for event in closed:
            if event.id not in self.open_ids and self._is_due(event):
                notices.append(Notice("started", row, event))
            if event.id in self.open_ids or self._is_due(event):
                notices.append(Notice("ended", row, event))
        if due:
            started = sorted((event for event in log.events if event.id in due), key=lambda e: e.id)
            notices += [Notice("started", row, stamped(event)) for event in started]
        return replace(
            self,
            last_closed=closed[-1].id if closed else self.last_closed,
            open_ids=tuple(e.id for e in ongoing if e.id in due or e.id in self.open_ids),
            notices=(*self.notices, *notices)[-MAX_EVENTS:],
        )

    def _is_due(self, event: Event) -> bool:
        if event.announced_at is None:
            return False
        if event.kind == "drift":  # it has no end, and has been long in coming
            return True
        seconds = seconds_of(event)
        is_long = seconds is None or seconds >= self.least_seconds
        return is_long and event.end - event.start + 1 >= self.least_rows


def seconds_of(event: Event) -> float | None:
    """From its first row to its last, if they have times of one kind."""
    try:
        length: Any = event.end_time - event.start_time  # type: ignore[operator]
        return abs(length.total_seconds())
    except (TypeError, AttributeError):
        return None

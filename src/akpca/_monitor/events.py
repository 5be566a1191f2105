"""An event, and the steps in its life."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from akpca._base.constraints import NOT_NEGATIVE, Count, Mark

MAX_EVENTS = 10_000

Kind = Literal["alarm", "escalation", "sensor", "drift", "rebaseline"]
Verdict = Literal["normal", "fault"]
_Values = tuple[Annotated[float, Mark.GAPS], ...]


@dataclass(frozen=True)
class Event:
    """Something that happened. Rows count from 0 among the monitored rows.

    Attributes
    ----------
    kind : {"alarm", "escalation", "sensor", "drift", "rebaseline"}
        A run of alarms; something new during one; sensors that are frozen or dead; sensors that
        have crept from their calibrated values; a state that was taken as normal.
    start, end : int
        The first and last row. For a re-baseline, both are the last row before it.
    peak : float
        The highest index. For an event of another kind than the first two, the index at the time.
    peak_row : int
    ongoing : bool
        Whether further rows would still join this event.
    variables : tuple of str
        What moved first, strongest first: up to 5 behind the first 10 rows in alarm, after which a
        fault has spread. For a sensor event, all that are frozen or dead.
    contributions : tuple of float
        Their mean contributions to the index; for drift, how many deviations they are off.
    by_deviation : bool
        Whether the contributions are standardised deviations.
    id : int
        No other event of this monitor has it.
    announced_at : int or None
        The row at which it was alerted. None for a brief, faint alarm or a re-baseline.
    actual, expected : tuple of float
        What the variables read, and should have read, in their own units. A dead one reads NaN.
    peak_variables : tuple of str
        What had moved most at the peak.
    start_time, end_time : datetime, timedelta or None
        Of the first and last row, if the rows came with their times.
    """

    kind: Kind
    start: int
    end: int
    peak: float
    peak_row: int
    ongoing: bool = False
    variables: tuple[str, ...] = ()
    contributions: tuple[float, ...] = ()
    by_deviation: bool = False
    id: Count = 0
    announced_at: int | None = None
    actual: _Values = ()
    expected: _Values = ()
    peak_variables: tuple[str, ...] = ()
    start_time: datetime | timedelta | None = None
    end_time: datetime | timedelta | None = None


def seconds_of(event: Event) -> float | None:
    """From its first row to its last, if they have times of one kind."""
    try:
        length: Any = event.end_time - event.start_time  # type: ignore[operator]
        return abs(length.total_seconds())
    except (TypeError, AttributeError):
        return None


class EventTransition(NamedTuple):
    """A step in an event's life, with the event as it was at that row.

    Every event starts and ends. In between it is alerted, if it is worth a person's time.
    """

    step: Literal["started", "alerted", "ended", "marked"]
    row: Count
    event: Event
    was_alerted: bool = False  # of an event that has ended
    verdict: Verdict | None = None  # of a mark


@dataclass
class EventEmitter:
    """Turns the events that it is shown into transitions, and keeps those until they are taken."""

    min_rows: Count = 0  # that an event must have lasted, to be alerted
    min_seconds: Annotated[float, NOT_NEGATIVE] = 0.0
    open_ids: list[Count] = field(default_factory=list)  # of events that have started and go on
    alerted_ids: list[Count] = field(default_factory=list)  # among those
    transitions: list[EventTransition] = field(default_factory=list)

    def copy(self) -> Self:
        """If nobody takes the transitions, only the latest alerts and their ends are kept."""
        kept = list(self.transitions)
        if len(kept) > MAX_EVENTS:
            kept = [each for each in kept if each.step == "alerted" or each.was_alerted]
        return replace(
            self,
            open_ids=list(self.open_ids),
            alerted_ids=list(self.alerted_ids),
            transitions=kept[-MAX_EVENTS:],
        )

    def has_step(self, event: Event) -> bool:
        return event.id not in self.open_ids or self._is_due(event)

    def follow(self, event: Event, row: int) -> None:
        """Emit the steps that this event has taken since it was last shown."""
        if event.id not in self.open_ids:
            self.open_ids.append(event.id)
            self.transitions.append(EventTransition("started", row, event))
        if self._is_due(event):
            self.alerted_ids.append(event.id)
            self.transitions.append(EventTransition("alerted", row, event))
        if not event.ongoing:
            was_alerted = event.id in self.alerted_ids
            self.open_ids.remove(event.id)
            if was_alerted:
                self.alerted_ids.remove(event.id)
            self.transitions.append(EventTransition("ended", row, event, was_alerted))

    def take(self) -> list[EventTransition]:
        taken, self.transitions = self.transitions, []
        return taken

    def _is_due(self, event: Event) -> bool:
        if event.announced_at is None or event.id in self.alerted_ids:
            return False
        if event.kind == "drift":  # it has no length, but has built up over many rows
            return True
        seconds = seconds_of(event)
        is_long = seconds is None or seconds >= self.min_seconds
        return is_long and event.end - event.start + 1 >= self.min_rows

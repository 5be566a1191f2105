"""An event, and the steps in its life."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from akpca._base.constraints import NOT_NEGATIVE, Count, Mark
from akpca._monitor.copies import shallow_copy

MAX_EVENTS = 10_000

Kind = Literal["alarm", "escalation", "sensor", "drift", "rebaseline"]
Severity = Literal["low", "medium", "high"]
SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high")
Trend = Literal["rising", "steady", "falling"]
Verdict = Literal["normal", "fault"]
_Values = tuple[Annotated[float, Mark.GAPS], ...]


@dataclass(frozen=True)
class Event:
    """Something that happened. Rows count from 0 among the monitored rows.

    Attributes
    ----------
    kind : {"alarm", "escalation", "sensor", "drift", "rebaseline"}
        A run of alarms; something new or worse during one; sensors that are frozen or dead; sensors
        that have crept from their calibrated values; a state that was taken as normal.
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
    severity : {"low", "medium", "high"}
        The highest that it has reached, by its size, its length and its trend.
    trend : {"rising", "steady", "falling"}
        Of its size, at its last row.
    recurrences : int
        How often a fault that was alerted just before has come back within this event.
    constants : tuple of str
        Those of the `variables` that never moved in training. Their size says little.
    plausible : tuple of str
        Those of the `variables` that read about what is expected. They are seldom the cause.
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
    severity: Severity = "low"
    trend: Trend = "steady"
    recurrences: Count = 0
    constants: tuple[str, ...] = ()
    plausible: tuple[str, ...] = ()


def is_at_least(severity: Severity, least: Severity) -> bool:
    return SEVERITIES.index(severity) >= SEVERITIES.index(least)


def seconds_of(event: Event) -> float | None:
    """From its first row to its last, if they have times of one kind."""
    try:
        length: Any = event.end_time - event.start_time  # type: ignore[operator]
        return abs(length.total_seconds())
    except (TypeError, AttributeError):
        return None


class EventTransition(NamedTuple):
    """A step in an event's life, with the event as it was at that row.

    Every event starts and ends. In between it is alerted, if it is worth a person's time. After
    that it may worsen, to a higher severity, and a person may be reminded of it.
    """

    step: Literal["started", "alerted", "worsened", "reminded", "ended", "marked"]
    row: Count
    event: Event
    was_alerted: bool = False  # of an event that has ended
    verdict: Verdict | None = None  # of a mark
    severity_before: Severity | None = None  # of an event that has worsened

    @property
    def is_of_an_alert(self) -> bool:
        return self.step in ("alerted", "worsened", "reminded") or self.was_alerted


class OpenAlert(NamedTuple):
    """How an event stood when it was last reported."""

    id: Count
    severity: Severity
    n_rows: Count  # its length at the alert or the last reminder
    seconds: Annotated[float, NOT_NEGATIVE]


@dataclass
class EventEmitter:
    """Turns the events that it is shown into transitions, and keeps those until they are taken."""

    min_rows: Count = 0  # that an event must have lasted, to be alerted
    min_seconds: Annotated[float, NOT_NEGATIVE] = 0.0
    open_ids: list[Count] = field(default_factory=list)  # of events that have started and go on
    alerts: list[OpenAlert] = field(default_factory=list)  # among those
    transitions: list[EventTransition] = field(default_factory=list)
    remind_rows: Count = 0  # between reminders; 0 for none
    remind_seconds: Annotated[float, NOT_NEGATIVE] = 0.0

    def copy(self) -> Self:
        """If nobody takes the transitions, only the latest alerts and their ends are kept."""
        emitter, kept = shallow_copy(self), self.transitions
        if len(kept) > MAX_EVENTS:
            kept = [each for each in kept if each.step == "alerted" or each.was_alerted]
        emitter.open_ids, emitter.alerts = list(self.open_ids), list(self.alerts)
        emitter.transitions = kept[-MAX_EVENTS:]
        return emitter

    def has_step(self, event: Event) -> bool:
        if event.id not in self.open_ids:
            return True
        if alert := self._alert_of(event):
            return alert.severity != event.severity or self._is_reminder_due(alert, event)
        return self._is_due(event)

    def follow(self, event: Event, row: int) -> None:
        """Emit the steps that this event has taken since it was last shown."""
        if event.id not in self.open_ids:
            self.open_ids.append(event.id)
            self.transitions.append(EventTransition("started", row, event))
        alert = self._alert_of(event)
        now = OpenAlert(event.id, event.severity, event.end - event.start, seconds_of(event) or 0.0)
        self.alerts = [other for other in self.alerts if other is not alert]
        if alert is None and self._is_due(event):
            alert = now
            self.transitions.append(EventTransition("alerted", row, event))
        if alert and alert.severity != event.severity:
            self.transitions.append(
                EventTransition("worsened", row, event, severity_before=alert.severity)
            )
            alert = alert._replace(severity=event.severity)
        if alert and event.ongoing and self._is_reminder_due(alert, event):
            alert = now
            self.transitions.append(EventTransition("reminded", row, event))
        if not event.ongoing:
            self.open_ids.remove(event.id)
            self.transitions.append(EventTransition("ended", row, event, alert is not None))
        elif alert:
            self.alerts = sorted([*self.alerts, alert])

    def take(self) -> list[EventTransition]:
        taken, self.transitions = self.transitions, []
        return taken

    def _alert_of(self, event: Event) -> OpenAlert | None:
        return next((alert for alert in self.alerts if alert.id == event.id), None)

    def _is_reminder_due(self, alert: OpenAlert, event: Event) -> bool:
        """An escalation needs none of its own, since its alarm goes on."""
        n_rows = event.end - event.start - alert.n_rows
        seconds = (seconds_of(event) or 0.0) - alert.seconds
        is_time = 0 < self.remind_rows <= n_rows or 0 < self.remind_seconds <= seconds
        return is_time and event.kind != "escalation"

    def _is_due(self, event: Event) -> bool:
        if event.announced_at is None:
            return False
        if event.kind == "drift":  # it has no length, but has built up over many rows
            return True
        seconds = seconds_of(event)
        is_long = seconds is None or seconds >= self.min_seconds
        return is_long and event.end - event.start + 1 >= self.min_rows

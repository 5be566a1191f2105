"""Events, and the log of those that have ended and those that go on."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, Mark, require
from akpca._monitor.blame import Blame
from akpca._monitor.timeline import Timeline

MAX_EVENTS = 10_000
_MAX_VARIABLES = 5
_ALSO_AT_PEAK = 0.1  # of the strongest variable's share

Kind = Literal["alarm", "escalation", "sensor", "drift", "rebaseline"]
Verdict = Literal["normal", "fault"]
Readings = tuple[Annotated[float, Mark.GAPS], ...]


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
        The row at which a person should be told. None for a brief, faint alarm or a re-baseline.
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
    actual: Readings = ()
    expected: Readings = ()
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

    def has_news(self, event: Event) -> bool:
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
        if event.kind == "drift":  # it has no length, and has been long in coming
            return True
        seconds = seconds_of(event)
        is_long = seconds is None or seconds >= self.min_seconds
        return is_long and event.end - event.start + 1 >= self.min_rows


class Reading(NamedTuple):
    """Of every variable at one row."""

    actual: Annotated[Floats, "variables", Mark.GAPS]
    expected: Annotated[Floats, "variables", Mark.GAPS]

    def naming(self, event: Event, names: list[str], chosen: list[int], shares: Floats) -> Event:
        """The event, with these variables added to its own."""
        return replace(
            event,
            variables=(*event.variables, *(names[i] for i in chosen)),
            contributions=(*event.contributions, *shares[chosen].tolist()),
            actual=(*event.actual, *_floats(self.actual[chosen])),
            expected=(*event.expected, *_floats(self.expected[chosen])),
        )


@dataclass(frozen=True, eq=False)
class Run:
    """An alarm or an escalation that goes on. `event` lacks what is known of its variables."""

    event: Event
    onset: Blame  # summed
    n_onset: Count
    strongest: float  # the highest index among those rows, at which the `reading` was taken
    reading: Reading
    peak_shares: Annotated[Floats, "variables"]

    def with_onset(self, blame: Blame, read: Callable[[], Reading]) -> Self:
        run = replace(self, onset=self.onset.plus(blame), n_onset=self.n_onset + 1)
        is_stronger = blame.total > self.strongest
        return replace(run, strongest=blame.total, reading=read()) if is_stronger else run

    def changed(self, **fields: int | float) -> Self:
        return replace(self, event=replace(self.event, **fields))  # type: ignore[arg-type]

    def named(self, names: list[str], *, ongoing: bool) -> Event:
        shares = self.onset.contributions / max(self.n_onset, 1)
        at_peak = leading(self.peak_shares, _ALSO_AT_PEAK * self.peak_shares.max())
        event = replace(
            self.event,
            ongoing=ongoing,
            by_deviation=self.onset.is_saturated,
            peak_variables=tuple(names[i] for i in at_peak),
        )
        return self.reading.naming(event, names, leading(shares), shares)


@dataclass(eq=False)
class EventLog:
    """Every event starts, grows and ends here, and gets its times as it does."""

    names: list[str]
    next_id: Count = 0
    closed: tuple[Event, ...] = ()  # the last `MAX_EVENTS`, in the order in which they ended
    sensors: tuple[Event, ...] = ()
    escalation: Run | None = None
    alarm: Run | None = None
    timeline: Timeline = field(default_factory=Timeline)
    emitter: EventEmitter | None = None

    def copy(self) -> Self:
        log = copy.copy(self)
        log.emitter = self.emitter and self.emitter.copy()
        return log

    @property
    def events(self) -> list[Event]:
        runs = [run.named(self.names, ongoing=True) for run in (self.escalation, self.alarm) if run]
        return [*self.closed, *self.sensors, *runs][-MAX_EVENTS:]

    def new(self, kind: Kind, row: int, index: float, *, is_announced: bool = False) -> Event:
        self.next_id += 1
        announced_at = row if is_announced else None
        time = self.timeline.time_of(row)
        event = Event(kind, row, row, index, row, id=self.next_id - 1, announced_at=announced_at)
        return replace(event, start_time=time, end_time=time)

    def extend(self, event: Event, row: int) -> Event:
        time = self.timeline.time_of(row)
        return replace(event, end=row, end_time=event.end_time if time is None else time)

    def new_run(self, kind: Kind, row: int, *, is_announced: bool = False) -> Run:
        event = self.new(kind, row, 0.0, is_announced=is_announced)
        zeros = np.zeros(len(self.names))
        return Run(event, Blame.none(len(zeros)), 0, 0.0, Reading(zeros, zeros), zeros)

    def record(self, event: Event, row: int) -> None:
        self.closed = (*self.closed, event)[-MAX_EVENTS:]
        if self.emitter:
            self.emitter.follow(event, row)

    def end_row(self, row: int) -> None:
        """The emitter hears of each row, so its transitions do not depend on how rows are split."""
        if not self.emitter or not (self.alarm or self.sensors):
            return
        news = [event for event in self.sensors if self.emitter.has_news(event)]
        for run in self.alarm, self.escalation:
            if run and self.emitter.has_news(run.event):
                news.append(run.named(self.names, ongoing=True))
        for event in sorted(news, key=lambda event: event.id):
            self.emitter.follow(event, row)

    def note_mark(self, event: Event, verdict: Verdict, row: int) -> None:
        if self.emitter:
            self.emitter.transitions.append(EventTransition("marked", row, event, verdict=verdict))

    def ids_within(self, alarm: Event) -> list[int]:
        """Of an alarm that has ended, and of its escalations."""
        runs = (event for event in self.closed if event.kind in ("alarm", "escalation"))
        return [event.id for event in runs if alarm.start <= event.start <= alarm.end]

    def end_escalation(self, row: int) -> None:
        if self.escalation:
            self.record(self.escalation.named(self.names, ongoing=False), row)
        self.escalation = None

    def end_alarm(self, row: int) -> None:
        if self.alarm:
            self.record(self.alarm.named(self.names, ongoing=False), row)
        self.alarm = None

    def check(self) -> None:
        for run in filter(None, (self.escalation, self.alarm)):
            sizes = {len(run.onset.drops), len(run.reading.actual), len(run.peak_shares)}
            require(sizes == {len(self.names)}, "an open event should cover every variable")
        named = {name for event in self.sensors for name in event.variables}
        require(named <= set(self.names), "a sensor event should name variables")


def leading(shares: Floats, least: float = 0.0) -> list[int]:
    order = np.argsort(-shares, kind="stable")[:_MAX_VARIABLES]
    return [i for i in order.tolist() if shares[i] > least]


def _floats(values: Floats) -> list[float]:
    """With one NaN for all, so that equal events compare equal."""
    return [value if value == value else np.nan for value in values.tolist()]

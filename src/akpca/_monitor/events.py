"""Events, and the log of those that have ended and those that go on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import Count, Mark, require
from akpca._monitor.blame import Blame

MAX_EVENTS = 10_000
_MAX_VARIABLES = 5
_ALSO_AT_PEAK = 0.1  # of the strongest variable's share

Kind = Literal["alarm", "escalation", "sensor", "drift", "rebaseline"]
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
    """It only ever rebinds its fields, so a shallow copy is a safe one."""

    names: list[str]
    next_id: Count = 0
    closed: tuple[Event, ...] = ()  # the last `MAX_EVENTS`, in the order in which they ended
    sensors: tuple[Event, ...] = ()
    escalation: Run | None = None
    alarm: Run | None = None

    @property
    def events(self) -> list[Event]:
        runs = [run.named(self.names, ongoing=True) for run in (self.escalation, self.alarm) if run]
        return [*self.closed, *self.sensors, *runs][-MAX_EVENTS:]

    def new(self, kind: Kind, row: int, index: float, *, is_announced: bool = False) -> Event:
        self.next_id += 1
        announced_at = row if is_announced else None
        return Event(kind, row, row, index, row, id=self.next_id - 1, announced_at=announced_at)

    def new_run(self, kind: Kind, row: int, *, is_announced: bool = False) -> Run:
        event = self.new(kind, row, 0.0, is_announced=is_announced)
        zeros = np.zeros(len(self.names))
        return Run(event, Blame.none(len(zeros)), 0, 0.0, Reading(zeros, zeros), zeros)

    def record(self, event: Event) -> None:
        self.closed = (*self.closed, event)[-MAX_EVENTS:]

    def ids_within(self, alarm: Event) -> list[int]:
        """Of an alarm that has ended, and of its escalations."""
        runs = (event for event in self.closed if event.kind in ("alarm", "escalation"))
        return [event.id for event in runs if alarm.start <= event.start <= alarm.end]

    def end_escalation(self) -> None:
        if self.escalation:
            self.record(self.escalation.named(self.names, ongoing=False))
        self.escalation = None

    def end_alarm(self) -> None:
        if self.alarm:
            self.record(self.alarm.named(self.names, ongoing=False))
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

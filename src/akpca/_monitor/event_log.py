"""The events that have ended, and those that go on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.constraints import Count, Mark, require
from akpca._monitor import tuning
from akpca._monitor.copies import shallow_copy
from akpca._monitor.events import MAX_EVENTS, Event, EventEmitter, EventTransition, Kind, Verdict
from akpca._monitor.explain import Contributions
from akpca._monitor.timeline import KEPT_ROWS, Timeline

_MAX_VARIABLES = 5
_ALSO_AT_PEAK = 0.1  # of the strongest variable's share


class Reading(NamedTuple):
    """Of every variable at one row."""

    actual: Annotated[Floats, "variables", Mark.GAPS]
    expected: Annotated[Floats, "variables", Mark.GAPS]
    constants: tuple[Count, ...] = ()  # that are expected to read what they always did
    plausible: tuple[Count, ...] = ()  # that read about what is expected

    def add_to(self, event: Event, names: list[str], chosen: list[int], shares: Floats) -> Event:
        """The event, with the chosen variables after its own."""
        return replace(
            event,
            variables=(*event.variables, *(names[i] for i in chosen)),
            contributions=(*event.contributions, *shares[chosen].tolist()),
            actual=(*event.actual, *_floats(self.actual[chosen])),
            expected=(*event.expected, *_floats(self.expected[chosen])),
            constants=(*event.constants, *(names[i] for i in chosen if i in self.constants)),
            plausible=(*event.plausible, *(names[i] for i in chosen if i in self.plausible)),
        )


@dataclass(frozen=True, eq=False)
class Run:
    """An alarm or an escalation that goes on. `to_event` names its variables."""

    event: Event
    onset: Contributions  # summed over its first rows
    n_onset: Count
    strongest: float  # the highest index among those rows, at which the `reading` was taken
    reading: Reading
    peak_shares: Annotated[Floats, "variables"]

    def with_onset(self, row: Contributions, read: Callable[[], Reading]) -> Self:
        run = replace(self, onset=self.onset.plus(row), n_onset=self.n_onset + 1)
        is_stronger = row.total > self.strongest
        return replace(run, strongest=row.total, reading=read()) if is_stronger else run

    def to_event(self, names: list[str], *, ongoing: bool) -> Event:
        shares = self.onset.values / max(self.n_onset, 1)
        at_peak = strongest(self.peak_shares, _ALSO_AT_PEAK * self.peak_shares.max())
        event = replace(
            self.event,
            ongoing=ongoing,
            by_deviation=self.onset.is_saturated,
            peak_variables=tuple(names[i] for i in at_peak),
        )
        return self.reading.add_to(event, names, strongest(shares), shares)


@dataclass(eq=False)
class EventLog:
    """Every event starts, grows and ends here, and gets its times as it does."""

    names: list[str]
    next_id: Count = 0
    closed: tuple[Event, ...] = ()  # the last `MAX_EVENTS`, in the order in which they ended
    sensors: tuple[Event, ...] = ()  # the open sensor events
    escalation: Run | None = None
    alarm: Run | None = None
    timeline: Timeline = field(default_factory=Timeline)
    emitter: EventEmitter | None = None

    def copy(self) -> Self:
        log = shallow_copy(self)
        log.emitter = self.emitter and self.emitter.copy()
        return log

    @property
    def events(self) -> list[Event]:
        return [*self.closed, *self.ongoing][-MAX_EVENTS:]

    @property
    def ongoing(self) -> list[Event]:
        runs = filter(None, (self.escalation, self.alarm))
        return [*self.sensors, *(run.to_event(self.names, ongoing=True) for run in runs)]

    def new_event(self, kind: Kind, row: int, index: float, *, is_alerted: bool = False) -> Event:
        self.next_id += 1
        announced_at = row if is_alerted else None
        time = self.timeline.time_of(row)
        event = Event(kind, row, row, index, row, id=self.next_id - 1, announced_at=announced_at)
        return replace(event, start_time=time, end_time=time)

    def new_run(self, kind: Kind, row: int, *, is_alerted: bool = False) -> Run:
        event = self.new_event(kind, row, 0.0, is_alerted=is_alerted)
        zeros = np.zeros(len(self.names))
        return Run(event, Contributions(zeros, zeros, 0.0), 0, 0.0, Reading(zeros, zeros), zeros)

    def extend(self, event: Event, row: int, **changes: Any) -> Event:
        time = self.timeline.time_of(row)
        return replace(event, end=row, end_time=event.end_time if time is None else time, **changes)

    def record(self, event: Event, row: int) -> None:
        """Add an event that has ended."""
        self.closed = (*self.closed, event)[-MAX_EVENTS:]
        if self.emitter:
            self.emitter.follow(event, row)

    def end_escalation(self, row: int) -> None:
        if self.escalation:
            self.record(self.escalation.to_event(self.names, ongoing=False), row)
        self.escalation = None

    def end_alarm(self, row: int) -> None:
        if self.alarm:
            self.record(self.alarm.to_event(self.names, ongoing=False), row)
        self.alarm = None

    def follow_sensors(self, is_failed: Flags, row: int) -> list[int]:
        """End the events whose sensors all work again. Returns the failed sensors without one."""
        failed = np.flatnonzero(is_failed).tolist()
        failed_names, ongoing = {self.names[i] for i in failed}, []
        for event in self.sensors:
            if failed_names.isdisjoint(event.variables):
                self.record(replace(event, ongoing=False), row)
            else:
                ongoing.append(self.extend(event, row))
        self.sensors = tuple(ongoing)
        named = {name for event in ongoing for name in event.variables}
        return [i for i in failed if self.names[i] not in named]

    def add_failure(
        self, sensor: int, n_failing: int, reading: Reading, row: int, index: float
    ) -> None:
        """Sensors that stopped together, such as a whole feed, are one event."""
        events, start = list(self.sensors), max(row + 1 - n_failing, 0)
        slack = n_failing / tuning.PATIENCE  # it may have rested for so long before it stopped
        together = [k for k, event in enumerate(events) if abs(event.start - start) <= slack]
        if not together:
            event = self.new_event("sensor", row, index, is_alerted=True)
            start_time = self.timeline.time_of(max(start, row - KEPT_ROWS))
            events.append(
                replace(event, start=start, start_time=start_time, ongoing=True, severity="medium")
            )
        k = together[0] if together else -1
        events[k] = reading.add_to(events[k], self.names, [sensor], np.zeros(len(self.names)))
        if 2 * len(events[k].variables) > len(self.names):  # the monitor is half blind
            events[k] = replace(events[k], severity="high")
        self.sensors = tuple(events)

    def end_row(self, row: int) -> None:
        """The emitter hears of each row, so its transitions do not depend on how rows are split."""
        if not self.emitter or not (self.alarm or self.sensors):
            return
        changed = [event for event in self.sensors if self.emitter.has_step(event)]
        for run in self.alarm, self.escalation:
            if run and self.emitter.has_step(run.event):
                changed.append(run.to_event(self.names, ongoing=True))
        for event in sorted(changed, key=lambda event: event.id):
            self.emitter.follow(event, row)

    def note_mark(self, event: Event, verdict: Verdict, row: int) -> None:
        if self.emitter:
            self.emitter.transitions.append(EventTransition("marked", row, event, verdict=verdict))

    def ids_within(self, alarm: Event) -> list[int]:
        """Of an alarm that has ended, and of its escalations."""
        runs = (event for event in self.closed if event.kind in ("alarm", "escalation"))
        return [event.id for event in runs if alarm.start <= event.start <= alarm.end]

    def check(self) -> None:
        for run in filter(None, (self.escalation, self.alarm)):
            sizes = {len(run.onset.drops), len(run.reading.actual), len(run.peak_shares)}
            require(sizes == {len(self.names)}, "an open event should cover every variable")
        named = {name for event in self.sensors for name in event.variables}
        require(named <= set(self.names), "a sensor event should name variables")


def strongest(shares: Floats, least: float = 0.0) -> list[int]:
    """The numbers of the few variables with the largest shares."""
    order = np.argsort(-shares, kind="stable")[:_MAX_VARIABLES]
    return [i for i in order.tolist() if shares[i] > least]


def _floats(values: Floats) -> list[float]:
    """With one NaN object for all, so that equal events compare equal."""
    return [value if value == value else np.nan for value in values.tolist()]

"""A run in words: its events, and what the verdict says of it."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from akpca._base.words import counted
from akpca._estimators.model import learned_by
from akpca._monitor.events import SEVERITIES, Event, seconds_of
from akpca._monitor.words import describe_variable, has_telling_peak
from akpca.report._context import Context
from akpca.report._events import Entry, Mover
from akpca.report._run import Run, Snapshot
from akpca.report._text import duration, listed, written
from akpca.report._trust import MANY_GAPS, MUCH_ALARM, Trust, judge_trust

_FEW_TRAINING_ROWS = 200
_OUTCOMES = {"found": "Found at once", "covered": "Already in alarm", "missed": "Missed"}

Outcome = Literal["found", "covered", "missed"]


@dataclass(frozen=True)
class Described:
    """An event in the page's words. `began` is None if it had no time and was before the report."""

    entry: Entry
    is_alerted: bool
    began: str | None
    ended: str
    length: str
    seconds: float | None  # its length
    first: str  # what moved first, or the sensors of an event with no peak
    most: str  # what had moved most at the peak, if that is another sensor

    @property
    def event(self) -> Event:
        return self.entry.event

    @property
    def quotes_peak(self) -> bool:
        return has_telling_peak(self.event)

    @property
    def sensor(self) -> str:
        """The one that moved most."""
        at_peak = self.event.peak_variables if self.entry.has_peak else ()
        return next(iter([*at_peak, *self.event.variables]), "")


class Known(NamedTuple):
    """An incident of the backtest."""

    start: int
    end: int
    began: str
    length: str
    verdict: Outcome
    outcome: str
    finder: Described | None  # the event that found it


class Story:
    def __init__(self, run: Run, snapshot: Snapshot, context: Context) -> None:
        self.run, self.axis, self.context = run, snapshot.axis, context
        self.training = learned_by(run.monitor).training
        described = [self._describe(entry) for entry in snapshot.entries]
        self.rebaselines = [each for each in described if each.event.kind == "rebaseline"]
        self.events = [each for each in described if each.event.kind != "rebaseline"]
        self.alerted = [each for each in self.events if each.is_alerted]
        self.ongoing = [each for each in self.alerted if each.event.ongoing]
        self.drifts = [each for each in self.events if each.event.kind == "drift"]
        n_held_back = sum(each.entry.is_announced and not each.is_alerted for each in self.events)
        self.n_alerted = run.chronicle.n_alerted - n_held_back
        self.n_unalerted = run.chronicle.n_unalerted + n_held_back
        alarms = [each for each in self.events if each.event.kind == "alarm"]
        worst_alerted = _find_worst([each for each in alarms if each.is_alerted])
        overlooked = _find_overlooked(alarms, worst_alerted)
        self.overlooked_ids = {each.event.id for each in overlooked}
        self.worst = _find_worst(overlooked) or worst_alerted or _find_worst(self.alerted or alarms)
        self.incidents = list(self._incidents())

    @property
    def trust(self) -> Trust:
        failed = [each.event.variables for each in self.events if each.event.kind == "sensor"]
        unwatched = dict.fromkeys(chain(*failed, self._gappy_sensors()))
        return judge_trust(self.run, list(unwatched), self.context.backtest)

    @property
    def drift(self) -> float | None:
        """The median drift over the last stretch outside alarms."""
        values = self.run.last_stretch["value"]
        return float(np.median(values)) if len(values) else None

    @property
    def drift_end(self) -> str:
        return self.axis.text(self.run.last_stretch["stamp"]["row"][-1])

    @property
    def severities(self) -> list[str]:
        """How many of the alerted events have each, highest first."""
        counts = Counter(each.event.severity for each in self.alerted)
        return [f"{counts[each]:,} {each}" for each in reversed(SEVERITIES) if counts[each]]

    def breaks(self) -> Iterator[str]:
        kinds: list[str] = [each.kind for each in self.axis.breaks]
        least = "" if self.axis.has_all_breaks else "at least "
        for kind, subject in ("stop", "The machine was stopped"), ("pause", "The recording paused"):
            if count := kinds.count(kind):
                times = "once" if count == 1 else f"{least}{count:,} times"
                yield f"{subject} {times}, for {self.axis.total(kind)}{' in all' * (count > 1)}."

    def caveats(self) -> Iterator[str]:
        """Whatever weakens the result."""
        run, monitor = self.run, self.run.monitor
        if n_set_aside := len(monitor.set_aside_):
            yield (
                f"{counted(n_set_aside, 'training row')} did not look like normal operation, and "
                f"{'was' if n_set_aside == 1 else 'were'} set aside."
            )
        if self.training and self.training.n_rows < _FEW_TRAINING_ROWS:
            yield (
                f"The monitor was trained on {self.training.n_rows:,} rows only. With fewer than a "
                "few hundred, expect false alarms and missed faults."
            )
        yield from self._failed_sensors()
        if names := listed(self._gappy_sensors()):
            yield f"Empty in more than {MANY_GAPS:.0%} of the rows, and then not watched: {names}."
        if run.n_unscored > MANY_GAPS * run.n_rows:
            yield f"{run.n_unscored / run.n_rows:.0%} of the rows had no live value to judge."
        left_out = dict.fromkeys(monitor.left_out_, "mostly empty in training, or a counter")
        if left_out := {**left_out, **self.context.left_out}:
            columns = listed([f"{name} ({why})" for name, why in left_out.items()], most=10)
            yield f"Left out, and so not watched: {columns}."
        if run.n_alarms > MUCH_ALARM * (run.n_rows - run.n_unscored):
            yield (
                f"{run.n_alarms / (run.n_rows - run.n_unscored):.0%} of the rows were in alarm. "
                "A new fault is harder to see then. If the change is harmless, mark it as normal."
            )
        if monitor.frozen_:
            yield "A lasting alarm has stopped the model's learning, until the alarm ends."
        if n_accepted := run.chronicle.n_rebaselines:
            yield (
                f"A new state was taken as normal {counted(n_accepted, 'time')} (a re-baseline). "
                "If it was a fault, it no longer raises an alarm."
            )
        if n_rewinds := sum(each.kind == "rewind" for each in self.axis.breaks):
            yield f"The clock jumped back {counted(n_rewinds, 'time')}. Rows keep their order."

    def _gappy_sensors(self) -> list[str]:
        run = self.run
        is_gappy = run.n_gaps - run.n_unscored > MANY_GAPS * run.n_rows
        return [run.sensors.names[i] for i in np.flatnonzero(is_gappy)]

    def _failed_sensors(self) -> Iterator[str]:
        failures: dict[str, dict[str, None]] = {"Dead": {}, "Frozen": {}}
        for event in (each.event for each in self.events if each.event.kind == "sensor"):
            for name, actual in zip(event.variables, event.actual, strict=True):
                failures["Dead" if math.isnan(actual) else "Frozen"][name] = None
        for state, names in failures.items():
            if names:
                yield f"{state} for a time, and then not watched: {listed(list(names))}."

    def _describe(self, entry: Entry) -> Described:
        event, axis, ids = entry.event, self.axis, self.context.alerted
        began = None if event.start_time is None else written(event.start_time)
        if began is None and event.start >= self.run.first:
            began = axis.text(event.start)
        seconds = seconds_of(event)
        if entry.has_peak:
            first, most = _movers(entry)
        else:
            movers = map(Mover, event.variables, event.actual, event.expected)
            readings = [describe_variable(event, *mover) for mover in movers]
            first, most = listed(readings, most=3), ""
        is_alerted = event.announced_at is not None and (ids is None or event.id in ids)
        length = axis.length(event.start, event.end, seconds)
        lasting = axis.lasting_seconds(event.start, event.end, seconds)
        return Described(
            entry, is_alerted, began, axis.text(event.end), length, lasting, first, most
        )

    def _incidents(self) -> Iterator[Known]:
        backtest, axis, first = self.context.backtest, self.axis, self.run.first
        covered = set(backtest.already_in_alarm if backtest else ())
        by_alert = sorted(self.alerted, key=_alert_row)
        for incident in backtest.incidents if backtest else ():
            start, end, delay = first + incident.start, first + incident.end, incident.delay
            verdict: Outcome = "missed" if incident.found_at is None else "found"
            if incident in covered:
                verdict = "covered"
            outcome = _OUTCOMES[verdict]
            if delay:
                seconds = axis.seconds(start, start + delay)
                outcome = f"Found after {duration(seconds) if seconds else counted(delay, 'row')}"
            length = axis.length(start, end)
            finder = None
            if incident.found_at is not None:
                # An alert can be held back until its event has lasted, and so come in a later row.
                n_due = bisect_right(by_alert, first + incident.found_at, key=_alert_row)
                finder = by_alert[n_due - 1] if n_due else None
            yield Known(start, end, axis.text(start), length, verdict, outcome, finder)


def _alert_row(described: Described) -> int:
    return described.event.announced_at or 0


def _find_overlooked(alarms: list[Described], rival: Described | None) -> list[Described]:
    """The weighty alarms with no alert that are longer and larger than the worst alerted one."""
    n_rows, size = (rival.entry.n_rows, rival.entry.size) if rival else (0, 0.0)
    weighty = [each for each in alarms if not each.is_alerted and each.entry.is_weighty]
    return [each for each in weighty if each.entry.n_rows > n_rows and each.entry.size > size]


def _find_worst(events: list[Described]) -> Described | None:
    def weigh(each: Described) -> tuple[int, float]:
        return SEVERITIES.index(each.event.severity), each.entry.size

    return max(events, key=weigh, default=None)


def _movers(entry: Entry) -> tuple[str, str]:
    """A peak from before the report has no reading, but the monitor knows its sensor."""
    event, first, most = entry.event, entry.moved_first, entry.peak_mover
    first_name = first.name if first else "".join(event.variables[:1])
    most_name = "".join(event.peak_variables[:1]) or first_name
    at_first = describe_variable(event, *first) if first else first_name
    at_peak = describe_variable(event, *most) if most and most.name == most_name else most_name
    if most_name == first_name:
        return at_peak if most else at_first, ""
    return at_first, at_peak

"""The monitor's events, with their time stamps and the rows around their onsets."""

import heapq
from bisect import insort
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from akpca._base.arrays import Floats
from akpca._monitor import tuning
from akpca._monitor.events import Event
from akpca._monitor.words import has_telling_peak
from akpca.report._budget import Budget
from akpca.report._sensors import Sensors
from akpca.report._stamps import STAMP, Stamps

_ROWS_BEFORE, _ROWS_FROM_ONSET, _ROWS_AFTER_END = 100, 200, 50
_PLAINLY_OFF = 1.5  # times the normal band: a sensor does not get so far by chance
_TRACED_KINDS = "alarm", "escalation", "sensor"


class Excerpt(NamedTuple):
    stamps: Stamps
    level: Floats
    sensors: dict[str, Floats]  # of shape (rows, 2): actual and expected


class Mover(NamedTuple):
    name: str
    actual: float
    expected: float


@dataclass(eq=False)
class Entry:
    event: Event
    stamps: dict[str, Any] = field(default_factory=dict)  # "start", "end", "peak", if seen
    first_movers: tuple[Mover, ...] = ()  # plainly off in its first row, farthest first
    peak_mover: Mover | None = None
    excerpt: Excerpt | None = None

    @property
    def n_rows(self) -> int:
        return self.event.end - self.event.start + 1

    @property
    def is_announced(self) -> bool:
        return self.event.kind != "alarm" or self.event.announced_at is not None

    @property
    def is_weighty(self) -> bool:
        """An alarm of this length and severity is alerted, unless the monitor expected it."""
        is_large = self.event.severity != "low"
        return self.n_rows >= (tuning.LARGE_ALARMS if is_large else tuning.LASTING_ALARMS)

    @property
    def has_peak(self) -> bool:
        return self.event.kind in ("alarm", "escalation")

    @property
    def size(self) -> float:
        return self.event.peak * self.n_rows if has_telling_peak(self.event) else self.n_rows

    @property
    def moved_first(self) -> Mover | None:
        """Prefer the sensor that the event names: that rests on ten rows, not on a single one."""
        event = self.event
        named = next(map(Mover, event.variables, event.actual, event.expected), None)
        others = [mover.name for mover in self.first_movers]
        return self.first_movers[0] if others and not (named and named.name in others) else named

    @property
    def sensors(self) -> list[str]:
        """The sensors that are worth a chart."""
        event, first = self.event, self.moved_first
        shown = _worth_showing(event)
        at_peak = [name for name in event.peak_variables[:1] if self.has_peak]
        return list(dict.fromkeys([*shown[:1], *([first.name] if first else []), *at_peak, *shown]))


def _worth_showing(event: Event, least_share: float = 0.05, most: int = 5) -> list[str]:
    least = least_share * max(event.contributions, default=0)
    shares = zip(event.variables, event.contributions, strict=True)
    return [name for name, share in shares if share >= least][:most]


class Chronicle:
    """Call `expect` for each block, then `add` for each piece of at most `piece_rows` of it."""

    def __init__(self, sensors: Sensors, first: int, piece_rows: int, budget: Budget) -> None:
        self.n_unalerted = self.n_alerted = self.n_rebaselines = 0
        self._sensors, self._budget = sensors, budget
        self._first = self._stop = first
        self._last_closed: int | None = None
        self._entries: dict[int, Entry] = {}
        self._upcoming: list[tuple[int, int, Entry]] = []
        self._active: list[Entry] = []
        self._traced: list[Entry] = []
        # The latest rows, each at its number modulo the length.
        length = 2 * _ROWS_BEFORE + _ROWS_FROM_ONSET + piece_rows
        self._readings = np.zeros((length, len(sensors.names), 2))
        self._level, self._stamps = np.zeros(length), np.zeros(length, STAMP)

    def expect(self, events: list[Event]) -> None:
        """Take the monitor's events as they stand at the end of a block."""
        changed = list(takewhile(lambda event: event.id != self._last_closed, reversed(events)))
        closed = (event.id for event in changed if not event.ongoing)
        self._last_closed = next(closed, self._last_closed)
        for event in changed:
            if event.end < self._first:
                continue
            entry = self._entries.get(event.id)
            if entry is None:
                entry = self._entries[event.id] = Entry(event)
                heapq.heappush(self._upcoming, (_known_at(event), event.id, entry))
            else:
                self._count(entry, -1)
            entry.event = event
            self._count(entry, 1)
        self._advance()

    def add(self, stamps: Stamps, readings: Floats, level: Floats) -> None:
        places = stamps["row"] % len(self._level)
        self._stamps[places], self._readings[places], self._level[places] = stamps, readings, level
        self._stop += len(stamps)
        self._advance()
        if len(self._entries) > 2 * self._budget.n_events:
            # An entry that can still change stays, or it would be counted again.
            kept = {
                *self._select_largest(),
                *self._active,
                *(entry for *_, entry in self._upcoming),
            }
            self._entries = {key: entry for key, entry in self._entries.items() if entry in kept}

    def entries(self) -> list[Entry]:
        """The largest events in order of time, the very largest with an excerpt."""
        listed = self._select_largest()
        traceable = [entry for entry in listed if entry.event.kind in _TRACED_KINDS]
        traced = set(traceable[: self._budget.n_traced])
        return [
            replace(entry, excerpt=self._trim_excerpt(entry) if entry in traced else None)
            for entry in sorted(listed, key=lambda entry: (entry.event.start, entry.event.id))
        ]

    def _count(self, entry: Entry, change: int) -> None:
        if entry.event.kind == "rebaseline":
            self.n_rebaselines += change
        elif entry.is_announced:
            self.n_alerted += change
        else:
            self.n_unalerted += change

    def _select_largest(self) -> list[Entry]:
        return sorted(self._entries.values(), key=_rank)[: self._budget.n_events]

    def _advance(self) -> None:
        while self._upcoming and self._upcoming[0][0] < self._stop:
            self._active.append(heapq.heappop(self._upcoming)[2])
        active, self._active = self._active, []
        for entry in active:
            event = entry.event
            self._note_rows(entry)
            is_due = self._stop >= self._onset(event) + _ROWS_FROM_ONSET
            if is_due and entry.excerpt is None and self._may_be_traced(entry):
                entry.excerpt = self._cut(entry)
            if event.ongoing or event.end >= self._stop - 1 or not is_due:
                self._active.append(entry)
            elif entry.excerpt:
                self._keep_if_large(entry)

    def _note_rows(self, entry: Entry) -> None:
        event = entry.event
        if "start" not in entry.stamps and event.start == self._onset(event):
            entry.stamps["start"] = self._stamps.item(event.start % len(self._level))
            if event.kind == "alarm":
                entry.first_movers = self._plainly_off(event.start)
        for name, row in ("end", event.end), ("peak", event.peak_row):
            if self._is_held(row):
                entry.stamps[name] = self._stamps.item(row % len(self._level))
        rise = max(event.start, self._first, event.peak_row - _ROWS_BEFORE)
        if event.peak_variables and self._is_held(rise) and self._is_held(event.peak_row):
            entry.peak_mover = self._find_farthest(event.peak_variables[0], rise, event.peak_row)

    def _find_farthest(self, name: str, first: int, last: int) -> Mover:
        """The index remembers earlier rows, so it can peak when the sensor is back to normal."""
        places = np.arange(first, last + 1) % len(self._level)
        readings = self._readings[places, self._sensors.places[name]]
        distances = np.nan_to_num(np.abs(readings[:, 0] - readings[:, 1]), nan=-1.0)
        return Mover(name, *readings[distances.argmax()].tolist())

    def _plainly_off(self, row: int, most: int = 5) -> tuple[Mover, ...]:
        readings, names = self._readings[row % len(self._level)], self._sensors.names
        distances = np.abs(readings[:, 0] - readings[:, 1]) / self._sensors.bands
        off = (distances > _PLAINLY_OFF).nonzero()[0].tolist()
        farthest = sorted(off, key=distances.item, reverse=True)[:most]
        return tuple(Mover(names[i], *readings[i].tolist()) for i in farthest)

    def _may_be_traced(self, entry: Entry) -> bool:
        has_room = entry.event.ongoing or len(self._traced) < self._budget.n_traced
        is_large = has_room or _rank(entry) < _rank(self._traced[-1])
        return is_large and entry.event.kind in _TRACED_KINDS

    def _keep_if_large(self, entry: Entry) -> None:
        insort(self._traced, entry, key=_rank)
        if len(self._traced) > self._budget.n_traced:
            self._traced.pop().excerpt = None

    def _is_held(self, row: int) -> bool:
        return max(self._first, self._stop - len(self._level)) <= row < self._stop

    def _onset(self, event: Event) -> int:
        """Its first row that the report can still have when the event becomes known."""
        return max(event.start, self._first, _known_at(event) - _ROWS_BEFORE)

    def _cut(self, entry: Entry) -> Excerpt:
        onset = self._onset(entry.event)
        rows = np.arange(
            max(onset - _ROWS_BEFORE, self._first), min(onset + _ROWS_FROM_ONSET, self._stop)
        )
        places = rows % len(self._level)
        sensors = {
            name: self._readings[places, self._sensors.places[name]] for name in entry.sensors
        }
        return Excerpt(self._stamps[places], self._level[places], sensors)

    def _trim_excerpt(self, entry: Entry) -> Excerpt:
        stamps, level, held = entry.excerpt or self._cut(entry)
        event, near = entry.event, stamps["row"] <= entry.event.end + _ROWS_AFTER_END
        if event.peak_row > stamps["row"][-1]:  # a small block could not have known its sensor
            entry = replace(entry, event=replace(event, peak_variables=()))
        # After a long gap at the onset, the event can name a sensor whose rows were not kept.
        sensors = {name: held[name][near] for name in entry.sensors if name in held}
        return Excerpt(stamps[near], level[near], sensors)


def _known_at(event: Event) -> int:
    """A sensor is seen to have failed only some rows later."""
    return event.peak_row if event.kind == "sensor" else event.start


def _rank(entry: Entry) -> tuple[bool, bool, float, int]:
    is_faint = not (entry.is_announced or entry.is_weighty)
    return is_faint, not entry.event.ongoing, -entry.size, entry.event.id

"""The monitor's events, with their time stamps and the rows around their onsets."""

from bisect import insort
from collections import deque
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from akpca._arrays import Floats, Indices
from akpca._monitor.events import MAX_EVENTS, Event

MAX_TRACED = 100
_ROWS_BEFORE, _ROWS_FROM_ONSET, _ROWS_AFTER_END = 100, 200, 50


class Excerpt(NamedTuple):
    rows: Indices
    labels: NDArray
    level: Floats
    sensors: dict[str, Floats]


@dataclass(eq=False)
class Entry:
    """A time stamp is None if its row came before the report's first."""

    event: Event
    began: str | None = None
    ended: str | None = None
    peaked: str | None = None
    excerpt: Excerpt | None = None

    @property
    def n_rows(self) -> int:
        return self.event.end - self.event.start + 1

    @property
    def size(self) -> float:
        return self.event.peak * self.n_rows if self.event.kind == "alarm" else 0.0


class Chronicle:
    """Call `expect` for each block, then `add` for each piece of at most `piece_rows` of it."""

    def __init__(self, names: list[str], first: int, piece_rows: int) -> None:
        self.n_events = self.n_rebaselines = 0
        self._columns = {name: i for i, name in enumerate(names)}
        self._first = self._stop = self._unsettled = first
        self._entries: dict[tuple[int, str], Entry] = {}
        self._upcoming: deque[Entry] = deque()
        self._active: list[Entry] = []
        self._traced: list[Entry] = []
        # The latest rows, each at its number modulo the length.
        length = _ROWS_BEFORE + _ROWS_FROM_ONSET + piece_rows
        self._values = np.empty((length, len(names)))
        self._level, self._labels = np.empty(length), np.empty(length, object)

    def expect(self, events: list[Event], stop: int) -> None:
        """Take the monitor's events as they stand after the row before `stop`."""
        changed = list(takewhile(lambda event: event.end >= self._unsettled, reversed(events)))
        # A re-baseline by hand may yet be put on the last row.
        self._unsettled = max(stop - 1, self._first)
        for event in reversed(changed):
            if event.start >= stop:
                break
            if event.ongoing:
                self._unsettled = event.end
            entry = self._entries.get((event.start, event.kind))
            if entry is None:
                entry = self._entries[event.start, event.kind] = Entry(event)
                self._upcoming.append(entry)
                self.n_events += event.kind == "alarm"
                self.n_rebaselines += event.kind == "rebaseline"
            entry.event = event
        self._advance()

    def add(self, values: Floats, level: Floats, labels: NDArray) -> None:
        places = np.arange(self._stop, self._stop + len(values)) % len(self._level)
        self._values[places], self._level[places], self._labels[places] = values, level, labels
        self._stop += len(values)
        self._advance()
        if len(self._entries) > 2 * MAX_EVENTS:
            # An entry that can still change stays, or it would be counted again.
            kept = {*self._listed(), *self._active, *self._upcoming}
            self._entries = {key: entry for key, entry in self._entries.items() if entry in kept}

    def entries(self) -> list[Entry]:
        """The largest events in order of time, the very largest with an excerpt."""
        listed = self._listed()
        traced = set(_largest([entry for entry in listed if entry.size], MAX_TRACED))
        return [
            Entry(e.event, e.began, e.ended, e.peaked, self._shown(e) if e in traced else None)
            for e in sorted(listed, key=lambda entry: (entry.event.start, entry.event.kind))
        ]

    def _listed(self) -> list[Entry]:
        return _largest(list(self._entries.values()), MAX_EVENTS)

    def _advance(self) -> None:
        while self._upcoming and self._upcoming[0].event.start < self._stop:
            self._active.append(self._upcoming.popleft())
        active, self._active = self._active, []
        for entry in active:
            event = entry.event
            entry.began = self._label(event.start, entry.began)
            entry.ended = self._label(event.end, entry.ended)
            entry.peaked = self._label(event.peak_row, entry.peaked)
            is_due = self._stop >= self._onset(event) + _ROWS_FROM_ONSET
            if is_due and entry.excerpt is None and event.kind == "alarm":
                entry.excerpt = self._cut(event)
            if event.ongoing or event.end >= self._stop - 1 or not is_due:
                self._active.append(entry)
            elif entry.excerpt:
                self._keep_if_large(entry)

    def _keep_if_large(self, entry: Entry) -> None:
        insort(self._traced, entry, key=_rank)
        if len(self._traced) > MAX_TRACED:
            self._traced.pop().excerpt = None

    def _label(self, row: int, known: str | None) -> str | None:
        is_held = max(self._first, self._stop - len(self._labels)) <= row < self._stop
        return self._labels[row % len(self._labels)] if is_held else known

    def _onset(self, event: Event) -> int:
        return max(event.start, self._first)

    def _cut(self, event: Event) -> Excerpt:
        rows = np.arange(
            max(event.start - _ROWS_BEFORE, self._first),
            min(self._onset(event) + _ROWS_FROM_ONSET, self._stop),
        )
        places = rows % len(self._level)
        sensors = {name: self._values[places, self._columns[name]] for name in event.variables}
        return Excerpt(rows, self._labels[places], self._level[places], sensors)

    def _shown(self, entry: Entry) -> Excerpt:
        rows, labels, level, sensors = entry.excerpt or self._cut(entry.event)
        near = rows <= entry.event.end + _ROWS_AFTER_END
        sensors = {name: values[near] for name, values in sensors.items()}
        return Excerpt(rows[near], labels[near], level[near], sensors)


def _largest(entries: list[Entry], count: int) -> list[Entry]:
    return sorted(entries, key=_rank)[:count]


def _rank(entry: Entry) -> tuple[float, int]:
    return -entry.size, entry.event.start

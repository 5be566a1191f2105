"""Runs of alarms, merged into events."""

from collections import deque
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from akpca._monitor.contributions import Blame
from akpca._state import State, StateReader

MAX_EVENTS = 10_000
_QUIET_ROWS = 10  # this many in a row end an event
_ONSET_ALARMS = 10  # later, a fault has spread to other variables
_MAX_VARIABLES = 5


@dataclass(frozen=True)
class Event:
    """A run of alarms, or a re-baseline. Rows count from 0 among the monitored rows.

    Attributes
    ----------
    kind : {"alarm", "rebaseline"}
    start, end : int
        The first and last row in alarm. For a re-baseline, both are the last row before it.
    peak : float
        The highest index. For a re-baseline, the index at that row.
    peak_row : int
    ongoing : bool
        Whether further alarms would still join this event.
    variables : tuple of str
        Up to 5 variables behind the first 10 alarms, strongest first.
    contributions : tuple of float
        Their mean contributions over those rows.
    by_deviation : bool
        Whether the kernel had saturated, so that the contributions are standardised deviations.
    """

    kind: Literal["alarm", "rebaseline"]
    start: int
    end: int
    peak: float
    peak_row: int
    ongoing: bool = False
    variables: tuple[str, ...] = ()
    contributions: tuple[float, ...] = ()
    by_deviation: bool = False


class EventLog:
    """The last `MAX_EVENTS` events, and the run of alarms that is still open."""

    def __init__(self, names: list[str]) -> None:
        self._names = names
        self._closed: deque[Event] = deque(maxlen=MAX_EVENTS)
        self._reset()

    def _reset(self) -> None:
        self.n_alarms = 0  # in the open run
        self.start = self._end = self._peak_row = self._n_quiet = 0
        self._peak = 0.0
        self._onset = Blame(np.zeros(len(self._names)), np.zeros(len(self._names)), 0.0)

    @property
    def events(self) -> list[Event]:
        return [*self._closed, *([self._open_event()] if self.n_alarms else [])][-MAX_EVENTS:]

    @property
    def is_at_onset(self) -> bool:
        return self.n_alarms < _ONSET_ALARMS

    def note_alarm(self, row: int, index: float, blame: Blame | None) -> None:
        if not self.n_alarms:
            self.start = row
        if index > self._peak:
            self._peak, self._peak_row = index, row
        if blame is not None:
            self._onset = self._onset.plus(blame)
        self._end, self._n_quiet = row, 0
        self.n_alarms += 1

    def note_quiet(self) -> None:
        self._n_quiet += 1
        if self._n_quiet == _QUIET_ROWS:
            self._close()

    def note_rebaseline(self, row: int, index: float) -> None:
        self._close()
        self._closed.append(Event("rebaseline", row, row, index, row))

    def _close(self) -> None:
        if self.n_alarms:
            self._closed.append(replace(self._open_event(), ongoing=False))
        self._reset()

    def _open_event(self) -> Event:
        shares = self._onset.contributions / min(self.n_alarms, _ONSET_ALARMS)
        leading = [i for i in np.argsort(-shares, kind="stable")[:_MAX_VARIABLES] if shares[i] > 0]
        return Event(
            "alarm",
            self.start,
            self._end,
            self._peak,
            self._peak_row,
            ongoing=True,
            variables=tuple(self._names[i] for i in leading),
            contributions=tuple(float(shares[i]) for i in leading),
            by_deviation=self._onset.is_saturated,
        )

    def export(self) -> State:
        return {
            "closed": [vars(event) for event in self._closed],
            "n_alarms": self.n_alarms,
            "start": self.start,
            "end": self._end,
            "peak": self._peak,
            "peak_row": self._peak_row,
            "n_quiet": self._n_quiet,
            "onset": self._onset._asdict(),
        }

    @classmethod
    def restore(cls, state: StateReader, names: list[str]) -> Self:
        log = cls(names)
        log._closed.extend(_restored(StateReader(event)) for event in state.value("closed"))
        log.n_alarms, log.start, log._end, log._peak_row = map(
            state.integer, ("n_alarms", "start", "end", "peak_row")
        )
        log._peak = state.number("peak", low=0)
        log._n_quiet = state.integer("n_quiet", 0, _QUIET_ROWS - 1)
        onset = state.group("onset")
        log._onset = Blame(
            onset.array("drops", len(names)),
            onset.array("deviations", len(names)),
            onset.number("total"),
        )
        return log


def _restored(state: StateReader) -> Event:
    contributions = tuple(map(float, state.value("contributions")))
    return Event(
        state.choice("kind", ("alarm", "rebaseline")),
        state.integer("start"),
        state.integer("end"),
        state.number("peak"),
        state.integer("peak_row"),
        variables=tuple(state.texts("variables", len(contributions))),
        contributions=contributions,
        by_deviation=state.choice("by_deviation", (True, False)),
    )

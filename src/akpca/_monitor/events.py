"""Runs of alarms, merged into events."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np

from akpca._monitor.contributions import Blame
from akpca._schema import NOT_NEGATIVE, Count, require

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


@dataclass(eq=False)
class EventLog:
    """The last `MAX_EVENTS` events, and the run of alarms that is still open."""

    names: list[str]
    onset: Blame
    closed: tuple[Event, ...] = ()
    n_alarms: Count = 0  # in the open run
    start: Count = 0
    end: Count = 0
    peak: Annotated[float, NOT_NEGATIVE] = 0.0
    peak_row: Count = 0
    n_quiet: Count = 0

    @classmethod
    def empty(cls, names: list[str]) -> Self:
        return cls(names, _no_blame(len(names)))

    def check(self) -> None:
        require(len(self.onset.drops) == len(self.names), "onset should cover every variable")

    @property
    def events(self) -> list[Event]:
        return [*self.closed, *([self._open_event()] if self.n_alarms else [])][-MAX_EVENTS:]

    @property
    def is_at_onset(self) -> bool:
        return self.n_alarms < _ONSET_ALARMS

    def note_alarm(self, row: int, index: float, blame: Blame | None) -> None:
        if not self.n_alarms:
            self.start = row
        if index > self.peak:
            self.peak, self.peak_row = index, row
        if blame is not None:
            self.onset = self.onset.plus(blame)
        self.end, self.n_quiet = row, 0
        self.n_alarms += 1

    def note_quiet(self) -> None:
        self.n_quiet += 1
        if self.n_quiet >= _QUIET_ROWS:
            self._close()

    def note_rebaseline(self, row: int, index: float) -> None:
        self._close()
        self._record(Event("rebaseline", row, row, index, row))

    def _close(self) -> None:
        if self.n_alarms:
            self._record(replace(self._open_event(), ongoing=False))
        self.n_alarms = self.start = self.end = self.peak_row = self.n_quiet = 0
        self.peak, self.onset = 0.0, _no_blame(len(self.names))

    def _record(self, event: Event) -> None:
        self.closed = (*self.closed, event)[-MAX_EVENTS:]

    def _open_event(self) -> Event:
        shares = self.onset.contributions / min(self.n_alarms, _ONSET_ALARMS)
        leading = [i for i in np.argsort(-shares, kind="stable")[:_MAX_VARIABLES] if shares[i] > 0]
        return Event(
            "alarm",
            self.start,
            self.end,
            self.peak,
            self.peak_row,
            ongoing=True,
            variables=tuple(self.names[i] for i in leading),
            contributions=tuple(float(shares[i]) for i in leading),
            by_deviation=self.onset.is_saturated,
        )


def _no_blame(n_variables: int) -> Blame:
    return Blame(np.zeros(n_variables), np.zeros(n_variables), 0.0)

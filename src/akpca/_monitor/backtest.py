"""Alerts against known incidents."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from akpca._base.arrays import Indices

_NEAR = 10  # rows: an alert may come this much too early, and alerts this close count as one
_WEEK = timedelta(weeks=1)


class Alert(NamedTuple):
    row: int  # negative if it came before the rows that are judged
    kind: str
    end: int  # its event's last row


class Incident(NamedTuple):
    """Rows count from 0 in `truth`. An alert that came a little early has a delay of 0."""

    start: int
    end: int  # its last row
    found_at: int | None
    delay: int | None  # in rows
    delay_time: timedelta | None


@dataclass(frozen=True)
class Backtest:
    """Which incidents were found, and which events were false.

    Attributes
    ----------
    incidents : tuple of Incident
        Each has `start`, `end`, `found_at`, and `delay` in rows and `delay_time`, or None.
    false_events : tuple of int
        The rows of the alerted alarms and escalations that found no incident.
    false_per_week : float or None
        From the first row to the last; None without times.
    already_in_alarm : tuple of Incident
        Those that were not found, but began during an alarm that had been alerted.
    n_found, n_missed : int
        An incident that was already in alarm counts as neither.
    f1 : float
        2 found / (found + false + incidents); 1 if there is neither an incident nor a false event.
    """

    incidents: tuple[Incident, ...]
    false_events: tuple[int, ...]
    false_per_week: float | None
    already_in_alarm: tuple[Incident, ...] = ()

    @property
    def n_found(self) -> int:
        return sum(incident.found_at is not None for incident in self.incidents)

    @property
    def n_missed(self) -> int:
        return len(self.incidents) - self.n_found - len(self.already_in_alarm)

    @property
    def f1(self) -> float:
        total = self.n_found + len(self.false_events) + len(self.incidents)
        return 2 * self.n_found / total if total else 1.0


def backtest(
    events: Iterable[Any], truth: ArrayLike, times: ArrayLike | None = None, *, first_row: int = 0
) -> Backtest:
    """Which incidents a monitor's events found, how late, and how many were false.

    An incident is a run of true rows. An event finds it if it is alerted inside it, or under 10
    rows before it. So an alarm that was already on finds nothing. If that alarm had been alerted,
    the incident is counted apart from the missed ones.

    Parameters
    ----------
    events : iterable of Event
        A monitor's `events_`.
    truth : array-like of shape (n_rows,)
        1 or True for each monitored row that is part of an incident, and else 0 or False.
    times : array-like of shape (n_rows,), optional
        The rows' datetimes, or durations from the start.
    first_row : int, default=0
        How many rows the monitor had seen before these.

    Examples
    --------
    >>> import numpy as np
    >>> from akpca import KernelPCAMonitor
    >>> X = np.random.default_rng(0).normal(size=(400, 4))
    >>> X[340:360, 2] += 10
    >>> monitor = KernelPCAMonitor().fit(X[:300])
    >>> _ = monitor.track(X[300:])
    >>> found = backtest(monitor.events_, np.arange(100) // 20 == 2)
    >>> found.n_found, found.incidents[0].delay, found.false_events
    (1, 0, ())
    """
    flags = np.asarray(truth)
    if flags.ndim != 1 or not np.isin(flags, (0, 1)).all():
        raise ValueError("truth must hold a 0 or a 1 for each row. Fill its gaps, or compare it.")
    alerted = (event for event in events if event.announced_at is not None)
    alerts = [Alert(e.announced_at - first_row, e.kind, e.end - first_row) for e in alerted]
    if any(alert.row >= len(flags) for alert in alerts):
        raise ValueError(
            f"An event lies past the {len(flags):,} rows of truth. Give a value for every "
            "monitored row, or say with first_row where they start."
        )
    return score_alerts(
        alerts, runs_of(flags), None if times is None else _time_from_start(times, len(flags))
    )


def runs_of(flags: np.ndarray) -> Indices:
    """The first and last row of each run of true ones."""
    edges = np.flatnonzero(np.diff(flags.astype(bool), prepend=False, append=False))
    return np.column_stack([edges[::2], edges[1::2] - 1])


def _time_from_start(times: Any, n_rows: int) -> np.ndarray:
    values = np.asarray(times)
    if values.shape != (n_rows,) or values.dtype.kind not in "MmO":
        raise ValueError(f"times must hold a datetime or a duration for each of {n_rows:,} rows.")
    return (values - values[:1]).astype("m8[us]")


def score_alerts(alerts: list[Alert], bounds: Indices, elapsed: np.ndarray | None) -> Backtest:
    """`bounds` has each incident's first and last row."""
    alarms = np.array([(a.row, a.end) for a in alerts if a.kind == "alarm"]).reshape(-1, 2)
    alerts = sorted(alert for alert in alerts if alert.row >= 0)
    rows = np.array([alert.row for alert in alerts], dtype=np.intp)
    is_true, incidents, in_alarm = np.zeros(len(rows), bool), [], []
    for start, end in bounds.tolist():
        first, stop = np.searchsorted(rows, [start - _NEAR + 1, end + 1])
        is_true[first:stop] = True
        if first == stop:
            incidents.append(Incident(start, end, None, None, None))
            if np.any((alarms[:, 0] <= start) & (start <= alarms[:, 1])):
                in_alarm.append(incidents[-1])
            continue
        row = max(int(rows[first]), start)
        time = None if elapsed is None else (elapsed[row] - elapsed[start]).item()
        incidents.append(Incident(start, end, int(rows[first]), row - start, time))

    is_alarm = np.array([alert.kind in ("alarm", "escalation") for alert in alerts], dtype=bool)
    is_distinct = np.diff(rows[is_alarm], prepend=-_NEAR) >= _NEAR
    false = rows[is_alarm][is_distinct & ~is_true[is_alarm]].tolist()
    span = None if elapsed is None or not len(elapsed) else (elapsed[-1] - elapsed[0]).item()
    per_week = len(false) * (_WEEK / span) if span else None
    return Backtest(tuple(incidents), tuple(false), per_week, tuple(in_alarm))

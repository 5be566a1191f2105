"""Sensor events: which sensors have failed together, from when, and until when."""

from dataclasses import replace

import numpy as np

from akpca._monitor import tuning
from akpca._monitor.events import EventLog, Reading
from akpca._monitor.intake import Intaken
from akpca._monitor.timeline import KEPT_ROWS


def carry_on(log: EventLog, now: Intaken, row: int) -> None:
    """An event ends once all its sensors work again."""
    failed = {log.names[i] for i in np.flatnonzero(now.is_failed)}
    ongoing = []
    for event in log.sensors:
        if failed.isdisjoint(event.variables):
            log.record(replace(event, ongoing=False), row)
        else:
            ongoing.append(log.extend(event, row))
    log.sensors = tuple(ongoing)


def fresh_failures(log: EventLog, now: Intaken) -> list[int]:
    """The failed sensors that no event names yet."""
    named = {name for event in log.sensors for name in event.variables}
    return [i for i in np.flatnonzero(now.is_failed).tolist() if log.names[i] not in named]


def announce(
    log: EventLog, sensor: int, n_failing: int, reading: Reading, row: int, index: float
) -> None:
    """Sensors that stopped together, such as a whole feed, are one event."""
    events, start = list(log.sensors), max(row + 1 - n_failing, 0)
    slack = n_failing / tuning.PATIENCE  # it may have rested for so long before it stopped
    together = [k for k, event in enumerate(events) if abs(event.start - start) <= slack]
    if not together:
        event = log.new("sensor", row, index, is_announced=True)
        start_time = log.timeline.time_of(max(start, row - KEPT_ROWS))
        events.append(replace(event, start=start, start_time=start_time, ongoing=True))
    k = together[0] if together else -1
    events[k] = reading.naming(events[k], log.names, [sensor], np.zeros(len(log.names)))
    log.sensors = tuple(events)

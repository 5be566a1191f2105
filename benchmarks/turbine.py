"""A real wind turbine's power, judged given the wind, in rows of 10 minutes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.monitoring_protocols import alerts
from benchmarks.public_data import FOLDER

POWER, CURVE = "LV ActivePower (kW)", "Theoretical_Power_Curve (KWh)"
WIND = "Wind Speed (m/s)"
_SHORTEST_STOP = 18  # rows, which are 3 hours


def turbine():
    path = FOLDER / "exports" / "wind_scada_t1.csv"
    return pd.read_csv(path, index_col=0, parse_dates=True, date_format="%d %m %Y %H:%M")


class Outcome(NamedTuple):
    alarm_share: float  # of the rows on the power curve
    n_stops: int  # in good wind
    n_alerted: int  # in an alarm that was alerted by the stop's end
    n_alerts: int


def outcome(monitor, n_training):
    """A row is on the curve within 200 kW and 10%. In good wind, the curve gives 500 kW or more."""
    table = turbine()
    rows = table[n_training:]
    alarm = monitor.fit(table[:n_training]).track(rows).alarm
    is_on_curve = (rows[POWER] - rows[CURVE]).abs() < 200 + 0.1 * rows[CURVE]
    is_stopped = (rows[POWER] <= 10) & (rows[CURVE] > 500)
    stops = np.flatnonzero(np.diff(is_stopped, prepend=False, append=False)).reshape(-1, 2)
    stops = stops[stops[:, 1] - stops[:, 0] >= _SHORTEST_STOP]
    alerted = [e for e in monitor.events_ if e.kind == "alarm" and e.announced_at is not None]
    n_alerted = sum(
        any(event.announced_at < stop and event.end >= start for event in alerted)
        for start, stop in stops
    )
    return Outcome(alarm[is_on_curve].mean(), len(stops), n_alerted, len(alerts(monitor)))

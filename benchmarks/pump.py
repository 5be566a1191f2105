"""A simulated pump with a speed set point and weather, in rows of 10 minutes."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

DAY = 144  # rows
TRAINING_DAYS, RUNNING_DAYS = 14, 90
INPUTS = ["speed", "ambient"]
DAY_SPEED, NIGHT_SPEED = 1450.0, 1200.0
BEARING_LAG = 18  # rows


def lagging(values, n_rows):
    return values[0] + lfilter([1 / n_rows], [1, 1 / n_rows - 1], values - values[0])


def pump(seed, *, new_speed_from=None, seasons=False, stops=False, n_days=RUNNING_DAYS):
    """The training rows, and the rows after them. It starts on a Monday.

    From the monitored day `new_speed_from` on, the day's set point is 1,350. With `seasons` the
    ambient temperature rises by 15 degrees over 90 days. With `stops` it stands still at weekends.
    """
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-01-01", periods=(TRAINING_DAYS + n_days) * DAY, freq="10min")
    days = np.arange(len(times)) / DAY - TRAINING_DAYS
    is_new = days >= (np.inf if new_speed_from is None else new_speed_from)
    is_day = (times.hour >= 6) & (times.hour < 22)
    speed = np.where(is_day, np.where(is_new, 1350.0, DAY_SPEED), NIGHT_SPEED)
    speed *= ~(stops & (times.day_of_week >= 5))

    def noise(size):
        return size * random.standard_normal(len(times))

    weather = lfilter([1], [1, -0.995], noise(0.2))
    season = 15 * seasons * np.maximum(days, 0) / RUNNING_DAYS
    ambient = 15 - 5 * np.cos(2 * np.pi * (days - 0.1)) + weather + season
    load = speed / DAY_SPEED
    columns = {
        "speed": speed,
        "ambient": ambient + noise(0.1),
        "flow": 100 * load + noise(0.8),
        "head": 50 * load**2 + noise(0.3),
        "current": 30 * load**3 + noise(0.2),
        "bearing": lagging(ambient + 35 * load**3, BEARING_LAG) + noise(0.25),
        "vibration": 2 * load + noise(0.08),
    }
    frame = pd.DataFrame(columns, index=times)
    return frame[days < 0], frame[days >= 0].copy()


def alerted(monitor, kinds=("alarm", "escalation", "sensor", "drift")):
    events = (event for event in monitor.events_ if event.kind in kinds)
    events = (event for event in events if event.announced_at is not None)
    return sorted(events, key=lambda event: event.announced_at)

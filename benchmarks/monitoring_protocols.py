"""The monitor's test protocols. Each takes `fit`, which turns normal rows into a monitor.

An incident is a run of labelled rows. An alert finds it if it comes inside it, or under 10 rows
before it. Alerts under 10 rows apart are one, and any other alert is false.
"""

import copy
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import public_data

FAULTS = range(1, 22)
DETECTABLE = [fault for fault in FAULTS if fault not in (3, 9, 15)]
FAULT_START = 160
KNOWN_CAUSES = {4: (51, 9), 6: (1, 44), 7: (45, 4), 11: (51, 9), 14: (9, 51, 21)}  # from 1
NEAR = 10

plant = cache(public_data.tennessee_eastman)


def afresh(monitor, rows):
    return copy.deepcopy(monitor).track(rows)


def alerts(monitor, kinds=("alarm", "escalation")):
    """The rows at which a person is alerted."""
    events = [event for event in monitor.events_ if event.kind in kinds]
    rows = [event.announced_at for event in events]
    return np.sort([row for row in rows if row is not None]).astype(int)


def incidents_at(rows, faulty):
    """For each of these rows and each incident, whether an alert there finds it."""
    bounds = np.flatnonzero(np.diff(faulty, prepend=False, append=False)).reshape(-1, 2)
    return (rows[:, None] > bounds[:, 0] - NEAR) & (rows[:, None] < bounds[:, 1])


def distinct_calls(monitor):
    rows = alerts(monitor)
    return rows[np.diff(rows, prepend=-NEAR) >= NEAR]


def false_alerts(monitor, faulty):
    rows = distinct_calls(monitor)
    return rows[~incidents_at(rows, faulty).any(axis=1)]


class Tally(NamedTuple):
    """Counts of events and of rows, which add up over files."""

    incidents: int = 0
    found: int = 0
    false: int = 0
    others: int = 0  # sensor and drift alerts outside any incident
    hits: int = 0
    false_alarms: int = 0
    faulty: int = 0
    normal: int = 0

    @classmethod
    def of(cls, monitor, alarm, faulty):
        is_found = incidents_at(distinct_calls(monitor), faulty).any(axis=0)
        others = ~incidents_at(alerts(monitor, ("sensor", "drift")), faulty).any(axis=1)
        events = len(is_found), is_found.sum(), len(false_alerts(monitor, faulty))
        by_row = alarm & faulty, alarm & ~faulty, faulty, ~faulty
        return cls(*map(int, (*events, others.sum(), *(flags.sum() for flags in by_row))))

    @classmethod
    def pooled(cls, tallies):
        return cls(*map(sum, zip(*tallies, strict=True)))

    @property
    def event_f1(self):
        return 2 * self.found / (self.found + self.false + self.incidents)

    @property
    def row_f1(self):
        return 2 * self.hits / (self.hits + self.false_alarms + self.faulty)

    @property
    def alarm_share(self):
        return self.false_alarms / self.normal


def tally(fit, training, rows, faulty):
    monitor = fit(training)
    return Tally.of(monitor, monitor.track(rows).alarm, faulty)


def plant_false_alarms(monitor):
    return afresh(monitor, plant("d00_te")).alarm.mean()


def plant_detection(monitor, faults=FAULTS):
    """The share of each fault's rows in alarm."""
    return {
        fault: afresh(monitor, plant(f"d{fault:02}_te")).alarm[FAULT_START:].mean()
        for fault in faults
    }


def drifting_plant(seed):
    """Normal operation, with 6 measurements on a ramp to 2.5 standard deviations."""
    random = np.random.default_rng(seed)
    rows = plant("d00_te").copy()
    columns = random.choice(22, 6, replace=False)
    ends = 2.5 * random.choice([-1, 1], 6) * plant("d00").std(axis=0)[columns]
    rows[:, columns] += np.linspace(0, 1, len(rows))[:, None] * ends
    return rows


def drift_false_alarms(monitor, n_seeds=20):
    return np.array([afresh(monitor, drifting_plant(seed)).alarm.mean() for seed in range(n_seeds)])


def right_causes(monitor):
    """For each fault, the share of its first 10 alarms whose top variable is a known cause."""
    shares = {}
    for fault, causes in KNOWN_CAUSES.items():
        rows, running = plant(f"d{fault:02}_te"), copy.deepcopy(monitor)
        running.track(rows[:FAULT_START])
        alarms = FAULT_START + np.flatnonzero(afresh(running, rows[FAULT_START:]).alarm)[:10]
        top = [running.contributions(rows[row - 2 : row + 1])[-1].argmax() + 1 for row in alarms]
        shares[fault] = np.isin(top, causes).mean()
    return shares


def biases(monitor, start=200, sign=1):
    """Shift each sensor by 6 deviations. Give the share that is named, and `expected`'s error."""
    monitor, truth = copy.deepcopy(monitor), plant("d00_te")[start : start + 40]
    monitor.track(plant("d00_te")[:start])
    alerted, errors = [], []
    for sensor, deviation in enumerate(plant("d00").std(axis=0)):
        rows, running = truth.copy(), copy.deepcopy(monitor)
        rows[:, sensor] += 6 * sign * deviation
        running.track(rows[:10])
        announced = [e for e in running.events_ if (e.announced_at or -1) >= start]
        alerted.append(any(event.variables[0] == f"x{sensor}" for event in announced))
        errors.append(np.median(np.abs(monitor.expected(rows) - truth)[:, sensor]) / deviation)
    return np.mean(alerted), np.median(errors)


def creep(fit, sensor, n_rows=20_000):
    """The plant's normal rows, over and over, with one sensor creeping by 10 deviations.

    Returns the row of the first alert that names it, and the number of alerts.
    """
    rows = np.resize(plant("d00_te"), (n_rows, 52))
    rows[:, sensor] += np.linspace(0, 10, n_rows) * plant("d00")[:, sensor].std()
    monitor = fit(plant("d00"))
    monitor.track(rows)
    announced = [event for event in monitor.events_ if event.announced_at is not None]
    named = [event.announced_at for event in announced if event.variables[0] == f"x{sensor}"]
    return min(named, default=n_rows), len(announced)


def ring_rows(random, n_rows, radius=1.0):
    angles = random.uniform(0, 2 * np.pi, n_rows)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return radius * circle + 0.05 * random.standard_normal((n_rows, 2))


def ring(fit, seed):
    """False alarms on a noisy ring, and detection of points inside it."""
    random = np.random.default_rng(seed)
    monitor = fit(ring_rows(random, 500))
    alarm = monitor.track(np.vstack([ring_rows(random, 500), ring_rows(random, 300, 0.6)])).alarm
    return alarm[:500].mean(), alarm[500:].mean()


def skab_runs():
    """Training rows, monitored rows, and which of those are faulty."""
    for path in sorted((public_data.FOLDER / "skab").glob("[ov]*/*.csv")):
        table = np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 10))
        yield table[:400, :8], table[400:, :8], table[400:, 8] > 0


def skab(fit):
    return Tally.pooled(tally(fit, *run) for run in skab_runs())


def server_runs(pattern="*"):
    for path in sorted((public_data.FOLDER / "server-machine").glob(f"{pattern}.npz")):
        with np.load(path) as data:
            training, rows = data["train"][-2000:].astype(float), data["test"].astype(float)
            yield training, rows, data["test_label"] > 0


SYSTEMS = {
    "servers": "server-machine/*.npz",
    "water works": "plants/gecco*.npz",
    "water network": "plants/batadal*.npz",
    "wells": "plants/oilwell*.npz",
    "pumps": None,
    "air handler": "plants/flexlab*.npz",
}


def with_made_up_times(training, rows, step):
    times = pd.date_range("2020-01-06", periods=len(training) + len(rows), freq=step)
    return pd.DataFrame(training, times[: len(training)]), pd.DataFrame(
        rows, times[len(training) :]
    )


def system_runs(name):
    """All training rows and the monitored rows, with their times, and which of those are faulty."""
    if name == "pumps":
        for training, rows, faulty in skab_runs():
            yield *with_made_up_times(training, rows, "1s"), faulty
        return
    for path in sorted(public_data.FOLDER.glob(SYSTEMS[name])):
        with np.load(path) as data:
            parts = [data[part].astype(float) for part in ("train", "test")]
            if "train_time" in data:
                frames = map(pd.DataFrame, parts, (data["train_time"], data["test_time"]))
            else:
                frames = with_made_up_times(*parts, "5min" if "omi" in path.name else "1min")
            yield *frames, data["test_label"] > 0


def system(fit, name):
    return Tally.pooled(tally(fit, *run) for run in system_runs(name))


def track_marking(monitor, rows, faulty, block=50):
    """A person marks each false alert as normal once it has ended, or has lasted 200 rows."""
    alarms, marked = [], set()
    is_near = np.convolve(faulty, np.ones(NEAR))[NEAR - 1 :] > 0
    for start in range(0, len(rows), block):
        alarms.append(monitor.track(rows[start : start + block]).alarm)
        for event in monitor.events_[-20:]:
            is_call = event.kind in ("alarm", "escalation") and event.announced_at is not None
            is_due = not event.ongoing or event.end - event.start >= 200
            is_false = not is_near[event.start : event.end + 1].any()
            if is_call and is_due and is_false and event.id not in marked:
                marked.add(event.id)
                monitor.mark(event.id, "normal")
    return np.concatenate(alarms)

import copy
import warnings
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest

from akpca import KernelPCAMonitor
from akpca._monitor.events import Event
from akpca._monitor.result import MonitorResult
from akpca.datasets import drifting_process
from akpca.metrics import backtest
from akpca.report import Report


class Plant:
    """Four sensors, with faults in the second at rows 300 to 340 and the third at 700 to 720."""

    def __init__(self, names=("speed", "flow", "heat", "level")):
        rows = np.random.default_rng(0).normal(size=(1300, 4))
        self.fitted = KernelPCAMonitor(limit=4).fit(rows[:300], variables=list(names))
        self.rows = rows[300:]
        self.rows[300:340, 1] += 12
        self.rows[700:720, 2] += 12
        self.rows[500:510] = self.rows[250:260, 1] = np.nan
        self.labels = [f"01.03.2024 {row // 60:02}:{row % 60:02}" for row in range(1000)]

    def monitor(self):
        return copy.deepcopy(self.fitted)

    def report(self, cuts=(0, 1000), *, labels=None, **options):
        """A report on the blocks between `cuts`. Earlier rows are tracked but not reported."""
        monitor, labels = self.monitor(), labels or self.labels
        monitor.track(self.rows[: cuts[0]])
        report = Report(monitor, **options)
        for block in map(slice, cuts, cuts[1:]):
            report.add(self.rows[block], monitor.track(self.rows[block]), labels[block])
        return report


class Scripted(KernelPCAMonitor):
    """Its index is the first column, and each row above 1 an event: a million rows take no time."""

    n_samples_seen_ = 0
    events_ = ()

    def track(self, X):
        index, first = X[:, 0], self.n_samples_seen_
        events = [
            Event("alarm", row, row, float(index[row - first]), row, False, ("x1",), (1.0,), id=row)
            for row in (first + np.flatnonzero(index > 1)).tolist()
        ]
        self.events_ = [*self.events_, *events][-10_000:]
        self.n_samples_seen_ += len(X)
        result = dict.fromkeys((field.name for field in fields(MonitorResult)), np.zeros(len(X)))
        result |= {
            "index": index,
            "drift": X[:, 1],
            "alarm": index > 1,
            "scores": X,
            "_predicted": 0 * X,
        }
        return MonitorResult(**result | {"scored": ~np.isnan(index)})


def scripted_report(rows, block_rows=50_000, labels=None):
    monitor = Scripted().fit(np.random.default_rng(0).normal(size=(40, 2)))
    report = Report(monitor)
    for block in np.split(rows, range(block_rows, len(rows), block_rows)):
        report.add(block, monitor.track(block), labels)
    return report


@pytest.fixture(scope="session")
def plant():
    return Plant()


@pytest.fixture(scope="session")
def plant_named():
    return Plant


@pytest.fixture(scope="session")
def scripted():
    return scripted_report


@pytest.fixture(scope="session")
def million():
    """A million rows with 10,000 one-row spikes, and their report."""
    random = np.random.default_rng(0)
    rows = random.uniform(0.1, 0.9, (1_000_000, 2))
    rows[random.choice(len(rows), 10_000, replace=False), 0] = random.uniform(1.1, 50, 10_000)
    rows[rows[:, 0].argmax(), 0] = 1e9
    rows[654_321, 1] = 77
    return rows, scripted_report(rows)


class Pump:
    """Ten-minute rows with every kind of trouble. Its rows count from the first monitored one.

    A flow blip at 200 and a bearing fault from 205 to 260; the vibration sensor dead from 400 to
    500; a pause of three days before 600; an incident at 700 that shows in no sensor; a faint
    alarm at 900; a step from 1000 on, and another on top of it from 1150.
    """

    def __init__(self):
        process = drifting_process(40_000)
        rows, self.names = process.rows[:1800].copy(), process.names
        new, times = rows[600:], pd.date_range("2025-03-03", periods=1800, freq="10min").to_series()
        new[200:202, 1] += 25
        new[205:260, 6] += 50
        new[400:500, 7] = np.nan
        new[1000:, 4] += 8
        new[1150:, 2] += 3
        new[900:906, 0] += 130
        times.iloc[1200:] += pd.Timedelta("3D")
        frame = pd.DataFrame(rows, times, self.names)
        self.frame, self.fitted = frame[600:], KernelPCAMonitor().fit(frame[:600])
        self.monitor, self.report = self.watched([0, 1200])
        truth = np.isin(np.arange(1200), [*range(205, 260), *range(700, 720)])
        self.backtest = backtest(self.monitor.events_, truth, self.frame.index)

    def watched(self, cuts):
        monitor = copy.deepcopy(self.fitted)
        report = Report(monitor)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for block in map(slice, cuts, cuts[1:]):
                report.add(self.frame[block], monitor.track(self.frame[block]))
        return monitor, report

    def event_at(self, row, kind="alarm"):
        return next(e for e in self.monitor.events_ if e.start <= row <= e.end and e.kind == kind)


@pytest.fixture(scope="session")
def pump():
    return Pump()


@pytest.fixture(scope="session")
def unannounced():
    """A report and its longest, largest alarm, which got no alert since it followed a start."""
    rows = np.random.default_rng(0).normal(size=(900, 3))
    rows[450:456, 1] += 8
    rows[600:700, 0] += 9
    times = pd.date_range("2025-01-01", periods=900, freq="10min").to_series()
    times.iloc[600:] += pd.Timedelta("2D")
    frame = pd.DataFrame(rows, times, ["speed", "flow", "heat"])
    monitor = KernelPCAMonitor(settle="24h").fit(frame[:300])
    report = Report(monitor)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        report.add(frame[300:], monitor.track(frame[300:]))
    largest = max(monitor.events_, key=lambda event: event.peak)
    assert largest.announced_at is None
    assert any(event.announced_at for event in monitor.events_)
    return report, largest


@pytest.fixture(scope="session")
def driven():
    """A monitor, its report and its rows. The flow follows the speed, and dips again and again."""
    random, rows = np.random.default_rng(0), np.arange(1100)
    speed = np.where(rows % 100 < 50, 1450.0, 1200.0)
    frame = pd.DataFrame({"speed": speed, "flow": speed / 5, "head": speed / 50})
    frame[["flow", "head"]] += random.normal(size=(1100, 2)) / 4
    frame.loc[(rows >= 800) & (rows % 40 < 9), "flow"] -= 3
    monitor = KernelPCAMonitor(inputs=["speed"]).fit(frame[:600])
    report = Report(monitor)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        report.add(frame[600:], monitor.track(frame[600:]))
    return monitor, report, frame[600:]

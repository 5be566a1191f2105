"""Histories that blind a monitor, or lock it in alarm. The plant's 18 faults follow each."""

import copy
from typing import Any, NamedTuple

import numpy as np

from benchmarks.monitoring_protocols import DETECTABLE, FAULT_START, alerts, plant


class Life(NamedTuple):
    monitor: Any
    shift: Any = 0.0  # of the rows that come next
    is_accepted: bool = True
    alarms: Any = ()  # shares of rows in alarm, in stretches that were in an accepted state


def grade_b():
    return 6 * plant("d00").std(axis=0) * np.isin(np.arange(52), [1, 5, 8, 13, 20])


def dirty(rows, values=0.0):
    def live(make):
        training = plant("d00").copy()
        training[rows] = values() if callable(values) else values
        return Life(make().fit(training))

    return live


def idle(rows):
    return lambda make: Life(
        make().fit(np.vstack([np.broadcast_to(rows(), (300, 52)), plant("d00")]))
    )


def noisy_zeros():
    return 0.05 * plant("d00").std(axis=0) * np.random.default_rng(0).normal(size=(300, 52))


def having_tracked(rows, **settings):
    def live(make):
        monitor = make(**settings).fit(plant("d00"))
        monitor.track(rows())
        return Life(monitor.set_params(rebaseline_after=None))

    return live


def shutdown():
    levels = np.r_[np.linspace(1, 0, 300), np.zeros(300), np.linspace(0, 1, 300)]
    return np.vstack([plant("d00_te")[:900] * levels[:, None], plant("d00_te")[900:]])


def blip(make):
    monitor = make().fit(plant("d00"))
    monitor.track(np.vstack([plant("d00_te")[:200], plant("d01_te")[300:320]]))
    return Life(monitor.rebaseline())


def unaccepted_grade(make):
    monitor = make().fit(plant("d00"))
    monitor.track(plant("d00_te") + grade_b())
    return Life(monitor, grade_b(), is_accepted=False)


def accepted_grade(make):
    monitor, normal = make().fit(plant("d00")), plant("d00_te")
    monitor.track(normal[:300] + grade_b())
    monitor.rebaseline()
    alarms = [monitor.track(rows).alarm.mean() for rows in (normal, normal + grade_b())]
    return Life(monitor, grade_b(), alarms=alarms)


def two_grades(make):
    monitor = make().fit(np.vstack([plant("d00") + grade_b(), plant("d00")]))
    stretches = np.vstack([plant("d00_te")] * 2), plant("d00_te") + grade_b()
    return Life(monitor, grade_b(), alarms=[monitor.track(rows).alarm.mean() for rows in stretches])


HISTORIES = {
    "10 training rows of zeros, together": dirty(slice(200, 210)),
    "the same, scattered": dirty(slice(25, None, 50)),
    "20 training rows from fault 1": dirty(slice(200, 220), lambda: plant("d01_te")[300:320]),
    "300 idle rows first: zeros": idle(lambda: 0.0),
    "the same: noisy zeros": idle(noisy_zeros),
    "the same: one row held": idle(lambda: plant("d00")[0]),
    "960 normal rows learned": having_tracked(lambda: plant("d00_te")),
    "a shutdown to zero and back": having_tracked(shutdown),
    "the same, with `rebaseline_after=200`": having_tracked(shutdown, rebaseline_after=200),
    "`rebaseline()` after a blip of 20 rows": blip,
    "a move to grade B that nobody accepts": unaccepted_grade,
    "B accepted; then A, and B again": accepted_grade,
    "trained on B and A; B returns after 1,920 rows": two_grades,
}


class Outcome(NamedTuple):
    detection: float
    false_alarms: float  # the worst share of rows in alarm in an accepted state
    n_announced: int  # within 100 rows


def outcome(life, faults=DETECTABLE):
    detection, n_announced = [], 0
    for fault in faults:
        monitor = copy.deepcopy(life.monitor)
        onset = monitor.n_samples_seen_ + FAULT_START
        alarm = monitor.track(plant(f"d{fault:02}_te") + life.shift).alarm
        detection.append(alarm[FAULT_START:].mean())
        n_announced += any(onset <= row < onset + 100 for row in alerts(monitor))
    false_alarms = np.nan
    if life.is_accepted:
        normal = copy.deepcopy(life.monitor).track(plant("d00_te") + life.shift)
        false_alarms = max([normal.alarm.mean(), *life.alarms])
    return Outcome(np.mean(detection), false_alarms, n_announced)

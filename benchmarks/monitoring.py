"""Accuracy and speed of `KernelPCAMonitor` beside its peers, as Markdown tables.

python -m benchmarks.monitoring [--only TABLE ...]
"""

import copy
import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from akpca import KernelPCAMonitor
from akpca.datasets import turning_manifold
from benchmarks import hard_life
from benchmarks import monitoring_protocols as protocols
from benchmarks.measure import chosen, print_table, timed
from benchmarks.monitoring_peers import SCORERS, StaticMonitor
from benchmarks.monitoring_protocols import Tally, plant

OURS = "`KernelPCAMonitor`"


VARIANTS = {OURS: KernelPCAMonitor}
PEERS = {name: partial(StaticMonitor, scorer) for name, scorer in SCORERS.items()}
CREEPING_SENSORS = (2, 10, 21, 44)

warnings.simplefilter("ignore", UserWarning)  # every lasting fault freezes a monitor
threadpool_limits(1)


def percent(*shares):
    return " / ".join("n/a" if np.isnan(share) else f"{100 * share:.1f}" for share in shares)


def fitting(make):
    return lambda rows: make().fit(rows)


def compared(measure, monitors):
    for name, make in monitors.items():
        yield [name, *measure(make)]


def row_accuracy(make):
    monitor = make().fit(plant("d00"))
    detection = protocols.plant_detection(monitor)
    detectable = [detection[fault] for fault in protocols.DETECTABLE]
    drift = protocols.drift_false_alarms(monitor)
    ring = np.mean([protocols.ring(fitting(make), seed) for seed in range(10)], axis=0)
    return [
        percent(protocols.plant_false_alarms(monitor)),
        percent(np.mean(list(detection.values())), np.mean(detectable)),
        percent(drift.mean(), drift.max()),
        percent(*ring),
    ]


def format_alerts(tally):
    return f"{tally.found} / {tally.false} / {tally.event_f1:.3f}"


def alert_accuracy(make):
    skab = protocols.skab(fitting(make))
    tallies = [protocols.tally(fitting(make), *run) for run in protocols.server_runs()]
    servers, halves = Tally.pooled(tallies), (tallies[::2], tallies[1::2])
    return [
        f"{skab.row_f1:.3f} / {percent(skab.alarm_share)}",
        format_alerts(skab),
        format_alerts(servers),
        " / ".join(f"{Tally.pooled(half).event_f1:.2f}" for half in halves),
        percent(servers.alarm_share),
        f"{servers.others}",
    ]


def marking():
    """On the long servers, by the half of each run in which an alert came."""
    runs = [run for run in protocols.server_runs() if len(run[1]) > 10_000]
    for name, is_marking in {"nobody marks": False, "each false alert is marked": True}.items():
        found, early, late, alarms, normal = 0, 0, 0, 0, 0
        for training, rows, faulty in runs:
            monitor = KernelPCAMonitor().fit(training)
            alarm = (
                protocols.track_marking(monitor, rows, faulty)
                if is_marking
                else monitor.track(rows).alarm
            )
            tally = Tally.of(monitor, alarm, faulty)
            n_early = sum(protocols.false_alerts(monitor, faulty) < len(rows) / 2)
            found, early, late = found + tally.found, early + n_early, late + tally.false - n_early
            alarms, normal = alarms + tally.false_alarms, normal + tally.normal
        yield [name, f"{found}", f"{early}", f"{late}", percent(alarms / normal)]


def hard_life_rows():
    for name, live in hard_life.HISTORIES.items():
        *shares, n_alerted = hard_life.outcome(live(KernelPCAMonitor))
        yield [name, f"{percent(*shares)} / {n_alerted}"]


def diagnosis():
    monitor = KernelPCAMonitor().fit(plant("d00"))
    causes = protocols.right_causes(monitor)
    yield [f"top variable is a known cause, faults {tuple(causes)}, %", percent(*causes.values())]
    for name, sign in {"+6": 1, "-6": -1}.items():
        share, error = protocols.biases(monitor, sign=sign)
        yield [f"a bias of {name}: sensors alerted and named within 10 rows, %", percent(share)]
        yield ["the median error of `expected` there, in deviations", f"{error:.2f}"]
    creeps = [protocols.creep(fitting(KernelPCAMonitor), sensor) for sensor in CREEPING_SENSORS]
    rows, counts = zip(*creeps, strict=True)
    yield ["a creep: the row at which it is named", f"{min(rows):,} to {max(rows):,}"]
    yield ["alerts in its 20,000 rows", f"{min(counts)} to {max(counts)}"]


def costs(n_sensors):
    """Seconds to calibrate on 1,000 rows; µs a row in blocks, and alone."""
    rows = turning_manifold(3300, n_sensors, rows_per_turn=1e6)
    monitor = KernelPCAMonitor(lags=2).fit(rows[:1000])
    copy.deepcopy(monitor).track(rows[1000:1500])  # compiles
    _, calibration = timed(KernelPCAMonitor(lags=2).fit, rows[:1000])
    _, in_blocks = timed(monitor.track, rows[1000:3000])
    _, alone = timed(list, map(monitor.track, rows[3000:, None]))
    return f"{calibration:.1f} / {1e6 * in_blocks / 2000:,.0f} / {1e6 * alone / 300:,.0f}"


def plant_costs():
    """The same on Tennessee Eastman's normal runs, as the median of three."""
    rows = plant("d00_te")

    def turn():
        monitor, calibration = timed(KernelPCAMonitor().fit, plant("d00"))
        in_blocks = timed(copy.deepcopy(monitor).track, rows)[1]
        return calibration, in_blocks, timed(list, map(monitor.track, rows[:, None]))[1]

    calibration, *times = np.median([turn() for _ in range(3)], axis=0)
    return " / ".join([f"{calibration:.1f}", *(f"{1e6 * time / len(rows):,.0f}" for time in times)])


def speed():
    yield ["52, the plant", plant_costs()]
    for n_sensors in (8, 52, 1000):
        yield [f"{n_sensors:,}", costs(n_sensors)]


TABLES = {
    "rows": (
        [
            "monitor",
            "plant: false alarms",
            "plant: detection, 21 / 18 faults",
            "drift: false alarms, mean / worst",
            "ring: false alarms / detection",
        ],
        lambda: compared(row_accuracy, VARIANTS | PEERS),
    ),
    "alerts": (
        [
            "monitor",
            "SKAB: row F1 / % of normal rows in alarm",
            "SKAB: found / false / event F1",
            "servers: the same",
            "event F1, each half of them",
            "% of normal rows in alarm",
            "false sensor and drift alerts",
        ],
        lambda: compared(
            alert_accuracy,
            VARIANTS
            | {"with `rebaseline_after=200`": partial(KernelPCAMonitor, rebaseline_after=200)}
            | PEERS,
        ),
    ),
    "marking": (
        ["", "found", "false alerts, first half", "second half", "% of normal rows in alarm"],
        marking,
    ),
    "hard-life": (["history", OURS], hard_life_rows),
    "diagnosis": (["measure", "value"], diagnosis),
    "speed": (["sensors", OURS], speed),
}


def main():
    for name in chosen(TABLES, __doc__):
        header, rows = TABLES[name]
        print_table(name, header, rows())


if __name__ == "__main__":
    main()

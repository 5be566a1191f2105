"""Accuracy and speed of `KernelPCAMonitor` beside its peers, as Markdown tables.

python -m benchmarks.monitoring [--only TABLE ...]
"""

import copy
import pickle
import warnings
from functools import partial
from time import process_time
from timeit import Timer

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

from akpca import KernelPCAMonitor
from akpca._persistence.model_file import to_bytes
from akpca.datasets import turning_manifold
from benchmarks import hard_life, turbine
from benchmarks import monitoring_protocols as protocols
from benchmarks.measure import print_chosen
from benchmarks.monitoring_peers import SCORERS, HalfSpaceTrees, StaticMonitor
from benchmarks.monitoring_protocols import Tally, plant
from benchmarks.pump import DAY, INPUTS, alerted, pump

OURS = "`KernelPCAMonitor`"


VARIANTS = {OURS: KernelPCAMonitor}
PEERS = {name: partial(StaticMonitor, scorer) for name, scorer in SCORERS.items()}
CREEPING_SENSORS = (2, 10, 21, 44)
SINGLE_ROWS = 500  # that are timed one a call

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


def alert_accuracy(make):
    tallies = [protocols.system(fitting(make), name) for name in protocols.SYSTEMS]
    *scored, air_handler = tallies
    cells = [f"{each.event_f1:.2f} ({each.found} / {each.false})" for each in scored]
    mean = np.mean([each.event_f1 for each in scored])
    return [*cells, f"{mean:.3f}", f"{air_handler.found} / {air_handler.false}"]


def pump_lives(n_seeds=20):
    """90 days with a new set point, seasons and stops. Then each of two small faults."""
    n_false, n_named = [], {"bearing": 0, "flow": 0}
    for seed in range(n_seeds):
        training, rows = pump(seed, new_speed_from=20, seasons=True, stops=True, n_days=94)
        monitor, start = KernelPCAMonitor(inputs=INPUTS).fit(training), 91 * DAY + DAY // 2
        monitor.track(rows[: 90 * DAY])
        n_false.append(len(alerted(monitor)))
        monitor.track(rows[90 * DAY : start])
        later = rows[start : start + 2 * DAY]
        for sensor, faulty in ("bearing", later["bearing"] + 3), ("flow", 0.95 * later["flow"]):
            twin = copy.deepcopy(monitor)
            twin.track(later.assign(**{sensor: faulty}))
            named = [event.variables[0] for event in alerted(twin) if event.announced_at >= start]
            n_named[sensor] += named[:1] == [sensor]
    yield [
        f"{np.mean(n_false):.2f} / {max(n_false)}",
        *(f"{n} of {n_seeds}" for n in n_named.values()),
    ]


def turbine_lives():
    for n_training in 500, 1000, 1500, 2000:
        found = turbine.outcome(KernelPCAMonitor(inputs=[turbine.WIND]), n_training)
        stops = f"{found.n_alerted} of {found.n_stops}"
        yield [f"{n_training:,}", percent(found.alarm_share), stops, f"{found.n_alerts}"]


def long_life(n_sensors=8, block=20_000):
    """One-minute rows, with a brief fault in each block."""
    random = np.random.default_rng(0)
    mixing = random.normal(size=(3, n_sensors))

    def rows(number):
        values = random.normal(size=(block, 3)) @ mixing + random.normal(0, 0.3, (block, n_sensors))
        return pd.DataFrame(values, pd.to_datetime(number * block + np.arange(block), unit="m"))

    monitor = KernelPCAMonitor().fit(rows(0)[-2000:])
    for number in range(1, 10_000_000 // block + 1):
        faulty = rows(number)
        faulty.iloc[1000:1030, number % n_sensors] += 6
        monitor.track(faulty)
        if number * block in (100_000, 1_000_000, 10_000_000):
            without_events = copy.deepcopy(monitor)
            without_events._state.log.closed = ()
            sizes = [len(to_bytes(each)) for each in (monitor, without_events)]
            sizes += [len(pickle.dumps(monitor)), psutil.Process().memory_info().rss]
            counts = number * block, len(monitor.events_)
            yield [*(f"{count:,}" for count in counts), *(f"{size / 1e6:.2f}" for size in sizes)]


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


def costs(training, rows, **settings):
    """Processor time: seconds to train; µs a row in blocks, alone, and for River alone."""
    singles = rows[:SINGLE_ROWS]
    samples = [dict(enumerate(row)) for row in singles.tolist()]
    trees, monitor = HalfSpaceTrees().fit(training).trees, KernelPCAMonitor(**settings)

    def seconds(work):
        return Timer(work, timer=process_time).timeit(1)

    def turn():
        in_blocks, alone = copy.deepcopy(monitor), copy.deepcopy(monitor)
        return (
            seconds(lambda: in_blocks.track(rows)) / len(rows),
            seconds(lambda: [alone.track(row) for row in singles[:, None]]) / len(singles),
            seconds(lambda: [(trees.score_one(x), trees.learn_one(x)) for x in samples])
            / len(singles),
        )

    to_train = seconds(lambda: monitor.fit(training))
    times = np.median([turn() for _ in range(3)], axis=0)
    return [f"{to_train:.1f}", *(f"{1e6 * time:,.0f}" for time in times)]


def speed():
    yield ["52, the plant", *costs(plant("d00"), plant("d00_te"))]
    for n_sensors in (8, 52, 1000):
        rows = turning_manifold(3000, n_sensors, rows_per_turn=1e6)
        yield [f"{n_sensors:,}", *costs(rows[:1000], rows[1000:], lags=2)]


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
        ["monitor", *list(protocols.SYSTEMS)[:-1], "mean", "air handler"],
        lambda: compared(alert_accuracy, VARIANTS),
    ),
    "peers": (
        ["monitor", *list(protocols.SYSTEMS)[:-1], "mean", "air handler"],
        lambda: compared(alert_accuracy, PEERS | {"`HalfSpaceTrees`": HalfSpaceTrees}),
    ),
    "pump": (["false alerts in 90 days: mean / most", "bearing named", "flow named"], pump_lives),
    "turbine": (
        ["training rows", "% of rows on the curve in alarm", "stops alerted", "all alerts"],
        turbine_lives,
    ),
    "long-life": (
        ["rows", "events kept", "file, MB", "without the events", "in memory", "the process"],
        long_life,
    ),
    "marking": (
        ["", "found", "false alerts, first half", "second half", "% of normal rows in alarm"],
        marking,
    ),
    "hard-life": (["history", OURS], hard_life_rows),
    "diagnosis": (["measure", "value"], diagnosis),
    "speed": (
        ["sensors", "seconds to train", "µs a row in blocks", "µs a row alone", "`HalfSpaceTrees`"],
        speed,
    ),
}


def main():
    print_chosen(TABLES, __doc__)


if __name__ == "__main__":
    main()

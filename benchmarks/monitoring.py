"""Accuracy and speed of `KernelPCAMonitor` beside its peers, as Markdown tables.

python -m benchmarks.monitoring [--quick]
"""

import argparse
import copy
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from akpca import KernelPCAMonitor
from akpca.datasets import turning_manifold
from benchmarks import monitoring_protocols as protocols
from benchmarks.measure import print_table, timed
from benchmarks.monitoring_peers import MONITORS, with_exact_refits
from benchmarks.monitoring_protocols import plant


def percent(*shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def accuracy(quick):
    for name, make in MONITORS.items():

        def fit(rows, make=make):
            return make().fit(rows)

        monitor = fit(plant("d00"))
        detection = protocols.plant_detection(monitor)
        drift = protocols.drift_false_alarms(monitor, 2 if quick else 20)
        ring = np.mean([protocols.ring(fit, seed) for seed in range(1 if quick else 10)], axis=0)
        f1, *skab = protocols.skab(fit, every=8 if quick else 1)
        detectable = [detection[fault] for fault in protocols.DETECTABLE]
        yield [
            name,
            percent(protocols.plant_false_alarms(monitor)),
            percent(np.mean(list(detection.values())), np.mean(detectable)),
            percent(drift.mean(), drift.max()),
            percent(*ring),
            f"{f1:.3f} / {percent(*skab)}",
        ]


def server(quick):
    monitors = {"`rebaseline_after=200`": lambda: KernelPCAMonitor(rebaseline_after=200)}
    for name, make in (monitors if quick else monitors | MONITORS).items():
        false_alarms, caught, events = protocols.server(lambda rows, make=make: make().fit(rows))
        yield [name, percent(false_alarms), f"{caught} of {events}"]


def diagnosis():
    monitor = KernelPCAMonitor().fit(plant("d00"))
    causes = protocols.right_causes(monitor)
    yield [f"top variable is a known cause, faults {tuple(causes)}, %", percent(*causes.values())]
    yield ["the same, over the five faults, %", percent(np.mean(list(causes.values())))]
    drift = protocols.afresh(monitor, plant("d21_te")).drift
    yield ["highest `drift` on fault 21", f"{drift.max():.1f}"]


def plant_speed(repeats):
    ours = KernelPCAMonitor().fit(plant("d00"))
    exact = with_exact_refits(copy.deepcopy(ours))
    for name, rows in {"normal": plant("d00_te"), "drifting": protocols.drifting_plant(0)}.items():
        costs, alarms = [], []
        for monitor in (ours, exact):
            runs = [timed(copy.deepcopy(monitor).track, rows) for _ in range(repeats)]
            costs.append(1e6 * min(seconds for _, seconds in runs) / len(rows))
            alarms.append(runs[0][0].alarm.mean())
        ratio = costs[1] / costs[0]
        yield [name, f"{costs[0]:.0f}", f"{costs[1]:.0f}", f"{ratio:.1f}", percent(*alarms)]


def other_costs(n_rows):
    _, seconds = timed(KernelPCAMonitor().fit, plant("d00"))
    yield ["calibrate on Tennessee Eastman", f"{seconds:.2f} s"]
    rows = turning_manifold(n_rows + 3000, 8, rows_per_turn=1e6)
    _, seconds = timed(KernelPCAMonitor(lags=2).fit, rows[:n_rows])
    yield [f"calibrate on {n_rows:,} rows of 8 sensors", f"{seconds:.2f} s"]
    monitor = KernelPCAMonitor(lags=2).fit(rows[:1000])
    result, seconds = timed(monitor.track, rows[1000:-2000])
    alarms = percent(result.alarm.mean())
    yield [f"monitor {n_rows:,} drifting rows of 8 sensors ({alarms}% alarms)", f"{seconds:.1f} s"]
    _, seconds = timed(list, map(monitor.track, rows[-2000:, None]))
    yield ["one row a call", f"{1e6 * seconds / 2000:.0f} µs"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer seeds, files and rows")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore", UserWarning)  # every lasting fault freezes a monitor
    header = [
        "monitor",
        "plant: false alarms",
        "plant: detection, 21 / 18 faults",
        "drift: false alarms, mean / worst",
        "ring: false alarms / detection",
        "SKAB: F1 / false / missed",
    ]
    print_table("Accuracy, in % of rows at a nominal 1%", header, accuracy(quick))
    print_table("Server", ["monitor", "false alarms, %", "events caught"], server(quick))
    print_table("Diagnosis on Tennessee Eastman", ["measure", "value"], diagnosis())
    header = ["run", "µs a row", "with an exact refit every 25 rows", "ratio", "false alarms, %"]
    print_table("Speed on Tennessee Eastman", header, plant_speed(1 if quick else 3))
    print_table("Other costs", ["job", "time"], other_costs(20_000 if quick else 1_000_000))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()

"""What each of the monitor's detectors and rules earns, and how much its constants flatter it.

python -m benchmarks.ablation [--only TABLE ...]
"""

import copy
import io
import math
import warnings
from contextlib import nullcontext, redirect_stdout
from functools import cache
from itertools import product
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from akpca import KernelPCAMonitor
from akpca._monitor import alarms, tuning
from akpca._monitor.detectors.calendar import Calendar
from akpca._monitor.detectors.memory import Memory
from akpca._monitor.detectors.reference import ReferenceModel
from benchmarks import monitoring_protocols as protocols
from benchmarks.measure import print_chosen
from benchmarks.monitoring import percent
from benchmarks.monitoring_protocols import Tally, plant

SYSTEMS = [name for name in protocols.SYSTEMS if name != "air handler"]
CANDIDATES = {"NOVELTY_MARGIN": (1.6, 2.1, 2.8), "CALM_ROWS": (30, 60, 120)}

warnings.simplefilter("ignore", UserWarning)  # every lasting fault freezes a monitor
threadpool_limits(1)


class Part(NamedTuple):
    removal: Any  # a context manager
    tests: str = ""  # words from the names of the histories that it is there for


def constants(**values):
    return patch.multiple(tuning, **values)


def fixed(owner, name, value):
    return patch.object(owner, name, property(lambda _: value))


PARTS = {
    "nothing": Part(nullcontext()),
    "the forecast chart": Part(fixed(ReferenceModel, "_farthest", math.inf), "small_fault"),
    "the T²/SPE chart": Part(fixed(ReferenceModel, "uses_kernel_chart", False)),
    "the sliding window": Part(patch.object(ReferenceModel, "learn", lambda self, *_, **__: self)),
    "the memory": Part(patch.object(alarms, "_is_novel", lambda *_: True), "spike_that_training"),
    "keeping alerted rows apart": Part(patch.object(Memory, "keep_apart"), "returns_a_week"),
    "the step chart": Part(constants(STEP_LIMIT=math.inf), "500_sensors"),
    "the calendar": Part(fixed(Calendar, "known", []), "nightly_job or wednesday"),
    "alerts for lasting": Part(constants(LASTING_ALARMS=10**6, LARGE_ALARMS=10**6), "lasting"),
    "worsening": Part(constants(WORSENING=math.inf), "clearly_worse"),
    "recurrence": Part(constants(RECURRENCE_ROWS=0), "comes_and_goes"),
}


@cache
def trained(system):
    """None of the parts and candidates takes effect in training, so it is done once."""
    runs = protocols.system_runs(system)
    return [(KernelPCAMonitor().fit(training), *rest) for training, *rest in runs]


def event_f1(system):
    tallies = []
    for monitor, rows, faulty in trained(system):
        running = copy.deepcopy(monitor)
        tallies.append(Tally.of(running, running.track(rows).alarm, faulty))
    return Tally.pooled(tallies).event_f1


def fails(tests):
    files = [f"tests/monitor/test_{name}.py" for name in ("histories", "memory")]
    with redirect_stdout(io.StringIO()):
        return pytest.main([*files, "-x", "-k", tests]) == pytest.ExitCode.TESTS_FAILED


def left_out():
    for system in SYSTEMS:
        trained(system)
    for name, (removal, tests) in PARTS.items():
        with removal:
            scores = [event_f1(system) for system in SYSTEMS]
            monitor = KernelPCAMonitor().fit(plant("d00"))
            detection = protocols.plant_detection(monitor, protocols.DETECTABLE)
            drift = protocols.drift_false_alarms(monitor, n_seeds=5)
            _, ring = protocols.ring(lambda rows: KernelPCAMonitor().fit(rows), 0)
            history = "fails" if tests and fails(tests) else "passes" if tests else ""
        shares = np.mean(list(detection.values())), drift.mean(), ring
        yield [*_cells(name, scores), *map(percent, shares), history]


def held_out():
    """Each system is scored with the candidate that is best on the other four."""
    for system in SYSTEMS:
        trained(system)
    candidates = [
        dict(zip(CANDIDATES, each, strict=True)) for each in product(*CANDIDATES.values())
    ]
    scores = []
    for candidate in candidates:
        with constants(**candidate):
            scores.append([event_f1(system) for system in SYSTEMS])
        yield _cells(", ".join(map(str, candidate.values())), scores[-1])
    table = np.array(scores)
    best_elsewhere = (table.sum(axis=1, keepdims=True) - table).argmax(axis=0)
    yield _cells("chosen on the others", table[best_elsewhere, range(len(SYSTEMS))])


def _cells(name, scores):
    return [name, *(f"{score:.2f}" for score in scores), f"{np.mean(scores):.3f}"]


TABLES = {
    "parts": (["left out", *SYSTEMS, "mean", "plant", "drift", "ring", "its history"], left_out),
    "constants": ([", ".join(CANDIDATES), *SYSTEMS, "mean"], held_out),
}


def main():
    print_chosen(TABLES, __doc__)


if __name__ == "__main__":
    main()

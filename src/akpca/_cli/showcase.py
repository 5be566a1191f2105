"""The demo's second half: an adaptive monitor beside a static one, on a process that drifts."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from rich.table import Column, Table

from akpca import KernelPCAMonitor
from akpca._monitor.monitor import FROZEN_WARNING
from akpca._monitor.result import MonitorResult
from akpca.datasets import _Process, drifting_process
from akpca.report import Report

_N_TRAINING = 1000
_RECOVERY_ROWS = 20  # lags and smoothing carry an alarm a little past its fault
_FIRST_TIME, _TIME_STEP = np.datetime64("2025-03-03", "us"), np.timedelta64(10, "m")


class Outcome(NamedTuple):
    """The shares of rows in alarm, and the sensor named by a new event at each fault."""

    false_alarms: float
    detected: list[float]
    named: list[str | None]


def monitoring_showcase(report_path: Path) -> Table:
    process = drifting_process()
    monitor, result = watch(process, learn=True)
    report = Report(monitor, title="Simulated pump and cooler")
    report.add(_frame(process)[_N_TRAINING:], result)
    report.write(report_path)

    outcomes = [judge(process, *watch(process, learn=False)), judge(process, monitor, result)]
    table = Table(
        "",
        Column("static", justify="right"),
        Column("adaptive", justify="right"),
        title="Monitoring a pump and a cooler that slowly fouls",
    )
    table.add_row("false alarms", *(f"{outcome.false_alarms:.1%}" for outcome in outcomes))
    for i, fault in enumerate(process.faults):
        table.add_section()
        table.add_row(f"fault in {_without_unit(fault.sensor)}")
        table.add_row("  rows in alarm", *(f"{outcome.detected[i]:.0%}" for outcome in outcomes))
        table.add_row(
            "  sensor named", *(_without_unit(o.named[i] or "no new event") for o in outcomes)
        )
    return table


def watch(process: _Process, *, learn: bool) -> tuple[KernelPCAMonitor, MonitorResult]:
    frame = _frame(process)
    monitor = KernelPCAMonitor(learn=learn).fit(frame[:_N_TRAINING])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", FROZEN_WARNING)  # as it should, in a fault
        return monitor, monitor.track(frame[_N_TRAINING:])


def _frame(process: _Process) -> pl.DataFrame:
    times = _FIRST_TIME + np.arange(len(process.rows)) * _TIME_STEP
    return pl.DataFrame(process.rows, process.names, orient="row").with_columns(time=times)


def judge(process: _Process, monitor: KernelPCAMonitor, result: MonitorResult) -> Outcome:
    is_normal = np.ones(len(result.alarm), bool)
    detected, named = [], []
    for fault in process.faults:
        start, stop = fault.start - _N_TRAINING, fault.stop - _N_TRAINING
        is_normal[start : stop + _RECOVERY_ROWS] = False
        detected.append(float(result.alarm[start:stop].mean()))
        # An event that began long before the fault tells the operator nothing about it.
        fresh = (
            e
            for e in monitor.events_
            if e.end >= start and start - _RECOVERY_ROWS <= e.start < stop
        )
        named.append(next((name for event in fresh for name in event.variables), None))
    return Outcome(float(result.alarm[is_normal].mean()), detected, named)


def _without_unit(sensor: str) -> str:
    return sensor.partition(" (")[0]

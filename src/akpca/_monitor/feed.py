"""Batches in, results and transitions out. Nothing here issues a Python warning.

The pipeline calls these functions, and the monitor's `fit` and `track` wrap them.
"""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

import numpy as np

from akpca._base.arrays import Flags, Numbers
from akpca._base.batch import Batch, Schema
from akpca._base.limits import check_lagged_width
from akpca._base.notes import InputError, Note
from akpca._base.threads import one_blas_thread
from akpca._base.time import Times
from akpca._estimators import model, settings
from akpca._estimators.values import check_values
from akpca._monitor.detectors.calendar import PERIODS
from akpca._monitor.event_log import EventLog
from akpca._monitor.events import Event, EventEmitter, EventTransition
from akpca._monitor.intake.clock import Clock, wall_times
from akpca._monitor.marks import unmark
from akpca._monitor.recipe import Recipe
from akpca._monitor.result import MonitorResult
from akpca._monitor.rows import DEFAULT_LAGS
from akpca._monitor.state import MonitorState
from akpca._monitor.tracking import Rules, Tracking
from akpca._monitor.training.calibration import check_enough
from akpca._monitor.training.fit import Learned, Plan, fit
from akpca._monitor.training.handover import hand_over
from akpca._monitor.tuning import TILE_ROWS

if TYPE_CHECKING:
    from akpca._monitor.monitor import KernelPCAMonitor


def train(
    monitor: "KernelPCAMonitor",
    batch: Batch,
    follows_stop: Flags | None = None,
    *,
    keeps_history: bool = False,
) -> list[Note]:
    """Fit the monitor afresh. The columns' names, roles and units are those of the schema.

    `follows_stop` marks the rows that are the first after a stop of the machine.
    """
    schema = batch.schema
    labels = schema.names if schema.has_names else None
    model.check_settings(monitor)
    check_values(batch.values, labels, gaps=True)
    check_size(monitor, *batch.values.shape)
    learned, notes = learn_normal(monitor, batch, follows_stop)
    cell_units = [column.cell_unit for column in schema.columns]
    units = cell_units if any(cell_units) else None
    columns = model.Columns(len(cell_units), labels, schema.has_names, units)
    adopt(monitor, columns, learned, batch, keeps_history=keeps_history)
    return notes


def adopt(
    monitor: "KernelPCAMonitor",
    columns: model.Columns,
    learned: Learned,
    training: Batch,
    *,
    keeps_history: bool,
) -> None:
    attachment = model.attachment_of(monitor) if keeps_history else None
    if keeps_history:
        old = model.last_learned(monitor).state.copy()
        hand_over(old, learned.state, learned.columns.of(training.values))
    model.adopt(monitor, columns, learned)
    model.attach(monitor, attachment)


def advance(
    monitor: "KernelPCAMonitor", batch: Batch, follows_stop: Flags | None = None
) -> MonitorResult:
    """Monitor the next rows, whose columns are in the order of `schema_of`."""
    n_given, n_known = batch.values.shape[1], len(model.learned_by(monitor).columns.schema.columns)
    if n_given != n_known:
        raise InputError(
            f"The rows have {n_given:,} columns, but the monitor was trained on {n_known:,}.",
            "Give it the same columns in the same order.",
        )
    check_values(batch.values, model.columns_of(monitor).labels, gaps=True)
    return advance_checked(monitor, batch.values, batch.times, batch.is_held, follows_stop)


def schema_of(monitor: "KernelPCAMonitor") -> Schema:
    """As trained. A frame's labels name the columns, even if events use other names for them."""
    schema, labels = model.learned_by(monitor).columns.schema, model.columns_of(monitor).labels
    pairs = zip(schema.columns, labels or schema.names, strict=True)
    return replace(schema, columns=tuple(column._replace(name=name) for column, name in pairs))


def start_emitting(
    monitor: "KernelPCAMonitor", min_rows: int | None = None, min_seconds: float | None = None
) -> None:
    """Keep transitions from now on. An event is alerted only once it has lasted so long.

    None keeps what is saved.
    """
    log = _log_of(monitor)
    log.emitter = log.emitter or EventEmitter()
    if min_rows is not None:
        log.emitter.min_rows = int(min_rows)
    if min_seconds is not None:
        log.emitter.min_seconds = float(min_seconds)


def remind_every(monitor: "KernelPCAMonitor", n_rows: int = 0, seconds: float = 0.0) -> None:
    """Of each alerted event that goes on, from now on. With neither, there are no reminders."""
    log = _log_of(monitor)
    log.emitter = log.emitter or EventEmitter()
    log.emitter.remind_rows, log.emitter.remind_seconds = int(n_rows), float(seconds)


def take_transitions(monitor: "KernelPCAMonitor") -> list[EventTransition]:
    """Those since the last take, oldest first."""
    emitter = _log_of(monitor).emitter
    return emitter.take() if emitter else []


def open_alerts(monitor: "KernelPCAMonitor") -> tuple[int, ...]:
    """The ids of the alerted events that go on."""
    emitter = _log_of(monitor).emitter
    return tuple(alert.id for alert in emitter.alerts) if emitter else ()


def take_back_mark(monitor: "KernelPCAMonitor", event: Event) -> None:
    state = copy_state(monitor)
    unmark(state, event)
    keep_state(monitor, state)


def ongoing_alerts(monitor: "KernelPCAMonitor") -> list[Event]:
    """As they stand now."""
    ids = open_alerts(monitor)
    return [event for event in _log_of(monitor).ongoing if event.id in ids] if ids else []


def latest_index(monitor: "KernelPCAMonitor") -> float:
    """Of the last row that was scored, or 0."""
    return model.learned_by(monitor).state.index


def latest_time(monitor: "KernelPCAMonitor") -> datetime | timedelta | None:
    return _log_of(monitor).timeline.time_of(monitor.n_samples_seen_ - 1)


def _log_of(monitor: "KernelPCAMonitor") -> EventLog:
    return model.learned_by(monitor).state.log


def check_size(monitor: "KernelPCAMonitor", n_rows: int, n_columns: int) -> None:
    """Of the training rows, before any work is done on them."""
    check_enough(n_rows)
    check_lagged_width(n_columns, monitor.lags or 0)


def first_used_row(monitor: "KernelPCAMonitor", n_rows: int) -> int:
    """Training uses no more rows than the window holds, with their lags."""
    if monitor.window is None:
        return 0
    return max(n_rows - monitor.window - (monitor.lags or DEFAULT_LAGS), 0)


def learn_normal(
    monitor: "KernelPCAMonitor", batch: Batch, follows_stop: Flags | None = None
) -> tuple[Learned, list[Note]]:
    """From checked rows and settings. The monitor is not changed."""
    first = first_used_row(monitor, batch.n_rows)
    recipe = Recipe(
        float(monitor.false_alarm_rate),
        float(monitor.smoothing),
        int(monitor.lags or 0),
        monitor.kernel,
        monitor.gamma,
        settings.count_or_share(monitor.n_components),
        bool(monitor.standardize),
        monitor.limit,
        int(monitor.window or batch.n_rows),
    )
    notes: list[Note] = []
    periods = PERIODS if monitor.cycles == "auto" else tuple(monitor.cycles or ())
    if monitor.cycles != "auto" and periods and wall_times(batch.times) is None:
        raise InputError(
            "Cycles need dates and times, and the training rows have none.",
            "Give the rows their times, or leave {cycles} out.",
        )
    plan = Plan(monitor.lags is None, monitor.inputs or (), periods)  # type: ignore[arg-type]
    stops = np.zeros(batch.n_rows, bool) if follows_stop is None else follows_stop
    # A length of time needs times. That is said before the work of training.
    rules_of(monitor, Clock.train(batch.times and batch.times.at(slice(first, None))))
    return fit(batch, stops, first, recipe, plan, notes.append), notes


def rules_of(monitor: "KernelPCAMonitor", clock: Clock) -> Rules:
    settling = clock.settling
    if monitor.settle is not None:
        settling = clock.ticks_in(monitor.settle, "settle")
    dead_rows = None
    if monitor.dead_after is not None:
        dead_rows = math.ceil(clock.ticks_in(monitor.dead_after, "dead_after") / (clock.step or 1))
    return Rules(bool(monitor.learn), monitor.rebaseline_after or math.inf, settling, dead_rows)


def advance_checked(
    monitor: "KernelPCAMonitor",
    rows: Numbers,
    times: Times | None,
    is_held: Flags | None = None,
    follows_stop: Flags | None = None,
) -> MonitorResult:
    state, columns = copy_state(monitor), model.last_learned(monitor).columns
    result = MonitorResult.blank(
        len(rows), len(state.reference.trained.subspace.variances), state.n_variables
    )
    tracking, start = Tracking(state, result, rules_of(monitor, state.clock)), 0
    state.log.timeline = state.log.timeline.extend(state.n_rows, times)
    with one_blas_thread():
        while start < len(rows):
            span = slice(start, start + TILE_ROWS - state.n_rows % TILE_ROWS)
            values, start = columns.of(rows[span]), span.stop
            if is_held is None:
                held = np.zeros(values.shape, bool)
            else:
                held = is_held[span].take(columns.kept, axis=1)
            stops = [False] * len(values) if follows_stop is None else follows_stop[span].tolist()
            tracking.track(values, held, times and times.at(span), stops)
    state.log.timeline = state.log.timeline.shorten()
    keep_state(monitor, state)
    return result


def copy_state(monitor: "KernelPCAMonitor") -> MonitorState:
    """To work on, under the present settings. The monitor is unchanged until `keep_state`."""
    state = model.learned_by(monitor).state.copy()
    state.reference = state.reference.at_rate(monitor.false_alarm_rate)
    return state


def keep_state(monitor: "KernelPCAMonitor", state: MonitorState) -> None:
    model.set_learned(monitor, model.last_learned(monitor)._replace(state=state))

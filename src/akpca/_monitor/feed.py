"""Batches in, results and transitions out. Nothing here issues a Python warning.

The pipeline calls these functions, and the monitor's `fit` and `track` wrap them.
"""

import math
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from akpca._base.arrays import spans, tile_rows
from akpca._base.batch import Batch, Schema
from akpca._base.limits import check_lagged_width
from akpca._base.notes import InputError, Note
from akpca._base.threads import one_blas_thread
from akpca._estimators import model, settings
from akpca._estimators.values import check_values
from akpca._monitor.event_log import EventLog
from akpca._monitor.events import EventEmitter, EventTransition
from akpca._monitor.recipe import Recipe
from akpca._monitor.result import MonitorResult
from akpca._monitor.rows import DEFAULT_LAGS
from akpca._monitor.state import MonitorState
from akpca._monitor.tracking import Tracking
from akpca._monitor.training.calibration import check_enough
from akpca._monitor.training.fit import Learned, fit

if TYPE_CHECKING:
    from akpca._monitor.monitor import KernelPCAMonitor


def train(monitor: "KernelPCAMonitor", batch: Batch) -> list[Note]:
    """Fit the monitor afresh. The columns' names, roles and units are those of the schema."""
    schema = batch.schema
    labels = schema.names if schema.has_names else None
    model.check_settings(monitor)
    check_values(batch.values, labels, gaps=True)
    check_size(monitor, *batch.values.shape)
    learned, notes = learn_normal(monitor, batch)
    cell_units = [column.cell_unit for column in schema.columns]
    units = cell_units if any(cell_units) else None
    model.adopt(monitor, model.Columns(len(cell_units), labels, schema.has_names, units), learned)
    return notes


def advance(monitor: "KernelPCAMonitor", batch: Batch) -> MonitorResult:
    """Monitor the next rows, whose columns are in the order of `schema_of`."""
    n_given, n_known = batch.values.shape[1], len(model.learned_by(monitor).columns.schema.columns)
    if n_given != n_known:
        raise InputError(
            f"The rows have {n_given:,} columns, but the monitor was trained on {n_known:,}.",
            "Give it the same columns in the same order.",
        )
    check_values(batch.values, model.columns_of(monitor).labels, gaps=True)
    return advance_checked(monitor, batch)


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


def take_transitions(monitor: "KernelPCAMonitor") -> list[EventTransition]:
    """Those since the last take, oldest first."""
    emitter = _log_of(monitor).emitter
    return emitter.take() if emitter else []


def open_alerts(monitor: "KernelPCAMonitor") -> tuple[int, ...]:
    """The ids of the alerted events that go on."""
    emitter = _log_of(monitor).emitter
    return tuple(emitter.alerted_ids) if emitter else ()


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


def learn_normal(monitor: "KernelPCAMonitor", batch: Batch) -> tuple[Learned, list[Note]]:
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
    learned = fit(batch, first, recipe, chooses_lags=monitor.lags is None, warn=notes.append)
    return learned, notes


def advance_checked(monitor: "KernelPCAMonitor", batch: Batch) -> MonitorResult:
    state, columns = copy_state(monitor), model.learned_by(monitor).columns
    result = MonitorResult.blank(batch.n_rows, monitor.n_components_, state.n_variables)
    tracking = Tracking(state, result, bool(monitor.learn), monitor.rebaseline_after or math.inf)
    state.log.timeline = state.log.timeline.extend(state.n_rows, batch.times)
    with one_blas_thread():
        for span in spans(batch.n_rows, tile_rows(batch.values.shape[1])):
            is_held = batch.is_held[span].take(columns.kept, axis=1)
            tracking.track(columns.of(batch.values[span]), is_held)
    state.log.timeline = state.log.timeline.shorten()
    keep_state(monitor, state)
    return result


def copy_state(monitor: "KernelPCAMonitor") -> MonitorState:
    """To work on, under the present settings. The monitor is unchanged until `keep_state`."""
    state = model.learned_by(monitor).state.copy()
    state.reference = state.reference.at_rate(monitor.false_alarm_rate)
    return state


def keep_state(monitor: "KernelPCAMonitor", state: MonitorState) -> None:
    model.set_learned(monitor, replace(model.learned_by(monitor), state=state))

"""Batches in, results and transitions out. Nothing here issues a Python warning.

The pipeline calls these functions, and the monitor's `fit` and `track` wrap them.
"""

import math
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import numpy as np

from akpca._base.arrays import Flags, Indices, spans, tile_rows
from akpca._base.batch import Batch, Schema
from akpca._base.constraints import Within, require
from akpca._base.limits import check_lagged_width
from akpca._base.notes import InputError, Note
from akpca._base.threads import one_blas_thread
from akpca._estimators import model, settings
from akpca._estimators.values import check_values
from akpca._monitor.angles import Angles
from akpca._monitor.calibration import calibrate, check_enough
from akpca._monitor.columns import Columns
from akpca._monitor.events import EventEmitter, EventLog, EventTransition
from akpca._monitor.health import Health
from akpca._monitor.intake import Intake
from akpca._monitor.learner import Learner
from akpca._monitor.normal import Normal
from akpca._monitor.recipe import Recipe
from akpca._monitor.result import MonitorResult
from akpca._monitor.rows import DEFAULT_LAGS, Scales, choose_lags
from akpca._monitor.screening import obviously_dirty
from akpca._monitor.timeline import Stretch
from akpca._monitor.upgrade import PlaceOnly
from akpca._monitor.watch import Settings, Watch

if TYPE_CHECKING:
    from akpca._monitor.monitor import KernelPCAMonitor


@dataclass(eq=False)
class Learned:
    columns: Columns
    set_aside: Annotated[Indices, "rows set aside", Within(0)]
    place_width: Annotated[int, "features"]
    watch: Watch | PlaceOnly
    training: Stretch | None  # unknown in a file of format 1

    def __post_init__(self) -> None:
        if isinstance(self.watch, PlaceOnly):
            self.watch = self.watch.completed()

    def check(self) -> None:
        require(self.columns.monitored == self.watch.log.names, "the variables should agree")


def train(monitor: "KernelPCAMonitor", batch: Batch) -> list[Note]:
    """Fit the monitor afresh. The columns' names, roles and units are those of the schema."""
    schema = batch.schema
    labels = schema.names if schema.has_names else None
    model.check_settings(monitor)
    check_values(batch.values, labels, gaps=True)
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
    return model.learned_by(monitor).watch.index


def latest_time(monitor: "KernelPCAMonitor") -> datetime | timedelta | None:
    return _log_of(monitor).timeline.time_of(monitor.n_samples_seen_ - 1)


def _log_of(monitor: "KernelPCAMonitor") -> EventLog:
    return model.learned_by(monitor).watch.log


def first_used_row(monitor: "KernelPCAMonitor", n_rows: int) -> int:
    """Training uses no more rows than the window holds, with their lags."""
    if monitor.window is None:
        return 0
    return max(n_rows - monitor.window - (monitor.lags or DEFAULT_LAGS), 0)


def learn_normal(monitor: "KernelPCAMonitor", batch: Batch) -> tuple[Learned, list[Note]]:
    """From checked rows and settings. The monitor is not changed."""
    check_enough(batch.n_rows)
    check_lagged_width(batch.values.shape[1], monitor.lags or 0)
    first = first_used_row(monitor, batch.n_rows)
    batch = batch.at(slice(first, None))
    notes: list[Note] = []
    columns = Columns.choose(batch, notes.append)
    values = columns.of(batch.values)
    angles = Angles.for_training(values, columns.roles)
    is_dirty, is_wild = obviously_dirty(angles.unwound(values, angles.known))
    values[is_wild], values[is_dirty] = np.nan, np.nan
    lags = choose_lags(values) if monitor.lags is None else int(monitor.lags)
    check_lagged_width(values.shape[1], lags)
    recipe = _recipe(monitor, lags, int(monitor.window or batch.n_rows))
    with one_blas_thread():
        place, anchors, twin, is_stretch = calibrate(values, angles, recipe)

    clean = values[~(is_dirty | is_stretch)]
    health = Health.for_training(clean, Scales.of(clean).is_constant)
    # Monitored rows need not follow the training rows, so their first lags are gaps.
    intake = Intake(np.full((lags, values.shape[1]), np.nan), health, angles)
    normal = Normal(recipe, anchors, Learner.untaught(place, recipe.window), twin.rows[:, :0])
    watch = Watch.begun(intake, normal, twin, EventLog(columns.monitored))
    set_aside = first + np.flatnonzero(is_dirty | is_stretch)
    if dirt := _describe_dirt(len(set_aside), is_wild, columns.monitored):
        notes.append(Note(dirt))
    if place.is_blind:
        fact = (
            f"With gamma={place.subspace.kernel.gamma:.3g}, even a row far from all training "
            "rows raises no alarm in the place chart, and only the forecast is left."
        )
        notes.append(Note(fact, "Lower {gamma} or the limit, or train on more rows."))
    training = Stretch.of(batch.n_rows, batch.times)
    return Learned(columns, set_aside, len(place.centre), watch, training), notes


def advance_checked(monitor: "KernelPCAMonitor", batch: Batch) -> MonitorResult:
    learned = model.learned_by(monitor)
    watch, columns = learned.watch.copy(), learned.columns
    result = MonitorResult.blank(batch.n_rows, monitor.n_components_, watch.n_variables)
    chosen = Settings(bool(monitor.learn), monitor.rebaseline_after or math.inf, monitor.limit_)
    watch.log.timeline = watch.log.timeline.extend(watch.n_rows, batch.times)
    with one_blas_thread():
        for span in spans(batch.n_rows, tile_rows(batch.values.shape[1])):
            is_held = batch.is_held[span].take(columns.kept, axis=1)
            watch.track(columns.of(batch.values[span]), is_held, result, span.start, chosen)
    watch.log.timeline = watch.log.timeline.shorten()
    model.set_learned(monitor, replace(learned, watch=watch))
    return result


def _recipe(monitor: "KernelPCAMonitor", lags: int, window: int) -> Recipe:
    return Recipe(
        float(monitor.false_alarm_rate),
        float(monitor.smoothing),
        lags,
        monitor.kernel,
        monitor.gamma,
        settings.count_or_share(monitor.n_components),
        bool(monitor.standardize),
        monitor.limit,
        window,
    )


def _describe_dirt(n_set_aside: int, is_wild: Flags, names: list[str]) -> str:
    parts = []
    if n_set_aside:
        parts.append(
            f"{n_set_aside:,} of {len(is_wild):,} training rows do not look like normal operation, "
            "and were set aside."
        )
    if is_wild.any():
        wild = ", ".join(names[i] for i in np.flatnonzero(is_wild.any(axis=0)))
        parts.append(
            "Training values far beyond the rest of their column count as missing: "
            f"{is_wild.sum()} in {wild}."
        )
    return " ".join(parts)

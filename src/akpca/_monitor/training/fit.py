"""Training from start to end: choose the columns, set dirty rows aside, and calibrate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Floats, Indices, spans, tile_rows
from akpca._base.batch import Batch, Role
from akpca._base.constraints import Within, require
from akpca._base.limits import check_lagged_width
from akpca._base.notes import Note, Warn
from akpca._base.progress import report as report_stage
from akpca._base.progress import task
from akpca._base.threads import one_blas_thread
from akpca._monitor import tuning
from akpca._monitor.detectors.calendar import Calendar, Period
from akpca._monitor.detectors.drift import DriftChart
from akpca._monitor.detectors.limits import moving_average
from akpca._monitor.detectors.memory import Memory
from akpca._monitor.detectors.reference import ReferenceModel
from akpca._monitor.detectors.steps import StepChart
from akpca._monitor.event_log import EventLog
from akpca._monitor.intake.angles import Angles
from akpca._monitor.intake.clock import Clock, Ticks, wall_times
from akpca._monitor.intake.columns import Columns
from akpca._monitor.intake.health import SensorHealth
from akpca._monitor.intake.stream import Intake
from akpca._monitor.recipe import Recipe
from akpca._monitor.rows import Scales, add_lags, choose_lags
from akpca._monitor.state import Averages, MonitorState
from akpca._monitor.tile import as_calendar_rows
from akpca._monitor.timeline import Stretch
from akpca._monitor.training.calibration import calibrate
from akpca._monitor.training.context import fit_context
from akpca._monitor.training.review import review
from akpca._monitor.training.screening import find_dirty_rows

_MOST_REPLAYED_CELLS = 5_000_000  # of the latest rows, from which cycles and starts are learned


class Learned(NamedTuple):
    columns: Columns
    set_aside: Annotated[Indices, "rows set aside", Within(0)]
    kernel_width: Annotated[int, "features"]  # how many values the T²/SPE chart reads
    state: MonitorState
    training: Stretch | None  # an old file may not say
    report: tuple[str, ...]  # paragraphs on the training rows. An old file has none.

    def check(self) -> None:
        require(self.columns.monitored == self.state.log.names, "the variables should agree")


class Plan(NamedTuple):
    """What training is asked for, besides the recipe."""

    chooses_lags: bool
    inputs: Sequence[str | int]
    periods: tuple[Period, ...]


def fit(
    batch: Batch, follows_stop: Flags, first: int, recipe: Recipe, plan: Plan, warn: Warn
) -> Learned:
    """Train on the rows from `first` on."""
    batch = batch.at(slice(first, None))
    columns = Columns.choose(batch, plan.inputs, warn)
    readings, inputs = columns.of(batch.values), columns.places_of(plan.inputs)
    angles = Angles.train(readings, columns.roles)
    clock, ticks = Clock.train(batch.times).advance(batch.times, follows_stop[first:].tolist())
    runs, context, corrected = np.cumsum(ticks.is_start), None, readings
    is_odd = np.zeros(len(readings), bool)

    with one_blas_thread(), task("Training"):
        report_stage("screening the rows")
        if len(inputs):
            is_plain = np.array(columns.roles) != Role.ANGLE
            context, corrected, is_odd = fit_context(
                angles.unwrap(readings, angles.known), inputs, is_plain, n_pauses=int(runs[-1])
            )
        is_dirty, is_wild = find_dirty_rows(angles.unwrap(corrected, angles.known))
        is_dirty |= is_odd
        values = np.where(is_wild | is_dirty[:, None], np.nan, corrected)
        if plan.chooses_lags:
            recipe = replace(recipe, lags=choose_lags(values))
        check_lagged_width(values.shape[1], recipe.lags)
        report_stage("calibrating the limits")
        reference, held_out, is_abnormal = calibrate(values, runs, angles, recipe)

        units = reference.modes.units
        latest = held_out.grouped[:, :, : units.n_members]
        report_stage("building the memory")
        memory, novelty = Memory.train(units, latest, held_out.positions)
        calendar, wall = None, wall_times(batch.times) if clock.step else None
        has_calendar = bool(plan.periods) and wall is not None
        if has_calendar or runs[-1]:
            replayed = _replay(reference, corrected, runs, angles)
            clock = replace(clock, settling=_time_to_settle(replayed[:, -1], ticks, reference))
            if wall is not None and has_calendar:
                calendar = Calendar.start(plan.periods, values.shape[1])
                calendar.note(replayed, wall[-len(replayed) :])
                calendar.learn(clock.step, is_training=True)

    is_set_aside = is_dirty | is_abnormal
    if dirt := _describe_dirt(int(is_set_aside.sum()), is_wild, columns.monitored):
        warn(Note(dirt))
    if reference.uses_kernel_chart and reference.trained.is_blind:
        fact = (
            f"With gamma={reference.trained.subspace.kernel.gamma:.3g}, even a row far from all "
            "training rows raises no alarm in the T²/SPE chart, and only the forecast is left."
        )
        advice = "Lower {gamma} or the limit, or train on more rows."
        if not recipe.standardize:
            advice += " If the columns have large or uneven scales, first set standardize=True."
        warn(Note(fact, advice))

    is_held = batch.is_held.take(columns.kept, axis=1)[~is_set_aside]
    is_constant = Scales.of(values[~is_set_aside]).is_constant
    health = SensorHealth.train(readings[~is_set_aside], is_held, is_constant)
    n_variables = values.shape[1]
    state = MonitorState(
        n_variables=n_variables,
        width=n_variables * (recipe.lags + 1),
        # Monitored rows need not follow the training rows, so their first lags are gaps.
        intake=Intake(np.full((recipe.lags, n_variables), np.nan), health, angles, context),
        reference=reference,
        memory=memory,
        step_chart=StepChart.train(units.by_sensor(latest)),
        drift_chart=DriftChart(reference.modes.training.mean, np.zeros(n_variables)),
        log=EventLog(columns.monitored),
        averages=Averages.typical(reference),
        profile=np.zeros(n_variables),
        last_shifts=np.zeros(n_variables),
        clock=clock,
        calendar=calendar,
    )
    report = review(state, held_out.sizes, novelty, is_set_aside, columns.left_out)
    set_aside = first + np.flatnonzero(is_set_aside)
    return Learned(
        columns, set_aside, len(reference.trained.centre), state, Stretch.of(batch), report
    )


def _replay(reference: ReferenceModel, values: Floats, runs: Indices, angles: Angles) -> Floats:
    """The latest rows, set aside or not, as the calendar reads them: deviations and the index."""
    lags, parts = reference.recipe.lags, []
    first = max(len(values) - _MOST_REPLAYED_CELLS // values.shape[1], 0)
    for span in spans(len(values), tile_rows(len(reference.trained.subspace.support)), first):
        rows = add_lags(values, np.arange(span.start, span.stop), lags, runs)
        scores = reference.score(angles.unwrap(rows, angles.known))
        parts.append(as_calendar_rows(scores, np.isnan(values[span])))
    return np.vstack(parts)


def _time_to_settle(index: Floats, ticks: Ticks, reference: ReferenceModel) -> int:
    """The ticks that an alarm after a start lasted, in all but the worst quarter of the starts."""
    starts = np.flatnonzero(ticks.is_start[-len(index) :])
    since_start = ticks.since_start[-len(index) :]
    lengths = []
    for start, stop in zip(starts, [*starts[1:], len(index)], strict=False):
        capped = np.minimum(index[start:stop], tuning.LARGE_SIZE)
        alarms = np.flatnonzero(moving_average(capped, reference.recipe.smoothing, capped[0]) > 1)
        is_apart = np.diff(alarms, prepend=-1) > tuning.QUIET_ROWS
        at_start = alarms[: is_apart.argmax()] if is_apart.any() else alarms
        lengths.append(since_start[start + at_start[-1]] if len(at_start) else 0)
    return (
        round(tuning.SETTLING_MARGIN * np.quantile(lengths, 0.75, method="higher"))
        if lengths
        else 0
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

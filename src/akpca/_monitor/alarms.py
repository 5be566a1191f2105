"""From a row in alarm to events: gather the signs, ask the policy, and record what it decides."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from akpca._monitor import explain, tuning
from akpca._monitor.alerts import Action, Signs, lasting_rows
from akpca._monitor.detectors.modes import Aligned, are_alike, profile_of
from akpca._monitor.detectors.steps import Step
from akpca._monitor.event_log import Reading, Run
from akpca._monitor.events import SEVERITIES
from akpca._monitor.explain import Contributions
from akpca._monitor.intake.stream import Readings
from akpca._monitor.state import MonitorState
from akpca._monitor.tile import Tile


class Row(NamedTuple):
    """Row `i` of the tile, with what the loop has found out about it."""

    tile: Tile
    i: int
    step: Step
    stray: float  # above 1 if its values belong to another time
    is_settling: bool

    @property
    def size(self) -> float:
        """Its index before smoothing."""
        return max(*self.tile.indices[self.i][:2], self.step.size, self.stray)

    @property
    def is_only_stray(self) -> bool:
        return self.stray >= self.size


def follow_quiet_row(state: MonitorState) -> None:
    action = state.policy.pass_quiet_row()
    if action is Action.END_ALARM:
        state.end_alarm()
    elif action is Action.END_ESCALATION:
        state.end_escalation()


def follow_alarm(state: MonitorState, row: Row) -> None:
    if state.policy.has_steps_due:
        sensors = (*row.step.sensors, *_find_untold_steps(state, row))
        row = row._replace(step=row.step._replace(sensors=sensors))
    log, signs = state.log, _read_signs(state, row)
    action = state.policy.decide(signs)
    if action in (Action.END_ESCALATION, Action.ESCALATE, Action.WORSEN):
        state.end_escalation()
    state.alarmed_until = state.n_rows
    read_row = partial(_read_row, state, row)

    alarm = _extend(state, log.alarm or log.new_run("alarm", state.last_row), row)
    if action is Action.ALERT:
        alarm = replace(alarm, event=replace(alarm.event, announced_at=state.last_row))
    if state.policy.n_alarms <= tuning.ONSET_ALARMS or action is Action.ALERT:
        alarm = alarm.with_onset(_find_causes(state, row), read_row)
    log.alarm = alarm

    if action in (Action.ESCALATE, Action.WORSEN):
        causes = _find_causes(state, row) if action is Action.WORSEN else _find_news(state, row)
        run = _extend(state, log.new_run("escalation", state.last_row, is_alerted=True), row)
        event = replace(run.event, trend="rising" if action is Action.WORSEN else "steady")
        log.escalation = replace(run, event=event).with_onset(causes, read_row)
    elif log.escalation and signs.is_novel:
        log.escalation = _extend(state, log.escalation, row)

    before, after = tuning.APART_ROWS
    if action is Action.ALERT:
        state.memory.keep_apart(alarm.event.start - before, state.n_rows + after)
    elif (signs.is_novel or _is_far(state, row)) and not signs.is_expected:
        state.memory.keep_apart(state.n_rows - before, state.n_rows + after)


def read(state: MonitorState, now: Readings, aligned: Aligned) -> Reading:
    """What each sensor read in one row, and what it should have."""
    units = state.reference.modes.units
    expected = explain.expected_values(state.reference, aligned)[0]
    mode_shifts = units.by_sensor(aligned.shifts[:, :, : units.n_members])[0]
    is_constant = state.intake.health.is_constant & (mode_shifts == 0) & (now.shifts == 0)
    expected = np.where(is_constant, units.centre, expected) + now.shifts
    constants = tuple(np.flatnonzero(is_constant).tolist())
    return Reading(now.values.copy(), state.intake.angles.wrap(expected, state.last_row), constants)


def _read_row(state: MonitorState, row: Row) -> Reading:
    tile, i = row.tile, row.i
    reading = read(state, tile.readings.at(i), tile.aligned(i))
    if tile.timeliness is None or not row.is_only_stray:
        return reading._replace(plausible=_find_plausible(state, reading))
    usual = state.reference.modes.units.restore(tile.timeliness.expected[i])
    usual += tile.readings.shifts[i]
    is_stray = tile.timeliness.strays[i] > 0
    return reading._replace(expected=np.where(is_stray, usual, reading.expected))


def _find_plausible(state: MonitorState, reading: Reading) -> tuple[int, ...]:
    units, forecast = state.reference.modes.units, state.reference.forecast
    spreads = units.scale * units.by_sensor(forecast.error_spreads)[0]
    is_near = np.abs(reading.actual - reading.expected) < tuning.PLAUSIBLE_ERROR * spreads
    return tuple(np.flatnonzero(is_near).tolist())


def _read_signs(state: MonitorState, row: Row) -> Signs:
    tile, i, policy, last = row.tile, row.i, state.policy, state.last_alerted
    weight, profile = state.reference.recipe.smoothing, profile_of(tile.scores.innovations[i])
    state.profile = weight * profile + (0 if policy.starts_burst else (1 - weight) * state.profile)
    # With few sensors, a chance alarm often points the same way as a fault.
    is_large = row.size >= (tuning.LARGE_SIZE if policy.n_large else tuning.SEVERE_SIZE)
    is_telling = is_large or policy.n_alarms >= tuning.ONSET_ALARMS
    if is_telling and not state.is_known_fault:
        state.is_known_fault = state.episodes.is_fault(state.profile)

    is_repeat = False
    if last and (policy.starts_burst or policy.n_in_burst < tuning.ONSET_ALARMS):
        is_soon = min(state.n_rows - last.end, policy.n_since_repeat) <= tuning.RECURRENCE_ROWS
        is_repeat = is_soon and row.size > 1 and are_alike(state.profile, last.profile)

    is_routine = tile.timeliness is not None and bool(tile.timeliness.is_routine[i])
    is_settling = row.is_settling and row.size < tuning.SETTLING_GROSS_SIZE
    is_newly_stray = state.n_strays == tuning.STRAY_ROWS
    return Signs(
        row.size,
        is_novel=is_newly_stray or _is_novel(state, row),
        has_step=bool(row.step.sensors),
        is_known_fault=state.is_known_fault,
        is_repeat=is_repeat,
        is_expected=(is_routine and not row.stray) or is_settling,
        n_lasting=lasting_rows(state.clock.step),
    )


def _find_untold_steps(state: MonitorState, row: Row) -> list[int]:
    """The sensors that are out, and that have moved since the last alert, which named others."""
    then, now = state.recent[-state.policy.n_since_alert - 2 :][0], state.recent[-1]
    soften, n_variables = state.reference.modes.units.soften, state.n_variables
    is_unmoved = (
        np.abs(soften(now[:n_variables]) - soften(then[:n_variables])) < tuning.LEAST_OFFSET
    )
    runs = filter(None, (state.log.alarm, state.log.escalation))
    named = [run.onset.values.argmax() for run in runs]
    return [sensor for sensor in row.step.out if not is_unmoved[sensor] and sensor not in named]


def _is_far(state: MonitorState, row: Row) -> bool:
    return bool(row.tile.sightings.distances[row.i] > state.memory.limit)


def _is_novel(state: MonitorState, row: Row) -> bool:
    """During an alarm, the memory has seen its fault at only a few operating points.

    So a row is news only if it is still novel once the sensor known to be wrong is repaired.
    """
    if not _is_far(state, row):
        return False
    alarm, policy = state.log.alarm, state.policy
    is_known = policy.is_alerted or policy.n_bursts > 0
    if alarm is None or not is_known or state.n_variables < 2:
        return True
    steps = row.tile.readings.rows[row.i].reshape(-1, state.n_variables).copy()
    steps[:, alarm.onset.values.argmax()] = np.nan
    units, repaired = state.reference.modes.units, state.reference.complete(steps.reshape(1, -1))
    values = (repaired.rows + repaired.shifts)[:, :, : units.n_members]
    return bool(state.memory.look(units, values).distances[0] > state.memory.limit)


def _find_causes(state: MonitorState, row: Row) -> Contributions:
    tile, i = row.tile, row.i
    if tile.timeliness is not None and row.is_only_stray:
        return Contributions.of(tile.timeliness.strays[i])
    return explain.find_contributions(state.reference, tile.scores, i, tile.is_present[i])


def _find_news(state: MonitorState, row: Row) -> Contributions:
    """What is new in a row. A standing fault has no part in that."""
    if row.is_only_stray:
        return _find_causes(state, row)
    shares = state.memory.explain(row.tile.sightings, row.i) * row.tile.is_present[row.i]
    if row.step.sensors:
        shares = np.isin(np.arange(len(shares)), row.step.sensors) * (shares + 1)
    shares[state.intake.inputs] = 0.0
    return Contributions.of(shares / (shares.sum() or 1.0))


def _extend(state: MonitorState, run: Run, row: Row) -> Run:
    reference, policy = state.reference, state.policy
    changes: dict[str, Any] = {
        "severity": max(run.event.severity, policy.severity, key=SEVERITIES.index)
    }
    if run.event.kind == "alarm":
        changes |= {"trend": policy.trend, "recurrences": policy.n_bursts}
    event = state.log.extend(run.event, state.last_row, **changes)
    if state.index <= event.peak:
        return replace(run, event=event)
    if row.tile.timeliness is not None and row.is_only_stray:
        shares = row.tile.timeliness.strays[row.i]
    else:
        shares = explain.forecast_shares(
            reference.forecast, reference.modes.units, row.tile.aligned(row.i).rows
        )
    event = replace(event, peak=state.index, peak_row=state.last_row)
    return replace(run, event=event, peak_shares=shares * row.tile.is_present[row.i])

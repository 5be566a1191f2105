"""The monitor's loop: score a tile of rows, decide on each row in turn, and then learn."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._monitor import explain, tuning
from akpca._monitor.alerts import Action, Signs
from akpca._monitor.detectors.limits import smooth
from akpca._monitor.detectors.modes import Aligned, profile_of
from akpca._monitor.event_log import Reading, Run, strongest
from akpca._monitor.intake.stream import Readings
from akpca._monitor.result import MonitorResult
from akpca._monitor.state import Averages, MonitorState
from akpca._monitor.tile import TILE_ROWS, Tile


@dataclass(eq=False)
class Tracking:
    """One call's work. It changes `state`, and fills `result`. `i` is a row's number in a tile."""

    state: MonitorState
    result: MonitorResult
    can_learn: bool
    rebaseline_after: float
    n_done: int = 0  # rows of the result

    def track(self, values: Floats, is_held: Flags) -> None:
        """Take the next rows of the monitored columns."""
        state, first_row = self.state, self.state.n_rows
        state.intake, readings = state.intake.advance(values, is_held)
        while (start := state.n_rows - first_row) < len(values):
            stop = start + TILE_ROWS - state.n_rows % TILE_ROWS
            self._track_tile(Tile(state, readings.at(slice(start, stop))))

    def _track_tile(self, tile: Tile) -> None:
        """It stops at a re-baseline, after which the other rows must be scored again."""
        state = self.state
        tile.write(self.result, self.n_done)
        # The chart runs ahead of the rows. That is safe, because a re-baseline clears it.
        offsets = iter(state.residual_chart.advance(*tile.residuals))
        for i, is_scored in enumerate(tile.is_scored.tolist()):
            state.n_rows += 1
            if tile.n_failed[i] or state.log.sensors:
                self._log_failed_sensors(tile.readings.at(i))
            action = self._track_row(tile, i, *next(offsets)) if is_scored else Action.NOTHING
            self.result.frozen[self.n_done] = state.is_frozen
            self.n_done += 1
            must_accept = Action.ACCEPT in action
            if must_accept:
                state.rebaseline("rule")
            if not state.n_rows % TILE_ROWS:
                self._learn()
            state.log.end_row(state.last_row)
            if must_accept:
                return

    def _track_row(self, tile: Tile, i: int, offset: float, is_new_offset: bool) -> Action:
        state, result, row = self.state, self.result, tile.readings.rows[i]
        state.index, result.drift[self.n_done] = self._smooth(tile.indices[i])
        if offset > 1:
            state.index = max(state.index, offset)
        result.index[self.n_done], result.alarm[self.n_done] = state.index, state.index > 1

        is_learnable = self.can_learn and tile.is_learnable[i]
        result.learned[self.n_done] = state.delay.offer(row, state.index, is_learnable)
        state.keep_last_row(row)

        signs = self._read_signs(tile, i, is_new_offset)
        action = state.policy.decide(signs, self.rebaseline_after)
        if signs.is_alarm or action:
            self._carry_out(action, signs, tile, i)
        is_lasting = state.policy.n_alarms >= tuning.DELAY
        state.is_frozen = self.can_learn and is_lasting and not state.delay.is_releasing
        return action

    def _smooth(self, indices: list[float]) -> tuple[float, float]:
        """Returns the index and the drift. Each is the larger of two charts."""
        weight = self.state.reference.recipe.smoothing
        now, kept = zip(*map(smooth, self.state.averages, indices, repeat(weight)), strict=True)
        self.state.averages = Averages(*kept)
        return max(now[:2]), max(now[2:])

    def _read_signs(self, tile: Tile, i: int, is_new_offset: bool) -> Signs:
        state, is_alarm = self.state, self.state.index > 1
        novelty, state.novelty_average = smooth(
            state.novelty_average, tile.novelty[i], tuning.NOVELTY_SMOOTHING
        )
        is_very_novel = is_new_offset or novelty > tuning.ESCALATION_MARGIN
        if is_very_novel and state.policy.can_escalate:
            is_very_novel = not self._has_recovered(tile.readings.rows[i])
        if is_alarm:
            weight = state.reference.recipe.smoothing
            profile = profile_of(tile.scores.innovations[tile.slots][i])
            state.profile = (1 - weight) * state.profile + weight * profile
            state.is_known_fault = state.is_known_fault or state.memory.is_fault(state.profile)
        return Signs(is_alarm, is_very_novel or novelty > 1, is_very_novel, state.is_known_fault)

    def _has_recovered(self, row: Floats) -> bool:
        """The end of a fault is novel too, and lags and smoothing keep its alarm on for a while.

        So the row is scored alone, with its own values as its lags.
        """
        reference = self.state.reference
        steady = np.tile(row[: self.state.n_variables], (1, reference.recipe.lags + 1))
        index = reference.score(steady).index[0]
        return bool(index < min(tuning.RECOVERED_INDEX, self.state.index))

    def _carry_out(self, action: Action, signs: Signs, tile: Tile, i: int) -> None:
        state, log = self.state, self.state.log
        if Action.END_ALARM in action:
            state.end_alarm()
        if action & (Action.END_ESCALATION | Action.ESCALATE):
            state.end_escalation()
        if not signs.is_alarm:
            return
        state.alarmed_until = state.n_rows
        slot, is_present = tile.slots.start + i, tile.is_present[i]
        aligned = tile.scores.aligned.row(slot)
        read = partial(self._read, tile.readings.values[i], aligned)

        alarm = self._extend(log.alarm or log.new_run("alarm", state.last_row), aligned, is_present)
        if Action.ALERT in action:
            alarm = replace(alarm, event=replace(alarm.event, announced_at=state.last_row))
        if state.policy.n_alarms <= tuning.ONSET_ALARMS or Action.ALERT in action:
            found = explain.find_contributions(state.reference, tile.scores, slot, is_present)
            alarm = alarm.with_onset(found, read)
        log.alarm = alarm

        if Action.ESCALATE in action:
            found = explain.find_novelties(state.novelty, tile.readings.rows[i], is_present)
            run = log.new_run("escalation", state.last_row, is_alerted=True)
            log.escalation = run.with_onset(found, read)
        if log.escalation and signs.is_very_novel:
            log.escalation = self._extend(log.escalation, aligned, is_present)

    def _extend(self, run: Run, aligned: Aligned, is_present: Flags) -> Run:
        state, reference = self.state, self.state.reference
        event = state.log.extend(run.event, state.last_row)
        if state.index <= event.peak:
            return replace(run, event=event)
        shares = explain.forecast_shares(reference.forecast, reference.modes.units, aligned.rows)
        event = replace(event, peak=state.index, peak_row=state.last_row)
        return replace(run, event=event, peak_shares=shares * is_present)

    def _read(self, values: Floats, aligned: Aligned) -> Reading:
        expected = explain.expected_values(self.state.reference, aligned)[0]
        return Reading(values.copy(), self.state.intake.angles.wrap(expected, self.state.last_row))

    def _log_failed_sensors(self, now: Readings) -> None:
        state = self.state
        newly_failed = state.log.follow_sensors(now.is_failed, state.last_row)
        if not newly_failed:
            return
        reading = self._read(now.values, state.reference.complete(now.rows[None]))
        for sensor in newly_failed:
            n_failing = int(now.n_failing[sensor])
            state.log.add_failure(sensor, n_failing, reading, state.last_row, state.index)
        state.delay.withdraw()

    def _learn(self) -> None:
        """At the end of a tile."""
        state, n_rows, reference = self.state, self.state.n_rows, self.state.reference
        state.residual_chart.end_tile(TILE_ROWS)
        earlier = state.rows_between(n_rows - 2 * TILE_ROWS, n_rows - TILE_ROWS)
        if len(earlier):  # a tile late, so that a fault which has just begun is still novel
            state.novelty = state.novelty.learn(earlier, seed=n_rows)
        quiet = state.rows_between(max(n_rows - TILE_ROWS, state.alarmed_until), n_rows)
        if len(quiet) and not state.log.alarm:
            self._log_drift(quiet)
        if self.can_learn and state.delay.is_due(reference):
            rows = state.delay.take()
            state.reference = reference.learn(rows, seed=reference.n_offered + len(rows))

    def _log_drift(self, rows: Floats) -> None:
        state, log, modes = self.state, self.state.log, self.state.reference.modes
        grouped, shifts = modes.align(rows)
        chart = state.drift_chart.advance(modes.forecast.fill_gaps(grouped))
        errors = chart.errors(modes)
        state.drift_chart, is_alerted = chart.decide(errors, len(rows))
        if not is_alerted:
            return
        readings = chart.readings(modes, shifts[:, -1], errors)
        reading = Reading(*state.intake.angles.wrap(readings, state.last_row))
        event = log.new_event("drift", state.last_row, state.index, is_alerted=True)
        event = reading.add_to(event, log.names, strongest(abs(errors)), abs(errors))
        log.record(replace(event, by_deviation=True), state.last_row)
        state.remember(event, start=state.n_rows - tuning.DRIFT_ROWS)

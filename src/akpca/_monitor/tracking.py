"""The monitor's loop: score a tile of rows, decide on each row in turn, and then learn."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.time import Times
from akpca._monitor import alarms, tuning
from akpca._monitor.detectors.limits import smooth
from akpca._monitor.detectors.steps import Step
from akpca._monitor.event_log import Reading, strongest
from akpca._monitor.events import SEVERITIES
from akpca._monitor.intake.clock import wall_times
from akpca._monitor.intake.stream import Readings
from akpca._monitor.result import MonitorResult
from akpca._monitor.state import Averages, MonitorState
from akpca._monitor.tile import Tile

_TILE = tuning.TILE_ROWS


class Rules(NamedTuple):
    """The settings that can change after training."""

    can_learn: bool
    rebaseline_after: float
    settling: int  # ticks
    dead_rows: int | None


@dataclass(eq=False)
class Tracking:
    """One call's work. It changes `state`, and fills `result`. `i` is a row's number in a tile."""

    state: MonitorState
    result: MonitorResult
    rules: Rules
    n_done: int = 0  # rows of the result

    def track(
        self, values: Floats, is_held: Flags, times: Times | None, follows_stop: list[bool]
    ) -> None:
        """Take the next rows of the monitored columns, up to the end of a tile."""
        state, done = self.state, 0
        state.clock, ticks = state.clock.advance(times, follows_stop)
        state.intake, readings = state.intake.advance(
            values, is_held, ticks.is_start, state.n_rows, self.rules.dead_rows
        )
        is_settling = [since < self.rules.settling for since in ticks.since_start]
        wall = wall_times(times) if state.calendar else None
        while done < len(values):  # after a re-baseline, the other rows must be scored again
            rest = readings.at(slice(done, None)) if done else readings
            tile = Tile(state, rest, None if wall is None else wall[done:])
            done += self._track_tile(tile, is_settling[done:])
        if not state.n_rows % _TILE:
            self._learn()

    def _track_tile(self, tile: Tile, is_settling: list[bool]) -> int:
        """It stops at a re-baseline. Returns how many rows it has done."""
        state, first_row = self.state, self.state.n_rows
        tile.write(self.result, self.n_done)
        scored = [i for i, is_scored in enumerate(tile.is_scored) if is_scored]
        # The chart runs ahead of the rows. That is safe, because a re-baseline clears it.
        steps = iter(state.step_chart.advance(*_pick(scored, tile.scores.deviations, tile.errors)))
        has_failure = np.logical_or.reduce(tile.readings.is_failed, axis=1).tolist()
        must_accept = False
        for i, is_scored in enumerate(tile.is_scored):
            state.n_rows += 1
            if has_failure[i] or state.log.sensors:
                self._log_failed_sensors(tile.readings.at(i))
            if is_scored:
                self._track_row(tile, i, next(steps), is_settling[i])
                has_lasted = state.policy.n_alarms >= self.rules.rebaseline_after
                must_accept = has_lasted and not state.is_known_fault
            self.result.frozen[self.n_done] = state.is_frozen
            self.n_done += 1
            if must_accept:
                break
            state.log.end_row(state.last_row)

        n_rows = state.n_rows - first_row
        self._note(tile, [i for i in scored if i < n_rows], first_row)
        if must_accept:
            state.rebaseline("rule")
            state.log.end_row(state.last_row)
        return n_rows

    def _track_row(self, tile: Tile, i: int, step: Step, is_settling: bool) -> None:
        state, result, done = self.state, self.result, self.n_done
        state.n_strays = state.n_strays + 1 if tile.strays[i] > 1 else 0
        stray = tile.strays[i] if state.n_strays >= tuning.STRAY_ROWS else 0.0
        index, result.drift[done] = self._smooth(tile.indices[i])
        index = state.index = max(index, step.size, stray)
        result.index[done], result.alarm[done] = index, index > 1

        row = tile.readings.rows[i]
        is_learnable = self.rules.can_learn and tile.is_learnable[i] and not is_settling
        result.learned[done] = state.delay.offer(row, index, is_learnable)
        state.keep_last_row(row)

        if index > 1:
            alarms.follow_alarm(state, alarms.Row(tile, i, step, stray, is_settling))
        else:
            alarms.follow_quiet_row(state)
        is_lasting = state.policy.n_alarms >= tuning.DELAY
        state.is_frozen = self.rules.can_learn and is_lasting and not state.delay.is_releasing

    def _smooth(self, indices: tuple[float, ...]) -> tuple[float, float]:
        """Returns the index and the drift. Each is the larger of two charts."""
        weight, averages = self.state.reference.recipe.smoothing, self.state.averages
        kernel, forecast, fixed_kernel, fixed_forecast = (
            smooth(averages.kernel, indices[0], weight),
            smooth(averages.forecast, indices[1], weight),
            smooth(averages.fixed_kernel, indices[2], weight),
            smooth(averages.fixed_forecast, indices[3], weight),
        )
        self.state.averages = Averages(kernel[1], forecast[1], fixed_kernel[1], fixed_forecast[1])
        return max(kernel[0], forecast[0]), max(fixed_kernel[0], fixed_forecast[0])

    def _note(self, tile: Tile, scored: list[int], first_row: int) -> None:
        """Give the rows to the detectors that learn them all, in alarm or not."""
        state = self.state
        if not scored:
            return
        values = tile.values if len(scored) == len(tile.is_scored) else tile.values[:, scored]
        state.memory.note(values, [first_row + i for i in scored])
        if state.calendar and tile.times is not None:
            state.calendar.note(*_pick(scored, tile.calendar_rows, tile.times))
        if state.intake.context:
            state.last_shifts = tile.readings.shifts[scored[-1]].copy()

    def _log_failed_sensors(self, now: Readings) -> None:
        state = self.state
        newly_failed = state.log.follow_sensors(now.is_failed, state.last_row)
        if not newly_failed:
            return
        reading = alarms.read(state, now, state.reference.complete(now.rows[None]))
        for sensor in newly_failed:
            n_failing = int(now.rests[:, sensor].max())
            state.log.add_failure(sensor, n_failing, reading, state.last_row, state.index)
        state.delay.withdraw()

    def _learn(self) -> None:
        """At the end of a tile."""
        state, n_rows, reference = self.state, self.state.n_rows, self.state.reference
        state.step_chart.end_tile()
        state.memory.learn(reference.modes.units, n_rows, state.clock.step)
        if state.calendar:
            state.calendar.learn(state.clock.step)
        if context := state.intake.context:
            state.intake = replace(state.intake, context=context.learn(self.rules.can_learn))
        quiet = state.rows_between(max(n_rows - _TILE, state.alarmed_until), n_rows)
        if len(quiet) and not state.log.alarm:
            self._log_drift(quiet)
        if self.rules.can_learn and state.delay.is_due(reference):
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
        readings = chart.readings(modes, shifts[:, -1], errors) + state.last_shifts
        reading = Reading(*state.intake.angles.wrap(readings, state.last_row))
        event = log.new_event("drift", state.last_row, state.index, is_alerted=True)
        event = reading.add_to(event, log.names, strongest(abs(errors)), abs(errors))
        n_doublings = int(np.log2(abs(errors).max() / tuning.DRIFT_DEVIATIONS))
        event = replace(
            event, by_deviation=True, severity=SEVERITIES[min(n_doublings, 2)], trend="rising"
        )
        log.record(event, state.last_row)
        state.remember(event, start=state.n_rows - tuning.DRIFT_ROWS)


def _pick(places: list[int], *arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """These rows of each. Mostly that is all of them."""
    return arrays if len(places) == len(arrays[0]) else tuple(each[places] for each in arrays)

"""The monitor's loop over arrays: judge, alarm, call, guard, learn.

Rows are judged in tiles of one shape, each row in the place that its number gives it, and models
change only between tiles. So not even the last bit depends on how rows are split into calls.
"""

import copy
import math
from bisect import bisect_left
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import repeat
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Flags, Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, require
from akpca._monitor import failures, tuning
from akpca._monitor.anchors import Origin, Settled, profile_of
from akpca._monitor.blame import Blame, blame, expected, forecast_shares, foretold
from akpca._monitor.drift import Drift
from akpca._monitor.events import Event, EventLog, Reading, Run, leading
from akpca._monitor.guard import GappyRows, Guard
from akpca._monitor.intake import Intake, Intaken
from akpca._monitor.limits import smoothed
from akpca._monitor.normal import Judgement, Normal
from akpca._monitor.policy import Action, Policy, Signs
from akpca._monitor.recall import Recall
from akpca._monitor.result import MonitorResult, foretold_in
from akpca._monitor.rows import gross_outliers, is_mostly_present
from akpca._monitor.strays import Strays
from akpca._monitor.twin import Twin

_TILE = 25
_RECENT_ROWS = tuning.MAX_SUPPORT // 2


class Settings(NamedTuple):
    """Those that can change between calls."""

    learn: bool
    rebaseline_after: float
    limit: float


class Levels(NamedTuple):
    """What the moving averages carry from row to row."""

    place: Annotated[float, NOT_NEGATIVE]
    forecast: Annotated[float, NOT_NEGATIVE]
    anchored_place: Annotated[float, NOT_NEGATIVE]
    anchored_forecast: Annotated[float, NOT_NEGATIVE]

    @classmethod
    def typical(cls, normal: Normal, limit: float) -> Self:
        return cls(*[min(1 / normal.trained.limit, 1.0), min(1 / limit, 1.0)] * 2)


@dataclass(eq=False)
class Watch:
    """It takes the monitored columns alone, in the user's units."""

    n_variables: Annotated[int, "variables"]
    width: Annotated[int, "width"]  # of a row with its lags
    intake: Intake
    normal: Normal
    twin: Twin
    drift: Drift
    log: EventLog
    levels: Levels
    profile: Annotated[Floats, "variables"]  # of the open alarm's latest rows
    strays: Strays
    index: Annotated[float, NOT_NEGATIVE] = 0.0
    surprise: Annotated[float, NOT_NEGATIVE] = 0.0
    policy: Policy = field(default_factory=Policy)
    guard: Guard = field(default_factory=Guard)
    recall: Recall = field(default_factory=Recall)
    recent: GappyRows = field(default_factory=list)  # scored rows only
    recent_numbers: list[Count] = field(default_factory=list)
    n_rows: Count = 0
    accepted_at: Count = 0
    alarmed_until: Count = 0
    is_known_fault: bool = False
    is_frozen: bool = False

    @classmethod
    def begun(cls, intake: Intake, normal: Normal, twin: Twin, log: EventLog) -> Self:
        n_variables, recipe = len(log.names), normal.recipe
        levels = Levels.typical(normal, normal.limit(recipe.false_alarm_rate))
        parts = intake, normal, twin, Drift.none(normal.anchors), log, levels
        errors = normal.anchors.units.by_sensor(twin.forecast.repairs(twin.rows).errors)
        profile, strays = np.zeros(n_variables), Strays.for_training(errors)
        return cls(n_variables, n_variables * (recipe.lags + 1), *parts, profile, strays)

    def copy(self) -> Self:
        """One that can change without changing this one."""
        return replace(
            self,
            log=self.log.copy(),
            policy=copy.copy(self.policy),
            strays=copy.copy(self.strays),
            guard=self.guard.copy(),
            recent=list(self.recent),
            recent_numbers=list(self.recent_numbers),
        )

    def track(
        self, values: Floats, is_held: Flags, result: MonitorResult, start: int, settings: Settings
    ) -> None:
        """Write the verdicts on `values` into `result`, from its row `start` on."""
        self.intake, intaken = self.intake.after(values, is_held)
        done = 0
        while done < len(values):
            span = slice(done, min(done + _TILE - self.n_rows % _TILE, len(values)))
            n_taken, is_accepted = self._track_tile(
                intaken.at(span), result, start + done, settings
            )
            done += n_taken
            if is_accepted:
                self.rebaseline("rule", settings.limit)
            if not self.n_rows % _TILE:
                self._learn(settings)
            self.log.end_row(self.n_rows - 1)

    def _track_tile(
        self, piece: Intaken, result: MonitorResult, start: int, settings: Settings
    ) -> tuple[int, bool]:
        """Take rows until a state is to be accepted. Returns how many, and whether it is."""
        normal, units, rows = self.normal, self.normal.anchors.units, piece.rows
        first, span = self.n_rows % _TILE, slice(start, start + len(rows))
        inside = slice(first, first + len(rows))
        present = ~np.isnan(rows[:, : self.n_variables])
        scored = np.count_nonzero(present, axis=1) > 0
        tile = np.tile(units.centre, (_TILE, normal.recipe.lags + 1))
        tile[inside][scored] = rows[scored]
        judged = normal.judge(tile, settings.limit)
        news = self.twin.news(units.grouped(tile), units)

        result.missing[span], result.scored[span] = (~present).sum(axis=1), scored
        result.t2[span], result.spe[span] = (part[inside] for part in judged.projection[1:])
        result.scores[span] = judged.projection.scores[inside, : result.scores.shape[1]]
        foretold_in(result)[span] = np.where(
            scored[:, None], foretold(normal, judged, inside), np.nan
        )
        indices = np.hstack([judged.indices, judged.anchored])[inside].tolist()
        by_normal, by_twin = judged.errors[inside] * present, news.errors[inside]
        # Ahead of the rows, which is safe: accepting a state ends the loop, and clears the strays.
        strays = iter(self.strays.levels(by_normal[scored], by_twin[scored]))
        is_learnable = is_mostly_present(rows).tolist()
        has_failed = np.count_nonzero(piece.is_failed, axis=1).tolist()
        for i, at in enumerate(range(span.start, span.stop)):
            if i:
                self.log.end_row(self.n_rows - 1)
            self.n_rows += 1
            if has_failed[i] or self.log.sensors:
                self._note_sensors(piece.at(i))
            if not scored[i]:
                result.index[at] = result.drift[at] = result.scores[at] = math.nan
                result.t2[at] = result.spe[at] = math.nan
                result.frozen[at] = self.is_frozen
                continue
            self.index, result.drift[at] = self._smooth(indices[i])
            stray, is_new_stray = next(strays)
            if stray > 1:
                self.index = max(self.index, stray)
            result.index[at], result.alarm[at] = self.index, self.index > 1
            can_learn = settings.learn and is_learnable[i]
            result.learned[at] = self.guard.admits(rows[i], self.index, can_learn)
            self.recent.append(rows[i])
            self.recent_numbers.append(self.n_rows - 1)
            del self.recent[:-_RECENT_ROWS], self.recent_numbers[:-_RECENT_ROWS]

            surprise = float(news.surprise[first + i])
            level, self.surprise = smoothed(self.surprise, surprise, tuning.TWIN_SMOOTHING)
            is_big_news = is_new_stray or level > tuning.ESCALATION_MARGIN
            if is_big_news and self.policy.can_escalate:
                is_big_news = not self._has_recovered(rows[i], settings.limit)
            if self.index > 1:
                self._note_profile(judged.innovations[first + i])
            signs = Signs(
                self.index > 1, is_big_news or level > 1, is_big_news, self.is_known_fault
            )
            action = self.policy.decide(signs, settings.rebaseline_after)
            if signs.is_alarm or action:
                self._act(action, signs, judged, first + i, piece.values[i], present[i])
            is_lasting = self.policy.n_alarms >= tuning.DELAY
            self.is_frozen = settings.learn and is_lasting and not self.guard.is_releasing
            result.frozen[at] = self.is_frozen
            if Action.ACCEPT in action:
                return i + 1, True
        return len(rows), False

    def _smooth(self, indices: list[float]) -> tuple[float, float]:
        """The index and the drift: each the larger of two charts."""
        weight = self.normal.recipe.smoothing
        now, memories = zip(*map(smoothed, self.levels, indices, repeat(weight)), strict=True)
        self.levels = Levels(*memories)
        return max(now[:2]), max(now[2:])

    def _has_recovered(self, row: Floats, limit: float) -> bool:
        """A fault's end is news too, and lags and smoothing keep its alarm up for a while.

        So the row is judged alone, as if its values had always stood so.
        """
        steady = np.tile(row[: self.n_variables], (1, self.normal.recipe.lags + 1))
        index = self.normal.judge(steady, limit).indices.max()
        return bool(index < min(tuning.RECOVERED_INDEX, self.index))

    def _note_profile(self, innovations: Floats) -> None:
        weight = self.normal.recipe.smoothing
        self.profile = (1 - weight) * self.profile + weight * profile_of(innovations)
        self.is_known_fault = self.is_known_fault or self.recall.knows(self.profile)

    def _act(
        self,
        action: Action,
        signs: Signs,
        judged: Judgement,
        place: int,
        values: Floats,
        present: np.ndarray,
    ) -> None:
        """Carry out the policy's decision on the row at this place in the tile."""
        log, row, normal = self.log, self.n_rows - 1, self.normal
        if Action.END_ALARM in action:
            self._end_alarm()
        if action & (Action.END_ESCALATION | Action.ESCALATE):
            self._end_escalation()
        if not signs.is_alarm:
            return
        self.alarmed_until = self.n_rows
        settled = judged.row(place)
        read = partial(self._reading, values, settled)
        alarm = self._extended(log.alarm or log.new_run("alarm", row), settled.rows, present)
        if Action.ANNOUNCE in action:
            alarm = alarm.changed(announced_at=row)
        if self.policy.n_alarms <= tuning.ONSET_ALARMS or Action.ANNOUNCE in action:
            alarm = alarm.with_onset(blame(normal, judged, place, present), read)
        log.alarm = alarm

        if Action.ESCALATE in action:  # the twin blames what is new, and not the old fault
            twin, units = self.twin.forecast, normal.anchors.units
            filled = twin.filled(units.grouped(self.recent[-1][None]))
            drops = forecast_shares(twin, units, filled) * present
            run = log.new_run("escalation", row, is_announced=True)
            log.escalation = run.with_onset(Blame(drops, drops, 1.0), read)
        if log.escalation and signs.is_big_news:
            log.escalation = self._extended(log.escalation, settled.rows, present)

    def _extended(self, run: Run, filled: Floats, present: np.ndarray) -> Run:
        row = self.n_rows - 1
        run = replace(run, event=self.log.extend(run.event, row))
        if self.index <= run.event.peak:
            return run
        shares = forecast_shares(self.normal.forecast, self.normal.anchors.units, filled) * present
        return replace(run.changed(peak=self.index, peak_row=row), peak_shares=shares)

    def _reading(self, values: Floats, settled: Settled) -> Reading:
        should = expected(self.normal, settled)[0]
        return Reading(values.copy(), self.intake.angles.wound(should, self.n_rows - 1))

    def _end_escalation(self) -> None:
        if self.log.escalation:
            self._remember(self.log.escalation.event)
        self.log.end_escalation(self.n_rows - 1)

    def _end_alarm(self) -> None:
        self._end_escalation()
        if self.log.alarm:
            self._remember(self.log.alarm.event)
        self.log.end_alarm(self.n_rows - 1)
        self.policy, self.profile, self.is_known_fault = Policy(), 0 * self.profile, False

    def _remember(self, event: Event, start: int | None = None) -> None:
        rows = self.rows_between(event.start if start is None else start, event.end + 1)
        if len(rows):
            self.recall = self.recall.with_episode(event, rows, self.normal.anchors)

    def rows_between(self, start: int, stop: int) -> Floats:
        """The scored ones, as far as they are still held."""
        span = slice(*(bisect_left(self.recent_numbers, row) for row in (start, stop)))
        return np.array(self.recent[span]).reshape(-1, self.width)

    def _note_sensors(self, now: Intaken) -> None:
        row = self.n_rows - 1
        failures.carry_on(self.log, now, row)
        fresh = failures.fresh_failures(self.log, now)
        if not fresh:
            return
        reading = self._reading(now.values, self.normal.completed(now.rows[None]))
        for sensor in fresh:
            n_failing = int(now.n_failing[sensor])
            failures.announce(self.log, sensor, n_failing, reading, row, self.index)
        self.guard.withdraw()

    def _learn(self, settings: Settings) -> None:
        """At the end of a tile."""
        units, n_rows = self.normal.anchors.units, self.n_rows
        self.strays.end_tile(_TILE)
        late = self.rows_between(n_rows - 2 * _TILE, n_rows - _TILE)
        if len(late):  # a tile late, so that what has just begun is still news
            self.twin = self.twin.taught(units.grouped(late), np.random.default_rng(n_rows))
        latest = self.rows_between(max(n_rows - _TILE, self.alarmed_until), n_rows)
        if len(latest) and not self.log.alarm:
            self._note_drift(latest)
        typical, learner = min(1 / settings.limit, 1.0), self.normal.learner
        if settings.learn and self.guard.is_due(typical, self.normal.recipe.window, learner.rank):
            self.normal = self.normal.taught(np.array(self.guard.released))
            self.guard.released.clear()

    def _note_drift(self, rows: Floats) -> None:
        anchors, log, row = self.normal.anchors, self.log, self.n_rows - 1
        grouped, shifts = anchors.settled(rows)
        drift = self.drift.after(anchors.forecast.filled(grouped))
        errors = drift.errors(anchors)
        self.drift, is_news = drift.news(errors, len(rows))
        if not is_news:
            return
        readings = drift.readings(anchors, shifts[:, -1], errors)
        reading = Reading(*self.intake.angles.wound(readings, row))
        event = replace(log.new("drift", row, self.index, is_announced=True), by_deviation=True)
        log.record(reading.naming(event, log.names, leading(abs(errors)), abs(errors)), row)
        self._remember(event, start=self.n_rows - tuning.DRIFT_ROWS)

    def rebaseline(self, origin: Origin, limit: float) -> None:
        """Take the rows of the open alarm as normal or, without one, the latest rows."""
        alarm = self.log.alarm and self.log.alarm.event
        rows = self.rows_between(alarm.start if alarm else self.accepted_at, self.n_rows)
        if not len(rows):
            raise ValueError(
                "No row has been scored since the last calibration, so there is nothing to take "
                "as normal. Track rows of the new operating point first, or call fit."
            )
        self._end_alarm()
        event = self.log.new("rebaseline", self.n_rows - 1, self.index)
        self.log.record(event, self.n_rows - 1)
        self.recall = self.recall.with_episode(event, rows, self.normal.anchors)
        lags = self.normal.recipe.lags  # the first rows' lags are from before the change
        events = (*self.log.ids_within(alarm), event.id) if alarm else (event.id,)
        self.accept(rows[lags:] if len(rows) > lags else rows, events, origin, limit)
        self.guard, self.levels = Guard(), Levels.typical(self.normal, limit)
        self.strays = self.strays.cleared()
        self.accepted_at, self.is_frozen = self.n_rows, False

    def accept(self, rows: Floats, events: tuple[int, ...], origin: Origin, limit: float) -> None:
        rows = np.where(gross_outliers(rows), np.nan, rows)
        self.normal = self.normal.accepting(rows, events, origin, limit)

    def check(self) -> None:
        lags, n_variables = self.normal.recipe.lags, len(self.log.names)
        is_shaped = len(self.intake.last_rows) == lags and self.n_variables == n_variables
        require(is_shaped and self.width == (lags + 1) * n_variables, "the lags should agree")
        require(len(self.recent) == len(self.recent_numbers), "each recent row needs its number")
        n_groups, width = self.normal.anchors.training.mean.shape
        shapes = {
            self.twin.rows.shape[::2],
            self.normal.window.shape[::2],
            self.drift.average.shape,
        }
        require(shapes == {(n_groups, width)}, "the groups should agree")

"""The monitor's loop over arrays: score, alarm, guard, learn.

Rows are scored in tiles of one shape, each row in the place that its number gives it, and the model
changes only between tiles. So not even the last bit depends on how rows are split into calls.
"""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from akpca._arrays import Floats
from akpca._monitor.baseline import Baseline, smoothed
from akpca._monitor.calibration import MAX_SUPPORT, Recipe, recalibrate
from akpca._monitor.contributions import blame
from akpca._monitor.events import EventLog
from akpca._monitor.guard import DELAY, Guard
from akpca._monitor.learner import Learner
from akpca._monitor.result import MonitorResult
from akpca._monitor.rows import gross_outliers, is_mostly_present, lagged
from akpca._state import State, StateReader

_TILE = 25
_RECENT_ROWS = MAX_SUPPORT // 2


class Policy(NamedTuple):
    """The settings that can change between calls."""

    learn: bool
    rebaseline_after: float


class Watch:
    """It takes the monitored columns alone, in the user's units."""

    def __init__(self, first: Baseline, recipe: Recipe, window: int, names: list[str]) -> None:
        self.first = first
        # A re-baseline keeps the number of components, and with it the shape of a result.
        self.recipe = replace(recipe, n_components=len(first.subspace.variances))
        self.window = window
        self.log = EventLog(names)
        self.n_rows = 0
        self.is_frozen = False
        # Monitored rows need not follow the training rows, so their first lags are gaps.
        self._lags = np.full((recipe.lags, len(names)), np.nan)
        self._recent: deque[Floats] = deque(maxlen=_RECENT_ROWS)  # with lags; scored rows only
        self._adopt(first)

    def _adopt(self, baseline: Baseline) -> None:
        self.learner = Learner(baseline, self.window, self.recipe.standardize)
        self._guard = Guard()
        self._level = self._memory = self._drift = baseline.typical
        self._recent.clear()
        self.is_frozen = False

    def track(self, rows: Floats, result: MonitorResult, start: int, policy: Policy) -> None:
        """Write the verdicts on `rows` into `result`, from its row `start` on."""
        lags = self.recipe.lags
        stream = np.concatenate([self._lags, rows])
        done = 0
        while done < len(rows):
            count = min(_TILE - self.n_rows % _TILE, len(rows) - done)
            piece = lagged(stream, np.arange(lags + done, lags + done + count), lags)
            done += self._track_tile(piece, result, start + done, policy)
            self._lags = stream[done : done + lags].copy()
            if self.log.n_alarms >= policy.rebaseline_after:
                self.rebaseline()
            released = self._guard.released
            if policy.learn and not self.n_rows % _TILE and self.learner.is_due(len(released)):
                self.learner.learn(np.array(released))
                released.clear()

    def _track_tile(self, rows: Floats, result: MonitorResult, start: int, policy: Policy) -> int:
        """Take rows with their lags until a re-baseline is due, and return how many that was."""
        learner, log, guard = self.learner, self.log, self._guard
        baseline, weight = learner.baseline, self.recipe.smoothing
        inside = slice(self.n_rows % _TILE, self.n_rows % _TILE + len(rows))
        span = slice(start, start + len(rows))
        gappy = baseline.standardised(rows)
        tile = np.zeros((_TILE, rows.shape[1]))
        tile[inside] = gappy
        tile = learner.filled(tile)
        now = learner.project(tile)
        then = now if learner.is_untaught else baseline.subspace.project(tile)

        present = ~np.isnan(rows[:, : self._lags.shape[1]])
        n_present = present.sum(axis=1)
        result.missing[span] = present.shape[1] - n_present
        result.scored[span] = n_present > 0
        result.t2[span], result.spe[span] = now.t2[inside], now.spe[inside]
        result.scores[span] = then.scores[inside, : result.scores.shape[1]]
        verdicts = zip(
            baseline.index(now)[inside].tolist(),
            baseline.index(then)[inside].tolist(),
            n_present.tolist(),
            is_mostly_present(rows).tolist(),
            strict=True,
        )
        for i, (index, drift, is_scored, is_learnable) in enumerate(verdicts):
            at, number = start + i, self.n_rows
            self.n_rows += 1
            if not is_scored:
                result.index[at] = result.drift[at] = result.scores[at] = math.nan
                result.t2[at] = result.spe[at] = math.nan
                result.frozen[at] = self.is_frozen
                continue
            level, self._memory = smoothed(self._memory, index, weight)
            result.index[at] = self._level = level
            result.drift[at], self._drift = smoothed(self._drift, drift, weight)
            if guard.admits(gappy[i], level, policy.learn and is_learnable):
                result.learned[at] = True
                learner.note_accepted(level)
            self._recent.append(rows[i])
            if level > 1:
                result.alarm[at] = True
                onset = blame(learner, tile[inside][i], present[i]) if log.is_at_onset else None
                log.note_alarm(number, level, onset)
            elif log.n_alarms:
                log.note_quiet()
            self.is_frozen = policy.learn and log.n_alarms >= DELAY and not guard.is_releasing
            result.frozen[at] = self.is_frozen
            if log.n_alarms >= policy.rebaseline_after:
                return i + 1
        return len(rows)

    def rebaseline(self) -> None:
        """Take the rows of the open alarm as normal or, without one, the latest rows."""
        if not self._recent:
            raise ValueError(
                "No row has been scored since the last calibration, so there is nothing to take "
                "as normal. Track rows of the new operating point first, or call fit."
            )
        recent = np.array(self._recent)
        if self.log.n_alarms:
            recent = recent[-self.log.n_alarms :]
        if len(recent) > self.recipe.lags:  # the first ones' lags are from before the change
            recent = recent[self.recipe.lags :]
        recent[gross_outliers(recent)] = np.nan
        baseline = recalibrate(recent, self.first, self.recipe)
        self.log.note_rebaseline(self.n_rows - 1, self._level)
        self._adopt(baseline)

    def export(self) -> State:
        baseline, width = self.learner.baseline, len(self.first.centre)
        return {
            "baseline": None if baseline is self.first else baseline.export(),
            "learner": self.learner.export(),
            "guard": self._guard.export(width),
            "log": self.log.export(),
            "n_rows": self.n_rows,
            "is_frozen": self.is_frozen,
            "level": self._level,
            "memory": self._memory,
            "drift": self._drift,
            "lags": self._lags,
            "recent": np.array(self._recent).reshape(-1, width),
        }

    @classmethod
    def restore(
        cls, state: StateReader, first: Baseline, recipe: Recipe, window: int, names: list[str]
    ) -> Self:
        watch, width = cls(first, recipe, window, names), len(first.centre)
        baseline = first
        if state.has("baseline"):
            baseline = Baseline.restore(state.group("baseline"), width)
        watch.learner = Learner.restore(
            state.group("learner"), baseline, window, recipe.standardize
        )
        watch._guard = Guard.restore(state.group("guard"), width)
        watch.log = EventLog.restore(state.group("log"), names)
        watch.n_rows = state.integer("n_rows")
        watch.is_frozen = state.choice("is_frozen", (True, False))
        watch._level, watch._memory, watch._drift = (
            state.number(name, low=0) for name in ("level", "memory", "drift")
        )
        watch._lags = state.array("lags", *watch._lags.shape, gaps=True)
        watch._recent.extend(state.array("recent", None, width, gaps=True))
        return watch

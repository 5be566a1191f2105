"""The monitor's loop over arrays: score, alarm, guard, learn.

Rows are scored in tiles of one shape, each row in the place that its number gives it, and the model
changes only between tiles. So not even the last bit depends on how rows are split into calls.
"""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._arrays import Floats
from akpca._monitor.baseline import Baseline, smoothed
from akpca._monitor.calibration import MAX_SUPPORT, Recipe, recalibrate
from akpca._monitor.contributions import blame
from akpca._monitor.events import EventLog
from akpca._monitor.guard import DELAY, GappyRows, Guard
from akpca._monitor.learner import Learner
from akpca._monitor.result import MonitorResult
from akpca._monitor.rows import gross_outliers, is_mostly_present, lagged
from akpca._schema import NOT_NEGATIVE, Count, Mark, require

_TILE = 25
_RECENT_ROWS = MAX_SUPPORT // 2


class Policy(NamedTuple):
    """The settings that can change between calls."""

    learn: bool
    rebaseline_after: float


@dataclass(eq=False)
class Watch:
    """It takes the monitored columns alone, in the user's units."""

    recipe: Recipe
    width: Annotated[int, "features"]  # of a row with its lags
    learner: Learner
    log: EventLog
    last_rows: Annotated[Floats, "lags", "variables", Mark.GAPS]
    level: Annotated[float, NOT_NEGATIVE]
    memory: Annotated[float, NOT_NEGATIVE]
    drift: Annotated[float, NOT_NEGATIVE]
    original: Baseline | None = None  # the first one, once another has taken its place
    guard: Guard = field(default_factory=Guard)
    recent: GappyRows = field(default_factory=list)  # with lags; scored rows only
    n_rows: Count = 0
    is_frozen: bool = False

    @classmethod
    def begun(cls, first: Baseline, recipe: Recipe, window: int, names: list[str]) -> Self:
        return cls(
            # A re-baseline keeps the number of components, and with it the shape of a result.
            replace(recipe, n_components=len(first.subspace.variances)),
            len(first.centre),
            Learner.untaught(first, window, recipe.standardize),
            EventLog.empty(names),
            # Monitored rows need not follow the training rows, so their first lags are gaps.
            np.full((recipe.lags, len(names)), np.nan),
            level=first.typical,
            memory=first.typical,
            drift=first.typical,
        )

    @property
    def first(self) -> Baseline:
        return self.original or self.learner.baseline

    def copy(self) -> Self:
        """One that can change without changing this one."""
        guard = Guard(list(self.guard.queue), list(self.guard.released))
        learner, log = copy.copy(self.learner), copy.copy(self.log)
        return replace(self, learner=learner, log=log, guard=guard, recent=list(self.recent))

    def check(self) -> None:
        lags, n_variables = self.recipe.lags, len(self.log.names)
        is_shaped = self.last_rows.shape == (lags, n_variables)
        require(is_shaped and self.width == (lags + 1) * n_variables, "the lags should agree")

    def _adopt(self, baseline: Baseline) -> None:
        self.original = self.first
        self.learner = Learner.untaught(baseline, self.learner.window, self.recipe.standardize)
        self.guard, self.recent = Guard(), []
        self.level = self.memory = self.drift = baseline.typical
        self.is_frozen = False

    def track(self, rows: Floats, result: MonitorResult, start: int, policy: Policy) -> None:
        """Write the verdicts on `rows` into `result`, from its row `start` on."""
        lags = self.recipe.lags
        stream = np.concatenate([self.last_rows, rows])
        done = 0
        while done < len(rows):
            count = min(_TILE - self.n_rows % _TILE, len(rows) - done)
            piece = lagged(stream, np.arange(lags + done, lags + done + count), lags)
            done += self._track_tile(piece, result, start + done, policy)
            self.last_rows = stream[done : done + lags].copy()
            if self.log.n_alarms >= policy.rebaseline_after:
                self.rebaseline()
            released = self.guard.released
            if policy.learn and not self.n_rows % _TILE and self.learner.is_due(len(released)):
                self.learner.learn(np.array(released))
                released.clear()

    def _track_tile(self, rows: Floats, result: MonitorResult, start: int, policy: Policy) -> int:
        """Take rows with their lags until a re-baseline is due, and return how many that was."""
        learner, log, guard = self.learner, self.log, self.guard
        baseline, weight = learner.baseline, self.recipe.smoothing
        inside = slice(self.n_rows % _TILE, self.n_rows % _TILE + len(rows))
        span = slice(start, start + len(rows))
        gappy = baseline.standardised(rows)
        tile = np.zeros((_TILE, rows.shape[1]))
        tile[inside] = gappy
        tile = learner.filled(tile)
        now = learner.project(tile)
        then = now if learner.is_untaught else baseline.subspace.project(tile)

        present = ~np.isnan(rows[:, : self.last_rows.shape[1]])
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
            level, self.memory = smoothed(self.memory, index, weight)
            result.index[at] = self.level = level
            result.drift[at], self.drift = smoothed(self.drift, drift, weight)
            if guard.admits(gappy[i], level, policy.learn and is_learnable):
                result.learned[at] = True
                learner.note_accepted(level)
            self.recent.append(rows[i])
            del self.recent[:-_RECENT_ROWS]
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
        if not self.recent:
            raise ValueError(
                "No row has been scored since the last calibration, so there is nothing to take "
                "as normal. Track rows of the new operating point first, or call fit."
            )
        recent = np.array(self.recent)
        if self.log.n_alarms:
            recent = recent[-self.log.n_alarms :]
        if len(recent) > self.recipe.lags:  # the first ones' lags are from before the change
            recent = recent[self.recipe.lags :]
        recent[gross_outliers(recent)] = np.nan
        baseline = recalibrate(recent, self.first, self.recipe)
        self.log.note_rebaseline(self.n_rows - 1, self.level)
        self._adopt(baseline)

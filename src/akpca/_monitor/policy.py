"""Who is called, and when. It sees a few flags a row, and no matrix."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple

from akpca._base.constraints import Count
from akpca._monitor import tuning


class Signs(NamedTuple):
    """What the charts say of one row."""

    is_alarm: bool  # it lies in no accepted state
    is_news: bool = False  # it is unlike the latest rows too, whatever they were
    is_big_news: bool = False
    is_known_fault: bool = False  # the open alarm is like one that was marked as a fault


class Action(Flag):
    NOTHING = 0
    ANNOUNCE = auto()
    ESCALATE = auto()
    END_ESCALATION = auto()
    END_ALARM = auto()
    ACCEPT = auto()


@dataclass
class Policy:
    n_alarms: Count = 0  # rows in the open alarm
    n_quiet: Count = 0  # since the last of them
    n_calm: Count = 0  # since the last call, or the last big news in an announced alarm
    is_announced: bool = False
    is_escalated: bool = False

    @property
    def can_escalate(self) -> bool:
        return self.is_announced and self.n_calm >= tuning.CALM_ROWS

    def decide(self, signs: Signs, rebaseline_after: float) -> Action:
        if not signs.is_alarm and not self.n_alarms:
            return Action.NOTHING
        self.n_alarms += signs.is_alarm
        self.n_quiet = 0 if signs.is_alarm else self.n_quiet + 1
        if self.n_quiet >= tuning.QUIET_ROWS:
            return Action.END_ALARM
        action = self._escalation(signs) if self.is_announced else self._announcement(signs)
        if self.n_alarms >= rebaseline_after and not signs.is_known_fault:
            action |= Action.ACCEPT
        return action

    def _announcement(self, signs: Signs) -> Action:
        is_lasting = self.n_alarms >= tuning.LASTING_ALARMS
        self.is_announced = signs.is_alarm and (signs.is_news or signs.is_known_fault or is_lasting)
        return Action.ANNOUNCE if self.is_announced else Action.NOTHING

    def _escalation(self, signs: Signs) -> Action:
        was_calm = self.can_escalate
        if signs.is_big_news and signs.is_alarm:
            self.n_calm = 0
            self.is_escalated |= was_calm
            return Action.ESCALATE if was_calm else Action.NOTHING
        self.n_calm += 1
        if self.is_escalated and self.n_calm >= tuning.CALM_ROWS:
            self.is_escalated = False
            return Action.END_ESCALATION
        return Action.NOTHING

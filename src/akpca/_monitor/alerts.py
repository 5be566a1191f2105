"""Which alarms are alerted, and when. The policy sees a few flags for each row, and no numbers."""

from dataclasses import dataclass
from enum import Flag, auto
from typing import NamedTuple

from akpca._base.constraints import Count
from akpca._monitor import tuning


class Signs(NamedTuple):
    """What the detectors say of one row."""

    is_alarm: bool
    is_novel: bool = False  # it is unlike the latest rows, normal or not
    is_very_novel: bool = False
    is_known_fault: bool = False  # the open alarm is like one that was marked as a fault


class Action(Flag):
    NOTHING = 0
    ALERT = auto()
    ESCALATE = auto()
    END_ESCALATION = auto()
    END_ALARM = auto()
    ACCEPT = auto()


@dataclass
class AlertPolicy:
    """For one alarm event. The next one gets a new policy."""

    n_alarms: Count = 0  # rows in alarm
    n_quiet: Count = 0  # rows since the last of them
    n_calm: Count = 0  # rows since the alert, or since the last very novel row after it
    is_alerted: bool = False
    is_escalated: bool = False

    @property
    def can_escalate(self) -> bool:
        return self.is_alerted and self.n_calm >= tuning.CALM_ROWS

    def decide(self, signs: Signs, rebaseline_after: float) -> Action:
        if not signs.is_alarm and not self.n_alarms:
            return Action.NOTHING
        self.n_alarms += signs.is_alarm
        self.n_quiet = 0 if signs.is_alarm else self.n_quiet + 1
        if self.n_quiet >= tuning.QUIET_ROWS:
            return Action.END_ALARM
        action = self._decide_escalation(signs) if self.is_alerted else self._decide_alert(signs)
        if self.n_alarms >= rebaseline_after and not signs.is_known_fault:
            action |= Action.ACCEPT
        return action

    def _decide_alert(self, signs: Signs) -> Action:
        is_lasting = self.n_alarms >= tuning.LASTING_ALARMS
        self.is_alerted = signs.is_alarm and (signs.is_novel or signs.is_known_fault or is_lasting)
        return Action.ALERT if self.is_alerted else Action.NOTHING

    def _decide_escalation(self, signs: Signs) -> Action:
        was_calm = self.can_escalate
        if signs.is_very_novel and signs.is_alarm:
            self.n_calm = 0
            self.is_escalated |= was_calm
            return Action.ESCALATE if was_calm else Action.NOTHING
        self.n_calm += 1
        if self.is_escalated and self.n_calm >= tuning.CALM_ROWS:
            self.is_escalated = False
            return Action.END_ESCALATION
        return Action.NOTHING

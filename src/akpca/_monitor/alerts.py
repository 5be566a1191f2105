"""Which alarms are alerted, when, and how severely. It knows nothing of any detector."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Self

from akpca._base.constraints import Count
from akpca._base.time import HOUR
from akpca._monitor import tuning
from akpca._monitor.events import Severity, Trend

_LONG = 10**6  # rows, which is longer than any that is compared
_GROSS_ROWS = 5  # one spike is not severe
# The earlier size is a mean over so many rows or, for slow wear, this share of a longer alarm.
_TREND_ROWS, _TREND_SHARE = 300, 1 / 3


class Signs(NamedTuple):
    """What the detectors say of a row in alarm."""

    size: float  # its index before smoothing
    is_novel: bool = False  # to the memory, or at this time of day or week
    has_step: bool = False  # a sensor has just stepped
    is_known_fault: bool = False  # the alarm is like one that was marked as a fault
    is_repeat: bool = False  # it is like one that was alerted just before
    is_expected: bool = False  # it follows a start, or comes at this time anyway
    n_lasting: int = tuning.LASTING_ALARMS  # rows, after which an alarm has lasted at this plant


def lasting_rows(step: int) -> int:
    """From the usual nanoseconds between rows, or 0. Where rows are slow, the hours decide."""
    n_rows = math.ceil(tuning.LASTING_HOURS * HOUR / step) if step else tuning.LASTING_ALARMS
    return min(max(n_rows, tuning.LARGE_ALARMS), tuning.LASTING_ALARMS)


class Action(Enum):
    NOTHING = auto()
    ALERT = auto()
    ESCALATE = auto()  # for something new
    WORSEN = auto()  # an escalation for more of the same
    END_ESCALATION = auto()
    END_ALARM = auto()


@dataclass
class AlertPolicy:
    """For one alarm event. A recurring fault is one event, of several bursts."""

    n_calm: Count = _LONG  # rows since the last novel one in alarm, in this event or before
    n_since_step: Count = _LONG  # or since the last alert
    n_alarms: Count = 0  # rows in alarm
    n_unexpected: Count = 0  # among those
    n_large: Count = 0  # among those
    n_quiet: Count = 0  # rows since the last in alarm
    n_in_burst: Count = 0  # rows in alarm since the last quiet stretch
    n_bursts: Count = 0  # that were repeats
    n_since_repeat: Count = _LONG
    n_since_alert: Count = 0
    # Logarithms of the size: a recent mean, a longer one, and the one that was alerted.
    size: float = 0.0
    earlier_size: float = 0.0
    alerted_size: float = 0.0
    is_alerted: bool = False
    is_escalated: bool = False
    has_worsened: bool = False

    def for_next_event(self) -> Self:
        return type(self)(self.n_calm, self.n_since_step)

    @property
    def starts_burst(self) -> bool:
        """Whether an alarm in the next row would."""
        return not self.n_alarms or self.n_quiet >= tuning.QUIET_ROWS

    @property
    def has_steps_due(self) -> bool:
        """Whether steps came too soon after an alert to be alerted, and the next row is not."""
        has_calmed = self.n_since_alert > self.n_since_step == tuning.STEP_CALM_ROWS
        return has_calmed and self.is_alerted and not self.n_bursts

    @property
    def severity(self) -> Severity:
        size, is_lasting = math.exp(self.size), self.n_unexpected >= tuning.LASTING_ALARMS
        if size >= tuning.GROSS_SIZE and self.n_large >= _GROSS_ROWS:
            return "high"
        if size >= tuning.SEVERE_SIZE and (is_lasting or self.has_worsened):
            return "high"
        if size >= tuning.LARGE_SIZE or self.has_worsened:
            return "medium"
        return "medium" if is_lasting and size >= tuning.LARGE_SIZE / 2 else "low"

    @property
    def trend(self) -> Trend:
        change = self.size - self.earlier_size
        if abs(change) < math.log(tuning.TRENDING):
            return "steady"
        return "rising" if change > 0 else "falling"

    def pass_quiet_row(self) -> Action:
        self._count_row()
        if not self.n_alarms:
            return Action.NOTHING
        self.n_quiet += 1
        if self.n_quiet >= tuning.QUIET_ROWS and self.n_since_repeat >= tuning.RECURRENCE_ROWS:
            return Action.END_ALARM
        return self._calm_down()

    def decide(self, signs: Signs) -> Action:
        """For a row in alarm."""
        self._count_row()
        if signs.size <= 1 and 2 * self.n_unexpected < self.n_alarms:
            signs = signs._replace(is_expected=True)  # the index is fading from an expected alarm
        self._measure(signs)
        is_new = self._is_new(signs)
        if signs.is_expected and not signs.is_known_fault:
            return self._calm_down()
        if not self.is_alerted:
            is_due = is_new or signs.is_known_fault or self._has_lasted(signs.n_lasting)
            return self._alert(Action.ALERT) if is_due else Action.NOTHING
        if is_new:
            return self._alert(Action.ESCALATE)
        if self.n_since_alert <= tuning.WORSENING_ROWS:
            is_young = self.n_alarms <= tuning.SIZE_ROWS  # so its first spike still weighs much
            self.alerted_size = self.size if is_young else max(self.alerted_size, self.size)
        elif self.size > self.alerted_size + math.log(tuning.WORSENING):
            self.has_worsened = True
            return self._alert(Action.WORSEN)
        return self._calm_down()

    def _count_row(self) -> None:
        self.n_calm += 1
        self.n_since_step += 1
        self.n_since_repeat += 1
        self.n_since_alert += 1

    def _measure(self, signs: Signs) -> None:
        self.n_in_burst = 1 if self.starts_burst else self.n_in_burst + 1
        if signs.is_repeat:
            self.n_bursts += self.n_since_repeat >= self.n_in_burst
            self.n_since_repeat = 0
        self.n_alarms, self.n_quiet = self.n_alarms + 1, 0
        self.n_unexpected += not signs.is_expected
        self.n_large += not signs.is_expected and signs.size >= tuning.LARGE_SIZE
        size = math.log(max(signs.size, 1 / tuning.LARGE_SIZE))
        self.size += (size - self.size) / min(self.n_alarms, tuning.SIZE_ROWS)
        n_earlier = max(min(self.n_alarms, _TREND_ROWS), _TREND_SHARE * self.n_alarms)
        self.earlier_size += (size - self.earlier_size) / n_earlier

    def _is_new(self, signs: Signs) -> bool:
        """Novel rows that follow each other closely are one piece of news, and so are steps."""
        is_new = signs.is_novel and self.n_calm > tuning.CALM_ROWS
        if signs.has_step and not self.n_bursts:
            is_new |= self.n_since_step > tuning.STEP_CALM_ROWS
        if signs.is_novel or signs.has_step:
            self.n_calm = 0
        if signs.has_step:
            self.n_since_step = 0
        return is_new

    def _has_lasted(self, n_lasting: int) -> bool:
        """A fault that was alerted just before is alerted again only once it is seen to recur."""
        if self.n_unexpected >= n_lasting:
            return True
        return (
            self.n_bursts >= tuning.RECURRENCES
            if self.n_bursts
            else self.n_large >= tuning.LARGE_ALARMS
        )

    def _alert(self, action: Action) -> Action:
        self.is_alerted, self.is_escalated = True, action is not Action.ALERT
        self.n_since_alert = self.n_since_step = 0
        self.alerted_size = (
            self.size if action is Action.ALERT else max(self.alerted_size, self.size)
        )
        return action

    def _calm_down(self) -> Action:
        if self.is_escalated and min(self.n_calm, self.n_since_alert) >= tuning.CALM_ROWS:
            self.is_escalated = False
            return Action.END_ESCALATION
        return Action.NOTHING

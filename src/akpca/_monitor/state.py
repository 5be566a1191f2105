"""All that a monitor knows of the monitored columns. `tracking` and `marks` change it."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Self

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.constraints import NOT_NEGATIVE, Count, Mark, require
from akpca._monitor import tuning
from akpca._monitor.alerts import AlertPolicy
from akpca._monitor.copies import shallow_copy
from akpca._monitor.delay import GappyRows, LearningDelay
from akpca._monitor.detectors.calendar import Calendar
from akpca._monitor.detectors.drift import DriftChart
from akpca._monitor.detectors.memory import Memory
from akpca._monitor.detectors.modes import Origin
from akpca._monitor.detectors.reference import ReferenceModel
from akpca._monitor.detectors.steps import StepChart
from akpca._monitor.episodes import EventMemory
from akpca._monitor.event_log import EventLog
from akpca._monitor.events import Event
from akpca._monitor.intake.clock import Clock
from akpca._monitor.intake.stream import Intake
from akpca._monitor.rows import find_gross_outliers

_RECENT_ROWS = tuning.MAX_SUPPORT // 2


class Averages(NamedTuple):
    """The moving averages of the reference model's indices, with its window and without."""

    kernel: Annotated[float, NOT_NEGATIVE]
    forecast: Annotated[float, NOT_NEGATIVE]
    fixed_kernel: Annotated[float, NOT_NEGATIVE]
    fixed_forecast: Annotated[float, NOT_NEGATIVE]

    @classmethod
    def typical(cls, reference: ReferenceModel) -> Self:
        kernel, forecast = min(1 / reference.trained.limit, 1.0), min(1 / reference.limit, 1.0)
        return cls(kernel, forecast, kernel, forecast)


class LastAlerted(NamedTuple):
    """The last alarm that was alerted, by which its return is known."""

    end: Count
    profile: Annotated[Floats, "variables"]


@dataclass(eq=False)
class MonitorState:
    n_variables: Annotated[int, "variables"]
    width: Annotated[int, "width"]  # of a row with its lags
    intake: Intake
    reference: ReferenceModel
    memory: Annotated[Memory, Mark.REMADE]
    step_chart: StepChart
    drift_chart: DriftChart
    log: EventLog
    averages: Averages
    profile: Annotated[Floats, "variables"]  # of the open alarm's latest rows
    last_shifts: Annotated[Floats, "variables"]  # what the inputs added to the last scored row
    index: Annotated[float, NOT_NEGATIVE] = 0.0  # of the last scored row
    clock: Clock = field(default_factory=Clock)
    calendar: Calendar | None = None
    n_strays: Count = 0  # the latest rows, in which a value belonged to another time
    last_alerted: LastAlerted | None = None
    policy: AlertPolicy = field(default_factory=AlertPolicy)
    delay: LearningDelay = field(default_factory=LearningDelay)
    episodes: EventMemory = field(default_factory=EventMemory)
    recent: GappyRows = field(default_factory=list)  # scored rows only
    recent_numbers: list[Count] = field(default_factory=list)
    n_rows: Count = 0
    accepted_at: Count = 0  # the first row after the last re-baseline
    alarmed_until: Count = 0  # the first row after the last one in alarm
    is_known_fault: bool = False
    is_frozen: bool = False

    def __post_init__(self) -> None:
        self.memory = self.memory or self._recall_training()

    @property
    def last_row(self) -> int:
        return self.n_rows - 1

    def copy(self) -> Self:
        """One that can change without changing this one."""
        state = shallow_copy(self)
        state.log, state.delay = self.log.copy(), self.delay.copy()
        state.policy, state.step_chart = shallow_copy(self.policy), shallow_copy(self.step_chart)
        state.memory = shallow_copy(self.memory)
        state.calendar = self.calendar and shallow_copy(self.calendar)
        state.recent, state.recent_numbers = list(self.recent), list(self.recent_numbers)
        return state

    def _recall_training(self) -> Memory:
        """From the sample of the training rows that the T²/SPE chart holds, and the modes."""
        chart, units = self.reference.trained, self.reference.modes.units
        values = units.group(chart.restore(chart.subspace.support)[:, : self.n_variables])
        memory, _ = Memory.train(units, values, np.arange(values.shape[1]))
        for mode in self.reference.modes.accepted:
            accepted = units.group(mode.rows[:, : self.n_variables])
            memory.accept(units, accepted, self.n_rows, self.n_rows)
        return memory

    def keep_last_row(self, row: Floats) -> None:
        self.recent.append(row)
        self.recent_numbers.append(self.n_rows - 1)
        if len(self.recent) > _RECENT_ROWS:
            del self.recent[0], self.recent_numbers[0]

    def rows_between(self, start: int, stop: int) -> Floats:
        """The scored ones, as far as they are still kept."""
        span = slice(*(bisect_left(self.recent_numbers, row) for row in (start, stop)))
        return np.array(self.recent[span]).reshape(-1, self.width)

    def remember(self, event: Event, start: int) -> None:
        """Keep the rows from `start` to the event's end, so that it can be marked later."""
        rows = self.rows_between(start, event.end + 1)
        if len(rows):
            self.episodes = self.episodes.with_episode(event, rows, self.reference.modes)

    def end_escalation(self) -> None:
        if run := self.log.escalation:
            self.remember(run.event, run.event.start)
            self.log.end_escalation(self.last_row)

    def end_alarm(self) -> None:
        self.end_escalation()
        if run := self.log.alarm:
            self.remember(run.event, run.event.start)
            self.log.end_alarm(self.last_row)
            if self.policy.is_alerted:
                self.last_alerted = LastAlerted(run.event.end, self.profile)
        self.policy = self.policy.for_next_event()
        self.profile, self.is_known_fault = 0 * self.profile, False

    def rebaseline(self, origin: Origin) -> None:
        """Take the rows of the open alarm as normal or, without one, the latest rows."""
        alarm = self.log.alarm and self.log.alarm.event
        start = alarm.start if alarm else self.accepted_at
        rows = self.rows_between(start, self.n_rows)
        if not len(rows):
            raise ValueError(
                "No row has been scored since the last calibration, so there is nothing to take "
                "as normal. Track rows of the new operating point first, or call fit."
            )
        self.end_alarm()
        event = self.log.new_event("rebaseline", self.last_row, self.index)
        self.log.record(event, self.last_row)
        self.remember(event, start)
        lags = self.reference.recipe.lags  # the first rows' lags are from before the change
        events = (*self.log.ids_within(alarm), event.id) if alarm else (event.id,)
        self.accept(rows[lags:] if len(rows) > lags else rows, events, origin, start)
        self.delay, self.averages = LearningDelay(), Averages.typical(self.reference)
        self.step_chart = StepChart.start(self.step_chart.records)
        self.accepted_at, self.is_frozen = self.n_rows, False

    def accept(self, rows: Floats, events: tuple[int, ...], origin: Origin, start: int) -> None:
        """The memory takes all that it has seen since the row `start` as usual too."""
        rows = np.where(find_gross_outliers(rows), np.nan, rows)
        self.reference = self.reference.accept(rows, events, origin)
        units, mode = self.reference.modes.units, self.reference.modes.accepted[-1]
        self.memory.accept(units, units.group(mode.rows[:, : self.n_variables]), start, self.n_rows)
        self.last_alerted = None

    def check(self) -> None:
        lags, n_variables = self.reference.recipe.lags, len(self.log.names)
        is_shaped = len(self.intake.last_rows) == lags and self.n_variables == n_variables
        require(is_shaped and self.width == (lags + 1) * n_variables, "the lags should agree")
        require(len(self.recent) == len(self.recent_numbers), "each recent row needs its number")
        shapes = {
            self.reference.window.shape[::2],
            self.drift_chart.average.shape,
        }
        require(shapes == {self.reference.modes.training.mean.shape}, "the groups should agree")
        n_groups, n_members = self.reference.modes.units.groups.shape
        shape = n_groups, n_members, n_members
        require(self.memory.whitening.shape == shape, "the memory's groups should agree")
        require(
            self.calendar is None or self.calendar.waiting.shape[1] == n_variables + 1,
            "the calendar should cover every variable",
        )

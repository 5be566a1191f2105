"""The monitor's public face: settings, columns, names and messages."""

import warnings
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from akpca._base.arrays import Floats, Indices, spans, tile_rows
from akpca._base.limits import MAX_LAGS
from akpca._base.time import SECOND, Length
from akpca._core.kernels import KernelFunction
from akpca._estimators import settings
from akpca._estimators.frames import like, outline_of, times_of, training_batch
from akpca._estimators.inputs import column_labels
from akpca._estimators.model import Model
from akpca._monitor import feed, tuning
from akpca._monitor.detectors.calendar import PERIODS
from akpca._monitor.events import Event
from akpca._monitor.explain import expected_values, find_contributions
from akpca._monitor.marks import mark_fault, mark_normal
from akpca._monitor.result import FrameResult, MonitorResult
from akpca._monitor.state import MonitorState
from akpca._monitor.training.fit import Learned

FROZEN_WARNING = "A lasting alarm stopped the learning"


class KernelPCAMonitor(Model):
    """A fault monitor that calibrates itself on normal rows and follows slow, harmless drift.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The share of normal rows that may alarm.
    rebaseline_after : int, optional
        Take the new state as normal too, once an event has this many rows in alarm. That ends the
        alarm of a harmless step, but also of a lasting fault that nobody has marked as one.
    learn : bool, default=True
        False holds the model still.
    settle : int, str or timedelta, optional
        For how long after a start or a pause an alarm is alerted only at 1,000 times the limit, or
        if it resembles a marked fault: rows, or a time such as "30min". By default, 1.5 times as
        long as most starts in training took.
    dead_after : int, str or timedelta, optional
        After how long a silent or frozen sensor is alerted. By default that follows from its rests
        in training. The settings up to here can change after `fit`.
    inputs : list of str or int, optional
        The names or positions of columns that drive the process, such as set points, load or
        weather. The sensors are judged given these, and an input is never named as a symptom.
    cycles : "auto", None or list of {"day", "week"}, default="auto"
        For which periods it learns what is usual at each time. "auto" is both, if the rows have
        dates.
    lags : int, optional
        From how many earlier rows each is forecast. By default 2, or 0 for independent rows.
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine"} or callable, default="rbf"
        Of the T²/SPE chart, as are the next two settings and `standardize`. Changing one of them,
        or giving a count of components, lets that chart raise alarms on any data. By default it
        does so only if normal rows lie on a curve or in clusters.
    gamma : float or "median", optional
        The kernel's inverse squared width, for standardised rows with their lags. By default the
        kernel reads no lags, and is wide unless normal rows lie on a curve or in clusters.
    n_components : int or float, default=0.96
        A count, or a share of the variance. A share gives at most 128, and at most a quarter of
        the rows.
    window : int, optional
        How many of the latest normal rows are learned besides the training rows; by default as
        many as `fit` got, which uses no more than this. Past 1,000, an even sample is held.
        A shorter one follows faster drift.
    standardize : bool, default=True
        Give each variable unit variance.
    smoothing : float, default=0.12
        The weight of the newest row in the index. 1 turns smoothing off. A larger one catches
        shorter faults, and a smaller one fainter faults.
    limit : float, optional
        As a multiple of a normal row's mean index. It overrides `false_alarm_rate`.

    Attributes
    ----------
    lags_, gamma_, n_components_, window_, limit_
        What is in use, set by hand or chosen.
    settings_ : dict
        The same and the other settings, for display.
    events_ : list of Event
        The last 10,000 events, in the order in which they ended, with the ongoing ones last.
        Those with an `announced_at` were alerted: they are worth a person's time.
    training_report_ : str
        In plain words: whether the training rows are enough, and how many false alerts to expect.
    set_aside_ : ndarray of int
        The numbers of the training rows that were not taken as normal.
    frozen_ : bool
        Whether a lasting alarm has stopped the learning.
    n_samples_seen_ : int
        Rows monitored since `fit`.
    variables_ : list of str
        The names of all columns: x0, x1, ... for an array.
    left_out_ : list of str
        Those that were mostly empty in training, or only count up, and are ignored.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np
    >>> from akpca import KernelPCAMonitor
    >>> X = np.random.default_rng(0).normal(size=(360, 4))
    >>> X[340:, 2] += 10
    >>> monitor = KernelPCAMonitor().fit(X[:300])
    >>> int(monitor.track(X[300:]).alarm.sum())
    20
    >>> event = monitor.events_[-1]
    >>> event.announced_at, event.variables[0], round(event.actual[0] - event.expected[0])
    (40, 'x2', 11)
    """

    _accepts_gaps = True
    _adjustable = ("false_alarm_rate", "rebaseline_after", "learn", "settle", "dead_after")
    _learned_type = Learned
    _if_unfitted = "The monitor has no limit yet. Call fit with rows of normal operation first."

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        rebaseline_after: int | None = None,
        *,
        learn: bool = True,
        settle: int | str | timedelta | None = None,
        dead_after: int | str | timedelta | None = None,
        inputs: Sequence[str | int] | None = None,
        cycles: str | Sequence[str] | None = "auto",
        lags: int | None = None,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = None,
        n_components: int | float = 0.96,
        window: int | None = None,
        standardize: bool = True,
        smoothing: float = 0.12,
        limit: float | None = None,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.rebaseline_after = rebaseline_after
        self.learn = learn
        self.settle = settle
        self.dead_after = dead_after
        self.inputs = inputs
        self.cycles = cycles
        self.lags = lags
        self.kernel = kernel
        self.gamma = gamma
        self.n_components = n_components
        self.window = window
        self.standardize = standardize
        self.smoothing = smoothing
        self.limit = limit

    def fit(self, X: ArrayLike, y: Any = None, *, variables: Sequence[str] | None = None) -> Self:
        """Start afresh, and calibrate on rows of normal operation, oldest first. NaN is a gap.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        variables : list of str, optional
            Names for the columns of a plain array, which events then use.
        """
        return self._train(X, variables, keeps_history=False)

    def retrain(self, X: ArrayLike, *, variables: Sequence[str] | None = None) -> Self:
        """Calibrate a new model, and keep the events, their ids and the marks.

        Sensors may have been added or lost, and are matched by name. Any setting may have been
        changed. Open events end, and rows go on being counted.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Rows of normal operation, oldest first.
        variables : list of str, optional
            As for `fit`. A plain array of the old width keeps the old names.
        """
        names = self.variables_
        is_same = column_labels(X) is None and np.shape(X)[1:] == (len(names),)
        return self._train(
            X, names if variables is None and is_same else variables, keeps_history=True
        )

    def _train(self, X: ArrayLike, variables: Sequence[str] | None, *, keeps_history: bool) -> Self:
        rows, given = self._first_rows(X, min_rows=0)
        names = given.labels or [f"x{i}" for i in range(rows.shape[1])]
        if variables is not None:
            is_valid = not isinstance(variables, str) and len(variables) == len(names)
            settings.require(is_valid, "variables", variables, f"a list of {len(names)} names")
            names = [str(name) for name in variables]
        feed.check_size(self, *rows.shape)
        first = feed.first_used_row(self, len(rows))
        batch = training_batch(X, rows, names, given.labels is not None, first)
        learned, notes = feed.learn_normal(self, batch)
        for note in notes:
            warnings.warn(note.worded(), stacklevel=3)
        feed.adopt(self, given, learned, batch, keeps_history=keeps_history)
        return self

    def track(self, X: ArrayLike) -> MonitorResult:
        """Score the next rows, raise alarms, and learn what is safe to learn. NaN is a gap.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            A frame's datetime column or time index gives the events their times.

        Returns
        -------
        MonitorResult
            Arrays with an entry for each row: `index` (1 is the limit), `alarm`, `t2`, `spe`,
            `drift`, `learned`, `missing`, `scored`, `frozen` and `scores`.
        """
        rows = self._rows(X)
        was_frozen = self.frozen_
        result = feed.advance_checked(self, rows, times_of(X))
        if self.rebaseline_after is None and np.count_nonzero(result.frozen):
            self._warn_if_newly_frozen(result.frozen, was_frozen)
        outline = outline_of(X)
        return result if outline is None else FrameResult(**vars(result), _outline=outline)

    def contributions(self, X: ArrayLike) -> Floats:
        """How far each row's unsmoothed index drops when one variable is put right.

        It learns nothing. Lags come from `X` itself, so pass consecutive rows. A row so far out
        that no single variable helps gets its standardised deviations instead, with a warning.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            Zero for a value that is missing or left out.
        """
        rows, state, columns = self._rows(X), feed.copy_state(self), self._learned.columns
        values, contributions, n_saturated = columns.of(rows), np.zeros(rows.shape), 0
        values = state.intake.prepare_apart(values).values
        for span in spans(len(rows), tile_rows(state.width)):
            positions = np.arange(span.start, span.stop)
            scores = state.reference.score(state.intake.lag_apart(values, positions))
            for i, row in enumerate(positions):
                found = find_contributions(state.reference, scores, i, ~np.isnan(values[row]))
                contributions[row, columns.kept] = found.values
                n_saturated += found.is_saturated
        if n_saturated:
            warnings.warn(
                f"{n_saturated} of {len(rows)} rows are so far from normal that no single variable "
                "lowers their index. Their contributions are standardised deviations instead.",
                stacklevel=2,
            )
        return contributions

    def expected(self, X: ArrayLike) -> Any:
        """What each sensor should read, given the others. It learns nothing.

        Lags come from `X` itself, so pass consecutive rows. A gap gets its expected value too.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray or data frame of shape (n_rows, n_features)
            Like `X`. A column that is left out is returned as it came.
        """
        rows, state, columns = self._rows(X), self._state, self._learned.columns
        values, shifts = state.intake.prepare_apart(columns.of(rows))
        result = np.array(rows, dtype=np.float64)
        for span in spans(len(rows), tile_rows(state.width)):
            lagged = state.intake.lag_apart(values, np.arange(span.start, span.stop))
            should = expected_values(state.reference, state.reference.complete(lagged))
            result[span, columns.kept] = state.intake.angles.wrap(should + shifts[span])
        return like(X, result)

    def mark(self, id: int, verdict: Literal["normal", "fault"]) -> Self:
        """Say what an event was.

        Parameters
        ----------
        id : int
            The event's.
        verdict : {"normal", "fault"}
            "normal" accepts its state from now on, besides all earlier ones. A "fault" is never
            accepted by `rebaseline_after`, or is taken back if it was, and is alerted whenever
            it returns. For a sensor event, "normal" allows such rests.

        Notes
        -----
        The last 200 alerted events can be marked (fewer past 50 sensors), and the last 16
        accepted states taken back.
        """
        self._check_ready()
        is_known = isinstance(verdict, str) and verdict in ("normal", "fault")
        settings.require(is_known, "verdict", verdict, "'normal' or 'fault'")
        event = next((event for event in self.events_ if event.id == id), None)
        if event is None:
            raise ValueError(f"No event has the id {id!r}. Take one from events_.")
        state = feed.copy_state(self)
        state.log.note_mark(event, verdict, state.last_row)
        if verdict == "normal":
            mark_normal(state, event)
        else:
            mark_fault(state, event)
        feed.keep_state(self, state)
        return self

    def rebaseline(self) -> Self:
        """Take the present state as normal: the ongoing alarm's rows, or else the latest 500."""
        state = feed.copy_state(self)
        state.rebaseline("person")
        feed.keep_state(self, state)
        return self

    @property
    def events_(self) -> list[Event]:
        return self._state.log.events

    @property
    def training_report_(self) -> str:
        return (
            "\n".join(self._fitted.report)
            or "This monitor's file is too old to say. Retrain it to get a report."
        )

    @property
    def frozen_(self) -> bool:
        return self._state.is_frozen

    @property
    def n_samples_seen_(self) -> int:
        return self._state.n_rows

    @property
    def lags_(self) -> int:
        return self._state.reference.recipe.lags

    @property
    def window_(self) -> int:
        return self._state.reference.recipe.window

    @property
    def gamma_(self) -> float:
        return self._state.reference.trained.subspace.kernel.gamma

    @property
    def n_components_(self) -> int:
        return len(self._state.reference.trained.subspace.variances)

    @property
    def limit_(self) -> float:
        return self._state.reference.at_rate(self.false_alarm_rate).limit

    @property
    def settings_(self) -> dict[str, Any]:
        chosen = ("lags", "gamma", "n_components", "window", "limit")
        given = {name: getattr(self, name) for name in self._get_param_names()}
        return given | {name: getattr(self, f"{name}_") for name in chosen}

    @property
    def variables_(self) -> list[str]:
        return self._fitted.columns.schema.names

    @property
    def left_out_(self) -> list[str]:
        return self._fitted.columns.left_out

    @property
    def set_aside_(self) -> Indices:
        return self._fitted.set_aside.copy()

    @property
    def _state(self) -> MonitorState:
        return self._fitted.state

    def _warn_if_newly_frozen(self, frozen: np.ndarray, was_frozen: bool) -> None:
        onsets = np.flatnonzero(frozen & ~np.append(was_frozen, frozen[:-1]))
        if len(onsets):
            warnings.warn(
                f"{FROZEN_WARNING} at row {self.n_samples_seen_ - len(frozen) + onsets[0]}: "
                "the model learns nothing until the alarm ends. "
                "If the change is harmless, call rebaseline() or set rebaseline_after.",
                stacklevel=3,
            )

    def _check_settings(self) -> None:
        settings.check_share("false_alarm_rate", self.false_alarm_rate)
        settings.check_switch("learn", self.learn)
        settings.check_switch("standardize", self.standardize)
        settings.check_kernel(self.kernel, self.gamma)
        settings.count_or_share(self.n_components)
        if self.rebaseline_after is not None:
            settings.check_count("rebaseline_after", self.rebaseline_after, 1)
        if self.lags is not None:
            settings.check_count("lags", self.lags, 0, MAX_LAGS)
        if self.window is not None:
            settings.check_count("window", self.window, tuning.MIN_ROWS)
        _check_length("settle", self.settle, least=0)
        _check_length("dead_after", self.dead_after, least=1)
        valid = _is_list_of(
            self.inputs, lambda each: isinstance(each, str) or settings.is_count(each, 0)
        )
        settings.require(valid, "inputs", self.inputs, "a list of names or positions, or None")
        valid = _is_list_of(self.cycles, lambda each: each in PERIODS) or (
            isinstance(self.cycles, str) and self.cycles == "auto"
        )
        settings.require(
            valid, "cycles", self.cycles, "'auto', None, or a list of 'day' and 'week'"
        )
        valid = settings.is_number(self.smoothing) and 0 < self.smoothing <= 1
        settings.require(valid, "smoothing", self.smoothing, "above 0 and at most 1")
        valid = self.limit is None or (settings.is_number(self.limit) and self.limit >= 1e-6)
        settings.require(valid, "limit", self.limit, "a positive number, or None")


def _is_list_of(value: Any, is_valid: Callable[[Any], bool]) -> bool:
    return value is None or (isinstance(value, list | tuple) and all(map(is_valid, value)))


def _check_length(name: str, value: Any, least: int) -> None:
    if isinstance(value, str | timedelta):
        length = Length.parse(value, name)
        is_valid = (length.n_rows or length.seconds * SECOND) >= least
    else:
        is_valid = value is None or settings.is_count(value, least)
    settings.require(is_valid, name, value, "a number of rows, a time such as '30min', or None")

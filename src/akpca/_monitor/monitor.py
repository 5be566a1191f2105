"""The monitor's public face: settings, columns, names and messages."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from akpca._base.arrays import Floats, Indices, spans, tile_rows
from akpca._base.constraints import Within, require
from akpca._base.limits import MAX_LAGS, check_lagged_width
from akpca._base.threads import one_blas_thread
from akpca._core.kernels import KernelFunction
from akpca._estimators import settings
from akpca._estimators.frames import Recording, like, outline_of, times_of
from akpca._estimators.model import Model, adopt
from akpca._monitor import tuning
from akpca._monitor.angles import Angles
from akpca._monitor.blame import blame, expected
from akpca._monitor.calibration import calibrate, check_enough
from akpca._monitor.columns import Columns
from akpca._monitor.events import Event, EventLog
from akpca._monitor.health import Health
from akpca._monitor.intake import Intake
from akpca._monitor.learner import Learner
from akpca._monitor.ledger import Ledger
from akpca._monitor.marks import mark_fault, mark_normal
from akpca._monitor.normal import Normal
from akpca._monitor.recipe import Recipe
from akpca._monitor.result import FrameResult, MonitorResult
from akpca._monitor.rows import DEFAULT_LAGS, Scales, choose_lags
from akpca._monitor.screening import obviously_dirty
from akpca._monitor.timeline import Stretch
from akpca._monitor.upgrade import PlaceOnly
from akpca._monitor.watch import Settings, Watch

FROZEN_WARNING = "A lasting alarm froze the model"


@dataclass(eq=False)
class _Learned:
    columns: Columns
    set_aside: Annotated[Indices, "rows set aside", Within(0)]
    place_width: Annotated[int, "features"]
    watch: Watch | PlaceOnly
    training: Stretch | None  # unknown in a file of format 1
    ledger: Ledger = field(default_factory=Ledger)

    def __post_init__(self) -> None:
        if isinstance(self.watch, PlaceOnly):
            self.watch = self.watch.completed()

    def check(self) -> None:
        require(self.columns.monitored == self.watch.log.names, "the variables should agree")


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
        False holds the model still. These three settings can change after `fit`.
    lags : int, optional
        From how many earlier rows each is forecast. By default 2, or 0 for independent rows.
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine"} or callable, default="rbf"
        Of the place chart, as are the next two settings and `standardize`. Changing one of them,
        or giving a count of components, takes the wide margin off that chart's limit: it then
        alarms more.
    gamma : float or "median", optional
        For standardised rows with their lags. By default the kernel reads no lags, and is wide
        unless the midpoints between training rows look abnormal to a narrow one.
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
        Those with an `announced_at` are worth a person's time.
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
    _adjustable = ("false_alarm_rate", "rebaseline_after", "learn")
    _learned_type = _Learned
    _if_unfitted = "The monitor has no limit yet. Call fit with rows of normal operation first."

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        rebaseline_after: int | None = None,
        *,
        learn: bool = True,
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
        rows, given = self._first_rows(X, min_rows=0)
        names = given.labels or [f"x{i}" for i in range(rows.shape[1])]
        if variables is not None:
            is_valid = not isinstance(variables, str) and len(variables) == len(names)
            settings.require(is_valid, "variables", variables, f"a list of {len(names)} names")
            names = [str(name) for name in variables]
        check_enough(len(rows))
        check_lagged_width(rows.shape[1], self.lags or 0)
        n_used = self.window + (self.lags or DEFAULT_LAGS) if self.window else len(rows)
        first, rows = max(len(rows) - n_used, 0), rows[-n_used:]
        columns = Columns.for_training(rows, list(names))
        values = columns.of(rows)
        is_angle = X.is_angle if isinstance(X, Recording) else np.zeros(len(names), bool)
        angles = Angles.for_training(values, is_angle[columns.kept])
        is_dirty, is_wild = obviously_dirty(angles.unwound(values, angles.known))
        values[is_wild], values[is_dirty] = np.nan, np.nan
        lags = choose_lags(values) if self.lags is None else int(self.lags)
        check_lagged_width(values.shape[1], lags)
        recipe = self._recipe(lags, int(self.window or len(rows)))
        with one_blas_thread():
            place, anchors, twin, is_stretch = calibrate(values, angles, recipe)

        clean = values[~(is_dirty | is_stretch)]
        health = Health.for_training(clean, Scales.of(clean).is_constant)
        # Monitored rows need not follow the training rows, so their first lags are gaps.
        intake = Intake(np.full((lags, values.shape[1]), np.nan), health, angles)
        normal = Normal(recipe, anchors, Learner.untaught(place, recipe.window), twin.rows[:, :0])
        watch = Watch.begun(intake, normal, twin, EventLog(columns.monitored))
        set_aside = first + np.flatnonzero(is_dirty | is_stretch)
        _warn_of_dirt(len(set_aside), is_wild, columns.monitored)
        if place.is_blind:
            warnings.warn(
                f"With gamma={place.subspace.kernel.gamma:.3g}, even a row far from all training "
                "rows raises no alarm in the place chart, and only the forecast is left. Lower "
                "gamma or the limit, or train on more rows.",
                stacklevel=2,
            )
        training = Stretch.of_last(len(rows), times_of(X))
        adopt(self, given, _Learned(columns, set_aside, len(place.centre), watch, training))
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
        watch, was_frozen = self._watch.copy(), self.frozen_
        result = MonitorResult.blank(len(rows), self.n_components_, watch.n_variables)
        watch.timeline = watch.timeline.after(times_of(X), len(rows))
        patience, n_timed = self.rebaseline_after or math.inf, watch.n_rows + len(rows)
        chosen = Settings(bool(self.learn), patience, self.limit_, n_timed)
        columns = self._learned.columns
        is_held = X.is_held if isinstance(X, Recording) else np.broadcast_to(False, rows.shape)
        with one_blas_thread():
            for span in spans(len(rows), tile_rows(rows.shape[1])):
                held = is_held[span].take(columns.kept, axis=1)
                watch.track(columns.of(rows[span]), held, result, span.start, chosen)
        self._adopt(watch)
        if self.rebaseline_after is None and result.frozen.any():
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
        rows, normal, columns = self._rows(X), self._watch.normal, self._learned.columns
        values, contributions, n_saturated = columns.of(rows), np.zeros(rows.shape), 0
        for span in spans(len(rows), tile_rows(self._watch.width)):
            positions = np.arange(span.start, span.stop)
            judged = normal.judge(self._watch.intake.alone(values, positions), self.limit_)
            for place, row in enumerate(positions):
                found = blame(normal, judged, place, ~np.isnan(values[row]))
                contributions[row, columns.kept] = found.contributions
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
        rows, watch, columns = self._rows(X), self._watch, self._learned.columns
        values, result = columns.of(rows), np.array(rows, dtype=np.float64)
        for span in spans(len(rows), tile_rows(watch.width)):
            lagged = watch.intake.alone(values, np.arange(span.start, span.stop))
            should = expected(watch.normal, watch.normal.completed(lagged))
            result[span, columns.kept] = watch.intake.angles.wound(should)
        return like(X, result)

    def mark(self, id: int, verdict: Literal["normal", "fault"]) -> Self:
        """Say what an event was.

        Parameters
        ----------
        id : int
            The event's.
        verdict : {"normal", "fault"}
            "normal" accepts its state from now on, besides all earlier ones. A "fault" is never
            accepted by `rebaseline_after`, or is taken back if it was, and is announced whenever
            it returns. For a sensor event, "normal" allows such rests.

        Notes
        -----
        The last 200 announced events can be marked (fewer past 50 sensors), and the last 16
        accepted states taken back.
        """
        self._check_ready()
        is_known = isinstance(verdict, str) and verdict in ("normal", "fault")
        settings.require(is_known, "verdict", verdict, "'normal' or 'fault'")
        event = next((event for event in self.events_ if event.id == id), None)
        if event is None:
            raise ValueError(f"No event has the id {id!r}. Take one from events_.")
        watch = self._watch.copy()
        if verdict == "normal":
            mark_normal(watch, event, self.limit_)
        else:
            mark_fault(watch, event)
        self._adopt(watch)
        return self

    def rebaseline(self) -> Self:
        """Take the present state as normal: the ongoing alarm's rows, or else the latest 500."""
        self._check_ready()
        watch = self._watch.copy()
        watch.rebaseline("person", self.limit_)
        self._adopt(watch)
        return self

    @property
    def events_(self) -> list[Event]:
        return self._watch.log.events

    @property
    def frozen_(self) -> bool:
        return self._watch.is_frozen

    @property
    def n_samples_seen_(self) -> int:
        return self._watch.n_rows

    @property
    def lags_(self) -> int:
        return self._watch.normal.recipe.lags

    @property
    def window_(self) -> int:
        return self._watch.normal.recipe.window

    @property
    def gamma_(self) -> float:
        return self._watch.normal.trained.subspace.kernel.gamma

    @property
    def n_components_(self) -> int:
        return len(self._watch.normal.trained.subspace.variances)

    @property
    def limit_(self) -> float:
        return self._watch.normal.limit(self.false_alarm_rate)

    @property
    def settings_(self) -> dict[str, Any]:
        chosen = ("lags", "gamma", "n_components", "window", "limit")
        given = {name: getattr(self, name) for name in self._get_param_names()}
        return given | {name: getattr(self, f"{name}_") for name in chosen}

    @property
    def variables_(self) -> list[str]:
        return list(self._fitted.columns.names)

    @property
    def left_out_(self) -> list[str]:
        return self._fitted.columns.left_out

    @property
    def set_aside_(self) -> Indices:
        return self._fitted.set_aside.copy()

    @property
    def _watch(self) -> Watch:
        return self._fitted.watch

    def _adopt(self, watch: Watch) -> None:
        watch.tell(watch.n_rows)
        watch.timeline.stamp(watch.log, self._watch.log, watch.n_rows)
        watch.timeline = watch.timeline.shortened()
        self._learned = replace(self._learned, watch=watch)

    def _recipe(self, lags: int, window: int) -> Recipe:
        return Recipe(
            float(self.false_alarm_rate),
            float(self.smoothing),
            lags,
            self.kernel,
            self.gamma,
            settings.count_or_share(self.n_components),
            bool(self.standardize),
            self.limit,
            window,
        )

    def _warn_if_newly_frozen(self, frozen: np.ndarray, was_frozen: bool) -> None:
        onsets = np.flatnonzero(frozen & ~np.append(was_frozen, frozen[:-1]))
        if len(onsets):
            warnings.warn(
                f"{FROZEN_WARNING} at row {self.n_samples_seen_ - len(frozen) + onsets[0]}: "
                "it learns nothing until the alarm ends. "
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
        valid = settings.is_number(self.smoothing) and 0 < self.smoothing <= 1
        settings.require(valid, "smoothing", self.smoothing, "above 0 and at most 1")
        valid = self.limit is None or (settings.is_number(self.limit) and self.limit >= 1e-6)
        settings.require(valid, "limit", self.limit, "a positive number, or None")


def _warn_of_dirt(n_set_aside: int, is_wild: np.ndarray, names: list[str]) -> None:
    parts = []
    if n_set_aside:
        parts.append(
            f"{n_set_aside:,} of {len(is_wild):,} training rows do not look like normal operation, "
            "and were set aside."
        )
    if is_wild.any():
        wild = ", ".join(names[i] for i in np.flatnonzero(is_wild.any(axis=0)))
        parts.append(
            "Training values far beyond the rest of their column count as missing: "
            f"{is_wild.sum()} in {wild}."
        )
    if parts:
        warnings.warn(" ".join(parts), stacklevel=3)

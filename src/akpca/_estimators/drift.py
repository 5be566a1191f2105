"""Whether new rows still come from the same distribution as a reference."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from akpca._base.arrays import Flags, Indices
from akpca._base.constraints import require
from akpca._base.limits import MAX_COMPONENTS, MAX_DRIFT_WINDOW
from akpca._base.notes import InputError
from akpca._base.threads import one_blas_thread
from akpca._base.words import counted
from akpca._core.drift.batch import Verdict
from akpca._core.drift.columns import ColumnChanges
from akpca._core.drift.correlated import column_cap_for, independent_rows
from akpca._core.drift.null import can_reach, null_for
from akpca._core.drift.reference import FEWEST_ROWS, Reference, feature_tiles
from akpca._core.drift.sliding import SlidingWindow, alarm_rate
from akpca._core.kernels import KernelRecipe
from akpca._core.rows import Rows, doubles, take_rows, to_host
from akpca._estimators import settings
from akpca._estimators.model import Model, adopt, learned_by

_USUAL_WINDOW = 100
_WINDOWS_IN_A_RUN = 5  # at least, or false alarms would run into each other
_FEW_INDEPENDENT_ROWS = 50
_EXPLAINED_ROWS = 1000  # of a batch, from which its columns are ranked
_IF_NOT_TIME = "If the order of the rows is not that of time, shuffle them."


@dataclass(frozen=True, eq=False)
class DriftResult:
    """How a batch compares with the reference.

    Attributes
    ----------
    p_value : float
        The chance that a batch which has not drifted differs at least as much. Values below
        0.001 are extrapolated, and only rough.
    is_drift : bool
        Whether `p_value` is at most `false_alarm_rate`.
    statistic : float
        The evidence of drift: near 0 for a usual batch, and about 1 where `p_value` is 0.01.
    examples : ndarray of shape (at most 10,)
        The positions in the batch of the rows most typical of the change, the most typical first.
    columns : list of str or int
        The columns, the most changed first: names if the reference had them, or else positions.
        Of sparse rows, up to 1,024 columns that hold values. It is worked out when first read.
    """

    p_value: float
    is_drift: bool
    statistic: float
    examples: Indices
    _rank_columns: Callable[[], list[Any]] = field(repr=False)

    @cached_property
    def columns(self) -> list[Any]:
        return self._rank_columns()


@dataclass(frozen=True, eq=False)
class _Learned:
    reference: Reference
    window: SlidingWindow

    def check(self) -> None:
        is_alike = self.window.recent.shape[1] == len(self.reference.centre)
        require(is_alike, "the window needs the reference's features")


class KernelPCADriftDetector(Model):
    """Tests whether new rows come from the same distribution as a reference.

    It compares the means of the rows' kernel principal components, of their distances from those
    components, and of their columns. So it notices a change in the mix of usual rows, as well as
    rows of a new kind. Rows may be sparse or float32.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The share of unchanged batches that `test` calls drift. It can change after `fit`.
    run_length : float, default=10000
        The mean number of unchanged rows from one false alarm of `track` to the next. It can change
        after `fit`, and must be at least 5 windows.
    window : int, optional
        How many of the latest rows `track` tests. A longer window finds smaller changes, later.
        By default it is 100, or a fifth of `run_length` if that is less.
    ordered : bool, default=True
        Whether rows may be in order of time. If neighbouring rows then prove to be alike, the test
        allows for that. Give False for rows that are independent but sorted, as by class.
    n_components : int, default=128
        At most; a short reference gives fewer.
    gamma : float, "median" or None, default="median"
        The RBF kernel's inverse squared width. "median" is 1 / the median squared distance between
        rows, and None is 1 / n_features.
    standardize : bool, default=True
        Give each column the same range before the kernel, not counting a few wild values.
        Sparse rows are left as they are.
    random_state : int, RandomState or None, default=0
        For the choice of rows, and for the simulation behind the p-values.

    Attributes
    ----------
    n_independent_ : float
        How many independent rows the reference is worth: all, unless its neighbours are alike.
    n_samples_seen_ : int
        The rows of the reference.
    window_, gamma_, n_components_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> import numpy as np
    >>> from akpca import KernelPCADriftDetector
    >>> rows = np.random.default_rng(0).normal(size=(600, 3))
    >>> detector = KernelPCADriftDetector().fit(rows[:500])
    >>> detector.test(rows[500:]).is_drift
    False
    >>> result = detector.test(rows[500:] * [1, 1, 2])
    >>> result.is_drift, result.columns[0]
    (True, 2)
    """

    _learned_type = _Learned
    _takes_any_storage = True
    _adjustable = ("false_alarm_rate", "run_length")

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        *,
        run_length: float = 10_000,
        window: int | None = None,
        ordered: bool = True,
        n_components: int = 128,
        gamma: float | str | None = "median",
        standardize: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.run_length = run_length
        self.window = window
        self.ordered = ordered
        self.n_components = n_components
        self.gamma = gamma
        self.standardize = standardize
        self.random_state = random_state

    @one_blas_thread()
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Take these rows, of shape (n_rows, n_features), as the reference. It needs at least 40.

        `track` then starts with an empty window.
        """
        rows, columns = self._first_rows(X)
        if rows.shape[0] < FEWEST_ROWS:
            raise ValueError(
                f"The reference has {counted(rows.shape[0], 'row')}, and it takes {FEWEST_ROWS} to "
                "tell what is usual. Give more rows."
            )
        recipe = KernelRecipe(gamma=self.gamma, standardize=bool(self.standardize))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        given = to_host(rows), recipe, int(self.n_components)
        fit = partial(Reference.fit, *given, is_ordered=bool(self.ordered), seed=seed)
        reference = fit()
        if (cap := column_cap_for(reference)) > reference.feature_map.column_cap:
            reference = fit(column_cap=cap)
        if reference.blocks is not None and (worth := _worth(reference)) < _FEW_INDEPENDENT_ROWS:
            _warn(
                f"Neighbouring rows of the reference are so alike that its {reference.n_rows:,} "
                f"rows are worth about {worth:.0f}, so only a large change can be found. "
                f"Give a longer reference. {_IF_NOT_TIME}"
            )
        window = SlidingWindow.empty(reference, self._window_length)
        null_for(reference, window.length, window.length)  # so that a first test is quick too
        adopt(self, columns, _Learned(reference, window))
        return self

    @one_blas_thread()
    def test(self, X: ArrayLike) -> DriftResult:
        """Compare a batch of shape (n_rows, n_features) with the reference. It changes nothing.

        Raises
        ------
        ValueError
            If the reference is so short that no batch of this size could reach `false_alarm_rate`.
        """
        rows, reference = to_host(self._rows(X)), self._fitted.reference
        n_rows = rows.shape[0]
        if not n_rows:
            raise ValueError("The batch has no rows. Give it at least one.")
        if not can_reach(reference, n_rows, n_rows, self.false_alarm_rate):
            raise _too_short(
                reference,
                n_rows,
                f"a rate of {self.false_alarm_rate:g}",
                "a higher {false_alarm_rate}",
            )
        verdict = Verdict.of(reference, rows, self.false_alarm_rate)
        if verdict.size < n_rows:
            _warn(_unlike_order(n_rows, verdict.size))
        rank = partial(_rank_columns, reference, explained_rows(rows), self._columns.labels)
        is_drift = bool(verdict.p_value <= self.false_alarm_rate)
        return DriftResult(verdict.p_value, is_drift, verdict.evidence, verdict.examples, rank)

    @one_blas_thread()
    def track(self, X: ArrayLike) -> Flags:
        """Go on with these rows, and say of each whether the window that ends there has drifted.

        The result has shape (n_rows,). It is False until the window has filled. An alarm is a
        stretch of True, which lasts until the window looks like the reference again.

        Raises
        ------
        ValueError
            If the reference is so short that no window could raise an alarm at this `run_length`.
        """
        rows, learned = to_host(self._rows(X)), self._fitted
        reference, window = learned.reference, learned.window
        _check_run_length(self.run_length, window.length)
        if not can_track(self):
            raise _too_short(
                reference,
                window.length,
                f"a run length of {self.run_length:,.0f}",
                "a shorter {run_length}",
            )
        flags = np.zeros(rows.shape[0], bool)
        for tile in feature_tiles(rows):
            features = reference.feature_map(rows[tile])
            window, flags[tile], sizes = window.advance(reference, features, self.run_length)
            for size in sizes:
                _warn(_unlike_order(window.length, size))
        self._learned = replace(learned, window=window)
        return flags

    @property
    def n_independent_(self) -> float:
        return _worth(self._fitted.reference)

    @property
    def n_samples_seen_(self) -> int:
        return self._fitted.reference.n_rows

    @property
    def window_(self) -> int:
        return self._fitted.window.length

    @property
    def gamma_(self) -> float:
        return self._fitted.reference.feature_map.subspace.kernel.gamma

    @property
    def n_components_(self) -> int:
        return self._fitted.reference.feature_map.n_components

    @property
    def _window_length(self) -> int:
        if self.window is None:
            return min(_USUAL_WINDOW, int(self.run_length // _WINDOWS_IN_A_RUN))
        return int(self.window)

    def _check_settings(self) -> None:
        settings.check_share("false_alarm_rate", self.false_alarm_rate)
        if self.window is not None:
            settings.check_count("window", self.window, 1, MAX_DRIFT_WINDOW)
        _check_run_length(self.run_length, self.window or 1)
        settings.check_switch("ordered", self.ordered)
        settings.check_count("n_components", self.n_components, 1, MAX_COMPONENTS)
        settings.check_kernel("rbf", self.gamma)
        settings.check_switch("standardize", self.standardize)
        settings.check_seed(self.random_state)


def can_track(detector: KernelPCADriftDetector, move: float = np.inf) -> bool:
    """Whether the reference is long enough for a move of so many deviations to raise an alarm."""
    reference, length = learned_by(detector).reference, detector.window_
    rate = alarm_rate(length, null_for(reference, length, length).memory, detector.run_length)
    return can_reach(reference, length, length, rate, move)


def explained_rows(rows: Rows) -> Rows:
    """A bounded copy of a batch, which the caller may then overwrite."""
    places = np.arange(rows.shape[0])
    if len(places) > _EXPLAINED_ROWS:
        places = np.random.default_rng(0).choice(len(places), _EXPLAINED_ROWS, replace=False)
    return doubles(take_rows(rows, places))


@one_blas_thread()
def _rank_columns(reference: Reference, batch: Rows, labels: list[str] | None) -> list[Any]:
    places = ColumnChanges.of(reference, batch).places.tolist()
    return [labels[place] for place in places] if labels else places


def _check_run_length(run_length: Any, window: int) -> None:
    least = _WINDOWS_IN_A_RUN * window
    accepted = f"a number of rows that is at least {_WINDOWS_IN_A_RUN} windows, here {least:,}"
    is_valid = settings.is_number(run_length) and run_length >= least
    settings.require(is_valid, "run_length", run_length, accepted)


def _worth(reference: Reference) -> float:
    return independent_rows(reference) * reference.n_rows / reference.n_held_out


def _too_short(reference: Reference, size: int, aim: str, easier: str) -> InputError:
    cause = (
        f"The reference is too short to test {counted(size, 'row')} at {aim}: "
        f"no change would be large enough. It has {reference.n_rows:,} rows"
    )
    if reference.blocks is None:
        return InputError(f"{cause}.", f"Give a longer one, more rows at a time, or {easier}.")
    return InputError(
        f"{cause}, whose neighbours are so alike that they are worth {_worth(reference):.0f}.",
        f"Give a longer one, or {easier}. {_IF_NOT_TIME}",
    )


def _unlike_order(n_rows: int, size: int) -> str:
    return (
        "Neighbouring new rows are alike, but those of the reference are not. "
        f"So {n_rows:,} rows count as {size:,}, and only a large change can be found. "
        f"Give the reference in order of time too. {_IF_NOT_TIME}"
    )


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)  # past the method and its decorator

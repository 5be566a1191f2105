"""Kernel PCA of a whole history, in one pass and constant memory."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from akpca._arrays import Floats, Numbers
from akpca._estimators import settings
from akpca._estimators.history import check_mergeable, checked_weights, typical_rows
from akpca._estimators.inputs import as_rows
from akpca._estimators.stream import StreamEstimator
from akpca._estimators.warm_up import WarmUp
from akpca._kernels import KERNELS_WITH_WIDTH, Kernel, KernelFunction
from akpca._limits import MAX_LANDMARK_CELLS, MAX_LANDMARKS
from akpca._state import State, StateReader
from akpca._subspace import Subspace
from akpca._trackers.landmarks.components import deficit_estimate
from akpca._trackers.landmarks.summary import Plan
from akpca._trackers.landmarks.tracker import LandmarkTracker


class IncrementalKernelPCA(StreamEstimator):
    """Kernel PCA of every row so far, in one pass and in memory that does not grow with the rows.

    It keeps the rows' mean and covariance in the span of `n_landmarks` rows, which it exchanges as
    the data changes. With at least as many landmarks as rows, it is exact kernel PCA.

    Parameters
    ----------
    n_components : int or float, default=10
        A count, or a share of the variance between 0 and 1. A share becomes a count when the
        width is fixed (see Notes). There are fewer nonzero components than landmarks.
    n_landmarks : int, default=256
        Memory, and the time for each row, grow with its square.
    half_life : float, optional
        The age, in rows, at which a row counts half. By default all count alike.
    random_state : int or RandomState, optional
        Makes the choice of landmarks repeatable.
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the matrix of their kernel values.
    gamma : float, "median" or None, default="median"
        "median" is 1 / the median squared distance between rows (for "laplacian", the median
        city-block distance). None is 1 / n_features.
    degree : int, default=3
        Of the polynomial kernel, (gamma x·y + coef0) ** degree.
    coef0 : float, default=1
        Of the polynomial kernel.
    standardize : bool, default=False
        Give each feature zero mean and unit variance first.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        As in scikit-learn: the number of rows times the variance. Rows count by their weight,
        and with a `half_life` by what is left of it.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    gamma_ : float
    n_components_ : int
    rank_ : int
        How many components the rows support. The others score 0.
    missed_variance_ : float
        The share of the rows' variance in feature space that lies outside the landmarks' span.
        Noise counts too, so it can be large while the leading components are good.
    error_estimate_ : float
        An estimate of the deficit that the landmarks cause: the share of the best attainable
        variance that the components miss. It is not a bound. To lower it, raise `n_landmarks`.
    n_samples_seen_ : int
        Rows of weight 0 are not counted.
    subspace_ : Subspace
        A snapshot of the model.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    `fit` resolves the width and the scales from a sample across all its rows, and a share of
    variance at its end. Without `fit` they follow the first 300 rows of the stream, whatever
    their weights, and then hold still.

    Examples
    --------
    >>> import numpy as np
    >>> from akpca import IncrementalKernelPCA
    >>> X = np.random.default_rng(0).normal(size=(3000, 4))
    >>> model = IncrementalKernelPCA(n_components=3, n_landmarks=64, random_state=0)
    >>> for block in np.split(X, 3):
    ...     model = model.partial_fit(block)
    >>> model.transform(X).shape, model.n_samples_seen_, model.missed_variance_ < 0.05
    ((3000, 3), 3000, True)
    """

    _tracker: LandmarkTracker
    _warm_up: WarmUp | None
    _is_warned: bool

    def __init__(
        self,
        n_components: int | float = 10,
        n_landmarks: int = 256,
        half_life: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
        standardize: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.half_life = half_life
        self.random_state = random_state
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize

    @property
    def missed_variance_(self) -> float:
        check_is_fitted(self)
        return self._tracker.current.moments.missed_share

    @property
    def error_estimate_(self) -> float:
        check_is_fitted(self)
        return deficit_estimate(self._tracker.current, self._tracker.subspace)

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh with all these rows, oldest first. A memory map is read in blocks.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two, and one of weight 0 is skipped.
        """
        with self._fitting(X) as rows:
            plan = self._plan(rows.shape[1])
            weights = checked_weights(sample_weight, len(rows), needs_some=True)
            typical = typical_rows(rows, None if sample_weight is None else weights)
            kernel = self._kernel_for(typical)
            kernel.check_range(rows)
            self._begin(LandmarkTracker.started(kernel, plan, rows, weights), typical)
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn any number of rows, oldest first. No `fit` is needed before.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two, and one of weight 0 is skipped.
        """
        if sample_weight is None:
            return super().partial_fit(X)
        if self.__sklearn_is_fitted__():
            rows = self._rows(X)
            with self._undone_on_error(rows):
                self._learn(rows, checked_weights(sample_weight, len(rows)))
        elif (weights := checked_weights(sample_weight, len(as_rows(X)))).any():
            with self._fitting(X) as rows:
                after = int((weights > 0).argmax()) + 1
                self._start(rows[after - 1 : after], weights[after - 1])
                self._learn(rows[after:], weights[after:])
        return self

    def merge(self, other: "IncrementalKernelPCA") -> Self:
        """Add the rows that `other` has learned, as if they came after this model's own.

        Both need the same columns, kernel, width, scales and `half_life`. `other` is left as it
        was. A model that has learned nothing counts as no rows.

        Parameters
        ----------
        other : IncrementalKernelPCA

        Returns
        -------
        self
        """
        if not isinstance(other, IncrementalKernelPCA):
            raise TypeError(f"merge takes an IncrementalKernelPCA, not {type(other).__name__}.")
        if not other.__sklearn_is_fitted__():
            return self
        other._check_ready()
        if self.__sklearn_is_fitted__():
            self._check_ready()
            check_mergeable(self, other, self._tracker.kernel, other._tracker.kernel)
            self._advance(self._tracker.merged(other._tracker))
            self._warm_up = None
            return self
        with self._fitting(np.zeros((1, other.n_features_in_))):
            self._labels, self._warm_up, self._is_warned = other._labels, other._warm_up, False
            if hasattr(other, "feature_names_in_"):
                self.feature_names_in_ = other.feature_names_in_
            kernel, plan = other._tracker.kernel, self._plan(other.n_features_in_)
            check_mergeable(self, other, self._own_form_of(kernel), kernel)
            tracker = LandmarkTracker(plan, other._tracker.closed().within(plan))
            self._advance(tracker.guided(settings.count_or_share(self.n_components)))
        return self

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.check_count("n_landmarks", self.n_landmarks, 2, MAX_LANDMARKS)
        seed = self.random_state
        valid = isinstance(seed, np.random.RandomState | None) or settings.is_count(
            seed, 0, 2**32 - 1
        )
        settings.require(valid, "random_state", seed, "None, a RandomState or a seed below 2**32")

    def _plan(self, n_features: int) -> Plan:
        if int(self.n_landmarks) * n_features > MAX_LANDMARK_CELLS:
            raise ValueError(
                f"{self.n_landmarks:,} landmarks with {n_features:,} features are past the limit "
                f"of {MAX_LANDMARK_CELLS:,} cells. Lower n_landmarks, or reduce the features first."
            )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        return Plan(int(self.n_landmarks), self.half_life, int(seed))

    def _current_subspace(self) -> Subspace:
        return self._tracker.subspace

    def _sample(self) -> tuple[Floats, Floats]:
        sample = self._tracker.current.sample
        return sample.rows, sample.shares

    def _n_rows(self) -> float:
        return self._tracker.current.moments.weight

    def _settled_kernel(self) -> Kernel | None:
        return self._tracker.kernel if self._warm_up is None else None

    def _kernel_follows_rows(self) -> bool:
        return self.standardize or (self.gamma == "median" and self.kernel in KERNELS_WITH_WIDTH)

    def _own_form_of(self, kernel: Kernel) -> Kernel:
        """This model's kernel, with whatever its settings leave open taken from `kernel`."""
        own = self._kernel_for(np.zeros((1, len(kernel.anchor))))
        if self.standardize and kernel.scale is not None:
            own = replace(own, offset=kernel.offset, scale=kernel.scale)
        return replace(own, gamma=kernel.gamma) if self.gamma == "median" else own

    def _start(self, rows: Numbers, weight: float = 1.0) -> None:
        plan, first = self._plan(rows.shape[1]), np.array(rows, dtype=np.float64)
        weights = np.full(len(rows), weight)
        self._begin(LandmarkTracker.started(self._kernel_for(first), plan, first, weights), first)

    def _begin(self, tracker: LandmarkTracker, typical: Floats) -> None:
        """Take up a new tracker, whose kernel was resolved from the `typical` rows."""
        wanted = settings.count_or_share(self.n_components)
        tracker = tracker.guided(wanted)
        # Rows that are all alike settle nothing, so the stream has yet to.
        waits = (self._kernel_follows_rows() or wanted < 1) and not tracker.subspace.total_variance
        self._warm_up = WarmUp(typical[:1].copy()) if waits else None
        self._is_warned = False
        self._advance(tracker)

    def _learn(self, rows: Numbers, weights: Floats | None = None) -> None:
        tracker = self._tracker
        if weights is None:
            weights = checked_weights(None, len(rows))
        while self._warm_up and len(rows):
            count = self._warm_up.rows_to_checkpoint
            tracker = self._warmed_up(tracker, self._warm_up, rows[:count], weights[:count])
            rows, weights = rows[count:], weights[count:]
            if self._warm_up is None:
                tracker.kernel.check_range(rows)
        self._advance(tracker.fed(rows, weights))

    def _warmed_up(
        self, tracker: LandmarkTracker, first: WarmUp, rows: Numbers, weights: Floats
    ) -> LandmarkTracker:
        """Learn rows up to a checkpoint of the warm-up, and there resolve the settings anew."""
        tracker.kernel.check_range(rows)
        tracker, grown = tracker.fed(rows, weights), first.extended(rows[weights > 0])
        self._warm_up = None if grown.is_over else grown
        if len(grown.rows) == len(first.rows) or not grown.is_at_checkpoint:
            return tracker
        tracker = tracker.with_kernel(self._kernel_for(grown.rows))
        return tracker.guided(settings.count_or_share(self.n_components))

    def _advance(self, tracker: LandmarkTracker) -> None:
        if tracker.caveat and not self._is_warned:
            warnings.warn(tracker.caveat, stacklevel=4)
            self._is_warned = True
        self._tracker, self.n_samples_seen_ = tracker, tracker.n_rows

    def _export_learned(self) -> State:
        return {
            "warm_up": self._warm_up and self._warm_up.export(),
            "tracker": self._tracker.export(),
        }

    def _restore_learned(self, state: StateReader) -> None:
        width = self.n_features_in_
        self._warm_up, self._is_warned = None, False
        if state.has("warm_up"):
            self._warm_up = WarmUp.restore(state.group("warm_up"), width)
        self._tracker = LandmarkTracker.restore(
            state.group("tracker"), width, self.n_landmarks, self.half_life
        )
        self.n_samples_seen_ = self._tracker.n_rows

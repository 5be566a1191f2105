"""Outliers in a plain table, by their reconstruction error in feature space (Hoffmann 2007)."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from akpca._base.constraints import Mark, Within
from akpca._base.limits import MAX_COMPONENTS, MAX_LANDMARKS
from akpca._base.threads import one_blas_thread
from akpca._core.caveats import narrow_kernel
from akpca._core.kernels import KernelFunction, KernelRecipe
from akpca._core.landmarks.novelty import Novelty
from akpca._core.landmarks.sample import Sample
from akpca._core.landmarks.summary import Plan, Summary
from akpca._core.landmarks.tracker import LandmarkTracker
from akpca._core.rows import (
    Rows,
    beside,
    doubles,
    in_precision,
    is_sparse,
    rows_from,
    to_host,
)
from akpca._estimators import settings
from akpca._estimators.history import check_weights, plan_for, typical_rows
from akpca._estimators.inputs import as_rows, is_single
from akpca._estimators.model import Model, adopt

_NARROWING = 2.0  # times the median gamma, so that local structure counts more


@dataclass(frozen=True, eq=False)
class _Learned:
    """While the sample can hold every row, new rows are only stored. A read then refits all."""

    tracker: LandmarkTracker
    wanted: Annotated[float, Within(0, MAX_COMPONENTS)]  # a count, or a share of the variance
    recipe: Annotated[KernelRecipe | None, Mark.UNSAVED] = None  # only while rows are stored

    @cached_property
    def novelty(self) -> Novelty:
        tracker = self.tracker
        if self.recipe and tracker.waiting:
            summary = _summarise(self.recipe, tracker.plan, _all_rows(tracker))
        else:
            summary = tracker.current
        return Novelty.of(summary, self.wanted, most=tracker.plan.n_landmarks // 2)


class KernelPCAOutlierDetector(OutlierMixin, Model):
    """Finds the rows that lie far from the principal components of the rest, in feature space.

    It takes one pass and constant memory. Rows may be sparse, float32 or, under scikit-learn's
    `array_api_dispatch`, on a GPU. For rows in order of time, see `KernelPCAMonitor`.

    Parameters
    ----------
    contamination : float, default=0.1
        The share of new rows like the training rows that `predict` flags. It can change after
        `fit`.
    n_components : int or float, default=0.95
        A count, or a share of the variance. A share gives at most half as many as `n_landmarks`.
    n_landmarks : int, default=512
        How many random rows span the model; at most half of all.
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine"} or callable, default="rbf"
    gamma : float, "auto", "median" or None, default="auto"
        The kernel's inverse squared width. "median" is 1 / the median squared distance between
        rows, "auto" twice that, and None 1 / n_features.
    degree, coef0 : default=3 and 1
        Of the polynomial kernel.
    standardize : bool, default=True
        Give each feature unit variance first, not counting a few wild values.
        Sparse rows are not centred.
    random_state : int or RandomState, optional
        Makes the choice of landmarks repeatable.

    Attributes
    ----------
    offset_ : float
        `decision_function` is `score_samples` less this.
    gamma_, n_components_, n_samples_seen_, n_features_in_, feature_names_in_

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from akpca import KernelPCAOutlierDetector
    >>> rings, _ = make_circles(1000, factor=0.3, noise=0.02, random_state=0)
    >>> detector = KernelPCAOutlierDetector(0.01, gamma=4, random_state=0).fit(rings)
    >>> detector.predict([[1, 0], [0.65, 0], [0.3, 0]]).tolist()
    [1, -1, 1]
    """

    _learned_type = _Learned
    _takes_any_storage = True
    _adjustable = ("contamination",)

    def __init__(
        self,
        contamination: float = 0.1,
        *,
        n_components: int | float = 0.95,
        n_landmarks: int = 512,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "auto",
        degree: int = 3,
        coef0: float = 1,
        standardize: bool = True,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.contamination = contamination
        self.n_components = n_components
        self.n_landmarks = n_landmarks
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Start afresh with these rows, of shape (n_rows, n_features). Some may be outliers."""
        rows, columns = self._first_rows(X)
        adopt(self, columns, self._wrap(self._start(rows, self._plan(rows))))
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn more rows. Gamma and the scales come from the first 4,096, and then stay fixed."""
        if self.__sklearn_is_fitted__():
            self._learned = self._wrap(self._feed(self._learned.tracker, self._rows(X)))
        elif as_rows(X, as_stored=True).shape[0]:
            rows, columns = self._first_rows(X)
            plan = self._plan(rows)
            tracker = self._start(rows_from(rows, 0, plan.sample_size), plan)
            adopt(self, columns, self._wrap(self._feed(tracker, rows_from(rows, plan.sample_size))))
        return self

    def score_samples(self, X: ArrayLike) -> Any:
        """Minus each row's squared distance from the components: higher is more normal."""
        return self._answer(-self._errors(self._rows(X)), X)

    def decision_function(self, X: ArrayLike) -> Any:
        """`score_samples` less `offset_`: negative for an outlier."""
        self._check_library(X, "decision_function")
        return self._answer(-self._errors(self._rows(X)) - self.offset_, X)

    def predict(self, X: ArrayLike) -> Any:
        """For each row, 1 if it is normal, and −1 if it is an outlier."""
        self._check_library(X, "predict")
        decisions = self.decision_function(X)
        return beside(np.where(to_host(decisions) < 0, -1, 1), decisions)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The ROC AUC of telling unseen rows from the same with each column shuffled on its own.

        Two kernels or gammas can be compared by it, so `GridSearchCV` needs no labels.
        """
        rows = typical_rows(self._rows(X))
        real, shuffled = np.sort(self._errors(rows)), self._errors(_shuffle_columns(rows))
        ranks = real.searchsorted(shuffled, "left") + real.searchsorted(shuffled, "right")
        return float(ranks.mean() / (2 * len(real)))

    @property
    def offset_(self) -> float:
        self._check_ready()
        return -self._current.threshold(self.contamination)

    @property
    def gamma_(self) -> float:
        return self._current.subspace.kernel.gamma

    @property
    def n_components_(self) -> int:
        return len(self._current.subspace.variances)

    @property
    def n_samples_seen_(self) -> int:
        return self._fitted.tracker.n_seen

    @property
    def _current(self) -> Novelty:
        learned = self._fitted
        if learned.recipe is None and _can_wait(learned.tracker):  # it was loaded
            learned = self._learned = self._wrap(learned.tracker)
        return learned.novelty

    @property
    def _recipe(self) -> KernelRecipe:
        gamma, narrowing = ("median", _NARROWING) if self.gamma == "auto" else (self.gamma, 1.0)
        return KernelRecipe(
            self.kernel, gamma, self.degree, self.coef0, self.standardize, narrowing
        )

    def _plan(self, rows: Rows) -> Plan:
        return plan_for(self, rows)._replace(is_random=True)

    def _start(self, rows: Rows, plan: Plan) -> LandmarkTracker:
        summary = _summarise(self._recipe, plan, rows)
        kernel, variance = summary.span.kernel, summary.moments.total_variance
        if caveat := narrow_kernel(kernel, summary.sample.shares, variance, np.inf):
            warnings.warn(caveat, stacklevel=3)
        return LandmarkTracker(plan, summary)

    def _feed(self, tracker: LandmarkTracker, rows: Rows) -> LandmarkTracker:
        tracker.kernel.check_range(rows)
        room = max(tracker.plan.sample_size - tracker.n_seen, 0)
        if room:
            tracker = tracker.hold_back(rows_from(rows, 0, room))
            if not _can_wait(tracker):
                tracker = self._start(_all_rows(tracker), tracker.plan)
        return tracker.feed(rows, check_weights(None, rows.shape[0]), room)

    def _wrap(self, tracker: LandmarkTracker) -> _Learned:
        return _Learned(
            tracker, float(self.n_components), self._recipe if _can_wait(tracker) else None
        )

    def _errors(self, rows: Rows) -> Any:
        subspace = self._current.subspace
        subspace.kernel.check_range(rows)
        return subspace.project(rows).spe

    def _answer(self, values: Any, X: Any) -> Any:
        return in_precision(values, "float32") if is_single(X) else values

    def _check_settings(self) -> None:
        valid = settings.is_number(self.contamination) and 0 < self.contamination <= 0.5
        settings.require(valid, "contamination", self.contamination, "above 0 and at most 0.5")
        settings.check_count("n_landmarks", self.n_landmarks, 2, MAX_LANDMARKS)
        valid = settings.count_or_share(self.n_components) < self.n_landmarks
        settings.require(valid, "n_components", self.n_components, "less than n_landmarks")
        settings.check_kernel(self.kernel, self._recipe.gamma, self.degree, self.coef0)
        settings.check_switch("standardize", self.standardize)
        settings.check_seed(self.random_state)


def _can_wait(tracker: LandmarkTracker) -> bool:
    return tracker.n_seen < tracker.plan.sample_size


def _all_rows(tracker: LandmarkTracker) -> Rows:
    """Every row so far, while the sample holds them. Identical rows are stored only once."""
    sample = tracker.summary.sample
    whole = sample[np.arange(tracker.summary.n_rows) % len(sample)]
    return Sample.join(whole, *tracker.waiting).rows


@one_blas_thread()
def _summarise(recipe: KernelRecipe, plan: Plan, rows: Rows) -> Summary:
    kernel = recipe.resolve(typical_rows(rows))
    kernel.check_range(rows)
    return Summary.draw(kernel, Sample(rows, check_weights(None, rows.shape[0])), plan)


def _shuffle_columns(rows: Rows) -> Rows:
    """Rotate each column by a random number of rows, which breaks the links between columns."""
    random, (n_rows, n_features) = np.random.default_rng(0), rows.shape
    rows, turns = rows[random.permutation(n_rows)], random.integers(n_rows, size=n_features)
    if not is_sparse(rows):
        return np.take_along_axis(rows, (np.arange(n_rows)[:, None] + turns) % n_rows, axis=0)
    cells = rows.tocoo()
    places = (cells.row + turns[cells.col]) % n_rows, cells.col
    return doubles(type(rows)((cells.data, places), rows.shape))

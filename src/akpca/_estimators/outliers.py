"""Outliers in a plain table, by their reconstruction error in feature space (Hoffmann 2007)."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from akpca._base.constraints import Within, require
from akpca._base.limits import MAX_LANDMARKS
from akpca._base.progress import task
from akpca._base.threads import one_blas_thread
from akpca._core.caveats import narrow_kernel
from akpca._core.kernels import Kernel, KernelFunction, KernelRecipe
from akpca._core.landmarks.novelty import Novelty, Request, RobustFit
from akpca._core.landmarks.reservoir import Reservoir
from akpca._core.landmarks.screening import replace_far_values
from akpca._core.rows import (
    Rows,
    beside,
    doubles,
    in_precision,
    is_sparse,
    row_spans,
    rows_from,
    store_like,
    to_host,
)
from akpca._core.subspace import Subspace
from akpca._estimators import settings
from akpca._estimators.advice import advise
from akpca._estimators.history import plan_for, typical_rows
from akpca._estimators.inputs import as_rows, is_single
from akpca._estimators.model import Model, adopt

_NARROWING = 2.0  # times the median gamma, so that local structure counts more
_SAMPLE_ROWS = 4096  # enough for a threshold of 5% to flag between 4.3% and 5.7%


@dataclass(frozen=True, eq=False)
class _Learned:
    """New rows only enter the sample. The next read fits it."""

    sample: Reservoir
    kernel: Kernel  # while the sample has room, this only checks rows, and each fit makes its own
    contamination: Annotated[float, Within(0, 0.5)]  # as it was when the sample last changed
    fit: RobustFit | None = None
    threshold: float | None = None  # of that fit, at that contamination

    @cached_property
    def novelty(self) -> Novelty:
        assert self.fit is not None
        return Novelty(self.sample.rows, self.fit)

    def with_novelty(self, novelty: Novelty) -> Self:
        learned = replace(self, fit=novelty.fit)
        if learned.threshold is None:
            learned = replace(learned, threshold=novelty.threshold(self.contamination))
        vars(learned).update(novelty=novelty)  # it has measured the rows already
        return learned

    def check(self) -> None:
        is_matched = self.fit is None or len(self.fit.is_learned) == self.sample.rows.shape[0]
        require(is_matched, "the fit should have a flag for each row of the sample")
        require((self.fit is None) == (self.threshold is None), "fit and threshold go together")


class KernelPCAOutlierDetector(OutlierMixin, Model):
    """Finds the rows that lie far from the principal components of the rest, in feature space.

    It learns from an even sample of up to 4,096 rows, without those that look like outliers, so its
    memory is constant. Rows may be sparse, float32 or, under scikit-learn's `array_api_dispatch`,
    on a GPU. For rows in order of time, see `KernelPCAMonitor`.

    Parameters
    ----------
    contamination : float, default=0.1
        The share of the training rows, and of new rows like them, that `predict` flags. A group
        of rows that lies apart is learned as normal only if it is larger than this share.
        A change after `fit` moves the threshold and leaves the scores as they are.
    n_components : int or float, default=0.999
        A count, or a share of the variance.
    n_landmarks : int, default=512
        How many rows span the model. The sample holds at least twice as many.
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine"} or callable, default="rbf"
    gamma : float, "auto", "median" or None, default="auto"
        The kernel's inverse squared width. "median" is 1 / the median squared distance between
        rows, "auto" twice that, and None 1 / n_features.
    degree, coef0 : default=3 and 1
        Of the polynomial kernel.
    standardize : bool, default=True
        Give each feature unit variance first, not counting values far from the rest.
        Sparse rows are not centred.
    random_state : int or RandomState, optional
        Has no effect: the same rows always give the same model.
    verbose : bool, default=False
        Show the progress of `fit` on standard error.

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
    >>> detector = KernelPCAOutlierDetector(0.01, gamma=4).fit(rings)
    >>> detector.predict([[1, 0], [0.65, 0], [0.3, 0]]).tolist()
    [1, -1, 1]
    """

    _learned_type = _Learned
    _takes_any_storage = True
    _adjustable = ("contamination", "verbose")

    def __init__(
        self,
        contamination: float = 0.1,
        *,
        n_components: int | float = 0.999,
        n_landmarks: int = 512,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "auto",
        degree: int = 3,
        coef0: float = 1,
        standardize: bool = True,
        random_state: int | np.random.RandomState | None = None,
        verbose: bool = False,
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
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Start afresh with these rows, of shape (n_rows, n_features). Some may be outliers."""
        rows, columns = self._first_rows(X)
        with task("Fitting", verbose=self.verbose):
            learned = self._start(self._draw(rows), rows)
        adopt(self, columns, learned)
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn more rows. Gamma and the scales come from the first 4,096, and then stay fixed."""
        if self.__sklearn_is_fitted__():
            self._learned = self._feed(self._learned, self._rows(X))
        elif as_rows(X, as_stored=True).shape[0]:
            rows, columns = self._first_rows(X)
            first = rows_from(rows, 0, self._sample_size)
            learned = self._start(self._draw(first), first)
            adopt(self, columns, self._feed(learned, rows_from(rows, self._sample_size)))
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
        novelty, learned = self._current, self._fitted
        if self.contamination == learned.contamination:
            return -learned.threshold
        return -novelty.threshold(self.contamination)

    @property
    def gamma_(self) -> float:
        return self._current.subspace.kernel.gamma

    @property
    def n_components_(self) -> int:
        return len(self._current.subspace.variances)

    @property
    def n_samples_seen_(self) -> int:
        return self._fitted.sample.n_seen

    @property
    def _current(self) -> Novelty:
        learned = self._fitted
        if learned.fit is None:
            self._check_ready()
            sample, kernel, contamination = learned.sample, learned.kernel, learned.contamination
            if sample.room:
                kernel = self._resolve(sample.rows, contamination)
            learned = self._learned = learned.with_novelty(self._fit(kernel, sample, contamination))
        return learned.novelty

    @property
    def _sample_size(self) -> int:
        return max(_SAMPLE_ROWS, 2 * int(self.n_landmarks))

    @property
    def _recipe(self) -> KernelRecipe:
        gamma, narrowing = ("median", _NARROWING) if self.gamma == "auto" else (self.gamma, 1.0)
        return KernelRecipe(
            self.kernel, gamma, self.degree, self.coef0, self.standardize, narrowing
        )

    def _draw(self, rows: Rows) -> Reservoir:
        plan_for(self, rows)  # refuses too many landmarks for rows this wide
        return Reservoir.of(rows, self._sample_size)

    @one_blas_thread()
    def _resolve(self, rows: Rows, contamination: float) -> Kernel:
        usual = typical_rows(rows)
        if self.standardize:
            usual = replace_far_values(usual, contamination)
        kernel = self._recipe.resolve(usual)
        kernel.check_range(rows)
        return kernel

    def _fit(self, kernel: Kernel, sample: Reservoir, contamination: float) -> Novelty:
        request = Request(int(self.n_landmarks), float(self.n_components), contamination)
        return Novelty.of(kernel, sample.rows, request)

    def _start(self, sample: Reservoir, rows: Rows) -> _Learned:
        """Make the kernel from the rows, and fit their sample."""
        contamination = float(self.contamination)
        kernel = self._resolve(rows, contamination)
        novelty = self._fit(kernel, sample, contamination)
        n_learned, variance = round(novelty.fit.moments.weight), novelty.fit.moments.total_variance
        if caveat := narrow_kernel(kernel, np.full(n_learned, 1 / n_learned), variance, np.inf):
            warnings.warn(advise(caveat, self, kernel, sample.rows), stacklevel=3)
        return _Learned(sample, kernel, contamination).with_novelty(novelty)

    def _feed(self, learned: _Learned, rows: Rows) -> _Learned:
        _check_rows(learned, rows)
        room = learned.sample.room
        if 0 < room <= rows.shape[0]:  # the sample fills, which fixes the kernel
            sample = learned.sample.add(rows_from(rows, 0, room))
            learned = self._start(sample, sample.rows)
            learned.kernel.check_range(rows)
            rows = rows_from(rows, room)
        sample = learned.sample.add(rows)
        if sample.rows is not learned.sample.rows:
            return _Learned(sample, learned.kernel, float(self.contamination))
        same = replace(learned, sample=sample)
        return same.with_novelty(learned.novelty) if learned.fit else same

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
        settings.check_verbose(self.verbose)


def error_subspace(detector: KernelPCAOutlierDetector) -> Subspace:
    """The subspace whose SPE is minus the detector's `score_samples`."""
    return detector._current.subspace  # noqa: SLF001


def _check_rows(learned: _Learned, rows: Rows) -> None:
    """A row that the kernel cannot take must be refused now, and not at the next read."""
    kernel, first = learned.kernel, learned.sample.rows[:1]
    kernel.check_range(rows)
    if kernel.can_fail:
        for span in row_spans(rows):
            tile = kernel.lift(store_like(doubles(to_host(rows[span, :])), first))
            kernel.block(tile, kernel.lift(first))
            kernel.diagonal(tile)


def _shuffle_columns(rows: Rows) -> Rows:
    """Rotate each column by a random number of rows, which breaks the links between columns."""
    random, (n_rows, n_features) = np.random.default_rng(0), rows.shape
    rows, turns = rows[random.permutation(n_rows)], random.integers(n_rows, size=n_features)
    if not is_sparse(rows):
        return np.take_along_axis(rows, (np.arange(n_rows)[:, None] + turns) % n_rows, axis=0)
    cells = rows.tocoo()
    places = (cells.row + turns[cells.col]) % n_rows, cells.col
    return doubles(type(rows)((cells.data, places), rows.shape))

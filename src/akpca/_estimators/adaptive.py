"""Kernel PCA of a sliding window."""

import warnings
from typing import Any, Self

from numpy.typing import ArrayLike

from akpca._base.arrays import Floats, Numbers, as_floats
from akpca._base.limits import MAX_WINDOW, check_window_cells
from akpca._base.progress import task
from akpca._core.kernels import KernelFunction
from akpca._core.window.state import Window
from akpca._core.window.tracker import WindowTracker
from akpca._estimators import settings
from akpca._estimators.advice import advise
from akpca._estimators.model import Model
from akpca._estimators.reading import SubspaceMixin
from akpca._estimators.stream import StreamMixin
from akpca._estimators.values import is_plain
from akpca._estimators.warm_up import Recipe, Stream

_MEGABYTE = 10**6


class AdaptiveKernelPCA(StreamMixin, SubspaceMixin, Model):
    """Kernel PCA of the last `window` rows, updated in O(window) time and memory for each row.

    Parameters
    ----------
    n_components : int or float, default=10
        A count, or a share of the variance between 0 and 1. A share becomes a count when
        gamma is fixed (see Notes).
    window : int, default=1000
        How many of the latest rows the model describes.
    half_life : float, optional
        The age, in rows, at which a row in the window counts half. By default all count alike.
    kernel : {"rbf", "laplacian", "poly", "linear", "cosine"} or callable, default="rbf"
        A callable takes two blocks of rows and returns the matrix of their kernel values.
    gamma : float, "median" or None, default="median"
        The kernel's inverse squared width. "median" is 1 / the median squared distance between
        rows (for "laplacian", the median city-block distance). None is 1 / n_features.
    degree : int, default=3
        Of the polynomial kernel, (gamma x·y + coef0) ** degree.
    coef0 : float, default=1
        Of the polynomial kernel.
    standardize : bool, default=False
        Give each feature zero mean and unit variance first, not counting a few wild values.
    tol : float, default=1e-3
        The deficit to aim for: the share of the best attainable variance that the components may
        miss. It can change in mid-stream.
    cache_size : float, default=70
        The megabytes that may be spent on keeping the window's Gram matrix, which makes a row
        quicker. It takes 4 window² bytes, and is not kept if that is more, so the default
        serves windows up to about 4,000. With 0, memory is linear in the window. It can change
        in mid-stream.
    coordinates : {"principal", "stable"}, default="principal"
        "principal" scores are along the components, which turn and swap as the model learns.
        "stable" ones are rotated and shifted to stay close to those of before: use them to feed
        another model. T², SPE and the variances always belong to the principal components.
    verbose : bool, default=False
        Show the progress of `fit` on standard error.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        As in scikit-learn: the number of rows in the window times the variance.
    explained_variance_, explained_variance_ratio_ : ndarray of shape (n_components,)
    gamma_ : float
    n_components_ : int
    rank_ : int
        How many components the window supports. The others score 0.
    error_estimate_ : float
        The deficit, measured on the window's rows when it is read. The first read after learning
        takes O(window²) time, about as long as `fit`.
    n_samples_seen_ : int
    subspace_ : Subspace
        A snapshot of the model. Its `rank` is `rank_`.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    A median gamma, the scales and the count for a share of variance come from the rows that `fit`
    keeps. Without `fit` they come from the first 300 rows of the stream, and then stay fixed.

    Examples
    --------
    >>> import numpy as np
    >>> from akpca import AdaptiveKernelPCA
    >>> X = np.random.default_rng(0).normal(size=(500, 4))
    >>> model = AdaptiveKernelPCA(n_components=3, window=200).fit(X[:200])
    >>> result = model.track(X[200:])
    >>> result.scores.shape, result.spe.shape, model.n_samples_seen_
    ((300, 3), (300,), 500)
    """

    _adjustable = ("tol", "cache_size", "verbose")
    _learned_type = Stream[WindowTracker]

    def __init__(
        self,
        n_components: int | float = 10,
        window: int = 1000,
        half_life: float | None = None,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
        standardize: bool = False,
        tol: float = 1e-3,
        cache_size: float = 70,
        *,
        coordinates: str = "principal",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.window = window
        self.half_life = half_life
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.standardize = standardize
        self.tol = tol
        self.cache_size = cache_size
        self.coordinates = coordinates
        self.verbose = verbose

    @property
    def error_estimate_(self) -> float:
        return self._fitted.tracker.deficit(self.tol)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Start afresh, with the exact kernel PCA of the last `window` rows. It warns of any more.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        """
        rows, columns = self._first_rows(X)
        if len(rows) > self.window:
            warnings.warn(
                f"The model keeps only the last {self.window:,} of these {len(rows):,} rows, which "
                "is its window. For kernel PCA of all the rows, use IncrementalKernelPCA or "
                f"KernelPCA. If the latest are what you want, pass X[-{self.window}:].",
                stacklevel=2,
            )
        with task("Fitting", verbose=self.verbose):
            stream = self._start(rows)
        self._keep(stream, columns)
        return self

    def refine(self, tol: float = 1e-10) -> Self:
        """Solve the current window exactly, to a deficit of at most `tol`."""
        self._check_ready()
        settings.check_share("tol", tol)
        self._learned.tracker.refine(tol)
        return self

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.check_count("window", self.window, 2, MAX_WINDOW)
        settings.check_share("tol", self.tol)
        settings.check_size("cache_size", self.cache_size)

    def _n_rows(self) -> int:
        return min(self.n_samples_seen_, self.window)

    def _start(self, rows: Numbers) -> Stream:
        recipe = Recipe.of(self)
        check_window_cells(self.window, rows.shape[1], int(recipe.wanted))
        kept = as_floats(rows[-self.window :])
        window = Window.empty(recipe.kernel.resolve(kept), self.window, self.half_life)
        window = window.push(kept, n_skipped=len(rows) - len(kept))
        return Stream.begin(WindowTracker.fit(window, recipe.wanted), kept, recipe)

    def _learn_rows(self, stream: Stream, rows: Numbers) -> Stream:
        def learn(tracker: WindowTracker, span: slice) -> WindowTracker:
            tracker.limit_cache(self.cache_size * _MEGABYTE)
            tracker.learn(rows[span], self.tol)
            return tracker

        return stream.feed(rows, self, learn)

    def _track_rows(self, stream: Stream, rows: Numbers, step: int) -> tuple[Stream, list[Floats]]:
        if step > 1:
            return super()._track_rows(stream, rows, step)
        tables = []

        def track(tracker: WindowTracker, span: slice) -> WindowTracker:
            tracker.limit_cache(self.cache_size * _MEGABYTE)
            tables.append(tracker.track(rows[span], self.tol))
            return tracker

        return stream.feed(rows, self, track), tables

    def _track_one(self, X: Any) -> Floats | None:
        """The general checks take longer than the row itself, so a plain one goes around them."""
        stream = self.__dict__.get("_learned")
        if stream is None or stream.first_rows is not None or self._columns.labels:
            return None
        if not is_plain(X):
            return None
        self._check_ready()
        table = stream.tracker.track_one(X, self.tol, self.cache_size * _MEGABYTE)
        if stream.tracker.caveat:
            self._warn(stream, is_fresh=False)
        return table

    def _warn(self, stream: Stream, *, is_fresh: bool) -> None:
        if caveat := stream.tracker.caveat:
            stream.tracker.caveat = None
            kernel, rows = stream.tracker.kernel, stream.tracker.subspace.support
            warnings.warn(advise(caveat, self, kernel, rows), stacklevel=4)

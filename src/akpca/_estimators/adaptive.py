"""Kernel PCA of a sliding window."""

import warnings
from collections.abc import Iterable, Iterator
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from akpca._arrays import Floats, Numbers, as_floats
from akpca._estimators import settings
from akpca._estimators.stream import StreamEstimator
from akpca._estimators.warm_up import WarmUp
from akpca._kernels import KERNELS_WITH_WIDTH, Kernel, KernelFunction
from akpca._limits import MAX_WINDOW, check_window_cells
from akpca._state import State, StateReader
from akpca._subspace import Subspace
from akpca._trackers.window import WindowTracker


class AdaptiveKernelPCA(StreamEstimator):
    """Kernel PCA of the last `window` rows, updated in O(window) time and memory for each row.

    Parameters
    ----------
    n_components : int or float, default=10
        A count, or a share of the variance between 0 and 1. A share becomes a count when the
        width is fixed (see Notes).
    window : int, default=1000
        How many of the latest rows the model describes.
    half_life : float, optional
        The age, in rows, at which a row in the window counts half. By default all count alike.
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
    tol : float, default=1e-3
        The deficit to aim for: the share of the best attainable variance that the components may
        miss. It is the one setting that can change in mid-stream.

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
        An estimate of the deficit: the larger of what the last polish found, and of what the rows
        since have probably added. It is not a bound.
    n_samples_seen_ : int
    subspace_ : Subspace
        A snapshot of the model.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    The width, the scales and a share of variance are resolved from the rows that `fit` keeps.
    Without `fit` they follow the first 300 rows of the stream, and then hold still.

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

    _adjustable = ("tol",)
    _tracker: WindowTracker
    _warm_up: WarmUp | None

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

    @property
    def error_estimate_(self) -> float:
        check_is_fitted(self)
        return self._tracker.error_estimate

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Start afresh, with the exact kernel PCA of the last `window` rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        """
        with self._fitting(X) as rows:
            self._start(rows)
        return self

    def refine(self, tol: float = 1e-10) -> Self:
        """Polish the current window's components until their deficit is at most `tol`."""
        self._check_ready()
        settings.check_share("tol", tol)
        self._tracker.refine(tol)
        return self

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.check_count("window", self.window, 2, MAX_WINDOW)
        settings.check_share("tol", self.tol)

    def _current_subspace(self) -> Subspace:
        return self._tracker.subspace

    def _n_rows(self) -> int:
        return min(self.n_samples_seen_, self.window)

    def _settled_kernel(self) -> Kernel | None:
        return self._tracker.ring.kernel if self._warm_up is None else None

    def _start(self, rows: Numbers) -> None:
        wanted = settings.count_or_share(self.n_components)
        check_window_cells(self.window, rows.shape[1], int(wanted))
        kept = as_floats(rows[-self.window :])
        has_width = self.gamma == "median" and self.kernel in KERNELS_WITH_WIDTH
        follows_rows = has_width or self.standardize or wanted < 1
        # Rows that are all alike settle nothing, so the stream has yet to.
        waits = follows_rows and (kept == kept[0]).all()
        self._warm_up = WarmUp(kept[:1].copy()) if waits else None
        self._solve(kept, self._kernel_for(kept))
        self._count(len(rows), fresh=True)

    def _solve(self, rows: Floats, kernel: Kernel, previous: Subspace | None = None) -> None:
        wanted = settings.count_or_share(self.n_components)
        self._tracker = WindowTracker.fitted(
            kernel, rows, wanted, self.window, self.half_life, previous
        )

    def _learn(self, rows: Numbers) -> None:
        for piece in self._pieces(rows):
            self._tracker.learn(piece, self.tol)
            self._count(len(piece))

    def _track(self, rows: Numbers, step: int) -> Floats:
        if step > 1:
            return super()._track(rows, step)
        tables = []
        for piece in self._pieces(rows):
            tables.append(self._tracker.track(piece, self.tol))
            self._count(len(piece))
        is_whole = len(tables) == 1 and tables[0].shape[1] == self._tracker.n_wanted + 2
        return tables[0] if is_whole else self._stacked(tables)

    def _pieces(self, rows: Numbers) -> Iterable[Numbers]:
        return (rows,) if self._warm_up is None else self._warm_up_pieces(rows)

    def _warm_up_pieces(self, rows: Numbers) -> Iterator[Numbers]:
        """Cut rows at the warm-up's checkpoints. After each, resolve the settings anew."""
        while len(rows):
            first = self._warm_up
            piece = rows[: first.rows_to_checkpoint] if first else rows
            rows = rows[len(piece) :]
            self._tracker.ring.kernel.check_range(piece)
            yield piece
            if first is None:
                return
            grown = first.extended(piece)
            if grown is not first and grown.is_at_checkpoint:
                window, kernel = self._tracker.ring.oldest_first(), self._kernel_for(grown.rows)
                self._solve(window, kernel, previous=self._tracker.subspace)
            self._warm_up = None if grown.is_over else grown

    def _count(self, n_rows: int, *, fresh: bool = False) -> None:
        self.n_samples_seen_ = n_rows if fresh else self.n_samples_seen_ + n_rows
        if self._tracker.caveat:
            caveat, self._tracker.caveat = self._tracker.caveat, None
            warnings.warn(caveat, stacklevel=4)

    def _export_learned(self) -> State:
        return {
            "n_samples_seen": self.n_samples_seen_,
            "warm_up": self._warm_up and self._warm_up.export(),
            "tracker": self._tracker.export(),
        }

    def _restore_learned(self, state: StateReader) -> None:
        width = self.n_features_in_
        self.n_samples_seen_ = state.integer("n_samples_seen", low=1)
        self._warm_up = None
        if state.has("warm_up"):
            self._warm_up = WarmUp.restore(state.group("warm_up"), width)
        self._tracker = WindowTracker.restore(
            state.group("tracker"), width, self.window, self.half_life
        )

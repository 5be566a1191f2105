"""Kernel PCA of a whole history, in one pass and constant memory."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from akpca._base.arrays import Floats
from akpca._base.limits import MAX_LANDMARKS
from akpca._base.progress import task
from akpca._core.kernels import Kernel, KernelFunction
from akpca._core.landmarks.estimate import deficit_estimate
from akpca._core.landmarks.tracker import LandmarkTracker
from akpca._core.rows import (
    Rows,
    are_all_alike,
    doubles,
    is_sparse,
    rows_from,
    stack_rows,
    store_like,
    take_rows,
)
from akpca._estimators import settings
from akpca._estimators.advice import advise
from akpca._estimators.history import check_mergeable, check_weights, plan_for, typical_rows
from akpca._estimators.model import Model, columns_of, learned_by
from akpca._estimators.reading import SubspaceMixin
from akpca._estimators.stream import StreamMixin
from akpca._estimators.warm_up import WARM_UP_ROWS, Recipe, Stream


class IncrementalKernelPCA(StreamMixin, SubspaceMixin, Model):
    """Kernel PCA of every row so far, in one pass and in memory that does not grow with the rows.

    It keeps the rows' mean and covariance in the span of `n_landmarks` rows, which it exchanges as
    the data changes. With at least as many landmarks as rows, it is exact kernel PCA. Rows may be
    sparse or, under scikit-learn's `array_api_dispatch`, on a GPU.

    Parameters
    ----------
    n_components : int or float, default=10
        A count, or a share of the variance between 0 and 1. A share becomes a count when
        gamma is fixed (see Notes). There are fewer nonzero components than landmarks.
    n_landmarks : int, default=256
        Memory, and the time for each row, grow with its square.
    half_life : float, optional
        The age, in rows, at which a row counts half. By default all count alike.
    random_state : int or RandomState, optional
        Makes the choice of landmarks repeatable.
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
        Sparse rows are only scaled.
    preserve_dtype : bool, default=False
        Whether float32 rows get float32 answers. The model itself is always in float64. It can
        change in mid-stream.
    coordinates : {"principal", "stable"}, default="principal"
        "principal" scores are along the components, which turn and swap as the model learns.
        "stable" ones are rotated and shifted to stay close to those of before: use them to feed
        another model. T², SPE and the variances always belong to the principal components.
    verbose : bool, default=False
        Show the progress of `fit` on standard error.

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
        `reconstruction_error` includes it.
    error_estimate_ : float
        An estimate of the deficit that the landmarks cause: the share of the best attainable
        variance that the components miss. The eigenvalues' sum is low by about as much. It comes
        from a sample of the rows, and is not a bound. To lower it, raise `n_landmarks`.
    n_samples_seen_ : int
        Rows of weight 0 are not counted.
    subspace_ : Subspace
        A snapshot of the model.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Notes
    -----
    `fit` takes a median gamma and the scales from up to 20,000 rows across its input, and turns a
    share of variance into a count at its end. Without `fit` they come from the first 300 rows of
    the stream, whatever their weights. But a longer block that arrives before they are fixed
    counts whole, as in `fit`. After that they stay fixed.

    With the RBF kernel, `fit` chooses its landmarks from across all the rows where it can.
    That is quicker and more accurate than streaming them.

    Once they are fixed, and for a given `random_state`, the model does not depend on how a stream
    is cut into calls, or on reads between them.
    `half_life` counts every row whose weight is not 0. Signs hold along a
    stream, except where two eigenvalues nearly tie. Smooth data in few dimensions may keep fewer
    landmarks than allowed.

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

    _learned_type = Stream[LandmarkTracker]
    _takes_any_storage = True
    _adjustable = ("preserve_dtype", "verbose")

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
        *,
        preserve_dtype: bool = False,
        coordinates: str = "principal",
        verbose: bool = False,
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
        self.preserve_dtype = preserve_dtype
        self.coordinates = coordinates
        self.verbose = verbose

    @property
    def missed_variance_(self) -> float:
        return self._fitted.tracker.current.moments.missed_share

    @property
    def error_estimate_(self) -> float:
        tracker = self._fitted.tracker
        return deficit_estimate(tracker.current, tracker.subspace, tracker.plan.half_life)

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Start afresh with all these rows, oldest first. A memory map is read in blocks.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight 2 counts as two, and one of weight 0 is skipped.
        """
        rows, columns = self._first_rows(X)
        recipe, plan = Recipe.of(self), plan_for(self, rows)
        weights = check_weights(sample_weight, rows.shape[0], needs_some=True)
        typical = typical_rows(rows, None if sample_weight is None else weights)
        kernel = recipe.kernel.resolve(typical)
        kernel.check_range(rows)
        with task("Fitting", verbose=self.verbose):
            if sample_weight is None:
                tracker = LandmarkTracker.of_all(kernel, plan, rows)
            else:
                tracker = LandmarkTracker.start(kernel, plan, rows, weights)
        self._keep(Stream.begin(tracker.renew_guide(recipe.wanted), typical, recipe), columns)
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
        if not self.__sklearn_is_fitted__() and self._is_first_block_enough(X, sample_weight):
            return self.fit(X, sample_weight=sample_weight)
        if sample_weight is None:
            return super().partial_fit(X)
        if self.__sklearn_is_fitted__():
            rows = self._rows(X)
            weights = check_weights(sample_weight, rows.shape[0])
            self._keep(self._learn_rows(self._learned.draft(rows), rows, weights))
        elif (weights := check_weights(sample_weight, self._count(X))).any():
            rows, columns = self._first_rows(X)
            after = int((weights > 0).argmax()) + 1
            stream = self._start(rows[after - 1 : after, :], weights[after - 1]).draft(rows)
            self._keep(self._learn_rows(stream, rows_from(rows, after), weights[after:]), columns)
        return self

    def merge(self, other: "IncrementalKernelPCA") -> Self:
        """Add the rows that `other` has learned, as if they came after this model's own.

        Both need the same columns, kernel, gamma, scales and `half_life`. `other` is left as it
        was. A model that has learned nothing counts as no rows. The result keeps this model's
        `n_components` and `n_landmarks`.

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
        theirs, columns = learned_by(other), columns_of(other)
        kernel = theirs.tracker.kernel
        if self.__sklearn_is_fitted__():
            mine = learned_by(self).tracker
            check_mergeable((self, self._columns, mine.kernel), (other, columns, kernel))
            if is_sparse(mine.summary.sample.rows) != is_sparse(theirs.tracker.summary.sample.rows):
                raise ValueError(
                    "The models cannot be merged: one began with sparse rows, and the other with "
                    "dense ones. Fit both on the same kind."
                )
            self._keep(Stream(mine.merge(theirs.tracker)))
            return self
        self._check_settings()
        recipe, plan = Recipe.of(self), plan_for(self, theirs.tracker.summary.sample.rows)
        check_mergeable((self, columns, self._own_form_of(kernel)), (other, columns, kernel))
        tracker = LandmarkTracker(plan, theirs.tracker.close_block().within(plan))
        tracker = tracker.renew_guide(recipe.wanted)
        tracker = tracker.stabilize() if recipe.is_stable else tracker
        self._keep(Stream(tracker, theirs.first_rows), columns)
        return self

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.check_count("n_landmarks", self.n_landmarks, 2, MAX_LANDMARKS)
        settings.check_seed(self.random_state)
        settings.check_switch("preserve_dtype", self.preserve_dtype)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", *["float32"] * self._keeps_single()]
        return tags

    def _keeps_single(self) -> bool:
        return bool(self.preserve_dtype)

    def _sample(self) -> tuple[Rows, Floats]:
        sample = self._fitted.tracker.current.sample
        return sample.rows, sample.shares

    def _n_rows(self) -> float:
        return self._fitted.tracker.current.moments.weight

    def _is_first_block_enough(self, X: ArrayLike, sample_weight: ArrayLike | None) -> bool:
        """Whether some setting is left to the rows, and these are more than a warm-up takes."""
        self._check_settings()
        weights = check_weights(sample_weight, self._count(X))
        return Recipe.of(self).follows_rows and int(np.count_nonzero(weights)) > WARM_UP_ROWS

    def _own_form_of(self, kernel: Kernel) -> Kernel:
        """This model's kernel, with whatever its settings leave open taken from `kernel`."""
        own = Recipe.of(self).kernel.resolve(np.zeros((1, len(kernel.anchor))))
        if self.standardize and kernel.scale is not None:
            own = replace(own, offset=kernel.offset, scale=kernel.scale)
        return replace(own, gamma=kernel.gamma) if self.gamma == "median" else own

    def _start(self, rows: Rows, weight: float = 1.0) -> Stream:
        recipe, plan = Recipe.of(self), plan_for(self, rows)
        weights = np.full(rows.shape[0], weight)
        first = doubles(take_rows(rows, np.arange(len(weights))))
        tracker = LandmarkTracker.start(recipe.kernel.resolve(first), plan, first, weights)
        return Stream.begin(tracker.renew_guide(recipe.wanted), first, recipe)

    def _learn_rows(self, stream: Stream, rows: Rows, weights: Floats | None = None) -> Stream:
        known = check_weights(None, rows.shape[0]) if weights is None else weights
        if stream.first_rows is not None and np.count_nonzero(known) > WARM_UP_ROWS:
            first = stream.first_rows
            typical = stack_rows(first, store_like(typical_rows(rows, weights), first))
            if not are_all_alike(typical):
                return Stream(self._settle(stream.tracker, typical, rows, known))
        return stream.feed(
            rows, self, lambda it, span: it.feed(rows[span, :], known[span]), weights
        )

    def _settle(
        self, tracker: LandmarkTracker, typical: Rows, rows: Rows, weights: Floats
    ) -> LandmarkTracker:
        """End the warm-up with a long block, whose first rows alone may be unlike the rest."""
        recipe = Recipe.of(self)
        kernel = recipe.kernel.resolve(typical)
        kernel.check_range(rows)
        tracker = tracker.with_kernel(kernel, recipe.wanted)
        return tracker.feed(rows, weights).renew_guide(recipe.wanted)

    def _warn(self, stream: Stream, *, is_fresh: bool) -> None:
        was_warned = not is_fresh and self._learned.tracker.caveat
        if stream.tracker.caveat and not was_warned:
            kernel, rows = stream.tracker.kernel, stream.tracker.current.sample.rows
            warnings.warn(advise(stream.tracker.caveat, self, kernel, rows), stacklevel=4)

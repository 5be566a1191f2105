"""Everything that is read from a fitted kernel PCA, whichever method learned it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from akpca._base.arrays import Floats
from akpca._core.coordinates import Alignment, align
from akpca._core.preimage import WeightedRows, denoise_rows, pre_images
from akpca._core.rows import Rows, beside, doubles, in_precision, is_sparse, store_like, to_host
from akpca._core.structure import kept_structure
from akpca._core.subspace import Projection, Subspace
from akpca._estimators.inputs import as_rows, column_labels, is_single
from akpca._estimators.model import alignment_of, check_rows, subspace_of
from akpca._estimators.values import check_values

_KNOWN_ROWS = 2000  # among which `score` looks for neighbours


class OutputNamesMixin(ClassNamePrefixFeaturesOutMixin):
    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Any:
        """The names of the output columns. `input_features` may include the datetime column."""
        # A ColumnTransformer passes every column that it gave to `fit`, but the time is no feature.
        names = [] if input_features is None else np.ravel(input_features).tolist()
        if names and len(names) == getattr(self, "n_features_in_", 0) + 1:
            known = getattr(self, "feature_names_in_", names[1:])
            input_features = [name for name in names if name in known]
        return super().get_feature_names_out(input_features)


class SubspaceMixin(OutputNamesMixin, TransformerMixin):
    """For a `Model` that gives its current `Subspace`, and the number of rows it stands for."""

    def _current_subspace(self) -> Subspace:
        raise NotImplementedError

    def _n_rows(self) -> float:
        raise NotImplementedError

    def _sample(self) -> WeightedRows | None:
        """Rows to build pre-images from, where the support rows are too few."""
        return None

    def _alignment(self) -> Alignment | None:
        """What turns the subspace's scores into those that the model gives, if they differ."""
        return None

    def _keeps_single(self) -> bool:
        return False

    def _answer(self, values: Any, X: Any, rows: Rows) -> Any:
        """Move results to the rows' device and, if that is asked for, to the precision of `X`."""
        values = beside(values, rows)
        return in_precision(values, "float32") if self._keeps_single() and is_single(X) else values

    def _read(self, X: ArrayLike, statistic: str) -> Any:
        values = getattr(project(self, X), statistic)
        return self._answer(values, X, values)

    def _check_dense(self) -> None:
        if is_sparse(self.subspace_.support):
            raise ValueError(
                "A model of sparse rows has no pre-images, which would be dense. Fit on dense rows."
            )

    @property
    def subspace_(self) -> Subspace:
        """A snapshot of the model: support rows, coefficients, mean and variances."""
        return self._current_subspace()

    @property
    def explained_variance_(self) -> Floats:
        """The variance along each component; zero beyond `rank_`."""
        return self.subspace_.variances.copy()

    @property
    def explained_variance_ratio_(self) -> Floats:
        """Each component's share of the total variance in feature space."""
        subspace = self.subspace_
        total = max(subspace.total_variance, subspace.variances.sum())
        return subspace.variances / total if total else np.zeros_like(subspace.variances)

    @property
    def eigenvalues_(self) -> Floats:
        """On scikit-learn's scale: the number of rows times the variance."""
        return self.subspace_.variances * self._n_rows()

    @property
    def gamma_(self) -> float:
        """The gamma in use: the kernel's inverse squared width."""
        return self.subspace_.kernel.gamma

    @property
    def rank_(self) -> int:
        """How many components the data supports. The others score 0."""
        return self.subspace_.rank

    @property
    def n_components_(self) -> int:
        """The number of output columns."""
        return len(self.subspace_.variances)

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def transform(self, X: ArrayLike) -> Any:
        """The scores of rows, without learning them.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_components)
        """
        self._check_library(X, "transform")
        return self._read(X, "scores")

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The rows that scores stand for (their pre-images), in the units of the input.

        It is exact for the linear kernel and an estimate for the others. The cosine kernel sees
        no lengths, so its rows get the median length of the support rows.

        A regression is fitted at the first call after the model changes, so in a stream pass
        blocks rather than single rows. A model of sparse rows has no pre-images.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_components)
            Scores under the current model.

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        self._check_ready()
        self._check_dense()
        scores, labels = as_rows(X, as_stored=self._takes_any_storage), column_labels(X)
        if scores.shape[1] != self.n_components_:
            raise ValueError(
                f"X has {scores.shape[1]} columns, but the model has {self.n_components_} "
                "components. Pass scores from transform, or call denoise with the rows."
            )
        names = list(self.get_feature_names_out())
        if labels and labels != names and set(labels) == set(names):
            raise ValueError(f"X has its columns in another order. Pass them as {names}.")
        check_values(scores, labels)
        alignment = self._alignment()
        principal = alignment.undo(_dense(scores)) if alignment else _dense(scores)
        found = pre_images(self.subspace_, principal, self._sample())
        return self._answer(found, X, scores)

    def denoise(self, X: ArrayLike) -> Floats:
        """Rows without what lies outside the components: `inverse_transform` of their scores.

        Under the cosine kernel each row keeps its own length.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows, n_features)
        """
        rows = _rows_in_range(self, X)
        self._check_dense()
        return self._answer(denoise_rows(self.subspace_, _dense(rows), self._sample()), X, rows)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """How well the scores keep the structure of unseen rows, from 0 to 1. It needs no labels.

        It is the geometric mean of two shares. One is of the rows' variance, when each row is
        guessed from the 10 learned rows that are nearest in the scores. The other is what a linear
        model on the scores can predict of targets that change little between neighbouring rows,
        as labels do. `GridSearchCV` can compare kernels and gammas by it.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Rows that the model has not learned.
        y : ignored
        """
        rows, subspace = to_host(_rows_in_range(self, X)), self._current_subspace()
        if not rows.shape[0]:
            raise ValueError("X has no rows, and at least one is needed for a score.")
        known = (self._sample() or [subspace.support])[0]
        known = known[np.random.default_rng(0).permutation(known.shape[0])[:_KNOWN_ROWS]]
        sides = store_like(doubles(rows), known), known
        scores, known_scores = (subspace.project(side).scores for side in sides)
        points, known_points = map(subspace.kernel.standardize_rows, sides)
        return kept_structure(points, scores, known_points, known_scores)

    def reconstruction_error(self, X: ArrayLike) -> Floats:
        """Each row's squared distance from the components, in feature space (SPE, or Q).

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._read(X, "spe")

    def hotelling_t2(self, X: ArrayLike) -> Floats:
        """Each row's squared scores, divided by the components' variances and summed.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._read(X, "t2")


def project(model: Any, X: ArrayLike) -> Projection:
    rows = _rows_in_range(model, X)
    return align(subspace_of(model).project(rows), alignment_of(model))


def _rows_in_range(model: Any, X: ArrayLike) -> Rows:
    rows = check_rows(model, X)
    subspace_of(model).kernel.check_range(rows)
    return rows


def _dense(rows: Rows) -> Floats:
    return rows.toarray() if is_sparse(rows) else to_host(rows)

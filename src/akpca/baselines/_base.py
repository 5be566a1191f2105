"""What the baselines share: kernel settings, fitting and feeding."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from akpca._base.arrays import Floats, Numbers, as_floats
from akpca._base.constraints import Within
from akpca._base.limits import MAX_COMPONENTS, MAX_WINDOW, check_window_cells
from akpca._core.kernels import Kernel, KernelFunction, KernelRecipe
from akpca._core.subspace import Subspace
from akpca._estimators import settings
from akpca._estimators.inputs import as_rows
from akpca._estimators.model import Model, adopt
from akpca._estimators.reading import SubspaceMixin

State = TypeVar("State")


@dataclass(frozen=True, eq=False)
class Learned(Generic[State]):
    n_seen: Annotated[int, Within(1)]
    state: State


class Baseline(SubspaceMixin, Model):
    """A subclass turns rows into a state: a `Subspace`, or a value that has one."""

    _learned_type: ClassVar[Any] = Learned[Subspace]
    _most_rows: ClassVar[int] = 200_000

    def __init__(
        self,
        n_components: int = 10,
        *,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0

    def _solve(self, kernel: Kernel, rows: Floats) -> Any:
        raise NotImplementedError

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Start afresh with these rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        """
        rows, columns = self._first_rows(X)
        kept = np.array(
            self._select_rows(rows), dtype=np.float64, order="C"
        )  # the model may keep it
        adopt(self, columns, Learned(len(rows), self._solve(self._recipe.resolve(kept), kept)))
        return self

    @property
    def n_samples_seen_(self) -> int:
        return self._fitted.n_seen

    @property
    def _recipe(self) -> KernelRecipe:
        return KernelRecipe(self.kernel, self.gamma, self.degree, self.coef0)

    def _select_rows(self, rows: Numbers) -> Numbers:
        """The rows that `fit` learns from."""
        if len(rows) > self._most_rows:
            raise ValueError(
                f"X has {len(rows):,} rows, past {type(self).__name__}'s limit of "
                f"{self._most_rows:,}. Fit a sample, or use IncrementalKernelPCA."
            )
        return rows

    def _check_settings(self) -> None:
        settings.check_count("n_components", self.n_components, 1, MAX_COMPONENTS)
        settings.check_kernel(self.kernel, self.gamma, self.degree, self.coef0)

    def _current_subspace(self) -> Subspace:
        return getattr(self._fitted.state, "subspace", self._fitted.state)

    def _n_rows(self) -> int:
        return self.n_samples_seen_


class IncrementalBaseline(Baseline):
    """States are never changed in place, so an error in mid-call loses nothing."""

    _most_rows = 10_000_000

    def _advance(self, rows: Floats) -> Any:
        """The state after learning these rows too."""
        raise NotImplementedError

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn more rows, oldest first. On a fresh model it is `fit`, and fixes gamma.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : ignored
        """
        if self.__sklearn_is_fitted__():
            rows = as_floats(self._rows(X))
            self._learned.state.kernel.check_range(rows)
            self._learned = Learned(self._learned.n_seen + len(rows), self._advance(rows))
            return self
        self._check_settings()
        n_rows = len(as_rows(X))
        if n_rows == 1 and self._recipe.follows_rows:
            raise ValueError(
                "gamma='median' cannot be taken from 1 sample. Start with more rows, "
                "or give gamma as a number."
            )
        return self.fit(X) if n_rows else self


class WindowBaseline(IncrementalBaseline):
    """`fit` solves the last `window` rows exactly; later rows are learned one at a time."""

    def __init__(
        self,
        n_components: int = 10,
        *,
        window: int = 1000,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
    ) -> None:
        super().__init__(n_components, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
        self.window = window

    def _advance(self, rows: Floats) -> Any:
        state = self._learned.state
        for row in rows:
            state = state.step(row, self.window)
        return state

    def _select_rows(self, rows: Numbers) -> Numbers:
        check_window_cells(self.window, rows.shape[1], self.n_components)
        return rows[-self.window :]

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.check_count("window", self.window, 2, MAX_WINDOW)

    def _n_rows(self) -> int:
        return min(self.n_samples_seen_, self.window)

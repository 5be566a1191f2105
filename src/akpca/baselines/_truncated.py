"""The plain rank-2 recursion, closest to the wording of M. Ding, Z. Tian and H. Xu, "Adaptive
kernel principal component analysis", Signal Processing 90 (2010). The equations are our own.

With V and λ the components and variances, and u and v the arriving and leaving rows less the mean:

    C⁺ = V diag(λ) Vᵀ + (u uᵀ − v vᵀ) / N − (u − v)(u − v)ᵀ / N²
"""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from akpca._base.arrays import Floats, pad
from akpca._base.constraints import require
from akpca._core import exact
from akpca._core.kernels import Kernel
from akpca._core.ritz import Directions
from akpca._core.subspace import Subspace
from akpca.baselines._algebra import components_within, unit_coefficients
from akpca.baselines._base import Learned, WindowBaseline


@dataclass(frozen=True)
class _Window:
    subspace: Subspace  # its support is the window, oldest first
    # K times each component's coefficients, and last K times the mean's.
    scores: Annotated[Floats, "directions", "rows"]

    @property
    def kernel(self) -> Kernel:
        return self.subspace.kernel

    def step(self, row: Floats, window: int) -> "_Window":
        old, kernel = self.subspace, self.kernel
        n_old, rank, slides = len(old.support), old.rank, len(old.support) == window
        rows = np.vstack([old.support, row])
        lifted = kernel.lift(rows)
        ends = Directions(
            np.zeros((2, n_old + 1)), kernel.block(kernel.lift(rows[[-1, 0]]), lifted)
        )
        ends.coefficients[[0, 1], [-1, 0]] = 1.0  # the arriving row, and the oldest
        held = np.vstack([old.coefficients.T[:rank], old.mean_weights])
        known = Directions(
            pad(held, n_old + 1), np.column_stack([self.scores, held @ ends.scores[0, :-1]])
        )
        weights, products = known.coefficients[-1], known.scores[-1]
        components = Directions(known.coefficients[:-1], known.scores[:-1])
        terms = components.join(ends.centre(weights, products))

        moments = np.diag(np.r_[old.variances[:rank], 0.0, 0.0])
        if slides:
            moments[rank:, rank:] = (
                np.diag([1, -1]) / n_old - np.array([[1, -1], [-1, 1]]) / n_old**2
            )
            shift = np.array([1, -1]) / n_old
        else:
            moments[rank, rank] = 1 / (n_old + 1)
            moments *= n_old / (n_old + 1)
            shift = np.array([1 / (n_old + 1), 0])
        products = products + shift @ terms.scores[rank:]
        weights = np.r_[
            np.zeros(int(slides)), np.full(n_old + 1 - slides, 1 / (n_old + 1 - slides))
        ]

        span = unit_coefficients(Directions(terms.coefficients[:-1], terms.scores[:-1]))
        if slides:  # the leaving row can no longer support a component
            span.scores[:] -= span.coefficients[:, :1] * ends.scores[1]
            span.coefficients[:, 0] = 0.0
        diagonal, width = kernel.diagonal(lifted), len(old.variances)
        magnitude = max(np.abs(diagonal).max(), np.abs(products).max())
        span = span.centre(weights, products)
        variances, components = components_within(span, terms, moments, width, magnitude)

        kept = slice(int(slides), None)
        components = Directions(components.coefficients[:, kept], components.scores[:, kept])
        solution = exact.Solution(components, variances, width, products[kept], diagonal[kept])
        return self.of(kernel, rows[kept], solution)

    @classmethod
    def of(cls, kernel: Kernel, rows: Floats, solution: exact.Solution) -> Self:
        subspace = solution.subspace(kernel, rows, np.full(len(rows), 1 / len(rows)))
        return cls(subspace, np.vstack([solution.components.scores, solution.mean_products]))

    def check(self) -> None:
        shape = self.subspace.rank + 1, len(self.subspace.support)
        require(self.scores.shape == shape, f"scores should have the shape {shape}")


class TruncatedAKPCA(WindowBaseline):
    """Sliding-window kernel PCA that remembers nothing but its components and their variances.

    Variance that one step truncates is lost for good, so errors pile up; `AdaptiveKernelPCA`
    measures it anew from the window. Asking for more components than needed slows the loss.

    Parameters
    ----------
    n_components : int, default=10
    window : int, default=1000
    kernel, gamma, degree, coef0
        As in `akpca.AdaptiveKernelPCA`.
    """

    _learned_type = Learned[_Window]

    def _solve(self, kernel: Kernel, rows: Floats) -> _Window:
        weights = np.full(len(rows), 1 / len(rows))
        return _Window.of(kernel, rows, exact.solve(kernel, rows, weights, int(self.n_components)))

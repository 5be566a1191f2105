"""B. Schölkopf, A. Smola and K.-R. Müller, "Nonlinear component analysis as a kernel eigenvalue
problem", Neural Computation 10 (1998).
"""

from akpca._base.arrays import Floats
from akpca._core.exact import exact_subspace
from akpca._core.kernels import Kernel
from akpca._core.subspace import Subspace
from akpca.baselines._base import Baseline


class BatchKernelPCA(Baseline):
    """Exact, centred kernel PCA of up to 200,000 rows, in O(n_rows²) time and O(n_rows) memory.

    Parameters
    ----------
    n_components : int, default=10
    kernel, gamma, degree, coef0
        As in `akpca.AdaptiveKernelPCA`, which also lists the attributes.

    Examples
    --------
    >>> from akpca.datasets import rotating_parabola
    >>> BatchKernelPCA(2).fit_transform(rotating_parabola(50)).shape
    (50, 2)
    """

    def _solve(self, kernel: Kernel, rows: Floats) -> Subspace:
        return exact_subspace(kernel, rows, int(self.n_components))

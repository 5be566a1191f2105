"""K. I. Kim, M. O. Franz and B. Schölkopf's kernel Hebbian algorithm (2005), with the gains of
S. Günter, N. Schraudolph and S. V. N. Vishwanathan, "Fast iterative kernel principal component
analysis", JMLR 8 (2007).

With A the coefficients (a row for each component), k column p of the centred Gram matrix Kc, and
lt the lower triangle, one step is:  y = A k;  A += diag(gains) (y e_pᵀ − lt(y yᵀ) A).
"""

from collections import deque
from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from akpca._base.arrays import Floats, Indices, spans, tile_rows
from akpca._core.exact import Solution
from akpca._core.kernels import Kernel, KernelFunction
from akpca._core.ritz import Directions, rayleigh_ritz, steady_signs
from akpca._core.subspace import Subspace
from akpca._core.tiles import gram_product
from akpca._estimators import settings
from akpca.baselines._algebra import unit_coefficients
from akpca.baselines._base import Baseline

# The authors' settings for USPS, but for the constant gain.
RATES = {"constant": 0.05, "t": 1.0, "et*": 5.0, "et": 0.2, "smd": 0.2}
_META_RATE, _META_DECAY = 0.1, 0.99
_RETRIES = 20


class KernelHebbian(Baseline):
    """Kernel PCA by stochastic Hebbian updates, in passes over a fixed set of rows.

    The updates follow Günter et al.'s paper. At the end the components are made orthonormal and
    uncorrelated within the span that was learned. It takes at most 50,000 rows.

    Parameters
    ----------
    n_components : int, default=10
    gain : {"constant", "t", "et*", "et", "smd"}, default="et*"
        Constant; decaying with time; also divided by each eigenvalue; also multiplied by the
        eigenvalues' norm, and decaying sooner; or the last one, adapted by stochastic meta-descent.
    learning_rate : float, optional
        The first gain. By default the authors' value for USPS (ours, for "constant"), lowered
        until the updates do not diverge.
    n_passes : int, default=50
    random_state : int, optional
        Seeds the start and the order of the rows.
    kernel, gamma, degree, coef0
        As in `akpca.AdaptiveKernelPCA`.
    """

    _most_rows = 50_000

    def __init__(
        self,
        n_components: int = 10,
        *,
        gain: str = "et*",
        learning_rate: float | None = None,
        n_passes: int = 50,
        random_state: int | None = None,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = "median",
        degree: int = 3,
        coef0: float = 1,
    ) -> None:
        super().__init__(n_components, kernel=kernel, gamma=gamma, degree=degree, coef0=coef0)
        self.gain = gain
        self.learning_rate = learning_rate
        self.n_passes = n_passes
        self.random_state = random_state

    def _check_settings(self) -> None:
        super()._check_settings()
        settings.require(self.gain in list(RATES), "gain", self.gain, f"one of {list(RATES)}")
        rate = self.learning_rate
        valid = rate is None or (settings.is_number(rate) and rate > 0)
        settings.require(valid, "learning_rate", rate, "None or a positive number")
        settings.check_count("n_passes", self.n_passes, 1, 100_000)
        if self.random_state is not None:
            settings.check_count("random_state", self.random_state, 0)

    def _solve(self, kernel: Kernel, rows: Floats) -> Subspace:
        gram = CentredGram(kernel, rows)
        rates = RATES[self.gain] / 4.0 ** np.arange(_RETRIES)
        for rate in [self.learning_rate] if self.learning_rate else rates:
            run = passes(gram, self.n_components, self.gain, rate, self.random_state)
            try:
                coefficients = deque(islice(run, self.n_passes), maxlen=1)[0]
            except FloatingPointError:
                continue
            return gram.subspace(coefficients, self.n_components)
        raise ValueError(f"The updates diverged at learning_rate={rate:g}. Choose a smaller one.")


class CentredGram:
    """Kc, a tile at a time. It is scaled down if its diagonal is larger than an RBF kernel's."""

    def __init__(self, kernel: Kernel, rows: Floats) -> None:
        self.kernel, self.rows, self.lifted = kernel, rows, kernel.lift(rows)
        self.weights = np.full(len(rows), 1 / len(rows))
        self.means = gram_product(kernel, self.weights[None], self.lifted)[0]
        self.diagonal = kernel.diagonal(self.lifted)
        self.scale = max(1.0, (self.diagonal - 2 * self.means + self.means.mean()).max() / 2)

    def columns(self, order: Indices) -> Iterator[Floats]:
        for span in spans(len(order), tile_rows(len(order))):
            tile = self.kernel.block(self.kernel.lift(self.rows[order[span]]), self.lifted)
            tile -= self.means
            yield from (tile - tile.mean(axis=1, keepdims=True)) / self.scale

    def directions(self, coefficients: Floats) -> Directions:
        centred = coefficients - coefficients.mean(axis=1, keepdims=True)
        return Directions(centred, gram_product(self.kernel, centred, self.lifted))

    def product(self, coefficients: Floats) -> Floats:
        """A Kc."""
        scores = self.directions(coefficients).scores
        return (scores - scores.mean(axis=1, keepdims=True)) / self.scale

    def subspace(self, coefficients: Floats, width: int) -> Subspace:
        span = unit_coefficients(self.directions(coefficients))
        magnitude = float(max(np.abs(self.diagonal).max(), np.abs(self.means).max()))
        ritz = rayleigh_ritz(span, self.weights, magnitude)
        components = span.mix(ritz.mixing)
        components = components.rescale(steady_signs(components.scores, self.weights))
        solution = Solution(components, ritz.variances, width, self.means, self.diagonal)
        return solution.subspace(self.kernel, self.rows, self.weights)


def passes(
    gram: CentredGram, width: int, gain: str, rate: float, seed: int | None
) -> Iterator[Floats]:
    """The coefficients after each pass. Raises FloatingPointError if they diverge."""
    random, n_rows = np.random.default_rng(seed), len(gram.rows)
    coefficients = random.standard_normal((width, n_rows)) / np.sqrt(width * n_rows)
    meta = _MetaDescent(coefficients.shape) if gain == "smd" else None
    lower = np.tri(width)
    patience = 3 * n_rows if gain == "et*" else n_rows
    for first_step in count(0, n_rows):
        with np.errstate(over="raise", invalid="raise"):
            rates = np.full(width, float(rate))
            if gain not in ("constant", "t"):
                scores = gram.product(coefficients)
                rates *= _eigenvalue_factors(coefficients, scores, gain)
            order = random.permutation(n_rows)
            for step, (row, column) in enumerate(
                zip(order, gram.columns(order), strict=True), first_step
            ):
                gains = rates if gain == "constant" else rates * (patience / (step + patience))
                outputs = coefficients @ column
                feedback = lower * outputs * outputs[:, None]
                if meta:
                    gains = meta.adapt(gains, coefficients, scores, row, column, outputs, feedback)
                coefficients = coefficients - (gains[:, None] * feedback) @ coefficients
                coefficients[:, row] += gains * outputs
        if not np.abs(coefficients).max() < 1e50:  # a matrix product need not report its overflow
            raise FloatingPointError
        yield coefficients


def _eigenvalue_factors(coefficients: Floats, scores: Floats, gain: str) -> Floats:
    eigenvalues = np.linalg.norm(scores, axis=1) / np.linalg.norm(coefficients, axis=1)
    eigenvalues = np.maximum(eigenvalues, 1e-12 * eigenvalues.max() + 1e-100)
    return (1.0 if gain == "et*" else np.linalg.norm(eigenvalues)) / eigenvalues


class _MetaDescent:
    """Log-gains ρ, which follow the trace B of how the coefficients depend on them."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.log_gains, self.trace, self.lower = (
            np.ones(shape[0]),
            np.zeros(shape),
            np.tri(shape[0]),
        )

    def adapt(
        self,
        gains: Floats,
        coefficients: Floats,
        scores: Floats,
        row: int,
        column: Floats,
        outputs: Floats,
        feedback: Floats,
    ) -> Floats:
        """This step's gains. It also moves `scores`, A Kc, along with the step."""
        change = outputs[:, None] * column - feedback @ scores
        self.log_gains += _META_RATE * np.einsum("ij,ij->i", change, self.trace)
        gains = gains * np.exp(self.log_gains)
        scores += gains[:, None] * change

        trace = _META_DECAY * self.trace
        traced = trace @ column
        mixed = traced[:, None] * outputs
        on_coefficients = gains[:, None] * (feedback + self.lower * (mixed + mixed.T))
        self.trace = trace - (gains[:, None] * feedback) @ trace - on_coefficients @ coefficients
        self.trace[:, row] += gains * (outputs + traced)
        return gains

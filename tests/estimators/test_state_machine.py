"""Any mix of calls leaves the estimator where the naive reference is."""

import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from numpy.testing import assert_allclose, assert_array_equal

import akpca
from tests.reference import NaiveKernelPCA

WIDTH = 5
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@st.composite
def blocks(draw):
    random = np.random.default_rng(draw(st.integers(0, 99)))
    rows = random.normal(size=(draw(st.integers(1, 90)), WIDTH)) * 0.7 ** np.arange(WIDTH)
    n_distinct = draw(st.sampled_from([1, 3, 90, 90]))
    return rows[np.arange(len(rows)) % n_distinct] + draw(st.sampled_from([0, 0, 2]))


class Stream(RuleBasedStateMachine):
    """`twin` gets the same rows, but is never read, refused or saved."""

    @initialize(
        n_components=st.integers(1, 6),
        window=st.sampled_from([2, 9, 40, 70]),
        half_life=st.sampled_from([None, 15]),
        kernel=st.sampled_from(["rbf", "laplacian", "poly", "linear", "cosine"]),
        gamma=st.sampled_from(["median", 0.2]),
        rows=blocks(),
    )
    def start(self, rows, **chosen):
        self.model, self.twin = (akpca.AdaptiveKernelPCA(**chosen) for _ in range(2))
        self.seen = rows[:0]
        self.partial_fit(rows)

    def reference(self):
        model = self.model
        window, kernel = self.seen[-model.window :], {"kernel": model.kernel, "gamma": model.gamma_}
        return NaiveKernelPCA(window, model.n_components, model.half_life, **kernel)

    @rule(rows=blocks())
    def partial_fit(self, rows):
        self.model.partial_fit(rows), self.twin.partial_fit(rows)
        self.seen = np.vstack([self.seen, rows])

    @rule(rows=blocks(), step=st.sampled_from([1, 1, 7]))
    def track(self, rows, step):
        expected = self.model.reconstruction_error(rows[:1])
        result = self.model.track(rows, step)
        assert_allclose(result.spe[:1], expected, rtol=1e-5, atol=1e-7)
        assert_array_equal(np.column_stack(result), np.column_stack(self.twin.track(rows, step)))
        self.seen = np.vstack([self.seen, rows])

    @rule()
    def refine(self):
        self.model.refine(), self.twin.refine()
        reference = self.reference()
        rounding = 1e-11 * np.abs(reference.gram).max()
        assert_allclose(self.model.explained_variance_, reference.variances, 1e-8, rounding)

    @rule(rows=blocks(), method=st.sampled_from(["fit", "partial_fit", "track"]))
    def refuse(self, rows, method):
        rows[-1, -1] = np.nan
        with pytest.raises(ValueError, match="NaN"):
            getattr(self.model, method)(rows)

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            akpca.save(self.model, Path(folder, "model"))
            self.model = akpca.load(Path(folder, "model"))

    @rule()
    def pickle(self):
        self.model = pickle.loads(pickle.dumps(self.model))

    @invariant()
    def agrees_with_the_reference(self):
        assert self.model.n_samples_seen_ == len(self.seen)
        reference = self.reference()
        if not reference.variances.any():
            assert self.model.rank_ == 0
            return
        assert -1e-7 < reference.deficit(self.model.transform(reference.rows)) < 1e-2
        mean_spe = reference.weights @ self.model.reconstruction_error(reference.rows)
        held = self.model.explained_variance_.sum()
        assert mean_spe + held == pytest.approx(reference.total_variance, rel=1e-6)


TestStream = Stream.TestCase
TestStream.settings = settings(max_examples=60, stateful_step_count=20)

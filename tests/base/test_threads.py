"""Models on threads leave the process's own settings as they were."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCAOutlierDetector
from akpca._base import threads
from akpca._estimators.parts import Job
from akpca.datasets import turning_manifold

X = turning_manifold(400, 5)


def blas_counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def two_threads():
    limiter = threadpool_limits(2)
    with threadpool_limits(2):  # threadpoolctl ignores other threads until such a block has ended
        pass
    yield
    with limiter:
        pass


@pytest.mark.parametrize("first_to_leave", [0, 1])
def test_overlapping_calls_put_the_count_back(two_threads, first_to_leave):
    entered, may_leave = (Event(), Event()), (Event(), Event())

    def hold(number):
        with threads.one_blas_thread():
            entered[number].set()
            assert may_leave[number].wait(60)

    with ThreadPoolExecutor(2) as pool:
        calls = []
        for number in 0, 1:
            calls.append(pool.submit(hold, number))
            assert entered[number].wait(60)
        counts_inside = blas_counts()
        for number in first_to_leave, 1 - first_to_leave:
            may_leave[number].set()
            calls[number].result()
    assert (counts_inside, blas_counts()) == ({1}, {2})


def test_models_on_threads_answer_alike_and_leave_the_program_free_to_set_a_limit(two_threads):
    def errors(_):
        return IncrementalKernelPCA(3, 16, random_state=0).track(X, 50).spe

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(errors, range(8)))
        assert blas_counts() == {2}
        with threadpool_limits(1):  # while the pool's threads still live
            assert blas_counts() == {1}
            expected = errors(None)
    assert_allclose(results, [expected] * 8, atol=1e-9)


def test_a_process_with_its_own_limit_is_never_touched(monkeypatch):
    with threadpool_limits(1):
        monkeypatch.setattr(threads._blas(), "limit", pytest.fail)
        assert AdaptiveKernelPCA(3, 100).track(X).spe.any()


def test_learning_leaves_the_warning_filters_alone(monkeypatch):
    def learn():
        for rows in X, pl.DataFrame(X), (100 * X).astype(int):
            AdaptiveKernelPCA(3, 100).fit(rows[:100]).track(rows)
            IncrementalKernelPCA(3, 16).fit(rows).transform(rows)
            KernelPCAOutlierDetector(n_landmarks=16).fit(rows).predict(rows)
        job = Job.of(IncrementalKernelPCA(3, 16, gamma=1e9), X[:1])
        return job.head(iter(np.split(X, 4)))

    learn()  # it imports
    with warnings.catch_warnings(action="error"), monkeypatch.context() as patch:
        patch.setattr(warnings, "catch_warnings", None)
        assert learn().n_rows

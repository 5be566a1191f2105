import io
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from sklearn import clone

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCA, KernelPCAOutlierDetector
from akpca._base import progress
from akpca.datasets import turning_manifold

FITS = [
    (KernelPCA(2, kernel="rbf"), "solver pass 2, 100%"),
    (AdaptiveKernelPCA(2, window=1500), "solver pass 2, 100%"),
    (IncrementalKernelPCA(2, 32, random_state=0), "summarising, 2,048 of 3,200 rows"),
    (IncrementalKernelPCA(2, 32, half_life=900, random_state=0), "learning, 3,200 of 3,200 rows"),
    (KernelPCAOutlierDetector(n_landmarks=32), "finding remote rows"),
]


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def every_report(monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)


def stages(capsys):
    return [line.split("] ", 1)[1] for line in capsys.readouterr().err.splitlines()]


def answer(model, X):
    return (getattr(model, "transform", None) or model.decision_function)(X)


@pytest.mark.parametrize(("model", "stage"), FITS, ids=range(len(FITS)))
def test_a_fit_shows_its_advance_and_finds_the_same(model, stage, capsys, every_report):
    X = turning_manifold(3200, 5)
    quiet = clone(model).fit(X)
    assert capsys.readouterr() == ("", "")
    shown = clone(model).set_params(verbose=True).fit(X)
    lines = stages(capsys)
    assert f"Fitting: {stage}" in lines
    assert lines[-1] == "Fitting: done"
    assert_array_equal(answer(shown.set_params(verbose=False), X[:9]), answer(quiet, X[:9]))


def test_a_log_gets_few_lines(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", float("inf"))
    with progress.task("Job", verbose=True):
        assert list(progress.reported(range(50), "reading", 500, 10)) == list(range(50))
    assert stages(capsys) == ["Job: reading, 0 of 500 rows", "Job: done"]


def test_a_loop_within_a_loop_is_not_shown(capsys, every_report):
    with progress.task("Job", verbose=True):
        for _ in progress.reported("ab", "outer", 15, 10):
            progress.report("inner")
        progress.report("next")
    outer = [f"Job: outer, {done} of 15 rows" for done in (0, 10, 15)]
    assert stages(capsys) == [*outer, "Job: next", "Job: done"]


def test_each_thread_has_its_own_task(capsys):
    def work(title):
        with progress.task(title, verbose=title == "Loud"):
            progress.report(f"stage of {title}")

    with progress.task("Main", verbose=True), ThreadPoolExecutor(2) as pool:
        list(pool.map(work, ["Loud", "Quiet"]))
    assert stages(capsys) == ["Loud: stage of Loud", "Loud: done", "Main: done"]


def test_a_terminal_gets_a_bar_and_is_given_back_after_an_error(monkeypatch):
    def fail():
        with progress.task("Job", verbose=True):
            progress.report("reading", 30, 40, "rows")
            raise KeyboardInterrupt

    monkeypatch.setenv("TERM", "xterm")
    for _ in range(2):
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        with pytest.raises(KeyboardInterrupt):
            fail()
        assert sys.stderr is terminal
        assert "reading, 30 of 40 rows" in terminal.getvalue()
        assert "\x1b[?25h" in terminal.getvalue()  # the cursor is shown again

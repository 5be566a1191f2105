import copy
import gc
import os
from collections import defaultdict

import joblib
import numpy as np
import pytest
from hypothesis import settings

from akpca._core import native
from akpca._core.kernels import Custom
from akpca._monitor.detectors import kernel_chart
from benchmarks import public_data

pytest_plugins = ["tests.browsers"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Their tests train monitors on the same rows again and again, and are not about the solver.
FOLDERS_THAT_SHARE_SOLUTIONS = {"cli", "monitor", "pipeline", "report"}
_solutions = {}


@pytest.hookimpl(tryfirst=True)  # before the mark `slow` is looked at
def pytest_collection_modifyitems(items):
    cases_by_test = defaultdict(list)
    for item in items:
        if item.get_closest_marker("each_value") and not item.get_closest_marker("slow"):
            cases_by_test[item.path, item.originalname].append(item)
    for cases in cases_by_test.values():
        for case in find_surplus(cases):
            case.add_marker(pytest.mark.slow)


def find_surplus(cases):
    """The cases that are left once each value of each parameter has been chosen."""
    left = {case: set(map(repr, case.callspec.params.items())) for case in cases}
    while any(left.values()):
        chosen = left.pop(max(left, key=lambda case: len(left[case])))
        left = {case: values - chosen for case, values in left.items()}
    return list(left)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all the libraries


@pytest.fixture(autouse=True)
def _a_monitors_kernel_pca_is_solved_once(request, monkeypatch):
    """It is most of the training, and depends on its arguments alone."""
    solve = kernel_chart.exact_subspace

    def solve_or_recall(kernel, *arguments):
        if isinstance(kernel, Custom):  # a test's own function may count its calls, or fail
            return solve(kernel, *arguments)
        key = joblib.hash((kernel, arguments))
        if key not in _solutions:
            _solutions[key] = copy.deepcopy(solve(kernel, *arguments))
        return copy.deepcopy(_solutions[key])

    if request.path.parent.name in FOLDERS_THAT_SHARE_SOLUTIONS:
        monkeypatch.setattr(kernel_chart, "exact_subspace", solve_or_recall)


@pytest.fixture(autouse=True)
def _scikit_learn_runs_its_array_api_checks(request, monkeypatch):
    if "check_array_api" in request.node.name:
        monkeypatch.setenv("SCIPY_ARRAY_API", "1")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=native.engine.instruction_sets() if native.engine else [None])
def instruction_set(request, monkeypatch):
    """Each that this processor can run."""
    if request.param is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the extension is not built")
    monkeypatch.setattr(native, "instruction_set", request.param)
    return request.param


@pytest.fixture(scope="session")
def data_folder():
    if not public_data.FOLDER.is_dir():
        reason = f"no public data in {public_data.FOLDER}: set AKPCA_DATA (see docs/data.md)"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return public_data.FOLDER

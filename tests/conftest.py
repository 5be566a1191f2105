import os

import numpy as np
import pytest
from hypothesis import settings

from akpca._core import native
from benchmarks import public_data

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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

"""The process that compiles the row step, against the next one, which loads it from the cache."""

import os
import subprocess
import sys

import numpy as np

PROGRAM = """
import logging, sys
import numpy as np
from akpca import AdaptiveKernelPCA

logging.basicConfig(level=logging.INFO)
rows = np.random.default_rng(0).normal(size=(500, 20))
scores = []
for kernel in "rbf", "laplacian", "poly", "linear":
    model = AdaptiveKernelPCA(10, window=300, kernel=kernel).fit(rows[:300])
    model.track(rows[300:], step=1)
    scores.append(model.transform(rows))
np.save(sys.argv[1], scores)
"""


def test_only_the_first_run_compiles_and_both_agree_to_the_bit(tmp_path):
    """Otherwise a model saved by the first run on a machine would not resume exactly."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}

    def run(name):
        command = [sys.executable, "-c", PROGRAM, tmp_path / name]
        ended = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr
        return ended.stderr.count("Compiling the row step"), np.load(tmp_path / name)

    (first_notices, first), (second_notices, second) = run("first.npy"), run("second.npy")
    assert (first_notices, second_notices) == (1, 0)
    assert np.isfinite(first).all()
    np.testing.assert_array_equal(first, second)

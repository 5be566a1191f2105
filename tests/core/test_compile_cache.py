"""Numba's cache: a first run against the next, and a cache that is broken."""

import os
import subprocess
import sys

import numpy as np
import pytest

ROW_STEP = """
import logging, sys
import numpy as np
from akpca import AdaptiveKernelPCA

logging.basicConfig(level=logging.INFO)
random = np.random.default_rng(0)
scores = []
for width in 20, 1:  # one feature leaves faint components, which take other branches
    rows = random.normal(size=(500, width))
    for kernel in "rbf", "laplacian", "poly", "linear":
        model = AdaptiveKernelPCA(10, window=300, kernel=kernel).fit(rows[:300])
        model.track(rows[300:], step=1)
        scores.append(model.transform(rows))
np.save(sys.argv[1], scores)
"""
# A loop that compiles in no time, in a file with the real one's name.
SMALL_LOOP = """
import logging
from akpca._base.jit import compiled_for

def run(number):
    return 2 * number

logging.basicConfig(level=logging.INFO)
assert compiled_for(run, 1)(21) == 42
"""


def n_compilations(cache, *arguments, **options):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, *arguments]
    ended = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stderr.count("Compiling the row step")


def test_only_the_first_run_compiles_and_both_agree_to_the_bit(tmp_path):
    """Otherwise a model saved by the first run on a machine would not resume exactly."""
    first, second = tmp_path / "first.npy", tmp_path / "second.npy"
    assert [n_compilations(tmp_path, "-c", ROW_STEP, path) for path in (first, second)] == [1, 0]
    assert np.isfinite(np.load(first)).all()
    np.testing.assert_array_equal(np.load(first), np.load(second))


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "compiled.py"
    path.write_text(SMALL_LOOP)
    return path


def spoil_machine_code(content):
    start = content.index(b"\x7fELF") + 64 if b"\x7fELF" in content else len(content) // 2
    return content[:start] + b"\xff" * 200 + content[start + 200 :]


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: b""),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", spoil_machine_code),
        ("*.sha256", lambda content: b""),
    ],
)
def test_a_damaged_cache_costs_one_compilation(tmp_path, program, pattern, damage):
    assert n_compilations(tmp_path / "cache", program) == 1
    (file,) = (tmp_path / "cache").rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [n_compilations(tmp_path / "cache", program) for _ in range(2)] == [1, 0]


def test_a_cache_that_cannot_be_read_or_cleared_stops_nothing(tmp_path, program):
    n_compilations(tmp_path / "cache", program)
    (index,) = (tmp_path / "cache").rglob("*.nbi")
    index.unlink()
    index.mkdir()
    assert n_compilations(tmp_path / "cache", program) == 1


def test_a_full_disk_stops_nothing(tmp_path, program):
    resource = pytest.importorskip("resource")

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert n_compilations(tmp_path / "cache", "-B", program, preexec_fn=fill_the_disk) == 1

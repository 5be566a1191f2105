"""With no compiler the install succeeds, and NumPy does the work."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from akpca import AdaptiveKernelPCA
from akpca._core import native
from akpca.datasets import turning_manifold
from tests.reference import NaiveKernelPCA

ROOT = Path(__file__).parents[2]
STREAM = (
    "import akpca, numpy; model = akpca.AdaptiveKernelPCA(2, 20)\n"
    "for _ in range(2): model.track(numpy.random.default_rng(0).random((30, 3)))\n"
    "print(akpca.__file__, model.n_samples_seen_)"
)


@pytest.mark.filterwarnings("ignore:akpca was installed without")
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_numpy_alone_follows_a_stream(monkeypatch, kernel):
    X = turning_manifold(200, 6)
    expected = AdaptiveKernelPCA(3, 60, kernel=kernel, gamma=0.1).track(X)
    monkeypatch.setattr(native, "instruction_set", None)
    model = AdaptiveKernelPCA(3, 60, kernel=kernel, gamma=0.1)
    found = np.concatenate([model.track(part).spe for part in np.array_split(X, 7)])
    assert_allclose(found, expected.spe, atol=2e-3 * expected.spe.max())
    exact = NaiveKernelPCA(X[-60:], 3, kernel=kernel, gamma=0.1)
    assert_allclose(model.explained_variance_, exact.variances, rtol=1e-3)


def test_a_wheel_builds_with_no_compiler_and_says_so_once(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("*.so", "*.egg-*"))
    for name in "pyproject.toml", "setup.py", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    environment = os.environ | {"CC": "no-compiler", "CXX": "no-compiler"}
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, env=environment, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")

    def run(*arguments):
        where = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=where, capture_output=True, text=True)

    assert "NumPy only" in run("-m", "akpca", "--version").stdout
    ended = run("-c", STREAM)
    assert ended.stdout.split() == [str(tmp_path / "site/akpca/__init__.py"), "60"]
    assert ended.stderr.count("without its compiled extension") == 1

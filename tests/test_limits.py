"""Input past a limit is refused before anything large is allocated."""

import subprocess
import sys

import pytest

SCRIPT = """
import io, json, resource, zipfile
import numpy as np, psutil
from akpca import *
from akpca._tables import ReadOptions, open_table

def repeated(*shape):
    return np.broadcast_to(np.arange(shape[0], dtype=float)[:, None], shape)

def read(path):
    with open_table(path, ReadOptions(), print) as table:
        list(table.files[0].batches())

with open("line.csv", "w") as file:
    file.writelines("1.5," * 10**6 for _ in range(30))
with zipfile.ZipFile("bomb", "w") as archive:
    archive.writestr("header.npy", "")
    archive.filelist[0].file_size = 2**40

attempts = {
    "window": lambda: AdaptiveKernelPCA(window=10**9).fit(repeated(5, 3)),
    "cells": lambda: AdaptiveKernelPCA(window=10**6).partial_fit(repeated(5, 5000)),
    "components": lambda: AdaptiveKernelPCA(10**8).fit(repeated(5, 3)),
    "features": lambda: AdaptiveKernelPCA().fit(repeated(1000, 10**8)),
    "landmarks": lambda: IncrementalKernelPCA(n_landmarks=10**6).fit(repeated(5, 3)),
    "monitor": lambda: KernelPCAMonitor(lags=100).fit(repeated(400, 90_000)),
    "line": lambda: read("line.csv"),
    "model file": lambda: load("bomb"),
}
cap = psutil.Process().memory_info().vms + 250 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for name, attempt in attempts.items():
    try:
        attempt()
    except (ValueError, MemoryError) as error:
        print(name, "refused" if "limit" in str(error) else repr(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_refusals_come_under_a_memory_cap(tmp_path):
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True
    )
    outcomes = run.stdout.splitlines()
    assert len(outcomes) == SCRIPT.count(": lambda"), run.stderr
    assert [outcome for outcome in outcomes if not outcome.endswith(" refused")] == []

"""Start-up, and speed while another process keeps a core busy.

python -m benchmarks.machine [--only TABLE ...]
"""

import copy
import subprocess
import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA, KernelPCA, KernelPCAMonitor
from akpca.datasets import turning_manifold
from benchmarks import public_data
from benchmarks.measure import print_chosen, timed

N_STARTS = 5


def start():
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "small.csv"), turning_manifold(500, 8), delimiter=",")
        options = {"cwd": folder, "check": True}

        def seconds(*arguments):
            command = [sys.executable, *arguments]
            Path(folder, "state.npz").unlink(missing_ok=True)
            return timed(lambda: subprocess.run(command, capture_output=True, **options))[1]

        yield (
            "`akpca track`, the first time (one run)",
            f"{seconds('-m', 'akpca', 'track', 'small.csv'):.0f}",
        )
        commands = {
            "`akpca --help`": ["-m", "akpca", "--help"],
            "`akpca track --state`": ["-m", "akpca", "track", "small.csv", "--state", "state.npz"],
            "importing scikit-learn's `KernelPCA`": ["-c", "import sklearn.decomposition"],
        }
        turns = [[seconds(*command) for command in commands.values()] for _ in range(N_STARTS)]
        for name, times in zip(commands, np.transpose(turns), strict=True):
            yield name, f"{np.median(times):.1f} ({times.min():.1f} to {times.max():.1f})"


@contextmanager
def busy_core():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def busy():
    warnings.simplefilter("ignore", UserWarning)
    plant = public_data.standardised(public_data.plant_runs(range(5)), 1000)
    history = turning_manifold(100_000, plant.shape[1])
    window = AdaptiveKernelPCA().fit(plant[:1000])
    monitor = KernelPCAMonitor().fit(public_data.tennessee_eastman("d00"))
    normal = public_data.tennessee_eastman("d00_te")
    jobs = {
        "the window": lambda: copy.deepcopy(window).track(plant[1000:]),
        "`transform`": lambda: window.transform(history),
        "exact fit": lambda: KernelPCA(10, kernel="rbf").fit(history[:8000]),
        "whole history": lambda: IncrementalKernelPCA(random_state=0).fit(history),
        "the monitor": lambda: copy.deepcopy(monitor).track(normal),
    }

    def seconds(job, limit):
        with threadpool_limits(limit):
            return timed(job)[1]

    with busy_core():
        for name, job in jobs.items():
            turns = [[seconds(job, limit) for limit in (None, 1)] for _ in range(5)]
            default, single = np.median(turns, axis=0)
            yield name, f"{default / single:.2f}"


TABLES = {
    "start": (["command", "seconds: median of five (range)"], start),
    "busy": (["work", "time, over that with one BLAS thread"], busy),
}


def main():
    print_chosen(TABLES, __doc__)


if __name__ == "__main__":
    main()

import io
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from akpca._cli import main
from tests.processes import ForkedCommand


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out))

    def assert_refused(self, *phrases):
        assert self.code == 1
        last = self.err.splitlines()[-1]
        assert last.startswith("Error: ")
        assert all(phrase in last for phrase in phrases), last


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def akpca(capfd, monkeypatch):
    """Run the command in this process, where an uncaught exception fails the test."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["akpca", *map(str, arguments)])
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def spawn():
    """Start the command as a process, with pipes."""
    started = []

    def start(*arguments, **streams):
        started.append(ForkedCommand(list(map(str, arguments)), **streams))
        return started[-1]

    yield start
    for process in started:
        process.close()


@pytest.fixture
def spawn_afresh():
    """In a new interpreter, which takes seconds. For tests of how Python itself ends."""
    started = []

    def start(*arguments, **streams):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [sys.executable, "-m", "akpca", *map(str, arguments)]
        started.append(subprocess.Popen(command, text=True, bufsize=1, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def plant(tmp_path):
    """900 rows in plant.csv. The flow is faulty in rows 700 to 749."""
    random = np.random.default_rng(0)
    values = random.normal(size=(900, 2)) @ random.normal(size=(2, 4))
    values = (values + 0.2 * random.normal(size=values.shape)) * [1, 10, 0.1, 5] + 20
    values[700:750, 1] += 60
    frame = pd.DataFrame(values.round(4), columns=["level", "flow", "pressure", "heat"])
    frame.insert(0, "time", pd.date_range("2024-03-01", periods=900, freq="min").astype(str))
    frame.to_csv(tmp_path / "plant.csv", index=False)
    return frame

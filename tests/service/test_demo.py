import signal
import subprocess
import sys
import time
from contextlib import closing

import httpx
import pandas as pd
import pytest

from akpca import KernelPCAMonitor
from akpca._base.time import SECOND
from akpca._service.demo import SimulatedPlant
from akpca._service.demo_plant import MACHINES, TRAINING_ROWS
from tests.receivers import eventually

AN_HOUR = 3600  # rows


def test_the_demo_shows_its_faults_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.delenv("AKPCA_TOKEN", raising=False)
    command = [sys.executable, "-m", "akpca", "serve", "--demo", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            link = httpx.URL(demo.stdout.readline().strip())
            with closing(httpx.Client(trust_env=False, timeout=60)) as browser:
                browser.get(link)

                def read(path):
                    return browser.get(link.join(path)).raise_for_status().json()

                def read_alarm():
                    time.sleep(0.3)
                    return read("/api/events?asset=Feed pump 1")

                alarm = eventually(read_alarm)[-1]
                statuses = {each["name"]: each["status"] for each in read("/api/assets")}
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert (len(statuses), statuses["Chiller 2"]) == (7, "training")
    assert alarm["variables"][0]["name"] == "Bearing temperature (°C)"
    assert list(tmp_path.glob("akpca-demo-*")) == []


@pytest.mark.parametrize("seconds", [0, 600, 3600, 7200, 10**6])
def test_its_clock_stays_within_two_days_before_now(seconds):
    plant = SimulatedPlant()
    row = plant.find_latest_row(now := plant.began + seconds)
    (record,) = plant.simulate(range(row, row + 1))["Supply fan"]
    assert now - 2 * 86_400 < record.stamp.time / SECOND <= now
    assert row >= min(seconds, AN_HOUR) - 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("machine", MACHINES, ids=lambda machine: machine.name)
def test_in_an_hour_each_fault_is_alerted_and_nothing_else(machine):
    rows = range(machine.installed, min(machine.stopped, AN_HOUR))
    times = pd.date_range("2024-01-01", periods=len(rows), freq="30s")
    frame = pd.DataFrame(map(machine.read, rows), times, dtype=float)
    monitor = KernelPCAMonitor(inputs=list(machine.kind.inputs)).fit(frame[:TRAINING_ROWS])
    monitor.track(frame[TRAINING_ROWS:])
    alerts = [each for each in monitor.events_ if each.announced_at is not None]
    faults = [machine._find_fault(rows[TRAINING_ROWS + each.announced_at])[0] for each in alerts]
    assert all(each.variables[0] in fault for each, fault in zip(alerts, faults, strict=True))
    assert len(alerts) in (range(7, 15) if machine.first_fault < AN_HOUR else [0])

import numpy as np
import pytest

from akpca import KernelPCAMonitor
from benchmarks import hard_life, turbine
from benchmarks import monitoring_protocols as protocols

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")


def fit(rows):
    return KernelPCAMonitor().fit(rows)


@pytest.fixture(scope="module")
def plant_monitor(data_folder):
    return fit(protocols.plant("d00"))


def test_tennessee_eastman(plant_monitor):
    assert protocols.plant_false_alarms(plant_monitor) <= 0.01
    detection = protocols.plant_detection(plant_monitor, protocols.DETECTABLE)
    assert np.mean(list(detection.values())) >= 0.9
    assert protocols.afresh(plant_monitor, protocols.plant("d21_te")).drift[-100:].min() > 1


def test_a_turbine_is_judged_given_the_wind(data_folder):
    found = turbine.outcome(KernelPCAMonitor(inputs=[turbine.WIND]), n_training=1000)
    assert found.alarm_share <= 0.05
    assert found.n_alerted == found.n_stops == 9
    assert found.n_alerts <= 10


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*set aside")
def test_a_sudden_stop_in_a_new_wind_does_not_lock_the_turbine_in_alarm(data_folder):
    found = turbine.outcome(KernelPCAMonitor(inputs=[turbine.WIND]), n_training=2000)
    assert found.alarm_share <= 0.05


def test_harmless_drift(plant_monitor):
    false_alarms = protocols.drift_false_alarms(plant_monitor, n_seeds=6)
    assert false_alarms.mean() <= 0.015
    assert false_alarms.max() <= 0.05


def test_known_causes(plant_monitor):
    assert np.mean(list(protocols.right_causes(plant_monitor).values())) >= 0.9


@pytest.mark.parametrize("seed", range(3))
def test_the_inside_of_a_ring(seed):
    false_alarms, detection = protocols.ring(fit, seed)
    assert false_alarms <= 0.03
    assert detection >= 0.95


def test_skab(data_folder):
    tally = protocols.skab(fit)
    assert tally.row_f1 >= 0.82
    assert tally.alarm_share <= 0.2
    assert tally.event_f1 >= 0.8


@pytest.mark.filterwarnings("ignore:.*set aside")
def test_server(data_folder):
    ((training, rows, faulty),) = protocols.server_runs("machine-1-6")
    alarm = KernelPCAMonitor(rebaseline_after=200).fit(training).track(rows).alarm
    incidents = np.cumsum(np.diff(faulty, prepend=False) & faulty)
    assert alarm[~faulty].mean() <= 0.07
    assert len(set(incidents[alarm & faulty])) >= 26


def test_a_bias_in_any_one_sensor(plant_monitor):
    share_told, error = protocols.biases(plant_monitor)
    assert share_told >= 0.9
    assert error <= 0.3


ONE_OF_EACH_KIND = ("together", "noisy zeros", "rebaseline_after", "B accepted")
HISTORIES = [
    name
    if any(kind in name for kind in ONE_OF_EACH_KIND)
    else pytest.param(name, marks=pytest.mark.slow)
    for name in hard_life.HISTORIES
    if "nobody" not in name
]


@pytest.mark.filterwarnings("ignore:.*set aside")
@pytest.mark.parametrize("history", HISTORIES)
def test_no_history_blinds_the_monitor_or_locks_it(data_folder, history):
    """A gross fault, a step in one sensor and a faint swing. The benchmark runs all 18."""
    life = hard_life.HISTORIES[history](KernelPCAMonitor)
    outcome = hard_life.outcome(life, faults=(1, 4, 10))
    assert outcome.detection >= 0.83
    assert outcome.n_announced == 3
    assert outcome.false_alarms <= 0.03


@pytest.mark.slow
def test_faults_are_announced_during_an_alarm_that_never_ends(data_folder):
    outcome = hard_life.outcome(hard_life.unaccepted_grade(KernelPCAMonitor))
    assert outcome.detection >= 0.83
    assert outcome.n_announced >= 13

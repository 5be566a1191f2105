import numpy as np
import pytest

from akpca import KernelPCAMonitor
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
    assert np.mean(list(detection.values())) >= 0.86
    assert protocols.afresh(plant_monitor, protocols.plant("d21_te")).drift[-100:].min() > 1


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
    f1, false_alarms, _ = protocols.skab(fit)
    assert f1 >= 0.78
    assert false_alarms <= 0.28


def test_server(data_folder):
    false_alarms, caught, _ = protocols.server(KernelPCAMonitor(rebaseline_after=200).fit)
    assert false_alarms <= 0.07
    assert caught >= 26

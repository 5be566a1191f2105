import pytest

from akpca._cli.showcase import judge, watch
from akpca.datasets import drifting_process
from tests.slow import slow


@pytest.mark.parametrize("seed", [0, *slow(1, 2)])
def test_the_adaptive_monitor_is_quiet_in_drift_and_names_both_faults(seed):
    process = drifting_process(random_state=seed)
    adaptive, static = (judge(process, *watch(process, learn=learn)) for learn in (True, False))
    assert adaptive.false_alarms < 0.05
    assert static.false_alarms > 0.25
    assert min(adaptive.detected) > 0.95
    assert adaptive.named == [fault.sensor for fault in process.faults]

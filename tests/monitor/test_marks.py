"""Accepted states, known faults, and what can change after `fit`."""

import copy
import pickle

import numpy as np
import pytest

from akpca import KernelPCAMonitor

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")
STEPS = 2 * np.eye(6)


@pytest.fixture
def monitor(process):
    return KernelPCAMonitor().fit(process(500, seed=9))


def share_in_alarm(monitor, rows):
    return copy.deepcopy(monitor).track(rows).alarm[20:].mean()


def visit(monitor, rows, step, *, comes_back=True):
    """Track a stretch with a step in it, and return its alarm."""
    start = monitor.n_samples_seen_ + 50
    monitor.track(np.vstack([rows[:50], rows[50:150] + step, rows[150 : 150 + 50 * comes_back]]))
    return next(e for e in monitor.events_ if e.kind == "alarm" and e.start <= start <= e.end)


@pytest.mark.parametrize("comes_back", [False, True], ids=["ongoing", "ended"])
def test_a_state_marked_normal_is_accepted_besides_the_others(process, monitor, comes_back):
    for seed, step in enumerate(STEPS[[0, 3]]):
        event = visit(monitor, process(200, seed=seed), step, comes_back=comes_back)
        monitor.mark(event.id, "normal")
    monitor.track(process(1500, seed=4))
    rows = process(300, seed=5)
    assert max(share_in_alarm(monitor, rows + step) for step in (0, *STEPS[[0, 3]])) < 0.05
    assert share_in_alarm(monitor, rows + STEPS[5]) == 1


def test_an_accepted_level_is_expected_and_its_opposite_is_not(process, monitor):
    step = 10 * STEPS[0]
    visit(monitor, process(200), step, comes_back=False)
    rows = process(800, seed=1) + step
    assert monitor.rebaseline().track(rows).alarm.mean() < 0.05
    assert np.abs(monitor.expected(rows) - rows).mean(axis=0).max() < 0.1
    assert share_in_alarm(monitor, rows - step / 2) == 1
    assert share_in_alarm(monitor, rows - 2 * step) == 1


def test_a_monitor_from_before_the_memory_recalls_its_accepted_states(process, monitor):
    monitor.mark(visit(monitor, process(200), STEPS[0]).id, "normal")
    monitor._state.memory = None
    monitor._state.__post_init__()
    rows, first = process(150, seed=1), monitor.n_samples_seen_
    rows[50:] += STEPS[0]
    monitor.track(rows)
    assert all((event.announced_at or 0) < first for event in monitor.events_)


def test_a_fault_is_never_accepted_and_always_announced(process, monitor):
    monitor.mark(visit(monitor, process(200), STEPS[1]).id, "fault").set_params(rebaseline_after=40)
    for seed in range(1, 4):  # by the end the novelty detector knows it well
        event = visit(monitor, process(200, seed=seed), STEPS[1])
        assert event.announced_at - event.start <= 2
        assert event.end - event.start >= 99
    visit(monitor, process(200, seed=4), STEPS[4])
    assert [event.kind for event in monitor.events_].count("rebaseline") == 1


def test_a_fault_that_was_accepted_can_be_taken_back(process, monitor):
    event = visit(monitor.set_params(rebaseline_after=40), process(200), STEPS[1])
    rows = process(400, seed=1) + STEPS[1]
    assert monitor.track(rows).alarm.mean() < 0.05
    assert share_in_alarm(monitor.mark(event.id, "fault"), rows) == 1


def test_an_earlier_visit_takes_back_what_the_rule_accepted_but_not_a_person(process, monitor):
    first, other = (visit(monitor, process(200), step) for step in STEPS[[1, 4]])
    larger = visit(monitor.mark(other.id, "normal"), process(200), 9 * STEPS[4])
    visit(monitor.set_params(rebaseline_after=40), process(200, seed=1), STEPS[1])
    monitor.set_params(rebaseline_after=None).mark(first.id, "fault").mark(larger.id, "fault")
    assert share_in_alarm(monitor, process(200, seed=2) + STEPS[1]) == 1
    assert share_in_alarm(monitor, process(200, seed=2) + STEPS[4]) < 0.05


def two_faults(process, monitor, second, *, comes_back=False):
    """Returns an alarm in sensor 0, and its last escalation."""
    rows = process(450)
    rows[50:400] += STEPS[0]
    rows[250:400] += second
    monitor.track(rows if comes_back else rows[:400])
    escalation, alarm = [e for e in monitor.events_ if e.announced_at is not None][-2:]
    assert (alarm.kind, escalation.kind) == ("alarm", "escalation")
    return alarm, escalation


@pytest.mark.parametrize("comes_back", [False, True], ids=["ongoing", "ended"])
@pytest.mark.parametrize("harmless", [0, 1], ids=["alarm", "escalation"])
def test_a_mark_accepts_no_other_event_of_the_same_alarm(process, monitor, harmless, comes_back):
    events = two_faults(process, monitor, STEPS[3], comes_back=comes_back)
    rows, steps = process(150, seed=1), STEPS[[0, 3]]
    monitor.mark(events[harmless].id, "normal")
    assert share_in_alarm(monitor, rows + steps.sum(axis=0)) == 1
    assert share_in_alarm(monitor, rows + steps[1 - harmless]) == 1
    assert copy.deepcopy(monitor).track(rows + steps[harmless]).alarm[60:].mean() < 0.1
    monitor.mark(events[1 - harmless].id, "normal")
    assert monitor.track(rows + steps.sum(axis=0)).alarm[60:].mean() < 0.1


def test_the_fault_that_is_left_after_a_mark_is_alerted_and_named(process, monitor):
    alarm, _ = two_faults(process, monitor, STEPS[3])
    monitor.mark(alarm.id, "normal").track(process(40, seed=1) + STEPS[0] + STEPS[3])
    left = monitor.events_[-1]
    assert (left.start, left.variables[0]) == (400, "x3")
    assert left.announced_at is not None


def test_an_alarm_that_grew_into_a_fault_is_not_accepted_with_it(process, monitor):
    alarm, escalation = two_faults(process, monitor, 3 * STEPS[0])
    with pytest.raises(ValueError, match=f"led to event {escalation.id} in the same sensor"):
        monitor.mark(escalation.id, "fault").mark(alarm.id, "normal")


def test_a_resting_sensor_marked_normal_may_rest_again(process, monitor):
    rows = process(400)
    rows[100:200, 0] = rows[100, 0]
    monitor.track(rows)
    (event,) = [event for event in monitor.events_ if event.kind == "sensor"]
    monitor.mark(event.id, "normal").track(rows)
    assert [event for event in monitor.events_ if event.kind == "sensor"] == [event]
    monitor.mark(event.id, "fault").track(rows)
    assert [event.kind for event in monitor.events_].count("sensor") == 2


def test_a_bad_mark_is_refused(process, monitor):
    event = visit(monitor, process(200), STEPS[0])
    with pytest.raises(ValueError, match="No event has the id 99"):
        monitor.mark(99, "normal")
    with pytest.raises(ValueError, match="'normal' or 'fault'"):
        monitor.mark(event.id, "fine")


@pytest.mark.parametrize("onset", [150, 500])
def test_a_second_fault_during_a_lasting_alarm_is_an_escalation(process, monitor, onset):
    rows = process(onset + 100)
    rows[50:] += STEPS[0]
    rows[onset:] += STEPS[3]
    monitor.track(rows)
    escalation, alarm = monitor.events_[-2:]
    assert (alarm.kind, alarm.announced_at, alarm.variables[0]) == ("alarm", 50, "x0")
    assert (escalation.kind, escalation.announced_at) == ("escalation", onset)
    assert escalation.variables[0] == "x3"


@pytest.mark.parametrize("size", [1, 10])
def test_the_end_of_a_fault_calls_nobody_but_a_fault_in_its_place_does(process, monitor, size):
    rows = process(300)
    rows[50:120] += size * STEPS[0]
    replaced = copy.deepcopy(monitor)
    monitor.track(rows)
    assert [e.kind for e in monitor.events_ if e.announced_at is not None] == ["alarm"]
    rows[122:] += STEPS[3]
    replaced.track(rows)
    assert any(120 <= (event.announced_at or 0) < 130 for event in replaced.events_)


def test_what_moved_most_is_told_from_what_moved_first(process, monitor):
    rows = process(100)
    rows[50:] += STEPS[0] / 2
    rows[70:] += 5 * STEPS[3]
    monitor.track(rows)
    assert (monitor.events_[-1].variables[0], monitor.events_[-1].peak_variables[0]) == ("x0", "x3")


def test_a_new_false_alarm_rate_acts_as_if_it_had_been_fitted(process, monitor):
    rows, other = process(600), KernelPCAMonitor(0.2, learn=False).fit(process(500, seed=9))
    before = share_in_alarm(monitor, rows)
    alarm = monitor.set_params(false_alarm_rate=0.2, learn=False).track(rows).alarm
    assert monitor.limit_ == other.limit_
    np.testing.assert_array_equal(alarm[100:], other.track(rows).alarm[100:])
    assert alarm.mean() > before + 0.05


def test_memory_is_bounded_however_many_states_are_accepted(process, rng):
    monitor, sizes = KernelPCAMonitor().fit(process(200, 3)), []
    for seed in range(60):
        monitor.track(process(30, 3, seed) + rng.normal(size=3))
        sizes.append(len(pickle.dumps(monitor.rebaseline()._state.reference.modes)))
    assert sizes[-1] < 1.1 * sizes[35]
    with pytest.raises(ValueError, match="too long ago"):
        monitor.mark(monitor.events_[1].id, "fault")


def test_a_brief_chance_alarm_is_not_alerted_for_pointing_the_way_of_a_marked_fault(rng):
    rows = rng.normal(size=(8000, 1)) + rng.normal(0, 0.2, (8000, 3))
    rows[600:640, 0] += 3
    monitor = KernelPCAMonitor().fit(rows[:500])
    monitor.track(rows[500:800])
    (fault,) = (event for event in monitor.events_ if event.announced_at is not None)
    monitor.mark(fault.id, "fault").track(rows[800:])
    brief = [event for event in monitor.events_ if event.end - event.start < 10]
    assert len(brief) > 10
    assert all(event.announced_at is None for event in brief)

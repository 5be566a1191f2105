"""Retraining, the training report, reminders, and resuming with inputs and cycles."""

import copy
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import akpca
from akpca import KernelPCAMonitor
from akpca._monitor import feed
from benchmarks.pump import DAY, INPUTS, alerted, pump

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")


def test_retraining_with_other_sensors_keeps_events_ids_and_marks(process):
    frame = pd.DataFrame(process(2500, 7), columns=list("abcdefg"))
    frame.loc[550:600, "b"] += 2
    frame.loc[750:800, "d"] += 2
    frame.loc[980:999, "e"] += 2
    monitor = KernelPCAMonitor().fit(frame.loc[:499, "a":"f"])
    monitor.track(frame.loc[500:999, "a":"f"])
    harmless, fault, _ = alerted(monitor)
    monitor.mark(harmless.id, "normal").mark(fault.id, "fault")
    before, later = monitor.events_, frame.loc[1000:, list("gfedcb")].reset_index(drop=True)

    monitor.set_params(smoothing=0.1).retrain(later[:600])
    assert [(e.id, e.start) for e in monitor.events_] == [(e.id, e.start) for e in before]
    assert not any(event.ongoing for event in monitor.events_)
    assert (monitor.variables_, monitor.n_samples_seen_) == (list("gfedcb"), 500)
    later.loc[700:900, "b"] += 2
    later.loc[1100:1300, "d"] += 2
    alarm = monitor.set_params(rebaseline_after=50).track(later[600:]).alarm
    assert alarm[120:300].mean() < 0.05
    assert alarm[501:700].all()
    assert (alerted(monitor)[-1].variables[0], alerted(monitor)[-1].id > before[-1].id) == (
        "d",
        True,
    )


def test_a_state_that_was_accepted_and_then_trained_on_is_not_accepted_twice_over():
    training, rows = pump(0, n_days=16)
    rows["bearing"] += 4
    monitor = KernelPCAMonitor(inputs=INPUTS).fit(training)
    monitor.track(rows[:DAY])
    monitor.mark(alerted(monitor)[0].id, "normal").retrain(rows[: 14 * DAY])
    rows.iloc[15 * DAY :, 5] += 4
    alarm = monitor.track(rows[14 * DAY :]).alarm
    assert alarm[:DAY].mean() < 0.1
    assert alarm[DAY:].all()


def test_a_state_that_was_accepted_under_other_inputs_does_not_distort_the_new_model():
    training, rows = pump(0, n_days=3)
    monitor = KernelPCAMonitor(inputs=["speed"]).fit(training[-5 * DAY :])
    monitor.track(rows[:DAY])
    monitor.rebaseline().set_params(inputs=INPUTS).retrain(training[-7 * DAY :])
    fresh = KernelPCAMonitor(inputs=INPUTS).fit(training[-7 * DAY :])
    rows.iloc[2 * DAY :, 5] += 3
    ratios = monitor.track(rows).index / fresh.track(rows).index
    assert np.quantile(ratios, [0.1, 0.9]) == pytest.approx([1, 1], abs=0.2)


def test_a_retraining_that_fails_changes_nothing(process):
    monitor = KernelPCAMonitor().fit(process(300), variables=list("abcdef"))
    monitor.track(process(50, seed=1) + np.eye(6)[0])
    with pytest.raises(ValueError, match="needs 20 training rows"):
        monitor.retrain(process(5))
    assert monitor.events_[-1].ongoing
    assert monitor.retrain(process(100)).variables_ == list("abcdef")


def test_the_training_report_says_whether_the_rows_are_enough(process):
    few, many = (KernelPCAMonitor().fit(process(n)).training_report_ for n in (60, 2000))
    assert "Give it at least 200 rows" in few
    assert "enough to start with" in many
    assert "false alerts in 10,000 rows" in many


@pytest.fixture(scope="module")
def pump_life():
    training, rows = pump(3, new_speed_from=1, stops=True, n_days=9)
    rows = rows.drop(rows.index[300:340])
    rows.iloc[900:, 5] += 4
    rows.iloc[500:505, [0, 3]] = np.nan
    return KernelPCAMonitor(inputs=INPUTS, settle=timedelta(hours=1)).fit(training), rows


def test_the_training_report_names_the_context(pump_life):
    report = pump_life[0].training_report_
    assert "false alerts a week" in report
    assert "The inputs are speed, ambient." in report


def test_with_inputs_and_cycles_any_split_and_any_file_give_the_same_bits(pump_life, rng, tmp_path):
    (whole, pieces), rows, parts = (copy.deepcopy(pump_life[0]) for _ in range(2)), pump_life[1], []
    expected = whole.track(rows)
    cuts = [0, *range(295, 305), *range(895, 910), *rng.integers(1, len(rows), 8), len(rows)]
    for start, stop in pairwise(sorted(set(cuts))):
        parts.append(pieces.track(rows[start:stop]))
        akpca.save(pieces, tmp_path / "pump")
        pieces = akpca.load(tmp_path / "pump")
    for name in "index", "spe", "drift", "_predicted":
        assert_array_equal(
            np.concatenate([getattr(p, name) for p in parts]), getattr(expected, name)
        )
    assert pieces.events_ == whole.events_


def test_an_event_that_goes_on_is_repeated_with_its_trend(pump_life):
    monitor, rows = copy.deepcopy(pump_life[0]), pump(3)[1][: 4 * DAY]
    feed.remind_every(monitor, seconds=86_400)
    monitor.track(rows.assign(bearing=rows["bearing"] + np.geomspace(3, 30, len(rows))))
    reminders = [each for each in feed.take_transitions(monitor) if each.step == "reminded"]
    assert np.diff([each.row for each in reminders]).tolist() == [DAY, DAY]
    assert {each.event.kind for each in reminders} == {"alarm"}
    assert reminders[-1].event.trend == "rising"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inputs": "x0"}, "a list of names"),
        ({"inputs": ["speed"]}, "'speed' is not one of the columns: x0, x1"),
        ({"inputs": [0, 1, 2]}, "Every column is an input"),
        ({"cycles": ["month"]}, "'day' and 'week'"),
        ({"cycles": ["day"]}, "Cycles need dates"),
        ({"settle": "soon"}, "no length of time"),
        ({"dead_after": 0}, "a number of rows"),
    ],
)
def test_a_bad_context_is_refused_with_its_cause(process, settings, message):
    with pytest.raises(ValueError, match=message):
        KernelPCAMonitor(**settings).fit(process(100, 3))

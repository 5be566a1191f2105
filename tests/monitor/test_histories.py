"""Lives that a monitor must get through without being muted, and without going blind."""

import copy

import numpy as np
import pandas as pd
import pytest

from akpca import KernelPCAMonitor
from akpca._base.batch import Batch
from akpca._monitor import feed, tuning
from akpca._monitor.words import describe
from benchmarks.pump import DAY, INPUTS, alerted, pump

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm", "ignore:.*set aside")
SENSORS = np.eye(6)


def watch(training, rows, **settings):
    monitor = KernelPCAMonitor(**settings).fit(training)
    monitor.track(rows)
    return monitor


def named(monitor):
    return [event.variables[0] for event in alerted(monitor)]


def dated(rows, freq="10min"):
    times = pd.date_range("2024-01-01", periods=len(rows), freq=freq)  # a Monday
    return pd.DataFrame(rows, index=times, columns=[f"x{i}" for i in range(rows.shape[1])])


@pytest.fixture(scope="module")
def pump_monitor():
    return KernelPCAMonitor(inputs=INPUTS).fit(pump(0)[0])


def test_a_new_set_point_and_the_seasons():
    monitor = watch(*pump(1, new_speed_from=20, seasons=True), inputs=INPUTS)
    assert len(alerted(monitor)) <= 2


@pytest.mark.parametrize(
    ("inputs", "are_logged"),
    [
        (INPUTS, True),
        (None, False),
        pytest.param(INPUTS, False, marks=pytest.mark.slow),
        pytest.param(None, True, marks=pytest.mark.slow),
    ],
)
def test_weekend_stops_with_a_cold_bearing_at_each_start(inputs, are_logged):
    training, rows = pump(2, stops=True, n_days=42)
    if not are_logged:
        training, rows = training[training["speed"] > 0], rows[rows["speed"] > 0]
    assert len(alerted(watch(training, rows, inputs=inputs))) <= 2


@pytest.mark.parametrize(("sensor", "factor", "offset"), [("bearing", 1, 3), ("flow", 0.95, 0)])
def test_a_small_fault_is_alerted_and_named_given_the_inputs(pump_monitor, sensor, factor, offset):
    healthy, monitor = pump(0)[1][: 8 * DAY], copy.deepcopy(pump_monitor)
    rows = healthy.copy()
    rows.loc[rows.index[1000:], sensor] = factor * rows[sensor][1000:] + offset
    monitor.track(rows)
    first = alerted(monitor)[0]
    assert (first.variables[0], first.announced_at // 20) == (sensor, 50)
    assert not {name for event in monitor.events_ for name in event.variables} & set(INPUTS)
    (row,) = np.flatnonzero(rows[sensor] == first.actual[0])
    assert first.expected[0] == pytest.approx(
        healthy[sensor].iloc[row - 5 : row + 5].median(), rel=0.015
    )
    misses = (pump_monitor.expected(rows) - healthy).abs().mean() / healthy.mean()
    assert misses.drop("vibration").max() < 0.012


def test_a_bearing_that_warms_is_alerted_each_time_it_is_clearly_worse(pump_monitor):
    rows, monitor = pump(0)[1], copy.deepcopy(pump_monitor)
    monitor.track(rows.assign(bearing=rows["bearing"] + np.linspace(0, 20, len(rows))))
    assert set(named(monitor)) == {"bearing"}
    assert 3 <= len(alerted(monitor)) <= 10
    assert alerted(monitor)[-1].announced_at > len(rows) / 2
    first, *_, last = alerted(monitor, ["escalation"])
    assert (first.severity, last.severity) == ("medium", "high")
    assert alerted(monitor, ["alarm"])[-1].trend == "rising"


def test_a_change_of_speed_during_a_standing_alarm_is_no_news(pump_monitor):
    rows, monitor = pump(0, new_speed_from=4)[1][: 10 * DAY], copy.deepcopy(pump_monitor)
    rows.loc[rows.index[DAY:], "bearing"] += 5
    result = monitor.track(rows)
    assert named(monitor) == ["bearing"]
    assert result.alarm[DAY + 1 :].mean() > 0.99


@pytest.mark.parametrize("delay", [5, 12, 25, 60, 600])
@pytest.mark.parametrize("n_sensors", [6, 40])
@pytest.mark.each_value
def test_a_second_sensor_moves_during_a_standing_alarm(process, delay, n_sensors):
    rows = process(700 + delay, n_sensors)
    deviation = rows[:500].std(axis=0)
    rows[600:, 0] += 10 * deviation[0]
    rows[600 + delay :, 3] += 6 * deviation[3]
    monitor = watch(rows[:500], rows[500:])
    assert named(monitor) == ["x0", "x3"]
    assert (
        0
        <= alerted(monitor)[1].announced_at - 100 - delay
        < (15 if delay <= tuning.STEP_CALM_ROWS else 10)
    )


def test_a_large_lasting_alarm_is_alerted_though_it_resembles_recent_rows(process):
    rows = process(1500)
    rows[600:610] += 2 * SENSORS[1]
    rows[650:1400] += 2 * SENSORS[1]
    monitor = watch(rows[:500], rows[500:])
    longest = max(monitor.events_, key=lambda event: event.end - event.start)
    assert longest.announced_at is not None
    assert longest.severity == "high"


def test_a_fault_that_comes_and_goes_is_one_event_that_recurs(process):
    rows = process(1400)
    for start in range(600, 600 + 13 * 40, 40):
        rows[start : start + 9] += 2 * SENSORS[2]
    monitor = watch(rows[:500], rows[500:])
    assert named(monitor) == ["x2", "x2"]
    assert (alerted(monitor)[1].recurrences, alerted(monitor)[1].ongoing) == (12, False)
    assert "come back 12 times" in describe(alerted(monitor)[1])


@pytest.mark.parametrize("length", [3, 100])
def test_a_fault_that_returns_a_week_later_is_alerted_again(process, length):
    rows = process(31 * DAY)
    for day in 15, 22, 29:
        rows[day * DAY + 5 * day :][:length] += 2 * SENSORS[4]
    frame = dated(rows)
    assert named(watch(frame[: 14 * DAY], frame[14 * DAY :])) == ["x4"] * 3


@pytest.mark.parametrize("has_times", [True, False])
def test_a_brief_fault_that_returns_after_some_hundred_slow_rows_is_alerted(process, has_times):
    rows = process(1500)
    for start in 600, 900, 1200:
        rows[start : start + 8] += 2 * SENSORS[4]
    rows = dated(rows, "30min") if has_times else rows
    assert [event.announced_at for event in alerted(watch(rows[:500], rows[500:]))] == [
        100,
        400,
        700,
    ]


def test_a_fault_at_one_time_of_the_week_is_alerted_each_time_and_its_absence_is_not(process):
    frame, week = dated(process(2100), "30min"), 336
    for start in range(800, 800 + 3 * week, week):
        frame.iloc[start : start + 12, 2] += 4
    alerts = [event.announced_at for event in alerted(watch(frame[:600], frame[600:]))]
    assert alerts == [200, 200 + week, 200 + 2 * week]


def test_a_new_nightly_job_becomes_usual_and_its_end_is_not_alerted(process):
    frame = dated(process(26 * 48), "30min")
    is_job = (frame.index.hour < 3) & (frame.index.day > 10) & (frame.index.day < 24)
    frame.loc[is_job, "x2"] += 4
    days = [event.start_time.day for event in alerted(watch(frame[:480], frame[480:]))]
    assert days[0] == 11
    assert days[-1] < 17


def test_a_jump_while_the_inputs_are_steady_is_not_learned_after_short_training():
    training, rows = pump(2, n_days=3)
    rows.loc[rows.index[72:], "bearing"] += 4
    monitor = KernelPCAMonitor(inputs=INPUTS).fit(training[-5 * DAY :])
    assert monitor.track(rows).alarm[80:].mean() > 0.95
    assert named(monitor) == ["bearing"]


@pytest.mark.parametrize("fault", [0, 3])
def test_a_pause_in_which_the_inputs_changed_raises_no_alert_and_hides_none(pump_monitor, fault):
    rows, monitor = pump(0)[1][: 3 * DAY].copy(), copy.deepcopy(pump_monitor)
    rows.loc[rows.index[DAY + 60 :], "bearing"] += fault
    monitor.track(rows.drop(rows.index[DAY + 30 : DAY + 102]))
    assert named(monitor) == ["bearing"] * bool(fault)


def test_a_machine_that_is_logged_only_in_its_shifts_is_still_watched():
    training, rows = (part.between_time("04:00", "12:00").copy() for part in pump(0, n_days=4))
    rows.loc["2024-01-17":, "bearing"] += 6
    first = alerted(watch(training, rows, inputs=INPUTS))[0]
    assert (first.variables[0], first.start_time.day) == ("bearing", 17)


def test_a_message_names_a_further_sensor_only_if_it_is_off(process):
    rows = process(620)
    trained = KernelPCAMonitor().fit(rows[:500])
    for faulty in [0], [2], [5], [1, 4]:
        monitor, later = copy.deepcopy(trained), rows[500:].copy()
        later[100:, faulty] += 0.8
        monitor.track(later)
        message = describe(alerted(monitor)[0])
        assert [i for i in range(6) if f"x{i} read" in message] == faulty


@pytest.mark.parametrize(("freq", "per_day"), [("10min", 144), ("2min", 720)])
def test_a_nightly_job_is_alerted_only_when_it_runs_at_noon(process, freq, per_day):
    frame = dated(process(15 * per_day), freq)
    is_job = (frame.index.hour == 2) & (frame.index.minute < 30)
    is_job |= (frame.index >= "2024-01-13 12:00") & (frame.index < "2024-01-13 12:30")
    frame.loc[is_job, ["x0", "x1"]] += 4
    (event,) = alerted(watch(frame[: 5 * per_day], frame[5 * per_day :]))
    assert str(event.start_time) >= "2024-01-13 11:00"
    assert str(event.start_time) < "2024-01-13 12:30"
    assert event.variables[0] in ("x0", "x1")


@pytest.mark.parametrize("n_training_days", [4, 14])
def test_a_wednesday_that_looks_like_a_sunday(process, n_training_days):
    frame = dated(process(49 * DAY))
    is_work = (frame.index.day_of_week < 5) & (frame.index.hour >= 8) & (frame.index.hour < 18)
    frame.loc[is_work & (frame.index.normalize() != "2024-02-07"), ["x0", "x1", "x2"]] += 5
    monitor = watch(frame[: n_training_days * DAY], frame[n_training_days * DAY :])
    (event,) = [event for event in alerted(monitor) if str(event.start_time) >= "2024-01-24"]
    assert str(event.start_time).startswith("2024-02-07")
    assert event.expected[0] - event.actual[0] == pytest.approx(5, abs=2)


def test_lags_do_not_reach_across_a_pause(rng):
    slow = np.sin(2 * np.pi * np.arange(1600) / 150)[:, None] * [5, -3, 4]
    frame = dated(slow + 0.05 * rng.normal(size=slow.shape))
    rows = frame[1000:].drop(frame.index[1240:1312])
    assert not KernelPCAMonitor().fit(frame[:1000]).track(rows).alarm[235:260].any()
    assert KernelPCAMonitor().fit(frame[:1000].to_numpy()).track(rows.to_numpy()).alarm[240]


def test_after_a_start_only_a_gross_alarm_is_alerted_until_it_has_settled(process):
    frame = dated(process(900)).drop(pd.date_range("2024-01-05", periods=24, freq="10min"))
    start = frame.index.get_loc("2024-01-05 04:00")

    def first_alert(size, length, **settings):
        rows = frame.copy()
        rows.iloc[start : start + length, 0] += size
        events = alerted(watch(rows[:500], rows[500:], **settings))
        return events[0].announced_at + 500 - start if events else None

    assert first_alert(2, 10) == first_alert(200, 10, settle="4h") == 0
    assert first_alert(2, 10, settle="4h") is None
    assert 24 <= first_alert(2, 200, settle=24) < 60


@pytest.mark.parametrize("hours", [38, 500])
@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.each_value
def test_a_sensor_that_had_one_long_gap_in_training_is_missed_within_a_day(
    process, hours, is_frozen
):
    frame = dated(process(20 * DAY))
    for start, length in (200, 4 * DAY), (16 * DAY, 6 * hours):
        frame.iloc[start : start + length, 2] = frame.iloc[start, 2] if is_frozen else np.nan
    (event,) = alerted(watch(frame[: 14 * DAY], frame[14 * DAY :]), ["sensor"])
    assert event.variables == ("x2",)
    assert 2 * DAY < event.announced_at < 3 * DAY


def test_dead_after_says_when(process):
    frame = dated(process(700))
    frame.iloc[600:, 2] = np.nan
    for dead_after in "2h", pd.Timedelta("2h"), 12:
        (event,) = alerted(watch(frame[:500], frame[500:], dead_after=dead_after))
        assert (event.kind, event.announced_at) == ("sensor", 111)
    with pytest.raises(ValueError, match="dead_after as a number of rows"):
        KernelPCAMonitor(dead_after="2h").fit(frame.to_numpy()[:500])


def test_a_slow_tag_that_falls_silent(process, pump_monitor):
    rows, is_held = process(900, 7), np.zeros((900, 7), bool)
    is_held[:, 1] = (np.arange(900) % 6 > 0) | (np.arange(900) > 600)
    rows[:, 1] = pd.Series(np.where(is_held[:, 1], np.nan, rows[:, 1])).ffill()
    batch, monitor = Batch.of(feed.schema_of(pump_monitor), rows), KernelPCAMonitor()
    batch.__dict__["is_held"] = is_held
    feed.train(monitor, batch.at(slice(500)))
    feed.advance(monitor, batch.at(slice(500, None)))
    (event,) = alerted(monitor, ["sensor"])
    assert (event.variables, event.announced_at) == (("ambient",), 150)


def test_a_sensor_that_sticks_at_32767(process):
    rows = process(700)
    rows[600:, 3] = 32767
    (event,) = alerted(watch(rows[:500], rows[500:]), ["sensor"])
    assert (event.variables, event.actual) == (("x3",), (32767,))


def test_a_step_in_one_of_500_sensors(rng):
    rows = rng.normal(size=(1100, 500))
    trained = KernelPCAMonitor().fit(rows[:1000])
    for sensor in 3, 170, 321, 499:
        monitor, faulty = copy.deepcopy(trained), rows[1000:].copy()
        faulty[50:, sensor] += 6
        assert monitor.track(faulty).alarm[60:].all()
        assert named(monitor) == [f"x{sensor}"]


def test_a_sensor_that_was_constant_moves(process):
    rows = np.column_stack([process(600), np.arange(600) >= 550])
    (event,) = alerted(watch(rows[:500], rows[500:]))
    assert describe(event) == "alarm; x6 was always 0, is now 1"


def test_a_dead_input_is_a_sensor_event_and_raises_no_alarm(pump_monitor):
    rows, monitor = pump(0)[1][: 4 * DAY], copy.deepcopy(pump_monitor)
    rows.iloc[100:400, 0] = np.nan
    monitor.track(rows)
    assert [(event.kind, event.variables) for event in alerted(monitor)] == [("sensor", ("speed",))]


def test_a_driven_sensor_that_was_stuck_far_out_comes_back_without_an_alarm(pump_monitor):
    rows, monitor = pump(0)[1][: 2 * DAY], copy.deepcopy(pump_monitor)
    rows.iloc[50:155, 2] = 32767
    assert not monitor.track(rows).alarm[155:200].any()

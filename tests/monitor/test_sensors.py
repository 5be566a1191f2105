"""Dirty training rows, odd columns, and sensors that freeze, die or creep."""

import numpy as np
import pytest
from scipy.signal import lfilter

from akpca import KernelPCAMonitor

pytestmark = pytest.mark.filterwarnings("ignore:A lasting alarm")


@pytest.fixture
def rows(process):
    """The first 500 are to train on, and x2 steps at monitored row 1,000."""
    rows = process(2000)
    rows[1500:, 2] += 6 * rows[:500, 2].std()
    return rows


def run(rows):
    monitor = KernelPCAMonitor().fit(rows[:500])
    return monitor, monitor.track(rows[500:])


def of_kind(monitor, kind):
    return [event for event in monitor.events_ if event.kind == kind]


def assert_step_is_found(monitor, result):
    assert result.alarm[:1000].mean() < 0.04
    assert result.alarm[1000:].all()
    calls = [event for event in monitor.events_ if event.announced_at is not None]
    assert [(call.announced_at, call.variables[0]) for call in calls] == [(1000, "x2")]


def test_an_event_says_what_was_read_and_what_was_expected(rows, process):
    monitor, result = run(rows)
    assert_step_is_found(monitor, result)
    event = monitor.events_[-1]
    (row,) = np.flatnonzero(rows[:, 2] == event.actual[0])
    assert event.expected[0] == pytest.approx(process(2000)[row, 2], abs=0.2)
    assert len({event.id for event in monitor.events_}) == len(monitor.events_)


@pytest.mark.parametrize(
    ("dirty", "columns", "value"),
    [
        (range(50, 500, 80), 2, -9999),
        (range(200, 210), slice(None), 0),
        (range(25, 500, 50), slice(None), 0),
        (range(200), slice(None), 10),
    ],
    ids=["sentinels", "zeros", "scattered zeros", "idle"],
)
def test_dirty_training_rows_are_set_aside_and_reported(rows, dirty, columns, value):
    rows[dirty, columns] = value
    with pytest.warns(UserWarning, match=f"^{len(dirty)} of 500 training rows") as caught:
        KernelPCAMonitor().fit(rows[:500])
    assert len(caught) == 1
    with pytest.warns(UserWarning, match="set aside"):
        monitor, result = run(rows)
    assert list(monitor.set_aside_) == list(dirty)
    assert_step_is_found(monitor, result)


def test_training_rows_that_come_twice_do_not_tighten_the_limit(process):
    rows = process(900, 40)
    monitor = KernelPCAMonitor().fit(np.vstack([rows[:400], rows[:400]]))
    assert monitor.track(rows[400:]).alarm.mean() < 0.05


def test_a_constant_give_or_take_a_rounding_unit_raises_nothing(rows, rng):
    constant = 0.3 + np.spacing(0.3) * rng.integers(-1, 2, len(rows))
    assert_step_is_found(*run(np.column_stack([rows, constant])))


@pytest.mark.parametrize("start", [1, 1.7e9])
def test_a_counter_is_no_sensor(rows, start):
    with pytest.warns(UserWarning, match="only count up.*x6"):
        monitor, result = run(np.column_stack([rows, start + np.arange(len(rows))]))
    assert monitor.left_out_ == ["x6"]
    assert_step_is_found(monitor, result)


def test_a_sensor_that_warms_up_is_no_counter(rows):
    warming = 30 - 10 * np.exp(-np.arange(500) / 800)
    assert KernelPCAMonitor().fit(np.column_stack([rows[:500], warming])).left_out_ == []


@pytest.mark.parametrize("usual", [355, 325], ids=["in training", "only later"])
def test_a_wind_direction_may_cross_north(rows, rng, usual):
    wind = usual + lfilter([3.5], [1, -0.95], rng.normal(size=len(rows)))
    wind[:500] = np.minimum(wind[:500], usual + 30)
    wind[500:] += np.interp(np.arange(1500), [0, 800], [0, 355 - usual])
    assert (wind[500:1500] > 360).any()
    crossing, southern = (run(np.column_stack([rows, x]))[1] for x in (wind % 360, wind - 180))
    np.testing.assert_allclose(crossing.index, southern.index, rtol=1e-3)


@pytest.mark.parametrize("sensors", [[4], range(6)], ids=["one", "the feed"])
@pytest.mark.parametrize("is_dead", [False, True], ids=["frozen", "dead"])
def test_failed_sensors_are_named_until_they_work_again(rows, sensors, is_dead):
    rows[1000:1300, sensors] = np.nan if is_dead else rows[1000, sensors]
    monitor, result = run(rows)
    (event,) = of_kind(monitor, "sensor")
    assert event.variables == tuple(f"x{sensor}" for sensor in sensors)
    assert (event.start, event.announced_at, event.end, event.ongoing) == (500, 549, 799, False)
    np.testing.assert_array_equal(event.actual, rows[1000, sensors])
    assert (result.missing[549:800] == len(sensors)).all()
    assert result.alarm[820:1000].mean() < 0.04
    assert result.alarm[1000:].all()


def test_a_sensor_that_rested_in_training_may_rest(rows):
    rows[:, 5] = np.repeat(rows[::60, 5], 60)[: len(rows)]
    assert of_kind(run(rows)[0], "sensor") == []


def test_a_creeping_sensor_is_named_early_and_seldom(process):
    rows = process(20_500)
    rows[500:, 3] += np.linspace(0, 10 * rows[:500, 3].std(), 20_000)
    monitor = KernelPCAMonitor().fit(rows[:500])
    monitor.track(rows[500:])
    calls = [event for event in monitor.events_ if event.announced_at is not None]
    first = of_kind(monitor, "drift")[0]
    assert first.variables[0] == "x3"
    assert first.announced_at < 10_000
    crept = 10 * rows[:500, 3].std() * first.announced_at / 20_000
    assert first.actual[0] - first.expected[0] == pytest.approx(crept, rel=0.1)
    assert len(calls) <= 5

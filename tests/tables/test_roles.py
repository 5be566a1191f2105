import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from akpca._base.batch import Role
from akpca._base.roles import infer_roles


@pytest.fixture
def days(rng):
    times = pd.date_range("2024-03-04 05:00", periods=400, freq="10min", name="time")
    return pd.DataFrame({"flow": rng.uniform(400, 500, 400).round(1)}, times)


def role_of(read, frame, values, name="b", **options):
    return read(frame.assign(**{name: values}).to_csv(), **options).roles[-1]


@pytest.mark.parametrize("hour", [0, 6])
@pytest.mark.parametrize("form", ["wide", "newest first", "long"])
def test_a_daily_total_is_a_counter(read, days, hour, form):
    days["today"] = days["flow"].groupby((days.index - pd.Timedelta(hours=hour)).date).cumsum()
    long = days.reset_index().melt("time", var_name="tag").set_index("time")
    text = {"wide": days, "newest first": days[::-1], "long": long}[form].round(1).to_csv()
    assert read(text).roles == [Role.SENSOR, Role.COUNTER]
    assert read(text, columns=("today",)).roles == [Role.SENSOR]


def test_a_total_is_known_before_its_first_reset(days):
    assert infer_roles(days.cumsum().to_numpy()) == [Role.COUNTER]


def test_what_only_looks_like_a_total(read, days):
    rows = np.arange(400)
    tank, warming = 400 + 15.5 * (rows % 50), 900 - 500 * np.exp(-rows / 150)
    lamp = 400 * (days.index.hour >= 18)
    for values in tank, warming, lamp:
        assert role_of(read, days, values) is Role.SENSOR


def test_an_angle_is_known_by_its_unit_and_behaviour(read, days, rng):
    smooth = ((300 + np.cumsum(rng.normal(0.5, 3, 400))) % 360).round(1)
    jumpy = np.append([355, 5], rng.uniform(0, 360, 398).round(1))
    assert role_of(read, days, smooth) is Role.ANGLE
    assert role_of(read, days, jumpy, "GPS Bearing(°)") is Role.ANGLE
    assert role_of(read, days, jumpy, "Load (kW)") is Role.POSSIBLE_ANGLE
    assert role_of(read, days, smooth % 90, "Tilt (°)") is not Role.ANGLE
    assert role_of(read, days, smooth, angles=("none",)) is Role.SENSOR
    assert role_of(read, days, smooth % 90, angles=("flow",)) is Role.SENSOR


def test_a_counter_that_is_asked_for_is_a_sensor(read, days):
    assert role_of(read, days, range(1000, 1400), "RECORD", columns=("RECORD",)) is Role.SENSOR


@pytest.mark.parametrize("words", [("No", "Yes"), ("FALSE", "TRUE"), ("Closed", "Open")])
def test_two_states_in_words_are_a_variable(read, days, rng, words):
    states = rng.integers(0, 2, 400).astype(float)
    days["door"], states[7] = np.take(words, states.astype(int)), np.nan
    days.iloc[7, 1] = "Bad"
    for frame in days, days.reset_index().melt("time", var_name="tag").set_index("time"):
        result = read(frame.to_csv())
        assert result.roles == [Role.SENSOR, Role.FLAG]
        assert_array_equal(result.values[:, 1], states)


def test_words_that_are_no_flag(read, days):
    others = {
        "anomaly": ["No", "Yes"] * 200,
        "probe": "OPEN",
        "mode": ["on", "off", "auto", "on"] * 100,
    }
    result = read(days.assign(**others).to_csv())
    assert result.table.left_out == {
        "anomaly": "labels of the truth",
        "probe": "text",
        "mode": "text",
    }

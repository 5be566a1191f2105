"""Inputs, cycles, stops and the training report, through the command."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from akpca import load
from akpca._monitor import feed
from tests.cli.test_nightly import events
from tests.pipeline.nights import export, rows_of
from tests.pipeline.test_upgrade import RELEASED


@pytest.fixture
def pump():
    """The flow follows the set point, and is too high from row 700 on. `target` never moves."""
    random, rows = np.random.default_rng(0), np.arange(800)
    speed = np.where(rows % 100 < 50, 1450.0, 1200.0)
    frame = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=800, freq="10min")})
    frame["speed"], frame["target"] = speed, 1
    frame["flow"] = speed / 10 + random.normal(size=800) + 30 * (rows >= 700)
    frame["head"] = (speed / 200) ** 2 + random.normal(size=800) / 2
    frame["noise"] = random.normal(size=800)
    return frame.round({"flow": 3, "head": 3, "noise": 3})


@pytest.mark.parametrize("form", ["wide", "long"])
def test_inputs_are_read_beside_the_chosen_columns_in_every_run(akpca, pump, form):
    parts = {"a": pump[:600], "b": pump}
    if form == "long":
        parts = {
            name: part.melt("time", var_name="tag").sort_values("time", kind="stable")
            for name, part in parts.items()
        }
    export(**parts)
    flags = "--columns", "flow,head", "--state", "s", "--events", "events"
    assert akpca("monitor", "a", *flags, "--inputs", "Speed,target").code == 0
    later = akpca("monitor", "b", *flags)
    assert (later.table["missing"] == 0).all()
    assert sorted(load("s").variables_) == ["flow", "head", "speed", "target"]
    named = [[each["name"] for each in event["variables"]] for event in events()]
    assert named[0][0] == "flow"
    assert {"speed", "target"}.isdisjoint(name for names in named for name in names)


def test_an_input_may_say_when_the_machine_runs(akpca, pump):
    is_on = pump.index % 200 < 190
    export(a=pump.assign(speed=pump["speed"] * is_on, mode=np.where(is_on, "on", "off")))
    flags = "--inputs", "speed,mode", "--running", "speed > 100 AND mode = 'on'", "--train", 380
    outcome = akpca("monitor", "a", *flags)
    assert list(outcome.table["alarm"].notna()) == list(is_on[390:])
    assert "The inputs are speed, mode. They drive flow, head." in outcome.err


def test_the_same_settings_resume_and_only_some_may_change(akpca, pump):
    export(a=pump[:600])

    def resume(*flags):
        return akpca("monitor", "a", "--state", "s", *flags)

    assert resume("--inputs", "speed,target", "--cycles", "day,week", "--settle", "30min").code == 0
    assert resume("--inputs", "TARGET", "--inputs", "speed", "--cycles", "week,day").code == 0
    resume("--inputs", "speed").assert_refused("inputs=")
    resume("--inputs", "none").assert_refused("inputs=")
    resume("--cycles", "none").assert_refused("cycles=")
    assert load("s").settle == "30min"
    assert resume("--settle", "auto", "--dead-after", "12").code == 0
    assert (load("s").settle, load("s").dead_after) == (None, 12)


def test_a_length_that_a_state_cannot_use_is_not_saved(akpca, pump):
    export(a=pump.drop(columns="time"))
    akpca("monitor", "a", "--state", "s")
    akpca("monitor", "a", "--state", "s", "--dead-after", "2h").assert_refused("number of rows")
    assert load("s").dead_after is None


def test_a_released_state_has_the_defaults(akpca):
    shutil.copy(RELEASED / "state.npz", "s")
    flags = "--inputs", "none", "--cycles", "auto", "--settle", "30min", "--remind", "1h"
    assert rows_of(akpca("monitor", RELEASED / "all.csv", "--state", "s", *flags))


def test_a_dead_sensor_is_alerted_when_asked(akpca, pump):
    pump.loc[600:, "noise"] = np.nan
    export(a=pump[:690])
    said = akpca("monitor", "a", "--dead-after", "2h").err
    assert "noise is dead; it began 11 rows earlier" in said


@pytest.mark.parametrize("cut", [555, 560, 561])
def test_the_monitor_hears_of_each_start_however_the_rows_come(akpca, pump, monkeypatch, cut):
    starts, train, advance = [], feed.train, feed.advance

    def noting(function):
        def call(monitor, batch, follows_stop, **options):
            starts.extend(batch.values[follows_stop, 0].tolist())
            return function(monitor, batch, follows_stop, **options)

        return call

    monkeypatch.setattr(feed, "train", noting(train))
    monkeypatch.setattr(feed, "advance", noting(advance))
    frame = pump[["noise", "flow", "head"]].assign(mode=np.where(pump.index % 100 // 10 == 5, 0, 1))
    export(a=frame[:cut], b=frame[cut:], whole=frame)
    flags = "--running", "mode = 1", "--ignore", "mode", "--train", 300, "--settle", 5
    nights = [
        row for name in "ab" for row in rows_of(akpca("monitor", name, "--state", "s", *flags))
    ]
    assert starts == list(frame["noise"][60::100])
    whole = rows_of(akpca("monitor", "whole", *flags))
    assert [row.partition(",")[2] for row in nights] == [row.partition(",")[2] for row in whole]


def test_a_constant_that_moves_has_no_peak_in_words(akpca, pump):
    export(a=pump[:690].drop(columns="target").assign(trip=1 * (pump.index[:690] >= 620)))
    said = akpca("monitor", "a", "--events", "events", "--report", "page.html").err
    page = Path("page.html").read_text(encoding="utf-8")
    for text in said, page:
        assert "trip was always 0, is now 1" in text
    assert "peak" not in said
    assert ", and reached" not in page
    assert "trip" in events()[0]["constants"]


def test_the_training_report_is_shown_once_and_kept(akpca, pump):
    export(a=pump[:600])
    first, again = (akpca("monitor", "a", "--state", "s").err for _ in range(2))
    report = load("s").training_report_
    assert "false alerts a week" in report
    assert (report in first, report in again) == (True, False)
    assert report in akpca("info", "s").out
    assert json.loads(akpca("info", "s", "--json").out)["training_report"] == report


def test_a_fleet_has_inputs_and_shows_a_few_training_reports(akpca, pump):
    export(fleet=pd.concat([pump[:120].assign(unit=name) for name in "abcde"]))
    flags = "--by", "unit", "--jobs", 1, "--state", "s", "--columns", "flow,head"
    said = akpca("monitor", "fleet", *flags, "--inputs", "speed").err
    assert [line[0] for line in said.splitlines() if "was trained on" in line] == list("abc")
    assert said.count("other assets' training reports") == 1
    assert load("s/e.npz").variables_ == ["flow", "head", "speed"]

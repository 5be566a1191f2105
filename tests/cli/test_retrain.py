"""`akpca retrain`, and the runs after it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from akpca import load
from akpca._persistence.lock import locked
from tests.cli.test_nightly import events
from tests.pipeline.nights import FILES, account, export, rows_of


@pytest.fixture
def rebuilt(plant):
    """The same plant without its level, and with a new sensor in that place."""
    current = np.random.default_rng(1).normal(size=900).round(3)
    return plant.rename(columns={"level": "current"}).assign(current=current)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize("first_row", [0, 700, 720])
def test_other_sensors_and_the_same_history(akpca, plant, rebuilt, first_row):
    export(old=plant[:720], a=rebuilt[:300], b=rebuilt[200:600], new=rebuilt[first_row:])
    akpca("monitor", "old", *FILES)
    [started] = events()
    akpca("mark", "state", started["id"], "fault")
    said = akpca("retrain", "state", "b", "a").err
    assert "Training on the 600 rows" in said
    assert load("state").training_report_ in said
    assert "Added: 'current'. No longer read: 'level'. This ended 1 open event" in said

    night = akpca("monitor", "old", "new", *FILES)
    assert list(night.table["time"]) == list(plant["time"][720:])
    assert "Warning" not in night.err
    assert account() == {"scored": 180, "seen": 720 + 720 - first_row, "alerts": 1}
    _, ended, again, *_ = events()
    assert (ended["id"], ended["state"], ended["end"]) == (
        started["id"],
        "ended",
        "2024-03-01T11:59:00",
    )
    assert again["id"] > started["id"]
    assert again["variables"][0]["name"] == "flow"
    assert akpca("mark", "state", started["id"], "normal").code == 0


def test_a_mark_outlives_the_model(akpca, plant, rebuilt):
    for frame in plant, rebuilt:
        frame.loc[750:, "flow"] += 60
    export(old=plant[:780], normal=rebuilt[:600], new=rebuilt[780:])
    akpca("monitor", "old", *FILES)
    akpca("mark", "state", events()[0]["id"], "normal")
    akpca("retrain", "state", "normal")
    assert akpca("monitor", "new", *FILES).table["alarm"].mean() < 0.2


def test_rows_that_wait_and_slow_tags_pass_to_the_new_columns(akpca, plant, rebuilt):
    for frame in plant, rebuilt:
        frame.loc[np.arange(900) % 10 > 0, "heat"] = np.nan
    rebuilt = rebuilt[["time", "heat", "flow", "current"]]
    export(old=plant[:606], normal=rebuilt[:600], new=rebuilt[606:])
    Path("old").write_text(Path("old").read_text().rstrip("\n"))
    flags = "--every", "2min", *FILES
    first = akpca("monitor", "old", "--train", 200, *flags)
    assert "may not be complete" in first.err
    assert akpca("retrain", "state", "normal", "--every", "2min").code == 0
    later = akpca("monitor", "new", *flags).table
    times = [*first.table["time"], *later["time"]]
    assert times == list(plant["time"][400::2].str.replace(" ", "T"))
    assert list(later["missing"][:3]) == [1, 0, 0]  # the rows that waited had no current
    assert not later["alarm"][:10].any()


def test_settings_and_the_condition_stay_unless_they_are_given(akpca, plant):
    plant.assign(on=np.arange(900) % 10 > 0).to_csv("plant.csv", index=False)
    flags = "--inputs", "level", "--running", '"on"', "--false-alarm-rate", 0.02, "--lags", 1
    akpca("monitor", "plant.csv", "--state", "s", *flags)
    period = "--train-period", "..2024-03-01T10:00"
    assert "on 540 rows" in akpca("retrain", "s", "plant.csv", *period, "--lags", 0).err
    monitor = load("s")
    assert (monitor.inputs, monitor.false_alarm_rate, monitor.lags_) == (["level"], 0.02, 0)
    akpca("retrain", "s", "plant.csv", "--ignore", "level").assert_refused("Give --inputs")
    akpca("retrain", "s", "plant.csv", *period, "--inputs", "none", "--cycles", "none")
    assert (load("s").inputs, load("s").cycles) == (None, None)
    assert rows_of(akpca("monitor", "plant.csv", "--state", "s", "--lags", 0)) == []


def test_a_table_without_names_keeps_the_old_ones(akpca, plant):
    akpca("monitor", "plant.csv", "--state", "s")
    plant[:500].to_csv("bare", index=False, header=False)
    assert akpca("retrain", "s", "bare").code == 0
    assert load("s").variables_ == list(plant.columns[1:])


def test_refusals_change_nothing(akpca, plant):
    export(few=plant[:5], other=plant.set_axis(["time", *"abcd"], axis=1))
    akpca("monitor", "plant.csv", "--state", "s")
    before = files()
    for arguments, phrase in [
        (["s", "few"], "rows"),
        (["s", "other"], "none of the columns"),
        (["s", "plant.csv", "absent"], "No such file"),
        (["s", "plant.csv", "--running", "speed > 1"], "no column 'speed'"),
        (["s", "plant.csv", "--asset", "a"], "a fleet's folder"),
        (["nowhere/s", "plant.csv"], "No such file"),
        (["plant.csv", "s"], "plant.csv"),
    ]:
        akpca("retrain", *arguments).assert_refused(phrase)
    with locked(Path("s")):
        akpca("retrain", "s", "plant.csv").assert_refused("in use by another")
    assert files() == before


def test_a_fleet_is_retrained_whole_or_not_at_all_or_by_asset(akpca, plant, rebuilt):
    def fleet(frame, names="ab"):
        heats = {name: frame["heat"] + i for i, name in enumerate(names)}
        return pd.concat([frame.assign(unit=name, heat=heat) for name, heat in heats.items()])

    normal, flags = fleet(rebuilt[:200], "abc"), ["--by", "unit", "--jobs", 1, *FILES]
    export(old=fleet(plant[:300]), normal=normal, short=normal[:205], new=fleet(rebuilt[250:350]))
    export(own=rebuilt[:200])
    akpca("monitor", "old", *flags)
    before = files()
    akpca("retrain", "state", "normal").assert_refused("--asset or --by")
    akpca("retrain", "state", "normal", "--asset", "a").assert_refused("several assets", "--by")
    akpca("retrain", "state", "own", "--asset", "c").assert_refused("There is no state")
    akpca("retrain", "state", "short", "--by", "unit").assert_refused("b: ")
    assert files() == before

    akpca("retrain", "state", "own", "--asset", "a")
    assert [load(f"state/{name}.npz").variables_[0] for name in "ab"] == ["current", "level"]
    assert "want of a state: 'c'" in akpca("retrain", "state", "normal", "--by", "unit").err
    assert "Warning" not in akpca("monitor", "new", *flags).err
    assert (account()["seen"], account()["scored"]) == (100, 100)

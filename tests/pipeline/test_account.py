"""Each row ends in one class, and no fault in the exports blinds a nightly job."""

import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from akpca import load
from benchmarks.operations import DAY_ROWS, history
from tests.cli.test_pipes import converse
from tests.pipeline.nights import FILES, account, export, lines, rows_of
from tests.receivers import eventually


def restamp(plant, start, freq="min", style="%Y-%m-%d %H:%M:%S", **zone):
    times = pd.date_range(start, periods=len(plant), freq=freq, **zone)
    return plant.assign(time=times.strftime(style))


def two_nights(akpca, first, second, *flags):
    export(a=first, b=second)
    assert akpca("monitor", "a", "--train", 400, *FILES, *flags).code == 0
    return akpca("monitor", "b", *FILES, *flags)


def test_the_last_line_and_the_summary_give_the_account(akpca, plant):
    plant.loc[800:804, "level":] = np.nan
    export(a=plant[:650], b=plant[600:].assign(note=""))
    Path("b").write_text(Path("b").read_text() + "2024-03-01 15:00:00,1,2,3,4,5,6,7\n")
    outcome = akpca("monitor", "a", "b", "--running", "level < 1e9 OR level IS NULL", *FILES)
    counts = {"trained": 500, "scored": 395, "stopped": 5, "seen": 50, "rejected": 1, "alerts": 1}
    assert account() == counts
    assert outcome.err.splitlines()[-1] == (
        "951 rows read: 500 trained, 395 scored, 5 stopped, 50 seen, 0 late, 1 rejected; 1 alert."
    )


@pytest.mark.parametrize("row", [450, 599])
def test_a_stamp_six_days_ahead_hides_no_fault(akpca, plant, row):
    plant.loc[row, "time"] = plant.loc[row, "time"].replace("03-01", "03-07")
    two_nights(akpca, plant[:600], plant[600:])
    assert account() == {"scored": 300, "alerts": 1}


def test_stamps_without_a_year_cross_new_year(akpca, plant):
    plant = restamp(plant, "2023-12-31 14:00", style="%b %d %H:%M:%S")
    two_nights(akpca, plant[:600], plant[600:])
    assert account() == {"scored": 300, "alerts": 1}


def test_an_export_may_begin_with_the_repeated_hour(akpca, plant):
    plant = restamp(plant, "2024-10-26 17:00", tz="Europe/Berlin")
    assert plant["time"][600] == plant["time"][540] == "2024-10-27 02:00:00"
    two_nights(akpca, plant[:600], plant[600:])
    assert account() == {"scored": 300, "alerts": 1}


def test_a_missing_hour_that_comes_later_is_late_and_not_seen(akpca, plant):
    first = plant[:600].drop(range(480, 540))
    outcome = two_nights(akpca, first, plant[450:])
    assert account() == {"scored": 300, "seen": 90, "late": 60, "alerts": 1}
    assert "Warning: 60 rows came late" in outcome.err


def test_a_run_that_can_monitor_none_of_its_new_rows_fails_each_time(akpca, plant):
    export(a=plant.drop(range(480, 540)), b=plant[480:540])
    akpca("monitor", "a", *FILES)
    for _ in range(2):
        akpca("monitor", "b", *FILES).assert_refused("nothing was monitored", "older", "60 late")
    assert len(rows_of(akpca("monitor", "b", *FILES, "--time", "none"))) == 60


@pytest.mark.parametrize("n_columns", [4, 13])
def test_readings_that_are_filled_in_later_are_not_seen(akpca, n_columns):
    frame = history(700, n_sensors=n_columns).reset_index()
    first = frame[:600].copy()
    first.iloc[500:530, -1] = np.nan
    two_nights(akpca, first, frame[450:])
    assert (account()["late"], account()["seen"], account()["scored"]) == (30, 120, 100)


def test_a_wrong_stamp_neither_ends_nor_prolongs_a_training_period(akpca, plant):
    plant.loc[[100, 800], "time"] = "2030-01-01 00:00:00", "1970-01-01 00:00:00"
    export(a=plant)
    akpca("monitor", "a", "--train-period", "2024-03-01..2024-03-01T08:00", *FILES)
    assert account() == {"trained": 480, "scored": 420, "alerts": 1}


@pytest.mark.parametrize("condition", ["mode = 'ON'", "mode <> 'OFF'", "mode"])
def test_a_condition_may_quote_a_state(akpca, plant, condition):
    export(a=plant.assign(mode=np.where(np.arange(900) < 850, "ON", "OFF")))
    akpca("monitor", "a", "--running", condition, *FILES)
    assert account()["stopped"] == 50


def test_a_log_without_dates_may_grow_and_start_anew(akpca, plant):
    counts = []
    for start, stop in (0, 550), (0, 600), (600, 650), (600, 690):
        export(log=plant[start:stop].drop(columns="time"))
        counts.append(len(rows_of(akpca("monitor", "log", *FILES))))
    assert counts == [50, 50, 50, 40]


def test_a_night_of_nothing_but_garbage_fails(akpca, plant):
    export(a=plant[:600], b=plant[600:])
    akpca("monitor", "a", *FILES)
    Path("b").write_text(Path("b").read_text().replace(".", ".x"))
    assert akpca("monitor", "b", *FILES).code == 1


def test_a_night_on_which_the_machine_stood_still_is_no_failure(akpca, plant):
    flags = "--running", "level > -100"
    assert two_nights(akpca, plant[:600], plant[600:].assign(level=-200.0), *flags).code == 0
    assert account() == {"stopped": 300}


@pytest.mark.parametrize("is_cumulative", [False, True])
@pytest.mark.parametrize("flaw", ["empty", "header", "words", "lacking", "new"])
@pytest.mark.each_value
def test_one_odd_export_gets_a_warning_and_spoils_no_night(akpca, plant, flaw, is_cumulative):
    odd = {
        "empty": plant[:0].drop(columns=plant.columns),
        "header": plant[:0],
        "words": plant[550:650].assign(heat="OPEN"),
        "lacking": plant[550:650].drop(columns="heat"),
        "new": plant[550:650].assign(speed=np.random.default_rng(0).normal(size=100)),
    }[flaw]
    export(a=plant[:550], b=odd, c=plant[650:])
    akpca("monitor", "a", *FILES)
    outcome = akpca("monitor", *"ab"[not is_cumulative :], *FILES)
    assert (len(rows_of(outcome)), outcome.err.count("Warning")) == (len(odd), 1), outcome.err
    assert ("heat is dead" in outcome.err) == (flaw in ("words", "lacking"))
    outcome = akpca("monitor", *("abc" if is_cumulative else "c"), *FILES)
    assert len(rows_of(outcome)) == 250
    assert "flow read" in outcome.err


def test_an_export_that_cannot_be_read_fails_the_run_but_not_the_others(akpca, plant):
    export(a=plant[:600], c=plant[600:])
    Path("b").write_bytes(b"PK\x03\x04" + bytes(100))
    akpca("monitor", "a", *FILES)
    akpca("monitor", "a", "b", "c", *FILES).assert_refused("b")
    assert account() == {"seen": 600, "scored": 300, "alerts": 1}


@pytest.mark.parametrize("is_dated", [True, False])
@pytest.mark.parametrize("n_cut", [1, 6, 20, 40])
@pytest.mark.each_value
def test_a_line_that_is_being_written_waits(akpca, plant, n_cut, is_dated):
    export(whole=plant if is_dated else plant.drop(columns="time"))
    text = Path("whole").read_text()
    Path("log").write_text("".join(text.splitlines(keepends=True)[:601])[:-n_cut])
    first = rows_of(akpca("monitor", "log", *FILES))
    assert rows_of(akpca("monitor", "log", *FILES)) == []
    Path("log").write_text(text)
    assert first + rows_of(akpca("monitor", "log", *FILES)) == rows_of(akpca("monitor", "whole"))


def test_a_last_line_with_no_end_is_scored_before_the_next_export(akpca, plant):
    export(a=plant[:600], b=plant[600:])
    Path("a").write_text(Path("a").read_text()[:-1])
    akpca("monitor", "a", *FILES)
    assert rows_of(akpca("monitor", "b", *FILES)) == rows_of(akpca("monitor", "plant.csv"))[99:]


@pytest.mark.parametrize("period", [7, 200])
@pytest.mark.parametrize("n_carried_over", [0, 2])
@pytest.mark.each_value
def test_long_form_with_a_slow_tag_is_as_one_run(akpca, plant, period, n_carried_over):
    plant.loc[np.arange(900) % period > 0, "heat"] = np.nan
    long = plant.melt("time", ignore_index=False).dropna().sort_index(kind="stable")
    cut = len(long.loc[:609]) - n_carried_over  # perhaps in the middle of a scan
    export(all=long, a=long[:cut], b=long[cut:].loc[:720], c=long.loc[721:])
    nights = [row for name in "abc" for row in rows_of(akpca("monitor", name, *FILES))]
    assert nights == rows_of(akpca("monitor", "all", "--events", "whole"))
    assert lines("events") == lines("whole")


@pytest.mark.parametrize("cuts", [(612, 720), (610, 611), (603, 888)])
def test_an_export_may_end_inside_an_interval(akpca, plant, cuts):
    plant, flags = plant.drop(range(612, 621)), ("--every", "3min", "--train", 150)
    export(all=plant, a=plant.loc[: cuts[0]], b=plant.loc[590 : cuts[1]], c=plant.loc[cuts[1] :])
    nights, n_used = [], 0
    for name in "abc":
        nights += rows_of(akpca("monitor", name, *FILES, *flags))
        n_used += account().get("trained", 0) + account().get("scored", 0)
    assert nights == rows_of(akpca("monitor", "all", *flags))
    assert n_used == len(plant)


def test_an_unchanged_file_is_not_read_again(akpca, plant):
    export(a=plant[:600], b=plant[600:])
    akpca("monitor", "a", *FILES)
    Path("a").rename("moved")
    said = akpca("monitor", "moved", "b", *FILES).err
    assert "b: comma" in said
    assert "moved" not in said
    assert account() == {"seen": 600, "scored": 300, "alerts": 1}


def test_a_repeated_run_keeps_its_results_and_its_report(akpca, plant):
    arguments = "monitor", "plant.csv", *FILES, "-o", "results", "--report", "report"
    akpca(*arguments)
    before = lines("results"), lines("report"), lines("events")
    assert akpca(*arguments).code == 0
    assert (lines("results"), lines("report"), lines("events")) == before
    assert account() == {"seen": 900}


def test_another_condition_takes_effect_and_says_so(akpca, plant):
    export(a=plant[:600], b=plant[600:700], c=plant[700:])
    akpca("monitor", "a", *FILES, "--running", "level > 0")
    said = akpca("monitor", "b", *FILES, "--running", "level > 1000").err
    assert "running where level > 1000, and no longer where level > 0" in said
    assert "From now on" not in akpca("monitor", "c", *FILES).err
    assert account() == {"stopped": 200}


def test_columns_and_angles_reach_the_monitor(akpca, plant):
    vane = np.random.default_rng(0).normal(0, 5, 900) % 360
    export(a=plant.assign(RECORD=range(900), vane=vane))
    akpca("monitor", "a", "--state", "chosen", "--columns", "flow,heat,RECORD")
    assert not load("chosen").left_out_
    guessed, plain = (akpca("monitor", "a", *flags).table for flags in ([], ["--angles", "none"]))
    assert not np.allclose(guessed["index"], plain["index"])


@pytest.mark.parametrize(
    "arguments",
    [
        "monitor --report a b",
        "monitor -o a b",
        "monitor --summary a b",
        "monitor --events a b",
        "monitor --state a b",
        "monitor b -o state",
        "track -o a b",
        "outliers -o a b",
        "info -o a b",
        "fit -o a b",
        "fit b -o state",
        "demo --report a",
    ],
)
def test_an_output_replaces_only_a_file_of_its_own_kind(akpca, plant, arguments):
    export(a=plant[:450], b=plant[450:])
    akpca("monitor", "a", "--state", "state")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    akpca(*arguments.split()).assert_refused("is not")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("command", ["track", "outliers", "info", "fit --landmarks 20"])
def test_an_output_replaces_its_own_kind(akpca, plant, command):
    assert [akpca(*command.split(), "plant.csv", "-o", "out").code for _ in range(2)] == [0, 0]


def test_on_a_pipe_the_order_of_arrival_is_the_truth(akpca, spawn, plant):
    akpca("monitor", "plant.csv", *FILES)
    behind = restamp(plant[:20], "2023-01-01").to_dict("records")
    del behind[0]["heat"]
    process = spawn("monitor", *FILES)
    for row in behind:
        process.stdin.write(json.dumps(row) + "\n")
        if row is behind[0]:
            assert process.stdout.readline().startswith("time,")
        missing = process.stdout.readline().strip().rpartition(",")[2]
        assert missing == str(int(row is behind[0]))
    _, said = process.communicate()
    assert (process.returncode, account()["scored"]) == (0, 20)
    assert said.count("is behind") == 1


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_pipe_that_is_cut_off_and_fed_again_loses_no_result(akpca, spawn, plant, ending):
    flags = "monitor", "--train", 300, *FILES, "-o", "results"
    process = spawn(*flags)
    process.stdin.write("\n".join(lines("plant.csv")[:351]) + "\n")
    eventually(lambda: Path("state").exists())
    process.stdin.write("\n".join(lines("plant.csv")[351:401]) + "\n")
    eventually(lambda: len(lines("results")) == 101)
    process.send_signal(ending)
    process.wait()
    assert akpca(*flags, "plant.csv").code == 0
    assert lines("results") == akpca("monitor", "plant.csv", "--train", 300).out.splitlines()
    assert not list(Path().glob("results.*"))


def test_a_fleet_on_a_pipe_is_answered_row_by_row(akpca, spawn):
    parts = [history(DAY_ROWS, seed, 3).assign(unit=f"u{seed}") for seed in range(2)]
    fleet = pd.concat(parts).sort_index(kind="stable").reset_index()
    export(**{"plant.csv": fleet[["unit", "time", "s0", "s1", "s2"]]})
    flags = "monitor", "--by", "unit", "--train", 250
    process = spawn(*flags, *FILES)
    answers = converse(process, 500, 76, first_column="unit")
    process.communicate()
    assert process.returncode == 0
    assert sorted(map(str.strip, answers)) == rows_of(akpca(*flags, "plant.csv", "--jobs", 1))
    assets = json.loads(Path("summary").read_text())["assets"]
    assert [(each["read"], each["scored"]) for each in assets.values()] == [(288, 38)] * 2
    assert load("state/u1.npz").n_samples_seen_ == 38


def test_the_rows_of_an_asset_that_fails_are_rejected(akpca, plant):
    export(a=pd.concat([plant.assign(unit="good"), plant[:7].assign(unit="short")]))
    outcome = akpca("monitor", "a", "--by", "unit", "--jobs", 1, *FILES)
    assert (outcome.code, "short: Error: " in outcome.err) == (1, True)
    assert account() == {"trained": 500, "scored": 400, "rejected": 7, "alerts": 1}
    assert json.loads(Path("summary").read_text())["assets"]["short"]["rejected"] == 7

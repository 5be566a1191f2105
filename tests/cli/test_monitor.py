import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from akpca import KernelPCAMonitor, load


def test_it_finds_the_fault_and_names_the_sensor(akpca, plant):
    outcome = akpca("monitor", "plant.csv", "--train", 400, "--report", "report.html")
    table, values = outcome.table, plant.iloc[:, 1:].to_numpy()
    assert list(table) == ["time", "index", "alarm", "t2", "spe", "drift", "missing"]
    assert list(table["time"]) == list(plant["time"][400:])
    expected = KernelPCAMonitor().fit(values[:400]).track(values[400:])
    assert_allclose(table["index"], expected.index, rtol=1e-8)
    assert table["alarm"][300:350].all()
    [event] = [line for line in outcome.err.splitlines() if line.startswith("  2024-03-01 11:40")]
    assert "times the limit; flow" in event
    assert "2024-03-01 11:40:00" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("n_rows", "n_training"), [(900, 500), (300, 150)])
def test_with_no_flag_it_says_what_it_trained_on(akpca, plant, n_rows, n_training):
    plant.iloc[:n_rows, 1:].to_csv("bare.csv", index=False, header=False)
    outcome = akpca("monitor", "bare.csv")
    assert f"Training on the first {n_training} rows" in outcome.err
    assert list(outcome.table["row"]) == list(range(n_training + 1, n_rows + 1))


def test_a_training_file_is_matched_by_name(akpca, plant):
    plant[:400].to_csv("normal.csv", index=False)
    plant[400:].iloc[:, ::-1].rename(columns=str.upper).to_csv("new.csv", index=False, sep="\t")
    split = akpca("monitor", "new.csv", "--train-file", "normal.csv").table
    assert_allclose(split["index"], akpca("monitor", "plant.csv", "--train", 400).table["index"])


def test_a_run_resumed_inside_an_event_equals_an_unbroken_one(akpca, plant):
    plant[:720].to_csv("a.csv", index=False)
    plant[720:].to_csv("b.csv", index=False)
    first = akpca("monitor", "a.csv", "--train", 400, "--state", "s")
    second = akpca("monitor", "b.csv", "--train", 400, "--state", "s", "--report", "r.html")
    whole = akpca("monitor", "plant.csv", "--train", 400).table
    pd.testing.assert_frame_equal(pd.concat([first.table, second.table], ignore_index=True), whole)
    assert "(ongoing)" in first.err
    assert "before this run to 2024-03-01 12:" in second.err
    akpca("track", "b.csv", "--state", "s").assert_refused("holds a KernelPCAMonitor")


def test_stopped_learning_names_its_remedy_which_works(akpca, plant):
    plant.loc[500:, "heat"] += 50
    plant.to_csv("step.csv", index=False)
    messages = akpca("monitor", "step.csv", "--train", 400).err
    assert messages.count("stopped the learning at 2024-03-01 ") == 1
    assert "--rebaseline-after" in messages
    assert "rebaseline()" not in messages
    outcome = akpca("monitor", "step.csv", "--train", 400, "--rebaseline-after", 100)
    assert "re-baselined" in outcome.err
    assert outcome.table["alarm"][-80:].mean() < 0.2


def test_the_summary_gives_each_alerted_event_in_words(akpca, plant):
    plant.loc[500:599, "heat"] = plant.loc[500, "heat"]
    plant.to_csv("stuck.csv", index=False)
    said = akpca("monitor", "stuck.csv", "--train", 400).err
    assert f"heat is frozen at {plant.loc[500, 'heat']:.3g}"[:-2] in said
    actual, expected = re.search(r"11:40.* flow read (\S+) \(expected (\S+)\)", said).groups()
    assert float(actual) - float(expected) == pytest.approx(60, abs=8)


def test_the_false_alarm_rate_can_change_on_resuming(akpca, plant):
    plant[:500].to_csv("a.csv", index=False)
    plant[500:700].to_csv("b.csv", index=False)
    akpca("monitor", "a.csv", "--train", 400, "--state", "s")
    outcome = akpca("monitor", "b.csv", "--state", "s", "--false-alarm-rate", 0.5)
    assert load("s").false_alarm_rate == 0.5
    assert outcome.table["alarm"].mean() > 0.1


@pytest.mark.parametrize("form", ["newest first", "long", "units", "files"])
def test_another_form_of_the_table_gives_the_same_results(akpca, plant, form):
    parts = {
        "newest first": [plant[::-1]],
        "long": [plant.melt("time")],
        "units": [plant.assign(heat=plant["heat"].astype(str) + " °C")],
        "files": [plant[500:], plant[:600]],
    }[form]
    for i, part in enumerate(parts):
        part.to_csv(str(i), index=False)
    outcome, clean = akpca("monitor", *range(len(parts))), akpca("monitor", "plant.csv")
    assert outcome.out == clean.out
    assert clean.err.splitlines()[-2] in outcome.err.splitlines()


def test_a_tag_may_rest_as_in_training_but_not_fall_silent(akpca, plant):
    changes = np.random.default_rng(0).random(900) < 0.1
    changes[0], changes[501:681] = True, False
    for name, is_new in {"on change": changes, "regular": np.arange(900) // 180 != 3}.items():
        long = plant.assign(heat=plant["heat"].where(is_new)).melt("time").dropna()
        long.to_csv(name, index=False)
    assert "heat is frozen" in akpca("monitor", "regular").err
    assert "is frozen at" not in akpca("monitor", "on change").err


def test_a_named_angle_has_no_seam(akpca, plant):
    turns = np.random.default_rng(0).normal(0, 20, len(plant))
    plant.assign(vane=(turns % 360) - 180).to_csv("seam.csv", index=False)
    plant.assign(vane=turns + 100).to_csv("none.csv", index=False)
    index = akpca("monitor", "seam.csv", "--angles", "vane").table["index"]
    assert_allclose(index, akpca("monitor", "none.csv").table["index"], rtol=1e-4)


def test_flags_reach_the_monitor(akpca, plant):
    flags = "--false-alarm-rate 0.05 --no-learn --components 3 --window 300 --lags 1 --gamma 0.01"
    akpca("monitor", "plant.csv", *flags.split(), "--state", "s")
    model = load("s")
    assert (model.false_alarm_rate, model.learn, model.n_components_) == (0.05, False, 3)
    assert (model.window_, model.lags_, model.gamma_) == (300, 1, 0.01)


def test_gaps_are_marked(akpca, plant):
    plant.loc[600, "heat"] = plant.loc[601, ["level", "flow", "pressure", "heat"]] = np.nan
    plant.to_csv("gaps.csv", index=False)
    table = akpca("monitor", "gaps.csv").table
    assert list(table["missing"][99:103]) == [0, 1, 4, 0]
    assert list(np.flatnonzero(table["index"].isna())) == [101]


def test_names_stay_text(akpca, plant):
    names = {"time": "index", "flow": "[red]\x1b[2J=1+1"}
    plant.rename(columns=names).to_csv("odd.csv", index=False)
    outcome = akpca("monitor", "odd.csv")
    assert list(outcome.table)[:2] == ["input_index", "index"]
    assert r"[red]\x1b[2J=1+1" in outcome.err


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--train 2000", "has only 900"),
        ("--train 5", "training rows"),
        ("--train 400 --train-file plant.csv", "not both"),
        ("--report plant.csv", "same file"),
        ("--report .", "is a folder"),
        ("--false-alarm-rate 5", "between 0 and 1"),
    ],
)
def test_refusals(akpca, plant, flags, phrase):
    akpca("monitor", "plant.csv", *flags.split()).assert_refused(phrase)


@pytest.mark.parametrize(
    ("name", "flags", "n_rows"),
    [
        ("air-quality/AirQualityUCI.csv", "--missing=-200 --train 1000", 8357),
        ("skab/valve1/0.csv", "--train 400 --ignore anomaly,changepoint", 747),
    ],
)
def test_public_files_as_published(akpca, data_folder, name, flags, n_rows):
    table = akpca("monitor", data_folder / name, *flags.split()).table
    assert len(table) == n_rows
    assert table["index"].notna().mean() > 0.9
    assert 0 < table["alarm"].mean() < 1


def test_the_demo_compares_and_writes_its_report(akpca):
    outcome = akpca("demo")
    errors = {
        cells[1].split()[0]: float(cells[2])
        for line in outcome.out.partition("└")[0].splitlines()
        if len(cells := line.split("│")) == 5
    }
    assert errors["adaptive"] == pytest.approx(errors["exact"], rel=0.02)
    assert errors["frozen"] > 1.5 * errors["adaptive"]
    assert Path("akpca-demo.html").stat().st_size > 100_000

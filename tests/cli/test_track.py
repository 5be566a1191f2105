import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from akpca import AdaptiveKernelPCA, load


def test_it_writes_what_the_estimator_gives(akpca, plant):
    outcome = akpca("track", "plant.csv", "--components", 3, "--window", 200, "--half-life", 90)
    expected = AdaptiveKernelPCA(3, 200, 90, standardize=True).track(plant.iloc[:, 1:])
    assert list(outcome.table) == ["time", "pc1", "pc2", "pc3", "t2", "spe"]
    assert list(outcome.table["time"]) == list(plant["time"])
    assert_allclose(outcome.table.iloc[:, 1:], np.column_stack(expected), rtol=1e-8)
    assert outcome.err.splitlines()[0].endswith("4 numeric columns; rows labelled by 'time'")


def test_stable_scores_go_on_from_a_state_and_reach_transform(akpca, plant):
    plant[:450].to_csv("a.csv", index=False)
    plant[450:].to_csv("b.csv", index=False)
    akpca("track", "a.csv", "--window", 200, "--coordinates", "stable", "--state", "s")
    model = AdaptiveKernelPCA(window=200, standardize=True, coordinates="stable")
    expected = model.track(plant.iloc[:, 1:]).scores[450:]
    assert_allclose(
        akpca("track", "b.csv", "--state", "s").table.iloc[:, 1:11], expected, atol=1e-7
    )
    scores = akpca("transform", "s", "a.csv").table.iloc[:, 1:11]
    assert_allclose(scores, model.transform(plant.iloc[:450, 1:]), atol=1e-7)


def test_flags_reach_the_model_and_the_reader(akpca, plant):
    flags = "--kernel poly --gamma 0.5 --no-standardize --columns FLOW,level,heat --ignore heat"
    assert akpca("track", "plant.csv", *flags.split(), "--state", "s", "-o", "out.csv").out == ""
    model = load("s")
    assert (model.kernel, model.gamma_, model.standardize) == ("poly", 0.5, False)
    assert set(model.feature_names_in_) == {"level", "flow"}
    assert len(pd.read_csv("out.csv")) == 900


def test_a_resumed_run_equals_an_unbroken_one(akpca, plant):
    plant[:450].to_csv("a.csv", index=False)
    plant[450:].iloc[:, [0, 4, 3, 2, 1]].to_csv("b.csv", index=False, sep=";", decimal=",")
    first = akpca("track", "a.csv", "--window", 300, "--state", "s").out
    second = akpca("track", "b.csv", "--state", "s").out
    assert first + second.partition("\n")[2] == akpca("track", "plant.csv", "--window", 300).out
    akpca("track", "b.csv", "--state", "s", "--window", 50).assert_refused("window=300, not 50")


@pytest.mark.parametrize("has_state", [False, True])
def test_a_bad_cell_is_located_and_nothing_is_lost(akpca, plant, has_state):
    if has_state:
        akpca("track", "plant.csv", "--state", "s")
    plant.astype({"flow": object}).replace(plant["flow"][600], "oops").to_csv(
        "bad.csv", index=False
    )
    Path("out.csv").write_text("earlier results")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = akpca("track", "bad.csv", "--state", "s", "-o", "out.csv", "--strict")
    outcome.assert_refused("line 602", "column 3", "'oops'")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_bad_cell_or_a_code_skips_its_row_alone(akpca, plant):
    rough = plant.astype({"flow": object})
    rough.loc[[3, 600], "flow"] = 9.99e37, "Bad"
    rough.assign(spare=np.nan).to_csv("rough.csv", index=False)
    plant.drop([3, 600]).to_csv("clean.csv", index=False)
    outcome = akpca("track", "rough.csv")
    assert_allclose(outcome.table["spe"].dropna(), akpca("track", "clean.csv").table["spe"])
    assert outcome.err.count("Warning") == 1


def test_an_angle_is_a_point_on_a_circle_and_stays_one(akpca, plant):
    headings = np.random.default_rng(0).normal(0, 5, len(plant))
    for name, middle in {"north": 0, "south": 180}.items():
        plant.assign(heading=(middle + headings) % 360).to_csv(name, index=False)
    north, south = (
        akpca("track", name, "--state", f"{name}.npz").table for name in ("north", "south")
    )
    assert_allclose(north["spe"][20:], south["spe"][20:], rtol=1e-3)
    again = akpca("transform", "north.npz", "north", "--angles", "none").table
    assert again["spe"].mean() == pytest.approx(north["spe"][300:].mean(), rel=0.5)


def test_a_model_keeps_its_units_and_the_columns_that_a_guess_would_drop(akpca, plant):
    plant = plant.assign(RECORD=range(900))
    plant.assign(flow=[f"{flow} kW" for flow in plant["flow"]]).to_csv("kw.csv", index=False)
    plant.assign(flow=[f"{flow * 1000} W" for flow in plant["flow"]]).to_csv("w.csv", index=False)
    akpca("fit", "kw.csv", "-o", "m", "--landmarks", 20, "--columns", "flow,heat,RECORD")
    scores = [akpca("transform", "m", name).table["spe"] for name in ("kw.csv", "w.csv")]
    assert_allclose(*scores, atol=1e-8)


def test_gaps_are_an_error_unless_expected(akpca, plant):
    plant.loc[[5, 400], "heat"] = np.nan
    plant.to_csv("gaps.csv", index=False)
    akpca("track", "gaps.csv").assert_refused("line 7", "--skip-gaps")
    outcome = akpca("track", "gaps.csv", "--skip-gaps")
    assert list(np.flatnonzero(outcome.table["spe"].isna())) == [5, 400]
    assert "missing value: 2, most often in 'heat' (2)" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("absent.csv", "Cannot read absent.csv"),
        ("plant.csv -o ./plant.csv", "same file"),
        ("plant.csv --state plant.csv", "same file"),
        ("plant.csv --state x -o x", "same file"),
        ("plant.csv --state nowhere/s", "folder is missing"),
        ("plant.csv --state notes.txt", "not an akpca model file"),
        ("plant.csv --window 1", "window=1"),
        ("plant.csv --kernel sigmoid", "positive definite"),
        ("plant.csv --columns speed", "'speed'"),
    ],
)
def test_refusals(akpca, plant, arguments, phrase):
    Path("notes.txt").write_text("mine")
    before = Path("plant.csv").read_bytes()
    akpca("track", *arguments.split()).assert_refused(phrase)
    assert (Path("plant.csv").read_bytes(), Path("notes.txt").read_text()) == (before, "mine")


@pytest.mark.parametrize(
    ("name", "flags", "n_rows"),
    [
        ("weather/NEweather_data.csv", [], 18_159),
        ("tennessee-eastman/d13_te.dat", [], 960),
        ("air-quality/AirQualityUCI.csv", ["--missing=-200"], 9357),
    ],
)
def test_public_files_as_published(akpca, data_folder, name, flags, n_rows):
    table = akpca("track", data_folder / name, *flags).table
    assert len(table) == n_rows
    assert (table["spe"].dropna()[20:] > 0).all()


def test_help_loads_no_numerics():
    script = (
        "import sys, akpca._cli as cli; cli.app(['--help'], standalone_mode=False); "
        "print(sorted({'numpy', 'sklearn', 'plotly'} & set(sys.modules)))"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "monitor" in printed
    assert printed.endswith("[]\n")


def test_a_run_that_keeps_no_state_answers_alike(akpca, plant):
    assert akpca("track", "plant.csv").out == akpca("track", "plant.csv", "--state", "s").out

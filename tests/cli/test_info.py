import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.test_formats import LATEST


@pytest.fixture
def rough(plant):
    plant.loc[100:149, "heat"] = 7.5
    plant.loc[:8, "flow"] = np.nan
    plant = plant.assign(RECORD=range(900)).drop(range(300, 390)).rename(columns={"level": "h [m]"})
    plant.to_csv("rough.csv", index=False, sep=";", decimal=",")
    return plant


def test_a_table_in_json(akpca, rough):
    facts = json.loads(akpca("info", "rough.csv", "--json").out)
    details = facts.pop("details")
    assert facts == {
        "rows": 810,
        "variables": ["h [m]", "flow", "pressure", "heat"],
        "first_time": "2024-03-01T00:00:00",
        "last_time": "2024-03-01T14:59:00",
        "left_out": {"RECORD": "a counter"},
        "step": 60,
        "pauses": [{"after": "2024-03-01T04:59:00", "length": 91 * 60}],
    }
    assert (details["h [m]"]["unit"], details["heat"]["longest_frozen"]) == ("m", 50)
    flow = details["flow"]
    assert (flow["low"], flow["high"], flow["gaps"]) == (
        *rough["flow"].agg(["min", "max"]),
        9 / 810,
    )


def test_a_table_in_words_in_any_chunks(akpca, rough, monkeypatch):
    said = akpca("info", "rough.csv").out
    assert "to 2024-03-01T14:59:00, every 1 min\n1 pause: 1.517 h after" in said
    assert "50 rows" in said
    assert re.search("left out as a counter: 'RECORD' +it counts the rows +--columns\n", said)
    assert re.search(
        "semicolon-separated +as given", akpca("info", "rough.csv", "--separator=;").out
    )
    monkeypatch.setattr("akpca._tables.formats.stream.CHUNK_BYTES", 700)
    assert akpca("info", "rough.csv").out == said


def test_the_tidy_table(akpca, rough):
    akpca("info", "rough.csv", "-o", "tidy.csv")
    tidy = pd.read_csv("tidy.csv")
    assert tidy["time"][0] == "2024-03-01T00:00:00"
    pd.testing.assert_frame_equal(tidy.iloc[:, 1:], rough.iloc[:, 1:5].reset_index(drop=True))
    assert akpca("info", "rough.csv", "-o", "-").out == Path("tidy.csv").read_text()
    akpca("info", "rough.csv", "-o", "rough.csv").assert_refused("same file")


def test_a_model_file(akpca, plant):
    akpca("monitor", "plant.csv", "--state", "monitor")
    facts = json.loads(akpca("info", "monitor", "--json").out)
    assert (facts["kind"], facts["rows"]) == ("KernelPCAMonitor", 400)
    assert (facts["last_time"], facts["announced_events"]) == ("2024-03-01T14:59:00", {"alarm": 1})
    akpca("track", "plant.csv", "--state", "window")
    assert "variables: level, flow, pressure, heat\n" in akpca("info", "window").out


@pytest.mark.parametrize("path", LATEST, ids=lambda path: path.stem)
def test_every_kind_of_model_file(akpca, path):
    assert json.loads(akpca("info", path, "--json").out)["rows"] > 0


def test_names_are_no_markup_and_a_wide_table_is_cut_short(akpca):
    names = ["[bold]a[/bold]", *(f"s{i}" for i in range(1004))]
    Path("wide.csv").write_text(f"{','.join(names)}\n{'1.5,' * len(names)}\n")
    said = akpca("info", "wide.csv").out
    assert "\n[bold]a[/bold] " in said
    assert "and 5 more" in said


def test_names_stay_text(akpca):
    Path("odd.csv").write_text("\x1b[2J,=1+1\n1,2\n")
    outcome = akpca("info", "odd.csv", "-o", "tidy.csv")
    assert "\x1b" not in outcome.out + outcome.err
    assert Path("tidy.csv").read_text() == "\\x1b[2J,'=1+1\n1.0,2.0\n"

import json
from pathlib import Path

import pandas as pd
import pytest
from distributed import LocalCluster

from akpca import load
from benchmarks.operations import history

NAMES = ["../x", "CON", "con", "=1+1", "<b>", 'a"b\n2', "pump7"]


def write_fleet(names, n_rows=700):
    parts = {name: history(n_rows, seed, 3) for seed, name in enumerate(names)}
    rows = pd.concat([part.assign(turbine=name) for name, part in parts.items()])
    rows.sort_index(kind="stable").to_csv("fleet.csv")
    return parts


@pytest.mark.parametrize("where", ["here", "cores", pytest.param("dask", marks=pytest.mark.slow)])
def test_each_asset_gets_the_run_that_it_would_have_had_alone(akpca, where):
    parts, flags = write_fleet(["a", "b", "c"]), ["fleet.csv", "--by", "turbine", "--events", "all"]
    if where == "dask":
        with LocalCluster(
            1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            outcome = akpca("monitor", *flags, "--scheduler", cluster.scheduler_address)
    else:
        outcome = akpca("monitor", *flags, "--jobs", 1 + (where == "cores"))
    rows, events = [], []
    for name, part in parts.items():
        part.to_csv("alone.csv")
        alone = akpca("monitor", "alone.csv", "--events", name).out.splitlines()
        rows += [f"{name},{row}" for row in alone[1:]]
        events += [
            {"asset": name} | json.loads(line) for line in Path(name).read_text().splitlines()
        ]
    assert outcome.out.splitlines() == [f"turbine,{alone[0]}", *rows]
    assert list(map(json.loads, Path("all").read_text().splitlines())) == events != []


def test_a_new_asset_trains_itself_and_a_broken_one_stops_no_other(akpca):
    flags = "fleet.csv", "--by", "turbine", "--state", "fleet", "--jobs", 1, "--events", "events"
    write_fleet(["old", "damaged"], 600)
    assert akpca("monitor", *flags).code == 0
    Path("fleet/damaged.npz").write_text("oops")
    write_fleet(["old", "damaged", "new"], 900)
    outcome = akpca("monitor", *flags)
    assert outcome.code == 1
    assert "damaged: Error: fleet/damaged.npz is not an akpca model file" in outcome.err
    assert "new: There is no fleet/new.npz yet" in outcome.err
    assert [load(f"fleet/{name}.npz").n_samples_seen_ for name in ("old", "new")] == [400, 400]
    assert Path("fleet/damaged.npz").read_text() == "oops"
    Path("events").rename("rotated")
    akpca("monitor", *flags)
    assert Path("events").read_text() == ""


def test_names_are_data(akpca):
    write_fleet(NAMES)
    flags = "--state", "fleet", "--jobs", 1, "--report", "r.html", "--events", "events"
    outcome = akpca("monitor", "fleet.csv", "--by", "turbine", *flags)
    assert set(outcome.table["turbine"]) == {*NAMES, "'=1+1", 'a"b\\n2'} - {"=1+1", 'a"b\n2'}
    assert sorted(path.name for path in Path().iterdir()) == [
        "events",
        "fleet",
        "fleet.csv",
        "r.html",
    ]
    states = {path.name.lower() for path in Path("fleet").iterdir()}
    assert len(states) == len(NAMES)
    assert "pump7.npz" in states
    assert "con.npz" not in states
    assert "&lt;b&gt;</a>" in Path("r.html").read_text()
    first = json.loads(Path("events").read_text().splitlines()[0])
    assert first["asset"] == "../x"
    assert akpca("mark", "fleet", first["id"], "fault", "--asset", "../x").code == 0


def test_training_files_and_incidents_go_by_asset_too(akpca):
    write_fleet(["a", "b"], 700)
    rows = pd.read_csv("fleet.csv")
    rows[:800].to_csv("normal.csv", index=False)
    is_incident = rows["time"].between("2024-01-03 00:00", "2024-01-03 00:11")
    rows.loc[is_incident & (rows["turbine"] == "b"), "s0"] += 30
    rows.to_csv("fleet.csv", index=False)
    Path("incidents.csv").write_text("turbine,start,end\nb,2024-01-03 00:00,2024-01-03 00:10\n")
    flags = "--train-file", "normal.csv", "--truth", "incidents.csv", "--jobs", 1
    said = akpca("monitor", "fleet.csv", "--by", "turbine", *flags).err
    assert "0 of 0 incidents found" in said
    assert "1 of 1 incident found" in said

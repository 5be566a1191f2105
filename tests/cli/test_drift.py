import numpy as np
import pytest

from akpca import KernelPCADriftDetector, save


@pytest.fixture
def batch(plant):
    plant[:300].to_csv("reference.csv", index=False)
    return plant[300:400].reset_index(drop=True)


def compare(akpca, batch, *flags):
    batch.to_csv("batch.csv", index=False)
    return akpca("drift", "reference.csv", "batch.csv", *flags)


def test_columns_are_matched_by_name(akpca, batch):
    outcome = compare(akpca, batch[batch.columns[::-1]])
    assert (outcome.code, outcome.out[:9]) == (0, "No drift:")
    compare(akpca, batch.drop(columns="heat")).assert_refused("'heat'")


def test_it_says_what_differs_and_which_rows_show_it(akpca, batch):
    batch.loc[50:, "flow"] += 40
    batch.loc[:9, "heat"] = None
    compare(akpca, batch).assert_refused("--skip-gaps")
    outcome = compare(akpca, batch, "--skip-gaps")
    lines = outcome.out.splitlines()
    assert outcome.code == 3
    assert "skipped for a missing value: 10" in outcome.err
    assert lines[1] == "The batch has 90 rows, and the reference 300."
    assert lines[4].startswith(f"  flow is higher: its mean is {batch['flow'][10:].mean():.3g},")
    for line in lines[-5:]:
        number = int(line.split()[1])
        assert number > 50
        assert line == f"  row {number} ({batch['time'][number - 1]})"


def test_it_tells_a_spread_from_a_relation(akpca, batch):
    steady = batch.assign(level=20.0)
    assert "  level varies less: its standard deviation is 0," in compare(akpca, steady).out
    loose = compare(akpca, batch.assign(level=batch["level"].to_numpy()[::-1])).out
    assert loose.splitlines()[4] == "  level follows the other columns less closely than it did"


def test_a_wild_value_does_not_make_the_figures_contradict_the_words(akpca, batch):
    batch["flow"] -= 40
    batch.loc[5, "flow"] = 1e9
    median = batch["flow"].median()
    assert f"  flow is lower: its median is {median:.3g}," in compare(akpca, batch).out


def test_an_angle_wraps_and_a_constant_column_may_move(akpca, plant, rng):
    table = plant[:400].assign(wind=rng.normal(0, 10, 400).round(1) % 360, valve=1.0)
    table[:300].to_csv("reference.csv", index=False)
    batch = table[300:].assign(wind=(table["wind"][300:] + 180) % 360 - 180)
    assert compare(akpca, batch, "--angles", "wind").code == 0
    moved = compare(akpca, batch.assign(valve=1.001), "--angles", "wind")
    assert "  valve is higher: its mean is 1.001, and was 1\n" in moved.out


def test_info_describes_a_saved_detector(akpca, batch):
    save(KernelPCADriftDetector().fit(batch.drop(columns="time")), "detector.npz")
    assert "rows: 100" in akpca("info", "detector.npz").out


def test_refusals(akpca, batch):
    compare(akpca, batch, "--false-alarm-rate", 2).assert_refused("between 0 and 1")
    compare(akpca, batch[:1], "--false-alarm-rate", 1e-3).assert_refused("--false-alarm-rate")
    akpca("drift", "-", "-").assert_refused("standard input")
    assert akpca("drift", "reference.csv").code == 2
    batch[:39].to_csv("reference.csv", index=False)
    compare(akpca, batch).assert_refused("39 complete rows", "40")


def test_sorted_rows_can_be_declared_unordered(akpca, plant):
    rows = plant[:400].drop(columns="time")
    rows[:300].sort_values("flow").to_csv("reference.csv", index=False)
    high = rows[300:][rows["flow"][300:] > np.median(rows["flow"])]
    assert "shuffle them" in compare(akpca, high).err
    assert compare(akpca, high, "--unordered").code == 3

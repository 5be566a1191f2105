import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from akpca import AdaptiveKernelPCA, KernelPCAMonitor
from akpca.report import Report


def trace(figure, name):
    return next(figure.select_traces({"name": name}))


def values(trace):
    return np.array(trace.y, dtype=float)


def written(report, folder):
    report.write(folder / "report.html")
    return (folder / "report.html").read_text(encoding="utf-8")


def test_the_figures_hold_the_results_and_time_stamps(plant):
    result, figures = plant.monitor().track(plant.rows), plant.report().figures()
    assert list(figures) == ["index", "drift", "scores", "event 1", "event 2"]
    for name in "index", "drift":
        line = trace(figures[name], name)
        assert_allclose(values(line), getattr(result, name), rtol=1e-4)
        assert list(line.text) == plant.labels
    normal, alarmed = figures["scores"].data
    assert_allclose(np.c_[alarmed.x, alarmed.y], result.scores[result.alarm, :2], rtol=1e-4)
    assert len(normal.x) == (result.scored & ~result.alarm).sum()


def test_an_event_is_shaded_and_shows_its_sensor_from_before_the_onset(plant):
    monitor, figures = plant.monitor(), plant.report().figures()
    monitor.track(plant.rows)
    edges = {edge for event in monitor.events_ for edge in (event.start - 0.5, event.end + 0.5)}
    assert set(trace(figures["index"], "events").x) == {*edges, None}
    flow = figures["event 1"].data[1]
    assert (flow.name, flow.x[0], flow.x[-1]) == ("flow", 200, monitor.events_[0].end + 50)
    assert_allclose(values(flow), plant.rows[list(flow.x), 1], rtol=1e-6)
    assert list(flow.text) == [plant.labels[row] for row in flow.x]


@pytest.mark.parametrize("cuts", [range(1001), [0, 0, 301, 305, 305, 341, 719, 1000]])
def test_the_page_does_not_depend_on_the_blocks(plant, tmp_path, cuts):
    is_same = written(plant.report(cuts), tmp_path) == written(plant.report(), tmp_path)
    assert is_same  # comparing in the assertion would diff megabytes


def test_writing_midway_changes_nothing(plant, tmp_path):
    monitor = plant.monitor()
    report = Report(monitor)
    for block in slice(303), slice(303, None):
        report.add(plant.rows[block], monitor.track(plant.rows[block]), plant.labels[block])
        page = written(report, tmp_path)
    is_same = page == written(plant.report(), tmp_path)
    assert is_same


def test_a_resumed_run_shows_only_its_own_rows(plant, tmp_path):
    report = plant.report([320, 1000])
    figures = report.figures()
    assert trace(figures["index"], "index").x[0] == figures["event 1"].data[1].x[0] == 320
    assert "began before this report" in written(report, tmp_path)
    later = plant.report([600, 1000]).figures()
    assert [later[name].data[1].name for name in later if "event" in name] == ["heat"]


def test_a_rebaseline_after_the_last_block_is_drawn(plant):
    monitor = plant.monitor()
    report = Report(monitor)
    report.add(plant.rows[:340], monitor.track(plant.rows[:340]))
    monitor.rebaseline()
    assert trace(report.figures()["index"], "re-baselines").x[0] == 339.5


def test_a_row_between_two_gaps_gets_a_dot(scripted):
    rows = np.full((9, 2), 0.5)
    rows[[3, 5]] = np.nan
    dots = next(
        scripted(rows).figures()["index"].select_traces({"name": "index", "mode": "markers"})
    )
    assert dots.x == (4,)


def test_a_frame_with_its_index_as_labels(plant):
    times = pd.date_range("2024-03-01", periods=1000, freq="min")
    frame = pd.DataFrame(plant.rows, times, list("abcd"))
    monitor = KernelPCAMonitor(limit=4).fit(frame[:200])
    result = monitor.track(frame[200:])
    report = Report(monitor)  # also after the first block
    report.add(frame[200:], result, frame.index[200:])
    sensor = report.figures()["event 1"].data[1]
    assert (sensor.name, sensor.text[0]) == ("b", "2024-03-01 03:20:00")


@pytest.mark.parametrize("n_columns", [1, 2000])
def test_narrow_and_wide_tables(rng, tmp_path, n_columns):
    rows = rng.normal(size=(100, n_columns))
    rows[80:, -1] += 1000
    monitor = KernelPCAMonitor(n_components=1, limit=10).fit(rows[:60])
    report = Report(monitor)
    report.add(rows[60:], result := monitor.track(rows[60:]))
    figures = report.figures()
    assert figures["event 1"].data[1].name == f"x{n_columns - 1}"
    alarmed = figures["scores"].data[1]
    assert_array_equal(alarmed.x, np.flatnonzero(result.alarm))
    assert_allclose(alarmed.y, result.scores[result.alarm, 0], rtol=1e-4)
    assert f"{n_columns:,} sensor" in written(report, tmp_path)


@pytest.mark.parametrize(
    ("cuts", "phrase"),
    [([0], "No rows were"), ([0, 100], "No row raised"), ([500, 510], "Every row was empty")],
)
def test_runs_with_nothing_to_show(plant, tmp_path, cuts, phrase):
    report = plant.report(cuts)
    assert phrase in written(report, tmp_path)
    assert list(report.figures()) == ["index", "drift", "scores"]


def test_a_million_rows_keep_every_peak_in_a_small_page(million, tmp_path):
    rows, report = million
    figures = report.figures()
    line = trace(figures["index"], "index")
    assert_allclose(line.y, rows[list(line.x), 0], rtol=1e-4)
    assert set(line.x) >= set(np.flatnonzero(rows[:, 0] > 1))
    assert list(line.text) == [f"row {row}" for row in line.x]
    drift = trace(figures["drift"], "drift")
    buckets = rows[:999_936, 1].reshape(-1, 128)
    for extreme in buckets.argmax(axis=1), buckets.argmin(axis=1):
        assert set(drift.x) >= set(128 * np.arange(len(buckets)) + extreme)
    traced = {figure.data[0].x[100] for name, figure in figures.items() if "event" in name}
    assert traced == set(np.argsort(rows[:, 0])[-100:])
    assert len(written(report, tmp_path)) < 9e6


def test_thinning_does_not_depend_on_the_blocks(scripted, rng, tmp_path):
    rows = rng.uniform(0, 1.005, (40_000, 2))
    rows[9000:9500] = np.nan
    pages = {written(scripted(rows, size), tmp_path) for size in (331, 40_000)}
    assert len(pages) == 1


def test_memory_is_bounded_and_an_early_large_event_outlives_the_rest(scripted, rng, tmp_path):
    rows = rng.uniform(0, 0.9, (270_000, 2))
    rows[::5, 0] += 1.1
    rows[5, 0] = 99
    shorter, longer = scripted(rows[:135_000], 5000), scripted(rows, 5000)
    assert len(pickle.dumps(longer)) < 1.4 * len(pickle.dumps(shorter))
    page = written(longer, tmp_path)
    assert "began at <b>row 5</b>" in page
    assert "<dd>54,000</dd>" in page
    assert "Only the 10,000 largest" in page


def test_a_refused_block_leaves_the_report_usable(plant):
    monitor, block = plant.monitor(), plant.rows[:50]
    report, result = Report(monitor), monitor.track(block)
    with pytest.raises(ValueError, match="same rows"):
        report.add(block[:, :3], result)
    with pytest.raises(ValueError, match="each of the 50 rows"):
        report.add(block, result, ["a"])
    with pytest.raises(TypeError, match=r"monitor\.track"):
        report.add(block, result.index)
    report.add(block, result)
    with pytest.raises(ValueError, match="once after every track"):
        report.add(block, result)
    monitor.track(block)
    with pytest.raises(ValueError, match="once after every track"):
        report.add(block, monitor.track(block))
    assert len(trace(report.figures()["index"], "index").x) == 50


def test_it_needs_a_fitted_monitor():
    with pytest.raises(ValueError, match="Call fit"):
        Report(KernelPCAMonitor())
    with pytest.raises(TypeError, match="needs a KernelPCAMonitor"):
        Report(AdaptiveKernelPCA())


def test_importing_it_loads_no_plotting_code():
    code = "import sys, akpca.report; print({'plotly', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_only_the_figures_need_plotly(scripted, tmp_path, monkeypatch):
    for name in "plotly", "plotly.graph_objects":
        monkeypatch.setitem(sys.modules, name, None)
    report = scripted(np.full((50, 2), 0.5))
    report.write(tmp_path / "report.html")
    assert "Details of the model" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(ImportError, match=r"extra \[plots\]"):
        report.figures()

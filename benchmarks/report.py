"""The size of a report, and how long it takes to make and to draw. It needs Chromium.

python -m benchmarks.report [--rows 1000000] [--keep FOLDER]
"""

import argparse
import shutil
import statistics
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

from akpca import KernelPCAMonitor
from akpca.datasets import turning_manifold
from akpca.report import Report
from benchmarks.measure import print_table, timed

N_TRAINING, BLOCK_ROWS, N_SPIKES, N_LOADS = 1000, 10_000, 50, 5
HEADER = [
    "rows × sensors",
    "events",
    "MB",
    "s in `track`",
    "in `add` and `write`",
    "s to the charts: median (range)",
    "spikes kept",
    "verdict with no script",
]


def make(n_rows, n_sensors, path):
    """Returns the events, the seconds of the monitor and of the report, and the spikes kept."""
    random = np.random.default_rng(0)
    rows = turning_manifold(N_TRAINING + n_rows, n_sensors, rows_per_turn=100 * n_rows)
    spikes = random.choice(n_rows, N_SPIKES, replace=False)
    sensors = random.integers(n_sensors, size=N_SPIKES)
    rows[N_TRAINING + spikes, sensors] += 10
    times = pd.date_range("2024-01-01", periods=len(rows), freq="min")
    frame = pd.DataFrame(rows, times, [f"tag {i}" for i in range(n_sensors)])

    monitor = KernelPCAMonitor().fit(frame[:N_TRAINING])
    report, indices, tracking, reporting = Report(monitor), [], 0.0, 0.0
    for start in range(N_TRAINING, len(rows), BLOCK_ROWS):
        block = frame[start : start + BLOCK_ROWS]
        result, seconds = timed(monitor.track, block)
        tracking, reporting = tracking + seconds, reporting + timed(report.add, block, result)[1]
        indices.append(result.index)
    reporting += timed(report.write, path)[1]

    line, (stamps, _, highs) = report._run.snapshot().levels, report._run.ranges.steps()
    width, index = report._run.index.width, np.concatenate(indices)
    near = np.abs(line["stamp"]["row"] - spikes[:, None]) < width
    in_index = np.where(near, line["value"], 0).max(axis=1) >= index[spikes]
    steps = np.searchsorted(stamps["row"], spikes, "right") - 1
    in_sensor = highs[steps, sensors, 0] >= rows[N_TRAINING + spikes, sensors]
    return len(monitor.events_), tracking, reporting, (in_index & in_sensor).sum()


def seconds_to_charts(browser, path):
    """From the request to the frame after the charts were drawn, in a new tab."""
    page = browser.new_page()
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    seconds = page.evaluate(f"{painted}.then(() => performance.now() / 1000)")
    page.close()
    return seconds


def measure(browser, n_rows, n_sensors, folder):
    path = folder / f"{n_rows}x{n_sensors}.html"
    n_events, tracking, reporting, n_kept = make(n_rows, n_sensors, path)
    loads = [seconds_to_charts(browser, path) for _ in range(N_LOADS)]
    page = browser.new_page(java_script_enabled=False)
    page.goto(path.as_uri())
    return [
        f"{n_rows:,} × {n_sensors}",
        f"{n_events:,}",
        f"{path.stat().st_size / 1e6:.1f}",
        f"{tracking:.1f}",
        f"{reporting:.1f}",
        f"{statistics.median(loads):.1f} ({min(loads):.1f} to {max(loads):.1f})",
        f"{n_kept} of {N_SPIKES}",
        "yes" if "Worst" in page.inner_text("#verdict") else "NO",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the pages")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1), TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        sizes, folder = [(5000, 8), (5000, 500), (arguments.rows, 50)], arguments.keep or scratch
        print_table("report", HEADER, (measure(browser, *size, Path(folder)) for size in sizes))


if __name__ == "__main__":
    main()

"""A rough table, cut into overlapping runs that are killed at random, gives what one run gives."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks.operations import run_quietly
from tests.pipeline.nights import FILES, account, lines
from tests.processes import warm_context
from tests.slow import slow

N_ROWS, N_TRAINING, N_NIGHTS = 700, 200, 5


def rough_table(random):
    """Five-minute rows in local time, through the end of summer time."""
    values = random.normal(size=(N_ROWS, 2)) @ random.normal(size=(2, 4))
    values += 0.2 * random.normal(size=values.shape)
    for start in random.integers(N_TRAINING + 20, N_ROWS - 30, 3):
        values[start : start + random.integers(10, 60), random.integers(3)] += 8
    values[np.arange(N_ROWS) % random.integers(3, 12) > 0, 3] = np.nan  # a slow tag
    steps = np.ones(N_ROWS, int)
    steps[random.integers(N_TRAINING, N_ROWS, 3)] = random.integers(2, 300, 3)  # pauses
    minutes = 5 * (steps.cumsum() - steps[: random.integers(N_TRAINING + 50, N_ROWS - 50)].sum())
    times = pd.Timestamp("2024-10-27 01:00", tz="UTC") + pd.to_timedelta(minutes, "min")
    times = times.tz_convert("Europe/Berlin").tz_localize(None).to_numpy().copy()
    for row in random.integers(N_TRAINING, N_ROWS, 3):
        times[row] += np.timedelta64(random.choice([-4000, -30, -6, 6, 30, 4000]), "D")
    frame = pd.DataFrame(values.round(4), columns=list("abcd"))
    frame.insert(0, "time", pd.DatetimeIndex(times).astype(str))
    return frame.assign(mode=np.where(np.arange(N_ROWS) // 25 % 9 == 4, "stop", "run"))


def write_nights(frame, random):
    """Each night's arguments: its own export or all so far, which overlap or do not."""
    stops = [*np.sort(random.choice(np.arange(300, N_ROWS, 3), N_NIGHTS - 1, False)), N_ROWS]
    is_cumulative, names, start = random.random() < 0.5, [], 0
    for night, stop in enumerate(stops):
        overlap = random.integers(1, 150) * (random.random() < 0.7)
        names.append(f"export-{night}.csv")
        is_in_export = (frame.index >= start - overlap) & (frame.index < stop)
        frame[is_in_export].to_csv(names[-1], index=False)
        yield names if is_cumulative else names[-1:], stop - start
        start = stop


def run_until_killed(folder, arguments, n_changes):
    """The process kills itself just before its nth change to the folder."""

    def count(event, details):
        nonlocal n_changes
        is_change = event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir")
        if is_change or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            n_changes -= str(Path(str(details[0])).resolve()).startswith(folder)
            if n_changes < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    os.chdir(folder)
    sys.addaudithook(count)
    run_quietly(arguments)


def kill(arguments, n_changes):
    context = warm_context()
    process = context.Process(target=run_until_killed, args=(str(Path.cwd()), arguments, n_changes))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)


def check_nights(akpca, seed, *, n_assets=0, kill_share=0.0):
    random = np.random.default_rng(seed)
    frame, flags = rough_table(random), ["--train", N_TRAINING, "--running", "mode = 'run'"]
    if n_assets:
        others = [rough_table(random) for _ in range(n_assets - 1)]
        parts = [part.assign(unit=f"u{i}") for i, part in enumerate([frame, *others])]
        frame = pd.concat(parts).sort_index(kind="stable")
        flags += ["--by", "unit", "--jobs", 1]
    frame.to_csv("all.csv", index=False)
    whole = "--events", "whole-events", "--summary", "whole-summary", "-o", "whole-results"
    assert akpca("monitor", "all.csv", *flags, *whole).code == 0
    assert sum(account("whole-summary").values()) - account("whole-summary")["alerts"] == len(frame)

    results = []
    for names, n_new in write_nights(frame, random):
        arguments = ["monitor", *names, *flags, *FILES, "-o", "results"]
        is_killed = random.random() < kill_share
        if is_killed:
            kill(arguments, random.integers(25 if n_assets else 12))
        outcome = akpca(*arguments)
        assert outcome.code == 0, outcome.err
        counts = account()
        n_handled = sum(counts.get(name, 0) for name in ("trained", "scored", "stopped"))
        assert n_handled == n_new * max(n_assets, 1) or (is_killed and n_handled == 0), outcome.err
        assert not {"late", "rejected"} & counts.keys()
        results += lines("results")[1:]

    def by_asset(rows):
        return sorted(rows, key=lambda row: row.partition(",")[0]) if n_assets else rows

    assert by_asset(results) == by_asset(lines("whole-results")[1:])
    assert by_asset(lines("events")) == by_asset(lines("whole-events"))
    left_over = [path for path in Path().rglob("*") if path.suffix in (".part", ".lock")]
    assert not left_over


@pytest.mark.parametrize("seed", [*range(50, 53), *slow(*range(53, 250))])
def test_any_split_equals_one_run(akpca, seed):
    check_nights(akpca, seed)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("n_assets", [0, 2])
@pytest.mark.parametrize("seed", [300, *slow(*range(301, 320))])
def test_kills_change_nothing(akpca, seed, n_assets):
    check_nights(akpca, seed, n_assets=n_assets, kill_share=0.8)

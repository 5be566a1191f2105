"""`akpca monitor` as it is run for a year: nightly, killed, and on a fleet.

python -m benchmarks.operations [--only TABLE ...]
"""

import io
import multiprocessing
import subprocess
import sys
import time
from contextlib import redirect_stderr, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil

from akpca._cli import main as akpca_main
from benchmarks.measure import chosen, print_table, timed

DAY_ROWS = 288
AKPCA = sys.executable, "-m", "akpca"


def history(n_rows, seed=0, n_sensors=6, fault_every=250):
    """Five-minute rows of correlated sensors. From the third day on, one is off now and then."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(n_rows, 2)) @ random.normal(size=(2, n_sensors))
    values += 0.2 * random.normal(size=values.shape)
    for start in range(2 * DAY_ROWS, n_rows - 40, fault_every):
        values[start : start + random.integers(3, 60), random.integers(n_sensors)] += 6
    times = pd.date_range("2024-01-01", periods=n_rows, freq="5min", name="time")
    return pd.DataFrame(values.round(4), times, [f"s{i}" for i in range(n_sensors)])


def write_exports(frame, folder, **style):
    """One a day, each with half of the day before."""
    paths = []
    for day, stop in enumerate(range(DAY_ROWS, len(frame) + 1, DAY_ROWS)):
        paths.append(folder / f"day-{day:02}.csv")
        frame[max(stop - DAY_ROWS * 3 // 2, 0) : stop].to_csv(paths[-1], **style)
    return paths


def night(sources, folder, name):
    files = "--state", folder / f"{name}.npz", "--events", folder / f"{name}.jsonl"
    return ["monitor", *sources, "--train", DAY_ROWS, *files, "-o", folder / "results.csv"]


def run_quietly(arguments):
    sys.argv = ["akpca", *map(str, arguments)]
    with redirect_stderr(io.StringIO()):
        akpca_main()


def run(arguments, kill_after=None):
    """In a process that has its imports already, so that a kill comes in the midst of the work."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["akpca._pipeline.run", "pandas", "psutil"])
    process = context.Process(target=run_quietly, args=(arguments,))
    process.start()
    process.join(kill_after)
    process.kill()
    process.join()
    assert process.exitcode == 0 or kill_after is not None
    return process.exitcode


def survive_kills(folder, n_days, n_kills):
    """Each kill is on a copy of the last night's files, and is followed by a rerun.

    Returns how many came before the run's end, and how many reruns gave the unbroken events file.
    """
    exports, random = write_exports(history(n_days * DAY_ROWS), folder), np.random.default_rng(0)
    days, n_hits, n_same = n_days - 1 - np.arange(n_kills) % n_days, 0, 0
    for day, export in enumerate(exports):
        before = {path.suffix: path.read_bytes() for path in folder.glob("unbroken.*")}
        _, seconds = timed(run, night([export], folder, "unbroken"))
        for _ in range(np.count_nonzero(days == day)):
            for suffix in ".npz", ".jsonl":
                (folder / f"killed{suffix}").unlink(missing_ok=True)
                if suffix in before:
                    (folder / f"killed{suffix}").write_bytes(before[suffix])
            n_hits += run(night([export], folder, "killed"), random.uniform(0, seconds)) != 0
            run(night([export], folder, "killed"))
            killed, unbroken = (folder / f"{name}.jsonl" for name in ("killed", "unbroken"))
            n_same += killed.read_text() == unbroken.read_text()
    return n_hits, n_same


def kills(folder):
    yield ["100", *map(str, survive_kills(folder, 30, 100))]


def nights(folder, n_nights=300, n_repeats=5):
    """Each timed run is a new process, and is given all exports so far."""
    exports = write_exports(history(n_nights * DAY_ROWS), folder)
    for number in 1, 2, 3, n_nights - 1, n_nights:  # one run stands in for the nights between
        arguments = night(exports[:number], folder, "job")
        if number in (3, n_nights):
            before = {path: path.read_bytes() for path in folder.glob("job.*")}
            seconds = []
            for _ in range(n_repeats):
                for path, content in before.items():
                    path.write_bytes(content)
                seconds.append(with_peak([*AKPCA, *map(str, arguments)], pause=0.01)[0])
            _, work = timed(run_again, arguments, before)
            times = np.array(seconds)
            spread = f"{np.median(times):.2f} ({times.min():.2f} to {times.max():.2f})"
            yield [f"{number}", spread, f"{work:.2f}"]
        else:
            run_again(arguments, {})


def run_again(arguments, files):
    """In this process, from these contents of the job's files."""
    for path, content in files.items():
        path.write_bytes(content)
    with suppress(SystemExit):
        run_quietly(arguments)


def with_peak(arguments, pause=0.5):
    """The seconds, and the most memory that the process and its workers held together, in MB."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            except psutil.NoSuchProcess:
                continue
            time.sleep(pause)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 1e6


def fleet(folder, sizes=(20,), n_rows=10_000):
    for n_assets in sizes:
        table = folder / "fleet.csv"
        for seed in range(n_assets):
            rows = history(n_rows, seed, 10, fault_every=2500).assign(asset=f"pump{seed}")
            rows.to_csv(table, mode="a" if seed else "w", header=not seed)
        rows.drop(columns="asset").to_csv(folder / "last.csv")
        run(["monitor", folder / "last.csv", "-o", folder / "alone.csv"])
        arguments = [*AKPCA, "monitor", table, "--by", "asset", "--jobs"]
        (one, _), (two, peak) = (
            with_peak([*arguments, jobs, "-o", folder / jobs]) for jobs in "12"
        )
        alone = (folder / "alone.csv").read_text().splitlines()[1:]
        last = (folder / "2").read_text().splitlines()[-len(alone) :]
        is_equal = [line.partition(",")[2] for line in last] == alone
        is_equal &= (folder / "1").read_bytes() == (folder / "2").read_bytes()
        yield [
            f"{n_assets}",
            f"{one:.0f}",
            f"{two:.0f}",
            f"{one / two:.2f}",
            f"{peak:.0f}",
            "yes" if is_equal else "NO",
        ]


TABLES = {
    "kills": (["kills", "before the run's end", "reruns with the unbroken events file"], kills),
    "nights": (["night", "seconds: median of five (range)", "of which after start-up"], nights),
    "fleet": (["assets", "seconds, 1 job", "2 jobs", "times faster", "peak MB", "equal"], fleet),
}


def main():
    for name in chosen(TABLES, __doc__):
        header, rows = TABLES[name]
        with TemporaryDirectory() as folder:
            print_table(name, header, rows(Path(folder)))


if __name__ == "__main__":
    main()

"""Reading a long CSV file, beside `polars.read_csv`.

python -m benchmarks.tables [--quick]
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from akpca._tables import ReadOptions, open_table
from benchmarks.measure import in_new_process, print_table, timed

N_COLUMNS, PART_ROWS, REPEATS = 50, 100_000, 3
# How each is written, and what Polars must be told to read it.
STYLES = {
    "ISO stamps": ("%Y-%m-%d %H:%M:%S", {}),
    "day first, decimal commas": ("%d.%m.%Y %H:%M:%S", {"separator": ";", "decimal_comma": True}),
}


def write(path, n_rows, style):
    spelling, dialect = STYLES[style]
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, n_rows, PART_ROWS):
            times = np.datetime64("2024-01-01", "ms") + 1000 * np.arange(start, start + PART_ROWS)
            frame = pl.DataFrame(random.normal(20, 5, (PART_ROWS, N_COLUMNS)).round(4))
            frame.insert_column(0, pl.Series("time", times).dt.strftime(spelling))
            frame.write_csv(file, include_header=not start, **dialect)


def read_ours(path, style):
    with open_table(path, ReadOptions(), print) as table:
        return sum(batch.values[:, -1].sum() for batch in table.files[0].batches())


def read_with_polars(path, style):
    return pl.read_csv(path, **STYLES[style][1])[:, -1].sum()


def compare(path, n_rows, style):
    write(path, n_rows, style)
    readers = read_ours, read_with_polars
    runs = [[in_new_process(timed, read, path, style) for read in readers] for _ in range(REPEATS)]
    figures = np.array([[[*outcome, peak] for outcome, peak in run] for run in runs])
    totals, seconds, peaks = figures.transpose(2, 1, 0)  # each by reader, and then by run
    ratios = seconds[0] / seconds[1]
    return [
        style,
        f"{n_rows:,}",
        f"{np.median(seconds[0]):.1f}",
        f"{np.median(ratios):.1f} ({ratios.min():.1f} to {ratios.max():.1f})",
        *(f"{peak:,.0f}" for peak in peaks.max(axis=1)),
        f"{abs(totals[0, 0] / totals[1, 0] - 1):.0e}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    n_rows = 100_000 if parser.parse_args().quick else 1_000_000
    cases = [(n_rows, style) for style in STYLES] + [(3 * n_rows, "ISO stamps")]
    header = ["file", "rows", "seconds", "times Polars'", "peak MB", "Polars' MB", "sums differ by"]
    with TemporaryDirectory() as folder:
        rows = (compare(Path(folder) / "long.csv", *case) for case in cases)
        print_table(f"{N_COLUMNS} sensors", header, rows)


if __name__ == "__main__":
    main()

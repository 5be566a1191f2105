"""What the benchmarks share: a clock, a fresh process, and Markdown tables."""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter


def chosen(tables, description):
    """The names given after `--only`, or all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", nargs="+", choices=tables, default=tables)
    return parser.parse_args().only


def timed(function, *arguments):
    """The result, and the seconds that it took."""
    start = perf_counter()
    result = function(*arguments)
    return result, perf_counter() - start


def in_new_process(function, *arguments):
    """The result, and the peak resident memory of the whole process in MB. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    result = function(*arguments)
    # `getrusage` would include the parent's peak.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return result, int(peak) * 1024 / 1e6


def print_table(title, header, rows):
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def print_chosen(tables, description):
    """`tables` has a header, and a function that gives the rows, for each name."""
    for name in chosen(tables, description):
        header, rows = tables[name]
        print_table(name, header, rows())

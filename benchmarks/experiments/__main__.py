"""Regenerate the tables and plots of docs/experiments.md."""

import argparse
import shutil
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA
from akpca.datasets import turning_manifold
from benchmarks import public_data
from benchmarks.experiments import (
    arguments,
    changing,
    contours,
    cost,
    denoising,
    hebbian,
    measures,
    stationary,
    tracking,
)
from benchmarks.experiments.page import Page, progress

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
EXPERIMENTS = {
    module.__name__.rpartition(".")[2]: module.run
    for module in (stationary, changing, arguments, cost, hebbian, contours, denoising, tracking)
}


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    parser.add_argument("--only", choices=EXPERIMENTS, help="run one experiment")
    parser.add_argument(
        "--output", type=Path, help="a folder (default: docs, or build/experiments with --quick)"
    )
    options = parser.parse_args(argv)
    folder = options.output or (ROOT / "build" / "experiments" if options.quick else DOCS)
    page = Page(folder, options.quick, has_data=public_data.FOLDER.is_dir())
    if not page.has_data:
        missing = f"There is no public data in {public_data.FOLDER}: set AKPCA_DATA"
        if folder.resolve() == DOCS.resolve():
            parser.error(f"{missing}, or pass --output to run on generated data alone.")
        progress(f"{missing}. Running on generated data alone.")
    if not page.path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(DOCS / page.path.name, page.path)

    with threadpool_limits(1):
        rows = turning_manifold(60, 4)
        AdaptiveKernelPCA(2).fit(rows[:30]).track(rows[30:])  # compile before anything is timed
        for name in [options.only] if options.only else EXPERIMENTS:
            progress(name)
            start = time.perf_counter()
            EXPERIMENTS[name](page)
            progress(f"{name} took {time.perf_counter() - start:.0f} s")
    if not options.only:
        page.text("machine", measures.machine())
    progress(f"Wrote {page.path}")


if __name__ == "__main__":
    main()

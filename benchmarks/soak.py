"""One model through millions of hostile rows, checked against exact kernel PCA along the way.

python -m benchmarks.soak [--rows 10000000] [--kernel rbf] [--seed 0]
"""

import argparse
import pickle
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import psutil
from rich.console import Console
from rich.progress import track

from akpca import AdaptiveKernelPCA
from akpca.datasets import turning_manifold
from tests.reference import NaiveKernelPCA

N_FEATURES = 12
HAZARDS = ("drift", "jump", "stuck sensors", "all stuck", "duplicates", "outliers", "offset")
MOST_UNDERSTATED = 2  # the estimate must be at least half of any deficit above `tol`


def spells(n_rows: int, longest: int, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """Stretches of random length, each with one hazard. Jumps and offsets persist."""
    random = np.random.default_rng(seed)
    regime, offset = 0, np.zeros(N_FEATURES)
    while n_rows:
        hazard, length = random.choice(HAZARDS), min(n_rows, int(random.integers(1, longest)))
        regime += hazard == "jump"
        turn = longest * (2 if hazard == "drift" else 100)
        pool = turning_manifold(2 * longest, N_FEATURES, rows_per_turn=turn, random_state=regime)
        rows = pool[random.integers(longest) :][:length]
        if hazard == "stuck sensors":
            rows[:, random.random(N_FEATURES) < 0.7] = 0.25
        elif hazard == "all stuck":
            rows[:] = rows[0]
        elif hazard == "duplicates":
            rows = rows[random.integers(min(length, random.integers(2, 30)), size=length)]
        elif hazard == "outliers":
            rows[random.integers(length, size=3)] *= 10 ** random.uniform(1, 30, size=(3, 1))
        elif hazard == "offset":
            offset = random.normal(size=N_FEATURES) * 10.0 ** random.integers(0, 10)
        n_rows -= length
        yield str(hazard), rows + offset


@dataclass
class Findings:
    checks: dict[str, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))
    sizes: list[int] = field(default_factory=list)
    resident: list[int] = field(default_factory=list)
    n_not_finite: int = 0

    def understatement(self, tol: float) -> float:
        """The largest ratio of a true deficit above `tol` to its estimate."""
        pairs = [pair for checks in self.checks.values() for pair in checks]
        return max((true / max(told, 1e-300) for true, told in pairs if true > tol), default=0.0)


def true_deficit(model: AdaptiveKernelPCA, window: np.ndarray) -> float:
    if (window == window[0]).all():
        return float(model.rank_ > 0)
    centred = window - np.median(window, axis=0) if model.kernel == "linear" else window
    exact = NaiveKernelPCA(centred, model.n_components, kernel=model.kernel, gamma=model.gamma_)
    return abs(exact.deficit(model.transform(window)))


def soak(model: AdaptiveKernelPCA, stream: Iterator[tuple[str, np.ndarray]]) -> Findings:
    findings = Findings()
    window = turning_manifold(model.window, N_FEATURES)
    model.fit(window)
    for hazard, rows in stream:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            findings.n_not_finite += (~np.isfinite(np.column_stack(model.track(rows)))).sum()
        window = np.vstack([window, rows])[-model.window :]
        findings.checks[hazard].append((true_deficit(model, window), model.error_estimate_))
        findings.sizes.append(len(pickle.dumps(model)))
        findings.resident.append(psutil.Process().memory_info().rss)
    return findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--kernel", default="rbf", choices=["rbf", "laplacian", "linear"])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    model, longest = AdaptiveKernelPCA(window=500, kernel=options.kernel), 6000
    stream = spells(options.rows, longest, options.seed)
    shown = track(stream, total=2 * options.rows / longest, console=Console(stderr=True))
    findings = soak(model, iter(shown))

    print("| last hazard | checks | mean deficit | worst deficit | mean estimate |")
    print("|---|---|---|---|---|")
    for hazard, checks in sorted(findings.checks.items()):
        true, told = np.array(checks).T
        print(
            f"| {hazard} | {len(true)} | {true.mean():.0e} | {true.max():.0e} | {told.mean():.0e} |"
        )
    resident = [max(part) / 1e6 for part in np.array_split(findings.resident, 4)]
    understatement = findings.understatement(model.tol)
    print(
        f"\n{options.rows:,} rows gave {findings.n_not_finite} values that were not finite. "
        f"The state never passed {max(findings.sizes) / 1e6:.2f} MB, and the process peaked at "
        f"{', '.join(f'{size:.0f}' for size in resident)} MB in the four quarters of the run. "
        f"No deficit above `tol` was more than {understatement:.1f} times its estimate."
    )
    has_grown = resident[-1] > 1.1 * resident[1]
    sys.exit(int(findings.n_not_finite or has_grown or understatement > MOST_UNDERSTATED))


if __name__ == "__main__":
    main()

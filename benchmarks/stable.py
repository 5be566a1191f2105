"""Stable coordinates: a classifier that is trained once on a stream's scores, and their cost.

python -m benchmarks.stable
"""

import numpy as np
from scipy import ndimage
from sklearn.datasets import make_circles
from sklearn.decomposition import KernelPCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from akpca import AdaptiveKernelPCA, IncrementalKernelPCA
from benchmarks import public_data
from benchmarks.measure import print_chosen, timed

N_WINDOWS, SEEDS, HELD_OUT = 10, 5, 500
READS_PER_WINDOW = 3  # so that reads fall between the reviews too
WINDOW, N_COMPONENTS = 500, 20  # under drift


def classifier(scaled=True):
    regression = LogisticRegression(max_iter=1000)
    return make_pipeline(StandardScaler(), regression) if scaled else regression


def shuffled_order(places, n_rows, random):
    rounds = -(-n_rows // len(places))
    return np.concatenate([random.permutation(places) for _ in range(rounds)])[:n_rows]


def held_out_accuracies(window, n_components, seed):
    """At the start, and the mean over the last of ten more windows; with a scaler and without."""
    digits, labels = public_data.usps()
    random = np.random.default_rng(seed)
    unseen, others = np.split(random.permutation(len(digits)), [HELD_OUT])
    order = shuffled_order(others, (N_WINDOWS + 1) * window, random)
    found = []
    for coordinates in "stable", "principal":
        model = AdaptiveKernelPCA(n_components, window, coordinates=coordinates)
        scores = model.fit_transform(digits[order[:window]])
        trained = [classifier(each).fit(scores, labels[order[:window]]) for each in (True, False)]
        reads = [model.transform(digits[unseen])]
        model.track(digits[order[window:-window]])
        for block in np.array_split(order[-window:], READS_PER_WINDOW):
            model.track(digits[block])
            reads.append(model.transform(digits[unseen]))
        accuracy = np.array([[it.score(read, labels[unseen]) for it in trained] for read in reads])
        found.append(accuracy[1:].mean(axis=0))
    return accuracy[0], *found


def shuffled():
    for window, n_components in (300, 10), (300, 30), (500, 10), (500, 20), (1000, 10), (1000, 30):
        runs = [held_out_accuracies(window, n_components, seed) for seed in range(SEEDS)]
        figures = (f"{each:.3f}" for each in np.mean(runs, axis=0).T.ravel())
        yield f"{window:,}", str(n_components), *figures


def drifts(seed):
    """Streams whose change grows evenly from the end of the first window to the last row."""
    digits, labels = public_data.usps()
    random, n_rows = np.random.default_rng(seed), (N_WINDOWS + 1) * WINDOW
    order = shuffled_order(np.arange(len(digits)), n_rows, random)
    rows, classes = digits[order], labels[order]
    extent = np.clip((np.arange(n_rows) - WINDOW) / (n_rows - WINDOW), 0, 1)[:, None]

    yield "the digits brighten", rows + 1.5 * extent, classes
    yield "a fixed pattern grows over them", rows + 1.5 * extent * random.normal(size=256), classes
    yield "their contrast falls by 60%", rows * (1 - 0.6 * extent), classes
    images = zip(rows.reshape(-1, 16, 16), 45 * extent[:, 0], strict=True)
    tilted = [ndimage.rotate(*each, reshape=False, order=1, cval=-1).ravel() for each in images]
    yield "they tilt by 45°", np.array(tilted), classes
    pairs = rows[:, random.permutation(256)].copy().view(complex)
    yield "pairs of pixels swap", (pairs * np.exp(0.5j * np.pi * extent)).view(float), classes

    odds = np.exp(3 * extent * np.linspace(-1, 1, 10))
    drawn = [random.choice(np.unique(labels), p=each / each.sum()) for each in odds]
    places = [random.choice(np.flatnonzero(labels == each)) for each in drawn]
    yield "only the mix of digits changes", digits[places], labels[places]
    rings, which = make_circles(n_rows, noise=0.1, factor=0.4, random_state=seed)
    yield "two rings travel three diameters", rings + extent * [6, 0], which


def accuracies_under(rows, labels):
    first, later = rows[:WINDOW], rows[WINDOW:]
    stable, principal = (
        AdaptiveKernelPCA(N_COMPONENTS, WINDOW, coordinates=each).fit(first)
        for each in ("stable", "principal")
    )
    frozen = KernelPCA(N_COMPONENTS, kernel="rbf", gamma=stable.gamma_).fit(first)
    history = IncrementalKernelPCA(N_COMPONENTS, random_state=0, coordinates="stable").fit(first)
    ways = {
        stable: lambda: stable.track(later).scores,
        frozen: lambda: frozen.transform(later),
        principal: lambda: principal.track(later).scores,
        history: lambda: history.track(later, step=WINDOW).scores,
    }
    for model, score_later in ways.items():
        trained = classifier().fit(model.transform(first), labels[:WINDOW])
        yield trained.score(score_later(), labels[WINDOW:])


def drift():
    found = {}
    for seed in range(3):
        for name, rows, labels in drifts(seed):
            found.setdefault(name, []).append(list(accuracies_under(rows, labels)))
    for name, runs in found.items():
        yield name, *(f"{each:.2f}" for each in np.mean(runs, axis=0))


def time_ratio(rows, window, n_components):
    seconds = {"stable": [], "principal": []}
    for _ in range(7):
        for coordinates, times in seconds.items():
            model = AdaptiveKernelPCA(n_components, window, coordinates=coordinates)
            times.append(timed(model.fit(rows[:window]).track, rows[window:])[1])
    return min(seconds["stable"]) / min(seconds["principal"])


def cost():
    streams = public_data.real_streams(1000).values()
    for window, n_components in (1000, 10), (1000, 30), (300, 10):
        extra = [time_ratio(rows[:4000], window, n_components) - 1 for rows in streams]
        span = f"{min(extra):.0%} to {max(extra):.0%}"
        yield f"{window:,}", str(n_components), f"{np.median(extra):.0%}", span


_READS = "at first", "stable", "principal"
TABLES = {
    "shuffled": (
        ("window", "components", *_READS, *(f"unscaled: {it}" for it in _READS)),
        shuffled,
    ),
    "drift": (("drift", "stable", "frozen `KernelPCA`", "principal", "stable, of all rows"), drift),
    "cost": (("window", "components", "extra time, median", "range"), cost),
}

if __name__ == "__main__":
    with threadpool_limits(1):
        print_chosen(TABLES, __doc__)

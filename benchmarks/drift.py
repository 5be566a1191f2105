"""KernelPCADriftDetector: its false alarms, and its power and speed beside an MMD test.

python -m benchmarks.drift [--only TABLE ...]
"""

import warnings
from functools import partial

import numpy as np
from scipy.signal import lfilter
from sklearn.datasets import load_digits

from akpca import KernelPCADriftDetector
from akpca._base.words import counted
from benchmarks import public_data
from benchmarks.drift_peer import MmdTest
from benchmarks.drift_shifts import KINDS, Shift, topic_texts
from benchmarks.measure import print_chosen, timed

RATE = 0.01
SIZES = (1, 10, 100, 1000)
IMAGES = {"USPS", "COIL-20", "digits"}  # whose pixels the peer leaves in their common unit


def autoregression(correlation, n_columns, random, n_rows):
    """Unit variance from the first row on."""
    start, noise = random.normal(size=(1, n_columns)), random.normal(size=(n_rows, n_columns))
    gain = np.sqrt(1 - correlation**2)
    return lfilter([gain], [1, -correlation], noise, axis=0, zi=correlation * start)[0]


def share_of_drift(detector, batches):
    """NaN if the reference is refused as too short."""
    try:
        return np.mean([detector.test(batch).is_drift for batch in batches])
    except ValueError:
        return np.nan


def percent(shares):
    answered = [share for share in shares if not np.isnan(share)]
    words = [f"{np.mean(answered):.1%}"] if answered else []
    if len(answered) < len(shares):
        words.append(f"({len(shares) - len(answered)} of {len(shares)} refused)")
    return " ".join(words)


def false_on_shuffled(n_references=100, n_batches=8):
    """A batch longer than the reference errs mostly through the reference, so each gets one."""
    sets = {
        "USPS": public_data.usps()[0],
        "abalone": public_data.abalone(),
        "mammography": public_data.outlier_table("mammography")[0],
    }
    for name, rows in sets.items():
        for n_rows in (100, 400):
            random, shares = np.random.default_rng(n_rows), []
            for _ in range(n_references):
                reference, others = np.split(random.permutation(rows), [n_rows])
                detector = KernelPCADriftDetector(RATE).fit(reference)
                counts = [n_batches if size <= n_rows else 1 for size in SIZES]
                batches = [
                    [random.choice(others, size, replace=False) for _ in range(count)]
                    for size, count in zip(SIZES, counts, strict=True)
                ]
                shares.append([share_of_drift(detector, each) for each in batches])
            yield [name, str(n_rows), *map(percent, np.transpose(shares))]


def false_on_correlated(n_references=16, n_batches=25):
    cases = (0.5, 5, 1000), (0.9, 1, 1000), (0.9, 5, 1000), (0.95, 20, 2000), (0.99, 1, 1000)
    for correlation, n_columns, n_rows in (*cases, (0.99, 5, 1000), (0.99, 5, 5000)):
        draw = partial(autoregression, correlation, n_columns, np.random.default_rng(0))
        shares = []
        for _ in range(n_references):
            detector = KernelPCADriftDetector(RATE).fit(draw(n_rows))
            groups = [[draw(size) for _ in range(n_batches)] for size in SIZES]
            groups.append([draw(100) + 2 for _ in range(5)])
            shares.append([share_of_drift(detector, batches) for batches in groups])
        name = f"{correlation}, {counted(n_columns, 'column')}"
        yield [name, f"{n_rows:,}", *map(percent, np.transpose(shares))]


def false_on_real_series():
    """The weather has seasons, which its reference covers."""
    short, long = map(public_data.tennessee_eastman, ("d00", "d00_te"))
    weather, (pixels, digits) = public_data.weather(), public_data.usps()
    random = np.random.default_rng(0)
    known, others = np.split(random.permutation(len(pixels)), 2)
    cases = {
        "Tennessee Eastman, 500 rows": (short, long),
        "Tennessee Eastman, 960 rows": (long, short),
        "the same, with the reference shuffled": (random.permutation(long), short),
        "weather, 10 years and the next 10": (weather[:3650], weather[3650:7300]),
        "USPS, the reference sorted by digit": (
            pixels[known[digits[known].argsort()]],
            pixels[others],
        ),
    }
    for name, (reference, later) in cases.items():
        detector, cells = KernelPCADriftDetector(RATE).fit(reference), []
        for size in (1, 10, 100, 400):
            starts = np.linspace(0, len(later) - size, 200).astype(int)
            cells.append(percent([share_of_drift(detector, (later[i : i + size] for i in starts))]))
        yield [name, *cells]


def run_lengths(n_references=10, n_runs=8):
    """All rows over all alarms. Each reference is followed by `n_runs` run lengths of rows."""
    random = np.random.default_rng(0)
    shuttle = public_data.outlier_table("shuttle")[0]
    streams = {
        "shuttle, shuffled": partial(random.choice, shuttle),
        "normal, 5 columns": partial(autoregression, 0.0, 5, random),
        "normal, 1 column": partial(autoregression, 0.0, 1, random),
        "correlation 0.5, 5 columns": partial(autoregression, 0.5, 5, random),
        "correlation 0.95, 5 columns": partial(autoregression, 0.95, 5, random),
    }
    for name, draw in streams.items():
        cells = []
        for run_length, window in (500, 20), (2000, 100), (10_000, 100):
            n_alarms = 0
            for _ in range(n_references):
                detector = KernelPCADriftDetector(run_length=run_length, window=window)
                flags = detector.fit(draw(2000)).track(draw(n_runs * run_length))
                n_alarms += np.count_nonzero(flags[1:] & ~flags[:-1])
            n_rows = n_references * n_runs * run_length
            cells.append(f"{n_rows / max(n_alarms, 1):,.0f} ({n_alarms} alarms)")
        yield [name, *cells]


def power_of_both(name, rows, classes, kind, n_reference, size, n_references=4, n_batches=50):
    """The peer alone sets each shift's strength, so that it finds about half of the batches."""
    found = []
    for seed in range(n_references):
        shift = Shift(kind, rows, classes, n_reference, seed=[seed, KINDS.index(kind), size])
        peer = MmdTest(shift.reference, size, standardize=name not in IMAGES, n_permutations=499)
        detector = KernelPCADriftDetector(RATE).fit(shift.reference)
        strength, random = shift.strength_for(peer, size, RATE), np.random.default_rng(1)
        for _ in range(n_batches):
            batch = shift.batch(size, strength, random)
            found.append([detector.test(batch).is_drift, peer.p_value(batch) <= RATE])
    return np.mean(found, axis=0)


def power(sets, cases):
    gains = []
    for name, n_reference, size in cases:
        cells = [power_of_both(name, *sets[name], kind, n_reference, size) for kind in KINDS]
        gains += [ours - theirs for ours, theirs in cells]
        words = (f"{ours:.2f} / {theirs:.2f}" for ours, theirs in cells)
        yield [f"{name}, {n_reference:,} and {size}", *words]
    summary = f"mean {np.mean(gains):+.2f}, least {min(gains):+.2f}"
    yield ["**gain**", summary, *[""] * (len(KINDS) - 1)]


def power_on_design_sets():
    sets = public_data.labelled_sets() | {"digits": load_digits(return_X_y=True)}
    return power(sets, [(name, 800, 100) for name in ("USPS", "abalone", "digits")])


def power_on_other_sets():
    """Neither these sets nor these sizes had a part in choosing the statistics."""
    sets = public_data.labelled_sets()
    sets |= {name: public_data.outlier_table(name) for name in ("satellite", "vowels")}
    return power(sets, [("COIL-20", 600, 50), ("satellite", 1000, 300), ("vowels", 400, 30)])


def power_on_topics(n_reference, size, share, n_references=8, n_batches=50, n_topics=10):
    """Each text of a batch is replaced, with the chance `share`, by another of one topic."""
    random, found = np.random.default_rng(0), []
    texts, topics = topic_texts(n_reference + 3000, n_topics, random)
    for _ in range(n_references):
        known, others = np.split(random.permutation(len(topics)), [n_reference])
        peer = MmdTest(texts[known], size, standardize=False, n_permutations=499)
        detector = KernelPCADriftDetector(RATE).fit(texts[known])
        for i in range(n_batches):
            usual, rest = np.split(random.permutation(others), [size])
            of_topic = rest[topics[rest] == i % n_topics][:size]
            batch = texts[np.where(random.random(size) < share, of_topic, usual)]
            found.append([detector.test(batch).is_drift, peer.p_value(batch) <= RATE])
    return np.mean(found, axis=0)


def power_on_text():
    for n_reference, size, share in (200, 20, 0.5), (1000, 50, 0.3):
        cells = (power_on_topics(n_reference, size, each) for each in (0, share))
        words = (f"{ours:.2f} / {theirs:.2f}" for ours, theirs in cells)
        yield [f"{n_reference:,} and {size}, {share:.0%} from one topic", *words]


def speed(n_rows=5000, size=100):
    """The peer's first test includes all that concerns the reference, as a plain test's does."""
    for name in ("optdigits", "satellite"):
        rows = np.random.default_rng(0).permutation(public_data.outlier_table(name)[0])
        reference, batch = rows[:n_rows], rows[n_rows : n_rows + size]
        detector, fitting = timed(KernelPCADriftDetector().fit, reference)
        first, *later = (timed(detector.test, batch)[1] for _ in range(21))
        peer, preparing = timed(partial(MmdTest, standardize=True), reference, size)
        prepared = np.median([timed(peer.p_value, batch)[1] for _ in range(11)])
        ours = np.median(later)
        per_row = [timed(detector.track, reference)[1] / n_rows for _ in range(10)]
        single = np.median([timed(detector.track, row[None])[1] for row in batch])
        yield [
            f"{name}, {rows.shape[1]} columns",
            *(f"{1000 * seconds:,.1f}" for seconds in (fitting, first, ours)),
            *(f"{1000 * t:,.0f} ({t / ours:,.0f}×)" for t in (preparing + prepared, prepared)),
            *(f"{1e6 * seconds:.0f}" for seconds in (per_row[0], per_row[-1], single)),
        ]


def main():
    warnings.filterwarnings("ignore", "Neighbouring")
    batches = [f"batches of {size:,}" for size in SIZES]
    power_header = ["akpca / MMD; reference and batch rows", *KINDS]
    tables = {
        "shuffled": (["false alarms at 1%", "reference rows", *batches], false_on_shuffled),
        "correlated": (
            ["correlation of neighbours", "reference rows", *batches, "found: a move of 2σ"],
            false_on_correlated,
        ),
        "series": (["false alarms at 1%", *batches[:3], "batches of 400"], false_on_real_series),
        "runs": (["rows between false alarms", "asked: 500", "2,000", "10,000"], run_lengths),
        "power": (power_header, power_on_design_sets),
        "confirmation": (power_header, power_on_other_sets),
        "text": ([power_header[0], "unchanged", "changed"], power_on_text),
        "speed": (
            [
                "5,000 and 100 rows",
                *("fit, ms", "first test, ms", "later tests, ms"),
                *("MMD, ms", "MMD with the reference's part kept, ms"),
                *("track, µs a row at first", "after 45,000 rows", "one row a call"),
            ],
            speed,
        ),
    }
    print_chosen(tables, __doc__)


if __name__ == "__main__":
    main()

"""Seeded streams of the kinds on which recursive updates go wrong."""

import numpy as np


def _plain(random, n_rows, width):
    return random.normal(size=(n_rows, width)) * random.uniform(0.4, 1) ** np.arange(width)


def periodic(random, n_rows, width, window):
    period = window / random.choice([1, 2, 4, 10, 0.5, 3.7])
    angles = 2 * np.pi * np.arange(n_rows)[:, None] / period
    rows = np.cos(angles * (1 + np.arange(width) // 2) + np.pi / 2 * np.arange(width))
    rows += random.choice([0, 0, 1e-9, 1e-6, 1e-3]) * random.normal(size=rows.shape)
    return rows.round(random.choice([3, 15]))


def duplicated(random, n_rows, width, window):
    """Runs of a few rows, from a pool that changes now and then."""
    pool = _plain(random, 200, width)
    picks = random.integers(random.integers(2, 30), size=n_rows) + np.arange(n_rows) // window * 7
    return np.repeat(pool[picks % len(pool)], random.choice([1, 1, 9]), axis=0)[:n_rows]


def collapsing(random, n_rows, width, window):
    """Some or all columns shrink by up to 12 orders, at once or gradually."""
    progress = np.clip((np.arange(n_rows) - window) / random.choice([1, window, n_rows]), 0, 1)
    orders = random.uniform(2, 12) * (random.random(width) < random.choice([0.6, 1]))
    return _plain(random, n_rows, width) * 10 ** (-progress[:, None] * orders)


def exploding(random, n_rows, width, window):
    return collapsing(random, n_rows, width, window)[::-1].copy()


def outliers(random, n_rows, width, window):
    rows = _plain(random, n_rows, width)
    hit = random.random(n_rows) < random.choice([0.7, 3, 20]) / window
    rows[hit] *= 10 ** random.uniform(1, 9, size=(hit.sum(), 1))
    return rows


def jumping(random, n_rows, width, window):
    levels = random.normal(size=(n_rows, width)) * 10 ** random.uniform(0, 7)
    return _plain(random, n_rows, width) + levels[np.arange(n_rows) // int(1.3 * window)]


KINDS = periodic, duplicated, collapsing, exploding, outliers, jumping


def hostile_case(kind, seed, windows=(40, 120, 240)):
    """Settings for `AdaptiveKernelPCA`, and eight windows of rows."""
    random = np.random.default_rng(seed)
    window = int(random.choice(windows))
    settings = {
        "n_components": int(random.choice([2, 4, 10])),
        "window": window,
        "half_life": [None, None, window / 4, window / 40][random.integers(4)],
        "kernel": str(random.choice(["rbf", "rbf", "linear", "laplacian", "poly"])),
    }
    return settings, kind(random, 8 * window, random.choice([1, 2, 4, 12]), window)

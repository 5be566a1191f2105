"""Seeded simulated streams, for examples, tests and benchmarks."""

import numpy as np

from akpca._arrays import Floats

__all__ = ["rotating_parabola", "turning_manifold"]


def rotating_parabola(
    n_rows: int, *, degrees: float = 90.0, noise: float = 0.1, random_state: int = 0
) -> Floats:
    """Noisy points of y = x², for x in [-1, 1], on a plane that turns by `degrees` in all.

    >>> rotating_parabola(100).shape
    (100, 2)
    """
    random = np.random.default_rng(random_state)
    x = random.uniform(-1, 1, n_rows)
    y = x**2 + noise * random.standard_normal(n_rows)
    angles = np.radians(np.linspace(0, degrees, n_rows))
    cosines, sines = np.cos(angles), np.sin(angles)
    return np.column_stack([cosines * x - sines * y, sines * x + cosines * y])


def turning_manifold(
    n_rows: int,
    n_features: int = 50,
    *,
    rows_per_turn: float = 40_000,
    noise: float = 0.1,
    random_state: int = 0,
) -> Floats:
    """Sensors that respond nonlinearly to four hidden factors, in a way that slowly turns.

    >>> turning_manifold(100, 8).shape
    (100, 8)
    """
    random = np.random.default_rng(random_state)
    first, second = random.standard_normal((2, 4, n_features)) / 2
    phases = random.uniform(0, 2 * np.pi, n_features)
    factors = random.standard_normal((n_rows, 4))
    angles = 2 * np.pi * np.arange(n_rows)[:, None] / rows_per_turn
    rows = np.sin((np.cos(angles) * factors) @ first + (np.sin(angles) * factors) @ second + phases)
    rows += noise * random.standard_normal(rows.shape)
    return rows

"""Seeded simulated streams, for examples, tests and benchmarks."""

from typing import NamedTuple

import numpy as np

from akpca._base.arrays import Floats

__all__ = ["drifting_process", "rotating_parabola", "turning_manifold"]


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


class _Fault(NamedTuple):
    sensor: str
    start: int
    stop: int


class _Process(NamedTuple):
    rows: Floats
    names: list[str]
    faults: list[_Fault]


def drifting_process(n_rows: int = 6000, *, random_state: int = 0) -> _Process:
    """A pump and a cooler under changing demand. The cooler slowly fouls, which is harmless.

    Two faults each last a fortieth of the rows. At 55% of the run a bearing heats up, and at 85%
    the flow meter reads low.

    Returns
    -------
    rows : ndarray of shape (n_rows, 8)
    names : list of str
    faults : list of named tuples
        Each has the `sensor`'s name, and covers `rows[start:stop]`.

    Examples
    --------
    >>> process = drifting_process()
    >>> process.rows.shape, process.faults[1].sensor, process.faults[1].start
    ((6000, 8), 'flow (m³/h)', 5100)
    """
    random = np.random.default_rng(random_state)
    demand, weather = _wander(random, n_rows), _wander(random, n_rows)
    speed = 0.7 + 0.3 * np.tanh(demand)  # as a share of full speed
    inlet = 60 + 4 * np.tanh(weather)
    fouling = np.linspace(0, 1, n_rows)
    cooling = 1 - np.exp(-(0.9 - 0.22 * fouling) / speed)
    # Each sensor's true value and noise. Flow, pressure and power follow the pump affinity laws.
    sensors = {
        "pump speed (rpm)": (2900 * speed, 25),
        "flow (m³/h)": (120 * speed * (1 - 0.06 * fouling), 1.2),
        "pressure (bar)": (1 + 5 * speed**2 * (1 + 0.16 * fouling), 0.07),
        "motor power (kW)": (2 + 28 * speed**3, 0.4),
        "inlet temperature (°C)": (inlet, 0.25),
        "outlet temperature (°C)": (inlet - (inlet - 18) * cooling, 0.3),
        "bearing temperature (°C)": (20 + 0.4 * inlet + 12 * speed**2, 0.5),
        "vibration (mm/s)": (1.5 + 2 * np.exp(-(((speed - 0.7) / 0.15) ** 2)), 0.1),  # a resonance
    }
    values, noises = zip(*sensors.values(), strict=True)
    names = list(sensors)
    rows = np.column_stack(values) + random.normal(0, noises, (n_rows, len(names)))
    faults = []
    for sensor, percent, shift in ("bearing temperature (°C)", 55, 10), ("flow (m³/h)", 85, -35):
        start = n_rows * percent // 100
        faults.append(_Fault(sensor, start, start + n_rows // 40))
        rows[start : faults[-1].stop, names.index(sensor)] += shift
    return _Process(rows, names, faults)


def _wander(random: np.random.Generator, n_rows: int, memory: float = 0.9) -> Floats:
    """An autoregressive series of unit variance."""
    series = random.standard_normal(n_rows)
    for i in range(1, n_rows):
        series[i] = memory * series[i - 1] + np.sqrt(1 - memory**2) * series[i]
    return series

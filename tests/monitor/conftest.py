import numpy as np
import pytest
from scipy.signal import lfilter


@pytest.fixture(scope="session")
def process():
    """Makes rows of sensors that respond nonlinearly to two slow hidden factors."""

    def rows(n_rows, n_sensors=6, seed=0):
        random = np.random.default_rng(seed)
        angles = np.linspace(0, np.pi, n_sensors, endpoint=False)
        factors = lfilter([0.6], [1, -0.8], random.normal(size=(n_rows, 2)), axis=0)
        clean = np.tanh(factors @ [np.cos(angles), np.sin(angles)] / 2)
        return 10 + clean + 0.05 * random.normal(size=clean.shape)

    return rows

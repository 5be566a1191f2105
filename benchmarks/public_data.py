"""The public data sets, read from the folder that `AKPCA_DATA` names."""

import os
from pathlib import Path

import numpy as np
from scipy.io import loadmat

FOLDER = Path(os.environ.get("AKPCA_DATA", Path(__file__).parents[2] / "shared" / "data"))


def standardised(rows: np.ndarray, first: int) -> np.ndarray:
    """Scale by the first rows alone, as a user of a stream would have to."""
    return (rows - rows[:first].mean(axis=0)) / rows[:first].std(axis=0)


def weather() -> np.ndarray:
    return np.loadtxt(FOLDER / "weather" / "NEweather_data.csv", delimiter=",")


def usps() -> tuple[np.ndarray, np.ndarray]:
    """Pixels in [-1, 1], and the digits."""
    table = np.loadtxt(FOLDER / "usps" / "zip.test")
    return table[:, 1:], table[:, 0].astype(int)


def coil20() -> np.ndarray:
    return loadmat(FOLDER / "coil20" / "COIL20.mat")["X"].astype(float)


def abalone() -> np.ndarray:
    return np.loadtxt(FOLDER / "abalone" / "abalone.data", delimiter=",", usecols=range(1, 8))


def tennessee_eastman(name: str) -> np.ndarray:
    rows = np.loadtxt(FOLDER / "tennessee-eastman" / f"{name}.dat")
    return rows.T if name == "d00" else rows  # the training file is stored transposed


def real_streams(window: int = 500) -> dict[str, np.ndarray]:
    """Four streams, from slow seasons to an abrupt fault."""
    pixels, digits = usps()
    plant = np.vstack([tennessee_eastman("d00_te"), tennessee_eastman("d13_te")])
    return {
        "weather": standardised(weather()[:2500], window),
        "USPS by digit": pixels[np.argsort(digits, kind="stable")],
        "COIL-20": coil20(),
        "Tennessee Eastman": standardised(plant, window),
    }

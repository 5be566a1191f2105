"""The public data sets, read from the folder that `AKPCA_DATA` names."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.io import loadmat

from akpca._base.notes import InputError
from akpca._tables import ReadOptions, open_table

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


def labelled_sets() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Rows and their classes. An abalone's class is its fifth of the ages."""
    rings = np.loadtxt(FOLDER / "abalone" / "abalone.data", delimiter=",", usecols=8)
    ages = np.searchsorted(np.quantile(rings, [0.2, 0.4, 0.6, 0.8]), rings)
    objects = loadmat(FOLDER / "coil20" / "COIL20.mat")["Y"].ravel().astype(int)
    return {"USPS": usps(), "COIL-20": (coil20(), objects), "abalone": (abalone(), ages)}


def outlier_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Rows, and 1 for each outlier."""
    with np.load(FOLDER / "outliers" / f"{name}.npz") as file:
        return file["X"].astype(float), file["y"].astype(int)


def tennessee_eastman(name: str) -> np.ndarray:
    rows = np.loadtxt(FOLDER / "tennessee-eastman" / f"{name}.dat")
    return rows.T if name == "d00" else rows  # the training file is stored transposed


def servers(*parts: str) -> dict[str, np.ndarray]:
    """The "train" or "test" rows of each, or both. They are published scaled from 0 to 1."""
    files = {path.stem: np.load(path) for path in sorted(FOLDER.glob("server-machine/*.npz"))}
    return {
        name: np.vstack([file[part] for part in parts], dtype=float) for name, file in files.items()
    }


def pump(*folders: str) -> np.ndarray:
    """SKAB's runs in these folders, one after another."""
    paths = [path for folder in folders for path in sorted(FOLDER.glob(f"skab/{folder}/*.csv"))]
    return np.vstack(
        [np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 9)) for path in paths]
    )


def plant_runs(faults: range) -> np.ndarray:
    """Test runs one after another, each with its own fault from its row 160 on."""
    return np.vstack([tennessee_eastman(f"d{fault:02}_te") for fault in faults])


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


def every_stream() -> Iterator[tuple[str, np.ndarray]]:
    """Each set of rows in the folder, in its own order, with its group's name."""
    yield from real_streams().items()
    yield "weather", weather()
    yield "abalone", abalone()
    for path in sorted(FOLDER.glob("tennessee-eastman/*_te.dat")):
        yield "Tennessee Eastman", np.vstack([tennessee_eastman("d00"), np.loadtxt(path)])
    for path in sorted(FOLDER.glob("skab/*/*.csv")):
        yield "SKAB", np.loadtxt(path, delimiter=";", skiprows=1, usecols=range(1, 9))
    for path in sorted(FOLDER.glob("server-machine/*.npz")):
        yield "servers", np.load(path)["test"].astype(float)
    for path in sorted(FOLDER.glob("outliers/*.npz")):
        yield "outlier sets", np.load(path)["X"].astype(float)
    frames = sorted(FOLDER.glob("crossing/img/*.jpg"))
    yield (
        "Crossing",
        np.array([np.ravel(Image.open(path).convert("L").reduce(8)) for path in frames]),
    )
    for path in [*FOLDER.glob("air-quality/*.csv"), *sorted(FOLDER.glob("exports/*"))]:
        with suppress(InputError), open_table(path, ReadOptions(), lambda _: None) as table:
            rows = np.vstack([batch.values for batch in table.files[0].batches()])
            rows = rows[:, np.isnan(rows).mean(axis=0) < 0.1]
            yield "logger files", rows[~np.isnan(rows).any(axis=1)]

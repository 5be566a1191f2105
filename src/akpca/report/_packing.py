"""A page's data as one compressed text, which packing.js reads."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from akpca._base.arrays import Floats


def pack(data: Any) -> str:
    """A line of JSON, and then the numbers of its arrays with like bytes together, deflated."""
    arrays, n_numbers = [np.zeros(0)], 0

    def place(array: Floats) -> dict[str, list[int]]:
        nonlocal n_numbers
        arrays.append(array)
        n_numbers += len(array)
        return {"numbers": [n_numbers - len(array), n_numbers]}

    text = json.dumps(data, default=place, separators=(",", ":"), allow_nan=False)
    numbers = np.concatenate(arrays).astype("<f8") + 0.0  # with one zero and one NaN
    numbers[np.isnan(numbers)] = np.nan
    planes = numbers.view(np.uint8).reshape(-1, 8).T.tobytes()
    return base64.b64encode(zlib.compress(text.encode() + b"\n" + planes)).decode()


def coarse(values: Floats, resolution: Floats | float) -> Floats:
    """To within a quarter of `resolution`, with the lower bits 0, so that they take no room."""
    unit = 2.0 ** np.floor(np.log2(resolution / 2))
    with np.errstate(over="ignore"):
        rounded = np.round(values / unit) * unit
    return np.where(np.isfinite(rounded), rounded, values)


def four_digits(values: Floats) -> Floats:
    fractions, powers = np.frexp(values)
    return np.ldexp(coarse(fractions, 1e-4), powers)

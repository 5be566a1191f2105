"""Saved state: nested dicts of arrays and JSON values, and a reader that trusts none of it."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from akpca._arrays import Floats

State = dict[str, Any]


class StateError(ValueError):
    """Saved state that no model could have had."""


class StateReader:
    """Hands out the entries of a state, each checked, for compiled code checks no bounds."""

    def __init__(self, state: object, path: str = "") -> None:
        if not isinstance(state, dict):
            raise StateError(f"{path.rstrip('/') or 'the state'} should be a group of entries")
        self._state = state
        self._path = path

    def has(self, name: str) -> bool:
        return self._state.get(name) is not None

    def require(self, condition: object, name: str, expected: str) -> None:
        if not condition:
            raise StateError(f"{self._path}{name} should be {expected}")

    def value(self, name: str) -> Any:
        """An entry that the caller checks."""
        self.require(name in self._state, name, "present")
        return self._state[name]

    def group(self, name: str) -> "StateReader":
        return StateReader(self.value(name), f"{self._path}{name}/")

    def integer(self, name: str, low: int = 0, high: int = 2**62) -> int:
        value = self.value(name)
        valid = type(value) is int and low <= value <= high
        self.require(valid, name, f"a whole number from {low} to {high}")
        return value

    def number(self, name: str, low: float = -math.inf) -> float:
        value = self.value(name)
        valid = isinstance(value, int | float) and low <= value and abs(value) < 1e308
        self.require(valid, name, f"a finite number, at least {low}")
        return float(value)

    def choice(self, name: str, options: Collection[Any]) -> Any:
        value = self.value(name)
        valid = isinstance(value, str | bool | None) and value in options
        self.require(valid, name, f"one of {list(options)}")
        return value

    def texts(self, name: str, length: int | None = None) -> list[str]:
        value = self.value(name)
        valid = isinstance(value, list) and all(isinstance(text, str) for text in value)
        self.require(valid and length in (None, len(value)), name, "a list of names")
        return value

    def array(self, name: str, *shape: int | None, gaps: bool = False) -> Floats:
        """A fresh copy of a float array. `None` stands for any length; `gaps` allows NaN."""
        value = self.value(name)
        valid = (
            isinstance(value, np.ndarray)
            and value.dtype == np.float64
            and value.ndim == len(shape)
            and all(wanted in (None, got) for wanted, got in zip(shape, value.shape, strict=True))
        )
        self.require(valid, name, f"a float64 array of shape {shape}")
        self.require(not (np.isinf(value) if gaps else ~np.isfinite(value)).any(), name, "finite")
        return np.array(value, order="C")

"""Checks of constructor parameters, each with a message that says what is accepted."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from akpca._base.limits import MAX_COMPONENTS, MAX_DEGREE
from akpca._core.kernels import BY_NAME

NAMES = tuple(BY_NAME)
_REFUSED_KERNELS = {
    "sigmoid": "it is not positive definite, so it has no feature space to find components in",
    "precomputed": "a stream has no fixed columns to precompute against",
}


def require(condition: object, name: str, value: object, accepted: str) -> None:
    if not condition:
        raise ValueError(f"{name}={value!r} is not valid: it must be {accepted}.")


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def is_count(value: Any, low: int, high: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high


def check_count(name: str, value: Any, low: int, high: float = math.inf) -> None:
    span = f"from {low} to the limit of {high:,}" if high < math.inf else f"of at least {low}"
    require(is_count(value, low, high), name, value, f"a whole number {span}")


def check_share(name: str, value: Any) -> None:
    require(is_number(value) and 0 < value < 1, name, value, "a number between 0 and 1")


def check_size(name: str, value: Any) -> None:
    require(is_number(value) and value >= 0, name, value, "a number that is at least 0")


def check_switch(name: str, value: Any) -> None:
    require(isinstance(value, bool | np.bool_), name, value, "True or False")


def check_verbose(value: Any) -> None:
    """scikit-learn's users also write a level, such as 1."""
    valid = isinstance(value, bool | np.bool_) or is_count(value, 0)
    require(valid, "verbose", value, "True or False")


def check_seed(value: Any) -> None:
    valid = isinstance(value, np.random.RandomState | None) or is_count(value, 0, 2**32 - 1)
    require(valid, "random_state", value, "None, a RandomState or a seed below 2**32")


def check_half_life(value: Any) -> None:
    valid = value is None or (is_number(value) and value >= 1)
    require(valid, "half_life", value, "None, or a number of rows that is at least 1")


def count_or_share(n_components: Any) -> int | float:
    """`n_components` as an int for a count, or a float for a share of the variance."""
    if is_count(n_components, 1, MAX_COMPONENTS):
        return int(n_components)
    require(
        is_number(n_components) and 0 < n_components < 1,
        "n_components",
        n_components,
        f"a count from 1 to the limit of {MAX_COMPONENTS:,}, or a share of variance such as 0.95",
    )
    return float(n_components)


def check_kernel(kernel: Any, gamma: Any, degree: Any = 3, coef0: Any = 1) -> None:
    named = isinstance(kernel, str)
    if named and kernel in _REFUSED_KERNELS:
        raise ValueError(
            f"kernel={kernel!r} is not supported: {_REFUSED_KERNELS[kernel]}. "
            f"Use one of {NAMES}, or a function of two blocks of rows."
        )
    valid = callable(kernel) or (named and kernel in NAMES)
    require(valid, "kernel", kernel, f"one of {NAMES}, or a function of two blocks of rows")
    valid = gamma in (None, "median") if isinstance(gamma, str | None) else is_number(gamma)
    valid = valid and (not is_number(gamma) or 1e-100 <= float(gamma) <= 1e100)
    require(valid, "gamma", gamma, "a positive number, 'median' or None")
    whole = int(degree) if is_number(degree) and degree == int(degree) else degree
    check_count("degree", whole, 1, MAX_DEGREE)
    valid = is_number(coef0) and (kernel != "poly" or coef0 >= 0)
    require(valid, "coef0", coef0, "a number, and not negative for the kernel 'poly'")

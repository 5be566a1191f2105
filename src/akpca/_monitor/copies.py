"""A call works on a copy of the state, so that one which fails changes nothing."""

from typing import TypeVar

T = TypeVar("T")


def shallow_copy(value: T) -> T:
    """It keeps cached properties. So does `copy.copy`, which takes five times as long."""
    other = object.__new__(type(value))
    other.__dict__ = value.__dict__.copy()
    return other

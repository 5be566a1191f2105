"""How a dataclass says what its saved state may hold. `akpca._persistence.codec` enforces it.

A field is `Annotated` with any of the marks below, and an array also with the names of its axes:

    weights: Annotated[Floats, "rows", POSITIVE]

A name has one length throughout a dataclass and the dataclasses in its later fields. A name on a
whole number sets that length. A method `check` may `require` whatever else ties fields together.
"""

import math
from enum import Enum
from typing import Annotated, NamedTuple


class Within(NamedTuple):
    low: float
    high: float = math.inf


class Cache(NamedTuple):
    """Marks what a solver can do without. A file with another version gives `None` instead."""

    version: int


class Mark(Enum):
    GAPS = "NaN is allowed"
    OPTIONAL = "a file has the key only if the value is not None"
    REMADE = "for a file that has none, the class is given None and makes one"
    UNSAVED = "a loaded value gets the default"


POSITIVE = Within(math.ulp(0.0))
NOT_NEGATIVE = Within(0)
Count = Annotated[int, Within(0, 2**62)]  # compiled code counts in 64 bits


class StateError(ValueError):
    """Saved state that no model could have had."""


def require(condition: object, expectation: str) -> None:
    if not condition:
        raise StateError(expectation)

"""Units that differ by a factor, as a dashboard mixes them in one column."""

import re
from functools import lru_cache

from akpca._base.time import LENGTHS, SECOND

_PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2, "k": 1e3}
_PREFIXES |= {"K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "Bil": 1e9, "Tri": 1e12}  # of a bare number
# A prefix on an area or a volume would count more than once.
_BASE = re.compile(r"[^\W\d]+(?:/.*)?")


@lru_cache(1024)
def factor(unit: str, target: str) -> float | None:
    """What turns a number in `unit` into one in `target`, if anything does.

    >>> factor("GiB", "MiB"), factor("min", "s"), factor("°F", "°C")
    (1024.0, 60.0, None)
    """
    if unit == target or not unit:
        return 1.0
    mine, theirs = _readings(unit), _readings(target)
    base = min(mine.keys() & theirs.keys(), key=len, default=None)  # "B", and not "iB"
    return None if base is None else mine[base] / theirs[base]


def _readings(unit: str) -> dict[str, float]:
    """Each unit of which this one may be a multiple."""
    readings = {unit: 1.0}
    for prefix, size in _PREFIXES.items():
        if unit.startswith(prefix) and _BASE.fullmatch(unit.removeprefix(prefix)):
            readings[unit.removeprefix(prefix)] = size
    if unit in LENGTHS:
        readings["s"] = LENGTHS[unit] / SECOND
    if unit in MULTIPLES:
        readings[""] = MULTIPLES[unit]
    return readings

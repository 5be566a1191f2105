"""Refusing a job that this machine's memory cannot hold, before it begins."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_MEMORY_INFO = Path("/proc/meminfo")
# What a container may use, under versions 2 and 1 of Linux's control groups.
_CONTAINER_LIMITS = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)
_GIB = 2**30


@cache
def machine_bytes() -> float:
    """The most that a process could ever hold here, swap included. What is free now may change."""
    if not hasattr(os, "sysconf"):  # Windows refuses too large an array by itself, and at once
        return math.inf
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no limit is written "max"
            physical = min(physical, int(path.read_text()))
    with suppress(OSError):
        if swap := re.search(r"SwapTotal:\s*(\d+) kB", _MEMORY_INFO.read_text()):
            return physical + 1024 * int(swap[1])
    return 2 * physical  # macOS compresses memory, and adds swap as it goes


def check_room(n_bytes: float, job: str, remedy: str) -> None:
    """Refuse a job that needs at least so many bytes, if the machine has fewer."""
    if n_bytes > machine_bytes():
        raise ValueError(
            f"{job} needs at least {n_bytes / _GIB:,.1f} GiB of memory, and this machine has "
            f"{machine_bytes() / _GIB:,.1f}. {remedy}"
        )


@contextmanager
def room_for(n_bytes: float, job: str, remedy: str) -> Iterator[None]:
    """`check_room`, and the same remedy if the system refuses the memory after all."""
    check_room(n_bytes, job, remedy)
    try:
        yield
    except MemoryError as error:
        raise ValueError(
            f"{job} needs at least {n_bytes / _GIB:,.1f} GiB of memory, and the system has refused "
            f"some of it. {remedy}"
        ) from error

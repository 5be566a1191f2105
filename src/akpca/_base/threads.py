"""Our own threads in place of BLAS's.

BLAS's threads spin while they wait for each other. On the small products here they gain nothing,
and while another process has a core they take three times as long as one thread.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_allowed: ContextVar[int] = ContextVar("threads", default=1)  # before BLAS was held to one


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """For the whole process. It gives the count that BLAS had.

    Each caller puts back only what it changed, so there is no lock for an interrupt to leave held.
    """
    counts = {library: library.get_num_threads() or 1 for library in _libraries()}
    changed = {library: count for library, count in counts.items() if count > 1}
    outer = _allowed.get()
    try:
        _allowed.set(max(changed.values(), default=outer))
        for library in changed:
            library.set_num_threads(1)
        yield _allowed.get()
    finally:
        for library, count in changed.items():
            library.set_num_threads(count)
        _allowed.set(outer)


def in_order(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The results, from as many threads as BLAS is allowed."""
    with one_blas_thread() as n_threads:
        if n_threads == 1 or len(tasks) < 2:
            yield from map(work, tasks)
            return
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(work, tasks)

"""Our own threads in place of BLAS's.

BLAS's threads spin while they wait for each other. On the small products here they gain nothing,
and while another process has a core they take three times as long as one thread.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

_lock = threading.RLock()
_callers: set[object] = set()
_counts: list[int] = []  # that the libraries had, while any caller is in `one_blas_thread`


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """For the whole process, until its last caller leaves. It gives the count that BLAS had."""
    caller = object()
    try:
        with _lock:
            if not _counts:
                _counts[:] = [library.get_num_threads() or 1 for library in _libraries()]
            _callers.add(caller)
            _set_counts([1] * len(_counts))
        yield max(_counts, default=1)
    finally:
        with _lock:
            _callers.discard(caller)
            if not _callers:
                _set_counts(_counts)
                _counts.clear()


def _set_counts(counts: list[int]) -> None:
    for library, count, usual in zip(_libraries(), counts, _counts, strict=False):
        if usual > 1:
            library.set_num_threads(count)


def in_order(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """The results, from as many threads as BLAS is allowed."""
    with one_blas_thread() as n_threads:
        if n_threads == 1 or len(tasks) < 2:
            yield from map(work, tasks)
            return
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(work, tasks)

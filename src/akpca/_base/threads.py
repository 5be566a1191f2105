"""Our own threads in place of BLAS's.

BLAS's threads spin while they wait, and NumPy and SciPy each bring a pool of their own. On the
small products here they gain nothing, and can make a step several times slower.

The OpenBLAS in NumPy's and SciPy's wheels has one thread count for the whole process, which even
`openblas_set_num_threads_local` changes. So at most one call at a time lowers it, and that call
puts it back. A process that has limited BLAS to one thread itself is never touched.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from threading import Lock
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

# Held by the call that has lowered the count. Nobody waits for it, so it cannot block a thread.
_lowering = Lock()
# The count that BLAS had, for the calls nested in that one.
_allowed: ContextVar[int] = ContextVar("threads", default=1)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Hold BLAS to one thread, and give the number of threads that the caller may use instead."""
    count = max((library.get_num_threads() or 1 for library in _blas().lib_controllers), default=1)
    is_holder = False
    try:
        is_holder = count > 1 and _lowering.acquire(blocking=False)
        if not is_holder:
            yield _allowed.get()
            return
        _allowed.set(count)
        # Unlike `set_num_threads`, this leaves other threads able to set limits afterwards.
        with _blas().limit(limits=1):
            yield count
    finally:
        if is_holder:
            _allowed.set(1)
            _lowering.release()


def map_on_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    """Give the results in the order of the tasks, from as many threads as BLAS is allowed."""
    with one_blas_thread() as n_threads:
        if n_threads == 1 or len(tasks) < 2:
            yield from map(work, tasks)
            return
        with ThreadPoolExecutor(n_threads) as pool:
            yield from pool.map(work, tasks)

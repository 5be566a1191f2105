"""Where a fleet's tasks run: here, on this machine's other cores, or on a Dask cluster."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from joblib import cpu_count

from akpca._cli.asset import Result, Task, run_task, start_worker
from akpca._cli.cluster import connected


class Workers(NamedTuple):
    size: int
    start: Callable[[Task], Callable[[], Result]]  # gives a function that waits for the result


@contextmanager
def open_workers(n_tasks: int, jobs: int | None, scheduler: str | None) -> Iterator[Workers]:
    count = min(jobs or cpu_count(), n_tasks)
    if scheduler:
        with connected(scheduler) as client:
            count = max(sum(client.nthreads().values()), 1)
            yield Workers(
                count,
                lambda task: client.submit(partial(run_task, task), key=f"akpca-{uuid4()}").result,
            )
    elif count == 1:
        yield Workers(1, lambda task: partial(run_task, task))
    else:
        os.environ.setdefault("POLARS_MAX_THREADS", "1")  # for the workers, which fill the cores
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), start_worker)
        try:
            yield Workers(count, lambda task: pool.submit(run_task, task).result)
        finally:
            pool.shutdown(cancel_futures=True)

"""One asset's run as a task, and where it runs: here, on the other cores, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import uuid4

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from akpca._base.notes import InputError
from akpca._pipeline.asset import Asset, Outcome, Step
from akpca._pipeline.cluster import connect
from akpca._pipeline.job import Job
from akpca._pipeline.notices import Notice, Voice
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.sources import Failed
from akpca._pipeline.sources.files import read_tables
from akpca._pipeline.sources.identity import Given
from akpca._pipeline.stores import Saved
from akpca._tables import AssetPart, Input


@dataclass(frozen=True)
class Task:
    """It brings all that it needs, since the worker may be on another machine."""

    job: Job
    asset: str
    n_assets: int
    inputs: list[Given]
    saved: Saved | None
    training_file: Input | None


@dataclass(frozen=True)
class Done:
    notices: list[Notice]
    outcome: Outcome
    step: Step = field(default_factory=Step)
    state: bytes | None = None
    news: Outbox = field(default_factory=Outbox)


def run_task(task: Task) -> Done:
    notices: list[Notice] = []
    asset = Asset(task.job, Voice(notices.append, task.asset), task.n_assets)
    asset.start(task.saved, task.training_file)
    arrivals = read_tables(
        task.inputs, task.job.options, asset.wanted, asset.voice, can_idle=asset.is_monitoring
    )
    try:
        for arrival in arrivals:
            asset.take(arrival)
    except InputError as error:
        asset.take(Failed(error, max(count_rows(task.inputs) - asset.account.read, 0)))
    outcome = asset.finish(is_cut_short=False)
    if outcome.error:
        return Done(notices, outcome._replace(account=outcome.account.reject_all("an error")))
    return Done(notices, outcome, asset.take_step(), asset.to_final_bytes(), asset.outbox)


def count_rows(inputs: list[Given]) -> int:
    """Of an asset's parts of the files that have to be read."""
    return sum(each.source.n_rows for each in inputs if isinstance(each.source, AssetPart))


class Workplace(NamedTuple):
    jobs: int | None = None  # how many cores; None is all
    scheduler: str | None = None


class Workers(NamedTuple):
    size: int
    start: Callable[[Task], Callable[[], Done]]  # gives a function that waits for the result


@contextmanager
def open_workers(n_tasks: int, workplace: Workplace, voice: Voice) -> Iterator[Workers]:
    count = min(workplace.jobs or cpu_count(), n_tasks)
    if workplace.scheduler:
        with connect(workplace.scheduler, voice.tell) as client:

            def submit(task: Task) -> Callable[[], Done]:
                incidents = task.job.truth_file.read_bytes() if task.job.truth_file else None
                work = partial(_run_far_away, task, incidents)
                return client.submit(work, key=f"akpca-{uuid4()}").result

            yield Workers(max(sum(client.nthreads().values()), 1), submit)
    elif count <= 1:
        yield Workers(1, lambda task: partial(run_task, task))
    else:
        os.environ.setdefault("POLARS_MAX_THREADS", "1")  # for the workers, which fill the cores
        pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
        try:
            yield Workers(count, lambda task: pool.submit(run_task, task).result)
        except BrokenExecutor:
            raise InputError(
                "A worker died, perhaps out of memory.", "Try a smaller {jobs}."
            ) from None
        finally:
            pool.shutdown(cancel_futures=True)


def _run_far_away(task: Task, incidents: bytes | None) -> Done:
    if task.job.truth_file is None or incidents is None:
        return run_task(task)
    with TemporaryDirectory() as folder:
        copy = Path(folder, task.job.truth_file.name)
        copy.write_bytes(incidents)
        return run_task(replace(task, job=replace(task.job, truth_file=copy)))


def _start_worker() -> None:
    """A worker uses one core, leaves stopping to its parent, and does not outlive it."""
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()

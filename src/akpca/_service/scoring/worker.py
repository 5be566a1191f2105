"""A worker process: it takes orders over a pipe, and ends when that closes."""

import os
import signal
import time
import warnings
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from akpca._pipeline.job import Job
from akpca._pipeline.notices import explain
from akpca._service.scoring.live_asset import LiveAsset
from akpca._service.scoring.progress import Order, Progress
from akpca._service.scoring.trainee import Trainee
from akpca._service.store import events, journal, states
from akpca._service.store.database import connect_to_read

_LONGEST_TURN = 0.25  # seconds, after which results go back and the other orders wait
_RECONCILED_EVENTS = 1000  # the latest, which reach back further than any replay
# Scoring can catch up in larger steps, so it yields to taking rows in. Training yields to both.
_SCORER_NICENESS, _TRAINER_NICENESS = 5, 15


class Task(NamedTuple):
    job: Job
    saved: Path | None  # a monitor to begin from


class Brief(NamedTuple):
    """What a worker knows of the site."""

    store: Path
    default: Task
    tasks: Mapping[str, Task]
    is_trainer: bool


def work(pipe: Connection, brief: Brief) -> None:
    for number in signal.SIGINT, signal.SIGTERM:  # they reach all, and the service has work left
        signal.signal(number, signal.SIG_IGN)
    if hasattr(os, "nice"):
        os.nice(_TRAINER_NICENESS if brief.is_trainer else _SCORER_NICENESS)
    warnings.simplefilter("ignore")
    worker = _Worker(brief)
    with threadpool_limits(1), suppress(EOFError, OSError):
        while True:
            pipe.send(worker.carry_out(pipe.recv()))


class _Worker:
    def __init__(self, brief: Brief) -> None:
        self._brief, self._db = brief, connect_to_read(brief.store)
        self._assets: dict[str, LiveAsset] = {}

    def carry_out(self, orders: list[Order]) -> list[Progress]:
        """As many of the first as there is time for."""
        step = self._train if self._brief.is_trainer else self._score
        done, deadline = [], time.monotonic() + _LONGEST_TURN
        for order in orders:
            try:
                done.append(step(order, self._brief.tasks.get(order.asset, self._brief.default)))
            except Exception as error:  # it harms no other asset
                self._assets.pop(order.asset, None)
                done.append(Progress(order.asset, failure=explain(error)))
            if time.monotonic() > deadline:
                break
        return done

    def _score(self, order: Order, task: Task) -> Progress:
        name = order.asset
        if name not in self._assets:
            self._assets[name] = self._resume(order, task)
        asset = self._assets[name]
        asset.advance(journal.after(self._db, name, asset.seq), order.told_seq)
        if asset.progress.needs_training:
            del self._assets[name]
        return asset.take_progress(must_save=order.must_save or asset.progress.needs_training)

    def _resume(self, order: Order, task: Task) -> LiveAsset:
        """From its saved state, through all entries whose news is known."""
        asset, state = LiveAsset(order.asset, task.job), states.read(self._db, order.asset)
        assert state is not None
        asset.resume(state)
        while asset.seq < order.told_seq and not asset.progress.needs_training:
            seq, entries = asset.seq, journal.after(self._db, order.asset, asset.seq)
            asset.advance(
                takewhile(lambda each: each.seq <= order.told_seq, entries), order.told_seq
            )
            assert asset.seq > seq or asset.progress.needs_training
        if asset.seq > state.gist.seq:
            asset.reconcile(events.latest(self._db, order.asset, _RECONCILED_EVENTS))
        return asset

    def _train(self, order: Order, task: Task) -> Progress:
        asset = Trainee(order.asset, task.job, self._db)
        if state := states.read(self._db, order.asset):
            asset.resume(state)
            asset.retrain()
        elif not asset.begin(task.saved):
            return Progress(order.asset)
        return asset.take_progress(must_save=True)

"""Which asset is scored, trained or saved next, and by which worker.

An asset is in the hands of one worker at a time. Scorers keep their assets in memory; a trainer
hands one back through the store.
"""

import os
import threading
import time
import zlib
from collections.abc import Callable
from functools import partial
from itertools import takewhile

from akpca._base.notes import Note
from akpca._service.bookkeeper import Bookkeeper
from akpca._service.processes import vital_thread
from akpca._service.roll import Roll
from akpca._service.scoring.progress import Order, Progress
from akpca._service.scoring.worker import Brief, Task
from akpca._service.settings import AssetSettings
from akpca._service.standing import Standing
from akpca._service.store.curves import Tail
from akpca._service.store.database import StoreError
from akpca._service.workers import Line, Worker, WorkerLostError

_MOST_SCORERS = 8  # one process takes in all rows, and feeds no more than so many
_ASSETS_A_SCORER = 20  # a small site starts only one
_ORDERS_A_TURN = 100
# A monitor is saved after about so many seconds or rows. They bound the replay after a crash.
_SAVE_SECONDS, _SAVE_ROWS = 600, 20_000
_RETRY_SECONDS = 60  # after a failure, once there are new entries
_TRAINING_PAUSE = 3  # times the length of an attempt that found too few rows
_WAKE_SECONDS = 0.2  # at which a thread looks whether it is to stop
_LOST = Note("Its worker process ended while it had this asset.", "Check the machine's memory.")
_MOST_LOSSES = 3  # in a row


class Engine:
    def __init__(self, roll: Roll, bookkeeper: Bookkeeper) -> None:
        self._roll, self._bookkeeper, settings = roll, bookkeeper, roll.settings
        n_workers = settings.jobs or min(os.cpu_count() or 1, _MOST_SCORERS)
        brief = partial(
            Brief,
            roll.store.path,
            _task_of(settings.defaults),
            {name: _task_of(each) for name, each in settings.assets.items()},
        )
        self._scorers = [(Worker(brief(False)), Line()) for _ in range(n_workers)]
        self._trainers, self._to_train = [Worker(brief(True)) for _ in range(n_workers)], Line()
        self._homes: dict[str, int] = {}  # each asset's scorer
        self._in_training: set[str] = set()
        self._pauses: dict[str, tuple[float, int]] = {}  # until this time, and an entry past this
        self._n_losses: dict[str, int] = {}  # of the assets that a lost worker had
        self._held_up: set[Worker] = set()  # their results cannot be stored
        self._lock = threading.Lock()
        self._stop = threading.Event()
        loops: list[Callable[[], None]] = [partial(self._score, *each) for each in self._scorers]
        loops += [partial(self._train, worker) for worker in self._trainers]
        self._threads = [vital_thread(loop) for loop in loops]

    @property
    def is_held_up(self) -> bool:
        return bool(self._held_up)

    def start(self) -> None:
        self._roll.on_entry = self.attend
        self.look_over()
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Every scorer saves its assets. A training is given up until the next start."""
        self._stop.set()
        for worker in self._trainers:
            worker.kill()
        for thread in self._threads:
            thread.join()

    def look_over(self) -> None:
        """For what is due with no new entry: a save, or another attempt."""
        for standing in self._roll:
            if standing.is_behind or standing.gist is None or _is_save_due(standing):
                self.attend(standing)

    def hurry(self, standing: Standing) -> None:
        """A person is waiting."""
        self._pauses.pop(standing.name, None)
        self.attend(standing, is_urgent=True)

    def attend(self, standing: Standing, *, is_urgent: bool = False) -> None:
        name = standing.name
        with self._lock:
            until, seq = self._pauses.get(name, (0.0, -1))
            if (
                name in self._in_training
                or time.monotonic() < until
                or standing.arrivals.seq <= seq
            ):
                return
            if standing.gist and not standing.is_retraining:
                home = len(self._homes) // _ASSETS_A_SCORER % len(self._scorers)
                _, line = self._scorers[self._homes.setdefault(name, home)]
                line.add([name], is_urgent=is_urgent)
            elif standing.is_retraining or is_urgent or standing.may_have_enough:
                self._in_training.add(name)
                self._to_train.add([name], is_urgent=is_urgent or standing.is_retraining)

    def _score(self, worker: Worker, line: Line) -> None:
        while not self._stop.is_set():
            standings = self._standings(line.take(_ORDERS_A_TURN, _WAKE_SECONDS))
            standings = [each for each in standings if not each.is_retraining]
            n_done = self._take_turn(worker, standings, _is_save_due)
            line.add((each.name for each in standings[n_done:]), is_urgent=True)
            for standing in standings[:n_done]:
                if standing.is_behind:
                    self.attend(standing)
        unsaved = [each for each in self._assets_of(worker) if each.unsaved_since]
        while unsaved and not self._roll.store.trouble:
            unsaved = unsaved[self._take_turn(worker, unsaved, lambda _: True) :]
        worker.close()

    def _train(self, worker: Worker) -> None:
        while not self._stop.is_set():
            for standing in self._standings(self._to_train.take(1, _WAKE_SECONDS)):
                began, seq = time.monotonic(), standing.arrivals.seq
                self._take_turn(worker, [standing], lambda _: True)
                was_lost = standing.name in self._n_losses
                if standing.gist is None and not standing.failure and not was_lost:
                    self._pause(standing, _TRAINING_PAUSE * (time.monotonic() - began), seq)
                self._in_training.discard(standing.name)
                self.attend(standing)
        worker.close()

    def _take_turn(
        self, worker: Worker, standings: list[Standing], must_save: Callable[[Standing], bool]
    ) -> int:
        """Returns how many of the first have had their turn."""
        if not standings:
            return 0
        # An asset that may have ended a worker has a turn of its own, so no other is blamed.
        unsuspected = takewhile(lambda each: each.name not in self._n_losses, standings)
        standings = list(unsuspected) or standings[:1]
        seqs = [each.arrivals.seq for each in standings]
        orders = [Order(each.name, each.told_seq, must_save(each)) for each in standings]
        try:
            progresses = worker.carry_out(orders)
        except WorkerLostError:
            progresses = self._recover(worker, standings)
        else:
            for progress in progresses:
                self._n_losses.pop(progress.asset, None)
        self._keep(worker, progresses)
        for progress, standing, seq in zip(progresses, standings, seqs, strict=False):
            if progress.failure:
                _fall_back(standing)
                self._pause(standing, _RETRY_SECONDS, seq)
        return len(progresses)

    def _keep(self, worker: Worker, progresses: list[Progress]) -> None:
        while True:
            try:
                self._bookkeeper.keep(progresses)
            except StoreError:
                self._held_up.add(worker)
                if not self._stop.wait(1):
                    continue
            self._held_up.discard(worker)
            return

    def _recover(self, worker: Worker, standings: list[Standing]) -> list[Progress]:
        """Its assets go back to their saved states. One that is lost again and again has failed."""
        for standing in self._assets_of(worker):
            _fall_back(standing)
        for standing in standings:
            self._n_losses[standing.name] = self._n_losses.get(standing.name, 0) + 1
        name = standings[0].name
        has_failed = self._n_losses[name] >= _MOST_LOSSES and not self._stop.is_set()
        return [Progress(name, failure=_LOST if has_failed else None)]

    def _pause(self, standing: Standing, seconds: float, seq: int) -> None:
        self._pauses[standing.name] = time.monotonic() + seconds, seq

    def _standings(self, names: list[str]) -> list[Standing]:
        return [standing for standing in map(self._roll.get, names) if standing]

    def _assets_of(self, worker: Worker) -> list[Standing]:
        homes = list(self._homes.items())
        return self._standings([name for name, home in homes if self._scorers[home][0] is worker])


def _task_of(settings: AssetSettings) -> Task:
    """Without the receivers, which are secret."""
    return Task(settings.whole_job, settings.state)


def _is_save_due(standing: Standing) -> bool:
    """Each asset has a pace of its own, so that not all are saved at once."""
    if not (standing.unsaved_since and standing.gist and standing.saved_gist):
        return False
    pace = 0.5 + zlib.crc32(standing.name.encode()) / 2**32
    is_old = time.monotonic() - standing.unsaved_since > pace * _SAVE_SECONDS
    return is_old or standing.gist.n_handled - standing.saved_gist.n_handled > pace * _SAVE_ROWS


def _fall_back(standing: Standing) -> None:
    standing.gist, standing.tail, standing.unsaved_since = standing.saved_gist, Tail(), None

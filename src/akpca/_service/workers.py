"""The worker processes, and the queues of assets that wait for them."""

import threading
from collections.abc import Iterable
from itertools import islice
from multiprocessing.connection import Connection
from typing import Any

from akpca._service.processes import worker_context
from akpca._service.scoring.progress import Order, Progress
from akpca._service.scoring.worker import Brief, work


class WorkerLostError(Exception):
    pass


class Worker:
    """Its process starts with its first order, and again after it was lost."""

    def __init__(self, brief: Brief) -> None:
        self._brief = brief
        self._process: Any = None
        self._pipe: Connection | None = None

    def carry_out(self, orders: list[Order]) -> list[Progress]:
        try:
            pipe = self._pipe or self._start()
            pipe.send(orders)
            return pipe.recv()
        except (EOFError, OSError) as error:
            self.close()
            raise WorkerLostError from error

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def close(self) -> None:
        self.kill()
        if self._pipe:
            self._pipe.close()
        self._process = self._pipe = None

    def _start(self) -> Connection:
        context = worker_context()
        self._pipe, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=work, args=(theirs, self._brief), daemon=True)
            process.start()
        self._process = process
        return self._pipe


class Line:
    """Names that wait their turn, each at most once."""

    def __init__(self) -> None:
        self._names: dict[str, None] = {}
        self._changed = threading.Condition()

    def add(self, names: Iterable[str], *, is_urgent: bool = False) -> None:
        with self._changed:
            if is_urgent:
                self._names = dict.fromkeys(names) | self._names
            else:
                self._names.update(dict.fromkeys(names))
            self._changed.notify()

    def take(self, most: int, seconds: float) -> list[str]:
        with self._changed:
            self._changed.wait_for(lambda: self._names, seconds)
            taken = list(islice(self._names, most))
            for name in taken:
                del self._names[name]
            return taken

"""A run that may be stopped at any moment, and that saves its state while it waits for rows."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Self, TypeVar

T = TypeVar("T")

SAVE_SECONDS = 5.0
_WORK_PER_SAVE = 20  # times as long as saving takes, so a large state is saved less often


class _Interrupted(BaseException):
    """No `except Exception` in a reader can swallow it."""


class Stop:
    """A request to stop, which ends the input between two steps as its own end would."""

    def __init__(self) -> None:
        self.is_requested = self._is_waiting = False

    def request(self) -> None:
        """From the thread that runs the loop, or from a signal handler."""
        self.is_requested = True
        if self._is_waiting:
            self._is_waiting = False
            raise _Interrupted

    def cut_short(self, items: Iterable[T]) -> Iterator[T]:
        """The items up to a request, which also breaks off the wait for the next."""
        iterator = iter(items)
        while True:
            try:
                self._is_waiting = True
                if self.is_requested:
                    return
                item = next(iterator)
                self._is_waiting = False
            except (StopIteration, _Interrupted):
                return
            finally:
                self._is_waiting = False
            yield item


class Autosave:
    """Calls `save` every few seconds on a thread of its own, but never during a step."""

    def __init__(self, save: Callable[[], None] | None) -> None:
        self._lock, self._has_ended = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._repeat, args=(save,), daemon=True)
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        self._thread.join()

    @contextmanager
    def step(self) -> Iterator[None]:
        """It raises the error of a save that failed. After a step that fails, nothing is saved."""
        with self._lock:
            if self._error:
                raise self._error
            try:
                yield
            except BaseException:
                self._has_ended.set()
                raise

    def _repeat(self, save: Callable[[], None] | None) -> None:
        took = 0.0
        while save and not self._has_ended.wait(max(SAVE_SECONDS, _WORK_PER_SAVE * took)):
            with self._lock:
                started = time.monotonic()
                try:
                    if not self._has_ended.is_set():
                        save()
                except Exception as error:
                    self._error = error
                    return
                took = time.monotonic() - started

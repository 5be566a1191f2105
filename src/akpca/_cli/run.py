"""A run over a stream that may be stopped at any moment, with its model kept in a state file."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

import typer

from akpca._cli.terminal import discard_output, say
from akpca._persistence.files import replacing

_SAVE_SECONDS = 5.0
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_HANGUP = getattr(signal, "SIGHUP", None)


class _Stopped(BaseException):
    pass


class Run:
    """A signal to stop, or a closed pipe, ends it between two steps, as the input's end would."""

    def __init__(
        self,
        state: Path | None = None,
        save_to: Callable[[Path], None] | None = None,
        *,
        heeds_signals: bool = True,
    ) -> None:
        self._heeds_signals = heeds_signals
        self._state, self._save_to = state, save_to
        self._lock = threading.Lock()
        self._is_busy = self._is_unsaved = False
        self._signal: int | None = None
        self._save_error: Exception | None = None
        self.is_pipe_closed = False

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """A signal that is being ignored, as under nohup, stays so."""
        heeded = [n for n in _SIGNALS if n != _HANGUP or signal.getsignal(n) != signal.SIG_IGN]
        handlers = {
            number: signal.signal(number, self._stop) for number in heeded * self._heeds_signals
        }
        try:
            yield
        except _Stopped:
            pass
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)

    @contextmanager
    def ending_on_closed_pipe(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            self.is_pipe_closed = True
            discard_output()

    @contextmanager
    def step(self) -> Iterator[None]:
        """Learn a block and write its results, with no signal or save in between."""
        if self._save_error:
            raise self._save_error
        self._is_busy = True
        with self._lock:
            self._is_unsaved = True
            yield
            if self._state and not self._state.exists():
                self.save()
        self._is_busy = False
        if self._signal:
            raise _Stopped

    @contextmanager
    def saving(self, *, can_be_read_again: bool) -> Iterator[None]:
        """Save every few seconds and at the end.

        After an error in input that can be corrected and read again, the state is put back as it
        was, so that no row is learned twice.
        """
        if self._state is None:
            yield
            return
        before = self._state.read_bytes() if self._state.exists() else None
        finished = threading.Event()
        saver = threading.Thread(target=self._save_periodically, args=(finished,), daemon=True)
        saver.start()
        try:
            try:
                yield
            finally:
                finished.set()
                saver.join()
        except Exception:
            if can_be_read_again:
                _put_back(self._state, before)
            raise
        self.save()

    def finish(self) -> None:
        if self._signal:
            is_saved = self._state and self._state.exists()
            say(f"Stopped. The state is saved in {self._state}." if is_saved else "Stopped.")
            raise typer.Exit(128 + self._signal)

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self._signal, is_first = number, self._signal is None
        if not self._is_busy:
            raise _Stopped
        if not is_first:  # asked twice: leave at once, with the last saved state
            raise SystemExit(128 + number)

    def save(self) -> None:
        """Inside a step, or when no other thread saves."""
        self._is_unsaved = False
        if self._state and self._save_to:
            self._save_to(self._state)

    def note_change(self) -> None:
        """From any thread."""
        self._is_unsaved = True

    def _save_periodically(self, finished: threading.Event) -> None:
        took = 0.0
        while not finished.wait(max(_SAVE_SECONDS, 20 * took)):  # a large model saves less often
            with self._lock:
                started = time.monotonic()
                try:
                    if self._is_unsaved:
                        self.save()
                except (OSError, ValueError) as error:
                    self._save_error = error
                    return
                took = time.monotonic() - started


def _put_back(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    elif content != path.read_bytes():
        with replacing(path) as file:
            file.write(content)

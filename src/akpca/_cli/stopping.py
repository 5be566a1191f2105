"""Ending a command in good order on a signal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

import typer

from akpca._cli.terminal import say
from akpca._pipeline.stopping import Stop

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_HANGUP = getattr(signal, "SIGHUP", None)
_STATUS_OF_SIGNALS = 128  # plus the signal's number, as in a shell


@contextmanager
def stop_on_signals(state: Path | None) -> Iterator[Stop]:
    """A second signal ends the process at once, with the state as it was last saved."""
    stop, received = Stop(), list[int]()

    def handle(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) > 1:
            raise SystemExit(_STATUS_OF_SIGNALS + number)
        stop.request()

    is_under_nohup = _HANGUP and signal.getsignal(_HANGUP) == signal.SIG_IGN
    heeded = [number for number in _SIGNALS if not (number == _HANGUP and is_under_nohup)]
    handlers = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if received:
        say(f"Stopped. The state is saved in {state}." if state and state.exists() else "Stopped.")
        raise typer.Exit(_STATUS_OF_SIGNALS + received[0])

"""Showing on standard error how far a long job has come.

A job opens a `task`, and the loops that run within it `report` their stages. They find the display
in a context variable, so no loop takes a parameter for it, and each thread has its own. Outside a
task that is shown, a report costs one look-up.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from contextvars import ContextVar
from datetime import timedelta
from threading import Lock
from typing import Any, NamedTuple, TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 5.0  # of one stage, so that a log stays short
_BAR_WIDTH = 20
# A bar redraws the terminal's last line, so there is room for one. Nobody waits for this lock.
_drawing = Lock()


class Stage(NamedTuple):
    """A part of a job. Its `total` is 0 if its length is not known."""

    name: str
    done: float = 0
    total: float = 0
    unit: str = ""

    @property
    def share(self) -> float | None:
        return self.done / self.total if self.total else None

    def __str__(self) -> str:
        if self.unit:
            return f"{self.name}, {self.done:,} of {self.total:,} {self.unit}"
        return f"{self.name}, {self.share:.0%}" if self.total else self.name


class Display:
    """Follows the stages of one task at a time."""

    def __init__(self) -> None:
        self.title = ""
        self.stage: Stage | None = None
        self.repeats: Counter[str] = Counter()
        self._started = time.monotonic()

    def begin(self, title: str) -> None:
        self.title = title
        self.repeats.clear()

    def follow(self, stage: Stage) -> None:
        """Until a loop has ended, those that run within it are not shown."""
        outer = self.stage
        if outer is None or outer.done >= outer.total or outer.name == stage.name:
            self.stage = stage
            self._draw()

    def end(self, *, is_done: bool) -> None:
        self.stage = None

    @property
    def _elapsed(self) -> timedelta:
        return timedelta(seconds=int(time.monotonic() - self._started))

    def _draw(self) -> None:
        raise NotImplementedError


class Lines(Display):
    """For a log or a notebook: a line for each new stage, and now and then for a long one."""

    def __init__(self) -> None:
        super().__init__()
        self._names: set[str] = set()
        self._last_written = self._started

    def end(self, *, is_done: bool) -> None:
        self._write("done" if is_done else "stopped")

    def _draw(self) -> None:
        is_due = time.monotonic() - self._last_written >= _SECONDS_BETWEEN_LINES
        if self.stage and (is_due or self.stage.name not in self._names):
            self._names.add(self.stage.name)
            self._write(str(self.stage))

    def _write(self, text: str) -> None:
        self._last_written = time.monotonic()
        # In one piece, so that the lines of two threads do not mix.
        print(f"[{self._elapsed}] {self.title}: {text}\n", end="", file=sys.stderr, flush=True)


class Bar(Display):
    """For a terminal. It is there while a task runs or `count` has been called, and then goes."""

    def __init__(self) -> None:
        super().__init__()
        self._count: tuple[str, str, float | None] | None = None
        self._live: Any = None

    def count(self, title: str, n_rows: int, share: float | None) -> None:
        """Show a command's own advance through its input. A task's stages appear beside it."""
        self._count = title, f"{n_rows:,} rows" if n_rows else "", share
        self._draw()

    def begin(self, title: str) -> None:
        super().begin(title)
        self._draw()

    def end(self, *, is_done: bool) -> None:
        if self._count is None:
            self.close()
        self.title, self.stage = "", None

    def close(self) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    def _draw(self) -> None:
        if self._live:  # its own thread redraws it
            return
        from rich.console import Console
        from rich.live import Live

        self._live = Live(
            get_renderable=self._render,
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
        )
        self._live.start(refresh=True)

    def _render(self) -> Any:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        stage = self.stage  # read once, since the job's thread may replace it
        title, rows, share = self._count or ("", "", None)
        words = rows if share is None else f"{share:.0%}, {rows}"
        if stage and share in (None, 1):  # the input says nothing about what is left
            share, words = stage.share, str(stage)
        elif stage:
            words += f"; {stage}"
        bar = ProgressBar(None if share is None else 1, share or 0, _BAR_WIDTH)
        line = Table.grid(padding=(0, 1))
        line.add_row(Text(self.title or title), bar, str(self._elapsed), Text(words, no_wrap=True))
        return line


_shown: ContextVar[Display | None] = ContextVar("shown", default=None)
_lent: ContextVar[Bar | None] = ContextVar("lent", default=None)


def report(name: str, done: float = 0, total: float = 0, unit: str = "") -> None:
    """Say how far a stage has come. One with a `total` must go on to report `done == total`."""
    if display := _shown.get():
        display.follow(Stage(name, done, total, unit))


def count_stage(name: str) -> str:
    """Name the next of a task's repeated stages, as "pass 3". Where none is shown, it is empty."""
    display = _shown.get()
    if display is None:
        return ""
    display.repeats[name] += 1
    return f"{name} {display.repeats[name]}"


def reported(tiles: Iterable[Item], name: str, n_rows: int, tile_rows: int) -> Iterator[Item]:
    """Pass on a result for each tile of rows, and report the rows that are done."""
    if n_rows <= tile_rows:  # too quick to be worth a word
        yield from tiles
        return
    report(name, 0, n_rows, "rows")
    for n_tiles, tile in enumerate(tiles, 1):
        yield tile
        report(name, min(n_tiles * tile_rows, n_rows), n_rows, "rows")


@contextmanager
def task(title: str, *, verbose: bool = False) -> Iterator[None]:
    """Show what is reported in this block, if that is asked for or a command has lent its bar."""
    if _shown.get() or not (verbose or _lent.get()):
        yield
        return
    with _find_display() as display:
        token, is_done = _shown.set(display), False
        try:
            display.begin(title)
            yield
            is_done = True
        finally:
            _shown.reset(token)
            display.end(is_done=is_done)


@contextmanager
def lend_bar() -> Iterator[Bar]:
    """A command's bar, on which every task in this block is shown."""
    with closing(Bar()) as bar:
        token = _lent.set(bar)
        try:
            yield bar
        finally:
            _lent.reset(token)


@contextmanager
def _find_display() -> Iterator[Display]:
    if lent := _lent.get():
        yield lent
    elif _can_redraw() and _drawing.acquire(blocking=False):
        try:
            yield Bar()
        finally:
            _drawing.release()
    else:
        yield Lines()


def _can_redraw() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

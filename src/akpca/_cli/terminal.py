"""Standard error: messages, warnings, errors and progress."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from akpca._base.notes import InputError, Note
from akpca._base.words import printable

Advance = Callable[[int, float | None], None]  # more rows done, and the share of all so far


def say(*messages: object) -> None:
    """Print a line for each, in which nothing is markup or a control character."""
    for message in messages:
        print(printable(str(message)), file=sys.stderr, flush=True)


def tell(note: Note) -> None:
    say(note.worded(flag_for))


def warn(note: Note) -> None:
    say(f"Warning: {note.worded(flag_for)}")


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Show each as one line, and once."""
    seen = set()

    def warn_once(
        message: Warning | str, category: type[Warning], *_: object, **__: object
    ) -> None:

        text = str(message)  # a model would repeat itself with other numbers in a long run
        kind = text[:30]
        if kind not in seen:
            seen.add(kind)
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = warn_once
        yield


@contextmanager
def plain_messages() -> Iterator[None]:
    """Show warnings and bad input as one line each, with no traceback."""
    try:
        with plain_warnings():
            yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        say(f"Error: {place}{error.strerror or error}")
        sys.exit(1)
    except InputError as error:
        say(f"Error: {error.note.worded(flag_for)}")
        sys.exit(1)
    except (ValueError, ImportError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        say("Error: out of memory. Use a shorter window, fewer landmarks or fewer columns.")
        sys.exit(1)


def discard_output() -> None:
    """After a closed pipe, keep Python's last flush from complaining."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def progress(verb: str, *, writes_to_stdout: bool = False) -> Iterator[Advance]:
    """A progress bar, on a terminal that the results do not also scroll through."""
    if not sys.stderr.isatty() or (writes_to_stdout and sys.stdout.isatty()):
        yield lambda n_rows, share: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    columns = verb, BarColumn(), TaskProgressColumn(), "{task.fields[rows]:,} rows"
    console = Console(file=sys.stderr)
    with Progress(
        *columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False
    ) as bar:
        task, done = bar.add_task(verb, total=None, rows=0), 0

        def advance(n_rows: int, share: float | None) -> None:
            nonlocal done
            done += n_rows
            bar.update(task, total=None if share is None else 1, completed=share or 0, rows=done)

        yield advance


def flag_for(setting: str) -> str:
    return "--" + setting.replace("_", "-")

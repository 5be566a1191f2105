"""Standard error: messages, warnings, errors and progress."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from akpca._base.notes import InputError, Note
from akpca._base.progress import lend_bar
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
        note = getattr(message, "note", None)
        text = note.worded(flag_for) if isinstance(note, Note) else str(message)
        kind = text[:30]  # a model would repeat itself with other numbers in a long run
        if kind not in seen:
            seen.add(kind)
            say(f"Warning: {text}")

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
    """A progress bar on a terminal, which also shows the stages of any fit in the block.

    If the results scroll through the same terminal, the bar is there only during such a fit.
    """
    if not sys.stderr.isatty():
        yield lambda n_rows, share: None
        return
    is_scrolling, n_done = writes_to_stdout and sys.stdout.isatty(), 0
    with lend_bar() as bar:

        def advance(n_rows: int, share: float | None) -> None:
            nonlocal n_done
            n_done += n_rows
            if not is_scrolling:
                bar.count(verb, n_done, share)

        advance(0, None)
        yield advance


def flag_for(setting: str) -> str:
    return "--" + setting.replace("_", "-")

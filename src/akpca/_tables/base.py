"""The limits, error and wording that every part of the reader shares."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from polars.exceptions import PanicException

from akpca._base.arrays import Flags

MAX_COLUMNS = 100_000
MAX_LINE_LENGTH = 4_000_000
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
PIECE_CELLS = 2_000_000  # that are worked on at once

# Control characters, line breaks, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would obey.

    >>> print(printable("\x1b[2J°C"))
    \x1b[2J°C
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shown(text: str) -> str:
    """Quote a user's text for a message, cut short if it is long."""
    return f"'{text}'" if len(text) <= 60 else f"'{text[:57]}...'"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


class TableError(ValueError):
    """A table cannot be read or written. The message is one line, safe to print."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class TableWarning(UserWarning):
    pass


def warn(message: str) -> None:
    warnings.warn(printable(message), TableWarning, stacklevel=2)


def check_width(n_columns: int, place: str) -> None:
    """Refuse a table that is wider than the stated limit."""
    if n_columns > MAX_COLUMNS:
        raise TableError(
            f"{place}: more than the limit of {MAX_COLUMNS:,} columns. "
            "If each sample is a column, transpose the table."
        )


@contextmanager
def decoding(name: str, format_name: str) -> Iterator[None]:
    """Report a damaged file; the decoders raise many types of exception for one."""
    try:
        yield
    except (TableError, MemoryError):
        raise
    except (Exception, PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise TableError(
            f"{name} cannot be read as {format_name} ({cause}). Save or copy it again."
        ) from error


def true_at(flags: ArrayLike) -> list[int]:
    return np.flatnonzero(flags).tolist()


def any_by(flags: Flags, axis: int) -> Flags:
    """`any`, typed as the array that it gives."""
    return np.asarray(flags.any(axis=axis))

"""The limits, errors and small types that every part of the reader shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from polars.exceptions import PanicException

from akpca._base.arrays import Flags
from akpca._base.notes import InputError

MAX_COLUMNS = 100_000
MAX_LINE_LENGTH = 4_000_000
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "space"}
PIECE_CELLS = 2_000_000  # that are worked on at once


class EmptyTableError(InputError):
    """A file has nothing in it, or only its header; or none of the files could be used."""


class Decision(NamedTuple):
    """Something that was worked out about a file."""

    subject: str
    finding: str
    reason: str
    setting: str = ""  # that overrides it
    is_doubtful: bool = False


def check_width(n_columns: int, place: str) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{place}: more than the limit of {MAX_COLUMNS:,} columns.",
            "If each sample is a column, transpose the table.",
        )


@contextmanager
def decoding(name: str, format_name: str) -> Iterator[None]:
    """Report a damaged file; the decoders raise many types of exception for one."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (Exception, PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name} cannot be read as {format_name} ({cause}).", "Save or copy it again."
        ) from error


def true_at(flags: ArrayLike) -> list[int]:
    return np.flatnonzero(flags).tolist()


def any_by(flags: Flags, axis: int) -> Flags:
    """`any`, typed as the array that it gives."""
    return np.asarray(flags.any(axis=axis))

"""The options, limits and error that every part of the reader shares."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MAX_COLUMNS = 100_000
MAX_LINE_LENGTH = 4_000_000
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", " ": "space"}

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


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more


class TableError(ValueError):
    """A table cannot be read or written. The message is one line, safe to print."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


def check_width(n_columns: int, place: str) -> None:
    """Refuse a table that is wider than the stated limit."""
    if n_columns > MAX_COLUMNS:
        raise TableError(
            f"{place}: more than the limit of {MAX_COLUMNS:,} columns. "
            "If each sample is a column, transpose the table."
        )


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a table; whatever is left unsaid is worked out from the file.

    Parameters
    ----------
    columns, ignore : tuple of str
        The variables to use, and the columns to leave out: names, positions in the file
        (from 1), or ranges such as ``"3-7"``.
    missing : tuple of str
        Further markers of a missing value. A number matches in any spelling.
    separator : str, optional
        One character, or "comma", "semicolon", "tab" or "space".
    decimal : {".", ","}, optional
        The decimal mark. Giving it also allows marks between thousands.
    encoding : str, optional
        Any text encoding that Python knows.
    header : bool, optional
        Whether a row of names stands above the data.
    """

    columns: tuple[str | int, ...] = ()
    ignore: tuple[str | int, ...] = ()
    missing: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None:
            spellings = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {r"\t": "\t"}
            mark = spellings.get(self.separator.lower().removesuffix("s"), self.separator)
            if not is_separator(mark):
                raise TableError(
                    f"--separator cannot be {shown(mark)}. Give comma, semicolon, tab, space, "
                    "or one character such as |."
                )
            object.__setattr__(self, "separator", mark)
        if self.decimal not in (None, ".", ","):
            raise TableError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise TableError(
                    f"--encoding {shown(self.encoding)} is unknown. Try utf-8, utf-16 or cp1252."
                ) from None


def is_separator(mark: str) -> bool:
    """Whether `mark` is one character that cannot be part of a number or a quote."""
    return len(mark) == 1 and not mark.isalnum() and mark not in '"+-._\r\n'

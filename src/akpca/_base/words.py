"""Putting users' text and counts into messages."""

import csv
import re
from collections.abc import Sequence

# Control characters, line breaks, overrides of the writing direction, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_QUOTE = 60  # characters; a message should fit a line or two


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would obey.

    >>> print(printable("\x1b[2J°C"))
    \x1b[2J°C
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def shown(text: str) -> str:
    """Quote a user's text for a message, cut short if it is long."""
    if len(text) > _LONGEST_QUOTE:
        text = text[: _LONGEST_QUOTE - 3] + "..."
    return f"'{text}'"


def split_items(lists: Sequence[str] | None) -> tuple[str, ...]:
    """Split at commas. As in CSV, a name that holds one goes in double quotes."""
    return tuple(item for row in csv.reader(lists or [], skipinitialspace=True) for item in row)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 8) -> str:
    """Join the first few names for a message."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more

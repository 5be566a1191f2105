"""What the lower layers have to tell a user, in a form that any front end can word.

They do not know whether a setting is a flag or a key in a file. So their advice has the setting's
name in braces, and the front end spells it.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from akpca._base.words import printable

_SETTING = re.compile(r"\{([a-z_]+)\}")


class Note(NamedTuple):
    """A fact, which may quote the user's text, and advice, which never does.

    >>> note = Note("'{x}' is no time.", "Give its format with {time_format}.")
    >>> note.worded(str.upper)
    "'{x}' is no time. Give its format with TIME_FORMAT."
    """

    fact: str
    advice: str = ""

    def worded(self, spell: Callable[[str], str] = str) -> str:
        advice = _SETTING.sub(lambda match: spell(match[1]), self.advice)
        return printable(f"{self.fact} {advice}".rstrip())


def as_key(setting: str) -> str:
    """How the service spells one. Unquoted, "time" would read as a word of the advice."""
    return f"'{setting}'"


Warn = Callable[[Note], None]


class InputError(ValueError):
    """Input that cannot be used: its cause, and the remedy."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.note = Note(cause, remedy)

    def __str__(self) -> str:
        return self.note.worded()

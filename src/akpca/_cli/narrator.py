"""The pipeline's notices in words."""

import shlex
from collections.abc import Callable
from pathlib import Path

from akpca._cli.terminal import flag_for, say
from akpca._pipeline.account import Account
from akpca._pipeline.notices import Notice

_PREFIXES = {"info": "", "review": "", "warning": "Warning: ", "error": "Error: "}


class Narrator:
    """An error of the run as a whole is kept for the end, where it is looked for."""

    def __init__(self) -> None:
        self.has_failed = False
        self._errors: list[str] = []

    def hear(self, notice: Notice) -> None:
        line = word_notice(notice, flag_for)
        self.has_failed |= notice.level == "error"
        if notice.asset is None and notice.level == "error":
            self._errors.append(line)
        else:
            say(line)

    def conclude(self, account: Account) -> None:
        """The last line always ends with the account."""
        say(*self._errors[:-1], " ".join([*self._errors[-1:], str(account)]))


def word_notice(notice: Notice, spell: Callable[[str], str]) -> str:
    line = _PREFIXES[notice.level] + notice.note.worded(spell)
    return line if notice.asset is None else f"{notice.asset}: {line}"


def spell_mark(state: Path, asset: str | None) -> str:
    """The start of the command that marks an event."""
    path = f"./{state}" if str(state).startswith("-") else str(state)
    return shlex.join(["akpca", "mark", path, *([] if asset is None else [f"--asset={asset}"])])

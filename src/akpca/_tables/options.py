"""What the user says about a table; whatever is left unsaid is worked out from the file."""

from dataclasses import dataclass

from akpca._tables.base import SEPARATOR_NAMES, TableError, shown
from akpca._tables.times import check_zone

Choices = tuple[str | int, ...]  # names, positions in the file from 1, or ranges such as "3-7"


@dataclass(frozen=True)
class ReadOptions:
    """Each has the name of its flag, and docs/tables.md explains those."""

    columns: Choices = ()
    ignore: Choices = ()
    missing: tuple[str, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    time: Choices = ()
    time_format: str | None = None
    timezone: str | None = None
    long: Choices = ()
    every: int | None = None  # nanoseconds
    sheet: str | None = None
    angles: Choices = ()
    strict: bool = False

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
        if len(self.long) == 1:
            raise TableError(
                "--long takes the column of the tags and that of the values: TAG,VALUE."
            )
        if self.timezone is not None:
            check_zone(self.timezone)


def is_none(choices: Choices) -> bool:
    return [str(choice).lower() for choice in choices] == ["none"]


def is_separator(mark: str) -> bool:
    """Whether `mark` is one character that cannot be part of a number or a quote."""
    return len(mark) == 1 and not mark.isalnum() and mark not in '"+-._\r\n'

"""What the user says about a table; whatever is left unsaid is worked out from the file."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from akpca._base.batch import Schema
from akpca._base.notes import InputError
from akpca._base.words import shown
from akpca._tables.base import SEPARATOR_NAMES
from akpca._tables.zones import check_zone

Choices = tuple[str | int, ...]  # names, positions in the file from 1, or ranges such as "3-7"


@dataclass(frozen=True)
class ReadOptions:
    """The settings that docs/tables.md explains. `every` is left to whoever takes the rows."""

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
                raise InputError(
                    f"{shown(mark)} cannot separate cells.",
                    "Give {separator} comma, semicolon, tab, space, or one character such as |.",
                )
            object.__setattr__(self, "separator", mark)
        if self.decimal is not None and self.decimal not in (".", ","):
            raise InputError(
                f"{shown(self.decimal)} is no decimal mark.", "Give {decimal} '.' or ','."
            )
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(
                    f"The encoding {shown(self.encoding)} is unknown.",
                    "Give {encoding} one such as utf-8, utf-16 or cp1252.",
                ) from None
        if len(self.long) == 1:
            raise InputError(
                "A table in long form has tags and values.", "Give {long} both columns: TAG,VALUE."
            )
        if self.timezone is not None:
            check_zone(self.timezone)


@dataclass(frozen=True)
class Precedent:
    """What an earlier run settled, which holds for this table too."""

    schema: Schema | None = None  # the model's: the table gives its columns, in its units
    date_order: str = ""  # "day first" or "month first", for dates that could be either
    is_order_sure: bool = False
    latest_time: int | None = None  # nanoseconds, of the latest row that was handled


@dataclass(frozen=True)
class Wanted:
    """What the caller needs of a table."""

    precedent: Precedent = Precedent()
    # Other columns, each with the setting that named it. One that is no variable, or that holds
    # words, is among the `extras` of each batch, under the name given here.
    carry: Mapping[str, str] = field(default_factory=dict)
    n_awaited: int = 1  # rows of a live pipe, on which its columns are judged
    may_grow: bool = False  # a logger may be in the middle of the last line
    inputs: tuple[str, ...] = ()  # names that are variables, whatever is guessed or chosen
    is_excerpt: bool = False  # of a stream, so little may be concluded from its few rows or tags


def is_none(choices: Choices) -> bool:
    return [str(choice).lower() for choice in choices] == ["none"]


def is_separator(mark: str) -> bool:
    """Whether `mark` is one character that cannot be part of a number or a quote."""
    return len(mark) == 1 and not mark.isalnum() and mark not in '"+-._\r\n'

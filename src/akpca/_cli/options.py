"""The arguments and flags that commands share.

A model's flag defaults to None, so that one which was given can be held against a saved state.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from akpca._base.words import split_items

_READING, MODEL = "Reading the table", "The model"

Command = Callable[..., None]


class GroupedCommand(TyperCommand):
    """Typer groups the flags in its help only if that is drawn in boxes."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                groups.setdefault(getattr(parameter, "rich_help_panel", None) or usual, []).append(
                    record
                )
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def flag(group: str, metavar: str, meaning: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=meaning, rich_help_panel=group, **more)


Sources = Annotated[
    list[str] | None,
    Argument(
        metavar="[FILES]...",
        help="Tables: text, Excel, JSON Lines, Parquet or .npy. None, or -, is standard input.",
        show_default=False,
    ),
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the CSV to this file.")
]
StateFile = Annotated[
    Path | None,
    Option("--state", metavar="FILE", help="Resume from this model file, and keep it up to date."),
]
SkipGaps = Annotated[
    bool, Option("--skip-gaps", help="Skip rows with an empty cell. --missing implies it.")
]
AWAITED_ROWS = 1000  # of a pipe, to judge its columns by: no answer is due before its end
HalfLife = Annotated[float | None, flag(MODEL, "ROWS", "The age at which a row counts half.")]
KernelName = Annotated[
    str | None,
    Option(
        "--kernel",
        metavar="NAME",
        help="rbf (default), laplacian, poly, linear or cosine.",
        rich_help_panel=MODEL,
    ),
]
Gamma = Annotated[
    float | None, flag(MODEL, "NUMBER", "The kernel's width. [default: from the data]")
]
Standardize = Annotated[
    bool | None,
    Option("--standardize/--no-standardize", help="Give each column unit variance. [default: on]"),
]


def given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def count_or_share(value: float | None) -> int | float | None:
    return int(value) if value is not None and value.is_integer() else value


def _reading(
    columns: Annotated[
        list[str] | None,
        flag(_READING, "LIST", "Use only these: names, numbers or ranges, with commas."),
    ] = None,
    ignore: Annotated[list[str] | None, flag(_READING, "LIST", "Leave these out.")] = None,
    missing: Annotated[
        list[str] | None,
        flag(_READING, "TEXT", "A marker of a missing value, such as -200. May be repeated."),
    ] = None,
    separator: Annotated[
        str | None, flag(_READING, "MARK", "comma, semicolon, tab, space or one character.")
    ] = None,
    decimal: Annotated[str | None, flag(_READING, "MARK", "The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, flag(_READING, "NAME", "Such as utf-8 or cp1252.")] = None,
    header: Annotated[
        bool | None,
        Option(
            "--header/--no-header",
            help="Whether a row of names comes first.",
            rich_help_panel=_READING,
        ),
    ] = None,
    sheet: Annotated[
        str | None, flag(_READING, "NAME", "Of a workbook. [default: the fullest]")
    ] = None,
    time: Annotated[
        list[str] | None,
        flag(_READING, "COLUMN", "The column or columns of the time, or none."),
    ] = None,
    time_format: Annotated[
        str | None, flag(_READING, "FORMAT", "Such as '%d/%m/%Y %H:%M', or a unit such as ms.")
    ] = None,
    timezone: Annotated[
        str | None, flag(_READING, "ZONE", "Of the stamps, such as Europe/Berlin.")
    ] = None,
    long: Annotated[
        list[str] | None, flag(_READING, "TAG,VALUE", "The columns of a table in long form.")
    ] = None,
    every: Annotated[
        str | None, flag(_READING, "TIME", "One row of means for each such time, as 1min.")
    ] = None,
    angles: Annotated[
        list[str] | None, flag(_READING, "LIST", "The directions in degrees, or none.")
    ] = None,
    strict: Annotated[
        bool,
        Option(
            "--strict", help="A bad cell or row is an error, and no gap.", rich_help_panel=_READING
        ),
    ] = False,
) -> Any:
    from akpca._base.time import parse_duration
    from akpca._tables import ReadOptions

    return ReadOptions(
        split_items(columns),
        split_items(ignore),
        tuple(missing or ()),
        separator,
        decimal,
        encoding,
        header,
        split_items(time),
        time_format,
        timezone,
        split_items(long),
        None if every is None else parse_duration(every, "every"),
        sheet,
        split_items(angles),
        strict,
    )


def gather_flags(name: str, gather: Callable[..., Any]) -> Callable[[Command], Command]:
    """Give a command the flags of `gather`, whose result reaches it as the argument `name`."""
    flags = inspect.signature(gather).parameters

    def add_flags(command: Command) -> Command:
        own = dict(inspect.signature(command).parameters)
        del own[name]

        @wraps(command)
        def with_flags(**arguments: Any) -> None:
            gathered = gather(**{each: arguments.pop(each) for each in flags})
            command(**arguments, **{name: gathered})

        parameters = [*own.values(), *flags.values()]
        with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
        with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
        return with_flags

    return add_flags


reads_tables = gather_flags("reading", _reading)

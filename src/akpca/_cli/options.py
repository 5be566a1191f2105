"""The arguments and flags that commands share.

A model's flag defaults to None, so that one which was given can be held against a saved state.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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
HalfLife = Annotated[
    float | None, Option(metavar="ROWS", help="The age at which a row counts half.")
]
KernelName = Annotated[
    str | None,
    Option("--kernel", metavar="NAME", help="rbf (default), laplacian, poly, linear or cosine."),
]
Gamma = Annotated[
    float | None, Option(metavar="NUMBER", help="The kernel's width. [default: from the data]")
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
        Option(metavar="LIST", help="Use only these: names, numbers or ranges, with commas."),
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="LIST", help="Leave these out.")] = None,
    missing: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="A marker of a missing value, such as -200. May be repeated."),
    ] = None,
    separator: Annotated[
        str | None, Option(metavar="MARK", help="comma, semicolon, tab, space or one character.")
    ] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8 or cp1252.")] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether a row of names comes first.")
    ] = None,
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="Of a workbook. [default: the fullest]")
    ] = None,
    time: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The column or columns of the time, or none."),
    ] = None,
    time_format: Annotated[
        str | None, Option(metavar="FORMAT", help="Such as '%d/%m/%Y %H:%M', or a unit such as ms.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the stamps, such as Europe/Berlin.")
    ] = None,
    long: Annotated[
        list[str] | None, Option(metavar="TAG,VALUE", help="The columns of a table in long form.")
    ] = None,
    every: Annotated[
        str | None, Option(metavar="TIME", help="One row of means for each such time, as 1min.")
    ] = None,
    angles: Annotated[
        list[str] | None, Option(metavar="LIST", help="The directions in degrees, or none.")
    ] = None,
    strict: Annotated[
        bool, Option("--strict", help="A bad cell or row is an error, and no gap.")
    ] = False,
) -> Any:
    from akpca._tables import ReadOptions
    from akpca._tables.times import parse_duration

    return ReadOptions(
        _items(columns),
        _items(ignore),
        tuple(missing or ()),
        separator,
        decimal,
        encoding,
        header,
        _items(time),
        time_format,
        timezone,
        _items(long),
        None if every is None else parse_duration(every, "--every"),
        sheet,
        _items(angles),
        strict,
    )


def _items(lists: list[str] | None) -> tuple[str, ...]:
    """Split at commas. As in CSV, a name that holds one goes in double quotes."""
    import csv

    return tuple(item for row in csv.reader(lists or [], skipinitialspace=True) for item in row)


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reader's flags, which reach it together as `reading`."""
    flags = inspect.signature(_reading).parameters
    own = dict(inspect.signature(command).parameters)
    del own["reading"]

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = _reading(**{name: arguments.pop(name) for name in flags})
        command(**arguments, reading=reading)

    parameters = [*own.values(), *flags.values()]
    with_flags.__dict__["__signature__"] = inspect.Signature(parameters)
    with_flags.__annotations__ = {p.name: p.annotation for p in parameters}
    return with_flags

"""An output replaces only a file of its own kind, so a forgotten file name destroys no export."""

import re
from pathlib import Path
from typing import NamedTuple

from akpca._base.notes import InputError
from akpca._persistence.files import is_stream

_START_BYTES = 2**20  # enough for the header of a wide table
_FLOAT = rb'(-?\d+[.e][\d.e+-]+|"")?'  # as Python writes it, or a gap


class FileKind(NamedTuple):
    name: str
    start: re.Pattern[bytes]  # what every such file begins with


RESULTS = FileKind("a table of results", re.compile(rb".*\bt2,spe\b|rank,row,"))
TIDY_TABLE = FileKind(
    "a tidy table",  # its numbers all have a point or an exponent, and its times are in ISO 8601
    re.compile(rb".*\n(\d{4}-..-..T[\d:.+-]+,)?(%b,)*%b\n" % (_FLOAT, _FLOAT)),
)
REPORT = FileKind(
    "a report",  # by its security policy, since the rest of its head is as in any page
    re.compile(rb"(?s)<!DOCTYPE html>.{,500}default-src 'none'; script-src 'unsafe-inline'"),
)
SUMMARY = FileKind("a summary", re.compile(rb'\{"read": '))
EVENTS = FileKind(
    "an events file",  # the second form is a first line that was cut off
    re.compile(rb'\{("asset": .*)?"id": \d+, "state": |\{[^\n]*\Z'),
)


def check_replaceable(path: Path | None, kind: FileKind) -> None:
    if path is None or str(path) == "-" or is_stream(path) or not path.exists():
        return
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
    if start.strip() and not kind.start.match(start):
        raise refusal(path, kind.name)


def refusal(path: Path, kind_name: str) -> InputError:
    return InputError(
        f"{path} exists, and is not {kind_name} that akpca wrote. It is left as it is.",
        "Was the name of the output forgotten? Give another, or remove that file first.",
    )

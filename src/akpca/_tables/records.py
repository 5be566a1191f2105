"""From chunks of bytes to numbered records, with no wait for more than a record's own bytes."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from akpca._tables.base import MAX_LINE_LENGTH, TableError

_EXCEL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BEYOND_ASCII = re.compile(rb"[\x80-\xff][^\r\n]*([\r\n])?")
_QUOTED_CELL = re.compile(r'(?:^|[,;\t|]) *+"(?:[^"]++|"")*+("?)')
# Neither a spreadsheet error (#N/A, #DIV/0!) nor an id (#12) starts a comment.
COMMENT = re.compile(r" *(?:```|#(?!N/?A\b|[A-Z/0]+[!?]|\d*[,;\t]|\d+ ))")


class Records(NamedTuple):
    """Lines of text, joined where a quoted cell spans several, and where each one starts."""

    lines: list[int]
    texts: list[str]


def read_records(chunks: Iterator[bytes], encoding: str | None, name: str) -> Iterator[Records]:
    """Yield the records that each chunk completes."""
    line, pending, after_return = 1, "", False
    joiner = _QuoteJoiner(name)
    try:
        for text in chain(_decode(chunks, encoding), [None]):
            if text == "":
                continue
            if text is None:
                text, after_return = "\n" * bool(pending), False
            fresh = text.removeprefix("\n") if after_return else text
            after_return = text.endswith("\r")
            if "\r" in fresh:
                fresh = fresh.replace("\r\n", "\n").replace("\r", "\n")
            texts = fresh.replace("\ufeff", "").split("\n")
            texts[0] = pending + texts[0]
            _check_length(len(texts[0]), name, line)
            pending = texts.pop()
            yield joiner.join(Records(list(range(line, line + len(texts))), texts))
            line += len(texts)
    except UnicodeError:
        raise TableError(
            f"{name}, line {line}: this is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text "
            "throughout. Name its encoding with --encoding, or save the table as CSV UTF-8."
        ) from None
    joiner.finish()


def _decode(chunks: Iterator[bytes], encoding: str | None) -> Iterator[str]:
    """Yield text. ASCII reads alike in any encoding, so the first line beyond it decides."""
    held = b""
    if encoding is None:
        for chunk in chunks:
            held += chunk
            rest = None if held.isascii() else _BEYOND_ASCII.search(held)
            start = rest.start() if rest else len(held)
            yield held[:start].decode("ascii")
            held = held[start:]
            if rest and (rest[1] or len(held) > MAX_LINE_LENGTH):
                break
        encoding = _encoding_of(held)
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chain([held], chunks):
        state = decoder.getstate()
        try:
            yield decoder.decode(chunk)
        except UnicodeError:
            decoder.setstate(state)  # go over it again, to deliver the lines before the fault
            yield from map(decoder.decode, chunk.splitlines(keepends=True))
    yield decoder.decode(b"", final=True)


def _encoding_of(data: bytes) -> str:
    line = _BEYOND_ASCII.match(data)
    if line is None:
        return "utf_8"
    from charset_normalizer import from_bytes

    sample = line[0][: line.end() // 2 * 2] if line[1] else line[0]  # whole UTF-16 units
    # A few characters are too few to judge by their looks, so no candidate is dropped for them.
    fits = from_bytes(
        sample, cp_isolation=_EXCEL_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    return min((fit.encoding for fit in fits), key=_EXCEL_ENCODINGS.index, default="utf_8")


def _check_length(length: int, name: str, line: int) -> None:
    if length > MAX_LINE_LENGTH:
        raise TableError(
            f"{name}, line {line}: longer than the limit of {MAX_LINE_LENGTH:,} characters. "
            "A table has one sample a line; look for a quote that is never closed."
        )


class _QuoteJoiner:
    """Joins the lines of a record that has a line break inside quotes."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._parts: list[str] = []
        self._start = self._length = 0

    def join(self, records: Records) -> Records:
        if not self._parts and not any('"' in text for text in records.texts):
            return records
        joined = Records([], [])
        for line, text in zip(*records, strict=True):
            if self._parts:
                is_open = _ends_inside_quotes('"' + text)
            else:
                self._start, self._length = line, 0
                is_open = _ends_inside_quotes(text) and not COMMENT.match(text)
            self._parts.append(text)
            self._length += len(text) + 1
            _check_length(self._length - 1, self._name, self._start)
            if not is_open:
                joined.lines.append(self._start)
                joined.texts.append("\n".join(self._parts))
                self._parts = []
        return joined

    def finish(self) -> None:
        if self._parts:
            raise TableError(
                f"{self._name}, line {self._start}: a quote opens here and is never closed. "
                "Close it or remove it."
            )


def _ends_inside_quotes(text: str) -> bool:
    return "" in _QUOTED_CELL.findall(text)

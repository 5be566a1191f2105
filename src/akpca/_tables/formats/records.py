"""From chunks of bytes to numbered records, with no wait for more than a record's own bytes."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import polars as pl

from akpca._base.arrays import TILE_CELLS, Indices, spans
from akpca._base.notes import InputError
from akpca._tables.base import MAX_LINE_LENGTH, true_at

QUOTED_BREAK = "\r"  # stands for a line break inside quotes, so that a record is one line
# A header is little to judge by, so only these are considered, and the earlier wins a tie.
_ENCODINGS = ["utf_16", "cp1252", "gb2312", "cp932", "cp1251"]
_MOST_MESS = 2.0
_JUDGED_BYTES = 2000
_BEYOND_ASCII = re.compile(rb"(?<![^\r\n])[^\r\n\x80-\xff]*+[\x80-\xff][^\r\n]*+")
_MOST_CELL_LINES = 50  # a quote that is open for longer was a stray one
# Neither a spreadsheet's error (#NV, #DIV/0!, ####) nor an id (#12) starts a comment.
COMMENT = re.compile(
    r" *(?:```|#(?!N/?A\b|[A-Z/0]+[!?]|\d*[,;\t|]|\d+ "
    r"|(?:#++|[A-ZА-Я¡¿][A-ZА-Я/0_]{1,9}[!?]?)(?:(?=[,;\t|]).*[,;\t|][ \"]*| +)[-+]?\d))"  # noqa: RUF001
)


@dataclass(frozen=True, eq=False)
class Records:
    data: bytes  # in UTF-8, each with a line end
    lines: Indices  # on which each starts in the file
    is_cut: bool = False  # the file's last, which had no line end

    @classmethod
    def of(cls, texts: list[str], lines: Indices, is_cut: bool = False) -> Self:
        return cls("\n".join([*texts, ""]).encode(), lines, is_cut)

    @cached_property
    def texts(self) -> pl.Series:
        return pl.Series([self.data[:-1].decode()]).str.split("\n")[0][: len(self.lines)]

    @cached_property
    def odd_lines(self) -> list[int]:
        """Those with an odd number of quotes."""
        if b'"' not in self.data:
            return []
        return true_at(self.texts.str.count_matches('"', literal=True).to_numpy() % 2 == 1)

    def __reduce__(self) -> tuple[type, tuple]:
        return Records, (self.data, self.lines, self.is_cut)  # without the cached texts

    def at(self, rows: Indices) -> Self:
        if len(rows) == len(self.lines):
            return self
        is_cut = self.is_cut and len(self.lines) - 1 in rows[-1:]
        return self.of(self.texts.gather(rows).to_list(), self.lines[rows], is_cut)

    def from_line(self, line: int) -> Self:
        n_dropped = int(np.searchsorted(self.lines, line))
        if not n_dropped:
            return self
        rest = self.data.split(b"\n", n_dropped)[-1]
        return type(self)(rest, self.lines[n_dropped:], self.is_cut)

    def without_comments(self) -> Self:
        if b"#" not in self.data and b"`" not in self.data:
            return self
        maybe = self.texts.str.contains("^ *[#`]").arg_true().to_list()
        comments = [i for i in maybe if COMMENT.match(self.texts[i])]
        return self.at(np.delete(np.arange(len(self.lines)), comments))


class Lines:
    """Text line by line, whatever its encoding and its line ends."""

    def __init__(self, name: str, encoding: str | None) -> None:
        self._name, self.encoding = name, encoding

    def of(self, chunks: Iterator[bytes]) -> Iterator[Records]:
        line, pending, after_return = 1, b"", False
        for chunk in filter(None, self._in_utf8(chunks)):
            fresh = chunk.removeprefix(b"\n") if after_return else chunk
            after_return = chunk.endswith(b"\r")
            if b"\r" in fresh:
                fresh = fresh.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            stop = fresh.rfind(b"\n") + 1
            # Any other line lies inside one chunk, which is no longer than the limit.
            if len(pending) + (fresh.find(b"\n") if stop else len(fresh)) > MAX_LINE_LENGTH:
                raise InputError(
                    f"{self._name}, line {line}: longer than the limit of "
                    f"{MAX_LINE_LENGTH:,} characters.",
                    "A table has one sample a line.",
                )
            if not stop:
                pending += fresh
                continue
            count = _count_lines(fresh)
            yield Records(pending + memoryview(fresh)[:stop], np.arange(line, line + count))
            line, pending = line + count, fresh[stop:]
        if pending.strip(b"\x1a\0"):
            yield Records(pending + b"\n", np.array([line]), is_cut=True)

    def _in_utf8(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """ASCII reads alike in any encoding, so the first whole lines beyond it decide."""
        held = b""
        if self.encoding is None:
            for chunk in chunks:
                held += chunk
                stop = len(held)
                if not held.isascii():
                    stop = max(map(held.rfind, b"\r\n")) + 1
                    if not held[:stop].isascii() or len(held) > MAX_LINE_LENGTH + stop:
                        break
                yield held[:stop]
                held = held[stop:]
            if not held:
                return
            self.encoding = _encoding_of(held[: max(map(held.rfind, b"\r\n")) + 1] or held)
        decoder = codecs.getincrementaldecoder(self.encoding)(errors="replace")
        for chunk in chain([held], chunks):
            yield decoder.decode(chunk).replace("\ufeff", "").encode(errors="replace")
        yield decoder.decode(b"", final=True).encode(errors="replace")


def _count_lines(data: bytes) -> int:
    """Several times as quick as `bytes.count`."""
    codes = np.frombuffer(data, np.uint8)
    return sum(
        int(np.count_nonzero(codes[at] == ord("\n"))) for at in spans(len(codes), TILE_CELLS)
    )


def _encoding_of(data: bytes) -> str:
    """UTF-8, or else the one in which charset-normalizer finds the least mess."""
    sample = b""
    for line in _BEYOND_ASCII.finditer(data):
        sample += line[0] + b"\n"
        if len(sample) > _JUDGED_BYTES:
            break
    if sample.decode(errors="ignore").encode() == sample:
        return "utf_8"
    from charset_normalizer import from_bytes

    sample += b"\n" * (len(sample) % 2)  # whole UTF-16 units
    fits = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=_MOST_MESS)
    mess = {name: fit.chaos for fit in fits for name in fit.could_be_from_charset}
    return min(filter(mess.__contains__, _ENCODINGS), key=mess.__getitem__, default="cp1252")


def with_quoted_breaks(batches: Iterator[Records], separator: str | None) -> Iterator[Records]:
    """Join the lines of each record that has a line break inside quotes."""
    held = Records(b"", np.arange(0))
    for batch in batches:
        if held.data:
            batch = Records(
                held.data + batch.data, np.append(held.lines, batch.lines), batch.is_cut
            )
        joined, held = _joined(batch, separator, is_end=batch.is_cut)
        yield joined
    if held.data:
        yield _joined(held, separator, is_end=True)[0]


def _joined(batch: Records, separator: str | None, is_end: bool) -> tuple[Records, Records]:
    """The whole records, and the lines of one that is still open."""
    nothing = Records(b"", np.arange(0))
    if not batch.odd_lines:
        return batch, nothing
    texts, is_start, stop = batch.texts.to_list(), np.ones(len(batch.lines), bool), len(batch.lines)
    for first in batch.odd_lines:
        mark = separator or max("\t;,|", key=texts[first].count)
        if not is_start[first] or COMMENT.match(texts[first]) or not _is_open(texts[first], mark):
            continue
        later = range(first + 1, min(first + _MOST_CELL_LINES, stop))
        last = next((i for i in later if not _is_open('"' + texts[i], mark)), None)
        if last is not None:
            texts[first] = QUOTED_BREAK.join(texts[first : last + 1])
            is_start[first + 1 : last + 1] = False
        elif not is_end and first + _MOST_CELL_LINES > stop:
            stop = first
            break
    starts = np.flatnonzero(is_start[:stop])
    whole = Records.of([texts[i] for i in starts], batch.lines[starts], batch.is_cut)
    return whole, Records.of(texts[stop:], batch.lines[stop:])


def _is_open(text: str, separator: str) -> bool:
    quoted = rf'(?:^|{re.escape(separator)}) *+"(?:[^"]++|"")*+("?)'
    return "" in re.findall(quoted, text)

"""The bytes of a file or a pipe, in chunks. Both can be read from the top more than once."""

import gzip
import io
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any, NamedTuple, Protocol, TypeVar

from akpca._base.notes import InputError
from akpca._base.words import printable
from akpca._tables.base import MAX_LINE_LENGTH, decoding

T = TypeVar("T")

CHUNK_BYTES = MAX_LINE_LENGTH
_READ_BYTES = 1 << 16
# A file that is piped in comes at once, and is then read as that file would be.
_BURST_SECONDS, _BURST_BYTES = 0.25, 1 << 26


class Origin(Protocol):
    name: str  # safe to print
    is_live: bool  # more may come at any time, so a row cannot wait for later ones
    fraction_read: float | None  # None for a pipe


@dataclass
class InMemory:
    """The origin of rows that have been read already."""

    name: str
    is_live: bool = False
    fraction_read: float | None = 0.0


class Stream(Origin, Protocol):
    def chunks(self, *, is_last_pass: bool = False) -> Iterator[bytes]: ...


class Content(NamedTuple):
    """An input that is no file, such as the body of a request."""

    name: str  # safe to print
    data: bytes


def open_stream(source: str | Path | Content) -> Stream:
    if isinstance(source, Content):
        return Pipe(source.name, iter([source.data] if source.data else []))
    name = "standard input" if str(source) == "-" else printable(str(source))
    with _reading(name):
        file = sys.stdin.buffer if str(source) == "-" else Path(source).open("rb")  # noqa: SIM115
        if not file.seekable() or file.isatty():
            return Pipe(name, arrivals(file))
        start, size = file.tell(), file.seek(0, io.SEEK_END)
        if str(source) == "-":
            return File(name, None, start, size)
        file.close()
        return File(name, Path(source), start, size)


class File:
    """As long as it was when opened, though a logger may be adding to it."""

    is_live = False

    def __init__(self, name: str, path: Path | None, start: int, size: int) -> None:
        self.name, self.path, self._start, self._size = name, path, start, size
        self.fraction_read: float | None = 0.0

    def chunks(self, *, is_last_pass: bool = False) -> Iterator[bytes]:
        for start in range(self._start, self._size, CHUNK_BYTES):
            with _reading(self.name), self._opened() as file:
                file.seek(start)
                chunk = file.read(min(CHUNK_BYTES, self._size - start))
            self.fraction_read = (start + len(chunk)) / self._size * is_last_pass
            yield chunk

    def _opened(self) -> Any:
        return self.path.open("rb") if self.path else nullcontext(sys.stdin.buffer)


class Pipe:
    """It keeps what it has handed out, until the last pass."""

    fraction_read: float | None = None

    def __init__(self, name: str, arrivals: Iterator[bytes]) -> None:
        """An empty one among the `arrivals` says that the pipe is open, but has paused."""
        self.name, self._arrivals, self._kept = name, arrivals, bytearray()
        self.is_live = True
        with _reading(name):
            for chunk in arrivals:
                if not chunk:
                    return
                self._kept += chunk
        self.is_live = False

    def chunks(self, *, is_last_pass: bool = False) -> Iterator[bytes]:
        for start in range(0, len(self._kept), CHUNK_BYTES):
            yield bytes(self._kept[start : start + CHUNK_BYTES])
        with _reading(self.name):
            for chunk in filter(None, self._arrivals):
                if not is_last_pass:
                    self._kept += chunk
                yield chunk


class Unzipped:
    is_live = False  # gzip hands its bytes over in large blocks

    def __init__(self, packed: Stream) -> None:
        self.name, self._packed = packed.name, packed
        self.fraction_read = packed.fraction_read

    def chunks(self, *, is_last_pass: bool = False) -> Iterator[bytes]:
        packed = io.BufferedReader(_Joined(self._packed.chunks(is_last_pass=is_last_pass)))
        with decoding(self.name, "gzip"), gzip.open(packed) as file:
            while chunk := file.read(CHUNK_BYTES):
                self.fraction_read = self._packed.fraction_read
                yield chunk


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._chunk = chunks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._chunk.readinto(buffer):
            return count
        self._chunk = io.BytesIO(next(self._chunks, b""))
        return self._chunk.readinto(buffer)


def arrivals(file: IO[bytes]) -> Iterator[bytes]:
    """The first burst, an empty chunk unless that was all, and then whatever has arrived."""
    queue: Queue[bytes | OSError] = Queue(CHUNK_BYTES // _READ_BYTES)
    Thread(target=_pump, args=(file, queue), daemon=True).start()
    limits = chain([(_BURST_SECONDS, _BURST_BYTES)], iter(lambda: (0.0, CHUNK_BYTES), None))
    for seconds, most_bytes in limits:
        parts = [_checked(queue.get())]
        deadline, size = time.monotonic() + seconds, len(parts[0])
        with suppress(Empty):
            while parts[-1] and size < most_bytes:
                parts.append(_checked(queue.get(timeout=max(deadline - time.monotonic(), 0))))
                size += len(parts[-1])
        if size:
            yield b"".join(parts)
        if not parts[-1]:
            return
        yield b""


def _pump(file: Any, queue: "Queue[bytes | OSError]") -> None:
    """Past the buffer, whose lock Python would wait for as it exits."""
    try:
        while chunk := file.raw.read(_READ_BYTES):
            queue.put(chunk)
        file.close()
        queue.put(b"")
    except OSError as error:
        queue.put(error)


def ahead(items: Iterator[T]) -> Iterator[T]:
    """Make each item on another thread, while the caller works on the one before it."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _checked(arrival: bytes | OSError) -> bytes:
    if isinstance(arrival, OSError):
        raise arrival
    return arrival


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error

"""The table of results, in which no row is lost when a run is repeated, stopped or killed.

Rows from files go into a draft, which replaces the output when the run is committed. Rows from a
pipe cannot be read again, so they go straight into the output.

While an output lacks rows that a later run will score, a marker file lies beside it. That run then
adds to the output, and does not replace it.
"""

import errno
import os
import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from akpca._base.notes import InputError
from akpca._persistence.files import is_stream, remove_drafts, replacing
from akpca._persistence.kinds import RESULTS, check_replaceable
from akpca._pipeline.rows import Rows
from akpca._tables import format_header, format_rows

if TYPE_CHECKING:
    from akpca._monitor.result import MonitorResult

# After a crash, the rows since the last save may be scored again. They lie within so many bytes.
_TAIL_BYTES = 2**23
_NUMBERED_AND_EMPTY = re.compile(rb"(^|,)\d+,+\n")  # which another row of another run may equal
_COLUMNS = "index", "alarm", "t2", "spe", "drift", "missing"  # fields of a `MonitorResult`


def rename_clashes(labels: Sequence[str], columns: Sequence[str]) -> list[str]:
    return [f"input_{name}" if name.lower() in columns else name for name in labels]


def results_header(by: str | None, labels: Sequence[str]) -> bytes:
    """Rows that have no time or id are numbered."""
    key = [by] if by else []
    return format_header([*key, *(rename_clashes(labels, _COLUMNS) or ["row"]), *_COLUMNS])


def format_results(asset: str | None, rows: Rows, result: "MonitorResult | None") -> bytes:
    """`result` is of the rows in which the machine runs. The others get empty cells."""
    numbers = np.full((rows.batch.n_rows, len(_COLUMNS)), np.nan)
    if result:
        numbers[rows.is_running] = np.column_stack([getattr(result, name) for name in _COLUMNS])
    labels = rows.batch.labels if rows.batch.schema.labels else rows.numbers.astype(str)[:, None]
    key = [] if asset is None else [asset]
    return format_rows(([*key, *cells] for cells in labels.tolist()), [numbers])


class Results:
    def __init__(self, path: Path | None, files: ExitStack, *, is_live: bool, is_resumed: bool):
        """A path of None is standard output."""
        path = None if str(path) == "-" else path
        self._path, self._files, self._is_live = path, files, is_live
        self._target = None if path is None or is_stream(path) else path
        self._marker = self._target and self._target.with_name(f"{self._target.name}.unfinished")
        self._continues = bool(is_resumed and self._marker and self._marker.exists())
        self._stream: IO[bytes] | None = None
        self._header = b""
        self._tail: Counter[bytes] = Counter()
        self.is_pipe_closed = False
        remove_drafts(self._target)

    def write(self, header: bytes, rows: bytes) -> None:
        """The output stays as it is until this is called."""
        if rows and self._header not in (b"", header):
            raise InputError("The assets' rows have different labels.", "See {time}.")
        with self._naming_errors():
            if self._stream is None:
                self._header, self._stream = header, self._open(header)
            self._stream.write(self._drop_repeats(rows) if self._tail else rows)
            self._stream.flush()

    @property
    def is_file_there(self) -> bool:
        return self._target is not None and self._target.exists()

    def sync(self, *, is_unfinished: bool) -> None:
        """Before the state moves past these rows."""
        if self._stream and self._marker:
            with self._naming_errors():
                os.fsync(self._stream.fileno())
                if is_unfinished:
                    self._marker.touch()

    def mark_finished(self) -> None:
        if self._marker:
            self._marker.unlink(missing_ok=True)

    def publish(self) -> None:
        with self._naming_errors():
            self._files.close()

    def _open(self, header: bytes) -> IO[bytes]:
        target = self._target
        check_replaceable(target, RESULTS)
        n_kept = self._read_tail(target, header) if target and self._continues else 0
        if self._path is None:
            stream = sys.stdout.buffer
        elif self._is_live and target:
            stream = self._files.enter_context(target.open("ab"))
            stream.truncate(n_kept)
        else:
            stream = self._files.enter_context(replacing(self._path))
            if n_kept:
                with self._path.open("rb") as old:
                    shutil.copyfileobj(old, stream)
                stream.truncate(stream.seek(n_kept))
        if not n_kept:
            self._stream = stream  # in case that the pipe is closed already
            stream.write(header)
        return stream

    def _read_tail(self, target: Path, header: bytes) -> int:
        """Returns the length of its whole lines; or 0, if it is gone or has other columns."""
        if not target.exists():
            return 0
        with target.open("rb") as file:
            if file.readline(len(header)) != header:
                return 0
            start = file.seek(max(target.stat().st_size - _TAIL_BYTES, 0))
            tail = file.read()
        lines = tail.splitlines(keepends=True)
        self._tail = Counter(line for line in lines if not _NUMBERED_AND_EMPTY.search(line))
        return start + tail.rfind(b"\n") + 1

    def _drop_repeats(self, rows: bytes) -> bytes:
        fresh = []
        for line in rows.splitlines(keepends=True):
            if self._tail[line]:
                self._tail[line] -= 1
            else:
                fresh.append(line)
        return b"".join(fresh)

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            is_windows_pipe = error.errno == errno.EINVAL and self._path is None
            if not isinstance(error, BrokenPipeError) and not is_windows_pipe:
                name = str(self._path or "standard output")
                raise OSError(error.errno, error.strerror, name) from error
            self.is_pipe_closed = True  # the reader has had enough, which is no fault

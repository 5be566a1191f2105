"""Writing a file so that a failure leaves the old one whole, and using one that is open."""

import errno
import glob
import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

_NO_ROOM = errno.ENOSPC, errno.EFBIG, errno.EDQUOT
_CHUNK_BYTES = 2**20
_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which can only be added to."""
    return path.parent in _DESCRIPTOR_FOLDERS or (path.exists() and not path.is_file())


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file beside `path`, which takes its place if the block ends without an error."""
    is_special = is_stream(path)
    target = path.resolve()
    draft = target.with_name(f"{target.name[:50]}.{secrets.token_hex(4)}.part")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))
    try:
        file = path.open("ab") if is_special else draft.open("xb")  # a pipe cannot be replaced
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        if not is_special:
            inherit_access(target, draft)
        yield file
        file.flush()
        if not is_special:
            os.fsync(file.fileno())
            file.close()
            draft.replace(target)
            sync_folder(target.parent)
    except OSError as error:
        if error.errno in _NO_ROOM and not error.filename:
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):  # a failed write has been raised already
            file.close()
        if not is_special:
            draft.unlink(missing_ok=True)


def write_all(file: BinaryIO, content: bytes) -> None:
    """Write to a caller's open file, and flush it."""
    _check_binary(file, "write", "wb")
    left = memoryview(content)
    while isinstance(file, io.RawIOBase) and left:  # with no buffer, it may take only a part
        n_written = file.write(left)
        if not n_written:
            raise BlockingIOError(errno.EAGAIN, "the file takes no more data without waiting")
        left = left[n_written:]
    if left:
        file.write(content)
    if hasattr(file, "flush"):
        file.flush()


def read_rest(file: BinaryIO, most_bytes: int) -> io.BytesIO:
    """A copy of a caller's open file, from where it stands."""
    _check_binary(file, "read", "rb")
    copy = io.BytesIO()
    while chunk := file.read(_CHUNK_BYTES):
        copy.write(chunk)
        if copy.tell() > most_bytes:
            raise ValueError(
                f"The open file is longer than a model file can be, {most_bytes:,} bytes. "
                "Pass one that akpca.save has written."
            )
    copy.seek(0)
    return copy


def _check_binary(file: Any, method: str, mode: str) -> None:
    if not hasattr(file, method):
        raise TypeError(
            f"Expected a path or an open binary file, but got {type(file).__name__}. "
            "For bytes in memory, use io.BytesIO."
        )
    # Those of tempfile and codecs are no TextIOBase, but every text file has an encoding.
    if isinstance(file, io.TextIOBase) or getattr(file, "encoding", None):
        raise TypeError(
            f"The file is open in text mode, and a model is not text. Open it with mode {mode!r}, "
            "or use io.BytesIO."
        )
    if isinstance(file, io.IOBase) and not (file.readable() if mode == "rb" else file.writable()):
        raise ValueError(f"The file is not open to {method}. Open it with mode {mode!r}.")


def remove_drafts(*paths: Path | None) -> None:
    """Those that a killed process left. Not for a name so long that they could be another's."""
    for target in (path.resolve() for path in paths if path):
        for draft in target.parent.glob(f"{glob.escape(target.name)}.{'[0-9a-f]' * 8}.part"):
            draft.unlink(missing_ok=True)


def inherit_access(old: Path, new: Path) -> None:
    """As far as allowed: there may be no old file, and only root can give a file away."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, old.stat().st_gid)
            os.chown(new, old.stat().st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)


def sync_folder(folder: Path) -> None:
    """Without this a power cut can undo the renaming. Not every system can do it."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def check_writable(*paths: Path | None) -> None:
    """Refuse now a file that could only fail to be written after a long run."""
    for path in filter(None, paths):
        if str(path) == "-":
            raise ValueError("This cannot go to standard output. Give the name of a file, not -.")
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Give the name of a file.")
        if not is_stream(path) and not os.access(path.resolve().parent, os.W_OK):
            raise ValueError(f"Cannot write {path}: its folder is missing or read-only.")

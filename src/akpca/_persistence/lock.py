"""One process at a time for each state."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from akpca._base.notes import InputError
from akpca._persistence.files import remove_drafts


def lock_file_of(path: Path) -> Path:
    target = path.resolve()
    return target.with_name(f"{target.name[:200]}.lock")


@contextmanager
def locked(path: Path | None) -> Iterator[None]:
    """The system holds the lock, so it ends with the process however that ends."""
    if path is None:
        yield
        return
    from filelock import FileLock, Timeout

    file = lock_file_of(path)
    lock = FileLock(file)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{path} is in use by another akpca process.", "Wait for that to end, or stop it."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write beside {path}: {error.strerror}.",
            "The state is unchanged; make its folder writable.",
        ) from error
    try:
        remove_drafts(path)
        yield
    finally:
        # Remove it while it is held, or it could be the next holder's. Another process may have
        # opened it already: filelock, from version 4, then does not count that one as a lock.
        with suppress(OSError):
            file.unlink()
        lock.release()

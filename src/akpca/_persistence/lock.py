"""One process at a time for each state."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from akpca._persistence.files import drafts_of


@contextmanager
def locked(path: Path | None) -> Iterator[None]:
    """The system holds the lock, so it ends with the process however that ends."""
    if path is None:
        yield
        return
    from filelock import FileLock, Timeout

    target = path.resolve()
    file = target.with_name(f"{target.name[:200]}.lock")
    lock = FileLock(file)
    try:
        lock.acquire(timeout=0)
        while not file.exists():  # its last holder removed it just then
            lock.release()
            lock.acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"{path} is in use by another akpca process. Wait for that to end, or stop it."
        ) from None
    except OSError as error:
        raise ValueError(
            f"Cannot write beside {path}: {error.strerror}. The state is unchanged; "
            "make its folder writable."
        ) from error
    try:
        for draft in drafts_of(target):  # left by a process that was killed
            draft.unlink(missing_ok=True)
        yield
    finally:
        with suppress(OSError):  # while it is held, or it could be the next holder's
            file.unlink()
        lock.release()

"""The store of a fleet: a folder with a model file for each asset.

New states are written into a subfolder. Renaming that subfolder commits them all at once. They
are then moved into place, and after a crash the next process to open the store finishes that.
"""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from akpca._base.notes import InputError
from akpca._persistence.files import inherit_access, replacing, sync_folder
from akpca._persistence.lock import lock_file_of, locked
from akpca._persistence.model_file import read_attachment
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.stores import Saved

_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,39}")
_LOCKED, _STAGED, _COMMITTED = "fleet", ".akpca-staged", ".akpca-committed"


def file_name_of(asset: str) -> str:
    """A name is data: it is the file's name only if that is safe, and distinct, on every system."""
    if _PLAIN_NAME.fullmatch(asset):
        return f"{asset}.npz"
    digest = hashlib.sha256(asset.encode(errors="replace")).hexdigest()[:12]
    return f"{re.sub('[^A-Za-z0-9]+', '_', asset)[:40]}~{digest}.npz"


class StateFolder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._staged = folder, folder / _STAGED

    def checkpoints(self) -> dict[str | None, Checkpoint]:
        found: dict[str | None, Checkpoint] = {}
        for path in sorted(self._folder.glob("*.npz")):
            with suppress(OSError, ValueError):  # it is reported when its asset has rows
                checkpoint = Checkpoint.from_tree(read_attachment(path), str(path))
                if checkpoint.asset and file_name_of(checkpoint.asset) == path.name:
                    found[checkpoint.asset] = checkpoint
        return found

    def read(self, asset: str | None) -> Saved:
        path = self._folder / file_name_of(asset or "")
        with locked(path if lock_file_of(path).exists() else None):  # as a lone asset may hold it
            return Saved(str(path), path.read_bytes() if path.exists() else None)

    def stage(self, asset: str | None, content: bytes) -> None:
        name = file_name_of(asset or "")
        self._staged.mkdir(exist_ok=True)
        with replacing(self._staged / name) as file:
            file.write(content)
        inherit_access(self._folder / name, self._staged / name)

    def commit(self) -> None:
        if self._staged.exists():
            self._staged.rename(self._folder / _COMMITTED)
            sync_folder(self._folder)
        self.settle()

    def settle(self) -> None:
        """Move what is committed into place, and drop what is only staged."""
        committed = self._folder / _COMMITTED
        if committed.exists():
            for path in list(committed.iterdir()):
                path.replace(self._folder / path.name)
            sync_folder(self._folder)
            committed.rmdir()
        shutil.rmtree(self._staged, ignore_errors=True)


def is_in_use_or_unsettled(folder: Path) -> bool:
    return lock_file_of(folder / _LOCKED).exists() or (folder / _COMMITTED).exists()


@contextmanager
def open_state_folder(folder: Path) -> Iterator[StateFolder]:
    if folder.is_file():
        raise InputError(
            f"{folder} is a file.", "With {by}, {state} is a folder. Give it another name."
        )
    is_new = not folder.exists()
    folder.mkdir(exist_ok=True)
    try:
        with locked(folder / _LOCKED):
            store = StateFolder(folder)
            store.settle()
            try:
                yield store
            finally:
                store.settle()
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()

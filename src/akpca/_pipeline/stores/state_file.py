"""The store of a lone asset: one model file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from akpca._persistence.files import replacing
from akpca._persistence.lock import locked
from akpca._persistence.model_file import read_attachment
from akpca._pipeline.checkpoint import Checkpoint
from akpca._pipeline.stores import Saved
from akpca._pipeline.stores.state_folder import is_in_use_or_unsettled, open_state_folder


class StateFile:
    def __init__(self, path: Path, staged: ExitStack) -> None:
        self.path, self._staged = path, staged

    def checkpoints(self) -> dict[str | None, Checkpoint]:
        if not self.path.exists():
            return {}
        return {None: Checkpoint.from_tree(read_attachment(self.path), str(self.path))}

    def read(self, asset: str | None) -> Saved:
        return Saved(str(self.path), self.path.read_bytes() if self.path.exists() else None)

    def stage(self, asset: str | None, content: bytes) -> None:
        draft = self._staged.enter_context(replacing(self.path))
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())

    def commit(self) -> None:
        self._staged.close()


@contextmanager
def open_state_file(path: Path) -> Iterator[StateFile]:
    with ExitStack() as locks, ExitStack() as staged:
        if is_in_use_or_unsettled(path.parent):  # the file may be one of a fleet's
            locks.enter_context(open_state_folder(path.parent))
        locks.enter_context(locked(path))
        yield StateFile(path, staged)

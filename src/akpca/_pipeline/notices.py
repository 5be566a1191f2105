"""What the pipeline has to say while it runs. The front end shows it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from akpca._base.notes import InputError, Note


class Notice(NamedTuple):
    asset: str | None  # None for a lone asset, or for the fleet as a whole
    level: Literal["info", "warning", "error"]  # after an error the run goes on, but has failed
    note: Note


Listener = Callable[[Notice], None]


class Voice(NamedTuple):
    """Speaks to the listener of one asset."""

    listener: Listener
    asset: str | None = None

    def tell(self, note: Note) -> None:
        self.listener(Notice(self.asset, "info", note))

    def warn(self, note: Note) -> None:
        self.listener(Notice(self.asset, "warning", note))

    def fail(self, note: Note) -> None:
        self.listener(Notice(self.asset, "error", note))


def explain(error: Exception) -> Note:
    return error.note if isinstance(error, InputError) else Note(str(error) or repr(error))

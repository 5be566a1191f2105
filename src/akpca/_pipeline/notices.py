"""What the pipeline has to say while it runs. The front end shows it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from akpca._base.notes import InputError, Note

_REVIEWED_ASSETS = 3  # of a fleet, whose training reports are mostly alike


class Notice(NamedTuple):
    asset: str | None  # None for a lone asset, or for the fleet as a whole
    # After an error the run goes on, but has failed. A review is a line of a training report.
    level: Literal["info", "review", "warning", "error"]
    note: Note


Listener = Callable[[Notice], None]


class Voice(NamedTuple):
    """Speaks to the listener of one asset."""

    listener: Listener
    asset: str | None = None

    def tell(self, note: Note) -> None:
        self.listener(Notice(self.asset, "info", note))

    def review(self, training_report: str) -> None:
        for line in training_report.splitlines():
            self.listener(Notice(self.asset, "review", Note(line)))

    def warn(self, note: Note) -> None:
        self.listener(Notice(self.asset, "warning", note))

    def fail(self, note: Note) -> None:
        self.listener(Notice(self.asset, "error", note))


def limit_reviews(listener: Listener) -> Listener:
    """Pass on the training reports of the first few assets only."""
    places: dict[str | None, int] = {}

    def listen(notice: Notice) -> None:
        if notice.level != "review":
            listener(notice)
            return
        is_new = notice.asset not in places
        place = places.setdefault(notice.asset, len(places))
        if place < _REVIEWED_ASSETS:
            listener(notice)
        elif place == _REVIEWED_ASSETS and is_new:
            fact = "The other assets' training reports are in their states, and in any HTML report."
            listener(Notice(None, "info", Note(fact)))

    return listen


def explain(error: Exception) -> Note:
    return error.note if isinstance(error, InputError) else Note(str(error) or repr(error))

"""What the engine asks of a worker for one asset, and what comes back."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from akpca._base.notes import Note
from akpca._pipeline.message import Message
from akpca._service.store.curves import Piece
from akpca._service.store.states import Gist, State


class Order(NamedTuple):
    """To go on through the journal."""

    asset: str
    told_seq: int  # the news of entries up to this one is known, so they are replayed in silence
    must_save: bool = False


class News(NamedTuple):
    """A step of an alerted event."""

    step: str
    record: dict[str, Any]
    lines: tuple[str, ...] = ()  # for the events file
    messages: tuple[Message, ...] = ()


@dataclass
class Progress:
    asset: str
    gist: Gist | None = None  # None while it is not trained, and after a failure
    state: State | None = None  # to be saved
    pieces: list[Piece] = field(default_factory=list)
    news: list[News] = field(default_factory=list)
    warnings: list[Note] = field(default_factory=list)
    # For each answer of a person, by its time: why the monitor has refused it, if it has.
    answers: dict[float, Note | None] = field(default_factory=dict)
    arrivals: list[tuple[float, int]] = field(default_factory=list)  # when how many rows had come
    needs_training: bool = False  # the next entry asks for it
    failure: Note | None = None

"""What `akpca monitor` keeps with a monitor, so that the next run takes up where this one ended."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from akpca._base.constraints import Count, Mark
from akpca._estimators.model import Model, attach, attachment_of
from akpca._monitor.events import Event
from akpca._persistence.codec import FileSchema, decode, encode, keys


class Notice(NamedTuple):
    state: str
    row: int
    event: Event


class Position(NamedTuple):
    """How far in time the rows have come."""

    nanoseconds: int  # since 1970
    n_rows: Count  # from the first with this stamp on
    offset: int | None  # in nanoseconds from UTC, if the stamps had a zone
    date_order: str  # in which its day and month were read, if that was a choice
    is_order_sure: bool
    last_values: tuple[Annotated[float, Mark.GAPS], ...]  # which slow tags still hold


class Message(NamedTuple):
    title: str
    body: str
    reached: tuple[Count, ...] = ()  # receivers, by their place in the list: an address is a secret


@dataclass(frozen=True)
class Ledger:
    asset: str | None = None
    running: str | None = None
    position: Position | None = None
    # Both are saved before they go out, so that a crash loses neither.
    unwritten: tuple[str, ...] = ()  # lines for the events file
    unsent: tuple[Message, ...] = ()


_SCHEMA: FileSchema = {
    Ledger: keys("asset running position unwritten unsent"),
    Position: keys("nanoseconds n_rows offset date_order is_order_sure last_values"),
    Message: keys("title body reached"),
}


def ledger_of(model: Model) -> Ledger:
    tree = attachment_of(model)
    return decode(tree, Ledger, "checkpoint", _SCHEMA) if tree else Ledger()


def keep_ledger(model: Model, ledger: Ledger) -> None:
    attach(model, encode(ledger, _SCHEMA))

"""Each asset's saved monitor, with what the page needs to know without loading it."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from akpca._service.store.database import Connection


class Gist(NamedTuple):
    """How a monitor stands."""

    seq: int  # the journal's last entry that it has handled
    n_handled: int  # of the journal's rows
    counts: dict[str, int]  # its account
    alerts: dict[str, int]  # by kind
    last_index: float | None
    is_stopped: bool
    latest: str | None  # the last new row's time
    step: float  # the usual seconds between rows
    open_events: list[dict[str, Any]]
    unused: list[float] | None  # if its latest rows were of no use: when the first and last came


class Profile(NamedTuple):
    """What only training changes."""

    sensors: list[dict[str, Any]]  # name, unit, is_input and band
    trained_on: dict[str, str] | None  # start and end
    training_report: list[str]


class State(NamedTuple):
    gist: Gist
    profile: Profile
    memo: dict[str, Any]  # what the service adds to the model file
    model: bytes


def write(db: Connection, asset: str, state: State) -> None:
    texts = map(json.dumps, (state.gist._asdict(), state.profile._asdict(), state.memo))
    values = asset, state.gist.seq, *texts, state.model
    db.execute("REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?)", values)


def read(db: Connection, asset: str) -> State | None:
    query = "SELECT gist, profile, memo, model FROM states WHERE asset = ?"
    if (found := db.execute(query, (asset,)).fetchone()) is None:
        return None
    gist, profile, memo = map(json.loads, found[:-1])
    return State(Gist(**gist), Profile(**profile), memo, found[-1])


def summaries(db: Connection) -> Iterator[tuple[str, Gist, Profile]]:
    for asset, gist, profile in db.execute("SELECT asset, gist, profile FROM states"):
        yield asset, Gist(**json.loads(gist)), Profile(**json.loads(profile))

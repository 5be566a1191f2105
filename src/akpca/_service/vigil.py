"""Watching for what no row can tell of: silence, a source that is down, a failure, a full disk."""

import math
import time
from collections import defaultdict
from typing import NamedTuple

from akpca._base.notes import Note
from akpca._base.time import SECOND, spoken_roughly
from akpca._base.words import printable
from akpca._pipeline.message import Message, title_for
from akpca._pipeline.notices import Notice
from akpca._service.feeds import Feed, Feeds
from akpca._service.maintenance import is_under_way
from akpca._service.messenger import Letter, Messenger
from akpca._service.roll import Roll
from akpca._service.standing import Standing
from akpca._service.store import facts
from akpca._service.store.database import Connection

_DOWN_SECONDS = 120.0  # a restart of a broker or a database takes less


class _Trouble(NamedTuple):
    key: str
    subject: str
    standing: Standing | None


class Vigil:
    """Each trouble is alerted once, and its end too, even across restarts."""

    def __init__(self, roll: Roll, feeds: Feeds, messenger: Messenger) -> None:
        self._roll, self._feeds, self._messenger = roll, feeds, messenger
        with roll.store.reading() as db:
            self._open: dict[str, float] = facts.read(db, facts.TROUBLES)  # with when each began
        self._is_store_alerted, self._started_at = False, time.time()

    def look(self) -> None:
        if self._look_at_store():
            return  # nothing can arrive, and that is no silence
        by_source = defaultdict(list)
        for standing in self._roll.in_service:
            by_source[standing.arrivals.source].append(standing)
        for feed in self._feeds.in_use:
            self._look_at_source(feed, by_source[feed.name])
        for standing in self._roll.in_service:
            self._look_at_asset(standing, self._feeds.by_name.get(standing.arrivals.source))

    def _look_at_store(self) -> bool:
        trouble, site = self._roll.store.trouble, self._roll.settings.name
        if bool(trouble) != self._is_store_alerted:
            self._is_store_alerted = bool(trouble)
            title = "rows cannot be stored" if trouble else "rows are stored again"
            fact = trouble or "The store can be written again."
            message = Message(
                title_for(site, title), f"{site}: {fact}", bool(trouble), f"{site}/store"
            )
            self._messenger.post_unstored(self._messenger.with_link(message, None))
            self._roll.listener(Notice(None, "warning" if trouble else "info", Note(fact)))
        if trouble:
            for feed in self._feeds.in_use:
                feed.back_at = time.time()
        return bool(trouble)

    def _look_at_source(self, feed: Feed, standings: list[Standing]) -> None:
        down = _Trouble(f"{feed.name}/down", feed.name, None)
        silent, now = down._replace(key=f"{feed.name}/silent"), time.time()
        if down.key in self._open and feed.is_up:
            self._end(down, "source is back", "It can be read again.")
        if silent.key in self._open and (feed.last_heard or 0.0) > self._open[silent.key]:
            feed.back_at = now
            self._end(silent, "source is back", "Its rows are coming again.")
        expected = [each.patience for each in standings if not is_under_way(each)]
        patience = feed.silent_after or min(expected, default=math.inf)
        if self._open.keys().isdisjoint([down.key, silent.key]):
            if feed.down_since and now - feed.down_since > (feed.silent_after or _DOWN_SECONDS):
                self._begin(down, "source is down", f"Its assets are not watched. {feed.error}")
            elif not feed.error and now - max(feed.last_heard or 0.0, feed.back_at) > patience:
                self._begin(silent, "source is silent", _describe_silence(feed.last_heard))
        feed.is_silent = silent.key in self._open

    def _look_at_asset(self, standing: Standing, feed: Feed | None) -> None:
        failed = _Trouble(f"asset/{standing.name}/failed", standing.name, standing)
        reason = standing.why_unwatched
        if reason and failed.key not in self._open:
            self._begin(failed, "monitor has failed", f"It is not watched. {reason}")
        elif failed.key in self._open and not reason and _is_scoring(standing):
            self._end(failed, "monitor works again", "It is watched again.")

        silent, heard = (
            failed._replace(key=f"asset/{standing.name}/silent"),
            standing.arrivals.last_heard,
        )
        if heard is None:  # it is listed in the settings, and may have begun from a saved monitor
            is_overdue = time.time() - self._started_at > standing.patience
            standing.is_silent = is_overdue and standing.gist is not None
            return
        standing.is_silent = time.time() - heard > standing.patience and not is_under_way(standing)
        if silent.key in self._open:
            if heard > self._open[silent.key]:
                self._end(silent, "rows again", "Its rows are coming again.")
        elif standing.is_silent and _is_silent_alone(standing, feed):
            self._begin(silent, "no rows", _describe_silence(heard))

    def _begin(self, trouble: _Trouble, title: str, fact: str) -> None:
        self._tell(trouble, title, fact, time.time())

    def _end(self, trouble: _Trouble, title: str, fact: str) -> None:
        self._tell(trouble, title, fact, None)

    def _tell(self, trouble: _Trouble, title: str, fact: str, began: float | None) -> None:
        key, subject, standing = trouble
        body, asset = printable(f"{subject}: {title}. {fact}"), standing.name if standing else None
        message = Message(title_for(subject, title), body, bool(began), key, severity="high")
        message = self._messenger.with_link(message, asset)

        def write(db: Connection) -> list[Letter]:
            facts.write(db, facts.TROUBLES, {key: began})
            return self._messenger.enter(db, standing, message, "alerted" if began else "ended")

        self._roll.store.write(write, self._messenger.post)
        self._roll.listener(Notice(None, "warning" if began else "info", Note(body)))
        if began:
            self._open[key] = began
        else:
            del self._open[key]


def _is_scoring(standing: Standing) -> bool:
    return not standing.is_behind and not (standing.gist and standing.gist.unused)


def _is_silent_alone(standing: Standing, feed: Feed | None) -> bool:
    """Its source has brought the rows of others meanwhile, and it has had time since an outage."""
    if feed is None:
        return True
    since = max(standing.arrivals.last_heard or 0.0, feed.back_at)
    has_others = (feed.last_heard or 0.0) > since + standing.patience / 2
    return has_others and time.time() - since > standing.patience


def _describe_silence(last_heard: float | None) -> str:
    if last_heard is None:
        return "No row has ever come from it."
    return f"No row has come for {spoken_roughly((time.time() - last_heard) * SECOND)}."

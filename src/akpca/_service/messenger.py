"""The service's messages. Each is stored with its cause, and stays until every receiver has it."""

import json
from collections import defaultdict
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple
from urllib.parse import urlencode

from akpca._pipeline.message import Message
from akpca._pipeline.sinks.notifications import Notifier
from akpca._service.roll import Roll
from akpca._service.standing import Standing
from akpca._service.store.database import Connection

_SITE = ""  # in place of an asset's name


class Letter(NamedTuple):
    number: int  # in the outbox
    asset: str
    message: Message


class Messenger:
    """Its lists change only on the store's thread, or before that has any work."""

    def __init__(self, roll: Roll, address: str) -> None:
        self._roll, self._address, settings = roll, address.rstrip("/"), roll.settings
        groups = {each.receivers for each in (settings.defaults, *settings.assets.values())}
        everyone = tuple(sorted({url for urls in groups for url in urls}))
        self._of_site = settings.defaults.receivers or everyone
        self._notifiers = {
            urls: Notifier(urls, lambda note: roll.warn(None, note))
            for urls in {*groups, self._of_site}
            if urls
        }
        self._posted: defaultdict[str, list[Letter]] = defaultdict(list)
        self._unsettled: set[str] = set()
        with roll.store.reading() as db:
            query = "SELECT number, asset, message FROM outbox WHERE held_step IS NULL"
            self.post([_letter_of(*row) for row in db.execute(f"{query} ORDER BY number")])
            query = "SELECT asset FROM outbox WHERE held_step IS NOT NULL"
            self._holding = {asset for (asset,) in db.execute(query)}

    def with_link(self, message: Message, asset: str | None, event: int | None = None) -> Message:
        place = {"asset": asset, "event": event}
        query = urlencode({key: value for key, value in place.items() if value is not None})
        return replace(message, body=f"{message.body} {self._address}/{'?' * bool(query)}{query}")

    def enter(
        self, db: Connection, standing: Standing | None, message: Message, step: str
    ) -> list[Letter]:
        """Returns what to post after the commit. During a snooze, only an end goes out."""
        asset = standing.name if standing else _SITE
        if self._notifier_of(asset) is None:
            return []
        is_held = bool(standing and standing.is_snoozed) and step != "ended"
        if step == "ended":
            query = "DELETE FROM outbox WHERE asset = ? AND key = ? AND held_step"
            was_untold = db.execute(f"{query} = 'alerted'", (asset, message.key)).rowcount
            db.execute(f"{query} IS NOT NULL", (asset, message.key))
            if was_untold:
                return []
        if is_held and step == "reminded":
            return []
        values = asset, message.key, step if is_held else None, _text_of(message)
        query = "INSERT INTO outbox (asset, key, held_step, message) VALUES (?, ?, ?, ?)"
        number = db.execute(query, values).lastrowid or 0
        if is_held:
            self._holding.add(asset)
        return [] if is_held else [Letter(number, asset, message)]

    def post(self, letters: list[Letter]) -> None:
        for letter in letters:
            if notifier := self._notifier_of(letter.asset):
                self._posted[letter.asset].append(letter)
                notifier.post(letter.asset, [letter.message])

    def post_unstored(self, message: Message) -> None:
        """For the news that nothing can be stored."""
        if notifier := self._notifier_of(_SITE):
            notifier.post(_SITE, [message])

    def settle(self) -> None:
        """Strike off what has been delivered, and send what a snooze no longer holds."""
        for notifier in self._notifiers.values():
            self._unsettled |= notifier.take_changed()
        for asset in list(self._unsettled):
            self._roll.store.write(partial(self._strike_off, asset), self._forget)
            self._unsettled.discard(asset)
        for asset in list(self._holding):
            standing = self._roll.get(asset)
            if not (standing and standing.is_snoozed):
                self._roll.store.write(partial(_release, asset), self.post)
                self._holding.discard(asset)

    def close(self) -> None:
        for notifier in self._notifiers.values():
            notifier.close()
        self.settle()

    def _notifier_of(self, asset: str) -> Notifier | None:
        receivers = self._roll.settings.of(asset).receivers if asset else self._of_site
        return self._notifiers.get(receivers)

    def _strike_off(self, asset: str, db: Connection) -> list[Letter]:
        notifier, delivered = self._notifier_of(asset), []
        undelivered = notifier.undelivered(asset) if notifier else ()
        waiting = {(message.key, message.body): message for message in undelivered}
        for letter in self._posted[asset]:
            if message := waiting.get((letter.message.key, letter.message.body)):
                query = "UPDATE outbox SET message = ? WHERE number = ?"
                db.execute(query, (_text_of(message), letter.number))
            else:
                db.execute("DELETE FROM outbox WHERE number = ?", (letter.number,))
                delivered.append(letter)
        return delivered

    def _forget(self, delivered: list[Letter]) -> None:
        for letter in delivered:
            self._posted[letter.asset].remove(letter)


def _release(asset: str, db: Connection) -> list[Letter]:
    condition = "WHERE asset = ? AND held_step IS NOT NULL"
    query = f"SELECT number, asset, message FROM outbox {condition} ORDER BY number"
    letters = [_letter_of(*row) for row in db.execute(query, (asset,))]
    db.execute(f"UPDATE outbox SET held_step = NULL {condition}", (asset,))
    return letters


def _text_of(message: Message) -> str:
    return json.dumps(asdict(message))


def _letter_of(number: int, asset: str, text: str) -> Letter:
    fields = json.loads(text)
    return Letter(number, asset, Message(**fields | {"reached": tuple(fields["reached"])}))

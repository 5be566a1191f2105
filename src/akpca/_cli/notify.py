"""`--notify`: messages that go out through Apprise, on threads of their own, until they arrive."""

import logging
import os
import re
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from akpca._base.time import SECOND, spoken
from akpca._base.words import counted, printable
from akpca._cli.events_file import moment
from akpca._cli.ledger import Message, Notice
from akpca._cli.terminal import say
from akpca._monitor.events import seconds_of
from akpca._monitor.words import describe

MAX_UNSENT = 1000  # of one monitor; past that, the oldest are dropped
_FIRST_RETRY, _LAST_RETRY = 1.0, 60.0  # seconds
# Seconds that the end of a run waits for the next delivery. Apprise may pause for 5.5 between two.
_PATIENCE = 8.0


def messages_for(notices: Iterable[Notice], subject: str) -> list[Message]:
    """Drift starts and ends at once, and one message is enough for it."""
    return [
        _message(each, subject)
        for each in notices
        if (each.state, each.event.kind) != ("ended", "drift")
    ]


def _message(notice: Notice, subject: str) -> Message:
    event, unit = notice.event, "row " * (notice.event.start_time is None)
    start, end = moment(event.start_time, event.start), moment(event.end_time, event.end)
    when = f"since {unit}{start}"
    if notice.state == "ended":
        seconds, n_rows = seconds_of(event), event.end - event.start + 1
        length = spoken(seconds * SECOND) if seconds else counted(n_rows, "row")
        when = f"ended at {unit}{end}, after {length} from {unit}{start}"
    body = f"{subject}, event {event.id}, {when}: {describe(event)}."
    plain_subject = re.sub(r"[^\w .-]", "_", subject)  # some services take a title as markup
    return Message(f"{plain_subject}: {event.kind} {notice.state}", printable(body))


@dataclass(eq=False)
class _Parcel:
    owner: str | None  # the asset
    message: Message


class Notifier:
    """Each receiver gets its messages in order, and holds up no other."""

    def __init__(self, urls: list[str]) -> None:
        self._receivers = [each for i, url in enumerate(urls, 1) for each in _receivers(url, i)]
        self._parcels: list[_Parcel] = []
        self._changed = threading.Condition()
        self._is_closing = self._is_closed = False
        self._given_up: set[int] = set()
        self.on_delivery: Callable[[], None] = lambda: None
        for number in range(len(self._receivers)):
            threading.Thread(target=self._serve, args=(number,), daemon=True).start()

    def post(self, owner: str | None, messages: Iterable[Message]) -> None:
        with self._changed:
            self._parcels += [_Parcel(owner, message) for message in messages]
            own = [parcel for parcel in self._parcels if parcel.owner == owner]
            if dropped := set(own[:-MAX_UNSENT]):
                say(f"Warning: dropped the oldest {counted(len(dropped), 'undelivered message')}.")
            self._keep(lambda parcel: parcel not in dropped)

    def unsent(self, owner: str | None) -> tuple[Message, ...]:
        with self._changed:
            return tuple(parcel.message for parcel in self._parcels if parcel.owner == owner)

    def close(self) -> int:
        """Wait while messages are getting through. Returns how many have not."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
            while not self._is_settled() and self._changed.wait(_PATIENCE):
                pass
            self._is_closed = True
            self._changed.notify_all()
            return len(self._parcels)

    def _is_settled(self) -> bool:
        numbers = range(len(self._receivers))
        return all(number in self._given_up or not self._waiting_for(number) for number in numbers)

    def _keep(self, is_kept: Callable[[_Parcel], bool] = lambda _: True) -> None:
        everyone = set(range(len(self._receivers)))
        self._parcels = [p for p in self._parcels if is_kept(p) and everyone - {*p.message.reached}]
        self._changed.notify_all()

    def _waiting_for(self, number: int) -> list[_Parcel]:
        return [each for each in self._parcels if number not in each.message.reached]

    def _serve(self, number: int) -> None:
        pause = _FIRST_RETRY
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._waiting_for(number))
                parcels, is_last_try = self._waiting_for(number), self._is_closing
                if self._is_closed:
                    return
            if self._has_progressed(number, parcels, is_retry=pause > _FIRST_RETRY):
                pause = _FIRST_RETRY
                continue
            with self._changed:
                if pause == _FIRST_RETRY and not self._is_closed:
                    say(f"Warning: receiver {number + 1} did not take a message. Trying again.")
                elif is_last_try:
                    self._given_up.add(number)
                    self._changed.notify_all()
                    return
                self._changed.wait_for(lambda: self._is_closing, pause)
            pause = min(2 * pause, _LAST_RETRY)

    def _has_progressed(self, number: int, parcels: list[_Parcel], is_retry: bool) -> bool:
        """A receiver that takes the next message, and still not this one, never will."""
        receiver, (first, *later) = self._receivers[number], parcels
        if not _deliver(receiver, first.message):
            if not (is_retry and later and _deliver(receiver, later[0].message)):
                return False
            self._strike_off(later[0], number)
            if not _deliver(receiver, first.message):
                say(f"Warning: receiver {number + 1} refuses this message: {first.message.body}")
        self._strike_off(first, number)
        return True

    def _strike_off(self, parcel: _Parcel, number: int) -> None:
        with self._changed:
            parcel.message = parcel.message._replace(reached=(*parcel.message.reached, number))
            self._keep()
        self.on_delivery()


def _receivers(url: str, number: int) -> list[Any]:
    """No error repeats the address."""
    try:
        import apprise
    except ImportError:
        raise ImportError(
            "--notify needs Apprise. Install akpca with the extra [notify]."
        ) from None
    logging.getLogger("apprise").disabled = True  # its lines can hold an address
    if unset := [name for name in re.findall(r"\$\{(\w+)\}", url) if name not in os.environ]:
        raise ValueError(f"--notify names ${{{unset[0]}}}, which is not set in the environment.")
    receiver = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, interpret_emojis=False))
    if not receiver.add(os.path.expandvars(url)):
        raise ValueError(
            f"Address {number} of --notify is none that Apprise knows. "
            "Give one such as mailto://user:password@example.com or json://host/path."
        )
    return [apprise.Apprise([server]) for server in receiver]  # one value may hold several


def _deliver(receiver: Any, message: Message) -> bool:
    try:
        return bool(receiver.notify(message.body, title=message.title, body_format="text"))
    except Exception:  # of any of a hundred plug-ins; none may end the retries
        return False

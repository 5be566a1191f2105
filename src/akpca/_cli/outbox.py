"""News on its way out. It is in the saved state first, so that a crash cannot lose it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from akpca._cli.events_file import line_for
from akpca._cli.ledger import Ledger, Notice
from akpca._cli.notify import MAX_UNSENT, messages_for
from akpca._cli.request import Request
from akpca._cli.sinks import Sinks


class Outbox:
    def __init__(self, request: Request, sinks: Sinks, ledger: Ledger, subject: str) -> None:
        self._request, self._sinks, self._subject = request, sinks, subject
        self._lines, self._messages = ledger.unwritten, ledger.unsent  # that no sink has yet

    def entered_in(self, ledger: Ledger) -> Ledger:
        notifier = self._sinks.notifier
        on_their_way = notifier.unsent(self._request.asset) if notifier else ()
        return replace(ledger, unwritten=self._lines, unsent=(*on_their_way, *self._messages))

    def send(self, notices: Sequence[Notice], save: Callable[[], None]) -> bool:
        """With whatever was waiting. Returns whether the saved state now lags behind."""
        request, (events, notifier, _) = self._request, self._sinks
        if request.events:
            self._lines += tuple(line_for(notice, request.asset) for notice in notices)
        if request.is_notifying:
            self._messages = (*self._messages, *messages_for(notices, self._subject))[-MAX_UNSENT:]
        if notices and (events or notifier):
            save()
        if notifier and self._messages:
            notifier.post(request.asset, self._messages)
            self._messages = ()
        if not (events and self._lines):
            return False
        events.append(self._lines)
        self._lines = ()
        return True

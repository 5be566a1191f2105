"""From Apprise addresses to single recipients, and one attempt to hand one of them a message."""

import hashlib
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from akpca._base.notes import InputError, Note, Warn
from akpca._monitor.events import SEVERITIES
from akpca._pipeline.message import Message

# Seconds. Apprise waits only 4, and then takes a message that has arrived for one that has failed.
REPLY_TIMEOUT = 30.0
# The lists in which Apprise's plug-ins keep those to whom they send one request each.
_RECIPIENT_LISTS = ("targets", "channels", "topics", "rooms", "users", "groups", "devices", "phone")
# The fields by which pagers know an incident. Left empty, they go by the title: then an event's
# end does not close what its start opened, and the next start is taken for a copy.
_INCIDENT_FIELDS = ("dedup", "alias", "entity_id", "external_id", "thirdparty")
_OPSGENIE_SCHEMES = ("opsgenie", "jira")  # they have the same interface
# Each pager's own field for severity, and its values for low, medium and high. Opsgenie's are
# numbers, since Apprise's names for them run the wrong way: P1 is the most urgent.
_SCALES: dict[str, tuple[str, tuple[Any, ...]]] = {
    "NotifyFireHydrant": ("priority", ("low", "medium", "high")),
    "NotifyILert": ("priority", ("low", "high", "high")),
    "NotifyJira": ("priority", (3, 2, 1)),
    "NotifyOpsgenie": ("priority", (3, 2, 1)),
    "NotifyOpsiMate": ("severity", ("warning", "warning", "critical")),
    "NotifyPagerDuty": ("severity", ("warning", "error", "critical")),
    "NotifyPagerTree": ("urgency", ("low", "medium", "high")),
    "NotifySquadcast": ("priority", ("P3", "P2", "P1")),
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGGED_STATUS = re.compile(r"error=(\d{3})\b")  # a plug-in gives an HTTP status only in its log


class Reply(NamedTuple):
    is_taken: bool
    status: int | None = None  # of HTTP, if a failure has one


@dataclass(frozen=True, eq=False)
class Recipient:
    """One mailbox, channel, phone or webhook."""

    id: str  # the same in every run, and made of no secret
    position: int  # of its address in the list, from 0
    name: str  # for warnings
    service: Any  # an Apprise plug-in that sends to this recipient alone
    incident_field: str | None  # of a pager, unless the address itself fills it
    scale: tuple[str, tuple[Any, ...]] | None  # likewise

    def lacks(self, message: Message) -> bool:
        if message.is_only_for_pagers and self.scale is None:
            return False
        return self.id not in message.reached and str(self.position) not in message.reached

    def send(self, message: Message) -> Reply:
        if self.incident_field:
            incident = f"akpca-{_digest(message.key or message.body)}"
            setattr(self.service, self.incident_field, incident)
        if self.scale and message.severity:
            field, values = self.scale
            setattr(self.service, field, values[SEVERITIES.index(message.severity)])
        try:
            if _is_closed_by_alias(self.service) and not message.is_start:
                return _close_by_alias(self.service, message.body)
            return _notify(self.service, message)
        except Exception:  # of any of a hundred plug-ins; none may end the retries
            return Reply(is_taken=False)


def load_recipients(urls: Sequence[str], warn: Warn) -> list[Recipient]:
    """No error or warning repeats an address, since it may hold a password."""
    try:
        from apprise.utils.parse import parse_urls
    except ImportError:
        raise ImportError("Messages need Apprise. Install akpca with the extra [notify].") from None
    logging.getLogger("apprise").propagate = False  # its lines can hold an address

    addresses = [address for url in urls for address in parse_urls(expand_address(url)) or [""]]
    recipients = []
    n_alike: Counter[str] = Counter()
    for position, address in enumerate(addresses):
        services = list(_load_one_per_recipient(address, position))
        name = f"{position + 1} ({services[0].service_name})"
        if getattr(services[0], "invalid_targets", None):
            warn(Note(f"Address {name} has an invalid recipient, who gets nothing.", "Correct it."))
        for number, service in enumerate(services, 1):
            digest = _digest_without_secrets(service)
            n_alike[digest] += 1
            part = f"Recipient {number} of receiver" if len(services) > 1 else "Receiver"
            id_, field = f"{digest}-{n_alike[digest]}", _find_incident_field(service)
            scale = _find_scale(service, address)
            recipients.append(Recipient(id_, position, f"{part} {name}", service, field, scale))
    return recipients


def expand_address(url: str) -> str:
    """Put in each `${NAME}`, quoted as its place in the address requires."""

    def substitute(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(
                f"An address names {match[0]}, which is not set in the environment.",
                "Set it, or take it out of {notify}.",
            )
        value = os.environ[match[1]]
        before = re.search(r".*://(\S*)$", url[: match.start()])
        if before is None:  # a whole address
            return value
        is_login = "/" not in before[1] and re.match(r"[^/?\s]*@", url[match.end() :])
        if is_login or "?" in before[1]:
            return quote(value, safe="" if before[1] else ":")  # it may be user:password
        if "/" in before[1]:  # one or more parts of the path
            return quote(value, safe="/:@")
        return value  # the host, and perhaps all that follows it

    return _VARIABLE.sub(substitute, url)


def _load_one_per_recipient(address: str, position: int) -> Iterator[Any]:
    """Apprise has one verdict for a whole address, so a retry would give the others a copy."""
    whole = _load(address, position)
    lists = {
        name: entries
        for name in _RECIPIENT_LISTS
        if isinstance(entries := getattr(whole, name, None), list)
    }
    n_requests = len(whole)
    if n_requests == 1 or n_requests != sum(map(len, lists.values())):  # sent in batches
        yield whole
        return
    for own_list, entries in lists.items():
        for entry in entries:
            service = _load(address, position)
            for name in lists:
                setattr(service, name, [entry] if name == own_list else [])
            yield service


def _load(address: str, position: int) -> Any:
    import apprise

    # Either `async_mode` or a `service_timeout` would move the sending to a pool of threads,
    # which Python waits for at exit, however long a receiver hangs.
    settings = apprise.AppriseAsset(async_mode=False, service_timeout=0, interpret_emojis=False)
    service: Any = apprise.Apprise.instantiate(address, asset=settings)
    if service is None:
        raise InputError(
            f"Address {position + 1} is none that Apprise knows.",
            "{notify} takes one such as mailto://user:password@example.com or json://host/path.",
        )
    service.retry = 0  # the queue does that
    if not re.search(r"[?&]rto=", address):
        service.socket_read_timeout = REPLY_TIMEOUT
    if not re.search(r"[?&]cto=", address):
        service.socket_connect_timeout = REPLY_TIMEOUT  # mail has only this one
    if service.schema in ("mailto", "mailtos"):  # or each would get a copy for every target
        service.targets += [(False, copied) for copied in sorted(service.cc | service.bcc)]
        service.cc, service.bcc = set(), set()
    if service.schema in _OPSGENIE_SCHEMES:  # one alert, with all its responders
        service.batch_size = service.default_batch_size
    return service


def _find_incident_field(service: Any) -> str | None:
    splunks_default = f"{service.app_id}/{getattr(service, 'routing_key', '')}"
    for field in _INCIDENT_FIELDS:
        if hasattr(service, field) and getattr(service, field) in (None, "", splunks_default):
            return field
    return None


def _find_scale(service: Any, address: str) -> tuple[str, tuple[Any, ...]] | None:
    scale = _SCALES.get(type(service).__name__)
    return None if scale and re.search(rf"(?i)[?&]{scale[0]}=", address) else scale


def _digest_without_secrets(service: Any) -> str:
    # Sorted, because some plug-ins write out sets, whose order differs between processes.
    parts = sorted(re.split(r"[?&=,]", unquote(service.url(privacy=True))))
    return _digest(" ".join(parts))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _notify(service: Any, message: Message) -> Reply:
    import apprise

    kind = apprise.NotifyType.FAILURE if message.is_start else apprise.NotifyType.SUCCESS
    result = apprise.Apprise(service).notify(message.body, message.title, kind, body_format="text")
    logged = _LOGGED_STATUS.search(" ".join(entry.message for entry in result.logs()))
    return Reply(bool(result), int(logged[1]) if logged else None)


def _is_closed_by_alias(service: Any) -> bool:
    if service.schema not in _OPSGENIE_SCHEMES:
        return False
    action = service.mapping["success"] if service.action == "map" else service.action
    return bool(action == "close")


def _close_by_alias(service: Any, note: str) -> Reply:
    """Apprise closes only what the same process opened, but most events end in a later run."""
    import requests
    from apprise.plugins.jira import JIRA_API_LOOKUP
    from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

    endpoints = JIRA_API_LOOKUP if service.schema == "jira" else OPSGENIE_API_LOOKUP
    response = requests.post(
        f"{endpoints[service.region_name]}/{quote(service.alias, safe='')}/close",
        params={"identifierType": "alias"},
        json={"source": service.app_desc, "note": note},
        headers={"Authorization": f"GenieKey {service.apikey}"},
        verify=service.verify_certificate,
        timeout=service.request_timeout,
    )
    is_gone = response.status_code == HTTPStatus.NOT_FOUND  # someone has closed it already
    return Reply(response.ok or is_gone, response.status_code)

"""Rows from an MQTT broker. A message is acknowledged only once its rows are stored."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from threading import Event
from typing import Any

from paho.mqtt.client import MQTTMessage

from akpca._base.notes import InputError, Note
from akpca._base.time import MINUTE
from akpca._base.words import shown
from akpca._pipeline.job import Job
from akpca._service import limits
from akpca._service.records import Stamp, check_name, check_size, parse_json, take_asset
from akpca._service.sources import Inlet
from akpca._service.sources.broker import WINDOW, Address, Arrival, connect
from akpca._service.sources.delivery import Delivery, check_naming
from akpca._service.sources.ledger import Ledger, digest_of

_PLACEHOLDER = re.compile(r"\{(asset|sensor)\}")
_SHARED = re.compile(r"\$share/[^/]+/")  # it is no part of a message's topic
_LOOK_SECONDS = 0.2  # between looks at whether to stop
_MICROSECOND = 1000
_BUSY = ""  # instead of the last digest of a topic that speaks more often than once a minute
_MOST_TOPICS = 500_000  # whose last message is remembered


@dataclass(frozen=True)
class MqttSource:
    name: str
    url: str = field(repr=False)
    topic: str
    by: str | None = None
    asset: str | None = None
    client_id: str | None = None  # None makes one up, which is kept in the store
    silent_after: float | None = None
    type: str = field(default="mqtt", init=False)

    def __post_init__(self) -> None:
        Address.parse(self.url)
        Topics(self.topic)
        check_naming(self.by, self.asset, "topic" if "{asset}" in self.topic else None)
        if "{sensor}" in self.topic and "{asset}" not in self.topic and self.asset is None:
            raise InputError(
                "The topic names a sensor, but no asset.",
                "Mark the asset's place in {topic}, or give {asset} its name.",
            )

    def run(self, inlet: Inlet, stop: Event) -> None:
        cursor, topics = inlet.read_cursor(), Topics(self.topic)
        own_id = cursor.get("client") or _make_client_id()
        if "client" not in cursor:
            inlet.deliver({}, {"client": own_id})
        reader = _Reader(self, topics, inlet, cursor)
        with connect(Address.parse(self.url), self.client_id or own_id, keeps_session=True) as link:
            if cursor.get("filter") not in (None, topics.filter):
                link.unsubscribe(cursor["filter"])
            link.subscribe(topics.filter)
            while not stop.is_set():
                if arrivals := link.gather(_LOOK_SECONDS):
                    inlet.report_up()
                    reader.deliver(arrivals)
                    link.acknowledge(arrivals)
                if (qos := link.take_grant(waits=False)) is not None:
                    inlet.deliver({}, {"filter": topics.filter})
                    inlet.report_up()
                if qos == 0:
                    fact = f"The broker of {self.name} grants only QoS 0, so messages can be lost."
                    inlet.warn(None, Note(fact, "Let it use QoS 1."))

    def check(self, job: Job) -> str:
        address, topics = Address.parse(self.url), Topics(self.topic).filter
        with connect(address, _make_client_id(), keeps_session=False) as link:
            link.subscribe(topics)
            qos = link.take_grant(waits=True)
        version = "5" if link.is_modern else "3.1.1"
        return f"{address} grants {shown(topics)}, with MQTT {version} and QoS {qos}"


class Topics:
    """A filter with placeholders. One that stands twice gives a name of two parts.

    >>> topics = Topics("plant/{asset}/pump-{asset}/{sensor}")
    >>> topics.filter, topics.match("plant/east/pump-1/flow")
    ('plant/+/+/+', {'asset': 'east/1', 'sensor': 'flow'})
    """

    def __init__(self, template: str) -> None:
        levels = template.split("/")
        bare = [_PLACEHOLDER.sub("", level) for level in levels]
        is_misplaced = any(re.search("[+#]", level) and len(level) > 1 for level in levels)
        if not template or is_misplaced or "#" in levels[:-1] or re.search("[{}\0]", "".join(bare)):
            raise InputError(
                f"{shown(template)} is no filter of topics.",
                "In {topic}, + and a last # each fill a level, and braces hold only the word asset "
                "or sensor.",
            )
        self.filter = "/".join("+" if _PLACEHOLDER.search(level) else level for level in levels)
        shared = _SHARED.match(template)
        parts = _PLACEHOLDER.split(template[shared.end() if shared else 0 :])
        self._roles = parts[1::2]
        pattern = "([^/]*)".join(map(re.escape, parts[::2])).replace(r"\+", "[^/]*")
        self._pattern = re.compile(re.sub(r"(/?)\\#$", r"(?:\1.*)?", pattern), re.DOTALL)

    def match(self, topic: str) -> dict[str, str] | None:
        if not (match := self._pattern.fullmatch(topic)):
            return None
        names: dict[str, str] = {}
        for role, name in zip(self._roles, match.groups(), strict=True):
            names[role] = f"{names[role]}/{name}" if role in names else name
        return names


class _Reader:
    """Delivers each message once, though a broker sends some again."""

    def __init__(
        self, source: MqttSource, topics: Topics, inlet: Inlet, cursor: dict[str, Any]
    ) -> None:
        self._source, self._topics, self._delivery = source, topics, Delivery(inlet)
        self._ledger = Ledger(cursor, WINDOW)  # the broker may have missed their acknowledgements
        self._last_digests = {key: each for key, each in cursor.items() if key.startswith("topic ")}
        self._last_heard: dict[str, int] = {}
        self._last_time = 0

    def deliver(self, arrivals: Sequence[Arrival]) -> None:
        entries: list[tuple[int, str]] = []
        changes: dict[str, str] = {}
        for message, time in arrivals:
            names = self._topics.match(message.topic)
            if names is None or not message.payload:  # an empty one clears what is retained
                continue
            key = f"topic {message.topic}"
            digest = digest_of(message.topic.encode() + b"\0" + message.payload)
            numbered = f"{message.mid}:{digest}"
            if message.dup and numbered in self._ledger:
                continue
            if message.retain and self._last_digests.get(key) in (digest, _BUSY):
                continue
            if message.qos:
                entries.append((time, numbered))
            changes |= self._remember(key, digest, time)
            self._read(message, names, self._stamp(time))
        self._delivery.send(changes | self._ledger.add(entries))

    def _remember(self, key: str, digest: str, time: int) -> dict[str, str]:
        """A broker sends a topic's retained message again at each subscription."""
        if key not in self._last_digests and len(self._last_digests) >= _MOST_TOPICS:
            return {}
        last = _BUSY if time - self._last_heard.get(key, 0) < MINUTE else digest
        self._last_heard[key] = time
        if self._last_digests.get(key) == last:
            return {}
        self._last_digests[key] = last
        return {key: last}

    def _stamp(self, time: int) -> Stamp:
        """No two are the same, or a repeated value would be taken for a repeated message."""
        self._last_time = time = max(time - time % _MICROSECOND, self._last_time + _MICROSECOND)
        offset = datetime.fromtimestamp(time / 1e9, UTC).astimezone().utcoffset()
        return Stamp(time, int(offset.total_seconds()) if offset else 0)

    def _read(self, message: MQTTMessage, names: dict[str, str], now: Stamp) -> None:
        asset, sensor = self._source.asset, names.get("sensor")
        try:
            if "asset" in names:
                asset = check_name(names["asset"], "an asset")
            payload = _parse(bytes(message.payload), may_be_word=sensor is not None)
        except InputError as error:
            self._reject(asset, message, error)
            return
        for row in payload:
            owner = asset
            try:
                if owner is None:
                    owner = take_asset(row if isinstance(row, dict) else {}, self._source.by)
                maker = self._delivery.maker_of(owner)
                if sensor is None:
                    self._delivery.add(owner, maker.convert_row(row, now))
                else:
                    self._delivery.add(owner, maker.convert_reading(sensor, row, now))
            except InputError as error:
                self._reject(owner, message, error)

    def _reject(self, asset: str | None, message: MQTTMessage, error: InputError) -> None:
        fact = f"A message on {shown(message.topic)}: {error.note.fact}"
        self._delivery.reject(asset, Note(fact, error.note.advice))


def _parse(payload: bytes, *, may_be_word: bool) -> list[Any]:
    """Its rows or readings."""
    try:
        content = parse_json(payload)
    except InputError:
        if (
            not may_be_word
            or len(payload) > limits.MAX_CELL_LENGTH
            or payload.lstrip()[:1] in b"[{"
        ):
            raise
        try:
            return [payload.decode().strip()]
        except UnicodeDecodeError:
            raise InputError("It is no text.", "Send a number, a word or JSON.") from None
    if not isinstance(content, list):
        return [content]
    check_size(len(content), limits.MAX_ROWS, "rows")
    if not all(isinstance(row, dict) for row in content):
        raise InputError("Its list holds more than objects.", "Send an object for each row.")
    return content


def _make_client_id() -> str:
    return f"akpca{secrets.token_hex(8)}"  # every broker takes up to 23 letters and digits

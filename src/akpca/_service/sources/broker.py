"""A connection to an MQTT broker, which hands its messages over in batches."""

import socket
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from threading import Condition
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from akpca._base.notes import InputError
from akpca._service.sources import SourceError

# Messages that may be on their way, unacknowledged. Twice this must be under 65,535, after which
# a broker uses their numbers again. In MQTT 3.1.1 the broker chooses, and Mosquitto takes 20.
WINDOW = 20_000
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_SESSION_SECONDS = 30 * 86_400  # for which the broker keeps messages while we are away
_KEEPALIVE, _TIMEOUT = 30, 10.0  # seconds
_PAUSE, _LONGEST_GATHERING = 0.004, 0.2  # seconds. Either ends a batch.
_MOST_WAITING_BYTES = 2**25  # past which the socket is not read: QoS 0 knows no window
_MESSAGE_BYTES = 1000  # that Python needs, beside the payload
_UNSUPPORTED_VERSION = 132


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    is_encrypted: bool
    user: str | None
    password: str | None = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Address":
        """The error does not quote it."""
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
            has_surplus = parts.path.strip("/") or parts.query or parts.fragment
            if parts.scheme in _PORTS and parts.hostname and not has_surplus:
                user, password = (
                    each and unquote(each) for each in (parts.username, parts.password)
                )
                return cls(parts.hostname, port, parts.scheme == "mqtts", user, password)
        except (ValueError, KeyError):
            pass
        raise InputError(
            "This is no address of a broker.",
            "Write {url} as mqtt://host:1883 or mqtts://user:password@host:8883. In a password, "
            "write / as %2F, # as %23 and ? as %3F.",
        )

    def __str__(self) -> str:
        return f"the broker at {self.host}:{self.port}"


class Arrival(NamedTuple):
    message: MQTTMessage
    time: int  # nanoseconds since 1970


class _OldBrokerError(SourceError):
    """It may know only an earlier version of MQTT."""


@contextmanager
def connect(address: Address, client_id: str, *, keeps_session: bool) -> Iterator["Link"]:
    try:
        link = Link(address, client_id, keeps_session, MQTTProtocolVersion.MQTTv5)
    except _OldBrokerError:
        link = Link(address, client_id, keeps_session, MQTTProtocolVersion.MQTTv311)
    with closing(link):
        yield link


class Link:
    """It does not connect again: a message can be acknowledged only where it came."""

    def __init__(
        self, address: Address, client_id: str, keeps_session: bool, version: MQTTProtocolVersion
    ) -> None:
        self._address, self._changed = address, Condition()
        self._waiting: deque[Arrival] = deque()
        self._n_bytes, self._is_closed = 0, False
        self._replies: deque[ReasonCode] = deque()
        self.is_modern = version == MQTTProtocolVersion.MQTTv5
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if self.is_modern else not keeps_session,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect = lambda _, __, flags, reason, properties: self._hear(reason)
        client.on_subscribe = lambda _, __, number, reasons, properties: self._hear(reasons[0])
        client.on_disconnect = lambda *_: self._mark_closed()
        client.on_message = lambda _, __, message: self._keep(message)
        client.on_socket_open = _send_at_once
        try:
            self._open(keeps_session)
        except BaseException:
            self.close()
            raise

    def subscribe(self, topics: str) -> None:
        """The reply comes behind the messages that the broker has kept, which may be many."""
        self._client.subscribe(topics, qos=1)

    def take_grant(self, *, waits: bool) -> int | None:
        """The subscription's QoS, once, when the reply has come."""
        if not (waits or self._replies):
            return None
        reply = self._await_reply()
        if reply is None or reply.is_failure:
            raise SourceError(
                f"The subscription was refused by {self._address} ({reply or 'it hung up'}). "
                "Let this user read the topic."
            )
        return reply.value

    def unsubscribe(self, topics: str) -> None:
        self._client.unsubscribe(topics)

    def gather(self, timeout: float) -> list[Arrival]:
        """The messages up to the next pause, or none if none comes in time."""
        with self._changed:
            self._changed.wait_for(
                lambda: self._waiting or self._replies or self._is_closed, timeout
            )
        count, deadline = 0, time.monotonic() + _LONGEST_GATHERING
        while len(self._waiting) > count and time.monotonic() < deadline:
            count = len(self._waiting)
            time.sleep(_PAUSE)
        with self._changed:
            if self._is_closed and not self._waiting:
                raise SourceError(
                    f"The connection to {self._address} was lost. Check that it runs, and that no "
                    "other program uses the same client_id."
                )
            arrivals, self._waiting, self._n_bytes = list(self._waiting), deque(), 0
            self._changed.notify_all()
        return arrivals

    def acknowledge(self, arrivals: Sequence[Arrival]) -> None:
        for message, _ in arrivals:
            self._client.ack(message.mid, message.qos)

    def close(self) -> None:
        self._mark_closed()
        self._client.disconnect()  # after the acknowledgements that are still to be sent
        self._client.loop_stop()

    def _open(self, keeps_session: bool) -> None:
        client, address = self._client, self._address
        client.connect_timeout = _TIMEOUT
        if address.user:
            client.username_pw_set(address.user, address.password)
        if address.is_encrypted:
            client.tls_set()
        wishes: dict[str, Any] = {}
        if self.is_modern:
            properties = Properties(PacketTypes.CONNECT)
            properties.ReceiveMaximum = WINDOW
            properties.SessionExpiryInterval = _SESSION_SECONDS if keeps_session else 0
            wishes = {"clean_start": not keeps_session, "properties": properties}
        try:
            client.connect(address.host, address.port, _KEEPALIVE, **wishes)
        except (OSError, ValueError) as error:
            remedy = "Check its address, and that it runs."
            if address.is_encrypted:
                remedy += " For a certificate of your own authority, set SSL_CERT_FILE."
            raise SourceError(f"Cannot connect to {address} ({error}). {remedy}") from None
        client.loop_start()
        reply = self._await_reply()
        if reply is None or reply.value == _UNSUPPORTED_VERSION:
            raise _OldBrokerError(
                f"The connection was closed by {address}. Check its port, and whether it needs "
                "mqtts://."
            )
        if reply.is_failure:
            raise SourceError(
                f"The connection was refused by {address} ({reply}). Check the user and password."
            )

    def _await_reply(self) -> ReasonCode | None:
        """None if the broker hangs up instead."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._replies or self._is_closed, _TIMEOUT):
                raise SourceError(f"No answer came from {self._address}. Check its address.")
            return self._replies.popleft() if self._replies else None

    def _hear(self, reply: ReasonCode) -> None:
        with self._changed:
            self._replies.append(reply)
            self._changed.notify_all()

    def _mark_closed(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _keep(self, message: MQTTMessage) -> None:
        arrival = Arrival(message, time.time_ns())
        with self._changed:
            self._changed.wait_for(lambda: self._n_bytes < _MOST_WAITING_BYTES or self._is_closed)
            self._waiting.append(arrival)
            self._n_bytes += len(message.payload) + _MESSAGE_BYTES
            if len(self._waiting) == 1:
                self._changed.notify_all()


def _send_at_once(client: Client, _: Any, connection: Any) -> None:
    """Or a small window stands still while the system gathers acknowledgements."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

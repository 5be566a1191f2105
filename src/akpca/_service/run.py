"""From settings to a service that listens, until it is told to stop."""

import signal
import socket
import time
from collections.abc import Callable
from urllib.parse import urlencode

import uvicorn

from akpca._base.notes import InputError
from akpca._pipeline.notices import Listener
from akpca._service.settings import Settings
from akpca._service.site import Site, open_site
from akpca._service.web.app import make_app
from akpca._service.web.guard import read_token

_CATCHING_UP_SECONDS = 3  # after a crash, a small site has replayed its journal before it answers
_SMALL_SITE = 50  # assets. More could not catch up in that time.
_CLOSING_SECONDS = 5  # that open requests get
_ANY_HOST = "0.0.0.0", "::"


def serve(settings: Settings, listener: Listener, announce: Callable[[str], None]) -> None:
    """`announce` gets the link that signs a browser in."""
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _listen(settings) as listening:
        address = settings.url or _address_of(settings.host, listening.getsockname()[1])
        with open_site(settings, listener, address) as site:
            token = read_token(settings.data)
            config = uvicorn.Config(
                make_app(site, token),
                log_level="error",
                lifespan="off",
                ws="none",
                access_log=False,  # it would hold the link's token
                server_header=False,
                timeout_graceful_shutdown=_CLOSING_SECONDS,
            )
            server = uvicorn.Server(config)
            for number in signal.SIGINT, signal.SIGTERM:  # uvicorn passes them on when it has ended
                signal.signal(number, server.handle_exit)
            _catch_up(site)
            announce(f"{address.rstrip('/')}/?{urlencode({'token': token})}")
            server.run([listening])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}.",
            "Stop what uses that port, or give {listen} another address.",
        ) from None


def _address_of(host: str, port: int) -> str:
    host = socket.gethostname() if host in _ANY_HOST else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _catch_up(site: Site) -> None:
    behind = [(each, each.arrivals.seq) for each in site.roll if each.gist and each.is_behind]
    if len(behind) > _SMALL_SITE:
        return
    deadline = time.monotonic() + _CATCHING_UP_SECONDS
    while time.monotonic() < deadline and any(
        each.gist and each.gist.seq < seq and not each.failure for each, seq in behind
    ):
        time.sleep(0.02)

"""Receivers, brokers and scrapers for the tests, each on loopback."""

import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.request import ProxyHandler, build_opener

import pytest
from aiosmtpd.controller import Controller

MANUAL = Path(__file__).parents[1] / "docs/operations.md"


def documented(language):
    """The manual's one block of code in this language."""
    _, block = MANUAL.read_text(encoding="utf-8").split(f"```{language}\n")
    return block.partition("```")[0]


def program(name):
    path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(attempt):
    for _ in range(3000):
        with suppress(OSError):
            if result := attempt():
                return result
        time.sleep(0.03)
    pytest.fail("it never came")


def fetch(port, path="/metrics"):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=5) as reply:
        return reply.read().decode()


@contextmanager
def running(*command, **streams):
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, **streams) as process:
        try:
            yield process
        finally:
            process.kill()


class Request(NamedTuple):
    path: str
    headers: dict
    json: dict


@contextmanager
def webhook(port, answer=lambda request: 200):
    """Yield the requests that it took. `answer` gives a status, or None to hang up without one."""
    taken = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            request = Request(self.path, dict(self.headers), json.loads(body))
            status = answer(request)
            if status is None:
                return
            if status < 300:
                taken.append(request)
            with suppress(OSError):  # the sender has stopped waiting
                self.send_response(status)
                self.end_headers()
                self.wfile.write(b'{"requestId": "1"}')

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield taken
        finally:
            server.shutdown()


def titles(requests):
    return [request.json["title"] for request in requests]


@contextmanager
def mail_server(port, full_mailboxes=()):
    """Yield the envelopes that it took."""
    taken = []

    class Handler:
        async def handle_RCPT(self, server, session, envelope, address, options):
            if address in full_mailboxes:
                return "452 The mailbox is full"
            envelope.rcpt_tos.append(address)
            return "250 OK"

        async def handle_DATA(self, server, session, envelope):
            taken.append(envelope)
            return "250 OK"

    server = Controller(Handler(), hostname="127.0.0.1", port=port)
    server.start()
    try:
        yield taken
    finally:
        server.stop()

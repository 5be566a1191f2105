"""The real `akpca serve`, in a folder of its own and on loopback."""

import os
import signal
import subprocess
import sys
import time
from urllib.parse import quote

import httpx
import pytest

from tests.processes import ForkedCommand
from tests.receivers import free_port

PATIENCE = 180  # seconds, on a machine that is busy


def path_of(asset, *parts):
    return "/".join(["/api/assets", quote(asset, safe=""), *map(str, parts)])


class Running:
    def __init__(self, folder, toml="", is_afresh=False):
        """One that starts afresh takes seconds, and its workers are its own descendants."""
        self.is_afresh = is_afresh
        self.folder, self.port, self._process = folder, free_port(), None
        self.url, self.environment = f"http://127.0.0.1:{self.port}", {}
        self.client = httpx.Client(base_url=self.url, trust_env=False, timeout=PATIENCE)
        self.configure(toml)

    def configure(self, toml):
        top = f'data = "data"\nlisten = "127.0.0.1:{self.port}"\n'
        (self.folder / "site.toml").write_text(top + toml, encoding="utf-8")

    def start(self):
        environment = os.environ | {"no_proxy": "127.0.0.1"} | self.environment
        arguments = ["serve", str(self.folder / "site.toml")]
        with (self.folder / "log").open("a") as log:
            if self.is_afresh:
                command = [sys.executable, "-m", "akpca", *arguments]
                streams = {"stdout": subprocess.PIPE, "stderr": log, "text": True}
                self._process = subprocess.Popen(command, env=environment, **streams)
            else:
                self._process = ForkedCommand(arguments, None, log.fileno(), environment)
        line = self._process.stdout.readline()
        assert "token=" in line, self.log
        self.token = line.split("token=")[1].split()[0]
        self.client.headers["Authorization"] = f"Bearer {self.token}"
        return self

    @property
    def pid(self):
        return self._process.pid

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def kill(self):
        if self._process:
            self._process.kill()
            self._wait()

    def stop(self):
        self._process.send_signal(signal.SIGTERM)
        assert self._wait() == 0, self.log

    def _wait(self):
        self._process.stdout.close()
        return self._process.wait(PATIENCE)

    def get(self, path, **query):
        return self.client.get(path, params=query).raise_for_status().json()

    def post(self, asset, rows):
        return self.answer(asset, "rows", body=rows)

    def answer(self, asset, *parts, body=None):
        reply = self.client.post(path_of(asset, *parts), json=body)
        assert reply.is_success, reply.text
        return reply.json()

    def feed(self, asset, rows):
        """Post the rows, and wait until a trained monitor has had them."""
        self.post(asset, rows)
        return self.settled(asset)

    def settled(self, name):
        def is_settled():
            asset = self.asset(name)
            assert asset["status"] != "failed", asset["words"]
            return asset["status"] != "training" and not asset["waiting"] and asset

        return self.wait_for(is_settled)

    def asset(self, name):
        return next((each for each in self.get("/api/assets") if each["name"] == name), None)

    def events(self, name):
        return self.get("/api/events", asset=name, limit=1000)

    def wait_for(self, attempt):
        deadline = time.monotonic() + PATIENCE
        while not (result := attempt()):
            if time.monotonic() > deadline:
                pytest.fail(f"It never came. The log:\n{self.log}")
            time.sleep(0.05)
        return result

"""A real Mosquitto and a real PostgreSQL, on loopback and with a password."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.receivers import eventually, free_port, program

USER, PASSWORD = "plant", "hush/7@lullaby"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"


class Server:
    _process = None

    def _launch(self, *command, **how):
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **how)

    def _end(self, number):
        if self._process.poll() is None:
            self._process.send_signal(number)
        self._process.wait()

    def restart(self):
        self.stop()
        self.start()


class Mosquitto(Server):
    """With the settings that the manual asks for."""

    def __init__(self, folder, settings=""):
        self.port, self._settings = free_port(), folder / "mosquitto.conf"
        self.url = f"mqtt://{LOGIN}@127.0.0.1:{self.port}"
        users = folder / "users"
        subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, USER, PASSWORD], check=True)
        self._settings.write_text(
            "user root\n" * (os.getuid() == 0)
            + f"persistence true\npersistence_location {folder}/\nmax_queued_messages 1000000\n"
            + f"password_file {users}\nlistener {self.port} 127.0.0.1\n{settings}"
        )

    def start(self):
        self._launch(program("mosquitto"), "-c", self._settings)
        eventually(lambda: socket.create_connection(("127.0.0.1", self.port))).close()
        return self

    def stop(self):
        self._end(signal.SIGTERM)

    def publish(self, messages, qos=1, retain=False):
        """Each is a topic and a payload. It returns once the broker has them all."""
        client = Client(CallbackAPIVersion.VERSION2)
        client.username_pw_set(USER, PASSWORD)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        for topic, payload in messages:
            sent = client.publish(topic, payload, qos, retain)
            if sent.mid % 20 == 0:  # paho slows down with the length of its queue
                sent.wait_for_publish()
        sent.wait_for_publish()
        client.disconnect()
        client.loop_stop()


class PostgreSQL(Server):
    def __init__(self, folder):
        self.port, self._data = free_port(), folder / "data"
        self.url = f"postgresql://{LOGIN}@127.0.0.1:{self.port}/postgres"
        self._how = {"cwd": folder}
        if os.getuid() == 0:  # as whom it refuses to run
            self._how["user"] = "nobody"
            shutil.chown(folder, "nobody")
        (folder / "password").write_text(PASSWORD)
        login = "-U", USER, "--pwfile", folder / "password", "--auth", "scram-sha-256"
        command = self._program("initdb"), "--no-sync", "--no-locale", "-E", "UTF8", *login
        subprocess.run([*command, self._data], check=True, capture_output=True, **self._how)

    @staticmethod
    def _program(name):
        """Debian keeps them off the path."""
        return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or program(name)

    def start(self):
        place = "-D", self._data, "-h", "127.0.0.1", "-p", str(self.port), "-k", ""
        self._launch(self._program("postgres"), *place, "-F", **self._how)
        eventually(self._answers)
        return self

    def stop(self):
        self._end(signal.SIGINT)

    def execute(self, statement, rows=None):
        with psycopg.connect(self.url) as connection, connection.cursor() as cursor:
            if rows is not None:
                return cursor.executemany(statement, rows)
            return cursor.execute(statement).description and cursor.fetchall()

    def _answers(self):
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False


@contextmanager
def serving(kind, *settings):
    """Not in pytest's folder, which only its owner can enter."""
    with tempfile.TemporaryDirectory() as folder:
        server = kind(Path(folder), *settings).start()
        try:
            yield server
        finally:
            server.stop()

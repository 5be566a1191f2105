"""One asset's run, as a worker does it. All goes in and out as bytes: it may be far away."""

import hashlib
import io
import multiprocessing
import os
import re
import signal
import threading
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from akpca._cli.request import Request
from akpca._cli.sinks import Sinks
from akpca._cli.terminal import plain_warnings
from akpca._cli.watching import Outcome, watch
from akpca._tables import AssetPart

_PLAIN_NAME = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,39}")
_ONE_AT_A_TIME = threading.Lock()  # warnings and standard error belong to the whole process


class File(NamedTuple):
    name: str  # for messages
    content: bytes


class Task(NamedTuple):
    request: Request
    tables: list[AssetPart]
    training: AssetPart | None
    incidents: File | None
    state: File | None  # empty for a new asset


class Result(NamedTuple):
    messages: list[str]
    error: str | None = None
    outcome: Outcome | None = None
    table: bytes = b""
    state: bytes = b""


def state_of(asset: str, folder: Path) -> Path:
    """A name is data: it is the file's name only if that is safe, and distinct, on every system."""
    if _PLAIN_NAME.fullmatch(asset):
        return folder / f"{asset}.npz"
    digest = hashlib.sha256(asset.encode(errors="replace")).hexdigest()[:12]
    return folder / f"{re.sub('[^A-Za-z0-9]+', '_', asset)[:40]}~{digest}.npz"


def run_task(task: Task) -> Result:
    with _ONE_AT_A_TIME, TemporaryDirectory() as folder:
        names: dict[str, str] = {}

        def placed(file: File) -> Path:
            path = Path(folder, f"{len(names)}.file")
            names[str(path)] = file.name
            if file.content:
                path.write_bytes(file.content)
            return path

        def renamed(text: str) -> str:
            return re.sub(
                "|".join(map(re.escape, names)) or "(?!)", lambda match: names[match[0]], text
            )

        state, output = task.state and placed(task.state), Path(folder, "results")
        request = replace(
            task.request,
            sources=task.tables,
            train_file=task.training,
            truth=str(placed(task.incidents)) if task.incidents else task.request.truth,
            state=state,
            output=output,
        )
        with redirect_stderr(io.StringIO()) as said, plain_warnings():
            try:
                outcome = watch(request, Sinks())
            except Exception as error:  # whatever it is, the other assets go on
                return Result(
                    renamed(said.getvalue()).splitlines(), renamed(str(error) or repr(error))
                )
        messages = renamed(said.getvalue()).splitlines()
        return Result(
            messages, None, outcome, output.read_bytes(), state.read_bytes() if state else b""
        )


def start_worker() -> None:
    """A worker leaves Ctrl-C to its parent, and does not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()

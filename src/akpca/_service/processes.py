"""Starting processes and threads. It imports little, so that the workers' imports start first."""

import multiprocessing
import os
import threading
import traceback
from collections.abc import Callable
from typing import Any

_WORKER = "akpca._service.scoring.worker"


def worker_context() -> Any:
    """Workers are forked from a process that has made the imports, whose memory they share."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([_WORKER])
    forkserver.ensure_running()
    return context


def vital_thread(loop: Callable[[], None]) -> threading.Thread:
    """If it fails, the service ends. A restart loses nothing, but without it the site is blind."""

    def run() -> None:
        try:
            loop()
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    return threading.Thread(target=run, daemon=True)

"""How worker processes are started. It imports little, so that their imports can start first."""

import multiprocessing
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

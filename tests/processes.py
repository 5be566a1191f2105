"""Processes that start at once. A new interpreter spends seconds on importing the libraries."""

import multiprocessing
import multiprocessing.forkserver
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import dask
from distributed import LocalCluster

from akpca._cli import main

PRELOADED = [
    "akpca._cli",
    "akpca._pipeline.run",
    "akpca._service.run",
    "akpca._service.settings_file",
    "distributed",
    "pandas",
    "pytest",
]


def warm_context():
    """Its processes are forked from a server that has made the imports and done nothing else."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    multiprocessing.forkserver.ensure_running()  # now, before a library sets a list of its own
    return context


@contextmanager
def local_cluster(n_workers, **options):
    warm_context()
    options |= {"host": "127.0.0.1", "dashboard_address": None}
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(n_workers=n_workers, **options) as cluster,
    ):
        yield cluster


def run_command(arguments, environment, pipes):
    os.environ.clear()
    os.environ.update(environment)
    time.tzset()
    # Its own workers come from the same server.
    multiprocessing.forkserver.ensure_running = lambda: None
    multiprocessing.forkserver._forkserver.ensure_running = lambda: None
    for descriptor, pipe in enumerate(pipes):
        os.dup2(pipe.fileno(), descriptor)
        pipe.close()
    sys.stdin = open_text(0, "r")
    sys.argv = ["akpca", *arguments]
    main()


def open_text(descriptor, mode):
    return os.fdopen(descriptor, mode, buffering=1, encoding="utf-8")


class ForkedCommand:
    """The `akpca` command with a pipe for each standard stream, used like a `subprocess.Popen`."""

    def __init__(self, arguments, stdout=None, stderr=None, environment=os.environ):
        """`stdout` and `stderr` are descriptors to write to in place of the pipes."""
        context = warm_context()
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = (
            context.Pipe(duplex=False) for _ in range(3)
        )
        if stdout is not None:
            their_out = Connection(os.dup(stdout))
        if stderr is not None:
            their_err = Connection(os.dup(stderr))
        theirs = their_in, their_out, their_err
        self._process = context.Process(
            target=run_command, args=(arguments, dict(environment), theirs)
        )
        self._process.start()
        self.stdin = open_text(os.dup(our_in.fileno()), "w")
        self.stdout = open_text(os.dup(our_out.fileno()), "r")
        self.stderr = open_text(os.dup(our_err.fileno()), "r")
        for pipe in *theirs, our_in, our_out, our_err:
            pipe.close()

    @property
    def returncode(self):
        return self._process.exitcode

    @property
    def pid(self):
        return self._process.pid

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.returncode

    def send_signal(self, number):
        os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()

    def communicate(self, text=""):
        with ThreadPoolExecutor(2) as readers:
            out, err = readers.submit(self.stdout.read), readers.submit(self.stderr.read)
            with suppress(BrokenPipeError), self.stdin:
                self.stdin.write(text)
        self.wait()
        return out.result(), err.result()

    def close(self):
        self.kill()
        self.wait()
        for stream in self.stdin, self.stdout, self.stderr:
            with suppress(BrokenPipeError):
                stream.close()

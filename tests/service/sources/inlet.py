"""An inlet that keeps all that it is given, repeats too."""

import json
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from akpca._pipeline.job import Job
from akpca._service.store.database import StoreError
from akpca._tables import ReadOptions
from tests.receivers import eventually


class Crash(StoreError):
    pass


class KeepingInlet:
    def __init__(self, **options):
        self.job, self.cursor = Job(ReadOptions(**options)), {}
        self.rows, self.rejected, self.notes = defaultdict(list), Counter(), []
        self.n_ups, self.sizes = 0, []
        self.before = self.after = lambda: None  # each delivery of rows

    def job_of(self, asset):
        return self.job

    def read_cursor(self):
        return json.loads(json.dumps(self.cursor))

    def deliver(self, rows, cursor):
        if rows:
            self.before()
        for asset, records in rows.items():
            self.rows[asset] += records
        self.cursor = {k: each for k, each in (self.cursor | cursor).items() if each is not None}
        if rows:
            self.sizes.append(sum(map(len, rows.values())))
            self.after()

    def reject(self, asset, n_rows, reason):
        self.rejected[asset] += n_rows
        self.notes.append(reason.worded())

    def warn(self, asset, note):
        self.notes.append(note.worded())

    def report_up(self):
        self.n_ups += 1

    def values(self, asset, sensor="a"):
        return [each.cells[sensor] for each in self.rows.get(asset, ()) if sensor in each.cells]

    @contextmanager
    def running(self, source):
        """What the source raises comes out of `wait_for`, or at the end."""
        stop, n_ups = Event(), self.n_ups
        with ThreadPoolExecutor(1) as pool:
            self._run = pool.submit(source.run, self, stop)
            try:
                self.wait_for(lambda: self.n_ups > n_ups)
                yield
            finally:
                stop.set()
            self._run.result()

    def wait_for(self, attempt):
        eventually(lambda: attempt() or (self._run.done() and self._run.result()))

    def wait_for_polls(self, count=2):
        """The first may have begun before now."""
        last = self.n_ups + count
        self.wait_for(lambda: self.n_ups > last)


def crash():
    raise Crash

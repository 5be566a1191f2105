"""One monitor on one table: source, monitor, sinks."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from akpca._base.arrays import Floats
from akpca._base.time import NO_TIME, as_python
from akpca._cli import start, training
from akpca._cli.alarms import Alarms
from akpca._cli.gauges import Progress
from akpca._cli.ledger import Ledger, Notice, keep_ledger
from akpca._cli.legacy_rows import Block, Table, open_table
from akpca._cli.models import save_with
from akpca._cli.outbox import Outbox
from akpca._cli.request import Request
from akpca._cli.results import write_results
from akpca._cli.run import Run
from akpca._cli.sinks import Sinks
from akpca._cli.terminal import say
from akpca._cli.truth import Truth
from akpca._monitor import feed
from akpca._monitor.backtest import Backtest
from akpca.report import _run as reporting
from akpca.report._budget import Budget
from akpca.report._context import Context
from akpca.report._page import Chapter, chapter_of, write_report

_N_PEAKS = 120  # for an asset's sketch in the fleet's report


@dataclass(frozen=True)
class Outcome:
    n_rows: int  # monitored
    n_alarms: int
    progress: Progress  # of the whole run
    ledger: Ledger
    summary: list[str]
    peaks: list[float]  # of the index, in even stretches of the run
    chapter: Chapter | None  # of the report

    @property
    def is_alarming(self) -> bool:
        return bool(self.progress.started_kinds or self.progress.n_open)


def watch(request: Request, sinks: Sinks) -> Outcome:
    saved = request.state if request.state and request.state.exists() else None
    n_awaited = 1 if saved or request.train_file else request.train or training.DEFAULT_ROWS
    reading = request.reading
    if request.truth_column:
        reading = replace(reading, ignore=(*reading.ignore, request.truth_column))
    # With one BLAS thread, the last digit is the same on any number of cores, and in a fleet.
    with threadpool_limits(1), open_table(request.sources, reading, n_awaited=n_awaited) as table:
        say(*table.summaries)
        if request.least_length()[1] and not table.time_kind:
            raise ValueError(f"{table.name} has no time. Give --min-duration as a number of rows.")
        truth = Truth(request, table) if request.truth else None
        begun = start.resumed(request, table, saved) if saved else start.trained(request, table)
        return _Shift(request, table, sinks, begun, truth).work()


class _Shift:
    """A run's loop, from its first monitored row to its summary."""

    def __init__(
        self, request: Request, table: Table, sinks: Sinks, begun: start.Start, truth: Truth | None
    ) -> None:
        self._request, self._table, self._sinks = request, table, sinks
        self._start, self._truth, self._n_read = begun, truth, begun.n_read
        title = self._title = Path(table.name).name
        self._first_row, budget = (
            begun.monitor.n_samples_seen_,
            Budget().shared_by(request.n_assets),
        )
        self._report = (
            reporting.Run(begun.monitor, self._first_row, budget) if request.report else None
        )
        self._alarms = Alarms(begun.monitor, table, self._report)
        self._run = Run(request.state, self._save, heeds_signals=request.asset is None)
        subject = request.asset or (request.state.stem if request.state else title)
        self._outbox = Outbox(request, sinks, begun.ledger, subject)

        feed.start_emitting(begun.monitor)
        if request.min_duration is not None:
            feed.start_emitting(begun.monitor, *request.least_length())
        self._told = set(feed.open_alerts(begun.monitor))
        self._step = self._total = Progress(0, [], 0, None, None)
        self._indices = [np.zeros(0)]

    def work(self) -> Outcome:
        request, run, alarms = self._request, self._run, self._alarms
        if self._sinks.notifier:
            self._sinks.notifier.on_delivery = run.note_change
        self._tell()  # what a crash, or akpca mark, has left
        rows = self._table, self._start.blocks
        write_results(run, *rows, self._answer, alarms.columns, request.output, self._tell)
        if self._sinks.notifier:
            self._sinks.finish_sending(has_state=bool(request.state))
            run.save()

        backtest, findings = self._truth.judged() if self._truth else (None, [])
        summary = [*alarms.summary(self._told), *findings]
        if not run.is_pipe_closed:
            say(*summary)
        chapter = chapter_of(self._report, self._context(backtest)) if self._report else None
        if chapter and request.report and request.asset is None:
            write_report(request.report, self._title, chapter)
            say(f"Wrote {request.report}.")
        run.finish()
        counts, peaks = (alarms.n_rows, alarms.n_alarms), _peaks(np.concatenate(self._indices))
        return Outcome(*counts, self._total, self._ledger, summary, peaks, chapter)

    def _context(self, backtest: Backtest | None) -> Context:
        request, table = self._request, self._table
        state = request.state if request.asset is None else request.fleet_folder
        path = f"./{state}" if str(state).startswith("-") else str(state)
        asset = [] if request.asset is None else [f"--asset={request.asset}"]
        names = zip(self._start.monitor.variables_, table.variables, strict=True)
        asked = {name.casefold() for name in (request.truth_column, request.by) if name}
        return Context(
            units={name: variable.unit for name, variable in names},
            left_out={
                name: why for name, why in table.left_out.items() if name.casefold() not in asked
            },
            mark_command=shlex.join(["akpca", "mark", path, *asset]) if state else None,
            alerted=self._told,
            backtest=backtest,
        )

    @property
    def _ledger(self) -> Ledger:
        ledger = replace(self._start.ledger, position=self._start.bookmark.position)
        return self._outbox.entered_in(ledger)

    def _answer(self, block: Block) -> list[np.ndarray]:
        bookmark, is_running = self._start.bookmark, self._start.running.of(block)
        numbers = bookmark.n_passed_over + self._n_read + 1 + np.arange(block.n_rows)
        results = self._alarms.answer(block, numbers, is_running)
        bookmark.advance(block)
        self._n_read += block.n_rows
        if self._truth:
            self._truth.add(block, numbers, is_running)
        if self._request.asset is not None:
            self._indices.append(results[:, self._alarms.columns.index("index")])
        self._step = Progress(
            block.n_rows, [], 0, feed.latest_index(self._start.monitor), _stamp(block, self._table)
        )
        return [results]

    def _tell(self) -> None:
        notices = [
            Notice("ended" if each.was_alerted else "started", each.row, each.event)
            for each in feed.take_transitions(self._start.monitor)
            if each.step == "alerted" or each.was_alerted
        ]
        if self._outbox.send(notices, self._run.save):
            self._run.note_change()
        self._count([notice for notice in notices if notice.state == "started"])

    def _count(self, started: Sequence[Notice]) -> None:
        self._told |= {notice.event.id for notice in started}
        if self._truth:
            self._truth.add_calls(started, self._first_row)
        kinds: list[str] = [notice.event.kind for notice in started]
        step = self._step._replace(
            started_kinds=kinds, n_open=len(feed.open_alerts(self._start.monitor))
        )
        n_rows, all_kinds = self._total.n_rows + step.n_rows, self._total.started_kinds + kinds
        self._total = step._replace(n_rows=n_rows, started_kinds=all_kinds)
        if self._sinks.gauges:
            self._sinks.gauges.update(None, step)

    def _save(self, path: Path) -> None:
        keep_ledger(self._start.monitor, self._ledger)
        save_with(self._start.monitor, self._start.naming, path)


def _stamp(block: Block, table: Table) -> datetime | None:
    if table.time_kind is None or block.times[-1] == NO_TIME:
        return None
    moment = as_python(block.times[-1], block.offsets[-1], table.time_kind)
    return moment if isinstance(moment, datetime) else None


def _peaks(indices: Floats) -> list[float]:
    parts = np.array_split(indices, np.clip(len(indices), 1, _N_PEAKS))
    return [float(np.fmax.reduce(part, initial=0.0)) for part in parts]

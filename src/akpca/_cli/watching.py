"""One monitor on one table: source, monitor, sinks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from akpca import KernelPCAMonitor
from akpca._cli import training
from akpca._cli.alarms import Alarms
from akpca._cli.bookmark import Bookmark
from akpca._cli.events_file import line_for
from akpca._cli.gauges import Progress
from akpca._cli.models import Naming, for_arrays, load_to_resume, recording, save_with
from akpca._cli.notify import MAX_UNSENT, messages_for
from akpca._cli.request import Request
from akpca._cli.results import write_results
from akpca._cli.run import Run
from akpca._cli.running import Running
from akpca._cli.sinks import Sinks
from akpca._cli.terminal import say
from akpca._cli.truth import Truth
from akpca._estimators.model import learned_by
from akpca._monitor.herald import Herald, Notice
from akpca._monitor.ledger import Ledger, Message
from akpca._tables import Block, Table, open_table
from akpca._tables.times import NO_TIME, as_python
from akpca.report import Report

_N_PEAKS = 120


@dataclass
class Outcome:
    n_rows: int  # monitored
    n_alarms: int
    progress: Progress  # of the whole run
    ledger: Ledger
    summary: list[str]
    peaks: list[float]  # of the index, in even stretches of the run

    @property
    def is_alarming(self) -> bool:
        return bool(self.progress.started_kinds or self.progress.n_open)


def watch(request: Request, sinks: Sinks) -> Outcome:
    is_resuming = bool(request.state and request.state.exists())
    n_awaited = 1 if is_resuming or request.train_file else request.train or training.DEFAULT_ROWS
    reading = request.reading
    if request.truth_column:
        reading = replace(reading, ignore=(*reading.ignore, request.truth_column))
    with open_table(request.sources, reading, n_awaited=n_awaited) as table:
        say(*table.summaries)
        session = _Session(request, table, sinks)
        blocks = session.resumed() if is_resuming else session.trained()
        return session.follow(blocks)


class _Session:
    def __init__(self, request: Request, table: Table, sinks: Sinks) -> None:
        self._request, self._table, self._sinks = request, table, sinks
        if request.least_length()[1] and not table.time_kind:
            raise ValueError(f"{table.name} has no time. Give --min-duration as a number of rows.")
        self._truth = Truth(request, table) if request.truth else None
        self._run = Run(request.state, self._save, heeds_signals=request.asset is None)
        self._ledger = Ledger(asset=request.asset)
        self._unposted: list[Message] = []
        self._indices = [np.zeros(0)]
        self._n_read = 0
        self._told: set[int] = set()
        self._step = self._total = Progress(0, [], 0, None, None)

    def resumed(self) -> Iterator[Block]:
        request, table = self._request, self._table
        assert request.state
        saved = load_to_resume(request.state, KernelPCAMonitor, request.settings)
        self._monitor, self._naming = for_arrays(saved), Naming.in_model(saved)
        if request.truth_column and request.truth_column.lower() in map(
            str.lower, saved.variables_
        ):
            raise ValueError(
                f"{request.state} monitors the column of --truth. Train anew without it."
            )
        self._naming.align(table, saved.n_features_in_, request.state)
        self._ledger, n_seen = learned_by(saved).ledger, saved.n_samples_seen_
        say(f"Resuming from {request.state}, after {n_seen:,} rows; no training needed.")
        self._prepare()
        return self._bookmark.unseen(table.blocks(gaps=True))

    def trained(self) -> Iterator[Block]:
        request, table = self._request, self._table
        if request.state:
            say(f"There is no {request.state} yet: training a new monitor, to be kept there.")
        if request.train_file:
            rows, self._naming = self._from_file(request.train_file)
            self._prepare()
            blocks = table.blocks(gaps=True)
        else:
            self._naming = Naming.of(table)
            self._prepare()
            taken = self._training(table, self._running)
            rows, blocks, self._n_read = recording(taken.rows, table), taken.rest, taken.n_read
            self._bookmark.advance(taken.read)
        self._monitor = KernelPCAMonitor(**request.settings)
        self._monitor.fit(rows, variables=self._naming.names or table.columns)
        return blocks

    def follow(self, blocks: Iterator[Block]) -> Outcome:
        request, table, run = self._request, self._table, self._run
        page = Report(self._monitor, title=Path(table.name).name) if request.report else None
        self._alarms = alarms = Alarms(self._monitor, table, page)
        self._appoint_herald()
        if notifier := self._sinks.notifier:
            notifier.on_delivery = run.note_change
            notifier.post(request.asset, self._ledger.unsent)
        self._publish()  # what a crash, or akpca mark, has left
        write_results(
            run, table, blocks, self._answer, alarms.columns, request.output, self._publish
        )
        if self._sinks.notifier:
            self._sinks.finish_sending(has_state=bool(request.state))
            run.save()

        summary = [*alarms.summary(self._told), *(self._truth.summary() if self._truth else ())]
        if not run.is_pipe_closed:
            say(*summary)
        if page and request.report:
            page.write(request.report)
            say(f"Wrote {request.report}.")
        run.finish()
        return Outcome(
            alarms.n_rows, alarms.n_alarms, self._total, self._ledger, summary, self._peaks()
        )

    @property
    def _watch(self) -> Any:
        return learned_by(self._monitor).watch

    def _prepare(self) -> None:
        """Once the table's variables are settled."""
        if self._request.running is not None:
            self._ledger = replace(self._ledger, running=self._request.running or None)
        n_labels = len(self._table.label_columns) + bool(self._request.truth_column)
        self._running = Running(self._ledger.running, self._table, n_labels)
        self._bookmark = Bookmark(self._table, self._ledger.position)

    def _training(self, table: Table, running: Running) -> training.Training:
        request, blocks = self._request, table.blocks(gaps=True)
        if request.train_periods:
            return training.from_periods(table, blocks, running.of, request.train_periods)
        if request.train_file:
            return training.whole(table, blocks, running.of)
        return training.from_top(table, blocks, running.of, request.train)

    def _from_file(self, path: Path) -> tuple[Any, Naming]:
        """The monitored table is given the same columns."""
        request = self._request
        with open_table(path, request.reading, n_awaited=training.DEFAULT_ROWS) as table:
            truth = (request.truth_column or "").casefold()
            table.select([name for name in table.columns if name.casefold() != truth])
            say(*table.summaries)
            naming = Naming.of(table)
            naming.align(self._table, len(table.columns), table.name)
            running = Running(request.running or None, table, len(table.label_columns))
            rows = recording(self._training(table, running).rows, table)
        return rows, naming if naming.names else Naming.of(self._table)

    def _appoint_herald(self) -> None:
        herald = self._watch.herald or Herald.joining(self._watch.log)
        n_rows, seconds = self._request.least_length()
        self._watch.herald = replace(herald, least_rows=n_rows, least_seconds=seconds)
        self._told = set(herald.open_ids)
        self._first_row = self._monitor.n_samples_seen_

    def _answer(self, block: Block) -> list[np.ndarray]:
        first = self._bookmark.n_passed_over + self._n_read + 1
        numbers, is_running = first + np.arange(block.n_rows), self._running.of(block)
        results = self._alarms.answer(block, numbers, is_running)
        if self._request.asset is not None:
            self._indices.append(results[:, self._alarms.columns.index("index")])
        if self._truth:
            self._truth.add(block.at(is_running), numbers[is_running])
        self._bookmark.advance(block)
        self._n_read += block.n_rows
        kind, stamp = self._table.time_kind, None
        if kind and block.times[-1] != NO_TIME:
            stamp = as_python(block.times[-1], block.offsets[-1], kind)
        stamp = stamp if isinstance(stamp, datetime) else None
        self._step = Progress(block.n_rows, [], 0, self._watch.index, stamp)
        return [results]

    def _publish(self) -> None:
        """News is in the state before it goes out, so that a crash cannot lose it."""
        request, (events, notifier, _) = self._request, self._sinks
        herald = self._watch.herald
        notices, self._watch.herald = herald.notices, replace(herald, notices=())
        lines = [line_for(notice, request.asset) for notice in notices if request.events]
        messages = messages_for(notices, self._subject) if request.is_notifying else []
        self._ledger = replace(self._ledger, unwritten=(*self._ledger.unwritten, *lines))
        if notifier is None:
            self._ledger = replace(
                self._ledger, unsent=(*self._ledger.unsent, *messages)[-MAX_UNSENT:]
            )
        else:
            self._unposted = messages
        if (lines and events) or self._unposted:
            self._run.save()
        if notifier and messages:
            notifier.post(request.asset, messages)
            self._unposted = []
        if events and self._ledger.unwritten:
            events.append(self._ledger.unwritten)
            self._ledger = replace(self._ledger, unwritten=())
            self._run.note_change()
        self._count(notices)

    def _peaks(self) -> list[float]:
        indices = np.concatenate(self._indices)
        parts = np.array_split(indices, max(min(len(indices), _N_PEAKS), 1))
        return [float(np.fmax.reduce(part, initial=0.0)) for part in parts]

    def _count(self, notices: tuple[Notice, ...]) -> None:
        started = [notice for notice in notices if notice.state == "started"]
        self._told |= {notice.event.id for notice in started}
        if self._truth:
            self._truth.add_calls(started, self._first_row)
        kinds: list[str] = [notice.event.kind for notice in started]
        step = self._step._replace(started_kinds=kinds, n_open=len(self._watch.herald.open_ids))
        n_rows, all_kinds = self._total.n_rows + step.n_rows, self._total.started_kinds + kinds
        self._total = step._replace(n_rows=n_rows, started_kinds=all_kinds)
        if self._sinks.gauges:
            self._sinks.gauges.update(None, step)

    @property
    def _subject(self) -> str:
        request = self._request
        return request.asset or (
            request.state.stem if request.state else Path(self._table.name).name
        )

    def _save(self, path: Path) -> None:
        notifier, unsent = self._sinks.notifier, self._ledger.unsent
        if notifier:
            unsent = (*notifier.unsent(self._request.asset), *self._unposted)
        ledger = replace(self._ledger, position=self._bookmark.position, unsent=unsent)
        learned_by(self._monitor).ledger = ledger
        save_with(self._monitor, self._naming, path)

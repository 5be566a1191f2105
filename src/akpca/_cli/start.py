"""The monitor that a run starts with: the saved one, or one that is trained now."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from akpca import KernelPCAMonitor
from akpca._cli import training
from akpca._cli.bookmark import Bookmark
from akpca._cli.ledger import Ledger, ledger_of
from akpca._cli.legacy_rows import Block, Table, open_table
from akpca._cli.models import for_arrays, load_to_resume, naming_of, recording
from akpca._cli.naming import Naming
from akpca._cli.request import Request
from akpca._cli.running import Running
from akpca._cli.terminal import say
from akpca._monitor.feed import train


@dataclass(frozen=True)
class Start:
    monitor: KernelPCAMonitor
    naming: Naming
    ledger: Ledger
    running: Running
    bookmark: Bookmark
    blocks: Iterator[Block]  # to be monitored
    n_read: int = 0  # of the table's rows, in training


def resumed(request: Request, table: Table, state: Path) -> Start:
    saved = load_to_resume(state, KernelPCAMonitor, request.settings)
    if any(_is_truth(name, request) for name in saved.variables_):
        raise ValueError(f"{state} monitors the column of --truth. Train anew without it.")
    naming, ledger = naming_of(saved), ledger_of(saved)
    naming.align(table.new, saved.n_features_in_)
    say(f"Resuming from {state}, after {saved.n_samples_seen_:,} rows; no training needed.")
    if request.running is not None:
        ledger = replace(ledger, running=request.running or None)
    running, bookmark = _running(request, table, ledger), Bookmark(table, ledger.position)
    blocks = bookmark.unseen(table.blocks(gaps=True))
    return Start(for_arrays(saved), naming, ledger, running, bookmark, blocks)


def trained(request: Request, table: Table) -> Start:
    if request.state:
        say(f"There is no {request.state} yet: training a new monitor, to be kept there.")
    ledger = Ledger(request.asset, request.running or None)
    if request.train_file:
        return _from_file(request, table, ledger, request.train_file)
    naming, running = Naming.of(table.new), _running(request, table, ledger)
    taken, bookmark = _training(request, table, running), Bookmark(table, None)
    bookmark.advance(taken.read)
    monitor = _fitted(request, taken.rows, table, table.columns)
    return Start(monitor, naming, ledger, running, bookmark, taken.rest, taken.n_read)


def _from_file(request: Request, table: Table, ledger: Ledger, path: Path) -> Start:
    """The monitored table is given the same columns."""
    with open_table(path, request.reading, n_awaited=training.DEFAULT_ROWS) as normal:
        normal.select([name for name in normal.columns if not _is_truth(name, request)])
        say(*normal.summaries)
        naming = Naming.of(normal.new)
        naming.align(table.new, len(normal.columns))
        running = Running(
            ledger.running, normal, len(normal.label_columns), request.reading.missing
        )
        rows = _training(request, normal, running).rows
    naming = naming if naming.names else Naming.of(table.new)
    monitor = _fitted(request, rows, normal, naming.names or table.columns)
    running, bookmark = _running(request, table, ledger), Bookmark(table, None)
    return Start(monitor, naming, ledger, running, bookmark, table.blocks(gaps=True))


def _fitted(request: Request, rows: Block, table: Table, names: list[str]) -> KernelPCAMonitor:
    monitor = KernelPCAMonitor(**request.settings)
    for note in train(monitor, recording(rows, table, names)):
        warnings.warn(note.worded(), stacklevel=1)
    return monitor


def _training(request: Request, table: Table, running: Running) -> training.Training:
    blocks = table.blocks(gaps=True)
    if request.train_periods:
        return training.from_periods(table, blocks, running.of, request.train_periods)
    if request.train_file:
        return training.whole(table, blocks, running.of)
    return training.from_top(table, blocks, running.of, request.train)


def _running(request: Request, table: Table, ledger: Ledger) -> Running:
    """Once the table's variables are settled. Its cells come after those of the truth."""
    n_labels = len(table.label_columns) + bool(request.truth_column)
    return Running(ledger.running, table, n_labels, request.reading.missing)


def _is_truth(name: str, request: Request) -> bool:
    return name.casefold() == (request.truth_column or "").casefold()

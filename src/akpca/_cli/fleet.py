"""`--by`: a monitor for each asset. Each gets the run that it would have had alone."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from akpca import load, save
from akpca._base.words import counted, shown
from akpca._cli.asset import File, Result, Task, state_of
from akpca._cli.ledger import keep_ledger, ledger_of
from akpca._cli.legacy_rows import warn
from akpca._cli.request import Request
from akpca._cli.run import Run
from akpca._cli.sinks import Sinks
from akpca._cli.terminal import progress, say
from akpca._cli.workers import Workers, open_workers
from akpca._persistence.files import replacing
from akpca._persistence.lock import locked
from akpca._tables import TableWriter, format_header, open_output, split_by_asset
from akpca._tables.read.assets import AssetPart, Split, has_column
from akpca.report._fleet import Standing, ranked, write_fleet

_AHEAD = 3  # tasks in flight for each worker, so that a slow asset idles none
_LISTED = 20


class Verdict(NamedTuple):
    n_broken: int
    is_alarming: bool


def watch_fleet(request: Request, sinks: Sinks, jobs: int | None, scheduler: str | None) -> Verdict:
    assert request.by
    folder = request.state
    if folder and folder.is_file():
        raise ValueError(f"With --by, --state is a folder, but {folder} is a file. Name another.")
    if folder and not folder.exists():
        say(f"There is no {folder} yet: training a new monitor for each asset, to be kept there.")
        folder.mkdir()
    with locked(folder and folder / "fleet"), TemporaryDirectory() as scratch:
        fleet, run = _Fleet(request, sinks, Path(scratch)), Run()
        with (
            run.ending_on_closed_pipe(),
            open_workers(len(fleet.assets), jobs, scheduler) as workers,
            open_output(request.output) as output,
            progress("Monitoring", writes_to_stdout=request.output is None) as advance,
            run.stoppable(),
        ):
            for n_done, (asset, result) in enumerate(fleet.results(workers), 1):
                with run.step():
                    fleet.take(asset, result, output)
                advance(result.outcome.n_rows if result.outcome else 0, n_done / len(fleet.assets))
        sinks.finish_sending(has_state=bool(folder))
        fleet.settle()
    standings = ranked(fleet.standings)
    if not run.is_pipe_closed:
        say(*_summary(standings))
    if request.report:
        write_fleet(request.report, Path(request.sources[0]).name, standings)
        say(f"Wrote {request.report}.")
    run.finish()
    is_alarming = any(each.is_alarming for each in standings)
    return Verdict(sum(each.error is not None for each in standings), is_alarming)


class _Fleet:
    def __init__(self, request: Request, sinks: Sinks, scratch: Path) -> None:
        assert request.by
        self._request, self._sinks, by, reading = request, sinks, request.by, request.reading
        self._tables = [
            split_by_asset(path, by, reading, warn, scratch / str(i))
            for i, path in enumerate(request.sources)
        ]
        self.assets = list(dict.fromkeys(asset for table in self._tables for asset in table.parts))
        if not self.assets:
            raise ValueError(f"{self._tables[0].name} has no row with an asset in {shown(by)}.")
        self._training: Split | None = None
        if request.train_file:
            if not has_column(request.train_file, by, reading):
                raise ValueError(f"{request.train_file} needs the column {shown(by)} too.")
            self._training = split_by_asset(
                request.train_file, by, reading, warn, scratch / "training"
            )
        # What each asset says anew. In a fleet's first run, a new asset is no news.
        self._repeated = ("Warning", "Passed over", *["There is no"] * _has_states(request.state))
        self._is_first = True
        self.standings: list[Standing] = []
        self._unsettled: list[str] = []  # assets whose states hold news that has since gone out

    def results(self, workers: Workers) -> Iterator[tuple[str, Result]]:
        """In the order of the assets. A state is locked from its reading until it is written."""
        flying: deque[tuple[str, Callable[[], Result], ExitStack]] = deque()
        waiting = deque(self.assets)
        try:
            while waiting or flying:
                while waiting and len(flying) < _AHEAD * workers.size:
                    asset, lock = waiting.popleft(), ExitStack()
                    flying.append((asset, self._started(asset, lock, workers), lock))
                asset, wait, lock = flying[0]
                yield asset, wait()
                flying.popleft()[2].close()
        except BrokenExecutor:
            raise ValueError(
                "A worker died, perhaps out of memory. Try a smaller --jobs."
            ) from None
        finally:
            for _, _, lock in flying:
                lock.close()

    def take(self, asset: str, result: Result, output: TableWriter) -> None:
        """Its state is saved before its news goes out, so that a crash cannot lose any."""
        is_first, outcome, state = not self.standings, result.outcome, self._state(asset)
        for message in result.messages[: -len(outcome.summary) if outcome else None]:
            if is_first or message.startswith(self._repeated):
                say(f"{asset}: {message}")
        if outcome is None:
            say(f"{asset}: Error: {result.error}")
            self.standings.append(Standing(asset, error=result.error))
            return
        header, *lines = result.table.splitlines(keepends=True)
        key, start = (format_header([each])[:-1] + b"," for each in (self._request.by or "", asset))
        output.send((key + header) * self._is_first + b"".join(start + line for line in lines))
        self._is_first = False
        if state:
            with replacing(state) as file:
                file.write(result.state)
        events, notifier, gauges = self._sinks
        ledger = outcome.ledger
        if events:
            events.append(ledger.unwritten)
        if notifier:
            notifier.post(asset, ledger.unsent)
        if (events and ledger.unwritten) or (notifier and ledger.unsent):
            self._unsettled.append(asset)
        if gauges:
            gauges.update(asset, outcome.progress)
        counts = len(outcome.progress.started_kinds), outcome.progress.n_open
        figures = outcome.n_rows, outcome.n_alarms, *counts, outcome.peaks, outcome.summary
        self.standings.append(Standing(asset, None, *figures, outcome.chapter))

    def settle(self) -> None:
        events, notifier, _ = self._sinks
        for asset in self._unsettled:
            if (state := self._state(asset)) is None:
                return
            with locked(state):
                monitor = load(state)
                ledger = ledger_of(monitor)
                unwritten = () if events else ledger.unwritten
                unsent = notifier.unsent(asset) if notifier else ledger.unsent
                keep_ledger(monitor, replace(ledger, unwritten=unwritten, unsent=unsent))
                save(monitor, state)

    def _state(self, asset: str) -> Path | None:
        return self._request.state and state_of(asset, self._request.state)

    def _started(self, asset: str, lock: ExitStack, workers: Workers) -> Callable[[], Result]:
        try:
            lock.enter_context(locked(self._state(asset)))
            task = self._task(asset)
        except (OSError, ValueError) as error:
            failure = Result([], str(error))
            return lambda: failure
        return workers.start(task)

    def _task(self, asset: str) -> Task:
        def part(table: Split) -> AssetPart:
            return table.parts[asset]

        def whole(path: Path | None) -> File | None:
            if path is None:
                return None
            return File(str(path), path.read_bytes() if path.exists() else b"")

        tables, state = (
            [table for table in self._tables if asset in table.parts],
            whole(self._state(asset)),
        )
        training = (
            part(self._training) if self._training and asset in self._training.parts else None
        )
        if self._training and not training and not (state and state.content):
            raise ValueError(f"{self._training.name} has no rows of this asset to train on.")
        request = replace(
            self._request,
            asset=asset,
            fleet_folder=self._request.state,
            n_assets=len(self.assets),
        )
        return Task(request, list(map(part, tables)), training, whole(request.truth_file), state)


def _has_states(folder: Path | None) -> bool:
    return folder is not None and any(folder.glob("*.npz"))


def _summary(standings: list[Standing]) -> Iterator[str]:
    n_broken = sum(each.error is not None for each in standings)
    notable = [each for each in standings if each.is_alarming or len(each.summary) > 1]
    broken = f"; {n_broken:,} could not be monitored" * bool(n_broken)
    n_alarming = sum(each.is_alarming for each in standings)
    yield f"{counted(len(standings), 'asset')}, {n_alarming:,} with announced events{broken}."
    for each in notable[:_LISTED]:
        yield f"{each.asset}: {each.summary[0]}"
        yield from each.summary[1:]
    if len(notable) > _LISTED:
        yield f"And {len(notable) - _LISTED:,} more, which --report lists."

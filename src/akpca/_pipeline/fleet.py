"""A fleet in files, which are split by asset. Each asset gets the run it would have had alone."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

from akpca._base.notes import InputError
from akpca._base.words import shown
from akpca._pipeline.account import Account
from akpca._pipeline.asset import Outcome
from akpca._pipeline.notices import Notice, Voice, explain
from akpca._pipeline.site import Site
from akpca._pipeline.sources.files import report_unusable
from akpca._pipeline.sources.identity import Given
from akpca._pipeline.stopping import Stop
from akpca._pipeline.workers import Done, Task, Workers, Workplace, count_rows, open_workers
from akpca._tables import EmptyTableError, Input, Split, has_column, split_by_asset

_AHEAD = 3  # tasks in flight for each worker, so that a slow asset idles none
_LIVE_ASSETS = 20  # that are assumed to share a report, while their number is unknown


class Roster:
    """What the assets of a run have in common."""

    def __init__(self, site: Site, scratch: Path) -> None:
        self._site, self.scratch = site, scratch
        self.n_assets = max(len(site.checkpoints), _LIVE_ASSETS) if site.job.by else 1
        self._has_spoken = False

    def voice_of(self, asset: str | None) -> Voice:
        """How the table is read and how it is trained is told of the first asset only."""
        listener, is_first, self._has_spoken = self._site.voice.listener, not self._has_spoken, True

        def listen(notice: Notice) -> None:
            if is_first or notice.level != "info":
                listener(notice)

        return Voice(listen, asset)

    def training_file_of(self, asset: str | None) -> Input | None:
        job = self._site.job
        if asset is None or job.train_file is None:
            return job.train_file
        return None if asset in self._site.checkpoints else self._training.parts.get(asset)

    @cached_property
    def _training(self) -> Split:
        job, warn = self._site.job, self._site.voice.warn
        assert job.by and job.train_file  # noqa: PT018
        if not has_column(job.train_file, job.by, job.reading):
            raise InputError(f"{job.train_file} needs the column {shown(job.by)} too.")
        return split_by_asset(job.train_file, job.by, job.reading, warn, self.scratch)


class Fleet:
    def __init__(
        self, site: Site, roster: Roster, stop: Stop, advance: Callable[[int, float], None]
    ) -> None:
        self._site, self._roster, self._stop, self._advance = site, roster, stop, advance

    def run(
        self, inputs: list[Given], rejected: Counter[str], workplace: Workplace
    ) -> dict[str | None, Outcome]:
        """Rows that belong to no asset are counted in `rejected`."""
        site, shares = self._site, self._share_out(inputs, rejected)
        self._roster.n_assets = len(shares)
        outcomes: dict[str | None, Outcome] = {}
        with open_workers(len(shares), workplace, site.voice) as workers:
            for asset, done in self._stop.cut_short(self._work(shares, workers)):
                listen = self._roster.voice_of(asset).listener
                for notice in done.notices:
                    listen(notice)
                site.take(asset, done.step)
                site.stage(asset, done.state, done.news)
                outcomes[asset] = done.outcome
                self._advance(done.step.n_rows, len(outcomes) / len(shares))
                if site.results.is_pipe_closed:
                    self._stop.is_requested = True
        return outcomes

    def _share_out(self, inputs: list[Given], rejected: Counter[str]) -> dict[str, list[Given]]:
        """Each asset's inputs. One that has none takes part if it has news to send."""
        site, job = self._site, self._site.job
        assert job.by
        holders: dict[str, list[str]] = {}
        for asset, checkpoint in site.checkpoints.items():
            for record in checkpoint.files:
                holders.setdefault(record.content, []).append(asset or "")
        shares: dict[str, list[Given]] = {}
        errors: list[InputError] = []
        for given in self._stop.cut_short(inputs):
            if given.is_done and given.record:
                parts = dict.fromkeys(holders[given.record.content], given)
            else:
                parts = self._split(given, rejected, errors)
            for asset, part in parts.items():
                shares.setdefault(asset, []).append(part)
        if errors and not shares and not site.checkpoints:
            raise errors[0]
        report_unusable(errors, job.reading, site.voice)
        for asset, checkpoint in site.checkpoints.items():
            if checkpoint.outbox.split(job)[0]:
                shares.setdefault(asset or "", [])
        return shares

    def _split(
        self, given: Given, rejected: Counter[str], errors: list[InputError]
    ) -> dict[str, Given]:
        job, path, warn = self._site.job, str(given.source), self._site.voice.warn
        assert job.by
        try:
            split = split_by_asset(
                path, job.by, job.options, warn, self._roster.scratch, job.state is not None
            )
        except InputError as error:
            if not Path(path).is_file():  # a mistyped name, or a pipe
                raise
            errors.append(error)
            return {}
        rejected.update(split.rejected)
        if not split.parts:
            kind = InputError if split.rejected else EmptyTableError
            errors.append(kind(f"{split.name} has no row with an asset in {shown(job.by)}."))
        record = given.record and given.record._replace(n_assets=len(split.parts))
        return {
            asset: given._replace(source=part, record=record) for asset, part in split.parts.items()
        }

    def _work(self, shares: dict[str, list[Given]], workers: Workers) -> Iterator[tuple[str, Done]]:
        """In the order of the assets."""
        flying: deque[tuple[str, Callable[[], Done]]] = deque()
        waiting = deque(shares)
        while waiting or flying:
            while waiting and len(flying) < _AHEAD * workers.size:
                asset = waiting.popleft()
                flying.append((asset, self._start(asset, shares[asset], workers)))
            asset, wait = flying.popleft()
            yield asset, wait()

    def _start(self, asset: str, inputs: list[Given], workers: Workers) -> Callable[[], Done]:
        site, roster = self._site, self._roster
        try:
            saved = site.read(asset)
        except (OSError, InputError) as error:
            note = explain(error)
            account = Account(reasons=Counter({note.fact: count_rows(inputs)}))
            failure = Done([Notice(asset, "error", note)], Outcome(account, error=note))
            return lambda: failure
        training_file = roster.training_file_of(asset)
        return workers.start(Task(site.job, asset, roster.n_assets, inputs, saved, training_file))

"""Following a source in this process, step by step: a lone asset, or a fleet on a pipe."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from akpca._base.batch import Batch
from akpca._base.notes import Warn
from akpca._pipeline.asset import Asset, Outcome
from akpca._pipeline.fleet import Roster
from akpca._pipeline.site import Site
from akpca._pipeline.sources import Arrival, Opened
from akpca._pipeline.sources.files import read_tables
from akpca._pipeline.sources.identity import Given
from akpca._pipeline.sources.pipe import read_fleet_pipe
from akpca._pipeline.stopping import Autosave, Stop
from akpca._tables import Table, Wanted

Advance = Callable[[int, float | None], None]  # more rows done, and the share of all so far
Source = Iterator[tuple[str | None, Sequence[Arrival]]]


class Follower:
    def __init__(self, site: Site, roster: Roster, stop: Stop, advance: Advance) -> None:
        self._site, self._roster, self._stop, self._advance = site, roster, stop, advance
        self._assets: dict[str | None, Asset] = {}
        self._unsaved: set[str | None] = set()
        self._autosave = Autosave(self._save_changes if site.is_live else None)
        self._table: Table | None = None

    def run(self, inputs: list[Given], rejected: Counter[str]) -> dict[str | None, Outcome]:
        """Rows that belong to no asset are counted in `rejected`."""
        site = self._site
        for name in site.checkpoints if site.job.by else [None]:
            self._enrol(name)
        source = self._read_fleet(inputs, rejected) if site.job.by else self._read_lone(inputs)
        with self._autosave:
            for name, arrivals in self._save_on_error(self._stop.cut_short(source)):
                with self._autosave.step():
                    self._hand_over(self._assets[name], arrivals)
                if site.results.is_pipe_closed:
                    self._stop.is_requested = True
        outcomes = {}
        for name, asset in self._assets.items():
            outcomes[name] = asset.finish(is_cut_short=self._stop.is_requested)
            site.take(name, asset.take_step())
            if asset.is_monitoring and not site.is_live:
                site.stage(name, asset.to_final_bytes(), asset.outbox)
        if site.is_live:
            site.save_now(self._assets.values())
        return outcomes

    def _read_lone(self, inputs: list[Given]) -> Source:
        asset, options = self._assets[None], self._site.job.options
        for arrival in read_tables(
            inputs, options, asset.wanted, asset.voice, can_idle=asset.is_monitoring
        ):
            yield None, [arrival]

    def _read_fleet(self, inputs: list[Given], rejected: Counter[str]) -> Source:
        job, warn = self._site.job, self._site.voice.warn

        def enrol(name: str) -> tuple[Wanted, Warn]:
            with self._autosave.step():
                asset = self._assets.get(name) or self._enrol(name)
                return asset.wanted, asset.voice.warn

        for given in inputs:
            path = str(given.source)
            yield from read_fleet_pipe(path, job.by or "", job.options, enrol, warn, rejected)

    def _enrol(self, name: str | None) -> Asset:
        site, roster = self._site, self._roster
        asset = Asset(site.job, roster.voice_of(name), roster.n_assets)
        asset.start(site.read(name), roster.training_file_of(name))
        self._assets[name] = asset
        self._pass_on(asset, has_new_state=False)
        return asset

    def _hand_over(self, asset: Asset, arrivals: Sequence[Arrival]) -> None:
        was_monitoring = asset.is_monitoring
        for arrival in arrivals:
            asset.take(arrival)
            if isinstance(arrival, Opened):
                self._table = arrival.table
            if isinstance(arrival, Batch) and self._table:
                self._advance(arrival.n_rows, self._table.fraction_read)
        self._unsaved.add(asset.name)
        self._pass_on(asset, has_new_state=asset.is_monitoring and not was_monitoring)

    def _pass_on(self, asset: Asset, *, has_new_state: bool) -> None:
        self._site.take(asset.name, asset.take_step())
        if self._site.is_live and (asset.outbox or has_new_state):
            self._site.save_now([asset])

    def _save_changes(self) -> None:
        names, self._unsaved = self._unsaved | self._site.take_unsettled(), set()
        if names:
            self._site.save_now(self._assets[name] for name in names)

    def _save_on_error(self, source: Source) -> Source:
        """The rows before bad input on a pipe cannot be read again."""
        try:
            yield from source
        except Exception:
            if self._site.is_live:
                with self._autosave.step():
                    self._save_changes()
                    self._site.wait_for_receivers()
                    self._save_changes()  # without the messages that have now arrived
            raise

"""What a site's settings file says, once it has been read and checked."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from akpca._base.time import DAY, SECOND, Length
from akpca._monitor.monitor import KernelPCAMonitor
from akpca._pipeline.job import Job
from akpca._pipeline.training import DEFAULT_ROWS
from akpca._service.sources import Source


@dataclass(frozen=True)
class AssetSettings:
    job: Job = field(default_factory=lambda: Job(train=DEFAULT_ROWS))  # all that a worker is told
    receivers: tuple[str, ...] = ()  # Apprise addresses, which are secret
    state: Path | None = None  # a saved monitor to begin from
    silent_after: float | None = None  # seconds with no rows; None goes by the usual pace

    @property
    def whole_job(self) -> Job:
        """With the defaults spelled out, or a key that is taken out of the file would live on.

        What is left unsaid of a saved monitor stays as that has it.
        """
        if self.state:
            return self.job
        return replace(
            self.job,
            model=KernelPCAMonitor().get_params() | self.job.model,
            running=self.job.running or "",
            min_duration=self.job.min_duration or Length(),
            remind=self.job.remind or Length(),
        )


@dataclass(frozen=True)
class Settings:
    data: Path
    host: str = "127.0.0.1"
    port: int = 8400  # 0 takes any that is free
    name: str = "akpca"  # of the site, for its page and its messages
    url: str | None = None  # at which people reach the page, if not where it listens
    keep: float = 30 * DAY / SECOND  # seconds for which rows are kept in full
    keep_thinned: float = 730 * DAY / SECOND
    jobs: int | None = None  # processes that score rows; None goes by the cores
    events: Path | None = None
    defaults: AssetSettings = field(default_factory=AssetSettings)
    assets: dict[str, AssetSettings] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()

    def of(self, asset: str) -> AssetSettings:
        return self.assets.get(asset, self.defaults)

"""What the service knows of each asset without asking a worker."""

import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from akpca._base.time import NO_TIME, SECOND
from akpca._monitor import tuning
from akpca._pipeline.account import Account
from akpca._pipeline.training import DEFAULT_ROWS
from akpca._service.settings import AssetSettings
from akpca._service.store.curves import Tail
from akpca._service.store.journal import Entry
from akpca._service.store.states import Gist, Profile

# An asset is silent after the longest of these, in seconds, gaps between arrivals, and steps.
_LEAST_SILENCE, _SILENT_GAPS, _SILENT_STEPS = 120.0, 3, 10
_GAP_FADING = 0.995  # at each arrival, so that one outage does not set the pace for good
_BLIND = (
    "Its rows come, but all are repeats, late or unreadable. "
    "Check the sender's clock, and the names of its sensors."
)


class Arrivals(NamedTuple):
    """The sum of an asset's entries in the journal."""

    seq: int = 0  # the last
    n_rows: int = 0
    n_new: int = 0
    n_repeated: int = 0
    n_rejected: int = 0
    earliest: int | None = None
    latest: int = NO_TIME
    source: str = ""
    last_heard: float | None = None
    longest_gap: float = 0.0
    has_gone_back: bool = False  # none of its last rows was later than `latest`
    has_chosen_stretch: bool = False  # a person has, for training

    def after(self, entry: Entry) -> "Arrivals":
        sums = self._replace(seq=entry.seq, n_rows=self.n_rows + entry.n_rows)
        if entry.kind == "retrain":
            return sums._replace(has_chosen_stretch=True)
        if entry.latest is None:
            return sums._replace(n_rejected=self.n_rejected + entry.n_rows)
        gap = entry.arrived - (self.last_heard or entry.arrived)
        return sums._replace(
            n_new=self.n_new + entry.n_new,
            n_repeated=self.n_repeated + entry.n_repeated,
            earliest=entry.earliest if self.earliest is None else self.earliest,
            latest=entry.latest if entry.n_new else self.latest,
            has_gone_back=bool(entry.n_repeated) and not entry.n_new,
            source=entry.source,
            last_heard=entry.arrived,
            longest_gap=max(gap, _GAP_FADING * self.longest_gap),
        )


@dataclass(eq=False)
class Standing:
    name: str
    settings: AssetSettings
    arrivals: Arrivals = field(default_factory=Arrivals)
    gist: Gist | None = None  # None until it is trained
    saved_gist: Gist | None = None
    profile: Profile | None = None
    tail: Tail = field(default_factory=Tail)
    told_seq: int = 0
    unsaved_since: float | None = None
    failure: str | None = None
    is_retraining: bool = False
    is_silent: bool = False
    n_unanswered: int = 0
    snoozed_until: float = 0.0
    retired_at: float | None = None
    maintenance: list[str] = field(default_factory=list)  # periods, as FROM..TO
    warnings: list[str] = field(default_factory=list)
    habits: dict[str, Any] = field(default_factory=dict)  # of its CSV requests

    @property
    def is_behind(self) -> bool:
        return self.arrivals.seq > (self.gist.seq if self.gist else 0)

    @property
    def n_waiting(self) -> int:
        return max(self.arrivals.n_rows - self.gist.n_handled, 0) if self.gist else 0

    @property
    def why_unwatched(self) -> str | None:
        """Rows that are of no use leave it as blind as a failure does."""
        if self.failure or self.gist is None or self.gist.unused is None:
            return self.failure
        first, last = self.gist.unused
        return _BLIND if last - first > max(self.patience, _SILENT_STEPS * self.gist.step) else None

    @property
    def is_retired(self) -> bool:
        """Its next row brings it back."""
        return self.retired_at is not None and self.retired_at >= (self.arrivals.last_heard or 0.0)

    @property
    def is_snoozed(self) -> bool:
        return self.snoozed_until > time.time()

    @property
    def counts(self) -> dict[str, int]:
        """Until it is trained, rows are told apart by their stamps alone."""
        if self.gist:
            return self.gist.counts
        rejected = Counter({"": self.arrivals.n_rejected})
        return Account(
            self.arrivals.n_new, seen=self.arrivals.n_repeated, reasons=rejected
        ).to_json()

    @property
    def training_share(self) -> float | None:
        """Of the rows that it needs; None if that cannot be told from their number and span."""
        job, arrivals = self.settings.job, self.arrivals
        if job.train_file or job.train_period or self.settings.state or arrivals.has_chosen_stretch:
            return None
        if arrivals.has_gone_back:  # after one stamp far ahead, no row would count as new
            return None
        if not job.train_span:
            return min(arrivals.n_new / (job.train or DEFAULT_ROWS), 1.0)
        span = 0 if arrivals.earliest is None else arrivals.latest - arrivals.earliest
        return min(max(span / job.train_span, 0.0), 1.0)

    @property
    def may_have_enough(self) -> bool:
        """To train on. After a wrong stamp far ahead, all later rows look like repeats here."""
        return self.training_share in (None, 1.0) or self.arrivals.n_repeated >= tuning.MIN_ROWS

    @property
    def patience(self) -> float:
        """The seconds with no rows after which it is silent."""
        if self.settings.silent_after:
            return self.settings.silent_after
        arrivals = self.arrivals
        span = 0 if arrivals.earliest is None else arrivals.latest - arrivals.earliest
        step = self.gist.step if self.gist else span / SECOND / max(arrivals.n_new - 1, 1)
        return max(_LEAST_SILENCE, _SILENT_GAPS * arrivals.longest_gap, _SILENT_STEPS * step)

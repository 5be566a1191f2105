"""All that a run of the monitor is asked to do. It can be sent to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from akpca._base.notes import InputError
from akpca._base.time import Length, parse_duration
from akpca._base.words import shown
from akpca._monitor.events import Severity
from akpca._tables import ReadOptions


@dataclass(frozen=True)
class Job:
    """Each field has the name of its setting. `None` leaves it as the saved state has it."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    model: dict[str, Any] = field(default_factory=dict)  # the monitor's parameters
    train: int | None = None
    train_span: int | None = None  # nanoseconds, if `train` is given as a time
    train_file: Path | None = None
    train_period: tuple[str, ...] = ()
    running: str | None = None
    min_duration: Length | None = None
    remind: Length | None = None
    notify_from: Severity = "low"
    truth_column: str | None = None
    truth_file: Path | None = None
    by: str | None = None
    state: Path | None = None
    # Which sinks there are. Their addresses stay in the first process, as some are secrets.
    writes_events: bool = False
    notifies: bool = False
    writes_report: bool = False
    # From the state and the asset's name, the command that a report shows for marking an event.
    spell_mark: Callable[[Path, str | None], str] | None = None

    def __post_init__(self) -> None:
        if (self.train or self.train_span) and (self.train_file or self.train_period):
            other = "{train_file}" if self.train_file else "{train_period}"
            raise InputError(
                "The training rows are chosen twice.", f"Give {{train}} or {other}, not both."
            )

    @property
    def settings_in_time(self) -> list[str]:
        """Those of its own that only a table with a time can serve."""
        lengths = {"min_duration": self.min_duration, "remind": self.remind}
        return [setting for setting, length in lengths.items() if length and length.seconds]

    @property
    def options(self) -> ReadOptions:
        """For the monitored tables, whose column of the truth is no variable."""
        truth = [self.truth_column] if self.truth_column else []
        return replace(self.reading, ignore=(*self.reading.ignore, *truth))

    def is_truth(self, column: str) -> bool:
        return column.casefold() == (self.truth_column or "").casefold()


def parse_training(text: str) -> tuple[int | None, int | None]:
    """The setting `train`, as a job's `train` and `train_span`."""
    try:
        length = Length.parse(text, "train")
    except InputError:
        length = Length()
    if not any(length):
        raise InputError(
            f"{shown(text)} is no length of training.",
            "{train} takes a number of rows, such as 500, or a time, such as 14d.",
        )
    return (length.n_rows, None) if length.n_rows else (None, parse_duration(text, "train"))

"""All that `akpca monitor` was asked to do."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from akpca._base.time import SECOND, parse_duration
from akpca._tables import ReadOptions


@dataclass(frozen=True)
class Request:
    """Each field has the name of its flag."""

    sources: list[Any]
    reading: ReadOptions
    settings: dict[str, Any]  # of the monitor, as far as given
    train: int | None = None
    train_file: Any = None
    train_periods: tuple[str, ...] = ()
    running: str | None = None
    state: Path | None = None
    output: Path | None = None
    report: Path | None = None
    events: Path | None = None
    min_duration: str | None = None
    is_notifying: bool = False  # the addresses are secrets, and stay in the first process
    truth: str | None = None
    by: str | None = None
    asset: str | None = None  # within a fleet
    fleet_folder: Path | None = None  # of its states
    n_assets: int = 1

    def __post_init__(self) -> None:
        if self.train and (self.train_file or self.train_periods):
            other = "--train-file" if self.train_file else "--train-period"
            raise ValueError(f"Give --train or {other}, not both.")
        self.least_length()

    def least_length(self) -> tuple[int, float]:
        """Of an event that is announced, in rows and in seconds."""
        text = (self.min_duration or "0").strip().removesuffix("rows").strip()
        if text.isdecimal():
            return int(text), 0.0
        return 0, parse_duration(text, "min_duration") / SECOND

    @property
    def truth_file(self) -> Path | None:
        return Path(self.truth) if self.truth and os.path.isfile(self.truth) else None  # noqa: PTH113

    @property
    def truth_column(self) -> str | None:
        return None if self.truth_file else self.truth

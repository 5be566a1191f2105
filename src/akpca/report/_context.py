"""What the monitor cannot tell a report."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from akpca._monitor.backtest import Backtest


@dataclass(frozen=True)
class Context:
    units: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)  # of the table's columns, and why
    state: str | None = None  # the file, or the fleet's folder, that `akpca mark` takes
    asset: str | None = None
    told: Collection[int] | None = None  # the events that were announced, if not all that could be
    backtest: Backtest | None = None  # its rows count from the report's first

"""What all sources share: telling whose a row is, and gathering rows into one delivery."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from akpca._base.notes import InputError, Note
from akpca._service import limits
from akpca._service.records import Record, RecordMaker, check_name
from akpca._service.sources import Inlet


def check_naming(by: str | None, asset: str | None, placeholder_in: str | None = None) -> None:
    """`placeholder_in` is the setting whose text names the asset, if one does."""
    given = (placeholder_in, placeholder_in), ("by", by), ("asset", asset)
    ways = [f"{{{setting}}}" for setting, value in given if value is not None]
    if len(ways) > 1:
        raise InputError("The asset is named twice.", f"Name it in {ways[0]} or {ways[1]}.")
    if asset is not None:
        try:
            check_name(asset, "an asset")
        except InputError as error:
            raise InputError(error.note.fact, "Give {asset} another name.") from None


def check_poll(poll: float) -> None:
    if not poll > 0:
        raise InputError("There is no time between polls.", "Give {poll} a time such as 1min.")


class Delivery:
    """It is used again after each `send`."""

    def __init__(self, inlet: Inlet) -> None:
        self._inlet = inlet
        self._rows: defaultdict[str, list[Record]] = defaultdict(list)
        self._rejected: dict[str | None, tuple[int, Note]] = {}
        self.n_cells = 0
        self.maker_of: Callable[[str], RecordMaker] = lru_cache(limits.MAX_ASSETS)(
            lambda asset: RecordMaker(inlet.job_of(asset).options)
        )

    def add(self, asset: str, record: Record) -> None:
        self._rows[asset].append(record)
        self.n_cells += len(record.cells)

    def reject(self, asset: str | None, reason: Note) -> None:
        """One row. Of an asset's reasons, the first is shown."""
        count, first = self._rejected.get(asset, (0, reason))
        self._rejected[asset] = count + 1, first

    def send(self, cursor: Mapping[str, Any]) -> None:
        self._inlet.deliver(self._rows, cursor)
        for asset, (count, reason) in self._rejected.items():
            self._inlet.reject(asset, count, reason)
        self._rows, self._rejected, self.n_cells = defaultdict(list), {}, 0

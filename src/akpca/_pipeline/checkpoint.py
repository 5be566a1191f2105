"""What the pipeline keeps in a monitor's file, so that a run goes on where the last ended."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np

from akpca._base.batch import Batch, Schema
from akpca._base.constraints import Count, Mark, StateError
from akpca._base.notes import InputError
from akpca._persistence.codec import FileSchema, decode, encode, keys
from akpca._persistence.schema import SCHEMA
from akpca._pipeline.coverage import Coverage, Fingerprints
from akpca._pipeline.message import Message
from akpca._pipeline.outbox import Outbox
from akpca._pipeline.regrid import Interval
from akpca._pipeline.sources.identity import FileRecord


@dataclass(eq=False)
class Checkpoint:
    asset: str | None = None
    running: str | None = None
    coverage: Coverage = field(default_factory=Coverage.empty)
    files: tuple[FileRecord, ...] = ()  # the one that was given last comes last
    date_order: str = ""  # in which dates such as 03/04 were read, if there were any
    is_order_sure: bool = False
    labels: tuple[str, ...] = ()  # the columns that start each row of results
    last_values: tuple[Annotated[float, Mark.GAPS], ...] = ()  # which slow tags still hold
    unfinished: Batch | None = None  # the last line of the last file, if it may have been cut off
    unfinished_in: str = ""  # the digest of that file's content
    interval: Interval | None = None
    outbox: Outbox = field(default_factory=Outbox)
    is_stopped: bool = False  # the machine was not running in the last row
    withheld: list[Count] = field(default_factory=list)  # open alerts that no message has told of

    @classmethod
    def from_tree(cls, tree: dict[str, Any] | None, file_name: str) -> "Checkpoint":
        """A monitor that was saved from Python has none."""
        try:
            return decode(tree, cls, "checkpoint", CHECKPOINT_SCHEMA) if tree else cls()
        except StateError as error:
            raise InputError(
                f"{file_name} is truncated or altered ({error}).", "Restore it from a copy."
            ) from error

    def to_tree(self) -> dict[str, Any]:
        return encode(self, CHECKPOINT_SCHEMA)

    def change_columns(self, old: Schema, new: Schema) -> None:
        """Readings are matched by name and unit. A column that is new has none so far."""
        before, after = ([(c.name, c.cell_unit) for c in each.columns] for each in (old, new))
        if before == after:
            return
        places = {column: i for i, column in enumerate(before)}
        sources = np.array([places.get(column, -1) for column in after])

        def move(batch: Batch) -> Batch:
            return replace(
                batch,
                schema=replace(batch.schema, columns=new.columns),
                values=np.where(sources < 0, np.nan, batch.values[:, sources]),
                is_held=batch.is_held[:, sources] & (sources >= 0),
            )

        self.coverage = self.coverage.forget_readings()
        if self.last_values:
            self.last_values = tuple(np.append(self.last_values, np.nan)[sources].tolist())
        if self.unfinished:
            self.unfinished = move(self.unfinished)
        if self.interval:
            self.interval = self.interval._replace(rows=move(self.interval.rows))


# Part of the model file's format: the rules of `akpca._persistence.schema` hold here too.
CHECKPOINT_SCHEMA: FileSchema = SCHEMA | {
    Checkpoint: keys(
        "asset running coverage files date_order is_order_sure labels last_values unfinished "
        "unfinished_in interval outbox is_stopped withheld"
    ),
    Coverage: keys("starts ends offsets row_numbers fingerprints n_rows is_zoned"),
    Fingerprints: keys("sums presence"),
    FileRecord: keys("place stamp size content options n_assets n_rows is_finished"),
    Batch: keys("schema values is_held times labels extras lines is_garbled"),
    Interval: keys("rows is_closed"),
    Outbox: keys("lines messages"),
    Message: keys("title body is_start key reached severity is_only_for_pagers"),
}

"""What the pipeline keeps in a monitor's file, so that a run goes on where the last ended."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from akpca._base.batch import Batch
from akpca._base.constraints import Mark, StateError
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


# Part of the model file's format: the rules of `akpca._persistence.schema` hold here too.
CHECKPOINT_SCHEMA: FileSchema = SCHEMA | {
    Checkpoint: keys(
        "asset running coverage files date_order is_order_sure labels last_values unfinished "
        "unfinished_in interval outbox"
    ),
    Coverage: keys("starts ends offsets row_numbers fingerprints n_rows is_zoned"),
    Fingerprints: keys("sums presence"),
    FileRecord: keys("place stamp size content options n_assets n_rows is_finished"),
    Batch: keys("schema values is_held times labels extras lines is_garbled"),
    Interval: keys("rows is_closed"),
    Outbox: keys("lines messages"),
    Message: keys("title body is_start key reached"),
}

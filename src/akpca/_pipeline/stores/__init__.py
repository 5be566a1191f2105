"""Where assets are kept between runs. A state is a model file that has a checkpoint."""

from typing import NamedTuple, Protocol

from akpca._pipeline.checkpoint import Checkpoint


class Saved(NamedTuple):
    name: str  # for messages
    content: bytes | None  # None if there is no such state yet


class Store(Protocol):
    """A lone asset's name is None."""

    def checkpoints(self) -> dict[str | None, Checkpoint]:
        """Of every state that can be read."""

    def read(self, asset: str | None) -> Saved: ...

    def stage(self, asset: str | None, content: bytes) -> None:
        """Put it on the disk, but not yet in effect. A full disk shows here."""

    def commit(self) -> None:
        """All that is staged takes effect at once."""

"""One grid for variables that come at different rates."""

from collections.abc import Iterator

import numpy as np

from akpca._base.arrays import Flags, spans
from akpca._tables.base import PIECE_CELLS, TableError
from akpca._tables.block import Block
from akpca._tables.times import TimeKind, all_written, spoken

_MOST_BUCKETS = 1000  # for one step of the table
# Times the usual step. A longer silence is a pause, and gets no rows.
_PAUSE, _PAUSE_ON_CHANGE = 3, 100


def held(blocks: Iterator[Block]) -> Iterator[Block]:
    """Each value stands until the next. So does a gap."""
    last = None
    for block in blocks:
        if block.is_held.any():
            first = np.full(block.values.shape[1], np.nan) if last is None else last
            numbers = np.arange(1, block.n_rows + 1)[:, None] * ~block.is_held
            stream = np.vstack([first, block.values])
            values = np.take_along_axis(stream, np.maximum.accumulate(numbers), axis=0)
            block = block._replace(values=values)
        last = block.values[-1]
        yield block


class Buckets:
    """A row for each `length` of time, stamped with its start, and holding the mean."""

    def __init__(
        self, length: int, step: float, kind: TimeKind, is_angle: Flags, is_sparse: bool
    ) -> None:
        if step > _MOST_BUCKETS * length:
            raise TableError(
                f"--every {spoken(length)} is under a thousandth of the table's step, "
                f"{spoken(step)}. Give a longer time."
            )
        self._length, self._kind, self._is_angle = length, kind, is_angle
        self._longest_hole = (_PAUSE_ON_CHANGE if is_sparse else _PAUSE) * max(step / length, 1)

    def of(self, blocks: Iterator[Block]) -> Iterator[Block]:
        waiting = None
        for block in blocks:
            block = Block.joined([waiting, block]) if waiting else block
            starts = block.times - (block.times + block.offsets) % self._length
            firsts = np.flatnonzero(np.append(True, starts[1:] != starts[:-1]))
            if len(firsts) > 1:
                means = self._means(block.at(slice(firsts[-1])), firsts[:-1])
                yield from self._filled(means, starts[firsts])
            waiting = block.at(slice(firsts[-1], None))
        if waiting:
            start = waiting.times[0] - (waiting.times[0] + waiting.offsets[0]) % self._length
            yield from self._filled(self._means(waiting, np.array([0])), np.array([start] * 2))

    def _means(self, block: Block, firsts: np.ndarray) -> Block:
        is_present = ~np.isnan(block.values)
        values = np.where(is_present, block.values, 0.0)
        counts = np.add.reduceat(is_present, firsts, dtype=float)
        counts[counts == 0] = np.nan
        means = np.add.reduceat(values, firsts) / counts
        arrows = (np.exp(1j * np.radians(values)) * is_present)[:, self._is_angle]
        directions = np.angle(np.add.reduceat(arrows, firsts), deg=True) % 360
        means[:, self._is_angle] = directions + 0 * counts[:, self._is_angle]
        is_held = np.logical_and.reduceat(block.is_held, firsts)
        return block.at(firsts)._replace(values=means, is_held=is_held)

    def _filled(self, means: Block, starts: np.ndarray) -> Iterator[Block]:
        """`starts` has one more entry: that of the bucket after the last."""
        counts = np.diff(starts) // self._length
        counts = np.where((counts < 1) | (counts > self._longest_hole), 1, counts)
        ends = np.cumsum(counts)
        for span in spans(int(ends[-1]), max(PIECE_CELLS // means.values.shape[1], 1)):
            numbers = np.arange(span.start, span.stop)
            sources = np.searchsorted(ends, numbers, side="right")
            rows, n_later = means.at(sources), numbers - (ends - counts)[sources]
            times = starts[sources] + n_later * self._length
            stamps = np.array(all_written(times, rows.offsets, self._kind), dtype=object)
            labels = np.column_stack([stamps, rows.labels])
            is_held = rows.is_held | (n_later > 0)[:, None]
            yield rows._replace(times=times, labels=labels, is_held=is_held)

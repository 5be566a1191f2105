"""One or more files as one table: blocks of numbers with a time for each row, oldest first."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from akpca._base.arrays import Flags
from akpca._tables import roles as why
from akpca._tables.base import TableError, listed
from akpca._tables.block import Block
from akpca._tables.frontier import Frontier
from akpca._tables.names import NameFinder
from akpca._tables.options import ReadOptions
from akpca._tables.plans import Column
from akpca._tables.regrid import Buckets, held
from akpca._tables.source import Source
from akpca._tables.times import TimeKind, all_written

Paths = str | Path | Sequence[str | Path]
Picks = list[int | None]  # a source's column for each of the table's; None for a silent tag


@contextmanager
def open_table(
    paths: Paths, options: ReadOptions | None = None, *, n_awaited: int = 1
) -> Iterator["Table"]:
    """ "-" is standard input. A live pipe is waited on for `n_awaited` rows of data.

    When the block ends, one warning for each file counts what was wrong with its rows.
    """
    options = options or ReadOptions()
    paths = [paths] if isinstance(paths, str | Path) else paths
    sources = [Source(path, options, n_awaited) for path in paths]
    yield Table(sources, options)
    for source in sources:
        source.flaws.report()


class Table:
    """To be read once from top to bottom. Later files are matched to the first one's columns."""

    def __init__(self, sources: list[Source], options: ReadOptions) -> None:
        self._options, self._sources, self._n_done = options, _oldest_first(sources), 0
        first = self._sources[0]
        self.name = first.name if len(sources) == 1 else f"{first.name} and the later files"
        self.has_header = first.has_header
        kinds = {source.time_kind for source in sources}
        is_dated = kinds <= {"local", "zoned"}
        self.time_kind: TimeKind | None = first.time_kind if is_dated or len(kinds) == 1 else None
        if options.every and not self.time_kind:
            raise TableError(f"{self.name}: --every needs a time column. Name it with --time.")
        self.label_columns = ["time"] if options.every else first.plan.label_columns
        self._picks: list[Picks] = []
        self.variables = [first.plan.columns[i] for i in first.plan.variables]
        if self.has_header:
            self.variables += _later_variables(self._sources)

    @property
    def columns(self) -> list[str]:
        """The names of the variables, in the order of `Block.values`."""
        return [variable.name for variable in self.variables]

    @property
    def is_angle(self) -> Flags:
        return np.array([variable.is_angle for variable in self.variables])

    @property
    def cell_units(self) -> list[str]:
        """Of the variables whose cells carry one; else empty."""
        first, picks = self._sources[0], self._all_picks()[0]
        return ["" if i is None else first.cell_unit(i) for i in picks]

    @property
    def left_out(self) -> dict[str, str]:
        used = set(self.columns)
        return {
            name: why for name, why in self._sources[0].plan.left_out.items() if name not in used
        }

    @property
    def summaries(self) -> list[str]:
        """A line for each file that says what was understood, unless the one before says it."""
        lines, last = [], None
        for source in self._sources:
            left_out = {
                name: why for name, why in source.plan.left_out.items() if name in self.left_out
            }
            line = source.summary(len(self.variables), left_out)
            if line.removeprefix(source.name) != last:
                lines.append(line)
            last = line.removeprefix(source.name)
        return lines

    @property
    def fraction_read(self) -> float | None:
        """From 0 to 1; None for a pipe."""
        shares = [source.stream.fraction_read for source in self._sources]
        if None in shares:
            return None
        return (self._n_done + sum(filter(None, shares[self._n_done :][:1]))) / len(shares)

    def select(self, names: Sequence[str], units: Sequence[str] | None = None) -> None:
        """Take these columns in this order, even one that was left out by a guess."""
        picks = [_named(source, names) for source in self._sources]
        for source, found in zip(self._sources, picks, strict=True):
            for column, unit in zip(found, units or (), strict=False):
                if column is not None:
                    source.convert_to(column, unit)
        self._picks, self.variables = picks, []
        for k, name in enumerate(names):
            holders = zip(self._sources, picks, strict=True)
            columns = (
                source.plan.columns[i] for source, found in holders if (i := found[k]) is not None
            )
            self.variables.append(next(columns, Column(name)))

    def select_by_position(self, width: int, other: object) -> None:
        """Take as many columns as `other` has, if need be with those that a guess left out."""
        self._picks = [_first_columns(source, width, other) for source in self._sources]
        self.variables = [self._sources[0].plan.columns[i] for i in self._picks[0] if i is not None]

    @property
    def date_order(self) -> tuple[str, bool]:
        """How dates such as 03/04 are read, if it has any; and whether that is sure."""
        clock = self._sources[-1].clock
        if clock is None or clock.note not in ("day first", "month first"):
            return "", True
        return clock.note, clock.rival is None

    def settle_dates(self, order: str, *, is_sure: bool) -> None:
        """Where they are in doubt, read them as an earlier run did."""
        for source in self._sources:
            source.settle_dates(order, is_sure=is_sure)

    def carry(self, names: list[str], flag: str) -> None:
        """Add the cells of these columns, as typed, to each row's labels."""
        for source in self._sources:
            source.carry(names, flag)

    def blocks(self, *, gaps: bool, once: bool = True) -> Iterator[Block]:
        """Yield the rows as they arrive.

        Parameters
        ----------
        gaps : bool
            Whether an empty cell is delivered as NaN, or is an error.
        once : bool
            Whether to pass over the rows of a file that are no later than the file before it.
        """
        blocks = self._chained(self._all_picks(), gaps, once)
        if self._options.every and self.time_kind:
            first, is_angle = self._sources[0], self.is_angle
            buckets = Buckets(
                self._options.every, first.step, self.time_kind, is_angle, first.plan.is_sparse
            )
            n_labels = len(first.plan.label_columns)
            blocks = buckets.of(each._replace(labels=each.labels[:, n_labels:]) for each in blocks)
        return held(blocks)

    def _all_picks(self) -> list[Picks]:
        if not self._picks:
            first, variables = self._sources[0], self.variables
            if all(source.has_header for source in self._sources):
                places = {id(column): i for i, column in enumerate(first.plan.columns)}
                own = [places.get(id(variable)) for variable in variables]
                self.select(self.columns, ["" if i is None else first.cell_unit(i) for i in own])
            else:
                self.select_by_position(len(variables), first.name)
        return self._picks

    def _chained(self, all_picks: list[Picks], gaps: bool, once: bool) -> Iterator[Block]:
        frontier = Frontier()
        for source, picks in zip(self._sources, all_picks, strict=True):
            blocks = source.blocks([i for i in picks if i is not None], gaps)
            if once and self.time_kind in ("local", "zoned") and len(self._sources) > 1:
                blocks = _once(blocks, frontier, source)
            for block in blocks:
                yield self._aligned(block, source, picks)
            self._n_done += 1

    def _aligned(self, block: Block, source: Source, picks: Picks) -> Block:
        if None in picks:
            values = np.full((block.n_rows, len(picks)), np.nan)
            is_held, places = np.ones(values.shape, bool), [i is not None for i in picks]
            values[:, places], is_held[:, places] = block.values, block.is_held
            block = block._replace(values=values, is_held=is_held)
        wanted = self._sources[0].plan.label_columns
        if source.plan.label_columns == wanted:
            return block
        finder = NameFinder(source.plan.label_columns, source.name)
        labels = np.full((block.n_rows, len(wanted)), "", dtype=object)
        for k, i in enumerate(map(finder.find, wanted)):
            if i is not None:
                labels[:, k] = block.labels[:, i]
            elif k == 0 and source.time_kind:
                labels[:, k] = all_written(block.times, block.offsets, source.time_kind)
        carried = block.labels[:, len(source.plan.label_columns) :]
        return block._replace(labels=np.hstack([labels, carried]))


def _once(blocks: Iterator[Block], frontier: Frontier, source: Source) -> Iterator[Block]:
    def note(old: Block) -> None:
        example = f"from line {old.lines[0]}"
        source.flaws.note("row{s} from times already read, passed over", old.n_rows, example)

    for block in frontier.beyond(blocks, note):
        frontier.advance(block.times)
        yield block


def _oldest_first(sources: list[Source]) -> list[Source]:
    """Dates such as 03/04 are read as in the files that are sure, or else as lie closest."""
    if any(source.time_kind not in ("local", "zoned") for source in sources):
        return sources
    starts = [source.starts() for source in sources]
    if notes := next((list(start) for start in starts if len(start) > 1), None):
        sure = [note for start in starts if len(start) == 1 for note in start if note in notes]
        readings = {
            note: [start.get(note, min(start.values())) for start in starts] for note in notes
        }
        best = sure[0] if sure else min(notes, key=lambda note: np.ptp(readings[note]))
        for source in sources:
            source.settle_dates(best, is_sure=bool(sure))
    return sorted(sources, key=lambda source: next(iter(source.starts().values())))


def _later_variables(sources: list[Source]) -> list[Column]:
    """What the first file has no value for, and a later one has."""
    first = sources[0]
    added: dict[str, Column] = {}
    finder = NameFinder([column.name for column in first.plan.columns], first.name)
    for source in sources[1:]:
        for column in (source.plan.columns[i] for i in source.plan.variables):
            i = finder.find(column.name)
            if i is None and first.plan.is_long:
                added.setdefault(column.name.casefold(), column)
            elif i is not None and first.plan.columns[i].reason == why.EMPTY:
                added.setdefault(column.name.casefold(), first.plan.columns[i])
    return list(added.values())


def _named(source: Source, names: Sequence[str]) -> Picks:
    usable = [
        i
        for i, column in enumerate(source.plan.columns)
        if column.reason is None or (column.is_numeric and column.reason != why.UNWANTED)
    ]
    finder = NameFinder([source.plan.columns[i].name for i in usable], source.name)
    found = [finder.find(name) for name in names]
    absent = [name for name, i in zip(names, found, strict=True) if i is None]
    present = [i for i in found if i is not None]
    if (absent and not (source.plan.is_long and present)) or len(set(present)) < len(present):
        has = [source.plan.columns[i].name for i in source.plan.variables]
        raise TableError(
            f"{source.name}: needs a numeric column for each of {listed(absent or names)}, but "
            f"has {listed(has, 20)}. Check the header, --columns and --ignore."
        )
    if absent:
        source.flaws.note("tag{s} with no reading", len(absent), listed(absent))
    return [None if i is None else usable[i] for i in found]


def _first_columns(source: Source, width: int, other: object) -> Picks:
    guessed = why.EMPTY, why.COUNTER, why.SECOND_CLOCK, why.TRUTH, why.QUALITY, why.ID
    numeric = {i: each.reason for i, each in enumerate(source.plan.columns) if each.is_numeric}
    doubtful = [i for i, reason in numeric.items() if reason in guessed]
    timing = [i for i in numeric if source.clock and i in source.clock.columns]
    for extra in [], doubtful, doubtful + timing:
        if len(source.plan.variables) + len(extra) == width:
            return [*sorted(source.plan.variables + extra)] if extra else [*source.plan.variables]
    raise TableError(
        f"{source.name} has {len(source.plan.variables)} numeric columns, but {other} has {width}. "
        "Choose the same ones with --columns or --ignore, and check that neither is transposed."
    )

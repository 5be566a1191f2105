"""A table of several assets, cut into a part for each. On its own, a part is a table as any."""

import pickle
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from akpca._base.notes import InputError, Note, Warn
from akpca._base.words import counted, shown
from akpca._tables.cells import NUMBER
from akpca._tables.formats.json_lines import with_keys
from akpca._tables.formats.sheet import Heading, Piece, Sheet
from akpca._tables.formats.stream import Content, InMemory, open_stream
from akpca._tables.infer.opening import open_sheet
from akpca._tables.names import NameFinder
from akpca._tables.options import ReadOptions

MAX_ASSETS = 100_000
_SORTED_CELLS = 10_000_000  # that are sorted by asset at once, so that a part has few pieces


@dataclass(frozen=True)
class AssetPart:
    """An input for `open_table`: one asset's rows, under the name and the lines of their file."""

    name: str
    heading: Heading
    # Pickled pieces; or their file, place and length until the part itself is pickled.
    stored: list[bytes | tuple[Path, int, int]]
    n_rows: int

    def __reduce__(self) -> tuple[type, tuple]:
        return AssetPart, (self.name, self.heading, list(self._contents()), self.n_rows)

    def sheet(self) -> Sheet:
        return Sheet(
            InMemory(self.name), self.heading, lambda _: map(pickle.loads, self._contents())
        )

    def _contents(self) -> Iterator[bytes]:
        for each in self.stored:
            if isinstance(each, bytes):
                yield each
                continue
            path, start, length = each
            with path.open("rb") as file:
                file.seek(start)
                content = file.read(length)
            yield content


Input = str | Path | Content | AssetPart


class Split(NamedTuple):
    name: str  # of the table
    parts: dict[str, AssetPart]  # by asset, as they first appear
    rejected: Counter[str]
    has_unfinished: bool  # its last line has no end; if it names its asset, that part has it


class RawRows(NamedTuple):
    """Some rows of one asset, for a `LiveTable`."""

    heading: Heading
    piece: Piece


def find_columns(input: Input, options: ReadOptions) -> NameFinder:
    if isinstance(input, AssetPart):
        return NameFinder(input.heading.unique_names, input.name)
    sheet = with_keys(open_sheet(open_stream(input), options), 1)
    return NameFinder(sheet.heading.unique_names, sheet.origin.name)


def has_column(input: str | Path, column: str, options: ReadOptions) -> bool:
    return find_columns(input, options).knows(column)


def split_by_asset(
    input: str | Path,
    column: str,
    options: ReadOptions,
    warn: Warn,
    folder: Path,
    may_grow: bool = False,
) -> Split:
    """The rows are kept in a new file in `folder`, which must outlive the parts."""
    sheet = open_sheet(open_stream(input), options)
    assets = _Assets(sheet, column, Counter(), may_grow)
    stored: dict[str, list[bytes | tuple[Path, int, int]]] = {}
    n_rows: Counter[str] = Counter()
    folder.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=folder, delete=False) as file:
        for piece, names in assets.in_large_pieces():
            for asset, own in _by_asset(piece, names):
                stored.setdefault(asset, []).append(_store(own, file))
                n_rows[asset] += len(own.lines)
    if count := assets.rejected.total():
        reasons = ", or ".join(assets.rejected)
        warn(Note(f"Left out {counted(count, 'row')} of {assets.name}: {reasons}."))
    parts = {
        asset: AssetPart(assets.name, assets.heading, own, n_rows[asset])
        for asset, own in stored.items()
    }
    return Split(assets.name, parts, assets.rejected, assets.has_unfinished)


def rows_by_asset(
    input: str | Path, column: str, options: ReadOptions, warn: Warn, rejected: Counter[str]
) -> Iterator[tuple[str, RawRows]]:
    """Each asset's rows, as they arrive. Those that belong to none are counted in `rejected`."""
    assets = _Assets(open_sheet(open_stream(input), options), column, rejected, False)
    told: set[str] = set()
    for piece, names in assets.named_pieces():
        for reason in rejected.keys() - told:
            told.add(reason)
            warn(Note(f"Leaving out rows of {assets.name}: {reason}."))
        for asset, own in _by_asset(piece, names):
            yield asset, RawRows(assets.heading, own)


class _Assets:
    """Tells whose each row is."""

    def __init__(self, sheet: Sheet, column: str, rejected: Counter[str], may_grow: bool) -> None:
        self._sheet = sheet = with_keys(sheet, 1)
        self.name, self.rejected, self._may_grow = sheet.origin.name, rejected, may_grow
        self._names = sheet.heading.unique_names
        self._key = NameFinder(self._names, self.name).positions([column], "by")[0]
        self.heading = replace(sheet.heading, unused=(self._names[self._key],))
        self.has_unfinished = False
        self._seen: set[str] = set()

    def named_pieces(self) -> Iterator[tuple[Piece, pl.Series]]:
        """With each row's asset; empty for a row that is left out."""
        header = (self.heading.names or [""] * self.heading.width)[self._key].strip()
        for piece in self._sheet.pieces(True):
            grid = piece.grid(np.arange(len(piece.lines)))
            if not self._seen:  # a stored index that is no time numbers the rows of all assets
                index = [
                    self._names[i] for i in self.heading.index if NUMBER.fullmatch(grid.row(0)[i])
                ]
                self.heading = replace(self.heading, unused=(*self.heading.unused, *index))
            names = grid.column(self._key)
            if piece.is_cut and self._may_grow:
                self.has_unfinished = True
                if min(grid.n_cells[-1], grid.width - 1) <= self._key:  # its name may be cut too
                    names = names.scatter(len(names) - 1, "")
            is_blank = grid.is_empty.all(axis=1) & (grid.n_cells > 0)
            is_long, is_nameless = grid.n_cells > grid.width, (names == "").to_numpy() & ~is_blank
            counts = {"too many cells": is_long, "no asset is named": is_nameless & ~is_long}
            self.rejected.update(
                {why: int(flags.sum()) for why, flags in counts.items() if flags.any()}
            )
            names = names.scatter(np.flatnonzero(is_long | (names == header).to_numpy()), "")
            self._count(names)
            yield piece, names

    def in_large_pieces(self) -> Iterator[tuple[Piece, pl.Series]]:
        pieces, names, n_cells = [], [], 0
        for piece, own in self.named_pieces():
            pieces.append(piece)
            names.append(own)
            n_cells += len(own) * self.heading.width
            if n_cells >= _SORTED_CELLS:
                yield piece.joined(pieces), pl.concat(names)
                pieces, names, n_cells = [], [], 0
        if pieces:
            yield pieces[0].joined(pieces), pl.concat(names)

    def _count(self, names: pl.Series) -> None:
        self._seen.update(filter(None, names.unique()))
        if len(self._seen) > MAX_ASSETS:
            raise InputError(
                f"{self.name}: {shown(self._names[self._key])} has more than the limit of "
                f"{MAX_ASSETS:,} assets.",
                "Give {by} the column that names the machines.",
            )


def _by_asset(piece: Piece, names: pl.Series) -> Iterator[tuple[str, Piece]]:
    groups = names.to_frame("name").with_row_index().group_by("name", maintain_order=True).all()
    for name, rows in groups.iter_rows():
        if name:
            yield name, piece.at(np.array(rows))


def _store(piece: Piece, file: IO[bytes]) -> tuple[Path, int, int]:
    return Path(file.name), file.tell(), file.write(pickle.dumps(piece))

"""A table of several assets, cut into a file for each. Read on its own, each is a table as any."""

from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from akpca._tables.base import TableError, counted, shown, warn
from akpca._tables.cells import NUMBER
from akpca._tables.grid import Grid
from akpca._tables.names import NameFinder, unique
from akpca._tables.opening import open_sheet, unpacked
from akpca._tables.options import ReadOptions
from akpca._tables.sheet import Heading
from akpca._tables.stream import open_stream

MAX_ASSETS = 10_000


class Split(NamedTuple):
    name: str  # of the table
    files: dict[str, Path]  # by asset, as they first appear
    options: ReadOptions  # for those


def has_column(source: str | Path, column: str, options: ReadOptions) -> bool:
    stream = unpacked(open_stream(source))
    return NameFinder(_names(open_sheet(stream, options).heading), stream.name).knows(column)


def split(source: str | Path, column: str, options: ReadOptions, folder: Path) -> Split:
    stream = unpacked(open_stream(source))
    sheet = open_sheet(stream, options)
    heading, name = sheet.heading, stream.name
    key = NameFinder(_names(heading), name).positions([column], "--by")[0]
    separator = heading.separator if heading.separator in (",", ";") else "\t"
    header = (heading.names or [""] * heading.width)[key].strip()
    files: dict[str, Path] = {}
    names = _names(heading)
    ignored, n_lost = [names[key]], 0
    folder.mkdir()
    if stream.is_live:
        warn(f"With --by, {name} is read to its end before any row is answered.")
    for piece in sheet.pieces(is_last_pass=True):
        grid = piece.grid(np.arange(len(piece.lines)))
        if not files:  # a stored index that is no time
            ignored += [names[i] for i in heading.index if NUMBER.fullmatch(grid.row(0)[i])]
        is_kept = ~grid.column(key).is_in(["", header]).to_numpy() & (grid.n_cells <= grid.width)
        n_lost += int((~is_kept & ~grid.is_empty.all(axis=1)).sum())
        for (asset,), rows in (
            _frame(grid).filter(is_kept).partition_by(str(key), as_dict=True).items()
        ):
            is_new = asset not in files
            if is_new and len(files) == MAX_ASSETS:
                raise TableError(
                    f"{name}: {shown(column)} has more than the limit of {MAX_ASSETS:,} assets. "
                    "Give --by the column that names the machines."
                )
            with files.setdefault(asset, folder / str(len(files))).open("ab") as file:
                if is_new and heading.names:
                    _write(pl.DataFrame([heading.names], orient="row"), file, separator)
                _write(rows, file, separator)
    if n_lost:
        warn(f"Left out {counted(n_lost, 'row')} of {name} with no asset, or with too many cells.")
    own = replace(
        options,
        ignore=(*options.ignore, *ignored),
        decimal=options.decimal or heading.decimal,
        encoding="utf-8",
        header=None if options.header is None and heading.names else bool(heading.names),
        separator=None,
    )
    return Split(name, files, own)


def _names(heading: Heading) -> list[str]:
    typed = heading.names or [""] * heading.width
    return unique([cell.strip() or f"x{i}" for i, cell in enumerate(typed, 1)])


def _frame(grid: Grid) -> pl.DataFrame:
    return pl.DataFrame([grid.column(i).alias(str(i)) for i in range(grid.width)])


def _write(rows: pl.DataFrame, file: IO[bytes], separator: str) -> None:
    """Polars would put an empty text in quotes."""
    rows.select(pl.all().replace("", None)).write_csv(
        file, include_header=False, separator=separator
    )

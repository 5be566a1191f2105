"""Choosing an asset's columns from its first rows, as the command would from a table of them."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from akpca._base.batch import Batch
from akpca._base.notes import InputError
from akpca._base.time import written
from akpca._base.words import listed, shown
from akpca._pipeline.job import Job
from akpca._pipeline.running import Running
from akpca._service import limits
from akpca._service.records import Cell, Record, check_size
from akpca._service.scoring.layout import Layout
from akpca._service.scoring.scans import Scans, step_of
from akpca._tables import Content, ReadOptions, Wanted, open_table
from akpca._tables.names import NameFinder, unique

_SURVEYED_CELLS = 120_000  # as many as the reader looks at
_MOST_TABLE_CELLS = 5_000_000  # with the empty ones, if each row has few of many sensors


def sample_of(parts: Iterable[list[Record]]) -> list[Record]:
    """The first records, and later ones that bring a sensor: a table's header would name it."""
    sample, names, n_cells = [], set[str](), 0
    for record in chain.from_iterable(parts):
        is_early = n_cells < _SURVEYED_CELLS
        if is_early or not record.cells.keys() <= names:
            names.update(record.cells)
            if not is_early and len(names) > limits.MAX_SENSORS:
                break
            sample.append(record)
            n_cells += 1 + len(record.cells)
    return sample


def survey(
    records: Sequence[Record], job: Job, running: Running, inputs: tuple[str, ...]
) -> Layout:
    names = list(dict.fromkeys(name for record in records for name in record.cells))
    check_size(len(names), limits.MAX_SENSORS, "sensors")
    step, scans = step_of(records), Scans()
    rows = [*scans.join(records, step, len(names)), *scans.close()]
    del rows[_MOST_TABLE_CELLS // (1 + len(names)) :]
    header = [unique([*names, "time"])[-1], *names]
    finder = NameFinder(header, "the rows")
    _refuse_positions(job.reading, finder)
    options = ReadOptions(
        job.reading.columns,
        tuple(filter(finder.knows, job.reading.ignore)),  # the defaults may name another asset's
        job.reading.missing,
        separator=",",
        decimal=".",
        encoding="utf-8",
        header=True,
        time=(header[0],),
        angles=job.reading.angles,
    )
    wanted = Wanted(carry=dict.fromkeys(running.columns, "running"), inputs=inputs)
    content = Content("the rows", _write_table(header, rows))
    with open_table(content, options, lambda _: None, wanted) as table:
        if table.files[0].plan.long_form:
            raise InputError(
                f"The rows look like single readings with tags, in {listed(names)}.",
                "Name the tag's and the value's key with {long}, or the sensors with {columns}.",
            )
        values = Batch.joined(list(table.files[0].batches())).values
    schema = replace(table.schema, labels=())
    if any(row.form == "scan" for row in rows):
        columns = tuple(column._replace(is_sparse=True) for column in schema.columns)
        schema = replace(schema, columns=columns)
    ranges = np.array([np.fmin.reduce(values), np.fmax.reduce(values)]).tolist()
    is_zoned = rows[0].stamp.offset is not None
    return Layout(schema, job.reading, is_zoned, step, ranges, left_out=list(table.left_out))


def _refuse_positions(options: ReadOptions, finder: NameFinder) -> None:
    """Records have no order of columns, so a number would choose another one than in a file."""
    for setting in "columns", "ignore", "angles":
        for choice in map(str, getattr(options, setting)):
            if finder.knows(choice) and finder.find(choice) is None:
                raise InputError(
                    f"No sensor is called {shown(choice)}.", f"Give {{{setting}}} names."
                )


def _write_table(header: list[str], rows: list[Record]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    for stamp, cells, _ in rows:
        time = written(stamp.on_the_wall, 0, "local")
        writer.writerow([time, *(_spell(cells.get(name)) for name in header[1:])])
    return text.getvalue().encode()


def _spell(cell: Cell) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cell or ""

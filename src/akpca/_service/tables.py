"""From a table, in a request or a file, to records.

A table may hold a single row, so nothing is guessed here about what a column means. All but the
time are handed over, and are judged later, on the asset's training rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from akpca._base.arrays import spans
from akpca._base.batch import Batch, Role, Schema
from akpca._base.notes import InputError, Note, Warn
from akpca._base.time import SECOND
from akpca._base.words import printable
from akpca._pipeline.job import Job
from akpca._pipeline.running import Running
from akpca._service import limits
from akpca._service.records import Cell, Form, Record, Stamp, cell_of, check_name, check_size
from akpca._tables import Content, Input, Precedent, ReadPlan, Table, TableFile, Wanted, open_table
from akpca._tables.infer.dates import settle_dates
from akpca._tables.names import NameFinder, is_label_name, unique
from akpca._tables.plan import EMPTY, LABEL, QUALITY, TEXT, UNWANTED, Candidate
from akpca._tables.read.assets import find_columns

Habits = dict[str, Any]  # what an asset's earlier tables have settled, as JSON

_PART_CELLS = 100_000  # that are turned into records at once
_LONGEST_TEXT = 100  # characters of a remark that are kept


def records_of_table(
    content: bytes, job: Job, habits: Habits, warn: Warn
) -> tuple[list[Record], Habits]:
    check_size(len(content), limits.MAX_BODY_BYTES, "bytes")
    table = RecordTable(plan_table(Content("the request", content), job, warn), job, habits)
    records: list[Record] = []
    for part in table.parts():
        records += part
        check_size(len(records), limits.MAX_ROWS, "rows")
    return records, table.habits


def plan_table(input: Input, job: Job, warn: Warn, *, may_grow: bool = False) -> TableFile:
    """Of the settings that choose columns, only those are used that bear on the table's shape."""
    options = replace(job.options, columns=(), ignore=(), angles=())
    wanted, columns = Wanted(may_grow=may_grow, is_excerpt=True), []
    if job.options.ignore or job.options.columns:
        finder = find_columns(input, options)
        ignore = [name for name in job.options.ignore if finder.find(str(name)) is not None]
        columns = [name for name in job.options.columns if finder.find(str(name)) is not None]
        options = replace(options, ignore=tuple(ignore))
    with open_table(input, options, warn, wanted) as table:
        (file,) = table.files
    if file.plan.long_form and columns and not options.long:  # they say that it is wide
        with open_table(input, replace(options, columns=tuple(columns)), warn, wanted) as table:
            (file,) = table.files
    if table.time_kind not in ("local", "zoned"):
        raise InputError(
            f"No dates were found in {file.name}.",
            "Give each row its date and time, as in 2024-03-01T12:00:00Z; or name their column "
            "with {time}, and their spelling with {time_format}.",
        )
    return file


def sort_by_time(files: Sequence[TableFile], habits: Habits) -> list[TableFile]:
    """Together, an asset's files may show an order of day and month that none shows alone."""
    plans = settle_dates([file.plan for file in files], _precedent(habits))
    for file, plan in zip(files, plans, strict=True):
        file.plan = plan
    return sorted(files, key=lambda file: file.plan.timing.start if file.plan.timing else 0)


class RecordTable:
    """To be read once."""

    def __init__(self, file: TableFile, job: Job, habits: Habits) -> None:
        self._file, self._habits, plan = file, habits, file.plan
        self._latest_time = habits.get("latest_time")
        self._units: dict[str, str] = dict(habits.get("units", {}))
        numeric, worded = _choose_columns(plan, job)
        check_size(len(numeric) + len(worded), limits.MAX_SENSORS, "sensors")
        # A first table in GiB and a later one in MiB give numbers in the same unit.
        for each in numeric:
            if each.reason != EMPTY and len(self._units) < limits.MAX_SENSORS:
                self._units.setdefault(each.column.name, each.column.cell_unit)
        columns = tuple(
            each.column._replace(cell_unit=self._units.get(each.column.name, ""))
            for each in numeric
        )
        if plan.clock and plan.clock.rival and not habits.get("date_order"):
            fact = f"The dates in {file.name} are read {plan.clock.note}, but may be otherwise."
            file.flaws.warn(Note(fact, "Say which with {time_format}."))
        # The schema goes by names, which are made up where the table has none.
        heading = replace(plan.heading, names=plan.heading.names or plan.names)
        file.plan = replace(plan, heading=heading)
        wanted = Wanted(
            _precedent(habits, Schema(columns)),
            carry=dict.fromkeys(worded, "running"),
            may_grow=file.wanted.may_grow,
            is_excerpt=True,
        )
        self._table = Table([file], wanted, None)
        self._form: Form = "scan" if self._table.is_sparse.any() else "row"
        file.differences = []
        schema = self._table.schema
        names = unique([_tidy(name) for name in (*schema.names, *schema.extras)])
        self._names, self._extras = names[: len(columns)], names[len(columns) :]

    @property
    def habits(self) -> Habits:
        """With what this table has added, as far as it has been read."""
        habits = self._habits | {"latest_time": self._latest_time, "units": self._units}
        if order := self._table.date_order:
            habits |= {"date_order": order, "is_order_sure": self._table.is_order_sure}
        return habits

    def parts(self) -> Iterator[list[Record]]:
        """Oldest first. In long form, the first and last scan may go on in another table."""
        is_long = self._file.plan.long_form is not None
        held: list[Record] = []
        for batch in self._file.batches():
            for span in spans(batch.n_rows, max(_PART_CELLS // batch.values.shape[1], 1)):
                records = self._convert(batch.at(span))
                if is_long and not held:
                    records[0] = records[0]._replace(form="reading")
                if held:
                    yield held
                held = records
        if held:
            yield [*held[:-1], held[-1]._replace(form="reading")] if is_long else held

    @property
    def unfinished(self) -> list[Record]:
        """After the parts: the last line or scan of a file that may grow, less any cut number."""
        batch = self._file.unfinished
        records = self._convert(batch) if batch and batch.n_rows else []
        is_long = self._file.plan.long_form is not None
        return [each._replace(form="reading") for each in records] if is_long else records

    def _convert(self, batch: Batch) -> list[Record]:
        assert batch.times is not None
        times = batch.times.nanoseconds.tolist()
        offsets = (batch.times.offsets // SECOND).tolist()
        is_zoned, records = batch.times.kind == "zoned", []
        rows = batch.values.tolist(), batch.is_held.tolist(), batch.extras.tolist()
        for time, offset, values, is_held, texts in zip(times, offsets, *rows, strict=True):
            cells: dict[str, Cell] = {
                name: value if math.isfinite(value) else None
                for name, value, held in zip(self._names, values, is_held, strict=True)
                if not held
            }
            for name, text in zip(self._extras, texts, strict=True):
                if text or self._form == "row":
                    cells[name] = cell_of(text[:_LONGEST_TEXT] or None)
            records.append(Record(Stamp(time, offset if is_zoned else None), cells, self._form))
        self._latest_time = times[-1]
        return records


def _tidy(name: str) -> str:
    """A spreadsheet's header may take two lines."""
    if printable(name) != name:
        name = printable(" ".join(name.split()))
    return check_name(name, "a sensor")


def _precedent(habits: Habits, schema: Schema | None = None) -> Precedent:
    order = habits.get("date_order", ""), habits.get("is_order_sure", False)
    return Precedent(schema, *order, habits.get("latest_time"))


def _choose_columns(plan: ReadPlan, job: Job) -> tuple[list[Candidate], list[str]]:
    """Those that are read as numbers, and the names of those that are handed over as typed."""
    numeric, worded = list(plan.variables), []
    if plan.long_form:
        numeric = [each for each in plan.candidates if each.reason != UNWANTED]
    elif not plan.own_clocks:
        readings = [each for each in plan.candidates if _may_be_reading(each, plan)]
        # Whether "open" is a state or a fault shows only over many rows.
        words = [each for each in readings if each.reason == TEXT or each.column.role is Role.FLAG]
        numeric = [each for each in readings if each.is_numeric and each not in words]
        if numeric:
            worded = [each.column.name for each in words]
        else:
            numeric = list(plan.variables)
    taken = {*worded, *(each.column.name for each in numeric)}
    needed = Running(job.running, (), lambda _: None).columns
    places = sorted(NameFinder(plan.names, plan.name).find_all(needed))
    return numeric, [*worded, *(plan.names[i] for i in places if plan.names[i] not in taken)]


def _may_be_reading(candidate: Candidate, plan: ReadPlan) -> bool:
    if plan.clock and candidate.position in plan.clock.columns:
        return False
    if candidate.reason == LABEL:  # by its name, which is judged again later, or as the row names
        return is_label_name(candidate.column.name)
    if candidate.reason == EMPTY and plan.heading.names:
        return bool(plan.heading.names[candidate.position].strip())
    return candidate.reason not in (UNWANTED, QUALITY)

"""One or more files as one table, with one schema."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

import numpy as np

from akpca._base.arrays import Flags
from akpca._base.batch import Schema
from akpca._base.notes import InputError, Note, Warn
from akpca._base.time import TimeKind
from akpca._base.words import listed
from akpca._tables.base import Decision, EmptyTableError
from akpca._tables.formats.stream import open_stream
from akpca._tables.infer.dates import settle_dates
from akpca._tables.infer.matching import (
    complete,
    find_extras,
    first_schema,
    lacking_error,
    match,
    match_variables,
)
from akpca._tables.infer.opening import open_sheet
from akpca._tables.infer.planner import make_plan
from akpca._tables.options import ReadOptions, Wanted
from akpca._tables.plan import describe
from akpca._tables.read.assets import AssetPart, Input
from akpca._tables.read.file import TableFile

OnUnusable = Callable[[Input, InputError], None]
_NOTHING_SPECIAL = Wanted()


class Outline(Protocol):
    """What those who take a table's batches need to know of it. `Table` explains each."""

    schema: Schema
    time_kind: TimeKind | None

    @property
    def name(self) -> str: ...

    @property
    def date_order(self) -> str: ...

    @property
    def is_order_sure(self) -> bool: ...

    @property
    def step(self) -> float: ...

    @property
    def is_sparse(self) -> Flags: ...


@contextmanager
def open_table(
    inputs: Input | Sequence[Input],
    options: ReadOptions,
    warn: Warn,
    wanted: Wanted = _NOTHING_SPECIAL,
    on_unusable: OnUnusable | None = None,
) -> Iterator["Table"]:
    """Work out how to read each input. "-" is standard input.

    A file that cannot be used is an error, or else is passed to `on_unusable` and left out. One
    that cannot be opened is always an error. One warning for each file counts its flaws.
    """
    files = []
    for each in [inputs] if isinstance(inputs, Input) else inputs:
        source = each if isinstance(each, AssetPart) else open_stream(each)
        with _tolerating(each, on_unusable):
            sheet = source.sheet() if isinstance(source, AssetPart) else open_sheet(source, options)
            files.append(TableFile(each, sheet, make_plan(sheet, options, wanted), options, warn))
    yield Table(files, wanted, on_unusable)
    for file in files:
        file.flaws.report()


@contextmanager
def _tolerating(input: Input, on_unusable: OnUnusable | None) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if on_unusable is None:
            raise
        on_unusable(input, error)


class Table:
    """Each of its `files`, oldest first, gives batches of the one `schema`."""

    schema: Schema
    time_kind: TimeKind | None

    def __init__(
        self, files: list[TableFile], wanted: Wanted, on_unusable: OnUnusable | None
    ) -> None:
        self.files, self._on_unusable = files, on_unusable
        self.adopt(wanted)

    def adopt(self, wanted: Wanted) -> None:
        """For a caller that has to see the table to know what it wants. No row may be read yet."""
        self._check_not_empty()
        plans = settle_dates([file.plan for file in self.files], wanted.precedent)
        for file, plan in zip(self.files, plans, strict=True):
            file.plan, file.wanted = plan, wanted
        is_dated = all(plan.clock and plan.clock.kind != "elapsed" for plan in plans)
        if is_dated:
            self.files.sort(key=lambda file: file.plan.timing.start if file.plan.timing else 0)
        self._match_files(wanted)
        kinds = [_time_kind(file) for file in self.files]
        is_alike = len(set(kinds)) == 1 or set(kinds) == {"local", "zoned"}
        self.time_kind = kinds[0] if is_alike else None
        for file in self.files:
            file.time_kind = self.time_kind

    def _match_files(self, wanted: Wanted) -> None:
        precedent, files, self.files = wanted.precedent.schema, self.files, []
        schema = precedent or first_schema([file.plan for file in files])
        other = "the model" if precedent else files[0].name
        for file in files:
            with _tolerating(file.input, self._on_unusable):
                if not self.files:
                    plan = file.plan
                    pairs = zip(schema.columns, match_variables(plan, schema, other), strict=True)
                    columns = tuple(complete(*pair) for pair in pairs)
                    extras = find_extras(schema, wanted.carry, plan)
                    self.schema = Schema(columns, tuple(plan.label_names), extras, schema.has_names)
                file.match = match(file.plan, self.schema, wanted.carry, other)
                self.files.append(file)
        self._check_not_empty()
        self._note_differences(other)

    def _check_not_empty(self) -> None:
        if not self.files:
            raise EmptyTableError("None of the files has rows that can be used.")

    def _note_differences(self, other: str) -> None:
        """Once for each column. In long form, a tag may only be silent for now."""
        told = set(self.schema.extras)
        for file in self.files:
            used = told | {found.column.name for found in file.match.variables if found}
            new = [each.column.name for each in file.plan.variables if each.column.name not in used]
            lacking = [] if file.plan.long_form else file.match.lacking
            lacking = [name for name in lacking if name not in told]
            told.update(new, lacking)
            file.differences = []
            if lacking:
                file.differences.append(
                    Note(f"{file.name} lacks {listed(lacking)}, which is read as gaps.")
                )
            if new:
                fact = f"{file.name} has {listed(new)}, which {other} lacks. It is left out."
                file.differences.append(Note(fact, "{ignore} silences this warning."))

    def check_complete(self) -> None:
        """For a caller that cannot do without any of the schema's columns."""
        for file in self.files:
            if file.match.lacking and not file.plan.long_form:
                raise lacking_error(file.plan, file.match.lacking)

    @property
    def name(self) -> str:
        return self.files[0].name + " and the later files" * (len(self.files) > 1)

    @property
    def date_order(self) -> str:
        """ "day first" or "month first", if it has dates such as 03/04; else empty."""
        clock = self.files[-1].clock
        return clock.note if clock and clock.note in ("day first", "month first") else ""

    @property
    def is_order_sure(self) -> bool:
        clock = self.files[-1].clock
        return not (clock and clock.rival)

    @property
    def step(self) -> float:
        """The usual one between rows, in nanoseconds; 0 if it is unknown."""
        timings = (file.plan.timing for file in self.files)
        return next((timing.step for timing in timings if timing and timing.step), 0.0)

    @property
    def is_sparse(self) -> Flags:
        """For each column, whether it is a slow tag, whose last reading stands until the next."""
        plan = self.files[0].plan
        is_tagged = bool(plan.long_form or plan.own_clocks)
        return np.array([column.is_sparse or is_tagged for column in self.schema.columns])

    @property
    def left_out(self) -> dict[str, str]:
        """The first file's columns that are no variables, with the reasons."""
        used = {found.column.name for found in self.files[0].match.variables if found}
        used |= set(self.schema.names)
        return {name: why for name, why in self.files[0].plan.left_out.items() if name not in used}

    def decisions(self, file: TableFile) -> list[Decision]:
        shared = self.left_out
        left_out = {name: why for name, why in file.plan.left_out.items() if name in shared}
        decisions = file.plan.decisions(left_out, len(self.schema.columns))
        return [_crediting(file.options, each) for each in decisions]

    @property
    def descriptions(self) -> list[Note]:
        """A line for each file that says how it is read, unless the one before says the same."""
        notes, last = [], None
        for file in self.files:
            if (decisions := self.decisions(file)) != last:
                notes.append(describe(file.name, decisions))
            last = decisions
        return notes

    @property
    def fraction_read(self) -> float | None:
        """From 0 to 1; None for a pipe."""
        if any(file.is_pipe for file in self.files):
            return None
        shares = [file.is_done or file.sheet.origin.fraction_read or 0 for file in self.files]
        return sum(shares) / len(shares)


def _crediting(options: ReadOptions, decision: Decision) -> Decision:
    is_given = getattr(options, decision.setting, None) not in (None, ())
    is_its_own = decision.subject not in ("order", "left out")  # those only follow from a setting
    return decision._replace(reason="as given") if is_given and is_its_own else decision


def _time_kind(file: TableFile) -> TimeKind | None:
    kind = file.plan.clock.kind if file.plan.clock else None
    return "zoned" if kind == "local" and file.options.timezone else kind

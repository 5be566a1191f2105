"""Delimited text, from a file or from a pipe that may be slow."""

import re
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from akpca._tables.base import SEPARATOR_NAMES, ReadOptions, TableError, shown
from akpca._tables.cells import Kind, split
from akpca._tables.layout import Layout, Sample, find_layout
from akpca._tables.numbers import CellError, NumberReader
from akpca._tables.records import COMMENT, Records
from akpca._tables.table import Block, Table, label_rows

_SAMPLE_ROWS = 200
_SAMPLE_CHARACTERS = 500_000  # ends the sample of a very wide table early
_TOTALS = frozenset({"total", "totals", "total:", "grand total", "sum", "summe", "average"})
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")
_JOINER = "\x1f"


class _Sampler:
    """Collects the records that settle the layout: the same ones however they arrive."""

    def __init__(self) -> None:
        self._rows: Sample = []
        self._comment: Sample = []
        self._size = 0
        self.full = False

    @property
    def sample(self) -> Sample:
        return sorted(self._rows + self._comment)

    def add(self, records: Records) -> Records:
        """Take records until the sample is full, and return the rest."""
        for i, (line, text) in enumerate(zip(*records, strict=True)):
            if self.full:
                return Records(records.lines[i:], records.texts[i:])
            if COMMENT.match(text):
                if not self._rows:
                    self._comment = [(line, text)]  # the last one on top may be the header
            elif text.strip(" \t,;"):
                self._rows.append((line, text))
                self._size += len(text)
                count = len(self._rows)
                self.full = count >= (10 if self._size > _SAMPLE_CHARACTERS else _SAMPLE_ROWS)
        return Records([], [])


class TextTable(Table):
    """A table of delimited text.

    The layout comes from the first rows. A pipe cannot wait for those, so it starts on the
    layout that its first row of data suggests, which the full sample must later confirm.
    """

    _row_word = "line"

    def __init__(
        self,
        name: str,
        batches: Iterator[Records],
        options: ReadOptions,
        progress: Callable[[], float] | None,
    ) -> None:
        self.name, self._options, self._progress = name, options, progress
        self._fault: TableError | None = None
        self._sampler, self._batches = _Sampler(), self._until_fault(batches)
        self._layout = layout = self._start(hurry=progress is None)
        super().__init__(name, layout.columns, layout.header_line is not None, options)

        first = [record for record in self._sampler.sample if record[0] >= layout.first_line]
        self._first = Records([line for line, _ in first], [text for _, text in first])
        rows = (split(text, layout.separator) for text in self._first.texts)
        cells = (row[i] for row in rows for i in self._variables if i < len(row))
        self._numbers = NumberReader(options, layout.separator, cells)
        # A row may stop short of the last columns only if they hold text that nobody reads.
        needed = [i for i, kind in enumerate(layout.kinds) if kind is not Kind.WORD]
        self._shortest = 1 + max(needed + self._variables + layout.columns.labels)
        self._watch_totals = 0 in layout.columns.labels + layout.columns.left_out

    @property
    def fraction_read(self) -> float | None:
        return self._progress() if self._progress else None

    def _start(self, hurry: bool) -> Layout:
        """Read just enough to know the layout."""
        self._provisional, self._after_sample = False, Records([], [])
        for records in self._batches:
            self._after_sample = self._sampler.add(records)
            if self._sampler.full:
                break
            if hurry and records.lines:
                try:
                    layout = self._find_layout()
                except TableError:
                    continue  # titles and headers alone make no table yet
                if layout.convincing:
                    self._provisional = True
                    return layout
        try:
            return self._find_layout()
        except TableError as error:
            raise self._fault or error from None

    def _until_fault(self, batches: Iterator[Records]) -> Iterator[Records]:
        """Hold back an error in the text itself until the rows before it have been delivered."""
        try:
            yield from batches
        except TableError as error:
            self._fault = error

    def _find_layout(self) -> Layout:
        sample = self._sampler.sample
        if sample and _BINARY.search(sample[0][1].replace("\0", "", 1)):
            raise TableError(
                f"{self.name} is not text. Save the table as CSV, Parquet or .npy; "
                "if it is UTF-16 with no byte-order mark, pass --encoding=utf-16-le."
            )
        return find_layout(sample, self._options, self.name)

    def _confirm_layout(self) -> None:
        self._provisional = False
        layout = self._find_layout()
        if layout == self._layout:
            return
        changed = set(layout.columns.variables) ^ set(self._columns.variables)
        if changed and layout.columns.names == self._columns.names:
            raise TableError(
                f"{self._place(self._layout.first_line, min(changed))}: the first rows misled "
                "about whether it holds numbers. Settle it with --missing, --columns or --ignore."
            )
        raise TableError(
            f"{self.name}, line {self._layout.first_line}: this seemed to start the data, but the "
            "rows after it disagree. Remove any title, or use --separator, --header or --no-header."
        )

    def _describe(self) -> str:
        layout, parts = self._layout, []
        if len(layout.kinds) > 1:
            parts.append(f"{SEPARATOR_NAMES.get(layout.separator, layout.separator)}-separated")
        if self._numbers.decimal == ",":
            parts.append("decimal commas")
        parts.append(f"header on line {layout.header_line}" if self.has_header else "no header")
        if layout.skipped:
            parts.append(f"data from line {layout.first_line} (titles and units skipped)")
        return ", ".join(parts)

    def _read(self) -> Iterator[Block]:
        for records in chain([self._first, self._after_sample], self._later_batches()):
            block = self._read_plain(records)
            if block is None:
                yield from self._read_split(records)
            else:
                yield block

    def _later_batches(self) -> Iterator[Records]:
        for records in self._batches:
            if self._provisional:
                self._sampler.add(records)
                if self._sampler.full:
                    self._confirm_layout()
            yield records
        if self._fault:
            raise self._fault
        if self._provisional:
            self._confirm_layout()

    def _read_plain(self, records: Records) -> Block | None:
        """Read even rows with no quotes, comments or gaps, without splitting them in Python."""
        texts, separator, width = records.texts, self._layout.separator, len(self._layout.kinds)
        whole = "".join(texts)
        if not whole or whole.isspace() or '"' in whole or "#" in whole or "`" in whole:
            return None
        if separator == " ":
            values = self._numbers.read_many(texts, None, None)
            if values is None or values.shape[1] != width:
                return None
            values = values[:, self._variables]
        else:
            spare = texts[0].count(separator) + 1 - width
            ending, count = separator * spare, width - 1 + spare
            if spare < 0 or not all(
                t.count(separator) == count and t.endswith(ending) for t in texts
            ):
                return None
            values = self._numbers.read_many(texts, separator, self._variables)
        if values is None:
            return None
        if not self._columns.labels and not self._watch_totals:
            return Block(values, [()] * len(values), np.array(records.lines))
        stop = max(self._columns.labels, default=0) + 1
        rows = [text.split(None if separator == " " else separator, stop) for text in texts]
        return None if any(map(self._is_totals, rows)) else self._block(values, rows, records.lines)

    def _read_split(self, records: Records) -> Iterator[Block]:
        """Split each record, pass over those that are not data, and stop at a malformed one."""
        rows, lines, problem = [], [], None
        for line, text in zip(*records, strict=True):
            cells = split(text, self._layout.separator)
            if COMMENT.match(text) or not "".join(cells).strip(" \t,;\xa0\x1a"):
                continue
            if problem := self._fault_in_shape(cells):
                problem = f"{self.name}, line {line}: {problem}"
                break
            rows.append(cells)
            lines.append(line)
        if rows:
            yield from self._read_rows(rows, lines)
        if problem:
            raise TableError(problem)

    def _is_totals(self, cells: list[str]) -> bool:
        return self._watch_totals and cells[0].strip().lower() in _TOTALS

    def _fault_in_shape(self, cells: list[str]) -> str | None:
        width = len(self._layout.kinds)
        if len(cells) < self._shortest or "".join(cells[width:]).strip():
            return (
                f"expected {width} cells but found {len(cells)}, starting with {shown(cells[0])}. "
                "Mend the row, or check --separator."
            )
        if self._is_totals(cells):
            return (
                f"{shown(cells[0])} looks like a row of totals. Remove the row; "
                "if it is data, pass --ignore=1."
            )
        return None

    def _read_rows(self, rows: list[list[str]], lines: list[int]) -> Iterator[Block]:
        """Read cells in bulk if missing values are all that is odd in them, else one by one."""
        gaps, variables = self._numbers.spellings_of_missing, self._variables
        texts = [_JOINER.join(["nan" if r[i] in gaps else r[i] for i in variables]) for r in rows]
        values = self._numbers.read_many(texts, _JOINER, None) if texts[0].strip() else None
        if values is None or values.shape[1] != len(variables):
            values = np.empty((len(rows), len(variables)))
            for n, cells in enumerate(rows):
                try:
                    values[n] = self._read_cells(cells, lines[n])
                except TableError:
                    yield self._block(values[:n], rows[:n], lines[:n])
                    raise
        yield self._block(values, rows, lines)

    def _read_cells(self, cells: list[str], line: int) -> list[float]:
        values = []
        for i in self._variables:
            try:
                values.append(self._numbers.read(cells[i]))
            except CellError as error:
                on_top = line == self._layout.first_line and not self.has_header
                hint = " If this row holds the names, pass --header." * on_top
                raise TableError(
                    f"{self._place(line, i)}: {shown(cells[i].strip())} {error}{hint}"
                ) from None
        return values

    def _block(self, values: NDArray[np.float64], rows: list[list[str]], lines: list[int]) -> Block:
        columns = [[cells[i].strip() for cells in rows] for i in self._columns.labels]
        return Block(values, label_rows(columns, len(rows)), np.array(lines, dtype=np.int64))

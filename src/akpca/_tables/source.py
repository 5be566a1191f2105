"""One file or pipe: what was understood of it, and its blocks."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from akpca._tables import roles as why
from akpca._tables.base import counted, listed, printable, shown
from akpca._tables.block import Block
from akpca._tables.clock import Clock
from akpca._tables.flaws import Flaws
from akpca._tables.grid import Grid
from akpca._tables.long_form import LongForm, find_long_form
from akpca._tables.names import NameFinder
from akpca._tables.numbers import NumberReader
from akpca._tables.opening import open_sheet, unpacked
from akpca._tables.options import ReadOptions, is_none
from akpca._tables.order import with_steps_noted
from akpca._tables.plans import long_plan, wide_plan
from akpca._tables.roles import Roles, find_roles
from akpca._tables.rows import RowReader
from akpca._tables.sample import Sample, first_rows, with_later_rows
from akpca._tables.sentinels import Sentinels
from akpca._tables.stream import open_stream
from akpca._tables.times import NO_TIME, TimeKind, from_wall_clock, offsets_at, usual_step

_TAG_CYCLES, _FEWEST_LIVE_ROWS = 3, 6  # that a live pipe in long form must show


class Source:
    def __init__(self, path: str | Path, options: ReadOptions, n_awaited: int = 1) -> None:
        self.stream = stream = unpacked(open_stream(path))
        self.name, self._options = stream.name, options
        self._sheet = sheet = open_sheet(stream, options)
        self.flaws = Flaws(self.name, is_strict=options.strict, is_live=stream.is_live)
        sample, roles, form = self._awaited(n_awaited) if stream.is_live else self._surveyed()

        self.has_header = sample.has_header
        numbers = NumberReader(sample.profile, options)
        reader = RowReader(
            self.name,
            sheet.heading,
            sample.names,
            numbers,
            roles.clock,
            roles.variables,
            roles.labels,
            is_file=stream.fraction_read is not None,
            qualities=roles.qualities,
        )
        long = form and long_plan(sample, roles, reader, form, sheet, stream.is_live)
        self.plan = long or wide_plan(sample, roles, reader, stream.is_live)
        self._reader = self.plan.shape.reader

        self.step = usual_step(sample.times_by(roles.clock)) if roles.clock else 0.0
        self._starts = {}
        for clock in self._clocks:
            times = sample.times_by(clock)
            self._starts[clock.note] = int(times[times != NO_TIME].min())

    @property
    def clock(self) -> Clock | None:
        return self._reader.clock

    @property
    def _clocks(self) -> list[Clock]:
        return list(filter(None, (self.clock, self.clock and self.clock.rival)))

    @property
    def time_kind(self) -> TimeKind | None:
        kind = self.clock.kind if self.clock else None
        return "zoned" if kind == "local" and self._options.timezone else kind

    def starts(self) -> dict[str, int]:
        """The earliest time among the first rows, by each reading of their dates that fits."""
        return {clock.note: self._starts[clock.note] for clock in self._clocks}

    def settle_dates(self, note: str, *, is_sure: bool) -> None:
        if self.clock and self.clock.rival:
            clock = self.clock if self.clock.note == note else self.clock.swapped()
            self._reader.clock = replace(clock, rival=None) if is_sure else clock

    def cell_unit(self, column: int) -> str:
        return self._reader.numbers.units.get(self.plan.columns[column].owner, "")

    def convert_to(self, column: int, unit: str) -> None:
        """For cells that carry a unit."""
        if unit and self.cell_unit(column):
            self.plan.columns[column].unit = unit
            self._reader.numbers.units[self.plan.columns[column].owner] = unit

    def carry(self, names: list[str], flag: str) -> None:
        """Add the cells of these columns to each row's labels."""
        positions = NameFinder(self._reader.names, self.name).positions(names, flag)
        self._reader.labels = [*self._reader.labels, *positions]

    def summary(self, n_variables: int, left_out: dict[str, str]) -> str:
        labels = self.plan.label_columns
        parts = [self._sheet.heading.description, *self.plan.notes]
        parts.append(counted(n_variables, "numeric column"))
        if labels:
            parts.append(f"rows labelled by {listed(labels)}")
        parts += self._time_notes()
        by_reason: dict[str, list[str]] = {}
        for name, reason in left_out.items():
            if reason != why.UNWANTED and name not in labels:
                by_reason.setdefault(reason, []).append(name)
        for reason, names in by_reason.items():
            remedy = " (give it to --truth, or to --columns to use it)" * (reason == why.TRUTH)
            parts.append(f"left out as {reason}: {listed(names)}{remedy}")
        return printable(f"{self.name}: {'; '.join(parts)}")

    def blocks(self, wanted: list[int], gaps: bool) -> Iterator[Block]:
        blocks = self.plan.shape.blocks(self._sheet, wanted, self.flaws, gaps)
        blocks = self._without_sentinels(blocks, wanted)
        if not self.clock:
            return blocks
        if self._options.timezone and self.clock.kind != "elapsed":
            blocks = _in_zone(blocks, self._options.timezone, self.clock.kind)
        return with_steps_noted(blocks, self.flaws)

    def _surveyed(self) -> tuple[Sample, Roles, LongForm | None]:
        """From a file's first rows and, where those leave something open, from later ones."""
        sample, roles, _ = understood = self._understood(*first_rows(self._sheet, self.name, None))
        blank = [i for i in sample.blank_columns if roles.reasons.get(i) != why.UNWANTED]
        is_time_open = bool(roles.clock and roles.clock.rival)
        if sample.is_whole or not (blank or is_time_open):
            return understood
        return self._understood(with_later_rows(self._sheet, sample.grid, blank, roles.clock), True)

    def _awaited(self, n_rows: int) -> tuple[Sample, Roles, LongForm | None]:
        """From a live pipe's first rows. In long form, those must show which tags there are."""
        while True:
            sample, roles, form = self._understood(*first_rows(self._sheet, self.name, n_rows))
            n_tags = form.tags_of(sample.texts).n_unique() if form and form.is_plain else 0
            n_needed = max(_TAG_CYCLES * n_tags, _FEWEST_LIVE_ROWS) if n_tags else 0
            if sample.is_whole or n_needed <= max(n_rows, len(sample.grid)):
                return sample, roles, form
            n_rows = n_needed

    def _understood(self, grid: Grid, is_whole: bool) -> tuple[Sample, Roles, LongForm | None]:
        """Choices that name no column of the file may still name tags."""
        options = self._options
        sample = Sample(self.name, self._sheet.heading, options, grid, is_whole)
        finder = NameFinder(sample.names, self.name)
        ignored = finder.positions(filter(finder.knows, options.ignore), "--ignore")
        is_by_tag = options.long or not all(map(finder.knows, options.columns))
        asked = [] if is_by_tag else finder.positions(options.columns, "--columns")
        roles = find_roles(sample, set(ignored), list(dict.fromkeys(asked)))
        return sample, roles, None if asked else find_long_form(sample, roles)

    def _time_notes(self) -> list[str]:
        clock, labels = self.clock, self.plan.label_columns
        if clock is None:
            looks_timed = any(re.search("(?i)time|date", name) for name in labels)
            is_lost = looks_timed and not is_none(self._options.time)
            note = "no time could be read from them (see --time and --time-format)"
            return [note] if is_lost else []
        if not clock.columns:
            return ["times from the start and the step above the table"]
        doubt = f", though {clock.rival.note} fits too (see --time-format)" if clock.rival else ""
        names = [self._reader.names[i] for i in clock.columns]
        subject = "time" if names == labels else f"time in {listed(names)}"
        if clock.note:
            return [f"{subject}: {clock.note}{doubt}"]
        return [] if names == labels else [subject]

    def _without_sentinels(self, blocks: Iterator[Block], wanted: list[int]) -> Iterator[Block]:
        sentinels = Sentinels([self.plan.columns[i].unit for i in wanted])
        for block in blocks:
            for k, code in sentinels.find(block.values):
                if len(rows := np.flatnonzero(block.values[:, k] == code)):
                    block.values[rows, k] = np.nan
                    example = f"{code:g} in {shown(self.plan.columns[wanted[k]].name)}"
                    self.flaws.note("code{s} for no reading, left as a gap", len(rows), example)
            yield block


def _in_zone(blocks: Iterator[Block], zone: str, kind: TimeKind) -> Iterator[Block]:
    latest = NO_TIME
    for block in blocks:
        known = np.where(block.times == NO_TIME, 0, block.times)
        times = from_wall_clock(known, zone, latest) if kind == "local" else known
        latest = max(latest, times.max())
        offsets = offsets_at(times, zone)
        yield block._replace(
            times=np.where(block.times == NO_TIME, NO_TIME, times), offsets=offsets
        )

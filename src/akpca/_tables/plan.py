"""`ReadPlan`: every decision about one file. `infer` makes it, and `read` carries it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import polars as pl

from akpca._base.batch import Column
from akpca._base.notes import Note
from akpca._base.words import counted, listed, shown
from akpca._tables.base import Decision
from akpca._tables.clock import Clock, Texts
from akpca._tables.formats.sheet import Heading
from akpca._tables.numbers import Marks
from akpca._tables.order import Direction
from akpca._tables.quality import Quality

# Why a column is no variable. `akpca info --json` gives these words.
TEXT, EMPTY, LABEL, TRUTH = "text", "empty", "a label", "labels of the truth"
COUNTER, SECOND_CLOCK, QUALITY = "a counter", "a second clock", "a quality code"
UNWANTED, ASIDE, ID = "not asked for", "beside the values", "an id"
_EVIDENCE = {
    TEXT: "mostly words",
    EMPTY: "no reading in the whole file",
    TRUTH: "by its name, and its few values",
    COUNTER: "it counts the rows",
    SECOND_CLOCK: "it repeats the time",
    QUALITY: "by its name, beside the column that it judges",
    ASIDE: "in long form, one column holds the values",
}


class Candidate(NamedTuple):
    """A column of the file or, in long form, a tag."""

    column: Column
    position: int  # of its cells in the file, from 0
    reason: str | None = None  # for which it is left out
    is_numeric: bool = True


@dataclass(frozen=True)
class LongForm:
    """A row for each time, tag and value."""

    keys: list[int]  # the columns that together name the tag
    value: int
    value_name: str  # for a tag that has no name

    def tags_of(self, texts: Texts) -> pl.Series:
        if not self.keys:
            return pl.repeat(self.value_name, len(next(iter(texts.values()))), eager=True)
        parts = pl.DataFrame([texts[key].replace("", None).alias(str(key)) for key in self.keys])
        tags = parts.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True))
        return tags.to_series().replace("", self.value_name)


@dataclass(frozen=True)
class Timing:
    clock: Clock
    step: float  # the usual one, in nanoseconds; 0 if the sample shows none
    direction: Direction
    starts: Mapping[str, int]  # the earliest time, by each order of day and month that fits
    # For dates with no year: the first row's, and the latest row's time if that year is ANY_YEAR.
    first_year: int = 0
    end: int = 0

    @property
    def start(self) -> int:
        return self.starts[self.clock.note]

    def with_date_order(self, order: str, *, is_sure: bool) -> Self:
        """Only dates that could be read either way are affected."""
        clock = self.clock
        if clock.rival is None or order not in self.starts:
            return self
        clock = clock if clock.note == order else clock.swapped()
        return replace(self, clock=replace(clock, rival=None) if is_sure else clock)


@dataclass(frozen=True, eq=False)
class ReadPlan:
    """Columns go by their positions in the file, from 0."""

    name: str
    heading: Heading
    names: list[str]  # of the file's columns
    marks: Marks
    candidates: list[Candidate]
    variables: list[Candidate]  # in the order of the values
    labels: list[int]  # copied to the results, as typed
    left_out: dict[str, str]  # with the reasons
    timing: Timing | None
    findings: tuple[Decision, ...]  # about the shape and the variables
    qualities: Mapping[int, Quality] = field(default_factory=dict)  # by the column that each judges
    long_form: LongForm | None = None
    own_clocks: Mapping[int, Clock] = field(default_factory=dict)  # if each variable has its stamps
    watched: tuple[int, ...] = ()  # taken for text on the few first rows of a live pipe

    @property
    def has_header(self) -> bool:
        return self.heading.names is not None

    @property
    def clock(self) -> Clock | None:
        return self.timing.clock if self.timing else None

    @property
    def label_names(self) -> list[str]:
        return [self.names[i] for i in self.labels]

    def place(self, line: int, column: int | None = None) -> str:
        row = f"{self.heading.row_word} {line}"
        return (
            row if column is None else f"{row}, column {column + 1} ({shown(self.names[column])})"
        )

    def decisions(self, left_out: Mapping[str, str], n_variables: int) -> list[Decision]:
        """All of them, for a table that uses so many variables and not these columns."""
        found = [*self.heading.decisions, *self.findings]
        count = counted(n_variables, "numeric column")
        found.append(Decision("variables", count, "all that is not left out", "columns"))
        if self.labels:
            finding = f"rows labelled by {listed(self.label_names)}"
            found.append(Decision("labels", finding, "times and ids are copied to the results"))
        found += self._about_time()
        by_reason: dict[str, list[str]] = {}
        for name, reason in left_out.items():
            if reason != UNWANTED and name not in self.label_names:
                by_reason.setdefault(reason, []).append(name)
        for reason, names in by_reason.items():
            finding = f"left out as {reason}: {listed(names)}"
            evidence = _EVIDENCE.get(reason, "by its name")
            found.append(Decision("left out", finding, evidence, "columns", reason == TRUTH))
        return found

    def _about_time(self) -> list[Decision]:
        if self.timing is None:
            return []
        clock = self.timing.clock
        if not clock.columns:
            finding = "times from the start and the step above the table"
            return [Decision("time", finding, "the rows have no stamps", "time")]
        names = [self.names[i] for i in clock.columns]
        remarks = [clock.note] * bool(clock.note)
        if clock.rival:
            remarks.append(f"though {clock.rival.note} fits too")
        if clock.lacks_year:
            remarks.append(f"no year, so {self.timing.first_year}")
        finding = "time" if names == self.label_names else f"time in {listed(names)}"
        if remarks:
            finding += f": {', '.join(remarks)}"
        reason = "this reading gives the most regular steps"
        decision = Decision("time", finding, reason, "time_format", bool(clock.rival))
        return [] if finding == "time" else [decision]


def describe(name: str, decisions: list[Decision]) -> Note:
    """One line, which names the settings for what is in doubt."""
    doubts = dict.fromkeys(f"{{{each.setting}}}" for each in decisions if each.is_doubtful)
    advice = f"(see {', '.join(doubts)})" if doubts else ""
    return Note(f"{name}: {'; '.join(each.finding for each in decisions)}", advice)

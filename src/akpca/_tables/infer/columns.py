"""The part that each column plays: time, variable, label, or none, and why."""

import re
from dataclasses import dataclass, field

import numpy as np

from akpca._base.arrays import Floats
from akpca._base.notes import InputError
from akpca._base.time import DAY, HOUR, LENGTHS, NO_TIME
from akpca._base.words import shown
from akpca._tables.cells import Kind
from akpca._tables.clock import Clock
from akpca._tables.infer.clocks.counted import is_time_name
from akpca._tables.infer.clocks.search import find_clocks, given_clock
from akpca._tables.infer.sample import Sample
from akpca._tables.names import NameFinder, is_label_name, words_of
from akpca._tables.options import is_none
from akpca._tables.plan import (
    COUNTER,
    EMPTY,
    ID,
    LABEL,
    QUALITY,
    SECOND_CLOCK,
    TEXT,
    TRUTH,
    UNWANTED,
)
from akpca._tables.quality import MOST_CODES, Quality, is_quality_name

_COUNTER_NAME = re.compile(
    r"(?:(?:record|rec|row|line|scan|sample|seq(?:uence)?|entry|frame|packet|serial|sr|sl|lfd)"
    r" ?(?:no|nr|num|number|id|index|count)?)|no|nr|n|num|number|i|counter|count|step"
)
_SURE_COUNTER_NAME = re.compile(r"record|rec(?:ord)? ?(?:no|nr|num|number)|seq(?:uence)?")
_TRUTH_NAME = re.compile(
    r"(?:is |has |true |machine )?(?:anomaly|anomalous|fault|faulty|failure|attack|att|outlier"
    r"|change ?point|label|class|ground truth|truth|target)s?"
    r"(?: (?:flag|label|number|no|id|type|class|code))?"
)
# In a column of two values, these tell wherever they stand. "Pump fault" is a signal, though.
_TRUTH_WORD = re.compile(r"\b(?:attack|anomaly|label)\b")
_ID_NAME = re.compile(
    r"stn|station|serial|(?:site|station|serial|device|logger|sensor) (?:no|nr|num|number|id|code)"
    r"|firmware(?: ver(?:sion)?)?"
)
_PART_NAME = re.compile("year|month|week|weekday|day|doy|day ?of ?(?:week|month|year)|hour|minute")
_MOST_CLASSES = 50
_HOUR_ROUNDING = 0.01  # of a time of day that is written as 13.583
_FEWEST_COUNTED = 20  # rows, for a column to be known by its values alone
_NEARLY_ALL = 0.95
_CLOCK_UNITS = np.array([*LENGTHS.values(), 100, DAY / 1e6])  # with .NET's ticks, and microdays


@dataclass(eq=False)
class Roles:
    """Columns go by their positions, from 0."""

    clock: Clock | None
    other_clocks: list[Clock]
    variables: list[int]
    labels: list[int]  # copied to the output, as typed
    reasons: dict[int, str]  # for each that is neither a variable nor part of the clock
    qualities: dict[int, Quality] = field(default_factory=dict)  # by the column that it judges


def find_roles(sample: Sample, ignored: set[int], asked: list[int], inputs: set[int]) -> Roles:
    names, kinds, options = sample.names, sample.kinds, sample.options
    usable = [i for i in range(len(names)) if i not in ignored]
    clocks = [] if is_none(options.time) else _clocks(sample, usable)
    clock, timing = (clocks[0], clocks[0].columns) if clocks else (None, [])
    roles = Roles(clock, clocks[1:], [i for i in asked if i not in ignored], [], {})
    roles.reasons = dict.fromkeys(sorted(ignored), UNWANTED)
    times = sample.times_by(clock) if clock else None
    repeating = _repeating_the_time(sample, clocks)
    for i in sorted({*usable} - {*asked}):
        is_index = i in sample.heading.index or (i == 0 and sample.has_row_names)
        has_numbers = kinds[i] not in (Kind.WORD, Kind.TIME) or i in sample.flags
        if i in inputs and has_numbers and i not in timing:
            roles.variables.append(i)
        elif is_index or i in timing or kinds[i] is Kind.TIME or _is_label(sample, i):
            roles.labels.append(i)
            if i not in timing:
                is_clock = clock and (kinds[i] is Kind.TIME or is_time_name(names[i]))
                roles.reasons[i] = SECOND_CLOCK if is_clock else LABEL
        elif asked:
            roles.reasons[i] = UNWANTED
        elif i in repeating:
            roles.reasons[i] = SECOND_CLOCK
        elif reason := _reason_against(sample, i, times):
            roles.reasons[i] = reason
        else:
            roles.variables.append(i)
    if not roles.variables:  # better a doubtful variable than none
        doubtful = (COUNTER, SECOND_CLOCK, TRUTH, ID)
        roles.variables = [i for i, why in roles.reasons.items() if why in doubtful]
        roles.variables = [i for i in roles.variables if i not in roles.labels]
        roles.reasons = {i: why for i, why in roles.reasons.items() if i not in roles.variables}
    _pair_qualities(sample, roles, [*asked, *inputs])
    return roles


def check_numbers(sample: Sample, variables: list[int]) -> None:
    for i, (line, cell) in sample.profile.marks.doubts.items():
        if i in variables:
            raise InputError(
                f"{sample.name}, line {line}, column {i + 1} ({shown(sample.names[i])}): "
                f"{shown(cell)} may hold a decimal comma or thousands.",
                "Say which with {decimal}.",
            )


def _clocks(sample: Sample, usable: list[int]) -> list[Clock]:
    options = sample.options
    if not options.time:
        return find_clocks(sample, usable, options.time_format)
    columns = NameFinder(sample.names, sample.name).positions(options.time, "time")
    return [given_clock(sample, columns, options.time_format)]


def _repeating_the_time(sample: Sample, clocks: list[Clock]) -> set[int]:
    """The columns of the other clocks and, where no names tell, those amid the first one's."""
    columns = {i for clock in clocks[1:] for i in clock.columns}
    if clocks and clocks[0].columns and not sample.has_header:
        is_spelled = any(sample.kinds[i] is Kind.TIME for i in clocks[0].columns)
        if not is_spelled:
            columns.update(range(min(clocks[0].columns), max(clocks[0].columns)))
    return columns


def _is_label(sample: Sample, column: int) -> bool:
    """By its name, unless that is "Sample" or "Index" and it holds fractions that go both ways."""
    name = sample.names[column]
    if words_of(name) not in ("sample", "index"):
        return is_label_name(name)
    values = sample.numbers[:, column]
    steps = np.diff(values)
    is_measured = np.any(values % 1 > 0) and np.any(steps > 0) and np.any(steps < 0)
    return is_label_name(name) and not is_measured


def _reason_against(sample: Sample, column: int, times: np.ndarray | None) -> str | None:
    kind, name = sample.kinds[column], words_of(sample.names[column])
    if kind is Kind.WORD and column not in sample.flags:
        return TEXT
    if column in sample.blank_columns:
        is_spacer = kind is Kind.EMPTY and not sample.typed_names[column]
        return EMPTY if sample.is_whole or (is_spacer and sample.has_header) else None
    values = sample.numbers[:, column]
    is_present = np.isfinite(values)
    if not is_present.any():
        return None
    present = values[is_present]
    is_whole = not (present % 1).any()
    if is_whole and _is_truth(present, name):
        return TRUTH
    if _ID_NAME.fullmatch(name) and present.min() == present.max():
        return ID
    if is_whole and _is_counter(present, name):
        return COUNTER
    if times is None:
        return None
    if is_whole and _PART_NAME.fullmatch(name):
        return SECOND_CLOCK
    is_timed = is_present & (times != NO_TIME)
    return SECOND_CLOCK if _keeps_time(values[is_timed], times[is_timed]) else None


def _is_truth(values: Floats, name: str) -> bool:
    if name == "target" and values.min() > 1:  # a set point: classes count from 0 or 1
        return False
    if _TRUTH_NAME.fullmatch(name):
        return len(np.unique(values)) <= _MOST_CLASSES
    return bool(_TRUTH_WORD.search(name)) and bool(np.all(np.abs(values) <= 1))


def _is_counter(values: Floats, name: str) -> bool:
    steps = np.diff(values)
    if len(values) < _FEWEST_COUNTED:
        return bool(_SURE_COUNTER_NAME.fullmatch(name))
    steps = np.sign(steps) if _COUNTER_NAME.fullmatch(name) else steps
    return max(np.mean(steps == 1), np.mean(steps == -1)) >= _NEARLY_ALL


def _keeps_time(values: Floats, times: np.ndarray) -> bool:
    """Whether it gains one for each second, or each day, or each of some other unit."""
    if len(values) < _FEWEST_COUNTED:
        return False
    is_hour = np.abs(values - times % DAY / HOUR) < _HOUR_ROUNDING
    if is_hour.all() and values.min() < values.max():
        return True
    lag = len(values) // 2
    gained, passed = values[lag:] - values[:-lag], times[lag:] - times[:-lag]
    if not passed.any() or np.mean(gained * passed > 0) < _NEARLY_ALL:
        return False
    units = passed[gained != 0] / gained[gained != 0]
    nearest = _CLOCK_UNITS[np.abs(np.log(_CLOCK_UNITS / np.median(units))).argmin()]
    return bool(np.mean(np.abs(units / nearest - 1) < 0.01) >= _NEARLY_ALL)


def _pair_qualities(sample: Sample, roles: Roles, asked: list[int]) -> None:
    """Such as "Flow Quality" beside "Flow"."""
    by_name = {words_of(sample.names[i]): i for i in roles.variables}
    for i, name in enumerate(sample.names):
        owner, _, last = words_of(name).rpartition(" ")
        if owner not in by_name or i in asked or roles.reasons.get(i) == UNWANTED:
            continue
        codes = sample.numbers[:, i]
        codes = np.unique(codes[np.isfinite(codes)])
        if len(codes) > MOST_CODES or np.any(codes % 1):
            continue
        # A pump's status is a variable, unless it is worded as a quality is.
        if is_quality_name(last) and (last != "status" or sample.kinds[i] is Kind.WORD):
            roles.qualities[by_name[owner]] = Quality.of(i, name, sample.numbers[:, i])
            roles.reasons[i] = QUALITY
    roles.variables = [i for i in roles.variables if i not in roles.reasons]

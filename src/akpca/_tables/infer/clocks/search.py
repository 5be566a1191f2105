"""Which columns tell the time."""

from akpca._base.notes import InputError
from akpca._base.time import LENGTHS, usual_step
from akpca._base.words import listed, shown
from akpca._tables.cells import Kind
from akpca._tables.clock import (
    Clock,
    Formatted,
)
from akpca._tables.infer.clocks.counted import counted_clock, in_unit, is_time_name
from akpca._tables.infer.clocks.evidence import if_readable, is_evident
from akpca._tables.infer.clocks.parts import PARTS, calendar_clocks, with_fraction, with_time_of_day
from akpca._tables.infer.clocks.preamble import ticking_clocks
from akpca._tables.infer.clocks.spelled import spelled_clock
from akpca._tables.infer.sample import Sample


def find_clocks(sample: Sample, allowed: list[int], time_format: str | None) -> list[Clock]:
    """The rows' clock first, and then any other columns of whole stamps."""
    spelled = [i for i in allowed if sample.kinds[i] is Kind.TIME]
    numeric = [i for i in allowed if sample.kinds[i] is Kind.NUMBER]
    if time_format:
        return [_formatted_clock(sample, allowed, time_format)]
    clocks = [clock for i in spelled if (clock := spelled_clock(sample, i))]
    clocks += filter(None, (counted_clock(sample, i) for i in numeric))
    dated = [clock for clock in clocks if clock.kind != "elapsed"]
    dated += calendar_clocks(sample, numeric)
    times_of_day = [clock for clock in clocks if clock.is_time_of_day]
    dated = [with_time_of_day(sample, clock, times_of_day, numeric) for clock in dated]
    dated = [with_fraction(sample, clock, numeric) for clock in dated]
    if not sample.has_header:  # numbers need names, or else evidence
        dated = [each for each in dated if each.columns[0] in spelled or is_evident(sample, each)]
    # An export's first stamps may be those of its query, which are the same in every row.
    dated.sort(key=lambda clock: not usual_step(sample.times_by(clock)))
    elapsed = [clock for clock in clocks if clock.kind == "elapsed"]
    return dated or elapsed[:1] or list(ticking_clocks(sample.heading.preamble))


def given_clock(sample: Sample, columns: list[int], time_format: str | None) -> Clock:
    if time_format:
        return _formatted_clock(sample, columns, time_format)
    found = find_clocks(sample, columns, None)
    if found and found[0].columns:
        return found[0]
    if len(columns) == 1 and (clock := counted_clock(sample, columns[0], is_given=True)):
        return clock
    raise _unreadable(sample, columns, "Give its format with {time_format}.")


def _unreadable(sample: Sample, columns: list[int], remedy: str) -> InputError:
    names = [sample.names[i] for i in columns]
    first = " ".join(sample.texts[i][0] for i in columns)
    return InputError(f"{sample.name}: {shown(first)} in {listed(names)} is no time.", remedy)


def _formatted_clock(sample: Sample, allowed: list[int], spelling: str) -> Clock:
    """Try the columns that look like times or are named so, alone and with their neighbours."""
    likely = [i for i in allowed if sample.kinds[i] is Kind.TIME or is_time_name(sample.names[i])]
    likely = likely or [i for i in allowed if sample.kinds[i] is Kind.WORD] or allowed[:1]
    groups = [(i,) for i in likely] + [tuple(likely[:2]), tuple(allowed[: len(PARTS)])]
    for columns in groups:
        clock = Clock((Formatted(columns, spelling),), "local")
        if spelling in LENGTHS:
            clock = in_unit(sample, columns[0], LENGTHS[spelling])
        if fitting := if_readable(sample, clock):
            return fitting
    raise _unreadable(sample, likely[:1], "Check {time_format}, and name the column with {time}.")

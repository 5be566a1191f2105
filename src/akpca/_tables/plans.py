"""How a file is to be read: its shape, its variables, and what to tell the user of them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from akpca._base.arrays import Floats
from akpca._tables import roles as why
from akpca._tables.angles import is_angle_name, is_in_degrees
from akpca._tables.base import listed, shown
from akpca._tables.cells import Kind
from akpca._tables.clock import Clock
from akpca._tables.flaws import Flaws
from akpca._tables.long_form import LongForm, take_census
from akpca._tables.names import NameFinder
from akpca._tables.options import is_none
from akpca._tables.order import direction_of, past_midnight
from akpca._tables.roles import Roles, check_variables
from akpca._tables.rows import RowReader, Rows
from akpca._tables.sample import Sample
from akpca._tables.shapes import Long, Paired, Shape, Wide
from akpca._tables.sheet import Sheet

_FEWEST_SPARSE = 3  # values, to tell a slow sensor from a dead one
_REPEATED = 0.3  # of the stamps


@dataclass(eq=False)
class Column:
    """A column of the file or, in long form, a tag."""

    name: str
    unit: str = ""
    reason: str | None = None  # for which it is left out
    is_numeric: bool = True
    is_angle: bool = False
    owner: int | str = 0  # under which the reader keeps its unit


@dataclass(eq=False)
class Plan:
    shape: Shape
    columns: list[Column]
    variables: list[int]  # among those
    label_columns: list[str]
    left_out: dict[str, str]  # with the reasons
    notes: list[str] = field(default_factory=list)
    is_sparse: bool = False  # every variable is held until its next value

    @property
    def is_long(self) -> bool:
        return isinstance(self.shape, Long)


def wide_plan(sample: Sample, roles: Roles, reader: RowReader, is_live: bool) -> Plan:
    finder, names = NameFinder(sample.names, sample.name), sample.names
    finder.positions(sample.options.ignore, "--ignore")  # there are no tags that they could name
    finder.positions(sample.options.columns, "--columns")
    check_variables(sample, roles.variables)
    columns = [
        Column(name, unit, roles.reasons.get(i, why.LABEL), owner=i)
        for i, (name, unit) in enumerate(zip(names, sample.units, strict=True))
    ]
    for column, kind in zip(columns, sample.kinds, strict=True):
        column.is_numeric = kind not in (Kind.WORD, Kind.TIME)
    for i in roles.variables:
        columns[i].reason = None
    labels = [names[i] for i in roles.labels]
    left_out = {names[i]: reason for i, reason in sorted(roles.reasons.items())}
    plan = Plan(Wide(reader, None, set()), columns, roles.variables, labels, left_out)
    if is_live:
        reader.watched = [i for i, reason in roles.reasons.items() if reason == why.TEXT]
        reader.watched += [i for i in roles.labels if sample.kinds[i] is Kind.TIME]
    if sample.profile.marks.point_groups[roles.variables].any():
        plan.notes.append("decimal commas")
    _mark_angles(plan, sample, lambda i: sample.numbers[:, i])
    if roles.clock is None:
        return plan
    if clocks := _own_clocks(sample, roles):
        plan.notes.append("each variable has its own stamps, and is held until its next value")
        labels = [names[i] for i in roles.clock.columns]
        return replace(plan, shape=Paired(reader, clocks), label_columns=labels, is_sparse=True)

    times = sample.times_by(roles.clock)
    direction = direction_of(past_midnight(times) if roles.clock.is_time_of_day else times)
    if direction != "oldest first":
        plan.notes.append(f"rows {direction}, and read oldest first")
    if len(np.unique(times)) < (1 - _REPEATED) * len(times) - 1:
        plan.notes.append("many rows share a stamp (if they are of several assets, see --by)")
    if sparse := _sparse_columns(sample, roles.variables):
        plan.notes.append(f"held until the next value: {listed([names[i] for i in sparse])}")
    is_as_it_comes = is_live and direction == "oldest first"
    shape = Wide(reader, None if is_as_it_comes else direction, set(sparse))
    return replace(plan, shape=shape, is_sparse=sparse == roles.variables)


def long_plan(
    sample: Sample, roles: Roles, reader: RowReader, form: LongForm, sheet: Sheet, is_live: bool
) -> Plan | None:
    """None if the rows show that the table is not in long form after all."""
    check_variables(sample, [form.value])
    names, timing = sample.names, roles.clock.columns if roles.clock else []
    reader = replace(
        reader,
        variables=[form.value],
        labels=timing,
        qualities={form.value: form.quality} if form.quality else {},
        textual=[*form.keys, *([] if form.unit is None else [form.unit])],
        tags_of=form.tags_of,
    )
    batches = reader.read(sheet, Flaws(sample.name), is_last_pass=False)
    if is_live:
        batches = _up_to(batches, sample.grid.lines[-1])
    census = take_census(form, batches, sample.name, names[form.value])
    if not form.is_plain and not census.is_overlapping:
        return None

    columns = [
        Column(name, unit or reader.numbers.units.get(tag, ""), owner=tag)
        for name, unit, tag in zip(census.names, census.units, census.numbers, strict=True)
    ]
    variables = _chosen_tags(sample, columns, census.has_numbers)
    check_variables(sample, [form.value] * bool(variables))
    reasons = roles.reasons | ({form.quality.column: why.QUALITY} if form.quality else {})
    unused = {*range(len(names))} - {*timing, *census.keys, form.value}
    left_out = {
        names[i]: reasons.get(i, why.ASIDE) for i in sorted(unused) if sample.typed_names[i]
    }
    left_out |= {column.name: column.reason for column in columns if column.reason}
    keys = listed([names[i] for i in census.keys or form.keys[:1]])
    note = f"long form, with tags in {keys} and values in {shown(names[form.value])}"
    shape, labels = Long(reader, form, census, is_live), [names[i] for i in timing]
    plan = Plan(shape, columns, variables, labels, left_out, [f"{note}, each held until the next"])
    tags, values = form.tags_of(sample.texts).to_numpy(), sample.numbers[:, form.value]
    _mark_angles(plan, sample, lambda i: values[tags == columns[i].owner])
    return replace(plan, is_sparse=True)


def _chosen_tags(sample: Sample, columns: list[Column], has_numbers: list[bool]) -> list[int]:
    """The others get their reasons."""
    options, in_file = sample.options, NameFinder(sample.names, sample.name)
    finder = NameFinder([column.name for column in columns], sample.name)
    by_tag = [choice for choice in options.ignore if not in_file.knows(choice)]
    ignored = set(finder.positions(by_tag, "--ignore"))
    asked = dict.fromkeys(finder.positions(options.columns, "--columns"))
    for i, column in enumerate(columns):
        if i in ignored or (asked and i not in asked):
            column.reason = why.UNWANTED
        elif not has_numbers[i] and not asked:
            column.reason = why.EMPTY
    return [i for i in asked or range(len(columns)) if not columns[i].reason]


def _mark_angles(plan: Plan, sample: Sample, values_of: Callable[[int], Floats]) -> None:
    names, given = [column.name for column in plan.columns], sample.options.angles
    if not given:
        named = [i for i in plan.variables if is_angle_name(names[i])]
        angles = [i for i in named if is_in_degrees(values_of(i))]
    elif is_none(given):
        angles = []
    else:
        angles = NameFinder(names, sample.name).positions(given, "--angles")
    for i in angles:
        plan.columns[i].is_angle = True
    if angles:
        plan.notes.append(f"angles: {listed([names[i] for i in angles])}")


def _up_to(batches: Iterator[Rows], line: int) -> Iterator[Rows]:
    for rows in batches:
        yield rows
        if rows.block.lines[-1] >= line:
            return


def _sparse_columns(sample: Sample, variables: list[int]) -> list[int]:
    """Those whose values mostly stand alone between empty cells."""
    is_empty = sample.grid.is_empty[:, variables]
    n_filled, n_lonely = (~is_empty[:-1]).sum(axis=0), (~is_empty[:-1] & is_empty[1:]).sum(axis=0)
    is_sparse = (n_lonely >= _FEWEST_SPARSE) & (2 * n_lonely > n_filled)
    return [i for i, flag in zip(variables, is_sparse, strict=True) if flag]


def _own_clocks(sample: Sample, roles: Roles) -> dict[int, Clock]:
    """If stamps and values take turns, and the stamps differ."""
    clocks = {
        max(clock.columns, default=-1) + 1: clock
        for clock in [roles.clock, *roles.other_clocks]
        if clock
    }
    if len(roles.variables) < 2 or not clocks.keys() >= {*roles.variables}:
        return {}
    first, *others = (sample.times_by(clocks[i]) for i in roles.variables)
    return {} if all(np.array_equal(first, times) for times in others) else clocks

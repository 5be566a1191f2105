"""Which of a file's columns give those of a schema: a model's, or the first file's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from akpca._base.batch import Column, Role, Schema
from akpca._base.notes import InputError
from akpca._base.words import listed
from akpca._tables.names import NameFinder
from akpca._tables.plan import (
    COUNTER,
    EMPTY,
    ID,
    QUALITY,
    SECOND_CLOCK,
    TRUTH,
    UNWANTED,
    Candidate,
    ReadPlan,
)

_GUESSES = EMPTY, COUNTER, SECOND_CLOCK, TRUTH, QUALITY, ID


@dataclass(frozen=True)
class Match:
    """For each of the schema's columns, labels and extras; None where the file lacks it."""

    schema: Schema
    variables: list[Candidate | None]
    labels: list[int | None]
    extras: list[int]

    @property
    def lacking(self) -> list[str]:
        pairs = zip(self.schema.names, self.variables, strict=True)
        return [name for name, found in pairs if found is None]


def first_schema(plans: Sequence[ReadPlan]) -> Schema:
    """The first file's variables, and those for which only a later file has values."""
    first = plans[0]
    added: dict[str, Column] = {}
    own = [each.column for each in first.variables]
    finder = NameFinder([each.column.name for each in first.candidates], first.name)
    for plan in plans[1:] if first.has_header else ():
        for column in (each.column for each in plan.variables):
            i = finder.find(column.name)
            is_open = first.long_form or first.heading.is_keyed
            was_silent = is_open if i is None else first.candidates[i].reason == EMPTY
            if was_silent and column.name.casefold() not in added:
                added[column.name.casefold()] = column
    return Schema((*own, *added.values()), has_names=first.has_header)


def match_variables(plan: ReadPlan, schema: Schema, other: str) -> list[Candidate | None]:
    """By name if both have names, else by position. A guess that left one out does not count."""
    if not schema.has_names or not plan.has_header:
        return list(_by_position(plan, len(schema.columns), other))
    usable = [each for each in plan.candidates if each.reason != UNWANTED]
    finder = NameFinder([each.column.name for each in usable], plan.name)
    found = list(map(finder.find, schema.names))
    present = [i for i in found if i is not None]
    if not present or len(set(present)) < len(present):
        raise lacking_error(plan, schema.names)
    return [None if i is None else usable[i] for i in found]


def lacking_error(plan: ReadPlan, names: list[str]) -> InputError:
    return InputError(
        f"{plan.name}: needs a numeric column for each of {listed(names)}, but has "
        f"{listed([each.column.name for each in plan.variables], 20)}.",
        "Check the header, {columns} and {ignore}.",
    )


def _by_position(plan: ReadPlan, width: int, other: str) -> list[Candidate]:
    if len(plan.variables) == width:
        return plan.variables
    numeric = [each for each in plan.candidates if each.is_numeric]
    timing = plan.clock.columns if plan.clock else []
    sure = [each for each in numeric if each.reason is None]
    doubtful = [each for each in numeric if each.reason in _GUESSES]
    clocks = [each for each in numeric if each.position in timing]
    for chosen in sure, sure + doubtful, sure + doubtful + clocks:
        if len(chosen) == width:
            return sorted(chosen, key=lambda each: each.position)
    raise InputError(
        f"{plan.name} has {len(plan.variables)} numeric columns, but {other} has {width}.",
        "Choose the same ones with {columns} or {ignore}, and check that neither is transposed.",
    )


def find_extras(schema: Schema, carry: Mapping[str, str], plan: ReadPlan) -> tuple[str, ...]:
    """The carried columns that the values do not give, or give only as 1 and 0 for their words."""
    finder, in_file = NameFinder(schema.names, plan.name), NameFinder(plan.names, plan.name)
    extras = []
    for name in carry:
        i = finder.find(name)
        if i is None or (schema.columns[i].role is Role.FLAG and in_file.find(name) is not None):
            extras.append(name)
    return tuple(extras)


def match(plan: ReadPlan, schema: Schema, carry: Mapping[str, str], other: str) -> Match:
    labels, finder = NameFinder(plan.label_names, plan.name), NameFinder(plan.names, plan.name)
    return Match(
        schema,
        match_variables(plan, schema, other),
        [None if i is None else plan.labels[i] for i in map(labels.find, schema.labels)],
        [finder.positions([name], carry[name])[0] for name in schema.extras],
    )


def complete(column: Column, found: Candidate | None) -> Column:
    """With what the model does not know, and the file may."""
    own = found.column if found else column
    is_sparse = own.is_sparse if column.is_sparse is None else column.is_sparse
    return column._replace(unit=column.unit or own.unit, is_sparse=bool(is_sparse))

"""Putting the rules together: from a sheet to its `ReadPlan`."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from akpca._base.batch import Column, Role
from akpca._base.notes import InputError
from akpca._base.time import NO_TIME, Times
from akpca._base.words import listed, shown
from akpca._tables.base import Decision
from akpca._tables.cells import Kind
from akpca._tables.formats.sheet import Sheet
from akpca._tables.infer.columns import check_numbers
from akpca._tables.infer.long_form import Suspicion
from akpca._tables.infer.roles import with_roles
from akpca._tables.infer.sample import Sample
from akpca._tables.infer.shape import own_clocks, sparse_columns
from akpca._tables.infer.span import find_timing, sampled_times
from akpca._tables.infer.survey import Survey, take_survey
from akpca._tables.infer.tags import take_census
from akpca._tables.names import NameFinder
from akpca._tables.options import ReadOptions, Wanted, is_none
from akpca._tables.plan import (
    ASIDE,
    EMPTY,
    LABEL,
    QUALITY,
    TEXT,
    UNWANTED,
    Candidate,
    ReadPlan,
    Timing,
)

_REPEATED = 0.3  # of the stamps
_ROLES = {  # that are worth a word
    Role.ANGLE: ("angles", "by their names or units, or by crossing north smoothly", "angles"),
    Role.FLAG: ("flags, read as 1 and 0", "two states in words", "ignore"),
    Role.COUNTER: ("totals, which no monitor reads", "they only rise, or start anew", "columns"),
}


def make_plan(sheet: Sheet, options: ReadOptions, wanted: Wanted) -> ReadPlan:
    survey = sheet, sample, roles, suspicion = take_survey(sheet, options, wanted)
    timing = find_timing(sheet, sample, roles.clock) if roles.clock else None
    schema = wanted.precedent.schema
    plan = None
    if suspicion and timing:
        plan = _plan_long(survey, suspicion, timing, wanted)
    plan = _with_stated_roles(plan or _plan_wide(survey, timing), options, wanted.inputs)
    if not plan.variables and not schema:
        raise InputError(
            f"{sample.name}: no numeric column is left to use among {listed(sample.names)}.",
            "Check {columns}, {ignore} and {separator}.",
        )
    check_numbers(sample, [each.position for each in plan.variables])
    left_out = {name: why for name, why in plan.left_out.items() if name not in plan.heading.unused}
    return replace(plan, left_out=left_out, findings=(*plan.findings, *_about_roles(plan)))


def _plan_wide(survey: Survey, timing: Timing | None) -> ReadPlan:
    sheet, sample, roles, _ = survey
    finder, names = NameFinder(sample.names, sample.name), sample.names
    finder.positions(sample.options.ignore, "ignore")  # there are no tags that they could name
    finder.positions(sample.options.columns, "columns")
    clocks = own_clocks(sample, roles)
    sparse = set(clocks) or (sparse_columns(sample) if timing else set())
    columns = [
        Column(name, Role.FLAG if i in sample.flags else Role.SENSOR, unit, cell_unit, i in sparse)
        for i, (name, unit, cell_unit) in enumerate(
            zip(names, sample.units, sample.profile.units, strict=True)
        )
    ]
    rows, times = _oldest_first(sample, timing)
    columns, used = with_roles(columns, sample.numbers[rows], times), set(roles.variables)
    candidates = []
    for i, (column, kind) in enumerate(zip(columns, sample.kinds, strict=True)):
        reason = None if i in used else roles.reasons.get(i, LABEL)
        candidates.append(Candidate(column, i, reason, kind not in (Kind.WORD, Kind.TIME)))
    watched = [i for i, reason in roles.reasons.items() if reason == TEXT]
    watched += [i for i in roles.labels if sample.kinds[i] is Kind.TIME]
    plan = ReadPlan(
        sample.name,
        sheet.heading,
        names,
        sample.profile.marks,
        candidates,
        [candidates[i] for i in roles.variables],
        timing.clock.columns if clocks and timing else roles.labels,
        {names[i]: reason for i, reason in sorted(roles.reasons.items())},
        timing,
        findings=(),
        qualities=roles.qualities,
        own_clocks=clocks,
        watched=tuple(watched) if sheet.origin.is_live else (),
    )
    return replace(plan, findings=tuple(_about_wide_shape(plan, sample)))


def _oldest_first(sample: Sample, timing: Timing | None) -> tuple[np.ndarray, Times | None]:
    if timing is None:
        return np.arange(sample.n_consecutive), None
    times = sampled_times(sample, timing.clock)
    rows = np.flatnonzero(times[: sample.n_consecutive] != NO_TIME)
    if timing.direction != "oldest first":
        rows = rows[np.argsort(times[rows], kind="stable")]
    offsets = sample.stamps_by(timing.clock).offsets
    return rows, Times(times, offsets, timing.clock.kind).at(rows)


def _about_wide_shape(plan: ReadPlan, sample: Sample) -> Iterator[Decision]:
    if plan.marks.point_groups[[each.position for each in plan.variables]].any():
        yield Decision(
            "numbers", "decimal commas", "by cells that can mean nothing else", "decimal"
        )
    if plan.timing is None:
        looks_timed = any(re.search("(?i)time|date", name) for name in plan.label_names)
        if looks_timed and not is_none(sample.options.time):
            reason = "no known spelling fits"
            yield Decision("time", "no time could be read", reason, "time_format", True)
        return
    if plan.own_clocks:
        finding = "each variable has its own stamps, and is held until its next value"
        yield Decision("shape", finding, "stamps and values take turns, and the stamps differ")
        return
    if plan.timing.direction != "oldest first":
        finding = f"rows {plan.timing.direction}, and read oldest first"
        yield Decision("order", finding, "by the steps of the time", "time")
    times = sample.times_by(plan.timing.clock)
    if len(np.unique(times)) < (1 - _REPEATED) * len(times) - 1:
        finding = "many rows share a stamp, as those of several assets would"
        yield Decision("order", finding, "no column of tags tells them apart", "by", True)
    if sparse := [each.column.name for each in plan.variables if each.column.is_sparse]:
        finding = f"held until the next value: {listed(sparse)}"
        yield Decision("slow tags", finding, "their values stand alone between empty cells")


def _plan_long(
    survey: Survey, suspicion: Suspicion, timing: Timing, wanted: Wanted
) -> ReadPlan | None:
    """None if the rows show that the table is not in long form after all."""
    sheet, sample, roles, _ = survey
    census = take_census(sheet, sample, timing.clock, suspicion, wanted)
    if not suspicion.is_plain and not census.is_convincing:
        return None
    names, form, quality = sample.names, census.form, suspicion.quality
    asked, reasons = _choose_tags(
        sample, [each.name for each in census.columns], census.has_numbers, wanted.inputs
    )
    candidates = [
        Candidate(column, form.value, reasons.get(i)) for i, column in enumerate(census.columns)
    ]
    against = roles.reasons | ({quality.column: QUALITY} if quality else {})
    unused = sorted({*range(len(names))} - {*timing.clock.columns, *form.keys, form.value})
    left_out = {names[i]: against.get(i, ASIDE) for i in unused if sample.typed_names[i]}
    left_out |= {each.column.name: each.reason for each in candidates if each.reason}
    keys = listed([names[i] for i in form.keys or suspicion.keys[:1]])
    finding = f"long form, with tags in {keys} and values in {shown(form.value_name)}"
    reason = "by the names" if suspicion.is_plain else "the tags run side by side"
    return ReadPlan(
        sample.name,
        sheet.heading,
        names,
        sample.profile.marks,
        candidates,
        [candidates[i] for i in asked if i not in reasons],
        timing.clock.columns,
        left_out,
        replace(timing, direction="oldest first" if census.is_in_order else "in no order"),
        (Decision("shape", f"{finding}, each held until the next", reason, "long"),),
        qualities={form.value: quality} if quality else {},
        long_form=form,
    )


def _choose_tags(
    sample: Sample, tags: list[str], has_numbers: list[bool], inputs: tuple[str, ...]
) -> tuple[list[int], dict[int, str]]:
    """Those that were asked for, in order; and the reason against each that is left out."""
    options, in_file = sample.options, NameFinder(sample.names, sample.name)
    finder = NameFinder(tags, sample.name)
    by_tag = [choice for choice in options.ignore if not in_file.knows(choice)]
    ignored = set(finder.positions(by_tag, "ignore"))
    asked = dict.fromkeys(finder.positions(options.columns, "columns"))
    if asked:
        asked |= dict.fromkeys(sorted(finder.find_all(inputs)))
    reasons = {}
    for i in range(len(tags)):
        if i in ignored or (asked and i not in asked):
            reasons[i] = UNWANTED
        elif not has_numbers[i] and not asked:
            reasons[i] = EMPTY
    return list(asked or range(len(tags))), reasons


def _with_stated_roles(plan: ReadPlan, options: ReadOptions, inputs: tuple[str, ...]) -> ReadPlan:
    """The user's word wins: a column that was asked for is read, and so is a list of angles."""
    names, angles = [each.column.name for each in plan.candidates], set()
    if options.angles and not is_none(options.angles):
        angles = set(NameFinder(names, plan.name).positions(options.angles, "angles"))
    by_name, input_places = {}, NameFinder(names, plan.name).find_all(inputs)
    for i, candidate in enumerate(plan.candidates):
        role = candidate.column.role
        is_guessed_angle = role in (Role.ANGLE, Role.POSSIBLE_ANGLE)
        is_asked_for = options.columns or i in input_places
        if i in angles:
            role = Role.ANGLE
        elif (options.angles and is_guessed_angle) or (is_asked_for and role is Role.COUNTER):
            role = Role.SENSOR
        by_name[names[i]] = candidate._replace(column=candidate.column._replace(role=role))
    variables = [by_name[each.column.name] for each in plan.variables]
    return replace(plan, candidates=list(by_name.values()), variables=variables)


def _about_roles(plan: ReadPlan) -> Iterator[Decision]:
    for role, (title, reason, setting) in _ROLES.items():
        if names := [each.column.name for each in plan.variables if each.column.role is role]:
            yield Decision("roles", f"{title}: {listed(names)}", reason, setting)

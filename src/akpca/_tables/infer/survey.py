"""Looking at as many rows as it takes to understand a sheet."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from akpca._tables.formats.grid import Grid
from akpca._tables.formats.json_lines import with_keys
from akpca._tables.formats.sheet import Piece, Sheet, apart
from akpca._tables.infer.columns import Roles, find_roles
from akpca._tables.infer.long_form import Suspicion, suspect_long_form
from akpca._tables.infer.sample import Sample, first_rows, with_later_rows
from akpca._tables.names import NameFinder
from akpca._tables.options import ReadOptions, Wanted
from akpca._tables.plan import TEXT, UNWANTED, LongForm

_TAG_CYCLES, _FEWEST_LIVE_ROWS = 3, 6  # that a live pipe in long form must show


class Survey(NamedTuple):
    sheet: Sheet
    sample: Sample
    roles: Roles
    suspicion: Suspicion | None  # of long form


def take_survey(sheet: Sheet, options: ReadOptions, wanted: Wanted) -> Survey:
    if wanted.may_grow:
        sheet = _without_cut_line(sheet)
    n_rows = wanted.n_awaited if sheet.origin.is_live else 1
    look = _await_rows if sheet.origin.is_live else _look_through
    survey = look(with_keys(sheet, n_rows), options, wanted)
    schema, suspicion = wanted.precedent.schema, survey.suspicion
    if sheet.heading.is_keyed and schema and schema.has_names:
        is_long = suspicion and (suspicion.is_plain or not {*schema.names} & {*survey.sample.names})
        expected = [*([] if is_long else schema.names), *wanted.carry]
        if not {*expected} <= {*survey.sample.names}:
            return look(with_keys(sheet, n_rows, expected), options, wanted)
    return survey


def _without_cut_line(sheet: Sheet) -> Sheet:
    def pieces(is_last_pass: bool) -> Iterator[Piece]:
        for i, piece in enumerate(sheet.pieces(is_last_pass)):
            if (whole := apart(piece)[0]) or not i:  # a lone row is better than none
                yield whole or piece

    return replace(sheet, pieces=pieces)


def _look_through(sheet: Sheet, options: ReadOptions, wanted: Wanted) -> Survey:
    """Later rows are read only for what the first ones leave open."""
    survey = _, sample, roles, _ = _understand(sheet, *first_rows(sheet, None), options, wanted)
    blank = [i for i in sample.blank_columns if roles.reasons.get(i) != UNWANTED]
    if sample.is_whole or not (blank or (roles.clock and roles.clock.rival)):
        return survey
    grid = with_later_rows(sheet, sample.grid, blank, roles.clock)
    return _understand(sheet, grid, True, options, wanted, len(sample.grid))


def _await_rows(sheet: Sheet, options: ReadOptions, wanted: Wanted) -> Survey:
    """In long form, the rows must also show which tags there are."""
    n_rows = wanted.n_awaited
    while True:
        survey = _understand(sheet, *first_rows(sheet, n_rows), options, wanted)
        sample, suspicion, n_needed = survey.sample, survey.suspicion, 0
        if suspicion and suspicion.is_plain:
            tags = LongForm(suspicion.keys, suspicion.value, "").tags_of(sample.texts)
            n_needed = max(_TAG_CYCLES * tags.n_unique(), _FEWEST_LIVE_ROWS)
        if sample.is_whole or n_needed <= max(n_rows, len(sample.grid)):
            return survey
        n_rows = n_needed


def _understand(
    sheet: Sheet, grid: Grid, is_whole: bool, options: ReadOptions, wanted: Wanted, n_first: int = 0
) -> Survey:
    """Choices that name no column of the file may still name tags."""
    labels = wanted.precedent.schema.labels if wanted.precedent.schema else ()
    n_first = n_first or len(grid)
    sample = Sample(sheet.origin.name, sheet.heading, options, grid, is_whole, n_first, labels)
    finder = NameFinder(sample.names, sample.name)
    unused = finder.positions(
        filter(finder.knows, [*options.ignore, *sheet.heading.unused]), "ignore"
    )
    is_by_tag = options.long or not all(map(finder.knows, options.columns))
    asked = [] if is_by_tag else finder.positions(options.columns, "columns")
    inputs = finder.find_all(wanted.inputs)
    roles = find_roles(sample, set(unused), list(dict.fromkeys(asked)), inputs)
    carried = finder.find_all(wanted.carry) - {*asked, *inputs}
    for i in [i for i in roles.variables if i in carried and i in sample.flags]:
        roles.variables.remove(i)  # it says when to monitor, and is no reading
        roles.reasons[i] = TEXT
    return Survey(sheet, sample, roles, None if asked else suspect_long_form(sample, roles))

"""Which tags a table in long form has, by a pass over all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from akpca._base.batch import Column, Role
from akpca._base.time import NO_TIME, Times
from akpca._base.words import shown
from akpca._tables.base import EmptyTableError, check_width
from akpca._tables.cells import STATES, is_flag
from akpca._tables.clock import Clock
from akpca._tables.formats.grid import Grid
from akpca._tables.formats.sheet import Sheet
from akpca._tables.infer.long_form import Suspicion
from akpca._tables.infer.roles import with_roles
from akpca._tables.infer.sample import Sample
from akpca._tables.names import NameFinder
from akpca._tables.numbers import Marks, NumberReader
from akpca._tables.options import Wanted
from akpca._tables.plan import LongForm

_KEPT_READINGS = 2000  # of each tag: its first, by which it is judged
_MOST_KEYS = 6  # whose combinations are tried against a model's names


@dataclass(frozen=True)
class Census:
    form: LongForm
    columns: list[Column]
    has_numbers: list[bool]
    is_in_order: bool
    is_convincing: bool  # the tags run side by side, or are a model's; else they may be phases


def take_census(
    sheet: Sheet, sample: Sample, clock: Clock, suspicion: Suspicion, wanted: Wanted
) -> Census:
    """Of a live pipe, only the sample is seen."""
    keys = [str(key) for key in suspicion.keys]
    summary = pl.col("first").min(), pl.col("last").max(), pl.col("unit").first()
    tags, kept, is_in_order, last = pl.DataFrame(), pl.DataFrame(), True, NO_TIME
    for rows in _readings(sheet, sample, clock, suspicion):
        times = np.append(last, rows["first"].to_numpy())
        is_in_order, last = is_in_order and bool((times[1:] >= times[:-1]).all()), times[-1]
        tags = pl.concat([tags, rows.drop("cell")], how="diagonal")
        tags = tags.group_by(keys, maintain_order=True).agg(*summary)
        check_width(len(tags), f"{sample.name}, by its tags")
        if len(kept) == _KEPT_READINGS * len(tags):
            continue
        cell = pl.col("cell")
        rows = rows.filter(cell.str.contains(r"\d") | cell.str.to_lowercase().is_in(list(STATES)))
        kept = pl.concat([kept, rows], how="diagonal")
        kept = kept.filter(pl.int_range(pl.len()).over(keys) < _KEPT_READINGS)
    value_name = sample.names[suspicion.value]
    if not len(tags):
        raise EmptyTableError(f"{sample.name} has no rows with a value in {shown(value_name)}.")

    form = LongForm(suspicion.keys, suspicion.value, value_name)
    schema = wanted.precedent.schema
    known_form = _as_known(form, tags, schema.names if schema else [])
    kept_keys = (suspicion.named_keys or suspicion.keys[:1]) if wanted.is_excerpt else []
    form = known_form or _with_needed_keys(form, tags, kept_keys)
    tags = tags.with_columns(name=_names(form, tags)).unique("name", maintain_order=True)
    columns, has_numbers = _judged(sample, clock, form, tags, kept)
    spans = tags.filter(has_numbers).sort("first")
    is_overlapping = bool((spans["first"][1:] <= spans["last"].cum_max()[:-1]).any())
    return Census(form, columns, has_numbers, is_in_order, is_overlapping or bool(known_form))


def _readings(
    sheet: Sheet, sample: Sample, clock: Clock, suspicion: Suspicion
) -> Iterator[pl.DataFrame]:
    unit, quality = suspicion.unit, suspicion.quality
    others = [i for i in (unit, quality.column if quality else None) if i is not None]
    wanted = sorted({*suspicion.keys, suspicion.value, *clock.columns, *others})
    passes = (texts for _, texts in sheet.texts(wanted))
    for texts in [sample.texts] if sheet.origin.is_live else passes:
        cells = texts[suspicion.value]
        if quality:
            cells = cells.clone().scatter(
                np.flatnonzero(quality.refuses(texts[quality.column])), ""
            )
        times = clock.read(texts, np.arange(len(cells))).times
        rows = pl.DataFrame({str(key): texts[key] for key in suspicion.keys})
        units = pl.lit("") if unit is None else texts[unit]
        rows = rows.with_columns(first=times, last=times, unit=units, cell=cells)
        if len(rows := rows.filter(times != NO_TIME)):
            yield rows


def _names(form: LongForm, rows: pl.DataFrame) -> pl.Series:
    return form.tags_of({key: rows[str(key)] for key in form.keys} | {form.value: rows["unit"]})


def _as_known(form: LongForm, tags: pl.DataFrame, known: Sequence[str]) -> LongForm | None:
    """An export with few tags does not show which keys are needed, but a model's names do."""
    finder, keys = NameFinder(known, "the model"), form.keys[:_MOST_KEYS]
    best, most = None, 0
    for size in range(1, len(keys) + 1) if known else ():
        for chosen in combinations(keys, size):
            trial = replace(form, keys=list(chosen))
            count = sum(finder.find(name) is not None for name in _names(trial, tags).unique())
            if count > most:
                best, most = trial, count
    return best


def _with_needed_keys(form: LongForm, tags: pl.DataFrame, kept: list[int]) -> LongForm:
    """Without those that the others imply, the least likely first."""
    for key in reversed(form.keys):
        fewer = replace(form, keys=[other for other in form.keys if other != key])
        if key not in kept and _names(fewer, tags).n_unique() == len(tags):
            form = fewer
    return form


def _judged(
    sample: Sample, clock: Clock, form: LongForm, tags: pl.DataFrame, kept: pl.DataFrame
) -> tuple[list[Column], list[bool]]:
    """Each tag as a column, and whether it has any number."""
    numbers = {name: i for i, name in enumerate(tags["name"])}
    kept = kept.with_columns(tag=_names(form, kept).replace_strict(numbers, return_dtype=pl.Int64))
    kept = kept.sort("tag", "first", maintain_order=True)
    owners, times, cells = kept["tag"].to_numpy(), kept["first"].to_numpy(), kept["cell"]
    bounds = np.searchsorted(owners, np.arange(len(tags) + 1))
    worded = set(owners[~cells.str.contains(r"\d").to_numpy()].tolist())
    flags = {i for i in worded if is_flag(cells[int(bounds[i]) : int(bounds[i + 1])])}
    comma_groups, point_groups, _ = sample.profile.marks
    marks = Marks(comma_groups[[form.value]], point_groups[[form.value]], {})
    reader = NumberReader(marks, sample.options.missing, {}, flags)
    values = reader.without_codes(reader.read(Grid.of(cells, 1, owners), [0], owners).values)

    columns, has_numbers = [], []
    for i, (name, unit) in enumerate(tags["name", "unit"].iter_rows()):
        own, cell_unit = slice(bounds[i], bounds[i + 1]), reader.units.get(i, "")
        role = Role.FLAG if i in flags else Role.SENSOR
        column = Column(name, role, unit or cell_unit, cell_unit, is_sparse=True)
        columns += with_roles([column], values[own], Times(times[own], 0 * times[own], clock.kind))
        has_numbers.append(not np.isnan(values[own]).all())
    return columns, has_numbers

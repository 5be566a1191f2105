"""Tables with one row for each time, tag and value: whether this is one, and which tags it has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from akpca._tables.base import TableError, check_width, shown
from akpca._tables.cells import Kind
from akpca._tables.clock import Texts
from akpca._tables.names import NameFinder, unique, words_of
from akpca._tables.quality import Quality, is_quality_name
from akpca._tables.roles import ID, LABEL, TEXT, UNWANTED, Roles
from akpca._tables.rows import Rows
from akpca._tables.sample import Sample

_VALUE_NAME = re.compile(
    r"(?:(?:var|tag|sensor|measure(?:ment|d)?|metric|data|numeric|float|real|raw|mess) ?)?"
    r"(?:value|val|reading|wert|valor|valeur|valore)|(?:sample )?measurement|payload"
    r"|state|result|avg|average|mean"
)
_TAG_NAME = re.compile(
    r"(?:.* )?(?:tag|var|variable|sensor|signal|metric|field|entity|point|channel|param(?:eter)?"
    r"|series|item|topic|measurement|measure|key|datapoint|attribute|property|name)"
    r" ?(?:name|id|key|path|code|index|type)?"
)
_UNIT_NAME = re.compile(r"(?:.* )?(?:units?|uom|einheit)(?: of measure\w*)?")
_LAST_RESORTS = "state", "result", "avg", "average", "mean"  # of those names of a value
_JOINER = "\x1f"
_REPEATED = 0.3  # of the stamps


@dataclass(frozen=True)
class LongForm:
    keys: list[int]  # the columns that may tell the tags apart, the likeliest first
    value: int
    quality: Quality | None
    unit: int | None
    is_plain: bool  # by the user's word or by the names, whatever the rows show

    def tags_of(self, texts: Texts) -> pl.Series:
        tags = texts[self.keys[0]]
        for key in self.keys[1:]:
            tags = tags + _JOINER + texts[key]
        return tags


@dataclass(frozen=True)
class Census:
    keys: list[int]  # those that make the names
    names: list[str]
    units: list[str]
    has_numbers: list[bool]
    numbers: dict[str, int]  # of each tag as `tags_of` gives it
    is_in_order: bool
    is_overlapping: bool  # the tags run side by side, and are not phases of one series


def find_long_form(sample: Sample, roles: Roles) -> LongForm | None:
    words = [words_of(name) for name in sample.names]
    free = [i for i in range(len(words)) if roles.reasons.get(i) != UNWANTED]
    quality = next((i for i in free if is_quality_name(words[i])), None)
    unit = next((i for i in free if _UNIT_NAME.fullmatch(words[i])), None)
    judge = None if quality is None else Quality.of(sample, quality)
    if sample.options.long:
        *keys, value = NameFinder(sample.names, sample.name).positions(
            sample.options.long, "--long"
        )
        if roles.clock is None:
            raise TableError(f"{sample.name}: --long needs a time column. Name it with --time.")
        return LongForm(keys, value, None if quality in (*keys, value) else judge, unit, True)
    if roles.clock is None or not roles.clock.columns:
        return None

    numeric = [i for i in roles.variables if i != quality]
    named = [i for i in free if _VALUE_NAME.fullmatch(words[i]) and i not in roles.labels]
    named.sort(key=lambda i: (words[i] in _LAST_RESORTS, i not in numeric))
    named = [i for i in named if i in numeric or "measurement" not in words[i]]  # or it is a tag
    named = [i for i in named if np.isfinite(sample.numbers[:, i]).any() or not numeric]
    if not named and len(numeric) != 1:
        return None
    value = (named or numeric)[0]
    is_key = [why in (TEXT, LABEL, ID) for why in map(roles.reasons.get, range(len(words)))]
    is_tag = [bool(_TAG_NAME.fullmatch(name)) and bool(named) for name in words]
    keys = [i for i in free if (is_key[i] or is_tag[i]) and i not in (value, quality, unit)]
    keys = [i for i in keys if sample.kinds[i] in (Kind.WORD, Kind.NUMBER)]
    keys = [i for i in keys if not (sample.numbers[:, i] % 1 > 0).any()]
    keys.sort(key=lambda i: (not is_tag[i], sample.kinds[i] is not Kind.WORD))
    times = pl.Series(sample.times_by(roles.clock))
    others = sample.numbers[:, [i for i in numeric if i != value and i not in keys]]
    is_alone = len(others) == 1 or not (np.fmax.reduce(others) > np.fmin.reduce(others)).any()
    # Beside other readings, a word that keeps changing is a state of the process, and no tag.
    may_take_turns = bool(named) and is_alone
    keys = [i for i in keys if is_tag[i] or _may_be_key(sample.texts[i], times, may_take_turns)]
    if not keys:
        return None
    return LongForm(keys, value, judge, unit, is_plain=is_tag[keys[0]] and is_alone)


def _may_be_key(cells: pl.Series, times: pl.Series, may_take_turns: bool) -> bool:
    """It tells apart rows that share a stamp, or its series may have yet to end."""
    n_kinds, n_rows = cells.n_unique(), len(cells)
    if n_kinds == 1:
        return True
    if 2 * n_kinds > n_rows:
        return False
    n_told_apart = pl.DataFrame([cells.alias("key"), times]).n_unique() - times.n_unique()
    if n_told_apart > _REPEATED * n_rows:
        return True
    is_change = (cells != cells.shift()).to_numpy()[1:].astype(bool)
    is_restart = np.diff(times.to_numpy()) < 0
    starts_anew = is_restart[is_change].mean() > 0.5 > is_restart[~is_change].sum() / n_rows
    return starts_anew or (may_take_turns and is_change.mean() > 0.5)


def take_census(form: LongForm, batches: Iterator[Rows], name: str, value_name: str) -> Census:
    found, is_in_order, last = pl.DataFrame(), True, None
    summary = pl.col("first").min(), pl.col("last").max(), pl.col("has_numbers").any()
    for block, texts in batches:
        tags, times = form.tags_of(texts), block.times
        units = pl.Series([""] * len(tags)) if form.unit is None else texts[form.unit]
        columns = {"tag": tags, "first": times, "last": times, "unit": units}
        frame = pl.DataFrame(columns | {"has_numbers": ~np.isnan(block.values[:, 0])})
        groups = pl.concat([found.select(frame.columns), frame] if len(found) else [frame])
        found = groups.group_by("tag", maintain_order=True).agg(*summary, pl.col("unit").first())
        check_width(len(found), f"{name}, by its tags")
        steps = np.diff(times, prepend=times[0] if last is None else last)
        is_in_order &= bool((steps >= 0).all())
        last = times[-1]
    if not len(found):
        raise TableError(f"{name} has no rows with a value in {shown(value_name)}.")

    cells = [tag.split(_JOINER, len(form.keys) - 1) for tag in found["tag"]]
    needed = _needed_keys(cells)
    names = [" ".join(filter(None, (row[k] for k in needed))) or value_name for row in cells]
    spans = found.filter("has_numbers").sort("first")
    return Census(
        [form.keys[k] for k in needed],
        unique(names),
        found["unit"].to_list(),
        found["has_numbers"].to_list(),
        {tag: i for i, tag in enumerate(found["tag"])},
        is_in_order,
        is_overlapping=bool((spans["first"][1:] <= spans["last"].cum_max()[:-1]).any()),
    )


def _needed_keys(tags: list[list[str]]) -> list[int]:
    """Without those that the others imply, the least likely first."""
    needed = list(range(len(tags[0])))
    for k in reversed(range(len(needed))):
        rest = [other for other in needed if other != k]
        if len({tuple(tag[other] for other in rest) for tag in tags}) == len(tags):
            needed = rest
    return needed

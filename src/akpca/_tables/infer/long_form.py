"""Tables with one row for each time, tag and value: whether this may be one."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from akpca._base.notes import InputError
from akpca._tables.cells import Kind
from akpca._tables.infer.columns import Roles
from akpca._tables.infer.sample import Sample
from akpca._tables.names import NameFinder, is_label_name, words_of
from akpca._tables.plan import ID, LABEL, TEXT, UNWANTED
from akpca._tables.quality import Quality, is_quality_name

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
_REPEATED = 0.3  # of the stamps


@dataclass(frozen=True)
class Suspicion:
    """A table may be in long form. Unless that is plain, the census of its tags decides."""

    keys: list[int]  # the columns that may tell the tags apart, the likeliest first
    value: int
    quality: Quality | None
    unit: int | None
    is_plain: bool  # by the user's word or by the names, whatever the rows show
    named_keys: list[int]  # those that the user or their own names call tags


def suspect_long_form(sample: Sample, roles: Roles) -> Suspicion | None:
    words = [words_of(name) for name in sample.names]
    free = [i for i in range(len(words)) if roles.reasons.get(i) != UNWANTED]
    quality = next((i for i in free if is_quality_name(words[i])), None)
    unit = next((i for i in free if _UNIT_NAME.fullmatch(words[i])), None)
    judge = (
        None if quality is None else Quality.of(quality, words[quality], sample.numbers[:, quality])
    )
    if sample.options.long:
        *keys, value = NameFinder(sample.names, sample.name).positions(sample.options.long, "long")
        if roles.clock is None:
            raise InputError(
                f"{sample.name}: long form needs a time column.", "Name it with {time}."
            )
        judge = None if quality in (*keys, value) else judge
        return Suspicion(keys, value, judge, unit, True, keys)
    if roles.clock is None or not roles.clock.columns:
        return None

    numeric = [i for i in roles.variables if i != quality and i not in sample.flags]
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
    named_keys = [i for i in keys if is_tag[i]]
    return Suspicion(keys, value, judge, unit, is_tag[keys[0]] and is_alone, named_keys)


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


def names_of_values(names: list[str]) -> list[str]:
    """Those that may stand for a reading's value, the likeliest first."""
    words = {name: words_of(name) for name in names}
    values = [name for name in names if _VALUE_NAME.fullmatch(words[name])]
    return sorted(values, key=lambda n: (words[n] in _LAST_RESORTS, words[n] == "measurement"))


def names_of_long_form(names: list[str]) -> tuple[str, ...]:
    """The tag's and the value's, if the names alone show that form, for rows that come one by one.

    >>> names_of_long_form(["TagName", "Value", "Unit"]), names_of_long_form(["flow", "value"])
    (('TagName', 'Value'), ())
    """
    words = {name: words_of(name) for name in names}
    values = names_of_values(names)
    tags = [name for name in names if _TAG_NAME.fullmatch(words[name]) and name not in values[:1]]
    aside = [n for n in names if _UNIT_NAME.fullmatch(words[n]) or is_quality_name(words[n])]
    is_all = {*values[:1], *tags, *aside, *filter(is_label_name, names)} == {*names}
    return (*tags, values[0]) if tags and values and is_all else ()

"""The names of columns: what they suggest, and finding those that the user means."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from unicodedata import normalize

from akpca._base.notes import InputError
from akpca._base.words import listed, shown
from akpca._tables.base import MAX_COLUMNS

# Not "t" or "no": those are as often a temperature and nitric oxide.
_LABEL_NAME = re.compile(
    r"(?:(?:date|unix|epoch|utc|local|elapsed)?[ _/]?time(?:[ _]?stamp)?|date|zeit(?:stempel)?"
    r"|datum|uhrzeit)(?:[ _](?:s|sec|ms|min|h|utc)| ?[(\[].*[)\]])?"
    r"|id|\w+_id|index|idx|row|sample|#|unnamed: 0|__index_level_\d+__|__null_dask_index__"
)
# Of a column that may follow the stamps and hold the rest of each, with its unit in nanoseconds.
FRACTION_UNITS = {"ms": 10**6, "msec": 10**6, "millitm": 10**6, "sec": 10**9}
_RANGE = re.compile(r"(\d{1,9})(?: ?- ?(\d{1,9}))?")


def is_label_name(name: str) -> bool:
    """Whether a column of this name evidently holds times or ids."""
    return bool(_LABEL_NAME.fullmatch(_folded(name)))


def is_fraction_name(name: str) -> bool:
    return _folded(name) in FRACTION_UNITS


def _folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


@lru_cache(MAX_COLUMNS)  # each guess asks it of each column
def words_of(name: str) -> str:
    """In lower case, with one space between them, and without a unit in brackets.

    >>> words_of("WindDir_D1 [deg]"), words_of("_time")
    ('wind dir d 1', 'time')
    """
    bare = re.sub(r"(?<=.)[(\[].*", "", name)
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", bare)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).lower()


def unit_in(name: str) -> str:
    """
    >>> unit_in("Wind Speed (m/s)")
    'm/s'
    """
    match = re.search(r"[(\[]([^\[\]()]{1,12})[)\]]\s*$", name)
    return match[1] if match else ""


def unique(names: list[str]) -> list[str]:
    """Number the repeats of a name: flow, flow_2, flow_3."""
    taken, counts, result = set(names), dict.fromkeys(names, 0), []
    for name in names:
        counts[name] += 1
        candidate = name
        if counts[name] > 1:
            while (candidate := f"{name}_{counts[name]}") in taken:
                counts[name] += 1
            taken.add(candidate)
        result.append(candidate)
    return result


class NameFinder:
    """Looks names up exactly, or else regardless of case and space."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self._names, self._source = names, source
        self._exact = {name: i for i, name in enumerate(names)}
        self._alike: dict[str, list[int]] = {}
        for i, name in enumerate(names):
            self._alike.setdefault(_folded(name), []).append(i)

    def find(self, name: str) -> int | None:
        """Return the position of a name, or None if it is absent."""
        if name.strip() in self._exact:
            return self._exact[name.strip()]
        found = self._alike.get(_folded(name), [])
        if len(found) > 1:
            raise InputError(
                f"{self._source}: {shown(name)} could be any of the columns "
                f"{listed([self._names[i] for i in found])}.",
                "Spell it exactly.",
            )
        return found[0] if found else None

    def find_all(self, names: Iterable[str]) -> set[int]:
        """The positions of those that are present."""
        return {position for position in map(self.find, names) if position is not None}

    def knows(self, choice: str | int) -> bool:
        return self.find(str(choice)) is not None or bool(_RANGE.fullmatch(str(choice).strip()))

    def positions(self, choices: Iterable[str | int], setting: str) -> list[int]:
        """Resolve names, numbers and ranges. A name wins over a number that it looks like."""
        positions = []
        for choice in choices:
            position = self.find(choice) if isinstance(choice, str) else None
            if position is not None:
                positions.append(position)
                continue
            span = _RANGE.fullmatch(str(choice).strip())
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if not 1 <= first <= last <= len(self._names):
                raise InputError(
                    f"{self._source}: there is no column {shown(str(choice))} among "
                    f"{listed(self._names, 20)}.",
                    f"Give {{{setting}}} names, or numbers from 1 to {len(self._names)}.",
                )
            positions.extend(range(first - 1, last))
        return positions

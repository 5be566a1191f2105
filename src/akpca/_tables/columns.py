"""The names of a table's columns, and which of them are variables, labels or left out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

from akpca._tables.base import ReadOptions, TableError, listed, shown
from akpca._tables.cells import Kind

# Not "t" or "no": those are as often a temperature and nitric oxide.
_LABEL_NAME = re.compile(
    r"(?:(?:date|unix|epoch|utc|local|elapsed)?[ _/]?time(?:[ _]?stamp)?|date|zeit(?:stempel)?"
    r"|datum|uhrzeit)(?:[ _](?:s|sec|ms|min|h|utc)| ?[(\[].*[)\]])?"
    r"|id|\w+_id|index|idx|row|sample|#|unnamed: 0|__index_level_\d+__"
)


def is_label_name(name: str) -> bool:
    """Whether a column of this name evidently holds times or ids."""
    return bool(_LABEL_NAME.fullmatch(_folded(name)))


def _folded(name: str) -> str:
    return " ".join(normalize("NFKC", name).casefold().split())


@dataclass(frozen=True)
class Columns:
    """All the names in a table, and the positions (from 0) of each sort of column."""

    names: list[str]
    variables: list[int]
    labels: list[int]
    left_out: list[int] = field(compare=False)  # text that the user has not mentioned
    blank: list[int] = field(compare=False)  # with neither a name nor values in the first rows


def sort_columns(
    header: Sequence[str] | None, kinds: Sequence[Kind], options: ReadOptions, source: str
) -> Columns:
    """Name the columns and give each its part, from what it holds and what the user asked."""
    typed = [name.strip() for name in header or [""] * len(kinds)]
    labelling = [
        kind is Kind.TIME or is_label_name(name) for name, kind in zip(typed, kinds, strict=True)
    ]
    spacers = {i for i, kind in enumerate(kinds) if header and kind is Kind.EMPTY and not typed[i]}
    if header and not typed[0] and len(typed) > 1 and 0 not in spacers:
        typed[0], labelling[0] = "time" if kinds[0] is Kind.TIME else "row", True
    names = _unique([name or f"x{i}" for i, name in enumerate(typed, 1)])

    finder = NameFinder(names, source)
    ignored = set(finder.positions(options.ignore, "--ignore"))
    asked = dict.fromkeys(finder.positions(options.columns, "--columns"))
    others = [i for i in range(len(names)) if i not in ignored and i not in asked]
    labels = [i for i in others if labelling[i]]
    unsaid = [] if asked else [i for i in others if not labelling[i]]
    blank = [i for i in unsaid if i in spacers]
    left_out = [i for i in unsaid if kinds[i] is Kind.WORD]
    variables = [i for i in asked if i not in ignored]
    variables += [i for i in unsaid if kinds[i] is not Kind.WORD and i not in spacers]
    if not variables:
        raise TableError(
            f"{source}: no numeric column is left to use among {listed(names)}. "
            "Check --columns, --ignore and --separator."
        )
    return Columns(names, variables, labels, left_out, blank)


def _unique(names: list[str]) -> list[str]:
    """Number the repeats of a name: flow, flow_2, flow_3."""
    taken, counts, unique = set(names), dict.fromkeys(names, 0), []
    for name in names:
        counts[name] += 1
        candidate = name
        if counts[name] > 1:
            while (candidate := f"{name}_{counts[name]}") in taken:
                counts[name] += 1
            taken.add(candidate)
        unique.append(candidate)
    return unique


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
            raise TableError(
                f"{self._source}: {shown(name)} could be any of the columns "
                f"{listed([self._names[i] for i in found])}. Spell it exactly."
            )
        return found[0] if found else None

    def positions(self, choices: Iterable[str | int], flag: str) -> list[int]:
        """Resolve names, numbers and ranges. A name wins over a number that it looks like."""
        positions = []
        for choice in choices:
            position = self.find(choice) if isinstance(choice, str) else None
            if position is not None:
                positions.append(position)
                continue
            span = re.fullmatch(r"(\d{1,9})(?: ?- ?(\d{1,9}))?", str(choice).strip())
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if not 1 <= first <= last <= len(self._names):
                raise TableError(
                    f"{self._source}: there is no column {shown(str(choice))}. Give {flag} numbers "
                    f"from 1 to {len(self._names)}, or names among {listed(self._names, 20)}."
                )
            positions.extend(range(first - 1, last))
        return positions

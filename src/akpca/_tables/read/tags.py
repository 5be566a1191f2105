"""In long form, the column of the schema to which each reading belongs."""

import polars as pl

from akpca._base.arrays import Flags, Indices
from akpca._base.notes import Note
from akpca._base.words import listed
from akpca._tables.clock import Texts
from akpca._tables.infer.matching import Match
from akpca._tables.names import NameFinder
from akpca._tables.plan import ReadPlan
from akpca._tables.read.flaws import Flaws

NO_COLUMN = -1


class Tags:
    """On a live pipe, a tag of the schema may first come at any time."""

    def __init__(self, plan: ReadPlan, match: Match, flaws: Flaws) -> None:
        assert plan.long_form
        self._form, self._flaws = plan.long_form, flaws
        self._finder = NameFinder(match.schema.names, plan.name)
        self._columns = {each.column.name: NO_COLUMN for each in plan.candidates}
        self._columns |= {each.column.name: i for i, each in enumerate(match.variables) if each}

    def of(self, texts: Texts, is_reading: Flags) -> Indices:
        tags, unknown = self._form.tags_of(texts), []
        for tag in tags.filter(is_reading).unique(maintain_order=True):
            if tag not in self._columns:
                column = self._finder.find(tag)
                self._columns[tag] = NO_COLUMN if column is None else column
                unknown += [tag] * (column is None)
        if unknown:
            fact = f"Tags that the first rows lacked are left out: {listed(unknown)}."
            self._flaws.warn(Note(fact))
        columns = tags.replace_strict(self._columns, default=NO_COLUMN, return_dtype=pl.Int64)
        return columns.to_numpy()

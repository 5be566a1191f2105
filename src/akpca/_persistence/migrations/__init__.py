"""From each format's state to the next one's.

A migration is plain functions of dicts. It imports no model, so that no later change to one can
alter what an old file means. Its result is checked like any other state.
"""

from akpca._persistence.migrations.format_1 import from_format_1
from akpca._persistence.migrations.format_2 import from_format_2

MIGRATIONS = {1: from_format_1, 2: from_format_2}

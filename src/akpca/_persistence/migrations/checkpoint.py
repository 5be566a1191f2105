"""The pipeline's checkpoint, which format 2 kept inside the monitor."""

from akpca._persistence.migrations.trees import Tree


def checkpoint_from_format_2(learned: Tree) -> Tree | None:
    return learned["ledger"]
